from shapelsp.libraries.tracing.events import DynamicShape
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "dynamic-shape",
    DynamicShape,
    """\
The shape of a result depends on the values in a traced array.

JAX needs every shape while it traces. A boolean mask as an index, `nonzero`, `unique` and their kin without `size=`, a
slice with a traced bound, and a traced size or axis all fail. Under `jit`, whatever `jax.numpy` computes is traced,
even from constants, so `jnp.prod(jnp.array(x.shape))` is no size: use `math.prod`. `torch.compile` breaks the graph at
an operation whose output shape depends on values, which is a warning.

Keep the shape fixed: mask with `where`, pass `size=`, or slice with `lax.dynamic_slice`.

## Bad

```python
import jax
import jax.numpy as jnp


@jax.jit
def positive_total(x):
    return x[x > 0].sum()


positive_total(jnp.arange(3.0))
```

## Good

```python
import jax
import jax.numpy as jnp


@jax.jit
def positive_total(x):
    return jnp.where(x > 0, x, 0).sum()


positive_total(jnp.arange(3.0))
```
""",
)
