"""What one call took and gave, in a form that outlives its run."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import Array, Const, Either, List, Tuple, Unknown, Value, element_of, exact, number_kind
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Axis, Run, Shape, runs_of
from shapelsp.shapes.sizes import Chosen, Kind, Symbol, symbols_of

RETURN = "return"
UNKNOWN, OTHER, NONE, LIST = "unknown", "other", "None", "list"
RANK = "rank"  # in a path, before the rank of one alternative of a result
PLAIN = (NONE, "bool", "int", "float", "str")
_MAX_DEPTH, _MAX_ITEMS = 2, 8

# A parameter's name or `RETURN`, then for each container on the way its kind and an index.
Path: TypeAlias = tuple[str | int, ...]


class SeenArray(NamedTuple):
    library: str
    dtype: DType
    shape: Shape  # with at most one run, which has a name
    resolved: Shape  # with every tie applied
    stretched: tuple[bool, ...]  # for each axis, whether only a broadcast tied it


Leaf: TypeAlias = SeenArray | str  # the second for a kind: one of those above, or `tuple_kind`


class Origin(Enum):
    CALL = auto()  # one that an entry point makes
    TRIAL = auto()  # the same again, on sizes that stand for any
    INNER = auto()  # one that is made during a trial, perhaps on a path that no real call takes


@dataclass(eq=False)
class Sample:
    origin: Origin
    entry: int  # which run it is from
    site: ast.AST
    outline: Hashable = None  # the same for calls that differ only in sizes
    parts: dict[Path, list[Leaf]] = field(default_factory=dict)  # the alternatives at each place
    is_generic: bool = False  # a trial that took no number from the real call
    declared: dict[Axis, str] = field(default_factory=dict)  # by the function's own annotations
    names: dict[Axis, str] = field(default_factory=dict)  # of its int variables, or of its constructor's parameters
    aliases: dict[Axis, list[Symbol]] = field(default_factory=dict)  # the settings that are tied to a size
    inner_names: dict[Axis, str] = field(default_factory=dict)  # of the int variables of its callees

    def arrays(self, path: Path) -> list[SeenArray]:
        return [leaf for leaf in self.parts.get(path, ()) if isinstance(leaf, SeenArray)]

    def leaves(self, slot: str) -> Iterator[Leaf]:
        return (leaf for path, leaves in self.parts.items() if path[0] == slot for leaf in leaves)

    def knows(self, slot: str) -> bool:
        return (slot,) in self.parts and UNKNOWN not in self.leaves(slot)

    def add(self, call: Call, path: Path, value: Value) -> None:
        value = call.narrowed(value)
        if isinstance(value, Either):
            self.add(call, path, value.yes)
            self.add(call, path, value.no)
            return
        leaf = _leaf(call, value, len(path) // 2)
        if leaf not in (leaves := self.parts.setdefault(path, [])):
            leaves.append(leaf)
        if isinstance(value, Tuple | List) and isinstance(leaf, str) and leaf != OTHER:
            for at, item in enumerate(value.items):
                self.add(call, (*path, leaf, 0 if leaf == LIST else at), element_of(item))


def tuple_kind(length: int) -> str:
    return f"tuple {length}"


def item_paths(path: Path, kind: str) -> list[Path]:
    count = 1 if kind == LIST else int(kind.removeprefix("tuple ")) if kind.startswith("tuple ") else 0
    return [(*path, kind, at) for at in range(count)]


def is_lost(axis: Axis) -> bool:
    """Whether the analysis gave up on a size. One that depends on data or on a branch is known to be any."""
    symbols = () if isinstance(axis, Run) else symbols_of(axis)
    return any(
        each.cause is not None and each.cause.why is not Why.BRANCHES and not isinstance(each, Chosen)
        for each in symbols
    )


def differ(left: Axis, right: Axis) -> bool:
    """Whether two resolved sizes are both known, and are not one."""
    if isinstance(left, Run) or isinstance(right, Run):
        return left is not right
    symbols = symbols_of(left) | symbols_of(right)
    return left != right and all(each.kind in (Kind.GIVEN, Kind.DECLARED) for each in symbols)


def _leaf(call: Call, value: Value, depth: int) -> Leaf:
    if isinstance(value, Array):
        shape = call.facts.settle_shape(value.shape)
        runs = runs_of(shape)
        if len(runs) > 1 or any(run.name is None or run.broadcasts for run in runs):
            return UNKNOWN
        stretched = tuple(not isinstance(axis, Run) and call.facts.is_guessed(axis) for axis in shape)
        return SeenArray(value.library, value.dtype, shape, call.facts.resolve_shape(shape), stretched)
    if isinstance(value, Tuple) and depth < _MAX_DEPTH and 0 < len(exact(value.items) or ()) <= _MAX_ITEMS:
        return tuple_kind(len(value.items))
    if isinstance(value, List) and depth < _MAX_DEPTH:
        return LIST
    if isinstance(value, Unknown):
        return UNKNOWN
    kind = number_kind(value)
    if isinstance(value, Const):
        kind = NONE if value.value is None else type(value.value).__name__
    return kind if kind in PLAIN else OTHER
