"""The ways in which people switch jaxtyping's checks off, and those among them that do not work."""

from __future__ import annotations

import ast
import re
from functools import partial

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_call, on_operation, on_store_attribute, on_store_item
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Const, External, Unknown, Value, key_of
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.libraries.tracing import surroundings
from shapelsp.libraries.tracing.events import Hazard
from shapelsp.libraries.versions import Since
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.source import Located

_SWITCH = "jaxtyping_disable"
_CONFIGS = ("jaxtyping.config", "jaxtyping._config.config")
_UPDATE = '`jaxtyping.config.update("jaxtyping_disable", True)`'
_REMOVED = "_check_dataclass_annotations"
_PRIVATE = re.compile(r"(jaxtyping|beartype|typeguard)(\.\w+)*\._(?!_)\w+(\.\w+)*")


class IneffectiveDisable(Hazard):
    """Checks are not switched off, or not on again, as the code means them to be."""


class PrivatePatch(Hazard):
    """A checker's private name is replaced."""


def is_disabled(m: Machine) -> bool:
    """Whether `jaxtyped` may be switched off: by the settings, on this path, or in a file nearby."""
    if m.program.settings.jaxtyping_disabled or m.marks.get(_SWITCH):
        return True
    return any(_is_disabled_by(m, module) for module in surroundings.nearby(m))


def _is_disabled_by(m: Machine, module: Namespace) -> bool:
    on_loading = False
    for node in sorted(surroundings.statements_mentioning(m, [module], _SWITCH), key=lambda node: node.lineno):
        if (value := _setting(node)) is None:
            continue
        function = _function_around(module, node)
        if "environ" in ast.unparse(node):
            if _is_set(value) and not _imports_jaxtyping(m, module, None if function else node.lineno):
                return True
        elif function is None:
            on_loading = _is_set(value)
        elif _is_set(value) and not _is_unused_manager(m, module, function):
            return True
    return on_loading


def _setting(statement: ast.AST) -> ast.expr | None:
    """The value that a statement gives to the switch or to its environment variable."""
    for node in ast.walk(statement):
        match node:
            case (
                ast.Assign([ast.Attribute(attr=key) | ast.Subscript(slice=ast.Constant(key))], value)
                | ast.Call(args=[ast.Constant(key), value])
                | ast.Dict([ast.Constant(key)], [value])
                | ast.keyword(key, value)
            ) if str(key).lower() == _SWITCH:
                return value
    return None


def _is_set(value: ast.expr) -> bool:
    return not isinstance(value, ast.Constant) or str(value.value).lower() in ("1", "true")


def _function_around(module: Namespace, node: Located) -> FunctionNode | None:
    functions = (each for each in module.entries if isinstance(each, FunctionNode))
    return next((each for each in functions if each.lineno <= node.lineno <= (each.end_lineno or 0)), None)


def _is_unused_manager(m: Machine, module: Namespace, function: FunctionNode) -> bool:
    is_manager = any(ast.unparse(each).endswith("contextmanager") for each in function.decorator_list)
    return is_manager and not surroundings.statements_mentioning(m, [module], function.name.lower())


def _imports_jaxtyping(m: Machine, module: Namespace, before: int | None) -> bool:
    """Whether loading the module up to a line imports jaxtyping, itself or through the project's other modules."""
    pending = [(module, before)]
    seen = {module}
    for namespace, limit in pending:
        for statement in surroundings.imports(namespace):
            if limit is None or statement.lineno < limit:
                names = surroundings.imported_names(m, namespace, statement)
                if any(name.partition(".")[0] == "jaxtyping" for name in names):
                    return True
                fresh = [each for each in surroundings.loaded(m, namespace, statement) if each not in seen]
                seen.update(fresh)
                pending += [(each, None) for each in fresh]
    return False


def _report(call: Call, kind: type[Hazard], message: str, help: str, *, fails: bool, at: Located | None = None) -> None:
    m = call.machine
    if m.frame.local:  # a callee's own entry point reports it
        m.emit(kind(span=m.source.span(at or call.node), message=message, fails=fails, help=help))


def _variable_is_set(call: Call) -> None:
    m, module = call.machine, call.machine.frame.namespace.module
    value = _setting(m.frame.statements[-1]) if m.frame.statements and m.frame.local and not m.isolated else None
    if not isinstance(value, ast.Constant) or not _is_set(value):
        return
    reimports = surroundings.statements_mentioning(m, [module], "subprocess", "multiprocessing", "reload")
    if not _imports_jaxtyping(m, module, None if m.frame.function else call.node.lineno):
        _report_bare_checkers(call)
    elif not reimports and not _is_disabled_by(m, module):
        message = "jaxtyping read `JAXTYPING_DISABLE` when it was imported, so setting it now changes nothing"
        _report(call, IneffectiveDisable, message, f"set it before the first import, or use {_UPDATE}", fails=False)


def _config_is_set(call: Call, value: Value) -> None:
    m = call.machine
    is_off = call.truth(value) is True
    m.trail.set(m.marks, _SWITCH, is_off)
    if not is_off or m.isolated or not m.frame.local:
        return
    function = m.frame.function.node if m.frame.function else None
    if isinstance(function, FunctionNode) and _may_stay_off(function, m.frame.statements[-1]):
        message = "an exception before the checks are switched on again leaves them off, silently"
        _report(call, IneffectiveDisable, message, "restore the switch in the `finally` of a `try`", fails=False)
    else:
        _report_bare_checkers(call)


def _may_stay_off(function: FunctionNode, switching: ast.stmt) -> bool:
    if any("fixture" in ast.unparse(each) for each in function.decorator_list):
        return False  # pytest resumes a fixture whatever the test raises
    later = [each for each in flattened(function.body) if each.lineno > switching.lineno]
    restoring = [each for each in later if isinstance(each, ast.Expr | ast.Assign) and _setting(each) is not None]
    trials = [each for each in flattened(function.body) if isinstance(each, ast.Try)]
    protected = {inner for each in trials for inner in flattened([*each.finalbody, *_handled(each)])}
    if not restoring or not protected.isdisjoint(restoring):
        return False
    block = next((each for each in ast.walk(function) if switching in getattr(each, "body", ())), function)
    between = [each for each in later if each.lineno < restoring[0].lineno and each in flattened(block.body)]  # type: ignore[attr-defined]
    is_reached = restoring[0] not in flattened(getattr(block, "orelse", []))
    return is_reached and any(isinstance(node, ast.Yield | ast.Call) for each in between for node in ast.walk(each))


def _handled(trial: ast.Try) -> list[ast.stmt]:
    return [statement for handler in trial.handlers for statement in handler.body]


def _report_bare_checkers(call: Call) -> None:
    """In compiled code the checker itself is reported, with this in its help."""
    mentioning = partial(surroundings.statements_mentioning, call.machine, [call.machine.frame.namespace.module])
    is_decorator = any(isinstance(each, ast.expr) for each in mentioning("beartype"))
    if is_decorator and not mentioning("jaxtyped", "install_import_hook", "compile"):
        message = "this switches off only `jaxtyped`, and the bare `@beartype` in this file goes on checking"
        cure = "decorate with `@jaxtyped(typechecker=beartype)` instead, or run under `python -O`"
        _report(call, IneffectiveDisable, message, cure, fails=False)


@on_store_item
def _watch_environment(call: Call, target: Value, key: Value, value: Value) -> None:
    if isinstance(target, External) and target.name == "os.environ" and key_of(key) == _SWITCH.upper():
        _variable_is_set(call)


@on_store_attribute
def _watch_attribute(call: Call, target: Value, name: str, value: Value) -> None:
    if isinstance(target, External):
        if target.name in _CONFIGS and name == _SWITCH:
            _config_is_set(call, value)
        else:
            _report_patch(call, f"{target.name}.{name}")


@on_operation
def _watch_call(call: Call, arguments: Arguments) -> None:
    if call.name in ("os.environ.setdefault", "os.environ.update", "os.putenv"):
        _variable_is_set(call)
    elif call.short_name == "update" and call.name.removesuffix(".update") in _CONFIGS:
        if len(values := arguments.values) == 2 and str(key_of(values[0])).lower() == _SWITCH:
            _config_is_set(call, values[1])
    elif call.name.endswith(("mock.patch", "mock.patch.object")):
        _report_patch(call, _patched_name(arguments), raises=True)


@on_call
def _watch_fixtures(call: Call, callee: Value, arguments: Arguments) -> None:
    if isinstance(callee, Unknown) and callee.name and callee.name.endswith(("monkeypatch.setattr", "mocker.patch")):
        _report_patch(call, _patched_name(arguments), raises=True)


def _patched_name(arguments: Arguments) -> str:
    match arguments.values:
        case [External(owner), Const(str(name)), *_]:
            return f"{owner}.{name}"
        case [Const(str(name)), *_]:
            return name
    return ""


def _report_patch(call: Call, name: str, *, raises: bool = False) -> None:
    m = call.machine
    if not _PRIVATE.fullmatch(name) or name.startswith(_CONFIGS) or m.isolated:
        return
    library = name.partition(".")[0]
    if m.program.module_name(m.source.path).partition(".")[0] == library:
        return
    cure = f"to switch checks off for a while, use {_UPDATE}" if library == "jaxtyping" else "use a public option"
    if not (name.endswith(f".{_REMOVED}") and Since.DATACLASS_HOOK_IS_GONE.holds(m)):
        _report(call, PrivatePatch, f"`{name}` is private, and any release may change it", cure, fails=False)
        return
    gone = f"`{_REMOVED}` is gone since jaxtyping 0.3.0"
    _report(call, PrivatePatch, f"{gone}, so patching it {'raises' if raises else 'changes nothing'}", cure, fails=True)
    for node in _earlier_reads(m.source.tree, call.node.lineno):
        _report(call, PrivatePatch, f"{gone}, so reading it raises", cure, fails=True, at=node)


def _earlier_reads(tree: ast.Module, line: int) -> list[Located]:
    """Where the original is saved, before it is replaced."""
    guarded = {inner for node in ast.walk(tree) if isinstance(node, ast.Try | ast.If) for inner in ast.walk(node)}
    return [
        node
        for node in ast.walk(tree)
        if (isinstance(node, ast.Attribute) and node.attr == _REMOVED and isinstance(node.ctx, ast.Load))
        or (isinstance(node, ast.alias) and node.name == _REMOVED)
        if node.lineno < line and node not in guarded
    ]
