"""What code with no annotation shows by itself: which values are arrays, and what their axes are called.

None of it is certain enough for a proof, so it is left out wherever one is at stake.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import cache

from shapelsp.infer.operations.coercion import SIZES
from shapelsp.infer.operations.registry import ARRAY_CLASSES, OPERATIONS, PROPERTIES
from shapelsp.infer.python import classes
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Array, Int, Unknown, Value
from shapelsp.infer.values.frames import function_frame
from shapelsp.shapes import dtypes
from shapelsp.shapes.sizes import Kind, Symbol, Unpacked

# Their objects have a shape too, but index and multiply in their own ways.
_LOOK_ALIKES = frozenset(
    "pandas polars xarray sparse sympy tensordict tensorflow keras paddle mlx linear_operator".split()
)
# Strings, modules, containers, distributions, flows, data frames, images and plots have these too.
_SHARED = frozenset(
    "to cpu cuda type float half double bfloat16 requires_grad_ clone detach expand add sub new select values indices "
    "log numel pin_memory is_cuda grad backward unique median quantile mode corrcoef cov cummax cummin "
    "scatter resize histogram inverse split".split()
)


class Guesses:
    numpy_may_be_jax = False  # so no array of this run is said to be NumPy's


def may_assume(m: Machine) -> bool:
    return not (m.ledger.is_open or m.regions or m.follower or m.frame.dialect)


@cache
def is_tensor_method(name: str) -> bool:
    """Whether a call of it shows that the receiver is a torch tensor."""
    torch, *others = (f"{family}.{name}" for family in ARRAY_CLASSES.values())
    return name == "size" or (torch in OPERATIONS and name not in _SHARED and OPERATIONS.keys().isdisjoint(others))


def as_array(m: Machine, value: Value, method: str = "") -> Value:
    """An unknown value as an array, if the code has looked at its axes or calls a method that only tensors have."""
    if type(value) is not Unknown or not may_assume(m):
        return value
    imports = m.frame.namespace.module.imports
    has_axes = value.has_axes(m.facts) and (value, SIZES) not in m.marks
    library = None
    if "torch" in imports and method and (is_tensor_method(method) or (method == "view" and _is_in_layer(m))):
        library = "torch"
    elif has_axes:
        library = _library(m)
        m.state(Guesses).numpy_may_be_jax |= library == "numpy" and m.frame.namespace.module.uses_jax
    if library is None or not _LOOK_ALIKES.isdisjoint(imports) or (method and not _has(library, method)):
        return value
    return Array(m.facts.settle_shape(value.shape), dtypes.ANY, library)


def name_axes(m: Machine, targets: Sequence[ast.expr], values: Sequence[Value]) -> None:
    """After `b, t, c = x.shape`, the axes that had no name are givens with these."""
    if not (may_assume(m) and m.frame.local) or m.meter.loop_started is not None:
        return
    facts = m.facts
    named: dict[str, Symbol] = {}
    unpacking = object()
    for target, value in zip(targets, values):
        if not (isinstance(target, ast.Name) and isinstance(value, Int)) or target.id.startswith("_"):
            continue
        size = facts.settle(value.size)
        if type(size) is Symbol and size.kind is Kind.FREE and size.cause and size.owner is None:
            holders = [shape for shape in facts.runs.values() if size in shape]
            if holders or any(size in shape for shape in facts.shapes):
                facts.tie(size, named.setdefault(target.id, Unpacked(target.id, m.place(target), unpacking)))
                facts.shapes.update(dict.fromkeys(holders))


def _library(m: Machine) -> str | None:
    """An array in JAX code may as well be NumPy's, which has the same methods and allows more."""
    module = m.frame.namespace.module
    is_numpy = "numpy" in module.imports or module.uses_jax
    if "torch" in module.imports:
        return "torch" if not is_numpy or _is_in_layer(m) else None
    return "numpy" if is_numpy else None


def _is_in_layer(m: Machine) -> bool:
    function = function_frame(m.frame).function
    if function is None or function.owner is None or function.name != "forward":
        return False
    return any(base.startswith("torch.nn.") for base in classes.ancestry(m, function.owner).external)


def _has(library: str, name: str) -> bool:
    qualified = f"{ARRAY_CLASSES[library]}.{name}"
    return qualified in OPERATIONS or qualified in PROPERTIES
