"""Parts of a result that many rules work out in the same way."""

from __future__ import annotations

from collections.abc import Callable

from shapelsp.infer.operations.coercion import NotUnderstood, to_ints
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import Hook
from shapelsp.infer.values import Array, Int, Tuple, Value, is_none
from shapelsp.libraries.arrays.promotion import concrete, default_int
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import BOOL, INEXACT, INT, UINT, DType
from shapelsp.shapes.shape import Run, Shape, fixed_rank, is_ranked, lost
from shapelsp.shapes.sizes import Size, fresh

LAST = Int(-1)  # the default of many an `axis`
MAX_RANK = 64  # as in NumPy
_NARROWED = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}


def shape_or_lost(call: Call, work_out: Callable[[], Shape]) -> Shape:
    """For a rule that knows the dtype and the structure of its result even where it cannot tell the shape."""
    try:
        return work_out()
    except NotUnderstood as gap:
        cause = gap.cause or Why.ARGUMENTS(f"`{call.short_name}` is not understood with these arguments")
        return lost(cause, gap.origin or call.place)


def reduced(call: Call, shape: Shape, axis: Value | None, keepdims: bool = False) -> Shape:
    """The shape without the axes that `axis` names, or without any if it is None."""

    def work_out() -> Shape:
        if axis is None or is_none(axis):
            return without_axes(call, shape, None, keepdims)
        if isinstance(axis, Int) and not isinstance(call.resolve(axis.size), int) and is_ranked(shape) and shape:
            return tuple(
                fresh(Why.NOT_CONSTANT("an axis is not a constant")) for _ in range(len(shape) - (not keepdims))
            )
        axes = to_ints(call, axis)
        means_all = not axes and call.library == "torch" and call.short_name not in ("any", "all")
        return without_axes(call, shape, None if means_all else axes, keepdims)

    return shape_or_lost(call, work_out)


def without_axes(call: Call, shape: Shape, axes: tuple[int, ...] | None, keepdims: bool = False) -> Shape:
    if axes is None:
        if keepdims and not is_ranked(shape):
            raise call.inside(shape)
        return (1,) * len(shape) if keepdims else ()
    if shape == () and axes in ((0,), (-1,)) and call.library != "jax":
        return ()
    shape = call.expose(shape, *axes)
    positions = {call.axis(shape, axis) for axis in axes}
    if len(positions) < len(axes):
        call.fail(f"the axes {axes} name one axis of `[{call.spell(shape)}]` twice", kind=FaultKind.AXIS)
    return tuple(1 if at in positions else size for at, size in enumerate(shape) if keepdims or at not in positions)


def check_axis(call: Call, shape: Shape, axis: Value | None) -> None:
    """For an operation that keeps the shape, whichever axis it runs along."""
    if isinstance(axis, Int) and isinstance(index := call.resolve(axis.size), int) and is_ranked(shape):
        call.expose(shape if shape or call.library == "jax" else (1,), index)


def resized(call: Call, shape: Shape, axis: int, change: Callable[[Size], Size]) -> Shape:
    """The shape with a new size for one axis."""
    shape = call.expose(shape, axis)
    at = call.axis(shape, axis)
    size = shape[at]
    assert not isinstance(size, Run)
    return (*shape[:at], change(size), *shape[at + 1 :])


def require_sizes(call: Call, shape: Shape) -> Shape:
    for size in shape:
        if isinstance(size, int) and size < 0:
            call.fail(f"`{call.short_name}` cannot make an axis of size {size}")
    return shape


def require_scalar(call: Call, array: Array, what: str) -> None:
    """A shape that is only runs may have no axes."""
    if fixed_rank(array.shape):
        call.ranked(array.shape, 0, what=what)


def stored(call: Call, given: DType) -> DType:
    """The dtype of a new array of this library. JAX has 64 bits only with `jax_enable_x64`."""
    names = concrete(call, given).names
    return DType(names | {_NARROWED.get(name, name) for name in names} if call.library == "jax" else names)


def chosen(call: Call, asked: DType | None, otherwise: DType) -> DType:
    """The dtype of the result of an operation that has a `dtype` parameter."""
    return otherwise if asked is None else stored(call, asked)


def accumulated(call: Call, given: DType) -> DType:
    """What a sum or a product makes of a dtype: bools and narrow integers widen."""
    given = concrete(call, given)
    names = set(given.names - (BOOL | INT | UINT).names)
    if not given.outside(BOOL | INT):
        names |= default_int(call).names
    if not given.outside(UINT):
        names |= stored(call, dtypes.INT64 if call.library == "torch" else dtypes.dtype("uint64")).names
    return DType(frozenset(names))


def require_inexact(call: Call, x: Array) -> DType:
    """The dtype of an operand that torch does not convert to float by itself."""
    if x.dtype.outside(INEXACT):
        call.help = "convert it with `.float()`"
        call.fail(f"`{call.short_name}` needs its input to be Float or Complex, not {x.dtype}", kind=FaultKind.DTYPE)
    return concrete(call, x.dtype & INEXACT)


def with_indices(call: Call, shape: Shape, dtype: DType) -> Tuple:
    """What `torch.max`, `torch.sort` and their kin give."""
    return Tuple((call.array(shape, dtype), call.array(shape, dtypes.INT64)), ("values", "indices"))


on_loss: Hook[[Array, Array]] = Hook()  # a loss pairs each element of the first with one of the second
