from collections.abc import Iterable

from shapelsp.infer.outcome import Event
from shapelsp.libraries.jax.hazards.events import CheckedPytree
from shapelsp.rules.base import Context, Finding, Rule
from shapelsp.rules.hazards import hazard_rule

_UNLESS_DISABLED = hazard_rule(
    "runtime-check-on-pytree",
    CheckedPytree,
    """\
A pytree class has a runtime type checker on the constructor that JAX calls to rebuild it.

JAX takes pytrees apart and puts them together again with other leaves: with an axis more or fewer under `vmap` and
`scan`, with `ShapeDtypeStruct` under `eval_shape`, with other objects under `lower`, `device_get` and `tree.map`, and
with a tracer for an `int` under `jit`. `flax.struct`, `register_dataclass`, a `NamedTuple` and any `tree_unflatten`
that calls the class do so through the constructor, whose check then fails on correct code. It is a warning on any such
class, and an error where a use that fails can be seen.

Check the functions that take the class instead. Or derive it from `eqx.Module`, or unflatten with `object.__new__`:
neither calls the constructor, and your own constructions are still checked.

## Bad

```python
import jax
import jax.numpy as jnp
from beartype import beartype
from flax import struct
from jaxtyping import Array, Float, jaxtyped


@jaxtyped(typechecker=beartype)
@struct.dataclass
class Batch:
    pixels: Float[Array, "batch h w"]


jax.vmap(lambda example: example.pixels.mean())(Batch(jnp.ones((2, 4, 4))))
```

## Good

```python
import equinox as eqx
import jax
import jax.numpy as jnp
from beartype import beartype
from jaxtyping import Array, Float, jaxtyped


@jaxtyped(typechecker=beartype)
class Batch(eqx.Module):
    pixels: Float[Array, "batch h w"]


jax.vmap(lambda example: example.pixels.mean())(Batch(jnp.ones((2, 4, 4))))
```
""",
)


def _check(event: Event, context: Context) -> Iterable[Finding]:
    if isinstance(event, CheckedPytree) and event.checker == "jaxtyped" and context.jaxtyping_disabled:
        return ()
    return _UNLESS_DISABLED.check(event, context)


RULE = Rule(_UNLESS_DISABLED.name, _UNLESS_DISABLED.documentation, _check)
