"""The ways into a region: `torch.compile`, `Module.compile`, `torch.export` and TorchScript."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, Hook, alias, on_discard, op
from shapelsp.infer.python import attributes, calls, classes
from shapelsp.infer.values import (
    Arguments,
    Class,
    Dict,
    External,
    Instance,
    Native,
    Partial,
    Unknown,
    Value,
    element_of,
    is_none,
)
from shapelsp.infer.values.frames import Frame
from shapelsp.libraries.torch.compiler.events import ControlMisuse
from shapelsp.libraries.torch.compiler.operands import with_subclass
from shapelsp.libraries.torch.compiler.regions import Mode, entering, mode_of
from shapelsp.libraries.torch.members import may_be_filtered_out
from shapelsp.libraries.torch.modules import MODULE
from shapelsp.libraries.tracing.chain import report
from shapelsp.libraries.tracing.probing import note_called, probe_later
from shapelsp.libraries.tracing.wrappers import Wrapper, target_of
from shapelsp.libraries.versions import Since

FORCED_EAGER = "the stance is force_eager"  # a mark


class Compiled(Wrapper):
    """A compiled function, or the module that stands in for a compiled one."""

    def __init__(self, name: str, function: Value, mode: Mode, *, is_module: bool = False) -> None:
        super().__init__(function)
        self.name, self.mode = name, mode
        self.binds, self.family = not is_module, MODULE if is_module else ""

    def call(self, call: Call, arguments: Arguments) -> Value:
        m = call.machine
        note_called(m, self)
        if mode_of(m) is not None or m.marks.get(FORCED_EAGER):
            return call.invoke_with(self.function, arguments)
        on_compiled_call.fire(call, self, arguments)
        positional = tuple(with_subclass(m, each) if isinstance(each, Value) else each for each in arguments.positional)
        named = {key: with_subclass(m, each) for key, each in arguments.named.items()}
        with entering(m, self.name, self.mode):
            return call.invoke_with(self.function, Arguments(positional, named, arguments.open_named))

    def attribute(self, call: Call, name: str) -> Value | None:
        if name in ("forward", "__call__"):
            return self
        if name in ("_orig_mod", "__wrapped__"):
            return self.function
        if f"{self.family}.{name}" in OPERATIONS:
            return None
        if isinstance(call.node, ast.Attribute) and call.node.value is self.mode.site.node and self.family:
            note_called(call.machine, self)
            if isinstance(self.function, Instance) and classes.find_member(call.machine, self.function.cls, name):
                message = f"compiling a module covers only its `forward`, so `{name}` runs uncompiled"
                report(call, ControlMisuse, message, f"compile the method: `torch.compile(model.{name})`", fails=False)
        return call.attribute(self.function, name)

    def store(self, call: Call, name: str, value: Value) -> None:
        attributes.store(call.machine, self.function, name, value, call.node)


class _CompiledInPlace(Compiled):
    """Stands as the `forward` of a module after `module.compile()`, which really replaces what calls `forward`."""

    def call(self, call: Call, arguments: Arguments) -> Value:
        if not (isinstance(call.node, ast.Call) and getattr(call.node.func, "attr", None) == "forward"):
            return super().call(call, arguments)
        note_called(call.machine, self)
        if mode_of(call.machine) is None:
            message = "calling `forward` directly bypasses `compile()`, so it runs uncompiled"
            report(call, ControlMisuse, message, "call the module itself", fails=False)
        return call.invoke_with(self.function, arguments)


on_compile: Hook[[Call, Compiled]] = Hook()
on_compiled_call: Hook[[Call, Compiled, Arguments]] = Hook()  # from eager code, before tracing starts


class _Compiler(Native):
    """`torch.compile(...)` with its options and no function yet."""

    def __init__(self, name: str, mode: Mode | None) -> None:
        self.name, self.mode = name, mode

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if not arguments.positional:
            return None
        target = call.machine.narrow(element_of(arguments.positional[0]))
        if self.mode is None or may_be_filtered_out(call.machine, target):
            return target
        return _wrap(call, self.name, target, self.mode._replace(site=call.place))


def _wrap(call: Call, name: str, target: Value, mode: Mode) -> Value:
    if isinstance(target, Class):
        _wrap(call, name, Instance(target, label="self"), mode)
        return target
    is_module = isinstance(target, Instance) or (isinstance(target, Native) and target.family == MODULE)
    compiled = Compiled(name, target, mode, is_module=is_module)
    _announce(call, compiled)
    return target if isinstance(target, Unknown) else compiled


def _announce(call: Call, compiled: Compiled) -> None:
    m, namespace = call.machine, call.machine.frame.namespace
    if m.isolated or m.regions:
        return
    on_compile.fire(call, compiled)
    inner = compiled.function
    while isinstance(inner, Compiled):
        inner = inner.function

    def probe_layers() -> None:
        """A `Sequential` has no signature to make arguments from."""
        if (compiled, "called") not in m.remembered:
            mark, recorder, m.recorder = m.trail.mark(), m.recorder, None
            with m.ledger.silence(), m.running(Frame(namespace, local=True)):
                calls.call(m, compiled, Arguments((m.unknown("the input is not known", call.node),)), call.node)
            m.recorder = recorder
            m.trail.rewind(mark)

    if isinstance(inner, Native | Instance) and target_of(m, compiled) is None:
        m.deferred.append(probe_layers)
    else:
        probe_later(call, compiled)


def _flag(call: Call, arguments: Arguments, name: str, default: bool | None) -> bool | None:
    """None if it is not known."""
    if (value := arguments.named.get(name)) is None:
        return None if arguments.open_named else default
    return default if is_none(value) else call.machine.decisions.decide(call.truth(value))


def _mode(call: Call, arguments: Arguments) -> Mode | None:
    """None if compiling is switched off."""
    if _flag(call, arguments, "disable", False):
        return None
    fullgraph = _flag(call, arguments, "nopython" if "nopython" in arguments.named else "fullgraph", False)
    return Mode("compile", call.place, fullgraph, _flag(call, arguments, "dynamic", None))


@op("torch.compile")
def compile_callable(call: Call, arguments: Arguments) -> Value:
    compiler = _Compiler(call.name, _mode(call, arguments))
    given = element_of(arguments.positional[0]) if arguments.positional else arguments.named.get("model")
    if given is None or is_none(given := call.narrow(given)):
        return compiler
    return compiler.call(call, Arguments((given,))) or given


alias("torch.compiler.compile", "torch.compile")


@op("torch._dynamo.optimize")
def optimize(call: Call, arguments: Arguments) -> Value:
    return _Compiler(call.name, _mode(call, arguments))


@op(f"{MODULE}.compile")
def compile_in_place(call: Call, arguments: Arguments) -> None:
    if not arguments.positional or (mode := _mode(call, arguments)) is None:
        return
    module = call.narrow(element_of(arguments.positional[0]))
    if may_be_filtered_out(call.machine, module):
        return
    if isinstance(module, Instance):
        compiled = _CompiledInPlace("Module.compile", call.attribute(module, "forward"), mode)
        call.machine.trail.set(module.attributes, "forward", compiled)
        _announce(call, compiled)
    else:
        _wrap(call, "Module.compile", module, mode)


@on_discard
def _report_discarded(call: Call, value: Value) -> None:
    if isinstance(value, Compiled) and value.mode.site.node is getattr(call.node, "value", None):
        if value.mode.compiler == "compile":
            note_called(call.machine, value)
            message = "the result of `torch.compile` is discarded, so nothing is compiled"
            cure = "keep the result and call that" + ", or use `module.compile()`" * bool(value.family)
            report(call, ControlMisuse, message, cure, fails=False)


@op("torch.export.export")
def export(call: Call, mod: Value, args: Value, kwargs: Value | None = None, **options: Value) -> Value:
    m = call.machine
    default = not Since.EXPORT_IS_NOT_STRICT.holds(m)
    strict = _flag(call, Arguments((), options), "strict", default)
    exported = Compiled(call.name, mod, Mode("export", call.place, fullgraph=True, strict=bool(strict)))
    known, rest = kwargs.entries if isinstance(kwargs, Dict) else ({}, kwargs)
    named = {key: value for key, value in known.items() if isinstance(key, str)}
    call.invoke_with(exported, Arguments(call.items(args), named, rest is not None))
    return _Exported(mod)


class _Exported(Native):
    def __init__(self, module: Value) -> None:
        self.module = module

    def attribute(self, call: Call, name: str) -> Value | None:
        return Partial(External("copy.copy"), (self.module,)) if name == "module" else None


@op("torch.jit.script")
def script(call: Call, obj: Value, *others: object, **options: object) -> Value:
    """The function itself comes back, since scripting fails or not when it is asked for, whatever is passed later."""
    if not isinstance(obj, Class):
        _wrap(call, call.name, obj, Mode("script", call.place))
    return obj


@op("torch.jit.trace")
def trace(call: Call, func: Value, *others: object, **options: object) -> Value:
    return func
