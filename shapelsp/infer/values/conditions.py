"""Tests that the analysis cannot decide, and what follows from taking one side of them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from itertools import permutations
from typing import Any, Self, TypeAlias, cast
from weakref import WeakValueDictionary, ref

from shapelsp.shapes.bounds import certain_range
from shapelsp.shapes.facts import Facts
from shapelsp.shapes.sizes import Formula, Kind, Size, Symbol, Unpacked, symbols_of
from shapelsp.shapes.trail import MISSING, Changes


class Undecided:
    """Equal conditions are one object, so they compare and hash by identity."""

    __slots__ = ("__weakref__", "_negation", "weight")
    _negation: ref[Not] | None
    weight: int  # the number of tests in it

    @classmethod
    def _interned(cls, key: Hashable, weight: int = 1) -> Self:
        made = None if key is None else _conditions.get((cls, key))
        if made is None:
            made = object.__new__(cls)
            made._negation, made.weight = None, weight
            if key is not None:
                _conditions[cls, key] = made
        return cast(Self, made)


_conditions: WeakValueDictionary[object, Undecided] = WeakValueDictionary()


class Test(Undecided):
    """Two tests with one key have one outcome. One with no key is like no other."""

    __slots__ = ("is_input", "key")
    key: Hashable
    is_input: bool  # the caller chooses it freely: a flag, or whether a parameter is None

    def __new__(cls, key: Hashable = None, *, is_input: bool = False) -> Self:
        made = cls._interned(key)
        made.key, made.is_input = key, is_input
        return made


class Absence(Test):
    """Whether an optional value is None."""

    __slots__ = ()


class _OnSize(Undecided):
    __slots__ = ("size",)
    size: Formula

    def __new__(cls, size: Formula) -> Self:
        made = cls._interned(size)
        made.size = size
        return made


class IsZero(_OnSize):
    __slots__ = ()


class NotNegative(_OnSize):
    __slots__ = ()


class Not(Undecided):
    __slots__ = ("inner",)
    inner: Undecided

    def __new__(cls, inner: Undecided) -> Not:
        made = inner._negation() if inner._negation else None
        if made is None:
            made = cls._interned(None, inner.weight)
            made.inner, inner._negation = inner, ref(made)
        return made


class All(Undecided):
    __slots__ = ("parts",)
    parts: tuple[Undecided, ...]

    def __new__(cls, parts: tuple[Undecided, ...]) -> Self:
        made = cls._interned(parts, sum(part.weight for part in parts))
        made.parts = parts
        return made


Condition: TypeAlias = bool | Undecided
LearntFacts: TypeAlias = dict[tuple[int, Any], Any]
_MAX_PARTS = 8


def negate(condition: Condition) -> Condition:
    if isinstance(condition, bool):
        return not condition
    return condition.inner if isinstance(condition, Not) else Not(condition)


def all_of(conditions: Iterable[Condition]) -> Condition:
    parts: dict[Undecided, None] = {}
    for condition in conditions:
        if condition is False:
            return False
        if condition is not True:
            parts.update(dict.fromkeys(condition.parts if isinstance(condition, All) else [condition]))
    if any(isinstance(part, Not) and part.inner in parts for part in parts):
        return False
    if len(parts) < 2:
        return next(iter(parts), True)
    return All(tuple(parts)) if sum(part.weight for part in parts) <= _MAX_PARTS else Test()


def any_of(conditions: Iterable[Condition]) -> Condition:
    return negate(all_of(map(negate, conditions)))


def choose(condition: Condition, yes: Condition, no: Condition) -> Condition:
    """`yes if condition else no`."""
    if yes == no:
        return yes
    if isinstance(no, bool):
        return any_of([negate(condition), yes]) if no else all_of([condition, yes])
    if isinstance(yes, bool):
        return choose(negate(condition), no, yes)
    return any_of([all_of([condition, yes]), all_of([negate(condition), no])])


def is_mode(condition: Condition) -> bool:
    """Whether it tests a flag or an option, as opposed to sizes or the presence of a value."""
    if isinstance(condition, Not | All):
        return any(map(is_mode, condition.parts if isinstance(condition, All) else [condition.inner]))
    return isinstance(condition, Test) and not isinstance(condition, Absence)


def is_input(condition: Condition) -> bool:
    return (
        is_input(condition.inner) if isinstance(condition, Not) else isinstance(condition, Test) and condition.is_input
    )


def is_zero(size: Size) -> Condition:
    if isinstance(size, int):
        return size == 0
    return IsZero(size if _leads_positive(size) else cast(Formula, -size))


def not_negative(size: Size) -> Condition:
    if isinstance(size, int):
        return size >= 0
    return NotNegative(size) if _leads_positive(size) else Not(NotNegative(cast(Formula, -size - 1)))


class Decisions:
    """The outcomes of tests on the current path."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.outcomes: dict[Undecided, bool] = {}
        # What was learnt about sizes inside a branch, kept for when the same side of the same test is taken again.
        self.by_branch: dict[Condition, LearntFacts] = {}
        self.own: tuple[dict[Any, Any], ...] = (self.outcomes, self.by_branch, *facts.tables)
        self.tables = {id(table): index for index, table in enumerate(self.own)}
        self.size_tables = {self.tables[id(facts.ties)], self.tables[id(facts.runs)]}

    def decide(self, condition: Condition) -> bool | None:
        if isinstance(condition, bool):
            return condition
        if isinstance(condition, Not):
            inner = self.decide(condition.inner)
            return None if inner is None else not inner
        if (known := self.outcomes.get(condition)) is not None or isinstance(condition, Test):
            return known
        if isinstance(condition, All):
            answers = [self.decide(part) for part in condition.parts]
            return False if False in answers else None if None in answers else True
        assert isinstance(condition, _OnSize)
        low, high = certain_range(self.facts.resolve(condition.size))
        if isinstance(condition, NotNegative):
            return True if low >= 0 else False if high < 0 else None
        return True if low == high == 0 else False if low > 0 or high < 0 else None

    def assume(self, condition: Condition, outcome: bool = True) -> None:
        if isinstance(condition, bool):
            return
        if isinstance(condition, Not):
            self.assume(condition.inner, not outcome)
            return
        if condition in self.outcomes:
            return
        self.facts.trail.set(self.outcomes, condition, outcome)
        if isinstance(condition, IsZero) and outcome:
            self.facts.assume(condition.size, 0)
        elif isinstance(condition, NotNegative):
            self._order(condition.size if outcome else -condition.size - 1)
        elif isinstance(condition, All):
            open_parts = [part for part in condition.parts if self.decide(part) is not True]
            if outcome or len(open_parts) == 1:
                for part in open_parts:
                    self.assume(part, outcome)
        if self.by_branch and (learnt := self.by_branch.get(condition if outcome else Not(condition))):
            self.replay(learnt)

    def require(self, condition: Condition) -> None:
        """After an assert of `a or b`: wherever one side is ruled out from here on, the other holds.

        After one of `length <= setting`, the length is meant to be smaller at times.
        """
        room = _room(condition)
        if room is not None and room in self.facts.ordered and _is_below_setting(self.facts.settle(room)):
            self.facts.trail.set(self.facts.ordered, room, True)
        if not (isinstance(condition, Not) and isinstance(condition.inner, All)):
            return
        parts, trail = [part for part in condition.inner.parts if self.decide(part) is None], self.facts.trail
        for ruling_out, other in (parts, parts[::-1]) if len(parts) == 2 else ():
            mark = trail.mark()
            self.assume(ruling_out)
            self.assume(other, False)
            learnt = self.portable(trail.changes(mark))
            trail.rewind(mark)
            trail.set(self.by_branch, ruling_out, learnt)

    def portable(self, changes: Changes) -> LearntFacts:
        """The changes that are facts, in a form that any machine can replay."""
        return {(self.tables[at], key): value for (at, key), (_, value) in changes.items() if at in self.tables}

    def replay(self, known: LearntFacts) -> None:
        facts = self.facts
        for (index, key), value in known.items():
            table = self.own[index]
            if value is MISSING:
                continue
            if table is facts.runs:
                facts.assume_run(key, value)
            elif table is facts.ties:
                facts.tie(key, value)
            elif key not in table:
                facts.trail.set(table, key, value)

    def _order(self, size: Size) -> None:
        """Records that a size is at least 0."""
        facts = self.facts
        if -size in facts.ordered:
            facts.assume(size, 0)
        elif isinstance(lone := 1 - size, Symbol) and lone.kind is not Kind.VARYING and lone.owner is None:
            facts.assume(lone, 1)  # not above 1
        facts.trail.set(facts.ordered, size, False)


def _room(condition: Condition) -> Size | None:
    """What it says to be at least 0."""
    if isinstance(condition, Not) and isinstance(condition.inner, NotNegative):
        return -condition.inner.size - 1
    return condition.size if isinstance(condition, NotNegative) else None


def _is_below_setting(room: Size) -> bool:
    return any(
        room == limit - axis
        for limit, axis in permutations(symbols_of(room), 2)
        if limit.kind is Kind.GIVEN and limit.owner and (axis.kind is Kind.DECLARED or isinstance(axis, Unpacked))
    )


def _leads_positive(size: Formula) -> bool:
    first: Any = min((monomial for monomial in size.terms if monomial), key=lambda m: [atom.order for atom, _ in m])
    return size.terms[first] > 0
