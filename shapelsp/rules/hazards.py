"""What the rules for compiled code share: the library's file has already judged and worded the hazard."""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from shapelsp.infer.outcome import Event
from shapelsp.libraries.tracing.events import Hazard
from shapelsp.rules.base import Context, Finding, Fix, Rule, Severity
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span

H = TypeVar("H", bound=Hazard)
N = TypeVar("N", bound=ast.expr | ast.stmt)


def hazard_rule(
    name: str, kind: type[H], documentation: str, fixes: Callable[[H, Context], Iterable[Fix]] = lambda *_: ()
) -> Rule:
    """The rule that reports every hazard of this kind."""

    def check(event: Event, context: Context) -> Iterator[Finding]:
        if isinstance(event, kind):
            severity: Severity = "error" if event.fails else "warning"
            found = tuple(fixes(event, context))
            yield Finding(event.span, name, severity, event.message, (), event.related, event.help, found)

    return Rule(name, documentation, check)


def node_at(context: Context, span: Span | None, kind: type[N]) -> tuple[Source, N] | None:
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
