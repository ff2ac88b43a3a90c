"""`jax.random`. A key is `Key[""]`, or in the older form `UInt32[2]`, and often it is not known which."""

from __future__ import annotations

from collections.abc import Callable

from shapelsp.infer.operations.coercion import NotUnderstood, coercion_for, to_array, to_shape, to_size
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import NONE, Array, Unknown, Value
from shapelsp.infer.values.keys import any_key
from shapelsp.libraries.arrays.promotion import default_float, default_int
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import KEY, UINT32, DType
from shapelsp.shapes.shape import Run, Shape, fixed_rank, is_ranked
from shapelsp.shapes.sizes import Size, fresh

_RAW_LENGTHS = (2, 4)


def single_key(call: Call, value: Value) -> Array:
    """A key that is not a batch of keys. Nothing is lost by not knowing it."""
    if not isinstance(value, Array):
        return any_key()
    shape, dtype = call.facts.settle_shape(value.shape), value.dtype
    if dtype.within(dtypes.INEXACT | dtypes.BOOL):
        call.fail(f"`{call.short_name}` needs a key first, not an array of {dtype}", kind=FaultKind.DTYPE)
    first = call.resolve(shape[0]) if shape and not isinstance(shape[0], Run) else None
    odd_length = isinstance(first, int) and first not in _RAW_LENGTHS
    if fixed_rank(shape) > (0 if dtype.within(KEY) else 1) or odd_length:
        call.help = "take one of them, or map over them with `jax.vmap`"
        call.fail(f"`{call.short_name}` needs a single key, but this is `{dtype}[{call.spell(shape)}]`")
    if dtype.within(KEY):
        return call.array((), KEY)
    return value.like(shape) if dtype.within(KEY | UINT32) and (is_ranked(shape) or len(shape) == 1) else any_key()


@op("jax.random.key")
def typed_key(call: Call, seed: object, *, impl: object = None, dtype: object = None) -> Array:
    return call.array((), KEY)


@op("jax.random.PRNGKey")
def raw_key(call: Call, seed: object, *, impl: object = None) -> Array:
    return call.array((2 if impl is None else fresh(),), UINT32)


@op("jax.random.split")
def split(call: Call, key: Value, num: Value | None = None) -> Array:
    one = single_key(call, key)
    # An unknown count is taken for a number: a shape of keys is rare, and is written as a tuple.
    counts = (2,) if num is None else _shape(call, num)
    return call.array((*counts, *one.shape), one.dtype)


@op("jax.random.fold_in")
def fold_in(call: Call, key: Value, data: object) -> Array:
    return single_key(call, key)


@op("jax.random.clone")
def clone(call: Call, key: Array) -> Array:
    return key.like()


@op("jax.random.key_data")
def key_data(call: Call, keys: Array) -> Array:
    if not keys.dtype.within(KEY) and not keys.dtype.within(UINT32):
        raise NotUnderstood(Why.ARGUMENTS("it is not known which form a key has"))
    return call.array((*keys.shape, fresh()) if keys.dtype.within(KEY) else keys.shape, UINT32)


@op("jax.random.wrap_key_data")
def wrap_key_data(call: Call, key_bits_array: Array, *, impl: object = None, dtype: object = None) -> Array:
    return call.array(call.trailing(key_bits_array.shape, 1)[0], KEY)


@op("jax.random.{normal,cauchy,exponential,laplace,logistic,maxwell,gumbel,rademacher,bits}")
def standard(call: Call, key: Value, shape: Shape = (), dtype: DType | None = None, mode: object = None) -> Array:
    return _sample(call, key, shape, dtype)


@op("jax.random.uniform")
def uniform(
    call: Call,
    key: Value,
    shape: Shape = (),
    dtype: DType | None = None,
    minval: Array | None = None,
    maxval: Array | None = None,
) -> Array:
    return _sample(call, key, shape, dtype, minval, maxval)


@op("jax.random.randint")
def randint(call: Call, key: Value, shape: Shape, minval: Array, maxval: Array, dtype: DType | None = None) -> Array:
    return _sample(call, key, shape, dtype, minval, maxval)


@op("jax.random.bernoulli")
def bernoulli(call: Call, key: Value, p: Array | None = None, shape: Shape | None = None, mode: object = None) -> Array:
    return _sample(call, key, shape, dtypes.BOOL, p)


def _with_parameters(*names: str) -> Callable[..., Array]:
    """The rule of a sampler that takes `key, *names, shape, dtype`."""

    def rule(call: Call, *positional: Value, **named: Value) -> Array:
        given = dict(zip(("key", *names, "shape", "dtype"), positional)) | named
        if "key" not in given:
            raise NotUnderstood
        shape = coercion_for("Shape | None")(call, given.get("shape", NONE))
        dtype = coercion_for("DType | None")(call, given.get("dtype", NONE))
        return _sample(call, given["key"], shape, dtype, *(to_array(call, given[n]) for n in names if n in given))

    return rule


for _samplers, _names in {
    "beta": "a b",
    "binomial": "n p",
    "chisquare,t": "df",
    "f": "dfnum dfden",
    "gamma,loggamma": "a",
    "geometric": "p",
    "lognormal": "sigma",
    "pareto": "b",
    "poisson": "lam",
    "rayleigh": "scale",
    "triangular": "left mode right",
    "truncated_normal": "lower upper",
    "wald": "mean",
}.items():
    op(f"jax.random.{{{_samplers}}}")(_with_parameters(*_names.split()))


@op("jax.random.generalized_normal")
def generalized_normal(call: Call, key: Value, p: Array, shape: Shape = (), dtype: DType | None = None) -> Array:
    return _sample(call, key, shape, dtype, p)


@op("jax.random.weibull_min")
def weibull_min(
    call: Call, key: Value, scale: Array, concentration: Array, shape: Shape = (), dtype: DType | None = None
) -> Array:
    return _sample(call, key, call.broadcast(shape, scale.shape, concentration.shape), dtype)


@op("jax.random.double_sided_maxwell")
def double_sided_maxwell(
    call: Call, key: Value, loc: Array, scale: Array, shape: Shape = (), dtype: DType | None = None
) -> Array:
    parameters = call.broadcast(loc.shape, scale.shape)
    return _sample(call, key, (*(shape or parameters), *parameters), dtype)


@op("jax.random.ball")
def ball(call: Call, key: Value, d: Size, p: object = 2, shape: Shape = (), dtype: DType | None = None) -> Array:
    return _sample(call, key, (*shape, d), dtype)


@op("jax.random.orthogonal")
def orthogonal(
    call: Call, key: Value, n: Size, shape: Shape = (), dtype: DType | None = None, m: Size | None = None
) -> Array:
    return _sample(call, key, (*shape, n, n if m is None else m), dtype)


@op("jax.random.dirichlet")
def dirichlet(call: Call, key: Value, alpha: Array, shape: Shape | None = None, dtype: DType | None = None) -> Array:
    batch, event = call.trailing(alpha.shape, 1, "`alpha`")
    return _sample(call, key, (*_batch(call, shape, batch), *event), dtype)


@op("jax.random.multivariate_normal")
def multivariate_normal(
    call: Call,
    key: Value,
    mean: Array,
    cov: Array,
    shape: Shape | None = None,
    dtype: DType | None = None,
    method: object = None,
) -> Array:
    mean_batch, (size,) = call.trailing(mean.shape, 1, "`mean`")
    cov_batch, square = call.trailing(cov.shape, 2, "`cov`")
    size = call.size(call.same_shape(square, (size, size)), 0)
    return _sample(call, key, (*_batch(call, shape, mean_batch, cov_batch), size), dtype)


@op("jax.random.multinomial")
def multinomial(
    call: Call,
    key: Value,
    n: Array,
    p: Array,
    *,
    shape: Shape | None = None,
    dtype: DType | None = None,
    unroll: object = 1,
) -> Array:
    return _sample(call, key, shape, dtype, p)


@op("jax.random.categorical")
def categorical(
    call: Call,
    key: Value,
    logits: Array,
    axis: int = -1,
    shape: Shape | None = None,
    replace: object = True,
    mode: object = None,
) -> Array:
    full = call.expose(logits.shape, axis)
    at = call.axis(full, axis)
    return _sample(call, key, _batch(call, shape, full[:at] + full[at + 1 :]), default_int(call))


@op("jax.random.choice")
def choice(
    call: Call,
    key: Value,
    a: Value,
    shape: Shape = (),
    replace: object = True,
    p: Array | None = None,
    axis: int = 0,
    mode: object = None,
) -> Array:
    single_key(call, key)
    pool = _population(call, a)
    full = call.expose(pool.shape, axis)
    at = call.axis(full, axis)
    if p is not None:
        call.same_shape(p.shape, (full[at],))
    return pool.like((*full[:at], *shape, *full[at + 1 :]))


@op("jax.random.permutation")
def permutation(call: Call, key: Value, x: Value, axis: object = 0, independent: object = False) -> Array:
    single_key(call, key)
    return _population(call, x)


def _population(call: Call, value: Value) -> Array:
    """An array, or a number `n` that stands for `arange(n)`."""
    if call.is_number(value) or (isinstance(value, Array) and value.shape == ()):
        return call.array((to_size(call, value),), default_int(call))
    array = to_array(call, value)
    if not fixed_rank(array.shape) and (not isinstance(value, Array) or not array.dtype.outside(dtypes.INTEGER)):
        raise call.inside(array.shape)
    return call.array(array.shape, array.dtype)


def _shape(call: Call, value: Value) -> Shape:
    return (value.size,) if isinstance(value, Unknown) else to_shape(call, value)


def _batch(call: Call, shape: Shape | None, *parameters: Shape) -> Shape:
    if shape is None:
        return call.broadcast(*parameters)
    for each in parameters:
        call.broadcast_to(each, shape)
    return shape


def _sample(call: Call, key: Value, shape: Shape | None, dtype: DType | None, *parameters: Array | None) -> Array:
    single_key(call, key)
    name = call.short_name
    if name in ("randint", "poisson", "geometric", "categorical"):
        allowed, default = dtypes.INTEGER, default_int(call)
    elif name == "bits":
        allowed, default = dtypes.UINT, dtypes.dtype("uint32", "uint64")
    elif name in ("rademacher", "bernoulli"):
        allowed, default = dtypes.ANY, default_int(call)
    else:
        allowed, default = dtypes.INEXACT if name in ("normal", "orthogonal") else dtypes.FLOAT, default_float(call)
    if dtype is not None and dtype.outside(allowed) and name in ("normal", "uniform", "randint", "truncated_normal"):
        call.fail(f"`{name}` cannot draw values of {dtype}", kind=FaultKind.DTYPE)
    drawn = default if dtype is None else dtype if dtype.outside(allowed) else dtype & allowed
    return call.array(_batch(call, shape, *(each.shape for each in parameters if each is not None)), drawn)
