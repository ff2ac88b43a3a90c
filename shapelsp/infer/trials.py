"""`Bench`, the door for a command that watches entry points, and makes their calls again on values of its own."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from shapelsp.infer import entrypoints, reading
from shapelsp.infer.operations.context import Call
from shapelsp.infer.program import Program
from shapelsp.infer.python import classes, functions
from shapelsp.infer.python.axis_scopes import AxisScope
from shapelsp.infer.state import budgets
from shapelsp.infer.state.budgets import Exhausted
from shapelsp.infer.state.following import Follower
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Dict, Function, Items, Tuple, Value
from shapelsp.infer.values.declarations import Signature
from shapelsp.infer.values.frames import Frame
from shapelsp.project.workspace import Workspace
from shapelsp.shapes.shape import Axis
from shapelsp.shapes.sizes import Kind
from shapelsp.syntax.entries import Entry, FunctionNode
from shapelsp.syntax.source import Source

_ENTRY_STEPS = 300_000  # without its trials
_TRIAL_STEPS = 40_000


class Bench:
    """What can be asked and done at one call."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self._m = call._machine

    @property
    def is_real(self) -> bool:
        """Not while a definition is being worked out, nor in code that is meant to fail."""
        return not (self._m.isolated or self._m.ledger.silenced)

    @property
    def faults(self) -> int:
        return self._m.ledger.fault_count

    @property
    def errors(self) -> int:
        return sum(fault.certain for fault in self._m.ledger.faults)

    @property
    def first_error(self) -> str | None:
        return next((fault.message for fault in self._m.ledger.faults if fault.certain), None)

    @property
    def variables(self) -> dict[str, Value]:
        return self._m.frame.variables

    @property
    def follower(self) -> Follower | None:
        return self._m.follower

    @property
    def imports(self) -> set[str]:
        return self._m.frame.namespace.module.imports

    def depth_in(self, function: Function) -> int:
        """How many calls of it are open."""
        return sum(each.function is not None and each.function.node is function.node for each in self._m.frames)

    def signature(self, function: Function) -> Signature:
        return functions.signature(self._m, function)

    def bind(self, function: Function, arguments: Arguments) -> dict[str, Value]:
        return functions.bind(self._m, function, arguments, self.call.node)

    def generic(self, function: Function) -> tuple[dict[str, Value], dict[Axis, str]]:
        """Values for all that the signature admits, and the axes that it names."""
        scope, node = AxisScope(Kind.DECLARED, owner=object()), function.node
        receiver = entrypoints.receiver_of(self._m, function, node) if isinstance(node, FunctionNode) else None
        values = functions.generic_parameters(self._m, function, scope, receiver)
        named: dict[Axis, str] = {size: name for name, size in scope.sizes.items()}
        return values, named | {run[0]: name for name, run in scope.runs.items() if len(run) == 1}

    def apply(self, function: Function, values: dict[str, Value]) -> Value:
        """Calls it with a value for each parameter. The follower is shown only the calls within."""
        return functions.call(self._m, function, arguments_for(function, values), self.call.node)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Nothing that is done inside remains, and it ends early if it takes too long."""
        m = self._m
        meter, mark, faults, shapes = m.meter, m.trail.mark(), m.ledger.fault_count, dict(m.facts.shapes)
        m.meter = budgets.Meter(_TRIAL_STEPS, budgets.ANNOTATED, in_model=True)
        try:
            with m.unobserved(), suppress(Exhausted, RecursionError):
                yield
        finally:
            m.trail.rewind(mark)
            m.meter, m.ledger.fault_count, m.facts.shapes = meter, faults, shapes


class Entries:
    """On a program of its own, since what that remembers was worked out on another budget."""

    def __init__(self, workspace: Workspace, follower: Follower) -> None:
        self._program = Program(workspace)
        self._program.follower = follower

    def run_module(self, source: Source) -> None:
        with self._started(source, Entry("", source.tree, ())) as m:
            entrypoints.run_module(m, source.tree, m.frame)

    @contextmanager
    def at(self, source: Source, entry: Entry) -> Iterator[tuple[Bench, Function]]:
        """Where a function is defined, from which it can be called."""
        assert isinstance(entry.node, FunctionNode)
        with self._started(source, entry) as m:
            namespace = m.frame.namespace
            call = Call(m, ast.copy_location(ast.Name(entry.node.name, ast.Load()), entry.node))
            yield Bench(call), Function(entry.node, namespace.module, None, namespace.cls)

    @contextmanager
    def _started(self, source: Source, entry: Entry) -> Iterator[Machine]:
        m = Machine(self._program)
        m.meter.limit, m.meter.budget, m.names_axes, m.opens = _ENTRY_STEPS, budgets.ANNOTATED, True, True
        with reading.recording():
            namespace = self._program.namespace_of(source)
            for node in entry.classes:
                namespace = classes.class_for(namespace, node).namespace
            try:
                with m.running(Frame(namespace, local=True)), suppress(Exhausted, RecursionError):
                    yield m
            finally:
                m.trail.rewind(0)


def arguments_for(function: Function, values: dict[str, Value]) -> Arguments:
    declared = function.node.args
    positional: Items = tuple(values[each.arg] for each in declared.posonlyargs + declared.args)
    named = {each.arg: values[each.arg] for each in declared.kwonlyargs}
    if declared.vararg and isinstance(rest := values[declared.vararg.arg], Tuple):
        positional += rest.items
    if declared.kwarg and isinstance(others := values[declared.kwarg.arg], Dict):
        named |= {key: value for key, value in others.entries.known.items() if isinstance(key, str)}
    return Arguments(positional, named)
