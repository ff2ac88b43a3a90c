"""What Annotate writes in drawn programs is run under the real jaxtyping, at several sizes."""

import ast
import os
import random
from itertools import product
from types import ModuleType

import pytest
import torch

HEADER = """\
import numpy as np
import torch
from beartype import beartype
from jaxtyping import Bool, Float, Float32, Float64, Inexact, Int, Int64, Num, Real, Shaped, jaxtyped
from torch import Tensor, nn

class Tower(nn.Module):
    def __init__(self, d: int, width: int):
        super().__init__()
        self.width = width
        self.out = nn.Linear(d, width)

    def forward(self, x):
        return self.out(x)

class Towers(nn.Module):
    def __init__(self, image: Tower, text: Tower, k: int):
        super().__init__()
        self.image, self.text, self.k = image, text, k
"""
SIGNATURES = [
    ("b n d", "b n d"),
    ("#b n d", "b n d"),
    ("#b n d", "#b #n d"),
    ("b #n d", "b n d"),
    ("*lead n d", "*#lead n d"),
    ("*#lead n d", "*#lead n d"),
    ("#3 n d", "3 n d"),
    ("b width d", "_ width d"),
    ("k n d", "k 1 d"),
    ("... n d", "n d"),
]
# Each keeps at least two axes, so that any may follow any other.
STEPS = [
    "{a} * 2",
    "{a} > 0",
    "{a} + {b}",
    "{a}.mT",
    "{a}.sum(-1, keepdim=True)",
    "{a}.unsqueeze(0)",
    "{a}[..., 1:, :]",
    "{a}[..., ::2]",
    "{a}[..., :1]",
    "{a}.unsqueeze(-1).flatten(-3, -2)",
    "{a}.reshape(-1, {a}.shape[-1])",
    "torch.cat([{a}, {a}], 0)",
    "torch.cat([{a}, {a}], -2)",
    "torch.stack([{a}, {a}])",
    "{a} @ {b}.mT",
    "{a}.repeat_interleave(self.k, -1)",
    "torch.zeros({a}.shape[-2], self.k)",
    "torch.zeros(self.image.width, self.text.width)",
    "torch.zeros(0, {a}.shape[0])",
    "self.image({a})",
    "self.text({a})",
    "{a}[{a}.sum(-1) > 0]",
]
STATEMENTS = [
    *["{new} = {step}"] * 6,
    "{a} = {step}",
    "{new} = {a}\nfor _ in range(self.k):\n    {new} = torch.cat([{new}, {a}], -1)",
    "for tower in (self.image, self.text):\n    {new} = tower({a})",
    "{new} = {a}\nif self.k > 2:\n    {new} = {step}",
]
APART = {"b": 5, "n": 7, "d": 11, "width": 13, "k": 17, "image": 19, "text": 23}
SIZES = [
    {"b": 4, "n": 5, "d": 6, "width": 7, "k": 3, "image": 8, "text": 9, "count": 2, "lead": (2, 3)},
    {"b": 2, "n": 3, "d": 5, "width": 4, "k": 8, "image": 7, "text": 6, "count": 3, "lead": ()},
    {"b": 1, "n": 3, "d": 2, "width": 4, "k": 5, "image": 1, "text": 5, "count": 1, "lead": (4,)},
]
METHODS = 40


def method(number, signature, chance):
    lines, names = [], ["x", "y"]
    for at in range(chance.randint(2, 4)):
        a, b, new = chance.choice(names), chance.choice(names), f"v{at}"
        statement = chance.choice(STATEMENTS)
        step = chance.choice(STEPS).format(a=a, b=b)
        lines += statement.format(new=new, a=a, step=step).split("\n")
        names += [new] if "{new}" in statement else []
    lines.append(f"return {', '.join(names[-chance.randint(1, 3) :])}")
    x, y = (f'Float[Tensor, "{dims}"]' for dims in signature)
    return f"\n    def m{number}(self, x: {x}, y: {y}):\n" + "".join(f"        {line}\n" for line in lines)


def checked(text):
    """The module with a checker on each method, and a check wherever an annotated variable is assigned."""

    class Checks(ast.NodeTransformer):
        def visit_FunctionDef(self, node):
            self.declared = {}
            node.decorator_list.append(ast.parse("jaxtyped(typechecker=beartype)", mode="eval").body)
            return self.generic_visit(node)

        def visit_AnnAssign(self, node):
            self.declared[ast.unparse(node.target)] = ast.unparse(node.annotation)
            return self.followed(node, ast.unparse(node.target))

        def visit_Assign(self, node):
            return self.followed(node, ast.unparse(node.targets[0]))

        def followed(self, node, name):
            check = f"assert isinstance({name}, {self.declared.get(name)}), ({name!r}, {name}.shape)"
            return [node, *ast.parse(check).body] if name in self.declared else node

    return loaded(ast.unparse(Checks().visit(ast.parse(text))))


def loaded(text):
    module = ModuleType("drawn")
    exec(text, module.__dict__)
    return module


def arguments(signature, sizes, is_one):
    def axes(word):
        name = word.lstrip("*#")
        full = (
            sizes["lead"] if name in ("lead", "...") else [int(name) if name.isdigit() else sizes.get(name, sizes["b"])]
        )
        return [1 if "#" in word and is_one() else size for size in full]

    return [torch.randn([size for word in dims.split() for size in axes(word)]) for dims in signature]


def failure(module, number, sizes, arrays):
    image, text = (module.Tower(sizes["d"], sizes[name]) for name in ("image", "text"))
    try:
        getattr(module.Towers(image, text, sizes["count"]), f"m{number}")(*arrays)
    except Exception as error:
        return repr(error)[:200]


def annotate(editor, uri, wanted):
    hints = [hint for hint in editor.raw_hints(uri) if hint.get("textEdits") and wanted()]
    assert all(len(hint["textEdits"]) == 1 for hint in hints)
    editor.type(uri, editor.texts[uri], editor.edited(uri, [hint["textEdits"][0] for hint in hints]))
    return len(hints)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ANNOTATION_SEEDS", "1"))))
def test_jaxtyping_accepts_what_is_written(editor, root, seed):
    chance = random.Random(seed)
    signatures = [chance.choice(SIGNATURES) for _ in range(METHODS)]
    text = HEADER + "".join(method(number, signature, chance) for number, signature in enumerate(signatures))
    uri = editor.open(root / "model.py", text)
    # In two goes, since the second must respect the names that the first has given.
    written = annotate(editor, uri, lambda: chance.random() < 0.5) + annotate(editor, uri, lambda: True)
    plain, annotated = loaded(text), checked(editor.texts[uri])
    methods, runs, rejected = editor.texts[uri].split("\n    def m")[1:], 0, {}
    for sizes, (number, signature) in product(SIZES * 2, enumerate(signatures)):
        arrays, apart = arguments(signature, sizes, lambda: chance.random() < 0.5), sizes | APART
        # Drawn steps may not fit each other, or only by luck.
        if failure(plain, number, apart, arguments(signature, apart, lambda: False)):
            continue
        if not failure(plain, number, sizes, arrays):
            runs += 1
            if error := failure(annotated, number, sizes, arrays):
                rejected[number] = f"{methods[number]}{[array.shape for array in arrays]}: {error}"
    assert not rejected, "\n\n".join(rejected.values())
    assert written > METHODS and runs > METHODS
