"""What iterating over a value yields, and unpacking it."""

from __future__ import annotations

from shapelsp.infer.operations import containers, dispatch
from shapelsp.infer.operations.coercion import Impossible, NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.python import attributes, calls, classes
from shapelsp.infer.state.joins import one_of
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Arguments,
    Array,
    Const,
    Dict,
    Either,
    Instance,
    Int,
    Items,
    List,
    Many,
    Native,
    Range,
    Tuple,
    Unknown,
    Value,
    constant,
    element_of,
    exact,
    is_none,
    leaves,
)
from shapelsp.infer.values.batches import Batched
from shapelsp.infer.values.on_demand import OnDemand
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Run, fixed_rank, runs_of
from shapelsp.shapes.sizes import Kind, Symbol
from shapelsp.syntax.source import Located

MAX_UNROLLED = 12
_MAX_LAYERS = 32  # the same in a model whose sizes are known, where each pass may add channels


def items_of(m: Machine, value: Value, node: Located) -> Items:
    value = m.narrow(value)
    if isinstance(value, OnDemand) and (made := value.iterate(Call(m, node))) is not None:
        return made
    if isinstance(value, Native) and (contents := value.contents()) is not None:
        value = contents
    if isinstance(value, Tuple | List):
        return containers.settled(m, value.items)
    if isinstance(value, Range):
        return _of_range(m, value)
    if isinstance(value, Dict):
        known, rest = value.entries
        return (*map(constant, known), *([Many(m.unknown(Why.CONTAINER("a key is not known"), node))] if rest else []))
    if isinstance(value, Array):
        return _rows(m, value, node)
    if isinstance(value, Const) and isinstance(value.value, str) and len(value.value) <= MAX_UNROLLED:
        return tuple(map(Const, value.value))
    if isinstance(value, Instance):
        if classes.is_named_tuple(m, value.cls):
            return tuple(attributes.load(m, value, name, node) for name in classes.fields(m, value.cls))
        if (method := attributes.method(m, value, "__iter__", node)) is not None:
            iterator = m.narrow(calls.call(m, method, Arguments(), node))
            if not isinstance(iterator, Instance):
                return items_of(m, iterator, node)
        elif isinstance(base := attributes.base_layer(m, value), Native):
            return items_of(m, base, node)
    if isinstance(value, Either):
        options = [items_of(m, leaf, node) for leaf in leaves(value) if not is_none(leaf)]
        if len(options) == 1:
            return options[0]
        elements = [element_of(item) for items in options for item in items]
        if all(exact(items) is not None and len(items) == len(options[0]) for items in options):
            return tuple(one_of(m, [element_of(item) for item in column]) for column in zip(*options))
        return (Many(one_of(m, elements)),)
    if isinstance(value, Unknown):
        return (Many(Unknown(value.cause, value.place, traced=value.traced)),)
    return (Many(m.unknown(Why.LOOP("what a loop runs over is not known"), node)),)


def unpack(m: Machine, value: Value, count: int, star: int | None, node: Located) -> Value:
    """A tuple of `count` values for as many targets, of which the one at `star` takes a list; or an unknown."""
    if isinstance(value, Batched) and star is None and m.facts.resolve(value.rows) != count:  # or they may be rows
        return Tuple(tuple(value.field() for _ in range(count)))
    if isinstance(value, Unknown) and value.name and star is None:
        return Tuple(tuple(attributes.part(m, value, at, f"[{at}]", node) for at in range(count)))

    def rule(call: Call, source: Value) -> Value:
        if is_none(source):
            raise Impossible
        call.subject = "this unpacking"
        items = items_of(m, source, node)
        if star is None:
            return Tuple(_exactly(call, source, items, count))
        after = count - star - 1
        items = containers.opened(call, items, *[star - 1] * bool(star), *[-after] * bool(after))
        if len(items) == 1 and isinstance(many := items[0], Many):  # too few would raise
            ends = [containers.refreshed(m, many.element) for _ in range(count - 1)]
            items = (*ends[:star], Many(many.element, many.count - len(ends)), *ends[star:])
        head, tail = items[:star], items[len(items) - after :]
        if len(items) < count - 1 or exact(head + tail) is None:
            raise NotUnderstood(Why.CONTAINER("the length of a list is not known"))
        return Tuple((*head, List(items[star : len(items) - after]), *tail))

    return dispatch.apply(m, "unpacking", rule, Arguments((value,)), node)


def _exactly(call: Call, source: Value, items: Items, count: int) -> Items:
    m = call._machine
    shape = containers.as_shape(items) if isinstance(source, Tuple) else None
    spread = [item for item in items if isinstance(item, Many)]
    if not spread and len(items) == count:
        return items
    if len(items) - len(spread) > count or not spread:
        if shape is not None:
            call.fail(f"the shape `[{call.spell(shape)}]` cannot be unpacked into {count} names")
        if items and all(isinstance(item, Array) and not _is_lost(item) for item in items):
            call.fail(f"{len(items)} arrays cannot be unpacked into {count} names")
        raise NotUnderstood(Why.CONTAINER("an unpacking does not fit"))
    if shape is not None:
        return tuple(map(Int, call.ranked(shape, count)))
    if len(spread) > 1:
        raise NotUnderstood(Why.CONTAINER("the length of a list is not known"))
    at, missing = items.index(spread[0]), count - len(items) + 1
    if (run := spread[0].run) is not None and run.kind is Kind.FREE:  # `b, n, d, h = *x.shape, heads`
        return (*items[:at], *map(Int, call.ranked((run,), missing)), *items[at + 1 :])
    if isinstance(source, Array) or all(isinstance(element_of(item), Array) for item in items):
        call.equal(spread[0].count, missing)
    return (*items[:at], *(containers.refreshed(m, spread[0].element) for _ in range(missing)), *items[at + 1 :])


def _is_lost(array: Array) -> bool:
    """As one is that comes from a bare `Tensor` in a hint, which is often out of date."""
    return not fixed_rank(array.shape) and any(run.count.cause for run in runs_of(array.shape))


def _of_range(m: Machine, value: Range) -> Items:
    length = m.facts.resolve(value.length)
    most = containers.MAX_ITEMS if m.follower else _MAX_LAYERS if m.meter.in_model else MAX_UNROLLED
    if isinstance(length, int) and length <= most:
        return tuple(Int(value.start + value.step * at) for at in range(length))
    later = value.start + value.step * Symbol(
        kind=Kind.VARYING, minimum=1, cause=Why.LOOP("a size depends on a loop's counter")
    )
    return Int(value.start), Many(Int(later), value.length - 1)


def _rows(m: Machine, array: Array, node: Located) -> Items:
    shape = m.facts.settle_shape(array.shape)
    if not shape or isinstance(shape[0], Run):
        if shape:
            Call(m, node).inside(shape[:1])
        return (Many(array.like(Call(m, node, "a loop").lost_shape())),)
    length = m.facts.resolve(shape[0])
    if isinstance(length, int) and length <= MAX_UNROLLED:
        return tuple(array.like(shape[1:]) for _ in range(length))
    return (Many(array.like(shape[1:]), shape[0]),)
