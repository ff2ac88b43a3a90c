"""Changing an array's dtype, device or library, and reading its sizes and its elements."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import Ints, NotUnderstood, to_array, to_dtype, to_int
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op, prop
from shapelsp.infer.values import (
    Array,
    Const,
    DTypeValue,
    External,
    Int,
    List,
    Many,
    Number,
    Truth,
    Unknown,
    Value,
    is_none,
    shape_value,
)
from shapelsp.infer.values.conditions import Test
from shapelsp.libraries.arrays.creation import TENSOR_TYPES, filled
from shapelsp.libraries.arrays.outputs import stored
from shapelsp.libraries.arrays.prefixes import METHOD, NUMPY, NUMPY_OR_METHOD, TORCH, under
from shapelsp.libraries.arrays.promotion import concrete, to_real
from shapelsp.libraries.traits.devices import Device, reads_as_device
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import BOOL, COMPLEX, FLOAT, INTEGER, DType
from shapelsp.shapes.shape import Run, Shape, element_count, is_ranked, rank_of
from shapelsp.shapes.sizes import Kind, Size, Symbol

_CASTS = {name.lower(): dtype for name, dtype in TENSOR_TYPES.items()} | {
    "cfloat": "complex64",
    "cdouble": "complex128",
}


@op(
    under(TORCH, "clone detach detach_"),
    under("torch.Tensor", "contiguous cpu cuda xpu pin_memory requires_grad_ share_memory_ zero_ fill_ fill_diagonal_"),
    under("torch.Tensor", "to_dense to_sparse to_sparse_coo to_sparse_csr coalesce"),
    "torch.{fill,fill_,zero_}",
    under(NUMPY_OR_METHOD, "copy"),
    "jax.Array.{block_until_ready,to_device,clone}",
    "numpy.ndarray.{to_device,byteswap}",
)
def unchanged(call: Call, x: Array, *others: object, **options: object) -> Array:
    return call.array(x.shape, concrete(call, x.dtype))


@prop("torch.Tensor.{data,grad}")
def data(call: Call, x: Array) -> Array:
    return x.like()


@prop("{torch.Tensor,numpy.ndarray,jax.Array}.{real,imag}")
def part(call: Call, x: Array) -> Array:
    return x.like(dtype=to_real(x.dtype))


@op("torch.Tensor.copy_")
def copy_into(call: Call, x: Array, src: Array, non_blocking: object = False) -> Array:
    return x.like(call.broadcast_to(src.shape, x.shape))


@op("numpy.copyto")
def copy_to(call: Call, dst: Array, src: Array, casting: object = None, where: Array | None = None) -> None:
    for each in (src,) if where is None else (src, where):
        filled(call, each, dst.shape)


@op("numpy.ndarray.fill", "torch.Tensor.retain_grad")
def no_result(call: Call, x: object, value: object = None) -> None:
    return None


@op(under("torch.Tensor", " ".join(_CASTS)))
def cast(call: Call, x: Array) -> Array:
    return x.like(dtype=dtypes.dtype(_CASTS[call.short_name]))


@op("torch.Tensor.to")
def to(
    call: Call, x: Array, *targets: Value, dtype: DType | None = None, other: Value | None = None, copy: object = False
) -> Array:
    result = x.dtype
    for at, target in enumerate((*targets, *([other] if other else []))):
        if isinstance(target, DTypeValue | Array):
            result = DType(target.dtype.names)
        elif not isinstance(target, Device | Const | Int) and not reads_as_device(call, target, at):
            result = dtypes.ANY
    return x.like(dtype=dtype or result)


@op("torch.Tensor.type_as")
def type_as(call: Call, x: Array, other: Value) -> Array:
    return x.like(dtype=other.dtype if isinstance(other, Array) else dtypes.ANY)


@op("torch.Tensor.type")
def typed(call: Call, x: Array, dtype: Value | None = None, non_blocking: object = False) -> Value:
    if dtype is None:
        return call.unknown(Why.ARGUMENTS("the name of a tensor's type is not known"))
    name = dtype.name if isinstance(dtype, External) else str(dtype.value) if isinstance(dtype, Const) else ""
    legacy = TENSOR_TYPES.get(name.rpartition(".")[2].removesuffix("Tensor"))
    return x.like(dtype=dtypes.dtype(legacy) if legacy else to_dtype(call, dtype))


@op(under(NUMPY_OR_METHOD, "astype"))
def astype(call: Call, x: Array, dtype: DType, *others: object, **options: object) -> Array:
    return call.array(x.shape, stored(call, dtype))


@op("torch.Tensor.numpy")
def to_numpy(call: Call, x: Array, *, force: object = False) -> Array:
    return x.like(library="numpy", traced=False)


@op("torch.Tensor.size")
def size(call: Call, x: Value, dim: Value | None = None) -> Value | Size:
    shape = _shape_of(call, x)
    if dim is None:
        return shape_value(shape)
    try:
        return call.size(shape, to_int(call, dim))
    except NotUnderstood as gap:
        return Symbol(cause=gap.cause or Why.NOT_CONSTANT("a size is not known"), origin=gap.origin or call.place)


@op(under(NUMPY, "shape"))
def shape(call: Call, a: Value) -> Value:
    return shape_value(_shape_of(call, a))


@op("torch.Tensor.{dim,ndimension}", under(NUMPY, "ndim"))
def rank(call: Call, a: Value) -> Size:
    return rank_of(_shape_of(call, a))


@prop(under(METHOD, "size"))
@op(under(TORCH, "numel"), "torch.Tensor.nelement")
def count(call: Call, x: Value) -> Size:
    return element_count(_shape_of(call, x))


@op(under(NUMPY, "size"))
def count_along(call: Call, a: Value, axis: Ints | None = None) -> Size:
    shape = _shape_of(call, a)
    return element_count(shape if axis is None else [call.size(shape, each) for each in axis])


def _shape_of(call: Call, value: Value) -> Shape:
    """Reading a shape that was lost does not by itself keep a function from being proven."""
    if is_none(value):  # NumPy takes it for a scalar, so what follows cannot count on an array
        return ()
    return call.facts.settle_shape(value.shape) if isinstance(value, Array | Unknown) else to_array(call, value).shape


@op("{torch.Tensor,numpy.ndarray,jax.Array}.item")
def item(call: Call, x: Array, *index: object) -> Value:
    if not index and any(isinstance(size, int) and size != 1 for size in x.shape):
        call.fail(f"`item` needs an array of one element, but it is `[{call.spell(x.shape)}]`")
    return _element(call, x.dtype, Symbol())


@op("{torch.Tensor,numpy.ndarray,jax.Array}.tolist")
def to_list(call: Call, x: Array) -> Value:
    if not is_ranked(x.shape):
        raise call.inside(x.shape)
    value = _element(call, x.dtype, Symbol(kind=Kind.VARYING if x.shape else Kind.FREE))
    for size in reversed(x.shape):
        value = List((Many(value, size),))
    return value


def _element(call: Call, dtype: DType, integer: Size) -> Value:
    if dtype.within(BOOL):
        return Truth(Test())
    if dtype.within(INTEGER):
        return Int(integer)
    if dtype.within(FLOAT) or dtype.within(COMPLEX):
        return Number("float" if dtype.within(FLOAT) else "complex")
    return Number("real") if call.library != "numpy" or dtype.within(dtypes.REAL | BOOL) else call.unknown()


@op("torch.Tensor.backward")
def backward(call: Call, x: Array, gradient: Value | None = None, *others: object, **options: object) -> None:
    if isinstance(gradient, Array):
        call.same_shape(gradient.shape, x.shape)
    elif gradient is None and (long := [s for s in x.shape if not isinstance(s, Run) and not call.may_be_one(s)]):
        call.help = "reduce it first, with `.sum()` or `.mean()`"
        message = f"`backward` without a gradient needs a scalar, but it is `[{call.spell(x.shape)}]`"
        call.fail(message, certain=any(isinstance(size, int) for size in long))
