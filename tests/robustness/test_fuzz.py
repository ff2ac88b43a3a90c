"""Damaged programs never crash the analysis or make it run on. `FUZZ_CASES=5000` runs more of each kind."""

import inspect
import os
import random
import re
import runpy
import sys
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from support import programs
from support.mutating import dim_string, mutate_arguments, mutate_tokens, mutate_tree

import shapelsp.libraries  # noqa: F401  (registers the operations)
from shapelsp.analysis import Analysis
from shapelsp.infer.operations.registry import OPERATIONS
from shapelsp.project.settings import load_settings
from shapelsp.shapes import dtypes

CASES = int(os.environ.get("FUZZ_CASES", "20"))
DTYPES = {min(dtype.names): name for name, dtype in dtypes.JAXTYPING.items() if len(dtype.names) == 1}
MOST_CALLS = 6_000_000  # of Python functions for one program: a measure of work that is the same on every machine


@cache
def originals():
    examples = sorted((Path(__file__).parents[2] / "examples").rglob("*.py"))
    labelled = 4 * programs.load("shapes") + programs.load("compile")  # the first are fewer, and much longer
    return [program.text for program in labelled] + [path.read_text(encoding="utf-8") for path in examples]


def damaged_tree(chance):
    return mutate_tree(chance, chance.choice(originals()), chance.randint(1, 16), donor=chance.choice(originals()))


def damaged_tokens(chance):
    return mutate_tokens(chance, chance.choice(originals()), chance.randint(1, 8))


@cache
def probes():
    paths = sorted(Path(__file__).parent.parent.glob("operations/probes/*.py"))
    return [probe for path in paths for probe in runpy.run_path(str(path))["PROBES"]]


@cache
def parameters_of(called):
    rules = dict.fromkeys(rule for name, rule in OPERATIONS.items() if name.endswith(f".{called}"))
    return [name for rule in rules for name in list(inspect.signature(rule).parameters)[2:]]


def as_module(chance, chosen):
    """A function for each probe, of which half are compiled."""
    imports, functions = {"import jax, jaxtyping as jt", *(probe.imports for probe in chosen)}, []
    for index, probe in enumerate(chosen):
        array = {"torch": "torch.Tensor", "jax": "jax.Array", "numpy": "np.ndarray"}[probe.library]
        parameters = [f'{name}: jt.{DTYPES[kind]}[{array}, "{" ".join(dims)}"]' for name, kind, dims in probe.inputs]
        decorator = chance.choice(["", "@torch.compile\n" if probe.library == "torch" else "@jax.jit\n"])
        header = f"{decorator}def probe{index}({', '.join(parameters)}):"
        functions.append("\n    ".join([header, *map(str.strip, probe.code.split(";"))]))
    return "\n".join([*sorted(imports), *functions])


def odd_arguments(chance):
    """Calls that test the operations, on arrays of other ranks and with arguments that make no sense."""
    odd = ["", "0", "1 1", "0 a 0", "a b c d e f", "...", "*a b", "a *b 2", "_ _", "#a", "2**70 2**70"]

    def spoilt(probe):
        inputs = [(name, kind, chance.choice([dims, [chance.choice(odd)]])) for name, kind, dims in probe.inputs]
        return replace(probe, inputs=inputs)

    return mutate_arguments(
        chance, as_module(chance, list(map(spoilt, chance.sample(probes(), 10)))), 12, parameters_of
    )


def zero_sizes(chance):
    """The same calls with constant sizes, and with zeros for strides, groups and the like."""

    def spoilt(probe):
        sizes = defaultdict(lambda: chance.choice("014444"))
        inputs = [(name, kind, [d if d.isdigit() else sizes[d] for d in dims]) for name, kind, dims in probe.inputs]
        code = re.sub(r"(?<![\w.])\d+(?![\w.])", lambda number: chance.choice(["0", number[0], number[0]]), probe.code)
        return replace(probe, code=code, inputs=inputs)

    return as_module(chance, list(map(spoilt, chance.sample(probes(), 40))))


def odd_dim_strings(chance):
    first, second, local, result, field = (f"Float[Tensor, {dim_string(chance)!r}]" for _ in range(5))
    return f"""
import torch
from jaxtyping import Float
from torch import Tensor

class Layer(torch.nn.Module):
    weight: {field}

    def forward(self, x: {first}, y: {second}, n: int) -> {result}:
        z: {local} = x + y
        return torch.cat([z, self.weight]).sum(-1)

def caller(layer: Layer, x: Float[Tensor, "a b"], y: {second}) -> {first}:
    return layer(x, y, 3)
"""


class RanOn(BaseException):
    """Not an `Exception`, which the analysis would turn into a finding."""


@contextmanager
def bounded_work():
    left = MOST_CALLS

    def count(frame, event, argument):
        nonlocal left
        left -= 1
        if left < 0:
            raise RanOn

    previous = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(previous)


def failures(folder, text):
    """As the editor asks, since that also works out the shapes to show."""
    analysis, path = Analysis(load_settings(str(folder)), cache=False, editor=True), str(folder / "fuzzed.py")
    analysis.set_overlay(path, text)
    analysis._modules.runner()  # loading the interpreter is not counted
    try:
        with bounded_work():
            findings = analysis.check([path]).findings
    except RanOn:
        return [f"more than {MOST_CALLS} calls"]
    return [f"line {finding.span.line}: {finding.message}" for finding in findings if finding.code in programs.FAILURES]


@pytest.mark.parametrize("make", [damaged_tree, damaged_tokens, odd_arguments, zero_sizes, odd_dim_strings])
def test_no_crash_and_bounded_work(tmp_path, make):
    (tmp_path / "pyproject.toml").touch()
    for seed in range(CASES):
        text = make(random.Random(seed))
        assert not failures(tmp_path.resolve(), text), f"seed {seed}:\n{text}"
