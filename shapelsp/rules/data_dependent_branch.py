from shapelsp.libraries.tracing.events import Branch
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "data-dependent-branch",
    Branch,
    """\
Python's control flow depends on the values in a traced array.

A trace records operations on arrays whose values are not known yet, so `if`, `while`, `assert`, `and`, `or`, `in`,
`range` and the built-in `max`, `min`, `any` and `all` cannot be decided. Shapes, dtypes, `is None` and static
arguments are known, and may be tested freely.

JAX raises `TracerBoolConversionError` under `jit`, `vmap` and in the bodies of `scan`, `cond` and the other loops;
under `grad` alone the values are concrete, and nothing is reported. `torch.compile` breaks the graph, which is a
warning, and fails with `fullgraph=True`.

Compute both sides and choose with `where`, use `lax.cond`, `lax.while_loop` or `torch.cond`, or make the argument
static.

## Bad

```python
import jax
import jax.numpy as jnp


@jax.jit
def clip(grad):
    norm = jnp.linalg.norm(grad)
    if norm > 1:
        return grad / norm
    return grad


clip(jnp.ones(3))
```

## Good

```python
import jax
import jax.numpy as jnp


@jax.jit
def clip(grad):
    norm = jnp.linalg.norm(grad)
    return jnp.where(norm > 1, grad / norm, grad)


clip(jnp.ones(3))
```
""",
)
