"""The running of one function, comprehension, class body or module."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from shapelsp.infer.values import Function, List, Native, Place, Table, Value
from shapelsp.infer.values.conditions import Condition
from shapelsp.infer.values.hints import Hint
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.shapes.trail import Changes

if TYPE_CHECKING:
    from shapelsp.infer.python.axis_scopes import AxisScope


# What some kinds of statement and expression mean. Each is given a `Call`, the node, and a way to run it as Python.
Dialect: TypeAlias = Mapping[type[ast.AST], Callable[[Any, Any, Callable[[], Any]], Any]]


class Exit(NamedTuple):
    """A path that left by `return`, `break` or `continue`."""

    condition: Condition
    changes: Changes
    value: Value


@dataclass(slots=True)
class Exits:
    mark: int
    forks: int  # how many were open at the start
    taken: list[Exit] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Frame:
    namespace: Namespace
    function: Function | None = None
    parent: Frame | None = None  # the enclosing function or comprehension
    local: bool = False  # its code lies within the entry point, so its faults are reported where they are
    site: Place | None = None  # the call that opened it
    variables: Table[str, Value] = field(default_factory=Table)
    outer_names: dict[str, str] = field(default_factory=dict)  # "global" or "nonlocal"
    values: dict[ast.AST, Value] = field(default_factory=dict)  # the latest value of each expression
    before: int | None = None  # in a module or class body: names resolve to bindings above this line
    axes: AxisScope | None = None
    returns: Hint | None = None
    exits: Exits | None = None
    loops: list[tuple[Exits, Exits]] = field(default_factory=list)  # where `break` and `continue` go
    statements: list[ast.stmt] = field(default_factory=list)  # those being executed, outermost first
    layers: list[Native] = field(default_factory=list)  # those with written sizes that it has applied, in order
    yielded: Value | None = None  # stands for all that it yields, on any path
    yields: List | None = None  # the same in order, while a model is being built
    dialect: Dialect | None = None  # of a function whose body is not ordinary Python
    captured: bool = False  # a closure may read its variables after it has returned


def frame_holding(frame: Frame | None, name: str) -> Frame | None:
    while frame is not None and name not in frame.variables:
        frame = frame.parent
    return frame


def function_frame(frame: Frame) -> Frame:
    """The frame itself, or that of the function which holds this comprehension."""
    while frame.function is None and frame.parent is not None:
        frame = frame.parent
    return frame


def scope_nodes(frame: Frame) -> Iterator[ast.AST]:
    """All the syntax of the function or module that a frame runs."""
    function = function_frame(frame).function
    return ast.walk(function.node if function else frame.namespace.source.tree)
