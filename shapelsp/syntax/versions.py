"""What differs between versions of Python's grammar, and how it is evened out."""

import ast
import re
import sys
from typing import Any

_NEWER_SYNTAX = re.compile(
    r"""\btype[\s\\]+\w+[\s\\]*[=\[]      # PEP 695 and 696
    | \b(?:def|class)[\s\\]+\w+[\s\\]*\[
    | \b(?i:t|rt|tr)["']                  # PEP 750
    | \blazy[\s\\]+(?:import|from)\b      # PEP 810
    """,
    re.VERBOSE,
)
_NEWER_GRAMMAR = re.compile(r"""\b(?i:f|rf|fr)["']|\bexcept\b""")  # PEP 701 and 758
_NEWER_MESSAGES = ("f-string", "exception types", "unpacking cannot be used in comprehension")


def may_be_newer_syntax(text: str, error: SyntaxError) -> bool:
    """Whether libcst is worth its cost, which an ordinary slip in the editor should not pay."""
    if any(words in error.msg for words in _NEWER_MESSAGES):
        return True
    first = error.lineno or 1
    lines = text.split("\n")
    last = max(error.end_lineno or first, first)
    while 1 < first <= len(lines) and lines[first - 2].endswith("\\"):
        first -= 1
    place = "\n".join(lines[first - 1 : last + 1])
    return bool(_NEWER_SYNTAX.search(place) or _NEWER_GRAMMAR.search(place))


def alias_assignment(start: ast.stmt, name: Any, value: ast.expr) -> ast.AnnAssign:
    """`type X = V` as `X: TypeAlias = V`, whose annotation lies on the keyword."""
    line, column = start.lineno, start.col_offset
    annotation = ast.Name("TypeAlias", ast.Load(), lineno=line, col_offset=column)
    annotation.end_lineno, annotation.end_col_offset = line, column + len("type")
    return ast.AnnAssign(name, annotation, value, 1)


def to_oldest_grammar(tree: ast.Module, text: str) -> None:
    """Rewrites, in place, the nodes that Python 3.11 lacks into those that lowering gives for them."""
    if sys.version_info < (3, 12) or not _NEWER_SYNTAX.search(text):
        return
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                value[:] = [] if field == "type_params" else map(_older, value)
            else:
                setattr(node, field, _older(value))
        pending += ast.iter_child_nodes(node)


def _older(node: Any) -> Any:
    match type(node).__name__:
        case "TypeAlias":
            return ast.copy_location(alias_assignment(node, node.name, node.value), node)
        case "TemplateStr":
            return ast.copy_location(ast.JoinedStr(node.values), node)
        case "Interpolation":
            return ast.copy_location(ast.FormattedValue(node.value, node.conversion, node.format_spec), node)
    return node
