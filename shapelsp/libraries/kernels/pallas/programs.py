"""What a kernel calls: its place in the grid, and Pallas's own control flow."""

from __future__ import annotations

from dataclasses import dataclass

from shapelsp.infer.operations import bodies
from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import NONE, Arguments, Array, Int, Native, Value, key_of
from shapelsp.libraries.jax import traces
from shapelsp.libraries.kernels.common import counted, fail
from shapelsp.libraries.kernels.pallas.specs import whole
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import fixed_rank

GRID = "the grid of a Pallas kernel"  # among the marks: its sizes, or None


def index() -> Array:
    return Array((), dtypes.INT32, "jax", traced=True)


@op("jax.experimental.pallas.{program_id,num_programs}")
def program(call: Call, axis: Value) -> Value:
    grid: tuple[Value, ...] | None = call.marks.get(GRID)
    at, size = key_of(axis), None
    if grid is not None and isinstance(at, int) and at >= 0:
        if at >= len(grid):
            fail(call, f"the grid has {counted(len(grid), 'axis', 'axes')}, so there is no axis {at}")
        size = call.narrowed(grid[at])
    if call.short_name == "program_id" or (isinstance(size, Array) and size.library == "jax"):
        return Array((), dtypes.INT32, "jax")
    if not isinstance(size, Int):  # an int or a tracer
        raise NotUnderstood
    return size


@dataclass(eq=False)
class _When(Native):
    condition: Value

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if len(arguments.values) != 1:
            return None
        body, condition = arguments.values[0], call.narrowed(self.condition)
        if isinstance(condition, Array) and condition.traced:  # it is traced whatever the outcome
            call.invoke(body)
        else:
            bodies.fork(call, call.truth(condition), lambda: call.invoke(body), lambda: NONE)
        return NONE


@op("jax.experimental.pallas.when")
def when(call: Call, condition: Value) -> Value:
    if isinstance(condition, Array) and fixed_rank(shape := call.facts.settle_shape(condition.shape)):
        fail(call, f"the condition of `when` must be a scalar, but it is `[{call.spell(shape)}]`", "use `jnp.where`")
    return _When(condition)


@dataclass(eq=False)
class _Loop(Native):
    opening: traces.Opening

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if len(arguments.values) != 1:
            return None
        counter = Array((), DType((dtypes.INT32 | dtypes.INT64).names, weak=True), "jax", traced=True)
        inner = call.named(self.opening.name, "jax")
        traces.run(inner, self.opening, arguments.values[0], Arguments((counter,)), lambda _, value: value)
        return NONE


@op("jax.experimental.pallas.loop")
def loop(call: Call, lower: object, upper: object, *, step: object = 1, unroll: object = None) -> Value:
    return _Loop(traces.opening(call.named("pl.loop", "jax"), traces.TraceMode.COMPILED))


@op("jax.experimental.pallas.run_scoped")
def run_scoped(call: Call, arguments: Arguments) -> Value:
    body, *shapes = arguments.positional or (None,)
    if not isinstance(body, Value):
        raise NotUnderstood
    named = {name: value for name, value in arguments.named.items() if name != "collective_axes"}
    given = Arguments(tuple(shapes), named, arguments.open_named)
    return call.invoke_with(body, traces.each_argument(given, lambda _, value: whole(call, value)))


@op("jax.experimental.pallas.multiple_of")
def multiple_of(call: Call, x: Value, values: object) -> Value:
    if not isinstance(x, Array):  # a number may come back as it is, or traced
        raise NotUnderstood
    return x.like()
