"""Tuples, lists and dicts: their constructors, methods and the built-ins that iterate."""

from __future__ import annotations

import ast
from contextlib import suppress

from shapelsp.infer.operations import containers
from shapelsp.infer.operations.coercion import NotUnderstood, to_str
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Const,
    Dict,
    Entries,
    External,
    Int,
    Item,
    Items,
    List,
    Many,
    Native,
    Range,
    Tuple,
    Value,
    boolean,
    constant,
    element_of,
    exact,
    is_none,
    key_of,
)
from shapelsp.infer.values.conditions import Test, all_of, any_of
from shapelsp.libraries.python.ordering import in_order, unordered
from shapelsp.shapes import sizes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import element_count
from shapelsp.shapes.sizes import Kind, Size, Symbol, fresh, loop_pass

alias("collections.OrderedDict", "builtins.dict")
_EMPTY = Tuple(())


@op("builtins.tuple", "torch.Size")
def make_tuple(call: Call, iterable: Value = _EMPTY) -> Value:
    return Tuple(call.items(iterable))


class _NamedTuple(Native):
    def __init__(self, fields: tuple[str, ...]) -> None:
        self.fields = fields

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        values = exact(arguments.positional) or ()
        given = dict(zip(self.fields, values)) | arguments.named
        return (
            Tuple(tuple(given[name] for name in self.fields), self.fields) if set(given) == set(self.fields) else None
        )


@op("collections.namedtuple")
def named_tuple(call: Call, typename: object, field_names: str | list[Value], **options: object) -> Value:
    names = (
        field_names.replace(",", " ").split()
        if isinstance(field_names, str)
        else [to_str(call, each) for each in field_names]
    )
    return _NamedTuple(tuple(names))


@op("builtins.list", "builtins.list.copy")
def make_list(call: Call, iterable: Value = _EMPTY) -> Value:
    return List(call.items(iterable))


@op("builtins.reversed")
def reverse(call: Call, sequence: Value) -> Value:
    return List(containers.reversed_items(call.items(sequence)))


@op("builtins.range")
def make_range(call: Call, *bounds: Size) -> Value:
    if not 1 <= len(bounds) <= 3:
        raise NotUnderstood
    start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    backwards = isinstance(step, int) and step < 0
    extent, stride = (start - stop, -step) if backwards else (stop - start, step)
    return Range(start, step, sizes.ceildiv(call.not_below_zero(extent), call.not_below_zero(stride)))


@op("builtins.enumerate")
def enumerated(call: Call, iterable: Value, start: Size = 0) -> Value:
    result: list[Item] = []
    position = start
    for item in call.items(iterable):
        if isinstance(item, Many):
            counter = Symbol(kind=Kind.VARYING, minimum=1, cause=Why.LOOP("a size depends on a loop's counter"))
            result.append(Many(Tuple((Int(position + counter - 1), item.element)), item.count))
        else:
            result.append(Tuple((Int(position), item)))
        position += item.count if isinstance(item, Many) else 1
    return List(result)


@op("builtins.zip")
def zipped(call: Call, *iterables: Value, strict: object = None) -> Value:
    if any(isinstance(each, Native) and iterables.count(each) > 1 for each in iterables):
        raise NotUnderstood(Why.CONTAINER("one iterator gives several columns"))
    columns = [list(call.items(each)) for each in iterables]
    rows: list[Item] = []
    while (
        columns
        and all(columns)
        and any(exact(tuple(column)) is not None or isinstance(column[0], Value) for column in columns)
    ):
        # Beside something of known length, a sequence of unknown length is taken to be long enough.
        if any(isinstance(column[0], Many) and len(column) > 1 for column in columns):
            break
        row = []
        for column in columns:
            head = column.pop(0)
            if isinstance(head, Many):
                column.append(Many(head.element, head.count - 1))
            row.append(call.refreshed(head.element) if isinstance(head, Many) else head)
        rows.append(Tuple(tuple(row)))
    if columns and all(columns):
        counts = {call.length(List(column)) for column in columns}
        element = Tuple(tuple(call.one_of([element_of(item) for item in column]) for column in columns))
        rows.append(Many(element, counts.pop() if len(counts) == 1 else fresh()))
    elif rows and not all(call.is_natural(call.length(List(column))) for column in columns):
        call.assume(f"`{ast.unparse(call.node)}` has {len(rows)} items")
    return List(rows)


@op("builtins.map")
def mapped(call: Call, function: Value, *iterables: Value) -> Value:
    result: list[Item] = []
    for row in call.items(zipped(call, *iterables)):
        with loop_pass(varying=isinstance(row, Many)):
            element = call.refreshed(row.element) if isinstance(row, Many) else row
            value = call.invoke_with(function, Arguments(call.items(element)))
        result.append(Many(value, row.count) if isinstance(row, Many) else value)
    return List(result)


@op("builtins.{all,any}")
def quantified(call: Call, iterable: Value) -> Value:
    values = exact(call.items(iterable))
    combine = all_of if call.short_name == "all" else any_of
    return boolean(Test() if values is None else combine(call.truth(value) for value in values))


@op("builtins.sum")
def summed(call: Call, iterable: Value, start: Value | None = None) -> Value:
    return _accumulated(call, "add", call.items(iterable), start or Int(0))


@op("math.prod", "torch.Size.numel")
def multiplied(call: Call, iterable: Value, start: Value | None = None) -> Value | Size:
    items = call.items(iterable)
    if start is None and (shape := containers.as_shape(items)) is not None:
        return element_count(shape)
    return _accumulated(call, "mul", items, start or Int(1))


@op("functools.reduce")
def reduced(call: Call, function: Value, iterable: Items, initial: Value | None = None) -> Value:
    if initial is None and not iterable:
        raise NotUnderstood
    first = initial or call.refreshed(element_of(iterable[0]))
    if initial and iterable and isinstance(iterable[0], Value):
        _assume_not_empty(call, iterable)
    rest = iterable if initial or isinstance(iterable[0], Many) else iterable[1:]
    for item in rest:
        if isinstance(item, Many):  # which may stand for no item
            once = call.widen(first, call.invoke(function, first, call.refreshed(item.element)))
            first = call.widen(once, call.invoke(function, once, call.refreshed(item.element)))
        else:
            first = call.invoke(function, first, item)
    return first


def _accumulated(call: Call, operator: str, items: Items, start: Value) -> Value:
    result = start
    for item in items:
        element = call.refreshed(item.element) if isinstance(item, Many) else item
        result = call.binary(operator, result, element)
        if isinstance(item, Many):
            result = call.widen(result, call.binary(operator, result, element))
    if isinstance(result, Array):
        _assume_not_empty(call, items)
    call.invoked = True
    return result


def _assume_not_empty(call: Call, items: Items) -> None:
    """Only the length tells, since the first item of a `range` is listed whether or not there is one."""
    if items and not call.is_natural(call.length(List(items)) - 1):
        call.assume(f"`{ast.unparse(call.node)}` has at least one item")


def _replace_items(call: Call, target: List, items: Items) -> None:
    call.write(target.cell, "items", call.bounded(items))


@op("builtins.list.append")
def append(call: Call, self: List, item: Item) -> None:
    _replace_items(call, self, (*call.items(self), item))


@op("builtins.list.extend")
def extend(call: Call, self: List, iterable: Item) -> None:
    _replace_items(call, self, call.items(self) + call.items(element_of(iterable)))


@op("builtins.list.insert")
def insert(call: Call, self: List, index: Value, item: Item) -> None:
    items, at = call.items(self), key_of(index)
    if isinstance(at, int) and exact(items[:at] if at >= 0 else items[at:]) is not None:
        _replace_items(call, self, (*items[:at], item, *items[at:]))
    else:
        _replace_items(call, self, unordered(call, (*items, item)))


@op("builtins.list.pop")
def pop(call: Call, self: List, index: Value | None = None) -> Value:
    items, at = call.items(self), -1 if index is None else key_of(index)
    if (
        isinstance(at, int)
        and -len(items) <= at < len(items)
        and exact(items[: at + 1] if at >= 0 else items[at:]) is not None
    ):
        at %= len(items)
        _replace_items(call, self, items[:at] + items[at + 1 :])
        return element_of(items[at])
    element = call.one_of([element_of(item) for item in items])
    _replace_items(call, self, (Many(element),))
    return call.refreshed(element)


@op("random.shuffle", "heapq.heapify")
def shuffle(call: Call, x: List) -> None:
    _replace_items(call, x, unordered(call, call.items(x)))


@op("heapq.{heappush,heappop,heappushpop,heapreplace}", "bisect.{insort,insort_left,insort_right}")
def change_in_order(call: Call, items: List, *others: object, **options: object) -> Value:
    _replace_items(call, items, (Many(changed := call.unknown(Why.CHANGED("a list is changed at an unknown place"))),))
    return changed


@op("builtins.list.reverse")
def reverse_in_place(call: Call, self: List) -> None:
    _replace_items(call, self, call.items(reverse(call, self)))


@op("builtins.list.sort")
def sort_in_place(call: Call, self: List, *, key: Value = NONE, reverse: Value = NONE) -> None:
    _replace_items(call, self, in_order(call, call.items(self), key, reverse))


@op("builtins.list.clear")
def clear(call: Call, self: List) -> None:
    _replace_items(call, self, ())


@op("builtins.list.remove")
def remove(call: Call, self: List, value: Value) -> None:
    items = call.items(self)
    at = position(call, self, value, method="index")
    if isinstance(at, int):
        _replace_items(call, self, items[:at] + items[at + 1 :])
    else:
        _replace_items(call, self, (Many(call.one_of([element_of(item) for item in items])),))


@op("builtins.dict.fromkeys")
def from_keys(call: Call, iterable: Items, value: Item = NONE) -> Value:
    result = Dict()
    for item in iterable:
        call.store_entry(result, call.unknown() if isinstance(item, Many) else call.narrowed(item), element_of(value))
    return result


@op("builtins.dict", "builtins.dict.copy")
def make_dict(call: Call, arguments: Arguments) -> Value:
    result = Dict()
    update(call, Arguments((result, *arguments.positional), arguments.named, arguments.open_named))
    return result


@op("builtins.dict.update")
def update(call: Call, arguments: Arguments) -> None:
    self, *sources = [call.narrow(element_of(item)) for item in arguments.positional or (NONE,)]
    if not isinstance(self, Dict):
        raise NotUnderstood
    for source in sources:
        if not isinstance(source, Tuple | List):
            call.update(self, source)
            continue
        for item in call.items(source):
            pair = exact(call.items(element_of(item)))
            key, value = pair if pair and len(pair) == 2 else (call.unknown(), call.unknown())
            call.store_entry(self, call.unknown() if isinstance(item, Many) else call.narrowed(key), value)
    call.update(self, Dict(dict(arguments.named.items()), call.unknown() if arguments.open_named else None))


@op("builtins.dict.{get,pop,setdefault}")
def get(call: Call, self: Dict, key: Value, default: Item = NONE) -> Value:
    (known, rest), name = self.entries, key_of(key)
    found = call.entry_at(self, key)
    fallback = element_of(default)
    result = fallback if found is None else found if name in known else call.join(Test(), found, fallback)
    if call.short_name == "setdefault":
        call.store_entry(self, key, result)
    elif call.short_name == "pop":
        remaining = {each: value for each, value in known.items() if each != name}
        call.write(self.cell, "entries", Entries(remaining, rest) if name is not ... else Entries({}, found))
        if found is not None and name not in known and is_none(fallback):
            return found
    return result


@op("builtins.dict.{keys,values,items}")
def view(call: Call, self: Dict) -> Value:
    known, rest = self.entries

    def entry(key: Value, value: Value) -> Value:
        return {"keys": key, "values": value}.get(call.short_name) or Tuple((key, value))

    more = [Many(entry(call.unknown(Why.CONTAINER("a key is not known")), rest))] if rest else []
    return List([*(entry(constant(key), value) for key, value in known.items()), *more])


@op("builtins.{list,tuple,str}.{index,count}", "builtins.str.{find,rfind,rindex}")
def position(call: Call, self: Value, item: Value, *bounds: object, method: str = "") -> Size:
    keys = key_of(self) if isinstance(self, Const) else [key_of(element_of(each)) for each in call.items(self)]
    is_known = isinstance(self, Const) or (exact(call.items(self)) is not None and ... not in keys)  # type: ignore[operator]
    if is_known and not bounds and key_of(item) is not ...:
        with suppress(ValueError, TypeError, AttributeError):
            return int(getattr(keys, method or call.short_name)(key_of(item)))
    return Symbol(cause=Why.CONTAINER(f"the result of `{call.short_name}` depends on the items"), origin=call.place)


@op("builtins.{set,frozenset}")
def distinct(call: Call, iterable: Value = _EMPTY) -> Value:
    return call.set_of(call.items(iterable))


@op("random.sample")
def sampled(call: Call, population: Items, k: Size) -> Value:
    return List([Many(call.one_of([element_of(item) for item in population]), k)])


@op("{tqdm,tqdm.auto,tqdm.notebook,tqdm.autonotebook}.{tqdm,trange}", "rich.progress.track")
def with_progress(call: Call, arguments: Arguments) -> Value:
    if call.short_name == "trange":
        return call.invoke(External("builtins.range"), *arguments.positional)
    if not arguments.positional:
        raise NotUnderstood
    return List(call.items(element_of(arguments.positional[0])))
