"""Makes a call again on sizes that stand for any, which shows what must be equal and what was so by chance."""

from __future__ import annotations

from enum import IntEnum

from shapelsp.annotate.samples import RETURN, Sample, SeenArray, is_lost
from shapelsp.infer.trials import Bench
from shapelsp.infer.values import (
    Array,
    Const,
    Dict,
    DTypeValue,
    Either,
    Function,
    Instance,
    Int,
    List,
    Many,
    Number,
    Truth,
    Tuple,
    Unknown,
    Value,
    is_none,
    leaves,
)
from shapelsp.infer.values.hints import ANYTHING, has_shape
from shapelsp.shapes.shape import Axis, Run, runs_of
from shapelsp.shapes.sizes import Kind, Symbol


class Level(IntEnum):
    """How much of the real call a trial keeps. Each is tried only if the one before loses the result."""

    NOTHING = 0
    OPTIONS = 1  # flags, ints, and what was None
    INSTANCES = 2


def levels_for(real: dict[str, Value]) -> list[Level]:
    """Those that differ for these arguments."""
    has_options = any(map(_is_option, real.values()))
    has_instances = any(isinstance(value, Instance) for value in real.values())
    return [Level.NOTHING, *[Level.OPTIONS] * has_options, *[Level.INSTANCES] * has_instances]


def trial_values(
    bench: Bench, function: Function, real: dict[str, Value], level: Level
) -> tuple[dict[str, Value], dict[Axis, str]]:
    """With the axes that the function's annotations name."""
    values, declared = bench.generic(function)
    hints = bench.signature(function).hints
    for at, (name, value) in enumerate(real.items()):
        if has_shape(hints.get(name, ANYTHING)):
            options = [each for each in leaves(values[name]) if not is_none(each)]
            if len(options) == 1 and isinstance(value, Array):
                values[name] = options[0]
            continue
        value = bench.call.narrowed(value)
        if isinstance(value, Instance) and level < Level.INSTANCES and not _holds_arguments(value, function, at):
            values[name] = Instance(value.cls, label="self" if at == 0 and function.owner else name)
        elif not (isinstance(value, Unknown) or (_is_option(value) and level is Level.NOTHING)):
            values[name] = _anew(bench, value, level)
    return values, declared


def keeps_numbers(function: Function, real: dict[str, Value]) -> bool:
    """Whether sizes of the real call reach every trial: through a closure, a layer, or the length of a list."""
    return function.closure is not None or not all(
        isinstance(each, Array | Instance | Int | Number | Const | Truth | Unknown | DTypeValue)
        or (isinstance(each, Tuple) and not each.items)
        or (isinstance(each, Dict) and not each.entries.known)
        for each in real.values()
    )


def is_whole(sample: Sample) -> bool:
    arrays = (leaf for leaf in sample.leaves(RETURN) if isinstance(leaf, SeenArray))
    return sample.knows(RETURN) and not any(is_lost(axis) for array in arrays for axis in array.shape)


def _is_option(value: Value) -> bool:
    return isinstance(value, Int) or is_none(value) or (isinstance(value, Const) and type(value.value) is bool)


def _holds_arguments(instance: Instance, function: Function, at: int) -> bool:
    """One that is being built, or that a class within a function made, cannot be told from its class."""
    return (at == 0 and function.name == "__init__") or instance.cls.closure is not None


def _anew(bench: Bench, value: Value, level: Level, depth: int = 0) -> Value:
    if isinstance(value, Array):
        shape = bench.call.facts.settle_shape(value.shape)
        if any(run.name is None for run in runs_of(shape)):
            return value
        return Array(tuple(map(_any_axis, shape)), value.dtype, value.library, value.traced, value.cls)
    if isinstance(value, Int) and level is Level.NOTHING:
        return Int(Symbol(kind=Kind.GIVEN))
    if depth > 2:
        return value
    if isinstance(value, Either) and any(isinstance(each, Array) for each in leaves(value)):
        return Either(value.condition, *(_anew(bench, each, level, depth + 1) for each in (value.yes, value.no)))
    if isinstance(value, Dict):
        known = {key: _anew(bench, each, level, depth + 1) for key, each in value.entries.known.items()}
        return Dict(known, value.entries.rest)
    if isinstance(value, Tuple | List):
        items = [each if isinstance(each, Many) else _anew(bench, each, level, depth + 1) for each in value.items]
        return Tuple(tuple(items), value.fields) if isinstance(value, Tuple) else List(items)
    return value


def _any_axis(axis: Axis) -> Axis:
    return Run("_", Kind.DECLARED) if isinstance(axis, Run) else Symbol(kind=Kind.GIVEN)
