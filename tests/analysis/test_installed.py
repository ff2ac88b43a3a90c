"""Known values are followed into installed packages, and nothing else is."""

import json

import pytest

LAYERS = """\
import functools
import torch
from torch import nn

def legacy(builder):
    @functools.wraps(builder)
    def build(*args, **kwargs):
        if "pretrained" in kwargs:
            del kwargs["pretrained"]
        return builder(*args, **kwargs)
    return build

class Stem(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv = nn.Conv2d(3, width, 3, stride=2, padding=1)

    def forward(self, x):
        return self.conv(x)

@legacy
def small(width=8):
    return Stem(width)

def broken():
    return torch.ones(2) @ torch.ones(3)
"""
START = "import torch\nfrom jaxtyping import Float\nfrom torch import Tensor, nn\nimport zoo\n"


@pytest.fixture
def installed(project):
    project.write("../site-packages/zoo/__init__.py", "from .layers import Stem, legacy, small\n")
    project.write("../site-packages/zoo/layers.py", LAYERS)
    project.configure('python = "../site-packages"')
    return project


def shapes(project, code):
    project.write("main.py", START + code)
    notes = project.analysis().notes(str(project.root / "main.py"))
    return [note.text for note in notes if note.kind == "variable"]


@pytest.mark.parametrize(
    "code",
    [
        "def main():\n    y = zoo.small(pretrained=False)(torch.ones(2, 3, 8, 8))\n",
        "class Own(zoo.Stem): ...\ndef main():\n    y = Own(8)(torch.ones(2, 3, 8, 8))\n",
        "@zoo.legacy\ndef own(): return zoo.Stem(8)\ndef main():\n    y = own()(torch.ones(2, 3, 8, 8))\n",
        "TABLE = {'s': zoo.small}\ndef main():\n    y = TABLE['s']()(torch.ones(2, 3, 8, 8))\n",
    ],
)
def test_a_model_is_read_from_its_source(installed, code):
    assert shapes(installed, code) == ["Float32[2 8 4 4]"]


def test_named_axes_count_as_known(installed):
    assert shapes(installed, 'def f(x: Float[Tensor, "b 3 8 8"]):\n    y = zoo.small()(x)\n') == ["Float[b 8 4 4]"]


def test_a_fault_inside_is_reported_at_the_call_and_follows_the_package(installed):
    installed.write("main.py", START + "def main():\n    return zoo.small()(torch.ones(2, 1, 8, 8))\n")
    (finding,) = json.loads(installed.run("check", "--format", "json").out)
    assert (finding["path"], finding["line"], finding["code"]) == ("main.py", 6, "shape-mismatch")
    installed.write("../site-packages/zoo/layers.py", LAYERS.replace("Conv2d(3", "Conv2d(1"))
    assert installed.found() == []


@pytest.mark.parametrize(
    "body", ["return zoo.small(width)", "zoo.small()", "return torch.compile(lambda: zoo.small())()"]
)
def test_it_is_not_read_for_unknown_values_for_no_result_or_in_compiled_code(installed, body):
    path = installed.write("main.py", f"{START}def main(width):\n    torch.ones(3)\n    {body}\n")
    assert not [each for each in installed.analysis().dependencies(path) if each.endswith("layers.py")]
