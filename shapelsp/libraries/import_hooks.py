"""Import hooks that put a runtime checker on every function of a package."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import NONE, Const, List, Native, Place, Tuple, Value, element_of
from shapelsp.syntax.magics import CHECKER_MAGIC


@dataclass(eq=False)
class ImportHook(Native):
    checker: str  # as `Checker.name`
    backend: str | None
    packages: tuple[str, ...] | None  # None for every package
    loaded: frozenset[str]  # modules that were imported before it, and so are left as they are
    place: Place
    from_line: int = 0  # of a notebook, whose functions above it are left as they are

    def covers(self, module: str) -> bool:
        is_named = self.packages is None or any(f"{module}.".startswith(f"{each}.") for each in self.packages)
        return is_named and module not in self.loaded


def _install(call: Call, checker: str, backend: str | None, names: Value | None) -> Value:
    module = call.module
    given = map(element_of, names.items) if isinstance(names, Tuple | List) else [names]
    packages = tuple(each.value for each in given if isinstance(each, Const) and isinstance(each.value, str))
    earlier = [each for each in module.import_statements if call.frame.function or each.lineno < call.node.lineno]
    loaded = {name for statement in earlier for name in call.imported_names(module, statement)}
    loaded.add(call.module_name(module))
    hook = ImportHook(checker, backend, None if names is None else packages, frozenset(loaded), call.place)
    if not _is_under_flag(call):
        call.declare(hook)
    return hook


def _is_under_flag(call: Call) -> bool:
    frame, line = call.frame, call.node.lineno
    scope = frame.function.node if frame.function else call.module.source.tree
    branches = [
        node for node in ast.walk(scope) if isinstance(node, ast.If) and "__name__" not in ast.unparse(node.test)
    ]
    return any(node.lineno <= line <= (node.end_lineno or 0) for node in branches)


@op("jaxtyping.install_import_hook")
def jaxtyping_hook(call: Call, modules: Value, typechecker: Value) -> Value:
    written = " ".join(str(getattr(part, "value", "")) for part in getattr(typechecker, "items", [typechecker]))
    backend = next((name for name in ("beartype", "typeguard") if name in written), None)
    return _install(call, "jaxtyped", backend, modules)


@op(f"builtins.{CHECKER_MAGIC}")
def notebook_magic(call: Call, typechecker: str) -> Value:
    backend = typechecker if typechecker in ("beartype", "typeguard") else None
    own = (call.module_name(call.module),)
    call.declare(ImportHook("jaxtyped", backend, own, frozenset(), call.place, call.node.lineno))
    return NONE


@op("typeguard.install_import_hook")
def typeguard_hook(call: Call, packages: Value | None = None, **options: object) -> Value:
    return _install(call, "typeguard", "typeguard", packages)


@op("beartype.claw.{beartype_package,beartype_packages,beartype_all}")
def beartype_hook(call: Call, *names: Value, **options: Value) -> Value:
    named = options.get("package_name") or options.get("package_names")
    return _install(call, "beartype", "beartype", names[0] if names else named)


@op("beartype.claw.beartype_this_package")
def beartype_own_package(call: Call, **options: object) -> Value:
    path = call.module.source.path
    module = call.module_name(call.module)
    return _install(
        call, "beartype", "beartype", Const(module if path.endswith("__init__.py") else module.rpartition(".")[0])
    )
