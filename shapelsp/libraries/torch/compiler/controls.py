"""The compiler's controls: guards, `disable`, stances, and the marks on functions and tensors."""

from __future__ import annotations

from collections.abc import Callable

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, on_call, on_operation, on_with, op
from shapelsp.infer.python import calls, classes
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
from shapelsp.infer.values.frames import Frame
from shapelsp.libraries.torch.compiler import switches
from shapelsp.libraries.torch.compiler.entries import FORCED_EAGER, Compiled, on_compile, on_compiled_call
from shapelsp.libraries.torch.compiler.events import ControlMisuse, GraphBreak, StanceInRegion
from shapelsp.libraries.torch.compiler.regions import breaks, compiling, emit, entering, mode_of
from shapelsp.libraries.torch.modules import MODULE
from shapelsp.libraries.tracing.chain import report
from shapelsp.libraries.tracing.probing import generic_arguments, note_called
from shapelsp.libraries.tracing.surroundings import declare
from shapelsp.libraries.tracing.wrappers import Wrapper, target_of
from shapelsp.libraries.versions import Since
from shapelsp.project.settings import unknown_name
from shapelsp.syntax.spans import Label

_STANCES = (
    "default",
    "force_eager",
    "eager_on_recompile",
    "fail_on_recompile",
    "eager_then_compile",
    "aot_eager_then_compile",
)
_EAGER_ONLY = ("mark_dynamic", "maybe_mark_dynamic", "mark_unbacked", "mark_static_address")
_DISABLE = "torch.compiler.disable"
_STARTED = "the calls that started a compiled function"
_USE_STANCE = 'to run compiled functions eagerly, use `torch.compiler.set_stance("force_eager")` around the call'

alias("torch.{_dynamo,_dynamo.decorators}.disable", _DISABLE)
alias("torch._dynamo.set_stance", "torch.compiler.set_stance")
alias("torch._dynamo.{allow_in_graph,nonstrict_trace}", "torch.compiler.allow_in_graph")
alias("torch._dynamo.assume_constant_result", "torch.compiler.assume_constant_result")
alias("torch.{_dynamo,_dynamo.external_utils,_utils}.is_compiling", "torch.compiler.is_compiling")
alias("transformers.{utils,utils.import_utils}.is_torchdynamo_compiling", "torch.compiler.is_compiling")


@op("torch.compiler.{is_compiling,is_dynamo_compiling,is_exporting}", "torch.jit.is_scripting")
def is_tracing(call: Call) -> Value | bool:
    """Outside a region either answer is possible, since the function may be compiled from elsewhere."""
    if (mode := mode_of(call.machine)) is None:
        return Truth(Test(call.name))
    if call.short_name == "is_compiling":
        return mode.compiler != "script"
    if call.short_name == "is_dynamo_compiling":
        return mode.compiler != "script" and mode.strict
    return mode.compiler == ("export" if call.short_name == "is_exporting" else "script")


class Untraced(Wrapper):
    """A function whose body no compiler looks into."""

    def call(self, call: Call, arguments: Arguments) -> Value:
        with call.machine.within(None):
            return call.invoke_with(self.function, arguments)

    def attribute(self, call: Call, name: str) -> Value | None:
        return self if name in ("forward", "__call__") else call.attribute(self.function, name)


class Disabled(Untraced):
    def __init__(self, function: Value, site: Place, recursive: bool) -> None:
        super().__init__(function)
        self.site, self.recursive, self.binds = site, recursive, not isinstance(function, Instance)

    def call(self, call: Call, arguments: Arguments) -> Value:
        m, mode = call.machine, mode_of(call.machine)
        if mode is None or mode.compiler != "compile":
            return call.invoke_with(self.function, arguments)
        m.remembered[self.site.node, "stops tracing"] = True
        if mode.fullgraph:
            breaks(call, GraphBreak, "a call to a disabled function", "drop `fullgraph=True`, or the `disable`")
        if self.recursive:
            return super().call(call, arguments)
        with entering(m, "torch.compile", mode._replace(skips_frame=True, fullgraph=False)):
            return call.invoke_with(self.function, arguments)


class _Disabler(Native):
    def __init__(self, recursive: bool) -> None:
        self.recursive = recursive

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if not arguments.positional:
            return None
        target = call.machine.narrow(element_of(arguments.positional[0]))
        if isinstance(target, Class | Unknown):
            return target
        disabled = Disabled(_without_compiling(call, target), call.place, self.recursive)
        _check_later(call, disabled)
        return disabled


def _without_compiling(call: Call, target: Value) -> Value:
    """Of `disable` and `compile` directly on one another, the outer one wins."""
    if isinstance(target, Compiled) and not target.family:
        note_called(call.machine, target)
        return target.function
    return target


@on_compile
def _outer_wins(call: Call, compiled: Compiled) -> None:
    if isinstance(compiled.function, Disabled) and compiled.function.binds:
        call.machine.remembered[compiled.function.site.node, "stops tracing"] = True
        compiled.function = compiled.function.function


@op(_DISABLE)
def disable(call: Call, fn: Value | None = None, recursive: Value = TRUE, reason: object = None) -> Value:
    disabler = _Disabler(call.truth(recursive) is not False)
    return disabler if fn is None else disabler.call(call, Arguments((fn,))) or fn


def _check_later(call: Call, disabled: Disabled) -> None:
    """Where no region calls a disabled function, it can only be meant to stop the compiled functions that it calls."""
    m, namespace = call.machine, call.machine.frame.namespace

    def check() -> None:
        target = None if (call.node, "stops tracing") in m.remembered else target_of(m, disabled)
        # A method may be reached from a region that another file starts.
        if target is None or (target.function.owner is not None and _is_part_of_module(call, target.function)):
            return
        mark, recorder, m.recorder = m.trail.mark(), m.recorder, None
        started: list[Place] = m.remembered.setdefault(_STARTED, [])
        started.clear()
        with m.ledger.silence(), m.unobserved(), m.running(Frame(namespace, local=True)):
            calls.call(m, disabled, generic_arguments(m, target), call.node)
        m.recorder = recorder
        m.trail.rewind(mark)
        if started:
            message = "`disable` does not reach a compiled function that is called inside: that is still compiled"
            related = (Label(started[0].span, "a compiled function is called here"),)
            m.emit(
                ControlMisuse(span=disabled.site.span, message=message, fails=False, help=_USE_STANCE, related=related)
            )

    if not m.isolated and not m.regions:
        m.deferred.append(lambda: m.deferred.append(check))  # after the probes of all compiled functions


def _is_part_of_module(call: Call, method: Function) -> bool:
    return method.owner is not None and MODULE in classes.ancestry(call.machine, method.owner).external


@on_compiled_call
def _note_start(call: Call, compiled: Compiled, arguments: Arguments) -> None:
    # Flex attention must be compiled, and is often kept out of the surrounding graph on purpose.
    if not isinstance(compiled.function, External):
        call.machine.remembered.setdefault(_STARTED, []).append(call.place)


@on_with
def _report_disable_as_block(call: Call, manager: Value) -> None:
    if isinstance(manager, _Disabler) or (isinstance(manager, External) and manager.name == _DISABLE):
        cure = f"use it as a decorator on a function; {_USE_STANCE}, outside any compiled code"
        report(call, ControlMisuse, "`torch.compiler.disable` is no context manager, and raises here", cure)


@op("torch.compiler.{allow_in_graph,assume_constant_result}", "torch.jit.{ignore,unused}")
def leave_untraced(call: Call, fn: Value | None = None, **options: object) -> Value:
    if isinstance(fn, Function) and call.short_name == "allow_in_graph":
        declare(call.machine, switches.Marked(call.short_name, fn.node))
    return External(call.name) if fn is None else Untraced(fn) if isinstance(fn, Function | Wrapper) else fn


class _Forbidden(Wrapper):
    def call(self, call: Call, arguments: Arguments) -> Value:
        return call.invoke_with(self.function, arguments)


@op("torch._dynamo.forbid_in_graph")
def forbid_in_graph(call: Call, fn: Value) -> Value:
    if isinstance(fn, Function):
        declare(call.machine, switches.Marked(call.short_name, fn.node))
    return _Forbidden(fn)


@on_call
def _report_forbidden(call: Call, callee: Value, arguments: Arguments) -> None:
    m = call.machine
    if compiling(m) and isinstance(callee, _Forbidden | Function):
        if isinstance(callee, _Forbidden) or switches.is_marked(m, callee, "forbid_in_graph"):
            message = "tracing reaches a function marked `forbid_in_graph`, and raises an `AssertionError`"
            emit(call, ControlMisuse(span=call.place.span, message=message, help="call it outside the compiled code"))


@on_operation
def _report_eager_only(call: Call, arguments: Arguments) -> None:
    if call.name == "torch.compiler.forbid_in_graph":
        report(call, ControlMisuse, "`torch.compiler` has no `forbid_in_graph`", "use `torch._dynamo.forbid_in_graph`")
    elif call.name.startswith("torch._dynamo.") and call.short_name in _EAGER_ONLY and compiling(call.machine):
        message = f"`{call.short_name}` raises an `AssertionError` inside compiled code"
        emit(
            call, ControlMisuse(span=call.place.span, message=message, help="mark the tensor before the compiled call")
        )


class _Stance(Wrapper):
    """A context manager, a decorator, and the decorated function."""

    def __init__(self, site: Place, is_eager: bool, previous: object, function: Value | None = None) -> None:
        super().__init__(function or Native())
        self.site, self.is_eager, self.previous, self.decorates = site, is_eager, previous, function is not None

    def around(self, call: Call, body: Callable[[], bool]) -> bool:
        reached_end = body()
        call.machine.trail.set(call.machine.marks, FORCED_EAGER, self.previous)
        return reached_end

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        m = call.machine
        if not self.decorates:
            m.trail.set(m.marks, FORCED_EAGER, self.previous)
            if not arguments.positional:
                return None
            function = element_of(arguments.positional[0])
            if self.is_eager:
                note_called(m, function)
            return _Stance(self.site, self.is_eager, None, function)
        if not isinstance(self.function, Compiled):
            _report_stance(call, self.site)
        previous = m.marks.get(FORCED_EAGER)
        m.trail.set(m.marks, FORCED_EAGER, self.is_eager)
        result = call.invoke_with(self.function, arguments)
        m.trail.set(m.marks, FORCED_EAGER, previous)
        return result


@op("torch.compiler.set_stance")
def set_stance(call: Call, stance: Value | None = None, **options: object) -> Value:
    m = call.machine
    name = stance.value if isinstance(stance, Const) else None
    if not Since.STANCES_EXIST.holds(m):
        report(call, ControlMisuse, "`set_stance` does not exist before torch 2.6", "upgrade torch")
    elif isinstance(name, str) and name not in _STANCES:
        message = "the next compiled call raises on this " + unknown_name("stance", name, _STANCES)
        report(call, ControlMisuse, message, f"the stances are {', '.join(_STANCES)}")
    _report_stance(call, call.place)
    made = _Stance(call.place, name == "force_eager", m.marks.get(FORCED_EAGER))
    m.trail.set(m.marks, FORCED_EAGER, made.is_eager)
    return made


def _report_stance(call: Call, site: Place) -> None:
    if compiling(call.machine):
        message = "`set_stance` is forbidden inside compiled code, and raises an `AssertionError`"
        cure = "set the stance in the eager caller; to leave one function uncompiled, use `@torch.compiler.disable`"
        emit(call, StanceInRegion(span=site.span, message=message, help=cure))
