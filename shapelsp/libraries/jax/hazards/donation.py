"""Arrays that are read after `jit` has taken their buffers."""

from __future__ import annotations

import ast
import copy

from shapelsp.infer.operations.context import Call
from shapelsp.infer.python import expressions
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Array, Dict, Instance, List, Tuple, Unknown, Value, exact, key_of
from shapelsp.infer.values.frames import Frame
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.hazards.events import UseAfterDonation
from shapelsp.libraries.jax.hazards.evidence import argument_node, runs_eagerly, scope_nodes
from shapelsp.libraries.jax.traces import ARRAY_ONLY, Mode
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_result
from shapelsp.shapes.shape import is_ranked
from shapelsp.syntax.spans import Label

_ONLY_LOOKS = ("len", "isinstance", "type", "id", "hasattr")


@on_transformed_result
def _called(call: Call, jitted: Transformed, arguments: Arguments, result: Value) -> None:
    """Each donated variable gets a twin of its value, and whatever reads the twin later is a finding."""
    m = call.machine
    if m.isolated or jitted.mode is not Mode.COMPILED or not runs_eagerly(m):
        return
    for value in _donated(call, jitted, arguments):
        node = argument_node(call, value)
        if not isinstance(node, ast.Name | ast.Attribute) or not _has_buffer(value) or _stays_usable(m, value, result):
            continue
        if (value, "donated") in m.remembered:
            continue
        twin = pytrees.another(value) if isinstance(value, Unknown) else copy.copy(value)
        m.remembered[twin, "donated"] = True
        for name in [name for name, held in m.frame.variables.items() if held is value]:
            m.trail.set(m.frame.variables, name, twin)
        expressions.rebind(m, node, twin)
        related = (Label(call.place.span, "it is donated here"), jitted.opening.site)
        # Equinox donates only arrays, and an unknown argument other than the first may well be a number.
        surely_arrays = not (jitted.filtered and isinstance(value, Unknown)) or value is arguments.values[0]
        _report_later(m, m.frame, twin, related, surely_arrays)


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


def _stays_usable(m: Machine, value: Value, result: Value) -> bool:
    """JAX takes a buffer only if a result can be put in it. One of unknown shape is taken to have an axis."""
    shape = m.facts.settle_shape(value.shape) if isinstance(value, Array) else None
    rank = 1 if shape is None or not is_ranked(shape) else len(shape)

    def cannot_take(output: Value) -> bool:
        if not isinstance(output, Array):
            return isinstance(output, Tuple | List | Dict)
        own = m.facts.settle_shape(output.shape)
        return (is_ranked(own) and len(own) < rank) or output.dtype.outside(getattr(value, "dtype", output.dtype))

    return all(map(cannot_take, pytrees.held_by(result)))


def _report_later(m: Machine, frame: Frame, twin: Value, related: tuple[Label, ...], surely_arrays: bool) -> None:
    def report() -> None:
        reads = [
            node for node, value in frame.values.items() if value is twin and isinstance(node, ast.Name | ast.Attribute)
        ]
        parents = {child: node for node in scope_nodes(frame) for child in ast.iter_child_nodes(node)} if reads else {}
        if uses := [node for node in reads if _reads_buffer(m, frame, node, parents, surely_arrays)]:
            message = f"`{ast.unparse(uses[0])}` was donated, so its buffer is deleted and reading it raises an error"
            cure = "use the call's result, read it before the call, or do not donate it"
            span = frame.namespace.source.span(uses[0])
            m.emit(UseAfterDonation(span=span, message=message, help=cure, related=related))

    m.deferred.append(report)


def _reads_buffer(
    m: Machine, frame: Frame, node: ast.expr, parents: dict[ast.AST, ast.AST], surely_arrays: bool
) -> bool:
    parent = parents.get(node)
    match parent:
        case ast.Attribute(_, name):
            part = frame.values.get(parent)
            if isinstance(frame.values[node], Instance):
                return isinstance(part, Array | Tuple | List | Dict) and _reads_buffer(m, frame, parent, parents, True)
            return name in ARRAY_ONLY and name != "ndim"
        case ast.Subscript(base) if base is node:
            return surely_arrays and _reads_buffer(m, frame, parent, parents, True)
        case ast.Call(ast.Name(name)) if name in _ONLY_LOOKS:
            return False
        case ast.Call(function) if ast.unparse(function).endswith(
            ("_like", "shape", "structure", "ndim", "result_type")
        ):
            return False
        case ast.Compare(_, [ast.Is() | ast.IsNot()]) | ast.Assign() | ast.Delete():
            return False
    while isinstance(parent, ast.BinOp | ast.UnaryOp) and not isinstance(frame.values.get(parent), Array):
        parent = parents.get(parent)
    return surely_arrays or (parent is not None and isinstance(frame.values.get(parent), Array))
