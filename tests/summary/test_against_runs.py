"""Output shapes and parameter counts, against those of the real libraries. JAX's are traced, which compiles nothing."""

import json
import re
import runpy
from functools import cache
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import pytest
import torch
from flax import nnx

from shapelsp.infer.operations.registry import GENERICS
from shapelsp.summary.counting import FORMULAS
from shapelsp.summary.torch_weights import own_weights

MODELS = Path(__file__).parent / "models"

# An expression, and after each `|` the shape of an input. `#` marks ints.
TORCH = """
Language(4, 30) | #2 5
Language(4, 1, tied=False) | #2 5
Repeats() | 2 5 4
mixer() | 2 5 4
tuned | #2 5
nn.Sequential(nn.Linear(4, 3, bias=False), nn.LazyLinear(2), nn.PReLU(2), nn.LazyBatchNorm1d()) | 5 4
nn.Bilinear(4, 3, 2) | 5 4 | 5 3
nn.Sequential(nn.Conv1d(4, 6, 3, groups=2), nn.ConvTranspose1d(6, 4, 2, bias=False), nn.LazyConv1d(2, 1)) | 2 4 9
nn.Sequential(nn.Conv2d(4, 6, (3, 1)), nn.BatchNorm2d(6), nn.ConvTranspose2d(6, 4, 2, 2, groups=2)) | 2 4 9 9
nn.Sequential(nn.Conv3d(4, 6, 2), nn.BatchNorm3d(6, affine=False), nn.InstanceNorm3d(6, affine=True)) | 2 4 5 5 5
nn.Sequential(nn.LayerNorm((5, 4)), nn.LayerNorm(4, bias=False), nn.RMSNorm(4), nn.GroupNorm(1, 5)) | 2 5 4
nn.Sequential(nn.InstanceNorm1d(5), nn.LayerNorm(4, elementwise_affine=False), nn.SyncBatchNorm(5)) | 2 5 4
nn.utils.weight_norm(nn.Conv1d(4, 6, 3)) | 2 4 9
nn.utils.spectral_norm(nn.Linear(4, 6)) | 2 4
nn.EmbeddingBag(7, 3) | #2 5
nn.CrossEntropyLoss(torch.ones(4)) | 2 4 | #2
nn.RNN(4, 3, 2, "relu", False) | 5 2 4
nn.GRU(4, 3, 3, bidirectional=True) | 5 2 4
nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3) | 5 2 4
nn.RNNCell(4, 3) | 2 4
nn.GRUCell(4, 3, False) | 2 4
nn.LSTMCell(4, 3) | 2 4
nn.MultiheadAttention(4, 2) | 5 2 4 | 6 2 4 | 6 2 4
nn.MultiheadAttention(4, 2, bias=False, add_bias_kv=True, kdim=3, vdim=7) | 5 2 4 | 6 2 3 | 6 2 7
nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 7), 3, nn.LayerNorm(4)) | 5 2 4
nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 7, bias=False), 2) | 5 2 4 | 6 2 4
nn.Transformer(4, 2, 1, 2, 7) | 5 2 4 | 6 2 4
"""
EQUINOX = """
Tower(6, KEY) | 5 4
eqx.nn.Sequential([eqx.nn.Linear(4, 3, False, key=KEY), eqx.nn.Lambda(jax.nn.relu)]) | 4
eqx.nn.PReLU(jnp.ones(4)) | 4
eqx.nn.Linear("scalar", 3, key=KEY) |
eqx.nn.MLP(4, 3, 5, 2, key=KEY) | 4
eqx.nn.MLP(4, "scalar", 5, 0, use_final_bias=False, key=KEY) | 4
eqx.nn.Conv(1, 4, 6, 3, groups=2, key=KEY) | 4 9
eqx.nn.Conv2d(4, 6, (3, 1), use_bias=False, key=KEY) | 4 9 9
eqx.nn.ConvTranspose2d(4, 6, 2, 2, key=KEY) | 4 9 9
eqx.nn.Embedding(7, 3, key=KEY) | #
eqx.nn.Sequential([eqx.nn.LayerNorm((4, 3)), eqx.nn.RMSNorm((4, 3), use_bias=False), eqx.nn.GroupNorm(2, 4)]) | 4 3
eqx.nn.GRUCell(4, 3, key=KEY) | 4 | 3
eqx.nn.LSTMCell(4, 3, key=KEY)
eqx.nn.BatchNorm(4, "batch", mode="ema")
eqx.nn.MultiheadAttention(2, 4, key=KEY) | 5 4 | 6 4 | 6 4
eqx.nn.MultiheadAttention(2, 4, 3, 7, 9, 5, 6, True, True, True, True, key=KEY) | 5 4 | 6 3 | 6 7
eqx.nn.WeightNorm(eqx.nn.Linear(4, 3, key=KEY)) | 4
"""
LINEN = """
Stack(Cell(2)) | 2 4
linen.Sequential([linen.Dense(3, False), linen.PReLU(), linen.DenseGeneral((2, 6), (-2, -1))]) | 2 5 4
linen.Embed(7, 3) | #2 5
linen.Sequential([linen.Conv(6, (3, 2), feature_group_count=2), linen.ConvTranspose(3, (2, 2), (2, 2))]) | 2 5 5 4
linen.ConvLocal(3, (2,), padding="VALID") | 2 5 4
linen.Sequential([linen.LayerNorm(use_bias=False), linen.RMSNorm(), linen.GroupNorm(2), linen.InstanceNorm()]) | 2 5 4
linen.Sequential([linen.BatchNorm(True), linen.BatchNorm(True, axis=1), linen.LayerNorm(feature_axes=(1, 2))]) | 2 5 4
linen.MultiHeadDotProductAttention(2) | 2 5 4
linen.MultiHeadAttention(2, qkv_features=6, out_features=3, normalize_qk=True) | 2 5 4 | 2 6 7 | 2 6 9
linen.SelfAttention(2, use_bias=False) | 2 5 4
Stepped(linen.GRUCell(3)) | 2 4
Stepped(linen.LSTMCell(3)) | 2 4
Stepped(linen.SimpleCell(3)) | 2 4
Stepped(linen.MGUCell(3)) | 2 4
linen.RNN(linen.OptimizedLSTMCell(3)) | 2 5 4
"""
NNX = """
Counter(R) | 2 4
nnx.Sequential(nnx.Linear(4, 3, use_bias=False, rngs=R), nnx.PReLU(), nnx.LinearGeneral(3, (2, 6), rngs=R)) | 2 4
nnx.Sequential(nnx.LoRALinear(4, 3, lora_rank=2, rngs=R), nnx.LoRA(3, 2, 5, rngs=R)) | 2 4
nnx.Embed(7, 3, rngs=R) | #2 5
nnx.Sequential(nnx.Conv(4, 6, (3,), feature_group_count=2, rngs=R), nnx.ConvTranspose(6, 3, (2,), rngs=R)) | 2 5 4
nnx.Sequential(nnx.LayerNorm(4, rngs=R), nnx.RMSNorm(4, rngs=R), nnx.BatchNorm(4, use_bias=False, rngs=R)) | 2 5 4
nnx.Sequential(nnx.GroupNorm(4, 2, rngs=R), nnx.InstanceNorm(4, rngs=R)) | 2 5 4
nnx.MultiHeadAttention(2, 4, 6, 3, decode=False, normalize_qk=True, rngs=R) | 2 5 4
nnx.MultiHeadAttention(4, 8, num_kv_heads=2, in_kv_features=3, decode=False, rngs=R) | 2 5 8 | 2 6 3
nnx.GRUCell(4, 3, rngs=R) | 2 3 | 2 4
nnx.SimpleCell(4, 3, rngs=R) | 2 3 | 2 4
nnx.OptimizedLSTMCell(4, 3, rngs=R)
nnx.RNN(nnx.LSTMCell(4, 3, rngs=R)) | 2 5 4
"""


@cache
def names_in(file):
    return runpy.run_path(str(MODELS / file))


def with_torch(expression, inputs):
    model = eval(expression, names_in("with_torch.py")).eval()
    result = model(*(torch.zeros(shape, dtype=torch.long if ints else None) for shape, ints in inputs))
    return result, sum(each.numel() for each in model.parameters())


def with_jax(expression, inputs):
    def run(*arrays):
        model = eval(expression, names_in("with_jax.py"))
        if hasattr(model, "init_with_output"):
            result, variables = model.init_with_output(jax.random.key(0), *arrays)
            return result, variables["params"]
        weights = nnx.state(model, nnx.Param) if isinstance(model, nnx.Module) else model
        leaves = jax.tree.leaves(weights, is_leaf=lambda each: isinstance(each, eqx.nn.StateIndex))
        return model(*arrays) if arrays else (), list(filter(eqx.is_inexact_array, leaves))

    result, weights = jax.eval_shape(
        run, *(jax.ShapeDtypeStruct(s, jnp.int32 if i else jnp.float32) for s, i in inputs)
    )
    return result, sum(each.size for each in jax.tree.leaves(weights))


def cases():
    for table in (TORCH, EQUINOX, LINEN, NNX):
        for line in table.strip().split("\n"):
            yield pytest.param(
                line, *(("with_torch.py", with_torch) if table is TORCH else ("with_jax.py", with_jax)), id=line
            )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("line", "file", "really"), list(cases()))
def test_agrees_with_a_real_run(project, line, file, really):
    expression, *written = (part.strip() for part in re.sub(r"\bR\b", "nnx.Rngs(0)", line).split("|"))
    inputs = [(tuple(map(int, text.lstrip("#").split())), "#" in text) for text in written]
    options = [f"--input={'Int' if ints else 'Float'}[{' '.join(map(str, shape))}]" for shape, ints in inputs]
    project.write(file, (MODELS / file).read_text())
    summary = json.loads(project.run("summary", file, expression, *options, "--format", "json").out)
    result, parameters = really(expression, inputs)
    assert (summary["parameters"], summary["lost"], summary["errors"]) == (parameters, [], [])
    shapes = [" ".join(map(str, each.shape)) for each in jax.tree.leaves(result)]
    assert re.findall(r"\[([^]]*)]", summary["output"] or "") == shapes


def test_every_torch_layer_with_weights_is_counted():
    """A layer that is neither listed nor has a formula is taken to have none."""
    classes = {
        name: getattr(torch.nn, name.rpartition(".")[2], None) for name in GENERICS if name.startswith("torch.nn.")
    }
    weighted = {name for name, cls in classes.items() if hasattr(cls, "reset_parameters")}
    assert len(weighted) > 30
    assert not {name for name in weighted if name not in FORMULAS and not own_weights(name)}
