"""Where `libraries/` puts what it knows. Names are dotted, and `{a,b}` in one stands for each of its options."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Concatenate, Generic, NamedTuple, ParamSpec, TypeAlias, TypeVar

from shapelsp.infer.values import Arguments, Array, Class, Function, Instance, Value

if TYPE_CHECKING:
    from shapelsp.infer.operations.context import Call
    from shapelsp.infer.values.declarations import Origin

Operation: TypeAlias = Callable[..., object]
R = TypeVar("R", bound=Operation)
P = ParamSpec("P")

OPERATIONS: dict[str, Operation] = {}
PROPERTIES: dict[str, Operation] = {}
CONSTANTS: dict[str, Value] = {}
ALIASES: dict[str, str] = {}
GENERICS: dict[str, Callable[[Call, Origin], Value]] = {}  # what a parameter annotated with a library class holds
# For a library's class whose attributes are all known: whether an instance may have this one from it.
MEMBERS: dict[str, Callable[[Call, Instance, str], bool]] = {}
EXTENDS: dict[str, str] = {}  # the base of a library's class, whose rules it inherits
SITES: set[str] = set()  # the operations that compile or trace a function
# Each gives an array in the result of an operation its traits, which `Array.like` only copies.
FINISHERS: list[Callable[[Call, Arguments, Array], Array]] = []
RECORD_BASES: set[str] = set()  # base classes that make a dataclass of their subclasses
ARRAY_CLASSES = {"torch": "torch.Tensor", "jax": "jax.Array", "numpy": "numpy.ndarray"}
PACKAGES: dict[str, str | None] = {}  # see `libraries/__init__.py`


class OwnArrays(NamedTuple):
    """A kind of array that exists only inside kernels, by its `Array.library`."""

    family: str  # operations registered as `family.name` are its methods
    operators: Operation  # the rule for every `operator.*` that has one as an operand
    title: str | None = None  # shown in place of the dtype


IN_KERNEL = "in a kernel"  # among the marks
OWN_ARRAYS: dict[str, OwnArrays] = {}
# By decorator: how to check a function whose body is not ordinary Python, as an entry point.
FOREIGN_BODIES: dict[str, Callable[[Call, Function], None]] = {}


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


def site(*names: str) -> Callable[[R], R]:
    """As `op`, for one that compiles or traces a function."""
    SITES.update(expand(*names))
    return op(*names)


def define(names: str, value: Value) -> None:
    CONSTANTS.update(dict.fromkeys(expand(names), value))


def alias(names: str, canonical: str) -> None:
    """Makes other names of a module, class or function resolve to the one that is registered."""
    ALIASES.update(dict.fromkeys(expand(names), canonical))


def _register(table: dict[str, Operation], names: tuple[str, ...]) -> Callable[[R], R]:
    def decorate(rule: R) -> R:
        for name in expand(*names):
            if table.setdefault(name, rule) is not rule:
                raise ValueError(f"{name} is registered twice")
        return rule

    return decorate


class Observer(NamedTuple):
    """A lint rule's part in a hook."""

    see: Callable[..., None]
    names: tuple[str, ...]  # what the name of the operation must start with
    traced: bool | str  # whether it looks only in regions, or the library in whose regions

    def looks_at(self, name: str, tracers: frozenset[str]) -> bool:
        is_there = self.traced in tracers if isinstance(self.traced, str) else bool(tracers) >= self.traced
        return is_there and name.startswith(self.names)


class Hook(Generic[P]):
    """A moment in a run. A library file watches it by decorating a function with the hook, and a rule by `watch`.

    The libraries come first, since they may change a value. None of them may rely on another having come before it.
    """

    def __init__(self) -> None:
        self._watchers: list[Callable[Concatenate[Call, P], None]] = []
        self._observers: list[Observer] = []
        self._looking: dict[tuple[str, frozenset[str]], list[Callable[..., None]]] = {}

    def observe(self, observer: Observer) -> None:
        self._observers = sorted([*self._observers, observer], key=lambda each: bool(each.traced))
        self._looking = {}

    def __call__(self, watcher: Callable[Concatenate[Call, P], None]) -> Callable[Concatenate[Call, P], None]:
        self._watchers.append(watcher)
        return watcher

    def fire(self, call: Call, /, *args: P.args, **kwargs: P.kwargs) -> None:
        for watcher in self._watchers:
            watcher(call, *args, **kwargs)
        if not (m := call._machine).isolated:
            if (looking := self._looking.get(key := (call.name, m.tracers))) is None:
                looking = self._looking[key] = [each.see for each in self._observers if each.looks_at(*key)]
            for see in looking:
                see(call, *args)


# Before a call of anything external, known or not, and before an operator on arrays (`operator.getitem`).
on_operation: Hook[[Arguments]] = Hook()
on_result: Hook[[Arguments, Value]] = Hook()  # after one
on_call: Hook[[Value, Arguments]] = Hook()  # before a call of anything that is not external
on_enter: Hook[[Function]] = Hook()  # a function's frame is in place, with its parameters bound
on_return: Hook[[Function, Value]] = Hook()  # with its frame still current
on_class: Hook[[Class]] = Hook()  # after a `class` statement and its decorators
on_construct: Hook[[Instance]] = Hook()  # after `__init__`
on_store_attribute: Hook[[Value, str, Value]] = Hook()  # before the store; also for a dataclass's fields
on_store_item: Hook[[Value, Value, Value]] = Hook()
on_delete_item: Hook[[Value]] = Hook()
on_store_outer: Hook[[str, Value]] = Hook()  # to a `global` or `nonlocal` name
on_discard: Hook[[Value]] = Hook()  # the value of an expression statement
on_declared_compiled: Hook[[Value]] = Hook()  # a function or an instance that the setting `compiled` names
on_escape: Hook[[Value]] = Hook()  # it is passed to code that is not followed
on_with: Hook[[Value]] = Hook()
# These fire only in a compiled region.
on_truth: Hook[[Value]] = Hook()  # `if`, `while`, `assert`, `and`, `or`, `not` or a ternary tests the value
on_index: Hook[[Value, Value]] = Hook()  # something that is not a known array is subscripted
on_format: Hook[[Value]] = Hook()  # an f-string formats the value; the call's node is the `FormattedValue`
