"""Compares a kernel's values with those of its reference."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from shapelsp.runtime.declared import VerifyOptions
from shapelsp.runtime.trees import dtype_name, is_array, leaves

_RTOL = {
    "float64": 1e-9,
    "complex128": 1e-9,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float16": 1e-2,
    "bfloat16": 5e-2,
    "float8": 0.25,
    "float4": 0.5,
}


def rtol_of(dtype: str) -> float:
    return _RTOL.get(dtype.partition("_")[0], 0.0)


def coarsest_rtol(values: Iterable[Any]) -> float:
    """That of the least precise floating-point dtype among the values, or 0 if there is none."""
    names = ("float64" if isinstance(value, float) else dtype_name(value) for value in values)
    return max(map(rtol_of, names), default=0.0)


class Tolerance(NamedTuple):
    rtol: float
    atol: float


def tolerance(got: Any, expected: Any, input_rtol: float, options: VerifyOptions) -> Tolerance:
    own_rtol = coarsest_rtol([got])
    rtol = options.get("rtol", own_rtol and max(own_rtol, input_rtol))
    expected = to_numpy(expected)
    # A fixed floor would pass anything where values are small, as in a long softmax.
    magnitudes = np.abs(expected[np.isfinite(expected) & (expected != 0)].astype(complex))
    return Tolerance(rtol, options.get("atol", rtol * (float(np.median(magnitudes)) if magnitudes.size else 1.0)))


def difference(path: str, got: Any, expected: Any, axes: list[str], within: Tolerance) -> str | None:
    """Describes the worst element if any is out of tolerance. `axes` names the last axes."""
    rtol, atol = within
    got, expected = to_numpy(got), to_numpy(expected)
    if got.shape != expected.shape:
        return f"{path} has shape {got.shape}, but the reference gives {expected.shape}"
    if expected.size and np.isnan(expected).all():
        return f"the reference gives only NaN for {path}, which proves nothing; supply valid arguments with `inputs=`"
    with np.errstate(all="ignore"):
        error = np.abs(got.astype(complex) - expected.astype(complex))
        allowed = atol + rtol * np.abs(expected.astype(complex))
        close = np.isfinite(expected) & (error <= allowed) & (allowed > 0)
        wrong = ~(close | (got == expected) | (np.isnan(got) & np.isnan(expected)))
        if not wrong.any():
            return None
        excess = np.where(wrong, np.nan_to_num(error - allowed, nan=np.inf), -np.inf)
    worst = np.unravel_index(np.argmax(excess), got.shape)
    names = [*([""] * got.ndim), *axes][len(axes) :]
    place = ", ".join(f"{name}={index}" if name else str(index) for name, index in zip(names, worst))
    return (
        f"{path} differs from the reference in {wrong.sum()} of {wrong.size} elements "
        f"(rtol={rtol:.2g}, atol={atol:.2g})\n"
        f"worst element [{place}]: got {_number(got[worst])}, expected {_number(expected[worst])}"
    )


def distance(first: Any, second: Any) -> float:
    """The largest difference between finite elements."""
    with np.errstate(all="ignore"):
        error = np.abs(to_numpy(first).astype(complex) - to_numpy(second).astype(complex))
    return float(np.max(error, where=np.isfinite(error), initial=0.0))


def root_mean_square(values: Any) -> float:
    magnitudes = np.abs(values[np.isfinite(values)]).astype(float)
    largest = float(magnitudes.max(initial=0.0))
    return largest and largest * float(np.sqrt(np.mean((magnitudes / largest) ** 2)))


def scale_error(got: Any, expected: Any) -> float:
    """By what share the values are too large on the whole, less what chance explains. Rounding averages out."""
    got, expected = to_numpy(got), to_numpy(expected)
    usable = np.isfinite(got) & np.isfinite(expected) & (expected != 0)
    got, expected = got[usable], expected[usable]
    if got.size < 32 or got.dtype.kind != "f":
        return 0.0
    slope = float(got @ expected / (expected @ expected))
    chance = 4 * float(np.linalg.norm((got - slope * expected) * expected) / (expected @ expected))
    return float(np.sign(slope - 1)) * max(abs(slope - 1) - chance, 0.0)


def unwritten(poisoned: Any, zeroed: Any) -> str | None:
    """Compares the outputs of two runs, in which fresh memory held NaN and zeros."""
    for (path, first), (_, second) in zip(leaves(poisoned, "the output"), leaves(zeroed, "")):
        if (marked := _poison_in(first) & ~_poison_in(second)).any():
            return (
                f"{path} holds memory that was never written, or lies out of bounds, in {marked.sum()} of "
                f"{marked.size} elements\nfirst element {np.argwhere(marked)[0].tolist()}; does the grid cover the "
                "output, and is each accumulator set before it is read?"
            )
    return None


def may_hold_poison(output: Any) -> bool:
    return any(_poison_in(leaf).any() for _, leaf in leaves(output, ""))


def _poison_in(value: Any) -> Any:
    """Fresh memory holds NaN, or the integer at one end of its range."""
    name = dtype_name(value)
    if not is_array(value) or not re.fullmatch(r"b?float.*|u?int(8|16|32|64)", name):
        return np.zeros((), bool)
    if "float" in name:
        return np.isnan(to_numpy(value))
    limits = np.iinfo(name)
    return np.isin(to_numpy(value), [limits.min or limits.max, limits.max])


def _number(value: Any) -> str:
    return f"{value:.9g}" if value.dtype.kind in "fc" else str(value)


def to_numpy(value: Any) -> Any:
    floating = "float" in dtype_name(value)
    if hasattr(value, "detach"):
        value = (value.double() if floating else value).numpy(force=True)
    return np.asarray(value).astype(np.float64) if floating else np.asarray(value)
