"""Attempts to change a JAX array in place."""

from __future__ import annotations

import ast
import re
from functools import partial

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_discard, on_store_item
from shapelsp.infer.values import Array, Const, Instance, Slice, Tuple, Unknown, Value, element_of, number_kind
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.hazards.events import Mutation
from shapelsp.libraries.jax.hazards.evidence import function_frame, is_handled, scope_nodes
from shapelsp.libraries.jax.hazards.ownership import is_sole_holder
from shapelsp.libraries.jax.traces import is_tracer, is_used_as_array, open_traces
from shapelsp.libraries.tracing.chain import chain
from shapelsp.libraries.tracing.surroundings import statements_mentioning

_UPDATES = ("set", "add", "subtract", "multiply", "mul", "divide", "power", "min", "max", "apply")
_REFERENCES = ("pallas", "new_ref", "array_ref", "mutable_array", "ref")


@on_store_item
def _assigned(call: Call, target: Value, key: Value, value: Value) -> None:
    m, node = call.machine, call.node
    if not isinstance(node, ast.Subscript) or m.frame.values.get(node.value) is not target:
        return  # it is only one of several alternatives
    if isinstance(target, Array):
        # A field that is annotated as a JAX array often holds NumPy's while a structure is being built.
        with_numpy = any(getattr(each, "library", None) == "numpy" for each in (key, value))
        is_array = target.library == "jax" and (target.traced or not with_numpy or isinstance(node.value, ast.Name))
    else:
        is_array = is_tracer(target) and bool(open_traces(m)) and _takes_only_arrays(call, node, key, value)
    if is_array and not _may_be_reference(call, node.value, key) and not is_handled(call):
        message = "a JAX array cannot be changed in place, so this raises `TypeError`"
        _emit(call, node.value, message, f"assign the result of `{ast.unparse(node.value)}.at[...].set(...)`")


@on_discard
def _discarded(call: Call, result: Value) -> None:
    match call.node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Subscript(ast.Attribute(base, "at")), method))) if method in _UPDATES:
            array = call.machine.frame.values.get(base)
            is_jax = array.library == "jax" if isinstance(array, Array) else _works_with_jax(call, array)
            if is_jax and not _may_be_reference(call, base, None):
                message = f"`.at[...].{method}` gives a new array, which is thrown away here"
                _emit(
                    call, base, message, f"assign it: `{ast.unparse(base)} = {ast.unparse(base)}.at[...].{method}(...)`"
                )


def _works_with_jax(call: Call, value: Value | None) -> bool:
    mentions = partial(statements_mentioning, call.machine, [call.machine.frame.namespace.module])
    return isinstance(value, Unknown) and (value.traced or (bool(mentions("jax")) and not mentions("pandas")))


def _takes_only_arrays(call: Call, node: ast.Subscript, key: Value, value: Value) -> bool:
    """A traced argument may also be a list or a dict."""
    key = call.machine.narrow(key)
    if isinstance(key, Tuple):
        return any(isinstance(part, Slice | Array) or is_tracer(part) for part in map(element_of, key.items)) or (
            bool(number_kind(value)) and all(number_kind(element_of(item)) for item in key.items)
        )
    if isinstance(key, Array) or (isinstance(key, Unknown) and key.traced and key.name is not None):
        return True
    if isinstance(key, Slice) or number_kind(key):
        function = function_frame(call.machine.frame).function
        named = function is not None and isinstance(node.value, ast.Name)
        return bool(number_kind(value)) or (named and is_used_as_array(function.node, node.value.id))  # type: ignore[union-attr, attr-defined]
    return False


def _may_be_reference(call: Call, base: ast.expr, key: Value | None) -> bool:
    """Pallas's and JAX's references, and nnx's variables, are written like arrays and can be changed."""
    m = call.machine
    if (isinstance(key, Const) and key.value is ...) or re.search(r"(\b|_)refs?\b", ast.unparse(base)):
        return True
    if isinstance(base, ast.Attribute) and isinstance(owner := m.frame.values.get(base.value), Instance):
        if pytrees.is_nnx_module(m, owner):
            return True
    if not statements_mentioning(m, [m.frame.namespace.module], *_REFERENCES):
        return False
    # Beside code for references, only what this function has computed is sure to be an array.
    return not any(
        isinstance(node, ast.Assign)
        and ast.unparse(node.targets[0]) == ast.unparse(base)
        and "ref" not in ast.unparse(node.value)
        for node in scope_nodes(m.frame)
    )


def _emit(call: Call, base: ast.expr, message: str, cure: str) -> None:
    m = call.machine
    statement = m.frame.statements[-1] if m.frame.statements else None
    name = base.id if isinstance(base, ast.Name) and base.id in m.frame.variables else None
    span = m.source.span(statement) if statement and name else None
    is_alone = statement is not None and name is not None and is_sole_holder(m, name, statement)
    m.emit(
        Mutation(
            span=call.place.span, message=message, help=cure, related=chain(m), statement=span, is_sole_holder=is_alone
        )
    )
