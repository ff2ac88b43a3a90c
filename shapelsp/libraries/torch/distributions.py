"""`torch.distributions`: each has a batch shape and an event shape."""

from __future__ import annotations

from dataclasses import dataclass, replace

from shapelsp.infer.operations.coercion import NotUnderstood, to_array
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import Arguments, Array, Native, Value, exact, is_none, shape_value
from shapelsp.libraries.torch.layers import last_axes
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import FLOAT, DType
from shapelsp.shapes.shape import Shape

_PACKAGE = "torch.distributions"
_BASE = f"{_PACKAGE}.Distribution"


@dataclass(eq=False)
class Distribution(Native):
    batch: Shape
    event: Shape
    parameters: dict[str, Value]
    dtype: DType = FLOAT  # of a sample
    family: str = _BASE

    def attribute(self, call: Call, name: str) -> Value | None:
        if name in ("batch_shape", "event_shape"):
            return shape_value(self.batch if name == "batch_shape" else self.event)
        if name in ("mean", "mode", "variance", "stddev"):
            return Array((*self.batch, *self.event), self.dtype if name == "mode" else FLOAT, "torch")
        return self.parameters.get(name)


def _distribution(value: Value) -> Distribution:
    if not isinstance(value, Distribution):
        raise NotUnderstood(Why.LIBRARY("a distribution is not known"))
    return value


def _given(call: Call, arguments: Arguments, names: list[str]) -> dict[str, Array]:
    if arguments.open_named or (positional := exact(arguments.positional)) is None:
        raise NotUnderstood
    passed = {key: call.narrow(each) for key, each in (dict(zip(names, positional)) | arguments.named).items()}
    return {name: to_array(call, passed[name]) for name in names if name in passed and not is_none(passed[name])}


def _floats(shape: Shape, *names: str) -> dict[str, Value]:
    return {name: Array(shape, FLOAT, "torch") for name in names}


def _name(name: str, module: str) -> str:
    alias(f"{_PACKAGE}.{module}.{name}", f"{_PACKAGE}.{name}")
    return f"{_PACKAGE}.{name}"


def _of_scalars(name: str, module: str, parameters: str) -> None:
    @op(_name(name, module))
    def construct(call: Call, arguments: Arguments) -> Value:
        batch = call.broadcast(*(each.shape for each in _given(call, arguments, parameters.split()).values()))
        return Distribution(batch, (), _floats(batch, *parameters.split()))


def _of_categories(name: str, module: str, parameters: str) -> None:
    @op(_name(name, module))
    def construct(call: Call, arguments: Arguments) -> Value:
        given = _given(call, arguments, parameters.split())
        names = [each for each in parameters.split() if each in ("probs", "logits", "concentration")]
        batch, classes = last_axes(call, call.broadcast(*(given[each].shape for each in names if each in given)), 1)
        held = _floats((*batch, *classes), *names)
        return (
            Distribution(batch, (), held, dtypes.INT64) if name == "Categorical" else Distribution(batch, classes, held)
        )


for _spelling in ("Normal normal", "LogNormal log_normal", "Laplace laplace", "Cauchy cauchy", "Gumbel gumbel"):
    _of_scalars(_spelling.split()[0], _spelling.split()[1], "loc scale")
_of_scalars("Uniform", "uniform", "low high")
_of_scalars("Beta", "beta", "concentration1 concentration0")
_of_scalars("Gamma", "gamma", "concentration rate")
_of_scalars("StudentT", "studentT", "df loc scale")
_of_scalars("VonMises", "von_mises", "loc concentration")
_of_scalars("HalfNormal", "half_normal", "scale")
_of_scalars("Exponential", "exponential", "rate")
_of_scalars("Poisson", "poisson", "rate")
_of_scalars("Bernoulli", "bernoulli", "probs logits")
_of_scalars("Geometric", "geometric", "probs logits")
_of_scalars("Binomial", "binomial", "total_count probs logits")
_of_scalars("NegativeBinomial", "negative_binomial", "total_count probs logits")
_of_categories("Categorical", "categorical", "probs logits")
_of_categories("OneHotCategorical", "one_hot_categorical", "probs logits")
_of_categories("Multinomial", "multinomial", "total_count probs logits")
_of_categories("RelaxedOneHotCategorical", "relaxed_categorical", "temperature probs logits")
_of_categories("Dirichlet", "dirichlet", "concentration")
alias(f"{_PACKAGE}.distribution.Distribution", _BASE)


@op(_name("MultivariateNormal", "multivariate_normal"))
def multivariate_normal(call: Call, arguments: Arguments) -> Value:
    matrices = ["covariance_matrix", "precision_matrix", "scale_tril"]
    given = _given(call, arguments, ["loc", *matrices])
    if len(given) != 2 or "loc" not in given:
        raise NotUnderstood
    loc, matrix = given.values()
    (outer, event), (matrix_outer, square) = last_axes(call, loc.shape, 1), last_axes(call, matrix.shape, 2)
    call.same_shape(square, event * 2)
    batch = call.broadcast(outer, matrix_outer)
    return Distribution(batch, event, _floats((*batch, *event), "loc") | _floats((*batch, *event * 2), *matrices))


@op(_name("Independent", "independent"))
def independent(
    call: Call, base_distribution: Value, reinterpreted_batch_ndims: int, validate_args: object = None
) -> Value:
    base = _distribution(base_distribution)
    batch, moved = last_axes(call, base.batch, reinterpreted_batch_ndims, "its batch shape")
    return Distribution(batch, (*moved, *base.event), {"base_dist": base}, base.dtype)


@op(_name("MixtureSameFamily", "mixture_same_family"))
def mixture(call: Call, mixture_distribution: Value, component_distribution: Value, validate_args: object = 0) -> Value:
    components, weights = _distribution(component_distribution), _distribution(mixture_distribution).parameters
    batch, count = last_axes(call, components.batch, 1, "the batch shape of its components")
    if isinstance(logits := weights.get("logits"), Array):
        call.same_shape(last_axes(call, logits.shape, 1)[1], count)
    held = {"mixture_distribution": mixture_distribution, "component_distribution": components}
    return replace(components, batch=batch, parameters=held)


@op(f"{_BASE}.{{sample,rsample}}")
def sample(call: Call, self: Value, sample_shape: Shape = ()) -> Array:
    known = _distribution(self)
    return call.array((*sample_shape, *known.batch, *known.event), known.dtype)


@op(f"{_BASE}.{{log_prob,cdf,icdf}}")
def log_prob(call: Call, self: Value, value: Array) -> Array:
    known = _distribution(self)
    outer, event = last_axes(call, value.shape, len(known.event), "its value")
    call.same_shape(event, known.event)
    return call.array(call.broadcast(outer, known.batch), FLOAT)


@op(f"{_BASE}.{{entropy,perplexity}}")
def entropy(call: Call, self: Value) -> Array:
    return call.array(_distribution(self).batch, FLOAT)


@op(f"{_BASE}.expand")
def expand(call: Call, self: Value, batch_shape: Shape) -> Value:
    known = _distribution(self)
    return replace(known, batch=call.broadcast_to(known.batch, batch_shape), parameters={})


@op(_name("kl_divergence", "kl"))
def kl_divergence(call: Call, p: Value, q: Value) -> Array:
    return call.array(call.broadcast(_distribution(p).batch, _distribution(q).batch), FLOAT)
