"""Runs Pallas kernels and other JAX functions."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.pallas import tpu as pltpu

from shapelsp.runtime.declared import Function
from shapelsp.runtime.kernels import pallas_interpreters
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
    cotangent,
)
from shapelsp.runtime.kernels.comparing import may_hold_poison, unwritten
from shapelsp.runtime.kernels.jax_pretence import CHIP, EXTENTS, NOTHING, pretending
from shapelsp.runtime.kernels.pallas_calls import (
    Call,
    calls_in,
    has_mesh,
    is_asynchronous,
    is_for_gpu,
    launch_of,
    product_dtype,
    uses_backend,
    vmem_fault,
)
from shapelsp.runtime.kernels.pallas_grid import grid_faults

_NO_PALLAS = " with no Pallas call"


def from_numpy(values: Any, dtype: str) -> Any:
    if dtype == "prng_key":
        return jnp.vectorize(jax.random.key)(values)
    return jnp.asarray(values, dtype=dtype)


def cast(array: Any, dtype: str) -> Any:
    return array.astype(dtype)


def can_hold(variation: Variation, target: str) -> bool:
    if variation.dtype.endswith("64"):
        return bool(jax.config.jax_enable_x64) and target != "tpu"
    return variation.name not in (TRANSPOSED, PADDED) and (variation.dtype, target) != ("float16", "tpu")


def device(target: str) -> Any | None:
    try:
        return jax.devices(target)[0]
    except RuntimeError:
        return None


def default_target(function: Function, case: Case) -> str:
    present = next((target for target in ("tpu", "cuda", "rocm") if device(target)), None)
    suits, calls = _kernels_anywhere(function, case, trust_plain=present is not None)
    if any(map(is_for_gpu, calls)):
        return "rocm" if device("rocm") else "cuda"
    if any(call.get("compiler_params") for call in calls):
        return "tpu"
    return present or (suits if calls else "cpu")


def _kernels_anywhere(function: Function, case: Case, trust_plain: bool) -> tuple[str, list[Call]]:
    """The function's Pallas calls, which it may reach only on the right device, and the target that suits them."""
    error = None
    try:
        if (calls := _pallas_calls(function, case)) or trust_plain:
            return "tpu", calls
    except Discrepancy as problem:
        error = problem
    for target in ("tpu", "cuda"):
        try:
            if calls := _pretence(function, case, target)[1]:
                return target, calls
        except Discrepancy as problem:
            if error and problem.text != error.text:  # it got further there
                error = problem
    if error:
        raise error
    return "cpu", []


def survey(function: Function, case: Case, target: str) -> list[Launch]:
    return list(map(launch_of, _pretence(function, case._replace(gradients=False), target)[1]))


def execute(function: Function, cases: list[Case], target: str, findings: Findings, thorough: bool) -> Execution:
    extent, calls = _pretence(function, cases[0], target)
    found = device(target)
    if on_device := found is not None and not (calls and target == "cpu"):
        if any(call["interpret"] for call in calls):
            raise Discrepancy(f"it passes `interpret` to Pallas, so its kernel would not run on the {target} device")
    where = found if on_device else device("cpu")
    results: list[KernelResult | None] = [None] * len(cases)
    launches, seen = [], []
    for index, case in enumerate(cases):
        with findings.collecting(case), pretending(target, extent):
            calls = _pallas_calls(function, case) if index else calls
            # Lowering comes first: it is quick, and its errors explain some that the interpreter only stumbles on.
            if not on_device and target != "cpu":
                with findings.collecting(case):
                    _lower(function, case, target, calls)
            if case.label in findings.declined:
                continue
            for fault in _faults_of_layout(calls, target, thorough):
                findings.add(Discrepancy(fault, case.label))
            if on_device or not calls:
                results[index] = _run_kernel(function, case, where, "the kernel")
            else:
                results[index] = _interpret(function, case, where, calls, findings)
            launches += [(case, launch_of(call)) for call in calls]
            seen += calls
    how = _how(target, found if on_device else None, bool(seen))
    checked = ("device",) if on_device and target != "cpu" else ()
    return Execution(results, on_device, how, checked, launches, product_dtype=product_dtype(seen))


def _how(target: str, found: Any, has_calls: bool) -> str:
    if target == "cpu":
        return "ran on the CPU" if found else "was interpreted only"
    if found:
        return f"ran on the device ({found.device_kind}){'' if has_calls else _NO_PALLAS}"
    how = "was interpreted and lowered" if has_calls else f"ran on the CPU{_NO_PALLAS} and was lowered"
    return f"{how}, NOT run on a {target} device"


def _faults_of_layout(calls: list[Call], target: str, thorough: bool) -> list[str]:
    faults: list[str | None] = []
    for call in calls if target != "cpu" else ():
        # These read JAX's internal records. A call of a form that they do not know is left to the interpreter.
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            faults += [] if uses_backend(call, "mosaic_gpu") else grid_faults(call, target, reads=thorough)
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            faults += [vmem_fault(call, pltpu.get_tpu_info().vmem_capacity_bytes)] if target == "tpu" else []
    return list(filter(None, faults))


def _interpret(function: Function, case: Case, where: Any, calls: list[Call], findings: Findings) -> KernelResult:
    case = case._replace(variation=case.variation._replace(refusals=()))  # it was traced, so it took the case
    mosaic_gpu = [call for call in calls if uses_backend(call, "mosaic_gpu")]
    interpreter: Callable[[str], AbstractContextManager[None]] = pallas_interpreters.tpu_interpreter
    if any(map(has_mesh, mosaic_gpu)):
        interpreter = pallas_interpreters.mosaic_gpu_interpreter
    elif any(map(is_for_gpu, calls)):
        interpreter = pallas_interpreters.generic_interpreter
    races: list[str] = []
    try:
        with pallas_interpreters.overhearing(races.append), blaming(case, "the interpreter"):
            if interpreter is pallas_interpreters.tpu_interpreter and any(map(is_asynchronous, calls)):
                with findings.collecting(case), pallas_interpreters.eager_copies():
                    _run(function, case, where, "the interpreter")
            with interpreter("nan"):
                result = _run_kernel(function, case, where, "the interpreter")
    except Discrepancy as problem:
        if not mosaic_gpu:
            raise
        text = "this Mosaic GPU kernel cannot be verified without a device: JAX interprets only some such kernels"
        raise Discrepancy(f"{text}\n{problem.text}", case.label) from problem.__cause__
    finally:
        for text in races:
            findings.add(Discrepancy(text, case.label))
    if not races and may_hold_poison(result.output):
        with interpreter("zero"):
            zeroed = _run(function, case._replace(gradients=False), where, "the interpreter")
        if found := unwritten(result.output, zeroed.output):
            findings.add(Discrepancy(found, case.label))
    return result


def run_reference(function: Function, case: Case, target: str) -> KernelResult:
    with jax.default_matmul_precision("highest"):
        return _run(function, case, device(target) or device("cpu"), "the reference")


def _over_arrays(function: Function, case: Case) -> tuple[Callable[[dict[str, Any]], Any], dict[str, Any]]:
    """The call as a function of its arrays alone, which gives the output and the gradients; and those arrays."""
    keyed, structure = jax.tree_util.tree_flatten_with_path(case.arguments)
    values = {f"{path[0].key}{jax.tree_util.keystr(path[1:])}": leaf for path, leaf in keyed}

    def call(arrays: dict[str, Any]) -> Any:
        return case.call(function, structure.unflatten((values | arrays).values()))

    def evaluate(arrays: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        def weighted(varied: dict[str, Any]) -> Any:
            outputs = enumerate(jax.tree.leaves(call(arrays | varied)))
            return sum(((out * cotangent(out.shape, at)).real.sum() for at, out in outputs if _is_inexact(out)), 0.0)

        varied = {path: array for path, array in arrays.items() if case.gradients and _is_inexact(array)}
        # A custom VJP has a forward pass of its own, so the output is taken from a plain call.
        gradients = jax.grad(weighted)(varied) if varied else {}
        return call(arrays), gradients

    return evaluate, {path: leaf for path, leaf in values.items() if isinstance(leaf, jax.Array)}


def _is_inexact(value: Any) -> bool:
    return hasattr(value, "dtype") and bool(jnp.issubdtype(value.dtype, jnp.inexact))


def _run(function: Function, case: Case, where: Any, subject: str) -> KernelResult:
    evaluate, arrays = _over_arrays(function, case)
    with blaming(case, subject), jax.default_device(where):
        copies = {path: jax.device_put(array.copy(), where) for path, array in arrays.items()}  # it may donate them
        output, gradients = jax.block_until_ready(evaluate(copies))
    return KernelResult(output, case.arguments, gradients)


def _run_kernel(function: Function, case: Case, where: Any, subject: str) -> KernelResult:
    result = _run(function, case, where, subject)
    arrays = [leaf for leaf in jax.tree.leaves(result.output) if isinstance(leaf, jax.Array)]
    if elsewhere := [each for array in arrays for each in array.devices() if each.platform != where.platform]:
        raise Discrepancy(f"the output is on {elsewhere[0]}, but the inputs are on {where}", case.label)
    return result


def _pretence(function: Function, case: Case, target: str) -> tuple[str, list[Call]]:
    """How much of a missing target to pretend to be, and the Pallas calls that the function then makes."""
    if target == "cpu" or device(target):
        return NOTHING, _pallas_calls(function, case)
    errors = []
    traced: list[str] = []
    for extent in EXTENTS:
        if traced and extent != NOTHING:
            continue
        try:
            with pretending(target, extent):
                calls = _pallas_calls(function, case)
        except Discrepancy as error:
            errors.append(error)
            continue
        if calls:
            return extent, calls
        traced.append(extent)
    if not traced:
        raise errors[1]  # not the one that a stand-in for a device object may have caused
    return traced[-1], []  # with no kernel it runs on the CPU, and should choose its code for that


def _pallas_calls(function: Function, case: Case) -> list[Call]:
    """A function that needs concrete values has none, and can still be run."""
    evaluate, arrays = _over_arrays(function, case)
    try:
        return list(calls_in(jax.make_jaxpr(evaluate)(arrays)))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        return []
    except Exception:
        with blaming(case, "tracing the kernel"):
            raise


def _lower(function: Function, case: Case, target: str, calls: list[Call]) -> None:
    evaluate, arrays = _over_arrays(function, case)
    needs_chip = target != "tpu" and jax.__version_info__ >= (0, 11)  # it lowers for a GPU only if it knows which
    with (
        blaming(case, f"lowering for {target}"),
        pretending(target, CHIP if needs_chip else NOTHING),
        pallas_interpreters.never_interpreting() if any(call["interpret"] for call in calls) else nullcontext(),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", DeprecationWarning)  # about a backend that this machine does not run
        traced = jax.jit(evaluate).trace(arrays)
        if any(call["interpret"] for call in calls_in(traced.jaxpr)):
            raise Discrepancy(
                "it passes `interpret` to Pallas, so there is nothing to lower; `verify` sets that itself"
            )
        traced.lower(lowering_platforms=(target,))
