"""A JAX key of which the form is not known: `Key[""]`, or as raw data `UInt32[2]` or `UInt32[4]`."""

from __future__ import annotations

from shapelsp.infer.values import Array, Value
from shapelsp.shapes.dtypes import KEY, UINT32
from shapelsp.shapes.shape import Run

_AXES_OF_A_KEY = "the axes of a key"


def any_key() -> Array:
    return Array((Run(origin=_AXES_OF_A_KEY),), KEY | UINT32, "jax")


def is_any_key(value: Value) -> bool:
    """The axes go with the dtype, so an array that has only one of the two is something else."""
    match value:
        case Array(shape=(Run() as run,), library="jax"):
            return run.count.origin == _AXES_OF_A_KEY and value.dtype == KEY | UINT32
    return False
