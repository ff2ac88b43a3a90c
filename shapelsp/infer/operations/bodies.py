"""What a library needs beyond `Call` to run a kernel: a run of its own, and the parts of a body one by one."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from typing import Literal

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.escapes import let_escape
from shapelsp.infer.operations.registry import IN_KERNEL
from shapelsp.infer.state import branching, budgets
from shapelsp.infer.values import Arguments, Array, Function, Value
from shapelsp.infer.values.conditions import Condition
from shapelsp.infer.values.frames import Dialect
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import is_ranked


def is_worth_running(call: Call, operands: Iterable[Value]) -> bool:
    """A launch in a callee is checked with that callee too, so it is run again only on shapes that are known."""
    m = call._machine
    if m.frame.local:
        return True
    shapes = (m.facts.resolve_shape(each.shape) for each in operands if isinstance(each, Array))
    return m.pooled < budgets.POOL_STEPS and any(shape and is_ranked(shape) for shape in shapes)


def apart(
    call: Call,
    action: Callable[[], object],
    *,
    keeps: Literal["findings", "shapes", "both"] = "both",
    names_axes: bool = False,
) -> None:
    """Runs a kernel on a meter of its own, and undoes it: nothing that it shows or costs reaches the launcher's proof.

    With `names_axes`, two sizes that have different names are meant to differ, as in a file that uses jaxtyping.
    """
    m = call._machine
    if m.isolated or m.follower or (keeps == "shapes" and not (m.recorder and m.frame.local)):
        return
    outer, recorder, named, mark = m.meter, m.recorder, m.names_axes, m.trail.mark()
    steps = budgets.KERNEL_STEPS if m.frame.local else budgets.CALLEE_KERNEL_STEPS
    own = budgets.Meter(steps, budgets.IN_REGION, level=outer.level + 1, base=len(m.frames))
    own.is_trace = True
    m.meter, m.names_axes = own, named or names_axes
    m.recorder = recorder.of_kernels if recorder and keeps != "findings" else None
    heard = m.unobserved() if keeps == "shapes" else nullcontext()
    try:
        with m.ledger.aside(), m.opening(False), heard, suppress(budgets.Exhausted):
            call.mark(IN_KERNEL)
            action()
    finally:
        m.meter, m.recorder, m.names_axes = outer, recorder, named
        m.trail.rewind(mark)
        outer.saw_callers |= own.saw_callers
        outer.saw_files |= own.saw_files
        m.pooled += own.steps * (keeps != "shapes")  # asking for shapes never changes the findings


def hand_over(call: Call, callback: Value) -> None:
    """For a function whose run was undone: what it may have written is no longer known."""
    let_escape(call._machine, callback, Why.CHANGED("a kernel may change it"))
    call.assume_called_well(callback)


def parameters(call: Call, function: Function, arguments: Arguments) -> dict[str, Value]:
    return call._python.bind(call._machine, function, arguments, call.node)


def run(call: Call, function: Function, given: dict[str, Value], dialect: Dialect | None = None) -> Value:
    """Runs a body on these parameters, whatever its annotations say."""
    if function.namespace.is_installed:
        return call.unknown(Why.LIBRARY(f"`{function.qualified_name}` is installed"))
    try:
        result = call._python.run_in_place(call._machine, function, given, call.node, dialect)
    except budgets.Exhausted:
        if call.frame.local:
            call._machine.stop(Why.BUDGET(f"the step budget ran out in `{function.name}`"), call.node)
        raise
    return result or call.unknown(Why.CALLEE(f"`{function.name}` does not return for these arguments"))


def at(call: Call, node: ast.expr | ast.stmt) -> Call:
    return Call(call._machine, node)


def evaluate(call: Call, node: ast.expr) -> Value:
    return call._python.evaluate(call._machine, node)


def execute(call: Call, body: list[ast.stmt]) -> bool:
    """Whether control reaches the end."""
    return call._python.block(call._machine, body)


def assign(call: Call, target: ast.expr, value: Value) -> None:
    call._python.assign(call._machine, target, value)


def fork(
    call: Call, condition: Condition, yes: branching.Path, no: branching.Path, *, written: bool = True
) -> Value | None:
    return branching.fork(call._machine, condition, yes, no, written=written)
