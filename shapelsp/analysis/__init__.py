"""The one entry point of every front end."""

from shapelsp.analysis.api import Analysis, Report
from shapelsp.analysis.failures import Cancelled

__all__ = ["Analysis", "Cancelled", "Report"]
