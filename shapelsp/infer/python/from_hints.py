"""Values made from annotations: the most general value that each admits."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from itertools import takewhile

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import GENERICS
from shapelsp.infer.python import array_likes, classes, conformance, derivation
from shapelsp.infer.python.axis_scopes import AxisScope, names_in, structure_key
from shapelsp.infer.state import budgets, provisos
from shapelsp.infer.state.joins import MAX_ALTERNATIVES
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Class,
    Dict,
    Either,
    GenericTree,
    Instance,
    Int,
    List,
    Many,
    Native,
    Number,
    Truth,
    Tuple,
    Unknown,
    Value,
    element_of,
    given_kind,
    guesses,
    run_items,
)
from shapelsp.infer.values.conditions import Absence, Condition, Not, Test, all_of, any_of
from shapelsp.infer.values.declarations import Origin
from shapelsp.infer.values.hints import (
    KEY_HINT,
    NONE_HINT,
    ArrayHint,
    CallableHint,
    ClassHint,
    DictHint,
    ExternalHint,
    Hint,
    PlainHint,
    SequenceHint,
    TreeHint,
    TupleHint,
    UnionHint,
    has_shape,
    says_nothing,
)
from shapelsp.infer.values.keys import any_key
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Run
from shapelsp.shapes.sizes import Kind, Symbol

_MAX_PATH = 5  # of `a.b.c`, after which an instance that holds instances of its own class is not followed


class DeclaredCallable(Native):
    """A callable of which only the annotation is known. Its axis names are its own, bound anew at each call."""

    def __init__(self, hint: CallableHint, origin: Origin) -> None:
        self.hint, self.origin = hint, origin

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        m, scope = call._machine, AxisScope()
        name = self.origin.name or "a callable"
        given = takewhile(lambda item: not isinstance(item, Many), arguments.positional)
        claims = [
            derivation.Claim(element_of(value), hint, f"argument {index} of `{name}`")
            for index, (value, hint) in enumerate(zip(given, self.hint.parameters), 1)
        ]
        derivation.derive(m, claims, scope, call.node)
        for value, hint, what, _ in claims:
            conformance.check_argument(m, value, hint, scope, what, call.node)
        call.assume(f"`{name}` returns what its annotation says")
        return value_of(
            m, self.hint.returns, scope, Origin(Why.CALLEE(f"`{name}` has no shape in its annotation"), call.place)
        )


def value_of(m: Machine, hint: Hint, scope: AxisScope, origin: Origin, present: Condition = True) -> Value:
    if isinstance(hint, ArrayHint):
        return _array(m, hint, scope, origin, present)
    if isinstance(hint, PlainHint):
        return _plain(hint, origin)
    if isinstance(hint, UnionHint):
        return _union(m, hint, scope, origin, present)
    if isinstance(hint, TupleHint):
        return Tuple(tuple(value_of(m, h, scope, origin.part(f"[{i}]"), present) for i, h in enumerate(hint.members)))
    if isinstance(hint, SequenceHint):
        if isinstance(hint.element, PlainHint) and hint.element.kind == "int":
            many = run_items(Run(origin=origin.place, cause=None if origin.name else origin.cause))
        else:
            element = value_of(m, hint.element, scope, origin.part("[]"), present)
            if isinstance(element, Number) and not origin.name:  # `-> list[float]` is often written for arrays
                element = origin.unknown()
            many = Many(element, Symbol(f"len({origin.name or '_'})", minimum=0))
        return Tuple((many,)) if hint.is_tuple else List((many,))
    if isinstance(hint, DictHint) and (
        not origin.name or (not isinstance(hint.element, PlainHint) and not says_nothing(hint.element))
    ):
        return Dict(rest=value_of(m, hint.element, scope, origin.part("[]"), present))
    if isinstance(hint, CallableHint) and (has_shape(hint.returns) or isinstance(hint.returns, ClassHint)):
        return DeclaredCallable(hint, origin)
    if isinstance(hint, ClassHint) and classes.has_instances(m, hint.cls):
        # Sizes of its own cost a run of the constructor for each name that an instance goes by.
        own_sizes = m.annotated or (
            m.isolated and (m.meter.budget not in budgets.SMALL or guesses.is_config(origin.name or ""))
        )
        own_sizes |= origin.is_one_of_several
        label = (
            origin.name
            if own_sizes and origin.name and origin.name.count(".") < _MAX_PATH and "[]" not in origin.name
            else None
        )
        return Instance(hint.cls, label=label or f"{hint.cls.name}[]")
    if isinstance(hint, ClassHint) and "typing.TypedDict" in classes.ancestry(m, hint.cls).external:
        return _typed_dict(m, hint.cls, origin)
    if isinstance(hint, ExternalHint) and hint.name in GENERICS and origin.place:
        return GENERICS[hint.name](Call(m, origin.place.node, hint.name), origin)
    unknown = origin.unknown()
    if isinstance(hint, TreeHint) and has_shape(hint) and scope.kind is Kind.DECLARED:
        unknown.tree = _generic_tree(m, hint, scope, origin, present)
    return unknown


def _generic_tree(m: Machine, hint: TreeHint, scope: AxisScope, origin: Origin, present: Condition) -> GenericTree:
    """An axis with `?` is the same in the leaves that two trees of one structure have at one place."""
    own = Symbol(minimum=0)
    structure = scope.sizes.setdefault(structure_key(hint.structure), own) if hint.structure else own
    assert isinstance(structure, Symbol)
    element = hint.element
    if isinstance(element, ArrayHint) and element.tokens:
        tokens = (
            each._replace(text=f"?{each.text}", per_leaf=False) if each.per_leaf else each for each in element.tokens
        )
        element = replace(element, tokens=tuple(tokens))
    return GenericTree(value_of(m, element, scope, origin.part("[]"), present), structure)


def _array(m: Machine, hint: ArrayHint, scope: AxisScope, origin: Origin, present: Condition) -> Value:
    if hint.tokens is None and hint.takes_numbers:
        return origin.unknown()
    shape = origin.unknown().shape if hint.tokens is None else scope.shape(m, hint)
    if scope.kind is not Kind.FREE:
        for name in names_in(hint):
            scope.present[name] = any_of([scope.present.get(name, False), present])
    m.facts.note_array(shape)
    if hint.cls and hint.libraries == ("other",) and (made := array_likes.with_shape(m, hint.cls, shape, origin)):
        return made
    arrays: list[Value] = [Array(shape, hint.dtype, library, cls=hint.cls) for library in hint.libraries]
    # One test for all parameters: arrays of several libraries are not mixed in one call.
    return reduce(
        lambda rest, at: Either(Test(hint.libraries[at]), arrays[at], rest), range(len(arrays) - 1), arrays[-1]
    )


def _typed_dict(m: Machine, cls: Class, origin: Origin) -> Value:
    fields = classes.fields(m, cls).values()
    if (origin.name or "").count(".") >= _MAX_PATH or not origin.name:
        return origin.unknown()
    scope = AxisScope(given_kind(origin.name), f"{origin.name}.", owner=object())
    scope.declare(field.hint for field in fields)
    provisos.assume(m, f"the entries of `{origin.name}` keep their annotations")
    known: dict[object, Value] = {
        field.name: value_of(m, field.hint, scope, origin.part(f".{field.name}")) for field in fields
    }
    return Dict(known)


def _plain(hint: PlainHint, origin: Origin) -> Value:
    if hint.kind == "int":
        unknown = origin.unknown()
        return Int(unknown.size if origin.name else Symbol(origin=origin.place, cause=origin.cause))
    if hint.kind == "bool":
        return Truth(Test(is_input=origin.is_input))
    return NONE if hint.kind == "None" else Number(hint.kind) if hint.kind in ("float", "complex") else origin.unknown()


def _union(m: Machine, hint: UnionHint, scope: AxisScope, origin: Origin, present: Condition) -> Value:
    members = [member for member in hint.members if not (isinstance(member, PlainHint) and member.kind == "None")]
    if len(members) < len(hint.members):
        absent = Absence(is_input=origin.is_input)
        inner = members[0] if len(members) == 1 else UnionHint(tuple(members)) if members else NONE_HINT
        value = value_of(m, inner, scope, origin, all_of([present, Not(absent)]))
        if (isinstance(value, Unknown) and not value.tree) or (
            isinstance(inner, SequenceHint | DictHint) and says_nothing(inner.element)
        ):
            return origin.unknown()
        return Either(absent, NONE, value)
    if hint.members == KEY_HINT.members:
        return any_key()
    kinds = {member.kind if isinstance(member, PlainHint) else None for member in members}
    if len(kinds) == 1 and None not in kinds:
        return value_of(m, members[0], scope, origin)
    if kinds <= {"int", "float", "bool"}:
        return Number("real")
    shaped = [member for member in members if has_shape(member)]
    if not shaped:
        return origin.unknown()
    # Python numbers beside a scalar array behave as it does, and would only multiply the alternatives.
    if any(
        isinstance(member, ArrayHint) and member.text.strip() in ("", "...") and member.tokens is not None
        for member in members
    ):
        others = [each for each in members if getattr(each, "kind", None) not in ("int", "float", "bool")]
        if len(others) < len(members):
            provisos.assume(m, f"`{origin.name or 'a result'}` is an array, and not a Python number")
        members = others
    arrays = [member for member in members if isinstance(member, ArrayHint) and member.tokens is not None]
    masks = {array.dtype.within(dtypes.BOOL) for array in arrays}  # as an index, a mask is nothing like the others
    if len(arrays) == len(members) and len(masks) == 1 and len({tuple(array.text.split()) for array in arrays}) == 1:
        libraries = tuple(dict.fromkeys(library for array in arrays for library in array.libraries))
        dtype = reduce(DType.__or__, (array.dtype for array in arrays))
        return _array(m, replace(arrays[0], dtype=dtype, libraries=libraries), scope, origin, present)
    if len(members) >= MAX_ALTERNATIVES:
        return origin.unknown()
    common = set.intersection(*(names_in(member) for member in members))
    tests = [Test() for _ in members[1:]]
    values = [
        value_of(m, member, scope, origin, all_of([present, *map(Not, tests[:at]), *tests[at : at + 1]]))
        for at, member in enumerate(members)
    ]
    if scope.kind is not Kind.FREE:
        for name in common:
            scope.present[name] = any_of([scope.present.get(name, False), present])
    return reduce(lambda rest, at: Either(tests[at], values[at], rest), reversed(range(len(tests))), values[-1])
