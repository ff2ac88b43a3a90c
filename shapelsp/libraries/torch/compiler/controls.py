"""The compiler's controls: guards, `disable`, stances, and the marks on functions and tensors."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import Hook, alias, op
from shapelsp.infer.values import (
    TRUE,
    Arguments,
    Class,
    Const,
    External,
    Function,
    Instance,
    Native,
    Place,
    Truth,
    Unknown,
    Value,
    element_of,
)
from shapelsp.infer.values.conditions import Test
from shapelsp.libraries.torch.compiler.compiling import FORCED_EAGER, Compiled, on_compile
from shapelsp.libraries.torch.compiler.modes import entering, mode_of
from shapelsp.libraries.tracing.probing import note_called
from shapelsp.libraries.tracing.wrappers import Wrapper
from shapelsp.syntax.source import Located

DISABLE = "torch.compiler.disable"

alias("torch.{_dynamo,_dynamo.decorators}.disable", DISABLE)
alias("torch._dynamo.set_stance", "torch.compiler.set_stance")
alias("torch._dynamo.{allow_in_graph,nonstrict_trace}", "torch.compiler.allow_in_graph")
alias("torch._dynamo.assume_constant_result", "torch.compiler.assume_constant_result")
alias("torch.{_dynamo,_dynamo.external_utils,_utils}.is_compiling", "torch.compiler.is_compiling")
alias("transformers.{utils,utils.import_utils}.is_torchdynamo_compiling", "torch.compiler.is_compiling")


@op("torch.compiler.{is_compiling,is_dynamo_compiling,is_exporting}", "torch.jit.is_scripting")
def is_tracing(call: Call) -> Value | bool:
    """Outside a region either answer is possible, since the function may be compiled from elsewhere.

    A run on known values is taken to be eager.
    """
    if (mode := mode_of(call)) is None:
        return False if call.is_following else Truth(Test(call.name))
    if call.short_name == "is_compiling":
        return mode.compiler != "script"
    if call.short_name == "is_dynamo_compiling":
        return mode.compiler != "script" and mode.strict
    return mode.compiler == ("export" if call.short_name == "is_exporting" else "script")


@dataclass(eq=False)
class Marked(Native):
    """A function that `allow_in_graph` or `forbid_in_graph` was called on."""

    control: str
    node: ast.AST


class Untraced(Wrapper):
    """A function whose body no compiler looks into."""

    def call(self, call: Call, arguments: Arguments) -> Value:
        with call.within(None):
            return call.invoke_with(self.function, arguments)

    def attribute(self, call: Call, name: str) -> Value | None:
        return self if name in ("forward", "__call__") else call.attribute(self.function, name)


class Disabled(Untraced):
    def __init__(self, function: Value, site: Place, recursive: bool) -> None:
        super().__init__(function)
        self.site, self.recursive, self.binds = site, recursive, not isinstance(function, Instance)

    def call(self, call: Call, arguments: Arguments) -> Value:
        mode = mode_of(call)
        if mode is None or mode.compiler != "compile":
            return call.invoke_with(self.function, arguments)
        call.state(StopsTracing).add(self.site.node)
        if self.recursive:
            return super().call(call, arguments)
        with entering(call, "torch.compile", mode._replace(skips_frame=True, fullgraph=False)):
            return call.invoke_with(self.function, arguments)


class StopsTracing(set[Located]):
    """The uses of `disable` that have kept a function out of a graph."""


on_disable: Hook[[Disabled]] = Hook()


class Disabler(Native):
    def __init__(self, recursive: bool) -> None:
        self.recursive = recursive

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if not arguments.positional:
            return None
        target = call.narrowed(element_of(arguments.positional[0]))
        if isinstance(target, Class | Unknown):
            return target
        disabled = Disabled(_without_compiling(call, target), call.place, self.recursive)
        on_disable.fire(call, disabled)
        return disabled


def _without_compiling(call: Call, target: Value) -> Value:
    """Of `disable` and `compile` directly on one another, the outer one wins."""
    if isinstance(target, Compiled) and not target.family:
        note_called(call, target)
        return target.function
    return target


@on_compile
def _outer_wins(call: Call, compiled: Compiled) -> None:
    if isinstance(compiled.function, Disabled) and compiled.function.binds:
        call.state(StopsTracing).add(compiled.function.site.node)
        compiled.function = compiled.function.function


@op(DISABLE)
def disable(call: Call, fn: Value | None = None, recursive: Value = TRUE, reason: object = None) -> Value:
    disabler = Disabler(call.truth(recursive) is not False)
    return disabler if fn is None else disabler.call(call, Arguments((fn,))) or fn


@op("torch.compiler.{allow_in_graph,assume_constant_result}")
def leave_untraced(call: Call, fn: Value | None = None, **options: object) -> Value:
    if isinstance(fn, Function) and call.short_name == "allow_in_graph":
        call.declare(Marked(call.short_name, fn.node))
    return External(call.name) if fn is None else Untraced(fn) if isinstance(fn, Function | Wrapper) else fn


class _Unscripted(Untraced):
    """Only TorchScript leaves it out."""

    def call(self, call: Call, arguments: Arguments) -> Value:
        is_scripted = (mode := mode_of(call)) is not None and mode.compiler == "script"
        return super().call(call, arguments) if is_scripted else call.invoke_with(self.function, arguments)


@op("torch.jit.{ignore,unused}")
def leave_unscripted(call: Call, fn: Value | None = None, **options: object) -> Value:
    return External(call.name) if fn is None else _Unscripted(fn) if isinstance(fn, Function | Wrapper) else fn


class Forbidden(Wrapper):
    def call(self, call: Call, arguments: Arguments) -> Value:
        return call.invoke_with(self.function, arguments)


@op("torch._dynamo.forbid_in_graph")
def forbid_in_graph(call: Call, fn: Value) -> Value:
    if isinstance(fn, Function):
        call.declare(Marked(call.short_name, fn.node))
    return Forbidden(fn)


class Stance(Wrapper):
    """A context manager, a decorator, and the decorated function."""

    def __init__(self, site: Place, is_eager: bool, previous: object, function: Value | None = None) -> None:
        super().__init__(function or Native())
        self.site, self.is_eager, self.previous, self.decorates = site, is_eager, previous, function is not None

    def around(self, call: Call, body: Callable[[], bool]) -> bool:
        reached_end = body()
        call.mark(FORCED_EAGER, self.previous)
        return reached_end

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if not self.decorates:
            call.mark(FORCED_EAGER, self.previous)
            if not arguments.positional:
                return None
            function = element_of(arguments.positional[0])
            if self.is_eager:
                note_called(call, function)
            return Stance(self.site, self.is_eager, None, function)
        previous = call.marks.get(FORCED_EAGER)
        call.mark(FORCED_EAGER, self.is_eager)
        result = call.invoke_with(self.function, arguments)
        call.mark(FORCED_EAGER, previous)
        return result


@op("torch.compiler.set_stance")
def set_stance(call: Call, stance: Value | None = None, **options: object) -> Value:
    name = stance.value if isinstance(stance, Const) else None
    made = Stance(call.place, name == "force_eager", call.marks.get(FORCED_EAGER))
    call.mark(FORCED_EAGER, made.is_eager)
    return made
