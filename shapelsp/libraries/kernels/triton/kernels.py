"""Runs the body of a kernel, on the arguments of a launch or on none."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.infer.operations import bodies
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import FOREIGN_BODIES
from shapelsp.infer.values import (
    NONE,
    Array,
    Const,
    Either,
    Function,
    Int,
    Native,
    Number,
    Place,
    Tuple,
    Unknown,
    Value,
    exact,
    leaves,
    number_kind,
)
from shapelsp.libraries.kernels.triton.blocks import (
    ANYTHING,
    NUMBER,
    POINTERS,
    Constexpr,
    dtype_of_constant,
    scalar,
)
from shapelsp.libraries.kernels.triton.dialect import DIALECT, is_constexpr
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.sizes import Kind, Symbol
from shapelsp.syntax import signatures

_NOT_KNOWN = Why.PARAMETER("an argument of a kernel is not known")
_GRID = ("triton.language.program_id", "triton.language.num_programs", "triton.autotune", "triton.heuristics")


class _Usage(NamedTuple):
    """What a body shows of parameters whose arguments are not known."""

    compound: set[str]  # used as neither a number nor a pointer can be: tuples and descriptors
    lengths: set[str]  # the ends of an `arange`, and so ints


def run(call: Call, function: Function, given: dict[str, Value]) -> None:
    """Runs a kernel for a launch. A parameter that is left out of `given` may be anything."""
    owner, named = object(), dict[Value, Value]()
    parameters, usage = {}, _usage(call, function)
    for parameter in signatures.parameters(function.node):
        value = call.narrowed(given.get(parameter.arg) or Unknown(_NOT_KNOWN))
        if isinstance(value, Constexpr) or is_constexpr(call, parameter.annotation):
            value = value.value if isinstance(value, Constexpr) else value
            if value not in named:
                named[value] = _constant(call, value, Place(function.namespace.source, parameter), owner, usage)
            parameters[parameter.arg] = named[value]
        else:
            is_compound = isinstance(value, Unknown) and parameter.arg in usage.compound
            parameters[parameter.arg] = Unknown(_NOT_KNOWN) if is_compound else _argument(call, value, parameter)
    with call.within(None):  # a compiler around the launch does not trace the kernel
        bodies.run(call, function, parameters, DIALECT)


def _constant(call: Call, value: Value, place: Place, owner: object, usage: _Usage) -> Value:
    """One that is not known goes by the name of its parameter."""
    assert isinstance(place.node, ast.arg)
    if not isinstance(value, Int | Unknown) or type(value) not in (Int, Unknown):
        return value
    size = call.resolve(value.size)
    if isinstance(size, Symbol) and size.kind is Kind.FREE:
        call.facts.tie(size, Symbol(place.node.arg, Kind.GIVEN, origin=place, owner=owner))
    if isinstance(value, Unknown):
        if place.node.arg in usage.lengths:
            return Int(value.size)
        call.mark(value)  # as a number, if it is used as one
    return value


def _argument(call: Call, value: Value, parameter: ast.arg) -> Value:
    if isinstance(value := call.narrowed(value), Either):
        if {Array, Int} <= set(map(type, leaves(value))):  # a flag that tells which may be lost
            return scalar(ANYTHING)
        return call.join(value.condition, _argument(call, value.yes, parameter), _argument(call, value.no, parameter))
    if isinstance(value, Array):
        return (
            Array((), DType(value.dtype.names) & NUMBER, POINTERS)
            if not value.dtype.outside(NUMBER)
            else scalar(ANYTHING)
        )
    if isinstance(value, Tuple) and (items := exact(value.items)) is not None:
        return Tuple(tuple(_argument(call, each, parameter) for each in items), value.fields)
    if isinstance(value, Int) and call.resolve(value.size) == 1:  # Triton compiles a kernel of its own for this
        return value
    if isinstance(value, Number):  # a hint such as `float` admits an int, and is often written for a tensor
        return scalar(ANYTHING)
    if number_kind(value):  # an annotation in the kernel converts
        return scalar((None if parameter.annotation else dtype_of_constant(call, value)) or NUMBER)
    if isinstance(value, Unknown):
        return NONE if call.decided(call.is_none(value)) else scalar(ANYTHING)
    return value if isinstance(value, Const) else value.value if isinstance(value, Constexpr) else Unknown(_NOT_KNOWN)


def _usage(call: Call, function: Function) -> _Usage:
    usage = _Usage({each.arg for each in (function.node.args.vararg, function.node.args.kwarg) if each}, set())
    for node in ast.walk(function.node):
        if type(node) not in (ast.Attribute, ast.Starred, ast.Assign, ast.Call):
            continue
        match node:
            case (
                ast.Attribute(ast.Name(name), "shape" | "block_shape" | "load" | "store")
                | ast.Starred(ast.Name(name))
                | ast.Assign([ast.Tuple()], ast.Name(name))
                | ast.Call(ast.Name("len"), [ast.Name(name)])
            ):
                usage.compound.add(name)
            case ast.Call(callee, [ast.Constant(), ast.Name(name)]):
                if call.library_name(callee, function.namespace) == "triton.language.arange":
                    usage.lengths.add(name)
    return usage


def is_launched(call: Call, function: Function) -> bool:
    """Whether it reads like a kernel, and not like a function that kernels call with blocks and constants."""
    nodes = list(ast.walk(function.node))
    if any(isinstance(node, ast.Return) and node.value for node in nodes):
        return False
    callees = (node.func for node in nodes if isinstance(node, ast.Call))
    return any(call.library_name(each, function.namespace) in _GRID for each in callees)


def _uses(call: Call, function: Function) -> Iterator[ast.AST]:
    """The launches and calls of it in its own file."""
    for part in call.statements_mentioning([function.namespace], function.name.lower()):
        for node in ast.walk(part):
            match node:
                case ast.Call(ast.Name(name) | ast.Subscript(ast.Name(name))) if name == function.name:
                    yield node
                case ast.Call(ast.Subscript(ast.Call(args=[ast.Name(name)]))) if name == function.name:
                    yield node


def _by_itself(call: Call, function: Function) -> None:
    """Checks a kernel that nothing in its file launches or calls, on symbolic constants."""
    if any(_uses(call, function)) and isinstance(call.global_in(function.namespace, function.name), Native):
        return
    if is_launched(call, function):
        return bodies.apart(call, lambda: run(call, function, {}), names_axes=True)

    def as_helper() -> None:
        owner, source, usage = object(), function.namespace.source, _usage(call, function)
        given: dict[str, Value] = {}
        for each in signatures.parameters(function.node):
            value = Unknown(_NOT_KNOWN)
            is_constant = is_constexpr(call, each.annotation)
            given[each.arg] = _constant(call, value, Place(source, each), owner, usage) if is_constant else value
        bodies.run(call, function, given, DIALECT)

    return bodies.apart(call, as_helper, names_axes=True)


FOREIGN_BODIES["triton.jit"] = _by_itself
