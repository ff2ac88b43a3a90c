"""Interprets or compiles a Triton kernel in a process of its own.

`@triton.jit` chooses between the two when the kernel is defined, and a wild write in the interpreter ends its process.
"""

import importlib
import importlib.util
import os
import pickle
import subprocess
import sys
import tempfile
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import torch

from shapelsp.runtime.declared import Function, innermost
from shapelsp.runtime.kernels import triton_launches
from shapelsp.runtime.kernels.cases import Case, Discrepancy, KernelResult, blaming, map_nested

_ARCHITECTURES = {"cuda": ("cuda", 90, 32), "rocm": ("hip", "gfx942", 64)}
_INSIDE = "SHAPELSP_TRITON_PROCESS"
# The path is set before anything is imported, so that this process finds what its parent found.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"


class _Job(NamedTuple):
    module: str
    file: str
    name: str
    cases: bytes  # unpickled after the module is loaded, since they may use its classes
    target: str | None  # None to interpret


def interpret(function: Function, cases: list[Case]) -> tuple[list[KernelResult], tuple[str, ...]]:
    results, checked = _in_process(function, cases, None)
    return results, checked


def compile_for(function: Function, cases: list[Case], target: str) -> None:
    _in_process(function, cases, target)


def _in_process(function: Function, cases: list[Case], target: str | None) -> Any:
    inner = innermost(function)
    namespace = getattr(inner, "__globals__", {})
    bound = hasattr(function, "__self__") or hasattr(function, "keywords")
    if bound or "__file__" not in namespace or "<" in inner.__qualname__:
        raise Discrepancy(
            "with no GPU a Triton kernel runs in another process, so define it at the top level of a module"
        )
    if _INSIDE in os.environ:
        raise Discrepancy("its module calls `verify` when imported; move that under `if __name__ == '__main__'`")
    with blaming(cases[0], "pickling the inputs for Triton's process"):
        job = _Job(namespace["__name__"], namespace["__file__"], inner.__qualname__, pickle.dumps(cases), target)
    environment = os.environ | {"TRITON_INTERPRET": "0" if target else "1", "TORCHDYNAMO_DISABLE": "1", _INSIDE: "1"}
    with tempfile.TemporaryDirectory(prefix="shapelsp-") as folder:
        Path(folder, "job").write_bytes(pickle.dumps(job))
        command = [sys.executable, "-c", _START, folder, *map(str, sys.path)]
        process = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
        answer, progress = Path(folder, "answer"), Path(folder, "progress")
        if not answer.exists():
            how = f"ended with status {process.returncode}"
            if process.returncode < 0 and target is None:
                how = f"died of signal {-process.returncode}, as it does on an access far out of bounds"
            text = "\n".join([f"the process of {_subject(target)} {how}", *process.stderr.splitlines()[-12:]])
            raise Discrepancy(text, progress.read_text() if progress.exists() else "")
        outcome = pickle.loads(answer.read_bytes())
    if isinstance(outcome, Discrepancy):
        raise outcome
    return outcome


def _subject(target: str | None) -> str:
    return f"Triton's compiler for {target}" if target else "Triton's interpreter"


def main(folder: str) -> None:
    from triton.runtime.autotuner import Autotuner

    from shapelsp.runtime.kernels.with_torch import run, run_checked

    job: _Job = pickle.loads(Path(folder, "job").read_bytes())
    Autotuner.do_bench = staticmethod(_try_once)
    if job.target:
        _pretend_device(job.target)
    else:
        torch.library.wrap_triton = lambda kernel: kernel  # torch 2.11 refuses an interpreted kernel
    function: Any = reduce(getattr, job.name.split("."), _load(job))
    results: list[KernelResult] = []
    checked: dict[str, None] = {}
    try:
        for case in pickle.loads(job.cases):
            Path(folder, "progress").write_text(case.label)
            if job.target:
                with blaming(case, _subject(job.target)), triton_launches.intercepted(_compile_only):
                    run(function, case, torch.device("cpu"))
            else:
                [result], checks = run_checked(function, [case], torch.device("cpu"), _subject(None))
                results.append(map_nested(lambda value: value.detach() if torch.is_tensor(value) else value, result))
                checked |= dict.fromkeys(checks)
        answer = pickle.dumps((results, tuple(checked)))
    except Discrepancy as problem:
        causes = []
        error = problem.__cause__ and problem.__cause__.__cause__
        while error is not None:  # Triton keeps the reason for a failed compilation here
            causes.append(str(error))
            error = error.__cause__
        text = problem.text + "".join(f"\n{cause}" for cause in causes[-1:] if cause not in problem.text)
        answer = pickle.dumps(Discrepancy(text, problem.label))
    Path(folder, "answer").write_bytes(answer)


def _load(job: _Job) -> Any:
    """By name if that finds the same file. pytest and scripts load modules that no name finds."""
    try:
        spec = None if job.module == "__main__" else importlib.util.find_spec(job.module)
    except (ImportError, ValueError):
        spec = None
    if spec and spec.origin and os.path.realpath(spec.origin) == os.path.realpath(job.file):
        return importlib.import_module(job.module)
    spec = importlib.util.spec_from_file_location("__kernel__" if job.module == "__main__" else job.module, job.file)
    assert spec and spec.loader
    module = sys.modules[job.module] = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _try_once(launch: Function, quantiles: Any = None) -> list[float]:
    """Stands in for the autotuner's benchmark: every configuration is launched, and the first wins."""
    launch()
    return [0.0, 0.0, 0.0]


def _compile_only(original: Function, *args: Any, **kwargs: Any) -> Any:
    return original(*args, **kwargs | {"warmup": True})


def _pretend_device(target: str) -> None:
    """Lets a launch work out its own signature and options, exactly as it would on the device."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import driver

    class Driver:
        def get_current_device(self) -> int:
            return 0

        def get_current_stream(self, device: int) -> int:
            return 0

        def get_current_target(self) -> Any:
            return GPUTarget(*_ARCHITECTURES[target])

        def get_active_torch_device(self) -> Any:
            return torch.device("cpu")

    driver.set_active(Driver())
