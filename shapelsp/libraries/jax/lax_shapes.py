"""The operations of `jax.lax` that make, reshape, slice and join arrays."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import Ints, to_ints, to_sizes, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import (
    NONE,
    Array,
    Int,
    Items,
    List,
    Slice,
    Tuple,
    Value,
    exact,
    shape_value,
)
from shapelsp.libraries.arrays import joining, permuting, reshaping, splitting
from shapelsp.libraries.arrays.indexing import slice_length
from shapelsp.libraries.arrays.outputs import chosen, stored
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import check_axes, inserted, keeps_dtype, locate, shaped
from shapelsp.libraries.arrays.promotion import concrete
from shapelsp.libraries.jax.lax_elementwise import one_dtype, require_within
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape, Sizes, element_count, is_ranked
from shapelsp.shapes.sizes import Size, ceildiv, total

_GATHER_FIELDS = (
    "offset_dims",
    "collapsed_slice_dims",
    "start_index_map",
    "operand_batching_dims",
    "start_indices_batching_dims",
)


@op("jax.lax.full")
def full(call: Call, shape: Shape, fill_value: Array, dtype: DType | None = None, *, sharding: object = None) -> Array:
    return call.array(shape, chosen(call, dtype, concrete(call, fill_value.dtype)))


@op("jax.lax.full_like")
def full_like(
    call: Call,
    x: Array,
    fill_value: object,
    dtype: DType | None = None,
    shape: Shape | None = None,
    sharding: object = None,
) -> Array:
    return call.array(x.shape if shape is None else shape, chosen(call, dtype, concrete(call, x.dtype)))


@op("jax.lax.empty")
def empty(call: Call, shape: Shape, dtype: DType) -> Array:
    return call.array(shape, stored(call, dtype))


@op("jax.lax.iota")
def iota(call: Call, dtype: DType, size: Size) -> Array:
    return call.array((size,), stored(call, dtype))


@op("jax.lax.broadcasted_iota")
def broadcasted_iota(call: Call, dtype: DType, shape: Shape, dimension: Value) -> Array:
    check_axes(call, shape, dimension)
    return call.array(shape, stored(call, dtype))


@op("jax.lax.broadcast")
def broadcast(call: Call, operand: Array, sizes: Shape) -> Array:
    return shaped(call, operand, (*sizes, *operand.shape))


@op("jax.lax.broadcast_in_dim")
def broadcast_in_dim(call: Call, operand: Array, shape: Shape, broadcast_dimensions: Value) -> Array:
    axes = check_axes(call, shape, broadcast_dimensions, distinct=True)
    if axes is not None and is_ranked(shape):
        call.broadcast_to(with_rank(call, operand.shape, len(axes)), tuple(shape[axis] for axis in axes))
    return shaped(call, operand, shape)


@op("jax.lax.broadcast_like")
def broadcast_like(call: Call, arr: Array, like_arr: Array) -> Array:
    return shaped(call, arr, call.broadcast_to(arr.shape, like_arr.shape))


@op("jax.lax.broadcast_to_rank")
def broadcast_to_rank(call: Call, x: Array, rank: int) -> Array:
    shape = call.ranked(x.shape)
    return shaped(call, x, (1,) * min(rank - len(shape), 32) + shape)


@op("jax.lax.broadcast_shapes")
def broadcast_shapes(call: Call, *shapes: Shape) -> Value:
    return shape_value(call.broadcast(*shapes))


@op("jax.lax.reshape")
def reshape(call: Call, operand: Array, new_sizes: Shape, dimensions: object = None) -> Array:
    return shaped(call, operand, reshaping.reshaped(call, operand.shape, new_sizes))


@op("jax.lax.collapse")
@keeps_dtype
def collapse(call: Call, operand: Array, start_dimension: int, stop_dimension: int | None = None) -> Array:
    shape = call.ranked(operand.shape)
    start, stop, _ = slice(start_dimension, stop_dimension).indices(len(shape))
    return operand.like((*shape[:start], element_count(shape[start:stop]), *shape[stop:]))


@op("jax.lax.expand_dims")
def expand_dims(call: Call, array: Array, dimensions: Ints) -> Array:
    return reshaping.unsqueeze(call, array, dimensions)


@op("jax.lax.squeeze")
def squeeze(call: Call, array: Array, dimensions: Ints) -> Array:
    return reshaping.squeeze(call, array, dimensions)


@op("jax.lax.transpose")
def transpose(call: Call, operand: Array, permutation: Value) -> Array:
    return permuting.transpose(call, operand, permutation)


@op("jax.lax.rev")
def reverse(call: Call, operand: Array, dimensions: Value) -> Array:
    check_axes(call, operand.shape, dimensions, distinct=True)
    return operand.like()


@op("jax.lax.tile")
def tile(call: Call, operand: Array, reps: Sizes) -> Array:
    return operand.like(tuple(size * count for size, count in zip(with_rank(call, operand.shape, len(reps)), reps)))


@op("jax.lax.concatenate")
def concatenate(call: Call, operands: Items, dimension: int) -> Array:
    parts = joining.parts_of(call, operands)
    return joining.joined(call, parts, dimension, one_dtype(call, *(part.array for part in parts)))


@op("jax.lax.stack")
def stack(call: Call, operands: Items, axis: int = 0) -> Array:
    dtype = one_dtype(call, *(part.array for part in joining.parts_of(call, operands)))
    return joining.stack(call, operands, axis, dtype=dtype)


@op("jax.lax.unstack")
def unstack(call: Call, x: Array, axis: int = 0) -> Value:
    return splitting.unbind(call, x, axis)


@op("jax.lax.split")
def split(call: Call, operand: Array, sizes: Sizes, axis: int = 0) -> list[Array]:
    before, size, after = locate(call, operand.shape, axis)
    call.equal(size, total(sizes))
    return [operand.like((*before, part, *after)) for part in sizes]


@op("jax.lax.pad")
@keeps_dtype
def pad(call: Call, operand: Array, padding_value: Array, padding_config: Value) -> Array:
    call.ranked(padding_value.shape, 0, what="its padding value")
    amounts = [call.ranked(to_sizes(call, each), 3, what="each padding") for each in to_values(call, padding_config)]
    sizes = with_rank(call, operand.shape, len(amounts))
    shape = tuple(size + low + high + (size - 1) * inner for size, (low, high, inner) in zip(sizes, amounts))
    return call.array(shape, one_dtype(call, operand, padding_value))


@op("jax.lax.slice")
@keeps_dtype
def static_slice(
    call: Call, operand: Array, start_indices: Sizes, limit_indices: Sizes, strides: Sizes | None = None
) -> Array:
    for size, limit in zip(with_rank(call, operand.shape, len(start_indices)), limit_indices):
        require_within(call, limit, size, "its limit")
    bounds = zip(start_indices, limit_indices, strides or [1] * len(start_indices))
    return operand.like(tuple(ceildiv(limit - start, step) for start, limit, step in bounds))


@op("jax.lax.slice_in_dim")
@keeps_dtype
def slice_in_dim(
    call: Call, operand: Array, start_index: Value, limit_index: Value, stride: Value = NONE, axis: int = 0
) -> Array:
    before, size, after = locate(call, operand.shape, axis)
    if isinstance(limit_index, Int):
        require_within(call, limit_index.size, size, "its limit")
    return operand.like((*before, slice_length(call, size, Slice(start_index, limit_index, stride)), *after))


@op("jax.lax.{index_in_dim,dynamic_index_in_dim}")
@keeps_dtype
def index_in_dim(
    call: Call, operand: Array, index: Value, axis: int = 0, keepdims: bool = True, **options: object
) -> Array:
    before, size, after = locate(call, operand.shape, axis)
    _require_scalar(call, index)
    if call.short_name == "index_in_dim" and isinstance(index, Int) and isinstance(call.resolve(size), int):
        require_within(call, index.size + 1, size, "the count up to its index")
    return operand.like((*before, *[1] * keepdims, *after))


@op("jax.lax.dynamic_slice")
def dynamic_slice(call: Call, operand: Array, start_indices: Value, slice_sizes: Shape, **options: object) -> Array:
    if is_ranked(slice_sizes):
        _require_fit(call, operand.shape, slice_sizes, start_indices, "the slice")
    return operand.like(slice_sizes)


@op("jax.lax.dynamic_slice_in_dim")
@keeps_dtype
def dynamic_slice_in_dim(
    call: Call, operand: Array, start_index: Value, slice_size: Size, axis: int = 0, **options: object
) -> Array:
    before, size, after = locate(call, operand.shape, axis)
    _require_scalar(call, start_index)
    require_within(call, slice_size, size, "the slice")
    return operand.like((*before, slice_size, *after))


@op("jax.lax.dynamic_update_slice")
def dynamic_update_slice(call: Call, operand: Array, update: Array, start_indices: Value, **options: object) -> Array:
    if is_ranked(update.shape):
        _require_fit(call, operand.shape, update.shape, start_indices, "the update")
    return call.array(operand.shape, one_dtype(call, operand, update))


@op("jax.lax.dynamic_update_slice_in_dim")
def dynamic_update_slice_in_dim(
    call: Call, operand: Array, update: Array, start_index: Value, axis: Value, **options: object
) -> Array:
    _require_scalar(call, start_index)
    check_axes(call, operand.shape, axis)
    return dynamic_update_slice(call, operand, update, NONE)


@op("jax.lax.dynamic_update_index_in_dim")
def dynamic_update_index_in_dim(
    call: Call, operand: Array, update: Array, index: Value, axis: Value, **options: object
) -> Array:
    if is_ranked(update.shape) and len(update.shape) + 1 == len(operand.shape):
        if not (known := check_axes(call, operand.shape, axis)):
            return operand.like()
        update = update.like(inserted(call, update.shape, known[0], 1))
    return dynamic_update_slice_in_dim(call, operand, update, index, axis)


def _require_scalar(call: Call, index: Value) -> None:
    if isinstance(index, Array):
        call.require_dtype(index, dtypes.INTEGER | dtypes.BOOL, "its index")
        if is_ranked(index.shape):
            call.ranked(index.shape, 0, what="its index")


def _require_fit(call: Call, shape: Shape, part: Sizes, starts: Value, what: str) -> None:
    for size, length in zip(with_rank(call, shape, len(part), "its operand"), part):
        require_within(call, length, size, what)
    if isinstance(starts, Tuple | List) and (indices := exact(call.items(starts))) is not None:
        if len(indices) != len(part):
            call.fail(f"`{call.short_name}` needs {len(part)} start indices, not {len(indices)}")
        for index in indices:
            _require_scalar(call, index)


@op("jax.lax.GatherDimensionNumbers")
def gather_dimension_numbers(call: Call, *given: Value, **named: Value) -> Value:
    fields = dict(zip(_GATHER_FIELDS, given)) | named
    return Tuple(tuple(fields.get(name, Tuple(())) for name in _GATHER_FIELDS), _GATHER_FIELDS)


@op("jax.lax.gather")
@keeps_dtype
def gather(
    call: Call, operand: Array, start_indices: Array, dimension_numbers: Value, slice_sizes: Sizes, **options: object
) -> Array:
    offsets, collapsed, mapped, batching = (
        to_ints(call, call.attribute(dimension_numbers, name)) for name in _GATHER_FIELDS[:4]
    )
    _require_fit(call, operand.shape, slice_sizes, NONE, "the slice")
    batch, (length,) = call.trailing(call.ranked(start_indices.shape), 1, "its indices")
    call.equal(length, len(mapped))
    for axis, size in zip(offsets, (s for at, s in enumerate(slice_sizes) if at not in collapsed + batching)):
        batch = inserted(call, batch, axis, size)
    return operand.like(batch)


@op("jax.lax.rng_uniform")
def rng_uniform(call: Call, a: Array, b: Array, shape: Shape) -> Array:
    return call.array(shape, one_dtype(call, a, b))


@op("jax.lax.scatter{,_add,_sub,_mul,_min,_max,_apply}")
def scatter(call: Call, operand: Array, *others: object, **options: object) -> Array:
    return operand.like()


@op("jax.lax.optimization_barrier")
def optimization_barrier(call: Call, operand: Value) -> Value:
    return operand
