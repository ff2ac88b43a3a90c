"""Attention and the transformer layers."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import FALSE, NONE, TRUE, Arguments, Array, External, Int, List, Many, Tuple, Unknown, Value
from shapelsp.libraries.torch.layers import (
    F,
    LayerSettings,
    axes,
    floats,
    last_axes,
    layer_class,
    require_multiple,
    require_rank,
)
from shapelsp.libraries.torch.linear import linear_layer
from shapelsp.libraries.torch.modules import Container
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, floordiv, product

_MASK = dtypes.BOOL | dtypes.FLOAT


@op(f"{F}.scaled_dot_product_attention")
def scaled_dot_product_attention(
    call: Call,
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None = None,
    dropout_p: object = None,
    is_causal: object = None,
    scale: object = None,
    enable_gqa: bool = False,
) -> Array:
    batch, (queries, width) = last_axes(call, query.shape, 2, "its query")
    key_batch, (keys, key_width) = last_axes(call, key.shape, 2, "its key")
    value_batch, (values, outputs) = last_axes(call, value.shape, 2, "its value")
    call.equal(key_width, width)
    call.equal(values, keys)
    if enable_gqa:
        heads = last_axes(call, query.shape, 3, "its query")[1][0]
        shared = [last_axes(call, each.shape, 3, "its key and value") for each in (key, value)]
        for _, (groups, _, _) in shared:
            require_multiple(call, heads, groups, "the number of query heads")
        key_batch, value_batch = ((*outer, 1) for outer, _ in shared)
    # Operands that have lost their shapes are far more likely to match the query than to stretch it.
    known = [shape for shape in (batch, key_batch, value_batch) if is_ranked(shape)]
    batch = call.broadcast(*known) if is_ranked(batch) else call.broadcast(batch, key_batch, value_batch)
    if attn_mask is not None:
        call.require_dtype(attn_mask, _MASK, "its mask")
        call.broadcast_to(attn_mask.shape, (*batch, queries, keys))
    return call.array((*batch, queries, outputs), floats(call, query, "its query"))


@op("torch.nn.attention.flex_attention.flex_attention")
def flex_attention(call: Call, query: Array, key: Array, value: Array, *others: object, **options: object) -> Array:
    if options.keys() & {"return_lse", "return_aux"} or len(others) > 4:
        raise NotUnderstood
    batch, heads, queries, width = axes(call, query.shape, 4, "its query")
    _, _, keys, key_width = axes(call, key.shape, 4, "its key")
    _, _, values, outputs = axes(call, value.shape, 4, "its value")
    call.same_shape((key_width, values), (width, keys))
    return query.like((batch, heads, queries, outputs))


def sequence_axes(call: Call, array: Array, rank: int, batch_first: bool, what: str) -> tuple[Shape, Size, Size]:
    """The batch axis if there is one, the length and the features."""
    *leading, features = axes(call, array.shape, rank, what)
    if rank == 2:
        return (), leading[0], features
    return (leading[not batch_first],), leading[batch_first], features


def sequence_rank(call: Call, *arrays: Array) -> int | None:
    """2 for unbatched sequences and 3 for batched ones, by the first array that tells."""
    for array in arrays:
        require_rank(call, array.shape, 2, 3)
        if is_ranked(array.shape) or fixed_rank(array.shape) == 3:
            return fixed_rank(array.shape)
    return None


def _attend(
    call: Call,
    query: Array,
    key: Array,
    value: Array,
    key_padding_mask: Array | None = None,
    need_weights: bool = True,
    attn_mask: Array | None = None,
    average_attn_weights: bool = True,
    is_causal: object = None,
    *,
    embed_dim: Size,
    num_heads: Size,
    kdim: Size,
    vdim: Size,
    extra_keys: Size = 0,
    batch_first: bool = False,
) -> tuple[Array, Value]:
    dtype = floats(call, query, "its query")
    if (rank := sequence_rank(call, query, key, value)) is None:
        leading, (features,) = last_axes(call, query.shape, 1)
        call.equal(features, embed_dim)
        return call.array((*leading, embed_dim), dtype), call.array(call.lost_shape(), dtype) if need_weights else NONE
    batch, queries, features = sequence_axes(call, query, rank, batch_first, "its query")
    key_batch, keys, key_features = sequence_axes(call, key, rank, batch_first, "its key")
    value_batch, values, value_features = sequence_axes(call, value, rank, batch_first, "its value")
    call.same_shape((features, key_features, value_features), (embed_dim, kdim, vdim))
    batch = call.same_shape(call.same_shape(key_batch, batch), value_batch)
    keys = call.equal(values, keys)
    if key_padding_mask is not None:
        call.require_dtype(key_padding_mask, _MASK, "`key_padding_mask`")
        call.same_shape(key_padding_mask.shape, (*batch, keys))
    if attn_mask is not None:
        call.require_dtype(attn_mask, _MASK, "`attn_mask`")
        require_rank(call, attn_mask.shape, 2, 3, what="`attn_mask`")
        if is_ranked(attn_mask.shape) and is_ranked(batch):
            call.same_shape(attn_mask.shape, (product(batch) * num_heads, queries, keys)[-len(attn_mask.shape) :])
    leading = (*batch, queries) if batch_first else (queries, *batch)
    weights = (*batch, *(() if average_attn_weights else (num_heads,)), queries, keys + extra_keys)
    return call.array((*leading, embed_dim), dtype), call.array(weights, dtype) if need_weights else NONE


def _multihead(settings: LayerSettings) -> dict[str, object]:
    call, width, heads = settings.call, settings.size("embed_dim"), settings.size("num_heads")
    require_multiple(call, width, heads, "`embed_dim`")
    if heads == 0:
        raise NotUnderstood
    flags = [call.truth(settings.given.get(name, FALSE)) for name in ("add_bias_kv", "add_zero_attn")]
    is_decided = all(isinstance(flag, bool) for flag in flags)
    attributes: dict[str, object] = {
        "embed_dim": width,
        "num_heads": heads,
        "head_dim": floordiv(width, heads),
        "kdim": settings.size("kdim", width),
        "vdim": settings.size("vdim", width),
        "extra_keys": flags.count(True) if is_decided else call.unknown(Why.NOT_CONSTANT("`add_bias_kv` is not known")),
        "batch_first": settings.given.get("batch_first", FALSE),
        "out_proj": linear_layer(settings, width, width),
        "in_proj_bias": settings.when("bias", settings.parameter(3 * width)),
    }
    if not settings.has("kdim") and not settings.has("vdim"):
        attributes["in_proj_weight"] = settings.parameter(3 * width, width)
    return attributes


layer_class(
    "MultiheadAttention",
    _attend,
    "embed_dim num_heads dropout bias add_bias_kv add_zero_attn kdim vdim batch_first",
    _multihead,
)

_FORWARD_PARAMETERS = (
    "query key value embed_dim_to_check num_heads in_proj_weight in_proj_bias bias_k bias_v add_zero_attn dropout_p "
    "out_proj_weight out_proj_bias training key_padding_mask need_weights attn_mask use_separate_proj_weight "
    "q_proj_weight k_proj_weight v_proj_weight static_k static_v average_attn_weights is_causal"
)


@op(f"{F}.multi_head_attention_forward")
def multi_head_attention_forward(call: Call, arguments: Arguments) -> Value:
    if arguments.open_named or any(isinstance(item, Many) for item in arguments.positional):
        raise NotUnderstood
    given = dict(zip(_FORWARD_PARAMETERS.split(), arguments.values[: len(arguments.positional)])) | arguments.named
    weight = call.narrow(given.get("out_proj_weight", NONE))
    if not isinstance(weight, Array) or any(given.get(name, NONE) is not NONE for name in ("static_k", "static_v")):
        raise NotUnderstood
    widths = {}
    if call.decide(call.truth(given.get("use_separate_proj_weight", FALSE))):
        shapes = {name: call.attribute(given.get(f"{name[0]}_proj_weight", NONE), "shape") for name in ("kdim", "vdim")}
        widths = {name: call.subscript(shape, Int(1)) for name, shape in shapes.items()}
    layer = call.invoke(
        External("torch.nn.MultiheadAttention"),
        *(given.get(name, NONE) for name in ("embed_dim_to_check", "num_heads")),
        add_bias_kv=FALSE if call.decide(call.is_none(given.get("bias_k", NONE))) else TRUE,
        add_zero_attn=given.get("add_zero_attn", FALSE),
        **widths,
    )
    passed = ("query", "key", "value", "key_padding_mask", "need_weights", "attn_mask", "average_attn_weights")
    result = call.invoke(layer, **{name: given[name] for name in passed if name in given})
    outputs = axes(call, weight.shape, 2, "`out_proj_weight`")[0]
    if not isinstance(output := call.subscript(result, Int(0)), Array):
        return result
    return Tuple((output.like((*output.shape[:-1], outputs)), call.subscript(result, Int(1))))


def _block(call: Call, attention: Value, x: Value, memory: Value, mask: Value | None, padding: Value | None) -> Value:
    masks = {"attn_mask": mask or NONE, "key_padding_mask": padding or NONE}
    return call.subscript(call.invoke(attention, x, memory, memory, need_weights=FALSE, **masks), Int(0))


def _encode(
    call: Call,
    src: Value,
    src_mask: Value | None = None,
    src_key_padding_mask: Value | None = None,
    is_causal: object = None,
    *,
    self_attn: Value,
) -> Value:
    return _block(call, self_attn, src, src, src_mask, src_key_padding_mask)


def _decode(
    call: Call,
    tgt: Value,
    memory: Value,
    tgt_mask: Value | None = None,
    memory_mask: Value | None = None,
    tgt_key_padding_mask: Value | None = None,
    memory_key_padding_mask: Value | None = None,
    tgt_is_causal: object = None,
    memory_is_causal: object = None,
    *,
    self_attn: Value,
) -> Value:
    attended = _block(call, self_attn, tgt, tgt, tgt_mask, tgt_key_padding_mask)
    return _block(call, self_attn, attended, memory, memory_mask, memory_key_padding_mask)


def _transformer_layer(settings: LayerSettings) -> dict[str, object]:
    call, width, hidden = settings.call, settings.size("d_model", 512), settings.size("dim_feedforward", 2048)
    attention = call.invoke(
        External("torch.nn.MultiheadAttention"),
        Int(width),
        Int(settings.size("nhead", 8)),
        batch_first=settings.given.get("batch_first", FALSE),
    )
    return {
        **dict.fromkeys(("self_attn", "multihead_attn"), attention),
        **dict.fromkeys(("norm1", "norm2", "norm3"), call.invoke(External("torch.nn.LayerNorm"), Int(width))),
        **dict.fromkeys(("dropout", "dropout1", "dropout2", "dropout3"), call.invoke(External("torch.nn.Dropout"))),
        "linear1": linear_layer(settings, width, hidden),
        "linear2": linear_layer(settings, hidden, width),
    }


_LAYER = "d_model nhead dim_feedforward dropout activation layer_norm_eps batch_first norm_first bias"
layer_class("TransformerEncoderLayer", _encode, _LAYER, _transformer_layer)
layer_class("TransformerDecoderLayer", _decode, _LAYER, _transformer_layer)


def _encode_all(
    call: Call,
    src: Value,
    mask: Value | None = None,
    src_key_padding_mask: Value | None = None,
    is_causal: object = None,
    *,
    encoder_layer: Value,
) -> Value:
    masks = {"src_mask": mask or NONE, "src_key_padding_mask": src_key_padding_mask or NONE}
    return _or_like(call.invoke(encoder_layer, src, **masks), src)


def _decode_all(call: Call, tgt: Value, memory: Value, *masks: Value, decoder_layer: Value, **options: Value) -> Value:
    return _or_like(call.invoke(decoder_layer, tgt, memory, *masks, **options), tgt)


def _or_like(result: Value, given: Value) -> Value:
    """Layers that are stacked give the shape that they take, even if nothing else is known of them."""
    return given.like() if isinstance(result, Unknown) and isinstance(given, Array) else result


def _stack(settings: LayerSettings) -> dict[str, object]:
    one = settings.given.get("encoder_layer") or settings.given.get("decoder_layer") or settings.call.unknown()
    return {"layers": Container("torch.nn.ModuleList", List([Many(one, settings.size("num_layers"))]))}


layer_class("TransformerEncoder", _encode_all, "encoder_layer num_layers norm", _stack)
layer_class("TransformerDecoder", _decode_all, "decoder_layer num_layers norm", _stack)


def _transform(
    call: Call,
    src: Value,
    tgt: Value,
    src_mask: Value = NONE,
    tgt_mask: Value = NONE,
    memory_mask: Value = NONE,
    src_key_padding_mask: Value = NONE,
    tgt_key_padding_mask: Value = NONE,
    memory_key_padding_mask: Value = NONE,
    *flags: object,
    encoder: Value,
    decoder: Value,
    **options: object,
) -> Value:
    memory = call.invoke(encoder, src, mask=src_mask, src_key_padding_mask=src_key_padding_mask)
    masks = (tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
    return call.invoke(decoder, tgt, memory, *masks)


def _transformer(settings: LayerSettings) -> dict[str, object]:
    call, width = settings.call, settings.size("d_model", 512)
    options = {name: settings.given[name] for name in ("nhead", "dim_feedforward", "batch_first") if settings.has(name)}
    parts: dict[str, object] = {"d_model": width}
    for part in ("encoder", "decoder"):
        stack = f"torch.nn.Transformer{part.title()}"
        one = call.invoke(External(f"{stack}Layer"), Int(width), **options)
        built = call.invoke(External(stack), one, Int(settings.size(f"num_{part}_layers", 6)))
        parts[part] = settings.given[f"custom_{part}"] if settings.has(f"custom_{part}") else built
    return parts | {"generate_square_subsequent_mask": External("torch.nn.Transformer.generate_square_subsequent_mask")}


layer_class(
    "Transformer",
    _transform,
    "d_model nhead num_encoder_layers num_decoder_layers dim_feedforward dropout activation custom_encoder "
    "custom_decoder layer_norm_eps batch_first",
    _transformer,
)


@op("torch.nn.Transformer.generate_square_subsequent_mask")
def square_mask(call: Call, sz: Size, device: object = None, dtype: object = None) -> Array:
    return call.array((sz, sz), dtypes.FLOAT)
