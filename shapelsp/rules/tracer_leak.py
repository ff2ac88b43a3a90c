from shapelsp.libraries.jax.hazards.events import Leak
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "tracer-leak",
    Leak,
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
