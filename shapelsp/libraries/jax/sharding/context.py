"""The mesh that a bare `PartitionSpec` is read against."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, on_discard, op
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Native, Value
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.jax.sharding import named_axes
from shapelsp.libraries.jax.sharding.meshes import Mesh
from shapelsp.libraries.jax.sharding.refusals import When, refuse
from shapelsp.libraries.tracing.probing import is_probing
from shapelsp.syntax.source import Located

alias("jax.sharding.{set_mesh,use_mesh}", "jax.set_mesh")
_SETTERS = ("set_mesh", "use_mesh", "use_abstract_mesh", "auto_axes", "explicit_axes", "enter_context", "__enter__")
_EAGER_ONLY_SINCE = (0, 8)
_LASTING = "the mesh that was set"


class MeshSetting(Native):
    """It holds within a `with`, or from here on if it is a statement."""

    def __init__(self, mesh: Value) -> None:
        self.mesh = mesh


@op("jax.set_mesh", "jax.sharding.use_abstract_mesh")
def set_mesh(call: Call, mesh: Tree) -> Value:
    staged = next((each for each in call.regions if each.stages_all and each.library == "jax"), None)
    if staged and call.name == "jax.set_mesh" and (call.version("jax") or ()) >= _EAGER_ONLY_SINCE:
        cure = "set it outside, or use `jax.sharding.use_abstract_mesh`"
        refuse(call, "`jax.set_mesh` cannot be used in traced code", cure, [staged.site])
    setting = MeshSetting(call.narrowed(mesh))
    if call.isolated:
        call.declare(setting)
    return setting


@on_discard
def _set_for_good(call: Call, value: Value) -> None:
    if isinstance(value, MeshSetting):
        call.mark(_LASTING, value)


def managers(view: View) -> Iterator[Value]:
    """Of the open `with` statements, innermost first."""
    for frame in reversed(view.frames):
        for statement in reversed(frame.statements):
            for item in reversed(statement.items) if isinstance(statement, ast.With) else ():
                if (manager := frame.values.get(item.context_expr)) is not None:
                    yield view.narrowed(manager)


def mesh_in_context(call: Call, *, legacy: bool = False) -> Mesh | None:
    """None if it is not known. With `legacy`, that of a plain `with mesh:` counts too."""
    if any(binder.spans_devices for binder in named_axes.binders(call)):
        return None  # its axes have become manual
    setting = None if is_probing(call) else call.marks.get(_LASTING)  # a probe comes after the last of them
    for manager in managers(call):
        if legacy and isinstance(manager, Mesh):
            return manager
        if isinstance(manager, MeshSetting):
            setting = manager
            break
        if isinstance(manager, Mesh) or not isinstance(manager, Native):  # it may set one
            return None
    setting = setting or _set_on_loading(call)
    return setting.mesh if setting and isinstance(setting.mesh, Mesh) else None


def require_mesh(call: Call, subject: str, help: str) -> None:
    """For where `mesh_in_context` knows of none."""
    if not (named_axes.binders(call) or _LASTING in call.marks or any(managers(call)) or _setters(call)):
        refuse(call, f"{subject} needs a mesh in context, and none is set", help, when=When.NO_MESH)


def _set_on_loading(call: Call) -> MeshSetting | None:
    """A module's mesh holds in its functions, if nothing around sets another."""
    setters = _setters(call)
    if len(setters) != 1 or not isinstance(setters[0], ast.Expr):
        return None
    if not any(setters[0] in module.body for module in call.nearby_modules()):
        return None
    settings = call.declared(MeshSetting, ("set_mesh",))
    if len(settings) != 1:
        return None
    call.assume("the mesh in context is the one that the module sets")
    return settings[0]


def _setters(view: View) -> list[Located]:
    found = view.statements_mentioning(view.nearby_modules(), *_SETTERS)
    return [each for each in dict.fromkeys(found) if not isinstance(each, ast.Import | ast.ImportFrom)]
