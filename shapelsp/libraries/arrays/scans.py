"""Operations that run along an axis: cumulative ones, softmax, differences and integrals."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import Ints, NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Item, List, Value
from shapelsp.libraries.arrays.outputs import (
    LAST,
    accumulated,
    check_axis,
    chosen,
    require_inexact,
    resized,
    with_indices,
    without_axes,
)
from shapelsp.libraries.arrays.prefixes import NUMPY, NUMPY_OR_METHOD, TORCH, under, with_in_place
from shapelsp.libraries.arrays.promotion import concrete, promote, to_inexact
from shapelsp.libraries.arrays.reductions import averaged
from shapelsp.shapes import sizes
from shapelsp.shapes.dtypes import BOOL, DType
from shapelsp.shapes.shape import Shape, element_count, is_ranked
from shapelsp.shapes.sizes import Size


@op(*with_in_place("cumsum cumprod"))
def torch_cumsum(call: Call, x: Array, dim: Value, *, dtype: DType | None = None) -> Array:
    check_axis(call, x.shape, dim)
    return x.like(dtype=dtype or (x.dtype if call.name.endswith("_") else accumulated(call, x.dtype)))


@op(under(TORCH, "cummax cummin"))
def cummax(call: Call, x: Array, dim: Value) -> Value:
    check_axis(call, x.shape, dim)
    return with_indices(call, x.shape, x.dtype)


@op(under(TORCH, "softmax log_softmax logcumsumexp"), "torch.special.{softmax,log_softmax}")
def softmax(call: Call, x: Array, dim: Value, dtype: DType | None = None) -> Array:
    check_axis(call, x.shape, dim)
    return x.like(dtype=dtype or require_inexact(call, x))


@op(under(NUMPY_OR_METHOD, "cumsum cumprod"), under(NUMPY, "nancumsum nancumprod"))
def cumsum(call: Call, a: Array, axis: Value | None = None, dtype: DType | None = None, out: object = None) -> Array:
    shape = (element_count(a.shape),) if axis is None else a.shape or (1,)
    check_axis(call, shape, axis)
    widened = accumulated(call, a.dtype)
    if call.library == "jax" and a.dtype != BOOL:
        widened |= concrete(call, a.dtype)  # only some of JAX's cumulative functions widen
    return call.array(shape, chosen(call, dtype, widened))


@op(under(NUMPY, "cumulative_sum cumulative_prod"))
def cumulative_sum(
    call: Call, x: Array, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    shape = x.shape or (1,)
    if axis is None:
        shape = call.ranked(shape, 1, what="its input, without `axis`,")
    result = cumsum(call, x.like(shape), LAST, dtype)
    return result.like(resized(call, shape, axis or 0, lambda size: size + int(include_initial)))


@op(under(TORCH, "diff"), under(NUMPY, "diff"))
def diff(
    call: Call,
    a: Array | None = None,
    n: Size = 1,
    axis: int = -1,
    prepend: Array | None = None,
    append: Array | None = None,
    *,
    x: Array | None = None,
) -> Array:
    if (a := a or x) is None:
        raise NotUnderstood
    if n == 0 and call.library != "torch":
        return a.like()
    shape = call.expose(a.shape, axis)
    ends = [each for each in (prepend, append) if each is not None]
    added: Size = 0
    for end in ends if n != 0 else ():
        if end.shape == () and call.library != "torch":
            added += 1
        else:
            own = call.size(end.shape, axis)
            call.same_shape(resized(call, end.shape, axis, lambda _: call.size(shape, axis)), shape)
            added += own
    dtype = promote(
        call, a, *(end.like(dtype=DType(end.dtype.names)) if call.library == "numpy" else end for end in ends)
    )
    return call.array(resized(call, shape, axis, lambda size: call.not_below_zero(size + added - n)), dtype)


@op(under(NUMPY, "ediff1d"))
def flat_diff(call: Call, ary: Array, to_end: Array | None = None, to_begin: Array | None = None) -> Array:
    added = sizes.total(element_count(each.shape) for each in (to_end, to_begin) if each is not None)
    return call.array((call.not_below_zero(element_count(ary.shape) - 1) + added,), concrete(call, ary.dtype))


@op("{torch,numpy,jax.numpy}.gradient")
def gradient(
    call: Call, x: Array, *spacings: Item, axis: Ints | None = None, spacing: object = None, edge_order: object = 1
) -> Value | tuple[Array, ...]:
    without_axes(call, x.shape, axis)
    count = len(call.ranked(x.shape) if axis is None else axis)
    if call.library != "torch" and len(spacings) == count:
        for along, coordinates in zip(axis or range(count), spacings):
            if isinstance(coordinates, Array) and is_ranked(coordinates.shape) and coordinates.shape:
                call.same_shape(coordinates.shape, (call.size(x.shape, along),))
    dtype = averaged(call, x.dtype)
    for each in spacings if call.library == "jax" else ():
        dtype |= averaged(call, each.dtype) if isinstance(each, Array) else dtype
    slopes = tuple(call.array(x.shape, dtype) for _ in range(count))
    if call.library == "torch":
        return slopes
    return slopes[0] if count == 1 else List(slopes) if call.library == "jax" else slopes


@op("torch.{trapezoid,trapz,cumulative_trapezoid}", under(NUMPY, "trapezoid"))
def trapezoid(call: Call, y: Array, x: Array | None = None, dx: Array | None = None, axis: int = -1) -> Array:
    shape: Shape = call.expose(y.shape, axis)
    if x is not None:
        points = call.ranked(x.shape)
        if len(points) == 1:
            samples = call.size(shape, axis)
            if call.library == "torch" or 2 not in (call.resolve(points[0]), call.resolve(samples)):
                call.equal(points[0], samples)
        elif call.library == "torch" and is_ranked(shape):
            axis = call.axis(shape, axis) - len(shape)
            shape = call.broadcast(shape, points)
        elif call.library == "jax" or axis < 0 or len(points) == len(call.ranked(shape)):
            return call.array(_integrated_together(call, shape, points, axis), averaged(call, promote(call, y, x)))
        else:
            raise NotUnderstood
    elif dx is not None and dx.shape != () and call.library != "torch" and is_ranked(dx.shape):
        raise NotUnderstood
    dtype = averaged(call, promote(call, y, *([x] if x else [])))
    if call.short_name == "cumulative_trapezoid":
        return call.array(resized(call, shape, axis, lambda size: call.not_below_zero(size - 1)), dtype)
    return call.array(without_axes(call, shape, (axis,)), dtype)


def _integrated_together(call: Call, values: Shape, points: Shape, axis: int) -> Shape:
    counts = call.size(values, axis), call.size(points, axis)
    if 2 not in map(call.resolve, counts):
        call.equal(*counts)
    return call.broadcast(without_axes(call, values, (axis,)), without_axes(call, points, (axis,)))


@op(under(NUMPY, "unwrap"))
def unwrap(call: Call, p: Array, discont: object = None, axis: Value = LAST, period: Array | None = None) -> Array:
    check_axis(call, p.shape, axis)
    floats = to_inexact(call, p.dtype)
    return call.array(p.shape, floats if period is None else floats | promote(call, p, period))
