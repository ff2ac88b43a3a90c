"""One value for two: exactly, under the condition that tells them apart, or loosely, for the passes of a loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from shapelsp.infer.state import provisos
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Array,
    Class,
    Const,
    Dict,
    DTypeValue,
    Either,
    Entries,
    External,
    Function,
    Instance,
    Int,
    Items,
    List,
    Many,
    Native,
    Number,
    Partial,
    Truth,
    Tuple,
    Unknown,
    Value,
    boolean,
    exact,
    is_none,
    leaves,
    number_kind,
)
from shapelsp.infer.values.conditions import Condition, Test, choose, negate
from shapelsp.infer.values.nodes import Node
from shapelsp.shapes import certainty
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.compare import Answer, compare
from shapelsp.shapes.dtypes import BOOL
from shapelsp.shapes.shape import Axis, Run, Shape, is_ranked
from shapelsp.shapes.sizes import Chosen, Kind, Opaque, Size, Symbol, symbols_of, terms_of

MAX_ALTERNATIVES = 5
_MAX_NESTING = 6
_BRANCHES = Why.BRANCHES("the shape differs between branches")
_PASSES = Why.LOOP("the shape changes in a loop")


def join(m: Machine, condition: Condition, yes: Value, no: Value, depth: int = 0) -> Value:
    if isinstance(condition, bool):
        return yes if condition else no
    if yes is no:
        return yes
    yes, no = _given(yes, condition, True), _given(no, condition, False)
    if alike(m, yes, no):
        return yes
    if isinstance(yes, Array) and isinstance(no, Array) and yes.library == no.library and not _kinds_differ(yes, no):
        if (shape := shared_shape(m, condition, yes.shape, no.shape)) is not None:
            return yes.joined(no, shape, traced=yes.traced and no.traced)
    elif isinstance(yes, Tuple) and isinstance(no, Tuple) and depth < _MAX_NESTING:
        ours, theirs = exact(yes.items), exact(no.items)
        if ours is not None and theirs is not None and len(ours) == len(theirs) and not _is_shape(ours + theirs):
            return Tuple(tuple(join(m, condition, a, b, depth + 1) for a, b in zip(ours, theirs)), yes.fields)
    elif isinstance(yes, Int) and isinstance(no, Int):
        if (shape := shared_shape(m, condition, (yes.size,), (no.size,))) is not None:
            return yes if shape[0] is yes.size else no
    elif (a := _as_condition(yes)) is not None and (b := _as_condition(no)) is not None:
        return boolean(choose(condition, a, b))
    elif isinstance(yes, Unknown) and isinstance(no, Unknown):
        if not (yes.tree and no.tree):
            return Unknown(yes.cause, yes.place, traced=yes.traced and no.traced, size=_chosen(yes.cause, yes, no))
    elif isinstance(yes, Unknown) or isinstance(no, Unknown):
        unknown, other = (yes, no) if isinstance(yes, Unknown) else (no, yes)
        if isinstance(unknown, Unknown) and not any(map(_bears_shapes, leaves(other))):
            return Unknown(unknown.cause, unknown.place, size=_chosen(unknown.cause, yes, no))
    options = leaves(yes) + leaves(no)
    if len(options) <= MAX_ALTERNATIVES:
        return Either(condition, yes, no)
    present = [option for option in options if not is_none(option)]
    merged = reduce(lambda a, b: widen(m, a, b, _BRANCHES), present) if present else yes
    return merged if len(present) == len(options) else Either(Test(), merged, Const(None))


def one_of(m: Machine, options: Sequence[Value]) -> Value:
    """Some one of the values, with nothing to tell which."""
    if len(options) > 4 * MAX_ALTERNATIVES:
        return reduce(lambda a, b: widen(m, a, b, _BRANCHES), options)
    distinct: list[Value] = []
    for option in options:
        if not any(alike(m, option, other) for other in distinct):
            distinct.append(option)
    return (
        reduce(lambda a, b: join(m, Test(), a, b), distinct)
        if distinct
        else Unknown(Why.CONTAINER("an empty container"))
    )


def join_slot(m: Machine, condition: Condition, yes: Any, no: Any) -> Any:
    """Joins what two branches left in a variable, an attribute, a list or a dict."""
    if isinstance(yes, Value):
        return join(m, condition, yes, no)
    if isinstance(yes, Entries):
        return _merge_entries(m, yes, no, lambda a, b: join(m, condition, a, b))
    items = _merge_items(m, yes, no, lambda a, b: join(m, condition, a, b))
    if not (yes and no) and len(items) == 1 and isinstance(items[0], Many):
        return (replace(items[0], optional=True),)
    return items


def widen_slot(m: Machine, old: Any, new: Any) -> Any:
    """The old content itself if it covers the new."""
    if isinstance(old, Value):
        return widen(m, old, new)
    if isinstance(old, Entries):
        return _merge_entries(m, old, new, lambda a, b: widen(m, a, b))
    return _merge_items(m, old, new, lambda a, b: widen(m, a, b))


def widen(m: Machine, old: Value, new: Value, cause: Cause = _PASSES, depth: int = 0) -> Value:
    """A value that covers both, and forgets how they differ. It is `old` itself if that covers `new`."""
    if old is new or alike(m, old, new):
        return old
    if isinstance(old, Unknown):
        traced = old.traced and is_traced(new)
        return (
            old
            if old.cause == cause and not old.name and traced == old.traced
            else Unknown(cause, old.place, traced=traced)
        )
    if depth > _MAX_NESTING:
        return Unknown(cause)
    if isinstance(old, Either) or isinstance(new, Either):
        options = [leaf for leaf in leaves(old) + leaves(new) if not is_none(leaf)]
        merged = reduce(lambda a, b: widen(m, a, b, cause, depth + 1), options) if options else new
        if len(options) == len(leaves(old) + leaves(new)):
            return merged
        covered = isinstance(old, Either) and old.yes is merged and is_none(old.no)
        return old if covered else Either(Test(), merged, Const(None))
    if is_none(old) or is_none(new):
        return Either(Test(), new if is_none(old) else old, Const(None))
    if isinstance(new, Array) and isinstance(old, Int | Number | Const):
        provisos.assume(m, "a sum that starts as a number has an array added to it")
        return new
    if isinstance(old, Array) and isinstance(new, Array) and old.library == new.library:
        shape = _widen_shape(m, old.shape, new.shape, cause)
        if shape is old.shape and new.dtype.within(old.dtype) and old.traced >= new.traced:
            if old.traits.joined(new.traits).key == old.traits.key:
                return old
        return old.joined(new, shape, traced=old.traced or new.traced)
    if isinstance(old, Int) and isinstance(new, Int):
        return old if _is_varying(old.size) else Int(_varying(cause))
    if _is_number(old) and _is_number(new):
        return old if isinstance(old, Number) else Number()
    if _as_condition(old) is not None and _as_condition(new) is not None:
        return Unknown(cause)
    if isinstance(old, Tuple | List) and type(old) is type(new):
        items = _merge_items(m, old.items, new.items, lambda a, b: widen(m, a, b, cause, depth + 1))
        return old if items is old.items else Tuple(items, old.fields) if isinstance(old, Tuple) else List(items)
    if isinstance(old, Dict) and isinstance(new, Dict):
        entries = _merge_entries(m, old.entries, new.entries, lambda a, b: widen(m, a, b, cause, depth + 1))
        return old if entries is old.entries else Dict(*entries)
    if isinstance(old, Node) and isinstance(new, Node) and old.is_like(new):
        children = {name: widen(m, each, new.children[name], cause, depth + 1) for name, each in old.children.items()}
        return old if children == old.children else old.replaced(children)
    if isinstance(old, Instance) and isinstance(new, Instance) and old.cls is new.cls and old.label == new.label:
        merged_attributes = {
            name: widen(m, value, new.attributes[name], cause, depth + 2)
            for name, value in old.attributes.items()
            if name in new.attributes
        }
        if all(merged_attributes.get(name) is value for name, value in old.attributes.items()):
            return old
        copy = Instance(old.cls, label=old.label, traced=old.traced)
        copy.attributes.update(merged_attributes)
        return copy
    return Unknown(cause, new.place if isinstance(new, Unknown) else None, traced=is_traced(old) and is_traced(new))


def is_traced(value: object) -> bool:
    return isinstance(value, Value) and all(isinstance(leaf, Array | Unknown) and leaf.traced for leaf in leaves(value))


def alike(m: Machine, left: Value, right: Value, depth: int = 0) -> bool:
    """Whether either value can stand for the other."""
    if left is right:
        return True
    if type(left) is not type(right) or depth > _MAX_NESTING:
        return False
    if isinstance(left, Array) and isinstance(right, Array):
        return (
            left.kind == right.kind and left.traits.key == right.traits.key and _same_shape(m, left.shape, right.shape)
        )
    if isinstance(left, Int) and isinstance(right, Int):
        return m.facts.resolve(left.size) == m.facts.resolve(right.size)
    if isinstance(left, Const) and isinstance(right, Const):
        return type(left.value) is type(right.value) and bool(left.value == right.value)
    if isinstance(left, Tuple) and isinstance(right, Tuple):
        return len(left.items) == len(right.items) and all(
            (a is b or (isinstance(b, Many) and a.run is not None and a.run is b.run))
            if isinstance(a, Many)
            else isinstance(b, Value) and alike(m, a, b, depth + 1)
            for a, b in zip(left.items, right.items)
        )
    if isinstance(left, Either) and isinstance(right, Either):
        sides = ((left.yes, right.yes), (left.no, right.no))
        return left.condition == right.condition and all(alike(m, a, b, depth + 1) for a, b in sides)
    if isinstance(left, Function) and isinstance(right, Function):
        return left.node is right.node and left.closure is right.closure
    if isinstance(left, Partial | Native | Instance | Unknown | List | Dict):
        return False
    field = {Number: "kind", External: "name", DTypeValue: "dtype", Truth: "condition"}.get(type(left))
    return field is not None and bool(getattr(left, field) == getattr(right, field))


def _chosen(cause: Cause, *options: Value) -> Size | None:
    """What a choice between settings is, if it is an int."""
    sizes = [each.size for each in options if isinstance(each, Int) or (isinstance(each, Unknown) and each.owner)]
    givens = tuple(size for size in sizes if isinstance(size, Symbol) and size.kind is Kind.GIVEN)
    return Chosen(givens, cause) if len(givens) == len(options) else None


def _kinds_differ(left: Array, right: Array) -> bool:
    return left.dtype.outside(right.dtype) and (left.dtype.within(BOOL) or right.dtype.within(BOOL))


def _bears_shapes(value: Value) -> bool:
    """Whether a value is worth keeping as the alternative to an unknown one."""
    if isinstance(value, Tuple):
        return any(isinstance(item, Array | Either) for item in value.items)
    return isinstance(value, Array | Instance | Native | Function | Partial | Class)


def _given(value: Value, condition: Condition, outcome: bool) -> Value:
    if isinstance(value, Either) and value.condition in (condition, negate(condition)):
        return value.yes if outcome == (value.condition == condition) else value.no
    return value


def _same_shape(m: Machine, left: Shape, right: Shape) -> bool:
    if left == right:
        return True
    left, right = m.facts.resolve_shape(left), m.facts.resolve_shape(right)
    return len(left) == len(right) and all(_same_axis(m, a, b) for a, b in zip(left, right))


def _same_axis(m: Machine, left: Axis, right: Axis) -> bool:
    if isinstance(left, Run) or isinstance(right, Run):
        return left is right
    return left == right or (_rounds(left, right) and certainty.is_zero(left - right, m.facts))


def _rounds(*sizes: Size) -> bool:
    return any(isinstance(atom, Opaque) for size in sizes for monomial in terms_of(size) for atom, _ in monomial)


def shared_shape(m: Machine, condition: Condition, yes: Shape, no: Shape) -> Shape | None:
    """One of the shapes, if what was learnt in the other's branch makes them the same there."""
    if _same_shape(m, yes, no):
        return yes
    if is_ranked(yes) and is_ranked(no) and len(yes) != len(no):
        return None
    for outcome, shape in ((True, no), (False, yes)):
        mark = m.trail.mark()
        m.decisions.assume(condition, outcome)
        same = _same_shape(m, yes, no)
        m.trail.rewind(mark)
        if same:
            return shape
    return yes if _same_but_for_rounding(m, yes, no) else None


def _same_but_for_rounding(m: Machine, left: Shape, right: Shape) -> bool:
    """Takes them to be the same, if so."""
    left, right = m.facts.resolve_shape(left), m.facts.resolve_shape(right)
    differing = [(a, b) for a, b in zip(left, right) if not _same_axis(m, a, b)]
    sizes = [(a, b) for a, b in differing if not isinstance(a, Run) and not isinstance(b, Run) and _rounds(a, b)]
    if (
        len(left) != len(right)
        or sizes != differing
        or any(compare(a, b, m.facts) is not Answer.EQUAL for a, b in sizes)
    ):
        return False
    for a, b in sizes:
        provisos.assume_equal(m, a, b)
    return True


def _widen_shape(m: Machine, old: Shape, new: Shape, cause: Cause) -> Shape:
    left, right = m.facts.settle_shape(old), m.facts.settle_shape(new)
    if _same_but_for_rounding(m, left, right):
        return old
    paired = len(left) == len(right) and all(isinstance(a, Run) == isinstance(b, Run) for a, b in zip(left, right))
    if not paired:
        return old if len(left) == 1 and _is_varying(left[0]) else (Run(kind=Kind.VARYING, cause=cause),)
    shape = tuple(
        a
        if _is_varying(a) or _same_but_for_rounding(m, (a,), (b,))
        else Run(kind=Kind.VARYING, cause=cause)
        if isinstance(a, Run)
        else _varying(cause)
        for a, b in zip(left, right)
    )
    return old if shape == left else shape


def _merge_items(m: Machine, old: Items, new: Items, merge: Callable[[Value, Value], Value]) -> Items:
    ours, theirs = exact(old), exact(new)
    if ours is not None and theirs is not None and len(ours) == len(theirs):
        merged = tuple(map(merge, ours, theirs))
        return old if all(a is b for a, b in zip(merged, ours)) else merged
    shared = 0
    while shared < min(len(old), len(new)) and old[shared] is new[shared]:
        shared += 1
    if shared == len(old) == len(new):
        return old
    if shared and isinstance(old[shared - 1], Many):
        shared -= 1
    rest = [item.element if isinstance(item, Many) else item for item in old[shared:] + new[shared:]]
    if all(isinstance(value, Array | Int | Tuple | Unknown) for value in rest):
        element = reduce(lambda a, b: widen(m, a, b), rest)
    else:
        element = one_of(m, rest)
    last = old[-1] if old else None
    if len(old) == shared + 1 and isinstance(last, Many) and last.element is element and _is_varying(last.count):
        return old
    return (*old[:shared], Many(element, _varying(Why.CONTAINER("the length of a list is not known"))))


def _merge_entries(m: Machine, old: Entries, new: Entries, merge: Callable[[Value, Value], Value]) -> Entries:
    known = {key: merge(value, new.known[key]) for key, value in old.known.items() if key in new.known}
    others = [rest for rest in (old.rest, new.rest) if rest is not None]
    others += [value for entries in (old, new) for key, value in entries.known.items() if key not in known]
    rest = reduce(lambda a, b: widen(m, a, b), others) if others else None
    if isinstance(rest, Unknown) and all(map(number_kind, others)):  # counts and flags
        rest = old.rest if isinstance(old.rest, Number) and old.rest.kind == "real" else Number("real")
    unchanged = rest is old.rest and all(known.get(key) is value for key, value in old.known.items())
    return old if unchanged else Entries(known, rest)


def _as_condition(value: Value) -> Condition | None:
    if isinstance(value, Truth):
        return value.condition
    return value.value if isinstance(value, Const) and isinstance(value.value, bool) else None


def _is_number(value: Value) -> bool:
    return isinstance(value, Int | Number) or (isinstance(value, Const) and isinstance(value.value, float))


def _is_shape(values: tuple[Value, ...]) -> bool:
    return all(isinstance(value, Int) for value in values)


def _varying(cause: Cause) -> Symbol:
    return Symbol(kind=Kind.VARYING, cause=cause)


def _is_varying(axis: Axis | Size) -> bool:
    if isinstance(axis, Run):
        return axis.kind is Kind.VARYING
    return any(symbol.kind is Kind.VARYING for symbol in symbols_of(axis))
