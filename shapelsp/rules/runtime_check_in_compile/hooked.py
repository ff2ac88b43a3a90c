"""Checkers that an import hook has put on a function."""

from __future__ import annotations

import ast

from shapelsp.infer.scene import OPERATIONS, Scene
from shapelsp.infer.values import Arguments, External, Function, Unknown
from shapelsp.libraries.import_hooks import ImportHook
from shapelsp.libraries.torch.compiler.compiling import Compiled
from shapelsp.libraries.torch.compiler.modes import CompileMode
from shapelsp.rules.evidence.checker_switch import is_disabled
from shapelsp.rules.evidence.torch import Wording, break_wording, report_compiled
from shapelsp.rules.runtime_check_in_compile.troubles import SWITCH_OFF, tracing_bytecode, trouble
from shapelsp.syntax.magics import CHECKER_MAGIC
from shapelsp.syntax.spans import Label

_INSTALLERS = (
    CHECKER_MAGIC,
    "install_import_hook",
    "beartype_package",
    "beartype_packages",
    "beartype_this_package",
    "beartype_all",
)


def _hooks_on(scene: Scene, module: str) -> list[ImportHook]:
    return [hook for hook in scene.declared(ImportHook, _INSTALLERS) if hook.backend and hook.covers(module)]


def _report(scene: Scene, hook: ImportHook, wording: Wording, related: tuple[Label, ...] = ()) -> None:
    if hook.checker == "jaxtyped" and is_disabled(scene):
        return
    cure = "install the hook only in tests, or leave the compiled modules out of it"
    cure = "take the magic out, or define the compiled functions above it" if hook.from_line else cure
    cure += f"; or {SWITCH_OFF}" if hook.checker == "jaxtyped" else ""
    report_compiled(scene, scene.hazard(**wording, help=cure, at=hook.place.span, related=related))


def report_hooked_function(scene: Scene, function: Function) -> None:
    if (mode := tracing_bytecode(scene)) is None or isinstance(function.node, ast.Lambda):
        return
    for hook in _hooks_on(scene, scene.module_name(function.namespace)):
        if function.node.lineno < hook.from_line:
            continue
        wording = trouble(scene, hook.checker, hook.backend, function, mode)
        cause: ast.stmt = function.node
        local = next((node for node in ast.walk(function.node) if isinstance(node, ast.AnnAssign) and node.value), None)
        if (
            wording is None
            and hook.checker == "beartype"
            and local
            and "claw_is_pep526" not in ast.unparse(hook.place.node)
        ):
            wording, cause = (
                break_wording(scene, mode, f"beartype's check of an annotated local in `{function.name}`"),
                local,
            )
        if wording is not None:
            span = scene.module.source.name_span(function.node) if cause is function.node else scene.span(cause)
            _report(scene, hook, wording, (Label(span, "the hook puts a check here"),))


def report_unread_target(scene: Scene, compiled: Compiled) -> None:
    target = compiled.function
    if isinstance(target, Unknown) and target.place and isinstance(built := target.place.node, ast.Call):
        target = scene.value_of(built.func) or target
    if isinstance(target, External):
        _report_unread(scene, target.name, compiled.mode)


def report_unread_callee(scene: Scene, arguments: Arguments) -> None:
    if scene.name not in OPERATIONS and (mode := tracing_bytecode(scene)):
        _report_unread(scene, scene.name, mode)


def _report_unread(scene: Scene, name: str, mode: CompileMode) -> None:
    """The source of a hooked module may be out of reach. A hook is of use only where there are annotations."""
    for hook in _hooks_on(scene, name.rpartition(".")[0]) if mode.compiler == "compile" else ():
        if hook.packages is not None and (hook.checker, hook.backend) != ("jaxtyped", "typeguard"):
            wording = break_wording(scene, mode, f"the check that this hook puts on `{name}`")
            _report(scene, hook, wording, (Label(scene.place.span, "it is compiled here"),))
