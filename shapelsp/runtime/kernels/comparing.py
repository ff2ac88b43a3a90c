"""Compares a kernel's values with those of its reference."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from shapelsp.runtime.declared import VerifyOptions
from shapelsp.runtime.trees import dtype_name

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


def coarsest_rtol(values: Iterable[Any]) -> float:
    """That of the least precise floating-point dtype among the values, or 0 if there is none."""
    names = ("float64" if isinstance(value, float) else dtype_name(value).partition("_")[0] for value in values)
    return max((_RTOL.get(name, 0.0) for name in names), default=0.0)


def difference(
    path: str, got: Any, expected: Any, axes: list[str], input_rtol: float, options: VerifyOptions
) -> str | None:
    """Describes the worst element if any is out of tolerance. `axes` names the last axes."""
    own_rtol = coarsest_rtol([got])
    rtol = options.get("rtol", own_rtol and max(own_rtol, input_rtol))
    got, expected = _to_numpy(got), _to_numpy(expected)
    if got.shape != expected.shape:
        return f"{path} has shape {got.shape}, but the reference gives {expected.shape}"
    if expected.size and np.isnan(expected).all():
        return f"the reference gives only NaN for {path}, which proves nothing; supply valid arguments with `inputs=`"
    # A fixed floor would pass anything where values are small, as in a long softmax.
    magnitudes = np.abs(expected[np.isfinite(expected) & (expected != 0)].astype(complex))
    atol = options.get("atol", rtol * (float(np.median(magnitudes)) if magnitudes.size else 1.0))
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


def _number(value: Any) -> str:
    return f"{value:.9g}" if value.dtype.kind in "fc" else str(value)


def _to_numpy(value: Any) -> Any:
    floating = "float" in dtype_name(value)
    if hasattr(value, "detach"):
        value = (value.double() if floating else value).numpy(force=True)
    return np.asarray(value).astype(np.float64) if floating else np.asarray(value)
