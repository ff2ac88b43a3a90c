"""How the parameters of a built-in layer are counted: by a formula over its arguments and its first input."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import expand
from shapelsp.infer.values import Arguments, Array, Int, List, Tuple, Value, element_of, exact, is_none, key_of
from shapelsp.libraries.layer import Layer
from shapelsp.shapes.shape import Run, Shape
from shapelsp.shapes.sizes import Size, product


class Uncounted(Exception):
    """The message says what is not known."""


@dataclass
class Built:
    """A layer, with what it was made from and what it was first called on."""

    call: Call
    layer: Layer
    arguments: Arguments
    count: Callable[[Value, bool], Size]  # the parameters of a module that it holds, or else copies
    first_call: tuple[Arguments, Value] | None = None
    given: dict[str, Value] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return name in self.given and not is_none(self.given[name])

    def flag(self, name: str, default: bool = True) -> int:
        """1 or 0."""
        outcome = self.call.decided(self.call.truth(self.given[name])) if name in self.given else default
        if outcome is None:
            raise Uncounted(f"`{name}` is not known")
        return int(outcome)

    def size(self, name: str, default: Size | None = None) -> Size:
        """Of a sequence, the product."""
        return default if default is not None and not self.has(name) else product(self.sizes(name))

    def sizes(self, name: str) -> list[Size]:
        value = self.call.narrowed(self.given.get(name) or self.call.unknown())
        if key_of(value) == "scalar":
            return []
        items = value.items if isinstance(value, Tuple | List) else (value,)
        sizes = [item.size for item in items if isinstance(item, Int)]
        if len(sizes) < len(items):
            raise Uncounted(f"`{name}` is not known")
        return sizes

    def held(self, name: str) -> Size:
        return self.count(self.given[name], name.endswith(("_layer", "activation"))) if self.has(name) else 0

    def weight(self, name: str = "weight") -> Shape:
        if not isinstance(array := self.layer.attributes.get(name), Array):
            raise Uncounted(f"`{name}` is not known")
        return array.shape

    def input(self, at: int = 0, *names: str) -> Shape | None:
        """The shape of an argument of its first call, or None if that was left out."""
        arguments = self.first_call[0] if self.first_call else Arguments()
        named = [arguments.named[name] for name in names if name in arguments.named]
        value = next((each for each in (*arguments.positional[at : at + 1], *named)), None)
        if value is None or is_none(value := self.call.narrowed(element_of(value))):
            return None
        if not isinstance(value, Array):
            raise Uncounted("its input is not known")
        return value.shape

    def features(self, shape: Shape | None, axes: str = "") -> Size:
        """The product of the axes that an argument names, or else the last."""
        sizes = []
        for axis in self.sizes(axes) if self.has(axes) else [-1]:
            if shape is None or not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
                raise Uncounted("its input is not known")
            if any(isinstance(each, Run) for each in (shape[axis:] if axis < 0 else shape[: axis + 1])):
                raise Uncounted("its input is not known")
            sizes += [size for size in [shape[axis]] if not isinstance(size, Run)]
        return product(sizes)


Formula: TypeAlias = Callable[[Built], Size]
FORMULAS: dict[str, tuple[list[str], Formula]] = {}


def counts(names: str, positional: str = "") -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        FORMULAS.update(dict.fromkeys(expand(names), (positional.split(), formula)))
        return formula

    return register


def by_formula(built: Built) -> Size:
    names, formula = FORMULAS[built.layer.name]
    values = exact(built.arguments.positional)
    if values is None or built.arguments.open_named:
        raise Uncounted("its arguments are not known")
    built.given = dict(zip(names, values)) | built.arguments.named
    return formula(built)
