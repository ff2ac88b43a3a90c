"""Runtime type checkers: `jaxtyped`, beartype and typeguard. They change no shape, but compilers trip over them."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import NamedTuple

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import RECORD_BASES, Hook, alias, on_store_attribute, op
from shapelsp.infer.values import (
    Arguments,
    Class,
    Const,
    Descriptor,
    External,
    Function,
    Native,
    Partial,
    Place,
    Tuple,
    Value,
    element_of,
    is_none,
    key_of,
)
from shapelsp.infer.values.declarations import Trait
from shapelsp.infer.values.frames import Frame
from shapelsp.libraries.tracing.wrappers import Wrapper
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode

CHECKED = "checked"  # the trait of a class, whose value is a `Checker`
SWITCH = "jaxtyping_disable"  # also a mark, true where the code has turned it on
CONFIGS = ("jaxtyping.config", "jaxtyping._config.config")
_LIBRARIES = {"beartype.beartype": "beartype", "typeguard.typechecked": "typeguard"}
alias("typeguard._decorators.typechecked", "typeguard.typechecked")


class Checker(NamedTuple):
    name: str  # "jaxtyped", "beartype" or "typeguard"
    backend: str | None  # what does the checking: "beartype", "typeguard", "?" if that is not known, or nothing
    place: Place  # the decorator as the author wrote it, which may be a project's own wrapper
    was_record: bool = False  # the class that it decorates was a dataclass already
    is_optional: bool = False  # the project applies it only under a flag of its own


class Checked(Wrapper):
    """A function under a checker."""

    def __init__(self, function: Value, checker: Checker) -> None:
        super().__init__(function)
        self.checker = checker

    def call(self, call: Call, arguments: Arguments) -> Value:
        return call.invoke_with(self.function, arguments)

    def attribute(self, call: Call, name: str) -> Value:
        return self.function if name == "__wrapped__" else call.attribute(self.function, name)


@dataclass(eq=False)
class Decorator(Native):
    """A checker that has been given its options. `jaxtyped("context")` is one too, as a context manager."""

    name: str
    backend: str | None

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        return self.decorate(call, element_of(arguments.positional[0])) if arguments.positional else None

    def decorate(self, call: Call, target: Value) -> Value:
        target = call.narrowed(target)
        if isinstance(target, Descriptor):
            return Descriptor(target.kind, self.decorate(call, target.function))
        if not isinstance(target, Class | Function | Partial | Native):
            return target
        wrappers = _wrapper_frames(call, target)
        place = (wrappers[-1].site if wrappers else None) or call.place
        checker = Checker(self.name, self.backend, place, is_optional=_is_under_flag(call, wrappers))
        if isinstance(target, Function) and _is_exempt(call, target, checker.place):
            return target
        on_decorate.fire(call, checker, target)
        if not isinstance(target, Class):
            return Checked(target, checker)
        was_record = bool(call.marks.get(Trait(target, "record"))) or _inherits_record(call, target)
        call.set_trait(target, CHECKED, checker._replace(was_record=was_record))
        return target


on_decorate: Hook[[Checker, Value]] = Hook()
on_switch_off: Hook[[]] = Hook()


class _Off(Native):
    """A `BeartypeConf` whose strategy is to check nothing."""


def unwrapped(value: Value) -> Value:
    """What lies under checkers."""
    while isinstance(value, Checked | Descriptor):
        value = value.function
    return value


def backend_of(value: Value | None) -> str | None:
    """Which library a `typechecker` argument stands for."""
    if value is None or is_none(value):
        return None
    if isinstance(value, Partial):
        return backend_of(value.function)
    if isinstance(value, Decorator):
        return value.backend
    return _LIBRARIES.get(value.name, "?") if isinstance(value, External) else "?"


@op("jaxtyping.jaxtyped")
def jaxtyped(call: Call, fn: Value | None = None, typechecker: Value | None = None) -> Value:
    decorator = Decorator("jaxtyped", backend_of(typechecker))
    return decorator if fn is None or isinstance(fn, Const) else decorator.decorate(call, fn)


@op("beartype.beartype")
def beartype(call: Call, obj: Value | None = None, conf: Value | None = None) -> Value:
    decorator = Decorator("beartype", None if isinstance(conf, _Off) else "beartype")
    return decorator if obj is None else decorator.decorate(call, obj)


@op("beartype.BeartypeConf")
def beartype_conf(call: Call, strategy: Value | None = None, **options: object) -> Value:
    return _Off() if isinstance(strategy, External) and strategy.name.endswith(".O0") else Native()


@op("typeguard.typechecked")
def typechecked(call: Call, target: Value | None = None, **options: object) -> Value:
    decorator = Decorator("typeguard", "typeguard")
    return decorator if target is None else decorator.decorate(call, target)


@op("typeguard.check_type")
def check_type(call: Call, value: Value, *others: object, **options: object) -> Value:
    return value


@op("typing.no_type_check", "typeguard.typeguard_ignore")
def no_type_check(call: Call, arg: Value) -> Value:
    """`jaxtyped` looks for this mark on each call. The others look only when they decorate."""
    return arg.function if isinstance(arg, Checked) and arg.checker.name == "jaxtyped" else arg


@on_store_attribute
def _switch_by_attribute(call: Call, target: Value, name: str, value: Value) -> None:
    if name == SWITCH and isinstance(target, External) and target.name in CONFIGS:
        _switch(call, value)


@op(*(f"{config}.update" for config in CONFIGS))
def update_config(call: Call, item: Value, value: Value) -> None:
    if str(key_of(item)).lower() == SWITCH:
        _switch(call, value)


def _switch(call: Call, value: Value) -> None:
    call.mark(SWITCH, call.truth(value) is True)
    if call.marks[SWITCH]:
        on_switch_off.fire(call)


def _is_exempt(call: Call, function: Function, checker: Place) -> bool:
    below = [each for each in getattr(function.node, "decorator_list", ()) if each.lineno > checker.node.lineno]
    return any(
        call.library_name(each, function.namespace).endswith(("no_type_check", "typeguard_ignore")) for each in below
    )


def _inherits_record(call: Call, cls: Class) -> bool:
    ancestry = call.ancestry(cls)
    return not RECORD_BASES.isdisjoint(ancestry.external)


def _wrapper_frames(call: Call, target: Value) -> list[Frame]:
    """The project's own decorators that handed the target on, innermost first."""
    inner, found = unwrapped(target), []
    for frame in reversed(call.frames):
        if frame.function is None or frame.site is None:
            break
        given = [frame.variables.get(parameter.arg) for parameter in signatures.parameters(frame.function.node)]
        given += [element_of(item) for each in given if isinstance(each, Tuple) for item in each.items]
        if not any(each is not None and unwrapped(each) is inner for each in given):
            break
        found.append(frame)
    return found


def _is_under_flag(call: Call, wrappers: list[Frame]) -> bool:
    """Whether an open test leads here, other than one of what is being decorated."""
    for node in (frame.function.node for frame in wrappers if frame.function):
        parameters = {parameter.arg for parameter in signatures.parameters(node)}
        tests = [each.test for each in ast.walk(node) if isinstance(each, ast.If | ast.IfExp)]
        if any(getattr(part, "id", None) in parameters for test in tests for part in ast.walk(test)):
            return False
    forks = call.forks
    if any(isinstance(each, FunctionNode | ast.ClassDef) for each in call.frames[-1 - len(wrappers)].statements[-1:]):
        # A branch around the whole definition is no choice about its checker.
        start = wrappers[-1].exits.forks if wrappers and wrappers[-1].exits else len(forks)
        forks = [(test, written) for at, (test, written) in enumerate(forks) if at >= start or not written]
    return bool(forks) or any(frame.exits and frame.exits.taken for frame in wrappers)
