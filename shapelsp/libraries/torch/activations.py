"""Activations and dropout."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import to_dtype
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Int, Value
from shapelsp.libraries.arrays.promotion import to_inexact
from shapelsp.libraries.torch.layers import (
    TWINS,
    F,
    LayerSettings,
    constant_of,
    floats,
    layer_class,
    require_multiple,
    require_rank,
    spatial_rank,
)
from shapelsp.shapes.shape import Run, element_count, is_ranked, runs_of


@op(
    "{torch,torch.Tensor,torch.nn.functional}.{relu,relu_}",
    f"{F}.{{relu6,hardtanh,hardtanh_,dropout}}",
    f"{TWINS}.{{threshold,threshold_,alpha_dropout,feature_alpha_dropout}}",
    "torch.{dropout,dropout_,feature_dropout}",
)
def unchanged(call: Call, input: Array, *others: object, **options: object) -> Array:
    return input.like()


@op(
    f"{F}.{{elu,elu_,gelu,silu,mish,leaky_relu,leaky_relu_,logsigmoid,softplus,softshrink,hardsigmoid,hardswish}}",
    f"{TWINS}.{{celu,celu_,selu,selu_,rrelu,rrelu_,hardshrink}}",
    "torch.Tensor.hardshrink",
)
def of_floats(call: Call, input: Array, *others: object, **options: object) -> Array:
    return input.like(dtype=floats(call, input))


@op(f"{F}.{{sigmoid,tanh,softsign,tanhshrink}}")
def to_floats(call: Call, input: Array) -> Array:
    return input.like(dtype=to_inexact(call, input.dtype))


layer_class("{ReLU,ReLU6}", unchanged, "inplace")
layer_class("Hardtanh", unchanged, "min_val max_val inplace")
layer_class("Threshold", unchanged, "threshold value inplace")
layer_class("{Dropout,AlphaDropout,FeatureAlphaDropout}", unchanged, "p inplace")
layer_class("{GELU,SiLU,Mish,SELU,RReLU,LogSigmoid,Softshrink,Hardshrink,Hardsigmoid,Hardswish}", of_floats)
layer_class("{ELU,CELU}", of_floats, "alpha inplace")
layer_class("LeakyReLU", of_floats, "negative_slope inplace")
layer_class("Softplus", of_floats, "beta threshold")
layer_class("{Sigmoid,Tanh,Softsign,Tanhshrink}", to_floats)


@op(f"{F}.dropout{{1d,2d,3d}}")
def drop_channels(call: Call, input: Array, *others: object, **options: object) -> Array:
    if spatial_rank(call) == 1:  # the others only warn
        require_rank(call, input.shape, 2, 3)
    return input.like()


layer_class("Dropout{1d,2d,3d}", drop_channels, "p inplace")


@op(f"{F}.{{softmax,softmin,log_softmax}}")
def softmax(
    call: Call, input: Array, dim: Value | None = None, _stacklevel: object = None, dtype: Value | None = None
) -> Array:
    check_axis(call, input, dim)
    return input.like(dtype=floats(call, input.like(dtype=to_dtype(call, dtype)) if dtype else input))


@op(f"{F}.gumbel_softmax")
def gumbel_softmax(
    call: Call, logits: Array, tau: object = None, hard: object = None, eps: object = None, dim: Value | None = None
) -> Array:
    return softmax(call, logits, dim)


def check_axis(call: Call, input: Array, dim: Value | None) -> None:
    """For an operation that keeps its shape, so that its result is known whichever the axis."""
    if isinstance(dim, Int) and is_ranked(input.shape) and (axis := constant_of(call, dim.size)) is not None:
        call.expose(input.shape or (1,), axis)


def _softmax2d(call: Call, input: Array) -> Array:
    require_rank(call, input.shape, 3, 4)
    return of_floats(call, input)


layer_class("{Softmax,Softmin,LogSoftmax}", softmax, "dim")
layer_class("Softmax2d", _softmax2d)


@op(f"{F}.glu")
def glu(call: Call, input: Array, dim: int = -1) -> Array:
    shape = call.expose(input.shape, dim)
    at, size = call.axis(shape, dim), call.size(shape, dim)
    require_multiple(call, size, 2, f"axis {dim}")
    return call.array((*shape[:at], size // 2, *shape[at + 1 :]), floats(call, input))


layer_class("GLU", glu, "dim")


@op("{torch,torch.nn.functional,torch.Tensor}.prelu")
def prelu(call: Call, input: Array, weight: Array) -> Array:
    require_rank(call, weight.shape, 0, 1, what="its weight")
    if is_ranked(weight.shape) and not runs_of(input.shape[:2]):
        channels = input.shape[1] if len(input.shape) > 1 else 1
        assert not isinstance(channels, Run)
        call.broadcast_to((element_count(weight.shape),), (channels,))
    return of_floats(call, input)


def _prelu(settings: LayerSettings) -> dict[str, object]:
    count = settings.size("num_parameters", 1)
    return {"num_parameters": count, "weight": settings.parameter(count)}


layer_class("PReLU", prelu, "num_parameters init", _prelu)
