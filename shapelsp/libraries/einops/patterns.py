"""The grammar of einops patterns. Every part keeps its offsets, so that a finding can underline it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

ELLIPSIS = "..."
_TOKEN = re.compile(r"(?:\w|…|\.\.\.)+|[^ ]", re.DOTALL)
_MAX_DIGITS = 30


class PatternError(Exception):
    def __init__(self, message: str, start: int, end: int) -> None:
        super().__init__(message)
        self.start, self.end = start, end


class Name(NamedTuple):
    """An axis name, a number, or an ellipsis."""

    text: str
    start: int
    end: int

    @property
    def number(self) -> int | None:
        return int(self.text[:_MAX_DIGITS]) if self.text.isdecimal() else None

    @property
    def is_run(self) -> bool:
        return self.text.endswith(ELLIPSIS)

    def error(self, complaint: str) -> PatternError:
        return PatternError(f"`{self.text}` {complaint}", self.start, self.end)


class Group(NamedTuple):
    """What stands for one axis of an array, or for a run of them."""

    names: tuple[Name, ...]
    start: int
    end: int
    parenthesised: bool = False

    @property
    def is_run(self) -> bool:
        return not self.parenthesised and self.names[0].is_run


Side: TypeAlias = tuple[Group, ...]


def names_of(*sides: Side) -> Iterator[Name]:
    """The named axes and ellipses, without numbers."""
    return (name for side in sides for group in side for name in group.names if name.number is None)


@lru_cache(maxsize=2048)
def parse_transformation(pattern: str, operation: str) -> tuple[Side, Side]:
    """The two sides of a pattern for "rearrange", "repeat" or "reduce"."""
    left, right = parse_sides(pattern)
    if operation != "reduce":
        _require_among(left, right, "is on the left side but not on the right")
    added = tuple(_only_runs(right)) if operation == "repeat" else right
    _require_among(added, left, "is on the right side but not on the left")
    for group in {"rearrange": left + right, "repeat": left, "reduce": right}[operation]:
        for name in group.names:
            if name.number not in (None, 1):
                raise name.error(f"would be on one side only; `{operation}` needs a name for this axis")
    return left, right


def parse_sides(pattern: str) -> tuple[Side, Side]:
    arrow = _arrow(pattern)
    left, right = parse_side(pattern, 0, arrow), parse_side(pattern, arrow + 2, len(pattern))
    for name in names_of(tuple(group for group in left if group.parenthesised)):
        if name.is_run:
            raise name.error("cannot be in parentheses on the left side")
    return left, right


def told_apart(side: Side) -> Side:
    """Gives each `_` a name of its own."""
    return tuple(
        group._replace(names=tuple(n._replace(text=f"_{n.start}") if n.text == "_" else n for n in group.names))
        for group in side
    )


def check_given(left: Side, right: Side, given: Collection[str]) -> None:
    """Requires the sizes passed by keyword to settle every axis."""
    known = {name.text for name in names_of(left)}
    for name in names_of(right):
        if name.text not in known and name.text not in given:
            raise name.error(f"is a new axis, so its size must be passed as `{name.text}=...`")
    for group in left:
        if len(missing := [name.text for name in names_of((group,)) if name.text not in given]) > 1:
            listed = " and ".join(f"`{text}`" for text in missing)
            raise PatternError(f"the sizes of {listed} cannot be inferred; pass all but one", group.start, group.end)


@lru_cache(maxsize=2048)
def parse_einsum(pattern: str) -> tuple[tuple[Side, ...], Side]:
    arrow = _arrow(pattern)
    commas = [-1, *(at for at, char in enumerate(pattern[:arrow]) if char == ","), arrow]
    inputs = tuple(
        parse_side(pattern, start + 1, end, underscore=True, repeats=True) for start, end in pairwise(commas)
    )
    output = parse_side(pattern, arrow + 2, len(pattern), underscore=True)
    for group in (group for side in (*inputs, output) for group in side):
        kept = [name for name in group.names if name.number != 1]
        if len(kept) != 1 or kept[0].number is not None:
            raise PatternError("`einsum` takes only single named axes", group.start, group.end)
    named = tuple(group for group in output if not group.is_run)
    _require_among(named, sum(inputs, ()), "is in the output but in no input")
    return inputs, output


def parse_packing(pattern: str) -> tuple[int, int]:
    """How many axes stand before and after the `*`."""
    names = [Name(match[0], *match.span()) for match in re.finditer(r"\S+", pattern)]
    _require_distinct(names)
    for name in names:
        if name.text != "*":
            _check_name(name, underscore=False)
    texts = [name.text for name in names]
    if "*" not in texts:
        raise PatternError("the pattern needs a `*`", 0, len(pattern))
    return texts.index("*"), len(texts) - texts.index("*") - 1


def parse_side(pattern: str, start: int, end: int, *, underscore: bool = False, repeats: bool = False) -> Side:
    groups: list[Group] = []
    opened: Name | None = None
    inside: list[Name] = []
    for match in _TOKEN.finditer(pattern, start, end):
        token = Name(match[0].replace("…", ELLIPSIS), *match.span())
        if token.text == "(":
            if opened is not None:
                raise PatternError("parentheses cannot be nested", token.start, token.end)
            opened, inside = token, []
        elif token.text == ")":
            if opened is None:
                raise token.error("closes nothing")
            groups.append(Group(tuple(inside), opened.start, token.end, parenthesised=True))
            opened = None
        else:
            if token.number == 0:
                raise token.error("is not a size")
            if token.number is None and token.text != ELLIPSIS:
                _check_name(token, underscore=underscore)
            if opened is None:
                groups.append(Group((token,), token.start, token.end))
            else:
                inside.append(token)
    if opened is not None:
        raise opened.error("is never closed")
    names = names_of(tuple(groups))
    _require_distinct(name for name in names if name.is_run or not (repeats or name.text == "_"))
    return tuple(groups)


def _arrow(pattern: str) -> int:
    first = pattern.find("->")
    if first < 0:
        raise PatternError("the pattern needs a `->`", 0, len(pattern))
    if (second := pattern.find("->", first + 2)) >= 0:
        raise PatternError("the pattern has a second `->`", second, second + 2)
    return first


def _check_name(name: Name, *, underscore: bool) -> None:
    if not name.text.isidentifier():
        raise name.error("is not an axis name")
    if "_" in (name.text[0], name.text[-1]) and not (underscore and name.text == "_"):
        raise name.error("is not an axis name: one cannot start or end with an underscore")


def _require_distinct(names: Iterable[Name]) -> None:
    seen = set()
    for name in names:
        if name.text in seen:
            raise name.error("appears twice")
        seen.add(name.text)


def _require_among(side: Side, other: Side, complaint: str) -> None:
    known = {name.text for name in names_of(other)}
    for name in names_of(side):
        if name.text not in known:
            raise name.error(complaint)


def _only_runs(side: Side) -> Iterator[Group]:
    return (group._replace(names=(name,)) for group in side for name in group.names if name.is_run)
