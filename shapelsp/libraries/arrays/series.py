"""Functions of one-dimensional series: interpolation, polynomials and windows."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Tuple, Value
from shapelsp.libraries.arrays.creation import length
from shapelsp.libraries.arrays.outputs import accumulated
from shapelsp.libraries.arrays.prefixes import NUMPY, under
from shapelsp.libraries.arrays.promotion import concrete, default_float, promote, promote_dtypes, to_inexact
from shapelsp.shapes import dtypes, sizes
from shapelsp.shapes.dtypes import COMPLEX, FLOAT, DType
from shapelsp.shapes.shape import is_ranked
from shapelsp.shapes.sizes import Size, fresh


@op(under(NUMPY, "interp"))
def interp(call: Call, x: Array, xp: Array, fp: Array, *others: object, **options: object) -> Array:
    call.equal(*(call.ranked(each.shape, 1, what="its sample points and values")[0] for each in (xp, fp)))
    if call.library == "jax":
        return call.array(x.shape, to_inexact(call, fp.dtype) | to_inexact(call, promote(call, x, xp, fp)))
    return call.array(x.shape, promote_dtypes(call, DType(fp.dtype.names), dtypes.FLOAT64))


@op(under(NUMPY, "polyadd polysub"))
def add_polynomials(call: Call, a1: Array, a2: Array) -> Array:
    if len(call.ranked(a1.shape)) > 1 or len(call.ranked(a2.shape)) > 1:
        longer, shorter = sorted((a1.shape, a2.shape), key=len, reverse=True)
        if len(longer) != len(shorter) and shorter != (1,):
            raise NotUnderstood  # the coefficients of one broadcast against the batch of the other
        terms = sizes.maximum(call.size(longer, 0), call.size(shorter, 0))
        return call.array((terms, *call.broadcast(longer[1:], shorter[1:])), promote(call, a1, a2))
    return call.array((sizes.maximum(_terms(call, a1), _terms(call, a2)),), _common(call, a1, a2))


@op(under(NUMPY, "polymul"))
def multiply_polynomials(call: Call, a1: Array, a2: Array, *, trim_leading_zeros: bool = False) -> Array:
    count = _terms(call, a1) + _terms(call, a2) - 1
    trims = trim_leading_zeros or call.library == "numpy"
    return call.array((fresh() if trims else count,), _computed(call, a1, a2))


@op(under(NUMPY, "polydiv"))
def divide_polynomials(call: Call, u: Array, v: Array, *, trim_leading_zeros: bool = False) -> tuple[Array, Array]:
    dividend, divisor = _terms(call, u), _terms(call, v)
    quotient = call.array((sizes.maximum(dividend - divisor + 1, 1),), to_inexact(call, _common(call, u, v)))
    return quotient, quotient.like((fresh() if trim_leading_zeros or call.library == "numpy" else dividend,))


@op(under(NUMPY, "polyder"))
def derivative(call: Call, p: Array, m: Size = 1) -> Array:
    dtype = (
        to_inexact(call, p.dtype) if call.library == "jax" else promote_dtypes(call, p.dtype, dtypes.INT64) | p.dtype
    )
    return call.array((call.not_below_zero(_series(call, p) - m),), DType(dtype.names))


@op(under(NUMPY, "polyint"))
def integral(call: Call, p: Array, m: Size = 1, k: object = None) -> Array:
    floats = to_inexact(call, p.dtype)
    return call.array((_series(call, p) + m,), floats | promote_dtypes(call, floats, default_float(call)))


@op(under(NUMPY, "polyval"))
def evaluate(call: Call, p: Array, x: Array, *, unroll: object = None) -> Array:
    if not is_ranked(p.shape):
        raise call.inside(p.shape)  # it may be a `poly1d`
    return call.array(call.broadcast(p.shape[1:], x.shape), _common(call, p, x) | promote(call, p, x))


@op(under(NUMPY, "poly"))
def from_roots(call: Call, seq_of_zeros: Array) -> Array:
    first, *others = call.ranked(seq_of_zeros.shape or (1,), 1, 2)
    degree = call.equal(first, others[0]) if others else first
    floats = to_inexact(call, seq_of_zeros.dtype)
    if call.library == "jax":
        return call.array((degree + 1,), COMPLEX if others else floats)
    return call.array(() if degree == 0 else (degree + 1,), FLOAT if floats.within(FLOAT) else dtypes.INEXACT)


@op(under(NUMPY, "roots"))
def roots(call: Call, p: Array, *, strip_zeros: bool = True) -> Array:
    count = _terms(call, p)
    return call.array(
        (fresh() if strip_zeros else call.not_below_zero(count - 1),),
        COMPLEX if call.library == "jax" else dtypes.INEXACT,
    )


@op(under(NUMPY, "polyfit"))
def fit(
    call: Call,
    x: Array,
    y: Array,
    deg: Size,
    rcond: object = None,
    full: bool = False,
    w: Array | None = None,
    cov: bool = False,
) -> Value:
    points = _series(call, x)
    rows, *columns = call.ranked(y.shape, 1, 2, what="`y`")
    call.equal(rows, points)
    if w is not None:
        call.equal(_series(call, w), points)
    floats = to_inexact(call, _common(call, x, y))
    coefficients = call.array((deg + 1, *columns), floats | promote_dtypes(call, floats, default_float(call)))
    if full:
        residuals = coefficients.like((fresh(),) if call.library == "numpy" else tuple(columns) or (1,))
        singular_values = coefficients.like((sizes.minimum(points, deg + 1),))
        rank, cutoff = call.array((), dtypes.INT), call.array((), FLOAT)
        return Tuple((coefficients, residuals, rank, singular_values, cutoff))
    return Tuple((coefficients, coefficients.like((deg + 1, deg + 1, *columns)))) if cov else coefficients


@op(under(NUMPY, "vander"), "torch.vander")
def vander(call: Call, x: Array, N: Value | None = None, increasing: object = False) -> Array:
    rows = _series(call, x)
    dtype = {"numpy": promote_dtypes(call, DType(x.dtype.names), dtypes.INT64), "torch": accumulated(call, x.dtype)}
    return call.array(
        (rows, rows if N is None else length(call, N)), dtype.get(call.library or "", concrete(call, x.dtype))
    )


@op(under(NUMPY, "bartlett blackman hamming hanning kaiser"))
def window(call: Call, M: Size, beta: object = None) -> Array:
    return call.array((call.not_below_zero(M),), default_float(call))


@op(
    "torch.{bartlett,blackman,hamming,hann,kaiser}_window",
    under("torch.signal.windows", "bartlett blackman cosine exponential gaussian general_cosine general_hamming"),
    under("torch.signal.windows", "hamming hann kaiser nuttall"),
)
def torch_window(
    call: Call, window_length: Value, *others: object, dtype: DType | None = None, **options: object
) -> Array:
    return call.array((length(call, window_length),), dtype or default_float(call))


def _series(call: Call, array: Array) -> Size:
    return call.ranked(array.shape, 1)[0]


def _terms(call: Call, array: Array) -> Size:
    """As `_series`, where a number will do too."""
    return 1 if array.shape == () else _series(call, array)


def _common(call: Call, *arrays: Array) -> DType:
    """These functions make arrays of their operands first, so Python numbers in them do not yield."""
    return promote_dtypes(call, *(DType(concrete(call, array.dtype).names) for array in arrays))


def _computed(call: Call, *arrays: Array) -> DType:
    common = _common(call, *arrays) | promote(call, *arrays)
    return to_inexact(call, common) if call.library == "jax" else common
