"""Operations that keep an array's elements in order and change its axes."""

from __future__ import annotations

from itertools import takewhile

from shapelsp.infer.operations.coercion import Ints, NotUnderstood, shape_from, to_array, to_dtype, to_values
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Array, Const, DTypeValue, External, Item, List, Tuple, Unknown, Value
from shapelsp.libraries.arrays.outputs import MAX_RANK
from shapelsp.libraries.arrays.positions import (
    constant_of,
    give_up,
    inserted,
    is_scalar_axis,
    keeps_dtype,
    locate,
    locate_all,
    require_natural,
    shaped,
    without,
)
from shapelsp.libraries.arrays.promotion import to_complex, to_real
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Axis, Run, Shape, element_count, fixed_rank, is_ranked, runs_of
from shapelsp.shapes.sizes import (
    Kind,
    Opaque,
    Size,
    Symbol,
    common_factor,
    divide_exactly,
    floordiv,
    fresh,
    symbols_of,
    terms_of,
)


def quotient(call: Call, dividend: Size, divisor: Size) -> Size | None:
    """The quotient of a division that must be exact, taking `h * (d // h)` for `d`."""
    exact, roundings = rounded_quotient(call, dividend, divisor)
    for rounded in roundings:
        call.assume_exact(rounded * rounded.right, rounded.left)
    return exact


def rounded_quotient(view: View, dividend: Size, divisor: Size) -> tuple[Size | None, list[Opaque]]:
    """As `quotient`, with the divisions that it took to be exact."""
    roundings: list[Opaque] = []
    if (exact := divide_exactly(dividend, divisor)) is not None:
        return exact, roundings
    dividend, divisor = view.resolve(dividend), view.resolve(divisor)
    while (exact := divide_exactly(dividend, divisor)) is None and divisor != 0:
        shared = common_factor(dividend, divisor)
        dividend, divisor = divide_exactly(dividend, shared) or 0, divide_exactly(divisor, shared) or 1
        if rounded := _rounded_factor(divisor, dividend):
            dividend, divisor = dividend * rounded.right, floordiv(divisor, rounded) * rounded.left
        elif rounded := _rounded_factor(dividend, divisor):
            dividend, divisor = floordiv(dividend, rounded) * rounded.left, divisor * rounded.right
        else:
            break
        roundings.append(rounded)
    return exact, roundings


def _rounded_factor(size: Size, other: Size) -> Opaque | None:
    """A factor `a // b` of a size that has a name in common with the other size."""
    for monomial in terms_of(common_factor(size)):
        for atom, _ in monomial:
            if isinstance(atom, Opaque) and atom.operator == "//" and atom.symbols & symbols_of(other):
                return atom
    return None


def reshaped(call: Call, shape: Shape, target: Shape) -> Shape:
    """The target with its -1 filled in."""
    known = [None if isinstance(axis, Run) else constant_of(call, axis) for axis in target]
    holes = [at for at, size in enumerate(known) if size is not None and size < 0]
    if len(holes) > 1:
        call.fail(f"only one size can be -1, but the new shape is `[{call.spell(target)}]`")
    if holes and known[holes[0]] != -1 and call.library != "numpy":
        require_natural(call, target[holes[0]])
    count, rest = element_count(shape), element_count(without(target, holes))
    if not holes:
        # A tuple that is not known may hold a -1.
        if all(run.kind is Kind.DECLARED or run in shape for run in runs_of(target)):
            _require_count(call, shape, target, count, rest)
        return call.facts.settle_shape(target)
    have, step = constant_of(call, count), constant_of(call, rest)
    if step == 0 or (have is not None and step is not None and have % step):
        call.fail(f"`[{call.spell(shape)}]` cannot be reshaped to `[{call.spell(target)}]`")
    if (size := quotient(call, count, rest)) is None:
        size = floordiv(call.resolve(count), call.resolve(rest))
        if causes := sorted(symbol.cause for symbol in symbols_of(size) if symbol.cause):
            size = fresh(causes[0])
        else:
            call.facts.note_zero(count - rest * size)
    return (*target[: holes[0]], size, *target[holes[0] + 1 :])


def _require_count(call: Call, shape: Shape, target: Shape, count: Size, wanted: Size) -> None:
    if isinstance(count, int) and isinstance(wanted, int) and count != wanted:
        call.fail(f"`[{call.spell(shape)}]` has {count} elements, but `[{call.spell(target)}]` has {wanted}")
    call.equal(count, wanted)


def given_shape(call: Call, items: tuple[Item, ...], *named: Value | None) -> Shape:
    """A shape given as separate sizes, as one sequence, or by one of several keywords."""
    return shape_from(call, items or [value for value in named if value is not None])


@op("{torch,numpy,jax.numpy}.reshape")
@keeps_dtype
def reshape(
    call: Call,
    x: Array,
    shape: Value | None = None,
    order: object = None,
    *,
    newshape: Value | None = None,
    copy: object = None,
) -> Array:
    return shaped(call, x, reshaped(call, x.shape, given_shape(call, (), shape, newshape)))


@op("{torch.Tensor,numpy.ndarray,jax.Array}.reshape")
@keeps_dtype
def reshape_method(
    call: Call, x: Array, *sizes: Item, shape: Value | None = None, order: object = None, copy: object = None
) -> Array:
    return x.like(reshaped(call, x.shape, given_shape(call, sizes, shape)))


@op("torch.Tensor.view", "torch.view_copy")
def view(call: Call, x: Array, *sizes: Item, size: Value | None = None, dtype: Value | None = None) -> Array:
    only = call.narrow(sizes[0]) if len(sizes) == 1 and isinstance(sizes[0], Value) else dtype
    if isinstance(only, DTypeValue) or (only is not None and only is dtype):
        return _reinterpreted(call, x, to_dtype(call, only))
    if isinstance(only, Unknown) and not call.is_number(only):
        raise NotUnderstood(only.cause, only.place)  # a size, a shape or a dtype
    try:
        return x.like(reshaped(call, x.shape, given_shape(call, sizes, size)))
    except NotUnderstood as gap:
        return x.like(give_up(call, gap))


@op("{numpy.ndarray,jax.Array}.view")
def view_as_dtype(call: Call, x: Array, dtype: Value | None = None, type: object = None) -> Array:
    if dtype is None or (isinstance(dtype, External) and dtype.name == "numpy.ndarray"):
        return x.like()
    if not isinstance(dtype, DTypeValue | External | Const):
        raise NotUnderstood
    return _reinterpreted(call, x, to_dtype(call, dtype))


def _reinterpreted(call: Call, x: Array, dtype: DType) -> Array:
    """The same bytes as another dtype, which rescales the last axis."""
    old, new = _width(x.dtype), _width(dtype)
    if x.shape == () or (old and old == new):
        return call.array(x.shape, dtype)
    lead, (last,) = call.trailing(x.shape, 1)
    if not old or not new:
        return call.array((*lead, fresh(Why.ARGUMENTS("the width of a dtype is not known"))), dtype)
    if (size := constant_of(call, last)) is not None and size * old % new:
        call.fail(f"an axis of {size} {x.dtype} elements is not a whole number of {dtype} elements")
    return call.array((*lead, last * old // new), dtype)


def _width(dtype: DType) -> int | None:
    if not dtype.within(dtypes.NUM | dtypes.BOOL):
        return None
    widths = {int("".join(filter(str.isdigit, name.partition("_")[0])) or 8) for name in dtype.names}
    return widths.pop() if len(widths) == 1 and min(widths) >= 8 else None


@op("torch.view_as_complex")
def view_as_complex(call: Call, x: Array) -> Array:
    call.require_dtype(x, dtypes.FLOAT)
    dtype = to_complex(call, x.dtype & dtypes.FLOAT)
    try:
        lead, (parts,) = call.trailing(x.shape, 1)
    except NotUnderstood as gap:
        return call.array(give_up(call, gap), dtype)
    call.equal(parts, 2)
    return call.array(lead, dtype)


@op("torch.view_as_real")
def view_as_real(call: Call, x: Array) -> Array:
    call.require_dtype(x, dtypes.COMPLEX)
    return call.array((*x.shape, 2), to_real(x.dtype & dtypes.COMPLEX))


@op("torch.Tensor.{view_as,reshape_as}")
def reshape_as(call: Call, x: Array, other: Array) -> Array:
    return x.like(reshaped(call, x.shape, other.shape))


@op("{torch,torch.Tensor,numpy,numpy.ndarray,jax.numpy,jax.Array}.ravel", "{numpy.ndarray,jax.Array}.flatten")
def ravel(call: Call, x: Array, order: object = None) -> Array:
    return shaped(call, x, (element_count(x.shape),))


@op("{torch,torch.Tensor}.flatten")
@keeps_dtype
def flatten(call: Call, x: Array, start_dim: int = 0, end_dim: int = -1) -> Array:
    if is_scalar_axis(call, x.shape, start_dim, end_dim):
        return x.like((1,))
    try:
        return x.like(_flattened(call, x.shape, start_dim, end_dim))
    except NotUnderstood as gap:
        if end_dim != -1 or not 0 < start_dim < MAX_RANK:
            raise
        known = tuple(takewhile(lambda axis: not isinstance(axis, Run), x.shape))
        return x.like((*known, *(fresh(gap.cause) for _ in range(start_dim + 1 - len(known)))))


def _flattened(call: Call, shape: Shape, start_dim: int, end_dim: int) -> Shape:
    # The first and the last axis need no exposing: a run at that end is merged whole.
    inner = [axis for axis, outermost in ((start_dim, 0), (end_dim, -1)) if axis != outermost]
    if len(inner) == 1 and not is_ranked(shape) and (start_dim > 0 or end_dim < -1):
        shape = call.expose(shape, start_dim - 1 if start_dim > 0 else end_dim + 1)
        start, end = start_dim, len(shape) + end_dim
    else:
        shape, _ = locate_all(call, shape, inner, distinct=False)
        start = call.axis(shape, start_dim) if start_dim else 0
        end = call.axis(shape, end_dim) if end_dim != -1 else len(shape) - 1
    if start > end:
        call.fail(f"axis {start_dim} comes after axis {end_dim} in `[{call.spell(shape)}]`", kind=FaultKind.AXIS)
    return (*shape[:start], element_count(shape[start : end + 1]), *shape[end + 1 :])


@op("{torch,torch.Tensor}.unflatten")
@keeps_dtype
def unflatten(call: Call, x: Array, dim: int, sizes: Shape) -> Array:
    before, size, after = locate(call, x.shape, dim)
    if not sizes:
        call.fail("`unflatten` needs at least one size")
    return x.like((*before, *reshaped(call, (size,), sizes), *after))


@op(
    "{torch,torch.Tensor,numpy,numpy.ndarray,jax.numpy,jax.Array}.squeeze",
    "torch.Tensor.squeeze_",
    "torch.squeeze_copy",
)
@keeps_dtype
def squeeze(call: Call, x: Array, dim: Ints | None = None, *more: int) -> Array:
    if dim is None:
        return shaped(call, x, _squeezed(call, x.shape, list(range(len(x.shape)))))
    axes = (*dim, *more)
    if x.shape == () and call.library != "jax" and axes in ((0,), (-1,)):
        return shaped(call, x)
    shape, found = locate_all(call, x.shape, axes)
    if call.library == "torch":
        for size in (call.resolve(call.size(shape, axis)) for axis in axes):
            if isinstance(size, Symbol) and size.kind is Kind.DECLARED:
                if call.in_mode:  # the branch is for when it is 1
                    call.assume(f"{size} = 1")
                    call.facts.assume(size, 1)
                else:
                    call.doubt_path()
        return x.like(_squeezed(call, shape, found))
    for axis in axes:
        size = call.size(shape, axis)
        if constant_of(call, size) not in (None, 1):
            call.fail(f"axis {axis} of `[{call.spell(shape)}]` cannot be squeezed, since its size is not 1")
        call.equal(size, 1)
    return shaped(call, x, without(shape, found))


def _squeezed(call: Call, shape: Shape, positions: list[int]) -> Shape:
    """Drops those of these axes that are 1. A name in an annotation stands for any size, so its axis stays."""
    kept: list[Axis] = []
    doubtful: list[int] = []
    for at, axis in enumerate(shape):
        size = call.resolve(axis.count if isinstance(axis, Run) else axis)
        if at in positions and any(symbol.kind is not Kind.DECLARED for symbol in symbols_of(size)):
            doubtful.append(len(kept))
        elif at in positions and isinstance(axis, Run):
            call.assume(f"no axis of `{axis}` is 1")
        elif at in positions and size != 1:
            call.assume_not_one(size)
        if at not in positions or size != 1:
            kept.append(axis)
    if doubtful:
        kept[doubtful[0] : doubtful[-1] + 1] = [
            Run(cause=Why.ARGUMENTS("a squeezed axis may or may not be 1"), origin=call.place)
        ]
    return tuple(kept)


@op(
    "{torch,torch.Tensor}.unsqueeze", "torch.Tensor.unsqueeze_", "torch.unsqueeze_copy", "{numpy,jax.numpy}.expand_dims"
)
@keeps_dtype
def unsqueeze(call: Call, x: Array, dim: Ints) -> Array:
    shape, axes = x.shape, dim
    if is_ranked(shape) and len(dim) > 1:
        rank = len(shape) + len(dim)
        axes = tuple(axis % rank if -rank <= axis < rank else axis for axis in dim)
    if len(set(axes)) < len(axes):
        call.fail(f"`{call.short_name}` is given the same axis twice", kind=FaultKind.AXIS)
    for axis in sorted(axes, key=abs):
        shape = inserted(call, shape, axis, 1)
    return shaped(call, x, shape)


@op("{torch,numpy,jax.numpy}.atleast_{1,2,3}d")
def atleast(call: Call, *given: Value) -> object:
    packed = call.library == "torch" and len(given) == 1 and isinstance(given[0], Tuple | List)
    arrays = [to_array(call, value) for value in (to_values(call, given[0]) if packed else given)]
    results = [shaped(call, array, at_least(call, array.shape, int(call.short_name[-2]))) for array in arrays]
    if len(results) == 1 and not packed:
        return results[0]
    return results if call.library == "jax" else tuple(results)


def at_least(call: Call, shape: Shape, rank: int) -> Shape:
    if fixed_rank(shape) >= rank:
        return shape
    if not is_ranked(shape):
        return give_up(call, call.inside(shape))
    if rank == 3 and shape:
        return (1,) * (2 - len(shape)) + (*shape, 1)
    return (1,) * (rank - len(shape)) + shape


@op("torch.Tensor.{resize_,resize}")
def resize_in_place(call: Call, x: Array, *sizes: Item, size: Value | None = None) -> Array:
    return x.like(given_shape(call, sizes, size))


@op("torch.Tensor.{resize_as_,resize_as}", "torch.resize_as_")
def resize_as(call: Call, x: Array, the_template: Array) -> Array:
    return x.like(the_template.shape)


@op("{numpy,jax.numpy}.resize")
def resize(call: Call, a: Array, new_shape: Shape) -> Array:
    require_natural(call, *new_shape)
    return shaped(call, a, new_shape)


@op("{torch,torch.Tensor}.as_strided", "torch.Tensor.as_strided_", "torch.as_strided_copy")
def as_strided(call: Call, x: Array, size: Shape, stride: Shape, storage_offset: object = None) -> Array:
    if is_ranked(size) and is_ranked(stride) and len(size) != len(stride):
        call.fail(f"`as_strided` is given {len(size)} sizes and {len(stride)} strides")
    return x.like(size)


@op("numpy.lib.stride_tricks.as_strided")
def as_strided_numpy(
    call: Call, x: Array, shape: Shape | None = None, strides: object = None, **options: object
) -> Array:
    return shaped(call, x, shape)
