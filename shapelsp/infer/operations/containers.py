"""Tuples, lists and dicts: their lengths, items and slices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.state import budgets, provisos
from shapelsp.infer.state.joins import MAX_ALTERNATIVES, one_of
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Array,
    Class,
    Dict,
    Either,
    Entries,
    Instance,
    Int,
    Item,
    Items,
    List,
    Many,
    Range,
    Set,
    Slice,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    is_none,
    key_of,
    shape_value,
)
from shapelsp.infer.values.batches import Batched
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.shape import Axis, Run, Shape
from shapelsp.shapes.sizes import Kind, Size, Symbol, fresh, substitute, total

if TYPE_CHECKING:
    from shapelsp.infer.operations.context import Call

MAX_ITEMS = 256


def settled(m: Machine, items: Items) -> Items:
    """The items with those runs spelled out whose axes have become known."""
    if not m.facts.runs or not any(isinstance(item, Many) and item.run in m.facts.runs for item in items):
        return items
    return tuple(
        part
        for item in items
        for part in (
            shape_value(m.facts.settle_shape((item.run,))).items if isinstance(item, Many) and item.run else [item]
        )
    )


def as_shape(items: Items) -> Shape | None:
    """If the items are those of a shape."""
    axes: list[Axis] = []
    for item in items:
        if isinstance(item, Int):
            axes.append(item.size)
        elif isinstance(item, Many) and item.run:
            axes.append(item.run)
        else:
            return None
    return tuple(axes)


def opened(call: Call, items: Items, *positions: int) -> Items:
    """The items of a shape with these positions taken out of its runs. Other items are left as they are."""
    shape = as_shape(items) if exact(items) is None else None
    return items if shape is None else shape_value(call.expose(shape, *positions)).items


def length(m: Machine, value: Tuple | List | Dict | Range) -> Size:
    if isinstance(value, Range):
        return value.length
    if isinstance(value, Dict):
        return len(value.entries.known) + (fresh() if value.entries.rest else 0)
    return total(item.count if isinstance(item, Many) else 1 for item in settled(m, value.items))


def is_empty(value: List | Dict) -> bool:
    return not (value.items if isinstance(value, List) else value.entries.known or value.entries.rest)


def bounded(m: Machine, items: Items) -> Items:
    """The items, or one `Many` for them if there are too many to follow."""
    if len(items) <= MAX_ITEMS:
        return items
    count = total(item.count if isinstance(item, Many) else 1 for item in items)
    return (Many(one_of(m, [item.element if isinstance(item, Many) else item for item in items]), count),)


def set_of(m: Machine, items: Items) -> Set:
    """Small ints come in order, as in Python. No program can rely on the order of anything else."""
    by_key: dict[Any, Item] = {key_of(item) if isinstance(item, Value) else ...: item for item in items}
    if ... in by_key:
        return Set([Many(one_of(m, [element_of(item) for item in items]), Symbol(minimum=0))])
    return Set([by_key[key] for key in sorted(by_key)] if all(type(key) is int for key in by_key) else by_key.values())


def item_at(call: Call, sequence: Tuple | List, key: Value) -> Value:
    m = call._machine
    items = settled(m, sequence.items)
    if isinstance(key, Slice):
        part = _sliced(call, items, key)
        return Tuple(part) if isinstance(sequence, Tuple) else List(part)
    index = call.resolve(key.size) if isinstance(key, Int) else None
    if isinstance(index, int):
        shape = as_shape(items) if isinstance(sequence, Tuple) and sequence.items else None
        if shape is not None:
            return Int(call.size(shape, index))
        reach = items[: index + 1] if index >= 0 else items[index:]
        if exact(reach) is not None:
            if -len(items) <= index < len(items):
                return _element(m, items[index])
            raise NotUnderstood(Why.CONTAINER("an index is out of range"))
        if index == -1 and len(items) > 1 and isinstance(items[-1], Many):
            items = items[-2:]
    if as_shape(items) is not None:
        return Int(Symbol(cause=Why.NOT_CONSTANT("an axis or count is not a constant"), origin=call.place))
    return one_of(m, [_element(m, item) for item in items])


def store_at(m: Machine, sequence: List, key: Value, value: Value) -> None:
    items = settled(m, sequence.items)
    index = key_of(Int(m.facts.resolve(key.size))) if isinstance(key, Int) else ...
    if isinstance(index, int) and -len(items) <= index < len(items):
        if exact(items[: index + 1] if index >= 0 else items[index:]) is not None:
            at = index % len(items)
            m.trail.set(sequence.cell, "items", (*items[:at], value, *items[at + 1 :]))
            return
    count = fresh() if isinstance(key, Slice) else length(m, sequence)
    old = [each for item in items if not is_none(each := item.element if isinstance(item, Many) else item)]
    keeps = not isinstance(key, Slice) and not any(isinstance(each, Int) for each in old)
    if keeps and len(old) < len(items):
        provisos.assume(m, "no None is left in a list that is filled by position")
    element = one_of(m, [*old, value]) if keeps else Unknown(Why.CHANGED("a list is changed at an unknown place"))
    m.trail.set(sequence.cell, "items", (Many(element, count),))


def entry_at(m: Machine, mapping: Dict, key: Value) -> Value | None:
    known, rest = mapping.entries
    name = key_of(key)
    if name is not ... and name in known:
        return known[name]
    options = [*(known.values() if name is ... else ()), *([rest] if rest else [])]
    if m.meter.budget is budgets.COMPILING and len(options) > MAX_ALTERNATIVES and isinstance(options[0], Class):
        options[MAX_ALTERNATIVES - 1 :] = [Unknown(Why.BUDGET("only the first classes of a long table are followed"))]
    return one_of(m, [refreshed(m, option) for option in options]) if options else None


def store_entry(m: Machine, mapping: Dict, key: Value, value: Value) -> None:
    known, rest = mapping.entries
    if (name := key_of(key)) is not ... and len(known) < MAX_ITEMS:
        m.trail.set(mapping.cell, "entries", Entries({**known, name: value}, rest))
    else:
        m.trail.set(mapping.cell, "entries", Entries({}, one_of(m, [*known.values(), *filter(None, [rest]), value])))


def update(m: Machine, mapping: Dict, other: Value) -> None:
    known, rest = (
        other.entries if isinstance(other, Dict) else Entries({}, Unknown(Why.CONTAINER("a mapping is not known")))
    )
    if rest is not None:
        store_entry(
            m, mapping, rest if isinstance(rest, Unknown) else Unknown(Why.CONTAINER("a key is not known")), rest
        )
    m.trail.set(mapping.cell, "entries", mapping.entries._replace(known=mapping.entries.known | known))


def forget(m: Machine, value: Value, cause: Cause) -> None:
    """For a container that may have been changed in any way."""
    if isinstance(value, List):
        m.trail.set(value.cell, "items", (Many(Unknown(cause)),))
    elif isinstance(value, Dict):
        m.trail.set(value.cell, "entries", Entries({}, Unknown(cause)))


def refreshed(m: Machine, value: Value) -> Value:
    """One of the many values that a stand-in stands for: what is learnt about it says nothing about the others."""
    return _renewed(m, value, {}, 0)


def traced(value: Value, depth: int = 0) -> Value:
    """The value as a JAX transform passes it on: with tracers for its arrays."""
    if isinstance(value, Array):
        return value.like(library="jax", traced=True, cls=value.cls)
    if depth > 4:
        return value
    if isinstance(value, Either):
        return Either(value.condition, traced(value.yes, depth), traced(value.no, depth))
    if isinstance(value, Tuple | List):
        items = tuple(
            Many(traced(item.element, depth + 1), item.count, item.run)
            if isinstance(item, Many)
            else traced(item, depth + 1)
            for item in value.items
        )
        return Tuple(items, value.fields) if isinstance(value, Tuple) else List(items)
    if isinstance(value, Instance) and value.label and not value.attributes:
        return Instance(value.cls, label=value.label, traced=True)
    return value


def _renewed(m: Machine, value: Value, made: dict[Symbol, Symbol], depth: int) -> Value:
    """`made` is shared by the parts of one value, so that sizes which agree within it still do."""

    def renew(symbol: Symbol) -> Symbol:
        if symbol.kind not in (Kind.FREE, Kind.VARYING):
            return symbol
        if symbol not in made:
            made[symbol] = Symbol(symbol.name, symbol.kind, cause=symbol.cause)
        return made[symbol]

    def renew_item(item: Item) -> Item:
        if not isinstance(item, Many):
            return _renewed(m, item, made, depth + 1)
        return item if item.run and item.run.kind is Kind.DECLARED else Many(item.element)

    if isinstance(value, Batched):
        return Batched(value.cause, value.place, substitute(m.facts.settle(value.rows), renew), is_field=value.is_field)
    if isinstance(value, Unknown):
        return Unknown(value.cause, value.place, traced=value.traced)
    if isinstance(value, List) and value.is_renewed and depth < 6:
        return List(map(renew_item, value.items))
    if isinstance(value, Dict) and value.is_renewed and depth < 6:
        known, rest = value.entries
        return Dict({key: _renewed(m, each, made, depth + 1) for key, each in known.items()}, rest)
    if isinstance(value, Int):
        return Int(substitute(m.facts.settle(value.size), renew))
    if isinstance(value, Array):
        shape = tuple(
            substitute(axis, renew)
            if not isinstance(axis, Run)
            else Run(axis.name, cause=axis.count.cause, origin=axis.count.origin)
            if axis.kind in (Kind.FREE, Kind.VARYING)
            else axis
            for axis in m.facts.settle_shape(value.shape)
        )
        return value.like(shape, cls=value.cls)
    if isinstance(value, Tuple) and depth < 3:
        return Tuple(tuple(map(renew_item, value.items)), value.fields)
    if isinstance(value, List) and exact(value.items) is None and depth < 3:
        return List(map(renew_item, value.items))
    if isinstance(value, Either) and depth < 3:
        return one_of(m, [_renewed(m, side, made, depth + 1) for side in (value.yes, value.no)])
    return value


def _element(m: Machine, item: Item) -> Value:
    return refreshed(m, item.element) if isinstance(item, Many) else item


def _sliced(call: Call, items: Items, key: Slice) -> Items:
    bounds: list[int | None] = []
    for bound in map(call.narrow, (key.start, key.stop, key.step)):
        number = call.resolve(bound.size) if isinstance(bound, Int) else None
        if not isinstance(number, int) and not is_none(bound):
            return _some_of(call, items)
        bounds.append(number if isinstance(number, int) else None)
    start, stop, step = bounds
    if step == 0:
        raise NotUnderstood
    if exact(items) is not None:
        return items[start:stop:step]
    if bounds == [None, None, -1]:
        return reversed_items(items)
    if step not in (None, 1):
        return _some_of(call, items)
    cuts = [bound - (bound > 0) for bound in (start, stop) if bound]
    try:
        items = opened(call, items, *cuts)
    except NotUnderstood:
        return _some_of(call, items)
    if all(exact(items[: cut + 1] if cut >= 0 else items[cut:]) is not None for cut in cuts):
        if (start or 0) >= 0 or (stop or -1) < 0:
            return items[start:stop]
    elif len(items) == 1 and isinstance(many := items[0], Many) and (start or 0) >= 0 >= (stop or 0):
        return (Many(many.element, call.not_below_zero(many.count - (start or 0) + (stop or 0))),)
    return _some_of(call, items)


def reversed_items(items: Items) -> Items:
    return tuple(Many(item.element, item.count) if isinstance(item, Many) else item for item in items[::-1])


def _some_of(call: Call, items: Items) -> Items:
    if not items:
        return ()
    if as_shape(items) is not None:
        return shape_value(call.lost_shape()).items
    return (Many(one_of(call._machine, [item.element if isinstance(item, Many) else item for item in items])),)
