"""What the source says of a class or a function, once its names are resolved."""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from typing import NamedTuple

from shapelsp.infer.values import Class, FieldSpec, Instance, Place, Unknown
from shapelsp.infer.values.conditions import Condition
from shapelsp.infer.values.hints import Hint
from shapelsp.shapes.causes import Cause
from shapelsp.shapes.sizes import Size

UNKNOWN_BASE = "?"
OPEN = "<open>"  # an attribute that shows that code which was not followed may have added others
BASE = "<base>"  # the attribute that holds the library layer which an instance's class extends


class Ancestry(NamedTuple):
    classes: tuple[Class, ...]  # in method resolution order, the class itself first
    external: tuple[str, ...]  # library bases by name, and `UNKNOWN_BASE` for one that was not understood


class Trait(NamedTuple):
    """The key of a mark that a decorator or a registering call puts on a class."""

    cls: Class
    name: str


class Field(NamedTuple):
    name: str
    owner: Class
    node: ast.AnnAssign
    hint: Hint
    spec: FieldSpec
    init_only: bool

    @property
    def place(self) -> Place:
        return Place(self.owner.outer.source, self.node)


class Signature(NamedTuple):
    hints: dict[str, Hint]
    returns: Hint
    has_shapes: bool
    none_by_default: tuple[str, ...] = ()  # parameters whose annotation has a shape, and admits None only unwritten


@dataclass(slots=True)
class Origin:
    """Where a generic value stands. Without a name it is the result of something, and its ints are free."""

    cause: Cause
    place: Place | None
    name: str | None = None
    owner: object = None
    is_input: bool = False
    is_one_of_several: bool = False  # another parameter is of the same class, and need not have the same sizes

    def part(self, suffix: str) -> Origin:
        return replace(self, name=(self.name or "") + suffix if self.name or suffix == "[]" else None, is_input=False)

    def unknown(self) -> Unknown:
        return Unknown(self.cause, self.place, name=self.name, owner=self.owner)


class Downcasts(dict[Instance, dict[Condition, Instance]]):
    """What each instance is if an `isinstance` test holds."""


class AttributeHints(dict[tuple[Instance, str], tuple[Hint, Place]]):
    """The annotations on assignments such as `self.mask: Bool[...] = ...`."""


class Scratch:
    """A dict or set in a run's state that only spares work, so that a call may be recorded without it."""


class Stretchable(set[Size]):
    """The sizes that a broadcast with something unknown has kept, as it does unless they are 1."""


class UnknownContexts:
    """How many open `with` blocks have a manager that is not modelled, and so may change a library's defaults."""

    count = 0
