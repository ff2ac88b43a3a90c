"""Which unannotated functions are worth interpreting by themselves. The others are still entered from their callers."""

from __future__ import annotations

import ast
import re

from shapelsp.infer import budgets, classes, functions, namespaces
from shapelsp.infer.hints import Hint, has_shape
from shapelsp.infer.machine import Machine
from shapelsp.infer.values import Array, Class, Descriptor, External, Function, Instance, Module, Native, Partial, Value
from shapelsp.syntax.entries import FunctionNode, first_statement

# Operations that give a known rank whatever their input, and the switches that the compile rules watch.
_SIGNS = (
    "view(",
    "reshape(",
    "einsum",
    "rearrange",
    "repeat(",
    "nn.",
    "F.",
    "JAXTYPING",
    "jaxtyping",
    "_dynamo",
    "set_stance",
)
_CHECKERS = ("jaxtyping", "beartype", "typeguard", "torch.compiler", "torch._dynamo")
_DIM_STRING = re.compile(r"""\b[A-Z]\w*\[[^\]]*["']""")
_WORD = re.compile(r"(\.?)([^\W\d]\w*)")


def can_matter(m: Machine, function: Function, node: FunctionNode) -> bool:
    """Whether the function has a source of shapes: an operation, or something from a file that uses jaxtyping."""
    module = function.namespace
    if m.budget is not budgets.WITHOUT_ARRAYS or module.uses_jax:
        return True
    first = first_statement(node)
    lines = module.source.lines
    body = "\n".join(lines[first.lineno - 1 : node.end_lineno])
    if any(sign in body for sign in _SIGNS) or (module.uses_jaxtyping and _DIM_STRING.search(body)):
        return True
    words = _WORD.findall("\n".join([*lines[node.lineno - 1 : node.body[0].lineno], body]))
    attributes = {word for dot, word in words if dot}
    names = sorted({word for dot, word in words if not dot} & module.bindings.keys())
    if function.owner is not None and _has_shapes(m, function.owner, attributes):
        return True
    return any(_is_source(m, namespaces.lookup(m, module, name), attributes) for name in names)


def _is_source(m: Machine, value: Value | None, attributes: set[str]) -> bool:
    if isinstance(value, External):
        return value.name.startswith(_CHECKERS)
    if isinstance(value, Function):
        return _gives_shapes(m, value)
    if isinstance(value, Class | Instance):
        return _has_shapes(m, value if isinstance(value, Class) else value.cls, {*attributes, "forward", "__call__"})
    return isinstance(value, Array | Module | Native | Partial) or (isinstance(value, Hint) and has_shape(value))


def _gives_shapes(m: Machine, function: Function) -> bool:
    module, node = function.namespace, function.node
    if module.uses_jax or isinstance(node, ast.Lambda):
        return True
    if not module.uses_jaxtyping:
        return False
    functions.depend_on_body(m, function)
    makes_arrays = budgets.for_unannotated(module.source, node) is not budgets.WITHOUT_ARRAYS
    return makes_arrays or functions.signature(m, function).has_shapes


def _has_shapes(m: Machine, cls: Class, attributes: set[str]) -> bool:
    """Whether one of these attributes may be an array, a layer or a method with shapes."""
    for each in classes.ancestry(m, cls).classes:
        module = each.outer.module
        m.consulted.add(module.dependency)
        if module.uses_jax:
            return True
        if module.uses_layers and any(change.attribute in attributes for _, change in each.changes):
            return True
        for name in sorted(attributes & each.namespace.bindings.keys()) if module.uses_jaxtyping else ():
            member = classes.own_member(m, each, name)
            function = member.function if isinstance(member, Descriptor) else member
            if not isinstance(function, Function) or _gives_shapes(m, function):
                return True
        if module.uses_jaxtyping:
            fields = classes.fields(m, each)
            if any(has_shape(fields[name].hint) for name in attributes & fields.keys()):
                return True
    return False
