"""Operations that reorder axes, or the elements along them."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import Ints, NotUnderstood, to_int, to_ints
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op, prop
from shapelsp.infer.values import Array, Item, List, Many, Tuple, Value, exact, is_none
from shapelsp.libraries.arrays.positions import (
    check_axes,
    inserted,
    is_scalar_axis,
    keeps_dtype,
    locate_all,
    shaped,
    without,
)
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Run, Shape, Sizes, fixed_rank, is_ranked, runs_of
from shapelsp.shapes.sizes import Kind, fresh


@op("{torch,torch.Tensor}.permute", "torch.permute_copy")
@keeps_dtype
def permute(call: Call, x: Array, *order: Item, dims: Value | None = None) -> Array:
    return x.like(_permuted(call, x.shape, _order(call, order or ((dims,) if dims else ()))))


@op("{numpy,numpy.ndarray,jax.numpy,jax.Array}.transpose", "{numpy,jax.numpy}.permute_dims")
@keeps_dtype
def transpose(call: Call, a: Array, *order: Item, axes: Value | None = None) -> Array:
    order = order or ((axes,) if axes else ())
    if not order or (isinstance(order[0], Value) and is_none(call.narrow(order[0]))):
        return reverse_axes(call, a)
    return shaped(call, a, _permuted(call, a.shape, _order(call, order)))


def _order(call: Call, items: tuple[Item, ...]) -> Ints:
    if (values := exact(items)) is None:
        raise NotUnderstood(Why.CONTAINER("the length of a list is not known"))
    return to_ints(call, values[0]) if len(values) == 1 else tuple(to_int(call, value) for value in values)


def _permuted(call: Call, shape: Shape, order: Ints) -> Shape:
    if len(shape) != len(order) if is_ranked(shape) else fixed_rank(shape) > len(order):
        call.fail(f"this orders {len(order)} axes, but the array is `[{call.spell(shape)}]`", kind=FaultKind.AXIS)
    shape, found = locate_all(call, with_rank(call, shape, len(order)), order)
    return tuple(shape[at] for at in found)


def with_rank(call: Call, shape: Shape, rank: int, what: str = "its input") -> Sizes:
    """As `call.ranked`, with stand-ins for the axes that cannot be told."""
    try:
        return call.ranked(shape, rank, what=what)
    except NotUnderstood as gap:
        runs = [at for at, axis in enumerate(shape) if isinstance(axis, Run)]
        head, tail = shape[: runs[0]], shape[runs[-1] + 1 :]
        return call.ranked((*head, *(fresh(gap.cause) for _ in range(rank - len(head) - len(tail))), *tail))


@prop("{torch.Tensor,numpy.ndarray,jax.Array}.T")
@keeps_dtype
def reverse_axes(call: Call, x: Array) -> Array:
    if any(run.kind is Kind.DECLARED for run in runs_of(x.shape)):
        call.inside(x.shape)
    flipped = (
        Run(cause=axis.count.cause or Why.INSIDE_RUN(f"`{axis}` is reversed"), origin=axis.count.origin)
        if isinstance(axis, Run)
        else axis
        for axis in reversed(x.shape)
    )
    return shaped(call, x, tuple(flipped))


@op("{torch,torch.Tensor}.t", "torch.Tensor.t_", "torch.t_copy")
def transpose_matrix(call: Call, x: Array) -> Array:
    if fixed_rank(x.shape) > 2:
        call.help = "`.mT` swaps the last two axes"
        call.fail(f"`t` needs its input to have at most 2 axes, but it is `[{call.spell(x.shape)}]`")
    return reverse_axes(call, x)


@prop("torch.Tensor.H")
def hermitian(call: Call, x: Array) -> Array:
    return x.like() if x.shape == () else x.like(with_rank(call, x.shape, 2)[::-1])


@prop("{torch.Tensor,numpy.ndarray,jax.Array}.mT", "torch.Tensor.mH")
@op("{torch,torch.Tensor}.adjoint", "{numpy,jax.numpy}.{matrix_transpose,linalg.matrix_transpose}")
@keeps_dtype
def matrix_transpose(call: Call, x: Array) -> Array:
    if is_scalar_axis(call, x.shape):
        return x.like()
    batch, (rows, columns) = call.trailing(x.shape, 2)
    return shaped(call, x, (*batch, columns, rows))


@op("{torch,torch.Tensor}.{transpose,swapdims}", "torch.Tensor.{transpose_,swapdims_}", "torch.transpose_copy")
@keeps_dtype
def swap(call: Call, x: Array, dim0: int, dim1: int) -> Array:
    if is_scalar_axis(call, x.shape, dim0, dim1):
        return x.like()
    shape, (first, second) = locate_all(call, x.shape, (dim0, dim1), distinct=False)
    axes = list(shape)
    axes[first], axes[second] = axes[second], axes[first]
    return shaped(call, x, tuple(axes))


@op("{torch,torch.Tensor}.swapaxes", "torch.Tensor.swapaxes_")
def swapaxes_torch(call: Call, x: Array, axis0: int, axis1: int) -> Array:
    return swap(call, x, axis0, axis1)


@op("{numpy,numpy.ndarray,jax.numpy,jax.Array}.swapaxes")
def swapaxes(call: Call, a: Array, axis1: int, axis2: int) -> Array:
    return swap(call, a, axis1, axis2)


@op("{torch,torch.Tensor}.{movedim,moveaxis}", "{numpy,jax.numpy}.moveaxis")
@keeps_dtype
def moveaxis(call: Call, x: Array, source: Ints, destination: Ints) -> Array:
    if len(source) != len(destination):
        call.fail(f"this moves {len(source)} axes to {len(destination)} places", kind=FaultKind.AXIS)
    if is_scalar_axis(call, x.shape, *source, *destination):
        return x.like()
    shape, found = locate_all(call, x.shape, source)
    places = locate_all(call, shape, destination)[1] if is_ranked(shape) else destination
    result = without(shape, found)
    for place, at in sorted(zip(places, found), key=lambda move: abs(move[0])):
        result = inserted(call, result, place, shape[at])
    return shaped(call, x, result)


@op("{numpy,jax.numpy}.rollaxis")
@keeps_dtype
def rollaxis(call: Call, a: Array, axis: int, start: int = 0) -> Array:
    if start == 0:
        return moveaxis(call, a, (axis,), (0,))
    rank = len(call.ranked(a.shape))
    at = call.axis(a.shape, axis)
    if not -rank <= start <= rank:
        call.fail(f"axis {start} is out of range for `[{call.spell(a.shape)}]`", kind=FaultKind.AXIS)
    start += rank * (start < 0)
    return moveaxis(call, a, (at,), (start - (at < start),))


@op("{torch,torch.Tensor,numpy,jax.numpy}.flip")
def flip(call: Call, x: Array, *axes: Item, dims: Value | None = None, axis: Value | None = None) -> Array:
    given = axes[0] if len(axes) == 1 and isinstance(axes[0], Value) else dims or axis or Tuple(axes)
    check_axes(call, x.shape, given, distinct=call.library != "jax")
    return shaped(call, x)


@op("{torch,torch.Tensor,numpy,jax.numpy}.{fliplr,flipud}")
def flip_side(call: Call, x: Array) -> Array:
    if is_ranked(x.shape):
        call.trailing(x.shape, 2 if call.short_name == "fliplr" else 1)
    return shaped(call, x)


@op("{torch,torch.Tensor}.roll")
def roll_torch(call: Call, x: Array, shifts: Value, dims: Value | None = None) -> Array:
    axes = None if 0 in x.shape else check_axes(call, x.shape, dims)
    if axes and isinstance(shifts, Tuple | List) and not any(isinstance(item, Many) for item in shifts.items):
        if len(shifts.items) != len(axes):
            call.fail(f"`roll` is given {len(shifts.items)} shifts for {len(axes)} axes", kind=FaultKind.AXIS)
    return x.like()


@op("{numpy,jax.numpy}.roll")
def roll(call: Call, a: Array, shift: object, axis: Value | None = None) -> Array:
    check_axes(call, a.shape, axis)
    return shaped(call, a)


@op("{torch,torch.Tensor,numpy,jax.numpy}.rot90")
@keeps_dtype
def rot90(call: Call, x: Array, k: Value | None = None, dims: Ints = (0, 1), *, axes: Ints | None = None) -> Array:
    plane = dims if axes is None else axes
    if len(plane) != 2:
        call.fail(f"`rot90` turns in a plane of 2 axes, not {len(plane)}", kind=FaultKind.AXIS)
    shape, (first, second) = locate_all(call, x.shape, plane)
    if shape[first] == shape[second] or (k is not None and to_int(call, k) % 2 == 0):
        return shaped(call, x, shape)
    return swap(call, x.like(shape), *plane)
