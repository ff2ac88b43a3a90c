"""What is known about sizes on one path through one function."""

from __future__ import annotations

from shapelsp.shapes.shape import Axis, Run, Shape, element_count, rank_of
from shapelsp.shapes.sizes import (
    Formula,
    Kind,
    Opaque,
    Size,
    Symbol,
    common_factor,
    divide_exactly,
    floordiv,
    from_terms,
    substitute,
    symbols_of,
    terms_of,
)
from shapelsp.shapes.trail import Trail

_MAX_RANK = 32


class Facts:
    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        self.ties: dict[Symbol, Size] = {}
        self.runs: dict[Run, Shape] = {}
        self.guessed: dict[Symbol, bool] = {}  # tied by a broadcast, which a size of 1 would also have satisfied
        # Differences that a test showed to be at least 0, so possibly 0. True for the room below an asserted limit.
        self.ordered: dict[Size, bool] = {}
        self.zeros: dict[Size, bool] = {}  # what is exactly 0, where no tie can say so: `d % heads`
        self.divisions: dict[Size, tuple[tuple[Size, Size], ...]] = {}  # a memo: those that each zero makes exact
        self.overreach: list[tuple[Size, Size]] = []  # sizes that were tied because their quotients are equal
        self.shapes: dict[Shape, None] = {}  # of every array so far, on any path: their axes are apart
        self.filled: dict[Size, bool] = {}  # the axes of the arrays on this path, which are taken not to be empty
        self.tables = (self.ties, self.runs, self.guessed, self.ordered, self.zeros, self.filled)

    def note_array(self, shape: Shape) -> None:
        self.shapes[shape] = None
        for axis in shape:
            if not isinstance(axis, int | Run) and axis not in self.filled:
                self.trail.set(self.filled, axis, True)

    def resolve(self, size: Size) -> Size:
        """The size with every tie applied."""
        if isinstance(size, int) or self.ties.keys().isdisjoint(size.symbols):
            return size
        if isinstance(size, Symbol):
            return self.resolve(self.ties[size])
        return substitute(size, lambda symbol: self.resolve(self.ties[symbol]) if symbol in self.ties else symbol)

    def settle(self, size: Size) -> Size:
        """The size with its free symbols filled in, which keeps the author's names."""
        if isinstance(size, int) or self.ties.keys().isdisjoint(size.symbols):
            return size
        if isinstance(size, Symbol):
            return self.settle(self.ties[size]) if size.kind is Kind.FREE else size
        return substitute(size, lambda s: self.settle(self.ties[s]) if s.kind is Kind.FREE and s in self.ties else s)

    def settle_shape(self, shape: Shape) -> Shape:
        if not self.ties and not self.runs:
            return shape
        result: list[Axis] = []
        for axis in shape:
            if not isinstance(axis, Run):
                result.append(self.settle(axis))
            elif axis in self.runs:
                result += self.settle_shape(self.runs[axis])
            else:
                result.append(axis)
        return tuple(result)

    def resolve_shape(self, shape: Shape) -> Shape:
        return tuple(axis if isinstance(axis, Run) else self.resolve(axis) for axis in self.settle_shape(shape))

    def named(self, size: Size) -> Size:
        """The size as the author would write it: a given that is tied to an axis name goes by that name."""

        def name(symbol: Symbol) -> Size:
            tied = self.ties.get(symbol)
            return name(tied) if symbol.kind is Kind.GIVEN and isinstance(tied, Symbol) else symbol

        return substitute(self.settle(size), name)

    def aliases(self, size: Size) -> list[Symbol]:
        """The symbols that stand for a resolved size."""
        found = [symbol for symbol in self.ties if self.resolve(symbol) == size]
        return [size, *found] if isinstance(size, Symbol) else found

    def are_apart(self, left: Size, right: Size) -> bool:
        """Whether two resolved sizes have been separate axes of one array."""
        return any(left in axes and right in axes for axes in map(self.resolve_shape, self.shapes))

    def is_guessed(self, size: Size) -> bool:
        return any(s in self.guessed or (s in self.ties and self.is_guessed(self.ties[s])) for s in symbols_of(size))

    def assume(self, left: Size, right: Size, *, guessed: bool = False) -> None:
        """Takes two sizes as equal from here on, by tying the symbol that yields most readily."""
        gap = self.resolve(left) - self.resolve(right)
        if isinstance(gap, int) or any(symbol.kind is Kind.VARYING for symbol in gap.symbols):
            return
        if len(gap.terms) > 1:
            gap = divide_exactly(gap, common_factor(gap)) or gap
        if isinstance(gap, Formula) and (solution := _solve(gap, symbols_of(self.resolve(right)))):
            symbol, size = solution
            if isinstance(run := symbol.owner, Run) and isinstance(size, int) and 0 <= size <= _MAX_RANK:
                self.assume_run(run, run.expanded(size))
                return
            self.trail.set(self.ties, symbol, size)
            if guessed:
                self.trail.set(self.guessed, symbol, True)
        elif dividends := _alike_quotients(gap):
            self.overreach.append(dividends)
            self.assume(*dividends, guessed=True)
        self.note_zero(gap)

    def note_zero(self, size: Size) -> None:
        if not isinstance(size := self.resolve(size), int):
            self.trail.set(self.zeros, size, True)

    def tie(self, symbol: Symbol, size: Size) -> None:
        """As `assume`, and quicker where the symbol is not tied yet."""
        if symbol in self.ties or symbol.owner.__class__ is Run:
            self.assume(size, symbol)
        elif symbol.kind is not Kind.VARYING and symbol not in symbols_of(self.resolve(size)):
            self.trail.set(self.ties, symbol, size)

    def assume_run(self, run: Run, shape: Shape) -> None:
        shape = self.settle_shape(shape)
        if run.kind is Kind.VARYING or run in self.runs or run in shape:
            return
        self.trail.set(self.runs, run, shape)
        for symbol, size in ((run.count, element_count(shape)), (run.length, rank_of(shape))):
            if symbol in self.ties or symbol in symbols_of(self.resolve(size)):
                continue
            self.trail.set(self.ties, symbol, size)


def _alike_quotients(gap: Size) -> tuple[Size, Size] | None:
    """`a` and `b` of `a//c - b//c`, which are then equal but for rounding."""
    match list(terms_of(gap).items()):
        case [(((Opaque(operator="//") as a, 1),), x), (((Opaque(operator="//") as b, 1),), y)]:
            return (a.left, b.left) if a.right == b.right and x == -y else None
    return None


def _solve(gap: Formula, preferred: frozenset[Symbol]) -> tuple[Symbol, Size] | None:
    """A symbol and the value that makes the gap zero. No symbol is tied to a formula that contains it."""
    options = []
    for monomial, factor in gap.terms.items():
        rest = gap - from_terms({monomial: factor})
        for atom, count in monomial:
            if not isinstance(atom, Symbol) or count > 1 or atom in symbols_of(rest):
                continue
            scale = from_terms({tuple(item for item in monomial if item[0] is not atom): abs(factor)})
            if atom in symbols_of(scale):
                continue
            dividend = -rest if factor > 0 else rest
            exact = divide_exactly(dividend, scale)
            if exact is None and isinstance(dividend, int):
                continue
            negative = any(coefficient < 0 for key, coefficient in terms_of(dividend).items() if key)
            rank = (atom.kind is not Kind.FREE, exact is None, negative, atom.kind, atom not in preferred, atom.order)
            options.append((rank, atom, floordiv(dividend, scale)))
    return min(options, key=lambda option: option[0])[1:] if options else None
