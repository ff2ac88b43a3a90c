"""Attention and recurrent layers of Flax."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_shape
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import FALSE, Array, Int, Value, shape_value
from shapelsp.libraries.flax.layers import Inputs, declared
from shapelsp.libraries.flax.linen import Inferred
from shapelsp.libraries.jax.layers import computed, layer
from shapelsp.libraries.jax.nn import require_multiple
from shapelsp.libraries.layer import Layer
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size


def _check_masks(call: Call, weights: Shape, *masks: Array | None) -> Shape:
    for mask in masks:
        if mask is not None:
            call.subject = f"the mask or bias of `{call.short_name}`"
            if is_ranked(weights) and fixed_rank(mask.shape) > len(weights):
                raise NotUnderstood(Why.ARGUMENTS("a mask adds batch axes"))
            stretched = call.broadcast(weights, mask.shape)
            weights = stretched if is_ranked(stretched) else weights
    return weights


@op("flax.{linen,nnx}.dot_product_attention")
def dot_product_attention(
    call: Call,
    query: Array,
    key: Array,
    value: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *others: object,
    **options: object,
) -> Array:
    batch, (targets, heads, depth) = call.trailing(query.shape, 3, "the query")
    key_batch, (sources, groups, key_depth) = call.trailing(key.shape, 3, "the key")
    value_lead, (width,) = call.trailing(value.shape, 1, "the value")
    call.same_shape(value_lead, (*key_batch, sources, groups))
    batch = call.same_shape(batch, key_batch)
    call.equal(depth, key_depth)
    if "linen" in call.name:
        call.equal(heads, groups)
    require_multiple(call, heads, groups, "the query's heads")
    weights = _check_masks(call, (*batch, heads, targets, sources), bias, mask)
    return computed(call, (*weights[:-3], targets, weights[-3], width), query)


def _attention(
    call: Call, heads: Size, outputs: Size | None, checks: tuple[Inputs, Inputs], options: dict[str, Value]
) -> Layer:
    may_decode = call.truth(options.get("decode", FALSE)) is not False
    attends_to_itself = call.short_name == "SelfAttention"

    def forward(
        call: Call,
        inputs_q: Array,
        inputs_k: Array | None = None,
        inputs_v: Array | None = None,
        *,
        inputs_kv: Array | None = None,
        mask: Array | None = None,
        decode: Value = FALSE,
        **options: object,
    ) -> Array:
        if attends_to_itself:
            inputs_k, mask = None, mask or inputs_k
        keys = inputs_kv or inputs_k or inputs_q
        batch, (targets, features) = call.trailing(inputs_q.shape, 2, "the query")
        key_batch, (sources, key_features) = call.trailing(keys.shape, 2, "the key")
        call.same_shape(call.trailing((inputs_v or keys).shape, 1, "the value")[0], (*key_batch, sources))
        batch = call.same_shape(batch, key_batch)
        checks[0](call, (features,))
        checks[1](call, (key_features,))
        if "qkv_features" not in settings:
            require_multiple(call, features, heads, "its features")
        if not may_decode and call.truth(decode) is False:  # in decoding, the keys come from a cache
            _check_masks(call, (*batch, heads, targets, sources), mask)
        return computed(call, (*batch, targets, features if outputs is None else outputs), inputs_q)

    settings = set(options)
    return layer(call, forward, num_heads=heads)


@op("flax.linen.{MultiHeadDotProductAttention,MultiHeadAttention,SelfAttention}")
def attention(call: Call, num_heads: Size, *, out_features: Size | None = None, **options: Value) -> Value:
    return _attention(call, num_heads, out_features, (Inferred(), Inferred()), options)


@op("flax.nnx.MultiHeadAttention")
def sized_attention(
    call: Call,
    num_heads: Size,
    in_features: Size,
    qkv_features: Value | None = None,
    out_features: Size | None = None,
    num_kv_heads: object = None,
    in_kv_features: Size | None = None,
    **options: Value,
) -> Value:
    checks = declared(in_features), declared(in_features if in_kv_features is None else in_kv_features)
    inner = {} if qkv_features is None else {"qkv_features": qkv_features}
    return _attention(call, num_heads, out_features, checks, options | inner)


@op("flax.{linen,nnx}.make_attention_mask")
def make_attention_mask(
    call: Call,
    query_input: Array,
    key_input: Array,
    pairwise_fn: object = None,
    extra_batch_dims: int = 0,
    dtype: DType = dtypes.FLOAT32,
) -> Array:
    (batch, targets), (key_batch, sources) = call.trailing(query_input.shape, 1), call.trailing(key_input.shape, 1)
    return call.array(
        (*[1] * min(extra_batch_dims, 8), *call.broadcast(batch, key_batch), 1, *targets, *sources), dtype
    )


@op("flax.{linen,nnx}.make_causal_mask")
def make_causal_mask(call: Call, x: Array, extra_batch_dims: int = 0, dtype: DType = dtypes.FLOAT32) -> Array:
    return make_attention_mask(call, x, x, None, extra_batch_dims, dtype)


@op("flax.{linen,nnx}.combine_masks")
def combine_masks(call: Call, *masks: Array | None, dtype: DType = dtypes.FLOAT32) -> Value | None:
    shapes = [mask.shape for mask in masks if mask is not None]
    return call.array(call.broadcast(*shapes), dtype) if shapes else None


def _cell(call: Call, check: Inputs, features: Size) -> Layer:
    is_lstm = "LSTM" in call.name

    def forward(call: Call, carry: Value, inputs: Array) -> object:
        batch, size = call.trailing(inputs.shape, 1)
        check(call, size)
        hidden = to_array(call, call.subscript(carry, Int(1)) if is_lstm else carry)
        carried, (width,) = call.trailing(hidden.shape, 1, "its carry")
        # A linen cell takes its width from the carry.
        result = computed(call, (*call.broadcast(batch, carried), width), inputs)
        if "nnx" in call.name:
            call.equal(width, features)
        return ((result, result) if is_lstm else result), result

    def initialize_carry(call: Call, *given: Value, input_shape: Value | None = None, **options: object) -> object:
        shapes = [input_shape] if input_shape else given[int("linen" in call.name) :]
        if not shapes:
            raise NotUnderstood
        carry = call.array((*call.trailing(to_shape(call, shapes[0]), 1)[0], features), dtypes.FLOAT)
        return (carry, carry) if is_lstm else carry

    start = Layer(f"{call.name}.initialize_carry", initialize_carry)
    return layer(call, forward, features=features, hidden_features=features, initialize_carry=start)


@op("flax.linen.{GRUCell,LSTMCell,OptimizedLSTMCell,SimpleCell,MGUCell}")
def cell(call: Call, features: Size, *others: object, **options: object) -> Value:
    return _cell(call, Inferred(), features)


@op("flax.nnx.{GRUCell,LSTMCell,OptimizedLSTMCell,SimpleCell}")
def sized_cell(call: Call, in_features: Size, hidden_features: Size, **options: object) -> Value:
    return _cell(call, declared(in_features), hidden_features)


@op("flax.{linen,nnx}.RNN")
def recurrent(
    call: Call, cell: Value, *, time_major: bool = False, return_carry: bool = False, **options: object
) -> Value:
    if not isinstance(cell, Layer) or "initialize_carry" not in cell.attributes:
        raise NotUnderstood(Why.CALLEE("the cell of an RNN is not known"))
    start, defaults = cell.attributes["initialize_carry"], (time_major, return_carry)

    def forward(
        call: Call,
        inputs: Array,
        *,
        initial_carry: Value | None = None,
        time_major: bool | None = None,
        return_carry: bool | None = None,
        **options: object,
    ) -> object:
        time_first, with_carry = (a if b is None else b for a, b in zip(defaults, (time_major, return_carry)))
        axis = 0 if time_first else -2
        shape = call.expose(inputs.shape, axis, -1)
        at = call.axis(shape, axis)
        step = inputs.like(shape[:at] + shape[at + 1 :])
        carry = initial_carry or call.invoke(start, input_shape=shape_value(step.shape))
        stepped = call.invoke(cell, carry, step)
        width = call.size(to_array(call, call.subscript(stepped, Int(1))).shape, -1)
        result = computed(call, (*shape[:-1], width), inputs)
        return (call.subscript(stepped, Int(0)), result) if with_carry else result

    return layer(call, forward, cell=cell)
