"""`value[key]`, read and written."""

from __future__ import annotations

from shapelsp.infer.operations import containers, dispatch
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_index, on_store_item
from shapelsp.infer.python import annotations as reader
from shapelsp.infer.python import attributes, calls, classes, iteration, unannotated
from shapelsp.infer.state import branching
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Class,
    Const,
    Dict,
    Either,
    External,
    Instance,
    Int,
    List,
    Native,
    Range,
    Slice,
    Tuple,
    Unknown,
    Value,
    element_of,
    is_none,
    key_of,
)
from shapelsp.infer.values.batches import Batched
from shapelsp.infer.values.hints import Hint, specialised
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Run
from shapelsp.syntax.source import Located


def load(m: Machine, value: Value, key: Value, node: Located) -> Value:
    return branching.each(m, value, lambda one: _load(m, one, key, node)) or m.unknown(
        Why.NONE("an operand is None"), node
    )


def store(m: Machine, target: Value, key: Value, value: Value, node: Located) -> None:
    def store_in(one: Value) -> Value | None:
        if is_none(one):
            return None
        on_store_item.fire(Call(m, node), one, key, value)
        if isinstance(one, Native) and (contents := one.contents()) is not None:
            one = contents
        if isinstance(one, Array):
            dispatch.external(m, "operator.setitem", Arguments((one, key, value)), node)
        elif isinstance(one, List):
            containers.store_at(m, one, m.narrow(key), value)
        elif isinstance(one, Dict):
            containers.store_entry(m, one, m.narrow(key), value)
        elif isinstance(one, Unknown):
            attributes.forget_parts(m, one)
        elif isinstance(one, Instance) and (method := attributes.method(m, one, "__setitem__", node)):
            calls.call(m, method, Arguments((key, value)), node)
        return NONE

    branching.each(m, target, store_in)


def _load(m: Machine, value: Value, key: Value, node: Located) -> Value | None:
    if isinstance(value, Array):
        return dispatch.external(m, "operator.getitem", Arguments((value, key)), node)
    if is_none(value):
        return None
    if m.regions:
        on_index.fire(Call(m, node), value, key)
    if isinstance(value, Native):
        if (found := value.item(Call(m, node), key)) is not None:
            return found
        value = value.contents() or value
    if isinstance(value, Instance):
        if (method := attributes.method(m, value, "__getitem__", node)) is not None:
            return calls.call(m, method, Arguments((key,)), node)
        if (layer := attributes.base_layer(m, value)) is not None:
            return load(m, layer, key, node)
    if isinstance(value, Range) or (isinstance(value, Instance) and classes.is_named_tuple(m, value.cls)):
        value = List(iteration.items_of(m, value, node))
    if isinstance(value, Tuple | List | Dict):
        return dispatch.apply(m, "indexing", _of_container, Arguments((value, key)), node)
    if isinstance(value, Const) and isinstance(value.value, str):
        return dispatch.external(m, "builtins.str.__getitem__", Arguments((value, key)), node)
    if isinstance(value, External) and (hint := reader.subscript(m, value, key, node)) is not None:
        return hint
    if isinstance(value, External):
        return dispatch.external(m, f"{value.name}.__getitem__", Arguments((key,)), node)
    if isinstance(value, Class):
        if (hint := reader.own_dtype(m, value, key)) is not None:
            return hint
        metaclass = classes.metaclass(m, value)
        special = (metaclass and classes.find_member(m, metaclass, "__getitem__")) or classes.find_member(
            m, value, "__class_getitem__"
        )
        function = getattr(special, "function", special)
        return calls.call(m, function, Arguments((value, key)), node) if function else value
    if isinstance(value, Unknown):
        return _of_unknown(m, value, m.narrow(key), node)
    if isinstance(value, Hint):
        return specialised(
            value, [reader.to_hint(m, element_of(item)) for item in (key.items if isinstance(key, Tuple) else [key])]
        )
    return m.unknown(Why.LANGUAGE("a subscript is not understood"), node)


def _of_container(call: Call, container: Value, key: Value) -> Value:
    if isinstance(container, Dict):
        return containers.entry_at(call._machine, container, key) or call.unknown(Why.CONTAINER("a key is not known"))
    assert isinstance(container, Tuple | List)
    return containers.item_at(call, container, key)


def _of_unknown(m: Machine, value: Unknown, key: Value, node: Located) -> Value | None:
    parts = key.items if isinstance(key, Tuple) else (key,)
    # Only an array takes `None` or several slices; a traced value under one slice or an array is one, or a list.
    only_arrays = (isinstance(key, Tuple) and any(isinstance(part, Slice) for part in parts)) or key is NONE
    if isinstance(value, Batched) and isinstance(key_of(key), str) and not (value.attributes or value.is_field):
        return value.field()
    if isinstance(value, Batched) and only_arrays:
        return _load(m, value.as_array(), key, node)
    if isinstance(value, Batched) and isinstance(key, Slice) and value.is_field:
        part = _load(m, value.as_array(), key, node)
        if isinstance(part, Array) and part.shape and not isinstance(part.shape[0], Run):
            return value.field(part.shape[0])
    if m.region and (value.traced or m.region.library == "torch") and (only_arrays or isinstance(key, Array | Slice)):
        if only_arrays or value.traced or (isinstance(key, Array) and key.dtype.within(dtypes.BOOL)):
            return _load(m, Array(value.shape, dtypes.ANY, m.region.library, value.traced), key, node)
    if isinstance(key, Tuple | Slice | Int) or key is NONE:
        if isinstance(seen := unannotated.as_array(m, value), Array):
            return _load(m, seen, key, node)
    if not isinstance(key, Either) and (name := key_of(key)) not in (..., None):
        return attributes.part(m, value, ("item", name) if isinstance(name, str) else name, f"[{name!r}]", node)
    return Unknown(value.cause, value.place, traced=value.traced)
