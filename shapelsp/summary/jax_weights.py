"""The parameters of the layers of Equinox and Flax. A linen layer takes its input sizes from its first call."""

from shapelsp.infer.values import Array
from shapelsp.shapes.shape import element_count
from shapelsp.shapes.sizes import Size, floordiv
from shapelsp.summary.counting import Built, Uncounted, counts

_CONVOLUTION = "in_channels out_channels kernel_size stride padding {} dilation groups use_bias"


@counts("equinox.nn.{Dropout,Identity,RotaryPositionalEmbedding,Pool,{,Adaptive}{Avg,Max}Pool{1d,2d,3d}}")
@counts("flax.{linen,nnx}.Dropout")
@counts("flax.linen.RNN")  # its cell is a module of its own
@counts("einops.layers.{torch,flax}.{Rearrange,Reduce}")
def _nothing(built: Built) -> Size:
    return 0


@counts("equinox.nn.Linear", "in_features out_features use_bias")
@counts("flax.nnx.{Linear,LinearGeneral,LoRALinear}", "in_features out_features")
def _linear(built: Built) -> Size:
    inputs, outputs = built.size("in_features"), built.size("out_features")
    if built.has("batch_axis"):
        raise Uncounted("`batch_axis` is not followed")
    return (inputs + built.flag("use_bias")) * outputs + built.size("lora_rank", 0) * (inputs + outputs)


@counts("equinox.nn.MLP", "in_size out_size width_size depth activation final_activation use_bias use_final_bias")
def _perceptron(built: Built) -> Size:
    inputs, outputs, width, depth = map(built.size, ("in_size", "out_size", "width_size", "depth"))
    bias, last_bias = built.flag("use_bias"), built.flag("use_final_bias")
    last = outputs * (last_bias + built.held("final_activation"))  # each unit has an activation of its own
    if depth == 0:
        return inputs * outputs + last
    return width * (inputs + (depth - 1) * width + depth * (bias + built.held("activation")) + outputs) + last


@counts("equinox.nn.Conv", f"num_spatial_dims {_CONVOLUTION.format('')}")
@counts("equinox.nn.Conv{1d,2d,3d}", _CONVOLUTION.format(""))
@counts("equinox.nn.ConvTranspose", f"num_spatial_dims {_CONVOLUTION.format('output_padding')}")
@counts("equinox.nn.ConvTranspose{1d,2d,3d}", _CONVOLUTION.format("output_padding"))
def _equinox_convolution(built: Built) -> Size:
    return element_count(built.weight()) + built.flag("use_bias") * built.size("out_channels")


@counts("equinox.nn.Embedding")
@counts("flax.{linen,nnx}.Embed")
def _table(built: Built) -> Size:
    return element_count(built.weight("embedding" if "flax" in built.layer.name else "weight"))


@counts("equinox.nn.{LayerNorm,RMSNorm}", "shape eps use_weight use_bias")
def _equinox_norm(built: Built) -> Size:
    if built.has("elementwise_affine"):
        return 2 * built.size("shape") * built.flag("elementwise_affine")
    return built.size("shape") * (built.flag("use_weight") + built.flag("use_bias"))


@counts("equinox.nn.GroupNorm", "groups channels eps channelwise_affine")
@counts("equinox.nn.BatchNorm", "input_size axis_name eps channelwise_affine")
def _channel_norm(built: Built) -> Size:
    return 2 * built.size("channels", built.size("input_size", 0)) * built.flag("channelwise_affine")


@counts("equinox.nn.PReLU", "init_alpha")
@counts("flax.{linen,nnx}.PReLU")
def _slope(built: Built) -> Size:
    return element_count(alpha.shape) if isinstance(alpha := built.given.get("init_alpha"), Array) else 1


@counts("equinox.nn.{GRUCell,LSTMCell}", "input_size hidden_size use_bias")
def _equinox_cell(built: Built) -> Size:
    hidden, gates = built.size("hidden_size"), 4 if "LSTM" in built.layer.name else 3
    return hidden * (gates * (built.size("input_size") + hidden) + 4 * built.flag("use_bias"))


@counts(
    "equinox.nn.MultiheadAttention",
    "num_heads query_size key_size value_size output_size qk_size vo_size "
    "use_query_bias use_key_bias use_value_bias use_output_bias",
)
def _equinox_attention(built: Built) -> Size:
    heads, width = built.size("num_heads"), built.size("query_size")
    scored, mixed = (heads * built.size(name, floordiv(width, heads)) for name in ("qk_size", "vo_size"))
    query, key, value = (
        built.size(f"{part}_size", width) + built.flag(f"use_{part}_bias", False) for part in ("query", "key", "value")
    )
    output = (mixed + built.flag("use_output_bias", False)) * built.size("output_size", width)
    return scored * (query + key) + mixed * value + output


@counts("equinox.nn.Lambda", "fn")
@counts("flax.nnx.RNN", "cell")
def _holder(built: Built) -> Size:
    return built.held("fn") + built.held("cell")


@counts("equinox.nn.WeightNorm", "layer weight_name axis")
def _weight_norm(built: Built) -> Size:
    weight = getattr(built.given.get("layer"), "attributes", {}).get("weight")
    if not isinstance(weight, Array) or built.given.keys() != {"layer"}:
        raise Uncounted("the weight that it normalises is not known")
    return built.held("layer") + element_count(weight.shape[:1])


@counts("flax.linen.Dense", "features use_bias")
@counts("flax.linen.DenseGeneral", "features axis batch_dims use_bias")
def _dense(built: Built) -> Size:
    if built.has("batch_dims") and built.sizes("batch_dims"):
        raise Uncounted("`batch_dims` is not followed")
    return (built.features(built.input(0, "inputs"), "axis") + built.flag("use_bias")) * built.size("features")


@counts("flax.nnx.LoRA", "in_features lora_rank out_features")
def _low_rank(built: Built) -> Size:
    return built.size("lora_rank") * (built.size("in_features") + built.size("out_features")) + built.held(
        "base_module"
    )


def _inputs(built: Built, declared: str, at: int = 0, *names: str, axes: str = "") -> Size:
    return built.size(declared) if "nnx" in built.layer.name else built.features(built.input(at, *names), axes)


@counts(
    "flax.linen.{Conv,ConvLocal}",
    "features kernel_size strides padding input_dilation kernel_dilation feature_group_count use_bias",
)
@counts("flax.linen.ConvTranspose", "features kernel_size strides padding kernel_dilation use_bias")
@counts("flax.nnx.{Conv,ConvTranspose}", "in_features out_features kernel_size")
def _flax_convolution(built: Built) -> Size:
    inputs = floordiv(_inputs(built, "in_features", 0, "inputs"), built.size("feature_group_count", 1))
    each = inputs * built.size("kernel_size") + built.flag("use_bias")
    if not built.layer.name.endswith("Local"):
        return each * built.size("features" if built.has("features") else "out_features")
    if built.first_call is None or not isinstance(result := built.first_call[1], Array):
        raise Uncounted("its input is not known")
    return each * element_count(result.shape[-len(built.sizes("kernel_size")) - 1 :])


@counts("flax.linen.{LayerNorm,RMSNorm,BatchNorm,InstanceNorm,GroupNorm}")
@counts("flax.nnx.{LayerNorm,RMSNorm,BatchNorm,InstanceNorm,GroupNorm}", "num_features")
def _flax_norm(built: Built) -> Size:
    name = built.layer.name
    each = built.flag("use_scale") + (not name.endswith("RMSNorm") and built.flag("use_bias"))
    axes = "axis" if name.endswith("BatchNorm") else "feature_axes"
    return each and each * _inputs(built, "num_features", 0, "x", axes=axes)


@counts("flax.linen.{MultiHeadDotProductAttention,MultiHeadAttention,SelfAttention}", "num_heads")
@counts("flax.nnx.MultiHeadAttention", "num_heads in_features qkv_features out_features num_kv_heads in_kv_features")
def _flax_attention(built: Built) -> Size:
    query = _inputs(built, "in_features", 0, "inputs_q")
    key = value = built.size("in_kv_features", query)
    if "linen.Multi" in built.layer.name:
        keys, values = built.input(1, "inputs_k", "inputs_kv"), built.input(2, "inputs_v")
        key = query if keys is None else built.features(keys)
        value = key if values is None else built.features(values)
    heads, inner, bias = built.size("num_heads"), built.size("qkv_features", query), built.flag("use_bias")
    depth = floordiv(inner, heads)
    shared = built.size("num_kv_heads") * depth if built.has("num_kv_heads") else inner
    projections = inner * (query + bias) + shared * (key + value + 2 * bias)
    return (
        projections + (inner + bias) * built.size("out_features", query) + 2 * depth * built.flag("normalize_qk", False)
    )


@counts("flax.linen.{GRUCell,LSTMCell,OptimizedLSTMCell,SimpleCell,MGUCell}", "features")
@counts("flax.nnx.{GRUCell,LSTMCell,OptimizedLSTMCell,SimpleCell}", "in_features hidden_features")
def _flax_cell(built: Built) -> Size:
    name = built.layer.name
    gates = 4 if "LSTM" in name else 3 if "GRU" in name else 2 if "MGU" in name else 1
    hidden = built.size("hidden_features" if "nnx" in name else "features")
    resets = "linen.GRU" in name or ("MGU" in name and built.flag("reset_gate"))  # such a gate has a second bias
    return hidden * (gates * (_inputs(built, "in_features", 1, "inputs", "x") + hidden + 1) + int(resets))
