"""Where `libraries/` puts what it knows. Names are dotted, and `{a,b}` in one stands for each of its options."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Generic, ParamSpec, TypeAlias, TypeVar

from shapelsp.infer.values import Arguments, Class, Function, Instance, Value

if TYPE_CHECKING:
    from shapelsp.infer.operations.context import Call
    from shapelsp.infer.state.machine import Machine
    from shapelsp.infer.values.declarations import Origin

Rule: TypeAlias = Callable[..., object]
R = TypeVar("R", bound=Rule)
P = ParamSpec("P")

OPERATIONS: dict[str, Rule] = {}
PROPERTIES: dict[str, Rule] = {}
CONSTANTS: dict[str, Value] = {}
ALIASES: dict[str, str] = {}
GENERICS: dict[str, Callable[[Machine, Origin], Value]] = {}  # what a parameter annotated with a library class holds
RECORD_BASES: set[str] = set()  # base classes that make a dataclass of their subclasses
ARRAY_CLASSES = {"torch": "torch.Tensor", "jax": "jax.Array", "numpy": "numpy.ndarray"}
# Packages that are described here, so that their source is never read, and the arrays that each works with.
PACKAGES: dict[str, str | None] = {
    **{name: name for name in ARRAY_CLASSES},
    **dict.fromkeys(("equinox", "flax", "optax"), "jax"),
    **dict.fromkeys(
        ("jaxtyping", "einops", "einx", "scipy", "chex", "triton", "beartype", "typeguard", "typing_extensions")
    ),
}


def expand(*patterns: str) -> Iterator[str]:
    for pattern in patterns:
        if match := re.search(r"\{([^{}]*)\}", pattern):
            head, tail = pattern[: match.start()], pattern[match.end() :]
            yield from expand(*(head + option.strip() + tail for option in match[1].split(",")))
        else:
            yield pattern


def op(*names: str) -> Callable[[R], R]:
    """Registers a function, method or constructor. A method takes its receiver first."""
    return _register(OPERATIONS, names)


def prop(*names: str) -> Callable[[R], R]:
    """Registers an attribute that is computed from its receiver, such as `torch.Tensor.T`."""
    return _register(PROPERTIES, names)


def define(names: str, value: Value) -> None:
    CONSTANTS.update(dict.fromkeys(expand(names), value))


def alias(names: str, canonical: str) -> None:
    """Makes other names of a module, class or function resolve to the one that is registered."""
    ALIASES.update(dict.fromkeys(expand(names), canonical))


def _register(table: dict[str, Rule], names: tuple[str, ...]) -> Callable[[R], R]:
    def decorate(rule: R) -> R:
        for name in expand(*names):
            if table.setdefault(name, rule) is not rule:
                raise ValueError(f"{name} is registered twice")
        return rule

    return decorate


class Hook(Generic[P]):
    """A moment in the interpreter that library files can watch: decorate a function with the hook."""

    def __init__(self) -> None:
        self.watchers: list[Callable[P, None]] = []

    def __call__(self, watcher: Callable[P, None]) -> Callable[P, None]:
        self.watchers.append(watcher)
        return watcher

    def fire(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for watcher in self.watchers:
            watcher(*args, **kwargs)


# Before a call of anything external, known or not, and before an operator on arrays (`operator.getitem`).
on_operation: Hook[[Call, Arguments]] = Hook()
on_result: Hook[[Call, Arguments, Value]] = Hook()  # after one
on_call: Hook[[Call, Value, Arguments]] = Hook()  # before a call of anything that is not external
on_enter: Hook[[Call, Function]] = Hook()  # a function's frame is in place, with its parameters bound
on_return: Hook[[Call, Function, Value]] = Hook()  # with its frame still current
on_class: Hook[[Call, Class]] = Hook()  # after a `class` statement and its decorators
on_construct: Hook[[Call, Instance]] = Hook()  # after `__init__`
on_store_attribute: Hook[[Call, Value, str, Value]] = Hook()  # before the store; also for a dataclass's fields
on_store_item: Hook[[Call, Value, Value, Value]] = Hook()
on_delete_item: Hook[[Call, Value]] = Hook()
on_store_outer: Hook[[Call, str, Value]] = Hook()  # to a `global` or `nonlocal` name
on_discard: Hook[[Call, Value]] = Hook()  # the value of an expression statement
on_with: Hook[[Call, Value]] = Hook()
# These fire only in a compiled region.
on_truth: Hook[[Call, Value]] = Hook()  # `if`, `while`, `assert`, `and`, `or`, `not` or a ternary tests the value
on_index: Hook[[Call, Value, Value]] = Hook()  # something that is not a known array is subscripted
on_format: Hook[[Call, Value]] = Hook()  # an f-string formats the value; the call's node is the `FormattedValue`
