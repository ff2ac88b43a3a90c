from __future__ import annotations

import ast
from typing import NamedTuple

from shapelsp.infer.scene import Scene, on_class, on_construct, watch
from shapelsp.infer.values import Class, Descriptor, Function, Instance, Value, number_kind
from shapelsp.infer.values.hints import ArrayHint, Hint, PlainHint
from shapelsp.libraries import checkers
from shapelsp.libraries.checkers import Checked, Checker
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.traces import REBUILDS, on_rebuild
from shapelsp.rules.base import Rule
from shapelsp.syntax.spans import Label, Span

RULE = Rule(
    "runtime-check-on-pytree",
    """\
A pytree class has a runtime type checker on the constructor that JAX calls to rebuild it.

JAX takes pytrees apart and puts them together again with other leaves: with an axis more or fewer under `vmap` and
`scan`, with `ShapeDtypeStruct` under `eval_shape`, with other objects under `lower`, `device_get` and `tree.map`, and
with a tracer for an `int` under `jit`. `flax.struct`, `register_dataclass`, a `NamedTuple` and any `tree_unflatten`
that calls the class do so through the constructor, whose check then fails on correct code. It is a warning on any such
class, and an error where a use that fails can be seen.

Check the functions that take the class instead. Or derive it from `eqx.Module`, or unflatten with `object.__new__`:
neither calls the constructor, and your own constructions are still checked.

## Bad

```python
import jax
import jax.numpy as jnp
from beartype import beartype
from flax import struct
from jaxtyping import Array, Float, jaxtyped


@jaxtyped(typechecker=beartype)
@struct.dataclass
class Batch:
    pixels: Float[Array, "batch h w"]


jax.vmap(lambda example: example.pixels.mean())(Batch(jnp.ones((2, 4, 4))))
```

## Good

```python
import equinox as eqx
import jax
import jax.numpy as jnp
from beartype import beartype
from jaxtyping import Array, Float, jaxtyped


@jaxtyped(typechecker=beartype)
class Batch(eqx.Module):
    pixels: Float[Array, "batch h w"]


jax.vmap(lambda example: example.pixels.mean())(Batch(jnp.ones((2, 4, 4))))
```
""",
)

_CONSTRUCTING = ("flax.struct.dataclass", "flax.struct.PyTreeNode", "jax.tree_util.register_dataclass")
_USES = {"traced": "`jit`", "batched": "`vmap`, `scan`", "abstract": "`eval_shape`, `lower`"}
_CURE = (
    "check the functions that take it instead, derive it from `eqx.Module`, or unflatten it with `object.__new__`: "
    "neither of those calls the constructor"
)


class _Check(NamedTuple):
    checker: Checker
    hints: dict[str, Hint]  # of the leaves


@watch(RULE, on_class)
def _defined(scene: Scene, cls: Class) -> None:

    def review() -> None:
        if (check := _check_on_unflatten(scene, cls)) is not None:
            changes = [each for each in _USES if any(_refuses(hint, each) for hint in check.hints.values())]
            uses = ", ".join(_USES[each] for each in changes)
            message = f"JAX rebuilds `{cls.name}` by calling its checked constructor, which fails under {uses}"
            _report(scene, check.checker, message, fails=False)

    if cls.node.decorator_list or "__init__" in cls.namespace.bindings:
        scene.later(review)


@watch(RULE, on_rebuild)
def _rebuilt(scene: Scene, tree: Value, leaves: str) -> None:
    if scene.library != "jax":
        return
    leaves = "foreign" if scene.name == "flax.nnx.jit" else leaves
    for cls in dict.fromkeys(each.cls for each in pytrees.held_by(tree) if isinstance(each, Instance)):
        if (check := _check_on_unflatten(scene, cls)) is not None:
            if name := next((name for name, hint in check.hints.items() if _refuses(hint, leaves)), None):
                rebuilds = f"`{scene.short_name}` rebuilds `{cls.name}` with {REBUILDS[leaves]}"
                _report(
                    scene,
                    check.checker,
                    f"{rebuilds}, and the check of `{name}` fails",
                    related=(Label(scene.place.span, "it is rebuilt here"),),
                )


@watch(RULE, on_construct)
def _constructed(scene: Scene, instance: Instance) -> None:
    """A tree of axes for `in_axes` has ints for leaves."""
    cls = instance.cls
    if not cls.node.decorator_list or getattr(pytrees.layout_of(scene, cls), "kind", "") != "equinox.Module":
        return
    if isinstance(checker := scene.trait(cls, checkers.CHECKED), Checker) and _checks(checker):
        for name, field in scene.fields(cls).items():
            if _refuses(field.hint, "foreign") and number_kind(instance.attributes.get(name, instance)) == "int":
                message = f"`{cls.name}` checks that `{name}` is an array, so it cannot be made with an int there"
                cure = "make a tree of axes with `jax.tree.map`, which does not call the constructor"
                return _report(scene, checker, message, span=scene.place.span, cure=cure)
    return None


def _check_on_unflatten(scene: Scene, cls: Class) -> _Check | None:
    initialiser = scene.own_member(cls, "__init__") if "__init__" in cls.namespace.bindings else None
    checker = scene.trait(cls, checkers.CHECKED) if cls.node.decorator_list else None
    checker = initialiser.checker if isinstance(initialiser, Checked) else checker
    if not isinstance(checker, Checker) or not _checks(checker) or (layout := pytrees.layout_of(scene, cls)) is None:
        return None
    if initialiser is not None and isinstance(function := checkers.unwrapped(initialiser), Function):
        hints = {name: hint for name, hint in scene.signature(function).hints.items() if name not in layout.static}
    elif checker.was_record:
        hints = {name: field.hint for name, field in scene.fields(cls).items() if name not in layout.static}
    else:
        return None  # it was applied before there was a constructor to wrap
    if layout.kind == "typing.NamedTuple":
        constructs = checker.name == "beartype"
    else:
        constructs = layout.kind in _CONSTRUCTING or (
            "register_pytree" in layout.kind and _unflatten_constructs(scene, cls)
        )
    fragile = any(_refuses(hint, leaves) for hint in hints.values() for leaves in REBUILDS)
    return _Check(checker, hints) if constructs and fragile else None


def _unflatten_constructs(scene: Scene, cls: Class) -> bool:
    unflatten = scene.trait(cls, "unflatten") or scene.member(cls, "tree_unflatten")
    function = unflatten.function if isinstance(unflatten, Descriptor) else unflatten
    return isinstance(function, Function) and any(
        isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("cls", cls.name)
        for node in ast.walk(function.node)
    )


def _checks(checker: Checker) -> bool:
    return checker.backend in ("beartype", "?")


def _refuses(hint: Hint, leaves: str) -> bool:
    if isinstance(hint, PlainHint):
        return leaves == "traced" and hint.kind in ("int", "float", "bool")
    options = [each for each in getattr(hint, "members", [hint]) if getattr(each, "kind", None) != "None"]
    if not options or not all(isinstance(each, ArrayHint) for each in options):
        return False
    if leaves in ("batched", "unbatched"):
        return all(each.tokens is not None and not any(token.variadic for token in each.tokens) for each in options)
    return leaves != "traced" and all("other" not in each.libraries and not each.takes_numbers for each in options)


def _report(
    scene: Scene,
    checker: Checker,
    message: str,
    *,
    fails: bool = True,
    related: tuple[Label, ...] = (),
    span: Span | None = None,
    cure: str = _CURE,
) -> None:
    if checker.name != "jaxtyped" or not scene.settings.jaxtyping_disabled:
        where, fails = span or checker.place.span, fails and not checker.is_optional
        scene.report(scene.hazard(message, cure, at=where, fails=fails, related=related))
