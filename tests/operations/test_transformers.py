"""Models of the real transformers package, followed through its source and compared with a run."""

import ast
import sys

import pytest
from support.checking import HEADER

from shapelsp.analysis import Analysis
from shapelsp.project.settings import load_settings

SIZES = "hidden_size=48, intermediate_size=80, num_hidden_layers=2, num_attention_heads=4"
TOKENS = "torch.randint(0, 50, (2, 7))"
RUNS = [
    f"GPT2LMHeadModel(GPT2Config(vocab_size=50, hidden_size=48, n_layer=1, n_head=4))({TOKENS}).logits",
    f"LlamaModel(LlamaConfig(vocab_size=50, {SIZES}, num_key_value_heads=2))({TOKENS})[0]",
    f"BertForTokenClassification(BertConfig(vocab_size=50, {SIZES}, num_labels=5))({TOKENS})['logits']",
    f"ViTModel(ViTConfig({SIZES}, image_size=32, patch_size=8))(torch.randn(2, 3, 32, 32)).to_tuple()[1]",
]


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    (root / "pyproject.toml").write_text(f"[tool.shapelsp]\npython = {sys.executable!r}\n")
    return Analysis(load_settings(str(root)), cache=False), str(root / "main.py")


def program(run):
    names = sorted({node.id for node in ast.walk(ast.parse(run)) if isinstance(node, ast.Name)} - {"torch"})
    return f"{HEADER}import torch\nfrom transformers import {', '.join(names)}\ndef main():\n    return {run}\n"


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.partition("(")[0])
def test_the_output_has_the_real_shape(analysed, run):
    (analysis, path), module = analysed, {}
    analysis.set_overlay(path, program(run))
    exec(program(run), module)
    assert analysis.check([path]).findings == []
    (note,) = (note for note in analysis.notes(path) if note.kind == "return")
    assert [int(axis.text) for axis in note.axes] == list(module["main"]().shape)


def test_a_fault_inside_a_model_is_found_at_the_call(analysed):
    (analysis, path), module = analysed, {}
    text = program(f"LlamaModel(LlamaConfig(vocab_size=50, {SIZES}))(inputs_embeds=torch.ones(2, 7, 40))")
    analysis.set_overlay(path, text)
    exec(text, module)
    with pytest.raises(RuntimeError, match="size of tensor"):
        module["main"]()
    assert [(each.code, each.span.line) for each in analysis.check([path]).findings] == [("shape-mismatch", 6)]
