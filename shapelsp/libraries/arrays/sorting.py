"""Sorting, searching and sets."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import to_int
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Int, Item, Tuple, Value, is_none
from shapelsp.libraries.arrays.creation import length
from shapelsp.libraries.arrays.elementwise import true_positions
from shapelsp.libraries.arrays.outputs import (
    LAST,
    check_axis,
    reduced,
    resized,
    shape_or_lost,
    with_indices,
    without_axes,
)
from shapelsp.libraries.arrays.prefixes import METHOD, NUMPY, NUMPY_OR_METHOD, TORCH, under
from shapelsp.libraries.arrays.promotion import concrete, default_int, promote
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import BOOL, DType
from shapelsp.shapes.shape import element_count, is_ranked, rank_of
from shapelsp.shapes.sizes import Size, fresh


@op(under(TORCH, "sort argsort"))
def torch_sort(call: Call, x: Array, dim: Value = LAST, descending: object = False, stable: object = False) -> Value:
    check_axis(call, x.shape, dim)
    return with_indices(call, x.shape, x.dtype) if call.short_name == "sort" else x.like(dtype=dtypes.INT64)


@op(under(TORCH, "msort"))
def sort_rows(call: Call, x: Array) -> Array:
    return x.like()


@op(under(TORCH, "topk"))
def topk(call: Call, x: Array, k: Value, dim: Value = LAST, largest: object = True, sorted: object = True) -> Value:
    count = length(call, k)

    def take(size: Size) -> Size:
        _require_enough(call, count, size)
        return count

    check_axis(call, x.shape, dim)
    return with_indices(
        call, x.shape and shape_or_lost(call, lambda: resized(call, x.shape, to_int(call, dim), take)), x.dtype
    )


@op(under(TORCH, "kthvalue"))
def kthvalue(call: Call, x: Array, k: Value, dim: Value = LAST, keepdim: bool = False) -> Value:
    shape = reduced(call, x.shape, dim, keepdim)
    if x.shape and is_ranked(x.shape) and isinstance(dim, Int) and isinstance(dim.size, int):
        _require_enough(call, length(call, k), call.size(x.shape, dim.size))
    return with_indices(call, shape, x.dtype)


def _require_enough(call: Call, count: Size, size: Size) -> None:
    if isinstance(gap := call.resolve(count - size), int) and gap > 0:
        call.fail(f"`{call.short_name}` cannot pick {call.spell((count,))} from an axis of size {call.spell((size,))}")


@op(under(NUMPY, "sort argsort"), under(METHOD, "argsort"), "jax.Array.sort")
def sort(
    call: Call, a: Array, axis: Value = LAST, *others: object, dtype: DType | None = None, **options: object
) -> Array:
    shape = (element_count(a.shape),) if is_none(axis) else a.shape
    if call.name.startswith("numpy") and call.short_name == "argsort":
        shape = shape or (1,)
    check_axis(call, shape, axis)
    return call.array(
        shape, dtype or (default_int(call) if call.short_name.startswith("arg") else concrete(call, a.dtype))
    )


@op(under(NUMPY, "partition argpartition"), under(METHOD, "argpartition"))
def partition(call: Call, a: Array, kth: Value, axis: Value = LAST, *others: object, **options: object) -> Array:
    result = sort(call, a, axis)
    if isinstance(kth, Int) and isinstance(axis, Int) and isinstance(axis.size, int) and is_ranked(a.shape) and a.shape:
        _require_enough(call, kth.size + 1, call.size(a.shape, axis.size))
    return result


@op("numpy.ndarray.sort")
def sort_in_place(call: Call, a: Array, axis: Value = LAST, *others: object, **options: object) -> None:
    check_axis(call, a.shape, axis)


@op(under(NUMPY, "sort_complex"))
def sort_complex(call: Call, a: Array) -> Array:
    return call.array(a.shape, dtypes.COMPLEX)


@op(under(NUMPY, "lexsort"))
def lexsort(call: Call, keys: Array, axis: Value = LAST) -> Array:
    shape = without_axes(call, keys.shape, (0,))
    if shape:
        check_axis(call, shape, axis)
    return call.array(shape, default_int(call))


@op("torch.searchsorted")
def torch_searchsorted(
    call: Call,
    sorted_sequence: Array,
    x: Array,
    *,
    out_int32: bool = False,
    sorter: Array | None = None,
    right: object = False,
    side: object = None,
) -> Array:
    if is_ranked(sorted_sequence.shape):
        batch, _ = call.trailing(sorted_sequence.shape, 1, "its sorted sequence")
        if batch:
            call.same_shape(call.trailing(x.shape, 1, "its values")[0], batch)
    if sorter is not None:
        call.same_shape(sorter.shape, sorted_sequence.shape)
    return x.like(dtype=dtypes.INT32 if out_int32 else dtypes.INT64)


@op("torch.bucketize")
def bucketize(call: Call, x: Array, boundaries: Array, *, out_int32: bool = False, right: object = False) -> Array:
    require_vector(call, boundaries, "its boundaries")
    return x.like(dtype=dtypes.INT32 if out_int32 else dtypes.INT64)


@op(under(NUMPY_OR_METHOD, "searchsorted"))
def searchsorted(
    call: Call, a: Array, v: Array, side: object = None, sorter: Array | None = None, *, method: object = None
) -> Array:
    require_vector(call, a, "its sorted array")
    if sorter is not None and call.library == "numpy":
        call.same_shape(sorter.shape, a.shape)
    return call.array(v.shape, default_int(call))


@op(under(NUMPY, "digitize"))
def digitize(call: Call, x: Array, bins: Array, right: object = False, *, method: object = None) -> Array:
    require_vector(call, bins, "its bins")
    return call.array(x.shape, default_int(call))


def require_vector(call: Call, array: Array, what: str) -> None:
    """For an operand whose shape the result does not depend on, so that a run in it is no obstacle."""
    shape_or_lost(call, lambda: call.ranked(array.shape, 1, what=what))


@op("{torch,numpy,jax.numpy}.isin")
def isin(call: Call, elements: Array, test_elements: object, *others: object, **options: object) -> Array:
    return call.array(elements.shape, BOOL)


@op(under(TORCH, "nonzero argwhere"))
def torch_nonzero(call: Call, x: Array, *, as_tuple: bool = False) -> Array | tuple[Item, ...]:
    return true_positions(call, x) if as_tuple else argwhere(call, x)


@op(under(TORCH, "nonzero_static"), under(NUMPY, "argwhere"))
def argwhere(call: Call, a: Array, *, size: Value | None = None, fill_value: object = None) -> Array:
    return call.array((_true_count(call, a, size), rank_of(a.shape)), default_int(call))


@op(under(NUMPY_OR_METHOD, "nonzero"))
def nonzero(call: Call, a: Array, *, size: Value | None = None, fill_value: object = None) -> tuple[Item, ...]:
    return true_positions(call, a, _true_count(call, a, size))


@op(under(NUMPY, "flatnonzero"))
def flat_nonzero(call: Call, a: Array, *, size: Value | None = None, fill_value: object = None) -> Array:
    return call.array((_true_count(call, a, size),), default_int(call))


def _true_count(call: Call, mask: Array, size: Value | None) -> Size:
    return mask.selected if size is None else length(call, size)


@op(under(TORCH, "unique"))
def torch_unique(
    call: Call,
    x: Array,
    sorted: object = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Value:
    return numpy_unique(call, x, False, return_inverse, return_counts, dim)


@op(under(TORCH, "unique_consecutive"))
def unique_consecutive(
    call: Call, x: Array, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Value:
    return numpy_unique(call, x, False, return_inverse, return_counts, dim)


@op(under(NUMPY, "unique"))
def numpy_unique(
    call: Call,
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    size: Value | None = None,
    **options: object,
) -> Value:
    count = fresh() if size is None else length(call, size)
    shape = (count,) if axis is None else resized(call, ar.shape, axis, lambda _: count)
    inverse = ar.shape if axis is None else (call.size(ar.shape, axis),)
    wanted = (((count,), return_index), (inverse, return_inverse), ((count,), return_counts))
    extras = [call.array(each, default_int(call)) for each, asked in wanted if asked]
    values = call.array(shape, concrete(call, ar.dtype))
    return Tuple((values, *extras)) if extras else values


@op(under(NUMPY, "unique_all unique_counts unique_inverse unique_values"))
def named_unique(call: Call, x: Array, *, size: Value | None = None, fill_value: object = None) -> Value:
    fields = {
        "unique_all": ("indices", "inverse_indices", "counts"),
        "unique_counts": ("counts",),
        "unique_inverse": ("inverse_indices",),
    }.get(call.short_name, ())
    result = numpy_unique(call, x, "indices" in fields, "inverse_indices" in fields, "counts" in fields, size=size)
    return Tuple(result.items, ("values", *fields)) if isinstance(result, Tuple) else result


@op(under(NUMPY, "union1d setxor1d setdiff1d intersect1d"))
def set_operation(
    call: Call,
    ar1: Array,
    ar2: Array,
    assume_unique: object = False,
    return_indices: bool = False,
    *,
    size: Value | None = None,
    fill_value: object = None,
) -> Value:
    common = concrete(call, ar1.dtype) if call.short_name == "setdiff1d" else promote(call, ar1, ar2)
    if call.library == "numpy" and call.short_name != "setdiff1d":
        common = promote(call, *(each.like(dtype=DType(each.dtype.names)) for each in (ar1, ar2)))
    values = call.array((fresh() if size is None else length(call, size),), common)
    indices = (values.like(dtype=default_int(call)) for _ in range(2))
    return Tuple((values, *indices)) if return_indices else values
