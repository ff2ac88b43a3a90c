"""Padding, resizing, sampling on a grid, and shuffling pixels and channels."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, List, Tuple, Unknown, Value, exact
from shapelsp.libraries.torch.layers import (
    TWINS,
    F,
    LayerSettings,
    axes,
    constant_of,
    last_axes,
    layer_class,
    per_axis,
    require_multiple,
    require_rank,
    size_of,
    spatial_rank,
)
from shapelsp.libraries.torch.pooling import scaled
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape, fixed_rank, is_ranked, runs_of
from shapelsp.shapes.sizes import Size, fresh

_PAD_MODES = {"Reflection": "reflect", "Replication": "replicate", "Circular": "circular"}
_RANK_OF_MODE = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}


@op(f"{F}.pad", "torch.constant_pad_nd")
def pad(call: Call, input: Array, pad: Value, mode: Value | None = None, value: object = None) -> Array:
    if (items := exact(call.items(pad))) is None:
        if not is_ranked(input.shape):
            return input.like(call.lost_shape())
        return input.like(tuple(fresh(Why.ARGUMENTS("the padding is not known")) for _ in input.shape))
    if len(items) % 2:
        call.fail(f"`pad` needs two amounts for each axis, but it is given {len(items)}")
    amounts = [size_of(call, item, "pad") for item in items]
    named = mode.value if isinstance(mode, Const) else None
    count = len(amounts) // 2
    if named in _PAD_MODES.values():
        require_rank(call, input.shape, count + 1, count + 2, what=f"its input, in mode `{named}` on {count} axes,")
    leading, padded = last_axes(call, input.shape, count)
    sizes = []
    for size, before, after in zip(reversed(padded), amounts[::2], amounts[1::2]):
        number = constant_of(call, size)
        for amount in (constant_of(call, before), constant_of(call, after)) if named in ("reflect", "circular") else ():
            if number is not None and amount is not None and amount > number - (named == "reflect"):
                call.fail(f"an axis of size {number} cannot be padded by {amount} in mode `{named}`")
        if (total := constant_of(call, size + before + after)) is not None and total < 0:
            call.fail(f"`pad` removes more than the {call.spell((size,))} elements of an axis")
        sizes.append(size + before + after)
    return input.like((*leading, *reversed(sizes)))


def _pad_layer(call: Call, input: Array, padding: Value) -> Array:
    return pad(call, input, padding, Const(_PAD_MODES.get(call.short_name.partition("Pad")[0])))


def _padding(settings: LayerSettings) -> dict[str, object]:
    given = settings.given.get("padding")
    is_spelt_out = isinstance(given, Tuple | List)
    return {"padding": given if is_spelt_out else settings.sizes("padding", 2 * spatial_rank(settings.call))}


layer_class("{Reflection,Replication,Circular,Zero,Constant}Pad{1d,2d,3d}", _pad_layer, "padding value", _padding)


@op(f"{F}.{{interpolate,upsample,upsample_nearest,upsample_bilinear}}")
def interpolate(
    call: Call,
    input: Array,
    size: Value | None = None,
    scale_factor: Value | None = None,
    mode: Value | None = None,
    *others: object,
    **options: object,
) -> Array:
    named = "bilinear" if "bilinear" in call.name.lower() else mode.value if isinstance(mode, Const) else None
    by_size = size is not None and not (scale_factor is not None and isinstance(size, Unknown))
    wanted = size if by_size else scale_factor
    ranks = [_RANK_OF_MODE[named]] if named in _RANK_OF_MODE else []
    if isinstance(wanted, Tuple | List) and exact(wanted.items):
        ranks.append(len(wanted.items))
    shape: Shape = input.shape
    for rank in ranks:
        shape = axes(call, shape, rank + 2)
    if not is_ranked(shape):
        return input.like((*(() if runs_of(shape[:2]) else shape[:2]), *call.lost_shape()))
    if named != "area":
        require_rank(call, shape, 3, 4, 5)
    spatial = per_axis(call, size, len(shape) - 2, "size") if by_size else scaled(call, shape[2:], scale_factor)
    return input.like((*shape[:2], *spatial))


layer_class("{Upsample,UpsamplingNearest2d,UpsamplingBilinear2d}", interpolate, "size scale_factor mode")


@op(f"{F}.grid_sample")
def grid_sample(call: Call, input: Array, grid: Array, *others: object, **options: object) -> Array:
    require_rank(call, input.shape, 4, 5)
    require_rank(call, grid.shape, 4, 5, what="its grid")
    known = [fixed_rank(shape) for shape in (input.shape, grid.shape) if is_ranked(shape)]
    if not known:
        raise call.inside(input.shape)
    batch, channels, *_ = axes(call, input.shape, known[0])
    grid_batch, *spatial, coordinates = axes(call, grid.shape, known[0], "its grid")
    call.equal(coordinates, len(spatial))
    return input.like((call.equal(grid_batch, batch), channels, *spatial))


@op(f"{F}.affine_grid")
def affine_grid(call: Call, theta: Array, size: Shape, align_corners: object = None) -> Array:
    batch, _, *spatial = call.ranked(size, 4, 5, what="`size`")
    call.same_shape(theta.shape, (batch, len(spatial), len(spatial) + 1))
    return theta.like((batch, *spatial, len(spatial)))


def _factor(call: Call, value: Value, name: str) -> Size:
    if (factor := size_of(call, value, name)) == 0:
        raise NotUnderstood
    return factor


@op(f"{TWINS}.pixel_shuffle")
def pixel_shuffle(call: Call, input: Array, upscale_factor: Value) -> Array:
    batch, (channels, height, width) = last_axes(call, input.shape, 3)
    factor = _factor(call, upscale_factor, "upscale_factor")
    require_multiple(call, channels, factor * factor, "the number of channels")
    return input.like((*batch, channels // (factor * factor), height * factor, width * factor))


@op(f"{TWINS}.pixel_unshuffle")
def pixel_unshuffle(call: Call, input: Array, downscale_factor: Value) -> Array:
    batch, (channels, height, width) = last_axes(call, input.shape, 3)
    factor = _factor(call, downscale_factor, "downscale_factor")
    require_multiple(call, height, factor, "the height")
    require_multiple(call, width, factor, "the width")
    return input.like((*batch, channels * factor * factor, height // factor, width // factor))


@op(f"{TWINS}.{{channel_shuffle,native_channel_shuffle}}")
def channel_shuffle(call: Call, input: Array, groups: Value) -> Array:
    if is_ranked(input.shape):
        call.trailing(input.shape, 3)
        require_multiple(call, input.shape[1], size_of(call, groups, "groups"), "the number of channels")
    return input.like()


layer_class("PixelShuffle", pixel_shuffle, "upscale_factor")
layer_class("PixelUnshuffle", pixel_unshuffle, "downscale_factor")
layer_class("ChannelShuffle", channel_shuffle, "groups")
