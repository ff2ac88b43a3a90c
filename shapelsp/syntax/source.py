"""One parsed file."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property

from shapelsp.syntax.bindings import changes
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.spans import Span

Located = ast.expr | ast.stmt | ast.arg | ast.keyword | ast.alias
_DEFINED_NAME = re.compile(r"(?:def|class)\s+(\w+)|(lambda)")


@dataclass(eq=False)
class Source:
    path: str
    text: str  # decoded, with `\n` line ends and no byte order mark
    tree: ast.Module

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")  # `splitlines` would also split at form feeds

    @cached_property
    def globals_rebound(self) -> set[str]:
        """The names that a function declares `global`."""
        found = changes(self.tree.body) if "global" in self.text else ()
        return {change.name for change in found if change.kind == "global"}

    def is_generator(self, function: ast.stmt) -> bool:
        lines = self.lines[function.lineno - 1 : function.end_lineno]
        return any("yield" in line for line in lines) and _yields(function)

    def span(self, node: Located) -> Span:
        end_line = node.end_lineno or node.lineno
        start = self._column(node.lineno, node.col_offset)
        return Span(self.path, node.lineno, start, end_line, self._column(end_line, node.end_col_offset or 0))

    def name_span(self, node: FunctionNode | ast.Lambda | ast.ClassDef) -> Span:
        span = self.span(node)
        line = self.lines[span.line - 1] if span.line <= len(self.lines) else ""
        found = _DEFINED_NAME.search(line, span.column - 1)
        start, end = found.span(found.lastindex or 0) if found else (span.column - 1, span.column)
        return Span(span.path, span.line, start + 1, span.line, end + 1)

    def segment(self, span: Span) -> str:
        lines = self.lines[span.line - 1 : span.end_line]
        if not lines:
            return ""
        lines[-1] = lines[-1][: span.end_column - 1]
        lines[0] = lines[0][span.column - 1 :]
        return "\n".join(lines)

    def _column(self, line: int, byte_offset: int) -> int:
        text = self.lines[line - 1] if line <= len(self.lines) else ""
        return 1 + (byte_offset if text.isascii() else len(text.encode()[:byte_offset].decode(errors="ignore")))


def _yields(function: ast.AST) -> bool:
    return any(
        isinstance(child, ast.Yield | ast.YieldFrom)
        or (not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) and _yields(child))
        for child in ast.iter_child_nodes(function)
    )
