"""What `shapelsp summary` prints, where it gives up, and what it refuses."""

import json
import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODELS = Path(__file__).parent / "models"
NET = """\
import os
import torch
import elsewhere
from torch import nn

class Net(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        assert width > 0
        self.first = nn.Linear(width, 3)
{}
    def forward(self, x, mask=None, pooled=False):
        y = self.first(x) if mask is None else self.first(x) * mask[..., None]
        return y.sum(1) if pooled else y
"""


def summary(project, text, expression, *inputs):
    project.write("model.py", text)
    run = project.run("summary", "model.py", expression, "--format", "json", *(f"--input={each}" for each in inputs))
    assert run.code == 0, run
    return json.loads(run.out)


def test_prints_what_the_docs_show(project):
    project.write("model.py", (MODELS / "with_torch.py").read_text())
    shown = re.search(r"\$ shapelsp summary .*\n([^$]*?)```", (ROOT / "docs" / "command-line.md").read_text())[1]
    assert project.run("summary", "model.py", "Language(width=4, depth=1)", "--input", "Int[b t]") == (0, shown, "")


def test_sizes_may_be_symbolic(project):
    found = summary(project, NET.format(""), "Net(d)", "Float[b t d]", "mask=Bool[b t]", "pooled=True")
    assert (found["output"], found["parameters"]) == ("Float[b 3]", "3*d+3")
    assert [(each["name"], each["type"], each["output"]) for each in found["layers"]] == [
        ("", "Net", "Float[b 3]"),
        ("first", "Linear", "Float[b t 3]"),
    ]
    assert summary(project, NET.format(""), "Net()", "Float[b d]")["conditions"] == ["d = 4"]


def test_linen_counts_follow_the_input(project):
    text = (MODELS / "with_jax.py").read_text()
    found = summary(project, text, "Stack(Cell(2))", "Float[b d]")
    assert (found["output"], found["parameters"]) == ("Float[b d]", "34*d+13")
    assert [(each["name"], len(each["calls"])) for each in found["layers"]][1:3] == [
        ("shared", 2),
        ("shared.Dense_0", 2),
    ]
    assert summary(project, text, "Cell(2)")["parameters"] is None


def test_equal_calls_each_have_their_row(project):
    found = summary(project, (MODELS / "with_torch.py").read_text(), "Language(4, 100)", "Int[2 5]")
    assert [each["output"] for each in found["layers"] if each["name"].endswith("qkv")] == ["Float[2 5 12]"] * 100


@pytest.mark.parametrize(
    "lines",
    [
        "self.more = elsewhere.Backbone()",
        "self.more = nn.Linear(3, elsewhere.WIDTH)",
        "self.more = nn.Linear(3, 3, bias=elsewhere.BIAS)",
        "self.more = nn.GRU(3, 3, **elsewhere.OPTIONS)",
        "self.more = nn.Parameter(elsewhere.load())",
        "self.more = nn.LazyLinear(3)",
        "self.more = getattr(nn, elsewhere.NAME)(3, 3)",
        "self.more = nn.ModuleList(nn.Linear(3, 3) for _ in range(elsewhere.DEPTH))",
        "self.more = nn.Sequential(*[nn.Linear(3, 3) for _ in range(1000)])",
        "self.more = nn.Linear(3, 3) if elsewhere.FLAG else None",
        "if elsewhere.FLAG:\n    self.more = nn.Linear(3, 3)",
        "if elsewhere.FLAG:\n    return\nself.more = nn.Linear(3, 3)",
        "self.more = nn.Linear(4, 3)\nif elsewhere.FLAG:\n    self.more.weight = self.first.weight",
        "for name in elsewhere.NAMES:\n    self.add_module(name, nn.Linear(3, 3))",
        "setattr(self, elsewhere.NAME, nn.Linear(3, 3))",
        "self._modules[elsewhere.NAME] = nn.Linear(3, 3)",
        "elsewhere.add_adapters(self)",
        "elsewhere.add_adapters(self.first)",
        "self.more = type('Made', (elsewhere.Base,), {})()",
    ],
)
def test_gives_no_total_that_may_be_wrong(project, lines):
    found = summary(project, NET.format(textwrap.indent(lines, " " * 8)), "Net()", "Float[b 4]")
    assert found["parameters"] is None
    assert [each["line"] for each in found["lost"] if each.get("line", 0) > 9], found["lost"]


@pytest.mark.parametrize(
    "lines",
    [
        "nn.init.zeros_(self.first.bias)\nself.first.weight.data.normal_()",
        "for each in self.modules():\n    nn.init.normal_(each.weight)",
        "self.title = f'{width:.2f}'\nself.home = os.getcwd()\nprint(self)",
        "if elsewhere.FLAG:\n    self.register_buffer('mask', torch.ones(3))",
        "self.first = nn.Linear(4, 3)",
    ],
)
def test_keeps_the_total_past_what_holds_no_weights(project, lines):
    assert summary(project, NET.format(textwrap.indent(lines, " " * 8)), "Net()", "Float[b 4]")["parameters"] == 15


@pytest.mark.parametrize(("flag", "parameters"), [("True", 28), ("False", 56), ("elsewhere.FLAG", None)])
def test_a_pretrained_model_ties_what_its_config_says(project, flag, parameters):
    text = """\
import elsewhere
from torch import nn
from transformers import PretrainedConfig, PreTrainedModel

class Config(PretrainedConfig):
    pass

class Model(PreTrainedModel):
    _tied_weights_keys = {"head.weight": "words.weight"}

    def __init__(self, config):
        super().__init__(config)
        self.words, self.head = nn.Embedding(7, 4), nn.Linear(4, 7, bias=False)
        self.post_init()
"""
    assert summary(project, text, f"Model(Config(tie_word_embeddings={flag}))")["parameters"] == parameters


def test_a_lost_output_keeps_the_total(project):
    found = summary(project, NET.format("").replace("else y\n", "else elsewhere.f(y)\n"), "Net()", "Float[b 4]")
    assert (found["output"], found["parameters"]) == (None, 15)
    assert [(each["path"], "elsewhere" in each["message"]) for each in found["lost"]] == [("model.py", True)]


def test_a_failure_is_shown_where_it_is(project):
    project.write("model.py", NET.format(""))
    run = project.run("summary", "model.py", "Net()", "--input", "Float[b 5]")
    assert run.code == 1
    assert "Output: not known\nParameters: 15\nFails at model.py:13: " in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py", "Net()"], "no such file"),
        ([".", "Net()"], "is a folder"),
        (["broken.py", "Net()"], "broken.py:1"),
        (["model.py", "Net("], "not a Python expression"),
        (["model.py", ""], "not a Python expression"),
        (["model.py", "import os"], "not a Python expression"),
        (["model.py", "Nett()"], "`Nett` is not defined"),
        (["model.py", "Net"], "is a class"),
        (["model.py", "torch.ones(3)"], "does not give a module"),
        (["model.py", "Net(depth=2)"], "no parameter `depth`"),
        (["model.py", "Net(1, 2)"], "too many"),
        (["model.py", "Net(0)"], "cannot be built"),
        (["model.py", "Net()", "--input", "b 4"], "neither an array nor a constant"),
        (["model.py", "Net()", "--input", "Flot[b 4]"], "not a jaxtyping dtype"),
        (["model.py", "Net()", "--input", "Float[b, 4]"], "not commas"),
        (["model.py", "Net()", "--input", "Float[-1 4]"], "not a size"),
        (["model.py", "Net()", "--input", "Float[{f()} 4]"], "not a size"),
        (["model.py", "Net()", "--input", "y=Float[b 4]"], "no parameter `y`"),
        (["model.py", "Net()", "--input", "mask=Bool[b]"], "nothing for `x`"),
        (["model.py", "Net()", "--input", "x=1", "--input", "x=2"], "twice"),
    ],
)
def test_refuses_bad_requests(project, arguments, message):
    project.write("model.py", NET.format(""))
    project.write("broken.py", "def (:\n")
    run = project.run("summary", *arguments)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_text_stays_text(project):
    project.write("model.py", NET.format("") + "open('ran', 'w')\n")
    project.run("summary", "model.py", "Net(open('ran', 'w').write('x'))")
    assert not (project.root / "ran").exists()
    run = project.run("summary", "model.py", r"nn.ModuleDict({'\x1b[2J\n': Net()})")
    assert r"\x1b[2J\n (Net)" in run.out
    assert "\x1b" not in project.run("summary", "model.py", "\x1b[2J(").err
