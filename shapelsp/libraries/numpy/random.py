"""NumPy's random numbers: the functions of `numpy.random`, `RandomState` and `Generator`."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_dtype, to_int
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import GENERICS, op
from shapelsp.infer.values import Arguments, Array, Int, Item, Native, Number, Unknown, Value, exact, is_none
from shapelsp.libraries.arrays.creation import length, requested
from shapelsp.libraries.arrays.outputs import check_axis
from shapelsp.libraries.arrays.prefixes import under
from shapelsp.libraries.arrays.promotion import concrete
from shapelsp.shapes.dtypes import ANY, FLOAT64, INT64
from shapelsp.shapes.shape import Shape
from shapelsp.shapes.sizes import Symbol

_LEGACY, _GENERATOR = "numpy.random.RandomState", "numpy.random.Generator"
_OLD = f"{{numpy.random,{_LEGACY}}}"
_EVERY = f"{{numpy.random,{_LEGACY},{_GENERATOR}}}"
# The parameters that come before `size`, and broadcast against it.
_FLOATS = {
    **dict.fromkeys(("random", "standard_normal", "standard_cauchy", "standard_exponential"), ""),
    **dict.fromkeys(("normal", "gumbel", "laplace", "logistic"), "loc scale"),
    **dict.fromkeys(("exponential", "rayleigh"), "scale"),
    **dict.fromkeys(("chisquare", "standard_t"), "df"),
    **dict.fromkeys(("pareto", "power", "weibull"), "a"),
    **{"uniform": "low high", "beta": "a b", "gamma": "shape scale", "standard_gamma": "shape", "f": "dfnum dfden"},
    **{"lognormal": "mean sigma", "vonmises": "mu kappa", "wald": "mean scale", "triangular": "left mode right"},
    **{"noncentral_chisquare": "df nonc", "noncentral_f": "dfnum dfden nonc"},
}
_INTEGERS = {
    **{"binomial": "n p", "negative_binomial": "n p", "poisson": "lam", "geometric": "p", "logseries": "p"},
    **{"zipf": "a", "hypergeometric": "ngood nbad nsample"},
}
_PARAMETERS = _FLOATS | _INTEGERS | {"randint": "low high", "integers": "low high"}


class RandomSource(Native):
    def __init__(self, family: str) -> None:
        self.family = family


@op("numpy.random.default_rng", _GENERATOR, _LEGACY)
def source(call: Call, seed: object = None) -> Value:
    return RandomSource(_LEGACY if call.name == _LEGACY else _GENERATOR)


GENERICS[_GENERATOR] = lambda call, origin: RandomSource(_GENERATOR)
GENERICS[_LEGACY] = lambda call, origin: RandomSource(_LEGACY)


@op(
    under(_EVERY, " ".join(_FLOATS | _INTEGERS)),
    under(_OLD, "randint random_sample"),
    "numpy.random.{ranf,sample}",
    f"{_GENERATOR}.integers",
)
def draw(call: Call, arguments: Arguments) -> Value:
    names = _PARAMETERS.get(call.short_name, "").split()
    given = _bound(call, arguments, *names, "size", "dtype")
    integral = call.short_name in (*_INTEGERS, "randint", "integers")
    dtype = to_dtype(call, given["dtype"]) if "dtype" in given else INT64 if integral else FLOAT64
    if "size" in given:
        shape = requested(call, (given["size"],))
        known = [given[name] for name in names if name in given and not isinstance(given[name], Unknown)]
        call.broadcast_to(call.broadcast(*(to_array(call, each).shape for each in known)), shape)
        return call.array(shape, dtype)
    if "out" in given:
        return given["out"]
    shape = call.broadcast(*(to_array(call, given[name]).shape for name in names if name in given))
    return call.array(shape, dtype) if shape else Int(Symbol()) if integral else Number()


@op(under(_OLD, "rand randn"))
def draw_by_sizes(call: Call, *given: Item) -> Value:
    axes = given[call.name.startswith(_LEGACY) :]
    return call.array(requested(call, axes), FLOAT64) if axes else Number()


@op(under(_EVERY, "choice"))
def choice(call: Call, arguments: Arguments) -> Value:
    given = _bound(call, arguments, "a", "size", "replace", "p", "axis")
    drawn = _size(call, given)
    if "a" not in given:
        raise NotUnderstood
    if isinstance(given["a"], Unknown) and not call.name.startswith(_GENERATOR):  # a count or a vector
        return call.array(drawn, ANY) if drawn else call.unknown(given["a"].cause)
    pool = _population(call, given["a"])
    if not call.name.startswith(_GENERATOR):
        pool = pool.like(call.ranked(pool.shape, 1))
    axis = to_int(call, given["axis"]) if "axis" in given else 0
    shape = call.expose(pool.shape, axis)
    at = call.axis(shape, axis)
    if "p" in given and not isinstance(given["p"], Unknown):
        call.same_shape(to_array(call, given["p"]).shape, shape[at : at + 1])
    return pool.like((*shape[:at], *drawn, *shape[at + 1 :]))


@op(under(_EVERY, "permutation"), f"{_GENERATOR}.permuted")
def permutation(call: Call, arguments: Arguments) -> Array:
    given = _bound(call, arguments, "x", "axis")
    if "x" not in given:
        raise NotUnderstood
    pool = _population(call, given["x"])
    check_axis(call, pool.shape, given.get("axis"))
    return pool


@op(under(_EVERY, "multivariate_normal"))
def multivariate_normal(call: Call, arguments: Arguments) -> Array:
    given = _bound(call, arguments, "mean", "cov", "size")
    (size,) = call.ranked(_operand(call, given, "mean").shape, 1, what="its mean")
    call.same_shape(_operand(call, given, "cov").shape, (size, size))
    return call.array((*_size(call, given), size), FLOAT64)


@op(under(_EVERY, "dirichlet"))
def dirichlet(call: Call, arguments: Arguments) -> Array:
    given = _bound(call, arguments, "alpha", "size")
    return call.array((*_size(call, given), *call.ranked(_operand(call, given, "alpha").shape, 1)), FLOAT64)


@op(under(_EVERY, "multinomial"))
def multinomial(call: Call, arguments: Arguments) -> Array:
    given = _bound(call, arguments, "n", "pvals", "size")
    batch, outcomes = call.trailing(_operand(call, given, "pvals").shape, 1)
    drawn = _size(call, given) if "size" in given else call.broadcast(batch, _operand(call, given, "n").shape)
    return call.array((*drawn, *outcomes), INT64)


def _bound(call: Call, arguments: Arguments, *names: str) -> dict[str, Value]:
    """The arguments that are not None, by name, so that one rule serves a function and its methods."""
    positional = exact(arguments.positional)
    if positional is None or arguments.open_named:
        raise NotUnderstood
    given = dict(zip(names, positional[call.name.startswith((_LEGACY, _GENERATOR)) :])) | arguments.named
    return {name: value for name, each in given.items() if not is_none(value := call.narrow(each))}


def _operand(call: Call, given: dict[str, Value], name: str) -> Array:
    if name not in given:
        raise NotUnderstood
    return to_array(call, given[name])


def _size(call: Call, given: dict[str, Value]) -> Shape:
    return requested(call, (given["size"],)) if "size" in given else ()


def _population(call: Call, value: Value) -> Array:
    """An integer stands for its range."""
    if call.is_number(value) or (isinstance(value, Array) and value.shape == ()):
        return call.array((length(call, value),), INT64)
    array = to_array(call, value)
    return call.array(array.shape, concrete(call, array.dtype))
