"""Process-wide settings of the compiler, as the files around a region make them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Function, Native
from shapelsp.libraries.tracing.surroundings import declared, nearby, statements_mentioning


@dataclass(eq=False)
class Marked(Native):
    """A function that `allow_in_graph` or `forbid_in_graph` was called on."""

    control: str
    node: ast.AST


def is_on(m: Machine, name: str) -> bool:
    """Whether a flag of `torch._dynamo.config` is set anywhere nearby, directly, by `patch` or by its variable."""
    return any(_switches_on(node, name) for node in _nodes(m, name))


def is_listed(m: Machine, function: str) -> bool:
    """Whether a logging function, by its last name, is among those that Dynamo is told to put off or to drop."""
    settings = ("reorderable_logging_functions", "ignore_logging_functions", "ignore_logger_methods")
    for setting in settings:
        for statement in statements_mentioning(m, nearby(m), setting):
            names = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(statement)}
            if function in names or not names & _LOGGING_FUNCTIONS:  # what is added may be in a variable
                return True
    return False


_LOGGING_FUNCTIONS = frozenset("print warn log debug info warning error critical exception".split())


def is_marked(m: Machine, function: Function, control: str) -> bool:
    marks = declared(m, Marked, ("allow_in_graph", "forbid_in_graph"))
    return any(mark.control == control and mark.node is function.node for mark in marks)


def _nodes(m: Machine, name: str) -> Iterator[ast.AST]:
    for statement in statements_mentioning(m, nearby(m), name, f"torchdynamo_{name}"):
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
