"""`Walk`, the door for a command that builds one value from an expression and follows a call of it to the end."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from shapelsp.infer import reading
from shapelsp.infer.operations import wording
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import PACKAGES, on_store_attribute, on_store_item
from shapelsp.infer.outcome import CalleeFault, Fault
from shapelsp.infer.program import Program
from shapelsp.infer.python import expressions, resolution, statements
from shapelsp.infer.python.axis_scopes import AxisScope
from shapelsp.infer.state import budgets
from shapelsp.infer.state.budgets import Exhausted
from shapelsp.infer.state.following import Follower
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Array, Instance, Int, Value
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.hints import ArrayHint
from shapelsp.project.workspace import Workspace
from shapelsp.shapes.shape import Shape
from shapelsp.shapes.sizes import Kind, Size
from shapelsp.syntax.source import Source
from shapelsp.syntax.uses import uses_of

__all__ = ["Exhausted", "Walk", "walk"]

_NOWHERE = {"lineno": 1, "col_offset": 0, "end_lineno": 1, "end_col_offset": 0}


class Walk:
    """It runs at the top of a file. What it evaluates is not in that file, and stands at its very start."""

    def __init__(self, machine: Machine) -> None:
        self._m = machine
        self._axes = AxisScope(Kind.DECLARED, owner=object())
        self.call = Call(machine, _placed(ast.Name("model", ast.Load())))

    @property
    def sizes(self) -> dict[str, Size]:
        return self._axes.sizes

    @property
    def faults(self) -> list[Fault]:
        """Each at the operation that fails."""
        return [
            replace(fault, span=fault.related[0].span) if isinstance(fault, CalleeFault) else fault
            for fault in self._m.ledger.faults
        ]

    def shapes(self, hints: list[ArrayHint]) -> list[Shape]:
        """An axis name stands for one size in all of them, and in what is evaluated later."""
        self._axes.declare(hints)
        shapes = [self._axes.shape(self._m, hint) for hint in hints]
        self._m.facts.shapes.update(dict.fromkeys(shapes))
        return shapes

    def bind_names(self, expression: ast.expr) -> list[str]:
        """Gives those that are neither in the file, nor an axis, nor a known library."""
        m, module = self._m, self._m.frame.namespace
        names = dict.fromkeys(chain[0] for chain in uses_of([expression], binds=True).outer)
        assigned = {name for name in names if any(_is_assignment(each[0]) for each in module.bindings.get(name, ()))}
        for statement in module.body:  # a model that the file builds may be changed by its later lines
            if not assigned.isdisjoint(_changed_by(statement)):
                m.frame.before = statement.lineno
                statements.execute(m, statement)
        m.frame.before, missing = None, []
        for name in names:
            if name in self.sizes and name not in module.bindings:
                m.frame.variables[name] = Int(self.sizes[name])
            elif resolution.lookup(m, module, name) is None:
                if name in PACKAGES:
                    m.frame.variables[name] = self.call.import_module(name)
                else:
                    missing.append(name)
        return missing

    def evaluate(self, expression: ast.expr) -> Value:
        return self._m.narrow(expressions.evaluate(self._m, _placed(expression)))


@contextmanager
def walk(workspace: Workspace, source: Source, follower: Follower) -> Iterator[Walk]:
    """On a program of its own, since what that remembers was worked out on another budget."""
    program = Program(workspace)
    program.follower = follower
    m = Machine(program)
    m.meter.budget, m.names_axes, m.opens = budgets.ANNOTATED, True, True
    with reading.recording(), m.running(Frame(program.namespace_of(source), local=True)):
        yield Walk(m)


def describe(call: Call, value: Value) -> str | None:
    return wording.describe(call._machine, value)


@on_store_attribute
def _stored(call: Call, target: Value, name: str, value: Value) -> None:
    if (follower := call._machine.follower) is not None:
        follower.stored(call, target, name, value)


@on_store_item
def _stored_item(call: Call, target: Value, key: Value, value: Value) -> None:
    if (follower := call._machine.follower) is not None and not isinstance(target, Instance):
        follower.stored(call, target, None, value)


def _placed(expression: ast.expr) -> ast.expr:
    for node in ast.walk(expression):
        vars(node).update(_NOWHERE if "lineno" in node._attributes else {})
    return expression


def _is_assignment(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Assign | ast.AnnAssign)


def _changed_by(statement: ast.stmt) -> Iterator[str]:
    """The names that it assigns, assigns a part of, or calls a method of for the effect alone."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return
    if isinstance(statement, ast.If) and ("__name__",) in uses_of([statement.test], binds=False).outer:
        return
    parts: list[ast.AST] = [
        node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
    ]
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        parts += [statement.value.func] if isinstance(statement.value.func, ast.Attribute) else statement.value.args
    for node in parts:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name):
            yield node.id


def traits_of(call: Call, array: Array) -> tuple[str, ...]:
    return wording.traits_in_words(call._machine, array)
