"""Counting values in bins."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, Int, List, Tuple, Unknown, Value
from shapelsp.libraries.arrays import creation
from shapelsp.libraries.arrays.prefixes import NUMPY, TORCH, under
from shapelsp.libraries.arrays.promotion import default_int
from shapelsp.libraries.arrays.sorting import require_vector
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import BOOL, FLOAT, INTEGER, DType
from shapelsp.shapes.shape import Sizes
from shapelsp.shapes.sizes import Size, fresh

_TEN, _HUNDRED = Int(10), Int(100)


@op(under(TORCH, "bincount"), under(NUMPY, "bincount"))
def bincount(
    call: Call, x: Array, weights: Array | None = None, minlength: object = 0, *, length: Value | None = None
) -> Array:
    if x.shape != (0,):
        call.require_dtype(x, INTEGER | BOOL)
    if call.library != "jax":
        require_vector(call, x, "its input")
    dtype = default_int(call)
    if weights is not None:
        call.same_shape(weights.shape, x.shape)
        dtype = {"jax": weights.dtype, "numpy": dtypes.FLOAT64}.get(call.library or "", FLOAT)
    return call.array((fresh() if length is None else creation.length(call, length),), dtype)


@op(under(TORCH, "histc"))
def histc(call: Call, x: Array, bins: Value = _HUNDRED, min: object = 0, max: object = 0) -> Array:
    return x.like((creation.length(call, bins),))


@op(under(TORCH, "histogram"))
def torch_histogram(
    call: Call, x: Array, bins: Value = _HUNDRED, *, weight: Array | None = None, **options: object
) -> Value:
    if weight is not None:
        call.same_shape(weight.shape, x.shape)
    count = _bin_count(call, bins)
    return Tuple((x.like((count,)), x.like((count + 1,))), ("hist", "bin_edges"))


@op(under(NUMPY, "histogram_bin_edges"))
def bin_edges(call: Call, a: Array, bins: Value = _TEN, range: object = None, weights: object = None) -> Array:
    return call.array((_bin_count(call, bins) + 1,), _edge_dtype(call, bins))


@op(under(NUMPY, "histogram"))
def histogram(
    call: Call,
    a: Array,
    bins: Value = _TEN,
    range: object = None,
    *others: Value,
    weights: Array | None = None,
    density: bool = False,
) -> tuple[Array, Array]:
    if weights is not None:
        call.same_shape(weights.shape, a.shape)
    count = _bin_count(call, bins)
    whole = call.library == "numpy" and not density
    dtype = dtypes.NUM if others else (weights.dtype if weights else dtypes.INT64) if whole else FLOAT
    return call.array((count,), dtype), call.array((count + 1,), _edge_dtype(call, bins))


@op(under(NUMPY, "histogram2d"))
def histogram2d(
    call: Call, x: Array, y: Array, bins: Value = _TEN, *others: object, **options: object
) -> tuple[Array, ...]:
    call.same_shape(x.shape, y.shape)
    is_pair = isinstance(bins, Tuple | List) and len(to_values(call, bins)) == 2
    if isinstance(bins, Array) and bins.shape and call.resolve(call.size(bins.shape, 0)) == 2:
        raise NotUnderstood(Why.ARGUMENTS("the sizes of the bins are in an array"))
    return _joint(call, to_values(call, bins) if is_pair else [bins, bins], others, options)


@op(under(NUMPY, "histogramdd"), "torch.histogramdd")
def histogramdd(call: Call, sample: Value, bins: Value = _TEN, *others: object, **options: object) -> Value:
    if isinstance(bins, Tuple | List):
        each = to_values(call, bins)
    elif isinstance(sample, Array) and call.is_number(bins) and len(sample.shape) == 2:
        if not isinstance(count := call.resolve(call.size(sample.shape, -1)), int) or count > 32:
            raise NotUnderstood(Why.NOT_CONSTANT("the number of axes of a histogram is not a constant"))
        each = [bins] * count
    else:
        raise NotUnderstood
    counts, *edges = _joint(call, each, others, options)
    return (
        Tuple((counts, Tuple(tuple(edges))), ("hist", "bin_edges"))
        if call.library == "torch"
        else Tuple((counts, List(edges)))
    )


def _joint(call: Call, bins: list[Value], others: tuple[object, ...], options: dict[str, object]) -> tuple[Array, ...]:
    """The counts in a grid of bins, and the edges along each of its axes."""
    counts: Sizes = tuple(_bin_count(call, each) for each in bins)
    edges = (call.array((count + 1,), _edge_dtype(call, each)) for count, each in zip(counts, bins))
    dtype = FLOAT
    if call.library == "jax":  # it counts in integers, or in the dtype of the weights
        weights = options.get("weights")
        is_dense = isinstance(density := options.get("density"), Const) and density.value is True
        plain = len(others) < 2 and not {"weights", "density"} & options.keys()
        floats = is_dense or (isinstance(weights, Array) and weights.dtype.within(FLOAT))
        dtype = default_int(call) if plain else FLOAT if floats else dtypes.NUM
    return call.array(counts, dtype), *edges


def _bin_count(call: Call, bins: Value) -> Size:
    """`bins` is their number, their edges, or the name of a way to choose them."""
    if call.is_number(bins):
        return creation.length(call, bins)
    if isinstance(bins, Const | Unknown):
        return fresh(bins.cause if isinstance(bins, Unknown) else None)
    edges = to_array(call, bins)
    return edges.selected if edges.shape == () else call.ranked(edges.shape, 1, what="its bins")[0] - 1


def _edge_dtype(call: Call, bins: Value) -> DType:
    keeps_given = call.library == "numpy" and not call.is_number(bins) and not isinstance(bins, Const)
    return DType(to_array(call, bins).dtype.names) if keeps_given else FLOAT
