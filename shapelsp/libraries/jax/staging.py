"""Transforms that trace a function and leave its shapes alone: `jit`, `checkpoint`, `eval_shape` and their kin."""

from __future__ import annotations

from dataclasses import replace

from shapelsp.infer.operations.coercion import to_dtype
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, on_declared_compiled, op, site
from shapelsp.infer.values import NONE, Arguments, Array, Native, Value, element_of
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.jax.traces import Key, TraceMode, on_rebuild
from shapelsp.libraries.jax.transformed import Transformed, call_at_once, wrap
from shapelsp.libraries.python.standard import decorator
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape

alias("jax.{remat,ad_checkpoint.checkpoint}", "jax.checkpoint")
alias("jax.experimental.pjit.pjit", "jax.jit")


class Staged(Transformed):
    def run(self, call: Call, arguments: Arguments) -> Value:
        return traces.results(call, self.traced_result(call, arguments), arguments, arrays_only=self.filtered)

    def traced_result(self, call: Call, arguments: Arguments) -> Value:
        static = self.selected(call, "static")

        def passed(key: Key, value: Value) -> Value:
            if static is None or (static and key is None):
                return traces.tracers(call, value, arrays_only=True)  # an array cannot be static
            return value if key in static else self.traced(call, key, value)

        return traces.run(call, self.opening, self.function, arguments, passed)


class Jitted(Staged):
    mode = TraceMode.COMPILED

    def attribute(self, call: Call, name: str) -> Value | None:
        return _AheadOfTime(self, name) if name in ("lower", "trace", "eval_shape") else super().attribute(call, name)


class Abstract(Staged):
    """Gives shapes and dtypes in place of arrays."""

    def run(self, call: Call, arguments: Arguments) -> Value:
        return _abstract(call, self.traced_result(call, arguments), arrays_only=self.name != "jax.eval_shape")


class _Described(Staged):
    """Gives a description of the program."""

    def run(self, call: Call, arguments: Arguments) -> Value:
        self.traced_result(call, arguments)
        return call.unknown(Why.ARGUMENTS("a traced program is not followed"))


class _AheadOfTime(Native):
    def __init__(self, jitted: Jitted, method: str) -> None:
        self.jitted, self.method = jitted, method

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        inner = call.named(f"{self.jitted.name}(...).{self.method}", "jax")
        result = self.jitted.traced_result(inner, arguments)
        if self.method == "eval_shape":
            return _abstract(inner, result, arrays_only=False)
        for value in arguments.values if self.method == "lower" else ():
            on_rebuild.fire(inner, value, "foreign")
        return None


@site("jax.jit", "equinox.filter_jit", "flax.nnx.jit")
def jit(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, Jitted, "in_shardings", "out_shardings", "static_argnums", "static_argnames")


@site("jax.checkpoint", "equinox.filter_checkpoint", "flax.nnx.remat")
def checkpoint(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, Staged)


@site("jax.make_jaxpr", "equinox.filter_make_jaxpr")
def make_jaxpr(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, _Described, "static_argnums")


@site("jax.eval_shape", "equinox.filter_eval_shape", "flax.nnx.eval_shape")
def eval_shape(call: Call, arguments: Arguments) -> Value:
    function, *given = arguments.positional or (NONE,)
    if call.name == "jax.eval_shape" and isinstance(function, Jitted) and function.name == "jax.jit":
        # JAX hands over to the function's own method, so its static arguments stay static.
        return call.invoke_with(_AheadOfTime(function, "eval_shape"), replace(arguments, positional=tuple(given)))
    return call_at_once(call, arguments, Abstract)


@on_declared_compiled
def _declared(call: Call, target: Value) -> None:
    """Which arguments are static is not known, so only arrays are traced."""
    if call.module.uses_jax:
        jitted = wrap(call.named("jax.jit", "jax"), Arguments((target,)), Jitted)
        assert isinstance(jitted, Jitted)
        jitted.filtered = True


op("jax.named_call")(decorator)


@op("jax.ShapeDtypeStruct")
def shape_and_dtype(call: Call, shape: Shape, dtype: Value, **options: object) -> Value:
    call.invoked = True  # it is never a tracer
    return Array(shape, _stored(to_dtype(call, dtype)), "other")


@op("jax.{pure_callback,experimental.io_callback}")
def callback(call: Call, arguments: Arguments) -> Value:
    """The function runs on the host, with concrete arrays."""
    shapes = arguments.positional[1] if len(arguments.positional) > 1 else arguments.named.get("result_shape_dtypes")
    return arrays_like(call, element_of(shapes), arguments) if shapes else call.unknown()


@op("jax.debug.{print,callback}")
def debug(call: Call, arguments: Arguments) -> Value:
    return NONE


@op("jax.{device_put,block_until_ready}", "jax.lax.stop_gradient")
@op("jax.ad_checkpoint.checkpoint_name", "equinox.filter_shard")
def same_tree(call: Call, x: Tree, *others: object, **options: object) -> Value:
    call.invoked = True
    arrays_only = call.short_name in ("block_until_ready", "filter_shard", "stop_gradient")
    return traces.results(call, x, Arguments((x,)), arrays_only=arrays_only)


@op("jax.device_get")
def device_get(call: Call, x: Tree) -> Value:
    def leaf(value: Value) -> Value:
        return value.like(library="numpy", traced=False) if isinstance(value, Array) and not value.traced else value

    call.invoked = True
    on_rebuild.fire(call, x, "foreign")
    return pytrees.map_leaves(call, leaf, x)


def arrays_like(call: Call, shapes: Value, given: Arguments) -> Value:
    """Arrays for a tree of things with a shape and a dtype."""

    def leaf(value: Value) -> Value:
        return value.like(library="jax", traced=False) if isinstance(value, Array) else pytrees.another(value)

    call.invoked = True
    return traces.results(call, pytrees.map_leaves(call, leaf, shapes), given)


def _abstract(call: Call, tree: Value, *, arrays_only: bool) -> Value:
    def leaf(value: Value) -> Value:
        value = traces.as_leaf(value, traced=False, arrays_only=arrays_only)
        return value.like(library="other", traced=False) if isinstance(value, Array) else value

    on_rebuild.fire(call, tree, "abstract")
    return pytrees.map_leaves(call, leaf, tree)


def _stored(dtype: DType) -> DType:
    """Without `jax_enable_x64`, JAX gives 32 bits where 64 are asked for."""
    return dtype | dtypes.dtype(*(name.replace("64", "32") for name in dtype.names if name != "complex64"))
