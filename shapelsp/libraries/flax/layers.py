"""The layers of Flax, with features last. Those of nnx are told their input sizes, and those of linen infer them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from shapelsp.infer.operations.coercion import Ints, NotUnderstood, to_dtype, to_sizes
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Const,
    Dict,
    Item,
    List,
    Many,
    Native,
    Tuple,
    Value,
    element_of,
)
from shapelsp.libraries.arrays.positions import check_axes
from shapelsp.libraries.flax.linen import Inferred
from shapelsp.libraries.jax.layers import computed, generic, layer, named_layer, parameter_dtype, weights
from shapelsp.libraries.jax.nn import require_multiple
from shapelsp.libraries.jax.windows import SAME_SIZE, slide, windows
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.torch.modules import Sequential
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Run, Shape, Sizes, is_ranked
from shapelsp.shapes.sizes import Size, fresh

Inputs: TypeAlias = Callable[[Call, Shape], object]  # checks the sizes that a layer's parameters depend on


def declared(*sizes: Size) -> Inputs:
    return lambda call, found: call.same_shape(found, sizes)


def _dtype(call: Call, options: dict[str, Value]) -> DType:
    return parameter_dtype(*(to_dtype(call, options[name]) for name in ("dtype", "param_dtype") if name in options))


def _dense(name: str, check: Inputs, outputs: Shape, axes: Ints, dtype: DType, **attributes: object) -> Layer:
    def forward(call: Call, inputs: Array) -> Array:
        shape = call.expose(inputs.shape, *axes)
        taken = sorted(call.axis(shape, axis) for axis in axes)
        check(call, tuple(shape[at] for at in taken))
        return computed(call, (*(axis for at, axis in enumerate(shape) if at not in taken), *outputs), inputs, dtype)

    return named_layer(name, forward, **attributes)


@op("flax.linen.Dense")
def dense(call: Call, features: Size, *others: object, **options: Value) -> Value:
    return _dense(call.name, Inferred(), (features,), (-1,), _dtype(call, options), features=features)


@op("flax.linen.DenseGeneral")
def dense_general(call: Call, features: Shape, axis: Ints = (-1,), batch_dims: Ints = (), **options: Value) -> Value:
    return _dense(call.name, Inferred(), features, axis, _dtype(call, options))


def _linear(name: str, inputs: Size, outputs: Size, dtype: DType = dtypes.FLOAT) -> Layer:
    sizes = {"in_features": inputs, "out_features": outputs}
    return _dense(name, declared(inputs), (outputs,), (-1,), dtype, kernel=weights((inputs, outputs), dtype), **sizes)


@op("flax.nnx.{Linear,LoRALinear}")
def linear(call: Call, in_features: Size, out_features: Size, **options: Value) -> Value:
    made = _linear(call.name, in_features, out_features, dtype := _dtype(call, options))
    if "use_bias" not in options:
        made.attributes["bias"] = weights((out_features,), dtype)
    return made


@op("flax.nnx.LoRA")
def low_rank(call: Call, in_features: Size, lora_rank: object, out_features: Size, **options: Value) -> Value:
    return _dense(call.name, declared(in_features), (out_features,), (-1,), _dtype(call, options))


@op("flax.nnx.LinearGeneral")
def linear_general(call: Call, in_features: Sizes, out_features: Shape, axis: Ints = (-1,), **options: Value) -> Value:
    return _dense(call.name, declared(*in_features), out_features, axis, _dtype(call, options))


@generic("flax.{nnx.Linear,linen.Dense}")
def some_dense(name: str, size: Callable[[str], Size]) -> Value:
    return _linear(name, size("in_features"), size("out_features" if "nnx" in name else "features"))


def _table(name: str, count: Size, features: Size, dtype: DType = dtypes.FLOAT) -> Layer:
    def forward(call: Call, inputs: Array) -> Array:
        call.require_dtype(inputs, dtypes.INTEGER)
        return call.array((*inputs.shape, features), dtype)

    def attend(call: Call, query: Array) -> Array:
        batch, (size,) = call.trailing(query.shape, 1)
        call.equal(size, features)
        return computed(call, (*batch, count), query, dtype)

    parts = {"embedding": weights((count, features), dtype), "attend": Layer(f"{name}.attend", attend)}
    return named_layer(name, forward, num_embeddings=count, features=features, **parts)


@op("flax.{linen,nnx}.Embed")
def embed(call: Call, num_embeddings: Size, features: Size, *others: object, **options: Value) -> Value:
    return _table(call.name, num_embeddings, features, _dtype(call, options))


@generic("flax.{linen,nnx}.Embed")
def some_embed(name: str, size: Callable[[str], Size]) -> Value:
    return _table(name, size("num_embeddings"), size("features"))


def _convolution(call: Call, check: Inputs, features: Size, kernel_size: Value, options: dict[str, Value]) -> Layer:
    transposed, dtype = "Transpose" in call.name, _dtype(call, options)
    strides, padding = options.get("strides"), options.get("padding", Const("SAME"))
    dilations = options.get("kernel_dilation"), options.get("input_dilation")
    try:
        kernel: Sizes | None = to_sizes(call, kernel_size)
    except NotUnderstood:
        kernel = None
    moves = windows(call, kernel or (fresh(),), strides, padding, *dilations)
    keeps_sizes = all(move.pad in SAME_SIZE and move.stride == 1 == move.input_dilation for move in moves)

    def forward(call: Call, inputs: Array) -> Array:
        count = 0 if kernel is None or (keeps_sizes and not is_ranked(inputs.shape)) else len(kernel)
        batch, (*sizes, channels) = call.trailing(inputs.shape, count + 1)
        check(call, (channels,))
        if kernel is None and not keeps_sizes:
            cause = Why.NOT_CONSTANT("the size of a kernel is not known")
            batch = tuple(Run(cause=cause) if isinstance(axis, Run) else fresh(cause) for axis in batch)
        after = [(move.transposed if transposed else move.slid)(call, size) for move, size in zip(moves, sizes)]
        return computed(call, (*batch, *after, features), inputs, dtype)

    return layer(call, forward, features=features, out_features=features)


@op("flax.linen.{Conv,ConvLocal,ConvTranspose}")
def convolution(call: Call, features: Size, kernel_size: Value, *others: Value, **options: Value) -> Value:
    names = ("strides", "padding", *(() if "Transpose" in call.name else ("input_dilation",)), "kernel_dilation")
    return _convolution(call, Inferred(), features, kernel_size, dict(zip(names, others)) | options)


@op("flax.nnx.{Conv,ConvTranspose}")
def sized_convolution(
    call: Call, in_features: Size, out_features: Size, kernel_size: Value, strides: Value = NONE, **options: Value
) -> Value:
    def check(call: Call, found: Shape) -> Size:
        return call.channels(call.size(found, 0), in_features)

    return _convolution(call, check, out_features, kernel_size, options | {"strides": strides})


@op("flax.{linen,nnx}.{avg_pool,max_pool}", "flax.nnx.min_pool")
def pool(
    call: Call,
    inputs: Array,
    window_shape: Sizes,
    strides: Value | None = None,
    padding: Value | None = None,
    count_include_pad: object = True,
) -> Array:
    batch, (*sizes, channels) = call.trailing(inputs.shape, len(window_shape) + 1)
    after = slide(call, tuple(sizes), windows(call, window_shape, strides, padding or 0))
    shape = (*batch, *after, channels)
    return computed(call, shape, inputs) if call.short_name == "avg_pool" else inputs.like(shape)


def _norm(call: Call, check: Inputs, options: dict[str, Value], groups: Size | None = None) -> Layer:
    axis, dtype = options.get("axis") or options.get("feature_axes"), _dtype(call, options)
    has_parameters = call.short_name == "BatchNorm" or "use_scale" not in options

    def forward(call: Call, x: Array, flag: object = None, **options: object) -> Array:
        check_axes(call, x.shape, axis)
        if axis is None and x.shape and not isinstance(features := x.shape[-1], Run):
            if has_parameters:
                check(call, (features,))
            if groups is not None:
                require_multiple(call, features, groups, "its features")
        return computed(call, x.shape, x, dtype)

    return layer(call, forward)


@op("flax.linen.{LayerNorm,RMSNorm,BatchNorm,InstanceNorm}")
def norm(call: Call, first: object = None, **options: Value) -> Value:
    return _norm(call, Inferred(), options)


@op("flax.linen.GroupNorm")
def group_norm(call: Call, num_groups: Size | None = 32, **options: Value) -> Value:
    return _norm(call, Inferred(), options, num_groups)


@op("flax.nnx.{LayerNorm,RMSNorm,BatchNorm,InstanceNorm}")
def sized_norm(call: Call, num_features: Size, **options: Value) -> Value:
    return _norm(call, declared(num_features), options)


@op("flax.nnx.GroupNorm")
def sized_group_norm(call: Call, num_features: Size, num_groups: Size | None = 32, **options: Value) -> Value:
    if num_groups is not None:
        require_multiple(call, num_features, num_groups, "its features")
    return _norm(call, declared(num_features), options)


def _same_shape(call: Call, inputs: Array, *flags: object, **options: object) -> Array:
    return inputs.like(dtype=inputs.dtype if inputs.dtype.within(dtypes.INEXACT) else inputs.dtype | dtypes.FLOAT)


@op("flax.{linen,nnx}.{Dropout,PReLU}")
def elementwise(call: Call, *settings: object, **options: object) -> Value:
    return layer(call, _same_shape)


@generic("flax.{linen,nnx}.{Dropout,LayerNorm,RMSNorm,BatchNorm,GroupNorm}")
def some_elementwise(name: str, size: Callable[[str], Size]) -> Value:
    return named_layer(name, _same_shape)


class _Spreading(Native):
    """A later layer of a `Sequential`, whose arguments may be a tuple or dict that the one before it returned."""

    def __init__(self, inner: Value) -> None:
        self.inner = inner

    def call(self, call: Call, arguments: Arguments) -> Value:
        given = call.narrowed(element_of(arguments.positional[0]))
        if isinstance(given, Dict):
            return call.unknown(Why.ARGUMENTS("a layer returns a dict"))
        return call.invoke(self.inner, *(given.items if isinstance(given, Tuple) else (given,)))


class _Sequential(Sequential):
    def call(self, call: Call, arguments: Arguments) -> Value | None:
        items = call.items(self.held)
        if items and isinstance(first := items[0], Value):
            items, arguments = items[1:], Arguments((call.invoke_with(first, arguments),))
        rest = [
            Many(_Spreading(each.element), each.count) if isinstance(each, Many) else _Spreading(each) for each in items
        ]
        return Sequential(self.name, List(rest)).call(call, arguments)

    def attribute(self, call: Call, name: str) -> Value | None:
        return self.held if name == "layers" else super().attribute(call, name)


@op("flax.linen.Sequential")
def sequential(call: Call, layers: Value) -> Value:
    return _Sequential(call.name, List(call.items(layers)), "flax.linen.Module")


@op("flax.nnx.Sequential")
def listed_sequential(call: Call, *layers: Item) -> Value:
    return _Sequential(call.name, List(layers), "flax.nnx.Module")
