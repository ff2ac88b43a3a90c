"""Inlay hints and code actions."""

from collections.abc import Iterator
from typing import NamedTuple

from lsprotocol import types

from shapelsp.analysis.annotating import Annotator
from shapelsp.analysis.fixing import best_fix
from shapelsp.analysis.suppressing import suppression_edit
from shapelsp.rules.base import Finding
from shapelsp.server.checker import Result
from shapelsp.server.diagnostics import abridged
from shapelsp.syntax.edits import overlap
from shapelsp.syntax.spans import Edit, Span

QUICK_FIX, ANNOTATE, FIX_ALL = "quickfix", "refactor.rewrite", "source.fixAll.shapelsp"
_LONGEST_HINT = 72


class Action(NamedTuple):
    title: str
    kind: str
    edits: list[Edit]
    finding: Finding | None = None
    preferred: bool = False


def inlay_hints(result: Result, uri: str, visible: Span) -> Iterator[types.InlayHint]:
    """Each carries the edits that write it down, which editors apply on a double click."""
    buffer, annotator = result.buffer, Annotator(result.view)
    for hint in result.view.hints(visible.line, visible.end_line):
        edits = buffer.text_edits(annotator.edits(hint))
        is_return, text = hint.note.kind == "return", abridged(hint.note.text, _LONGEST_HINT)
        yield types.InlayHint(
            position=buffer.location(hint.place).range.start,
            label=f"-> {text}" if is_return else f": {text}",
            tooltip=hint.note.text if text != hint.note.text else None,
            kind=types.InlayHintKind.Type,
            padding_left=is_return,
            text_edits=edits[buffer.document(uri)] if len(edits) == 1 else None,  # they cannot reach another cell
        )


def touching(findings: tuple[Finding, ...], selection: Span) -> list[Finding]:
    return [each for each in findings if each.span.line <= selection.end_line and selection.line <= each.span.end_line]


def quick_fixes(result: Result, selection: Span) -> Iterator[Action]:
    findings = touching(result.view.findings, selection)
    for finding in findings:
        for fix in finding.fixes:
            title = fix.title[:1].upper() + fix.title[1:] + ("" if fix.safe else " (unsafe)")
            if fix.edits:
                yield Action(title, QUICK_FIX, list(fix.edits), finding, fix is best_fix(finding, unsafe=False))
    for finding in {(finding.code, finding.span.line): finding for finding in findings}.values():
        if edit := suppression_edit(result.buffer.text, finding):
            yield Action(f"Ignore {finding.code} on this line", QUICK_FIX, [edit], finding)


def annotations(result: Result, selection: Span) -> Iterator[Action]:
    view, annotator = result.view, Annotator(result.view)
    # A function's name may be many lines above the end of its parameters.
    for hint in view.hints(selection.line, len(view.source.lines) if view.source else 0):
        if hint.note.span.line > selection.end_line:
            return
        if view.source and (edits := annotator.edits(hint)):
            yield Action(f"Annotate {view.source.segment(hint.note.span)}{edits[0].text}", ANNOTATE, edits)


def fix_all(result: Result) -> Iterator[Action]:
    edits: list[Edit] = []
    for finding in result.view.findings:
        fix = best_fix(finding, unsafe=False)
        if fix and not any(overlap(new, old) for new in fix.edits for old in edits):
            edits += fix.edits
    if edits:
        yield Action("Apply shapelsp's safe fixes", FIX_ALL, edits)
