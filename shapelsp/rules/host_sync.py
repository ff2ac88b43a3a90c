from shapelsp.libraries.tracing.events import HostSync
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "host-sync",
    HostSync,
    """\
A traced array is turned into a Python or NumPy value.

Under a JAX transform, `float(x)`, `x.item()`, `x.tolist()`, `math` functions, most NumPy functions, a format such as
`f"{x:.2f}"`, and indexing a list or a NumPy array with `x` all fail. Under `grad` alone, `x.item()` is worse: it
succeeds, and the term drops out of the gradient. NumPy functions that only call a method of their argument, such as
`np.sum`, work and are not reported. `torch.compile` breaks the graph at such a conversion, which is a warning.

Keep the value an array and convert it after the call, or hand it to the host with `jax.pure_callback` or
`jax.debug.print`.

## Bad

```python
import jax
import jax.numpy as jnp


@jax.jit
def metrics(error):
    return {"mse": float(jnp.mean(error**2))}


metrics(jnp.ones(3))
```

## Good

```python
import jax
import jax.numpy as jnp


@jax.jit
def metrics(error):
    return {"mse": jnp.mean(error**2)}


float(metrics(jnp.ones(3))["mse"])
```
""",
)
