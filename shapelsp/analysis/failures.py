"""The two ways in which an analysis ends early."""

import os
import re

from shapelsp.rules.base import Finding
from shapelsp.syntax.spans import Span

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class Cancelled(Exception):
    """The request's `cancelled` callback returned True."""


def internal_error(span: Span, message: str) -> Finding:
    advice = "this is a bug in shapelsp, not in your code; please report it"
    return Finding(span, "internal-error", "error", message, help=advice)


def describe(error: Exception) -> str:
    """Without addresses or the place at which a stack overflowed, which differ from run to run."""
    from traceback import walk_tb

    if isinstance(error, RecursionError):
        return "RecursionError"
    frames = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    path, line = next((frame for frame in reversed(frames) if frame[0].startswith(_PACKAGE)), frames[-1])
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", str(error))[:200]
    return f"{type(error).__name__}: {text} ({os.path.basename(path)}:{line})"
