"""Diagonals, triangles and traces."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array
from shapelsp.libraries.arrays.outputs import accumulated
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import constant_of, inserted, keeps_dtype, locate_all, shaped, without
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import element_count, is_ranked
from shapelsp.shapes.sizes import Size, fresh, maximum, minimum


def smaller(call: Call, a: Size, b: Size) -> Size:
    if call.is_equal(a, b) or call.is_less(a, b):
        return a
    return b if call.is_less(b, a) else minimum(call.resolve(a), call.resolve(b))


def _distance(call: Call, offset: Size) -> Size:
    known = constant_of(call, offset)
    return fresh(Why.NOT_CONSTANT("the offset of a diagonal is not a constant")) if known is None else abs(known)


@op("{numpy,numpy.ndarray,jax.numpy,jax.Array}.diagonal")
@keeps_dtype
def diagonal(call: Call, a: Array, offset: Size = 0, axis1: int = 0, axis2: int = 1) -> Array:
    if is_ranked(a.shape):
        call.trailing(a.shape, 2)
    shape, found = locate_all(call, a.shape, (axis1, axis2))
    rows, columns = call.size(shape, axis1), call.size(shape, axis2)
    if (known := constant_of(call, offset)) is None:
        length = _distance(call, offset)
    else:
        length = smaller(call, rows + min(known, 0), columns - max(known, 0))
    return shaped(call, a, (*without(shape, found), maximum(length, 0) if isinstance(length, int) else length))


@op("{torch,torch.Tensor}.diagonal", "torch.diagonal_copy")
def diagonal_torch(call: Call, x: Array, offset: Size = 0, dim1: int = 0, dim2: int = 1) -> Array:
    return diagonal(call, x, offset, dim1, dim2)


@op("{torch,numpy,jax.numpy}.linalg.diagonal")
def diagonal_of_matrices(call: Call, x: Array, *, offset: Size = 0, dim1: int = -2, dim2: int = -1) -> Array:
    return diagonal(call, x, offset, dim1, dim2)


@op("{torch,torch.Tensor,numpy,jax.numpy}.diag")
@keeps_dtype
def diag(call: Call, x: Array, k: Size = 0, *, diagonal: Size | None = None) -> Array:
    offset = k if diagonal is None else diagonal
    if len(shape := call.ranked(x.shape, 1, 2)) == 1:
        return diagflat(call, x, offset)
    return diagonal_torch(call, x.like(shape), offset)


@op("{torch,torch.Tensor,numpy,jax.numpy}.diagflat")
def diagflat(call: Call, x: Array, k: Size = 0, *, offset: Size | None = None) -> Array:
    side = element_count(x.shape) + _distance(call, k if offset is None else offset)
    return shaped(call, x, (side, side))


@op("{torch,torch.Tensor}.diag_embed")
@keeps_dtype
def diag_embed(call: Call, x: Array, offset: Size = 0, dim1: int = -2, dim2: int = -1) -> Array:
    shape, (length,) = call.trailing(x.shape, 1)
    side = length + _distance(call, offset)
    places = locate_all(call, (*shape, side, side), (dim1, dim2))[1] if is_ranked(shape) else [dim1, dim2]
    for place in sorted(places, key=abs):
        shape = inserted(call, shape, place, side)
    return x.like(shape)


@op("{torch,torch.Tensor,numpy,jax.numpy}.{tril,triu}", "torch.Tensor.{tril_,triu_}")
def triangle(call: Call, x: Array, k: object = None, *, diagonal: object = None) -> Array:
    if call.library == "numpy" and is_ranked(x.shape) and len(x.shape) == 1:
        return shaped(call, x, x.shape * 2)
    if is_ranked(x.shape):
        call.trailing(x.shape, 2)
    return shaped(call, x)


@op("{torch,torch.Tensor}.trace")
def trace_torch(call: Call, x: Array) -> Array:
    with_rank(call, x.shape, 2)
    return call.array((), accumulated(call, x.dtype))


@op("{numpy,numpy.ndarray,jax.numpy,jax.Array}.trace")
def trace(
    call: Call, a: Array, offset: object = 0, axis1: int = 0, axis2: int = 1, dtype: DType | None = None
) -> Array:
    shape = diagonal(call, a, 0, axis1, axis2).shape
    return call.array(shape[:-1] if len(shape) > 1 or is_ranked(shape) else shape, dtype or accumulated(call, a.dtype))


@op("{numpy,jax.numpy}.linalg.trace")
def trace_of_matrices(call: Call, x: Array, *, offset: object = 0, dtype: DType | None = None) -> Array:
    return trace(call, x, offset, -2, -1, dtype)
