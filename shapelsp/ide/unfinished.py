"""The functions of which nothing can be promised while a syntax error is being skipped."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shapelsp.ide.dim_strings import dim_strings
from shapelsp.infer.outcome import Proof
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.entries import Entry, FunctionNode, entries, first_line
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span

_OWN, _CALLEE = "it has a syntax error", "code that it may run has a syntax error"
_IMPLICIT = ("forward", "setup")  # like the dunder methods, these run without being named


class Unfinished(NamedTuple):
    lines: range
    verdict: Proof
    has_shapes: bool


def unfinished_functions(workspace: Workspace, path: str, consulted: Iterable[str]) -> list[Unfinished]:
    """Those of one file that lost a statement, or may run one that did. Any use of its name counts as a call."""
    source = workspace.source(path)
    others = [other for other in consulted if other != path and workspace.problem(other)]
    if source is None or not (others or workspace.problem(path)):
        return []
    written = (workspace.text(path) or "").split("\n")
    broken = {entry.key: line for entry, line in _broken(workspace, path)}
    names = {name for file in (path, *others) for entry, _ in _broken(workspace, file) for name in _names_of(entry)}
    functions = list(_functions(source))
    reached = _callers(functions, names)
    found = []
    for entry, node, lines in functions:
        if line := broken.get(entry.key):
            lines = range(lines.start, max(lines.stop, line.stop))
        elif entry.key not in reached:
            continue
        place = Span(path, line.start, 1, line.start, 1) if line else None
        name, cause = entry.key.partition("#")[0], _OWN if line else _CALLEE
        has_shapes = bool(dim_strings("\n".join(written[lines.start - 1 : lines.stop - 1])))
        found.append(Unfinished(lines, Proof(source.name_span(node), name, False, place, cause, ()), has_shapes))
    return found


def without_promises(proofs: Iterable[Proof], unfinished: list[Unfinished]) -> tuple[Proof, ...]:
    """A function that lost its whole body has no proof of its own, and gets one too."""
    by_place = {proof.span: proof for proof in proofs}
    for _, verdict, has_shapes in unfinished:
        own = by_place.get(verdict.span)
        if (verdict.lost_at and (own or has_shapes)) or (own and own.proven):
            by_place[verdict.span] = verdict
    return tuple(by_place.values())


def _functions(source: Source) -> Iterator[tuple[Entry, FunctionNode, range]]:
    for entry in entries(source.tree):
        if isinstance(node := entry.node, FunctionNode):
            yield entry, node, range(first_line(node), (node.end_lineno or 0) + 1)


def _broken(workspace: Workspace, path: str) -> Iterator[tuple[Entry, range]]:
    """Each function whose lines are not those that were written, with the stretch that differs."""
    source = workspace.source(path)
    if source is None or workspace.notebook(path):  # a broken cell is left out whole
        return
    written = (workspace.text(path) or "").split("\n")
    skipped = {number for number, (old, new) in enumerate(zip(written, source.lines), 1) if old != new}
    for entry, _, lines in _functions(source):
        end = lines.stop
        while end <= len(source.lines) and not source.lines[end - 1].strip():  # what was blanked at its end
            end += 1
        if own := skipped.intersection(range(lines.start, end)):
            yield entry, range(min(own), max(own) + 1)


def _names_of(entry: Entry) -> set[str]:
    """By which other code comes to run it. None if its annotation answers for it."""
    node = entry.node
    if not isinstance(node, FunctionNode):
        return set()
    if entry.classes and node.name.startswith("__") and node.name != "__call__":
        return {entry.classes[-1].name}
    if node.returns is not None and dim_strings("_: " + ast.unparse(node.returns)):
        return set()
    is_implicit = entry.classes and (node.name in _IMPLICIT or node.name == "__call__")
    return {node.name, entry.classes[-1].name} if is_implicit else {node.name}


def _callers(functions: list[tuple[Entry, FunctionNode, range]], names: set[str]) -> set[str]:
    """The keys of the functions that lead to these names. A method uses its class, and that class's bases."""
    uses = {
        entry.key: {
            getattr(part, "id", None) or getattr(part, "attr", None)
            for root in (node, *(base for owner in entry.classes for base in owner.bases))
            for part in ast.walk(root)
        }
        | {owner.name for owner in entry.classes}
        for entry, node, _ in functions
    }
    reached: set[str] = set()
    while new := [entry for entry, _, _ in functions if entry.key not in reached and uses[entry.key] & names]:
        reached.update(entry.key for entry in new)
        names = names.union(*map(_names_of, new))
    return reached
