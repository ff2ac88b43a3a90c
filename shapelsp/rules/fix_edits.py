"""What several fixes need."""

from __future__ import annotations

import ast
from typing import TypeVar

from shapelsp.infer.scene import FixContext
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span

N = TypeVar("N", bound=ast.expr | ast.stmt)


def node_at(context: FixContext, span: Span | None, kind: type[N]) -> tuple[Source, N] | None:
    """The syntax of this kind that has exactly this span, for a fix to rewrite."""
    source = context.source(span.path) if span else None
    for node in ast.walk(source.tree) if source and span else ():
        if source and span and isinstance(node, kind) and node.lineno == span.line and source.span(node) == span:
            return source, node
    return None


def before(span: Span, text: str) -> Edit:
    return Edit(span._replace(end_line=span.line, end_column=span.column), text)


def after(span: Span, text: str) -> Edit:
    return Edit(span._replace(line=span.end_line, column=span.end_column), text)
