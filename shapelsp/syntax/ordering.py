"""Where nodes lie in relation to one another."""

from __future__ import annotations

import ast


def start(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def encloses(outer: ast.expr | ast.stmt, inner: ast.expr | ast.stmt) -> bool:
    return start(outer) <= start(inner) and end(inner) <= end(outer)
