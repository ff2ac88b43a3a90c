"""Sets up the two Pallas interpreters.

Some settings have no public switch. Where a version of JAX lacks the private name, the interpreter runs without them.
"""

import importlib
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

_RACE = re.compile(r"RACE DETECTED\n(?:  .*\n)+\n?")
_SEMAPHORE = re.compile(r"Semaphore \d+ has non-zero count.*\n")


@contextmanager
def tpu_interpreter(fill: str = "nan", **settings: Any) -> Iterator[None]:
    """It notices reads out of bounds, but refuses the compiler options of a GPU."""

    def backwards(original: Any) -> Any:  # its own shuffle often leaves a short axis in order
        return lambda *args, **kwargs: tuple(
            jnp.arange(each.size, dtype=each.dtype)[::-1] for each in original(*args, **kwargs)
        )

    module = "mosaic.interpret.interpret_pallas_call"
    try:
        with (
            pltpu.force_tpu_interpret_mode(pltpu.InterpretParams(uninitialized_memory=fill, **settings)),
            _wrapped(module, "_get_randomized_grid_coordinates", backwards),
        ):
            yield
    except BaseException:
        pltpu.reset_tpu_interpret_mode_state()
        raise


@contextmanager
def generic_interpreter(fill: str = "nan") -> Iterator[None]:
    """Visits the first program, and then the others from the last one back."""

    def previous(original: Any) -> Any:
        def step(grid: Any, indices: Any) -> Any:
            def mirrored(point: Any) -> tuple[Any, ...]:
                return tuple(size - 1 - index for size, index in zip(grid, point))

            return mirrored(original(grid, mirrored(indices)))

        return step

    def zeros(original: Any) -> Any:
        return lambda shape, dtype: jnp.zeros_like(original(shape, dtype))

    # Any true value selects this interpreter. It is part of the key of JAX's caches, so each fill has its own traces.
    with (
        pltpu.force_tpu_interpret_mode(f"shapelsp, {fill}"),
        _wrapped("hlo_interpreter", "_get_next_indices", previous),
        _wrapped("primitives", "uninitialized_value", zeros) if fill == "zero" else nullcontext(),
    ):
        yield


@contextmanager
def mosaic_gpu_interpreter(fill: str = "nan") -> Iterator[None]:
    """It models threads, barriers and shared memory, but only some of the operations."""
    package = "jax._src.pallas.mosaic_gpu.interpret"
    settings = importlib.import_module(f"{package}.params").InterpretGPUParams
    try:
        with pltpu.force_tpu_interpret_mode(settings(uninitialized_memory=fill, detect_races=True)):
            yield
    except BaseException:
        importlib.import_module(f"{package}.gpu_callbacks").reset_gpu_interpret_mode_state()
        raise


def eager_copies() -> AbstractContextManager[None]:
    """The TPU interpreter, running each DMA as it starts, so that a missing wait shows as a race."""
    return tpu_interpreter(detect_races=True, dma_execution_mode="eager")


@contextmanager
def overhearing(report: Callable[[str], None]) -> Iterator[None]:
    """The interpreters only print the races that they find."""
    printed = io.StringIO()
    try:
        with redirect_stdout(printed):
            yield
            jax.effects_barrier()
    finally:
        text = printed.getvalue()
        if found := _RACE.search(text):
            accesses = [line for line in found[0].splitlines()[1:] if line and "clock:" not in line]
            report("\n".join(["there is a race: a buffer is used while a DMA or another core uses it", *accesses]))
        elif _SEMAPHORE.search(text):
            report("a semaphore is not zero when the kernel ends: a DMA or a signal is never waited for")
        sys.stdout.write(_SEMAPHORE.sub("", _RACE.sub("", text)))


@contextmanager
def never_interpreting() -> Iterator[None]:
    """Overrides a kernel's own `interpret=`."""
    original = pl.pallas_call

    def pallas_call(*args: Any, **options: Any) -> Any:
        return original(*args, **options | {"interpret": False})

    # The false value changes nothing but the key of JAX's caches: a cached trace would keep the other setting.
    with pltpu.force_tpu_interpret_mode(""), mock.patch.object(pl, "pallas_call", pallas_call):
        yield


def _wrapped(module: str, name: str, wrap: Callable[[Any], Any]) -> AbstractContextManager[Any]:
    try:
        owner = importlib.import_module(f"jax._src.pallas.{module}")
        return mock.patch.object(owner, name, wrap(getattr(owner, name)))
    except (ImportError, AttributeError):
        return nullcontext()
