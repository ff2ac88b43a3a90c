"""Shapes: sequences of sizes and of runs of unknown length."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias, TypeGuard

from shapelsp.shapes.causes import Cause
from shapelsp.shapes.sizes import Kind, Size, Symbol, product, symbols_of


class Run:
    """Any number of axes: `*batch` if it is declared, else `...`, which takes whatever it meets."""

    __slots__ = ("_expansions", "broadcasts", "count", "length", "name")

    def __init__(
        self, name: str | None = None, kind: Kind = Kind.FREE, *, origin: object = None, cause: Cause | None = None
    ) -> None:
        self.name = name
        self._expansions: dict[int, Sizes] = {}
        self.broadcasts = False  # declared only as `*#name`, so each array may have its own part of it
        # Whatever a run is (its kind, origin and cause) is kept in the symbol for its number of elements.
        self.count = Symbol(f"prod({name or '...'})", kind, origin=origin, cause=cause, minimum=0)
        self.length = Symbol(f"len({name or '...'})", owner=self, minimum=0)

    def expanded(self, rank: int) -> Sizes:
        """Stand-ins for the axes of the run, if it has this many."""
        count = self.count
        made = tuple(
            Symbol(
                f"{self.name}{i}" if self.name else "_", self.kind, origin=count.origin, cause=count.cause, minimum=0
            )
            for i in range(rank)
        )
        return self._expansions.setdefault(rank, made) if self.kind is Kind.DECLARED else made

    @property
    def kind(self) -> Kind:
        return self.count.kind

    def __repr__(self) -> str:
        return "..." if self.name is None else f"*{self.name}"


Axis: TypeAlias = Size | Run
Shape: TypeAlias = tuple[Axis, ...]
Sizes: TypeAlias = tuple[Size, ...]


def is_ranked(shape: Shape) -> TypeGuard[Sizes]:
    return not any(isinstance(axis, Run) for axis in shape)


def runs_of(shape: Shape) -> list[Run]:
    return [axis for axis in shape if isinstance(axis, Run)]


def fixed_rank(shape: Shape) -> int:
    """The number of axes outside runs."""
    return sum(not isinstance(axis, Run) for axis in shape)


def rank_of(shape: Shape) -> Size:
    result: Size = fixed_rank(shape)
    for run in runs_of(shape):
        result += run.length
    return result


def element_count(shape: Iterable[Axis]) -> Size:
    return product(axis.count if isinstance(axis, Run) else axis for axis in shape)


def lost(cause: Cause, origin: object = None) -> Shape:
    """A shape of which nothing is known."""
    return (Run(cause=cause, origin=origin),)


def spell(shape: Shape) -> str:
    return " ".join(map(str, shape))


def symbols_in(shape: Shape) -> list[Symbol]:
    return [s for axis in shape if not isinstance(axis, Run) for s in sorted(symbols_of(axis), key=lambda s: s.order)]
