"""Writes random functions, with the return annotation that shapelsp infers or that a hasty author would give."""

import random
import warnings
from typing import NamedTuple

import numpy as np

from shapelsp.analysis import Analysis
from shapelsp.project.settings import load_settings

_IMPORTS = "import einops\nimport numpy as np\nfrom jaxtyping import *\n"
HEADERS = {
    "torch": f"{_IMPORTS}import torch, torch as xp, torch.nn.functional as F\nfrom torch import Tensor as A\n",
    "jax": f"{_IMPORTS}import jax\nimport jax.numpy as xp\nfrom jax import Array as A\n",
    "numpy": f"{_IMPORTS}import numpy as xp\nfrom numpy import ndarray as A\n",
}
SIGNATURES = [
    ("n", "n"),
    ("n", "m"),
    ("n d", "d"),
    ("n d", "m d"),
    ("n d", "#n #d"),
    ("#n d", "n #d"),
    ("#n d", "#n d"),
    ("n n", "n 1"),
    ("n 3", "3"),
    ("n d", "n+1 d"),
    ("n d", "2*n d"),
    ("b n d", "b n"),
    ("b n d", "b #n d"),
    ("b n d", "_ _ d"),
    ("*s n d", "*s n d"),
    ("*s n d", "*#s n d"),
    ("*#s d", "*#s d"),
    ("... d", "... d"),
    ("*s", ""),
]
_DTYPES = ["Float"] * 8 + ["Float32", "Float64", "Int", "Bool", "Num", "Inexact", "Shaped", "UInt8"]
_SIZES = "k | k | 1 | 2 | 3 | k + 1 | {b}.shape[-1] | len({b}) | {a}.shape[-1] // 2 | len({a}) - 1 | min(k, len({a}))"
_SHARED = """
{a} + {b} | {a} * {b} | {a} / 2 | {a} // 2 | {a} * 0.5 | {a} + k | {a} > {b} | {a} ** 2 | abs({a}) | {a} @ {b} | {a}.T
{a}[{n}:] | {a}[:{n}] | {a}[-({n}):] | {a}[:-({n})] | {a}[..., ::2] | {a}[..., 1::2] | {a}[..., :{n}] | {a}[..., {n}:]
{a}[1:-1] | {a}[::{n}] | {a}[{n}:{o}] | {a}[0] | {a}[..., -1] | {a}[None] | {a}[..., None] | {a}[:, None] | {a}[:1]
{a}[{a} > 0] | {a}[xp.arange({n})] | {a}[1:] - {a}[:-1] | {a}.squeeze() | {a}.squeeze({i}) | {a}.sum({i}) | {a}.sum()
{a}.mean({i}) | {a}.sum({i}, keepdims=True) | {a}.argmax({i}) | {a}.cumsum({i}) | {a}.reshape(-1) | {a}.flatten()
{a}.reshape({n}, -1) | {a}.reshape(-1, {n}) | {a}.reshape({b}.shape) | {a}.swapaxes(0, -1) | {a}.diagonal()
xp.concatenate([{a}, {b}], {i}) | xp.stack([{a}, {b}], {i}) | xp.where({a} > 0, {a}, {b}) | xp.maximum({a}, {b})
xp.zeros(({n}, {o})) | xp.ones({n}) | xp.arange({n}) | xp.arange({n}, {o}) | xp.arange(0, {n}, 2) | xp.eye({n})
xp.zeros_like({a}) | xp.zeros({a}.shape[1:]) | xp.broadcast_to({a}, {b}.shape) | xp.tile({a}, ({n},)) | xp.diag({a})
xp.diff({a}) | xp.outer({a}, {b}) | xp.einsum("...i,...i->...", {a}, {b}) | xp.einsum("ij,ij->i", {a}, {b})
xp.fft.irfft(xp.fft.rfft({a})) | xp.fft.rfft({a}) | xp.sqrt({a}) | xp.linspace(0, 1, {n}) | xp.hstack([{a}, {b}])
xp.stack([row for row in {a}]) | xp.stack([{a} for _ in range({n})]) | xp.stack([p + q for p, q in zip({a}, {b})])
xp.stack([{a}[i] for i in range(1, len({a}))]) | sum(row for row in {a}) | sum({a} for _ in range({n}))
xp.concatenate([{a}[i : i + 2] for i in range(0, len({a}), 2)]) | xp.concatenate([{a}] * ({n})) | xp.diag({a}, {n})
einops.rearrange({a}, "... (p q) -> ... p q", q={n}) | einops.repeat({a}, "... -> ... r", r={n}) | xp.vstack([{a}, {b}])
{a} if flag else {b} | {a} if z is None else z | {a} if len({a}) > 1 else {b} | {a} if {a}.ndim > 2 else {a}[None]
"""
_OWN = {
    "torch": """
{a}.chunk(2, {i})[0] | {a}.chunk({n}, {i})[-1] | {a}.split({n}, {i})[0] | {a}.split(2, {i})[-1] | {a}.unbind({i})[0]
torch.stack({a}.chunk(2)) | torch.stack({a}.split(2)) | torch.cat({a}.split({n})) | {a}.unfold({i}, {n}, 2)
{a}.expand_as({b}) | {a}.expand({n}, *{a}.shape) | {a}.repeat_interleave({n}, {i}) | {a}.topk({n}).values | {a}.float()
{a}.long() | {a}.to({b}) | {a}.masked_fill({b} > 0, 0) | {a}.narrow({i}, 0, {n}) | {a}.unflatten({i}, (2, -1))
F.pad({a}, ({n}, 0)) | F.avg_pool1d({a}, 2) | F.max_pool1d({a}, 3, 2, 1) | F.max_pool1d({a}, 2, ceil_mode=True)
F.conv1d({a}, torch.ones(2, {a}.shape[-2], {n}), padding=({n}) // 2) | F.interpolate({a}, scale_factor=2)
F.conv1d({a}, torch.ones(2, {a}.shape[-2], 3), stride=2, padding=1) | F.interpolate({a}, scale_factor=0.5)
F.linear({a}, {b}) | F.mse_loss({a}, {b}, reduction="none") | F.cosine_similarity({a}, {b}, dim={i}) | F.glu({a})
{a}.clone().add_({b}) | {a}.clone().unsqueeze_(0) | {a}.tensor_split(2)[0] | {a}.flatten(1) | torch.cdist({a}, {b})
""",
    "numpy": """
xp.array_split({a}, 2)[0] | xp.split({a}, [{n}])[1] | xp.split({a}, 2, {i})[0] | xp.pad({a}, 1) | {a}[::-1] | {a}.copy()
xp.repeat({a}, {n}, {i}) | xp.convolve({a}, {b}, "same") | xp.convolve({a}, {b}, "valid") | xp.cov({a}) | {a}.dot({b})
{a}.astype(int) | {a}.astype({b}.dtype) | xp.delete({a}, 0, {i}) | xp.linalg.norm({a}, axis={i}) | xp.append({a}, {b})
xp.take({a}, 0, {i}) | xp.atleast_2d({a}) | xp.clip({a}, 0, {b}) | xp.linalg.qr({a})[0] | xp.diff({a}, {n})
""",
}
_STATEMENTS = [
    *["{new} = {step}"] * 14,
    "{new} = {a}\nfor _ in range({n}):\n    {new} = {again}",
    "{new} = {a}\nfor _ in range(1, len({b})):\n    {new} = {step}",
    "{new} = 0\nfor row in {a}[1:]:\n    {new} = {new} + row",
    "{new} = None\nfor _ in range({n}):\n    {new} = {step}",
    "{new} = {a}\nwhile len({new}) > 2:\n    {new} = {new}[1:]",
    "parts = []\nfor i in range({n}):\n    parts.append({step})\n{new} = xp.stack(parts)",
    "parts = [{a}]\nfor i in range({n}):\n    if i % 2:\n        parts.append({a})\n{new} = xp.stack(parts)",
    "{new} = {a}\nif z is not None:\n    {new} = {new} + z",
    "{new} = {a}\nif {n} > {o}:\n    {new} = {step}",
    "{new} = {a}\nif {a}.shape[-1] % 2:\n    {new} = {step}",
    "{new} = {a}\nif {a}.shape != {b}.shape:\n    {new} = {step}",
    "try:\n    {new} = {step}\nexcept Exception:\n    {new} = {a}",
    "{new} = {a} * 1\n{new} += {b}",
    "assert {n} == {o}\n{new} = {step}",
    "_ = {a} + {b}\n{new} = {step}",
]
_USUAL = {"b": 10, "n": 12, "m": 14, "d": 16, "k": 4}
_HASTY = [
    "{}",
    "{}-1",
    "{}+1",
    "{}//2",
    "2*{}",
    "{}-{{k}}",
    "{}+{{k}}",
    "{}//{{k}}",
    "{}*{{k}}",
    "{}*d",
    "{}+m",
    "{}-2",
]


class Draft(NamedTuple):
    parameters: str
    body: list[str]  # the last line is `return ` and a name
    hasty: str | None = None  # the annotation that one run at convenient sizes suggests

    def text(self, name, returns=None):
        arrow = f" -> {returns}" if returns else ""
        return f"def {name}({self.parameters}){arrow}:\n" + "".join(f"    {line}\n" for line in self.body)


def _options(text):
    return [each for line in text.strip().splitlines() for each in line.split(" | ")]


def _example(dims, dtype, namespace):
    words = [word.lstrip("#") for word in dims.split()]
    shape = [6 if word in ("_", "...") or "s" in word else eval(word, dict(_USUAL)) for word in words]
    name = {"Float64": "float64", "Int": "int64", "Bool": "bool", "UInt8": "uint8"}.get(dtype, "float32")
    return namespace["xp"].asarray(np.ones(shape, name))


def _hasty(value, signature):
    names = [name for name in "bnmd" if name in " ".join(signature)]
    formulas = [form.format(name) for form in _HASTY for name in names if form[-1] in (*names, *"}12")]
    sizes = {eval(text.format(**_USUAL), dict(_USUAL)): text for text in reversed([*names, "{k}", *formulas])}
    sizes[6] = "*s" if "*s" in signature[0] and list(value.shape).count(6) == 1 else "_"
    kind = next(kind for kind in ("Float", "Complex", "UInt", "Int", "Bool") if kind.lower() in str(value.dtype))
    return f'{kind}[A, "{" ".join(sizes.get(size, str(size)) for size in value.shape)}"]'


def _count(array):
    return np.prod(array.shape)


def draft(library, chance, namespace):
    """Each statement is kept only if it runs at the usual sizes."""
    steps = _options(_SHARED) + _options(_OWN["torch" if library == "torch" else "numpy"])
    signature, dtypes = chance.choice(SIGNATURES), chance.choices(_DTYPES, k=2)
    x, y = (f'{dtype}[A, "{dims}"]' for dtype, dims in zip(dtypes, signature))
    values = {name: _example(*each, namespace) for name, *each in zip("xy", signature, dtypes)}
    scope = namespace | values | {"k": _USUAL["k"], "flag": True, "z": values["y"]}
    names, body, length = ["y", "x"], [], chance.randint(1, 3)
    while len(names) - 2 < length:
        words = {"a": chance.choice([*names[-1:] * 3, *names]), "b": chance.choice(names), "new": f"v{len(names)}"}
        words |= {key: chance.choice(_options(_SIZES)).format(**words) for key in "no"} | {
            "i": chance.choice([0, -1, 1])
        }
        step = chance.choice(steps)
        words |= {"step": step.format(**words), "again": step.format(**words | {"a": words["new"]})}
        statement = (template := chance.choice(_STATEMENTS)).format(**words)
        try:
            with warnings.catch_warnings(action="ignore"):
                if "{again}" in template and _count(eval(words["step"], scope)) > 2 * _count(scope[words["a"]]):
                    continue  # it would fill the memory
                exec(statement, after := dict(scope))
            if 0 < _count(after[words["new"]]) < 10**4:
                scope, names, body = after, [*names, words["new"]], [*body, *statement.split("\n")]
        except Exception:
            continue
    parameters = f"x: {x}, y: {y}, k: int, flag: bool, z: {y} | None"
    return Draft(parameters, [*body, f"return {names[-1]}"], _hasty(scope[names[-1]], signature))


def drafts(library, seed, count):
    exec(HEADERS["torch" if library == "torch" else "numpy"], namespace := {})  # NumPy stands in for the slower JAX
    chance = random.Random(f"{library} {seed}")
    return [draft(library, chance, namespace) for _ in range(count)]


def write_annotated(path, header, functions):
    """Writes each draft once for each of its return annotations."""
    path.write_text(header + "".join(each.text(f"f{at}") for at, each in enumerate(functions)), encoding="utf-8")
    notes = Analysis(load_settings(str(path.parent)), cache=False).notes(str(path))
    returned = {note.span.line: note for note in notes if note.kind == "expression" and note.dims is not None}
    line, texts = header.count("\n"), []
    for at, each in enumerate(functions):
        line += 1 + len(each.body)
        inferred = (note := returned.get(line)) and f'{note.dtype}[A, "{note.dims}"]'
        for number, annotation in enumerate(filter(None, dict.fromkeys((inferred, each.hasty)))):
            texts.append(each.text(f"f{at}_{number}", annotation))
    path.write_text(header + "".join(texts), encoding="utf-8")
