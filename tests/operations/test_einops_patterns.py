"""The pattern parser is compared with einops on seeded patterns, most of them a slip away from a valid one."""

import random
import re

import einops
import numpy as np
import pytest
from support.oracle import infer, probes

SLIPS = ["a", "b", "z", "1", "2", "0", "(", ")", "()", "...", "..", "->", "_", "a_", "2a", ",", "*", "\t", "…", ""]
SIZES = {"a": 2, "b": 3, "c": 4, "d": 5, "1": 1, "2": 2}


def side(rng, names):
    groups = []
    while names:
        count = rng.choice([1, 1, 2])
        group, names = names[:count], names[count:]
        groups.append(group)
    return groups


def tokens(groups):
    return [token for group in groups for token in (group if len(group) == 1 else ["(", *group, ")"])]


def draw(rng):
    operation = rng.choice(["rearrange", "repeat", "reduce"])
    names = rng.sample([*SIZES, "..."], rng.randint(1, 4))
    fewer = names[: len(names) - (operation != "rearrange")]
    before, after = (fewer, names) if operation == "repeat" else (names, fewer)
    left, right = side(rng, before), side(rng, rng.sample(after, len(after)))
    parts = [*tokens(left), "->", *tokens(right)]
    if rng.random() < 0.4:
        at = rng.randrange(len(parts))
        parts[at : at + rng.randint(0, 1)] = [rng.choice(SLIPS)]
    shape = [int(np.prod([SIZES.get(name, 7) for name in group])) + (rng.random() < 0.05) for group in left]
    given = {name: SIZES[name] for name in names if name.isalpha() and rng.random() < 0.7}
    return operation, " ".join(parts), tuple(shape), given


@pytest.mark.parametrize("seed", range(3))
def test_patterns_are_judged_as_einops_judges_them(seed):
    rng, accepted = random.Random(seed), 0
    for _ in range(200):
        operation, pattern, shape, given = draw(rng)
        extra = ["sum"] if operation == "reduce" else []
        try:
            expected = getattr(einops, operation)(np.zeros(shape), pattern, *extra, **given).shape
        except (einops.EinopsError, ValueError):
            expected = None
        arguments = ", ".join(["x", *map(repr, [pattern, *extra]), *(f"{name}={size}" for name, size in given.items())])
        (probe,) = probes(f"einops.{operation}({arguments})", lib="numpy", x="a")
        faults, text = infer(probe, {"x": shape})
        found = None if faults else tuple(map(int, re.search(r"\[(.*)\]", text)[1].split()))
        assert found == expected, f"{probe.code} on {shape}"
        accepted += expected is not None
    assert 40 < accepted < 160


@pytest.mark.parametrize(
    ("code", "underlined"),
    [
        ("einops.rearrange(x, 'batch seq -> batch len')", "seq"),
        ("einops.rearrange(x, 'b n -> b n n')", "n"),
        ("einops.rearrange(x, 'b (h d) -> b h d')", "(h d)"),
        ("einops.einsum(x, x, 'b n, n b -> b out')", "out"),
        ("einops.pack([x], 'b_ *')", "b_"),
    ],
)
def test_the_axis_is_underlined_inside_the_string(code, underlined):
    (probe,) = probes(code, lib="numpy", x="a b")
    (fault,), _ = infer(probe)
    assert fault.rule == "invalid-pattern"
    assert f"    return {code}"[fault.span.column - 1 : fault.span.end_column - 1] == underlined
