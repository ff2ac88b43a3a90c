from shapelsp.libraries.jax.hazards.events import UseAfterDonation
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "use-after-donate",
    UseAfterDonation,
    """\
An array is read after its buffer was donated to a compiled function.

With `donate_argnums`, `donate_argnames` or `eqx.filter_jit(donate=...)`, JAX reuses an argument's memory for the
result, on the CPU too. Reading the argument afterwards raises "Array has been deleted". Its `.shape` and `.dtype` stay
readable, and are not reported.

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
