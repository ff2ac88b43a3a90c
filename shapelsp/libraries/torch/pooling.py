"""Pooling and unpooling."""

from __future__ import annotations

import math

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, Int, List, Tuple, Value, exact, is_none
from shapelsp.libraries.torch.convolution import last_sizes, windows
from shapelsp.libraries.torch.layers import F, constant_of, image, layer_class, per_axis, spatial_rank
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape
from shapelsp.shapes.sizes import Size, fresh


def _slid(
    call: Call,
    input: Array,
    kernel_size: Value,
    stride: Value | None,
    padding: Value | None,
    dilation: Value | None,
    ceil_mode: bool,
) -> Shape:
    rank = spatial_rank(call)
    batch, channels, spatial = image(call, input, rank)
    kernel = per_axis(call, kernel_size, rank, "kernel_size")
    steps = per_axis(call, stride, rank, "stride", kernel)
    margins = per_axis(call, padding, rank, "padding", (0,) * rank)
    spreads = per_axis(call, dilation, rank, "dilation", (1,) * rank)
    return (*batch, channels, *windows(call, spatial, kernel, steps, margins, spreads, ceil_mode))


def _maxima(call: Call, input: Array, shape: Shape, return_indices: bool) -> Array | tuple[Array, Array]:
    if return_indices or call.name.endswith("_with_indices"):
        return input.like(shape), call.array(shape, dtypes.INT64)
    return input.like(shape)


@op("{torch,torch.nn.functional}.max_pool{1d,2d,3d}", f"{F}.max_pool{{1d,2d,3d}}_with_indices")
def max_pool(
    call: Call,
    input: Array,
    kernel_size: Value,
    stride: Value | None = None,
    padding: Value | None = None,
    dilation: Value | None = None,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Array | tuple[Array, Array]:
    return _maxima(call, input, _slid(call, input, kernel_size, stride, padding, dilation, ceil_mode), return_indices)


@op(f"{F}.avg_pool{{1d,2d,3d}}", "torch.avg_pool1d")
def avg_pool(
    call: Call,
    input: Array,
    kernel_size: Value,
    stride: Value | None = None,
    padding: Value | None = None,
    ceil_mode: bool = False,
    count_include_pad: object = None,
    divisor_override: object = None,
) -> Array:
    return input.like(_slid(call, input, kernel_size, stride, padding, None, ceil_mode))


@op(f"{F}.lp_pool{{1d,2d,3d}}")
def lp_pool(
    call: Call,
    input: Array,
    norm_type: object,
    kernel_size: Value,
    stride: Value | None = None,
    ceil_mode: bool = False,
) -> Array:
    return avg_pool(call, input, kernel_size, stride, None, ceil_mode)


@op(f"{F}.adaptive_avg_pool{{1d,2d,3d}}", "torch.adaptive_avg_pool1d")
def adaptive_avg_pool(call: Call, input: Array, output_size: Value) -> Array:
    rank = spatial_rank(call)
    batch, channels, spatial = image(call, input, rank, any_rank="avg" in call.name.lower() and rank > 1)
    if isinstance(output_size, Tuple | List) and len(items := exact(output_size.items) or ()) == rank:
        output_size = Tuple(tuple(Int(size) if is_none(item) else item for item, size in zip(items, spatial)))
    return input.like((*batch, channels, *per_axis(call, output_size, rank, "output_size")))


@op(f"{F}.adaptive_max_pool{{1d,2d,3d}}{{,_with_indices}}")
def adaptive_max_pool(
    call: Call, input: Array, output_size: Value, return_indices: bool = False
) -> Array | tuple[Array, Array]:
    return _maxima(call, input, adaptive_avg_pool(call, input, output_size).shape, return_indices)


@op(f"{F}.fractional_max_pool{{2d,3d}}{{,_with_indices}}")
def fractional_max_pool(
    call: Call,
    input: Array,
    kernel_size: object,
    output_size: Value | None = None,
    output_ratio: Value | None = None,
    return_indices: bool = False,
    _random_samples: object = None,
) -> Array | tuple[Array, Array]:
    rank = spatial_rank(call)
    batch, channels, spatial = image(call, input, rank)
    if output_size is not None:
        spatial = per_axis(call, output_size, rank, "output_size")
    else:
        spatial = scaled(call, spatial, output_ratio)
    return _maxima(call, input, (*batch, channels, *spatial), return_indices)


def scaled(call: Call, spatial: tuple[Size, ...], factor: Value | None) -> tuple[Size, ...]:
    """Sizes times one factor, or one for each, rounded down."""
    factors = exact(factor.items) if isinstance(factor, Tuple | List) else (factor,) * len(spatial)
    if factors is None or len(factors) != len(spatial):
        factors = (None,) * len(spatial)
    return tuple(_times(call, size, each) for size, each in zip(spatial, factors))


def _times(call: Call, size: Size, factor: Value | None) -> Size:
    if isinstance(factor, Int):
        return size * factor.size
    if isinstance(factor, Const) and isinstance(factor.value, float) and math.isfinite(factor.value):
        if (number := constant_of(call, size)) is not None:
            return math.floor(number * factor.value)
        numerator, denominator = factor.value.as_integer_ratio()
        if denominator <= 64:  # the product is then exact
            return size * numerator // denominator
    return fresh(Why.ARGUMENTS("a scale factor is not known"))


@op(f"{F}.max_unpool{{1d,2d,3d}}")
def max_unpool(
    call: Call,
    input: Array,
    indices: Array,
    kernel_size: Value,
    stride: Value | None = None,
    padding: Value | None = None,
    output_size: Value | None = None,
) -> Array:
    rank = spatial_rank(call)
    call.require_dtype(indices, dtypes.INT64, "its indices")
    batch, channels, spatial = image(call, input.like(call.same_shape(indices.shape, input.shape)), rank)
    if output_size is not None:
        return input.like((*batch, channels, *last_sizes(call, output_size, rank)))
    kernel = per_axis(call, kernel_size, rank, "kernel_size")
    steps, margins = (
        per_axis(call, stride, rank, "stride", kernel),
        per_axis(call, padding, rank, "padding", (0,) * rank),
    )
    grown = [
        (size - 1) * step + width - 2 * margin for size, width, step, margin in zip(spatial, kernel, steps, margins)
    ]
    return input.like((*batch, channels, *grown))


def _unpool_layer(
    call: Call,
    input: Array,
    indices: Array,
    output_size: Value | None = None,
    *,
    kernel_size: Value,
    stride: Value | None = None,
    padding: Value | None = None,
) -> Array:
    return max_unpool(call, input, indices, kernel_size, stride, padding, output_size)


layer_class("MaxPool{1d,2d,3d}", max_pool, "kernel_size stride padding dilation return_indices ceil_mode")
layer_class("AvgPool{1d,2d,3d}", avg_pool, "kernel_size stride padding ceil_mode")
layer_class("LPPool{1d,2d,3d}", lp_pool, "norm_type kernel_size stride ceil_mode")
layer_class("AdaptiveAvgPool{1d,2d,3d}", adaptive_avg_pool, "output_size")
layer_class("AdaptiveMaxPool{1d,2d,3d}", adaptive_max_pool, "output_size return_indices")
layer_class("FractionalMaxPool{2d,3d}", fractional_max_pool, "kernel_size output_size output_ratio return_indices")
layer_class("MaxUnpool{1d,2d,3d}", _unpool_layer, "kernel_size stride padding")
