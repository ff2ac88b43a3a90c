"""Python state that a compiled function has baked in, and that changes between two of its calls."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_return, on_store_attribute, on_store_outer
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Function, Instance, Value
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.hazards.events import SideEffect
from shapelsp.libraries.jax.hazards.evidence import is_outside
from shapelsp.libraries.jax.staging import Jitted
from shapelsp.libraries.jax.traces import Mode, open_traces
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_call
from shapelsp.syntax.spans import Label, Span

# A slot is a module's path or an instance, and a name in it.
_Slot = tuple[object, str]


@on_return
def _read(call: Call, function: Function, result: Value) -> None:
    m = call.machine
    traces = open_traces(m) if m.regions and not m.isolated else []
    if not traces or traces[0].opening.mode is not Mode.COMPILED:
        return
    baked: dict[_Slot, Label] = m.remembered.setdefault((traces[0].opening, "baked"), {})
    for node in m.frame.values:
        if isinstance(node, ast.Name) and node.id not in m.frame.variables and function.closure is None:
            baked.setdefault((m.source.path, node.id), Label(m.source.span(node), "it is read here"))
        elif isinstance(node, ast.Attribute) and isinstance(owner := m.frame.values.get(node.value), Instance):
            if is_outside(m, owner.attributes) and _is_hashed_by_identity(m, owner):
                baked.setdefault((owner, node.attr), Label(m.source.span(node), "it is read here"))


@on_store_outer
def _changed_global(call: Call, name: str, value: Value) -> None:
    if call.machine.frame.outer_names.get(name) == "global":
        _changed(call, (call.machine.source.path, name))


@on_store_attribute
def _changed_attribute(call: Call, target: Value, name: str, value: Value) -> None:
    _changed(call, (target, name))


@on_transformed_call
def _called(call: Call, jitted: Transformed, arguments: Arguments) -> None:
    m = call.machine
    if m.regions or m.isolated or not isinstance(jitted, Jitted):
        return
    changes: list[tuple[_Slot, Span]] = m.remembered.setdefault("changes of state", [])
    previous: tuple[int, int] | None = m.marks.get((jitted, "last call"))
    line = next((each.lineno for each in m.frames[0].statements[:1]), 0)
    m.trail.set(m.marks, (jitted, "last call"), (len(changes), line))
    if previous is None:
        return
    baked: dict[_Slot, Label] = m.remembered.get((jitted.opening, "baked"), {})
    since = [*changes[previous[0] :], *_module_assignments(m, previous[1], line)]
    for slot, span in since:
        if slot in baked:
            message = (
                f"`{jitted.opening.name}` has baked in the earlier value of `{slot[1]}`, so the next call ignores this"
            )
            related = (jitted.opening.site, baked[slot], Label(call.place.span, "it is called again here"))
            m.emit(SideEffect(span=span, message=message, help="pass the value as an argument", related=related))


def _changed(call: Call, slot: _Slot) -> None:
    m = call.machine
    if not m.regions and "changes of state" in m.remembered:
        m.remembered["changes of state"].append((slot, call.place.span))


def _module_assignments(m: Machine, after: int, before: int) -> list[tuple[_Slot, Span]]:
    """The globals that a module's own body assigns between two of its lines."""
    namespace = m.frames[0].namespace
    return [
        ((namespace.source.path, name), namespace.source.span(binding.statement))
        for name, bindings in namespace.bindings.items()
        for binding in bindings[1:]
        if after < binding.statement.lineno < before and isinstance(binding.statement, ast.Assign | ast.AugAssign)
    ]


def _is_hashed_by_identity(m: Machine, instance: Instance) -> bool:
    cls = instance.cls
    plain = not cls.node.decorator_list and not cls.node.bases and "__hash__" not in cls.namespace.bindings
    return plain and pytrees.layout_of(m, cls) is None
