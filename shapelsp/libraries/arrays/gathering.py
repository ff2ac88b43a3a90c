"""Operations that read or write elements by index or by mask, as NumPy and JAX have them."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Items
from shapelsp.libraries.arrays.joining import parts_of
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import common_dtype, keeps_dtype, locate, shaped
from shapelsp.shapes.dtypes import BOOL, INEXACT
from shapelsp.shapes.shape import Shape, element_count, is_ranked
from shapelsp.shapes.sizes import Size


def require_indices(call: Call, index: Array, *, bools: bool = False) -> None:
    wrong = INEXACT if bools else INEXACT | BOOL
    if index.dtype.within(wrong) and not index.dtype.weak and element_count(index.shape) != 0:
        call.fail(f"`{call.short_name}` needs Integer indices, not {index.dtype}", kind=FaultKind.DTYPE)


def one_rank(call: Call, array: Shape, index: Shape) -> tuple[Shape, Shape]:
    """An array and indices into it, which must have as many axes, so that either tells the rank of the other."""
    if is_ranked(array) and is_ranked(index) and len(array) != len(index):
        call.fail(f"the indices `[{call.spell(index)}]` must have as many axes as `[{call.spell(array)}]`")
    if is_ranked(array):
        return array, with_rank(call, index, len(array), "the indices")
    return (with_rank(call, array, len(index)) if is_ranked(index) else array), index


@op("{numpy,numpy.ndarray,jax.numpy,jax.Array}.take")
@keeps_dtype
def take(call: Call, a: Array, indices: Array, axis: int | None = None, *more: object, **options: object) -> Array:
    require_indices(call, indices, bools=True)
    if axis is None or (a.shape == () and call.library == "numpy"):
        return shaped(call, a, indices.shape)
    before, _, after = locate(call, a.shape, axis)
    return shaped(call, a, (*before, *indices.shape, *after))


@op("{numpy,jax.numpy}.take_along_axis")
@keeps_dtype
def take_along_axis(
    call: Call, arr: Array, indices: Array, axis: int | None = -1, *more: object, **options: object
) -> Array:
    require_indices(call, indices)
    return shaped(
        call, arr, along(call, (element_count(arr.shape),) if axis is None else arr.shape, indices.shape, axis or 0)
    )


def along(call: Call, shape: Shape, index: Shape, axis: int) -> Shape:
    """What indices pick along one axis. The other axes broadcast."""
    shape, index = one_rank(call, shape, index)
    (a, _, b), (c, picked, d) = locate(call, shape, axis), locate(call, index, axis)
    return (*call.broadcast(a, c), picked, *call.broadcast(b, d))


@op("{numpy,jax.numpy}.put_along_axis")
def put_along_axis(
    call: Call, arr: Array, indices: Array, values: Array, axis: int | None, *more: object, **options: object
) -> Array | None:
    require_indices(call, indices)
    picked = along(call, (element_count(arr.shape),) if axis is None else arr.shape, indices.shape, axis or 0)
    if len(values.shape) <= len(picked):
        call.broadcast_to(values.shape, picked)
    return arr.like() if call.library == "jax" else None


@op("{numpy,jax.numpy}.{put,place,fill_diagonal}", "numpy.putmask", "numpy.ndarray.put")
def put(call: Call, a: Array, *more: object, **options: object) -> Array | None:
    """NumPy writes in place and gives nothing; JAX gives a copy."""
    if call.short_name == "fill_diagonal" and is_ranked(a.shape):
        call.trailing(a.shape, 2)
    if call.short_name in ("place", "putmask") and more and isinstance(more[0], Array):
        call.equal(element_count(more[0].shape), element_count(a.shape))
    return a.like() if call.library == "jax" else None


@op("{numpy,jax.numpy}.compress")
def compress(
    call: Call,
    condition: Array,
    a: Array,
    axis: int | None = None,
    *,
    size: Size | None = None,
    fill_value: object = None,
) -> Array:
    with_rank(call, condition.shape, 1, "the condition")
    before, _, after = locate(call, (1,) if axis is None else a.shape or (1,), axis or 0)
    return shaped(call, a, (*before, condition.selected if size is None else size, *after))


@op("{numpy.ndarray,jax.Array}.compress")
def compress_method(
    call: Call,
    a: Array,
    condition: Array,
    axis: int | None = None,
    *,
    size: Size | None = None,
    fill_value: object = None,
) -> Array:
    return compress(call, condition, a, axis, size=size)


@op("{numpy,jax.numpy}.extract")
def extract(call: Call, condition: Array, arr: Array, *, size: Size | None = None, fill_value: object = None) -> Array:
    return shaped(call, arr, (condition.selected if size is None else size,))


@op("{numpy,numpy.ndarray,jax.numpy,jax.Array}.choose")
def choose(call: Call, a: Array, choices: Items, out: object = None, mode: object = None) -> Array:
    require_indices(call, a, bools=True)
    arrays = [part.array for part in parts_of(call, choices)]
    return call.array(call.broadcast(a.shape, *(each.shape for each in arrays)), common_dtype(call, *arrays))
