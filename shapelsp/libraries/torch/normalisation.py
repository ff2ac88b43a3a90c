"""Normalisation layers. Each gives the shape that it takes."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_shape
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import NONE, Array, Either, Int, Value, shape_value
from shapelsp.libraries.torch.activations import check_axis
from shapelsp.libraries.torch.layers import (
    TWINS,
    F,
    LayerSettings,
    floats,
    last_axes,
    layer_class,
    require_multiple,
    require_rank,
    size_of,
    spatial_rank,
)
from shapelsp.shapes.shape import Shape, element_count, is_ranked, runs_of
from shapelsp.shapes.sizes import Size, fresh


@op(f"{TWINS}.{{layer_norm,rms_norm}}")
def layer_norm(
    call: Call, input: Array, normalized_shape: Value, weight: Array | None = None, *others: Value, **options: Value
) -> Array:
    wanted = _normalized(call, normalized_shape)
    bias = options.get("bias") or (others[0] if others and call.short_name == "layer_norm" else None)
    for each in (weight, bias):
        if isinstance(each, Array):
            wanted = call.same_shape(each.shape, wanted)
    return _over_last_axes(call, input, wanted)


def _over_last_axes(call: Call, input: Array, normalized_shape: Shape) -> Array:
    if not is_ranked(normalized_shape):
        return input.like(dtype=floats(call, input))
    batch, last = last_axes(call, input.shape, len(normalized_shape))
    shape = (*batch, *call.same_shape(last, normalized_shape))
    return call.array(
        input.shape if runs_of(input.shape[-len(last) :]) and len(input.shape) > 1 else shape, floats(call, input)
    )


def _normalized(call: Call, value: Value) -> Shape:
    try:
        return call.lost_shape() if isinstance(call.narrowed(value), Either) else to_shape(call, value)
    except NotUnderstood:
        return call.lost_shape()


def _layer_norm(settings: LayerSettings) -> dict[str, object]:
    shape = _normalized(settings.call, settings.given.get("normalized_shape", NONE))
    weight = settings.when("elementwise_affine", settings.parameter_of(shape))
    return {"normalized_shape": shape_value(shape), "weight": weight, "bias": settings.when("bias", weight)}


layer_class("{LayerNorm,RMSNorm}", _over_last_axes, "normalized_shape eps elementwise_affine bias", _layer_norm)


def _channels(call: Call, input: Array) -> Size:
    """Axis 1."""
    if is_ranked(input.shape):
        call.trailing(input.shape, 2)
    return fresh() if runs_of(input.shape[:2]) else call.size(input.shape, 1)


@op(f"{F}.{{batch_norm,instance_norm}}")
def batch_norm(
    call: Call,
    input: Array,
    running_mean: Value | None = None,
    running_var: Value | None = None,
    weight: Value | None = None,
    bias: Value | None = None,
    *others: object,
    **options: object,
) -> Array:
    channels = _channels(call, input)
    for each in (running_mean, running_var, weight, bias):
        if isinstance(each, Array) and is_ranked(each.shape):
            call.channels(channels, element_count(each.shape))
    return input.like(dtype=floats(call, input))


op("torch.{batch_norm,instance_norm}")(batch_norm)


def _batch_norm(call: Call, input: Array, checked_features: Size) -> Array:
    if call.short_name != "SyncBatchNorm":
        rank = spatial_rank(call)
        require_rank(call, input.shape, *((2, 3) if rank == 1 else (rank + 2,)))
        if rank > 1 and runs_of(input.shape[:2]) and not runs_of(input.shape[-rank - 1 :]):
            call.channels(call.size(input.shape, -rank - 1), checked_features)
    call.channels(_channels(call, input), checked_features)
    return input.like(dtype=floats(call, input))


def _instance_norm(call: Call, input: Array, checked_features: Size) -> Array:
    rank = spatial_rank(call)
    require_rank(call, input.shape, rank + 1, rank + 2)
    if not runs_of(input.shape[-rank - 1 :]):
        call.channels(call.size(input.shape, -rank - 1), checked_features)
    return input.like(dtype=floats(call, input))


def _statistics(settings: LayerSettings) -> dict[str, object]:
    features = settings.size("num_features")
    default = "InstanceNorm" not in settings.call.name or "Lazy" in settings.call.name
    weight = settings.when("affine", settings.parameter(features), default)
    running = settings.when("track_running_stats", settings.parameter(features), default)
    # A layer that holds nothing for each channel takes any number of them.
    is_held = isinstance(weight, Array) or isinstance(running, Array)
    return {
        "num_features": features,
        "checked_features": features if is_held else fresh(),
        "weight": weight,
        "bias": settings.when("bias", weight),
        "running_mean": running,
        "running_var": running,
    }


_OPTIONS = "eps momentum affine track_running_stats"
layer_class("{BatchNorm{1d,2d,3d},SyncBatchNorm}", _batch_norm, f"num_features {_OPTIONS}", _statistics)
layer_class("LazyBatchNorm{1d,2d,3d}", _batch_norm, _OPTIONS, _statistics)
layer_class("InstanceNorm{1d,2d,3d}", _instance_norm, f"num_features {_OPTIONS}", _statistics)
layer_class("LazyInstanceNorm{1d,2d,3d}", _instance_norm, _OPTIONS, _statistics)


@op(f"{TWINS}.group_norm")
def group_norm(
    call: Call, input: Array, num_groups: Value, weight: Value | None = None, bias: Value | None = None, eps: object = 0
) -> Array:
    result = batch_norm(call, input, weight=weight, bias=bias)
    require_multiple(call, _channels(call, input), size_of(call, num_groups, "num_groups"), "the number of channels")
    return result


def _group_norm(settings: LayerSettings) -> dict[str, object]:
    groups, channels = settings.size("num_groups"), settings.size("num_channels")
    require_multiple(settings.call, channels, groups, "the number of channels")
    weight = settings.when("affine", settings.parameter(channels))
    return {"num_groups": groups, "num_channels": channels, "weight": weight, "bias": settings.when("bias", weight)}


layer_class("GroupNorm", group_norm, "num_groups num_channels eps affine", _group_norm)


@op(f"{F}.local_response_norm")
def local_response_norm(call: Call, input: Array, *others: object, **options: object) -> Array:
    if is_ranked(input.shape):
        call.trailing(input.shape, 3)
    return input.like()


layer_class("{LocalResponseNorm,CrossMapLRN2d}", local_response_norm, "size alpha beta k")


@op(f"{F}.normalize")
def normalize(call: Call, input: Array, p: object = 2, dim: Value | None = None, eps: object = None) -> Array:
    check_axis(call, input, dim or Int(1))
    return input.like(dtype=floats(call, input))
