"""`pad` as NumPy and JAX have it."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_size, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Dict, Items, List, Many, Tuple, Unknown, Value
from shapelsp.libraries.arrays.outputs import resized
from shapelsp.libraries.arrays.permuting import with_rank
from shapelsp.libraries.arrays.positions import keeps_dtype, require_natural, shaped
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Run, Shape, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, fresh, total

_UNKNOWN = Why.ARGUMENTS("the amount of padding is not known")


@op("{numpy,jax.numpy}.pad")
@keeps_dtype
def pad(call: Call, array: Array, pad_width: Value, mode: object = None, **options: object) -> Array:
    shape = array.shape
    if shape == ():
        return shaped(call, array)
    if isinstance(pad_width, Dict) and pad_width.entries.rest is None:
        for axis, width in pad_width.entries.known.items():
            if not isinstance(axis, int):
                raise NotUnderstood
            shape = _widened(call, shape, axis, _amount(call, width))
        return shaped(call, array, shape)
    items = call.items(pad_width) if isinstance(pad_width, Tuple | List) else ()
    rows = [call.narrow(item.element if isinstance(item, Many) else item) for item in items]
    if not any(isinstance(row, Tuple | List) for row in rows):
        one_pair = not rows or any(call.is_number(row) for row in rows)
        return shaped(call, array, _all_widened(call, shape, _amount(call, pad_width) if one_pair else None))
    if len(items) == 1 and not isinstance(items[0], Many):
        return shaped(call, array, _all_widened(call, shape, _amount(call, rows[0])))
    return shaped(call, array, _each_widened(call, shape, items))


def _amount(call: Call, width: Value) -> Size | None:
    """What a number or a `(before, after)` pair adds to an axis."""
    width = call.narrow(width)
    if isinstance(width, Unknown) and not call.is_number(width):
        return None
    try:
        sides = [
            to_size(call, each) for each in (to_values(call, width) if isinstance(width, Tuple | List) else [width])
        ]
    except NotUnderstood:
        return None
    if len(sides) > 2:
        call.fail(f"`pad` takes a width before and a width after, not {len(sides)} widths")
    require_natural(call, *sides, what="a width")
    return 2 * sides[0] if len(sides) == 1 else total(sides)


def _widened(call: Call, shape: Shape, axis: int, amount: Size | None) -> Shape:
    return (
        shape
        if amount == 0
        else resized(call, shape, axis, lambda size: fresh(_UNKNOWN) if amount is None else size + amount)
    )


def _all_widened(call: Call, shape: Shape, amount: Size | None) -> Shape:
    if amount == 0:
        return shape
    if not is_ranked(shape):
        call.inside(shape)
    return tuple(
        Run(cause=Why.INSIDE_RUN("padding reaches inside `*name` or `...`"))
        if isinstance(axis, Run)
        else _widened(call, (axis,), 0, amount)[0]
        for axis in shape
    )


def _each_widened(call: Call, shape: Shape, items: Items) -> Shape:
    """One pair for each axis, where a stretch of `(0, 0)` may be of any length."""
    gaps = [at for at, item in enumerate(items) if isinstance(item, Many)]
    if not gaps:
        if len(shape) != len(items) if is_ranked(shape) else fixed_rank(shape) > len(items):
            call.fail(f"`pad` is given widths for {len(items)} axes, but the array is `[{call.spell(shape)}]`")
        shape = with_rank(call, shape, len(items))
    for at, item in enumerate(items):
        amount = _amount(call, item.element if isinstance(item, Many) else item)
        if gaps and gaps[0] <= at <= gaps[-1]:
            if amount != 0:
                return _all_widened(call, shape, None)
        else:
            shape = _widened(call, shape, at - len(items) if gaps and at > gaps[-1] else at, amount)
    return shape
