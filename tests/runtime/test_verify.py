"""Drawing inputs, judging outputs and refusing what cannot be verified, on plain functions."""

import sys
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jaxtyping import Array, BFloat16, Bool, Float, Float32, Int, PRNGKeyArray
from numpy import ndarray
from torch import Tensor

from shapelsp.runtime import KernelError, kernel, verify

pytestmark = pytest.mark.usefixtures("no_device")


def failure(function, **options):
    with pytest.raises(KernelError) as caught:
        verify(function, **options)
    return str(caught.value)


def identity(x: Float[ndarray, "rows cols"]) -> Float[ndarray, "rows cols"]:
    return x


def test_inputs_follow_the_annotations_at_distinct_awkward_sizes():
    calls = []

    def function(
        x: Float[ndarray, "*batch n d"],
        pair: tuple[Int[ndarray, " n"], Bool[ndarray, "2*d 4 {k}"]],
        k: int,
        scale: float,
        mode: Literal["a", "b"],
        bias: Float[ndarray, "#d"] | None = None,
        block: int = 64,
    ) -> Float[ndarray, "*batch n {k}"]:
        calls.append((x, *pair, k, mode, bias, block))
        return np.zeros((*x.shape[:-1], k))

    verify(function)
    assert [(x.ndim, mode) for x, _, _, _, mode, _, _ in calls] == [(3, "a"), (4, "b")]
    for x, indices, mask, k, _, bias, block in calls:
        *_, n, d = x.shape
        assert len({*x.shape, k}) == x.ndim + 1
        assert all(size % 2 for size in x.shape)
        assert (x.dtype, indices.dtype, mask.dtype) == ("float32", "int32", "bool")
        assert (indices.shape, mask.shape, bias.shape, block) == ((n,), (2 * d, 4, k), (d,), 64)
        assert 0 <= indices.min() <= indices.max() < min(n, d)


def test_sizes_are_combined_and_the_seed_decides_the_values():
    def drawn(**options):
        seen = []
        verify(identity, reference=lambda x: seen.append(x) or x, **options)
        return seen

    assert [x.shape for x in drawn(sizes={"rows": [8, 24], "cols": [1, 3]})] == [(8, 1), (8, 3), (24, 1), (24, 3)]
    assert [x.shape for x in drawn(sizes={"rows": 3})] == [(3, 5), (3, 131)]
    assert (drawn()[0] == drawn(seed=0)[0]).all()
    assert (drawn()[0] != drawn(seed=1)[0]).all()


def test_a_builder_supplies_some_inputs_and_the_rest_are_drawn():
    def log_plus(x: Float[Tensor, " n"], y: Float[Tensor, " n"]) -> Float[Tensor, " n"]:
        assert x.dtype == torch.float32 and x.min() >= 1
        return x.log() + y

    [done] = verify(log_plus, inputs=lambda sizes, rng: {"x": rng.uniform(1, 2, sizes["n"])})
    assert str(done).endswith(
        "log_plus[cpu]: ran on the CPU; checked shape, dtype on 2 cases; NO reference for the values"
    )
    assert "the input `y` is float32[3]" in failure(log_plus, inputs=lambda sizes, rng: {"x": np.ones(9)})


def test_a_builder_keeps_its_strides():
    def assumes_contiguous(x: Float[Tensor, " n"]) -> Float[Tensor, " n"]:
        return x.as_strided(x.shape, (1,))

    verify(assumes_contiguous, reference=torch.clone)
    strided = lambda sizes, rng: {"x": torch.arange(2.0 * sizes["n"])[::2]}  # noqa: E731
    assert "differs from the reference" in failure(assumes_contiguous, reference=torch.clone, inputs=strided)


def test_a_failure_names_the_kernel_sizes_seed_axis_and_worst_element():
    def reference(x):
        expected = np.zeros_like(x)
        expected[0, 1], expected[2, 4] = 1, 5
        return expected

    def zeros(x: Float[ndarray, "rows cols"]) -> Float[ndarray, "rows cols"]:
        return np.zeros_like(x)

    message = failure(zeros, reference=reference, seed=7)
    assert "zeros[cpu] at rows=3, cols=5, seed=7:" in message
    assert "in 2 of 15 elements" in message
    assert "worst element [rows=2, cols=4]: got 0, expected 5" in message


def test_wrong_dtype_and_wrong_device():
    def halved(x: Float32[Tensor, " n"]) -> Float32[Tensor, " n"]:
        return x.half()

    def moved(x: Float[Tensor, " n"]) -> Float[Tensor, " n"]:
        return x.to("meta")

    assert "dtype float16, not float32" in failure(halved)
    assert "the output is on meta, but the inputs are on cpu" in failure(moved)


def test_tolerances_follow_the_dtype_and_the_scale_of_the_values():
    def coarse(x: BFloat16[Tensor, " n"]) -> BFloat16[Tensor, " n"]:
        return x

    def tiny(x: Float[ndarray, " n"]) -> Float[ndarray, " n"]:
        return x * 0

    verify(coarse, reference=lambda x: x.float() * 1.01)
    assert "differs" in failure(identity, reference=lambda x: x * 1.01)
    verify(identity, reference=lambda x: x * 1.01, rtol=0.02)
    assert "differs" in failure(tiny, reference=lambda x: x * 1e-12)
    verify(tiny, reference=lambda x: x * 1e-12, atol=1e-9)


def test_integers_are_exact_and_infinities_must_agree():
    def large(x: Float[ndarray, " n"]) -> Int[ndarray, " n"]:
        return np.full(x.shape, 2**60)

    def masked(x: Float[ndarray, " n"]) -> Float[ndarray, " n"]:
        return np.where(x > 0, x, -np.inf)

    assert "differs" in failure(large, reference=lambda x: large(x) + 1)
    verify(masked, reference=masked)
    assert "differs" in failure(masked, reference=lambda x: np.where(x > 0, x, np.inf))
    assert "differs" in failure(identity, reference=lambda x: np.where(x > 0, x, -np.inf))


def test_a_kernel_that_works_in_place_is_judged_by_its_arguments():
    def double_(x: Float[Tensor, " n"], *, block: int = 4) -> None:
        x.mul_(2)

    def by(factor):
        def reference(x):
            x *= factor

        return reference

    assert verify(double_, reference=by(2), sizes={"block": [4, 8]})[0].checked == ("values",)
    assert "`x` differs from the reference" in failure(double_, reference=by(3))


def test_options_are_found_through_other_decorators():
    @jax.jit
    @kernel(reference=lambda x, key: (x, x.sum()), targets=["cpu", "tpu"], gradients=True)
    def both(x: Float[Array, " n"], key: PRNGKeyArray) -> tuple[Float[Array, " n"], Float[Array, ""]]:
        return x + 0 * jax.random.normal(key, x.shape), jnp.sum(x)

    assert [(done.on_device, done.how) for done in verify(both)] == [
        (True, "ran on the CPU"),
        (False, "ran on the CPU with no Pallas call and was lowered, NOT run on a tpu device"),
    ]


def test_a_wrong_custom_vjp_is_caught():
    @jax.custom_vjp
    def square(x: Float[Array, " n"]) -> Float[Array, " n"]:
        return x * x

    square.defvjp(lambda x: (x * x, x), lambda x, upstream: (upstream * x,))
    verify(square, reference=jnp.square)
    assert "the gradient for `x` differs" in failure(square, reference=jnp.square, gradients=True)


def undrawable(x: Float[ndarray, " n"], config) -> Float[ndarray, " n"]: ...
def unannotated(x): ...
def missing_library(x: "Float[cupy.ndarray, 'n']") -> "Float[cupy.ndarray, 'n']": ...


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (undrawable, {}, "cannot draw a value for `config`"),
        (unannotated, {}, "there is nothing to check"),
        (unannotated, {"reference": abs}, "cannot draw its inputs"),
        (missing_library, {}, "cannot evaluate the annotation of `x`: name 'cupy' is not defined"),
        (identity, {"sizes": {"row": [2]}}, "`sizes` names `row`, but the axes of the inputs are: rows, cols"),
        (identity, {"sizes": {"rows": []}}, "must give `rows` a size"),
        (identity, {"sizes": {"rows": [-1]}}, "not negative"),
        (identity, {"targets": ["gpu"]}, "unknown target 'gpu'"),
        (identity, {"targets": ["tpu"]}, "can only have the target cpu"),
        (identity, {"referense": abs}, "unknown option `referense`"),
        (identity, {"gradients": True}, "needs a `reference`"),
        (identity, {"gradients": True, "reference": identity}, "needs a floating-point JAX or torch input"),
        (identity, {"inputs": lambda sizes, rng: (1,)}, "`inputs` must return a dict"),
        (identity, {"reference": lambda x: 1 / 0}, "the reference raised ZeroDivisionError"),
        (identity, {"reference": lambda x: x * np.nan}, "only NaN"),
        (identity, {"reference": lambda x: x[0]}, "but the reference gives (5,)"),
    ],
)
def test_what_cannot_be_verified_says_why(function, options, message):
    assert message in failure(function, **options)


def test_missing_jaxtyping(monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxtyping", None)
    assert "run `pip install jaxtyping`" in failure(identity)
