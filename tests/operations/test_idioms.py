"""The ways in which model code computes sizes, holds layers and applies transforms, against what really happens.

Each line of a file in `idioms/` is an expression, or statements that leave their result in `r`. Those above the blank
line must be worked out. Those below it may stay unknown, but must not be wrong.
"""

import re
import runpy
from pathlib import Path

import pytest

from shapelsp.analysis.api import Analysis
from shapelsp.project.settings import load_settings

STANDARD = """
import ast, collections, collections.abc, copy, dataclasses, enum, functools, inspect, itertools, json, math
import numbers, operator, re, string, types, typing
import numpy as np
"""
TORCH = """
import torch, torch.nn.functional as F, torch.utils.checkpoint
from torch import nn

class A:
    def __init__(self):
        self.n = 2

class B(A): ...

def g(a, k=1):
    return a + k

def gen(n):
    for i in range(n):
        yield i + 1

@dataclasses.dataclass
class Cfg:
    w: int = 4

    @property
    def double(self):
        return self.w * 2

class Color(enum.Enum):
    RED = 1
    BLUE = 2

class P(typing.NamedTuple):
    x: int
    y: int
"""
JAX = """
import einops, equinox as eqx, flax, jax, jax.ad_checkpoint, jax.numpy as jnp, optax, scipy.constants
from flax import linen, nnx
"""
IN_CONSTRUCTOR = """
class Model{number}(nn.Module):
    def __init__(self):
        super().__init__()
        {code}
        self.table = torch.zeros(r)

def run{number}():
    result = Model{number}().table * torch.ones(())
    return result
"""
IN_FORWARD = """
class Model{number}(nn.Module):
    def forward(self, x):
        {code}
        return r

def run{number}():
    result = Model{number}()(torch.zeros(6, 4))
    return result
"""
IN_FUNCTION = """
def model{number}(x, key):
    {code}
    return r

def run{number}():
    result = model{number}(jnp.zeros((6, 4)), jax.random.key(0))
    return result
"""
PROGRAMS = {"sizes": (TORCH, IN_CONSTRUCTOR), "torch": (TORCH, IN_FORWARD), "jax": (JAX, IN_FUNCTION)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PROGRAMS)
def test_shapes_are_those_of_a_real_run(name, tmp_path):
    followed, _, others = (Path(__file__).parent / "idioms" / f"{name}.txt").read_text().partition("\n\n")
    prelude, case = PROGRAMS[name]
    text, lines = STANDARD + prelude, []
    for number, code in enumerate(followed.splitlines() + others.splitlines()):
        text += case.format(number=number, code=code if re.search(r"\br = ", code) else f"r = {code}")
        lines.append((code, text.count("\n") - 1))
    (tmp_path / "pyproject.toml").touch()
    (path := tmp_path / "models.py").write_text(text)
    real = runpy.run_path(str(path))
    analysis = Analysis(load_settings(str(tmp_path)), cache=False)
    notes = {note.span.line: note.text for note in analysis.notes(str(path)) if note.span.column == 5}
    wrong = {}
    for number, (code, line) in enumerate(lines):
        shape = " ".join(map(str, real[f"run{number}"]().shape))
        inferred = re.findall(r"\[(.*?)\]", notes.get(line, ""))
        is_open = not inferred or shape in inferred or not all(re.fullmatch(r"[\d ]*", each) for each in inferred)
        if not (inferred == [shape] if code in followed.splitlines() else is_open):
            wrong[code] = shape, inferred
    assert wrong == {}
    assert analysis.check([str(path)]).findings == []
