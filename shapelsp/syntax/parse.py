"""Text to `ast` trees that are the same on every version of Python."""

import ast
import warnings

from shapelsp.syntax.errors import SourceError, position
from shapelsp.syntax.limits import MAX_SOURCE_BYTES, check_tree_depth, too_deep, too_large


def parse(text: str) -> ast.Module:
    """Parses normalised text. Raises `SourceError`."""
    if len(text) > MAX_SOURCE_BYTES:
        raise too_large(MAX_SOURCE_BYTES)
    if "\0" in text:
        raise SourceError("the file contains a NUL byte", *position(text, text.index("\0")))
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (RecursionError, MemoryError):
        raise too_deep() from None
    except SyntaxError as error:
        raise SourceError(error.msg, error.lineno or 1, max(error.offset or 1, 1)) from None
    check_tree_depth(tree, text)
    return tree


def parse_expression(text: str) -> ast.expr | None:
    """The expression in a quoted annotation, with positions relative to the stripped text."""
    text = text.strip()
    try:
        body = parse(f"({text}\n)" if "\n" in text else text).body
    except SourceError:
        return None
    return body[0].value if len(body) == 1 and isinstance(body[0], ast.Expr) else None
