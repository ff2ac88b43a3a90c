"""Operations that join arrays, and that add or remove parts along an axis."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_ints, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Int, Items, List, Many, Slice, Unknown, Value
from shapelsp.libraries.arrays.indexing import slice_length
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import (
    common_dtype,
    constant_of,
    give_up,
    inserted,
    is_loose,
    keeps_dtype,
    locate,
    padded_to_rank,
    shaped,
)
from shapelsp.libraries.arrays.promotion import promote
from shapelsp.libraries.arrays.reshaping import at_least
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import BOOL, DType
from shapelsp.shapes.shape import Shape, element_count, fixed_rank, is_ranked, runs_of
from shapelsp.shapes.sizes import Size, fresh, product, total


class Part(NamedTuple):
    array: Array
    copies: Size = 1

    def reshaped(self, change: Callable[[Shape], Shape]) -> Part:
        return Part(self.array.like(change(self.array.shape)), self.copies)


def parts_of(call: Call, items: Items) -> list[Part]:
    if not items:
        # A list that is filled where the analysis does not look is more likely than a call that always fails.
        raise NotUnderstood(Why.CONTAINER("a list seems to be empty"))
    return [
        Part(to_array(call, item.element), item.count) if isinstance(item, Many) else Part(to_array(call, item))
        for item in items
    ]


def joined(call: Call, parts: list[Part], axis: int, dtype: DType | None = None) -> Array:
    dtype = dtype or common_dtype(call, *(part.array for part in parts))
    try:
        return call.array(_joined_shape(call, parts, axis), dtype)
    except NotUnderstood as gap:
        return call.array(give_up(call, gap), dtype)


def _joined_shape(call: Call, parts: list[Part], axis: int) -> Shape:
    if call.library == "torch":  # it skips empty vectors, whatever the others are
        parts = [part for part in parts if part.array.shape != (0,)]
        if not parts:
            return (0,)
    shapes = [part.array.shape for part in parts]
    if () in shapes:
        call.help = "`stack` joins them along a new axis"
        call.fail("arrays without axes cannot be concatenated")
    model = min(shapes, key=lambda shape: (len(runs_of(shape)), -fixed_rank(shape)))
    before, _, after = locate(call, model, axis)
    lengths = []
    for part in parts:
        shape = call.facts.settle_shape(part.array.shape)
        if is_ranked(shape) and is_ranked(model) and len(shape) != len(model):
            call.fail(f"`[{call.spell(model)}]` and `[{call.spell(shape)}]` differ in rank, so they cannot be joined")
        try:
            shape = with_rank(call, shape, len(model), "each operand") if is_ranked(model) else shape
            own_before, length, own_after = locate(call, shape, axis)
        except NotUnderstood as gap:
            length = fresh(gap.cause)
        else:
            before, after = call.same_shape(own_before, before), call.same_shape(own_after, after)
        lengths.append(fresh() if part.copies != 1 and is_loose(call, length) else length * part.copies)
    return call.facts.settle_shape((*before, total(lengths), *after))


def _flat(shape: Shape) -> Shape:
    return (element_count(shape),)


@op("torch.{cat,concat,concatenate}")
def cat(call: Call, tensors: Items, dim: int = 0) -> Array:
    return joined(call, parts_of(call, tensors), dim)


@op("{numpy,jax.numpy}.{concatenate,concat}")
def concatenate(
    call: Call, arrays: Items, axis: int | None = 0, *, dtype: DType | None = None, casting: object = None
) -> Array:
    parts = parts_of(call, arrays)
    return joined(call, [part.reshaped(_flat) for part in parts] if axis is None else parts, axis or 0, dtype)


@op("torch.stack")
def stack_torch(call: Call, tensors: Items, dim: int = 0) -> Array:
    return stack(call, tensors, dim)


@op("{numpy,jax.numpy}.stack")
def stack(call: Call, arrays: Items, axis: int = 0, *, dtype: DType | None = None, casting: object = None) -> Array:
    parts = parts_of(call, arrays)
    shape = reduce(call.same_shape, (part.array.shape for part in parts))
    try:
        shape = inserted(call, shape, axis, total(part.copies for part in parts))
    except NotUnderstood as gap:
        shape = give_up(call, gap)
    return call.array(shape, dtype or common_dtype(call, *(part.array for part in parts)))


@op("{torch,numpy,jax.numpy}.{hstack,vstack,dstack,column_stack}", "torch.row_stack", "numpy.row_stack")
def stack_along(call: Call, tensors: Items, dtype: DType | None = None, *, casting: object = None) -> Array:
    rank, axis = {"h": (1, 1), "v": (2, 0), "r": (2, 0), "d": (3, 2), "c": (2, 1)}[call.short_name[0]]

    def lifted(shape: Shape) -> Shape:
        if call.short_name == "column_stack" and is_ranked(shape) and len(shape) == 1:
            return (*shape, 1)
        return at_least(call, shape, rank)

    parts = [part.reshaped(lifted) for part in parts_of(call, tensors)]
    if call.short_name == "hstack":
        shapes = [part.array.shape for part in parts if call.library != "torch" or part.array.shape != (0,)]
        if call.library == "torch" and parts[0].array.shape == (0,):
            axis = 0
        elif all(fixed_rank(shape) < 2 for shape in shapes):
            if not any(map(is_ranked, shapes)):
                raise call.inside(shapes[0])
            axis = 0
    return joined(call, parts, axis, dtype)


@op("{numpy,jax.numpy}.append")
def append(call: Call, arr: Array, values: Array, axis: int | None = None) -> Array:
    parts = [Part(arr), Part(values)]
    return joined(call, [part.reshaped(_flat) for part in parts] if axis is None else parts, axis or 0)


@op("{numpy,jax.numpy}.block")
def block(call: Call, arrays: Value) -> Array:
    def survey(value: Value) -> tuple[int, int]:
        """How deep the lists go, and the highest rank in them."""
        if not isinstance(value := call.narrow(value), List):
            return 0, len(call.ranked(to_array(call, value).shape))
        with call.nested():
            depths, ranks = zip(*[survey(item) for item in to_values(call, value)] or [(0, 0)])
        if len(set(depths)) > 1:
            call.fail("the lists given to `block` are not nested equally deep")
        return depths[0] + 1, max(ranks)

    def assembled(value: Value, level: int) -> Array:
        if not level:
            array = to_array(call, value)
            return shaped(call, array, padded_to_rank(call, array.shape, max(depth, rank)))
        rows = tuple(assembled(item, level - 1) for item in to_values(call, value))
        return joined(call, parts_of(call, rows), -level)

    depth, rank = survey(arrays)
    return assembled(arrays, depth)


@op("torch.block_diag")
def block_diag(call: Call, *tensors: Array) -> Array:
    if not tensors:
        raise NotUnderstood
    blocks = [call.ranked(at_least(call, call.ranked(each.shape, 0, 1, 2), 2)) for each in tensors]
    return call.array(tuple(total(sizes) for sizes in zip(*blocks)), promote(call, *tensors))


@op("torch.cartesian_prod")
def cartesian_prod(call: Call, *tensors: Array) -> Array:
    if not tensors:
        raise NotUnderstood
    count = product(call.ranked(each.shape, 1)[0] for each in tensors)
    return tensors[0].like((count,) if len(tensors) == 1 else (count, len(tensors)))


@op("{numpy,jax.numpy}.insert")
@keeps_dtype
def insert(call: Call, arr: Array, obj: Value, values: Array, axis: int | None = None) -> Array:
    before, size, after = locate(call, _flat(arr.shape) if axis is None else arr.shape, axis or 0)
    added = _picked(call, size, obj)
    if not isinstance(obj, Slice) and constant_of(call, added) == 1:  # any number of values go in at one place
        given = padded_to_rank(call, values.shape, len(call.ranked((*before, size, *after))))
        added = call.size(given, 0 if to_array(call, obj).shape == () else len(before))
    elif is_loose(call, added):
        added = fresh(Why.ARITHMETIC("the number of inserted values is not known"))
    elif fixed_rank(values.shape) <= fixed_rank(arr.shape if axis is not None else (size,)):
        call.broadcast_to(values.shape, (*before, added, *after))
    return shaped(call, arr, (*before, size + added, *after))


@op("{numpy,jax.numpy}.delete")
@keeps_dtype
def delete(call: Call, arr: Array, obj: Value, axis: int | None = None, assume_unique_indices: bool = False) -> Array:
    before, size, after = locate(call, _flat(arr.shape) if axis is None else arr.shape, axis or 0)
    removed = _picked(call, size, obj)
    length = constant_of(call, size)
    try:
        indices = to_ints(call, obj)
    except NotUnderstood:
        if not (isinstance(obj, Slice) or assume_unique_indices or removed in (0, 1)):
            return shaped(call, arr, (*before, fresh(), *after))  # an index may come twice
    else:
        if length is not None and any(not -length <= index < length for index in indices):
            if call.library == "numpy" or isinstance(obj, Int):
                call.fail(f"an index is out of bounds for an axis of size {length}")
            raise NotUnderstood
        removed = len({index % length if length else index for index in indices})
    return shaped(call, arr, (*before, size - removed, *after))


def _picked(call: Call, size: Size, key: Value) -> Size:
    """How many places along an axis an int, a slice or a sequence names."""
    if isinstance(key, Slice):
        return slice_length(call, size, key)
    if isinstance(key, Unknown) and not call.is_number(key):
        return fresh(key.cause)
    array = to_array(call, key)
    return element_count(array.shape) if array.dtype.outside(BOOL) else fresh()
