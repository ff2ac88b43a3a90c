"""Import hooks that put a checker on every function of a package, which compiled code then runs into."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from shapelsp.infer.call import Call
from shapelsp.infer.iteration import element_of
from shapelsp.infer.machine import Machine
from shapelsp.infer.notes import name_span
from shapelsp.infer.registry import on_enter, op
from shapelsp.infer.values import Const, External, Function, List, Native, Place, Tuple, Unknown, Value
from shapelsp.libraries.checking import switches
from shapelsp.libraries.checking.hazards import SWITCH_OFF, CheckInRegion, tracing_bytecode, trouble
from shapelsp.libraries.torch.compiler.entries import Compiled, on_compile
from shapelsp.libraries.torch.compiler.regions import Wording, break_wording, emit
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
    loaded.add(m.program.workspace.module_name(module.source.path))
    hook = ImportHook(checker, backend, None if names is None else packages, frozenset(loaded), call.place)
    surroundings.declare(m, hook)
    return hook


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
    module = call.machine.program.workspace.module_name(path)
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
    for hook in _hooks_on(m, m.program.workspace.module_name(function.namespace.source.path)):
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
            span = name_span(m.source, function.node) if cause is function.node else m.source.span(cause)
            _report(call, hook, wording, (Label(span, "the hook puts a check here"),))


@on_compile
def _report_unread_module(call: Call, compiled: Compiled) -> None:
    """The source of a hooked module may be out of reach. A hook is of use only where there are annotations."""
    m, target, mode = call.machine, compiled.function, compiled.mode
    if isinstance(target, Unknown) and target.place and isinstance(built := target.place.node, ast.Call):
        target = m.frame.values.get(built.func, target)
    if isinstance(target, External) and mode.compiler == "compile":
        for hook in _hooks_on(m, target.name.rpartition(".")[0]):
            if hook.packages is not None and (hook.checker, hook.backend) != ("jaxtyped", "typeguard"):
                wording = break_wording(m, mode, f"the check that this hook puts on `{target.name}`")
                _report(call, hook, wording, (Label(mode.site.span, "it is compiled here"),))
