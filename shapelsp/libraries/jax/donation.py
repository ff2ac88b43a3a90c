"""`jit` takes the buffers of the arguments that are donated to it."""

from __future__ import annotations

import ast
import copy

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import Hook
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Arguments, Array, Dict, Instance, List, Tuple, Unknown, Value, exact, key_of
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.traces import TraceMode, runs_eagerly
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_result
from shapelsp.shapes.shape import fixed_rank, is_ranked

on_donate: Hook[[Transformed, Value, bool]] = Hook()  # the twin, and whether it surely holds arrays


class _Twins(set[Value]):
    pass


@on_transformed_result
def _called(call: Call, jitted: Transformed, arguments: Arguments, result: Value) -> None:
    """Each donated variable gets a twin of its value, by which a later read can be told from an earlier one."""
    if call.isolated or jitted.mode is not TraceMode.COMPILED or not runs_eagerly(call):
        return
    if jitted.name.startswith("flax.nnx."):  # it puts new buffers in the variables, which look like any array here
        return
    for value in _donated(call, jitted, arguments):
        node = call.argument_node(value)
        if (
            not isinstance(node, ast.Name | ast.Attribute)
            or not _has_buffer(value)
            or _stays_usable(call, value, result)
        ):
            continue
        if value in call.state(_Twins):
            continue
        twin = pytrees.another(value) if isinstance(value, Unknown) else copy.copy(value)
        call.state(_Twins).add(twin)
        for name in [name for name, held in call.frame.variables.items() if held is value]:
            call.write(call.frame.variables, name, twin)
        call.rebind(node, twin)
        # Equinox donates only arrays, and an unknown argument other than the first may well be a number.
        surely_arrays = not (jitted.filtered and isinstance(value, Unknown)) or value is arguments.values[0]
        on_donate.fire(call, jitted, twin, surely_arrays)


def _donated(call: Call, jitted: Transformed, arguments: Arguments) -> list[Value]:
    positional = exact(arguments.positional) or ()
    if jitted.filtered:
        choice = key_of(jitted.options["donate"]) if "donate" in jitted.options else "none"
        return arguments.values[str(choice).endswith("first") :] if str(choice).startswith(("all", "warn")) else []
    keys = jitted.selected(call, "donate") or ()
    return [value for key, value in [*enumerate(positional), *arguments.named.items()] if key in keys]


def _has_buffer(value: Value) -> bool:
    parts = pytrees.held_by(value)
    return any(
        isinstance(each, Unknown) or getattr(each, "library", None) == "jax" or getattr(each, "label", None)
        for each in parts
    )


def _stays_usable(view: View, value: Value, result: Value) -> bool:
    """JAX takes a buffer only if a result can be put in it. One of unknown shape is taken to have an axis."""
    if isinstance(value, Unknown) and isinstance(result, Instance):  # as weights are, by a step that gives metrics
        return not any(isinstance(each, Array) and fixed_rank(each.shape) for each in pytrees.held_by(result))
    shape = view.facts.settle_shape(value.shape) if isinstance(value, Array) else None
    rank = 1 if shape is None or not is_ranked(shape) else len(shape)

    def cannot_take(output: Value) -> bool:
        if not isinstance(output, Array):
            return isinstance(output, Tuple | List | Dict)
        own = view.facts.settle_shape(output.shape)
        return (is_ranked(own) and len(own) < rank) or output.dtype.outside(getattr(value, "dtype", output.dtype))

    return all(map(cannot_take, pytrees.held_by(result)))
