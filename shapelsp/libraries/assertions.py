"""Functions that assert. What they state holds from there on, as after an `assert` statement."""

from __future__ import annotations

import ast
from contextlib import suppress
from typing import cast

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.containers import as_shape
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import (
    Array,
    Const,
    External,
    Int,
    Item,
    List,
    Many,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    key_of,
    run_items,
    shape_value,
)
from shapelsp.infer.values.conditions import Condition
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import Run, Shape, is_ranked
from shapelsp.shapes.sizes import fresh

_TEST_CASES = "{unittest,absl.testing.absltest,absl.testing.parameterized,chex}.TestCase"


@op("torch.{_assert,_check}")
def holds(call: Call, condition: Value, message: object = None) -> None:
    _assume(call, call.truth(condition))


@op("numpy.testing.{assert_equal,assert_array_equal,assert_allclose}", "torch.testing.assert_close")
@op("chex.{assert_equal,assert_trees_all_equal,assert_trees_all_close,assert_trees_all_equal_shapes}")
def are_equal(call: Call, actual: Value, expected: Value, *others: object, **options: object) -> None:
    if not isinstance(actual, Array) and not isinstance(expected, Array):
        _assume(call, call.equality(actual, expected))
    elif isinstance(actual, Array) and isinstance(expected, Array):
        # NumPy also accepts one number for a whole array.
        if call.library != "numpy" or (is_ranked(actual.shape) and is_ranked(expected.shape)):
            _same(call, actual.shape, shape_value(expected.shape))


@op(f"{_TEST_CASES}.{{assertEqual,assertTupleEqual,assertListEqual,assertSequenceEqual}}")
def are_equal_in_test(call: Call, self: object, first: Value, second: Value, msg: object = None) -> None:
    are_equal(call, first, second)


@op("chex.assert_equal_shape")
def have_one_shape(call: Call, inputs: Value, dims: Value | None = None) -> None:
    keys = [key_of(element_of(item)) for item in (dims.items if isinstance(dims, Tuple | List) else [dims]) if item]
    first, *others = _shapes(call, inputs) or [()]
    for other in others:
        if dims is None:
            _same(call, first, shape_value(other))
        for axis in (key for key in keys if isinstance(key, int)):
            _same(call, (call.size(first, axis),), shape_value((call.size(other, axis),)))


@op("chex.assert_equal_shape_{prefix,suffix}")
def share_an_end(call: Call, inputs: Value, count: int) -> None:
    axes = range(count) if call.short_name.endswith("prefix") else range(-count, 0)
    have_one_shape(call, inputs, Tuple(tuple(map(Int, axes))))


@op("chex.assert_shape")
def has_shape(call: Call, inputs: Value, expected_shapes: Value) -> None:
    shapes, patterns = _shapes(call, inputs), exact(call.items(expected_shapes))
    is_several = bool(patterns) and not isinstance(inputs, Array) and all(map(_is_pattern, patterns or ()))
    for shape, pattern in zip(shapes, patterns if patterns and is_several else [expected_shapes] * len(shapes)):
        if isinstance(pattern, Tuple | List):
            _same(call, shape, Tuple(tuple(map(_wanted, call.items(pattern)))))


@op("chex.assert_axis_dimension")
def has_size(call: Call, tensor: Array, axis: int, expected: Value) -> None:
    _same(call, (call.size(tensor.shape, axis),), Tuple((expected,)))


@op("chex.assert_rank")
def has_rank(call: Call, inputs: Value, expected_ranks: Value) -> None:
    """A set of ranks is a tuple here, and is told from one rank for each input by the node."""
    shapes, written = _shapes(call, inputs), call.argument_node(expected_ranks)
    is_each = isinstance(expected_ranks, List) or isinstance(written, ast.Tuple)
    for shape, wanted in zip(shapes, call.items(expected_ranks) if is_each else [expected_ranks] * len(shapes)):
        ranks = [key_of(element_of(each)) for each in (wanted.items if isinstance(wanted, Tuple) else (wanted,))]
        if ranks and all(isinstance(each, int) for each in ranks):
            with suppress(NotUnderstood):
                call.ranked(shape, *cast(list[int], ranks))


@op("chex.assert_equal_rank")
def have_one_rank(call: Call, inputs: Value) -> None:
    shapes = [call.facts.settle_shape(shape) for shape in _shapes(call, inputs)]
    for rank in [len(shape) for shape in shapes if is_ranked(shape)][:1]:
        for shape in shapes:
            with suppress(NotUnderstood):
                call.ranked(shape, rank)


@op("chex.assert_is_broadcastable")
def broadcasts(call: Call, shape_a: Shape, shape_b: Shape) -> None:
    call.broadcast_to(shape_a, shape_b)


@op("chex.assert_type")
def has_type(call: Call, inputs: Value, expected_types: Value) -> None:
    """`float` and `int` stand for any width."""
    kinds = {"builtins.float": dtypes.FLOAT, "builtins.int": dtypes.INTEGER}
    if isinstance(expected_types, External) and expected_types.name in kinds:
        for item in inputs.items if isinstance(inputs, Tuple | List) else [inputs]:
            if isinstance(item, Array):
                call.require_dtype(item, kinds[expected_types.name])


def _shapes(call: Call, inputs: Value) -> list[Shape]:
    items = inputs.items if isinstance(inputs, Tuple | List) else [inputs]
    arrays = [call.narrow(element_of(item)) for item in items]
    return [each.shape if isinstance(each, Array | Unknown) else call.lost_shape() for each in arrays]


def _is_pattern(value: Value) -> bool:
    return isinstance(value, Tuple | List)


def _wanted(item: Item) -> Item:
    """`...` stands for any axes, and None or a set for one axis."""
    if isinstance(item, Int | Many):
        return item
    return run_items(Run()) if isinstance(item, Const) and item.value is ... else Int(fresh())


def _same(call: Call, shape: Shape, sizes: Tuple) -> None:
    condition = call.equality(shape_value(shape), sizes)
    if call.name.startswith("chex.assert_") and call.decided(condition) is False:
        wanted = as_shape(sizes.items)
        call.fail(
            f"`{call.short_name}` fails for `[{call.spell(shape)}]`"
            + (f", which is not `[{call.spell(wanted)}]`" if wanted is not None else "")
        )
    _assume(call, condition)


def _assume(call: Call, condition: Condition) -> None:
    if call.decided(condition) is None:
        call.assert_that(condition)
