import ast
import json
from collections.abc import Iterator

from shapelsp.libraries.jax.hazards.events import SideEffect
from shapelsp.rules.base import Context, Fix
from shapelsp.rules.hazards import hazard_rule, node_at
from shapelsp.syntax.import_edits import add_import
from shapelsp.syntax.spans import Edit


def _fixes(event: SideEffect, context: Context) -> Iterator[Fix]:
    if not event.prints_arrays or (found := node_at(context, event.span, ast.Call)) is None:
        return
    source, printed = found
    has_comment = event.span.line != event.span.end_line and "#" in source.segment(event.span)
    if printed.keywords or has_comment or any(isinstance(each, ast.Starred) for each in printed.args):
        return
    if any(isinstance(each, ast.Constant) and {"{", "}"} & set(str(each.value)) for each in ast.walk(printed)):
        return  # JAX takes a template that starts with an escaped brace to have no fields
    values: list[str] = []

    def template(node: ast.expr) -> str:
        if isinstance(node, ast.JoinedStr):
            return "".join(map(template, node.values))
        if isinstance(node, ast.Constant):
            return str(node.value)
        if isinstance(node, ast.FormattedValue):
            values.append(ast.unparse(node.value))
            return f"{{:{template(node.format_spec)}}}" if node.format_spec else "{}"
        values.append(source.segment(source.span(node)))
        return "{}"

    text = json.dumps(" ".join(map(template, printed.args)), ensure_ascii=False)
    edit = Edit(event.span, f"jax.debug.print({', '.join([text, *values])})")
    yield Fix("use `jax.debug.print`", (*add_import(source, "jax"), edit), safe=False)


RULE = hazard_rule(
    "side-effect-in-trace",
    SideEffect,
    """\
A Python side effect in a compiled JAX function happens once, while it is traced, and not on each call.

A clock or NumPy's random numbers become constants, which is an error. A `print` of an array shows a tracer, once, and a
counter moves once; these are warnings. A `print` of shapes or plain text is a usual way to watch tracing, and is not
reported. A change to an `nnx.Module` is lost under `jax.jit`, and refused if the module is not an argument. A global,
or an attribute of a static object, that changes between two calls is ignored by the second.

Pass what varies as an argument, and return what changes. The (unsafe) fix turns `print` into `jax.debug.print`.

## Bad

```python
import jax
import jax.numpy as jnp


@jax.jit
def step(weights):
    print("loss", jnp.sum(weights**2))
    return weights * 0.5


step(step(jnp.ones(3)))
```

## Good

```python
import jax
import jax.numpy as jnp


@jax.jit
def step(weights):
    jax.debug.print("loss {}", jnp.sum(weights**2))
    return weights * 0.5


step(step(jnp.ones(3)))
```
""",
    _fixes,
)
