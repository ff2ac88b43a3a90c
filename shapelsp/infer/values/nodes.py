"""A pytree node of a library's own class, such as a train state."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING, Self

from shapelsp.infer.values import Native, Value

if TYPE_CHECKING:
    from shapelsp.infer.operations.context import Call


class Node(Native):
    """It is never changed. Its `children` and what is `static` are its attributes."""

    def __init__(self, family: str, children: dict[str, Value], static: dict[str, Value] | None = None) -> None:
        self.family, self.children, self.static = family, children, static or {}

    def attribute(self, call: Call, name: str) -> Value | None:
        return self.children.get(name) or self.static.get(name)

    def replaced(self, changes: dict[str, Value]) -> Self:
        made = copy(self)
        made.children = self.children | {name: each for name, each in changes.items() if name not in self.static}
        made.static = {name: changes.get(name, each) for name, each in self.static.items()}
        return made

    def is_like(self, other: Node) -> bool:
        """Whether the two differ at most in their leaves."""
        return (self.family, self.children.keys(), self.static) == (other.family, other.children.keys(), other.static)
