from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from shapelsp.infer.scene import FixContext, Scene, on_discard, on_store_item, watch
from shapelsp.infer.values import Array, Const, Instance, Slice, Tuple, Unknown, Value, element_of, guesses, number_kind
from shapelsp.infer.values.frames import function_frame, scope_nodes
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.traces import is_tracer, is_used_as_array, open_traces
from shapelsp.rules.array_mutation.ownership import is_sole_holder
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.chain import chain
from shapelsp.rules.evidence.jax import is_handled
from shapelsp.rules.fix_edits import after, before, node_at
from shapelsp.syntax.spans import Edit, Fix, Span
from shapelsp.syntax.uses import words_of

RULE = Rule(
    "array-mutation",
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
)

_UPDATES = ("set", "add", "subtract", "multiply", "mul", "divide", "power", "min", "max", "apply")
_REFERENCES = ("pallas", "new_ref", "array_ref", "mutable_array", "ref")
_METHODS = {"": "set", "+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power"}


@watch(RULE, on_store_item)
def _assigned(scene: Scene, target: Value, key: Value, value: Value) -> None:
    node = scene.node
    if not isinstance(node, ast.Subscript) or scene.value_of(node.value) is not target:
        return  # it is only one of several alternatives
    if isinstance(target, Array):
        # A field that is annotated as a JAX array often holds NumPy's while a structure is being built.
        with_numpy = any(getattr(each, "library", None) == "numpy" for each in (key, value))
        is_array = target.library == "jax" and (target.traced or not with_numpy or isinstance(node.value, ast.Name))
    else:
        is_array = is_tracer(target) and bool(open_traces(scene)) and _takes_only_arrays(scene, node, key, value)
    if is_array and not _may_be_reference(scene, node.value, key) and not is_handled(scene):
        message = "a JAX array cannot be changed in place, so this raises `TypeError`"
        _report(scene, node.value, message, f"assign the result of `{ast.unparse(node.value)}.at[...].set(...)`")


@watch(RULE, on_discard)
def _discarded(scene: Scene, result: Value) -> None:
    match scene.node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Subscript(ast.Attribute(base, "at")), method))) if method in _UPDATES:
            array = scene.value_of(base)
            is_jax = array.library == "jax" if isinstance(array, Array) else _works_with_jax(scene, array)
            if is_jax and not _may_be_reference(scene, base, None):
                message = f"`.at[...].{method}` gives a new array, which is thrown away here"
                _report(
                    scene,
                    base,
                    message,
                    f"assign it: `{ast.unparse(base)} = {ast.unparse(base)}.at[...].{method}(...)`",
                )


def _works_with_jax(scene: Scene, value: Value | None) -> bool:
    mentions = partial(scene.statements_mentioning, [scene.module])
    return isinstance(value, Unknown) and (value.traced or (bool(mentions("jax")) and not mentions("pandas")))


def _takes_only_arrays(scene: Scene, node: ast.Subscript, key: Value, value: Value) -> bool:
    """A traced argument may also be a list or a dict."""
    key = scene.narrowed(key)
    if isinstance(key, Tuple):
        return any(isinstance(part, Slice | Array) or is_tracer(part) for part in map(element_of, key.items)) or (
            bool(number_kind(value)) and all(number_kind(element_of(item)) for item in key.items)
        )
    if isinstance(key, Array) or (isinstance(key, Unknown) and key.traced and key.name is not None):
        return True
    if isinstance(key, Slice) or number_kind(key):
        function = function_frame(scene.frame).function
        named = function is not None and isinstance(node.value, ast.Name)
        return bool(number_kind(value)) or (named and is_used_as_array(function.node, node.value.id))  # type: ignore[union-attr, attr-defined]
    return False


def _may_be_reference(scene: Scene, base: ast.expr, key: Value | None) -> bool:
    """Pallas's and JAX's references, and nnx's variables, are written like arrays and can be changed."""
    if (isinstance(key, Const) and key.value is ...) or any(map(guesses.is_reference, words_of(base))):
        return True
    if isinstance(base, ast.Attribute) and isinstance(owner := scene.value_of(base.value), Instance):
        if pytrees.is_nnx_module(scene, owner):
            return True
    if not scene.statements_mentioning([scene.module], *_REFERENCES):
        return False
    # Beside code for references, only what this function has computed is sure to be an array.
    return not any(
        isinstance(node, ast.Assign)
        and ast.unparse(node.targets[0]) == ast.unparse(base)
        and "ref" not in ast.unparse(node.value)
        for node in scope_nodes(scene.frame)
    )


def _report(scene: Scene, base: ast.expr, message: str, cure: str) -> None:
    fixes = None
    if (statement := scene.statement) and isinstance(base, ast.Name) and base.id in scene.frame.variables:
        fixes = partial(_fixes, scene.span(statement), is_sole_holder(scene, base.id, statement))
    scene.report(scene.hazard(message, cure, related=chain(scene), fixes=fixes))


def _fixes(span: Span, is_alone: bool, context: FixContext) -> Iterator[Fix]:
    if (found := node_at(context, span, ast.stmt)) is None:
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
                yield Fix(f"use `{name}.at[...].{_METHODS[sign[1]]}`", edits, safe=is_alone)
