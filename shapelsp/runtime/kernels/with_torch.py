"""Runs Triton kernels, custom operators and other torch functions."""

import sys
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from shapelsp.runtime.declared import Function
from shapelsp.runtime.kernels import triton_launches, triton_process
from shapelsp.runtime.kernels.cases import Case, Discrepancy, Execution, KernelResult, blaming, cotangent, map_nested
from shapelsp.runtime.switch import compiler_stance
from shapelsp.runtime.trees import leaves

_BUILT_IN_NAMESPACES = ("aten", "prim", "prims", "profiler", "inductor")
_UNTRACED_TESTS = ("test_schema", "test_autograd_registration", "test_faketensor")
_BFLOAT16_CAVEAT = "\nTriton's interpreter gets bfloat16 arithmetic wrong; convert with `.to(tl.float32)` after loading"


def from_numpy(values: Any, dtype: str) -> Any:
    return torch.tensor(values.copy()).to(getattr(torch, dtype))


def device(target: str) -> Any | None:
    if target == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available() and target == ("rocm" if torch.version.hip else "cuda"):
        return None if triton_launches.interpreting() else torch.device("cuda", torch.cuda.current_device())
    return None


def default_target(function: Function, case: Case) -> str:
    present = next((target for target in ("cuda", "rocm") if device(target)), None)
    return present or ("cuda" if _launches_triton(function, case) else "cpu")


def execute(function: Function, cases: list[Case], target: str) -> Execution:
    if target == "tpu":
        raise Discrepancy("a torch kernel can have the targets cpu, cuda and rocm")
    found = device(target)
    if (found is None or target == "cpu") and any(_launches_triton(function, case) for case in cases):
        results, checked = triton_process.interpret(function, cases)
        arrays = [leaf for _, leaf in leaves(cases[0].arguments, "") if isinstance(leaf, torch.Tensor)]
        caveat = _BFLOAT16_CAVEAT if any(array.dtype == torch.bfloat16 for array in arrays) else ""
        if target == "cpu":
            return Execution(results, False, "was interpreted only", checked, caveat)
        triton_process.compile_for(function, cases, target)
        return Execution(results, False, f"was interpreted and compiled, NOT run on a {target} device", checked, caveat)
    results, checked = run_checked(function, cases, found or torch.device("cpu"), "the kernel")
    if target == "cpu":
        return Execution(results, True, "ran on the CPU", checked)
    if found is None:
        return Execution(results, False, f"ran on the CPU with no Triton launch, NOT on a {target} device", checked)
    return Execution(results, True, f"ran on the device ({torch.cuda.get_device_name(found)})", ("device", *checked))


def run_reference(function: Function, case: Case, target: str) -> KernelResult:
    return run(function, case, device(target) or torch.device("cpu"))


def run_checked(
    function: Function, cases: list[Case], where: Any, subject: str
) -> tuple[list[KernelResult], tuple[str, ...]]:
    """Runs each case with guard bands around Triton launches, and puts custom operators through `opcheck`."""
    results, checked = [], {}
    for case in cases:
        calls = _OperatorCalls()
        with blaming(case, subject), triton_launches.guarded() as launches:
            results.append(run(function, case, where, calls))
            for path, leaf in leaves(results[-1].output, "the output"):
                if isinstance(leaf, torch.Tensor) and leaf.device != where:
                    raise Discrepancy(f"{path} is on {leaf.device}, but the inputs are on {where}")
        if launches:
            checked["write bounds"] = True
        for operator, (args, kwargs) in calls.first.items():
            with blaming(case, "opcheck"):
                checked[_opcheck(operator, args, kwargs)] = True
    return results, tuple(checked)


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
            (leaf * torch.tensor(cotangent(tuple(leaf.shape), position)).to(leaf)).real.sum()
            for position, (_, leaf) in enumerate(leaves(output, ""))
            if isinstance(leaf, torch.Tensor) and leaf.requires_grad
        ]
        if not weighted:
            raise Discrepancy("`gradients=True`, but autograd does not connect the output to any input")
        gradients = dict(zip(varied, torch.autograd.grad(weighted, list(varied.values()), materialize_grads=True)))
    if where.type == "cuda":
        torch.cuda.synchronize(where)  # so that a fault is blamed on this call
    return KernelResult(output, arguments, gradients)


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


def _opcheck(operator: Any, args: Any, kwargs: Any) -> str:
    """Gives the name of the check."""
    if interpreting := triton_launches.interpreting():  # torch cannot trace an interpreted launch
        with triton_launches.only_on_real_tensors():
            outcomes = torch.library.opcheck(operator, args, kwargs, raise_exception=False, test_utils=_UNTRACED_TESTS)
    else:
        outcomes = torch.library.opcheck(operator, args, kwargs, raise_exception=False)
    if failed := [f"{test}: {outcome}" for test, outcome in outcomes.items() if outcome != "SUCCESS"]:
        raise Discrepancy("\n".join([f"opcheck refuses {operator}", *failed]))
    return "opcheck without tracing" if interpreting else "opcheck"


def _launches_triton(function: Function, case: Case) -> bool:
    if "triton" not in sys.modules:
        return False
    try:
        with compiler_stance("force_eager"):
            return triton_launches.would_launch(lambda: run(function, case, torch.device("cpu")))
    except Discrepancy:
        return False  # the real run reports it
    except Exception as error:
        raise Discrepancy(
            f"the kernel raised {type(error).__name__}: {error}".rstrip(": ")
            + "\nit was given CPU tensors, which a launcher must accept for Triton's interpreter to stand in for a GPU",
            case.label,
        ) from error
