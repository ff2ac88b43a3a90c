"""NumPy and JAX functions that pick, pack or compute elements by a list of cases or by a function."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Item, Value
from shapelsp.libraries.arrays.outputs import chosen, resized
from shapelsp.libraries.arrays.prefixes import NUMPY, under
from shapelsp.libraries.arrays.promotion import concrete, default_float, promote
from shapelsp.shapes import dtypes, sizes
from shapelsp.shapes.dtypes import BOOL, INTEGER, UINT8, DType
from shapelsp.shapes.shape import Shape, Sizes, element_count
from shapelsp.shapes.sizes import Size, fresh


@op(under(NUMPY, "select"))
def select(call: Call, condlist: list[Array], choicelist: list[Array], default: Array | None = None) -> Array:
    if len(condlist) != len(choicelist) or not condlist:
        call.fail(f"`select` needs one choice for each condition, but has {len(choicelist)} for {len(condlist)}")
    choices = [*choicelist, default or call.array((), DType(dtypes.INT64.names, weak=True))]
    return call.array(call.broadcast(*(each.shape for each in (*condlist, *choices))), promote(call, *choices))


@op(under(NUMPY, "piecewise"))
def piecewise(call: Call, x: Array, condlist: object, funclist: object, *others: object, **options: object) -> Array:
    return call.array(x.shape, concrete(call, x.dtype))


@op(under(NUMPY, "packbits"))
def pack_bits(call: Call, a: Array, axis: int | None = None, bitorder: object = None) -> Array:
    call.require_dtype(a, INTEGER | BOOL)
    return call.array(resized(call, _along(a, axis), axis or 0, lambda size: sizes.ceildiv(size, 8)), UINT8)


@op(under(NUMPY, "unpackbits"))
def unpack_bits(
    call: Call, a: Array, axis: int | None = None, count: Size | None = None, bitorder: object = None
) -> Array:
    call.require_dtype(a, UINT8)

    def bits(size: Size) -> Size:
        if count is None or (isinstance(count, int) and count < 0):
            return call.not_below_zero(8 * size + (count or 0))
        return count

    return call.array(resized(call, _along(a, axis), axis or 0, bits), UINT8)


def _along(a: Array, axis: int | None) -> Shape:
    return (element_count(a.shape),) if axis is None else a.shape or (1,)


@op(under(NUMPY, "trim_zeros"))
def trim_zeros(call: Call, filt: Value, trim: object = None, axis: object = None) -> Value:
    if not isinstance(filt, Array):
        raise NotUnderstood  # NumPy gives a list for a list
    return filt.like(tuple(fresh() for _ in call.ranked(filt.shape)))


@op(under(NUMPY, "apply_along_axis"))
def apply_along_axis(call: Call, func1d: Value, axis: int, arr: Array, *others: Item, **options: Value) -> Array:
    shape = call.expose(arr.shape, axis)
    at = call.axis(shape, axis)
    each = to_array(call, call.invoke(func1d, arr.like(shape[at : at + 1]), *others, **options))
    return arr.like((*shape[:at], *each.shape, *shape[at + 1 :]), concrete(call, each.dtype))


@op(under(NUMPY, "fromfunction"))
def from_function(call: Call, function: Value, shape: Sizes, *, dtype: DType | None = None, **options: Value) -> Value:
    """NumPy passes whole grids of indices, and JAX maps the function over them."""
    index = call.array(shape if call.library == "numpy" else (), chosen(call, dtype, default_float(call)))
    result = call.invoke(function, *(index.like() for _ in shape), **options)
    if call.library == "numpy":
        return result
    if not isinstance(result, Array):
        raise NotUnderstood
    return result.like((*shape, *result.shape))
