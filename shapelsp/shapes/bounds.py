"""How large and how small a size can be."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from shapelsp.shapes.sizes import Atom, Monomial, Opaque, Size, Symbol, inverse, multiply, terms_of

Bound: TypeAlias = int | Fraction | float  # a float only for infinity
Interval: TypeAlias = tuple[Bound, Bound]
Terms: TypeAlias = dict[Monomial, int | Fraction]  # an int where it can be, since fractions are slow
_ANYTHING: Interval = (-math.inf, math.inf)
_NEARLY_ONE = Fraction(10**9 - 1, 10**9)


def certain_range(size: Size) -> Interval:
    """Holds for every value of the symbols, empty axes and negative ints included."""
    return _range(size, lambda symbol: -math.inf if symbol.minimum is None else symbol.minimum)


def usual_range(size: Size) -> Interval:
    """Holds when every symbol is at least 1."""
    return _range(size, lambda _: 1)


class Relaxed(NamedTuple):
    """A size with its divisions taken as exact, and the range of what the rounding adds."""

    exact: Terms
    rounding: Interval

    @property
    def constant(self) -> int | Fraction | None:
        return None if any(self.exact) else self.exact.get((), 0)

    def exact_range(self) -> Interval:
        return _sum_range(self.exact, usual_range)


def relax(size: Size, is_exact: Callable[[Size, Size], bool] | None = None) -> Relaxed:
    """`is_exact` tells, by dividend and divisor, the divisions that are known to leave no remainder."""
    errors: dict[Atom, Interval] = {}
    named: dict[tuple[Size, Size], Symbol] = {}
    terms = _expand(size, errors, named)
    errors.update((error, (0, 0)) for division, error in named.items() if is_exact and is_exact(*division))
    rounded = {m: factor for m, factor in terms.items() if any(atom in errors for atom, _ in m)}
    exact = {m: factor for m, factor in terms.items() if m not in rounded}
    return Relaxed(exact, _sum_range(rounded, lambda atom: errors.get(atom) or usual_range(atom)))


def _expand(size: Size, errors: dict[Atom, Interval], named: dict[tuple[Size, Size], Symbol]) -> Terms:
    result: Terms = {}
    for monomial, factor in terms_of(size).items():
        term: Terms = {(): factor}
        for atom, count in monomial:
            for _ in range(count):
                term = _times(term, _expand_atom(atom, errors, named))
        for key, value in term.items():
            result[key] = result.get(key, 0) + value
    return {monomial: factor for monomial, factor in result.items() if factor}


def _expand_atom(atom: Atom, errors: dict[Atom, Interval], named: dict[tuple[Size, Size], Symbol]) -> Terms:
    """`a // b` is `a/b - e` and `a % b` is `b*e`, for some e in [0, 1)."""
    if isinstance(atom, Opaque) and atom.is_infix and usual_range(atom.right)[0] >= 0:
        divisor = _expand(atom.right, errors, named)
        if len(terms_of(atom.right)) == 1 and len(divisor) > 1:
            # A divisor that was itself rounded (`d // (d // h)`) is taken as exact.
            divisor = {m: f for m, f in divisor.items() if not any(factor in errors for factor, _ in m)}
        if len(divisor) == 1:
            ((monomial, factor),) = divisor.items()
            error, share = named.setdefault((atom.left, atom.right), Symbol("error")), _reciprocal(factor)
            errors[error] = (0, 1 - share if not monomial else _NEARLY_ONE)
            if atom.operator == "%":
                return _times(divisor, {((error, 1),): 1})
            quotient = _times(_expand(atom.left, errors, named), {inverse(monomial): share})
            return {**quotient, ((error, 1),): -1}
    return {((atom, 1),): 1}


def _reciprocal(number: Bound) -> int | Fraction:
    return 1 if number == 1 else 1 / Fraction(number)


def _times(left: Terms, right: Terms) -> Terms:
    if left == {(): 1}:
        return right
    result: Terms = {}
    for a, x in left.items():
        for b, y in right.items():
            monomial = multiply(a, b)
            result[monomial] = result.get(monomial, 0) + x * y
    return result


def _range(size: Size, lowest: Callable[[Symbol], Bound]) -> Interval:
    if isinstance(size, int):
        return size, size
    if isinstance(size, Symbol):
        return lowest(size), math.inf
    if not isinstance(size, Opaque):
        return _sum_range(size.terms, lambda atom: _range(atom, lowest))
    (a, b), (c, d) = _range(size.left, lowest), _range(size.right, lowest)
    if size.operator == "min":
        return min(a, c), min(b, d)
    if size.operator == "max":
        return max(a, c), max(b, d)
    if c < 0:
        return _ANYTHING
    if size.operator == "%":
        return 0, max(d - 1, 0)
    if a < 0:
        return _ANYTHING
    return (0 if d in (0, math.inf) else a // d), (b if b == math.inf else b // max(c, 1))


def _sum_range(terms: Mapping[Monomial, int | Fraction], range_of: Callable[[Atom], Interval]) -> Interval:
    low: Bound = 0
    high: Bound = 0
    for monomial, factor in terms.items():
        term: Interval = (factor, factor)
        for atom, count in monomial:
            span = range_of(atom)
            if count < 0:
                span = (0, _reciprocal(span[0])) if span[0] > 0 else (0, math.inf)
            for _ in range(abs(count)):
                corners = [x * y if x and y else 0 for x in term for y in span]
                term = min(corners), max(corners)
        low, high = low + term[0], high + term[1]
    return low, high
