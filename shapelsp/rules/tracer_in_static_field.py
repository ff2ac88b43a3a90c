import ast
from collections.abc import Iterator

from shapelsp.libraries.jax.hazards.events import StaticArray
from shapelsp.rules.base import Context, Fix
from shapelsp.rules.hazards import hazard_rule, node_at
from shapelsp.syntax.spans import Edit


def _fixes(event: StaticArray, context: Context) -> Iterator[Fix]:
    if event.declaration is None or event.declaration.path != event.span.path:
        return
    source, field = node_at(context, event.declaration, ast.AnnAssign) or (None, None)
    if source is None or field is None or not isinstance(made := field.value, ast.Call):
        return
    flag = next((each for each in _flags(made) if isinstance(each, ast.Constant)), None)
    annotation, whole = source.span(field.annotation), source.span(field)
    rest = whole._replace(line=annotation.end_line, column=annotation.end_column)
    alone = len(made.args + made.keywords) <= 1 and sum(isinstance(each, ast.Constant) for each in ast.walk(made)) <= 2
    says_only_static = alone and (flag is not None or not made.keywords)
    if says_only_static and source.segment(rest).lstrip().startswith("=") and "#" not in source.segment(rest):
        yield Fix("make the field dynamic", (Edit(rest, ""),), safe=False)
    elif flag is not None:
        yield Fix("make the field dynamic", (Edit(source.span(flag), str(not flag.value)),), safe=False)


def _flags(made: ast.Call) -> Iterator[ast.expr]:
    """The values of `static` and `pytree_node`, also within `metadata`."""
    for node in ast.walk(made):
        if isinstance(node, ast.keyword) and node.arg in ("static", "pytree_node"):
            yield node.value
        elif isinstance(node, ast.Dict):
            yield from (value for key, value in zip(node.keys, node.values) if getattr(key, "value", None) == "static")


RULE = hazard_rule(
    "tracer-in-static-field",
    StaticArray,
    """\
An array is stored in a static field of a pytree.

A static field is part of a pytree's structure, and JAX never looks inside it. Under `jit` or `eval_shape` every array
is a tracer, even one made from constants, so an object that is built there and returned keeps a dead tracer. That is an
error: it shows up later as `UnexpectedTracerError`, or as "Leaked trace". A concrete array is a warning: it works for
one instance, but cannot be compared with a second, gets no gradient, and goes stale if it is changed.

This covers `eqx.field(static=True)`, `flax.struct.field(pytree_node=False)`, `register_dataclass`, `jax.tree.static`,
the auxiliary data of `tree_flatten` and plain attributes of an `nnx.Module`, and arrays inside tuples and wrappers.

Make the field dynamic, which is the (unsafe) fix, or store `tuple(array.tolist())`. `jax.ensure_compile_time_eval()` is
only half a cure: it stops the leak, but a second instance still cannot be compared.

## Bad

```python
import equinox as eqx
import jax.numpy as jnp


class Rotary(eqx.Module):
    angles: tuple = eqx.field(static=True)

    def __init__(self, length):
        self.angles = (jnp.cos(jnp.arange(length)), jnp.sin(jnp.arange(length)))


rotary = eqx.filter_jit(Rotary)(8)
print(rotary.angles[0] + 1)
```

## Good

```python
import equinox as eqx
import jax.numpy as jnp


class Rotary(eqx.Module):
    angles: tuple

    def __init__(self, length):
        self.angles = (jnp.cos(jnp.arange(length)), jnp.sin(jnp.arange(length)))


rotary = eqx.filter_jit(Rotary)(8)
print(rotary.angles[0] + 1)
```
""",
    _fixes,
)
