from shapelsp.libraries.jax.hazards.events import BadStatic
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "bad-static-arg",
    BadStatic,
    """\
An argument of `jax.jit` is static and cannot be, or has to be static and is not.

A static argument is part of the cache's key, so it must be hashable: a list, a dict, a set, an array, a tracer or a
dataclass that is not frozen raises `ValueError: Non-hashable static arguments`. The same goes for a tracer that is
passed to an `lru_cache` function. A string or a function cannot be traced, and raises `TypeError` unless it is static.
A name in `static_argnames`, or a position in `static_argnums`, that the function does not have is refused at once.

## Bad

```python
from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.jit, static_argnames="axes")
def pool(images, axes):
    return images.mean(axis=axes)


pool(jnp.ones((2, 4, 4)), axes=[1, 2])
```

## Good

```python
from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.jit, static_argnames="axes")
def pool(images, axes):
    return images.mean(axis=axes)


pool(jnp.ones((2, 4, 4)), axes=(1, 2))
```
""",
)
