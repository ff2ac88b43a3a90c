"""Code actions."""

from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.analysis.fixing import best_fix
from shapelsp.analysis.modules import Overlay
from shapelsp.ide.annotating import Annotator
from shapelsp.ide.suppressing import suppression_edit
from shapelsp.rules.base import Finding
from shapelsp.server.buffers import Buffer
from shapelsp.server.checker import Result
from shapelsp.syntax.spans import Edit, Fix, Span

QUICK_FIX, ANNOTATE, FIX_ALL = "quickfix", "refactor.rewrite", "source.fixAll.shapelsp"
ANNOTATE_FILE = "source.annotate.shapelsp"


class Action(NamedTuple):
    title: str
    kind: str
    edits: list[Edit]
    finding: Finding | None = None
    preferred: bool = False


def touching(findings: tuple[Finding, ...], selection: Span) -> list[Finding]:
    return [each for each in findings if each.span.line <= selection.end_line and selection.line <= each.span.end_line]


def quick_fixes(result: Result, selection: Span) -> Iterator[Action]:
    findings = touching(result.view.findings, selection)
    for finding in findings:
        for fix in finding.fixes:
            title = (
                fix.title[:1].upper() + fix.title[1:] + ("" if fix.safe and not result.view.is_broken else " (unsafe)")
            )
            if fix.edits:
                yield Action(title, QUICK_FIX, list(fix.edits), finding, fix is _safe_fix(result, finding))
    for finding in {(finding.code, finding.span.line): finding for finding in findings}.values():
        if edit := suppression_edit(result.buffer.text, finding):
            yield Action(f"Ignore {finding.code} on this line", QUICK_FIX, [edit], finding)


def annotations(result: Result, selection: Span) -> Iterator[Action]:
    view, annotator = result.view, Annotator(result.view)
    # A function's name may be many lines above the end of its parameters.
    for hint in view.hints(selection.line, len(view.source.lines) if view.source else 0):
        if hint.note.span.line > selection.end_line:
            return
        if view.source and (edits := annotator.annotation(hint).edits):
            yield Action(f"Annotate {view.source.segment(hint.note.span)}{edits[0].text}", ANNOTATE, edits)


def has_safe_fixes(result: Result) -> bool:
    return any(_safe_fix(result, finding) for finding in result.view.findings)


def fix_all(buffer: Buffer, fixed: Overlay) -> Iterator[Action]:
    if edits := list(buffer.edits_to(fixed)):
        yield Action("Apply shapelsp's safe fixes", FIX_ALL, edits)


def annotate_file(buffer: Buffer, annotated: Overlay) -> Iterator[Action]:
    if edits := list(buffer.edits_to(annotated)):
        yield Action("Annotate file", ANNOTATE_FILE, edits)


def _safe_fix(result: Result, finding: Finding) -> Fix | None:
    return None if result.view.is_broken else best_fix(finding, unsafe=False)
