from __future__ import annotations

import ast

from shapelsp.infer.scene import Scene, on_operation, on_truth, watch
from shapelsp.infer.values import Arguments, Array, List, Place, Tuple, Unknown, Value, element_of, number_kind
from shapelsp.infer.values.frames import scope_nodes
from shapelsp.libraries.jax.traces import abstract_trace, is_tracer
from shapelsp.libraries.torch.compiler.data import elements
from shapelsp.libraries.torch.compiler.modes import graph_mode
from shapelsp.libraries.torch.compiler.operands import is_tensor
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.captured import comes_from_data
from shapelsp.rules.evidence.chain import report_traced
from shapelsp.rules.evidence.jax import certain_tracer, is_type_tested, may_be_eager_only
from shapelsp.rules.evidence.torch import COMPARISONS, breaks, breaks_for_comparison, is_tested

RULE = Rule(
    "data-dependent-branch",
    """\
Python's control flow depends on the values in a traced array.

A trace records operations on arrays whose values are not known yet, so `if`, `while`, `assert`, `and`, `or`, `in`,
`range` and the built-in `max`, `min`, `any` and `all` cannot be decided. Shapes, dtypes, `is None` and static
arguments are known, and may be tested freely.

JAX raises `TracerBoolConversionError` under `jit`, `vmap` and in the bodies of `scan`, `cond` and the other loops;
under `grad` alone the values are concrete, and nothing is reported. `torch.compile` breaks the graph, which is a
warning, and fails with `fullgraph=True`.

Compute both sides and choose with `where`, use `lax.cond`, `lax.while_loop` or `torch.cond`, or make the argument
static.

## Bad

```python
import jax
import jax.numpy as jnp


@jax.jit
def clip(grad):
    norm = jnp.linalg.norm(grad)
    if norm > 1:
        return grad / norm
    return grad


clip(jnp.ones(3))
```

## Good

```python
import jax
import jax.numpy as jnp


@jax.jit
def clip(grad):
    norm = jnp.linalg.norm(grad)
    return jnp.where(norm > 1, grad / norm, grad)


clip(jnp.ones(3))
```
""",
)

_CHOOSE_IN_JAX = "choose with `jnp.where` or `lax.cond`, or make the argument that it comes from static"
_CHOOSE_IN_TORCH = "compute both sides and choose with `torch.where`, or use `torch.cond`"
_FIXED_LOOP = "loop a fixed number of times, and mask the extra passes"
_COMPARING = ("builtins.max", "builtins.min", "builtins.sorted", "builtins.any", "builtins.all")


@watch(RULE, on_truth)
def _tested_in_jax(scene: Scene, value: Value) -> None:
    node = scene.node
    if abstract_trace(scene) is None:
        return
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
        item, options = scene.value_of(node.left), scene.value_of(node.comparators[0])
        numbers = isinstance(options, Tuple | List) and any(number_kind(element_of(each)) for each in options.items)
        if numbers and item is not None and certain_tracer(scene, item):
            _branch(scene, "`in`", "use `jnp.isin`")
    elif certain_tracer(scene, value) and (
        not isinstance(value := scene.narrowed(value), Unknown) or _is_flag(scene, value)
    ):
        looping = any(isinstance(each, ast.While) and each.test is node for each in scene.frame.statements)
        asserting = any(isinstance(each, ast.Assert) for each in scene.frame.statements[-1:])
        cure = "loop with `lax.while_loop`" if looping else _CHOOSE_IN_JAX
        _branch(scene, "this test", "check it with `eqx.error_if` or `checkify.check`" if asserting else cure)


def _holds_array(scene: Scene, sequence: Value) -> bool:
    return any(isinstance(each := element_of(item), Array) and each.traced for item in scene.items(sequence))


def _is_flag(scene: Scene, value: Unknown) -> bool:
    """A traced argument may be a container, whose truth is known. It is not if nothing treats it as one."""
    if value.name is None:
        return False
    text = ast.unparse(scene.node)
    for node in scope_nodes(scene.frame):
        match node:
            case (
                ast.Subscript(used)
                | ast.Starred(used)
                | ast.Attribute(used)
                | ast.For(iter=used)
                | ast.comprehension(iter=used)
                | ast.keyword(None, used)
                | ast.Compare(_, [ast.In() | ast.NotIn()], [used])
                | ast.Compare(used, [ast.Is() | ast.IsNot()])
                | ast.BoolOp(ast.Or(), [used, ast.Dict() | ast.List() | ast.Tuple() | ast.Call()])
                | ast.Call(ast.Name("len" | "isinstance" | "zip" | "enumerate" | "sum" | "list" | "dict"), [used, *_])
            ) if ast.unparse(used) == text:
                return False
    return True


@watch(RULE, on_operation, traced="jax", names=("builtins.", "operator.contains"))
def _used_in_jax(scene: Scene, arguments: Arguments) -> None:
    if abstract_trace(scene) is None or not arguments.values:
        return
    name, first = scene.short_name, scene.narrowed(arguments.values[0])
    given = any(certain_tracer(scene, value) for value in arguments.values)
    if scene.name == "builtins.range" and given:
        _branch(scene, "`range`", "loop with `lax.fori_loop`, or make the argument static", "Integer")
    elif scene.name == "builtins.bool" and given:
        _branch(scene, "`bool`", _CHOOSE_IN_JAX)
    elif scene.name == "operator.contains" and is_tracer(first):
        _branch(scene, "`in`", "use `jnp.isin`")
    elif scene.name in _COMPARING:
        count = len(scene.node.args) if isinstance(scene.node, ast.Call) else 1
        several = isinstance(first, Tuple | List) and (len(first.items) > 1 or name in ("any", "all"))
        if not _has_key(scene) and (
            given if count > 1 or isinstance(first, Array) else several and _holds_array(scene, first)
        ):
            similar = {"max": "maximum", "min": "minimum"} if count > 1 else {"sorted": "sort"}
            _branch(scene, f"the built-in `{name}`", f"use `jnp.{similar.get(name, name)}`")


def _branch(scene: Scene, subject: str, cure: str, conversion: str = "Bool") -> None:
    if (trace := abstract_trace(scene)) is not None and not may_be_eager_only(scene) and not is_type_tested(scene):
        message = f"{subject} needs the value of an array that `{trace.opening.name}` traces"
        report_traced(scene, f"{message}, and raises `Tracer{conversion}ConversionError`", cure)


@watch(RULE, on_truth)
def _tested_in_torch(scene: Scene, value: Value) -> None:
    if graph_mode(scene) is None or not isinstance(scene.node, ast.expr):
        return
    statement = scene.statement
    test = getattr(statement, "test", None)
    at = Place(scene.module.source, test if test is not None and scene.node in ast.walk(test) else scene.node)
    if isinstance(statement, ast.Assert):
        is_plain = statement.test is scene.node and isinstance(statement.msg, ast.Constant | None)
        if is_tensor(scene, value) and not is_plain:
            cure = "assert one tensor, with no `not`, `and` or `or`, and a constant message: `assert (x == 0).all()`"
            breaks(scene, "this form of `assert` on the values in a tensor", cure, at=at)
    elif is_tensor(scene, value):
        breaks(scene, "a branch on the values in a tensor", _CHOOSE_IN_TORCH, at=at)
    elif comes_from_data(scene, scene.node):
        breaks(scene, "a branch on a number that comes from the values in a tensor", _CHOOSE_IN_TORCH, at=at)


@watch(RULE, on_operation, traced="torch", names=("builtins.", *COMPARISONS))
def _used_in_torch(scene: Scene, arguments: Arguments) -> None:
    if graph_mode(scene) is None or not arguments.values:
        return
    name, values = scene.short_name, [scene.narrowed(value) for value in arguments.values]
    if scene.name in COMPARISONS and is_tested(scene):
        breaks_for_comparison(scene)
    elif name in ("any", "all", "sorted") and not _has_key(scene):
        if any(is_tensor(scene, part) for part in elements(values[0])):
            cure = "use `torch.sort`" if name == "sorted" else f"use `torch.{name}`, and keep the answer a tensor"
            breaks(scene, f"the built-in `{name}`, which tests the values in a tensor,", cure)
    elif name == "range" and any(is_tensor(scene, value) for value in values):
        breaks(scene, "`range` of a tensor", _FIXED_LOOP)
    elif name == "range" and any(comes_from_data(scene, node) for node in getattr(scene.node, "args", ())):
        breaks(scene, "`range` of a number that comes from the values in a tensor", _FIXED_LOOP)


def _has_key(scene: Scene) -> bool:
    return any(keyword.arg == "key" for keyword in getattr(scene.node, "keywords", ()))
