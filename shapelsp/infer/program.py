"""Runs entry points, and remembers what can be shared between them."""

from __future__ import annotations

import ast
import sys
import typing
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from shapelsp.infer import effort, entrypoints, reading
from shapelsp.infer.operations.registry import ALIASES, CONSTANTS, OPERATIONS
from shapelsp.infer.outcome import CalleeFault, Dependency, Event, Fault, Outcome, Proof
from shapelsp.infer.python.interpreter import Interpreter
from shapelsp.infer.state.budgets import Exhausted
from shapelsp.infer.state.following import Follower
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.state.memos import Remembered, Waits
from shapelsp.infer.state.reuse import Reuse
from shapelsp.infer.values import Function, Table, guesses
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.project.workspace import Workspace
from shapelsp.shapes import dtypes
from shapelsp.shapes.sizes import loop_pass
from shapelsp.syntax.entries import Entry, FunctionNode
from shapelsp.syntax.source import Source

T = TypeVar("T")
_RECURSION_LIMIT = 20_000
_MAX_NESTING = 100  # of definitions that wait on one another


class _Verdict(NamedTuple):
    is_faulty: bool
    proof: Proof | None


class Program:
    """The interpreter's one way to the workspace, so that a result lists all that it depends on.

    Settings and library versions are left off that list, since a program lasts no longer than they do.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.interpreter = Interpreter()
        self._namespaces: dict[str, Namespace] = {}
        self._memos: dict[Hashable, Remembered] = {}
        self._passing: dict[Hashable, Remembered] = {}  # those that met a cycle, kept for one entry point
        self._waiting: set[Hashable] = set()
        self.reuse = Reuse()
        self.follower: Follower | None = None
        self._resolved: dict[Dependency, str | None] = {}
        self.settings, self.version = workspace.settings, workspace.version
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))

    def run(self, source: Source, entry: Entry, notes: bool = False, verifying: bool = False) -> Outcome:
        with reading.recording() as consulted:
            outcome = self._run(source, entry, notes, verifying)
            outcome.proofs = [self._with_callees(proof, outcome.trusted) for proof in outcome.proofs]
            outcome.events = _distinct([moved for event in outcome.events if (moved := self._placed(event))])
        outcome.consulted = consulted
        return outcome

    def may_start_regions(self, source: Source) -> tuple[bool, set[Dependency]]:
        with reading.recording() as consulted:
            try:
                return effort.may_start_regions(Machine(self), self.namespace_of(source)), consulted
            finally:
                self._passing.clear()

    def forget(self, path: str) -> None:
        """After a file was changed, created or deleted."""
        self.reuse = Reuse()
        if self._namespaces.pop(path, None) is None or self._workspace.text(path) is None:
            self._memos.clear()  # any import may resolve differently now
            return
        # An edit can also tip the choice between a stub and its source.
        stale = {key for key, found in self._resolved.items() if self._answer(key) != found}
        stale.add(Dependency("module", path))
        self._memos = {key: memo for key, memo in self._memos.items() if stale.isdisjoint(memo.consulted)}

    def remember(self, m: Machine, key: Hashable, home: Namespace, compute: Callable[[Machine], T], circular: T) -> T:
        """Works something out on a machine of its own, once for as long as what it consulted stays the same."""
        if (memo := m.recalled.get(key)) is not None:
            known: T = memo.value
            return known
        memo = self._memos.get(key)
        if memo is None or len(self._waiting) + memo.height > _MAX_NESTING:
            if key in self._waiting or len(self._waiting) >= _MAX_NESTING:
                m.state(Waits).met_cycle = True
                return circular
            memo = self._passing.get(key) or self._compute(key, home, compute, circular)
            m.state(Waits).met_cycle |= key in self._passing
        reading.note_all(memo.consulted)
        m.ledger.provisos.update(dict.fromkeys(memo.provisos))
        m.state(Waits).height = max(m.state(Waits).height, memo.height)
        value: T = m.recalled.setdefault(key, memo).value
        return value

    def namespace(self, path: str) -> Namespace | None:
        if not path.endswith((".py", ".pyi")):
            return None  # a namespace package
        reading.note(Dependency("module", path))
        source = self._workspace.source(path)
        return None if source is None else self.namespace_of(source)

    def namespace_of(self, source: Source) -> Namespace:
        reading.note(Dependency("module", source.path))
        namespace = self._namespaces.get(source.path)
        if namespace is None or namespace.source is not source:
            if namespace is not None:
                self.forget(source.path)
            namespace = self._namespaces[source.path] = Namespace(source, source.tree.body)
            namespace.is_installed = not self._workspace.is_readable(source.path)
            reading.watch_bodies(source.path, namespace.entries.values())
        return namespace

    def resolve(self, module: str, importer: str) -> str | None:
        reading.note(dependency := Dependency("import", importer, module))
        found = self._resolved[dependency] = self._workspace.resolve(module, importer)
        return found

    def modules_extending(self, name: str) -> list[Namespace]:
        """The project's modules that may hold a subclass of a class of this name, but for its tests."""
        reading.note(dependency := Dependency("subclasses", self.settings.root, name))
        paths = self._workspace.files_extending(name)
        self._resolved[dependency] = " ".join(paths)
        return [each for path in paths if not guesses.is_test_file(path) and (each := self.namespace(path))]

    def is_readable(self, path: str) -> bool:
        reading.note(Dependency("readable", path))
        return self._workspace.is_readable(path)

    def is_followable(self, path: str) -> bool:
        reading.note(Dependency("followable", path))
        return self._workspace.is_followable(path)

    def is_first_party(self, path: str) -> bool:
        reading.note(Dependency("first party", path))
        return self._workspace.is_first_party(path)

    def module_name(self, path: str) -> str:
        reading.note(Dependency("module", path))
        return self._workspace.module_name(path)

    def absolute_name(self, importer: str, statement: ast.ImportFrom) -> str | None:
        reading.note(Dependency("module", importer))
        return self._workspace.absolute_name(importer, statement)

    def knows(self, name: str) -> bool:
        """Whether a star import from a library binds this dotted name."""
        module, _, last = name.rpartition(".")
        if module == "jaxtyping":
            return last in dtypes.JAXTYPING or last in ("Array", "ArrayLike", "PyTree", "Scalar", "PRNGKeyArray")
        return (
            name in OPERATIONS
            or name in CONSTANTS
            or name in ALIASES
            or (module == "typing" and last in typing.__all__)
        )

    def _answer(self, question: Dependency) -> str | None:
        if question.kind == "subclasses":
            return " ".join(self._workspace.files_extending(question.detail))
        return self._workspace.resolve(question.detail, question.name)

    def _compute(self, key: Hashable, home: Namespace, compute: Callable[[Machine], T], circular: T) -> Remembered:
        outer_maker = Table.current_maker
        inner = Machine(self, isolated=True)
        self._waiting.add(key)
        Table.current_maker = maker = object()
        try:
            with reading.recording() as consulted, loop_pass(varying=False):
                reading.note(Dependency("module", home.source.path))
                value = compute(inner)
        except Exhausted:
            value = circular
        finally:
            Table.current_maker = outer_maker
            self._waiting.remove(key)
            inner.trail.rewind_tables(lambda table: isinstance(table, Table) and table.maker is not maker)
        waits = inner.state(Waits)
        memo = (self._passing if waits.met_cycle else self._memos)[key] = Remembered(
            value, consulted, tuple(inner.ledger.provisos), waits.height + 1
        )
        return memo

    def _run(self, source: Source, entry: Entry, notes: bool, verifying: bool = False) -> Outcome:
        reading.note(Dependency("body", source.path, entry.key))
        try:
            return entrypoints.run(self, self.namespace_of(source), entry, notes, verifying)
        finally:
            self._passing.clear()

    def _with_callees(self, proof: Proof, trusted: dict[str, Function]) -> Proof:
        """That a callee keeps its word is no condition, if the callee's own proof has none."""
        for text, callee in trusted.items() if proof.proven else ():
            own = self._by_itself(callee).proof if callee.closure is None else None
            if own and own.proven and not own.assumptions:
                rest = tuple(each for each in proof.assumptions if each != text)
                proof = proof._replace(assumptions=rest, members=tuple(dict.fromkeys(proof.members + own.members)))
        return proof

    def _placed(self, event: Event) -> Event | None:
        """A fault in a callee stays at the call only if the callee is not the thing to change."""
        if not isinstance(event, CalleeFault):
            return event
        verdicts = [self._by_itself(function) for function in event.callees]
        if any(verdict.is_faulty for verdict in verdicts):
            return None
        last = event.callees[-1]
        if (
            event.at_return
            and (proof := verdicts[-1].proof)
            and (proof.assumptions or not proof.proven)
            and last.closure is None
        ):
            return event.at_return if self.is_first_party(last.namespace.source.path) else event
        return event

    def _by_itself(self, function: Function) -> _Verdict:
        """Of the entry point that holds the function."""
        namespace = function.namespace
        holders = (node for node in namespace.entries if isinstance(node, FunctionNode))
        node = next((node for node in holders if node.lineno <= function.node.lineno <= (node.end_lineno or 0)), None)
        if node is None or namespace.is_installed:
            return _Verdict(False, None)
        if (memo := self._memos.get((node, "verdict"))) is None:
            with reading.recording() as consulted:
                own = self._run(namespace.source, namespace.entries[node], False)
            is_faulty = any(isinstance(event, Fault) for event in own.events)
            verdict = _Verdict(is_faulty, next(iter(own.proofs), None))
            memo = self._memos[node, "verdict"] = Remembered(verdict, consulted)
        reading.note_all(memo.consulted)
        known: _Verdict = memo.value
        return known


def _distinct(events: list[Event]) -> list[Event]:
    """One fault a place: the passes of a loop and the calls of a closure meet it again."""
    faults: dict[object, Event] = {}
    for event in events:
        if isinstance(event, CalleeFault):
            faults.setdefault(event.span, replace(event, callees=()))
        else:
            faults.setdefault((event.span, event.rule) if isinstance(event, Fault) else id(event), event)
    return list(faults.values())
