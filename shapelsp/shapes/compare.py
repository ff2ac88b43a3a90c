"""Whether two sizes that must be equal are."""

from __future__ import annotations

import itertools
from enum import Enum

from shapelsp.shapes.bounds import Relaxed, relax, usual_range
from shapelsp.shapes.facts import Facts
from shapelsp.shapes.sizes import (
    Atom,
    Chosen,
    Formula,
    Kind,
    Monomial,
    Opaque,
    Selected,
    Size,
    Symbol,
    Unpacked,
    common_factor,
    divide_exactly,
    from_terms,
    substitute,
    symbols_of,
)

_MAX_SWAPPED = 5


class Answer(Enum):
    EQUAL = "equal"
    NEVER = "never equal"
    LUCK = "equal only by luck"
    UNKNOWN = "cannot tell"


def compare(left: Size, right: Size, facts: Facts) -> Answer:
    if left == right:
        return Answer.EQUAL
    left, right = facts.resolve(left), facts.resolve(right)
    gap = left - right
    if isinstance(gap, int):
        return Answer.NEVER if gap else Answer.EQUAL
    relaxed = relax(gap)
    if answer := _by_rounding(relaxed):
        return answer
    if is_selection_apart(left, right, facts) or _is_choice_apart(left, right, facts):
        return Answer.LUCK
    if any(symbol.kind in (Kind.FREE, Kind.VARYING) for symbol in gap.symbols):
        return Answer.UNKNOWN
    if bounds := [is_limit for ordered, is_limit in facts.ordered.items() if facts.resolve(ordered) in (gap, -gap)]:
        return Answer.LUCK if all(bounds) else Answer.UNKNOWN
    if answer := _by_sign(left, right, gap, relaxed):
        return answer
    a, b = cancel(left, right)
    if _named_apart(a, b, facts) or (1 not in (left, right) and _stood_apart(left, right, facts)):
        return Answer.LUCK
    if (a == 1 or b == 1) and not (isinstance(left, int) or isinstance(right, int)):
        return Answer.LUCK  # `n` against `n * m`
    return Answer.LUCK if _differ_in_one_name(left, right, facts) else Answer.UNKNOWN


def _differ_in_one_name(left: Size, right: Size, facts: Facts) -> bool:
    """Whether one formula is the other with a name swapped for one that was meant to differ: `h*h` and `w*w`."""
    ours, theirs = symbols_of(left), symbols_of(right)
    if len(ours | theirs) > _MAX_SWAPPED:
        return False
    for a, b in itertools.product(ours - theirs, theirs - ours):
        if _named_apart(a, b, facts):
            gap = substitute(left - right, lambda symbol: b if symbol is a else symbol)  # noqa: B023
            if _by_rounding(relax(gap)) is Answer.EQUAL:
                return True
    return False


def _by_rounding(relaxed: Relaxed) -> Answer | None:
    """An answer if only a constant and rounding separate two sizes."""
    if (constant := relaxed.constant) is None:
        return None
    low, high = relaxed.rounding
    return Answer.EQUAL if constant + low <= 0 <= constant + high else Answer.NEVER


def are_often_equal(left: Size, right: Size, facts: Facts) -> bool:
    """Whether two sizes are equal in a common special case: one is 1, both are settings, or they play one part."""
    a, b = cancel(facts.resolve(left), facts.resolve(right))
    if 1 in (a, b):
        return True
    if any(x.kind is Kind.GIVEN and _same_sort(x, y) for x in facts.aliases(a) for y in facts.aliases(b)):
        return True
    shapes = {facts.resolve_shape(shape) for shape in facts.shapes}  # `b tq d` and `b tk d`
    return any(
        a in shape and b not in shape and tuple(b if axis == a else axis for axis in shape) in shapes
        for shape in shapes
    )


def is_selection_apart(left: Size, right: Size, facts: Facts) -> bool:
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Selected) and one.kind is Kind.FREE and (names := symbols_of(other)):
            if all(name.kind in (Kind.GIVEN, Kind.DECLARED) for name in names):
                return facts.are_apart(one, other)
    return False


def _stood_apart(left: Size, right: Size, facts: Facts) -> bool:
    """Two unpackings must use two names even for one size, so only an array from outside tells those apart."""
    if not facts.are_apart(left, right):
        return False
    ours, theirs = ({s.unpacking for s in facts.aliases(each) if isinstance(s, Unpacked)} for each in (left, right))
    if not (ours and theirs and ours.isdisjoint(theirs)):
        return True
    return any(left in axes and right in axes for axes in map(facts.resolve_shape, facts.runs.values()))


def _is_choice_apart(left: Size, right: Size, facts: Facts) -> bool:
    """Whether some option of a choice was named apart from the other size, and none is that size."""
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Chosen) and one.kind is Kind.FREE and isinstance(other, Symbol):
            options = [facts.resolve(option) for option in one.options]
            return other not in options and any(_named_apart(option, other, facts) for option in options)
    return False


def cancel(left: Size, right: Size) -> tuple[Size, Size]:
    """The two sides without the terms and factors that they share."""
    gap = left - right
    if isinstance(gap, int):
        return left, right
    a = from_terms({monomial: factor for monomial, factor in gap.terms.items() if factor > 0})
    b = a - gap
    if a == 0 or b == 0:
        return a, b
    if not isinstance(left, int) and not isinstance(right, int):
        if (ratio := divide_exactly(left, right)) is not None:
            return ratio, 1
        if (ratio := divide_exactly(right, left)) is not None:
            return 1, ratio
    shared = common_factor(a, b)
    return divide_exactly(a, shared) or a, divide_exactly(b, shared) or b


def _by_sign(left: Size, right: Size, gap: Formula, relaxed: Relaxed) -> Answer | None:
    """An answer if one side is never smaller than the other."""
    low, high = _without_common_factor(relaxed).exact_range()
    if low < 0 < high:
        return None
    divisors = [atom.right for monomial in gap.terms for atom, _ in monomial if isinstance(atom, Opaque)]
    if all(atom in divisors for monomial in relaxed.exact for atom, _ in monomial):
        return None  # less than one multiple separates them, as in rounding up to whole batches
    givens = {symbol for symbol in gap.symbols if symbol.kind is Kind.GIVEN}
    against_constant = isinstance(left, int) or isinstance(right, int)
    if low == 0 or high == 0:  # they meet only where every symbol is 1
        return None if against_constant and givens else Answer.LUCK
    if relaxed.rounding != (0, 0):
        low, high = relaxed.exact_range()
        if low + relaxed.rounding[0] <= 0 <= high + relaxed.rounding[1]:
            return None if against_constant else Answer.LUCK
    # An int parameter may be 0 or negative, which can make `n + pad` equal to `n`.
    if givens - (symbols_of(left) & symbols_of(right)):
        return None if against_constant else Answer.LUCK
    return Answer.NEVER


def _without_common_factor(relaxed: Relaxed) -> Relaxed:
    powers = [dict(monomial) for monomial in relaxed.exact]
    atoms = sorted({atom for each in powers for atom in each}, key=lambda atom: atom.order)
    lowest = {atom: min(each.get(atom, 0) for each in powers) * (usual_range(atom)[0] > 0) for atom in atoms}

    def reduced(each: dict[Atom, int]) -> Monomial:
        return tuple((atom, count) for atom in atoms if (count := each.get(atom, 0) - lowest[atom]))

    return Relaxed({reduced(dict(monomial)): factor for monomial, factor in relaxed.exact.items()}, (0, 0))


def _named_apart(left: Size, right: Size, facts: Facts) -> bool:
    """Whether the author gave the two sizes two names of one sort."""
    if not symbols_of(left) or not symbols_of(right):
        return False
    return any(_same_sort(a, b) for a in facts.aliases(left) for b in facts.aliases(right))


def _same_sort(left: Symbol, right: Symbol) -> bool:
    if left.kind is Kind.GIVEN:
        return right.kind is Kind.GIVEN and left.owner is not None and left.owner == right.owner
    return left.kind is right.kind is Kind.DECLARED
