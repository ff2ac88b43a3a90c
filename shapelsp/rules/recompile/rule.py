from __future__ import annotations

from shapelsp.rules.base import Rule

RULE = Rule(
    "recompile",
    """\
The same code is traced and compiled again on every pass of a loop.

JAX keeps one compiled program for each function and each value of its static arguments. A lambda, a `partial`, a bound
method or a `jax.grad(f)` that is made inside the loop is a new function each time, and so is every `nnx.jit(f)`. A loop
counter is a new static value each time, and `eqx.filter_jit` treats all Python numbers as static. `torch.compile`
specialises on Python state that the function reads, such as a counter on a module, and gives up after eight versions.

Compile one function outside the loop, and pass what changes as an array.

## Bad

```python
import equinox as eqx
import jax.numpy as jnp


@eqx.filter_jit
def decay(weights, step):
    return weights * (1 - 0.1 / (1 + step))


weights = jnp.ones(3)
for step in range(20):
    weights = decay(weights, step)
```

## Good

```python
import equinox as eqx
import jax.numpy as jnp


@eqx.filter_jit
def decay(weights, step):
    return weights * (1 - 0.1 / (1 + step))


weights = jnp.ones(3)
for step in range(20):
    weights = decay(weights, jnp.asarray(step))
```
""",
)
