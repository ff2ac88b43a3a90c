"""Runs Pallas kernels and other JAX functions."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, cast
from unittest import mock

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from shapelsp.runtime.declared import Function
from shapelsp.runtime.kernels.cases import Case, Discrepancy, Execution, KernelResult, blaming, cotangent

_GPU_KINDS = {"cuda": "NVIDIA H100", "rocm": "gfx942"}
_NO_PALLAS = " with no Pallas call"


def from_numpy(values: Any, dtype: str) -> Any:
    if dtype == "prng_key":
        return jnp.vectorize(jax.random.key)(values)
    return jnp.asarray(values, dtype=dtype)


def device(target: str) -> Any | None:
    try:
        return jax.devices(target)[0]
    except RuntimeError:
        return None


def default_target(function: Function, case: Case) -> str:
    calls = _pallas_calls(function, case)
    if any(map(_is_for_gpu, calls)):
        return "rocm" if device("rocm") else "cuda"
    if any(call.get("compiler_params") for call in calls):
        return "tpu"
    return next((target for target in ("tpu", "cuda", "rocm") if device(target)), "tpu" if calls else "cpu")


def execute(function: Function, cases: list[Case], target: str) -> Execution:
    calls = _pallas_calls(function, cases[0])
    found = device(target)
    if found is not None and not (calls and target == "cpu"):
        if any(call["interpret"] for call in calls):
            raise Discrepancy(f"it passes `interpret` to Pallas, so its kernel would not run on the {target} device")
        results = [_run_kernel(function, case, found, "the kernel") for case in cases]
        if target == "cpu":
            return Execution(results, True, "ran on the CPU")
        how = f"ran on the device ({found.device_kind}){'' if calls else _NO_PALLAS}"
        return Execution(results, True, how, ("device",))
    # Lowering comes first because it is quick, and its errors explain some that the interpreter would only stumble on.
    if target != "cpu":
        with _interpret_overridden(False) if any(call["interpret"] for call in calls) else nullcontext():
            for case in cases:
                _lower(function, case, target)
    with _interpreter(calls):
        subject = "the interpreter" if calls else "the kernel"
        results = [_run_kernel(function, case, device("cpu"), subject) for case in cases]
    if target == "cpu":
        return Execution(results, False, "was interpreted only")
    how = "was interpreted and lowered" if calls else f"ran on the CPU{_NO_PALLAS} and was lowered"
    return Execution(results, False, f"{how}, NOT run on a {target} device")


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


def _pallas_calls(function: Function, case: Case) -> list[dict[str, Any]]:
    """The parameters of each Pallas call. A function that needs concrete values has none, and can still be run."""
    evaluate, arrays = _over_arrays(function, case)
    try:
        return list(_calls_in(jax.make_jaxpr(evaluate)(arrays)))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        return []
    except Exception:
        with blaming(case, "tracing the kernel"):
            raise


def _calls_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _calls_in(item)
    for equation in getattr(value, "eqns", ()):
        if "interpret" in equation.params:
            yield equation.params
        else:
            yield from _calls_in(list(equation.params.values()))


def _is_for_gpu(call: dict[str, Any]) -> bool:
    modules = [type(call.get(name)).__module__ for name in ("compiler_params", "mesh")]
    return any("triton" in module or "mosaic_gpu" in module for module in modules)


def _lower(function: Function, case: Case, target: str) -> None:
    evaluate, arrays = _over_arrays(function, case)
    with blaming(case, f"lowering for {target}"), _pretend_gpu(target), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about a backend that this machine does not run
        traced = jax.jit(evaluate).trace(arrays)
        if any(call["interpret"] for call in _calls_in(traced.jaxpr)):
            raise Discrepancy(
                "it passes `interpret` to Pallas, so there is nothing to lower; `verify` sets that itself"
            )
        traced.lower(lowering_platforms=(target,))


def _pretend_gpu(target: str) -> AbstractContextManager[Any]:
    """Since 0.11, JAX lowers for a GPU only if it knows which."""
    if target not in _GPU_KINDS or jax.__version_info__ < (0, 11):
        return nullcontext()
    gpu = jax.sharding.AbstractDevice(device_kind=_GPU_KINDS[target], num_cores=None, platform="gpu")
    mesh = jax.sharding.AbstractMesh((), (), abstract_device=gpu)
    return cast(AbstractContextManager[Any], jax.sharding.use_abstract_mesh(mesh))


@contextmanager
def _interpreter(calls: list[dict[str, Any]]) -> Iterator[None]:
    """The TPU interpreter notices reads out of bounds, but refuses the compiler options of a GPU."""
    if any(map(_is_for_gpu, calls)):
        with _interpret_overridden(True):
            yield
        return
    try:
        with pltpu.force_tpu_interpret_mode():
            yield
    except BaseException:
        pltpu.reset_tpu_interpret_mode_state()
        raise


@contextmanager
def _interpret_overridden(interpret: bool) -> Iterator[None]:
    original = pl.pallas_call

    def pallas_call(*args: Any, **options: Any) -> Any:
        return original(*args, **options | {"interpret": interpret})

    jax.clear_caches()  # a cached trace would keep the other setting
    try:
        with mock.patch.object(pl, "pallas_call", pallas_call):
            yield
    finally:
        jax.clear_caches()
