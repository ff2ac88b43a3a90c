from __future__ import annotations

import ast
from collections.abc import Callable

from shapelsp.infer.scene import (
    Hazard,
    Scene,
    on_call,
    on_delete_item,
    on_operation,
    on_return,
    on_store_attribute,
    on_store_item,
    on_store_outer,
    watch,
)
from shapelsp.infer.values import NONE, Arguments, Dict, Function, Instance, List, Unknown, Value
from shapelsp.infer.values.frames import frame_holding
from shapelsp.libraries.jax.traces import Trace, holds_tracer, is_tracer, open_traces
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.chain import chain
from shapelsp.rules.evidence.jax import cache_decorator, is_handled, is_outside, method_call
from shapelsp.syntax.source import Located

RULE = Rule(
    "tracer-leak",
    """\
A JAX tracer is stored where it outlives its trace.

Inside `jit`, `vmap`, `grad` or the body of a loop such as `scan`, arrays are tracers, which mean nothing once the
transform has returned. One that is kept in a global, on an object from outside, in an outer list or dict, or by
`functools.lru_cache` or `cached_property` raises `UnexpectedTracerError` when it is next used, often far away.

Return the value instead. Build a table that is to be cached under `jax.ensure_compile_time_eval()`, or with NumPy.

## Bad

```python
import jax
import jax.numpy as jnp

losses = []


@jax.jit
def step(weights):
    losses.append(jnp.sum(weights**2))
    return weights * 0.5


step(jnp.ones(3))
print(losses[0] + 1)
```

## Good

```python
import jax
import jax.numpy as jnp

losses = []


@jax.jit
def step(weights):
    return weights * 0.5, jnp.sum(weights**2)


losses.append(step(jnp.ones(3))[1])
print(losses[0] + 1)
```
""",
)

_ADDERS = ("append", "extend", "insert", "update", "setdefault", "appendleft")
_REMOVERS = ("pop", "popleft", "popitem", "remove", "discard", "clear")
_CONTAINERS = ("list", "dict", "defaultdict", "OrderedDict", "deque")
_RETURN_IT = "return the value, and store it after the traced function has ended"
_CONCRETE = "build it under `with jax.ensure_compile_time_eval():`, or with NumPy"


class _Emptied(set[str]):
    """The containers that something has been taken out of since the last addition."""


@watch(RULE, on_store_outer, traced=True)
def _stored_in_variable(scene: Scene, name: str, value: Value) -> None:
    if not _is_traced(scene, value):
        return
    kind = scene.frame.outer_names[name]
    holder = frame_holding(scene.frame.parent, name) if kind == "nonlocal" else scene.frame
    if holder is not None and (kind == "global" or is_outside(scene, holder.variables)):
        _report_if_kept(scene, f"the {kind} `{name}`", lambda: holder.variables.get(name, NONE))


@watch(RULE, on_store_attribute, traced=True)
def _stored_in_attribute(scene: Scene, target: Value, name: str, value: Value) -> None:
    if _is_traced(scene, value) and _is_outer_object(scene, target) and isinstance(target, Instance):
        _report_if_kept(scene, f"the attribute `{name}`", lambda: target.attributes.get(name, NONE))


@watch(RULE, on_store_item, traced=True)
def _stored_as_item(scene: Scene, target: Value, key: Value, value: Value) -> None:
    if _is_traced(scene, value) and isinstance(scene.node, ast.Subscript):
        _added(scene, target, scene.node.value, value)


@watch(RULE, on_operation, traced=True, names=("builtins.list.", "builtins.dict."))
def _added_to_known(scene: Scene, arguments: Arguments) -> None:
    _method_called(scene, arguments.values[1:])


@watch(RULE, on_call, traced=True)
def _added_to_unknown(scene: Scene, callee: Value, arguments: Arguments) -> None:
    if isinstance(callee, Unknown):
        _method_called(scene, arguments.values)


@watch(RULE, on_delete_item, traced=True)
def _deleted(scene: Scene, target: Value) -> None:
    if isinstance(scene.node, ast.Subscript):
        scene.state(_Emptied).add(f"`{ast.unparse(scene.node.value)}`")


@watch(RULE, on_return, traced=True)
def _returned(scene: Scene, function: Function, result: Value) -> None:
    if not _is_traced(scene, result) or any(
        map(is_tracer, arguments := list(scene.frame.variables.values())[: _arity(function)])
    ):
        return
    decorator = cache_decorator(scene, function, "lru_cache", "cache")
    if decorator is not None and function.closure is not None and not is_outside(scene, function.closure.variables):
        return  # the cache itself ends with the trace
    if decorator is None and arguments and _is_outer_object(scene, arguments[0]):
        decorator = cache_decorator(scene, function, "cached_property")
    if decorator is not None:
        scene.report(_leak(scene, decorator, f"the cache of `{function.name}`", _CONCRETE))


def _method_called(scene: Scene, values: list[Value]) -> None:
    receiver, name = method_call(scene) or (None, "")
    if name in _REMOVERS:
        scene.state(_Emptied).add(f"`{ast.unparse(scene.node.func.value)}`")  # type: ignore[union-attr]
    traced = next((value for value in values if name in _ADDERS and _is_traced(scene, value)), None)
    # A pure `update`, such as an optimiser's, has a result that is used.
    discarded = any(isinstance(each, ast.Expr) and each.value is scene.node for each in scene.frame.statements)
    if receiver is not None and traced is not None and (discarded or not isinstance(receiver, Unknown)):
        _added(scene, receiver, scene.node.func.value, traced, is_list=name == "append")  # type: ignore[union-attr]


def _added(scene: Scene, container: Value, node: ast.expr, value: Value, *, is_list: bool = False) -> None:
    where = f"`{ast.unparse(node)}`"
    if isinstance(container, List | Dict):
        # One that comes from an annotation or a global was made on another machine, whoever holds it now.
        is_own = container.cell.maker is None or isinstance(container.cell.maker, Trace)
        if is_outside(scene, container.cell) and (is_own or _is_outer_container(scene, node, False)):
            _report_if_kept(scene, where, lambda: container)
    elif isinstance(container, Unknown) and not container.traced and _is_outer_container(scene, node, is_list):
        scene.state(_Emptied).discard(where)
        _report_if_kept(scene, where, lambda: NONE if where in scene.state(_Emptied) else value)


def _is_outer_container(scene: Scene, node: ast.expr, is_list: bool) -> bool:
    """For one whose contents are not known: a global, an attribute, or an enclosing function's variable."""
    if isinstance(node, ast.Subscript):
        return _is_outer_container(scene, node.value, False)
    if isinstance(node, ast.Attribute):
        owner = scene.value_of(node.value)
        if not isinstance(owner, Instance) or not _is_outer_object(scene, owner):
            return False
        bodies = [each.node for each in scene.ancestry(owner.cls).classes]
        return is_list or any(_makes_container(each, node.attr) for body in bodies for each in ast.walk(body))
    if not isinstance(node, ast.Name):
        return False
    if (holder := frame_holding(scene.frame, node.id)) is not None and holder.function is not None:
        return is_list and is_outside(scene, holder.variables)
    return any(_makes_container(each.statement, node.id) for each in scene.module.bindings.get(node.id, ()))


def _makes_container(statement: ast.AST, name: str) -> bool:
    match statement:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, value) if name in (
            getattr(target, "id", None),
            getattr(target, "attr", None),
        ):
            made = ast.unparse(value.func).rpartition(".")[2] if isinstance(value, ast.Call) else ""
            return isinstance(value, ast.List | ast.Dict) or made in _CONTAINERS
    return False


def _is_outer_object(scene: Scene, value: Value) -> bool:
    """A library's base class may look after what is stored on it, as Flax's and Haiku's do."""
    if not isinstance(value, Instance) or scene.ancestry(value.cls).external:
        return False
    return is_outside(scene, value.attributes) and "[]" not in (value.label or "")


def _is_traced(scene: Scene, value: Value) -> bool:
    return bool(open_traces(scene)) and holds_tracer(value)


def _arity(function: Function) -> int:
    declared = function.node.args
    return len(declared.posonlyargs + declared.args + declared.kwonlyargs)


def _report_if_kept(scene: Scene, where: str, held: Callable[[], Value]) -> None:
    """What is put back before the trace ends is no leak."""
    if not is_handled(scene):
        event = _leak(scene, scene.node, where, _RETURN_IT)
        open_traces(scene)[-1].endings.append(
            scene.guarded(lambda _: scene.report(event) if holds_tracer(held()) else None)
        )


def _leak(scene: Scene, node: Located, where: str, cure: str) -> Hazard:
    name = open_traces(scene)[-1].opening.name
    message = f"{where} keeps a tracer after `{name}` has ended, and using it raises `UnexpectedTracerError`"
    return scene.hazard(message, cure, at=scene.span(node), related=chain(scene))
