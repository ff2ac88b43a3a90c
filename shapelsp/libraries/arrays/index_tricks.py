"""`np.r_[...]` and `np.c_[...]`, which concatenate what is between the brackets."""

from __future__ import annotations

import math

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import define
from shapelsp.infer.values import Arguments, Array, Const, Int, Native, Slice, Tuple, Value, is_none
from shapelsp.libraries.arrays.joining import Part, joined
from shapelsp.libraries.arrays.positions import padded_to_rank
from shapelsp.libraries.arrays.promotion import default_float, default_int, promote
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import fixed_rank
from shapelsp.shapes.sizes import ceildiv, fresh


class Concatenator(Native):
    def __init__(self, name: str) -> None:
        self.name = name

    def item(self, call: Call, key: Value) -> Value:
        return call.apply(self.name, _concatenated, Arguments((key,)))


for _name in ("numpy.r_", "numpy.c_", "jax.numpy.r_", "jax.numpy.c_"):
    define(_name, Concatenator(_name))


def _concatenated(call: Call, key: Value) -> Array:
    values = [call.narrow(value) for value in (to_values(call, key) if isinstance(key, Tuple) else [key])]
    if not values or any(isinstance(value, Const) and isinstance(value.value, str) for value in values):
        raise NotUnderstood(Why.ARGUMENTS("a directive of `r_` or `c_` is not understood"))
    columns = call.short_name == "c_"
    parts = []
    for value in values:
        array = _range(call, value) if isinstance(value, Slice) else to_array(call, value)
        shape = array.shape
        if fixed_rank(shape) < 1 + columns:
            shape = (*padded_to_rank(call, call.ranked(shape), 1), *(1,) * columns)
        parts.append(Part(array.like(shape)))
    return joined(call, parts, -columns, promote(call, *(part.array for part in parts)))


def _range(call: Call, bounds: Slice) -> Array:
    """A slice stands for `arange`, or with an imaginary step for `linspace`."""
    start, stop, step = (call.narrow(each) for each in (bounds.start, bounds.stop, bounds.step))
    start, step = Int(0) if is_none(start) else start, Int(1) if is_none(step) else step
    if isinstance(step, Const) and isinstance(step.value, complex) and math.isfinite(abs(step.value)):
        return call.array((int(abs(step.value)),), default_float(call))
    if isinstance(start, Int) and isinstance(stop, Int) and isinstance(step, Int):
        if isinstance(step.size, int) and step.size > 0:
            return call.array((call.not_below_zero(ceildiv(stop.size - start.size, step.size)),), default_int(call))
    return call.array((fresh(Why.ARGUMENTS("a range's length is not known")),), default_int(call) | default_float(call))
