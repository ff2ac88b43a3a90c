from __future__ import annotations

import ast

from shapelsp.infer.scene import Scene, on_result, watch
from shapelsp.infer.values import Arguments, Array, Value
from shapelsp.libraries.traits.families import receiver
from shapelsp.libraries.traits.views import obstacle
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.traits import is_mentioned, report_here
from shapelsp.syntax.spans import Edit, Fix, Label

RULE = Rule(
    "non-contiguous-view",
    """\
A `view` merges axes that are not neighbours in memory, so torch raises "view size is not compatible".

A transpose, a slice and `expand` change how a tensor lies in memory, and most elementwise operations keep that. The
finding is an error where the sizes are constants, and a warning where it rests on a named axis being over 1. Nothing
is assumed about the layout of a parameter.

`reshape` gives the same view where there is one, and a copy otherwise.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def mix(weights: Float[Tensor, "b h t t"], values: Float[Tensor, "b h t k"]) -> Float[Tensor, "b t h*k"]:
    b, h, t, k = values.shape
    return (weights @ values).transpose(1, 2).view(b, t, h * k)
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def mix(weights: Float[Tensor, "b h t t"], values: Float[Tensor, "b h t k"]) -> Float[Tensor, "b t h*k"]:
    b, h, t, k = values.shape
    return (weights @ values).transpose(1, 2).reshape(b, t, h * k)
```
""",
)


@watch(RULE, on_result, names=("torch.Tensor.view",))
def _viewed(scene: Scene, arguments: Arguments, result: Value) -> None:
    source = receiver(scene, arguments)
    if source is None or not isinstance(result, Array) or result.dtype != source.dtype:
        return
    if (found := obstacle(scene, source, result)) is None or is_mentioned(scene, "channels_last", "channels_last_3d"):
        return
    shape = scene.facts.settle_shape(source.shape)
    outer, inner = (scene.spell((shape[axis],)) for axis in (found.outer, found.inner))
    message = (
        f"`[{scene.spell(shape)}]` cannot be viewed as `[{scene.spell(result.shape)}]`: "
        f"axes {found.outer} and {found.inner} (`{outer}` and `{inner}`) are not neighbours in memory"
    )
    place = source.traits.layout and source.traits.layout.place
    cure = scene.short_name.replace("view", "reshape")
    fixes = _renaming(scene, cure)
    related = [Label(place.span, "it gets its layout here")] if place else []
    hazard = scene.hazard(message, f"use `.{cure}`", fails=found.is_certain, related=related, fixes=lambda _: fixes)
    report_here(scene, hazard)


def _renaming(scene: Scene, name: str) -> list[Fix]:
    """It is safe: wherever the `view` works, `reshape` gives that very view."""
    call = scene.node
    if not isinstance(call, ast.Call) or getattr(call.func, "attr", None) != scene.short_name or call.keywords:
        return []
    span = scene.span(call.func)
    span = span._replace(line=span.end_line, column=span.end_column - len(scene.short_name))
    return [Fix(f"use `.{name}`", (Edit(span, name),), safe=True)]
