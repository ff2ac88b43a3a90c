"""Operators on Python values. Those on arrays are operations named `operator.*`."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

from shapelsp.infer.operations import containers, dispatch
from shapelsp.infer.operations.coercion import ratio_of
from shapelsp.infer.python import annotations as reader
from shapelsp.infer.python import attributes, calls, iteration, truth, unannotated
from shapelsp.infer.state import branching, provisos
from shapelsp.infer.state.joins import one_of
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Arguments,
    Array,
    Class,
    Const,
    Dict,
    Either,
    External,
    Instance,
    Int,
    List,
    Many,
    Native,
    Number,
    Set,
    Truth,
    Tuple,
    Unknown,
    Value,
    boolean,
    constant,
    element_of,
    exact,
    is_none,
    key_of,
    number_kind,
)
from shapelsp.infer.values.conditions import Condition, Test, any_of, negate, not_negative
from shapelsp.infer.values.hints import Hint, union
from shapelsp.shapes import dtypes, sizes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Size, Symbol
from shapelsp.syntax.source import Located

NAMES: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
}
_ON_SIZES: dict[str, Callable[[Size, Size], Size]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": sizes.floordiv,
    "mod": sizes.mod,
    "pow": sizes.power,
    "lshift": lambda a, b: a * sizes.power(2, b),
    "rshift": lambda a, b: sizes.floordiv(a, sizes.power(2, b)),
}
_ORDERS: dict[str, Callable[[Size, Size], Size]] = {
    "ge": lambda a, b: a - b,
    "gt": lambda a, b: a - b - 1,
    "le": lambda a, b: b - a,
    "lt": lambda a, b: b - a - 1,
}
_COMPARISONS = ("eq", "ne", *_ORDERS)
_FOREIGN = (Why.LIBRARY, Why.MISSING)
_MAX_BITS = 256
_MAX_TEXT = 999


def binary(m: Machine, name: str, left: Value, right: Value, node: Located, *, in_place: bool = False) -> Value:
    if isinstance(left, Either) or isinstance(right, Either):
        result = branching.each(
            m, left, lambda a: branching.each(m, right, lambda b: _binary(m, name, a, b, node, in_place))
        )
    else:
        result = _binary(m, name, left, right, node, in_place)
    return result or m.unknown(Why.NONE("an operand is None"), node)


def unary(m: Machine, name: str, operand: Value, node: Located) -> Value:
    def apply(value: Value) -> Value | None:
        value = _traced_array(m, value)
        if isinstance(value, Array):
            return dispatch.external(m, f"operator.{name}", Arguments((value,)), node)
        if isinstance(value, Instance) and (method := attributes.method(m, value, f"__{name}__", node)):
            return calls.call(m, method, Arguments(), node)
        if name == "invert":
            return m.unknown(
                value.cause if isinstance(value, Unknown) else Why.LANGUAGE("an operator is not understood"), node
            )
        return value if name == "pos" else _binary(m, "mul", Int(-1), value, node, False)

    return branching.each(m, operand, apply) or m.unknown(Why.NONE("an operand is None"), node)


def contains(m: Machine, container: Value, value: Value, node: Located) -> Value:
    container, value = m.narrow(container), m.narrow(value)
    if isinstance(container := _traced_array(m, container) if number_kind(value) else container, Array):
        return dispatch.external(m, "operator.contains", Arguments((container, value)), node) or Truth(Test())
    if isinstance(container, Instance) and (method := attributes.method(m, container, "__contains__", node)):
        return boolean(truth.truth(m, calls.call(m, method, Arguments((value,)), node), node))
    if isinstance(container, Native):
        container = container.contents() or container
    if isinstance(container, Const) and isinstance(value, Const) and isinstance(container.value, type(value.value)):
        return boolean(isinstance(value.value, str) and value.value in container.value)
    if isinstance(container, Dict) and (key := key_of(value)) is not ...:
        if key in container.entries.known or container.entries.rest is None:
            return boolean(key in container.entries.known)
    elif isinstance(container, Tuple | List) and (values := exact(container.items)) is not None and len(values) <= 12:
        return boolean(any_of(truth.equal(m, value, each) for each in values))
    stable = isinstance(container, Unknown) and key_of(value) is not ...
    return Truth(Test(("in", container, key_of(value))) if stable else Test())


def _binary(m: Machine, name: str, left: Value, right: Value, node: Located, in_place: bool) -> Value | None:
    if is_none(left) or is_none(right):
        if name in ("eq", "ne"):
            return _compared(m, name, left, right, node)
        if name != "or_":
            return None
    if m.regions and not any(isinstance(each, Tuple | List) or isinstance(key_of(each), str) for each in (left, right)):
        left, right = _traced_array(m, left), _traced_array(m, right)
    if name == "mod" and isinstance(key_of(left), str):
        return dispatch.external(m, "builtins.str.__mod__", Arguments((left, right)), node)
    if isinstance(left, Unknown | Int | Number | Const) and isinstance(right, Unknown | Int | Number | Const):
        left, right = unannotated.as_array(m, left), unannotated.as_array(m, right)
    for instance, method, other in ((left, "__{}__", right), (right, "__r{}__", left)):
        if isinstance(instance, Instance):
            found = attributes.method(m, instance, method.format(name.rstrip("_")), node)
            if found is not None:
                return calls.call(m, found, Arguments((other,)), node)
    if name == "add" and isinstance(left, Native) and isinstance(left.contents(), List):
        return calls.call(
            m, attributes.load(m, left, "__iadd__" if in_place else "__add__", node), Arguments((right,)), node
        )
    if isinstance(left, Instance) or isinstance(right, Instance):
        return m.unknown(Why.LANGUAGE("an operator of a class is not known"), node)
    if isinstance(left, Array) or isinstance(right, Array):
        if any(isinstance(key_of(each), str) for each in (left, right)):
            return m.unknown(Why.LANGUAGE("an operator is not understood"), node)
        if name == "mul" and any(isinstance(each, List | Tuple) for each in (left, right)):
            return m.unknown(Why.CONTAINER("a list may be repeated or multiplied"), node)
        if name in ("eq", "ne") and isinstance(right, Unknown) and right.cause.why in _FOREIGN and not right.traced:
            return Unknown(right.cause, right.place)  # it may answer with one bool, as `pytest.approx` does
        prefix = "i" if in_place and isinstance(left, Array) else ""
        return dispatch.external(
            m, f"operator.{prefix}{name.rstrip('_') if prefix else name}", Arguments((left, right)), node
        )
    if isinstance(left, Set) and name not in ("eq", "ne"):
        return _on_sets(m, name, left, right, node, in_place)
    if name in _COMPARISONS:
        return _compared(m, name, left, right, node)
    if isinstance(left, Tuple | List) or isinstance(right, Tuple | List):
        return _on_sequences(m, name, left, right, node, in_place)
    if name == "or_" and any(isinstance(each, Hint | External | Class) for each in (left, right)):
        return union([reader.to_hint(m, left), reader.to_hint(m, right)])
    if name == "or_" and isinstance(left, Dict) and isinstance(right, Dict) and right.entries.rest is None:
        return Dict(left.entries.known | right.entries.known, left.entries.rest)
    return _on_scalars(m, name, left, right, node)


def _on_scalars(m: Machine, name: str, left: Value, right: Value, node: Located) -> Value:
    if name in ("and_", "or_") and number_kind(left) == number_kind(right) == "bool":
        sides = [truth.truth(m, each, node) for each in (left, right)]
        return boolean(any_of(sides) if name == "or_" else negate(any_of(map(negate, sides))))
    if name in _ON_SIZES and {type(left), type(right)} == {Int, Truth}:
        counted = [
            Either(each.condition, Int(1), Int(0)) if isinstance(each, Truth) else each for each in (left, right)
        ]
        return binary(m, name, counted[0], counted[1], node)
    a, b = key_of(left), key_of(right)
    if isinstance(a, str) or isinstance(b, str):
        return _text(name, a, b) or m.unknown(Why.NOT_CONSTANT("a string is not a constant"), node)
    if isinstance(left, Int) and isinstance(right, Int):
        if name == "truediv":
            return _folded(name, a, b) or Number(ratio=(left.size, right.size))
        if name == "pow" and isinstance(b, int) and b < 0:
            return Number()
        return (
            _bounded(_ON_SIZES[name](left.size, right.size))
            if name in _ON_SIZES
            else _folded(name, a, b) or Int(Symbol())
        )
    kinds = number_kind(left), number_kind(right)
    if None not in kinds:
        if set(kinds) <= {"int", "bool"} and name != "truediv":
            return _folded(name, a, b) or Int(Symbol(cause=Why.ARITHMETIC("a size depends on a flag")))
        kind = "complex" if "complex" in kinds else "float" if "float" in kinds or name == "truediv" else "real"
        return _folded(name, a, b) or Number(kind, _scaled(name, left, right))
    source = left if isinstance(left, Unknown) else right if isinstance(right, Unknown) else None
    if source is None:
        return m.unknown(Why.LANGUAGE("an operator is not understood"), node)
    numbers = all(m.is_number(each) for each in (left, right))
    if numbers and (name == "truediv" or "float" in kinds):
        exact_quotient = name == "truediv" and isinstance(left, Int | Unknown) and isinstance(right, Int | Unknown)
        return Number(ratio=(left.size, right.size) if exact_quotient else None)  # type: ignore[attr-defined]
    result = Unknown(source.cause, source.place or m.place(node))
    if name in _ON_SIZES and isinstance(left, Int | Unknown) and isinstance(right, Int | Unknown):
        result = Unknown(source.cause, source.place or m.place(node), size=_ON_SIZES[name](left.size, right.size))
        if numbers:
            m.trail.set(m.marks, result, True)
    return result


def _text(name: str, left: object, right: object) -> Value | None:
    match name, left, right:
        case "add", str(first), str(second) if len(first) < _MAX_TEXT:
            return Const(first + second)
        case ("mul", str(text), int(times)) | ("mul", int(times), str(text)) if len(text) * abs(times) < _MAX_TEXT:
            return Const(text * times)
    return None


def _compared(m: Machine, name: str, left: Value, right: Value, node: Located) -> Value:
    condition: Condition
    if name in ("eq", "ne"):
        condition = truth.equal(m, left, right)
        condition = condition if name == "eq" else negate(condition)
    elif isinstance(left, Int | Unknown) and isinstance(right, Int | Unknown):
        condition = not_negative(_ORDERS[name](left.size, right.size))
    elif (folded := _folded(name, key_of(left), key_of(right))) is not None:
        return folded
    else:
        condition = Test((name, *(each if key_of(each) is ... else key_of(each) for each in (left, right))))
    unknown = next((each for each in (left, right) if isinstance(each, Unknown)), None)
    if unknown is None or any(isinstance(key_of(each), str) or is_none(each) for each in (left, right)):
        return boolean(condition)
    result = Unknown(unknown.cause, unknown.place or m.place(node))  # it is a mask if the operand is an array
    result.holds = condition
    return result


def _on_sequences(m: Machine, name: str, left: Value, right: Value, node: Located, in_place: bool) -> Value:
    if name == "add":
        sequence = left if isinstance(left, Tuple | List) else right
        if isinstance(left, Tuple | List | Unknown) and (in_place or isinstance(right, Tuple | List | Unknown)):
            if isinstance(sequence, List) and not in_place and Unknown in (type(left), type(right)):
                return m.unknown(Why.CONTAINER("a list is added to something that may be an array"), node)
            items = containers.bounded(m, iteration.items_of(m, left, node) + iteration.items_of(m, right, node))
            if in_place and isinstance(left, List):
                m.trail.set(left.cell, "items", items)
                return left
            return Tuple(items) if isinstance(sequence, Tuple) else List(items)
    elif name == "mul":
        sequence, count = (left, right) if isinstance(left, Tuple | List) else (right, left)
        if isinstance(sequence, Tuple | List) and isinstance(count, Int | Unknown):
            times = m.facts.resolve(count.size)
            if isinstance(times, int) and times * len(sequence.items) <= containers.MAX_ITEMS:
                items = sequence.items * times
            else:
                element = one_of(m, [element_of(item) for item in sequence.items])
                items = (Many(element, containers.length(m, sequence) * provisos.assume_count(m, count.size)),)
            if in_place and isinstance(left, List):
                m.trail.set(left.cell, "items", items)
                return left
            return Tuple(items) if isinstance(sequence, Tuple) else List(items)
    return m.unknown(Why.LANGUAGE("an operator is not understood"), node)


def _on_sets(m: Machine, name: str, left: Set, right: Value, node: Located, in_place: bool) -> Value:
    ours, theirs = truth.members_of(left), truth.members_of(right)
    cause = Why.LANGUAGE("a set is not followed")
    if in_place:
        containers.forget(m, left, cause)
    if ours is None or theirs is None or name not in (*_ORDERS, "or_", "and_", "sub", "xor"):
        return m.unknown(cause, node)
    result = getattr(operator, name)(ours, theirs)
    if isinstance(result, bool):
        return boolean(result)
    return containers.set_of(m, tuple(map(constant, sorted(result, key=repr))))


def _traced_array(m: Machine, value: Value) -> Value:
    """Arithmetic shows that a traced value is an array and not a container of them."""
    if isinstance(value, Unknown) and value.traced and m.region:
        return Array(value.shape, dtypes.ANY, m.region.library, traced=True)
    return value


def _folded(name: str, left: Any, right: Any) -> Value | None:
    if not isinstance(left, int | float) or not isinstance(right, int | float):
        return None
    if name in ("pow", "lshift") and abs(right) > _MAX_BITS:
        return None
    try:
        result = getattr(operator, name)(left, right)
    except (ArithmeticError, TypeError, ValueError):
        return None
    return _bounded(result) if type(result) is int else constant(result)


def _bounded(size: Size) -> Int:
    return Int(
        Symbol(cause=Why.ARITHMETIC("a number is too large"))
        if isinstance(size, int) and size.bit_length() > _MAX_BITS
        else size
    )


def _scaled(name: str, left: Value, right: Value) -> tuple[Size, Size] | None:
    """Keeps `n * 0.5` exact, for the `int(...)` that may follow."""
    a, b = ratio_of(left), ratio_of(right)
    if a is None or b is None or name not in ("mul", "truediv"):
        return None
    return (a[0] * b[0], a[1] * b[1]) if name == "mul" else (a[0] * b[1], a[1] * b[0])
