"""Functions that make an array from sizes, from Python data or in the image of another array."""

from __future__ import annotations

import math
from collections.abc import Sequence

from shapelsp.infer.operations.coercion import (
    Impossible,
    NotUnderstood,
    ratio_of,
    shape_from,
    to_array,
    to_dtype,
    to_size,
)
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, Int, Item, List, Many, Tuple, Unknown, Value, key_of, number_kind
from shapelsp.libraries.arrays.outputs import (
    MAX_RANK,
    chosen,
    require_scalar,
    require_sizes,
    shape_or_lost,
    stored,
)
from shapelsp.libraries.arrays.prefixes import NUMPY, under
from shapelsp.libraries.arrays.promotion import concrete, default_float, default_int, promote, promote_dtypes
from shapelsp.shapes import dtypes, sizes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import COMPLEX, FLOAT, INTEGER, DType
from shapelsp.shapes.shape import Shape, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, fresh

_SAMPLES = Int(50)
TENSOR_TYPES = {
    **{"Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16", "Bool": "bool"},
    **{"Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8"},
}


def requested(call: Call, given: Sequence[Item], named: Value | None = None) -> Shape:
    """The shape that is asked for as `f(2, 3)`, `f((2, 3))` or `f(size=(2, 3))`."""
    return require_sizes(call, shape_or_lost(call, lambda: shape_from(call, given if named is None else (named,))))


def length(call: Call, value: Value) -> Size:
    """One size, of which nothing may be known."""
    try:
        size = to_size(call, value)
    except NotUnderstood as gap:
        return fresh(gap.cause or Why.NOT_CONSTANT("a size is not known"))
    require_sizes(call, (size,))
    return size


@op("torch.{zeros,ones,empty,rand,randn}")
def torch_zeros(call: Call, *axes: Item, size: Value | None = None, dtype: DType | None = None) -> Array:
    return call.array(requested(call, axes, size), dtype or default_float(call))


@op("torch.Tensor.new_{zeros,ones,empty}")
def new_zeros(call: Call, x: Value, *axes: Item, size: Value | None = None, dtype: DType | None = None) -> Array:
    return call.array(requested(call, axes, size), dtype or _dtype_of(x))


@op("torch.full")
def torch_full(call: Call, size: Value, fill_value: Value, *, dtype: DType | None = None) -> Array:
    kind = _dtype_of(fill_value) if isinstance(fill_value, Array) else to_array(call, fill_value).dtype
    return call.array(requested(call, (size,)), dtype or concrete(call, DType(kind.names, weak=True)))


@op("torch.Tensor.new_full")
def new_full(call: Call, x: Value, size: Value, fill_value: object, *, dtype: DType | None = None) -> Array:
    return call.array(requested(call, (size,)), dtype or _dtype_of(x))


@op("torch.empty_{strided,permuted}")
def empty_laid_out(call: Call, size: Shape, stride: Shape, *, dtype: DType | None = None) -> Array:
    if is_ranked(size) and is_ranked(stride) and len(size) != len(stride):
        call.fail(f"`{call.short_name}` needs a layout with one entry for each of {len(size)} axes, not {len(stride)}")
    return call.array(require_sizes(call, size), dtype or default_float(call))


@op("torch.Tensor.new_empty_strided")
def new_empty_strided(call: Call, x: Value, size: Shape, stride: Shape, *, dtype: DType | None = None) -> Array:
    return empty_laid_out(call, size, stride, dtype=dtype or _dtype_of(x))


@op("torch.{zeros,ones,empty,rand,randn}_like")
def torch_like(call: Call, x: Array, *, dtype: DType | None = None) -> Array:
    result = call.array(x.shape, dtype or x.dtype)
    if call.short_name.startswith("rand"):
        call.require_dtype(result, dtypes.INEXACT)
    return result


@op("torch.full_like")
def torch_full_like(call: Call, x: Array, fill_value: object, *, dtype: DType | None = None) -> Array:
    return call.array(x.shape, dtype or x.dtype)


@op(under(NUMPY, "zeros ones empty"))
def zeros(call: Call, shape: Value, dtype: Value | None = None, order: object = None) -> Array:
    if isinstance(dtype, Int):
        call.help = f"write `{call.short_name}((rows, columns))`"
        call.fail(f"`{call.short_name}` takes its shape as one tuple, and its second argument is the dtype")
    return call.array(requested(call, (shape,)), chosen(call, _asked(call, dtype), default_float(call)))


@op(under(NUMPY, "full"))
def full(call: Call, shape: Value, fill_value: Value, dtype: DType | None = None, order: object = None) -> Array:
    fill = _data(call, fill_value)
    return call.array(filled(call, fill, requested(call, (shape,))), chosen(call, dtype, _adopted(call, fill)))


@op(under(NUMPY, "zeros_like ones_like empty_like"))
def zeros_like(
    call: Call,
    a: Array,
    dtype: DType | None = None,
    *others: Value,
    shape: Value | None = None,
    order: object = None,
    subok: object = None,
) -> Array:
    if len(others) > (at := 0 if call.library == "jax" else 2) and key_of(others[at]) is not None:
        shape = others[at]
    return call.array(a.shape if shape is None else requested(call, (shape,)), chosen(call, dtype, _adopted(call, a)))


@op(under(NUMPY, "full_like"))
def full_like(
    call: Call,
    a: Array,
    fill_value: Value,
    dtype: DType | None = None,
    *others: Value,
    shape: Value | None = None,
    order: object = None,
    subok: object = None,
) -> Array:
    blank = zeros_like(call, a, dtype, *others, shape=shape)
    return blank.like(filled(call, _data(call, fill_value), blank.shape))


def filled(call: Call, fill: Array, shape: Shape) -> Shape:
    """Requires a value to stretch to the shape that it fills. NumPy drops its spare leading axes of size 1."""
    spare = len(fill.shape) - len(shape)
    drops_ones = call.library == "numpy" and spare > 0 and all(size == 1 for size in fill.shape[:spare])
    return call.broadcast_to(fill.shape[spare:] if drops_ones else fill.shape, shape)


@op(
    "torch.{tensor,as_tensor,asarray,from_numpy}",
    under(NUMPY, "array asarray"),
    "numpy.{asanyarray,asarray_chkfinite}",
    "{torch,numpy,jax.numpy}.from_dlpack",
)
def from_data(
    call: Call, data: Value | None = None, dtype: Value | None = None, *others: object, ndmin: int = 0, **options: Value
) -> Array:
    data = data or options.get("a") or options.get("object") or options.get("obj")
    if data is None or len(others) > 2 or ndmin > MAX_RANK:
        raise NotUnderstood
    asked = _asked(call, dtype)
    if asked == dtypes.ANY and call.library == "numpy" and isinstance(data, Tuple | List):
        raise NotUnderstood(Why.ARGUMENTS("an array may hold objects or records"))
    array = _data(call, data)
    missing = ndmin - fixed_rank(array.shape)
    if missing > 0 and not is_ranked(array.shape):
        raise call.inside(array.shape)
    return call.array((1,) * missing + array.shape, chosen(call, asked, _adopted(call, array)))


@op("numpy.{ascontiguousarray,asfortranarray}")
def contiguous_array(call: Call, a: Array, dtype: DType | None = None) -> Array:
    return call.array(a.shape or (1,), chosen(call, dtype, _adopted(call, a)))


@op("torch.Tensor.new_tensor")
def new_tensor(call: Call, x: Value, data: Value, *, dtype: DType | None = None) -> Array:
    return call.array(_data(call, data).shape, dtype or _dtype_of(x))


@op("torch.scalar_tensor")
def scalar_tensor(call: Call, s: object, *, dtype: DType | None = None) -> Array:
    return call.array((), dtype or default_float(call))


@op("torch.Tensor", *(f"torch.{name}Tensor" for name in TENSOR_TYPES))
def typed_tensor(call: Call, *given: Item) -> Array:
    dtype = dtypes.dtype(TENSOR_TYPES.get(call.short_name.removesuffix("Tensor"), "float32"))
    if call.short_name == "Tensor" and len(given) == 1 and isinstance(given[0], Array | Unknown):
        if getattr(given[0], "library", None) != "numpy":
            dtype |= _dtype_of(given[0])  # a tensor is taken as it is
    return call.array(_sizes_or_data(call, given), dtype)


@op("torch.Tensor.new")
def new(call: Call, x: Value, *given: Item) -> Array:
    return call.array(_sizes_or_data(call, given), _dtype_of(x))


def _sizes_or_data(call: Call, given: Sequence[Item]) -> Shape:
    if len(given) != 1 or isinstance(given[0], Many) or call.is_number(only := call.narrow(given[0])):
        return requested(call, given) if given else (0,)
    if isinstance(only, Tuple):
        raise NotUnderstood(Why.CONTAINER("a tuple may be a `torch.Size` or data"))
    return _data(call, only).shape


def _data(call: Call, value: Value) -> Array:
    try:
        return to_array(call, _with_scalars(call, value) if call.library == "torch" else value)
    except Impossible:
        raise NotUnderstood(Why.NONE("an array may hold None")) from None


def _with_scalars(call: Call, value: Value) -> Value:
    """torch reads a tensor of one element inside a list as a number."""
    if not isinstance(value, Tuple | List):
        return value

    def scalar(item: Value) -> Value:
        item = call.narrowed(item)
        return item.like(()) if isinstance(item, Array) and item.library == "torch" else _with_scalars(call, item)

    with call.nested():
        return Tuple(tuple(Many(scalar(i.element), i.count) if isinstance(i, Many) else scalar(i) for i in value.items))


def _adopted(call: Call, array: Array) -> DType:
    """The dtype of an array made from data. In JAX, one made from a lone Python number stays weak."""
    if array.dtype.weak and call.library == "jax" and array.shape == ():
        return concrete(call, array.dtype)
    return stored(call, array.dtype) if array.library != "jax" or array.dtype.weak else array.dtype


def _asked(call: Call, dtype: Value | None) -> DType | None:
    return None if dtype is None else to_dtype(call, dtype)


def _dtype_of(value: Value) -> DType:
    return value.dtype if isinstance(value, Array) else dtypes.ANY


@op("torch.arange")
def torch_arange(
    call: Call,
    *bounds: Value,
    start: Value | None = None,
    end: Value | None = None,
    step: Value | None = None,
    dtype: DType | None = None,
) -> Array:
    if len(bounds) > 3:
        raise NotUnderstood
    first, second, third = (*bounds, None, None, None)[:3]
    return arange(call, first or start, second or end, third or step, dtype)


@op(under(NUMPY, "arange"))
def arange(
    call: Call,
    start: Value | None = None,
    stop: Value | None = None,
    step: Value | None = None,
    dtype: DType | None = None,
) -> Array:
    start, stop = (None, start) if stop is None else (start, stop)
    if stop is None:
        raise NotUnderstood
    bounds = (start or Int(0), stop, step or Int(1))
    count = _steps(call, *bounds)
    if call.library == "torch" and isinstance(count, int) and count < 0:
        call.fail("the step of `arange` leads away from its end")
    kinds = [_bound_kind(each) for each in bounds]
    if "float" in kinds:
        natural = default_float(call) | (
            FLOAT if any(isinstance(each, Array) for each in bounds) else default_float(call)
        )
    elif None in kinds:
        natural = default_int(call) | default_float(call)
    else:
        natural = default_int(call)
    return call.array((call.not_below_zero(count),), chosen(call, dtype, natural))


def _bound_kind(value: Value) -> str | None:
    if isinstance(value, Array):
        return "int" if value.dtype.within(INTEGER) else "float" if value.dtype.within(FLOAT) else None
    return {"int": "int", "bool": "int", "float": "float"}.get(number_kind(value) or "")


def _steps(call: Call, start: Value, stop: Value, step: Value) -> Size:
    numbers = [number for each in (start, stop, step) if isinstance(number := key_of(each), int | float)]
    if len(numbers) == 3 and numbers[2] != 0 and all(abs(number) < 1e18 for number in numbers):
        quotient = (numbers[1] - numbers[0]) / numbers[2]
        return (
            math.ceil(quotient) if math.isfinite(quotient) else fresh(Why.ARITHMETIC("a size is computed from a float"))
        )
    if isinstance(step, Unknown) and not call.is_number(step):
        return fresh(step.cause)
    try:
        first, last, stride = (_whole(call, each) for each in (start, stop, step))
    except NotUnderstood as gap:
        return fresh(gap.cause or Why.ARITHMETIC("a size is computed from a float"))
    if stride == 0:
        call.fail("the step of `arange` is 0")
    backwards = isinstance(stride, int) and stride < 0
    return sizes.ceildiv(first - last, -stride) if backwards else sizes.ceildiv(last - first, stride)


def _whole(call: Call, value: Value) -> Size:
    if isinstance(value, Const) and isinstance(value.value, float) and value.value.is_integer():
        return int(value.value)
    if (ratio := ratio_of(value)) and (quotient := sizes.divide_exactly(*ratio)) is not None:
        return quotient
    return to_size(call, value)


@op("torch.{linspace,logspace}")
def torch_linspace(
    call: Call, start: Value, end: Value, steps: Value, base: object = 10, *, dtype: DType | None = None
) -> Array:
    ends = [each for each in (start, end) if isinstance(each, Array)]
    for each in ends:
        require_scalar(call, each, "each end")
    is_complex = "complex" in (number_kind(start), number_kind(end)) or any(each.dtype.within(COMPLEX) for each in ends)
    return call.array((length(call, steps),), dtype or (COMPLEX if is_complex else default_float(call)))


@op(under(NUMPY, "linspace"))
def linspace(
    call: Call,
    start: Array,
    stop: Array,
    num: Value = _SAMPLES,
    endpoint: object = True,
    retstep: bool = False,
    dtype: DType | None = None,
    axis: int = 0,
) -> Value:
    samples = geomspace(call, start, stop, num, endpoint, dtype, axis)
    step = call.array(call.broadcast(start.shape, stop.shape), samples.dtype | default_float(call))
    return Tuple((samples, step)) if retstep else samples


@op(under(NUMPY, "logspace"))
def logspace(
    call: Call,
    start: Array,
    stop: Array,
    num: Value = _SAMPLES,
    endpoint: object = True,
    base: Array | None = None,
    dtype: DType | None = None,
    axis: int = 0,
) -> Array:
    if base is not None and base.shape != ():
        if call.library == "jax":
            samples = geomspace(call, start, stop, num, endpoint, dtype)
            shape = call.broadcast(samples.shape, base.shape)
            if axis != 0:
                raise NotUnderstood
            return samples.like(shape)
        start = call.array(call.broadcast(start.shape, base.shape), promote(call, start, base))
    return geomspace(call, start, stop, num, endpoint, dtype, axis)


@op(under(NUMPY, "geomspace"))
def geomspace(
    call: Call,
    start: Array,
    stop: Array,
    num: Value = _SAMPLES,
    endpoint: object = True,
    dtype: DType | None = None,
    axis: int = 0,
) -> Array:
    shape = call.broadcast(start.shape, stop.shape)
    at = call.axis((1, *shape) if axis >= 0 else (*shape, 1), axis)
    common = DType(promote(call, start, stop).names)
    natural = promote_dtypes(call, common, default_float(call)) | (common & dtypes.INEXACT)
    return call.array((*shape[:at], length(call, num), *shape[at:]), chosen(call, dtype, natural))


@op("torch.eye")
def torch_eye(call: Call, n: Value, m: Value | None = None, *, dtype: DType | None = None) -> Array:
    return eye(call, n, m, 0, dtype)


@op(under(NUMPY, "eye tri"))
def eye(
    call: Call, N: Value, M: Value | None = None, k: object = 0, dtype: DType | None = None, order: object = None
) -> Array:
    rows = length(call, N)
    return call.array((rows, rows if M is None else length(call, M)), chosen(call, dtype, default_float(call)))


@op(under(NUMPY, "identity"))
def identity(call: Call, n: Value, dtype: DType | None = None) -> Array:
    return eye(call, n, None, 0, dtype)


@op("{numpy,torch}.frombuffer", "jax.numpy.frombuffer", "numpy.fromiter")
def from_stream(call: Call, source: object, dtype: DType | None = None, count: Size = -1, offset: object = 0) -> Array:
    return call.array((fresh() if count == -1 else count,), chosen(call, dtype, default_float(call)))


@op("numpy.memmap")
def mapped_file(
    call: Call,
    filename: object,
    dtype: DType | None = None,
    mode: object = None,
    offset: object = 0,
    shape: Shape | None = None,
) -> Array:
    return call.array((fresh(),) if shape is None else shape, chosen(call, dtype, dtypes.UINT8))


@op("torch.sparse_coo_tensor")
def sparse(
    call: Call, indices: Array, values: Array, size: Shape, *, dtype: DType | None = None, **options: object
) -> Array:
    return call.array(size, dtype or concrete(call, values.dtype))
