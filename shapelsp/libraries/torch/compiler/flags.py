"""Process-wide settings of torch's compiler, as the files around a region make them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Function
from shapelsp.libraries.torch.compiler.controls import Marked


def is_on(view: View, name: str) -> bool:
    """Whether a flag of `torch._dynamo.config` is set anywhere nearby, directly, by `patch` or by its variable."""
    return any(_switches_on(node, name) for node in _nodes(view, name))


def is_listed(view: View, function: str) -> bool:
    """Whether a logging function, by its last name, is among those that Dynamo is told to put off or to drop."""
    settings = ("reorderable_logging_functions", "ignore_logging_functions", "ignore_logger_methods")
    for setting in settings:
        for statement in view.statements_mentioning(view.nearby_modules(), setting):
            names = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(statement)}
            if function in names or not names & _LOGGING_FUNCTIONS:  # what is added may be in a variable
                return True
    return False


_LOGGING_FUNCTIONS = frozenset("print warn log debug info warning error critical exception".split())


def is_marked(view: View, function: Function, control: str) -> bool:
    marks = view.declared(Marked, ("allow_in_graph", "forbid_in_graph"))
    return any(mark.control == control and mark.node is function.node for mark in marks)


def _nodes(view: View, name: str) -> Iterator[ast.AST]:
    for statement in view.statements_mentioning(view.nearby_modules(), name, f"torchdynamo_{name}"):
        yield from ast.walk(statement)


def _switches_on(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Assign([*_, ast.Attribute(attr=key) | ast.Subscript(slice=ast.Constant(key))], value):
            pairs = [(key, value)]
        case ast.keyword(key, value) | ast.Call(args=[*_, ast.Constant(key), value]):
            pairs = [(key, value)]
        case ast.Dict():
            pairs = [(getattr(key, "value", None), value) for key, value in zip(node.keys, node.values)]
        case _:
            return False
    return any(
        str(key).lower().removeprefix("torchdynamo_") == name and getattr(value, "value", True) not in (False, "0")
        for key, value in pairs
    )
