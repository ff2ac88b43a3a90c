"""The parameters of torch's layers."""

import re

from shapelsp.shapes.sizes import Size
from shapelsp.summary.counting import Built, Uncounted, counts

# These keep their parameters as attributes, which code may tie or replace. Any other without a formula has none.
_OWN = re.compile(
    r"torch\.nn\.(Lazy)?(Linear|Bilinear|Conv\w+|Embedding(Bag)?|PReLU|(Sync)?(Batch|Instance|Layer|Group|RMS)Norm\w*)"
)
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_STACKED = "bias batch_first dropout bidirectional"
_BLOCK = "dim_feedforward dropout activation"
_NORMS = "layer_norm_eps batch_first norm_first bias"


def own_weights(name: str) -> tuple[str, ...]:
    return () if not _OWN.fullmatch(name) else ("weight",) if name.endswith("RMSNorm") else ("weight", "bias")


@counts("torch.nn.RNN", f"input_size hidden_size num_layers nonlinearity {_STACKED}")
@counts("torch.nn.{GRU,LSTM}", f"input_size hidden_size num_layers {_STACKED} proj_size")
@counts("torch.nn.{RNN,GRU,LSTM}Cell", "input_size hidden_size bias")
def _recurrent(built: Built) -> Size:
    hidden, projected = built.size("hidden_size"), built.size("proj_size", 0)
    rows = _GATES[built.layer.name.rpartition(".")[2].removesuffix("Cell")] * hidden
    directions, outputs = 1 + built.flag("bidirectional", False), hidden if projected == 0 else projected

    def one(inputs: Size) -> Size:
        return directions * (rows * (inputs + outputs + 2 * built.flag("bias")) + projected * hidden)

    return one(built.size("input_size")) + (built.size("num_layers", 1) - 1) * one(directions * outputs)


@counts("torch.nn.MultiheadAttention", "embed_dim num_heads dropout bias add_bias_kv add_zero_attn kdim vdim")
def _attention(built: Built) -> Size:
    width = built.size("embed_dim")
    inputs = 2 * width + built.size("kdim", width) + built.size("vdim", width)
    return width * (inputs + 4 * built.flag("bias") + 2 * built.flag("add_bias_kv", False))


def _block(built: Built, attentions: int) -> Size:
    width, hidden, bias = built.size("d_model", 512), built.size("dim_feedforward", 2048), built.flag("bias")
    norms = (attentions + 1) * width * (1 + bias)
    return attentions * 4 * width * (width + bias) + 2 * width * hidden + bias * (width + hidden) + norms


@counts("torch.nn.Transformer{Encoder,Decoder}Layer", f"d_model nhead {_BLOCK} {_NORMS}")
def _transformer_layer(built: Built) -> Size:
    return _block(built, 1 + ("Decoder" in built.layer.name)) + built.held("activation")


@counts("torch.nn.TransformerEncoder", "encoder_layer num_layers norm")
@counts("torch.nn.TransformerDecoder", "decoder_layer num_layers norm")
def _stack(built: Built) -> Size:
    return built.size("num_layers") * (built.held("encoder_layer") + built.held("decoder_layer")) + built.held("norm")


@counts(
    "torch.nn.Transformer",
    f"d_model nhead num_encoder_layers num_decoder_layers {_BLOCK} custom_encoder custom_decoder {_NORMS}",
)
def _transformer(built: Built) -> Size:
    def half(part: str, attentions: int) -> Size:
        if built.has(f"custom_{part}"):
            return built.held(f"custom_{part}")
        layers = built.size(f"num_{part}_layers", 6) * (_block(built, attentions) + built.held("activation"))
        return layers + built.size("d_model", 512) * (1 + built.flag("bias"))

    return half("encoder", 1) + half("decoder", 2)


@counts("einops.layers.torch.EinMix", "pattern weight_shape bias_shape")
def _mix(built: Built) -> Size:
    count: Size = 0
    for name in filter(built.has, ("weight_shape", "bias_shape")):
        if not isinstance(axes := getattr(built.given[name], "value", None), str):
            raise Uncounted(f"`{name}` is not known")
        part: Size = 1
        for axis in axes.split():
            part *= built.size(axis)
        count += part
    return count
