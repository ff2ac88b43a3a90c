"""Seeded chains of operations, with torch and NumPy as the oracle. `CHAINS=3000` makes a long run."""

import itertools
import math
import os
import random
import warnings

import numpy as np
import pytest
import torch
from support.inference import outcomes

COUNT = int(os.environ.get("CHAINS", 250))
HEADER = "import numpy as np, torch, torch.nn.functional as F\nfrom torch import nn\nfrom jaxtyping import Float\n"


def rules_found(lines, parameters=""):
    body = "".join(f"    {line}\n" for line in lines)
    return {str(event.rule) for event in outcomes(f"{HEADER}def chain({parameters}):\n{body}")["chain"].events}


def attempt(line, scope):
    """The message with which the library refuses the line, if it does."""
    try:
        with warnings.catch_warnings(action="ignore"):
            exec(line, {"torch": torch, "np": np, "F": torch.nn.functional, "nn": torch.nn}, scope)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        return str(error)
    return None


def regrouped(rng, shape):
    """Another shape of as many elements."""
    factors = [part for size in shape for part in ((2, size // 2) if size % 2 == 0 and rng.random() < 0.3 else (size,))]
    sizes = factors[:1]
    for factor in factors[1:]:
        sizes[-1:] = [sizes[-1] * factor] if rng.random() < 0.5 else [sizes[-1], factor]
    return sizes or [1]


def layout_step(rng, shape):
    rank = len(shape)
    axis, other = rng.randrange(rank), rng.randrange(rank)
    key = ", ".join(rng.choice([":", ":", "1:", ":-1", "::2", "1::3", "0", "None, :"]) for _ in range(axis + 1))
    spread = [rng.choice([1, 3]) if size == 1 else size for size in shape]
    return rng.choice(
        [
            *[f"x.transpose({axis}, {other})", f"x.permute({rng.sample(range(rank), rank)})", f"x[{key}]"] * 4,
            *[f"x.reshape({regrouped(rng, shape)})", f"x.unsqueeze({axis})", f"x.expand({spread})"] * 2,
            *("x.mT", f"x.movedim({axis}, {other})", f"x[..., {key}]", f"x.squeeze({axis})", f"x.flatten({axis})"),
            *(
                f"x.chunk(2, {axis})[0]",
                f"x.split(1, dim={axis})[0]",
                f"x.narrow({axis}, 0, 1)",
                f"x.unbind({axis})[0]",
            ),
            *("x.relu()", "x * 2", "-x", "x.clone()", "x.detach()", "x.float()", "x.double().float()", "x.mul_(2)"),
            *("F.dropout(x)", "F.dropout(x, training=False)", "F.relu(x, inplace=True)", "F.relu(x, True)"),
            *("torch.ones_like(x)", f"x + torch.ones({list(shape)})", f"torch.ones({list(shape)}) + x", "x * x"),
            *(f"x * torch.ones({shape[-1]})", f"torch.ones({shape[-1]}) * x", "x.masked_fill(x > 0, 0)", "x.tril()"),
            *("x.contiguous()", f"x.softmax({axis})", f"x.cumsum({axis})", f"torch.cat([x, x], {axis})"),
            *(
                f"x @ torch.ones({shape[-1]}, 2)",
                f"torch.ones(2, {shape[-2:][0]}) @ x",
                f"nn.Linear({shape[-1]}, 2)(x)",
            ),
            *(f"nn.LayerNorm({shape[-1]})(x)", f"x.repeat({[2] * rank})", "F.max_pool2d(x, 1)"),
            *(f"nn.Conv2d({shape[-3:][0]}, 2, 1)(x)", f"nn.Conv1d({shape[-2:][0]}, 2, 1)(x)"),
            *(f"nn.BatchNorm2d({shape[-3:][0]})(x)", f"nn.Linear({shape[-1]}, 2)(x)"),
        ]
    )


def test_a_view_is_reported_only_if_torch_refuses_it():
    refused = caught = 0
    for seed in range(COUNT):
        rng, scope = random.Random(seed), {}
        lines = [f"x = torch.randn({[rng.choice([1, 2, 3, 4, 6]) for _ in range(rng.randint(2, 4))]})"]
        attempt(lines[0], scope)
        for _ in range(rng.randint(1, 5)):
            line, trial = f"x = {layout_step(rng, scope['x'].shape)}", dict(scope)
            if attempt(line, trial) is None and trial["x"].ndim and trial["x"].numel():
                lines, scope = [*lines, line], trial
        lines.append(f"x.view({regrouped(rng, scope['x'].shape)})")
        is_refused, found = attempt(lines[-1], scope) is not None, rules_found(lines)
        assert found <= ({"non-contiguous-view"} if is_refused else set()), "\n".join(lines)
        refused, caught = refused + is_refused, caught + bool(found)
    assert caught >= 0.75 * refused > 0


WIDTHS = ("float32", "float32", "float64", "bfloat16", "float16")
SOURCES = (
    *("torch.ones(2, 2)", "torch.ones(2, 2, dtype=torch.{})", "torch.from_numpy(np.ones((2, 2)))"),
    *("torch.Tensor(np.ones((2, 2)))", "torch.tensor(np.ones((2, 2), np.uint8) / 255)"),
    *("torch.as_tensor(np.ones((2, 2), np.float32) / 255.0)", "torch.tensor(np.ones((2, 2)).tolist())"),
)
WIDTH_STEPS = (
    *("x.to(torch.{})", "x * 2.0", "x + torch.ones(2, dtype=torch.{})", "x * torch.tensor(2.0, dtype=torch.{})"),
    *("x * np.float64(2)", "x.mul_(torch.ones(2, dtype=torch.{}))", "x.softmax(0)", "x.T", "x / x.sum()", "x.float()"),
    *("torch.cat([x[:1], torch.ones(1, 2, dtype=torch.{})])", "torch.where(x > 0, x, 0.0)", "x.new_ones(2, 2)"),
    *("x.type_as(torch.ones(1, dtype=torch.{}))", "torch.zeros_like(x)", "F.gelu(x)", "nn.LayerNorm(2).to(x)(x)"),
)
WIDTH_USES = (
    *("nn.Linear(2, 2)(x)", "nn.Linear(2, 2).to(torch.{})(x)", "nn.Linear(2, 2, dtype=torch.{})(x)", "x @ y"),
    *("nn.Conv1d(2, 2, 1).to(torch.{})(x)", "nn.Sequential(nn.ReLU(), nn.Linear(2, 2)).double()(x)", "x + y"),
    *("nn.LayerNorm(2).to(torch.{})(x)", "nn.BatchNorm1d(2).to(torch.{})(x)", "nn.GRU(2, 2).to(torch.{})(x)"),
    *("torch.einsum('ab,bc->ac', x, y)", "torch.einsum('ab,ab->ab', x, y)", "F.linear(x, y)", "torch.lerp(x, y, 0.5)"),
    *("F.scaled_dot_product_attention(x, y, y)", "x[torch.arange(2)] = y", "x[0] = y[0]", "F.mse_loss(x, y)"),
    *("x.index_add(0, torch.arange(2), y)", "F.cross_entropy(x, torch.arange(2), y[0])", "x.numpy()"),
    *("x.masked_fill(x > 0, -1e9)", "torch.allclose(x, y)", "nn.MultiheadAttention(2, 1)(x, x, x)"),
)


def test_a_width_is_reported_only_if_torch_refuses_it():
    refused = caught = 0
    for seed in range(COUNT):
        rng, scope = random.Random(seed), {}
        steps = [f"y = {rng.choice(SOURCES)}", f"x = {rng.choice(SOURCES)}"]
        steps += [f"x = {step}" for step in rng.sample(WIDTH_STEPS, rng.randint(0, 3))]
        lines = [step.format(rng.choice(WIDTHS)) for step in (*steps, rng.choice(WIDTH_USES))]
        assert not any(attempt(line, scope) for line in lines[:-1])
        scope["x"] = scope["x"].detach()
        is_refused, found = attempt(lines[-1], scope) is not None, rules_found(lines)
        assert found <= ({"dtype-mismatch"} if is_refused else set()), "\n".join(lines)
        refused, caught = refused + is_refused, caught + bool(found)
    assert caught >= 0.75 * refused > 0


SIZES = {"a": 2, "b": 3, "c": 5, "d": 7}


def grouped(rng, names):
    groups = [[names[0]]]
    for name in names[1:]:
        groups[-1:] = [[*groups[-1], name]] if rng.random() < 0.4 else [groups[-1], [name]]
    return groups


def is_honest(names, groups):
    """Whether some order of the factors in each written product makes the reshape the rearrangement that they name."""
    array = np.arange(math.prod(SIZES.values())).reshape([SIZES[name] for name in names])
    orders = itertools.product(*map(itertools.permutations, groups))
    moved = (array.transpose([names.index(name) for group in order for name in group]) for order in orders)
    return any(np.array_equal(each.ravel(), array.ravel()) for each in moved)


@pytest.mark.parametrize("array", ["torch.Tensor", "np.ndarray"])
def test_a_reshape_is_reported_exactly_if_it_scrambles(array):
    def reshape(groups):
        return f"x = x.reshape({', '.join('*'.join(rng.sample(group, len(group))) for group in groups)})"

    for seed in range(COUNT // 4):
        rng, names = random.Random(seed), list(SIZES)
        first, second = rng.sample(range(4), 2)
        names[first], names[second] = names[second], names[first]
        target = grouped(rng, names if rng.random() < 0.3 else rng.sample(names, 4))
        lines = ["a, b, c, d = x.shape", f"x = x.swapaxes({first}, {second})", reshape(grouped(rng, names))]
        lines += ["x = x * 2", reshape(target)]
        expected = set() if is_honest(names, target) else {"scrambled-reshape"}
        assert rules_found(lines, f'x: Float[{array}, "a b c d"]') == expected, "\n".join(lines)
