"""Helpers for rules that move, add, drop or resize axes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial, update_wrapper
from typing import Any, TypeVar, cast

from shapelsp.infer.operations.coercion import NotUnderstood, to_ints
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.values import Array, Value, is_none
from shapelsp.libraries.arrays.promotion import concrete, promote_dtypes
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Axis, Shape, is_ranked, lost, runs_of
from shapelsp.shapes.sizes import Kind, Size, Symbol, symbols_of

R = TypeVar("R", bound=Callable[..., Array])


def keeps_dtype(rule: R) -> R:
    """For a rule whose result has the dtype of its first operand, even where its shape cannot be worked out."""

    def guarded(call: Call, *positional: Any, **named: Any) -> Array:
        try:
            return rule(call, *positional, **named)
        except NotUnderstood as gap:
            if not positional:
                raise
            return shaped(call, positional[0], give_up(call, gap))

    return cast(R, update_wrapper(partial(guarded), rule))


def give_up(call: Call, gap: NotUnderstood) -> Shape:
    cause = gap.cause or Why.ARGUMENTS(f"`{call.short_name}` is not understood with these arguments")
    return lost(cause, gap.origin or call.place)


def shaped(call: Call, source: Array, shape: Shape | None = None) -> Array:
    """An array with the elements of `source`, which may have been a Python list."""
    return call.array(source.shape if shape is None else shape, concrete(call, source.dtype))


def common_dtype(call: Call, *arrays: Array) -> DType:
    """Outside elementwise operations, only JAX lets a Python number yield to the other operand."""
    return promote_dtypes(call, *(a.dtype if call.library == "jax" else concrete(call, a.dtype) for a in arrays))


def locate(call: Call, shape: Shape, axis: int) -> tuple[Shape, Size, Shape]:
    """What comes before an axis, its size, and what comes after it."""
    shape = call.expose(shape, axis)
    at = call.axis(shape, axis)
    return shape[:at], call.size(shape, axis), shape[at + 1 :]


def locate_all(call: Call, shape: Shape, axes: Sequence[int], *, distinct: bool = True) -> tuple[Shape, list[int]]:
    """The shape with these axes exposed, and their positions in it."""
    shape = call.expose(shape, *sorted(axes, key=abs, reverse=True))
    found = [call.axis(shape, axis) for axis in axes]
    if distinct and len(set(found)) < len(found):
        call.fail(f"`{call.short_name}` is given the same axis twice", kind=FaultKind.AXIS)
    return shape, found


def without(shape: Shape, positions: Iterable[int]) -> Shape:
    dropped = set(positions)
    return tuple(axis for at, axis in enumerate(shape) if at not in dropped)


def inserted(call: Call, shape: Shape, axis: int, size: Axis) -> Shape:
    """The shape with a new axis, which is at `axis` in the result."""
    if is_ranked(shape) and not -len(shape) - 1 <= axis <= len(shape):
        call.fail(f"a new axis cannot go at {axis} in `[{call.spell(shape)}]`", kind=FaultKind.AXIS)
    if axis not in (0, -1):
        shape = call.expose(shape, axis - 1 if axis > 0 else axis + 1)
    at = axis if axis >= 0 else len(shape) + 1 + axis
    return (*shape[:at], size, *shape[at:])


def padded_to_rank(call: Call, shape: Shape, rank: int) -> Shape:
    """The shape with leading 1s, so that its last `rank` axes are sizes."""
    if is_ranked(shape):
        return (1,) * (rank - len(shape)) + shape
    if rank and runs_of(shape[-rank:]):
        raise call.inside(shape)
    return shape


def is_scalar_axis(call: Call, shape: Shape, *axes: int) -> bool:
    """torch lets 0 and -1 name an axis of a tensor that has none."""
    return call.library == "torch" and shape == () and all(axis in (0, -1) for axis in axes)


def check_axes(call: Call, shape: Shape, axes: Value | None, *, distinct: bool = False) -> tuple[int, ...] | None:
    """For axes that have no bearing on the result, and so need not be known. Gives them if they are."""
    if axes is None or is_none(axes):
        return None
    try:
        known = to_ints(call, axes)
    except NotUnderstood:
        return None
    if is_ranked(shape) and not is_scalar_axis(call, shape, *known):
        locate_all(call, shape, known, distinct=distinct)
    return known


def constant_of(call: Call, size: Size) -> int | None:
    return size if isinstance(size := call.resolve(size), int) else None


def require_natural(call: Call, *sizes: Axis, what: str = "a size") -> None:
    for size in sizes:
        if isinstance(size, int) and size < 0:
            call.fail(f"`{call.short_name}` needs {what} of at least 0, not {size}")


def is_loose(call: Call, size: Size) -> bool:
    """Whether a size depends on data or was lost."""
    return any(symbol.kind in (Kind.FREE, Kind.VARYING) for symbol in symbols_of(call.resolve(size)))


def varying(call: Call, cause: Cause) -> Symbol:
    """A size that may differ between the items of one sequence."""
    return Symbol(kind=Kind.VARYING, cause=cause, origin=call.place, minimum=0)
