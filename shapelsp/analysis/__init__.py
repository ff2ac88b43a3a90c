"""The one entry point of every front end."""

from shapelsp.analysis.api import Analysis, Cancelled, Report

__all__ = ["Analysis", "Cancelled", "Report"]
