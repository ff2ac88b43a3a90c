from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

from shapelsp.infer.scene import Scene, watch
from shapelsp.infer.values import Native
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.libraries.jax.sharding.context import managers
from shapelsp.libraries.jax.sharding.named_axes import Binder, binders, names_in, on_unbound
from shapelsp.libraries.jax.sharding.refusals import Refusal, When, listed, on_refusal
from shapelsp.libraries.jax.sharding.specs import suggestion
from shapelsp.rules.base import Rule
from shapelsp.syntax.spans import Label

RULE = Rule(
    "invalid-sharding",
    """\
JAX refuses a mesh, a layout or a collective.

These faults do not show in a test on one device, and often not before the mesh has its real size:

- a `PartitionSpec` that names an axis which the mesh lacks, or names one twice;
- a spec with more entries than the array has axes, as when one spec covers a tree with a scalar in it;
- an axis that is split over a number of devices that does not divide it;
- `in_specs`, `out_specs`, `in_shardings` or `out_shardings` that do not match the arguments or the result;
- a collective such as `psum` over a name that no open `vmap`, `pmap` or `shard_map` binds;
- a result of `shard_map` that varies over an axis which `out_specs` leaves out;
- on Explicit axes, operands whose layouts conflict.

A mesh, spec or size that is not known is never reported. A finding is a warning if a caller that is not in sight could
put it right, as by binding the name in an outer map.

## Bad

```python
import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

mesh = Mesh(jax.devices(), ("data",))
batch = {"tokens": jnp.zeros((8, 128)), "step": jnp.zeros(())}
batch = jax.device_put(batch, NamedSharding(mesh, P("data")))
```

## Good

```python
import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

mesh = Mesh(jax.devices(), ("data",))
batch = {"tokens": jnp.zeros((8, 128)), "step": jnp.zeros(())}
batch = jax.device_put(batch, {"tokens": NamedSharding(mesh, P("data")), "step": NamedSharding(mesh, P())})
```
""",
)

_RAISED = (ValueError, NameError, TypeError, AssertionError, RuntimeError, KeyError)
_CATCHING = {f"builtins.{base.__name__}" for each in _RAISED for base in each.__mro__}
_LOOSER_TYPES = ("jax_remove_size_one_mesh_axis_from_type", "remove_size_one_mesh_axis_from_type")
_BATCHING = ("vmap", "filter_vmap")
_OVER_DEVICES = ("pmap", "filter_pmap", "mesh", "make_mesh", "abstractmesh")


@watch(RULE, on_refusal)
def _refused(scene: Scene, refusal: Refusal) -> None:
    is_whole = _is_whole_program(scene)
    if scene.is_conditional or _is_caught(scene):
        return
    if refusal.when in (When.NO_MESH, When.NEVER_TRACED) and (not is_whole or _may_be_guarded(scene, ())):
        return
    if refusal.when is When.TYPED and scene.statements_mentioning(scene.nearby_modules(), *_LOOSER_TYPES):
        return
    fails = refusal.when in (When.ALWAYS, When.TYPED) or (is_whole and refusal.when is not When.ON_CPU)
    related = [*dict.fromkeys(refusal.related), *_callers(scene, refusal.related)]
    scene.report(scene.hazard(refusal.message, refusal.help, at=refusal.at, fails=fails, related=related))


@watch(RULE, on_unbound)
def _unbound(scene: Scene, name: str | None) -> None:
    maps, is_whole = list(binders(scene)), _is_whole_program(scene)
    if not (maps or is_whole) or scene.is_conditional or _is_caught(scene) or _may_be_guarded(scene, maps):
        return
    if not is_whole and (name is None or _may_be_bound_outside(scene, name, maps)):
        return
    bound = [each for binder in maps for each in binder.bound]
    message = f"`{scene.short_name}` runs over the axis `{name}`, "
    message += f"but the maps around it bind only {listed(bound)}" if bound else "which no map around it binds"
    cure = suggestion(name or "", bound) or "give a `vmap` or `pmap` that `axis_name`, or use an axis of the mesh"
    sites = [binder.opening.site for binder in maps]
    hazard = scene.hazard(message, cure, fails=is_whole, related=[*sites, *_callers(scene, sites)])
    if is_whole or any(binder.spans_devices for binder in maps):
        scene.report(hazard)
    elif bound:  # a `vmap` is often run within another map, so the sign of a slip is a name that it binds in vain
        scene.later(lambda: None if any(binder.is_used for binder in maps) else scene.report(hazard))


def _is_whole_program(scene: Scene) -> bool:
    """Whether all the callers are in sight: a module's body is running, and this call is one that it makes."""
    top = scene.frames[0]
    return top.function is None and bool(top.statements) and not scene.is_made_up


def _is_caught(scene: Scene) -> bool:
    """Code may try a layout or a name, to find out whether it works."""
    for frame in scene.frames:
        for statement, inner in zip(frame.statements, frame.statements[1:]):
            for handler in statement.handlers if isinstance(statement, ast.Try) and inner in statement.body else ():
                kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
                names = [scene.library_name(each, frame.namespace.module) if each else "" for each in kinds]
                if any(name in _CATCHING or not name.startswith("builtins.") for name in names):
                    return True
    return False


def _may_be_guarded(scene: Scene, maps: Sequence[Binder]) -> bool:
    """An open test may be the one that chose the map, and a context that is not known may bind the name."""
    is_tested = any(written for _, written in scene.forks[maps[0].forks if maps else 0 :])
    return is_tested or not all(isinstance(each, Native) for each in managers(scene))


def _may_be_bound_outside(scene: Scene, name: str, maps: Sequence[Binder]) -> bool:
    """Whether another map or mesh has the name, under which the entry point may be run."""
    if any(binder.mesh and name in binder.mesh.axes for binder in maps):
        return True
    # Maps over devices are seldom nested.
    words = _BATCHING if any(binder.spans_devices for binder in maps) else (*_BATCHING, *_OVER_DEVICES)
    return any(
        name in _constants(scene, module, given)
        for module in scene.nearby_modules()
        for statement in scene.statements_mentioning([module], *words)
        for given in _axis_names(scene, module, statement)
    )


def _axis_names(scene: Scene, module: Namespace, statement: ast.AST) -> Iterator[ast.expr]:
    """The arguments by which calls bind names."""
    for call in (each for each in ast.walk(statement) if isinstance(each, ast.Call)):
        if not (callee := scene.library_name(call.func, module)).startswith("jax.lax."):
            yield from (each.value for each in call.keywords if each.arg in ("axis_name", "axis_names"))
            yield from call.args[1:] if callee.lower().endswith((*_BATCHING, *_OVER_DEVICES)) else ()


def _constants(scene: Scene, module: Namespace, node: ast.expr) -> Iterator[object]:
    """Those that are written in it, or read from globals."""
    for part in ast.walk(node):
        if isinstance(part, ast.Constant):
            yield part.value
        elif isinstance(part, ast.Name) and (value := scene.global_in(module, part.id)):
            yield from names_in(scene, value)


def _callers(scene: Scene, shown: Iterable[Label]) -> list[Label]:
    """A helper that places arrays is seldom at fault itself."""
    site = next((frame.site for frame in scene.frames[1:] if frame.site and not frame.local), None)
    if site is None or site.span.line in (label.span.line for label in shown):
        return []
    return [Label(site.span, "it is reached through this call")]
