"""Convolutions, and folding and unfolding by sliding windows."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_value
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, Either, Int, List, Tuple, Value, exact
from shapelsp.libraries.torch.layers import (
    TWINS,
    F,
    LayerSettings,
    axes,
    constant_of,
    image,
    layer_class,
    past_batch,
    per_axis,
    require_multiple,
    size_of,
    spatial_rank,
    weighted,
)
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape, Sizes
from shapelsp.shapes.sizes import Size, ceildiv, floordiv, fresh, product, symbols_of


def windows(
    call: Call, spatial: Sizes, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil: bool = False
) -> Sizes:
    """How many times a kernel fits along each axis."""
    counts = []
    for size, width, step, margin, spread in zip(spatial, kernel, stride, padding, dilation):
        if step == 0:
            raise NotUnderstood
        reach = spread * (width - 1) + 1
        room = size + 2 * margin - reach
        count = (ceildiv(room, step) if ceil else room // step) + 1
        if ceil and not call.is_less(step + margin, reach + 1):  # a last window that starts in the padding is dropped
            overshoot = constant_of(call, (count - 1) * step - size - margin)
            count = fresh(Why.ARGUMENTS("`ceil_mode` is set")) if overshoot is None else count - (overshoot >= 0)
        if (number := constant_of(call, count)) is not None and number < 1:
            call.fail(
                f"`{call.short_name}` has a kernel that spans {call.spell((reach,))}, "
                f"but an axis has only {call.spell((size + 2 * margin,))} with its padding"
            )
        counts.append(_unless_lost(count, width, step, margin, spread))
    return tuple(counts)


def _unless_lost(size: Size, *settings: Size) -> Size:
    """One free size says as much as a formula of settings that are not known."""
    causes = [symbol.cause for setting in settings for symbol in symbols_of(setting) if symbol.cause]
    return fresh(min(causes)) if causes else size


def _ones(call: Call, value: Value | None, rank: int, name: str) -> Sizes:
    return per_axis(call, value, rank, name, (1,) * rank)


def _require_channels(call: Call, batch: Shape, actual: Size, expected: Size) -> None:
    """With no batch axis, a first axis that must be 1 is more likely the batch, with the channels forgotten."""
    (call.channels if batch else call.equal)(actual, expected)


def _zeros(call: Call, value: Value | None, rank: int, name: str) -> Sizes:
    return per_axis(call, value, rank, name, (0,) * rank)


@op(f"{TWINS}.conv{{1d,2d,3d}}")
def conv(
    call: Call,
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Value | None = None,
    padding: Value | None = None,
    dilation: Value | None = None,
    groups: Value | None = None,
) -> Array:
    rank = spatial_rank(call)
    outputs, inputs, *kernel = axes(call, weight.shape, rank + 2, "its weight")
    parts = size_of(call, groups or Int(1), "groups")
    if past_batch(call, input.shape, inputs * parts):
        input = input.like(call.ranked(input.shape, rank + 2))
    batch, channels, spatial = image(call, input, rank)
    _require_channels(call, batch, channels, inputs * parts)
    require_multiple(call, outputs, parts, "the number of output channels")
    if bias is not None:
        call.same_shape(bias.shape, (outputs,))
    named = padding.value if isinstance(padding, Const) else None
    if named != "same":
        margins = _zeros(call, None if named == "valid" else padding, rank, "padding")
        steps, spreads = _ones(call, stride, rank, "stride"), _ones(call, dilation, rank, "dilation")
        spatial = windows(call, spatial, tuple(kernel), steps, margins, spreads)
    return call.array((*batch, outputs, *spatial), weighted(call, input, weight))


@op(f"{TWINS}.conv_transpose{{1d,2d,3d}}")
def conv_transpose(
    call: Call,
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Value | None = None,
    padding: Value | None = None,
    output_padding: Value | None = None,
    groups: Value | None = None,
    dilation: Value | None = None,
) -> Array:
    rank = spatial_rank(call)
    inputs, outputs, *kernel = axes(call, weight.shape, rank + 2, "its weight")
    batch, channels, spatial = image(call, input, rank)
    _require_channels(call, batch, channels, inputs)
    outputs *= size_of(call, groups or Int(1), "groups")
    if bias is not None:
        call.same_shape(bias.shape, (outputs,))
    settings = zip(
        kernel,
        _ones(call, stride, rank, "stride"),
        _zeros(call, padding, rank, "padding"),
        _ones(call, dilation, rank, "dilation"),
        _zeros(call, output_padding, rank, "output_padding"),
    )
    grown = [
        _unless_lost(
            (size - 1) * step - 2 * margin + spread * (width - 1) + extra + 1, width, step, margin, spread, extra
        )
        for size, (width, step, margin, spread, extra) in zip(spatial, settings)
    ]
    return call.array((*batch, outputs, *grown), weighted(call, input, weight))


def _conv_layer(
    call: Call,
    input: Array,
    *,
    weight: Array,
    in_channels: Size,
    groups: Size,
    stride: Value,
    padding: Value,
    dilation: Value,
) -> Array:
    """With groups it goes by `in_channels`, which `in_channels // groups * groups` would only obscure."""
    outputs, inputs, *kernel = axes(call, weight.shape, spatial_rank(call) + 2, "its weight")
    whole = weight.like((outputs, inputs if groups == 1 else in_channels, *kernel))
    return conv(call, input, whole, None, stride, padding, dilation)


def _conv_transpose_layer(
    call: Call,
    input: Array,
    output_size: Value | None = None,
    *,
    weight: Array,
    out_channels: Size,
    groups: Size,
    stride: Value,
    padding: Value,
    output_padding: Value,
    dilation: Value,
) -> Array:
    rank = spatial_rank(call)
    inputs, outputs, *kernel = axes(call, weight.shape, rank + 2, "its weight")
    whole = weight.like((inputs, outputs if groups == 1 else out_channels, *kernel))
    result = conv_transpose(call, input, whole, None, stride, padding, output_padding, None, dilation)
    return result if output_size is None else result.like((*result.shape[:-rank], *last_sizes(call, output_size, rank)))


def last_sizes(call: Call, output_size: Value, rank: int) -> Sizes:
    """The spatial part of an `output_size` that may hold the batch and the channels too."""
    if isinstance(output_size, Tuple | List) and (items := exact(output_size.items[-rank:])) is not None:
        output_size = Tuple(items)
    return per_axis(call, output_size, rank, "output_size")


def _conv(settings: LayerSettings) -> dict[str, object]:
    call, rank = settings.call, spatial_rank(settings.call)
    inputs, outputs, groups = settings.size("in_channels"), settings.size("out_channels"), settings.size("groups", 1)
    require_multiple(call, inputs, groups, "`in_channels`")
    require_multiple(call, outputs, groups, "`out_channels`")
    if groups == 0:
        raise NotUnderstood
    kernel = settings.sizes("kernel_size", rank)
    first, second = (inputs, outputs) if "Transpose" in call.name else (outputs, inputs)
    padding = call.narrowed(settings.given.get("padding", Int(0)))
    return {
        "in_channels": inputs,
        "out_channels": outputs,
        "groups": groups,
        "kernel_size": kernel,
        "stride": settings.sizes("stride", rank),
        "dilation": settings.sizes("dilation", rank),
        "padding": padding if isinstance(padding, Const | Either) else to_value(settings.sizes("padding", rank, 0)),
        "output_padding": settings.sizes("output_padding", rank, 0),
        "weight": settings.parameter(first, floordiv(second, groups), *kernel),
        "bias": settings.when("bias", settings.parameter(outputs)),
    }


_PLAIN = "out_channels kernel_size stride padding dilation groups bias padding_mode"
_TRANSPOSED = "out_channels kernel_size stride padding output_padding groups bias dilation padding_mode"
layer_class("Conv{1d,2d,3d}", _conv_layer, f"in_channels {_PLAIN}", _conv)
layer_class("LazyConv{1d,2d,3d}", _conv_layer, _PLAIN, _conv)
layer_class("ConvTranspose{1d,2d,3d}", _conv_transpose_layer, f"in_channels {_TRANSPOSED}", _conv)
layer_class("LazyConvTranspose{1d,2d,3d}", _conv_transpose_layer, _TRANSPOSED, _conv)


@op(f"{TWINS}.conv_tbc")
def conv_tbc(call: Call, input: Array, weight: Array, bias: Array, pad: Size = 0) -> Array:
    time, batch, channels = axes(call, input.shape, 3)
    width, inputs, outputs = axes(call, weight.shape, 3, "its weight")
    call.equal(channels, inputs)
    call.same_shape(bias.shape, (outputs,))
    return input.like((time + 2 * pad - width + 1, batch, outputs))


def _blocks(
    call: Call, spatial: Sizes, kernel: Sizes, dilation: Value | None, padding: Value | None, stride: Value | None
) -> Size:
    steps, spreads = _ones(call, stride, 2, "stride"), _ones(call, dilation, 2, "dilation")
    return product(windows(call, spatial, kernel, steps, _zeros(call, padding, 2, "padding"), spreads))


@op(f"{F}.unfold")
def unfold(
    call: Call,
    input: Array,
    kernel_size: Value,
    dilation: Value | None = None,
    padding: Value | None = None,
    stride: Value | None = None,
) -> Array:
    batch, channels, spatial = image(call, input, 2)
    kernel = per_axis(call, kernel_size, 2, "kernel_size")
    return input.like((*batch, channels * product(kernel), _blocks(call, spatial, kernel, dilation, padding, stride)))


@op(f"{F}.fold")
def fold(
    call: Call,
    input: Array,
    output_size: Value,
    kernel_size: Value,
    dilation: Value | None = None,
    padding: Value | None = None,
    stride: Value | None = None,
) -> Array:
    batch, values, (blocks,) = image(call, input, 1)
    spatial, kernel = per_axis(call, output_size, 2, "output_size"), per_axis(call, kernel_size, 2, "kernel_size")
    require_multiple(call, values, product(kernel), "the axis before the last")
    call.equal(blocks, _blocks(call, spatial, kernel, dilation, padding, stride))
    return input.like((*batch, floordiv(values, product(kernel)), *spatial))


layer_class("Unfold", unfold, "kernel_size dilation padding stride")
layer_class("Fold", fold, "output_size kernel_size dilation padding stride")
