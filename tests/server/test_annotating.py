"""An annotation claims no more than is known."""

import pytest
from support.checking import HEADER

TOWERS = (
    HEADER
    + """import torch
from torch import nn
class Tower(nn.Module):
    def __init__(self, d: int, width: int):
        super().__init__()
        self.out = nn.Linear(d, width)
    def forward(self, x):
        return self.out(x)
class Both(nn.Module):
    def __init__(self, image: Tower, text: Tower):
        super().__init__()
        self.image, self.text = image, text
"""
)
CACHE = (
    HEADER
    + """import torch
class Cache:
    def __init__(self, d: int):
        self.keys = torch.zeros({start})
    def change(self, k: Float[Tensor, "n d"], other):
        {change}
class Unrelated:
    def __init__(self):
        self.keys = None
"""
)


def offered(editor, uri, piece):
    """The annotation of the first hint on a line, or why it has none."""
    hint = editor.raw_hints(uri, piece)[0]
    written = [edit["newText"] for edit in hint.get("textEdits", ()) if edit["range"]["start"] == hint["position"]]
    return written[0].lstrip(":-> ") if written else hint["tooltip"].partition("Cannot be annotated: ")[2]


def test_two_towers_get_two_names(editor, root):
    method = '    def forward(self, x: Float[Tensor, "b d"]):\n        return self.image(x), self.text(x)\n'
    uri = editor.open(root / "model.py", TOWERS + method)
    (title,) = editor.actions(uri, "def forward(self, x: ")
    assert title == 'Annotate forward -> tuple[Float[Tensor, "b image_width"], Float[Tensor, "b text_width"]]'


@pytest.mark.parametrize(
    ("signature", "body", "dims"),
    [
        ('x: Float[Tensor, "b d"])', "pass", "b width"),
        ('x: Float[Tensor, "width d"])', "pass", "width image_width"),
        ('x: Float[Tensor, "b d"])', 'z: Float[Tensor, "b width"] = self.text(x)', "b image_width"),
        ('x: Float[Tensor, "b d"])', 'z: Float[Tensor, "b out"] = self.image(x)', "b out"),
        ('x: Float[Tensor, "b d"])', 'assert isinstance(other(), Float[Tensor, "width"])', "b image_width"),
        ('x: Float[Tensor, "b d"]) -> Float[Tensor, "b width"]', "return self.text(x)", "b image_width"),
        ('x: Float[Tensor, "b d"]) -> Float[Tensor, "b width"]', "return y", "b width"),
    ],
)
def test_a_new_name_means_nothing_else_in_the_function(editor, root, signature, body, dims):
    method = f"    def forward(self, {signature}:\n        y = self.image(x)\n        {body}\n"
    uri = editor.open(root / "model.py", TOWERS + method)
    assert offered(editor, uri, "y = self") == f'Float[Tensor, "{dims}"]'


@pytest.mark.parametrize(
    ("given", "result", "dims"),
    [
        ("#b n", "m * 2", "#b n"),
        ("#b n", "m.flatten()", "_"),
        ("#b n", "m.repeat(2, 2)", "_ 2*n"),
        ("*#b n", "m * 2", "*#b n"),
        ("#3 n", "m.T", "n #3"),
        ("#3 n", "m.repeat(2, 1)", "_ n"),
    ],
)
def test_an_axis_that_may_be_one_stays_so(editor, root, given, result, dims):
    uri = editor.open(root / "model.py", f'{HEADER}def f(m: Float[Tensor, "{given}"]): return {result}, m\n')
    assert offered(editor, uri, "def f") == f'tuple[Float[Tensor, "{dims}"], Float[Tensor, "{given}"]]'


def test_a_field_that_may_be_one_stays_so(editor, root):
    fields = '@dataclass\nclass Batch:\n    x: Float[Tensor, "b n"]\n    m: Float[Tensor, "#b n"]\n'
    text = f"{HEADER}from dataclasses import dataclass\n{fields}    def f(self): return self.m * 2\n"
    assert offered(editor, editor.open(root / "model.py", text), "def f") == 'Float[Tensor, "#b n"]'


def test_the_fix_of_a_return_annotation_keeps_the_mark_too(editor, root):
    text = f'{HEADER}def f(m: Float[Tensor, "#b n"]) -> Float[Tensor, "n"]:\n    return m * 2\n'
    uri = editor.open(root / "model.py", text)
    edit = editor.actions(uri, "m * 2")["Rewrite the return annotation (unsafe)"]["edit"]
    assert '-> Float[Tensor, "#b n"]' in editor.after(edit)[uri]


@pytest.mark.parametrize(
    ("start", "change", "expected"),
    [
        ("0, d", "self.keys = torch.cat([self.keys, k])", '[Tensor, "_ d"]'),
        ("1, d", "self.keys = torch.cat([self.keys, other])", '[Tensor, "_ d"]'),
        ("8, d", "self.keys = self.keys[1:]", '[Tensor, "_ d"]'),
        ("d, d", "self.keys = torch.block_diag(self.keys, k)", '[Tensor, "_ _"]'),
        ("0", "self.keys = torch.cat([self.keys, other])", '[Tensor, "..."]'),
        ("8, d", "self.keys = k", 'Float[Tensor, "_ d"]'),
        ("8, d", "self.keys = k.sum(0)", 'Float[Tensor, "... d"]'),
        ("8, d", "other.keys = k", 'Float[Tensor, "_ d"]'),
        ("0, d", "pass", '[Tensor, "_ d"]'),
        ("8, d", "self.keys[0] = 1", '[Tensor, "8 d"]'),
        ("8, d", "self.keys = None", "`self.keys` is also assigned something else."),
        ("8, d", "setattr(self, 'keys', other)", "`self.keys` is also assigned something else."),
    ],
)
def test_an_attribute_is_annotated_for_all_that_it_is_given(editor, root, start, change, expected):
    uri = editor.open(root / "model.py", CACHE.format(start=start, change=change))
    assert offered(editor, uri, "self.keys = torch.zeros").endswith(expected)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("y = y * 2", 'Float[Tensor, "n d"]'),
        ("y = y.repeat(2, 1)", 'Float[Tensor, "_ d"]'),
        ("y = y > 0", 'Shaped[Tensor, "n d"]'),
        ('y: Float[Tensor, "n"] = y.sum(1); y = y.sum()', 'Float[Tensor, "n d"]'),
        ("y = [y for y in x]", "`y` is also assigned something else."),
        ("def g():\n        nonlocal y", "`y` is also assigned something else."),
    ],
)
def test_a_variable_is_annotated_for_what_it_is_given_later(editor, root, later, expected):
    uri = editor.open(root / "model.py", f'{HEADER}def f(x: Float[Tensor, "n d"]):\n    y = x\n    {later}\n')
    assert offered(editor, uri, "y = x") == expected


@pytest.mark.parametrize(
    ("parameters", "value", "expected"),
    [
        ('x: Float[np.ndarray, "n"]', "x.sum()", 'Float[np.ndarray | np.generic, ""]'),
        ('x: Float[np.ndarray, "*b n"]', "x.sum(-1)", 'Float[np.ndarray | np.generic, "*b"]'),
        ('x: Float[ArrayLike, "n"]', "x * 2", 'Float[ArrayLike, "n"]'),
        ('x: Float[t.Tensor, "n"], t: int', "x * 2", 'Float[Tensor, "n"]'),
        ('x: list[Float[t.Tensor, "n"]]', "x[0].repeat(2)", 'Float[t.Tensor, "_"]'),
    ],
)
def test_an_annotation_fits_what_the_checker_will_meet(editor, root, parameters, value, expected):
    imports = "import numpy as np, torch as t\nfrom jaxtyping import ArrayLike, Float\n"
    uri = editor.open(root / "model.py", f"{imports}def f({parameters}):\n    y = {value}\n")
    assert offered(editor, uri, "y = ") == expected


def test_an_import_that_comes_too_late_is_not_relied_on(editor, root):
    text = "import torch\ny = torch.ones(3) > 0\nfrom jaxtyping import Bool\n"
    uri = editor.open(root / "model.py", text)
    after = editor.edited(uri, editor.raw_hints(uri)[0]["textEdits"])
    assert after.index("import Bool") < after.index("y: Bool")


def test_a_parameter_of_nnx_is_not_annotated_as_an_array(editor, root):
    text = """import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array
class Net(nnx.Module):
    def __init__(self, d: int):
        self.bias = nnx.Param(jnp.zeros(d))
        same = self.bias
        twice = self.bias * 2
"""
    uri = editor.open(root / "model.py", text)
    assert all("nnx.Param" in offered(editor, uri, piece) for piece in ("self.bias = ", "same = "))
    assert offered(editor, uri, "twice = ").endswith('[Array, "d"]')
