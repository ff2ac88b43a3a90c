"""Operations that cut an array into pieces, or take one piece or sliding windows of it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

from shapelsp.infer.operations.coercion import Ints, NotUnderstood, to_size, to_sizes
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import NONE, Array, Int, Item, List, Many, Range, Slice, Tuple, Unknown, Value
from shapelsp.libraries.arrays.indexing import slice_length
from shapelsp.libraries.arrays.positions import (
    constant_of,
    give_up,
    is_loose,
    is_scalar_axis,
    keeps_dtype,
    locate,
    require_natural,
    shaped,
    varying,
)
from shapelsp.libraries.arrays.reshaping import quotient
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Run, Shape, Sizes, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Kind, Size, fresh, total

_MAX_PIECES = 256
_UNEVEN = Why.ARGUMENTS("the pieces of a split may differ in size")


class _Cut:
    """An array that is being cut along one axis."""

    def __init__(self, call: Call, array: Array, axis: int) -> None:
        self.call, self.array = call, array
        self.lost: Shape | None = None
        try:
            self.before, self.size, self.after = locate(call, array.shape, axis)
        except NotUnderstood as gap:  # the number of pieces and their dtype may still be known
            cause = give_up(call, gap)[0]
            assert isinstance(cause, Run)
            self.lost = (Run(kind=Kind.VARYING, cause=cause.count.cause, origin=cause.count.origin),)
            self.before, self.size, self.after = (), fresh(cause.count.cause), ()

    def piece(self, *size: Size) -> Array:
        return shaped(self.call, self.array, self.lost or (*self.before, *size, *self.after))

    def copies(self, count: Size, *size: Size) -> list[Item]:
        known = constant_of(self.call, count)
        if known is None or known > _MAX_PIECES:
            return [Many(self.piece(*size), count)]
        return [self.piece(*size) for _ in range(known)]

    def uneven(self, count: Size | None = None) -> list[Item]:
        return self.copies(fresh() if count is None else count, varying(self.call, _UNEVEN))

    def result(self, pieces: Iterable[Item]) -> Value:
        return Tuple(tuple(pieces)) if self.call.library == "torch" else List(pieces)

    def every(self, step: Size) -> list[Item]:
        """Pieces of one size, of which the last may fall short."""
        size, known = constant_of(self.call, self.size), constant_of(self.call, step)
        if size == 0:
            return [self.piece(0)]
        if known is not None and known <= 0:
            self.call.fail(f"`{self.call.short_name}` needs a size of at least 1, not {known}")
        if size is not None and known is not None:
            return self.copies(size // known, known) + self.copies(min(size % known, 1), size % known)
        if (count := quotient(self.call, self.size, step)) is not None:
            return self.copies(count, step)
        self.call.assume_at_most(step, self.size, step)  # or the short piece is the only one
        return [Many(self.piece(step)), self.piece(fresh(_UNEVEN))]

    def equal_parts(self, count: Size) -> list[Item]:
        size = quotient(self.call, self.size, count)
        if size is None and self.call.short_name == "split":  # which refuses a remainder
            self.call.facts.note_zero(self.size % count)
        elif size is None:
            self.call.assume_exact(self.size // count * count, self.size)
        return self.copies(count, self.size // count if size is None else size)


def _count(call: Call, count: Size) -> int | None:
    if (known := constant_of(call, count)) is not None and known <= 0:
        call.fail(f"`{call.short_name}` needs at least 1 piece, not {known}")
    return known


@op("{torch,torch.Tensor}.{chunk,unsafe_chunk}")
def chunk(call: Call, x: Array, chunks: Size, dim: int = 0) -> Value:
    cut = _Cut(call, x, dim)
    count, size = _count(call, chunks), constant_of(call, cut.size)
    return cut.result(cut.every(-(-size // count)) if count and size else cut.equal_parts(chunks))


@op("{torch,torch.Tensor}.{split,split_with_sizes,unsafe_split}", "torch.{split_copy,split_with_sizes_copy}")
def split_torch(
    call: Call,
    tensor: Array,
    split_size_or_sections: Value | None = None,
    dim: int = 0,
    *,
    split_size: Value | None = None,
    split_sizes: Value | None = None,
) -> Value:
    given = split_size_or_sections or split_size or split_sizes or NONE
    cut = _Cut(call, tensor, dim)
    if isinstance(given, Int) or (isinstance(given, Unknown) and call.is_number(given)):
        return cut.result(cut.every(to_size(call, given)))
    if not isinstance(given, Tuple | List):
        return cut.result(cut.uneven())
    pieces: list[Item] = []
    lengths: list[Size] = []
    for item in call.items(given):
        size = varying(call, _UNEVEN) if isinstance(item, Many) else to_size(call, item)
        if isinstance(item, Many) and isinstance(item.element, Int) and not is_loose(call, item.element.size):
            size = item.element.size
        require_natural(call, size)
        pieces.append(Many(cut.piece(size), item.count) if isinstance(item, Many) else cut.piece(size))
        lengths.append(size * item.count if isinstance(item, Many) else size)
    call.equal(total(lengths), cut.size)
    return cut.result(pieces)


@op("{numpy,jax.numpy}.{split,array_split}", "{torch,torch.Tensor}.tensor_split")
def split(
    call: Call,
    ary: Array,
    indices_or_sections: Value | None = None,
    axis: int = 0,
    *,
    sections: Value | None = None,
    indices: Value | None = None,
) -> Value:
    given = indices_or_sections or sections or indices or NONE
    cut = _Cut(call, ary, axis)
    if isinstance(given, Int) or (isinstance(given, Unknown) and call.is_number(given)):
        return cut.result(_sections(call, cut, to_size(call, given)))
    if isinstance(given, Array) and is_ranked(shape := call.facts.settle_shape(given.shape)) and len(shape) == 1:
        return cut.result(cut.uneven(shape[0] + 1))
    try:
        if not isinstance(given, Tuple | List | Range):
            raise NotUnderstood
        bounds = [NONE, *map(Int, to_sizes(call, given)), NONE]
    except NotUnderstood:
        return cut.result(cut.uneven())
    return cut.result(cut.piece(slice_length(call, cut.size, Slice(a, b, NONE))) for a, b in pairwise(bounds))


def _sections(call: Call, cut: _Cut, sections: Size) -> list[Item]:
    count, size = _count(call, sections), constant_of(call, cut.size)
    if count is None or size is None:
        return cut.equal_parts(sections)
    each, longer = divmod(size, count)
    if longer and call.short_name not in ("array_split", "tensor_split"):
        call.fail(f"an axis of size {size} does not split into {count} equal pieces")
    return cut.copies(longer, each + 1) + cut.copies(count - longer, each)


@op("{torch,torch.Tensor,numpy,jax.numpy}.{hsplit,vsplit,dsplit}")
def split_along(call: Call, ary: Array, indices_or_sections: Value) -> Value:
    rank, axis = {"h": (1, 1), "v": (2, 0), "d": (3, 2)}[call.short_name[0]]
    if is_ranked(ary.shape) and not (call.library == "jax" and call.short_name == "vsplit"):
        call.trailing(ary.shape, rank)
    if call.short_name == "hsplit" and fixed_rank(ary.shape) < 2:
        axis = len(call.ranked(ary.shape)) - 1
    return split(call, ary, indices_or_sections, axis)


@op("{torch,torch.Tensor}.unbind", "torch.unbind_copy", "{numpy,jax.numpy}.unstack")
def unbind(call: Call, x: Array, dim: int = 0) -> Value:
    cut = _Cut(call, x, dim)
    return Tuple(tuple(cut.copies(cut.size)))


@op("{torch,torch.Tensor}.{narrow,narrow_copy}")
@keeps_dtype
def narrow(call: Call, x: Array, dim: int, start: Value, length: Size) -> Array:
    before, size, after = locate(call, x.shape, dim)
    require_natural(call, length, what="a length")
    first = call.resolve(start.size) if isinstance(start, Int) else 0
    if isinstance(first, int) and first < 0:
        first = size + first
    if call.is_less(size, first + length) or call.is_less(first, 0):
        call.fail(f"this part of length `{call.spell((length,))}` leaves an axis of size `{call.spell((size,))}`")
    return x.like((*before, length, *after))


@op("{torch,torch.Tensor}.select", "torch.select_copy")
@keeps_dtype
def select(call: Call, x: Array, dim: int, index: Value) -> Array:
    before, size, after = locate(call, x.shape, dim)
    at, length = constant_of(call, index.size) if isinstance(index, Int) else None, constant_of(call, size)
    if at is not None and length is not None and not -length <= at < length:
        call.fail(f"index {at} is out of bounds for an axis of size {length}")
    return x.like((*before, *after))


@op("torch.Tensor.unfold", "torch.unfold_copy")
@keeps_dtype
def unfold(call: Call, x: Array, dimension: int, size: Size, step: Size) -> Array:
    scalar = is_scalar_axis(call, x.shape, dimension)
    before, length, after = locate(call, (1,) if scalar else x.shape, dimension)
    _require_window(call, size, length)
    if isinstance(step, int) and step <= 0:
        call.fail(f"`unfold` needs a step of at least 1, not {step}")
    return x.like((size,) if scalar else (*before, (length - size) // step + 1, *after, size))


@op("numpy.lib.stride_tricks.sliding_window_view")
@keeps_dtype
def sliding_window_view(
    call: Call, x: Array, window_shape: Sizes, axis: Ints | None = None, **options: object
) -> Array:
    shape = x.shape
    axes = range(len(call.ranked(shape, len(window_shape)))) if axis is None else axis
    if len(axes) != len(window_shape):
        call.fail(f"a window of {len(window_shape)} axes cannot slide along {len(axes)}", kind=FaultKind.AXIS)
    for each, window in zip(axes, window_shape):
        before, size, after = locate(call, shape, each)
        _require_window(call, window, size)
        shape = (*before, size - window + 1, *after)
    return shaped(call, x, (*shape, *window_shape))


def _require_window(call: Call, window: Size, size: Size) -> None:
    require_natural(call, window)
    if call.is_less(size, window):
        call.fail(f"a window of `{call.spell((window,))}` does not fit an axis of size `{call.spell((size,))}`")
