"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import Ints, NotUnderstood, to_int, to_ints, to_values
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, List, Tuple, Value
from shapelsp.libraries.arrays import operators
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import (
    common_dtype,
    constant_of,
    inserted,
    locate,
    locate_all,
    padded_to_rank,
    without,
)
from shapelsp.libraries.arrays.promotion import to_inexact
from shapelsp.shapes import sizes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape, element_count, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, fresh


def product_dtype(call: Call, *arrays: Array) -> DType:
    if call.library != "torch":
        return common_dtype(call, *arrays)
    operators.require_same_kind(call, *arrays)
    shared = DType(frozenset.intersection(*(array.dtype.names for array in arrays)))
    return shared if shared.names else common_dtype(call, *arrays)


@op("{torch,torch.Tensor,torch.linalg,numpy,numpy.linalg,jax.numpy,jax.numpy.linalg}.matmul")
def matmul(
    call: Call, x: Array, other: Array, *, preferred_element_type: DType | None = None, dtype: DType | None = None
) -> Array:
    return operators.matmul(call, x, other).like(dtype=preferred_element_type or dtype)


@op("{numpy,numpy.ndarray,jax.numpy,jax.Array}.dot")
def dot(call: Call, a: Array, b: Array, *, preferred_element_type: DType | None = None) -> Array:
    dtype = preferred_element_type or common_dtype(call, a, b)
    if () in (a.shape, b.shape):
        return call.array((*a.shape, *b.shape), dtype)
    if not fixed_rank(a.shape) or (fixed_rank(b.shape) < 2 and not is_ranked(b.shape)):
        raise call.inside((*a.shape, *b.shape))  # either may be a scalar
    return call.array(_contracted(call, a.shape, b.shape, (-1,), (-1 if len(b.shape) == 1 else -2,)), dtype)


@op("{torch,torch.Tensor,numpy,jax.numpy}.inner")
def inner(call: Call, x: Array, other: Array, *, preferred_element_type: DType | None = None) -> Array:
    if () in (x.shape, other.shape):
        return call.array((*x.shape, *other.shape), preferred_element_type or common_dtype(call, x, other))
    if not fixed_rank(x.shape) or not fixed_rank(other.shape):
        raise call.inside((*x.shape, *other.shape))
    shape = _contracted(call, x.shape, other.shape, (-1,), (-1,))
    return call.array(shape, preferred_element_type or product_dtype(call, x, other))


@op("{numpy,jax.numpy}.vdot")
def vdot(call: Call, a: Array, b: Array, *, preferred_element_type: DType | None = None) -> Array:
    call.equal(element_count(a.shape), element_count(b.shape))
    return call.array((), preferred_element_type or common_dtype(call, a, b))


@op("{numpy,jax.numpy}.outer")
def outer_flat(call: Call, a: Array, b: Array) -> Array:
    return call.array((element_count(a.shape), element_count(b.shape)), common_dtype(call, a, b))


@op("{torch,torch.Tensor}.{outer,ger}", "{numpy,jax.numpy}.linalg.outer")
def outer(call: Call, x: Array, vec2: Array) -> Array:
    shape = (*with_rank(call, x.shape, 1, "each operand"), *with_rank(call, vec2.shape, 1, "each operand"))
    return call.array(shape, common_dtype(call, x, vec2))


@op("{torch,numpy,numpy.linalg,jax.numpy,jax.numpy.linalg}.tensordot")
def tensordot(
    call: Call,
    a: Array,
    b: Array,
    axes: Value | None = None,
    *,
    dims: Value | None = None,
    preferred_element_type: DType | None = None,
) -> Array:
    given = axes or dims
    if isinstance(given, Tuple | List):
        if len(pair := to_values(call, given)) != 2:
            raise NotUnderstood
        left, right = (to_ints(call, each) for each in pair)
    else:
        count = 2 if given is None else to_int(call, given)
        if not 0 <= count <= 32:
            raise NotUnderstood
        left, right = tuple(range(-count, 0)), tuple(range(count))
    if len(left) != len(right):
        call.fail(f"this pairs {len(left)} axes of one operand with {len(right)} of the other", kind=FaultKind.AXIS)
    shape = _contracted(call, a.shape, b.shape, left, right, stretch=call.library == "torch")
    return call.array(shape, preferred_element_type or product_dtype(call, a, b))


def _contracted(call: Call, a: Shape, b: Shape, left: Ints, right: Ints, *, stretch: bool = False) -> Shape:
    (a, here), (b, there) = locate_all(call, a, left), locate_all(call, b, right)
    for i, j in zip(here, there):
        (call.broadcast if stretch else call.same_shape)((a[i],), (b[j],))
    return (*without(a, here), *without(b, there))


@op("{torch.linalg,numpy,numpy.linalg,jax.numpy,jax.numpy.linalg}.vecdot")
def vecdot(call: Call, x: Array, y: Array, *, axis: int = -1, preferred_element_type: DType | None = None) -> Array:
    dtype = preferred_element_type or product_dtype(call, x, y)
    if call.library == "torch":
        before, _, after = locate(call, call.broadcast(x.shape, y.shape) or (1,), axis)
        return call.array((*before, *after), dtype)
    (a, n, b), (c, m, d) = locate(call, x.shape, axis), locate(call, y.shape, axis)
    call.equal(n, m)
    return call.array(call.broadcast((*a, *b), (*c, *d)), dtype)


@op("{numpy,jax.numpy}.{matvec,vecmat}")
def matvec(call: Call, x1: Array, x2: Array) -> Array:
    matrix, vector = (x1, x2) if call.short_name == "matvec" else (x2, x1)
    batch, (rows, columns) = call.trailing(matrix.shape, 2, "the matrix")
    lead, (length,) = call.trailing(vector.shape, 1, "the vector")
    kept, summed = (rows, columns) if call.short_name == "matvec" else (columns, rows)
    call.equal(length, summed)
    return call.array((*call.broadcast(batch, lead), kept), common_dtype(call, x1, x2))


@op("{torch,torch.Tensor,numpy,jax.numpy}.kron")
def kron(call: Call, x: Array, other: Array) -> Array:
    rank = max(len(call.ranked(x.shape)), len(call.ranked(other.shape)))
    a, b = (call.ranked(padded_to_rank(call, each.shape, rank)) for each in (x, other))
    return call.array(tuple(i * j for i, j in zip(a, b)), common_dtype(call, x, other))


@op("{torch.linalg,numpy.linalg,jax.numpy.linalg}.multi_dot")
def multi_dot(call: Call, arrays: list[Array]) -> Array:
    if len(arrays) < 2:
        call.fail("`multi_dot` needs at least two arrays")
    if len(arrays) == 2 and call.library == "numpy":
        return dot(call, *arrays)
    result = arrays[0]
    for at, array in enumerate(arrays):
        shape = call.ranked(array.shape, *((2,) if 0 < at < len(arrays) - 1 else (1, 2)), what="each operand")
        result = operators.matmul(call, result, array.like(shape)) if at else result
    return result


@op("{torch,torch.Tensor}.cross")
def cross_torch(call: Call, x: Array, other: Array, dim: int | None = None) -> Array:
    if dim is not None:
        return cross_of_three(call, x, other, dim=dim)
    _require_same_rank(call, x, other)
    if is_ranked(x.shape) and all(constant_of(call, size) not in (None, 3) for size in x.shape):
        call.fail(f"`cross` needs an axis of size 3, but its input is `[{call.spell(x.shape)}]`")
    return call.array(call.broadcast(x.shape, other.shape), product_dtype(call, x, other))


@op("{torch,numpy,jax.numpy}.linalg.cross")
def cross_of_three(call: Call, x: Array, other: Array, *, dim: int = -1) -> Array:
    if call.library == "torch":
        _require_same_rank(call, x, other)
    lengths = [call.size(array.shape, dim) for array in (x, other)]
    for length in lengths:
        _require_components(call, length, 3)
    return _crossed(call, x, other, dim, dim, dim, lengths[0])


@op("{numpy,jax.numpy}.cross")
def cross(
    call: Call, a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    lengths = [_require_components(call, call.size(x.shape, at), 2, 3) for x, at in ((a, axisa), (b, axisb))]
    if None in lengths and 3 not in lengths:
        raise NotUnderstood(Why.ARGUMENTS("a cross product may be of 2 components or of 3"))
    return _crossed(call, a, b, axisa, axisb, axisc, 3 if 3 in lengths else None)


def _crossed(call: Call, a: Array, b: Array, axisa: int, axisb: int, axisc: int, length: Size | None) -> Array:
    (p, _, q), (r, _, s) = locate(call, a.shape, axisa), locate(call, b.shape, axisb)
    shape = call.broadcast((*p, *q), (*r, *s))
    return call.array(shape if length is None else inserted(call, shape, axisc, length), product_dtype(call, a, b))


def _require_components(call: Call, size: Size, *allowed: int) -> int | None:
    if (known := constant_of(call, size)) not in (None, *allowed):
        call.fail(f"a cross product needs vectors of {' or '.join(map(str, allowed))} components, not {known}")
    return known


def _require_same_rank(call: Call, a: Array, b: Array) -> None:
    if is_ranked(a.shape) and is_ranked(b.shape) and len(a.shape) != len(b.shape):
        call.fail(f"`cross` needs operands of one rank, not `[{call.spell(a.shape)}]` and `[{call.spell(b.shape)}]`")


@op("{numpy,jax.numpy}.{convolve,correlate}")
def convolve(
    call: Call, a: Array, v: Array, mode: str | None = None, *, preferred_element_type: DType | None = None
) -> Array:
    lifts = call.library == "numpy" and call.short_name == "convolve"
    (n,), (m,) = ((1,) if lifts and x.shape == () else with_rank(call, x.shape, 1, "each operand") for x in (a, v))
    longer, shorter = sizes.maximum(n, m), sizes.minimum(n, m)
    if isinstance(n, int) != isinstance(m, int):  # a kernel of a fixed size is taken to be the shorter
        longer, shorter = (m, n) if isinstance(n, int) else (n, m)
    lengths = {"full": n + m - 1, "same": longer, "valid": longer - shorter + 1}
    length = lengths.get(
        mode or ("full" if call.short_name == "convolve" else "valid"), fresh(Why.ARGUMENTS("a mode is not known"))
    )
    dtype = common_dtype(call, a, v)
    return call.array(
        (length,), preferred_element_type or (to_inexact(call, dtype) if call.library == "jax" else dtype)
    )
