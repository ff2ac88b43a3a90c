"""`jax.lax`'s loops and branches, whose bodies are traced even with no `jit` around them."""

from __future__ import annotations

from functools import reduce

from shapelsp.infer.operations.coercion import NotUnderstood, to_size
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op, site
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Int,
    Item,
    Items,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    is_none,
)
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.jax.agreement import agreed
from shapelsp.libraries.jax.mapped_axes import Batch
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.jax.traces import Key, TraceMode
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import fixed_rank

FIRST = Int(0)
_COUNTER = DType((dtypes.INT32 | dtypes.INT64).names, weak=True)
_MAX_BRANCHES = 8
_MAX_CARRY_DEPTH = 3


@site("jax.lax.scan")
def scan(
    call: Call, f: Value, init: Tree, xs: Tree = NONE, length: Value = NONE, *others: object, **options: object
) -> Value:
    known = isinstance(length, Int) or (isinstance(length, Unknown) and is_none(call.narrowed(xs)))
    batch = Batch(call, to_size(call, length) if known and not traces.is_tracer(length) else None)
    given = Arguments((init, xs))

    def passed(key: Key, value: Value) -> Value:
        return traces.tracers(call, value) if key == 0 else batch.take(value, FIRST)

    result = call.narrowed(traces.run(call, traces.opening(call, TraceMode.COMPILED), f, given, passed))
    carry, outputs = pair_of(call, result, "the body of `scan` must return a pair of the carry and an output")
    last = carried(call, init, carry, given)
    if known_from_carry := _unknown_parts(carry, last):
        outputs = pytrees.map_leaves(call, lambda leaf: known_from_carry.get(leaf) or leaf, outputs)
    return Tuple((last, batch.stack(traces.results(call, outputs, given), FIRST)))


@site("jax.lax.map")
def map_sequentially(call: Call, f: Value, xs: Tree, *, batch_size: object = None) -> Value:
    batch, given = Batch(call), Arguments((xs,))
    result = traces.run(
        call, traces.opening(call, TraceMode.COMPILED), f, given, lambda _, value: batch.take(value, FIRST)
    )
    return batch.stack(traces.results(call, result, given), FIRST)


@op("jax.lax.associative_scan")
def associative_scan(call: Call, fn: Value, elems: Tree, reverse: object = False, axis: Value = FIRST) -> Value:
    """The function is called as it is, on slices of other lengths."""
    batch = Batch(call)
    part = Batch(call).stack(traces.results(call, batch.take(elems, axis), Arguments((elems,))), axis)
    call.invoke(fn, part, part)
    return traces.results(call, pytrees.map_leaves(call, _same_shape, elems), Arguments((elems,)))


@site("jax.lax.while_loop", "flax.nnx.while_loop")
def while_loop(call: Call, cond_fun: Value, body_fun: Value, init_val: Tree) -> Value:
    _require_scalar(call, _traced(call, cond_fun, (init_val,)), "the condition of `while_loop`")
    return carried(call, init_val, _traced(call, body_fun, (init_val,)), Arguments((init_val,)))


@site("jax.lax.fori_loop", "flax.nnx.fori_loop")
def fori_loop(
    call: Call, lower: Value, upper: Value, body_fun: Value, init_val: Tree, *, unroll: object = None
) -> Value:
    for bound in (lower, upper):
        _require_scalar(call, bound, "a bound of `fori_loop`")
    result = _traced(call, body_fun, (Array((), _COUNTER, "jax"), init_val))
    return carried(call, init_val, result, Arguments((lower, upper, init_val)))


@site("jax.lax.cond", "flax.nnx.cond")
def cond(call: Call, pred: Value, true_fun: Value, false_fun: Value, *operands: Item, **options: Item) -> Value:
    return _one_of(call, pred, (true_fun, false_fun), _operands(operands, options))


@site("jax.lax.switch", "flax.nnx.switch")
def switch(call: Call, index: Value, branches: Value, *operands: Item, **options: Item) -> Value:
    functions = tuple(map(element_of, call.items(branches)))[:_MAX_BRANCHES]
    if not functions:
        raise NotUnderstood
    return _one_of(call, index, functions, _operands(operands, options))


def pair_of(call: Call, value: Value, complaint: str) -> tuple[Value, Value]:
    items = exact(value.items) if isinstance(value, Tuple) else None
    if items is not None and len(items) != 2:
        call.fail(complaint)
    return (items[0], items[1]) if items else (pytrees.another(value), pytrees.another(value))


def carried(call: Call, before: Value, after: Value, given: Arguments) -> Value:
    """What a loop ends with."""
    first, second = (traces.results(call, each, given) for each in (before, after))
    return agreed(call, first, second, f"the carry of `{call.short_name}`")


def _unknown_parts(carry: Value, last: Value, depth: int = 0) -> dict[Value, Value]:
    """What each unknown part of a body's new carry must be, since the carry keeps its shape."""
    if isinstance(carry, Unknown):
        return {} if isinstance(last, Unknown) else {carry: last}
    found: dict[Value, Value] = {}
    if isinstance(carry, Tuple) and isinstance(last, Tuple) and depth < _MAX_CARRY_DEPTH:
        for part, final in zip(exact(carry.items) or (), exact(last.items) or ()):
            found |= _unknown_parts(part, final, depth + 1)
    return found


def _traced(call: Call, function: Value, operands: Items) -> Value:
    start = traces.opening(call, TraceMode.COMPILED)
    return traces.run(call, start, function, Arguments(operands), lambda _, value: traces.tracers(call, value))


def _one_of(call: Call, choice: Value, functions: tuple[Value, ...], operands: Items) -> Value:
    _require_scalar(call, choice, f"the first argument of `{call.short_name}`")
    given = Arguments((choice, *operands))
    outcomes = [traces.results(call, _traced(call, function, operands), given) for function in functions]
    return reduce(lambda a, b: agreed(call, a, b, f"the result of `{call.short_name}`"), outcomes)


def _operands(operands: Items, options: dict[str, Item]) -> Items:
    return (options["operand"],) if "operand" in options else operands


def _require_scalar(call: Call, value: Value, what: str) -> None:
    if isinstance(value, Array) and fixed_rank(shape := call.facts.settle_shape(value.shape)):
        call.fail(f"{what} must be a scalar, but it is `[{call.spell(shape)}]`")


def _same_shape(value: Value) -> Value:
    return value if isinstance(value, Array) else pytrees.another(value)
