"""Text to `ast` trees that are the same on every version of Python.

`ast.parse` is several times faster than libcst, so libcst gets only what the running Python is too old for.
"""

import ast
import threading
import warnings

from shapelsp.syntax.decoding import normalise
from shapelsp.syntax.errors import LimitError, SourceError, position
from shapelsp.syntax.limits import MAX_SOURCE_BYTES, check_token_depth, check_tree_depth, too_deep, too_large
from shapelsp.syntax.versions import may_be_newer_syntax, to_oldest_grammar

_PARSING = threading.RLock()  # warning filters and stack sizes belong to the whole process


def parse(text: str) -> ast.Module:
    """Raises `SourceError`."""
    if len(text) > MAX_SOURCE_BYTES:
        raise too_large(MAX_SOURCE_BYTES)
    text = normalise(text)
    if "\0" in text:
        raise SourceError("the file contains a NUL byte", *position(text, text.index("\0")))
    with _PARSING, warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(text)
        except SyntaxError as error:
            tree = _parse_newer(text, error)
        except RecursionError:
            check_token_depth(text)
            raise  # it is the caller's stack that is too deep
        except MemoryError:  # how the parser says that its own stack is full
            check_token_depth(text)
            raise too_deep() from None
    check_tree_depth(tree, text)
    to_oldest_grammar(tree, text)
    return tree


def parses(text: str) -> bool:
    try:
        parse(text)
    except SourceError:
        return False
    return True


def parse_expression(text: str) -> ast.expr | None:
    """The expression in a quoted annotation. Its positions are not those of any file."""
    text = text.strip()
    try:
        body = parse(f"({text}\n)" if "\n" in text else text).body
    except SourceError:
        return None
    return body[0].value if len(body) == 1 and isinstance(body[0], ast.Expr) else None


def _parse_newer(text: str, error: SyntaxError) -> ast.Module:
    first = _located(error, text)
    if not may_be_newer_syntax(text, error):
        raise first from None
    from shapelsp.syntax.lowering.module import parse_with_libcst

    try:
        return parse_with_libcst(text)
    except SourceError as second:
        # Python's messages are the better ones, unless it stopped at valid syntax before the real fault.
        raise (second if second.line > first.line or isinstance(second, LimitError) else first) from None


def _located(error: SyntaxError, text: str) -> SourceError:
    lines = text.split("\n")
    line = min(max(error.lineno or 1, 1), len(lines))
    past_end = len(lines[line - 1]) + 1
    column = min(max(error.offset or 1, 1), past_end)
    end = min(error.end_offset or 0, past_end) if error.end_lineno == line else 0
    return SourceError(error.msg, line, column, max(end - column, 1))
