"""Arrays in the static part of a pytree, which JAX compares and hashes, and never traces."""

from __future__ import annotations

import ast
from typing import NamedTuple

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_class, on_result, on_return, on_store_attribute, op
from shapelsp.infer.python import classes
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Array, Class, Function, Instance, Tuple, Unknown, Value
from shapelsp.infer.values.hints import (
    ArrayHint,
    DictHint,
    Hint,
    PlainHint,
    SequenceHint,
    TreeHint,
    TupleHint,
    UnionHint,
)
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.hazards.events import StaticArray
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.jax.traces import Mode, holds_tracer, is_tracer, open_traces
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_call
from shapelsp.libraries.tracing.chain import chain
from shapelsp.shapes.shape import fixed_rank

_PENDING = "stores into static fields"
_DYNAMIC = "make the field dynamic"
_HALF_CURE = (
    f"{_DYNAMIC}; `jax.ensure_compile_time_eval()` is only half a cure, since it stops the leak but leaves an "
    "array that JAX cannot compare"
)
_UNCOMPARABLE = "JAX cannot compare it between two instances, differentiate it or see it change"


class _Store(NamedTuple):
    """It is a finding once an instance that holds the culprit is seen to outlive the code that made it."""

    cls: Class
    name: str
    culprit: Value
    event: StaticArray


@op("flax.nnx.{data,static}")
def _declared_attribute(call: Call, value: Tree) -> Value:
    call.invoked = True
    return value


@on_result
def _made_variable(call: Call, arguments: Arguments, result: Value) -> None:
    if call.name.startswith("flax.nnx.") and call.short_name != "static":
        call.machine.remembered.update({(each, "nnx data"): True for each in pytrees.held_by(result)})


@on_class
def _defined(call: Call, cls: Class) -> None:
    m = call.machine

    def review() -> None:
        layout = pytrees.layout_of(m, cls)
        for field in classes.fields(m, cls).values() if layout else ():
            if layout and field.owner is cls and field.name in layout.static and _is_array_hint(field.hint):
                message = f"the static field `{field.name}` holds an array: {_UNCOMPARABLE}"
                cure = f"{_DYNAMIC}, or store `tuple(array.tolist())`"
                span = field.place.span
                m.emit(StaticArray(span=span, message=message, fails=False, help=cure, declaration=span))

    if not m.isolated and any(isinstance(node, ast.AnnAssign) for node in cls.node.body):
        m.deferred.append(review)


@on_store_attribute
def _stored(call: Call, target: Value, name: str, value: Value) -> None:
    m = call.machine
    if m.isolated or not isinstance(target, Instance) or (layout := pytrees.layout_of(m, target.cls)) is None:
        return
    if layout.kind == pytrees.NNX_MODULE:
        return _stored_on_nnx_module(call, target, name, value)
    if name not in layout.static:
        return None
    field = classes.fields(m, target.cls).get(name)
    declared = field is not None and _is_array_hint(field.hint)
    declaration = field.place.span if field and _is_pytree(m, value) else None
    if open_traces(m) and (tracer := next(filter(_is_or_wraps_tracer, pytrees.held_by(value)), None)):
        span = field.place.span if field and declared else call.place.span
        event = StaticArray(
            span=span, message=_leak(m, name), help=_HALF_CURE, related=chain(m), declaration=declaration
        )
        _remember(m, _Store(target.cls, name, tracer, event))
    elif not declared and (array := _compared_array(m, value, field.hint if field else None)):
        message = f"this puts an array in the static field `{name}`: {_UNCOMPARABLE}"
        cure = f"{_DYNAMIC}, or store `tuple(array.tolist())`"
        event = StaticArray(span=call.place.span, message=message, fails=False, help=cure, declaration=declaration)
        _remember(m, _Store(target.cls, name, array, event))
    return None


def _stored_on_nnx_module(call: Call, module: Instance, name: str, value: Value) -> None:
    """nnx decides by the first value of an attribute, and takes a tracer, unlike an array, to be static."""
    m, order = call.machine, classes.ancestry(call.machine, module.cls).classes
    statement = m.frame.statements[-1] if m.frame.statements else None
    assigned = getattr(statement, "value", None)
    wrapper = ast.unparse(assigned.func).rpartition(".")[2] if isinstance(assigned, ast.Call) else ""
    if (
        m.frame.function is None
        or m.frame.function.name not in ("__init__", "__post_init__")
        or name in module.attributes
    ):
        return
    field = classes.fields(m, module.cls).get(name)
    if any(each.node.keywords for each in order) or (field and "Data" in ast.unparse(field.node)) or wrapper == "data":
        return
    inner = [
        each for each in pytrees.held_by(value) if isinstance(each, Instance) and classes.ancestry(m, each.cls).external
    ]
    arrays = [
        each for each in pytrees.held_by(value) if isinstance(each, Array) and (each, "nnx data") not in m.remembered
    ]
    if inner or not arrays or wrapper.endswith(("Param", "Variable")):
        return
    cure = "wrap it in `nnx.data(...)` or `nnx.Param(...)`"
    if open_traces(m) and (tracer := next(filter(is_tracer, arrays), None)):
        event = StaticArray(span=call.place.span, message=_leak(m, name), help=cure, related=chain(m))
        _remember(m, _Store(module.cls, name, tracer, event))
    elif (m.program.version("flax") or (0, 12)) >= (0, 12) and not open_traces(m):
        if (wrapper == "static" or pytrees.children_of(m, value)) and _compared_array(m, value, None) in arrays:
            message = f"nnx refuses an array in the static attribute `{name}`, and raises `ValueError`"
            m.emit(StaticArray(span=call.place.span, message=message, help=cure))


@on_return
def _returned(call: Call, function: Function, result: Value) -> None:
    m = call.machine
    if m.frame.site is None and _PENDING in m.remembered:  # the entry point, whose callers are not known
        receivers = list(m.frame.variables.values())[:1] if function.owner else []
        _report_escapes(m, [result, *receivers], leaks=False)


@on_transformed_call
def _passed(call: Call, transformed: Transformed, arguments: Arguments) -> None:
    if transformed.mode is Mode.COMPILED and not call.machine.regions:
        _report_escapes(call.machine, arguments.values, leaks=False)


def _remember(m: Machine, store: _Store) -> None:
    if _PENDING not in m.remembered:
        m.deferred.append(lambda: _report_escapes(m, list(m.frames[0].variables.values()), leaks=False))
    m.remembered.setdefault(_PENDING, []).append(store)
    traces = open_traces(m)
    staged = [trace for trace in traces if trace.opening.mode in (Mode.COMPILED, Mode.STAGED)]
    # The tracer belongs to the innermost trace that stages everything, or to one within that.
    for trace in (staged or traces)[-1:]:
        trace.endings.append(lambda result: _report_escapes(m, [result], leaks=store.event.fails))


def _report_escapes(m: Machine, values: list[Value], *, leaks: bool) -> None:
    pending: list[_Store] = m.remembered.get(_PENDING, [])
    instances = [each for value in values if pending for each in pytrees.held_by(value) if isinstance(each, Instance)]
    for store in [store for store in pending if store.event.fails == leaks]:
        held = (each.attributes.get(store.name) for each in instances if each.cls is store.cls)
        if any(
            value is not None and (store.culprit in pytrees.held_by(value) or (leaks and holds_tracer(value)))
            for value in held
        ):
            pending.remove(store)
            m.emit(store.event)


def _leak(m: Machine, name: str) -> str:
    trace = open_traces(m)[0].opening.name
    return f"the static field `{name}` keeps a tracer of `{trace}`, and using it raises `UnexpectedTracerError`"


def _is_or_wraps_tracer(value: Value) -> bool:
    """An object of a class that cannot be read is taken to keep what it is made from."""
    if is_tracer(value):
        return True
    if not isinstance(value, Unknown) or value.place is None or not isinstance(made := value.place.node, ast.Call):
        return False
    name = ast.unparse(made.func).rpartition(".")[2]
    return (
        (name[:1].isupper() or name == "named") and name != "ShapeDtypeStruct" and any(map(holds_tracer, value.inputs))
    )


def _compared_array(m: Machine, value: Value, hint: Hint | None, depth: int = 0) -> Array | None:
    """An array that a comparison of the value would reach. One with no axes compares as a number does."""
    numbers = isinstance(getattr(hint, "element", hint), PlainHint)
    for each in pytrees.nodes_and_leaves(m, value):
        if isinstance(each, Array) and each.library in ("jax", "numpy"):
            shape = m.facts.settle_shape(each.shape)
            if fixed_rank(shape) or (shape and not numbers and not _is_spread(value, each)):
                return each
        elif isinstance(each, Instance) and depth < 2 and _compares_fields(m, each.cls):
            if array := _compared_array(m, Tuple(tuple(each.attributes.values())), None, depth + 1):
                return array
    return None


def _compares_fields(m: Machine, cls: Class) -> bool:
    by_identity = "__eq__" in cls.namespace.bindings or any(
        "eq=" in ast.unparse(each) for each in cls.node.decorator_list
    )
    return not by_identity and bool(classes.own_trait(m, cls, "record"))


def _is_spread(value: Value, array: Array) -> bool:
    """Whether the array stands for the items of another, as in `tuple(array)`."""
    return any(getattr(item, "element", None) is array for item in getattr(value, "items", ()))


def _is_pytree(m: Machine, value: Value) -> bool:
    return all(pytrees.layout_of(m, each.cls) for each in pytrees.held_by(value) if isinstance(each, Instance))


def _is_array_hint(hint: Hint) -> bool:
    if isinstance(hint, ArrayHint):
        return hint.tokens != () and not hint.takes_numbers and not {"jax", "numpy"}.isdisjoint(hint.libraries)
    if isinstance(hint, UnionHint):
        members = [each for each in hint.members if not (isinstance(each, PlainHint) and each.kind == "None")]
        return bool(members) and all(map(_is_array_hint, members))
    if isinstance(hint, TupleHint):
        return any(map(_is_array_hint, hint.members))
    return isinstance(hint, SequenceHint | DictHint | TreeHint) and _is_array_hint(hint.element)
