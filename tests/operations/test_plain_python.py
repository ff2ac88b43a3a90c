"""Python that computes a size in a model's constructor, against what Python itself gives.

Each line of `plain_python.txt` is an expression, or statements that leave the size in `r`. Those above the blank line
must be worked out. Those below it may stay unknown, but must not be wrong.
"""

import re
import runpy
from pathlib import Path

from shapelsp.analysis.api import Analysis
from shapelsp.project.settings import load_settings

FOLLOWED, OTHERS = map(str.splitlines, Path(__file__).with_name("plain_python.txt").read_text().split("\n\n"))
PRELUDE = """
import ast, collections, collections.abc, copy, dataclasses, enum, functools, inspect, itertools, json, math
import numbers, operator, re, string, types, typing
import numpy as np, torch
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
CASE = """
class Model{number}(nn.Module):
    def __init__(self):
        super().__init__()
        {code}
        self.table = torch.zeros(r)

def build{number}():
    table = Model{number}().table * torch.ones(())
    return table
"""


def test_sizes_are_those_that_python_computes(tmp_path):
    text, lines = PRELUDE, []
    for number, code in enumerate([*FOLLOWED, *OTHERS]):
        text += CASE.format(number=number, code=code if "; r = " in code else f"r = {code}")
        lines.append((code, text.count("\n") - 1))
    (tmp_path / "pyproject.toml").touch()
    (path := tmp_path / "models.py").write_text(text)
    real = runpy.run_path(str(path))
    analysis = Analysis(load_settings(str(tmp_path)), cache=False)
    notes = {note.span.line: note.text for note in analysis.notes(str(path)) if note.span.column == 5}
    wrong = {}
    for number, (code, line) in enumerate(lines):
        size, inferred = str(len(real[f"build{number}"]())), re.findall(r"\[(.*?)\]", notes.get(line, ""))
        is_open = not inferred or not all(map(str.isdigit, inferred)) or size in inferred
        if not (inferred == [size] if code in FOLLOWED else is_open):
            wrong[code] = size, inferred
    assert wrong == {}
    assert analysis.check([str(path)]).findings == []
