from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from shapelsp.infer.scene import FixContext, Hazard, Scene, on_class, on_result, on_return, on_store_attribute, watch
from shapelsp.infer.values import Arguments, Array, Class, Function, Instance, Tuple, Unknown, Value, guesses
from shapelsp.infer.values.hints import (
    ArrayHint,
    ClassHint,
    DictHint,
    ExternalHint,
    Hint,
    PlainHint,
    SequenceHint,
    TreeHint,
    TupleHint,
    UnionHint,
)
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.traces import TraceMode, holds_tracer, is_tracer, open_traces
from shapelsp.libraries.jax.transformed import Transformed, on_transformed_call
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.chain import chain
from shapelsp.rules.fix_edits import node_at
from shapelsp.shapes.shape import fixed_rank
from shapelsp.syntax.spans import Edit, Fix, Span

RULE = Rule(
    "tracer-in-static-field",
    """\
An array is stored in a static field of a pytree.

A static field is part of a pytree's structure, and JAX never looks inside it. Under `jit` or `eval_shape` every array
is a tracer, even one made from constants, so an object that is built there and returned keeps a dead tracer. That is an
error: it shows up later as `UnexpectedTracerError`, or as "Leaked trace". So is a static field whose declared type
holds an array, whoever builds it. A concrete array in any other static field is a warning: it works for one instance,
but cannot be compared with a second, gets no gradient, and goes stale if it is changed.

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
)

_DYNAMIC = "make the field dynamic"
_HALF_CURE = (
    f"{_DYNAMIC}; `jax.ensure_compile_time_eval()` is only half a cure, since it stops the leak but leaves an "
    "array that JAX cannot compare"
)
_UNCOMPARABLE = "JAX cannot compare it between two instances, differentiate it or see it change"


class _Store(NamedTuple):
    """It is a finding once an instance that holds the culprit is seen to outlive the code that made it."""

    cls: Class
    name: str
    culprit: Value
    event: Hazard


class _Pending(list[_Store]):
    is_awaited = False


class _NnxData(set[Value]):
    """What nnx has been told to take as data."""


@watch(RULE, on_result, names=("flax.nnx.",))
def _made_variable(scene: Scene, arguments: Arguments, result: Value) -> None:
    if scene.short_name != "static":
        scene.state(_NnxData).update(pytrees.held_by(result))


@watch(RULE, on_class)
def _defined(scene: Scene, cls: Class) -> None:

    def review() -> None:
        layout = pytrees.layout_of(scene, cls)
        for field in scene.fields(cls).values() if layout else ():
            if layout and field.owner is cls and field.name in layout.static and _is_array_hint(scene, field.hint):
                message = (
                    f"the static field `{field.name}` holds an array: {_UNCOMPARABLE}, and one made under `jit` leaks"
                )
                cure = f"{_DYNAMIC}, or store `tuple(array.tolist())`"
                span = field.place.span
                scene.report(scene.hazard(message, cure, at=span, fixes=partial(_fixes, span, span)))

    if any(isinstance(node, ast.AnnAssign) for node in cls.node.body):
        scene.later(review)


@watch(RULE, on_store_attribute)
def _stored(scene: Scene, target: Value, name: str, value: Value) -> None:
    if not isinstance(target, Instance) or (layout := pytrees.layout_of(scene, target.cls)) is None:
        return
    if layout.kind == pytrees.NNX_MODULE:
        return _stored_on_nnx_module(scene, target, name, value)
    if name not in layout.static:
        return None
    field = scene.fields(target.cls).get(name)
    declared = field is not None and _is_array_hint(scene, field.hint)
    declaration = field.place.span if field and _is_pytree(scene, value) else None
    if open_traces(scene) and (tracer := next(filter(_is_or_wraps_tracer, pytrees.held_by(value)), None)):
        span = field.place.span if field and declared else scene.place.span
        event = scene.hazard(
            _leak(scene, name), _HALF_CURE, at=span, related=chain(scene), fixes=partial(_fixes, declaration, span)
        )
        _remember(scene, _Store(target.cls, name, tracer, event))
    elif not declared and (array := _compared_array(scene, value, field.hint if field else None)):
        message = f"this puts an array in the static field `{name}`: {_UNCOMPARABLE}"
        cure = f"{_DYNAMIC}, or store `tuple(array.tolist())`"
        event = scene.hazard(message, cure, fails=False, fixes=partial(_fixes, declaration, scene.place.span))
        _remember(scene, _Store(target.cls, name, array, event))
    return None


def _stored_on_nnx_module(scene: Scene, module: Instance, name: str, value: Value) -> None:
    """nnx decides by the first value of an attribute, and takes a tracer, unlike an array, to be static."""
    order = scene.ancestry(module.cls).classes
    statement = scene.statement
    assigned = getattr(statement, "value", None)
    wrapper = ast.unparse(assigned.func).rpartition(".")[2] if isinstance(assigned, ast.Call) else ""
    if (
        scene.frame.function is None
        or scene.frame.function.name not in ("__init__", "__post_init__")
        or name in module.attributes
    ):
        return
    field = scene.fields(module.cls).get(name)
    if any(each.node.keywords for each in order) or (field and "Data" in ast.unparse(field.node)) or wrapper == "data":
        return
    inner = [
        each for each in pytrees.held_by(value) if isinstance(each, Instance) and scene.ancestry(each.cls).external
    ]
    arrays = [each for each in pytrees.held_by(value) if isinstance(each, Array) and each not in scene.state(_NnxData)]
    if inner or not arrays or wrapper.endswith(("Param", "Variable")):
        return
    cure = "wrap it in `nnx.data(...)` or `nnx.Param(...)`"
    if open_traces(scene) and (tracer := next(filter(is_tracer, arrays), None)):
        event = scene.hazard(_leak(scene, name), cure, related=chain(scene))
        _remember(scene, _Store(module.cls, name, tracer, event))
    elif (scene.version("flax") or (0, 12)) >= (0, 12) and not open_traces(scene):
        if (wrapper == "static" or pytrees.children_of(scene, value)) and _compared_array(scene, value, None) in arrays:
            message = f"nnx refuses an array in the static attribute `{name}`, and raises `ValueError`"
            scene.report(scene.hazard(message, cure))


@watch(RULE, on_return)
def _returned(scene: Scene, function: Function, result: Value) -> None:
    if scene.frame.site is None and scene.state(_Pending):  # the entry point, whose callers are not known
        receivers = list(scene.frame.variables.values())[:1] if function.owner else []
        _report_escapes(scene, [result, *receivers], leaks=False)


@watch(RULE, on_transformed_call)
def _passed(scene: Scene, transformed: Transformed, arguments: Arguments) -> None:
    if transformed.mode is TraceMode.COMPILED and not scene.regions:
        _report_escapes(scene, arguments.values, leaks=False)


def _remember(scene: Scene, store: _Store) -> None:
    pending = scene.state(_Pending)
    if not pending.is_awaited:
        pending.is_awaited = True
        scene.later(lambda: _report_escapes(scene, list(scene.frames[0].variables.values()), leaks=False))
    pending.append(store)
    traces = open_traces(scene)
    staged = [trace for trace in traces if trace.opening.mode in (TraceMode.COMPILED, TraceMode.STAGED)]
    # The tracer belongs to the innermost trace that stages everything, or to one within that.
    for trace in (staged or traces)[-1:]:
        trace.endings.append(scene.guarded(lambda result: _report_escapes(scene, [result], leaks=store.event.fails)))


def _report_escapes(scene: Scene, values: list[Value], *, leaks: bool) -> None:
    pending = scene.state(_Pending)
    instances = [each for value in values if pending for each in pytrees.held_by(value) if isinstance(each, Instance)]
    for store in [store for store in pending if store.event.fails == leaks]:
        held = (each.attributes.get(store.name) for each in instances if each.cls is store.cls)
        if any(
            value is not None and (store.culprit in pytrees.held_by(value) or (leaks and holds_tracer(value)))
            for value in held
        ):
            pending.remove(store)
            scene.report(store.event)


def _leak(scene: Scene, name: str) -> str:
    trace = open_traces(scene)[0].opening.name
    return f"the static field `{name}` keeps a tracer of `{trace}`, and using it raises `UnexpectedTracerError`"


def _is_or_wraps_tracer(value: Value) -> bool:
    """An object of a class that cannot be read is taken to keep what it is made from."""
    if is_tracer(value):
        return True
    if not isinstance(value, Unknown) or value.place is None or not isinstance(made := value.place.node, ast.Call):
        return False
    name = ast.unparse(made.func).rpartition(".")[2]
    return guesses.keeps_its_arguments(name) and any(map(holds_tracer, value.inputs))


def _compared_array(scene: Scene, value: Value, hint: Hint | None, depth: int = 0) -> Array | None:
    """An array that a comparison of the value would reach. One with no axes compares as a number does."""
    numbers = isinstance(getattr(hint, "element", hint), PlainHint)
    for each in pytrees.nodes_and_leaves(scene, value):
        if isinstance(each, Array) and each.library in ("jax", "numpy"):
            shape = scene.facts.settle_shape(each.shape)
            if fixed_rank(shape) or (shape and not numbers and not _is_spread(value, each)):
                return each
        elif isinstance(each, Instance) and depth < 2 and _compares_fields(scene, each.cls):
            if array := _compared_array(scene, Tuple(tuple(each.attributes.values())), None, depth + 1):
                return array
    return None


def _compares_fields(scene: Scene, cls: Class) -> bool:
    by_identity = "__eq__" in cls.namespace.bindings or any(
        "eq=" in ast.unparse(each) for each in cls.node.decorator_list
    )
    return not by_identity and bool(scene.trait(cls, "record"))


def _is_spread(value: Value, array: Array) -> bool:
    """Whether the array stands for the items of another, as in `tuple(array)`."""
    return any(getattr(item, "element", None) is array for item in getattr(value, "items", ()))


def _is_pytree(scene: Scene, value: Value) -> bool:
    return all(pytrees.layout_of(scene, each.cls) for each in pytrees.held_by(value) if isinstance(each, Instance))


def _is_array_hint(scene: Scene, hint: Hint, depth: int = 0) -> bool:
    """Whether every value of the type holds an array, but for None."""
    if isinstance(hint, ArrayHint):
        return hint.tokens != () and not hint.takes_numbers and not {"jax", "numpy"}.isdisjoint(hint.libraries)
    if isinstance(hint, UnionHint):
        members = [each for each in hint.members if not (isinstance(each, PlainHint) and each.kind == "None")]
        return bool(members) and all(_is_array_hint(scene, each, depth) for each in members)
    if isinstance(hint, TupleHint):
        return any(_is_array_hint(scene, each, depth) for each in hint.members)
    if isinstance(hint, ClassHint | ExternalHint):
        cls = hint.cls if isinstance(hint, ClassHint) else scene.installed_class(hint.name)
        layout = pytrees.layout_of(scene, cls) if cls and depth < 2 else None
        fields = scene.fields(cls) if cls and layout else {}
        leaves = [fields[name].hint for name in (layout.children if layout else ()) if name in fields]
        return any(_is_array_hint(scene, each, depth + 1) for each in leaves if not isinstance(each, UnionHint))
    return isinstance(hint, SequenceHint | DictHint | TreeHint) and _is_array_hint(scene, hint.element, depth)


def _fixes(declaration: Span | None, finding: Span, context: FixContext) -> Iterator[Fix]:
    if declaration is None or declaration.path != finding.path:
        return
    source, field = node_at(context, declaration, ast.AnnAssign) or (None, None)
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
