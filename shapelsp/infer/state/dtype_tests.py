"""Tests of an array's dtype, which narrow it once an assert or a guard has ruled the other outcome out."""

from __future__ import annotations

from dataclasses import replace

from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Array, DTypeValue, Value
from shapelsp.infer.values.conditions import Test
from shapelsp.shapes.dtypes import DType


class _Asked(dict[Array, list[tuple[Test, DType]]]):
    pass


def is_within(m: Machine, *claims: tuple[Value, DType]) -> Test:
    """An open test. If it holds, each value, which is an array or its `.dtype`, is within what it is paired with."""
    test = Test()
    for value, dtype in claims:
        if isinstance(array := value.of if isinstance(value, DTypeValue) else value, Array):
            m.state(_Asked).setdefault(array, []).append((test, dtype))
    return test


def narrow(m: Machine) -> None:
    asked, variables = m.state(_Asked), m.frame.variables
    for name, array in list(variables.items()) if asked else ():
        if isinstance(array, Array) and array in asked:
            dtype = array.dtype
            for test, allowed in asked[array]:
                dtype = dtype & allowed if m.decisions.decide(test) else dtype
            if dtype.names and dtype != array.dtype:
                m.trail.set(variables, name, replace(array, dtype=dtype))
