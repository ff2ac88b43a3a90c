"""`iter`, `next`, `filter` and `itertools`. Any iterator but that of `iter` stands as a list of its items."""

from __future__ import annotations

import ast
import itertools
import math

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Dict,
    Int,
    Item,
    Items,
    List,
    Many,
    Range,
    Tuple,
    Value,
    element_of,
    exact,
    is_none,
)
from shapelsp.infer.values.on_demand import OnDemand
from shapelsp.libraries.python.builtins import make_slice
from shapelsp.libraries.python.ordering import ABSENT, unordered
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Size, Symbol, fresh, product

_MAX_ROWS = 32  # that are listed one by one
_LEFT = "left"


class _Iterator(OnDemand):
    def __init__(self, items: Items) -> None:
        self.state = Dict({_LEFT: Tuple(items)})

    def left(self, call: Call) -> Items:
        assert self.state
        return call.items(self.state.entries.known.get(_LEFT) or call.unknown(Why.CHANGED("an iterator is used up")))

    def leave(self, call: Call, items: Items) -> None:
        assert self.state
        call.update(self.state, Dict({_LEFT: Tuple(items)}))

    def iterate(self, call: Call) -> Items:
        """Whoever goes through it may stop anywhere."""
        items = self.left(call)
        self.leave(call, _some_of(call, items))
        return items


def _some_of(call: Call, items: Items) -> Items:
    return (Many(call.one_of([element_of(item) for item in items])),) if items else ()


@op("builtins.iter")
def iterator_over(call: Call, iterable: Value) -> Value:
    return iterable if isinstance(iterable, _Iterator) else _Iterator(call.items(iterable))


@op("builtins.next")
def next_item(call: Call, iterator: Value, default: Item = ABSENT) -> Value:
    if isinstance(iterator, _Iterator):
        items, is_at_start = iterator.left(call), True
        iterator.leave(call, items[1:] if exact(items[:1]) else _some_of(call, items))
    elif isinstance(iterator, List):  # a loop may have taken some, unless it has just been made
        items, is_at_start = iterator.items, isinstance(call.argument_node(iterator), ast.Call | ast.GeneratorExp)
        call.write(iterator.cell, "items", _some_of(call, items))
    else:
        raise NotUnderstood
    if is_at_start and exact(items[:1]) and (default is ABSENT or exact(items) is not None):
        return element_of(items[0])
    options = [call.refreshed(element_of(item)) for item in items]
    return call.one_of(options if default is ABSENT else [*options, element_of(default)])


@op("builtins.filter", "itertools.filterfalse")
def filtered(call: Call, function: Value, iterable: Value) -> Value:
    items = call.items(iterable)
    if (values := exact(items)) is None or len(values) > _MAX_ROWS:
        call.assume_called_well(function)
        return List(_some_of(call, items))
    truths = [call.decided(call.truth(each if is_none(function) else call.invoke(function, each))) for each in values]
    kept = tuple(each for each, truth in zip(values, truths) if truth is not (call.short_name != "filter"))
    return List(_some_of(call, kept) if None in truths else kept)


@op("itertools.pairwise")
def pairwise(call: Call, iterable: list[Value]) -> Value:
    return List(Tuple(pair) for pair in itertools.pairwise(iterable))


@op("itertools.repeat")
def repeated(call: Call, value: Item, times: Size | None = None) -> Value:
    return List([Many(element_of(value))]) if times is None else call.binary("mul", List([value]), Int(times))


@op("itertools.cycle")
def cycled(call: Call, iterable: Items) -> Value:
    return List(_some_of(call, iterable))


@op("itertools.count")
def counted(call: Call, start: Size = 0, step: Size = 1) -> Value:
    return Range(start, step, Symbol(minimum=_MAX_ROWS))


@op("itertools.chain")
def chained(call: Call, *iterables: Value) -> Value:
    return List(call.bounded(tuple(item for each in iterables for item in call.items(each))))


@op("itertools.chain.from_iterable")
def flattened(call: Call, iterable: list[Value]) -> Value:
    return chained(call, *iterable)


@op("itertools.islice")
def sliced(call: Call, iterable: Value, *bounds: Value) -> Value:
    items = call.items(iterable)
    if exact(items) is None:
        return List(_some_of(call, items))
    return call.subscript(List(items), make_slice(call, *bounds))


@op("itertools.zip_longest")
def zipped_longest(call: Call, *iterables: list[Value], fillvalue: Item = NONE) -> Value:
    return List(map(Tuple, itertools.zip_longest(*iterables, fillvalue=element_of(fillvalue))))


@op("itertools.product")
def all_rows(call: Call, *iterables: Items, repeat: int = 1) -> Value:
    if not 0 <= repeat <= _MAX_ROWS:
        raise NotUnderstood
    columns = iterables * repeat
    if all(exact(each) is not None for each in columns) and math.prod(map(len, columns)) <= _MAX_ROWS:
        return List(map(Tuple, itertools.product(*columns)))
    row = Tuple(tuple(call.one_of([element_of(item) for item in column]) for column in columns))
    return List([Many(row, product(call.length(List(column)) for column in columns))])


@op("itertools.{combinations,permutations}")
def chosen_rows(call: Call, iterable: list[Value], r: int) -> Value:
    if not 0 <= r <= _MAX_ROWS:
        raise NotUnderstood
    rows = list(itertools.islice(getattr(itertools, call.short_name)(iterable, r), _MAX_ROWS + 1))
    if len(rows) <= _MAX_ROWS:
        return List(map(Tuple, rows))
    return List([Many(Tuple((call.one_of(iterable),) * r), fresh())])


@op("itertools.accumulate")
def running_totals(call: Call, iterable: Items, func: Value = NONE, *, initial: Value = NONE) -> Value:
    def combined(left: Value, right: Value) -> Value:
        return call.binary("add", left, right) if is_none(func) else call.invoke_with(func, Arguments((left, right)))

    items = iterable if is_none(initial) else (initial, *iterable)
    if (values := exact(items)) is not None and len(values) <= _MAX_ROWS:
        totals = list(itertools.accumulate(values, combined))
        return List(totals)
    element = call.refreshed(element_of(unordered(call, items)[0]))
    return List([Many(call.widen(element, combined(element, element)), call.length(List(items)))])
