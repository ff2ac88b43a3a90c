"""`equinox.nn`. Its layers take one example, with channels first; a batch needs `jax.vmap`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_dtype, to_size
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Arguments, Array, Const, Int, List, Value, key_of, shape_value
from shapelsp.libraries.arrays.operators import matmul
from shapelsp.libraries.arrays.promotion import to_inexact
from shapelsp.libraries.jax.layers import computed, generic, layer, named_layer, parameter_dtype, weights
from shapelsp.libraries.jax.nn import require_multiple
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.torch.modules import Sequential
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Run, Shape, Sizes, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, product

_UNBATCHED = "Equinox layers take one example: map over a batch with `jax.vmap`"


def unbatched(call: Call, x: Array, rank: int, what: str = "its input") -> Sizes:
    call.help = _UNBATCHED if fixed_rank(x.shape) > rank else None
    return call.ranked(x.shape, rank, what=what)


def _features(call: Call, value: Value) -> Sizes:
    return () if key_of(value) == "scalar" else (to_size(call, value),)


def _affine(name: str, inputs: Sizes, outputs: Sizes, use_bias: bool, dtype: DType) -> Layer:
    weight = weights((product(outputs), product(inputs)), dtype)

    def forward(call: Call, x: Array, *, key: object = None) -> Array:
        if inputs and outputs and fixed_rank(x.shape) > 1:  # it is `weight @ x + bias`, which a matrix may survive
            call.help = _UNBATCHED
            call.equal(call.size(x.shape, -2), inputs[0])
            shape = matmul(call, weight, x).shape
            call.help = _UNBATCHED
            return computed(call, call.broadcast(shape, outputs if use_bias else ()), x, dtype)
        call.same_shape(unbatched(call, x, len(inputs)), inputs)
        return computed(call, outputs, x, dtype)

    sizes = {"in_features": inputs[0] if inputs else "scalar", "out_features": outputs[0] if outputs else "scalar"}
    return named_layer(name, forward, weight=weight, bias=weight.like(weight.shape[:1]) if use_bias else None, **sizes)


@op("equinox.nn.Linear")
def linear(
    call: Call,
    in_features: Value,
    out_features: Value,
    use_bias: Value | None = None,
    dtype: DType | None = None,
    *,
    key: object = None,
) -> Value:
    inputs, outputs = _features(call, in_features), _features(call, out_features)
    made = _affine(call.name, inputs, outputs, use_bias is None or call.truth(use_bias) is True, parameter_dtype(dtype))
    if use_bias is not None and not isinstance(use_bias, Const):
        made.attributes.pop("bias")
    return made


@op("equinox.nn.MLP")
def mlp(call: Call, in_size: Value, out_size: Value, *others: object, **options: Value) -> Value:
    inputs, outputs = _features(call, in_size), _features(call, out_size)
    dtype = parameter_dtype(to_dtype(call, options["dtype"]) if "dtype" in options else None)
    biased = "use_bias" not in options and len(others) < 5

    def forward(call: Call, x: Array, *, key: object = None) -> Array:
        if not biased and fixed_rank(x.shape) > 1:
            raise NotUnderstood
        call.same_shape(unbatched(call, x, len(inputs)), inputs)
        return computed(call, outputs, x, dtype)

    return layer(call, forward, in_size=in_size, out_size=out_size)


@generic("equinox.nn.{Linear,MLP}")
def some_affine(name: str, size: Callable[[str], Size]) -> Value:
    inputs = size("in_features" if name.endswith("Linear") else "in_size")

    def forward(call: Call, x: Array, *, key: object = None) -> Array:
        if x.shape != ():
            call.equal(unbatched(call, x, 1)[0], inputs)
        return computed(call, (Run(),), x)  # a vector, or with "scalar" no axis at all

    return named_layer(name, forward)


def _table(name: str, weight: Array, count: Size, size: Size) -> Value:
    def forward(call: Call, x: Array, *, key: object = None) -> Array:
        unbatched(call, x, 0, "its index")
        call.require_dtype(x, dtypes.INTEGER | dtypes.BOOL, "its index")
        return call.array((size,), weight.dtype)

    return named_layer(name, forward, weight=weight, num_embeddings=count, embedding_size=size)


@op("equinox.nn.Embedding")
def embedding(
    call: Call,
    num_embeddings: Size | None = None,
    embedding_size: Size | None = None,
    weight: Array | None = None,
    dtype: DType | None = None,
    *,
    key: object = None,
) -> Value:
    if weight is None:
        if num_embeddings is None or embedding_size is None:
            raise NotUnderstood
        weight = weights((num_embeddings, embedding_size), parameter_dtype(dtype))
    count, size = call.ranked(weight.shape, 2, what="its weight")
    return _table(call.name, weight, count, size)


@generic("equinox.nn.Embedding")
def some_embedding(name: str, size: Callable[[str], Size]) -> Value:
    count, width = size("num_embeddings"), size("embedding_size")
    return _table(name, weights((count, width)), count, width)


def _with_state(result: Array, state: object) -> object:
    return result if state is None else (result, state)


@op("equinox.nn.{LayerNorm,RMSNorm}")
def layer_norm(call: Call, shape: Shape, *others: object, **options: object) -> Value:
    def forward(call: Call, x: Array, state: object = None, *, key: object = None) -> object:
        call.help = _UNBATCHED if is_ranked(shape) and fixed_rank(x.shape) > len(shape) else None
        return _with_state(x.like(call.same_shape(x.shape, shape)), state)

    return layer(call, forward, shape=shape_value(shape))


@op("equinox.nn.GroupNorm")
def group_norm(call: Call, groups: Size, channels: Size | None = None, *others: object, **options: object) -> Value:
    if channels is not None:
        require_multiple(call, channels, groups, "its channels")
    checked = channels if len(others) < 2 and "channelwise_affine" not in options else None

    def forward(call: Call, x: Array, state: object = None, *, key: object = None) -> object:
        require_multiple(call, call.size(x.shape, 0), groups, "its channels")
        if checked is not None:
            call.broadcast_to((checked,), (call.size(x.shape, 0),))
        return _with_state(x.like(), state)

    return layer(call, forward, groups=groups, channels=channels)


@op("equinox.nn.BatchNorm")
def batch_norm(call: Call, input_size: Size, *others: object, **options: object) -> Value:
    def forward(call: Call, x: Array, state: object, **options: object) -> object:
        call.equal(call.size(x.shape, 0), input_size)
        return x.like(dtype=to_inexact(call, x.dtype) | dtypes.FLOAT), state

    return layer(call, forward, input_size=input_size)


def _unchanged(call: Call, x: object, **options: object) -> object:
    return x


@op("equinox.nn.{Dropout,Identity}")
def identity(call: Call, *settings: object, **options: object) -> Value:
    return layer(call, _unchanged)


@generic("equinox.nn.{Dropout,Identity,LayerNorm,RMSNorm,GroupNorm,RotaryPositionalEmbedding}")
def some_identity(name: str, size: Callable[[str], Size]) -> Value:
    def forward(call: Call, x: object, *, key: object = None, inference: object = None) -> object:
        return x

    return named_layer(name, forward)


@op("equinox.nn.PReLU")
def prelu(call: Call, init_alpha: Array | None = None) -> Value:
    def forward(call: Call, x: Array) -> Array:
        return computed(call, call.broadcast(x.shape, init_alpha.shape if init_alpha else ()), x)

    return layer(call, forward)


@op("equinox.nn.RotaryPositionalEmbedding")
def rotary(call: Call, embedding_size: Size, theta: object = None, dtype: object = None) -> Value:
    def forward(call: Call, x: Array, *, key: object = None) -> Array:
        length, size = unbatched(call, x, 2)
        return computed(call, (length, call.equal(size, embedding_size)), x)

    return layer(call, forward, embedding_size=embedding_size)


def _cell(name: str, input_size: Size, hidden_size: Size) -> Value:
    def forward(call: Call, input: Array, hidden: Value, *, key: object = None) -> object:
        is_lstm = name.endswith("LSTMCell")
        call.equal(unbatched(call, input, 1)[0], input_size)
        state = call.subscript(hidden, Int(0)) if is_lstm else hidden
        call.equal(unbatched(call, to_array(call, state), 1, "its hidden state")[0], hidden_size)
        result = computed(call, (hidden_size,), input)
        return (result, result.like()) if is_lstm else result

    return named_layer(name, forward, input_size=input_size, hidden_size=hidden_size)


@op("equinox.nn.{GRUCell,LSTMCell}")
def cell(call: Call, input_size: Size, hidden_size: Size, *others: object, **options: object) -> Value:
    return _cell(call.name, input_size, hidden_size)


@generic("equinox.nn.{GRUCell,LSTMCell}")
def some_cell(name: str, size: Callable[[str], Size]) -> Value:
    return _cell(name, size("input_size"), size("hidden_size"))


def _attention(name: str, num_heads: Size, *sizes: Size) -> Value:
    def forward(
        call: Call, query: Array, key_: Array, value: Array, mask: Array | None = None, **options: object
    ) -> Array:
        shapes = [unbatched(call, each, 2) for each in (query, key_, value)]
        for (_, size), wanted in zip(shapes, sizes):
            call.equal(size, wanted)
        lengths = shapes[0][0], call.equal(shapes[1][0], shapes[2][0])
        if mask is not None and is_ranked(mask.shape):
            call.same_shape(mask.shape, (num_heads, *lengths) if len(mask.shape) == 3 else lengths)
        return computed(call, (lengths[0], sizes[3]), query)

    return named_layer(name, forward, num_heads=num_heads, **dict(zip(_ATTENTION_SIZES, sizes)))


_ATTENTION_SIZES = ("query_size", "key_size", "value_size", "output_size")


@op("equinox.nn.MultiheadAttention")
def attention(
    call: Call,
    num_heads: Size,
    query_size: Size,
    key_size: Size | None = None,
    value_size: Size | None = None,
    output_size: Size | None = None,
    *others: object,
    **options: object,
) -> Value:
    rest = (query_size if size is None else size for size in (key_size, value_size, output_size))
    return _attention(call.name, num_heads, query_size, *rest)


@generic("equinox.nn.MultiheadAttention")
def some_attention(name: str, size: Callable[[str], Size]) -> Value:
    return _attention(name, size("num_heads"), *map(size, _ATTENTION_SIZES))


class _Sequential(Sequential):
    def call(self, call: Call, arguments: Arguments) -> Value | None:
        return None if "state" in arguments.named else super().call(call, replace(arguments, named={}))

    def attribute(self, call: Call, name: str) -> Value | None:
        return self.held if name == "layers" else super().attribute(call, name)


@op("equinox.nn.Sequential")
def sequential(call: Call, layers: Value) -> Value:
    return _Sequential(call.name, List(call.items(layers)), "equinox.Module")


@op("equinox.nn.Lambda")
def function_layer(call: Call, fn: Value) -> Value:
    def forward(call: Call, x: Value, *, key: object = None) -> Value:
        return call.invoke(fn, x)

    return layer(call, forward, fn=fn)


@op("equinox.nn.WeightNorm")
def weight_norm(call: Call, layer: Value, *others: object, **options: object) -> Value:
    def forward(call: Call, x: Value, *, key: object = None) -> Value:
        return call.invoke(layer, x)

    return named_layer(call.name, forward, layer=layer)


@op("equinox.nn.inference_mode")
def inference_mode(call: Call, pytree: Value, value: object = True) -> Value:
    return pytree
