"""`x[key]`, basic and advanced, read and written, and JAX's `x.at[key]`."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_size
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op, prop
from shapelsp.infer.values import (
    Array,
    Const,
    Int,
    List,
    Native,
    Slice,
    Truth,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    is_none,
)
from shapelsp.libraries.arrays.positions import is_loose
from shapelsp.libraries.arrays.promotion import to_inexact
from shapelsp.libraries.arrays.types import may_hold_objects
from shapelsp.shapes import sizes
from shapelsp.shapes.bounds import certain_range, usual_range
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import BOOL, INEXACT
from shapelsp.shapes.shape import Axis, Run, Shape, element_count, fixed_rank, is_ranked, runs_of
from shapelsp.shapes.sizes import Kind, Size, Symbol, symbols_of, terms_of

_MOST_PICKED = 8  # `x[-3:]` picks three items, and `x[-1024:]` only limits their number


class Indexer(Native):
    """`x.at`, and with a key `x.at[key]`."""

    def __init__(self, array: Array, key: Value | None = None) -> None:
        self.array, self.key = array, key
        self.family = "" if key is None else "jax.Array.at[]"

    def item(self, call: Call, key: Value) -> Value:
        return Indexer(self.array, key)


class _Part(NamedTuple):
    kind: str  # "new", "rest", "slice", "int", "array" or "mask"
    value: Slice | Array | Size | None = None
    width: int = 0  # how many axes it takes


@op("operator.getitem")
def getitem(call: Call, a: Array, key: Value) -> Array:
    if a.library == "other" or (isinstance(key, Const) and isinstance(key.value, str)):
        raise NotUnderstood(Why.LIBRARY("the indexing of an array class is not known"))
    if a.shape == () and may_hold_objects(a):
        raise NotUnderstood(Why.ARGUMENTS("an array holds records, strings or objects"))
    try:
        shape = indexed(call, a.shape, key)
    except NotUnderstood as gap:
        shape = (Run(cause=gap.cause or Why.NOT_CONSTANT("an index is not known"), origin=gap.origin or call.place),)
    return a.like(shape, traced=False)


@op("operator.setitem")
def setitem(call: Call, a: Array, key: Value, value: Value) -> None:
    if may_hold_objects(a) and isinstance(value, Tuple | List):
        indexed(call, a.shape, key)
    elif a.library in ("torch", "numpy"):
        _fits(call, to_array(call, value), indexed(call, a.shape, key))


@prop("jax.Array.at")
def at(call: Call, self: Array) -> Value:
    return Indexer(self)


@op("jax.Array.at[].{set,add,subtract,multiply,mul,divide,power,min,max}")
def update_at(call: Call, self: Value, values: Array, **options: object) -> Array:
    assert isinstance(self, Indexer) and self.key is not None
    call.subject = "this update"
    with suppress(NotUnderstood):  # the update keeps the shape, whatever the key
        _fits(call, values, indexed(call, self.array.shape, self.key))
    promotes = call.short_name in ("divide", "power")
    return self.array.like(dtype=self.array.dtype | to_inexact(call, self.array.dtype) if promotes else None)


@op("jax.Array.at[].get")
def get_at(call: Call, self: Value, **options: object) -> Array:
    assert isinstance(self, Indexer) and self.key is not None
    return self.array.like(indexed(call, self.array.shape, self.key))


@op("jax.Array.at[].apply")
def apply_at(call: Call, self: Value, func: object, **options: object) -> Array:
    assert isinstance(self, Indexer)
    return self.array.like()


def indexed(call: Call, shape: Shape, key: Value) -> Shape:
    """The shape that a key selects."""
    key = call.narrow(key)
    items = exact(call.items(key)) if isinstance(key, Tuple) else (key,)
    if items is None:
        raise NotUnderstood(Why.NOT_CONSTANT("an index is not known"))
    parts = [_part(call, item, alone=not isinstance(key, Tuple)) for item in items]
    if [part.kind for part in parts].count("rest") > 1:
        raise NotUnderstood
    if not any(part.kind == "rest" for part in parts):
        parts.append(_Part("rest"))
    at = [part.kind for part in parts].index("rest")
    before, after = sum(part.width for part in parts[:at]), sum(part.width for part in parts[at:])
    shape = call.facts.settle_shape(shape)
    if is_ranked(shape) and before + after > len(shape):
        call.fail(f"this indexes {before + after} axes, but the array is `[{call.spell(shape)}]`")
    shape = call.expose(shape, *[before - 1] * bool(before), *[-after] * bool(after))
    parts[at] = _Part("rest", None, len(shape) - before - after)
    return _select(call, shape, parts)


def slice_length(call: Call, size: Size, bounds: Slice) -> Size:
    """A bound is taken to lie within the axis unless it provably does not."""
    start, stop, step = (
        None if is_none(call.narrow(each)) else _bound(call, each) for each in (bounds.start, bounds.stop, bounds.step)
    )
    stride = 1 if step is None else call.resolve(step)
    if start is None and stop is None and stride in (1, -1):
        return size
    known = [None if each is None else call.resolve(each) for each in (size, start, stop)]
    if (
        isinstance(known[0], int)
        and isinstance(stride, int)
        and stride
        and all(isinstance(each, int | None) for each in known)
    ):
        return len(range(*slice(known[1], known[2], stride).indices(min(known[0], 2**62))))
    if isinstance(stride, int) and stride <= 0:
        return Symbol(cause=Why.ARGUMENTS("a slice runs backwards"), origin=call.place)
    if stop is None and isinstance(known[1], int) and known[1] < -_MOST_PICKED and is_loose(call, size):
        return Symbol(cause=Why.ARGUMENTS("an axis of unknown size is cropped"), origin=call.place)
    if start is not None and stop is not None and _sign(call, start) != -1 != _sign(call, stop):
        extent = (size if call.is_less(size, stop) else stop) - start
        if extent != 1 and any(symbol.kind is Kind.VARYING for symbol in symbols_of(stop)):
            return Symbol(kind=Kind.VARYING, minimum=0)  # the last chunk of a loop may be short
    else:
        extent = _position(call, size, stop, size) - _position(call, size, start, 0)
    extent = max(extent, 0) if isinstance(extent, int) else extent
    _assume_within(call, size, [bound for bound in (start, stop) if bound is not None], extent, stride)
    return sizes.ceildiv(extent, stride)


def _assume_within(call: Call, size: Size, bounds: list[Size], extent: Size, stride: Size) -> None:
    for bound in bounds:
        reach = -bound if _sign(call, bound) == -1 else bound
        call.assume_at_most(int(reach is not bound), reach, extent)  # `-0` does not count from the end
        if not call.is_less(size, reach):
            call.assume_at_most(reach, size, extent)
    if len(bounds) == 2:
        call.assume_at_most(0, extent, extent)
    call.assume_at_most(1, stride, extent)


def _bound(call: Call, value: Value) -> Size:
    try:
        return to_size(call, value)
    except NotUnderstood:
        return Symbol(cause=Why.NOT_CONSTANT("a slice's bound is not known"), origin=call.place)


def _sign(call: Call, bound: Size) -> int | None:
    """-1 if a bound counts from the end, and None if that cannot be told."""
    bound = call.resolve(bound)
    factors = terms_of(bound).values()
    if factors and (
        all(factor < 0 for factor in factors) or (usual_range(bound)[1] <= 0 and usual_range(bound)[0] < 0)
    ):
        return -1
    if any(call.resolve(known) + bound in (0, -1) for known in call.facts.ordered):
        return -1  # a test on this path showed it
    return None if isinstance(bound, Symbol) and bound.kind is Kind.FREE and certain_range(bound)[0] < 0 else 1


def _position(call: Call, size: Size, bound: Size | None, default: Size) -> Size:
    if bound is None:
        return default
    if _sign(call, bound) == -1:
        return 0 if call.is_less(size + bound, 0) else size + bound
    return size if call.is_less(size, bound) else bound


def _part(call: Call, item: Value, *, alone: bool) -> _Part:
    item = call.narrow(item)
    if is_none(item):
        return _Part("new")
    if isinstance(item, Const) and item.value is ...:
        return _Part("rest")
    if isinstance(item, Slice):
        return _Part("slice", item, 1)
    if isinstance(item, Int) or (isinstance(item, Unknown) and call.is_number(item)):
        return _Part("int", item.size, 1)
    if isinstance(item, Unknown):
        raise NotUnderstood(item.cause, item.place)  # an int, a slice, a mask or a tuple
    if isinstance(item, Truth | Const | Native) or (
        isinstance(item, List) and alone and not _holds_numbers(call, item)
    ):
        raise NotUnderstood(Why.NOT_CONSTANT("an index is not known"))
    if isinstance(item, List) and alone and call.library == "jax":
        call.help = "wrap it in `jnp.array`"
        call.fail("a JAX array cannot be indexed with a list")
    array = to_array(call, item)
    if isinstance(item, List | Tuple) and array.shape == (0,):
        return _Part("array", array, 1)
    if array.dtype.within(INEXACT) and isinstance(item, Array):
        call.fail(f"an index must be Integer or Bool, not {array.dtype}", kind=FaultKind.DTYPE)
    if array.dtype.outside(BOOL) and not (call.library == "torch" and array.dtype.names == {"uint8"}):
        return _Part("array", array, 1)
    if array.dtype.within(BOOL) and is_ranked(array.shape):
        return _Part("mask", array, len(array.shape))
    raise (
        call.inside(array.shape)
        if runs_of(array.shape)
        else NotUnderstood(Why.ARGUMENTS("an index may be a mask or integers"))
    )


def _holds_numbers(call: Call, key: List) -> bool:
    """Old code passes a list of slices or arrays for a tuple."""
    values = [call.narrow(element_of(item)) for item in key.items]
    return all(
        isinstance(value, Int | Truth) or (isinstance(value, Const) and isinstance(value.value, bool))
        for value in values
    )


def _select(call: Call, shape: Shape, parts: list[_Part]) -> Shape:
    result: list[Axis] = []
    picks: list[Shape] = []
    places: list[tuple[int, int]] = []  # of each advanced index: in the result, and in the key
    advanced = any(part.kind in ("array", "mask") for part in parts)
    position = skipped = 0
    for order, part in enumerate(parts):
        axes = shape[position : position + part.width]
        position += part.width
        if part.kind == "new":
            result.append(1)
        elif part.kind == "rest":
            result += axes
            skipped += not axes and call.library == "torch"
        elif isinstance(part.value, Slice):
            result.append(slice_length(call, call.size(axes, 0), part.value))
        elif isinstance(part.value, Array):
            if part.kind == "mask":
                call.same_shape(part.value.shape, axes)
                call.facts.shapes[part.value.selected, element_count(axes)] = None  # a mask is there to leave some out
            if part.kind == "array" and part.value.shape == () and call.library == "torch":
                skipped += 1
                continue
            picks.append((part.value.selected,) if part.kind == "mask" else part.value.shape)
            places.append((len(result), order - skipped))
        elif part.value is not None:
            _check_bounds(call, part.value, call.size(axes, 0))
            # torch applies ints first; NumPy and JAX count them among the advanced indices.
            if advanced and call.library != "torch":
                places.append((len(result), order - skipped))
            else:
                skipped += 1
    if picks:
        adjacent = places[-1][1] - places[0][1] == len(places) - 1
        at = places[0][0] if adjacent else 0
        result[at:at] = call.broadcast(*picks)
    return tuple(result)


def _check_bounds(call: Call, index: Size, size: Size) -> None:
    index, size = call.resolve(index), call.facts.settle(size)
    # JAX clamps an index that is out of bounds.
    if isinstance(index, int) and isinstance(size, int) and not -size <= index < size and call.library != "jax":
        call.fail(f"index {index} is out of bounds for an axis of size {size}")


def _fits(call: Call, value: Array, target: Shape) -> None:
    shape = value.shape
    while is_ranked(target) and fixed_rank(shape) > len(target):
        first = 1 if isinstance(shape[0], Run) else shape[0]  # a run may be empty
        if call.resolve(first) != 1 and not any(symbol.kind is not Kind.DECLARED for symbol in symbols_of(first)):
            if not isinstance(call.resolve(first), int):
                call.equal(first, 1)
            break
        shape = shape[1:]  # leading axes of size 1 are dropped
    call.broadcast_to(shape, target)
