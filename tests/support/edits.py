"""Seeded edits to projects of several files. Some change the findings, and the others must not."""

import ast
import re

from support import programs

# A program in which each `{slot}` can make or mend a finding in another function or file.
TEMPLATES = {
    "pyproject.toml": '[tool.shapelsp]\npython = "env"\nstubs = ["stubs"]\n{setting}\n',
    "env/pyvenv.cfg": "version = 3.11.7\n",
    "env/lib/python3.11/site-packages/geometry.pth": "../../../../../sibling\n",
    "../sibling/geometry/__init__.py": "from geometry.norms import norm\n",
    "../sibling/geometry/norms.py": "{editable}\n    return x\n",
    "stubs/spectra.pyi": """\
from jaxtyping import Float
from torch import Tensor
def bins(x: Float[Tensor, "b t"]) -> Float[Tensor, "b {stub}"]: ...
""",
    "sizes.py": """\
import torch
WIDTH = {constant}
def table():
    return torch.zeros({made}, 3)
TABLE = table()
def configure():
    {flag}
""",
    "layers.py": """\
import torch
from sizes import WIDTH
class Narrow(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Linear(8, {inherited})
    def reset(self):
        {reassigned}
class Wide(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Linear(8, 32)
def head():
    return torch.nn.Linear(WIDTH, {helper})
def passing(function):
    def wrapper(*arguments):
        return function(*arguments){wrapped}
    return wrapper
""",
    "model.py": """\
import torch
from geometry import norm
from jaxtyping import Float
from spectra import bins
from torch import Tensor
import layers
import sizes
class Model(layers.{base}):
    def __init__(self):
        super().__init__()
        self.second = torch.nn.Linear(16, {own})
        self.head = layers.head()
    def forward(self, x: Float[Tensor, "b 8"]) -> Float[Tensor, "b 2"]:
        return self.head(self.second(self.first(x)))
@layers.passing
def double(x):
    return x * 2
def doubled(x: Float[Tensor, "b 8"]) -> Float[Tensor, "b 8"]:
    return double(x)
def looked_up(x: Float[Tensor, "b 5"]):
    return x @ sizes.TABLE
def spectrum(x: Float[Tensor, "b t"]) -> Float[Tensor, "b 64"]:
    return bins(x)
def length(x: Float[Tensor, "n 4"]):
    return norm(x)
def scaled(x: Tensor):
    return x * x.sum().item()
""",
    "train.py": """\
import torch
import sizes
from model import scaled
def main():
    fast = {compiler}
    return fast(torch.ones(3))
""",
}
_ANNOTATED = 'from jaxtyping import Float\nfrom torch import Tensor\ndef norm(x: Float[Tensor, "n {}"]):'
SLOTS = {
    "own": ["4", "6"],
    "inherited": ["16", "24"],
    "base": ["Narrow", "Wide"],
    "reassigned": ["pass", "self.first = None"],
    "helper": ["2", "7"],
    "constant": ["4", "6"],
    "made": ["5", "9"],
    "wrapped": ["", ".sum(0)"],
    "stub": ["64", "65"],
    "editable": ["def norm(x):", _ANNOTATED.format(3), _ANNOTATED.format(4)],
    "compiler": ["torch.compile(scaled)", "scaled", "torch.compile(scaled, fullgraph=True)"],
    "flag": ["pass", "torch._dynamo.config.capture_scalar_outputs = True"],
    "setting": ["", 'versions = {torch = "2.4"}', 'ignore = ["return-shape"]'],
}
# Words that a search of the text would take for code.
COMMENTS = ["", "# jitter", "# zeros(", "# we never compile this", "# Tracer", "# pallas", "# yield", "# .backward("]


class Edited:
    """Files by name, as lists of lines, and the comments and blank lines that have been put between those."""

    def __init__(self, rng):
        self.rng = rng
        self._padding = {}

    def files(self):
        return {
            name: "".join(
                self._padding.get((name, at), "") + line for at, line in enumerate(text.splitlines(keepends=True))
            )
            for name, text in self.code().items()
        }

    def pad(self):
        """Adds comments and blank lines, which must change nothing but line numbers."""
        name, text = self.rng.choice([item for item in self.code().items() if item[0].endswith(".py")])
        starts = [_first_line(node) - 1 for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)]
        for at in self.rng.choices(starts, k=3):
            self._padding[name, at] = f"{self.rng.choice(COMMENTS)}\n" * self.rng.choice([1, 1, 2, 40])


class Slotted(Edited):
    def __init__(self, rng):
        super().__init__(rng)
        self.chosen = {slot: options[0] for slot, options in SLOTS.items()}

    def code(self):
        return {name: re.sub(r"\{(\w+)\}", lambda slot: self.chosen[slot[1]], text) for name, text in TEMPLATES.items()}

    def change(self):
        """Most often back to the first option, since one fault hides those behind it."""
        changed = [slot for slot, options in SLOTS.items() if self.chosen[slot] != options[0]]
        slot = self.rng.choice(changed if self.rng.randrange(5) < len(changed) else list(SLOTS))
        self.chosen[slot] = self.rng.choice([each for each in SLOTS[slot] if each != self.chosen[slot]])


class Split(Edited):
    """One of the labelled programs, with its top-level statements dealt out to modules that import one another."""

    def __init__(self, rng):
        super().__init__(rng)
        self._program = rng.choice(programs.load(rng.choice(["shapes", "varied", "awkward", "compile"])))
        self._text = self._program.text
        self._owners = [rng.randrange(3) for _ in ast.parse(self._text).body]

    def code(self):
        lines, body = self._text.splitlines(keepends=True), ast.parse(self._text).body
        texts = ["".join(lines[_first_line(node) - 1 : node.end_lineno]) for node in body]
        imports = [text for node, text in zip(body, texts) if isinstance(node, ast.Import | ast.ImportFrom)]
        homes = {name: owner for node, owner in zip(body, self._owners) for name in _defined(node)}
        files = {"pyproject.toml": ""}
        for part in range(3):
            others = [f"from part{home} import {name}\n" for name, home in homes.items() if home != part]
            own = [text for text, owner in zip(texts, self._owners) if owner == part and text not in imports]
            files[f"part{part}.py"] = "".join([*imports, *others, *own, "pass\n"])
        return files

    def change(self):
        """Plants one of its bugs, changes a number, drops a statement, or undoes all that."""
        self._text = self.rng.choice([self._program.text, self._text, *list(self._program.mutants.values())[:4]])
        lines, nodes = self._text.splitlines(keepends=True), list(ast.walk(ast.parse(self._text)))
        numbers = [node for node in nodes if isinstance(node, ast.Constant) and type(node.value) is int]
        simple = [node for node in nodes if isinstance(node, ast.Assign | ast.Expr) and node.col_offset]
        node = self.rng.choice([*numbers, *simple, *[None] * (len(numbers) // 2 + 1)])
        if node is not None and node.lineno == node.end_lineno:
            line, new = lines[node.lineno - 1].encode(), str(node.value + 1) if node in numbers else "pass"
            lines[node.lineno - 1] = f"{line[: node.col_offset].decode()}{new}{line[node.end_col_offset :].decode()}"
            self._text = "".join(lines)


def _first_line(node):
    return min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])


def _defined(node):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    return [target.id for target in getattr(node, "targets", ()) if isinstance(target, ast.Name)]
