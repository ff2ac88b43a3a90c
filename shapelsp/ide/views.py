"""All that is known of one version of a file. It never changes, so an editor can read it while the analysis goes on."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from shapelsp.analysis.api import Analysis
from shapelsp.analysis.regions import Site
from shapelsp.ide.unfinished import unfinished_functions, without_promises
from shapelsp.infer.outcome import Proof, ShapeNote
from shapelsp.rules.base import Finding
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.scanner import tokens
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Label, Span

_SYNTAX = "syntax-error"
_LOST = re.compile(r"\b_\b|\.\.\.|\?")
_HINTED = ("variable", "return")
_SHAPE = re.compile(r"\w\[([^\[\]]*)\]")


class ShapeHint(NamedTuple):
    """A shape that the code does not state."""

    place: Span  # empty: after a variable, or after a function's parameters
    note: ShapeNote
    ancestry: tuple[ast.AST, ...]  # from the module to the variable or the function


@dataclass(frozen=True)
class FileView:
    source: Source | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[ShapeNote, ...] = ()
    proofs: tuple[Proof, ...] = ()
    # Only the whole project tells of these two. The findings are a part of `findings`.
    regions: tuple[tuple[Span, Label], ...] = ()
    sites: tuple[Site, ...] = ()
    distant: tuple[Finding, ...] = ()
    # In a draft, the lines of the edited functions. Findings elsewhere may be those from before the edit.
    fresh: range | None = None
    # The lines of the functions that a syntax error touches, and of shapes that date from before it.
    doubtful: frozenset[int] = frozenset()

    @property
    def is_broken(self) -> bool:
        """Whether a part of the code was skipped, so that no fix is known to be safe."""
        return bool(self.doubtful) or any(finding.code == _SYNTAX for finding in self.findings)

    def note(self, span: Span, *kinds: str) -> ShapeNote | None:
        return next((self._notes[span, kind] for kind in kinds if (span, kind) in self._notes), None)

    def notes_at(self, line: int, column: int) -> list[ShapeNote]:
        """Of what is under the cursor. The name of a callee stands for its call, and a layer comes with it."""
        named = [n for n in self.notes if n.kind in ("parameter", "return") and n.span.contains(line, column)]
        if named or self.source is None:
            return named
        ancestry = self._ancestry(line, column)
        for node, parent in zip(ancestry[:0:-1], ancestry[-2::-1]):
            if not isinstance(node, ast.expr):
                break
            span = self.source.span(node)
            if note := self.note(span, "variable", "layer", "expression"):
                result = isinstance(parent, ast.Call) and self.note(self.source.span(parent), "expression")
                return [note, result] if result and note.kind == "layer" else [note]
            if node is not getattr(parent, "func", None):
                break
        return []

    def ties(self, axis: str, extent: Span) -> list[str]:
        """The other names that an axis has somewhere in a function."""
        inside = (note for note in self.notes if extent.contains(*note.span[1:3]))
        groups = ((each.text, *each.tied_to) for note in inside for each in note.axes)
        return list(dict.fromkeys(name for group in groups if axis in group for name in group if name != axis))

    def hints(self, first_line: int, last_line: int) -> Iterator[ShapeHint]:
        source = self.source
        for note in self.notes:
            if source is None or note.kind not in _HINTED or note.declared or not _tells(note.text):
                continue
            if note.span.line > last_line or (note.kind == "variable" and note.span.end_line < first_line):
                continue
            ancestry = self._ancestry(note.span.end_line, note.span.end_column - 1)
            node, parent = ancestry[-1], ancestry[-2:][0]
            if note.kind == "return":
                end = _end_of_parameters(source, node) if isinstance(node, FunctionNode) else None
            elif isinstance(parent, ast.AugAssign) or source.segment(note.span) == "_":
                end = None
            else:
                end = note.span.end_line, note.span.end_column
            if end and first_line <= end[0] <= last_line:
                yield ShapeHint(Span(source.path, *end, *end), note, tuple(ancestry))

    @cached_property
    def _notes(self) -> dict[tuple[Span, str], ShapeNote]:
        return {(note.span, note.kind): note for note in self.notes}

    def _ancestry(self, line: int, column: int) -> list[ast.AST]:
        """The nodes that hold a place, outermost first."""
        source = self.source
        assert source

        def holder(parent: ast.AST) -> ast.AST | None:
            for node in ast.iter_child_nodes(parent):
                if isinstance(node, ast.expr | ast.stmt | ast.keyword):
                    if node.lineno <= line <= (node.end_lineno or 0) and source.span(node).contains(line, column):
                        return node
                elif inner := holder(node):  # a part without a place, such as a `case` or a comprehension's `for`
                    return inner
            return None

        found: list[ast.AST] = [source.tree]
        while node := holder(found[-1]):
            found.append(node)
        return found


class TextChange:
    """From an earlier text of a file to the present one, as one stretch of lines that differ."""

    def __init__(self, path: str, earlier: str, text: str) -> None:
        old, new = earlier.split("\n"), text.split("\n")
        head = _common(old, new)
        tail = _common(old[head:][::-1], new[head:][::-1])
        self.path = path
        self.lines = range(head + 1, len(new) - tail + 1)  # in the present text; empty if lines were only deleted
        self._shift = len(new) - len(old)

    def span(self, span: Span) -> Span | None:
        """Where it is now; None if it was edited."""
        if span.path != self.path or span.end_line < self.lines.start:
            return span
        if span.line + self._shift >= self.lines.stop:
            return span._replace(line=span.line + self._shift, end_line=span.end_line + self._shift)
        return None

    def labels(self, labels: tuple[Label, ...]) -> tuple[Label, ...]:
        return tuple(Label(span, label.text) for label in labels if (span := self.span(label.span)))

    def findings(self, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        """Without their fixes, which may no longer fit."""
        return tuple(
            old._replace(span=span, labels=self.labels(old.labels), related=self.labels(old.related), fixes=())
            for old in findings
            if (span := self.span(old.span))
        )


def draft_view(
    analysis: Analysis, change: TextChange, earlier: FileView, cancelled: Callable[[], bool]
) -> FileView | None:
    """After checking only the edited functions. None if the edit is elsewhere, or nothing else needs checking."""
    draft = analysis.draft(change.path, change.lines, cancelled=cancelled)
    if draft is None:
        return None
    source = analysis.workspace.source(change.path)
    view = FileView(source, tuple(draft.findings), tuple(draft.notes), tuple(draft.proofs), fresh=draft.lines)
    view = _carried_over(_doubted(view, analysis, change, earlier, ()), change, earlier)
    sites = {site.span for _, site in view.regions if site.span.line not in draft.lines}

    def is_awaited(finding: Finding) -> bool:
        """Whether it came from a function that has yet to run again, which may be one that compiles this one."""
        return finding.span.line not in draft.lines or any(label.span in sites for label in finding.related)

    return _with(view, (old for old in change.findings(earlier.findings) if is_awaited(old) and old.code != _SYNTAX))


def file_view(
    analysis: Analysis, change: TextChange, earlier: FileView, unsaved: Iterable[str], cancelled: Callable[[], bool]
) -> FileView:
    """Without looking at the rest of the project. `unsaved` has the paths of the overlays."""
    path = change.path
    report = analysis.check([path], regions=False, cancelled=cancelled)
    notes, proofs = analysis.notes(path, cancelled=cancelled), analysis.proofs(path, cancelled=cancelled)
    view = FileView(
        analysis.workspace.source(path), tuple(report.findings), tuple(notes), tuple(proofs), sites=tuple(report.sites)
    )
    consulted = analysis.dependencies(path, regions=False, cancelled=cancelled)
    return _carried_over(_doubted(view, analysis, change, earlier, consulted.intersection(unsaved)), change, earlier)


def project_view(
    analysis: Analysis, path: str, view: FileView, cancelled: Callable[[], bool], progress: Callable[[int, int], None]
) -> FileView:
    """Completes a `file_view`."""
    findings = analysis.check([path], cancelled=cancelled, progress=progress).findings
    own = {finding[:2] for finding in view.findings} - {finding[:2] for finding in view.distant}
    distant = tuple(finding for finding in findings if finding[:2] not in own)
    regions = tuple(analysis.regions(path, cancelled=cancelled))
    sites = tuple(analysis.sites(path, cancelled=cancelled))
    return replace(view, findings=tuple(findings), regions=regions, sites=sites, distant=distant)


def _doubted(
    view: FileView, analysis: Analysis, change: TextChange, earlier: FileView, consulted: Iterable[str]
) -> FileView:
    """Takes back the proofs that rest on a skipped statement, and keeps the hints that it would take with it."""
    unfinished = unfinished_functions(analysis.workspace, change.path, consulted)
    kept: list[ShapeNote] = []
    if analysis.workspace.problem(change.path):
        for note in earlier.notes:
            if note.kind in _HINTED and (span := change.span(note.span)):
                now = view.note(span, note.kind)
                if now is None or len(_LOST.findall(now.text)) > len(_LOST.findall(note.text)):
                    kept.append(note._replace(span=span, axes=(), dims=None))
    replaced = {(note.span, note.kind) for note in kept}
    notes = [*(note for note in view.notes if (note.span, note.kind) not in replaced), *kept]
    return replace(
        view,
        notes=tuple(sorted(notes, key=lambda note: note.span) if kept else notes),
        proofs=without_promises(view.proofs, unfinished),
        doubtful=frozenset(note.span.line for note in kept).union(*(each.lines for each in unfinished)),
    )


def _carried_over(view: FileView, change: TextChange, earlier: FileView) -> FileView:
    """Keeps what only the whole project tells, so that it does not blink at each key."""
    own = {finding[:2] for finding in view.findings}
    distant = tuple(old for old in change.findings(earlier.distant) if old[:2] not in own)
    regions = tuple(
        (span, site) for name, old in earlier.regions if (span := change.span(name)) for site in change.labels((old,))
    )
    return _with(replace(view, regions=regions, distant=distant), distant)


def _with(view: FileView, more: Iterable[Finding]) -> FileView:
    findings = {finding[:2]: finding for finding in (*more, *view.findings)}
    return replace(view, findings=tuple(findings[key] for key in sorted(findings)))


def _common(first: list[str], second: list[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(first, second)) if a != b), min(len(first), len(second)))


def _tells(text: str) -> bool:
    """Whether some array in it is a scalar, or has an axis with a name or a size."""
    return any(not axes or axes.strip("_. ") for axes in _SHAPE.findall(text))


def _end_of_parameters(source: Source, node: FunctionNode) -> tuple[int, int] | None:
    header = "\n".join(source.lines[node.lineno - 1 : node.body[0].lineno])
    depth = 0
    for token in tokens(header):
        depth += (token.kind == "open") - (token.kind == "close")
        if depth == 0 and header[token.start : token.end] == ")":
            return node.lineno + header.count("\n", 0, token.end), token.end - header.rfind("\n", 0, token.end)
    return None
