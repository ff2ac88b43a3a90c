"""Runs Triton kernels, custom operators and other torch functions."""

import importlib
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from shapelsp.runtime.declared import Function
from shapelsp.runtime.kernels import triton_launches, triton_process
from shapelsp.runtime.kernels.cases import (
    LARGE,
    NEGATIVE,
    TRANSPOSED,
    Case,
    Discrepancy,
    Execution,
    Findings,
    KernelResult,
    Launch,
    Variation,
    blaming,
    cotangent,
    map_nested,
    transposed,
)
from shapelsp.runtime.kernels.torch_pretence import pretending
from shapelsp.runtime.switch import compiler_stance
from shapelsp.runtime.trees import leaves

_BUILT_IN_NAMESPACES = ("aten", "prim", "prims", "profiler", "inductor")
_UNTRACED_TESTS = ("test_schema", "test_autograd_registration", "test_faketensor")


def from_numpy(values: Any, dtype: str) -> Any:
    return torch.tensor(values.copy()).to(getattr(torch, dtype))


def cast(array: Any, dtype: str) -> Any:
    return array.to(getattr(torch, dtype))


def can_hold(variation: Variation, target: str) -> bool:
    return True


def device(target: str) -> Any | None:
    if target == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available() and target == ("rocm" if torch.version.hip else "cuda"):
        return None if triton_launches.interpreting() else torch.device("cuda", torch.cuda.current_device())
    return None


def default_target(function: Function, case: Case) -> str:
    present = next((target for target in ("cuda", "rocm") if device(target)), None)
    return present or ("cuda" if _first_launch(function, case, "cuda")[0] else "cpu")


def survey(function: Function, case: Case, target: str) -> list[Launch]:
    launch, _ = _first_launch(function, case, target)
    return [launch] if launch else []


def execute(function: Function, cases: list[Case], target: str, findings: Findings, thorough: bool) -> Execution:
    if target == "tpu":
        raise Discrepancy("a torch kernel can have the targets cpu, cuda and rocm")
    found = device(target)
    ordinary = [case for case in cases if not case.variation.name] if found is None or target == "cpu" else []
    for launch, pretended in (_first_launch(function, case, target) for case in ordinary):
        if launch:
            return _without_gpu(function, cases, triton_process.Setting(target, pretended, thorough), findings)
    done = run_checked(function, cases, found or torch.device("cpu"), "the kernel", findings, thorough)
    if target == "cpu":
        return done._replace(how="ran on the CPU")
    if found is None:
        return done._replace(on_device=False, how=f"ran on the CPU with no Triton launch, NOT on a {target} device")
    how = f"ran on the device ({torch.cuda.get_device_name(found)})"
    return done._replace(how=how, checked=("device", *done.checked))


def _without_gpu(
    function: Function, cases: list[Case], setting: triton_process.Setting, findings: Findings
) -> Execution:
    done = triton_process.interpret(function, cases, setting, findings)
    if setting.target == "cpu":
        return done
    triton_process.compile_for(
        function, [case for case in cases if case.label not in findings.declined], setting, findings
    )
    return done._replace(how=f"was interpreted and compiled, NOT run on a {setting.target} device")


def run_reference(function: Function, case: Case, target: str) -> KernelResult:
    return run(function, case, device(target) or torch.device("cpu"))


def run_checked(
    function: Function,
    cases: list[Case],
    where: Any,
    subject: str,
    findings: Findings,
    thorough: bool,
    surroundings: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Execution:
    """Runs each case with guard bands around Triton launches, and puts custom operators through `opcheck`."""
    results: list[KernelResult | None] = [None] * len(cases)
    checked, launches = {}, []
    for index, case in enumerate(cases):
        calls = _OperatorCalls()

        def report(text: str, label: str = case.label) -> None:
            findings.add(Discrepancy(text, label))

        with findings.collecting(case):
            with blaming(case, subject), triton_launches.guarded(report, thorough) as made, surroundings():
                result = run(function, case, where, calls)
            for path, leaf in leaves(result.output, "the output"):
                if isinstance(leaf, torch.Tensor) and leaf.device != where:
                    raise Discrepancy(f"{path} is on {leaf.device}, but the inputs are on {where}")
            results[index] = result
            launches += [(case, launch) for launch in made]
            if made:
                checked["write bounds"] = True
            # `opcheck` compares two runs of the operator, and takes NaN for a difference.
            for operator, (args, kwargs) in () if case.variation.name in (LARGE, NEGATIVE) else calls.first.items():
                with blaming(case, "opcheck"):
                    checked[_opcheck(operator, args, kwargs, surroundings)] = True
    return Execution(results, True, "", tuple(checked), launches)


def run(function: Function, case: Case, where: Any, mode: Any = None) -> KernelResult:
    arguments = map_nested(lambda value: _copy(value, where, case.gradients), case.arguments)
    varied = {
        path: leaf
        for name, value in arguments.items()
        for path, leaf in leaves(value, name)
        if isinstance(leaf, torch.Tensor) and leaf.requires_grad
    }
    with mode or torch.enable_grad():
        output = case.call(function, arguments)
    gradients = {}
    if varied:
        weighted = [
            (leaf * _weights(leaf, position, case)).real.sum()
            for position, (_, leaf) in enumerate(leaves(output, ""))
            if isinstance(leaf, torch.Tensor) and leaf.requires_grad
        ]
        if not weighted:
            raise Discrepancy("`gradients=True`, but autograd does not connect the output to any input")
        gradients = dict(zip(varied, torch.autograd.grad(weighted, list(varied.values()), materialize_grads=True)))
    if where.type == "cuda":
        torch.cuda.synchronize(where)  # so that a fault is blamed on this call
    return KernelResult(output, arguments, gradients)


def _weights(output: Any, position: int, case: Case) -> Any:
    """The gradient that reaches the backward pass takes its strides from these."""
    weights = torch.tensor(cotangent(tuple(output.shape), position)).to(output)
    return transposed(weights) if case.variation.name == TRANSPOSED and weights.ndim > 1 else weights


def _copy(value: Any, where: Any, gradients: bool) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    # Copying the whole storage keeps the strides and the offset of a view that `inputs` built.
    storage = value.new_empty(0).set_(value.untyped_storage()).to(where, copy=True)
    copy = storage.as_strided(value.shape, value.stride(), value.storage_offset()).detach()
    return copy.requires_grad_(gradients and (value.is_floating_point() or value.is_complex()))


class _OperatorCalls(TorchFunctionMode):  # type: ignore[misc]
    """Keeps the arguments of the first call of each custom operator."""

    def __init__(self) -> None:
        super().__init__()
        self.first: dict[Any, Any] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not torch.compiler.is_compiling() and _is_custom(function) and function not in self.first:
            self.first[function] = map_nested(_snapshot, (args, kwargs or {}))
        return function(*args, **(kwargs or {}))


def _snapshot(value: Any) -> Any:
    return _copy(value, value.device, value.requires_grad) if isinstance(value, torch.Tensor) else value


def _is_custom(function: Any) -> bool:
    return type(function).__module__ == "torch._ops" and str(function).partition(".")[0] not in _BUILT_IN_NAMESPACES


def _opcheck(operator: Any, args: Any, kwargs: Any, surroundings: Callable[[], AbstractContextManager[None]]) -> str:
    """Gives the name of the check."""
    if interpreting := triton_launches.interpreting():  # torch cannot trace an interpreted launch
        importlib.import_module("torch._dynamo")  # it notes torch's functions when imported, and must see the real ones
        with triton_launches.only_on_real_tensors(), surroundings():
            outcomes = torch.library.opcheck(operator, args, kwargs, raise_exception=False, test_utils=_UNTRACED_TESTS)
    else:
        outcomes = torch.library.opcheck(operator, args, kwargs, raise_exception=False)
    if failed := [f"{test}: {outcome}" for test, outcome in outcomes.items() if outcome != "SUCCESS"]:
        raise Discrepancy("\n".join([f"opcheck refuses {operator}", *failed]))
    return "opcheck without tracing" if interpreting else "opcheck"


def _first_launch(function: Function, case: Case, target: str) -> tuple[Launch | None, str | None]:
    """The first Triton launch on CPU tensors, and the target that they had to pass for."""
    if "triton" not in sys.modules:
        return None, None
    errors = []
    with compiler_stance("force_eager"):
        for pretended in (None, "cuda") if target == "cpu" else (target, None):
            try:
                with pretending(pretended):
                    launch = triton_launches.first_launch(lambda: run(function, case, torch.device("cpu")))
            except Discrepancy:
                break  # the real run reports it
            except Exception as error:
                errors.append(error)
                continue
            if launch:
                return launch, pretended
            if target == "cpu":
                break
    if len(errors) < 2:
        return None, None
    raise Discrepancy(
        f"the kernel raised {type(errors[0]).__name__}: {errors[0]}".rstrip(": ")
        + "\nit was given CPU tensors that pass for those of a GPU; if it needs more than that, "
        "it cannot be verified without a device",
        case.label,
    ) from errors[0]
