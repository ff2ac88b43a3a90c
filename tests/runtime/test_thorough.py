"""What `thorough` adds, and how a low-precision result is judged, on plain functions."""

import numpy as np
import pytest
import torch
from jaxtyping import BFloat16, Float, Float32, Int32
from numpy import ndarray
from torch import Tensor

from shapelsp.runtime import KernelError, verify
from shapelsp.runtime.kernels import with_numpy
from shapelsp.runtime.kernels.cases import Launch

pytestmark = [pytest.mark.usefixtures("no_device"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

Matrix = Float32[ndarray, "rows cols"]
Coarse = BFloat16[Tensor, "rows cols"]


def failure(function, **options):
    with pytest.raises(KernelError) as caught:
        verify(function, **options)
    return str(caught.value)


def log_sum_exp(x, floor=-np.inf):
    top = np.maximum(x.max(1, keepdims=True), floor)
    return np.log(np.exp(x - top).sum(1, keepdims=True)) + top + 0 * x


def unit(x, eps=1e-6):
    return x / np.sqrt((x * x).mean(1, keepdims=True) + eps)


def overflows(x: Matrix) -> Matrix:
    return np.log(np.exp(x).sum(1, keepdims=True)) + 0 * x


def maximum_starts_at_zero(x: Matrix) -> Matrix:
    return log_sum_exp(x, floor=0)


def forgets_epsilon(x: Matrix) -> Matrix:
    return unit(x, eps=0)


def narrows(x: Float[ndarray, "rows cols"]) -> Float[ndarray, "rows cols"]:
    return x.astype("float32").view(x.dtype)


def reads_memory_in_order(x: Matrix) -> Matrix:
    return x.ravel("K").reshape(x.shape)


def steps_by_the_width(x: Float32[Tensor, "rows cols"]) -> Float32[Tensor, "rows cols"]:
    return x.as_strided(x.shape, (x.shape[1], 1)) if x.stride(1) == 1 else x


def slightly_large(x: Coarse) -> Coarse:
    return (x.float() * 1.025).bfloat16()


@pytest.mark.parametrize(
    ("function", "reference", "message"),
    [
        (overflows, log_sum_exp, "with large values"),
        (maximum_starts_at_zero, log_sum_exp, "with large negative values"),
        (forgets_epsilon, unit, "with tiny values"),
        (narrows, np.copy, "with float16 inputs"),
        (reads_memory_in_order, np.copy, "with transposed inputs"),
        (steps_by_the_width, torch.clone, "with inputs with padded rows"),
        (slightly_large, torch.clone, "% too large on the whole"),
    ],
)
def test_faults_that_only_thorough_shows(function, reference, message):
    verify(function, reference=reference)
    assert message in failure(function, reference=reference, thorough=True)


def test_the_ordinary_cases_stay_as_they_are_and_the_summary_names_only_what_ran():
    seen = []

    def exponential(x: Matrix) -> Matrix:
        assert x.flags.c_contiguous
        seen.append(x)
        return np.exp(x)

    verify(exponential, reference=np.exp)
    [done] = verify(exponential, reference=np.exp, thorough=True)
    assert all(np.array_equal(*pair) for pair in zip(seen[:2], seen[2:4]))
    assert done.checked[3:] == ("large values", "large negative values", "tiny values")
    assert done.cases == 5
    assert str(done).endswith("NOT run with transposed inputs, inputs with padded rows: refused")


def test_one_failure_names_each_independent_fault_once():
    def two_faults(x: Matrix) -> Matrix:
        return overflows(reads_memory_in_order(x))

    def always_wrong(x: Matrix) -> Matrix:
        return x + 1

    message = failure(two_faults, reference=log_sum_exp, thorough=True)
    headings = [line.partition(", with ")[2] for line in message.splitlines() if not line.startswith(" ")]
    assert headings == ["large values:", "transposed inputs:"]
    assert failure(always_wrong, reference=np.copy, thorough=True).count("differs") == 1


def test_a_low_precision_kernel_is_judged_against_float32():
    def in_steps(x):
        total = torch.zeros_like(x[:, 0])
        for column in x.abs().T:
            total = total + column
        return total

    def accurate(x: Coarse) -> BFloat16[Tensor, " rows"]:
        return in_steps(x.float()).bfloat16()

    def stalls(x: Coarse) -> BFloat16[Tensor, " rows"]:
        return in_steps(x)

    sizes = {"rows": 2, "cols": 1500}
    verify(accurate, reference=in_steps, sizes=sizes)
    assert "differs" in failure(stalls, reference=lambda x: x.abs().sum(1), sizes=sizes)


def test_a_reference_that_depends_on_the_dtype_still_serves():
    def step(x: Coarse) -> Coarse:
        return torch.full_like(x, torch.finfo(x.dtype).eps)

    verify(step, reference=step)
    [done] = verify(step, reference=lambda x: step(x) @ torch.eye(x.shape[1], dtype=torch.bfloat16))
    assert done.notes == ("the reference refuses float32, and ran at the kernel's precision",)


def ceiling(size):
    return -(-size // 8)


@pytest.mark.parametrize(
    ("grid", "options", "rows"),
    [
        (ceiling, {}, [3, 131, 24, 29]),
        (ceiling, {"sizes": {"n": 8}}, [8, 24, 29]),
        (lambda size: size // 8, {"sizes": {"n": 8}}, [8, 24]),
        (lambda size: 1, {"sizes": {"n": 8}}, [8]),
        (ceiling, {"sizes": {"n": 8}, "inputs": lambda sizes, rng: {"limit": np.array(8)}}, [8]),
    ],
    ids=["open", "rounds up", "rounds down", "fixed grid", "fixed inputs"],
)
def test_sizes_follow_the_blocks_as_far_as_the_kernel_does(monkeypatch, grid, options, rows):
    seen = {}

    def function(x: Float32[ndarray, " n"], limit: Int32[ndarray, ""]) -> Float32[ndarray, " n"]:
        seen[len(x)] = None
        return x

    def survey(function, case, target):
        return [Launch((grid(case.sizes["n"]),), tiles=((case.sizes["n"], 8),))]

    monkeypatch.setattr(with_numpy, "survey", survey)
    verify(function, thorough=True, **options)
    assert list(seen) == rows
