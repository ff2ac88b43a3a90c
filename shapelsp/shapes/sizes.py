"""Sizes: integers, or polynomials in normal form over symbols, with `//`, `%`, `min` and `max` as opaque factors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TypeAlias

from shapelsp.shapes.causes import Cause, Why

_MAX_TERMS = 24
_MAX_TEXT = 160
_MAX_BITS = 128
_serials = itertools.count()
_NO_SYMBOLS: frozenset[Symbol] = frozenset()


class Kind(IntEnum):
    """Where a symbol comes from, in the order in which symbols yield when two sizes must be equal."""

    FREE = 0  # takes whatever it meets
    GIVEN = 1  # an int parameter or config field: tied to the first size that it must equal
    DECLARED = 2  # an axis name in a parameter's annotation: stands for any size
    VARYING = 3  # differs between the passes of a loop, so nothing is concluded about it


class Formula:
    """A size that is not a constant. `==` is structural: `compare` answers whether two sizes can differ."""

    __slots__ = ("_hash", "symbols", "terms")
    terms: dict[Monomial, int]
    symbols: frozenset[Symbol]
    _hash: int

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash = 0
        self.symbols = _NO_SYMBOLS.union(*[atom.symbols for monomial in terms for atom, _ in monomial])

    def __hash__(self) -> int:
        self._hash = self._hash or hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return type(other) is Formula and self.terms == other.terms

    def __add__(self, other: Size) -> Size:
        if other == 0:
            return self
        terms = dict(self.terms)
        for monomial, factor in terms_of(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return from_terms(terms)

    def __mul__(self, other: Size) -> Size:
        if other == 1:
            return self
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in terms_of(other).items():
                monomial = multiply(left, right)
                if (a * b).bit_length() > _MAX_BITS or any(count > _MAX_TERMS for _, count in monomial):
                    return _too_large()
                terms[monomial] = terms.get(monomial, 0) + a * b
        return from_terms(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return from_terms({monomial: -factor for monomial, factor in self.terms.items()})

    def __sub__(self, other: Size) -> Size:
        terms = dict(self.terms)
        for monomial, factor in terms_of(other).items():
            terms[monomial] = terms.get(monomial, 0) - factor
        return from_terms(terms)

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return floordiv(other, self)

    def __mod__(self, other: Size) -> Size:
        return mod(self, other)

    def __rmod__(self, other: Size) -> Size:
        return mod(other, self)

    def __repr__(self) -> str:
        ordered = sorted(self.terms.items(), key=lambda term: (not term[0], term[1] < 0, _monomial_order(term[0])))
        text = ""
        for monomial, factor in ordered:
            alone = len(monomial) == 1 and monomial[0][1] == 1 and abs(factor) == 1 and (factor > 0 or bool(text))
            parts = [
                f"({atom})" if isinstance(atom, Opaque) and atom.is_infix and not alone else str(atom)
                for atom, power in monomial
                for _ in range(power)
            ]
            if abs(factor) != 1 or not parts:
                parts.insert(0, str(abs(factor)))
            text += ("-" if factor < 0 else "+" if text else "") + "*".join(parts)
        return text


class Atom(Formula):
    """A factor of a polynomial, which is also the polynomial made of that factor alone."""

    __slots__ = ("order",)
    order: tuple[str, int]


class Symbol(Atom):
    """One unknown integer. Identified by origin, never by spelling."""

    __slots__ = ("cause", "kind", "minimum", "name", "origin", "owner")

    def __init__(
        self,
        name: str = "_",
        kind: Kind = Kind.FREE,
        *,
        origin: object = None,
        owner: object = None,
        cause: Cause | None = None,
        minimum: int | None = None,
    ) -> None:
        self.name = name
        self.kind = kind
        self.origin = origin
        self.owner = owner  # givens with one owner were named apart by one author, so they are meant to differ
        self.cause = cause  # why the analysis lost this size, if it did
        self.minimum = minimum  # what holds for certain; comparisons assume 1 besides
        self.order = (name, next(_serials))
        self.terms = {((self, 1),): 1}
        self.symbols = frozenset((self,))
        if kind is Kind.FREE and _born[-1] is not None:
            _born[-1].append(self)

    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __repr__(self) -> str:
        return self.name


class Opaque(Atom):
    __slots__ = ("left", "operator", "right")

    def __init__(self, operator: str, left: Size, right: Size) -> None:
        self.operator, self.left, self.right = operator, left, right
        self._hash = hash((operator, left, right))
        self.symbols = symbols_of(left) | symbols_of(right)
        text = f"{_operand(left)}{operator}{_operand(right)}" if self.is_infix else f"{operator}({left},{right})"
        self.order = (text, sum(symbol.order[1] for symbol in self.symbols))
        self.terms = {((self, 1),): 1}

    @property
    def is_infix(self) -> bool:
        return self.operator in ("//", "%")

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is Opaque
            and self.operator == other.operator
            and self.left == other.left
            and self.right == other.right
        )

    def __repr__(self) -> str:
        return self.order[0]


Size: TypeAlias = int | Formula
Monomial: TypeAlias = tuple[tuple[Atom, int], ...]

_born: list[list[Symbol] | None] = [None]


@contextmanager
def loop_pass(*, varying: bool = True) -> Iterator[None]:
    """Free symbols made inside stand for many passes of a loop once it ends. `varying=False` shields from that."""
    born: list[Symbol] = []
    _born.append(born if varying else None)
    try:
        yield
    finally:
        _born.pop()
        for symbol in born:
            symbol.kind = Kind.VARYING


def fresh(cause: Cause | None = None) -> Symbol:
    """A size that depends on data (no cause), or that the analysis lost."""
    return Symbol(cause=cause, minimum=0)


class Selected(Symbol):
    """How many elements of a mask are true. It is free, but apart from the axes that it has stood beside."""

    __slots__ = ()


class Unpacked(Symbol):
    """An axis that the code names by unpacking a shape. It is a given that clashes only with what it is apart from."""

    __slots__ = ("unpacking",)

    def __init__(self, name: str, origin: object, unpacking: object) -> None:
        super().__init__(name, Kind.GIVEN, origin=origin)
        self.unpacking = unpacking  # the same for the names of one run of a statement


class Chosen(Symbol):
    """One of several givens, as in `hidden or cfg.hidden`. It is free, but may clash where they would."""

    __slots__ = ("options",)

    def __init__(self, options: tuple[Symbol, ...], cause: Cause) -> None:
        super().__init__(f"either({','.join(map(str, options))})", cause=cause)
        self.options = options


def terms_of(size: Size) -> dict[Monomial, int]:
    return size.terms if isinstance(size, Formula) else {(): size} if size else {}


def symbols_of(size: Size) -> frozenset[Symbol]:
    return size.symbols if isinstance(size, Formula) else _NO_SYMBOLS


def from_terms(terms: dict[Monomial, int]) -> Size:
    if 0 in terms.values():
        terms = {monomial: factor for monomial, factor in terms.items() if factor}
    if not terms:
        return 0
    if len(terms) == 1:
        ((monomial, factor),) = terms.items()
        if not monomial:
            return factor
        if factor == 1 and len(monomial) == 1 and monomial[0][1] == 1:
            return monomial[0][0]
    return Formula(terms) if len(terms) <= _MAX_TERMS else _too_large()


def multiply(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    powers = dict(left)
    for atom, power in right:
        powers[atom] = powers.get(atom, 0) + power
    return tuple(sorted((item for item in powers.items() if item[1]), key=lambda item: item[0].order))


def inverse(monomial: Monomial) -> Monomial:
    return tuple((atom, -power) for atom, power in monomial)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def total(sizes: Iterable[Size]) -> Size:
    result: Size = 0
    for size in sizes:
        result = result + size
    return result


def power(base: Size, exponent: Size) -> Size:
    if not isinstance(exponent, int) or exponent < 0:
        return Symbol(cause=Why.ARITHMETIC("a power with an unknown exponent"))
    if isinstance(base, int):
        return base**exponent if abs(base) < 2 or base.bit_length() * exponent <= 2 * _MAX_BITS else _too_large()
    return product([base] * exponent) if exponent <= _MAX_TERMS else _too_large()


def common_factor(*sizes: Size) -> Size:
    """The largest single term that divides every term of every size."""
    terms = [term for size in sizes for term in terms_of(size).items()]
    if not terms:
        return 1
    shared = dict(terms[0][0])
    for monomial, _ in terms[1:]:
        powers = dict(monomial)
        shared = {atom: min(count, powers[atom]) for atom, count in shared.items() if atom in powers}
    return from_terms({tuple(shared.items()): math.gcd(*(factor for _, factor in terms))})


def divide_exactly(dividend: Size, divisor: Size) -> Size | None:
    """The quotient if it is a polynomial with integer coefficients."""
    if not terms_of(divisor):
        return None
    if isinstance(divisor, int):
        terms = terms_of(dividend)
        is_exact = not any(factor % divisor for factor in terms.values())
        return from_terms({monomial: factor // divisor for monomial, factor in terms.items()}) if is_exact else None
    if dividend != 0 and not divisor.symbols <= symbols_of(dividend):
        return None
    if len(divisor.terms) == 1:  # as nearly all are
        ((single, scale),) = divisor.terms.items()
        parts = [(multiply(monomial, inverse(single)), factor) for monomial, factor in terms_of(dividend).items()]
        is_exact = not any(factor % scale or any(count < 0 for _, count in rest) for rest, factor in parts)
        return from_terms({rest: factor // scale for rest, factor in parts}) if is_exact else None
    atoms = sorted({a for size in (dividend, divisor) for m in terms_of(size) for a, _ in m}, key=lambda a: a.order)

    def leading(size: Size) -> tuple[Monomial, int]:
        return max(terms_of(size).items(), key=lambda term: [dict(term[0]).get(atom, 0) for atom in atoms])

    head, head_factor = leading(divisor)
    quotient: Size = 0
    for _ in range(_MAX_TERMS + 1):
        if dividend == 0:
            return quotient
        monomial, factor = leading(dividend)
        rest = multiply(monomial, inverse(head))
        if factor % head_factor or any(count < 0 for _, count in rest):
            return None
        step = from_terms({rest: factor // head_factor})
        quotient, dividend = quotient + step, dividend - step * divisor
    return None


def floordiv(dividend: Size, divisor: Size) -> Size:
    if divisor == 0:
        return Symbol(cause=Why.ARITHMETIC("a division by zero"))
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor
    if (exact := divide_exactly(dividend, divisor)) is not None:
        return exact
    if isinstance(divisor, int) and divisor < 0:
        return floordiv(-dividend, -divisor)
    whole: Size = 0
    if len(terms_of(divisor)) == 1:
        for monomial, factor in terms_of(dividend).items():
            term = from_terms({monomial: factor})
            both_constant = isinstance(term, int) and isinstance(divisor, int)
            whole += term // divisor if both_constant else divide_exactly(term, divisor) or 0
        dividend -= whole * divisor
    shared = common_factor(dividend, divisor)
    dividend, divisor = divide_exactly(dividend, shared) or 0, divide_exactly(divisor, shared) or 1
    if isinstance(dividend, int) and isinstance(divisor, int):
        return whole + dividend // divisor
    offset = terms_of(dividend).get((), 0)
    inner = dividend - offset
    if isinstance(inner, Opaque) and inner.operator == "//" and isinstance(divisor, int):
        return whole + floordiv(inner.left + offset * inner.right, inner.right * divisor)
    return whole + _opaque("//", dividend, divisor)


def ceildiv(dividend: Size, divisor: Size) -> Size:
    """For a positive divisor."""
    exact = divide_exactly(dividend, divisor)
    return floordiv(dividend + divisor - 1, divisor) if exact is None else exact


def mod(dividend: Size, divisor: Size) -> Size:
    if divisor == 0:
        return Symbol(cause=Why.ARITHMETIC("a division by zero"))
    if isinstance(divisor, int):
        dividend = from_terms({monomial: factor % divisor for monomial, factor in terms_of(dividend).items()})
        if isinstance(dividend, int):
            return dividend
    return 0 if divide_exactly(dividend, divisor) is not None else _opaque("%", dividend, divisor)


def minimum(left: Size, right: Size) -> Size:
    if isinstance(gap := left - right, int):
        return left if gap <= 0 else right
    return _opaque("min", *sorted((left, right), key=str))


def maximum(left: Size, right: Size) -> Size:
    if isinstance(gap := left - right, int):
        return left if gap >= 0 else right
    return _opaque("max", *sorted((left, right), key=str))


def substitute(size: Size, replacement: Callable[[Symbol], Size]) -> Size:
    if isinstance(size, int):
        return size
    if isinstance(size, Symbol):
        return replacement(size)
    if isinstance(size, Opaque):
        left, right = substitute(size.left, replacement), substitute(size.right, replacement)
        return size if left is size.left and right is size.right else _OPERATORS[size.operator](left, right)
    result: Size = 0
    for monomial, factor in size.terms.items():
        term: Size = factor
        for atom, count in monomial:
            part = substitute(atom, replacement)
            term = term * (part if count == 1 else power(part, count))
        result = result + term
    return result


_OPERATORS: dict[str, Callable[[Size, Size], Size]] = {"//": floordiv, "%": mod, "min": minimum, "max": maximum}


def _opaque(operator: str, left: Size, right: Size) -> Size:
    atom = Opaque(operator, left, right)
    return atom if len(atom.order[0]) <= _MAX_TEXT else _too_large()


def _too_large() -> Symbol:
    return Symbol(cause=Why.ARITHMETIC("a size formula grew too large"))


def _operand(size: Size) -> str:
    return str(size) if isinstance(size, Symbol) or (isinstance(size, int) and size >= 0) else f"({size})"


def _monomial_order(monomial: Monomial) -> list[tuple[str, int]]:
    return [(atom.order[0], -count) for atom, count in monomial]
