"""The ways into a region: `torch.compile`, `Module.compile`, `torch.export` and TorchScript."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import (
    OPERATIONS,
    Hook,
    alias,
    on_call,
    on_declared_compiled,
    on_discard,
    op,
    site,
)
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
from shapelsp.libraries.releases import Since
from shapelsp.libraries.torch.compiler.modes import CompileMode, entering, mode_of
from shapelsp.libraries.torch.compiler.subclasses import with_subclass
from shapelsp.libraries.torch.members import may_be_filtered_out
from shapelsp.libraries.torch.modules import MODULE
from shapelsp.libraries.tracing.probing import note_called, probe_later, was_called
from shapelsp.libraries.tracing.wrappers import Wrapper, target_of
from shapelsp.shapes.causes import Why

_DISABLED = Why.ARGUMENTS("compiling is switched off")
_FILTERED = Why.BRANCHES("a test that is not decided chooses which members are compiled")
FORCED_EAGER = "the stance is force_eager"  # a mark


class Compiled(Wrapper):
    """A compiled function, or the module that stands in for a compiled one."""

    def __init__(self, name: str, function: Value, mode: CompileMode, *, is_module: bool = False) -> None:
        super().__init__(function)
        self.name, self.mode = name, mode
        self.binds, self.family = not is_module, MODULE if is_module else ""

    def call(self, call: Call, arguments: Arguments) -> Value:
        note_called(call, self)
        if mode_of(call) is not None or call.marks.get(FORCED_EAGER):
            return call.invoke_with(self.function, arguments)
        on_compiled_call.fire(call, self, arguments)
        positional = tuple(
            with_subclass(call, each) if isinstance(each, Value) else each for each in arguments.positional
        )
        named = {key: with_subclass(call, each) for key, each in arguments.named.items()}
        with entering(call, self.name, self.mode):
            return call.invoke_with(self.function, Arguments(positional, named, arguments.open_named))

    def attribute(self, call: Call, name: str) -> Value | None:
        if name in ("forward", "__call__"):
            return self
        if name in ("_orig_mod", "__wrapped__"):
            return self.function
        if f"{self.family}.{name}" in OPERATIONS:
            return None
        if isinstance(call.node, ast.Attribute) and call.node.value is self.mode.site.node and self.family:
            note_called(call, self)
            if isinstance(self.function, Instance) and call.member(self.function.cls, name):
                on_bypass.fire(call, name)
        return call.attribute(self.function, name)

    def store(self, call: Call, name: str, value: Value) -> None:
        call.store_attribute(self.function, name, value)


class _CompiledInPlace(Compiled):
    """Stands as the `forward` of a module after `module.compile()`, which really replaces what calls `forward`."""

    def call(self, call: Call, arguments: Arguments) -> Value:
        if not (isinstance(call.node, ast.Call) and getattr(call.node.func, "attr", None) == "forward"):
            return super().call(call, arguments)
        note_called(call, self)
        if mode_of(call) is None:
            on_bypass.fire(call, "forward")
        return call.invoke_with(self.function, arguments)


on_bypass: Hook[[str]] = Hook()  # a method of a compiled module is reached in a way that leaves it uncompiled
on_discard_compiled: Hook[[Compiled]] = Hook()
on_compile: Hook[[Compiled]] = Hook()
on_compiled_call: Hook[[Compiled, Arguments]] = Hook()  # from eager code, before tracing starts


class _Compiler(Native):
    """`torch.compile(...)` with its options and no function yet."""

    def __init__(self, name: str, mode: CompileMode | None, options: dict[str, Value]) -> None:
        self.name, self.mode, self.options = name, mode, options

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if not arguments.positional:
            return None
        target = call.narrowed(element_of(arguments.positional[0]))
        if self.mode is None or may_be_filtered_out(call, target):
            call.note_site(self.name, self.options, _FILTERED if self.mode else _DISABLED)
            return target
        call.note_site(self.name, self.options)
        return _wrap(call, self.name, target, self.mode._replace(site=call.place))


def _wrap(call: Call, name: str, target: Value, mode: CompileMode) -> Value:
    if isinstance(target, Class):
        _wrap(call, name, Instance(target, label="self"), mode)
        return target
    is_module = isinstance(target, Instance) or (isinstance(target, Native) and target.family == MODULE)
    compiled = Compiled(name, target, mode, is_module=is_module)
    if isinstance(target, Unknown):
        call.note_site(name, {}, target.cause)
    _announce(call, compiled)
    return target if isinstance(target, Unknown) else compiled


def _announce(call: Call, compiled: Compiled) -> None:
    namespace = call.frame.namespace
    if call.isolated or call.regions:
        return
    on_compile.fire(call, compiled)
    inner = compiled.function
    while isinstance(inner, Compiled):
        inner = inner.function

    def probe_layers() -> None:
        """A `Sequential` has no signature to make arguments from."""
        if not was_called(call, compiled):
            call.probe(
                namespace,
                compiled,
                lambda: Arguments((call.unknown(Why.ARGUMENTS("the input is not known")),)),
                heard=True,
            )

    if isinstance(inner, Native | Instance | External) and target_of(call, compiled) is None:
        call.later(probe_layers)
    else:
        probe_later(call, compiled)


def _flag(call: Call, arguments: Arguments, name: str, default: bool | None) -> bool | None:
    """None if it is not known."""
    if (value := arguments.named.get(name)) is None:
        return None if arguments.open_named else default
    return default if is_none(value) else call.decided(call.truth(value))


def _mode(call: Call, arguments: Arguments) -> CompileMode | None:
    """None if compiling is switched off."""
    if _flag(call, arguments, "disable", False):
        return None
    fullgraph = _flag(call, arguments, "nopython" if "nopython" in arguments.named else "fullgraph", False)
    return CompileMode("compile", call.place, fullgraph, _flag(call, arguments, "dynamic", None))


@site("torch.compile")
def compile_callable(call: Call, arguments: Arguments) -> Value:
    compiler = _Compiler(call.name, _mode(call, arguments), {k: v for k, v in arguments.named.items() if k != "model"})
    given = element_of(arguments.positional[0]) if arguments.positional else arguments.named.get("model")
    if given is None or is_none(given := call.narrow(given)):
        return compiler
    return compiler.call(call, Arguments((given,))) or given


alias("torch.compiler.compile", "torch.compile")


@op("torch._dynamo.optimize")
def optimize(call: Call, arguments: Arguments) -> Value:
    return _Compiler(call.name, _mode(call, arguments), arguments.named)


@op(f"{MODULE}.compile")
def compile_in_place(call: Call, arguments: Arguments) -> None:
    if not arguments.positional:
        return
    module, mode = call.narrow(element_of(arguments.positional[0])), _mode(call, arguments)
    if mode is None or may_be_filtered_out(call, module):
        call.note_site("Module.compile", arguments.named, _FILTERED if mode else _DISABLED)
        return
    call.note_site("Module.compile", arguments.named)
    if isinstance(module, Instance):
        compiled = _CompiledInPlace("Module.compile", call.attribute(module, "forward"), mode)
        call.write(module.attributes, "forward", compiled)
        _announce(call, compiled)
    else:
        _wrap(call, "Module.compile", module, mode)


@on_call
def _compile_unknown_module(call: Call, callee: Value, arguments: Arguments) -> None:
    match call.node:
        case ast.Call(ast.Attribute(attr="compile"), []) if (
            isinstance(callee, Unknown) and "torch" in call.module.imports
        ):
            if not arguments.named.keys().isdisjoint(("fullgraph", "dynamic", "backend", "mode")):
                call.note_site("Module.compile", arguments.named, callee.cause)


def compiled_by(call: Call, name: str, target: Value) -> Value:
    """For a framework that compiles what it is handed."""
    return _Compiler(name, CompileMode("compile", call.place), {}).call(call, Arguments((target,))) or target


@on_declared_compiled
def _declared(call: Call, target: Value) -> None:
    if not call.module.uses_jax:
        compiled_by(call, "torch.compile", target)


@on_discard
def _discarded(call: Call, value: Value) -> None:
    if isinstance(value, Compiled) and value.mode.site.node is getattr(call.node, "value", None):
        if value.mode.compiler == "compile":
            note_called(call, value)
            on_discard_compiled.fire(call, value)


@site("torch.export.export")
def export(call: Call, mod: Value, args: Value, kwargs: Value | None = None, **options: Value) -> Value:
    default = not Since.EXPORT_IS_NOT_STRICT.holds(call)
    strict = _flag(call, Arguments((), options), "strict", default)
    call.note_site(call.name, options)
    exported = Compiled(call.name, mod, CompileMode("export", call.place, fullgraph=True, strict=bool(strict)))
    known, rest = kwargs.entries if isinstance(kwargs, Dict) else ({}, kwargs)
    named = {key: value for key, value in known.items() if isinstance(key, str)}
    call.invoke_with(exported, Arguments(call.items(args), named, rest is not None))
    return _Exported(mod)


class _Exported(Native):
    def __init__(self, module: Value) -> None:
        self.module = module

    def attribute(self, call: Call, name: str) -> Value | None:
        return Partial(External("copy.copy"), (self.module,)) if name == "module" else None


@site("torch.jit.script")
def script(call: Call, obj: Value, *others: object, **options: object) -> Value:
    """The function itself comes back, since scripting fails or not when it is asked for, whatever is passed later."""
    call.note_site(call.name, {}, Why.LANGUAGE("a scripted class is not followed") if isinstance(obj, Class) else None)
    if not isinstance(obj, Class):
        _wrap(call, call.name, obj, CompileMode("script", call.place))
    return obj


@site("torch.jit.trace")
def trace(call: Call, func: Value, *others: object, **options: object) -> Value:
    call.note_site(call.name, {}, Why.LANGUAGE("what `torch.jit.trace` bakes in is not checked"))
    return func
