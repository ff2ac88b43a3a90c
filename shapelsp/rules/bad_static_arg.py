from __future__ import annotations

import ast
import difflib

from shapelsp.infer.scene import OPERATIONS, Scene, expand, on_enter, watch
from shapelsp.infer.values import (
    Arguments,
    Array,
    Const,
    Dict,
    DTypeValue,
    External,
    Function,
    Instance,
    List,
    Tuple,
    Value,
    exact,
)
from shapelsp.libraries.arrays.types import ScalarType
from shapelsp.libraries.flax.linen import MODULE as LINEN_MODULE
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.staging import Jitted
from shapelsp.libraries.jax.traces import is_tracer, open_traces
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_call, on_wrap
from shapelsp.libraries.optax.optimizers import Step
from shapelsp.libraries.tracing.probing import is_probed
from shapelsp.libraries.tracing.wrappers import target_of
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.chain import chain, report_traced
from shapelsp.rules.evidence.jax import cache_decorator, is_handled
from shapelsp.shapes.shape import fixed_rank
from shapelsp.syntax import signatures

RULE = Rule(
    "bad-static-arg",
    """\
An argument of `jax.jit` is static and cannot be, or has to be static and is not.

A static argument is part of the cache's key, so it must be hashable: a list, a dict, a set, an array, a tracer or a
dataclass that is not frozen raises `ValueError: Non-hashable static arguments`. The same goes for a tracer that is
passed to an `lru_cache` function. A string, a function, a dtype, a linen module, an optimizer or an object that is no
pytree cannot be traced, as an argument or as a leaf of one, and raises `TypeError` unless it is static.
A name in `static_argnames`, or a position in `static_argnums`, that the function does not have is refused at once.

## Bad

```python
from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.jit, static_argnames="axes")
def pool(images, axes):
    return images.mean(axis=axes)


pool(jnp.ones((2, 4, 4)), axes=[1, 2])
```

## Good

```python
from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.jit, static_argnames="axes")
def pool(images, axes):
    return images.mean(axis=axes)


pool(jnp.ones((2, 4, 4)), axes=(1, 2))
```
""",
)


_CURES: dict[type, str] = {
    Dict: "take that entry out before the call, or use `eqx.filter_jit`",
    Instance: "make the class a pytree, with what is no array in static fields; or use `eqx.filter_jit`",
}
_REGISTERING = tuple(expand("register_{pytree_node,pytree_with_keys,dataclass,static,pytree_node_class}"))
_MAX_DEPTH = 4


@watch(RULE, on_wrap)
def _wrapped(scene: Scene, jitted: Transformed) -> None:
    target = target_of(scene, jitted.function) if jitted.name == "jax.jit" else None
    if target is None or target.wrappers:
        return
    function, declared = target.function, target.function.node.args
    names = [parameter.arg for parameter in signatures.parameters(function.node)]
    for prefix in ("static", "donate"):
        for name in () if declared.kwarg else jitted.constants(scene, f"{prefix}_argnames") or ():
            if isinstance(name, str) and name not in names:
                nearest = difflib.get_close_matches(name, names, 1, 0.4)
                message = f"`{prefix}_argnames` names `{name}`, which is not a parameter of `{function.name}`"
                report_traced(scene, message, f"did you mean `{nearest[0]}`?" if nearest else None)
        for at in () if declared.vararg else jitted.constants(scene, f"{prefix}_argnums") or ():
            if isinstance(at, int) and target.name_of(at) is None:
                count = len(target.positional)
                message = f"`{prefix}_argnums` has {at}, but `{function.name}` takes {count} by position"
                report_traced(scene, message, "positions count from 0")


@watch(RULE, on_transformed_call)
def _called(scene: Scene, jitted: Transformed, arguments: Arguments) -> None:
    if not isinstance(jitted, Jitted) or jitted.filtered or is_probed(scene, jitted) or is_handled(scene):
        return
    static, positional = jitted.selected(scene, "static"), exact(arguments.positional)
    if static is None or positional is None:
        return
    target = target_of(scene, jitted.function)
    given: list[tuple[int | str, Value]] = [*enumerate(positional), *arguments.named.items()]
    for key, value in given:
        name = f"`{parameter}`" if target and (parameter := target.name_of(key)) else f"argument {key}"
        node = scene.argument_node(value)
        if key in static and (kind := _unhashable(scene, value, node)):
            cure = (
                "make the argument dynamic"
                if "array" in kind or "tracer" in kind
                else "pass a tuple or a frozen dataclass"
            )
            report_traced(
                scene,
                f"{name} is static, but {kind} cannot be hashed, so this raises `ValueError`",
                cure,
                at=node,
                of_arguments=True,
            )
        elif key not in static and (kind := _not_traceable(scene, value)):
            message = f"`{jitted.opening.name}` cannot trace {kind}, so passing one as {name} raises `TypeError`"
            cure = _CURES.get(type(scene.narrowed(value)), "list it in `static_argnames`, or use `eqx.filter_jit`")
            report_traced(scene, message, cure, at=node, of_arguments=True)


def _unhashable(scene: Scene, value: Value, node: ast.expr | None) -> str | None:
    """A list or dict that is known only from an annotation may be any sequence or mapping."""
    value = scene.narrowed(value)
    if isinstance(node, ast.Set | ast.SetComp):
        return "a set"
    if isinstance(value, List) and (isinstance(node, ast.List | ast.ListComp) or (value.items and exact(value.items))):
        return (
            "a list"
            if not isinstance(node, ast.Call) or scene.library_name(node.func) in ("builtins.list", "builtins.sorted")
            else None
        )
    if isinstance(value, Dict) and (isinstance(node, ast.Dict | ast.DictComp) or value.entries.known):
        return "a dict"
    if is_tracer(value) and (isinstance(value, Array) or getattr(value, "name", None)):
        return "a tracer"
    if isinstance(value, Array) and (value.library == "jax" or (value.library == "numpy" and fixed_rank(value.shape))):
        return "an array"  # NumPy's scalars can be hashed
    if isinstance(value, Tuple):
        return next(filter(None, (_unhashable(scene, item, None) for item in exact(value.items) or ())), None)
    return (
        f"a `{value.cls.name}`, which is not frozen,"
        if isinstance(value, Instance) and _is_mutable(scene, value)
        else None
    )


def _is_mutable(scene: Scene, instance: Instance) -> bool:
    cls = instance.cls
    plain = [scene.library_name(each, cls.outer.module) for each in cls.node.decorator_list] == [
        "dataclasses.dataclass"
    ]
    return (
        plain
        and bool(scene.trait(cls, "record"))
        and scene.own_member(cls, "__hash__") is None
        and (pytrees.layout_of(scene, cls) is None)
    )


def _not_traceable(scene: Scene, value: Value, depth: int = 0) -> str | None:
    value = scene.narrowed(value)
    if isinstance(value, Const) and isinstance(value.value, str):
        return "a string"
    if isinstance(value, Function) or (isinstance(value, External) and value.name in OPERATIONS):
        return "a function"
    if isinstance(value, Step):
        return "an optimizer"
    if isinstance(value, ScalarType | DTypeValue):
        return "a dtype"
    if isinstance(value, Instance):
        if LINEN_MODULE in scene.ancestry(value.cls).external:
            return "a linen module"
        if _is_plain_object(scene, value):
            return f"a `{value.cls.name}`, which is no pytree"
        layout = pytrees.layout_of(scene, value.cls)
        if value.label or layout is None or layout.kind == pytrees.NNX_MODULE:
            return None
    children = (pytrees.children_of(scene, value) or {}).values() if depth < _MAX_DEPTH else ()
    return next(
        filter(None, (_not_traceable(scene, each, depth + 1) for each in children if isinstance(each, Value))), None
    )


def _is_plain_object(scene: Scene, instance: Instance) -> bool:
    """Whether nothing can have made its class a pytree: no base, decorator or metaclass, and no call nearby."""
    ancestry = scene.ancestry(instance.cls)
    if instance.label or ancestry.external or pytrees.layout_of(scene, instance.cls):
        return False
    for cls in ancestry.classes:
        decorators = {
            scene.library_name(getattr(each, "func", each), cls.outer.module) for each in cls.node.decorator_list
        }
        if decorators - {"dataclasses.dataclass"} or cls.node.keywords or "__init_subclass__" in cls.namespace.bindings:
            return False
    modules = [*scene.nearby_modules(), instance.cls.outer.module]
    return not scene.statements_mentioning(modules, *_REGISTERING)


@watch(RULE, on_enter, traced="jax")
def _entered(scene: Scene, function: Function) -> None:
    if open_traces(scene) and scene.frame.site and cache_decorator(scene, function, "lru_cache", "cache"):
        if any(map(is_tracer, scene.frame.variables.values())):
            message = f"`{function.name}` is cached by its arguments, and a tracer cannot be hashed"
            cure = "pass sizes or other Python values, or drop the cache"
            scene.report(scene.hazard(message, cure, at=scene.frame.site.span, related=chain(scene)[:-1]))
