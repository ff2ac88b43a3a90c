"""Operations that repeat an array's elements: broadcasting, tiling and repeating."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_sizes
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Item, List, Tuple, Unknown, Value, shape_value
from shapelsp.libraries.arrays.positions import (
    constant_of,
    keeps_dtype,
    locate,
    padded_to_rank,
    require_natural,
    shaped,
)
from shapelsp.libraries.arrays.reshaping import given_shape
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import INEXACT, INT64
from shapelsp.shapes.shape import Axis, Run, Shape, element_count, fixed_rank, is_ranked, runs_of
from shapelsp.shapes.sizes import Size, fresh, total


@op("torch.Tensor.{expand,broadcast_to}", "torch.{broadcast_to,expand_copy}")
@keeps_dtype
def expand(call: Call, x: Array, *sizes: Item, size: Value | None = None, implicit: object = None) -> Array:
    target = list(given_shape(call, sizes, size))
    if is_ranked(tuple(target)) and fixed_rank(x.shape) > len(target):
        call.fail(f"`[{call.spell(x.shape)}]` cannot be expanded to `[{call.spell(tuple(target))}]`, with fewer axes")
    for at, axis in enumerate(target):
        if not isinstance(axis, Run) and call.resolve(axis) == -1:
            target[at] = _kept_size(call, x, tuple(target[at:]))
    require_natural(call, *target)
    return x.like(call.broadcast_to(x.shape, tuple(target)))


def _kept_size(call: Call, x: Array, tail: Shape) -> Size:
    """The size that a -1 at the head of this part of the target stands for."""
    if is_ranked(tail):
        shape = call.facts.settle_shape(x.shape)
        if is_ranked(shape) and len(tail) > len(shape):
            call.fail(f"-1 cannot be the size of an axis that `[{call.spell(shape)}]` does not have")
        try:
            return call.size(shape, -len(tail))
        except NotUnderstood:
            pass
    return fresh(Why.NOT_CONSTANT("-1 stands for an axis that is not known"))


@op("torch.Tensor.expand_as")
def expand_as(call: Call, x: Array, other: Array) -> Array:
    return x.like(call.broadcast_to(x.shape, other.shape))


@op("{numpy,jax.numpy}.broadcast_to")
@keeps_dtype
def broadcast_to(call: Call, array: Array, shape: Shape, subok: object = None) -> Array:
    require_natural(call, *shape)
    return shaped(call, array, call.broadcast_to(array.shape, shape))


@op("torch.broadcast_tensors", "{numpy,jax.numpy}.broadcast_arrays")
def broadcast_arrays(call: Call, *arrays: Array, subok: object = None) -> object:
    shape = call.broadcast(*(array.shape for array in arrays))
    results = [shaped(call, array, shape) for array in arrays]
    return results if call.library == "jax" else tuple(results)


@op("{torch,numpy,jax.numpy}.broadcast_shapes")
def broadcast_shapes(call: Call, *shapes: Shape) -> Value:
    return shape_value(call.broadcast(*shapes))


@op("torch.Tensor.sum_to_size")
@keeps_dtype
def sum_to_size(call: Call, x: Array, *sizes: Item, size: Value | None = None) -> Array:
    target = given_shape(call, sizes, size)
    call.broadcast_to(target, x.shape)
    return x.like(target, x.dtype if x.dtype.within(INEXACT) else x.dtype | INT64)


@op("torch.Tensor.repeat")
@keeps_dtype
def repeat_tensor(call: Call, x: Array, *counts: Item, repeats: Value | None = None) -> Array:
    times = given_shape(call, counts, repeats)
    if not is_ranked(times):
        return x.like(_tiled(call, x.shape, times))
    if fixed_rank(x.shape) > len(times):
        call.fail(f"`repeat` needs a count for each axis of `[{call.spell(x.shape)}]`, but is given {len(times)}")
    shape = x.shape
    if runs := runs_of(shape):  # the counts fix the rank, and the axes after the last run are known
        call.inside(shape)
        known = shape[len(shape) - shape[::-1].index(runs[-1]) :]
        cause = runs[-1].count.cause or Why.INSIDE_RUN(f"`repeat` reaches inside `{runs[-1]}`")
        shape = (*(fresh(cause) for _ in range(len(times) - len(known))), *known)
    return x.like(_tiled(call, shape, times))


@op("{torch,torch.Tensor,numpy,jax.numpy}.tile")
@keeps_dtype
def tile(call: Call, x: Array, *counts: Item, dims: Value | None = None, reps: Value | None = None) -> Array:
    return shaped(call, x, _tiled(call, x.shape, given_shape(call, counts, dims, reps)))


def _tiled(call: Call, shape: Shape, times: Shape) -> Shape:
    if not is_ranked(times):
        raise call.inside(times)
    require_natural(call, *times, what="a count")
    lead, sizes = call.trailing(padded_to_rank(call, shape, len(times)), len(times))
    return (*lead, *(size * count for size, count in zip(sizes, times)))


@op("{torch,torch.Tensor}.repeat_interleave")
@keeps_dtype
def repeat_interleave(
    call: Call, x: Array, repeats: Value | None = None, dim: int | None = None, *, output_size: Size | None = None
) -> Array:
    if repeats is None:  # the only operand holds the counts
        call.ranked(x.shape, 1)
        return x.like((fresh() if output_size is None else output_size,))
    return repeat(call, x, repeats, dim, total_repeat_length=output_size)


@op("{numpy,numpy.ndarray,jax.numpy,jax.Array}.repeat")
@keeps_dtype
def repeat(
    call: Call, a: Array, repeats: Value, axis: int | None = None, *, total_repeat_length: Size | None = None
) -> Array:
    flat: tuple[Axis, ...] = (element_count(a.shape),)
    whole = axis is None or (a.shape == () and call.library != "torch")
    before, size, after = locate(call, flat, 0) if whole else locate(call, a.shape, axis or 0)
    length = _repeated(call, size, repeats)
    return shaped(call, a, (*before, length if total_repeat_length is None else total_repeat_length, *after))


def _repeated(call: Call, size: Size, repeats: Value) -> Size:
    if isinstance(repeats, Unknown) and not call.is_number(repeats):
        return fresh(repeats.cause)  # one count, or one for each element
    if isinstance(repeats, Array):
        counts = to_array(call, repeats)
        if counts.dtype.within(INEXACT) and call.library == "torch":
            call.fail(f"the counts must be Integer, not {counts.dtype}", kind=FaultKind.DTYPE)
        if call.library != "jax" or len(counts.shape) == 1:
            call.broadcast_to(counts.shape, (size,))
        return fresh()
    try:
        times = to_sizes(call, repeats)
    except NotUnderstood as gap:
        return fresh(gap.cause or Why.ARGUMENTS("the counts are not known"))
    require_natural(call, *times, what="a count")
    if not isinstance(repeats, Tuple | List) or len(times) == 1:
        return size * times[0] if len(times) == 1 else total(times)
    if constant_of(call, size) != 1 or call.library != "jax":
        call.equal(len(times), size)
    return total(times)
