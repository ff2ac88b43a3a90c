"""What is remembered of an entry and of a module, and its form in the cache."""

import heapq
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, TypeVar

from shapelsp.infer.outcome import DependencyKind, Member, Proof, ShapeNote, Sighting
from shapelsp.rules.base import Finding
from shapelsp.syntax.spans import Edit, Fix, Label, Span

Value = TypeVar("Value")
COSTLIEST = 10


class Need(NamedTuple):
    """A `Dependency`, or a whole "file", with the stamp that it had."""

    kind: DependencyKind | Literal["file"]
    path: str
    detail: str
    stamp: str

    @property
    def is_question(self) -> bool:
        """Whether its answer can change while the file stays as it is, so that it has to be asked again."""
        return self.kind not in ("module", "body", "file")


class Anchor(NamedTuple):
    """Finds a line again after edits elsewhere in its file."""

    path: str
    line: int  # as the entry's spans have it
    part: str  # the key of the function whose body holds it, or "" for the rest of the module
    offset: int
    moved_to: int


class EntryResult(NamedTuple):
    needs: tuple[Need, ...]
    anchors: tuple[Anchor, ...]
    findings: tuple[Finding, ...]
    proofs: tuple[Proof, ...] = ()
    sightings: tuple[Sighting, ...] = ()
    steps: int = 0
    notes: tuple[ShapeNote, ...] | None = None  # None if they were not asked for
    failed: bool = False  # so what it consulted is not known

    def relocated(self, value: Value) -> Value:
        """A part of this result, with its spans where they are now."""
        moves = {anchor[:2]: anchor.moved_to for anchor in self.anchors if anchor.moved_to != anchor.line}

        def move(span: Span) -> Span:
            path, line, column, end_line, end_column = span
            return Span(path, moves.get((path, line), line), column, moves.get((path, end_line), end_line), end_column)

        return _map_spans(value, move) if moves else value


class Memo(NamedTuple):
    """The entries of one module, all of which held when the files had these stamps."""

    files: dict[str, str]
    problems: tuple[Finding, ...]
    entries: dict[str, EntryResult | None]  # None for one that has yet to run

    def notes(self) -> list[ShapeNote]:
        return [note for entry in self.entries.values() if entry for note in entry.relocated(entry.notes or ())]


class ModuleResult(NamedTuple):
    """Every rule's findings, before any setting or comment applies. Those of regions may lie in other files."""

    files: dict[str, str]
    questions: tuple[Need, ...]
    findings: tuple[Finding, ...]
    proofs: tuple[Proof, ...] = ()
    sightings: tuple[Sighting, ...] = ()
    failed: bool = False
    costs: tuple[tuple[int, str], ...] = ()  # the steps and keys of its costliest entries


def summarise(memo: Memo) -> ModuleResult:
    entries = [entry for entry in memo.entries.values() if entry]
    return ModuleResult(
        memo.files,
        tuple(sorted({need for entry in entries for need in entry.needs if need.is_question})),
        tuple(
            dict.fromkeys([*memo.problems, *(item for e in entries if e.findings for item in e.relocated(e.findings))])
        ),
        tuple(proof for entry in entries if entry.proofs for proof in entry.relocated(entry.proofs)),
        tuple(dict.fromkeys(item for entry in entries if entry.sightings for item in entry.relocated(entry.sightings))),
        any(entry.failed for entry in entries),
        tuple(heapq.nlargest(COSTLIEST, ((entry.steps, key) for key, entry in memo.entries.items() if entry))),
    )


def spans_in(value: object) -> Iterator[Span]:
    """Those in nested tuples."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, Span):
            yield item
        elif isinstance(item, tuple):
            pending += item


def _map_spans(value: Any, change: Callable[[Span], Span]) -> Any:
    if isinstance(value, Span):
        return change(value)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_map_spans(item, change) for item in value])
    return value


def memo_to_data(memo: Memo) -> object:
    """Without notes. The entries of a module share most of their needs, so each is written once."""
    numbers: dict[Need, int] = {}
    entries = {
        key: entry and [[numbers.setdefault(need, len(numbers)) for need in entry.needs], *entry[1:6]]
        for key, entry in memo.entries.items()
    }
    return [memo.files, memo.problems, list(numbers), entries]


def memo_from_data(data: Any) -> Memo:
    files, problems, table, entries = data
    needs = list(map(Need._make, table))

    def entry(numbers: Any, anchors: Any, findings: Any, proofs: Any, sightings: Any, steps: int) -> EntryResult:
        own = tuple(map(needs.__getitem__, numbers))
        return EntryResult(own, tuple(map(Anchor._make, anchors)), *_contents(findings, proofs, sightings), steps)

    return Memo(files, tuple(map(_finding, problems)), {key: row and entry(*row) for key, row in entries.items()})


def result_from_data(data: Any) -> ModuleResult:
    files, questions, findings, proofs, sightings, failed, costs = data
    needs, costliest = tuple(map(Need._make, questions)), tuple((steps, key) for steps, key in costs)
    return ModuleResult(files, needs, *_contents(findings, proofs, sightings), failed, costliest)


def _contents(
    findings: Any, proofs: Any, sightings: Any
) -> tuple[tuple[Finding, ...], tuple[Proof, ...], tuple[Sighting, ...]]:
    seen = tuple(Sighting(_label(site), kind, Span(*span), text) for site, kind, span, text in sightings)
    return tuple(map(_finding, findings)), tuple(map(_proof, proofs)), seen


def _finding(data: Any) -> Finding:
    span, code, severity, message, labels, related, advice, fixes = data
    labels, related = tuple(map(_label, labels)), tuple(map(_label, related))
    return Finding(Span(*span), code, severity, message, labels, related, advice, tuple(map(_fix, fixes)))


def _fix(data: Any) -> Fix:
    title, edits, safe = data
    return Fix(title, tuple(Edit(*_label(edit)) for edit in edits), safe)


def _proof(data: Any) -> Proof:
    span, name, proven, lost_at, cause, assumptions, advice, members = data
    members = tuple(map(Member._make, members))
    return Proof(Span(*span), name, proven, lost_at and Span(*lost_at), cause, tuple(assumptions), advice, members)


def _label(data: Any) -> Label:
    return Label(Span(*data[0]), data[1])
