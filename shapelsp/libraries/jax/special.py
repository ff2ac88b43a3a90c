"""`jax.scipy.special`, `jax.scipy.stats`, and the segment reductions of `jax.ops`."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Int, Tuple, Value
from shapelsp.libraries.arrays.outputs import reduced
from shapelsp.libraries.arrays.positions import check_axes
from shapelsp.libraries.arrays.promotion import default_int, promote, to_complex, to_inexact
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import element_count, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, fresh

_DENSITY, _MASS, _TAILS = "pdf,logpdf", "pmf,logpmf", "cdf,logcdf,sf,logsf"
_DISTRIBUTIONS = {
    "bernoulli": f"{_MASS},cdf,ppf",
    "betabinom,binom,geom,nbinom": _MASS,
    "poisson": f"{_MASS},cdf,entropy",
    "beta,chi2,gamma,truncnorm": f"{_DENSITY},{_TAILS}",
    "expon,gumbel_l,gumbel_r,pareto": f"{_DENSITY},{_TAILS},ppf",
    "cauchy,norm": f"{_DENSITY},{_TAILS},ppf,isf",
    "gennorm,laplace": f"{_DENSITY},cdf",
    "logistic": f"{_DENSITY},cdf,sf,ppf,isf",
    "uniform": f"{_DENSITY},cdf,ppf",
    "t,vonmises,wrapcauchy": _DENSITY,
}
_FIRST = Int(0)


@op(
    "jax.scipy.special.{beta,betainc,betaln,boxcox,boxcox1p,comb,dawsn,digamma,entr,erf,erfc,erfcx,erfinv,exp1,expi}",
    "jax.scipy.special.{expit,expn,factorial,gamma,gammainc,gammaincc,gammaln,gammasgn,hyp1f1,hyp2f1,i0,i0e,i1,i1e}",
    "jax.scipy.special.{kl_div,log_ndtr,loggamma,logit,multigammaln,ndtr,ndtri,owens_t,poch,polygamma,rel_entr}",
    "jax.scipy.special.{spence,xlog1py,xlogy,zeta}",
    *(f"jax.scipy.stats.{{{families}}}.{{{functions}}}" for families, functions in _DISTRIBUTIONS.items()),
)
def elementwise(call: Call, *operands: Array, **named: Array | None) -> Array:
    arrays = [*operands, *(each for each in named.values() if each is not None)]
    if not arrays:
        raise NotUnderstood
    return call.array(call.broadcast(*(each.shape for each in arrays)), to_inexact(call, promote(call, *arrays)))


@op("jax.scipy.special.{fresnel,sici}")
def two_integrals(call: Call, x: Array) -> tuple[Array, Array]:
    return elementwise(call, x), elementwise(call, x)


@op("jax.scipy.special.wofz")
def faddeeva(call: Call, z: Array) -> Array:
    return z.like(dtype=to_complex(call, z.dtype))


@op("jax.scipy.special.sph_harm_y")
def spherical_harmonic(call: Call, n: Array, m: Array, theta: Array, phi: Array, **options: object) -> Array:
    return call.array(call.broadcast(n.shape, m.shape, theta.shape, phi.shape), dtypes.COMPLEX)


@op("jax.scipy.special.bernoulli")
def bernoulli_numbers(call: Call, n: Size) -> Array:
    return call.array((n + 1,), dtypes.FLOAT)


@op("jax.scipy.special.bessel_jn")
def bessel_orders(call: Call, z: Array, *, v: Size, n_iter: object = None) -> Array:
    return call.array((v + 1, *z.shape), to_inexact(call, z.dtype))


@op("jax.{nn,scipy.special}.logsumexp")
def logsumexp(
    call: Call,
    a: Array,
    axis: Value | None = None,
    b: Array | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: Array | None = None,
) -> object:
    terms = elementwise(call, a, b=b)
    if where is not None:
        call.broadcast(terms.shape, where.shape)
    result = terms.like(reduced(call, terms.shape, axis, keepdims))
    return (result, result.like()) if return_sign else result


@op("jax.nn.logmeanexp")
def logmeanexp(call: Call, x: Array, axis: Value | None = None, where: object = None, keepdims: bool = False) -> Array:
    return call.array(reduced(call, x.shape, axis, keepdims), to_inexact(call, x.dtype))


@op("jax.scipy.stats.multivariate_normal.{pdf,logpdf}")
def multivariate_normal(call: Call, x: Array, mean: Array, cov: Array) -> Array:
    if mean.shape == ():
        return elementwise(call, x, mean, cov)
    if not fixed_rank(mean.shape) and not (is_ranked(cov.shape) and cov.shape):
        raise call.inside(mean.shape)
    size = call.size(mean.shape, -1)
    points = elementwise(call, x, mean.like(call.expose(mean.shape, -1)))
    batch, _ = call.trailing(points.shape, 1)
    if cov.shape == () or not fixed_rank(cov.shape):
        return points.like(call.broadcast(batch, cov.shape and call.lost_shape()))
    cov_batch, square = call.trailing(cov.shape, 2, "`cov`")
    call.same_shape(square, (size, size))
    return points.like(call.broadcast(batch, cov_batch))


@op("jax.scipy.stats.dirichlet.{pdf,logpdf}")
def dirichlet(call: Call, x: Array, alpha: Array) -> Array:
    (classes,) = call.ranked(alpha.shape, 1, what="`alpha`")
    missing = call.resolve(classes - call.size(x.shape, 0))
    if isinstance(missing, int) and missing not in (0, 1):
        call.fail(f"`{call.short_name}` needs a row of `x` for each entry of `alpha`, or for all but the last")
    return call.array(reduced(call, x.shape, _FIRST), to_inexact(call, x.dtype))


@op("jax.scipy.stats.multinomial.{pmf,logpmf}")
def multinomial(call: Call, x: Array, n: Array, p: Array) -> Array:
    batch, _ = call.trailing(call.broadcast(x.shape, p.shape), 1)
    return call.array(call.broadcast(batch, n.shape), dtypes.FLOAT)


@op("jax.scipy.stats.sem")
def standard_error(
    call: Call, a: Array, axis: Value = _FIRST, ddof: object = 1, nan_policy: object = None, *, keepdims: bool = False
) -> Array:
    return call.array(reduced(call, a.shape, axis, keepdims), to_inexact(call, a.dtype))


@op("jax.scipy.stats.mode")
def mode(call: Call, a: Array, axis: Value = _FIRST, nan_policy: object = None, keepdims: bool = False) -> Value:
    shape = reduced(call, a.shape, axis, keepdims)
    return Tuple((a.like(shape), call.array(shape, default_int(call))), ("mode", "count"))


@op("jax.scipy.stats.rankdata")
def rankdata(call: Call, a: Array, method: object = None, *, axis: Value | None = None, **options: object) -> Array:
    check_axes(call, a.shape, axis)
    return call.array((element_count(a.shape),) if axis is None else a.shape, dtypes.FLOAT)


@op("jax.scipy.cluster.vq.vq")
def nearest_code(call: Call, obs: Array, code_book: Array, check_finite: object = True) -> tuple[Array, Array]:
    points = call.ranked(obs.shape, 1, 2)
    call.broadcast(points[1:], call.ranked(code_book.shape, len(points))[1:])
    return call.array(points[:1], default_int(call)), call.array(points[:1], to_inexact(call, obs.dtype))


@op("jax.ops.segment_{sum,prod,max,min}")
def segments(
    call: Call, data: Array, segment_ids: Array, num_segments: Size | None = None, *others: object, **options: object
) -> Array:
    call.require_dtype(segment_ids, dtypes.INTEGER, "the segment ids")
    count = fresh() if num_segments is None else num_segments
    rank = len(segment_ids.shape) if is_ranked(segment_ids.shape) else 1  # they are nearly always a vector
    if data.shape == ():
        return data.like((count,))
    shape = call.expose(data.shape, rank - 1) if rank else data.shape
    call.broadcast_to(shape[:rank], segment_ids.shape)
    return data.like((count, *shape[rank:]))
