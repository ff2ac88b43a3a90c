"""Whether jaxtyping's checks are switched off."""

from __future__ import annotations

import ast

from shapelsp.infer.scene import Scene
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.libraries.checkers import SWITCH
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.source import Located

SWITCH_AT_RUN_TIME = '`jaxtyping.config.update("jaxtyping_disable", True)`'


def is_disabled(scene: Scene) -> bool:
    """Whether `jaxtyped` may be switched off: by the settings, on this path, or in a file nearby."""
    if scene.settings.jaxtyping_disabled or scene.marks.get(SWITCH):
        return True
    return any(is_disabled_by(scene, module) for module in scene.nearby_modules())


def is_disabled_by(scene: Scene, module: Namespace) -> bool:
    on_loading = False
    for node in sorted(scene.statements_mentioning([module], SWITCH), key=lambda node: node.lineno):
        if (value := switch_value(node)) is None:
            continue
        function = _function_around(module, node)
        if "environ" in ast.unparse(node):
            if is_set(value) and not imports_jaxtyping(scene, module, None if function else node.lineno):
                return True
        elif function is None:
            on_loading = is_set(value)
        elif is_set(value) and not _is_unused_manager(scene, module, function):
            return True
    return on_loading


def switch_value(statement: ast.AST) -> ast.expr | None:
    """The value that a statement gives to the switch or to its environment variable."""
    for node in ast.walk(statement):
        match node:
            case (
                ast.Assign([ast.Attribute(attr=key) | ast.Subscript(slice=ast.Constant(key))], value)
                | ast.Call(args=[ast.Constant(key), value])
                | ast.Dict([ast.Constant(key)], [value])
                | ast.keyword(key, value)
            ) if str(key).lower() == SWITCH:
                return value
    return None


def is_set(value: ast.expr) -> bool:
    return not isinstance(value, ast.Constant) or str(value.value).lower() in ("1", "true")


def _function_around(module: Namespace, node: Located) -> FunctionNode | None:
    functions = (each for each in module.entries if isinstance(each, FunctionNode))
    return next((each for each in functions if each.lineno <= node.lineno <= (each.end_lineno or 0)), None)


def _is_unused_manager(scene: Scene, module: Namespace, function: FunctionNode) -> bool:
    is_manager = any(scene.library_name(each, module).endswith("contextmanager") for each in function.decorator_list)
    return is_manager and not scene.statements_mentioning([module], function.name.lower())


def imports_jaxtyping(scene: Scene, module: Namespace, before: int | None) -> bool:
    """Whether loading the module up to a line imports jaxtyping, itself or through the project's other modules."""
    pending = [(module, before)]
    seen = {module}
    for namespace, limit in pending:
        for statement in namespace.import_statements:
            if limit is None or statement.lineno < limit:
                names = scene.imported_names(namespace, statement)
                if any(name.partition(".")[0] == "jaxtyping" for name in names):
                    return True
                fresh = [each for each in scene.loaded_by(namespace, statement) if each not in seen]
                seen.update(fresh)
                pending += [(each, None) for each in fresh]
    return False
