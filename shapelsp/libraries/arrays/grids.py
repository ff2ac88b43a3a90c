"""Grids of coordinates, and arrays of indices."""

from __future__ import annotations

import math
from functools import reduce

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_arrays, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import define, expand, op
from shapelsp.infer.values import (
    Arguments,
    Array,
    Const,
    Int,
    Item,
    List,
    Many,
    Native,
    Slice,
    Tuple,
    Value,
    is_none,
)
from shapelsp.libraries.arrays.creation import arange
from shapelsp.libraries.arrays.outputs import chosen
from shapelsp.libraries.arrays.prefixes import NUMPY, under
from shapelsp.libraries.arrays.promotion import concrete, default_float, default_int, promote
from shapelsp.shapes import dtypes, sizes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import BOOL, INTEGER, DType
from shapelsp.shapes.shape import Shape, Sizes, element_count, is_ranked, rank_of
from shapelsp.shapes.sizes import Size, fresh


@op("{torch,numpy,jax.numpy}.meshgrid")
def meshgrid(
    call: Call, *given: Value, indexing: str | None = None, sparse: bool = False, copy: object = True
) -> Value:
    packed = call.library == "torch" and len(given) == 1 and not isinstance(given[0], Array)
    vectors = to_arrays(call, given[0]) if packed else [to_array(call, each) for each in given]
    for vector in vectors:
        if call.library != "numpy" and is_ranked(vector.shape):
            call.ranked(vector.shape, *((0, 1) if call.library == "torch" else (1,)), what="each input")
    order = list(range(len(vectors)))
    if (indexing or ("ij" if call.library == "torch" else "xy")) == "xy":
        order[:2] = order[1::-1]
    lengths = [element_count(vector.shape) for vector in vectors]
    grids = tuple(
        call.array(tuple(1 if sparse and at != own else lengths[at] for at in order), concrete(call, vector.dtype))
        for own, vector in enumerate(vectors)
    )
    return List(grids) if call.library == "jax" else Tuple(grids)


@op(under(NUMPY, "indices"))
def indices(
    call: Call, dimensions: Shape, dtype: DType | None = None, sparse: bool = False
) -> Array | tuple[Array, ...]:
    dtype = chosen(call, dtype, default_int(call))
    if sparse:
        return tuple(call.array(shape, dtype) for shape in _open(call.ranked(dimensions)))
    return call.array((rank_of(dimensions), *dimensions), dtype)


@op(under(NUMPY, "ix_"))
def open_mesh(call: Call, *vectors: Array) -> tuple[Array, ...]:
    lengths = tuple(
        call.ranked(each.shape, 1, what="each input")[0] if each.dtype.outside(BOOL) else each.selected
        for each in vectors
    )
    kinds = (each.dtype if each.dtype.outside(BOOL) and each.shape != (0,) else default_int(call) for each in vectors)
    return tuple(call.array(shape, concrete(call, dtype)) for shape, dtype in zip(_open(lengths), kinds))


def _open(lengths: Sizes) -> list[Shape]:
    return [tuple(size if at == own else 1 for at, size in enumerate(lengths)) for own in range(len(lengths))]


class Grid(Native):
    """`mgrid` and `ogrid`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def item(self, call: Call, key: Value) -> Value:
        return call.apply(self.name, _grid, Arguments((key,)))


def _grid(call: Call, key: Value) -> Array | tuple[Array, ...]:
    if not isinstance(key, Tuple):
        return _axis_of_grid(call, key)
    axes = [_axis_of_grid(call, each) for each in to_values(call, key)]
    lengths, dtype = tuple(call.size(each.shape, 0) for each in axes), promote(call, *axes)
    if call.short_name == "ogrid":
        return tuple(call.array(shape, dtype) for shape in _open(lengths))
    return call.array((len(axes), *lengths), dtype)


def _axis_of_grid(call: Call, bounds: Value) -> Array:
    if not isinstance(bounds, Slice):
        raise NotUnderstood
    start, stop, step = (
        None if is_none(each := call.narrow(part)) else each for part in (bounds.start, bounds.stop, bounds.step)
    )
    if isinstance(step, Const) and isinstance(step.value, complex) and abs(step.value) < 1e18:  # a number of points
        return call.array((int(abs(step.value)),), default_float(call))
    if step is not None and not isinstance(step, Int | Const):
        return call.array(
            (fresh(Why.ARGUMENTS("the step of a grid is not known")),), default_int(call) | default_float(call)
        )
    return arange(call, start, stop, step)


for _name in expand(under(NUMPY, "mgrid ogrid")):
    define(_name, Grid(_name))


@op("torch.{tril,triu}_indices")
def torch_triangle(call: Call, row: Size, col: Size, offset: Size = 0, *, dtype: DType | None = None) -> Array:
    return call.array((2, _triangle_size(call, row, col, offset)), dtype or dtypes.INT64)


@op(under(NUMPY, "tril_indices triu_indices"))
def triangle(call: Call, n: Size, k: Size = 0, m: Size | None = None) -> tuple[Array, Array]:
    rows = call.array((_triangle_size(call, n, n if m is None else m, k),), default_int(call))
    return rows, rows.like()


@op(under(NUMPY, "tril_indices_from triu_indices_from"))
def triangle_of(call: Call, arr: Array, k: Size = 0) -> tuple[Array, Array]:
    rows, columns = call.ranked(arr.shape, 2)
    return triangle(call, rows, k, columns)


def _triangle_size(call: Call, rows: Size, columns: Size, offset: Size) -> Size:
    rows, columns, offset = map(call.resolve, (rows, columns, offset))
    if call.short_name.startswith("triu"):
        rows, columns, offset = columns, rows, -offset
    if isinstance(rows, int) and isinstance(columns, int) and isinstance(offset, int):
        # Cells with column - row <= offset, by inclusion and exclusion of unbounded triangles.
        sides = ((rows + offset, 1), (offset, -1), (rows + offset - columns, -1), (offset - columns, 1))
        return sum(sign * side * (side + 1) // 2 for side, sign in sides if side > 0)
    if rows == columns and offset in (0, -1):
        return sizes.floordiv((rows + offset) * (rows + offset + 1), 2)
    return fresh(Why.ARITHMETIC("the size of a triangle is not worked out"))


@op("torch.combinations")
def combinations(call: Call, x: Array, r: int = 2, with_replacement: bool = False) -> Array:
    (size,) = call.ranked(x.shape, 1)
    if not 0 < r <= 8:
        raise NotUnderstood
    ordered = sizes.product(size + step if with_replacement else call.not_below_zero(size - step) for step in range(r))
    return x.like((sizes.floordiv(ordered, math.factorial(r)), r))


@op(under(NUMPY, "diag_indices"))
def diagonal_indices(call: Call, n: Size, ndim: Size = 2) -> tuple[Item, ...]:
    return _copies(call.array((n,), default_int(call)), call.resolve(ndim))


@op(under(NUMPY, "diag_indices_from"))
def diagonal_indices_of(call: Call, arr: Array) -> tuple[Item, ...]:
    call.trailing(shape := call.ranked(arr.shape), 2)
    return diagonal_indices(call, reduce(call.equal, shape), len(shape))


@op("{torch,numpy,jax.numpy}.unravel_index")
def unravel_index(call: Call, indices: Array, shape: Shape, order: object = None) -> tuple[Item, ...]:
    if call.library != "jax":
        call.require_dtype(indices, INTEGER | BOOL, "its indices")
    return _copies(
        call.array(
            indices.shape,
            default_int(call) | concrete(call, indices.dtype) if call.library == "jax" else default_int(call),
        ),
        rank_of(shape),
    )


@op(under(NUMPY, "ravel_multi_index"))
def ravel_multi_index(call: Call, multi_index: list[Array], dims: Shape, *others: object, **options: object) -> Array:
    if is_ranked(dims) and len(dims) != len(multi_index):
        call.fail(f"`ravel_multi_index` needs one index for each of {len(dims)} axes, not {len(multi_index)}")
    return call.array(call.broadcast(*(each.shape for each in multi_index)), default_int(call))


def _copies(array: Array, count: Size) -> tuple[Item, ...]:
    return (
        tuple(array.like() for _ in range(count)) if isinstance(count, int) and count <= 64 else (Many(array, count),)
    )
