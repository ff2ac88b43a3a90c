"""Functions that are proven outright are called on drawn inputs, under real jaxtyping.

`CALLED_SEEDS=50` makes a long run, over other programs and more random functions.
"""

import os
import random
import sys
from collections import Counter

import pytest
from support import generating, programs
from support.calling import Caller, proofs_in

SEEDS = range(int(os.environ.get("CALLED_SEEDS", "1")))


@pytest.fixture
def root(tmp_path):
    (tmp_path / "pyproject.toml").touch()
    yield tmp_path
    sys.modules.pop("called", None)


def trials(root, is_chosen, **options):
    proofs = proofs_in(root)
    caller, chosen = Caller(proofs), list(filter(is_chosen, proofs))
    found = []
    for path in sorted({proof.span.path for proof in chosen}):
        caller.load(path, "called")
        found += [caller.trial(proof, **options) for proof in chosen if proof.span.path == path]
    return found


def assert_outright_proofs_hold(root, seed, at_least):
    found = trials(root, lambda proof: proof.verdict == "proven", seed=seed, wanted=6, attempts=20)
    assert [f"{trial.name}: {trial.detail}" for trial in found if trial.outcome == "refused"] == []
    assert Counter(trial.outcome for trial in found)["held"] >= at_least


@pytest.mark.parametrize("seed", SEEDS)
def test_the_proofs_of_whole_programs_hold(root, seed):
    chance = random.Random(seed)
    every = [each for kind in ("shapes", "varied", "awkward") for each in programs.load(kind)]
    for library, count in (("torch", 8), ("numpy", 3)):  # JAX is slow to trace, and has random functions below
        for at, program in enumerate(chance.sample([each for each in every if each.name.startswith(library)], count)):
            (root / f"{program.name}_{at}.py").write_text(program.text, encoding="utf-8")
    assert_outright_proofs_hold(root, seed, at_least=15 if seed == 0 else 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_proofs_of_random_functions_hold(root, seed):
    for library, count in (("torch", 40), ("numpy", 20), ("jax", 10)):
        drafts = generating.drafts(library, seed, count)
        generating.write_annotated(root / f"with_{library}.py", generating.HEADERS[library], drafts)
    assert_outright_proofs_hold(root, seed, at_least=15)


@pytest.mark.parametrize(
    "name",
    [
        "jax_formula_over_an_unbound_name",
        "torch_array_of_another_library",
        "torch_call_site_passes_what_does_not_fit",
        "torch_loop_runs_zero_times",
        "torch_none_for_an_array_result",
        "torch_rounding_at_odd_sizes",
        "torch_squeeze_at_size_one",
        "torch_wrong_container",
    ],
)
def test_a_false_proof_would_be_caught(root, name):
    (program,) = [each for each in programs.load("proofs") if each.name == name]
    (root / "program.py").write_text(program.text, encoding="utf-8")
    found = trials(root, lambda proof: program.holds.get(proof.span.line) is False, wanted=40)
    assert {trial.outcome for trial in found} == {"refused"}
