"""Callables that wrap another, and the function that a call of one ends up in."""

from __future__ import annotations

import ast
from typing import NamedTuple

from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Class, Descriptor, Function, Instance, Native, Partial, Value, exact
from shapelsp.syntax import signatures

_MAX_WRAPPERS = 12


class Wrapper(Native):
    """Takes the same arguments as the callable that it wraps."""

    binds = True

    def __init__(self, function: Value) -> None:
        self.function = function


class Target(NamedTuple):
    function: Function
    bound: int  # how many of its leading parameters are given already
    bound_names: frozenset[str]
    wrappers: tuple[Value, ...]  # on the way, outermost first; a `Function` is one that passes `*args` on

    @property
    def positional(self) -> list[ast.arg]:
        """The parameters that a caller's positional arguments go to."""
        declared = self.function.node.args
        return (declared.posonlyargs + declared.args)[self.bound :]

    def name_of(self, key: int | str) -> str | None:
        """The parameter that an argument goes to, by its position or keyword."""
        if isinstance(key, str):
            return key
        return self.positional[key].arg if -len(self.positional) <= key < len(self.positional) else None


def target_of(view: View, callee: Value) -> Target | None:
    bound, names, wrappers = 0, frozenset[str](), list[Value]()
    value: Value | None = callee
    for _ in range(_MAX_WRAPPERS):
        value = value and view.narrowed(value)
        if isinstance(value, Function):
            if (inner := forwarded_to(value)) is None:
                return Target(value, bound, names, tuple(wrappers))
            wrappers.append(value)
            value = inner
        elif isinstance(value, Wrapper):
            wrappers.append(value)
            value = value.function
        elif isinstance(value, Partial) and exact(value.positional) is not None:
            bound, names, value = bound + len(value.positional), names | set(value.named), value.function
        elif isinstance(value, Descriptor):
            value = value.function
        elif isinstance(value, Instance):
            member = view.member(value.cls, "__call__") or view.member(value.cls, "forward")
            bound, value = bound + 1, member
        elif isinstance(value, Class):
            bound, value = bound + 1, view.member(value, "__init__")
        else:
            break
    return None


def forwarded_to(function: Function) -> Value | None:
    """What the inner function of a decorator calls with its `*args`."""
    declared = function.node.args
    if (
        function.closure is None
        or declared.vararg is None
        or signatures.parameters(function.node)[0] != declared.vararg
    ):
        return None
    for node in ast.walk(function.node):
        match node:
            case ast.Call(ast.Name(name), [ast.Starred(ast.Name(starred))]) if starred == declared.vararg.arg:
                return function.closure.variables.get(name)
    return None
