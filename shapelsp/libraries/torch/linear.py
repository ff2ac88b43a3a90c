"""Linear and embedding layers, and the layers that only rearrange axes."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, External, Int, Value
from shapelsp.libraries.torch.layers import (
    TWINS,
    Configured,
    F,
    LayerSettings,
    axes,
    last_axes,
    layer_class,
    past_batch,
    require_rank,
    size_of,
    weighted,
)
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import is_ranked
from shapelsp.shapes.sizes import Size, fresh

_INDEX = dtypes.INT32 | dtypes.INT64


@op(f"{F}.linear")
def linear(call: Call, input: Array, weight: Array, bias: Array | None = None) -> Array:
    require_rank(call, weight.shape, 1, 2, what="its weight")
    is_vector = is_ranked(weight.shape) and len(weight.shape) == 1
    *outputs, inputs = axes(call, weight.shape, 1 if is_vector else 2, "its weight")
    shape = input.shape
    if past_batch(call, shape, inputs):
        shape = (shape[0], *call.expose(shape[1:], -1))
    batch, (features,) = last_axes(call, shape, 1)
    call.equal(features, inputs)
    if bias is not None:
        call.broadcast_to(bias.shape, (*batch, *outputs))
    return call.array((*batch, *outputs), weighted(call, input, weight))


def linear_attributes(settings: LayerSettings, inputs: Size, outputs: Size) -> dict[str, object]:
    return {
        "in_features": inputs,
        "out_features": outputs,
        "weight": settings.parameter(outputs, inputs),
        "bias": settings.when("bias", settings.parameter(outputs)),
    }


def linear_layer(settings: LayerSettings, inputs: Size, outputs: Size) -> Value:
    """One that is a part of another layer."""
    return Configured("torch.nn.Linear", linear, linear_attributes(settings, inputs, outputs))


def _linear(settings: LayerSettings) -> dict[str, object]:
    return linear_attributes(settings, settings.size("in_features"), settings.size("out_features"))


layer_class("Linear", linear, "in_features out_features bias", _linear)
layer_class("LazyLinear", linear, "out_features bias", _linear)


@op(f"{TWINS}.bilinear")
def bilinear(call: Call, input1: Array, input2: Array, weight: Array, bias: Array | None = None) -> Array:
    outputs, *inputs = axes(call, weight.shape, 3, "its weight")
    (left, (first,)), (right, (second,)) = last_axes(call, input1.shape, 1), last_axes(call, input2.shape, 1)
    call.same_shape((first, second), tuple(inputs))
    if bias is not None:
        call.same_shape(bias.shape, (outputs,))
    return call.array((*call.same_shape(left, right), outputs), weighted(call, input1, weight))


def _bilinear(settings: LayerSettings) -> dict[str, object]:
    sizes = {name: settings.size(name) for name in ("out_features", "in1_features", "in2_features")}
    bias = settings.when("bias", settings.parameter(sizes["out_features"]))
    return {**sizes, "weight": settings.parameter(*sizes.values()), "bias": bias}


layer_class("Bilinear", bilinear, "in1_features in2_features out_features bias", _bilinear)


@op(f"{F}.embedding")
def embedding(call: Call, input: Array, weight: Array, *others: object, **options: object) -> Array:
    call.require_dtype(input, _INDEX, "its indices")
    return call.array((*input.shape, axes(call, weight.shape, 2, "its weight")[1]), weight.dtype)


@op("torch.embedding")
def embedding_by_weight(call: Call, weight: Array, indices: Array, *others: object, **options: object) -> Array:
    return embedding(call, indices, weight)


@op(f"{F}.embedding_bag")
def embedding_bag(
    call: Call,
    input: Array,
    weight: Array,
    offsets: Array | None = None,
    max_norm: object = None,
    norm_type: object = None,
    scale_grad_by_freq: object = None,
    mode: object = None,
    sparse: object = None,
    per_sample_weights: Array | None = None,
    include_last_offset: bool = False,
    padding_idx: object = None,
) -> Array:
    if input.dtype.within(dtypes.FLOAT) and weight.dtype.within(dtypes.INT64):  # an old order, which torch still takes
        input, weight = weight, input
    call.require_dtype(input, dtypes.INTEGER, "its indices")
    if per_sample_weights is not None:
        call.same_shape(per_sample_weights.shape, input.shape)
    if offsets is None:
        bags = axes(call, input.shape, 2, "its input, without offsets,")[0]
    elif is_ranked(offsets.shape):
        axes(call, input.shape, 1, "its input, with offsets,")
        bags = axes(call, offsets.shape, 1, "its offsets")[0] - include_last_offset
    else:
        bags = fresh(Why.ARGUMENTS("the offsets are not known"))
    return call.array((bags, axes(call, weight.shape, 2, "its weight")[1]), weight.dtype)


def _bags(
    call: Call,
    input: Array,
    offsets: Array | None = None,
    per_sample_weights: Array | None = None,
    *,
    weight: Array,
    include_last_offset: bool = False,
) -> Array:
    return embedding_bag(
        call, input, weight, offsets, per_sample_weights=per_sample_weights, include_last_offset=include_last_offset
    )


def _embedding(settings: LayerSettings) -> dict[str, object]:
    sizes = {name: settings.size(name) for name in ("num_embeddings", "embedding_dim")}
    return {**sizes, "weight": settings.parameter(*sizes.values())}


layer_class("Embedding", embedding, "num_embeddings embedding_dim padding_idx", _embedding)
layer_class(
    "EmbeddingBag",
    _bags,
    "num_embeddings embedding_dim max_norm norm_type scale_grad_by_freq mode sparse _weight include_last_offset",
    _embedding,
)


@op("torch.nn.{Embedding,EmbeddingBag}.from_pretrained")
def from_pretrained(call: Call, embeddings: Array, *others: object, **options: Value) -> Value:
    rows, columns = axes(call, embeddings.shape, 2, "its embeddings")
    return call.invoke(External(call.name.rpartition(".")[0]), Int(rows), Int(columns), **options)


@op(f"{F}.one_hot")
def one_hot(call: Call, input: Array, num_classes: Value | None = None) -> Array:
    call.require_dtype(input, dtypes.INT64)
    classes = -1 if num_classes is None else size_of(call, num_classes, "num_classes")
    return call.array((*input.shape, fresh() if classes == -1 else classes), dtypes.INT64)


def _identity(call: Call, input: Value) -> Value:
    return input


def _flatten(call: Call, input: Value, start_dim: Value | None = None, end_dim: Value | None = None) -> Value:
    return call.invoke(External("torch.flatten"), input, start_dim or Int(1), end_dim or Int(-1))


def _unflatten(call: Call, input: Value, dim: Value | None = None, unflattened_size: Value | None = None) -> Value:
    if dim is None or unflattened_size is None:
        raise NotUnderstood
    return call.invoke(External("torch.unflatten"), input, dim, unflattened_size)


layer_class("Identity", _identity)
layer_class("Flatten", _flatten, "start_dim end_dim")
layer_class("Unflatten", _unflatten, "dim unflattened_size")
