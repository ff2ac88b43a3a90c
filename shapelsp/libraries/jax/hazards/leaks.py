"""Tracers that are stored where they outlive their trace."""

from __future__ import annotations

import ast
from collections.abc import Callable

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import (
    on_call,
    on_delete_item,
    on_enter,
    on_operation,
    on_return,
    on_store_attribute,
    on_store_item,
    on_store_outer,
)
from shapelsp.infer.python import classes
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import NONE, Arguments, Dict, Function, Instance, List, Unknown, Value
from shapelsp.infer.values.frames import frame_holding
from shapelsp.libraries.jax.hazards.events import BadStatic, Leak
from shapelsp.libraries.jax.hazards.evidence import is_handled, is_outside, method_call
from shapelsp.libraries.jax.traces import Trace, holds_tracer, is_tracer, open_traces
from shapelsp.libraries.tracing.chain import chain
from shapelsp.syntax.source import Located

_ADDERS = ("append", "extend", "insert", "update", "setdefault", "appendleft")
_REMOVERS = ("pop", "popleft", "popitem", "remove", "discard", "clear")
_CONTAINERS = ("list", "dict", "defaultdict", "OrderedDict", "deque")
_RETURN_IT = "return the value, and store it after the traced function has ended"
_CONCRETE = "build it under `with jax.ensure_compile_time_eval():`, or with NumPy"


@on_store_outer
def _stored_in_variable(call: Call, name: str, value: Value) -> None:
    m = call.machine
    if not _is_traced(m, value):
        return
    kind = m.frame.outer_names[name]
    holder = frame_holding(m.frame.parent, name) if kind == "nonlocal" else m.frame
    if holder is not None and (kind == "global" or is_outside(m, holder.variables)):
        _report_if_kept(call, f"the {kind} `{name}`", lambda: holder.variables.get(name, NONE))


@on_store_attribute
def _stored_in_attribute(call: Call, target: Value, name: str, value: Value) -> None:
    m = call.machine
    if _is_traced(m, value) and _is_outer_object(m, target) and isinstance(target, Instance):
        _report_if_kept(call, f"the attribute `{name}`", lambda: target.attributes.get(name, NONE))


@on_store_item
def _stored_as_item(call: Call, target: Value, key: Value, value: Value) -> None:
    if _is_traced(call.machine, value) and isinstance(call.node, ast.Subscript):
        _added(call, target, call.node.value, value)


@on_operation
def _added_to_known(call: Call, arguments: Arguments) -> None:
    if call.machine.regions and call.name.startswith(("builtins.list.", "builtins.dict.")):
        _method_called(call, arguments.values[1:])


@on_call
def _added_to_unknown(call: Call, callee: Value, arguments: Arguments) -> None:
    if call.machine.regions and isinstance(callee, Unknown):
        _method_called(call, arguments.values)


@on_delete_item
def _deleted(call: Call, target: Value) -> None:
    if call.machine.regions and isinstance(call.node, ast.Subscript):
        call.machine.remembered["emptied", f"`{ast.unparse(call.node.value)}`"] = True


@on_enter
def _entered(call: Call, function: Function) -> None:
    m = call.machine
    if m.regions and open_traces(m) and m.frame.site and _cache_of(function, "lru_cache", "cache"):
        if any(map(is_tracer, m.frame.variables.values())):
            message = f"`{function.name}` is cached by its arguments, and a tracer cannot be hashed"
            cure = "pass sizes or other Python values, or drop the cache"
            m.emit(BadStatic(span=m.frame.site.span, message=message, help=cure, related=chain(m)[:-1]))


@on_return
def _returned(call: Call, function: Function, result: Value) -> None:
    m = call.machine
    if not _is_traced(m, result) or any(
        map(is_tracer, arguments := list(m.frame.variables.values())[: _arity(function)])
    ):
        return
    decorator = _cache_of(function, "lru_cache", "cache")
    if decorator is not None and function.closure is not None and not is_outside(m, function.closure.variables):
        return  # the cache itself ends with the trace
    if decorator is None and arguments and _is_outer_object(m, arguments[0]):
        decorator = _cache_of(function, "cached_property")
    if decorator is not None:
        m.emit(_leak(call, decorator, f"the cache of `{function.name}`", _CONCRETE))


def _method_called(call: Call, values: list[Value]) -> None:
    receiver, name = method_call(call) or (None, "")
    if name in _REMOVERS:
        call.machine.remembered["emptied", f"`{ast.unparse(call.node.func.value)}`"] = True  # type: ignore[union-attr]
    traced = next((value for value in values if name in _ADDERS and _is_traced(call.machine, value)), None)
    # A pure `update`, such as an optimiser's, has a result that is used.
    discarded = any(isinstance(each, ast.Expr) and each.value is call.node for each in call.machine.frame.statements)
    if receiver is not None and traced is not None and (discarded or not isinstance(receiver, Unknown)):
        _added(call, receiver, call.node.func.value, traced, is_list=name == "append")  # type: ignore[union-attr]


def _added(call: Call, container: Value, node: ast.expr, value: Value, *, is_list: bool = False) -> None:
    m, where = call.machine, f"`{ast.unparse(node)}`"
    if isinstance(container, List | Dict):
        # One that comes from an annotation or a global was made on another machine, whoever holds it now.
        is_own = container.cell.maker is None or isinstance(container.cell.maker, Trace)
        if is_outside(m, container.cell) and (is_own or _is_outer_container(m, node, False)):
            _report_if_kept(call, where, lambda: container)
    elif isinstance(container, Unknown) and not container.traced and _is_outer_container(m, node, is_list):
        m.remembered["emptied", where] = False
        _report_if_kept(call, where, lambda: NONE if m.remembered["emptied", where] else value)


def _is_outer_container(m: Machine, node: ast.expr, is_list: bool) -> bool:
    """For one whose contents are not known: a global, an attribute, or an enclosing function's variable."""
    if isinstance(node, ast.Subscript):
        return _is_outer_container(m, node.value, False)
    if isinstance(node, ast.Attribute):
        owner = m.frame.values.get(node.value)
        if not isinstance(owner, Instance) or not _is_outer_object(m, owner):
            return False
        bodies = [each.node for each in classes.ancestry(m, owner.cls).classes]
        return is_list or any(_makes_container(each, node.attr) for body in bodies for each in ast.walk(body))
    if not isinstance(node, ast.Name):
        return False
    if (holder := frame_holding(m.frame, node.id)) is not None and holder.function is not None:
        return is_list and is_outside(m, holder.variables)
    return any(_makes_container(each.statement, node.id) for each in m.frame.namespace.module.bindings.get(node.id, ()))


def _makes_container(statement: ast.AST, name: str) -> bool:
    match statement:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, value) if name in (
            getattr(target, "id", None),
            getattr(target, "attr", None),
        ):
            made = ast.unparse(value.func).rpartition(".")[2] if isinstance(value, ast.Call) else ""
            return isinstance(value, ast.List | ast.Dict) or made in _CONTAINERS
    return False


def _is_outer_object(m: Machine, value: Value) -> bool:
    """A library's base class may look after what is stored on it, as Flax's and Haiku's do."""
    if not isinstance(value, Instance) or classes.ancestry(m, value.cls).external:
        return False
    return is_outside(m, value.attributes) and "[]" not in (value.label or "")


def _is_traced(m: Machine, value: Value) -> bool:
    return bool(m.regions) and bool(open_traces(m)) and holds_tracer(value)


def _cache_of(function: Function, *names: str) -> ast.expr | None:
    for decorator in getattr(function.node, "decorator_list", ()):
        module, _, name = ast.unparse(getattr(decorator, "func", decorator)).rpartition(".")
        if name in names and module in ("", "functools", "ft"):
            found: ast.expr = decorator
            return found
    return None


def _arity(function: Function) -> int:
    declared = function.node.args
    return len(declared.posonlyargs + declared.args + declared.kwonlyargs)


def _report_if_kept(call: Call, where: str, held: Callable[[], Value]) -> None:
    """What is put back before the trace ends is no leak."""
    m = call.machine
    if not is_handled(call):
        event = _leak(call, call.node, where, _RETURN_IT)
        open_traces(m)[-1].endings.append(lambda _: m.emit(event) if holds_tracer(held()) else None)


def _leak(call: Call, node: Located, where: str, cure: str) -> Leak:
    m = call.machine
    name = open_traces(m)[-1].opening.name
    message = f"{where} keeps a tracer after `{name}` has ended, and using it raises `UnexpectedTracerError`"
    return Leak(span=m.source.span(node), message=message, help=cure, related=chain(m))
