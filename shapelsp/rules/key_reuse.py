from __future__ import annotations

import ast
from typing import NamedTuple

from shapelsp.infer.scene import Scene, on_operation, watch
from shapelsp.infer.values import Arguments, Array, Unknown, Value, element_of
from shapelsp.infer.values.frames import Frame, frame_holding, function_frame, scope_nodes
from shapelsp.libraries.jax.traces import open_traces
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.jax import is_in_test, is_outside
from shapelsp.syntax.bindings import root_name
from shapelsp.syntax.ordering import encloses, end, start
from shapelsp.syntax.signatures import argument_nodes
from shapelsp.syntax.spans import Label

RULE = Rule(
    "key-reuse",
    """\
One JAX random key is consumed twice.

A key determines its random numbers, so two draws from it are identical or correlated, and nothing fails. This is
followed into callees and around loops. A draw from a key that has also been split is a warning, and so is one key given
twice to the same helper, which may be a replay. `fold_in` does not consume a key, and `jax.random.clone(key)` says that
a second use is meant. Tests, which repeat draws on purpose, are let be, and so is one key that shuffles or samples
several arrays alike.

## Bad

```python
import jax

key = jax.random.key(0)
query = jax.random.normal(key, (4, 4))
value = jax.random.normal(key, (4, 4))
```

## Good

```python
import jax

query_key, value_key = jax.random.split(jax.random.key(0))
query = jax.random.normal(query_key, (4, 4))
value = jax.random.normal(value_key, (4, 4))
```
""",
)

_NOT_CONSUMING = ("key", "PRNGKey", "fold_in", "clone", "key_data", "wrap_key_data", "key_impl", "key_dtype")
_EVERY_PASS = "`{}` is the same on every pass, so each pass gets the same random numbers"
_CURE = "make a key for each use with `jax.random.split` or `jax.random.fold_in`"
_LOOPS = ("lax.scan", "lax.fori_loop", "lax.while_loop")
_REPEATING = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class _Use(NamedTuple):
    node: ast.expr  # the key, as an argument
    function: str
    helper: str | None  # the callee that the key is passed to, if that is not the consumer itself
    source: str  # what is drawn from, as it is written


class _LastUses(dict[object, _Use]):
    """On any path. A mark says whether the key has been consumed on this one."""


@watch(RULE, on_operation, names=("jax.random.", "equinox.nn."))
def _operated(scene: Scene, arguments: Arguments) -> None:
    """A use in a callee is also a use of each caller's expression for the key."""
    draws = scene.name.startswith("jax.random.") and scene.short_name not in _NOT_CONSUMING
    if not (draws or scene.name.startswith("equinox.nn.")) or is_in_test(scene):
        return
    key = element_of(arguments.positional[0]) if draws and arguments.positional else arguments.named.get("key")
    traces = open_traces(scene)
    if not isinstance(key, Array | Unknown) or any("eval_shape" in trace.opening.name for trace in traces):
        return
    aliases: set[Value] = {key}
    for trace in reversed(traces):
        aliases |= {original for original, given in zip(trace.originals, trace.arguments) if given in aliases}
    node: ast.AST | None = scene.node
    source = "".join(map(ast.dump, getattr(node, "args", ())[1:2]))
    for frame in reversed(scene.frames):
        if node is not None:
            written = next((each for each in argument_nodes(node) if frame.values.get(each) in aliases), None)
            helper = ast.unparse(node.func) if isinstance(node, ast.Call) and node is not scene.node else None
            if written is None or _is_reused(scene, frame, _Use(written, scene.short_name, helper, source)):
                return
        node = frame.site.node if frame.function is not None and frame.site is not None else None


def _is_reused(scene: Scene, frame: Frame, use: _Use) -> bool:
    """Notes the use, and reports it if the same variable has been consumed on this path."""
    name = root_name(use.node)
    holder = frame_holding(frame, name) if name else None
    constant = all(
        not isinstance(each, ast.Subscript) or isinstance(each.slice, ast.Constant) for each in ast.walk(use.node)
    )
    if name is None or holder is None or not constant:
        return False
    if function_frame(holder) is not function_frame(frame):
        return _is_closed_over_by_loop(scene, frame, holder, use)
    # Each subscript of an array is a new value, so there it is the array that has to stay the same.
    held = frame.values.get(use.node.value if isinstance(use.node, ast.Subscript) else use.node)
    token = ("consumed key", holder, ast.unparse(use.node), held)
    first = scene.state(_LastUses).get(token) if token in scene.marks else None
    scene.mark(token)
    scene.state(_LastUses)[token] = use
    if first is None and _is_on_every_pass(frame):
        first = use
    if first is None or not _stays_between(frame, name, first.node, use.node):
        return False
    if first.function == use.function and _is_meant_alike(first, use):
        return False
    source, text = frame.namespace.source, ast.unparse(use.node)
    if first.node is use.node:
        message = _EVERY_PASS.format(text)
    else:
        message = f"`{text}` was already consumed by `{first.function}`, so these random numbers are not independent"
    related = () if first.node is use.node else (Label(source.span(first.node), "it is consumed here"),)
    replayed = use.helper is not None and use.helper == first.helper and first.node is not use.node
    fails = (first.function == "split") == (use.function == "split") and not replayed
    scene.report(scene.hazard(message, _CURE, at=source.span(use.node), fails=fails, related=related))
    return True


def _is_meant_alike(first: _Use, second: _Use) -> bool:
    """One key shuffles several arrays alike, or picks the same rows of each, which is the point."""
    return second.function == "permutation" or (second.function == "choice" and first.source != second.source)


def _is_closed_over_by_loop(scene: Scene, frame: Frame, holder: Frame, use: _Use) -> bool:
    """Reports a draw in the body of a traced loop from a key that belongs to the code around it."""
    traces = open_traces(scene)
    if not traces or traces[-1].opening.name not in _LOOPS or use.function == "split":
        return False
    if not isinstance(use.node, ast.Name) or not is_outside(scene, holder.variables):
        return False
    span, message = frame.namespace.source.span(use.node), _EVERY_PASS.format(use.node.id)
    scene.report(scene.hazard(message, _CURE, at=span, related=(traces[-1].opening.site,)))
    return True


def _is_on_every_pass(frame: Frame) -> bool:
    """The interpreter may run a comprehension, or the body of a `while`, just once."""
    if frame is not function_frame(frame):
        return True
    loop = frame.statements[-2] if len(frame.statements) > 1 else None
    return isinstance(loop, ast.While) and not isinstance(loop.body[-1], ast.Break | ast.Return | ast.Raise)


def _stays_between(frame: Frame, name: str, first: ast.expr, second: ast.expr) -> bool:
    """Whether control can get from one use to the other with no assignment to the key."""
    text, nodes = ast.unparse(second), list(scope_nodes(frame))

    def assigns(node: ast.AST) -> bool:
        stored = isinstance(getattr(node, "ctx", None), ast.Store)
        return stored and isinstance(node, ast.expr) and root_name(node) == name and text.startswith(ast.unparse(node))

    if start(first) < start(second):
        statements = [
            each for each in nodes if isinstance(each, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.NamedExpr)
        ]
        between = [each for each in statements if end(first) <= end(each) <= start(second)]
        return not any(assigns(part) for each in between for part in ast.walk(each))
    loops = [
        each for each in nodes if isinstance(each, _REPEATING) and encloses(each, first) and encloses(each, second)
    ]
    return bool(loops) and not any(map(assigns, ast.walk(max(loops, key=start))))
