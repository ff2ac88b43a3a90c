"""Import hooks that put a checker on every function of a package, which compiled code then runs into."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, on_enter, on_operation, op
from shapelsp.infer.python import resolution
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Arguments,
    Const,
    External,
    Function,
    List,
    Native,
    Place,
    Tuple,
    Unknown,
    Value,
    element_of,
)
from shapelsp.libraries.checking import switches
from shapelsp.libraries.checking.hazards import SWITCH_OFF, CheckInRegion, tracing_bytecode, trouble
from shapelsp.libraries.torch.compiler.entries import Compiled, on_compile
from shapelsp.libraries.torch.compiler.regions import Mode, Wording, break_wording, emit
from shapelsp.libraries.tracing import surroundings
from shapelsp.syntax.spans import Label

_INSTALLERS = ("install_import_hook", "beartype_package", "beartype_packages", "beartype_this_package", "beartype_all")


@dataclass(eq=False)
class ImportHook(Native):
    checker: str  # as `Checker.name`
    backend: str | None
    packages: tuple[str, ...] | None  # None for every package
    loaded: frozenset[str]  # modules that were imported before it, and so are left as they are
    place: Place

    def covers(self, module: str) -> bool:
        is_named = self.packages is None or any(f"{module}.".startswith(f"{each}.") for each in self.packages)
        return is_named and module not in self.loaded


def _install(call: Call, checker: str, backend: str | None, names: Value | None) -> Value:
    m, module = call.machine, call.machine.frame.namespace.module
    given = map(element_of, names.items) if isinstance(names, Tuple | List) else [names]
    packages = tuple(each.value for each in given if isinstance(each, Const) and isinstance(each.value, str))
    earlier = [each for each in surroundings.imports(module) if m.frame.function or each.lineno < call.node.lineno]
    loaded = {name for statement in earlier for name in surroundings.imported_names(m, module, statement)}
    loaded.add(m.program.module_name(module.source.path))
    hook = ImportHook(checker, backend, None if names is None else packages, frozenset(loaded), call.place)
    if not _is_under_flag(call):
        surroundings.declare(m, hook)
    return hook


def _is_under_flag(call: Call) -> bool:
    frame, line = call.machine.frame, call.node.lineno
    scope = frame.function.node if frame.function else call.machine.source.tree
    branches = [
        node for node in ast.walk(scope) if isinstance(node, ast.If) and "__name__" not in ast.unparse(node.test)
    ]
    return any(node.lineno <= line <= (node.end_lineno or 0) for node in branches)


@op("jaxtyping.install_import_hook")
def jaxtyping_hook(call: Call, modules: Value, typechecker: Value) -> Value:
    written = " ".join(str(getattr(part, "value", "")) for part in getattr(typechecker, "items", [typechecker]))
    backend = next((name for name in ("beartype", "typeguard") if name in written), None)
    return _install(call, "jaxtyped", backend, modules)


@op("typeguard.install_import_hook")
def typeguard_hook(call: Call, packages: Value | None = None, **options: object) -> Value:
    return _install(call, "typeguard", "typeguard", packages)


@op("beartype.claw.{beartype_package,beartype_packages,beartype_all}")
def beartype_hook(call: Call, *names: Value, **options: Value) -> Value:
    named = options.get("package_name") or options.get("package_names")
    return _install(call, "beartype", "beartype", names[0] if names else named)


@op("beartype.claw.beartype_this_package")
def beartype_own_package(call: Call, **options: object) -> Value:
    path = call.machine.source.path
    module = call.machine.program.module_name(path)
    return _install(
        call, "beartype", "beartype", Const(module if path.endswith("__init__.py") else module.rpartition(".")[0])
    )


def _hooks_on(m: Machine, module: str) -> list[ImportHook]:
    return [hook for hook in surroundings.declared(m, ImportHook, _INSTALLERS) if hook.backend and hook.covers(module)]


def _report(call: Call, hook: ImportHook, wording: Wording, related: tuple[Label, ...] = ()) -> None:
    if hook.checker == "jaxtyped" and switches.is_disabled(call.machine):
        return
    cure = "install the hook only in tests, or leave the compiled modules out of it"
    cure += f"; or {SWITCH_OFF}" if hook.checker == "jaxtyped" else ""
    emit(call, CheckInRegion(span=hook.place.span, **wording, help=cure, related=related))


@on_enter
def _report_hooked_function(call: Call, function: Function) -> None:
    m = call.machine
    if (mode := tracing_bytecode(m)) is None or isinstance(function.node, ast.Lambda):
        return
    for hook in _hooks_on(m, m.program.module_name(function.namespace.source.path)):
        wording = trouble(m, hook.checker, hook.backend, function, mode)
        cause: ast.stmt = function.node
        local = next((node for node in ast.walk(function.node) if isinstance(node, ast.AnnAssign) and node.value), None)
        if (
            wording is None
            and hook.checker == "beartype"
            and local
            and "claw_is_pep526" not in ast.unparse(hook.place.node)
        ):
            wording, cause = (
                break_wording(m, mode, f"beartype's check of an annotated local in `{function.name}`"),
                local,
            )
        if wording is not None:
            span = m.source.name_span(function.node) if cause is function.node else m.source.span(cause)
            _report(call, hook, wording, (Label(span, "the hook puts a check here"),))


@on_compile
def _report_unread_target(call: Call, compiled: Compiled) -> None:
    target = compiled.function
    if isinstance(target, Unknown) and target.place and isinstance(built := target.place.node, ast.Call):
        target = call.machine.frame.values.get(built.func, target)
    if isinstance(target, External):
        _report_unread(call, target.name, compiled.mode)


@on_operation
def _report_unread_callee(call: Call, arguments: Arguments) -> None:
    if call.machine.regions and call.name not in OPERATIONS and (mode := tracing_bytecode(call.machine)):
        _report_unread(call, call.name, mode)


def _report_unread(call: Call, name: str, mode: Mode) -> None:
    """The source of a hooked module may be out of reach. A hook is of use only where there are annotations."""
    m = call.machine
    for hook in _hooks_on(m, name.rpartition(".")[0]) if mode.compiler == "compile" else ():
        if hook.packages is not None and (hook.checker, hook.backend) != ("jaxtyped", "typeguard"):
            wording = break_wording(m, mode, f"the check that this hook puts on `{name}`")
            _report(call, hook, wording, (Label(call.place.span, "it is compiled here"),))


@op("importlib.import_module")
def import_module(call: Call, name: str) -> Value:
    """Code that installs a hook often imports by name after it."""
    if not all(part.isidentifier() for part in name.split(".")):
        raise NotUnderstood
    return resolution.import_module(call.machine, name)
