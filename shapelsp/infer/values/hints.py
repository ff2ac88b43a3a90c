"""Annotations once they are understood. They are values, so aliases and wrappers need no machinery of their own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from shapelsp.infer.values import Place, Value
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.grammar import Token, parse_dims

if TYPE_CHECKING:
    from shapelsp.infer.values import Class


class Hint(Value):
    """By itself, a type that says nothing of use."""

    __slots__ = ()


@dataclass(eq=False, slots=True)
class ArrayHint(Hint):
    dtype: DType
    libraries: tuple[str, ...]
    tokens: tuple[Token, ...] | None = None  # None for a bare array type
    text: str = ""  # the dim string
    place: Place | None = None  # of the dim string
    cls: Class | None = None
    takes_numbers: bool = False  # as `ArrayLike` does
    unread_dtype: str | None = None  # a project's dtype class, of which `dtype` is only an upper bound


@dataclass(eq=False, slots=True)
class PlainHint(Hint):
    kind: str  # "int", "float", "complex", "bool", "str" or "None"


@dataclass(eq=False, slots=True)
class UnionHint(Hint):
    members: tuple[Hint, ...]


@dataclass(eq=False, slots=True)
class TupleHint(Hint):
    members: tuple[Hint, ...]


@dataclass(eq=False, slots=True)
class SequenceHint(Hint):
    element: Hint
    is_tuple: bool = False
    takes_arrays: bool = False  # as `Iterable` does
    is_list: bool = False

    def admits(self, is_tuple: bool) -> bool:
        return not self.is_list if is_tuple else not self.is_tuple


@dataclass(eq=False, slots=True)
class DictHint(Hint):
    element: Hint


@dataclass(eq=False, slots=True)
class TreeHint(Hint):
    element: Hint
    structure: str | None = None  # the name that jaxtyping binds to its structure


@dataclass(eq=False, slots=True)
class CallableHint(Hint):
    parameters: tuple[Hint, ...]
    returns: Hint


@dataclass(eq=False, slots=True)
class ClassHint(Hint):
    cls: Class


@dataclass(eq=False, slots=True)
class ExternalHint(Hint):
    name: str


@dataclass(eq=False, slots=True)
class VariableHint(Hint):
    """A `TypeVar`."""

    name: str


def specialised(alias: Hint, given: list[Hint]) -> Hint:
    """A generic alias with its type variables replaced, in the order in which they first appear."""
    chosen: dict[str, Hint] = {}

    def fill(hint: Hint) -> Hint:
        if isinstance(hint, VariableHint):
            return chosen.setdefault(hint.name, given[len(chosen)] if len(chosen) < len(given) else ANYTHING)
        if isinstance(hint, CallableHint):
            return CallableHint(tuple(map(fill, hint.parameters)), fill(hint.returns))
        if isinstance(hint, UnionHint | TupleHint):
            members = list(map(fill, hint.members))
            return union(members) if isinstance(hint, UnionHint) else TupleHint(tuple(members))
        return (
            replace(hint, element=fill(hint.element)) if isinstance(hint, SequenceHint | DictHint | TreeHint) else hint
        )

    return fill(alias)


def jax_hint(dtype: DType, text: str, *, takes_numbers: bool = False) -> ArrayHint:
    return ArrayHint(dtype, ("jax",), parse_dims(text), text, takes_numbers=takes_numbers)


ANYTHING = Hint()
KEY_HINT = UnionHint((jax_hint(dtypes.KEY, ""), jax_hint(dtypes.UINT32, "2"), jax_hint(dtypes.UINT32, "4")))
NONE_HINT = PlainHint("None")
_MAX_MEMBERS = 32
_HOLDERS = (ArrayHint, UnionHint, TupleHint, SequenceHint, DictHint, TreeHint)


def union(hints: list[Hint]) -> Hint:
    flat = (member for hint in hints for member in (hint.members if isinstance(hint, UnionHint) else [hint]))
    members = tuple(dict.fromkeys(flat))
    return members[0] if len(members) == 1 else UnionHint(members) if 0 < len(members) <= _MAX_MEMBERS else ANYTHING


def shaped_parts(hint: Hint, depth: int = 0) -> Iterator[ArrayHint]:
    """The array annotations with a dim string that constrain a value, which those of a `Callable` do not."""
    if isinstance(hint, ArrayHint) and hint.tokens is not None:
        yield hint
    elif isinstance(hint, UnionHint | TupleHint) and depth < 4:
        for member in hint.members:
            yield from shaped_parts(member, depth + 1)
    elif isinstance(hint, SequenceHint | DictHint | TreeHint) and depth < 4:
        yield from shaped_parts(hint.element, depth + 1)


def says_nothing(hint: Hint) -> bool:
    return type(hint) in (Hint, VariableHint)


def has_shape(hint: Hint) -> bool:
    return isinstance(hint, _HOLDERS) and next(shaped_parts(hint), None) is not None


def spell_hint(hint: Hint) -> str:
    if isinstance(hint, UnionHint):
        return " | ".join(dict.fromkeys(map(spell_hint, shaped_parts(hint))))
    if isinstance(hint, TupleHint):
        return f"({', '.join(map(spell_hint, hint.members))})"
    if isinstance(hint, TreeHint):
        return f"PyTree[{', '.join(filter(None, [spell_hint(hint.element), hint.structure]))}]"
    return f"{hint.dtype}[{' '.join(hint.text.split())}]" if isinstance(hint, ArrayHint) else "..."
