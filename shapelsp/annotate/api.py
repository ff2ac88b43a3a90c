"""`annotate`, which the command line and the editor call. Writing the files is up to them."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from shapelsp.analysis import Analysis
from shapelsp.analysis.fixing import FixedFile, analysed_bytes, file_text, rewritten_overlay
from shapelsp.analysis.modules import Overlay
from shapelsp.analysis.reach import Reach
from shapelsp.annotate.drafting import Draft, Drafter
from shapelsp.annotate.editing import Change, annotations_of, change, functions_of
from shapelsp.annotate.stale import stale_comments
from shapelsp.annotate.surveying import survey
from shapelsp.annotate.writing import Names, import_edits
from shapelsp.rules.base import Finding
from shapelsp.syntax.edits import EditError, apply_edits
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Label

_MAX_ROUNDS = 8

_Key: TypeAlias = tuple[str, int]  # a file, and an index into `functions_of`


@dataclass
class Annotated:
    """Spans are in the new text of a file."""

    files: dict[str, FixedFile] = field(default_factory=dict)  # each with the number of its new annotations
    refused: dict[str, str] = field(default_factory=dict)  # why a file was left as it is
    stale: list[Label] = field(default_factory=list)
    withheld: list[Label] = field(default_factory=list)  # functions whose annotations would have had a finding
    findings: list[Finding] = field(default_factory=list)  # new ones, in code that was not changed
    failures: dict[str, str] = field(default_factory=dict)  # of shapelsp itself, by path
    reached: int = 0  # parameters and returns that some call has an array in
    left: int = 0  # those of them that still have no shape


def annotate(
    analysis: Analysis, paths: Sequence[str], *, comments: bool = False, unsaved: Mapping[str, bytes] | None = None
) -> Annotated:
    """`analysis` has the changed files as overlays afterwards. `unsaved` gives the bytes of those that it had before.

    A new annotation makes its function a caller of others, so this goes on until nothing is added.
    """
    job = _Job(analysis, paths, comments, unsaved or {})
    for _ in range(_MAX_ROUNDS):
        if not job.accept(job.propose()):
            break
    return job.finish()


def annotated_overlay(analysis: Analysis, path: str, overlay: Overlay) -> Overlay:
    """`analysis` is left as it was."""
    return rewritten_overlay(analysis, path, overlay, lambda unsaved: annotate(analysis, [path], unsaved=unsaved).files)


class _Job:
    def __init__(self, analysis: Analysis, paths: Sequence[str], comments: bool, unsaved: Mapping[str, bytes]) -> None:
        self._analysis, self._comments, self._unsaved = analysis, comments, unsaved
        self._paths = [path for path in paths if not path.endswith(".pyi") and analysis.workspace.source(path)]
        others = sorted(set(analysis.files()).difference(paths))
        self._callers = Reach(analysis.workspace).importers(others, self._paths)
        self._result = Annotated()
        self._loose: set[_Key] = set()  # functions that get a second try, with fewer names
        self._withheld: dict[_Key, str] = {}
        self._known: Counter[tuple[object, ...]] | None = None  # the findings before any change
        self._sources: dict[str, Source] = {}  # as the proposals saw them

    def propose(self) -> dict[_Key, Change]:
        found = survey(self._analysis.workspace, self._paths, self._callers, self._comments)
        result = self._result
        result.failures |= found.failures
        by_source: dict[Source, dict[ast.AST, Draft]] = {}
        drafter = Drafter(found, self._comments)
        loose = {functions_of(each)[at][-1] for each in found.sources for path, at in self._loose if path == each.path}
        for node, function in found.watcher.called.items():
            by_source.setdefault(function.namespace.source, {})[node] = drafter.draft(function, node in loose)
        every = [draft for each in by_source.values() for draft in each.values()]
        result.stale = [label for draft in every for label in draft.stale]
        result.reached = sum(len(each.reached) for each in every)
        result.left = sum(not _has_shape(annotations_of(each.node)[slot]) for each in every for slot in each.reached)
        self._sources = {source.path: source for source in by_source}
        changes: dict[_Key, Change] = {}
        for source, drafted in by_source.items():
            names = Names(source)
            for at, ancestry in enumerate(functions_of(source)) if source.path not in result.refused else ():
                if ancestry[-1] in drafted and (source.path, at) not in self._withheld:
                    try:
                        if made := change(source, names, ancestry, drafted[ancestry[-1]]):
                            changes[source.path, at] = made
                    except EditError as error:
                        self._withheld[source.path, at] = str(error)
        return changes

    def accept(self, changes: dict[_Key, Change]) -> bool:
        """Applies those that `check` has nothing against. False if another round would change nothing."""
        if not changes:
            return False
        if self._known is None:
            self._known = Counter(map(self._identity, self._check()))
        before = {path: file for path in sorted({path for path, _ in changes}) if (file := self._present(path))}
        loose = len(self._loose)
        while True:
            after = {path: self._apply(path, file, changes) for path, file in before.items()}
            for path, file in after.items():
                self._analysis.set_overlay(path, file_text(path, file.fixed))
            self._result.findings = list(self._new_findings())
            blamed = {key: each for each in self._result.findings for key in self._blamed(each, changes)}
            if not blamed:
                break
            for key, finding in blamed.items():
                if key in self._loose:
                    self._withheld[key] = f"its annotations would give `{finding.code}`: {finding.message}"
                self._loose.add(key)
                del changes[key]
        self._result.files |= {path: file for path, file in after.items() if file.fixes}
        return after != before or len(self._loose) > loose

    def finish(self) -> Annotated:
        result, workspace = self._result, self._analysis.workspace
        for (path, at), why in sorted(self._withheld.items()):
            if (source := workspace.source(path)) and isinstance(node := functions_of(source)[at][-1], FunctionNode):
                result.withheld.append(Label(source.name_span(node), f"`{node.name}` is left as it is: {why}"))
        for path in self._paths if self._comments else ():
            if source := workspace.source(path):
                result.stale += stale_comments(source, self._analysis.notes(path))
        result.stale.sort()
        return result

    def _present(self, path: str) -> FixedFile | None:
        if path in self._result.files:
            return self._result.files[path]
        if (data := self._unsaved.get(path) or analysed_bytes(self._analysis, path)) is None:
            self._result.refused[path] = "it changed during the run"
            return None
        return FixedFile(data, data, 0)

    def _apply(self, path: str, file: FixedFile, changes: dict[_Key, Change]) -> FixedFile:
        own = {at: each for (where, at), each in changes.items() if where == path}
        if not own:
            return file
        source = self._sources[path]
        functions = functions_of(source)
        first = min(getattr(functions[at][-1], "lineno", 0) for at in own)
        top = next(node for node in source.tree.body if (node.end_lineno or 0) >= first)
        imports = import_edits(source, set().union(*(each.imports for each in own.values())), top, nearby=False)
        edits: list[Edit] = [*imports, *(edit for each in own.values() for edit in each.edits)]
        try:
            fixed = apply_edits(file.fixed, edits)
        except EditError as error:
            self._result.refused[path] = str(error)
            return file
        return FixedFile(file.original, fixed, file.fixes + sum(len(each.slots) for each in own.values()))

    def _check(self) -> list[Finding]:
        return self._analysis.check([*self._paths, *self._callers]).findings

    def _new_findings(self) -> Iterator[Finding]:
        unmatched = Counter(self._known)
        for finding in self._check():
            unmatched[identity := self._identity(finding)] -= 1
            if unmatched[identity] < 0:
                yield finding

    def _identity(self, finding: Finding) -> tuple[object, ...]:
        """The same after lines have moved and axes have been named."""
        return finding.span.path, finding.code, *self._around(finding.span.path, finding.span.line)

    def _around(self, path: str, line: int) -> list[_Key]:
        source = self._analysis.workspace.source(path)
        nodes = [ancestry[-1] for ancestry in functions_of(source)] if source else []
        return [
            (path, at)
            for at, node in enumerate(nodes)
            if isinstance(node, FunctionNode) and node.lineno <= line <= (node.end_lineno or 0)
        ]

    def _blamed(self, finding: Finding, changes: dict[_Key, Change]) -> list[_Key]:
        """The changed function that it is in; else those that it points to or names."""
        for spans in ([finding.span], [label.span for label in finding.related]):
            if keys := [key for span in spans for key in self._around(span.path, span.line) if key in changes]:
                return keys
        functions = {path: functions_of(source) for path, source in self._sources.items()}
        names = {(path, at): getattr(functions[path][at][-1], "name", "") for path, at in changes}
        return [key for key, name in names.items() if re.search(rf"[`.]{name}`", finding.message)]


def _has_shape(annotation: ast.expr | None) -> bool:
    parts = ast.walk(annotation) if annotation else ()
    return any(
        isinstance(getattr(each, "value", None), str) or getattr(each, "id", "") == "PRNGKeyArray" for each in parts
    )
