"""What code that is not followed may do to the values that it is handed."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from shapelsp.infer.operations import containers
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    NONE,
    Dict,
    External,
    Function,
    Instance,
    List,
    Native,
    Partial,
    Tuple,
    Unknown,
    Value,
    element_of,
    key_of,
)
from shapelsp.infer.values.declarations import OPEN
from shapelsp.infer.values.frames import Frame, frame_holding
from shapelsp.shapes.causes import Cause
from shapelsp.syntax import signatures
from shapelsp.syntax.bindings import MUTATORS, Change, changes
from shapelsp.syntax.entries import flattened

_MAX_DEPTH = 2


def let_escape(m: Machine, value: Value, cause: Cause, *, own: bool = False, depth: int = 0) -> None:
    """The project's `own` code may change any container. A library only fills an empty one, but runs callbacks."""
    if isinstance(value, Tuple | List | Dict) and depth < _MAX_DEPTH:  # as in `hooks=[(name, hook)]`
        for inner in value.entries.known.values() if isinstance(value, Dict) else map(element_of, value.items):
            if isinstance(inner, Function | Partial | Tuple):
                let_escape(m, inner, cause, depth=depth + 1)
    if isinstance(value, List | Dict):
        if containers.is_empty(value) or (own and not _holds_sizes(value)):
            containers.forget(m, value, cause)
    elif isinstance(value, Instance) and depth < _MAX_DEPTH:
        if own and m.opens:
            m.trail.set(value.attributes, OPEN, NONE)
        for name, held in list(value.attributes.items()):
            if key_of(held) in (None, -1):  # as a config has for what is filled in later
                m.trail.set(value.attributes, name, Unknown(cause))
            elif isinstance(held, List | Dict):
                let_escape(m, held, cause)
    elif isinstance(value, Native) and own:
        _forget_state(m, value, cause)
    elif isinstance(value, Function):
        forget_changes(m, value, {}, cause)
    elif isinstance(value, Partial) and depth < _MAX_DEPTH:
        mutates = isinstance(value.function, External) and value.function.name.rpartition(".")[2] in MUTATORS
        if isinstance(value.function, Function):  # as a method is that is given as a hook
            names = (each.arg for each in signatures.parameters(value.function.node))
            forget_changes(m, value.function, dict(zip(names, map(element_of, value.positional))), cause)
        for part in (value.function, *value.positional, *value.named.values()):
            if isinstance(part, Value) and mutates:
                containers.forget(m, part, cause)
            elif isinstance(part, Value):
                let_escape(m, part, cause, depth=depth + 1)


def forget_changes(m: Machine, function: Function, parameters: dict[str, Value], cause: Cause) -> None:
    """For a function that may have run: the containers that it fills, and the attributes and variables that it sets."""
    given = {name: value for name, value in parameters.items() if isinstance(value, List | Dict | Instance)}
    top = m.script.top_of(function.namespace)
    if function.closure is None and not given and top is None and not m.script.rebound:
        return
    m.meter.saw_callers |= top is not None or bool(m.script.rebound)
    node = function.node
    body: list[ast.stmt] = [ast.Expr(node.body)] if isinstance(node, ast.Lambda) else node.body
    for change in changes(body):
        holder = None if change.name in parameters else _holder(function, top, change.name)
        target = holder.variables[change.name] if holder else given.get(change.name)
        if target is not None and (holder or change.kind == "assign" or not isinstance(target, Instance)):
            forget_change(m, target, change, cause)
    for name in _outer_names(body):
        if holder := _holder(function, top, name):
            m.trail.set(holder.variables, name, Unknown(cause))
        elif (function.namespace, name) in m.script.rebound:
            m.trail.set(m.script.rebound, (function.namespace, name), Unknown(cause))


def forget_change(m: Machine, target: Value, change: Change, cause: Cause) -> None:
    if change.attribute and isinstance(target, Instance) and change.attribute in target.attributes:
        m.trail.set(target.attributes, change.attribute, Unknown(cause))
    elif isinstance(target, Native):
        _forget_state(m, target, cause)
    elif not change.attribute:
        containers.forget(m, target, cause)


def _holder(function: Function, top: Frame | None, name: str) -> Frame | None:
    return frame_holding(function.closure, name) or frame_holding(top, name)


def _forget_state(m: Machine, value: Native, cause: Cause) -> None:
    if value.state is not None:
        containers.forget(m, value.state, cause)


def _outer_names(body: list[ast.stmt]) -> Iterator[str]:
    return (name for node in flattened(body) if isinstance(node, ast.Nonlocal | ast.Global) for name in node.names)


def _holds_sizes(value: List | Dict) -> bool:
    return isinstance(value, List) and containers.as_shape(value.items) is not None
