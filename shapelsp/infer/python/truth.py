"""Truth, identity and equality of values, as conditions."""

from __future__ import annotations

from shapelsp.infer.operations import containers
from shapelsp.infer.operations.registry import OPERATIONS
from shapelsp.infer.python import classes
from shapelsp.infer.state import dtype_tests
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Array,
    Class,
    Const,
    Dict,
    DTypeValue,
    Either,
    EnumMember,
    External,
    Function,
    Instance,
    Int,
    Items,
    List,
    Native,
    Number,
    Range,
    Set,
    Truth,
    Tuple,
    Unknown,
    Value,
    exact,
    key_of,
)
from shapelsp.infer.values.conditions import Absence, Condition, Test, all_of, choose, is_zero, negate
from shapelsp.infer.values.declarations import UNKNOWN_BASE
from shapelsp.shapes.matching import Matcher, Refused
from shapelsp.shapes.shape import Run, Shape, fixed_rank, is_ranked
from shapelsp.syntax.source import Located


def truth(m: Machine, value: Value, node: Located) -> Condition:
    value = m.narrow(value)
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Truth):
        return value.condition
    if isinstance(value, Int):
        return negate(is_zero(value.size))
    if isinstance(value, Either):
        return choose(value.condition, truth(m, value.yes, node), truth(m, value.no, node))
    if isinstance(value, Unknown):
        return value.holds if value.holds is not None else Test(value)
    if isinstance(value, Native) and (contents := value.contents()) is not None:
        value = contents
    if isinstance(value, Tuple | List | Dict | Range):
        return negate(is_zero(containers.length(m, value)))
    if isinstance(value, Instance):
        sized = any(classes.find_member(m, value.cls, name) for name in ("__bool__", "__len__"))
        return Test() if sized or UNKNOWN_BASE in classes.ancestry(m, value.cls).external else True
    if isinstance(value, External):
        return value.name in OPERATIONS or Test(value.name)
    return Test(value) if isinstance(value, Array | Number) else True


def is_none(m: Machine, value: Value) -> Condition:
    value = m.narrow(value)
    if isinstance(value, Either):
        return choose(value.condition, is_none(m, value.yes), is_none(m, value.no))
    if isinstance(value, Unknown) or (isinstance(value, External) and value.name not in OPERATIONS):
        return Absence(("is None", value.name if isinstance(value, External) else value))
    return isinstance(value, Const) and value.value is None


def identical(m: Machine, left: Value, right: Value) -> Condition:
    left, right = m.narrow(left), m.narrow(right)
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Const) and one.value is None:
            return is_none(m, other)
    is_enum = isinstance(left, EnumMember) or isinstance(right, EnumMember)
    if isinstance(left, Int | Unknown) and isinstance(right, Int | Unknown) and left is not right and not is_enum:
        return Test(("is", frozenset((left, right))))
    return equal(m, left, right)


def equal(m: Machine, left: Value, right: Value, depth: int = 0) -> Condition:
    left, right = m.narrow(left), m.narrow(right)
    if left is right:
        return True
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Either):
            return choose(one.condition, equal(m, one.yes, other, depth), equal(m, one.no, other, depth))
        if isinstance(one, Const) and one.value is None:
            return is_none(m, other)
        if isinstance(one, Native) and one.is_unique and not isinstance(other, Unknown | External | Either):
            return False
        if isinstance(one, Truth) and isinstance(other, Const) and isinstance(other.value, bool):
            return one.condition if other.value else negate(one.condition)
        if isinstance(one, Const) and isinstance(one.value, str) and isinstance(other, Int | Tuple | List | Array):
            return False
    if isinstance(left, EnumMember) and isinstance(right, EnumMember) and left.owner is right.owner:
        return left.name == right.name or (left.constant is not ... and left.constant == right.constant)
    is_enum = isinstance(left, EnumMember) or isinstance(right, EnumMember)
    if isinstance(left, Int | Unknown) and isinstance(right, Int | Unknown) and not is_enum:
        return is_zero(left.size - right.size)
    if (isinstance(left, Const | Int) and isinstance(right, Const | Int)) and None not in map(_plain, (left, right)):
        return bool(_plain(left) == _plain(right))
    if isinstance(left, Set) or isinstance(right, Set):
        ours, theirs = members_of(left), members_of(right)
        return Test() if ours is None or theirs is None else ours == theirs
    if isinstance(left, Tuple | List) and isinstance(right, Tuple | List) and depth < 4:
        return _equal_items(m, left.items, right.items, depth)
    if isinstance(left, DTypeValue) and isinstance(right, DTypeValue):
        if left.dtype.outside(right.dtype) or len(left.dtype.names | right.dtype.names) == 1:
            return not left.dtype.outside(right.dtype)
        return dtype_tests.is_within(m, (left, right.dtype), (right, left.dtype))
    if isinstance(left, External) and isinstance(right, External) and left.name == right.name:
        return True
    if all(isinstance(each, Class) or (isinstance(each, External) and _is_layer_class(each)) for each in (left, right)):
        if not isinstance(left, Class) or not isinstance(right, Class):
            return False
    if isinstance(left, Class) and isinstance(right, Class) and m.opens:
        return False  # elsewhere one may be the class of a generic instance, which stands for its subclasses too
    if isinstance(left, Class | Function) and type(left) is type(right):
        return Test()
    is_option = any(type(each) is Unknown and each.name and each.owner for each in (left, right))
    return Test(("==", frozenset(_key(value) for value in (left, right))), is_input=bool(is_option))


def members_of(value: Value) -> set[object] | None:
    """Of a set of constants."""
    values = exact(value.items) if isinstance(value, Set) else None
    return None if values is None else set(map(key_of, values))


def _equal_items(m: Machine, left: Items, right: Items, depth: int) -> Condition:
    left, right = containers.settled(m, left), containers.settled(m, right)
    ours, theirs = exact(left), exact(right)
    if ours is not None and theirs is not None:
        return len(ours) == len(theirs) and all_of(equal(m, a, b, depth + 1) for a, b in zip(ours, theirs))
    a, b = containers.as_shape(left), containers.as_shape(right)
    return Test() if a is None or b is None else _equal_shapes(m, a, b)


def _equal_shapes(m: Machine, left: Shape, right: Shape) -> Condition:
    """For shapes with runs: if the test holds, a run that is not declared becomes what it faces."""
    if any(is_ranked(one) and len(one) < fixed_rank(other) for one, other in ((left, right), (right, left))):
        return False
    parts: list[Condition] = []
    for end in (-1, 0):
        while left and right:
            a, b = left[end], right[end]
            if not isinstance(a, Run) and not isinstance(b, Run):
                parts.append(is_zero(a - b))
            elif a is not b:
                break
            left, right = (left[:-1], right[:-1]) if end else (left[1:], right[1:])
    if left or right:
        test, mark = Test(), m.trail.mark()
        try:
            Matcher(m.facts).same(left, right)
            for one, other in ((left, right), (right, left)):
                if len(one) == 1 and isinstance(one[0], Run):
                    m.facts.assume_run(one[0], other)
        except Refused:
            return False
        finally:
            learnt = m.decisions.portable(m.trail.changes(mark))
            m.trail.rewind(mark)
        m.trail.set(m.decisions.by_branch, test, learnt)
        parts.append(test)
    return all_of(parts)


def _is_layer_class(value: External) -> bool:
    """A function may be registered under two names, but a class is registered once."""
    return (
        value.name in OPERATIONS and value.name.rpartition(".")[2][:1].isupper() and value.name.startswith("torch.nn.")
    )


def _plain(value: Value) -> object:
    if isinstance(value, Int):
        return value.size if isinstance(value.size, int) else None
    return value.value if isinstance(value, Const) else None


def _key(value: Value) -> object:
    if isinstance(value, Const):
        return value.value
    return (value.name,) if isinstance(value, External | EnumMember) else value
