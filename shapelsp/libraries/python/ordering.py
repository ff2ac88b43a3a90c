"""Sorting, and picking the least or the greatest."""

from __future__ import annotations

from contextlib import suppress
from functools import reduce
from typing import Any

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import (
    NONE,
    Array,
    Int,
    Item,
    Items,
    List,
    Many,
    Number,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    is_none,
    key_of,
    number_kind,
)
from shapelsp.shapes import sizes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Size, Symbol

_MAX_KEYED = 32
ABSENT = Value()  # for a default that is not passed, since None is one


def unordered(call: Call, items: Items) -> Items:
    if len(items) < 2 and exact(items) is not None:
        return items
    element = call.one_of([element_of(item) for item in items])
    return (Many(element, call.length(List(items))),)


def in_order(call: Call, items: Items, key: Value, reverse: Value) -> Items:
    backwards = call.truth(reverse)
    if (keys := _keys(call, items, key)) is not None and isinstance(backwards, bool):
        with suppress(TypeError):
            return tuple(items[at] for at in sorted(range(len(items)), key=keys.__getitem__, reverse=backwards))
    return unordered(call, items)


def _keys(call: Call, items: Items, key: Value) -> list[Any] | None:
    """What each item is compared by, if their number is known."""
    values = exact(items)
    if values is None or not (is_none(key) or (len(values) <= _MAX_KEYED and all(map(_is_plain, values)))):
        call.assume_called_well(key)
        return None
    return [_comparable(call.narrowed(each if is_none(key) else call.invoke(key, each))) for each in values]


def _is_plain(value: Value) -> bool:
    return key_of(value) is not ... or (isinstance(value, Tuple) and exact(value.items) is not None)


def _comparable(item: Item) -> object:
    """Comparing one that is not a constant raises `TypeError`, even with itself in a tuple."""
    if isinstance(item, Tuple):
        return tuple(map(_comparable, item.items))
    return object() if isinstance(item, Many) or key_of(item) is ... else key_of(item)


@op("builtins.sorted")
def sort(call: Call, iterable: Value, *, key: Value = NONE, reverse: Value = NONE) -> Value:
    return List(in_order(call, call.items(iterable), key, reverse))


@op("builtins.{min,max}")
def extreme(call: Call, *candidates: Value, key: Value = NONE, default: Item = ABSENT) -> Value | Size:
    items = call.items(candidates[0]) if len(candidates) == 1 else candidates
    if default is not ABSENT and (not items or exact(items) is None):
        return call.unknown() if items else element_of(default)
    values = [call.narrow(element_of(item)) for item in items]
    if values and (keys := _keys(call, items if exact(items) is None else tuple(values), key)) is not None:
        with suppress(TypeError):
            return values[(min if call.short_name == "min" else max)(range(len(values)), key=keys.__getitem__)]
    if not is_none(key):
        return call.one_of([call.refreshed(value) for value in values])
    if exact(items) is not None and (size := _extreme_size(call, values)) is not None:
        return size
    if values and all(isinstance(value, Int) for value in values):
        return Symbol(cause=Why.CONTAINER("the length of a list is not known"), origin=call.place)
    if values and all(map(number_kind, values)):
        return Number("real")
    are_scalars = values and all(isinstance(value, Array) and value.shape == () for value in values)
    return values[0] if are_scalars else call.unknown()


def _extreme_size(call: Call, values: list[Value]) -> Value | Size | None:
    """Of ints, and of unknown values beside one."""
    sized = [each for each in values if isinstance(each, Int) or (isinstance(each, Unknown) and not each.traced)]
    if len(sized) < len(values) or not any(isinstance(each, Int) for each in sized):
        return None
    size = reduce(sizes.minimum if call.short_name == "min" else sizes.maximum, (call.resolve(v.size) for v in sized))
    is_sure = all(isinstance(each, Int) for each in sized)
    return size if is_sure else Unknown(Why.NOT_CONSTANT("a number is not known"), call.place, size=size)
