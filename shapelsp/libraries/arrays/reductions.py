"""Reductions and statistics."""

from __future__ import annotations

from functools import reduce

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_ints
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, Int, List, Many, Tuple, Value, number_kind
from shapelsp.libraries.arrays.outputs import (
    LAST,
    accumulated,
    check_axis,
    chosen,
    reduced,
    require_inexact,
    with_indices,
)
from shapelsp.libraries.arrays.prefixes import NUMPY, NUMPY_OR_METHOD, TORCH, under, with_in_place
from shapelsp.libraries.arrays.promotion import (
    concrete,
    default_float,
    default_int,
    promote,
    promote_dtypes,
    to_inexact,
    to_real,
)
from shapelsp.shapes import dtypes, sizes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import BOOL, INEXACT, DType
from shapelsp.shapes.shape import Shape, is_ranked
from shapelsp.shapes.sizes import Size

_PICKING_METHODS = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")


@op(under(TORCH, "sum nansum prod"))
def torch_sum(
    call: Call, x: Array, dim: Value | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Array:
    return call.array(reduced(call, x.shape, dim, keepdim), chosen(call, dtype, accumulated(call, x.dtype)))


@op(under(TORCH, "mean nanmean"))
def torch_mean(
    call: Call, x: Array, dim: Value | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Array:
    return call.array(reduced(call, x.shape, dim, keepdim), dtype or require_inexact(call, x))


@op(under(TORCH, "logsumexp"), "torch.special.logsumexp")
def logsumexp(call: Call, x: Array, dim: Value, keepdim: bool = False) -> Array:
    return call.array(reduced(call, x.shape, dim, keepdim), to_inexact(call, x.dtype))


@op(under(TORCH, "amax amin"))
def torch_amax(call: Call, x: Array, dim: Value | None = None, keepdim: bool = False) -> Array:
    return x.like(_nonempty(call, x, dim, keepdim))


@op(under(TORCH, "aminmax"))
def aminmax(call: Call, x: Array, *, dim: Value | None = None, keepdim: bool = False) -> Value:
    least = torch_amax(call, x, dim, keepdim)
    return Tuple((least, least.like()), ("min", "max"))


@op(under(TORCH, "any all"))
def torch_any(call: Call, x: Array, dim: Value | None = None, keepdim: bool = False) -> Array:
    dtype = BOOL if x.dtype != dtypes.UINT8 else x.dtype
    return call.array(reduced(call, x.shape, dim, keepdim), dtype)


@op(under(TORCH, "argmax argmin"))
def torch_argmax(call: Call, x: Array, dim: Value | None = None, keepdim: bool = False) -> Array:
    return call.array(_nonempty(call, x, dim, keepdim), dtypes.INT64)


@op(under(TORCH, "hash_tensor"))
def hash_tensor(call: Call, x: Array, dim: Value | None = None, *, keepdim: bool = False, mode: object = 0) -> Array:
    return call.array(reduced(call, x.shape, dim, keepdim), dtypes.dtype("uint64"))


@op(under(TORCH, "count_nonzero"), under(NUMPY, "count_nonzero"))
def count_nonzero(call: Call, x: Array, dim: Value | None = None, keepdim: bool = False) -> Array:
    return call.array(reduced(call, x.shape, dim, keepdim), default_int(call))


@op(under(TORCH, "max min median nanmedian"))
def torch_max(
    call: Call,
    x: Array,
    second: Value | None = None,
    keepdim: bool = False,
    *,
    dim: Value | None = None,
    other: Array | None = None,
) -> Value:
    """The second argument of `max` and `min` is an axis or another tensor."""
    if second is not None and not call.is_number(second) and "median" not in call.short_name:
        if not isinstance(second, Array):
            raise NotUnderstood(Why.ARGUMENTS(f"the second argument of `{call.short_name}` may be an axis or a tensor"))
        other = to_array(call, second)
    if other is not None:
        return call.array(call.broadcast(x.shape, other.shape), promote(call, x, other))
    if (axis := second or dim) is None:
        return x.like(())
    return with_indices(call, _nonempty(call, x, axis, keepdim), x.dtype)


@op(under(TORCH, "mode"))
def mode(call: Call, x: Array, dim: Value = LAST, keepdim: bool = False) -> Value:
    return with_indices(call, _nonempty(call, x, dim, keepdim), x.dtype)


@op(under(TORCH, "std var"), "torch.{std,var}_mean")
def torch_std(
    call: Call,
    x: Array,
    dim: Value | None = None,
    unbiased: object = True,
    keepdim: bool = False,
    *,
    correction: object = 1,
) -> Value:
    axis = None if dim is not None and number_kind(dim) == "bool" else dim  # `std(x, False)` sets `unbiased`
    mean = call.array(reduced(call, x.shape, axis, keepdim), require_inexact(call, x))
    spread = mean.like(dtype=to_real(mean.dtype))
    return Tuple((spread, mean)) if call.short_name.endswith("_mean") else spread


@op(under(TORCH, "norm"))
def norm(
    call: Call,
    x: Array,
    p: object = None,
    dim: Value | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Array:
    return call.array(reduced(call, x.shape, dim, keepdim), to_real(dtype or require_inexact(call, x)))


@op(under(TORCH, "dist"))
def distance(call: Call, x: Array, other: Array, p: object = 2) -> Array:
    call.broadcast(x.shape, other.shape)
    return call.array((), to_real(promote(call, x, other)))


@op(*with_in_place("renorm"))
def renorm(call: Call, x: Array, p: object, dim: Value, maxnorm: object) -> Array:
    check_axis(call, x.shape, dim)
    call.trailing(x.shape, 2 if is_ranked(x.shape) else 0)
    return x.like()


@op(under(TORCH, "quantile nanquantile"))
def torch_quantile(
    call: Call, x: Array, q: Array, dim: Value | None = None, keepdim: bool = False, *, interpolation: object = None
) -> Array:
    if is_ranked(q.shape):
        call.ranked(q.shape, 0, 1, what="`q`")
    return call.array((*q.shape, *reduced(call, x.shape, dim, keepdim)), require_inexact(call, x))


@op(under(NUMPY_OR_METHOD, "sum prod"), under(NUMPY, "nansum nanprod"))
def numpy_sum(
    call: Call,
    a: Value,
    axis: Value | None = None,
    dtype: DType | None = None,
    out: object = None,
    keepdims: bool = False,
    initial: object = None,
    where: Array | None = None,
    promote_integers: bool = True,
) -> Value | Size:
    if call.name in ("numpy.sum", "numpy.prod") and axis is None and not keepdims and initial is None:
        if (known := _of_sizes(call, a)) is not None:
            return known
    x = to_array(call, a)
    widened = accumulated(call, x.dtype) if promote_integers or x.dtype == BOOL else x.dtype
    return call.array(_masked(call, x, axis, keepdims, where), chosen(call, dtype, widened))


def _of_sizes(call: Call, value: Value) -> Size | None:
    """`np.prod(x.shape)` is a size."""
    if not isinstance(value, Tuple | List) or not value.items:
        return None
    multiplies = call.short_name == "prod"
    terms: list[Size] = []
    for item in value.items:
        if isinstance(item, Int):
            terms.append(item.size)
        elif isinstance(item, Many) and item.run is not None and multiplies:
            terms.append(item.run.count)
        else:
            return None
    return sizes.product(terms) if multiplies else sizes.total(terms)


@op(under(NUMPY_OR_METHOD, "mean"), under(NUMPY, "nanmean"))
def numpy_mean(
    call: Call,
    a: Array,
    axis: Value | None = None,
    dtype: DType | None = None,
    out: object = None,
    keepdims: bool = False,
    where: Array | None = None,
) -> Array:
    return call.array(_masked(call, a, axis, keepdims, where), chosen(call, dtype, averaged(call, a.dtype)))


@op(under(NUMPY_OR_METHOD, "std var"), under(NUMPY, "nanstd nanvar"))
def numpy_std(
    call: Call,
    a: Array,
    axis: Value | None = None,
    dtype: DType | None = None,
    out: object = None,
    ddof: object = 0,
    keepdims: bool = False,
    where: Array | None = None,
    *,
    mean: object = None,
    correction: object = None,
) -> Array:
    return call.array(_masked(call, a, axis, keepdims, where), chosen(call, dtype, to_real(averaged(call, a.dtype))))


@op(under(NUMPY_OR_METHOD, "max min"), under(NUMPY, "amax amin nanmax nanmin ptp"), "jax.Array.ptp")
def numpy_max(
    call: Call,
    a: Array,
    axis: Value | None = None,
    out: object = None,
    keepdims: bool = False,
    initial: Value | None = None,
    where: Array | None = None,
) -> Array:
    shape = _nonempty(call, a, axis, keepdims) if initial is None else _masked(call, a, axis, keepdims, where)
    return call.array(shape, concrete(call, a.dtype))


@op(under(NUMPY_OR_METHOD, "any all"))
def numpy_any(
    call: Call,
    a: Array,
    axis: Value | None = None,
    out: object = None,
    keepdims: bool = False,
    *,
    where: Array | None = None,
) -> Array:
    return call.array(_masked(call, a, axis, keepdims, where), BOOL)


@op(under(NUMPY_OR_METHOD, "argmax argmin"), under(NUMPY, "nanargmax nanargmin"))
def numpy_argmax(call: Call, a: Array, axis: Value | None = None, out: object = None, keepdims: bool = False) -> Array:
    return call.array(_nonempty(call, a, axis, keepdims), default_int(call))


@op(under(NUMPY, "median nanmedian"))
def numpy_median(
    call: Call,
    a: Array,
    axis: Value | None = None,
    out: object = None,
    overwrite_input: object = False,
    keepdims: bool = False,
) -> Array:
    return call.array(reduced(call, a.shape, axis, keepdims), averaged(call, a.dtype))


@op(under(NUMPY, "quantile nanquantile percentile nanpercentile"))
def numpy_quantile(
    call: Call,
    a: Array,
    q: Array,
    axis: Value | None = None,
    out: object = None,
    overwrite_input: object = False,
    method: Value | None = None,
    keepdims: bool = False,
    *,
    weights: Value | None = None,
) -> Array:
    if call.library == "jax" and is_ranked(q.shape):
        call.ranked(q.shape, 0, 1, what="`q`")
    dtype = averaged(call, a.dtype) | averaged(call, promote(call, a, q))
    if isinstance(weights, Array) and axis is None:
        call.same_shape(weights.shape, a.shape)
    if call.library == "numpy" and isinstance(method, Const) and method.value in _PICKING_METHODS:
        dtype = concrete(call, a.dtype)
    elif call.library == "numpy" and (
        method is not None or (q.dtype.outside(INEXACT) and "quantile" in call.short_name)
    ):
        dtype |= concrete(call, a.dtype)  # it may pick an element instead of interpolating
    return call.array((*q.shape, *reduced(call, a.shape, axis, keepdims)), dtype)


@op(under(NUMPY, "average"))
def average(
    call: Call,
    a: Array,
    axis: Value | None = None,
    weights: Array | None = None,
    returned: bool = False,
    keepdims: bool = False,
) -> Value:
    dtype = averaged(call, a.dtype)
    if weights is not None:
        dtype |= averaged(call, promote(call, a, weights)) | promote_dtypes(call, dtype, weights.dtype)
        if is_ranked(a.shape) and is_ranked(weights.shape):
            if axis is None or len(weights.shape) == len(a.shape) > len(to_ints(call, axis)):
                call.same_shape(weights.shape, a.shape)
            elif len(weights.shape) < len(a.shape) or len(a.shape) == 1:
                call.same_shape(weights.shape, tuple(call.size(a.shape, each) for each in to_ints(call, axis)))
    mean = call.array(reduced(call, a.shape, axis, keepdims), dtype)
    return Tuple((mean, mean.like())) if returned else mean


@op(under(TORCH, "cov corrcoef"))
def torch_covariance(call: Call, x: Array, **options: object) -> Array:
    return call.array(_pairs(call, _variables(call, x, rowvar=True)), to_inexact(call, x.dtype))


@op(under(NUMPY, "cov corrcoef"))
def covariance(
    call: Call,
    m: Array | None = None,
    y: Array | None = None,
    rowvar: bool = True,
    *others: object,
    x: Array | None = None,
    dtype: DType | None = None,
    **options: object,
) -> Array:
    given = [each for each in (m, x, y) if each is not None]
    if not given:
        raise NotUnderstood
    tables = [_variables(call, each, rowvar) for each in given]
    observations = reduce(call.equal, (table[1] for table in tables))
    common = averaged(call, promote(call, *given))
    if call.library == "numpy":
        common = promote_dtypes(call, common, dtypes.FLOAT64)
    return call.array(
        _pairs(call, (sizes.total(table[0] for table in tables), observations)), chosen(call, dtype, common)
    )


def _variables(call: Call, x: Array, rowvar: bool) -> tuple[Size, Size]:
    """How many variables an array holds, and how many observations of each."""
    rows, columns = (1, 1, *call.ranked(x.shape, 0, 1, 2))[-2:]
    if not rowvar and len(x.shape) == 2 and call.resolve(rows) == 1:
        raise NotUnderstood  # versions differ on whether a single row is transposed
    return (rows, columns) if rowvar or len(x.shape) < 2 else (columns, rows)


def _pairs(call: Call, table: tuple[Size, Size]) -> Shape:
    if call.resolve(table[0]) == 1:
        return ()
    call.assume_not_one(table[0])
    return table[0], table[0]


def averaged(call: Call, given: DType) -> DType:
    """What a mean makes of a dtype: even narrow integers become the default float."""
    given = concrete(call, given)
    return given if given.within(INEXACT) else DType((given & INEXACT).names | default_float(call).names)


def _masked(call: Call, x: Array, axis: Value | None, keepdims: bool, where: Array | None) -> Shape:
    if where is None:
        return reduced(call, x.shape, axis, keepdims)
    if call.library == "jax":
        call.broadcast(x.shape, where.shape)
    else:
        call.broadcast_to(where.shape, x.shape)
    return reduced(call, x.shape, axis, keepdims)


def _nonempty(call: Call, x: Array, axis: Value | None, keepdims: bool) -> Shape:
    """For a reduction that has no answer for no elements."""
    shape = reduced(call, x.shape, axis, keepdims)
    if 0 in x.shape and 0 not in shape and is_ranked(shape) and all(isinstance(size, int) for size in shape):
        call.fail(f"`{call.short_name}` cannot reduce the empty axis of `[{call.spell(x.shape)}]`")
    return shape
