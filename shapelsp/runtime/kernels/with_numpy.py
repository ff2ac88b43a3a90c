"""Runs functions over NumPy arrays."""

from typing import Any

import numpy as np

from shapelsp.runtime.declared import Function
from shapelsp.runtime.kernels.cases import Case, Discrepancy, Execution, KernelResult, blaming, map_nested


def from_numpy(values: Any, dtype: str) -> Any:
    return values.astype(dtype)


def device(target: str) -> str | None:
    return target if target == "cpu" else None


def default_target(function: Function, case: Case) -> str:
    return "cpu"


def execute(function: Function, cases: list[Case], target: str) -> Execution:
    if target != "cpu":
        raise Discrepancy("a function over NumPy arrays can only have the target cpu")
    results = []
    for case in cases:
        with blaming(case, "the kernel"):
            results.append(run_reference(function, case, target))
    return Execution(results, True, "ran on the CPU")


def run_reference(function: Function, case: Case, target: str) -> KernelResult:
    arguments = map_nested(lambda value: value.copy() if isinstance(value, np.ndarray) else value, case.arguments)
    return KernelResult(case.call(function, arguments), arguments, {})
