"""Which values are modules, and of which framework."""

from __future__ import annotations

from collections.abc import Iterator

from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Class, Dict, Either, Instance, List, Many, Native, Tuple, Value, element_of
from shapelsp.infer.values.declarations import BASE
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


def entries(container: Tuple | List | Dict) -> Iterator[tuple[str, Value | Many]]:
    if isinstance(container, Dict):
        known, rest = container.entries
        yield from ((str(key), value) for key, value in known.items())
        yield from [("*", Many(rest))] if rest else []
    else:
        yield from ((str(at), item) for at, item in enumerate(container.items))


def members(container: Container) -> Iterator[tuple[str, Value | Many]]:
    names: dict[Value | Many, str] = {value: name for name, value in container.attributes.items()}
    return ((names.pop(item, key), item) for key, item in entries(container.held))


def descendants(view: View, module: Value) -> dict[Value, str]:
    """The module and all that are known to be below it, each with its path."""
    found: dict[Value, str] = {}
    pending: list[tuple[str, Value | Many]] = [("", module)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, Instance | Layer | Container) and value not in found and framework_of(view, value):
            found[value] = path
            own = {} if isinstance(value, Layer) else value.attributes
            holder = own.get(BASE, value)
            below = [*(members(holder) if isinstance(holder, Container) else ()), *own.items()]
            pending += [(f"{path}.{key}".lstrip("."), each) for key, each in reversed(below) if key != BASE]
    return found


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
