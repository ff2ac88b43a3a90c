"""Runs libcst, safely, and lowers its tree."""

import ast
import re
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

import libcst as cst

from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.limits import MAX_NESTING, check_token_depth
from shapelsp.syntax.lowering.cursor import Cursor
from shapelsp.syntax.lowering.statements import Statements
from shapelsp.syntax.lowering.strings import masked

# libcst recurses in native code, where an overflow kills the process. So nesting is bounded first, and the parser
# gets a stack of known size that is ample for that bound, whatever thread the caller is on.
_STACK_BYTES = 64 * 2**20
_RECURSION_LIMIT = 10 * MAX_NESTING
_MESSAGE_NOISE = re.compile(r"^\w+ error: | on line \d+| at byte range .*", re.DOTALL)

_Result = TypeVar("_Result")


def parse_with_libcst(text: str) -> ast.Module:
    """Raises `SourceError`."""
    return run_libcst(_lower, text)


def run_libcst(function: Callable[[str], _Result], text: str) -> _Result:
    """Calls a function that gives the text to libcst. Raises `SourceError` if that is nested too deeply."""
    check_token_depth(text)
    outcome: list[_Result | BaseException] = []

    def work() -> None:
        try:
            outcome.append(function(text))
        except BaseException as error:  # handed to the caller's thread
            outcome.append(error)

    thread = threading.Thread(target=work, daemon=True)
    recursion_limit, stack_size = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
    try:
        sys.setrecursionlimit(max(recursion_limit, _RECURSION_LIMIT))
        thread.start()
        thread.join()
    finally:
        threading.stack_size(stack_size)
        sys.setrecursionlimit(recursion_limit)
    if isinstance(outcome[0], BaseException):
        raise outcome[0]
    return outcome[0]


def _lower(text: str) -> ast.Module:
    try:
        module = cst.parse_module(masked(text))
    except cst.ParserSyntaxError as error:
        raise SourceError(_MESSAGE_NOISE.sub("", error.message), error.raw_line, error.raw_column + 1) from None
    except BaseException as error:  # a panic in native code is no `Exception`
        raise SourceError(f"invalid syntax: {error}") from None
    return ast.Module(Statements(Cursor(text)).lower(module.body), [])
