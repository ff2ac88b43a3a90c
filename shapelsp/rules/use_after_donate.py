from __future__ import annotations

import ast

from shapelsp.infer.scene import Scene, watch
from shapelsp.infer.values import Array, Dict, Instance, List, Tuple, Value
from shapelsp.infer.values.frames import Frame, scope_nodes
from shapelsp.libraries.jax.donation import on_donate
from shapelsp.libraries.jax.traces import ARRAY_ONLY
from shapelsp.libraries.jax.transformed import Transformed
from shapelsp.rules.base import Rule
from shapelsp.syntax.spans import Label

RULE = Rule(
    "use-after-donate",
    """\
An array is read after its buffer was donated to a compiled function.

With `donate_argnums`, `donate_argnames` or `eqx.filter_jit(donate=...)`, JAX reuses an argument's memory for the
result, on the CPU too. Reading the argument afterwards raises "Array has been deleted". Its `.shape` and `.dtype` stay
readable, and are not reported. Nor is what is donated to `nnx.jit`, which gives its variables new buffers.

Rebind the name to the result, or read what you need before the call.

## Bad

```python
import jax
import jax.numpy as jnp

decay = jax.jit(lambda weights: weights * 0.9, donate_argnums=0)
weights = jnp.ones(3)
decayed = decay(weights)
print(weights.sum())
```

## Good

```python
import jax
import jax.numpy as jnp

decay = jax.jit(lambda weights: weights * 0.9, donate_argnums=0)
weights = jnp.ones(3)
weights = decay(weights)
print(weights.sum())
```
""",
)

_ONLY_LOOKS = ("len", "isinstance", "type", "id", "hasattr")


@watch(RULE, on_donate)
def _donated(scene: Scene, jitted: Transformed, twin: Value, surely_arrays: bool) -> None:
    frame, related = scene.frame, (Label(scene.place.span, "it is donated here"), jitted.opening.site)

    def report() -> None:
        reads = [
            node for node, value in frame.values.items() if value is twin and isinstance(node, ast.Name | ast.Attribute)
        ]
        parents = {child: node for node in scope_nodes(frame) for child in ast.iter_child_nodes(node)} if reads else {}
        if uses := [node for node in reads if _reads_buffer(scene, frame, node, parents, surely_arrays)]:
            message = f"`{ast.unparse(uses[0])}` was donated, so its buffer is deleted and reading it raises an error"
            cure = "use the call's result, read it before the call, or do not donate it"
            span = frame.namespace.source.span(uses[0])
            scene.report(scene.hazard(message, cure, at=span, related=related))

    scene.later(report)


def _reads_buffer(
    scene: Scene, frame: Frame, node: ast.expr, parents: dict[ast.AST, ast.AST], surely_arrays: bool
) -> bool:
    parent = parents.get(node)
    match parent:
        case ast.Attribute(_, name):
            part = frame.values.get(parent)
            if isinstance(frame.values[node], Instance):
                return isinstance(part, Array | Tuple | List | Dict) and _reads_buffer(
                    scene, frame, parent, parents, True
                )
            return name in ARRAY_ONLY and name != "ndim"
        case ast.Subscript(base) if base is node:
            return surely_arrays and _reads_buffer(scene, frame, parent, parents, True)
        case ast.Call(ast.Name(name)) if name in _ONLY_LOOKS:
            return False
        case ast.Call(function) if ast.unparse(function).endswith(
            ("_like", "shape", "structure", "ndim", "result_type")
        ):
            return False
        case ast.Compare(_, [ast.Is() | ast.IsNot()]) | ast.Assign() | ast.Delete():
            return False
    while isinstance(parent, ast.BinOp | ast.UnaryOp) and not isinstance(frame.values.get(parent), Array):
        parent = parents.get(parent)
    return surely_arrays or (parent is not None and isinstance(frame.values.get(parent), Array))
