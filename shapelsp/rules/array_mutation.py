import ast
import re
from collections.abc import Iterator

from shapelsp.libraries.jax.hazards.events import Mutation
from shapelsp.rules.base import Context, Fix
from shapelsp.rules.hazards import after, before, hazard_rule, node_at
from shapelsp.syntax.spans import Edit

_METHODS = {"": "set", "+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power"}


def _fixes(event: Mutation, context: Context) -> Iterator[Fix]:
    if (found := node_at(context, event.statement, ast.stmt)) is None:
        return
    source, statement = found
    whole = source.span(statement)
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Subscript(ast.Attribute(ast.Name(name)))))):
            yield Fix(f"assign the result to `{name}`", (before(whole, f"{name} = "),), safe=False)
        case ast.Assign([ast.Subscript(ast.Name(name) as array) as target], value) | ast.AugAssign(
            ast.Subscript(ast.Name(name) as array) as target, _, value
        ) if not isinstance(value, ast.Tuple | ast.List):
            place = source.span(target)
            sign = re.match(r" *([-+*/]*)= *", source.lines[place.end_line - 1][place.end_column - 1 :])
            if sign and sign[1] in _METHODS:
                between = place._replace(
                    line=place.end_line, column=place.end_column, end_column=place.end_column + sign.end()
                )
                edits = (
                    Edit(source.span(array), f"{name} = {name}.at"),
                    Edit(between, f".{_METHODS[sign[1]]}("),
                    after(whole, ")"),
                )
                # Whoever else holds the array was meant to see the change, and would keep the old one in silence.
                yield Fix(f"use `{name}.at[...].{_METHODS[sign[1]]}`", edits, safe=event.is_sole_holder)


RULE = hazard_rule(
    "array-mutation",
    Mutation,
    """\
A JAX array is changed in place, or its updated copy is thrown away.

JAX arrays are immutable, with or without `jit`. `x[i] = v` raises `TypeError`, and `x.at[i].set(v)` as a statement does
nothing at all. Pallas's references, `jax.new_ref` and nnx's variables can be changed, and are not reported.

The fixes write `x = x.at[i].set(v)`. Only `x` gets the new array, so the fix of an assignment is safe only where the
array was made for `x` and has been given to nothing else. It is unsafe for a parameter, a loop variable, an item, an
attribute, a view, the result of your own function, and a variable that another function can see. The fix of a discarded
result is always unsafe, since it changes what the program computes.

## Bad

```python
import jax.numpy as jnp

counts = jnp.zeros(3)
counts[0] = 1
print(counts)
```

## Good

```python
import jax.numpy as jnp

counts = jnp.zeros(3)
counts = counts.at[0].set(1)
print(counts)
```
""",
    _fixes,
)
