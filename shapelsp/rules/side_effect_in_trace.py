from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from shapelsp.infer.scene import (
    FixContext,
    Scene,
    on_operation,
    on_return,
    on_store_attribute,
    on_store_item,
    on_store_outer,
    watch,
)
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Const,
    Function,
    Instance,
    Place,
    Unknown,
    Value,
    guesses,
    number_kind,
)
from shapelsp.infer.values.frames import frame_holding
from shapelsp.libraries.flax.nnx import SharedVariables
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.staging import Jitted
from shapelsp.libraries.jax.traces import Opening, Trace, TraceMode, holds_tracer, is_tracer, open_traces
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_call
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.chain import chain
from shapelsp.rules.evidence.jax import is_handled, is_outside
from shapelsp.rules.fix_edits import node_at
from shapelsp.syntax.bindings import root_name
from shapelsp.syntax.import_edits import add_import
from shapelsp.syntax.spans import Edit, Fix, Label, Span

RULE = Rule(
    "side-effect-in-trace",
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
)

_CLOCK = re.compile(
    r"time\.(time|perf_counter|monotonic|process_time)(_ns)?|datetime\.(datetime|date)\.(now|utcnow|today)"
)
_RANDOM = re.compile(r"(numpy\.)?random\.(Generator\.|RandomState\.)?(?!seed|default_rng|[gs]et_?state)[a-z_0-9]+")
_WATCHED = ("builtins.print", "time.", "datetime.", "random.", "numpy.random.")
# A slot is a module's path or an instance, and a name in it.
_Slot = tuple[object, str]


@dataclass
class _History:
    """Python state that compiled functions have baked in, and the changes to state outside any trace."""

    baked: dict[Opening, dict[_Slot, Label]] = field(default_factory=dict)
    changes: list[tuple[_Slot, Place]] = field(default_factory=list)


@watch(RULE, on_operation, traced=True, names=_WATCHED)
def _operated(scene: Scene, arguments: Arguments) -> None:
    if (trace := _compiling(scene)) is None:
        return
    once = f"runs once, while `{trace.opening.name}` traces"
    if scene.name == "builtins.print":
        _printed(scene, once)
    elif _CLOCK.fullmatch(scene.name):
        _report(
            scene, f"`{scene.name}` {once}, so every call sees the same time", "read the clock outside, and pass it in"
        )
    elif _RANDOM.fullmatch(scene.name) and not _is_seeded_here(scene):
        _report(
            scene, f"`{scene.name}` {once}, so every call gets the same draw", "pass in a key, and use `jax.random`"
        )


def _printed(scene: Scene, once: str) -> None:
    """A `print` of shapes or of plain text is a usual way to watch tracing, and is let be."""
    given = scene.node.args if isinstance(scene.node, ast.Call) else []
    fields = [each for node in given if isinstance(node, ast.JoinedStr) for each in node.values]
    formatted = [each for each in fields if isinstance(each, ast.FormattedValue)]
    shown = [
        *(node for node in given if not isinstance(node, ast.JoinedStr | ast.Constant)),
        *(each.value for each in formatted),
    ]
    values = [scene.narrowed(scene.value_of(node) or NONE) for node in shown]
    if any(each.format_spec and holds_tracer(scene.value_of(each.value) or Const("")) for each in formatted):
        return  # that fails, and is reported as such
    # A field of a traced argument may be static, but the result of an unknown call on a tracer is taken to be one.
    computed = [value for node, value in zip(shown, values) if not isinstance(node, ast.Attribute)]
    if any(map(holds_tracer, [*values, *(each for value in computed for each in getattr(value, "inputs", ()))])):
        plain = all(isinstance(value, Array) or is_tracer(value) or number_kind(value) for value in values)
        _report(scene, f"`print` {once}, and shows a tracer", "use `jax.debug.print`", fails=False, prints_arrays=plain)


def _is_seeded_here(scene: Scene) -> bool:
    """A generator that the traced code seeds gives the same numbers anyway."""
    function = scene.frame.function
    return any(
        isinstance(node, ast.Call)
        and node.lineno <= scene.node.lineno
        and bool(node.args or node.keywords)
        and ast.unparse(node.func).rpartition(".")[2] in ("seed", "default_rng", "RandomState", "Random")
        for node in (ast.walk(function.node) if function else ())
    )


@watch(RULE, on_store_outer, traced=True)
def _stored_in_variable(scene: Scene, name: str, value: Value) -> None:
    holder = frame_holding(scene.frame.parent, name)
    if holder is None or is_outside(scene, holder.variables):
        _counted(scene, name, value)


@watch(RULE, on_store_attribute, traced=True)
def _stored_in_attribute(scene: Scene, target: Value, name: str, value: Value) -> None:
    if isinstance(scene.node, ast.Attribute):
        _changed_module(scene, scene.node)
        if isinstance(target, Instance) and not scene.ancestry(target.cls).external:
            if is_outside(scene, target.attributes):
                _counted(scene, name, value)


@watch(RULE, on_store_item, traced=True)
def _stored_as_item(scene: Scene, target: Value, key: Value, value: Value) -> None:
    if isinstance(scene.node, ast.Subscript):
        _changed_module(scene, scene.node)


def _counted(scene: Scene, name: str, value: Value) -> None:
    statement = scene.statement
    if isinstance(statement, ast.AugAssign) and isinstance(statement.value, ast.Constant) and not holds_tracer(value):
        if (trace := _compiling(scene)) is not None and not guesses.counts_traces(name):
            message = f"`{name}` changes once, while `{trace.opening.name}` traces, and not on each call"
            _report(scene, message, "count outside the function, or pass the count in and return it", fails=False)


def _changed_module(scene: Scene, node: ast.Attribute | ast.Subscript) -> None:
    """nnx's own transforms carry changes to their arguments back out. Nothing else does."""
    traces = open_traces(scene)
    part: ast.expr = node.value
    while isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(scene.value_of(part), Instance):
        part = part.value
    module = scene.value_of(part)
    if not traces or not isinstance(module, Instance) or not pytrees.is_nnx_module(scene, module):
        return
    if scene.declared(SharedVariables, ("var_defaults",)):
        return
    trace, text = traces[-1], ast.unparse(node)
    passed = [each for value in trace.arguments for each in pytrees.held_by(value)]
    if module in passed:
        if trace.opening.name == "jax.jit" and not is_handled(scene):
            message = f"`jax.jit` works on a copy of the module, so the change to `{text}` is lost"
            event = scene.hazard(message, "use `nnx.jit`", related=chain(scene))
            trace.endings.append(
                scene.guarded(lambda result: None if _may_hold_module(scene, result) else scene.report(event))
            )
    elif is_outside(scene, module.attributes) and not any(pytrees.is_nnx_module(scene, each) for each in passed):
        if module.label is None or root_name(node) not in scene.frame.variables:
            message = f"`{text}` belongs to a module outside `{trace.opening.name}`, so this raises `TraceContextError`"
            _report(scene, message, "pass the module as an argument of `nnx.jit`")


def _may_hold_module(scene: Scene, result: Value) -> bool:
    return any(
        pytrees.is_nnx_module(scene, each)
        or any(pytrees.is_nnx_module(scene, given) for given in getattr(each, "inputs", ()))
        for each in pytrees.held_by(result)
        if isinstance(each, Instance | Unknown)
    )


def _compiling(scene: Scene) -> Trace | None:
    """The outermost trace whose result is run many times, unless it is only looked at."""
    traces = open_traces(scene)
    if traces and "eval_shape" in traces[0].opening.name:
        return None
    return next((trace for trace in traces if trace.opening.mode is TraceMode.COMPILED), None)


def _report(scene: Scene, message: str, cure: str, *, fails: bool = True, prints_arrays: bool = False) -> None:
    if not is_handled(scene):
        fixes = partial(_debug_print, scene.place.span) if prints_arrays else None
        scene.report(scene.hazard(message, cure, fails=fails, related=chain(scene), fixes=fixes))


@watch(RULE, on_return, traced="jax")
def _read(scene: Scene, function: Function, result: Value) -> None:
    traces = open_traces(scene)
    if not traces or traces[0].opening.mode is not TraceMode.COMPILED:
        return
    baked = scene.state(_History).baked.setdefault(traces[0].opening, {})
    for node in scene.frame.values:
        if isinstance(node, ast.Name) and node.id not in scene.frame.variables and function.closure is None:
            baked.setdefault((scene.module.source.path, node.id), Label(scene.span(node), "it is read here"))
        elif isinstance(node, ast.Attribute) and isinstance(owner := scene.value_of(node.value), Instance):
            if is_outside(scene, owner.attributes) and _is_hashed_by_identity(scene, owner):
                baked.setdefault((owner, node.attr), Label(scene.span(node), "it is read here"))


@watch(RULE, on_store_outer)
def _changed_global(scene: Scene, name: str, value: Value) -> None:
    if scene.frame.outer_names.get(name) == "global":
        _changed(scene, (scene.module.source.path, name))


@watch(RULE, on_store_attribute)
def _changed_attribute(scene: Scene, target: Value, name: str, value: Value) -> None:
    _changed(scene, (target, name))


@watch(RULE, on_transformed_call)
def _called(scene: Scene, jitted: Transformed, arguments: Arguments) -> None:
    if scene.regions or not isinstance(jitted, Jitted):
        return
    changes = scene.state(_History).changes
    previous: tuple[int, int] | None = scene.marks.get((jitted, "last call"))
    line = next((each.lineno for each in scene.frames[0].statements[:1]), 0)
    scene.mark((jitted, "last call"), (len(changes), line))
    if previous is None:
        return
    baked = scene.state(_History).baked.get(jitted.opening, {})
    since = [*changes[previous[0] :], *_module_assignments(scene, previous[1], line)]
    for slot, place in since:
        if slot in baked:
            message = (
                f"`{jitted.opening.name}` has baked in the earlier value of `{slot[1]}`, so the next call ignores this"
            )
            related = (jitted.opening.site, baked[slot], Label(scene.place.span, "it is called again here"))
            scene.report(scene.hazard(message, "pass the value as an argument", at=place.span, related=related))


def _changed(scene: Scene, slot: _Slot) -> None:
    if not scene.regions:
        scene.state(_History).changes.append((slot, scene.place))


def _module_assignments(scene: Scene, after: int, before: int) -> list[tuple[_Slot, Place]]:
    """The globals that a module's own body assigns between two of its lines."""
    namespace = scene.frames[0].namespace
    return [
        ((namespace.source.path, name), Place(namespace.source, binding.statement))
        for name, bindings in namespace.bindings.items()
        for binding in bindings[1:]
        if after < binding.statement.lineno < before and isinstance(binding.statement, ast.Assign | ast.AugAssign)
    ]


def _is_hashed_by_identity(scene: Scene, instance: Instance) -> bool:
    cls = instance.cls
    plain = not cls.node.decorator_list and not cls.node.bases and "__hash__" not in cls.namespace.bindings
    return plain and pytrees.layout_of(scene, cls) is None


def _debug_print(span: Span, context: FixContext) -> Iterator[Fix]:
    if (found := node_at(context, span, ast.Call)) is None:
        return
    source, printed = found
    has_comment = span.line != span.end_line and "#" in source.segment(span)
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
    edit = Edit(span, f"jax.debug.print({', '.join([text, *values])})")
    yield Fix("use `jax.debug.print`", (*add_import(source, "jax"), edit), safe=False)
