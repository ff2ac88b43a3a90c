"""The convolutions and pools of `equinox.nn`."""

from __future__ import annotations

from collections.abc import Callable

from shapelsp.infer.operations.coercion import NotUnderstood, to_bool, to_dtype, to_int, to_size
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import FALSE, NONE, Array, Int, Value
from shapelsp.libraries.equinox.layers import unbatched
from shapelsp.libraries.jax.layers import computed, generic, layer, named_layer, parameter_dtype, weights
from shapelsp.libraries.jax.windows import SAME_SIZE, Window, per_axis, slide, windows
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Size, ceildiv, floordiv, fresh

_CONVOLUTION = "in_channels out_channels kernel_size stride {} dilation groups use_bias padding_mode dtype"


def _bound(
    call: Call, names: str, positional: tuple[Value, ...], named: dict[str, Value]
) -> tuple[int, dict[str, Value]]:
    """The number of spatial axes, which is in the class's name or is passed, and the arguments by name."""
    given = dict(zip(names.split(), positional)) | named
    if call.name[-2].isdigit():
        return int(call.name[-2]), given
    if not 0 < (count := to_int(call, given.get("num_spatial_dims", NONE))) < 8:
        raise NotUnderstood
    return count, given


@op("equinox.nn.{Conv,ConvTranspose}{,1d,2d,3d}")
def convolution(call: Call, *positional: Value, **named: Value) -> Value:
    transposed, general = "Transpose" in call.name, not call.name[-2].isdigit()
    pads = "padding" if not transposed else "padding output_padding" if general else "output_padding padding"
    count, given = _bound(call, "num_spatial_dims " * general + _CONVOLUTION.format(pads), positional, named)
    inputs, outputs = (to_size(call, given.get(name, NONE)) for name in ("in_channels", "out_channels"))
    kernel = per_axis(call, given.get("kernel_size"), count)
    moves = windows(call, kernel, given.get("stride"), given.get("padding", 0), given.get("dilation"))
    extra = per_axis(call, given.get("output_padding"), count, 0)
    dtype = parameter_dtype(to_dtype(call, given.get("dtype", NONE)))

    def forward(call: Call, x: Array, *, key: object = None) -> Array:
        channels, *sizes = unbatched(call, x, count + 1)
        call.channels(channels, inputs)
        after = tuple(map(_spread, moves, sizes, extra)) if transposed else slide(call, tuple(sizes), moves)
        return computed(call, (outputs, *after), x, dtype)

    weight = weights((outputs, floordiv(inputs, to_size(call, given.get("groups", Int(1)))), *kernel), dtype)
    return layer(call, forward, weight=weight, in_channels=inputs, out_channels=outputs, kernel_size=kernel)


def _spread(window: Window, size: Size, extra: Size) -> Size:
    if window.pad in SAME_SIZE:
        return size * window.stride - extra
    if isinstance(window.pad, str) and window.pad != "VALID":
        return fresh(Why.ARGUMENTS("the padding of a layer is not known"))
    return (size - 1) * window.stride + window.reach + extra - (0 if isinstance(window.pad, str) else window.pad)


@generic("equinox.nn.{Conv,ConvTranspose}{1d,2d,3d}")
def some_convolution(name: str, size: Callable[[str], Size]) -> Value:
    inputs, outputs = size("in_channels"), size("out_channels")

    def forward(call: Call, x: Array, *, key: object = None) -> Array:
        channels, *sizes = unbatched(call, x, int(name[-2]) + 1)
        call.channels(channels, inputs)
        return computed(call, (outputs, *(fresh(Why.ARGUMENTS("a layer's settings are not known")) for _ in sizes)), x)

    return named_layer(name, forward, in_channels=inputs, out_channels=outputs)


@op("equinox.nn.{Avg,Max}Pool{1d,2d,3d}", "equinox.nn.Pool")
def pool(call: Call, *positional: Value, **named: Value) -> Value:
    lead = "init operation num_spatial_dims " * (call.short_name == "Pool")
    count, given = _bound(call, lead + "kernel_size stride padding use_ceil", positional, named)
    moves = windows(call, per_axis(call, given.get("kernel_size"), count), given.get("stride"), given.get("padding", 0))
    use_ceil = to_bool(call, given.get("use_ceil", FALSE))
    averages = "Avg" in call.name

    def forward(call: Call, x: Array, *, key: object = None) -> Array:
        channels, *sizes = unbatched(call, x, count + 1)
        after = tuple(map(_rounded_up, moves, sizes)) if use_ceil else slide(call, tuple(sizes), moves)
        return computed(call, (channels, *after), x) if averages else x.like((channels, *after))

    return layer(call, forward)


def _rounded_up(window: Window, size: Size) -> Size:
    if isinstance(window.pad, str):
        return fresh(Why.ARGUMENTS("the padding of a layer is not known"))
    return ceildiv(size + window.pad - window.reach, window.stride) + 1


@op("equinox.nn.Adaptive{Avg,Max}Pool{1d,2d,3d}")
def adaptive_pool(call: Call, target_shape: Value) -> Value:
    target = per_axis(call, target_shape, int(call.name[-2]))
    averages = "Avg" in call.name

    def forward(call: Call, x: Array, *, key: object = None) -> Array:
        shape = (unbatched(call, x, len(target) + 1)[0], *target)
        return computed(call, shape, x) if averages else x.like(shape)

    return layer(call, forward, target_shape=target)
