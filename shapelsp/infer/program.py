"""Runs entry points, and remembers what can be shared between them."""

from __future__ import annotations

import ast
import sys
import typing
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from shapelsp.infer import entrypoints
from shapelsp.infer.machine import CalleeFault, Exhausted, Machine
from shapelsp.infer.namespaces import Namespace
from shapelsp.infer.outcome import Dependency, Event, Fault, Outcome
from shapelsp.infer.registry import ALIASES, CONSTANTS, OPERATIONS
from shapelsp.infer.values import Function, Table
from shapelsp.project.workspace import Workspace
from shapelsp.shapes import dtypes
from shapelsp.shapes.sizes import loop_pass
from shapelsp.syntax.entries import Entry
from shapelsp.syntax.source import Source

T = TypeVar("T")
_RECURSION_LIMIT = 20_000
_MAX_NESTING = 100  # of definitions that wait on one another


class _Memo(NamedTuple):
    value: Any
    consulted: set[Dependency]


class Program:
    """A result depends only on the sources that it lists as consulted, never on what was run before it."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._namespaces: dict[str, Namespace] = {}
        self._memos: dict[Hashable, _Memo] = {}
        self._passing: dict[Hashable, _Memo] = {}  # those that met a cycle, kept for one entry point
        self._waiting: dict[Hashable, Machine] = {}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))

    def run(self, source: Source, entry: Entry, notes: bool = False) -> Outcome:
        outcome = self._run(source, entry, notes)
        outcome.events = _distinct([event for event in outcome.events if self._stands(event, outcome)])
        return outcome

    def forget(self, path: str) -> None:
        """After a file was changed, created or deleted."""
        if self._namespaces.pop(path, None) is None or self.workspace.text(path) is None:
            self._memos.clear()  # any import may resolve differently now
            return
        stale = Dependency("module", path)
        self._memos = {key: memo for key, memo in self._memos.items() if stale not in memo.consulted}

    def remember(self, m: Machine, key: Hashable, home: Namespace, compute: Callable[[Machine], T], circular: T) -> T:
        """Works something out on a machine of its own, once for as long as what it consulted stays the same."""
        if key in m.remembered:
            known: T = m.remembered[key]
            return known
        memo = self._memos.get(key)
        if memo is None:
            if key in self._waiting or len(self._waiting) > _MAX_NESTING:
                m.tainted = True
                return circular
            memo = self._passing.get(key) or self._compute(key, home, compute, circular)
            m.tainted |= key in self._passing
        m.consulted |= memo.consulted
        value: T = m.remembered.setdefault(key, memo.value)
        return value

    def namespace(self, m: Machine, path: str) -> Namespace | None:
        if not path.endswith((".py", ".pyi")):
            return None  # a namespace package
        m.consulted.add(Dependency("module", path))
        source = self.workspace.source(path)
        return None if source is None else self.namespace_of(source)

    def namespace_of(self, source: Source) -> Namespace:
        namespace = self._namespaces.get(source.path)
        if namespace is None or namespace.source is not source:
            if namespace is not None:
                self.forget(source.path)
            namespace = self._namespaces[source.path] = Namespace(source, source.tree.body)
        return namespace

    def resolve(self, m: Machine, module: str, importer: str) -> str | None:
        m.consulted.add(Dependency("import", importer, module))
        return self.workspace.resolve(module, importer)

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

    def is_generator(self, function: Function) -> bool:
        node, lines = function.node, function.namespace.source.lines
        return any("yield" in line for line in lines[node.lineno - 1 : node.end_lineno]) and _yields(node)

    def _compute(self, key: Hashable, home: Namespace, compute: Callable[[Machine], T], circular: T) -> _Memo:
        outer_maker = Table.current_maker
        inner = Machine(self, isolated=True)
        inner.consulted.add(home.dependency)
        self._waiting[key] = inner
        Table.current_maker = maker = object()
        try:
            with loop_pass(varying=False):
                value = compute(inner)
        except Exhausted:
            value = circular
        finally:
            Table.current_maker = outer_maker
            del self._waiting[key]
            inner.trail.rewind_tables(lambda table: isinstance(table, Table) and table.maker is not maker)
        memo = (self._passing if inner.tainted else self._memos)[key] = _Memo(value, inner.consulted)
        return memo

    def _run(self, source: Source, entry: Entry, notes: bool) -> Outcome:
        try:
            return entrypoints.run(self, self.namespace_of(source), entry, notes)
        finally:
            self._passing.clear()

    def _stands(self, event: Event, outcome: Outcome) -> bool:
        return not isinstance(event, CalleeFault) or not any(self._is_faulty(each, outcome) for each in event.callees)

    def _is_faulty(self, function: Function, outcome: Outcome) -> bool:
        namespace = function.namespace
        lines = {node: range(node.lineno, node.end_lineno + 1) for node in namespace.entries if hasattr(node, "lineno")}  # type: ignore[attr-defined]
        node = next((node for node, span in lines.items() if function.node.lineno in span), None)
        if node is None:
            return False
        if (memo := self._memos.get((node, "faulty"))) is None:
            own = self._run(namespace.source, namespace.entries[node], False)
            memo = self._memos[node, "faulty"] = _Memo(any(isinstance(e, Fault) for e in own.events), own.consulted)
        outcome.consulted |= memo.consulted
        return bool(memo.value)


def _distinct(events: list[Event]) -> list[Event]:
    """One fault a place: the passes of a loop and the calls of a closure meet it again."""
    faults: dict[object, Event] = {}
    for event in events:
        if isinstance(event, CalleeFault):
            faults.setdefault(event.span, replace(event, callees=()))
        else:
            faults.setdefault((event.span, event.rule) if isinstance(event, Fault) else id(event), event)
    return list(faults.values())


def _yields(function: ast.AST) -> bool:
    return any(
        isinstance(child, ast.Yield | ast.YieldFrom)
        or (not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) and _yields(child))
        for child in ast.iter_child_nodes(function)
    )
