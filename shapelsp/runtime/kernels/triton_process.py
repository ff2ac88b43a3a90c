"""Interprets or compiles a Triton kernel in a process of its own.

`@triton.jit` chooses between the two when the kernel is defined, and a wild write in the interpreter ends its process.
"""

import importlib
import importlib.util
import os
import pickle
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import torch

from shapelsp.runtime.declared import Function, innermost
from shapelsp.runtime.kernels import triton_launches
from shapelsp.runtime.kernels.cases import Case, Discrepancy, Execution, Findings, blaming, map_nested
from shapelsp.runtime.kernels.comparing import may_hold_poison, unwritten
from shapelsp.runtime.kernels.forking import run_forked
from shapelsp.runtime.kernels.torch_pretence import (
    fresh_memory_poisoned,
    pretending,
    pretending_to_triton,
    shared_memory_limit,
)

_INSIDE = "SHAPELSP_TRITON_PROCESS"


class Setting(NamedTuple):
    target: str
    pretended: str | None  # the target, if the launcher is told that its tensors are there
    thorough: bool


class _Job(NamedTuple):
    module: str
    file: str
    name: str
    cases: bytes  # unpickled after the module is loaded, since they may use its classes
    setting: Setting
    target: str | None  # None to interpret


def interpret(function: Function, cases: list[Case], setting: Setting, findings: Findings) -> Execution:
    execution: Execution = _in_process(function, cases, setting, None, findings)
    return execution


def compile_for(function: Function, cases: list[Case], setting: Setting, findings: Findings) -> None:
    _in_process(function, cases, setting, setting.target, findings)


def _in_process(function: Function, cases: list[Case], setting: Setting, target: str | None, findings: Findings) -> Any:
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
        pickled = pickle.dumps(cases)
    job = _Job(namespace["__name__"], namespace["__file__"], inner.__qualname__, pickled, setting, target)
    variables = {"TRITON_INTERPRET": "0" if target else "1", "TORCHDYNAMO_DISABLE": "1", _INSIDE: "1"}
    with tempfile.TemporaryDirectory(prefix="shapelsp-") as folder:
        Path(folder, "job").write_bytes(pickle.dumps(job))
        status = run_forked(__name__, folder, "compile" if target else "interpret", variables)
        answer, progress, output = (Path(folder, name) for name in ("answer", "progress", "output"))
        if not answer.exists():
            how = f"ended with status {status}"
            if status < 0 and target is None:
                how = f"died of signal {-status}, as it does on an access far out of bounds"
            printed = output.read_text(errors="replace").splitlines() if output.exists() else []
            text = "\n".join([f"the process of {_subject(target)} {how}", *printed[-12:]])
            raise Discrepancy(text, progress.read_text() if progress.exists() else "")
        outcome, found = pickle.loads(answer.read_bytes())
    for fault in found.faults.values():
        findings.add(fault)
    findings.declined |= found.declined
    return outcome


def _subject(target: str | None) -> str:
    return f"Triton's compiler for {target}" if target else "Triton's interpreter"


def prepare() -> None:
    """Runs once, before the process forks for each job."""
    from triton.runtime.autotuner import Autotuner

    Autotuner.do_bench = staticmethod(_try_once)
    if triton_launches.interpreting():
        torch.library.wrap_triton = lambda kernel: kernel  # torch 2.11 refuses an interpreted kernel
    else:
        from triton.runtime import cache

        getattr(cache, "triton_key", str)()  # it hashes the compiler's binary, and remembers the answer


def main(folder: str) -> None:
    job: _Job = pickle.loads(Path(folder, "job").read_bytes())
    findings, target = Findings(), job.setting.target
    with pretending_to_triton(target) if target != "cpu" else nullcontext():
        function: Any = reduce(getattr, job.name.split("."), _load(job))

        def cases() -> Iterator[Case]:
            for case in pickle.loads(job.cases):
                Path(folder, "progress").write_text(case.label)
                yield case

        outcome = (_compile if job.target else _interpret)(function, cases(), job.setting, findings)
    for fault in findings.faults.values():
        cause = fault.__cause__
        while cause is not None and cause.__cause__ is not None:  # Triton keeps the reason for a failure at the end
            cause = cause.__cause__
        text = fault.text + (f"\n{cause}" if cause and str(cause) not in fault.text else "")
        findings.faults[fault.kind] = Discrepancy(text, fault.label, fault.kind)
    Path(folder, "answer").write_bytes(pickle.dumps((outcome, findings)))


def _interpret(function: Function, cases: Iterable[Case], setting: Setting, findings: Findings) -> Execution:
    from shapelsp.runtime.kernels.with_torch import run, run_checked

    @contextmanager
    def surroundings(poisoned: bool = True) -> Iterator[None]:
        with pretending(setting.pretended), fresh_memory_poisoned(poisoned):
            yield

    results, launches, cpu = [], [], torch.device("cpu")
    checked: dict[str, None] = {}
    for case in cases:
        done = run_checked(function, [case], cpu, _subject(None), findings, setting.thorough, surroundings)
        [result] = done.results
        if result and may_hold_poison(result.output):
            with findings.collecting(case), blaming(case, _subject(None)):
                with triton_launches.guarded(lambda text: None, reads=False), surroundings(poisoned=False):
                    zeroed = run(function, case._replace(gradients=False), cpu)
                if text := unwritten(result.output, zeroed.output):
                    raise Discrepancy(text)
        results.append(map_nested(lambda value: value.detach() if torch.is_tensor(value) else value, result))
        checked |= dict.fromkeys(done.checked)
        launches += [(case._replace(arguments={}), launch) for _, launch in done.launches]
    return Execution(results, False, "was interpreted only", tuple(checked), launches, lacks_bfloat16=True)


def _compile(function: Function, cases: Iterable[Case], setting: Setting, findings: Findings) -> None:
    from shapelsp.runtime.kernels.with_torch import run

    for case in cases:
        needs: dict[str, list[int]] = {}
        with findings.collecting(case), blaming(case, _subject(setting.target)):
            with triton_launches.intercepted(partial(_compile_only, needs)), pretending(setting.pretended):
                run(function, case, torch.device("cpu"))
            limit = shared_memory_limit(setting.target)
            for name, sizes in needs.items():
                if min(sizes) > limit:  # an autotuner passes over the configurations that do not fit
                    raise Discrepancy(
                        f"`{name}` needs {min(sizes)} bytes of shared memory, and the limit is {limit}\n"
                        "use smaller blocks, or fewer `num_stages`"
                    )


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


def _compile_only(needs: dict[str, list[int]], original: Function, kernel: Any, *args: Any, **kwargs: Any) -> Any:
    compiled = original(kernel, *args, **kwargs | {"warmup": True})
    needs.setdefault(kernel.fn.__name__, []).append(getattr(getattr(compiled, "metadata", None), "shared", 0))
    return compiled
