"""What holds for every size that the facts allow. `compare` is lenient, since it decides findings; this decides proofs.

The one thing taken for granted is that no axis is empty.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from shapelsp.shapes.bounds import certain_range, relax, usual_range
from shapelsp.shapes.facts import Facts
from shapelsp.shapes.sizes import (
    Formula,
    Kind,
    Opaque,
    Size,
    Symbol,
    common_factor,
    divide_exactly,
    substitute,
    terms_of,
)

_MAX_POINTS = 1500
_ANY_SIZE = 10_007  # one point is enough to refute, and far quicker than a proof
_MAX_STEPS = 2  # known inequalities that are chained


def is_zero(size: Size, facts: Facts) -> bool:
    size = facts.resolve(size)
    if isinstance(size, int):
        return size == 0
    zeros = [zero for zero in map(facts.resolve, facts.zeros) if not isinstance(zero, int)]
    if all(size.symbols.isdisjoint(zero.symbols) for zero in zeros) and substitute(size, lambda _: _ANY_SIZE) != 0:
        return False
    if any(divide_exactly(size, zero) is not None for zero in zeros):
        return True
    facts.divisions.update({zero: _exact_divisions(zero) for zero in zeros if zero not in facts.divisions})
    known = [division for zero in zeros for division in facts.divisions[zero]]

    def is_exact(dividend: Size, divisor: Size) -> bool:
        return any(None not in (divide_exactly(dividend, a), divide_exactly(b, divisor)) for a, b in known)

    relaxed = relax(size, is_exact)
    if relaxed.constant == 0 and relaxed.rounding == (0, 0):
        return True
    points = _sampled(size, zeros)
    return bool(points) and all(value == 0 for value in points.values())


def is_natural(size: Size, facts: Facts, steps: int = _MAX_STEPS) -> bool:
    """Whether it is at least 0."""
    size = facts.resolve(size)
    if certain_range(size)[0] >= 0:
        return True
    if isinstance(size, int):
        return False
    if all(_is_positive(symbol, facts) for symbol in size.symbols):
        relaxed = relax(size)
        if max(usual_range(size)[0], relaxed.exact_range()[0] + relaxed.rounding[0]) > -1:
            return True
    smaller = [*(size - facts.resolve(known) for known in facts.ordered), *_without_extremes(size)]
    return steps > 0 and any(is_natural(each, facts, steps - 1) for each in smaller)


def rounding_condition(gap: Size) -> str | None:
    """In words, when a difference that is only rounding vanishes."""
    if isinstance(gap, int):
        return None
    points = _sampled(gap, []) if len(gap.symbols) == 1 else {}
    holding = {at for (at,), value in points.items() if value == 0}
    if holding and holding == {at for (at,) in points if at % 2}:
        return f"`{min(gap.symbols, key=str)}` is odd"
    if holding and min(holding) > 1 and holding == {at for (at,) in points if at % min(holding) == 0}:
        return _multiple(min(gap.symbols, key=str), min(holding))
    divisions = dict.fromkeys(_multiple(atom.left, atom.right) for atom in _opaque_in(gap) if atom.is_infix)
    return " and ".join(divisions) if divisions and relax(gap).constant == 0 else None


def _multiple(dividend: Size, divisor: Size) -> str:
    return f"`{dividend}` is even" if divisor == 2 else f"`{dividend}` is a multiple of `{divisor}`"


def _opaque_in(size: Size) -> Iterator[Opaque]:
    for atom in dict.fromkeys(atom for monomial in terms_of(size) for atom, _ in monomial):
        if isinstance(atom, Opaque):
            yield from (*_opaque_in(atom.left), *_opaque_in(atom.right), atom)


def _exact_divisions(zero: Size) -> tuple[tuple[Size, Size], ...]:
    found, reduced = [], divide_exactly(zero, common_factor(zero))
    for atom in _opaque_in(zero):
        remainder = atom if atom.operator == "%" else atom.left - atom.right * atom
        if atom.is_infix and (zero if zero == atom else reduced) in (remainder, -remainder):
            found.append((atom.left, atom.right))
    return tuple(found)


def _sampled(size: Formula, zeros: list[Formula]) -> dict[tuple[int, ...], Size]:
    """Its values at enough points to tell whether it is always 0, if it rounds only by constants.

    On each residue class it is then a polynomial, which is 0 everywhere if it is at more points than its degree.
    """
    limits = [
        zero for zero in zeros if zero.symbols <= size.symbols and _period(zero) and relax(zero).constant is not None
    ]
    period = _period(size) and math.lcm(*map(_period, (size, *limits)))
    degree = max(sum(count for _, count in monomial) for monomial in size.terms)
    symbols = sorted(size.symbols, key=lambda symbol: symbol.order)
    if period < 2 or (period * (degree + 1)) ** len(symbols) > _MAX_POINTS:
        return {}
    values = {}
    for point in itertools.product(range(1, period * (degree + 1) + 1), repeat=len(symbols)):
        at = dict(zip(symbols, point)).__getitem__
        if all(substitute(limit, at) == 0 for limit in limits):
            values[point] = substitute(size, at)
    return values


def _period(size: Size) -> int:
    """0 if it has none."""
    period = 1
    for atom in (atom for monomial in terms_of(size) for atom, _ in monomial if isinstance(atom, Opaque)):
        is_linear = all(sum(count for _, count in monomial) <= 1 for monomial in terms_of(atom.left))
        divisor = atom.right if atom.is_infix and is_linear and isinstance(atom.right, int) else 0
        period = math.lcm(period, divisor * _period(atom.left))
    return period


def _is_positive(symbol: Symbol, facts: Facts) -> bool:
    """An int parameter may be 0 or negative, unless it is a factor of an array's axis on this path."""
    if symbol.kind is not Kind.GIVEN:
        return symbol.kind is Kind.DECLARED
    axes = map(facts.resolve, facts.filled)
    return any(
        len(terms := terms_of(axis)) == 1 and symbol in dict(*terms) and min(terms.values()) > 0 for axis in axes
    )


def _without_extremes(size: Formula) -> Iterator[Size]:
    """Sizes that are no larger: with a `min` that is subtracted, or a `max` that is added, replaced by one operand."""
    for monomial, factor in size.terms.items():
        match monomial:
            case ((Opaque() as atom, 1),) if atom.operator == ("min" if factor < 0 else "max"):
                yield from (size + factor * (operand - atom) for operand in (atom.left, atom.right))
