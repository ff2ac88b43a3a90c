"""Which values are modules, and of which framework."""

from __future__ import annotations

from collections.abc import Iterator

from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Class, Dict, Either, Instance, List, Native, Tuple, Value, element_of
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.torch.modules import Container
from shapelsp.libraries.tracing.wrappers import Wrapper

TORCH, EQUINOX, LINEN, NNX = "torch.nn.", "equinox.", "flax.linen.", "flax.nnx."
_MAX_DEPTH = 6


def framework_of(view: View, value: Value) -> str | None:
    """Of a module, or of a class of modules."""
    names: tuple[str, ...] = ()
    if isinstance(value := unwrapped(value), Instance | Class):
        names = view.ancestry(value.cls if isinstance(value, Instance) else value).external
    elif isinstance(value, Layer | Container):
        names = (value.family or value.name,)
    return next((each for each in (TORCH, EQUINOX, LINEN, NNX) for name in names if name.startswith(each)), None)


def unwrapped(value: Value) -> Value:
    """What is inside `torch.compile`, `jit` and their kin."""
    while isinstance(value, Wrapper):
        value = value.function
    return value


def type_name(value: Value) -> str:
    if isinstance(value, Instance):
        return value.cls.name
    return value.name.rpartition(".")[2] if isinstance(value, Layer | Container) else "?"


def held_by(value: Value, depth: int = 0) -> Iterator[Value]:
    """The value, and all that is in it if it is a container."""
    yield value
    inner: list[Value] = []
    if isinstance(value, Native) and (contents := value.contents()) is not None:
        inner = [contents]
    elif isinstance(value, Tuple | List):
        inner = [element_of(item) for item in value.items]
    elif isinstance(value, Dict):
        inner = [*value.entries.known.values(), *filter(None, [value.entries.rest])]
    elif isinstance(value, Either):
        inner = [value.yes, value.no]
    for each in inner if depth < _MAX_DEPTH else ():
        yield from held_by(each, depth + 1)
