"""Which unannotated functions are worth interpreting by themselves. The others are still entered from their callers."""

from __future__ import annotations

import ast
import re

from shapelsp.infer import budgets, classes, namespaces
from shapelsp.infer.hints import Hint
from shapelsp.infer.machine import Machine
from shapelsp.infer.values import Array, Class, Function, Instance, Module, Native, Partial, Value
from shapelsp.syntax.entries import FunctionNode

# Operations that give a known rank whatever their input, and the switches that the compile rules watch.
_SIGNS = ("view(", "reshape(", "einsum", "rearrange", "repeat(", "nn.", "F.", "JAXTYPING", "_dynamo", "set_stance")
_WORD = re.compile(r"(\.?)([^\W\d]\w*)")


def can_matter(m: Machine, function: Function, node: FunctionNode) -> bool:
    """Whether the function has a source of shapes: an operation, or something from a file that uses jaxtyping."""
    module = function.namespace
    if m.budget is not budgets.WITHOUT_ARRAYS or module.uses_jax:
        return True
    first = node.body[isinstance(node.body[0], ast.Expr) and len(node.body) > 1]  # after any docstring
    lines = module.source.lines
    body = "\n".join(lines[first.lineno - 1 : node.end_lineno])
    if any(sign in body for sign in _SIGNS):
        return True
    words = _WORD.findall("\n".join([*lines[node.lineno - 1 : node.body[0].lineno], body]))
    attributes = {word for dot, word in words if dot}
    names = sorted({word for dot, word in words if not dot} & module.bindings.keys())
    if function.owner is not None and _has_shapes(m, function.owner, attributes):
        return True
    return any(_is_source(m, namespaces.lookup(m, module, name), attributes) for name in names)


def _is_source(m: Machine, value: Value | None, attributes: set[str]) -> bool:
    if isinstance(value, Function):
        return value.namespace.uses_jaxtyping or value.namespace.uses_jax
    if isinstance(value, Class | Instance):
        return _has_shapes(m, value if isinstance(value, Class) else value.cls, attributes)
    return isinstance(value, Array | Module | Native | Partial | Hint)


def _has_shapes(m: Machine, cls: Class, attributes: set[str]) -> bool:
    for each in classes.ancestry(m, cls).classes:
        module = each.outer.module
        m.consulted.add(module.dependency)
        if module.uses_jaxtyping or module.uses_jax or (module.uses_layers and attributes):
            return True
    return False
