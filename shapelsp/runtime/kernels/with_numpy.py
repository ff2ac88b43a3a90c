"""Runs functions over NumPy arrays."""

from typing import Any

import numpy as np

from shapelsp.runtime.declared import Function
from shapelsp.runtime.kernels.cases import (
    PADDED,
    TRANSPOSED,
    Case,
    Discrepancy,
    Execution,
    Findings,
    KernelResult,
    Launch,
    Variation,
    blaming,
    map_nested,
)


def from_numpy(values: Any, dtype: str) -> Any:
    return values.astype(dtype)


cast = from_numpy


def can_hold(variation: Variation, target: str) -> bool:
    return variation.dtype != "bfloat16"


def device(target: str) -> str | None:
    return target if target == "cpu" else None


def default_target(function: Function, case: Case) -> str:
    return "cpu"


def survey(function: Function, case: Case, target: str) -> list[Launch]:
    return []


def execute(function: Function, cases: list[Case], target: str, findings: Findings, thorough: bool) -> Execution:
    if target != "cpu":
        raise Discrepancy("a function over NumPy arrays can only have the target cpu")
    results: list[KernelResult | None] = [None] * len(cases)
    for index, case in enumerate(cases):
        with findings.collecting(case), blaming(case, "the kernel"):
            results[index] = run_reference(function, case, target)
    return Execution(results, True, "ran on the CPU")


def run_reference(function: Function, case: Case, target: str) -> KernelResult:
    arguments = map_nested(lambda value: _copy(value, case) if isinstance(value, np.ndarray) else value, case.arguments)
    return KernelResult(case.call(function, arguments), arguments, {})


def _copy(array: Any, case: Case) -> Any:
    if case.variation.name == PADDED and array.ndim > 1:
        return np.concatenate([array, array[..., ::-1]], -1)[..., : array.shape[-1]]
    return array.copy("K" if case.variation.name == TRANSPOSED else "C")
