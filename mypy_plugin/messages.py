"""Findings and revealed shapes, in the form of mypy's messages."""

import ast
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from shapelsp.analysis import Analysis
from shapelsp.cli.places import note_for
from shapelsp.cli.terminal import harmless
from shapelsp.project.workspace import Workspace
from shapelsp.rules.base import Finding
from shapelsp.syntax.fingerprints import digest
from shapelsp.syntax.spans import Span

EVERY_RULE = "shapelsp"  # the error code above those of the rules


class Message(NamedTuple):
    span: Span
    severity: Literal["error", "note"]
    text: str
    code: str


def fingerprint(messages: Iterable[Message]) -> str:
    """Without paths, so that mypy's cache can be moved to another checkout."""
    return digest(repr([(message.span[1:], *message[1:]) for message in messages]))


def from_findings(findings: Iterable[Finding], workspace: Workspace) -> Iterator[Message]:
    """What fails `shapelsp check` is an error, and the rest a note."""
    seen: set[tuple[int, str]] = set()
    for finding in findings:
        span, code, text = finding.span, finding.code, harmless(finding.message)
        if (span.line, text) in seen:  # mypy would drop it as a duplicate
            text += f" (columns {span.column} to {span.end_column - 1})"
        seen.add((span.line, text))
        if finding.severity == "info":
            yield Message(span, "note", f"{text}  [{code}]", code)  # mypy prints no code after a note
        else:
            yield Message(span, "error", text, code)
        notes = [note_for(label, workspace) for label in finding.related]
        notes += f"help: {finding.help}".split("\n") if finding.help else []
        yield from (Message(span, "note", harmless(note), code) for note in notes if note.strip())


def revealed_shapes(analysis: Analysis, path: str) -> Iterator[Message]:
    """A note for each `reveal_type` whose argument has a known shape."""
    workspace = analysis.workspace
    source = workspace.source(path) if "reveal_type" in (workspace.text(path) or "") else None
    if source is None:
        return
    for node in ast.walk(source.tree):
        match node:
            case ast.Call(ast.Name("reveal_type") | ast.Attribute(attr="reveal_type"), [argument]):
                span = source.span(argument)
                shapes = (note.text for note in analysis.notes(path) if note.span == span and note.kind == "expression")
                if shape := next(shapes, None):
                    # mypy sorts by column, and the shape reads better after the type.
                    column = span.end_column if span.line == span.end_line else span.column + 1
                    after = Span(path, span.line, column, span.line, column + 1)
                    yield Message(after, "note", harmless(f'Revealed shape is "{shape}"'), EVERY_RULE)
