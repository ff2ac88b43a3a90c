from __future__ import annotations

import ast
from dataclasses import dataclass

from shapelsp.infer.scene import Hazard, Scene, on_result, watch
from shapelsp.infer.values import Arguments, Array, Either, Value
from shapelsp.libraries.traits import families
from shapelsp.libraries.traits.factors import sizes_of
from shapelsp.libraries.traits.orders import Scramble, honest_order, is_row_major, scramble
from shapelsp.rules.base import Rule
from shapelsp.shapes.shape import Sizes
from shapelsp.syntax.spans import Edit, Fix

RULE = Rule(
    "scrambled-reshape",
    """\
A reshape puts named axes in another order, which mixes up their elements.

A reshape never moves an element: it only draws new borders between them. So `b h t k` can become `(b h) t k`, but not
`b t (h k)`. The sizes fit and nothing is raised; the model just learns less.

The order within a merged axis is known if a reshape or a `repeat` made it. A written product and the features of a
layer have none, and sizes that are only numbers show nothing. A reshape that is undone after elementwise operations
alone is not reported.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def join_heads(y: Float[Tensor, "b h t k"]) -> Float[Tensor, "b t h*k"]:
    b, h, t, k = y.shape
    return y.reshape(b, t, h * k)
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def join_heads(y: Float[Tensor, "b h t k"]) -> Float[Tensor, "b t h*k"]:
    b, h, t, k = y.shape
    return y.transpose(1, 2).reshape(b, t, h * k)
```
""",
)

_RESHAPES = families.names("view view_as reshape reshape_as unflatten")


@dataclass(eq=False)
class _Suspect:
    before: Sizes | None
    after: Sizes | None
    is_undone: bool = False


class _Scrambled(dict[Value, _Suspect]):
    """The results of such reshapes, and what elementwise operations have made of them."""


@watch(RULE, on_result, names=("torch.", "jax.", "numpy.", "operator."))
def _reshaped(scene: Scene, arguments: Arguments, result: Value) -> None:
    if not isinstance(result, Array):
        return
    scrambled = scene.state(_Scrambled)
    if scene.short_name not in _RESHAPES:
        if scrambled and families.verb(scene) in families.ELEMENTWISE:
            for operand in filter(scrambled.__contains__, arguments.values):
                scrambled[result] = scrambled[operand]
        return
    source = families.receiver(scene, arguments)
    if source is None or all(isinstance(size, int) for size in source.shape) or not is_row_major(scene, arguments):
        return
    suspect = _Suspect(sizes_of(scene, source.shape), sizes_of(scene, result.shape))
    undone = [each for each in scrambled.values() if (each.after, each.before) == (suspect.before, suspect.after)]
    for each in undone:
        each.is_undone |= scrambled.get(source) is each
    if not undone and not _is_one_of_several(scene) and (found := scramble(scene, source, result)):
        hazard = _hazard(scene, source, result, found)
        # One in another file is that file's to change.
        if (placed := scene.placed(hazard)) and placed.span == hazard.span:
            scrambled[result] = suspect
            scene.later(lambda: None if suspect.is_undone else scene.report(placed))


def _is_one_of_several(scene: Scene) -> bool:
    """Whether the operand has alternatives, as a union has, of which the author may know the one that comes here."""
    return (
        bool(scene.forks)
        and not scene.forks[-1][1]
        and any(
            isinstance(scene.narrowed(value), Array) and isinstance(value, Either)
            for value in map(scene.value_of, ast.walk(scene.node))
            if value
        )
    )


def _hazard(scene: Scene, source: Array, result: Array, found: Scramble) -> Hazard:
    before, merged = scene.spell(source.shape), scene.spell(found.factors)
    origin = f", which holds `{merged}` in this order," if source.traits.merged and merged != before else ""
    message = (
        f"reshaping `[{before}]`{origin} to `[{scene.spell(result.shape)}]` "
        f"mixes `{scene.spell((found.moved,))}` up with its neighbours"
    )
    order = honest_order(scene, source, result)
    step = order and _transposition(source, order)
    fixes = _insertion(scene, step) if step else []
    cure = (
        f"move the axes first, with `{step}`" if step else "split and merge axes in place, and move them by a transpose"
    )
    return scene.hazard(message, cure, fails=False, fixes=lambda _: fixes)


def _transposition(source: Array, order: list[int]) -> str:
    moved = [axis for at, axis in enumerate(order) if axis != at]
    swap, permute = ("transpose", "permute") if source.library == "torch" else ("swapaxes", "transpose")
    return f".{swap}({min(moved)}, {max(moved)})" if len(moved) == 2 else f".{permute}({', '.join(map(str, order))})"


def _insertion(scene: Scene, step: str) -> list[Fix]:
    method = getattr(scene.node, "func", None)
    if not isinstance(method, ast.Attribute) or not isinstance(scene.value_of(method.value), Array):
        return []
    span = scene.span(method)
    name = span._replace(line=span.end_line, column=span.end_column - len(method.attr))
    edit = Edit(name, f"{step[1:]}.{method.attr.replace('view', 'reshape')}")
    return [Fix(f"insert `{step}`", (edit,), safe=False)]
