"""torch's operations that read or write elements by index or by mask."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_int
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import NONE, Array, Int, List, Slice, Tuple, Value
from shapelsp.libraries.arrays.diagonals import diagonal
from shapelsp.libraries.arrays.gathering import along, one_rank, require_indices
from shapelsp.libraries.arrays.indexing import setitem, slice_length
from shapelsp.libraries.arrays.positions import check_axes, is_scalar_axis, keeps_dtype, locate
from shapelsp.libraries.arrays.splitting import select
from shapelsp.shapes.dtypes import BOOL, COMPLEX, FLOAT, INTEGER
from shapelsp.shapes.shape import Run, Shape, element_count, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Kind, Size, Symbol, fresh


@op("{torch,torch.Tensor}.gather")
def gather(call: Call, x: Array, dim: Value, index: Array) -> Array:
    return x.like(_indices_into(call, x, dim, index))


def _indices_into(call: Call, x: Array, dim: Value, index: Array) -> Shape:
    """The shape of indices along one axis, which on every other must be no longer than the array."""
    require_indices(call, index)
    axes = check_axes(call, x.shape, dim)
    if element_count(index.shape) == 0:
        return index.shape
    shape, picks = x.shape, index.shape
    if () in (shape, picks):  # a scalar counts as a vector of one element
        one_rank(call, shape or (1,), picks or (1,))
        return picks
    shape, picks = one_rank(call, shape, picks)
    if axes and is_ranked(shape):
        _require_within(call, picks, shape, call.axis(shape, axes[0]), "the input")
    return picks


def _require_within(call: Call, picks: Shape, shape: Shape, skipped: int | None, what: str) -> None:
    for at, (count, size) in enumerate(zip(picks, shape)):
        if at == skipped or isinstance(count, Run) or isinstance(size, Run):
            continue
        certain = call.is_less(size, count)
        if certain or _fits_by_luck(call, call.resolve(count), call.resolve(size)):
            call.fail(
                f"the indices `[{call.spell(picks)}]` {'are' if certain else 'may be'} longer than {what} "
                f"`[{call.spell(shape)}]` on axis {at}",
                certain=certain,
            )


def _fits_by_luck(call: Call, count: Size, size: Size) -> bool:
    def is_name(each: Size) -> bool:
        return isinstance(each, Symbol) and each.kind is Kind.DECLARED

    if count == size or not is_name(count) or call.resolve(size - count) in map(call.resolve, call.facts.ordered):
        return False
    return size == 1 or (is_name(size) and call.facts.are_apart(count, size))


def _require_same_kind(call: Call, x: Array, source: Array) -> None:
    if any(x.dtype.within(kind) and source.dtype.outside(kind) for kind in (FLOAT, COMPLEX, INTEGER, BOOL)):
        call.fail(f"`{call.short_name}` cannot write {source.dtype} into {x.dtype}", kind=FaultKind.DTYPE)


@op("{torch,torch.Tensor}.{scatter,scatter_add,scatter_reduce}", "torch.Tensor.{scatter,scatter_add,scatter_reduce}_")
def scatter(
    call: Call, x: Array, dim: Value, index: Array, src: Value | None = None, reduce: object = None, **options: object
) -> Array:
    picks = _indices_into(call, x, dim, index)
    if isinstance(src, Array) and element_count(picks) != 0:
        source = to_array(call, src)
        _require_same_kind(call, x, source)
        shape, picks = one_rank(call, source.shape or (1,), picks or (1,))
        if is_ranked(shape):
            _require_within(call, picks, shape, None, "the source")
    return x.like(call.facts.settle_shape(x.shape))


@op("{torch,torch.Tensor}.take_along_dim")
@keeps_dtype
def take_along_dim(call: Call, x: Array, indices: Array, dim: int | None = None) -> Array:
    require_indices(call, indices)
    return x.like((element_count(indices.shape),) if dim is None else along(call, x.shape, indices.shape, dim))


@op("{torch,torch.Tensor}.take")
def take(call: Call, x: Array, index: Array) -> Array:
    require_indices(call, index)
    return x.like(index.shape)


@op("{torch,torch.Tensor}.put", "torch.Tensor.put_")
def put(call: Call, x: Array, index: Array, source: Array, accumulate: object = None) -> Array:
    require_indices(call, index)
    call.equal(element_count(source.shape), element_count(index.shape))
    return x.like()


def _count(call: Call, index: Array) -> Size:
    require_indices(call, index)
    if fixed_rank(index.shape) > 1:
        call.fail(f"`{call.short_name}` needs a vector of indices, not `[{call.spell(index.shape)}]`")
    return element_count(index.shape)


@op("{torch,torch.Tensor}.index_select")
@keeps_dtype
def index_select(call: Call, x: Array, dim: int, index: Array) -> Array:
    count = _count(call, index)
    if is_scalar_axis(call, x.shape, dim):
        return x.like()
    before, _, after = locate(call, x.shape, dim)
    return x.like((*before, count, *after))


@op("{torch,torch.Tensor}.index_{add,copy,reduce}", "torch.Tensor.index_{add,copy,reduce}_")
def index_add(
    call: Call, x: Array, dim: Value, index: Array, source: Array, reduce: object = None, **options: object
) -> Array:
    count = _count(call, index)
    _require_same_kind(call, x, source)
    check_axes(call, x.shape, dim)
    try:
        if x.shape and source.shape:
            before, _, after = locate(call, x.shape, to_int(call, dim))
            call.same_shape(source.shape, (*before, count, *after))
    except NotUnderstood:
        pass  # the result is the same whichever axis it is
    return x.like(call.facts.settle_shape(x.shape))


@op("{torch,torch.Tensor}.index_fill", "torch.Tensor.index_fill_")
def index_fill(call: Call, x: Array, dim: Value, index: Array, value: Value) -> Array:
    _count(call, index)
    check_axes(call, x.shape, dim)
    if isinstance(value, Array) and fixed_rank(value.shape):
        call.fail(f"`{call.short_name}` needs one value, not `[{call.spell(value.shape)}]`")
    return x.like()


@op("{torch,torch.Tensor}.index_put", "torch.{index_put_,Tensor.index_put_}")
def index_put(call: Call, x: Array, indices: Value, values: Array, accumulate: object = None) -> Array:
    try:
        if isinstance(indices, Tuple | List) and all(isinstance(item, Array) for item in indices.items):
            setitem(call, x, Tuple(indices.items), values)
    except NotUnderstood:
        pass  # the result is the same whatever is written
    return x.like()


@op("{torch,torch.Tensor}.masked_select")
def masked_select(call: Call, x: Array, mask: Array) -> Array:
    call.require_dtype(mask, BOOL, "the mask")
    return x.like((mask.selected if call.broadcast(x.shape, mask.shape) == mask.shape else fresh(),))


@op("{torch,torch.Tensor}.masked_scatter", "torch.Tensor.masked_scatter_")
def masked_scatter(call: Call, x: Array, mask: Array, source: Array) -> Array:
    call.require_dtype(mask, BOOL, "the mask")
    _require_same_kind(call, x, source)
    in_place = call.short_name.endswith("_")
    return x.like(call.broadcast_to(mask.shape, x.shape) if in_place else call.broadcast(x.shape, mask.shape))


@op("{torch,torch.Tensor}.select_scatter")
def select_scatter(call: Call, x: Array, src: Array, dim: int, index: Value) -> Array:
    call.same_shape(src.shape, select(call, x, dim, index).shape)
    return x.like()


@op("{torch,torch.Tensor}.slice_scatter")
def slice_scatter(
    call: Call, x: Array, src: Array, dim: int = 0, start: Value = NONE, end: Value = NONE, step: Size = 1
) -> Array:
    before, size, after = locate(call, x.shape, dim)
    call.same_shape(src.shape, (*before, slice_length(call, size, Slice(start, end, Int(step))), *after))
    return x.like()


@op("{torch,torch.Tensor}.diagonal_scatter")
def diagonal_scatter(call: Call, x: Array, src: Array, offset: Size = 0, dim1: int = 0, dim2: int = 1) -> Array:
    call.same_shape(src.shape, diagonal(call, x, offset, dim1, dim2).shape)
    return x.like()


@op("{torch,torch.Tensor}.as_strided_scatter")
def as_strided_scatter(
    call: Call, x: Array, src: Array, size: Shape, stride: object, storage_offset: object = None
) -> Array:
    call.same_shape(src.shape, size)
    return x.like()
