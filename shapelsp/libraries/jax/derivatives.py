"""`grad`, Jacobians, and products with them."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, site
from shapelsp.infer.values import NONE, Arguments, Array, Item, List, Native, Tuple, Unknown, Value, exact
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.libraries.jax.control_flow import pair_of
from shapelsp.libraries.jax.traces import Key, TraceMode
from shapelsp.libraries.jax.transformed import Transformed, wrap
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import fixed_rank

alias("jax.jacobian", "jax.jacrev")
_NO_PAIR = "with `has_aux=True` the function must return a pair"


class _Derivative(Transformed):
    mode = TraceMode.DIFFERENTIATED

    def differentiate(self, call: Call, arguments: Arguments) -> tuple[Value, Value | None, Value]:
        """The function's result, its auxiliary result, and a tree shaped like what it is differentiated by."""
        chosen = self.constants(call, "argnums")
        numbers = (0,) if chosen == () else chosen or ()
        count, has_aux = len(arguments.positional), self.flag(call, "has_aux")
        positions = [at % count for at in numbers if isinstance(at, int) and -count <= at < count]
        # Within `vmap` alone, what is differentiated but not mapped still has one value.
        outer = traces.abstract_trace(call)
        marks = outer is None or outer.opening.mode is not TraceMode.BATCHED

        def passed(key: Key, value: Value) -> Value:
            return self.traced(call, key, value) if marks and key in positions else value

        result = call.narrowed(traces.run(call, self.opening, self.function, arguments, passed))
        output, aux = pair_of(call, result, _NO_PAIR) if has_aux else (result, None)
        given = exact(arguments.positional[: max(positions, default=0) + 1])
        if given is None or not positions or len(positions) != len(numbers) or self.name.startswith("flax."):
            inputs: Value = call.unknown(Why.PYTREE("what is differentiated is not known"))
        else:
            trees = tuple(tangents(call, given[at], arguments, filtered=self.filtered) for at in positions)
            inputs = Tuple(trees) if isinstance(self.option("argnums"), Tuple | List) else trees[0]
        return (
            traces.results(call, output, arguments),
            aux and traces.results(call, aux, arguments, arrays_only=True),
            inputs,
        )


class Gradient(_Derivative):
    def run(self, call: Call, arguments: Arguments) -> Value:
        output, aux, gradient = self.differentiate(call, arguments)
        if isinstance(output, Array) and fixed_rank(shape := call.facts.settle_shape(output.shape)):
            call.help = "reduce it first, with `.sum()` or `.mean()`"
            call.fail(f"`{call.short_name}` needs a function that gives a scalar, but it gives `[{call.spell(shape)}]`")
        if isinstance(output, Tuple):
            call.help = "pass `has_aux=True` to keep the rest" if aux is None else None
            call.fail(f"`{call.short_name}` needs a function that gives a scalar, but it gives a tuple")
        traced = traces.is_tracer(output)
        value: Value = Array((), getattr(output, "dtype", dtypes.INEXACT), call.library or "other", traced)
        value = value if aux is None else Tuple((value, aux))
        if "value" in call.short_name:
            return Tuple((gradient, value) if call.short_name == "grad_and_value" else (value, gradient))
        return gradient if aux is None else Tuple((gradient, aux))


class Jacobian(_Derivative):
    def run(self, call: Call, arguments: Arguments) -> Value:
        result, aux, inputs = self.differentiate(call, arguments)

        def by_inputs(output: Value) -> Value:
            def block(by: Value) -> Value:
                if isinstance(output, Array) and isinstance(by, Array):
                    return output.like((*output.shape, *by.shape), output.dtype | by.dtype)
                return pytrees.another(by if isinstance(output, Array) else output)

            return pytrees.map_leaves(call, block, inputs) if isinstance(output, Array) else pytrees.another(output)

        for _ in range(2 if "hessian" in call.short_name else 1):
            result = pytrees.map_leaves(call, by_inputs, result)
        return result if aux is None else Tuple((result, aux))


class _LinearMap(Native):
    def __init__(self, name: str, takes: Value, gives: Value) -> None:
        self.name, self.takes, self.gives = name, takes, gives

    def call(self, call: Call, arguments: Arguments) -> Value:
        return call.apply(self.name, self.run, arguments)

    def run(self, call: Call, arguments: Arguments) -> Value:
        require_shapes(call, self.takes, Tuple(arguments.positional), f"the function that `{call.short_name}` gives")
        return self.gives


@site("jax.{grad,value_and_grad}", "equinox.filter_{grad,value_and_grad}", "flax.nnx.{grad,value_and_grad}")
def grad(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, Gradient, "argnums", "has_aux")


@site("jax.{jacfwd,jacrev,hessian}", "equinox.filter_{jacfwd,jacrev,hessian}")
def jacobian(call: Call, arguments: Arguments) -> Value:
    return wrap(call, arguments, Jacobian, *(["argnums"] if call.name.startswith(("jax", "torch")) else []), "has_aux")


@site("jax.jvp", "equinox.filter_jvp")
def jvp(call: Call, fun: Value, primals: Value, tangents: Value, has_aux: bool = False, **options: object) -> Value:
    given = Arguments(call.items(primals))
    if call.short_name == "jvp":
        require_shapes(call, Tuple(given.positional), Tuple(call.items(tangents)), "a tangent of `jvp`")
    output, *aux = _linearised(call, fun, given, has_aux)
    return Tuple((output, _like(call, output, given), *aux))


@site("jax.{vjp,linearize}", "equinox.filter_vjp")
def vjp(call: Call, fun: Value, *primals: Item, has_aux: bool = False, **options: object) -> Value:
    given = Arguments(primals)
    output, *aux = _linearised(call, fun, given, has_aux)
    inputs, outputs = _like(call, Tuple(primals), given), _like(call, output, given)
    forwards = call.short_name == "linearize"
    linear = _LinearMap(call.name, inputs, outputs) if forwards else _LinearMap(call.name, Tuple((outputs,)), inputs)
    return Tuple((output, linear, *aux))


def tangents(call: Call, tree: Value, given: Arguments, *, filtered: bool) -> Value:
    """Equinox gives None for whatever is not a float array."""

    def leaf(value: Value) -> Value:
        if isinstance(value, Array):
            return NONE if filtered and value.dtype.outside(dtypes.INEXACT) else value.like()
        if isinstance(value, Native) or not (filtered or isinstance(value, Unknown)):
            return value
        return pytrees.another(value)

    return traces.results(call, pytrees.map_leaves(call, leaf, tree), given, arrays_only=filtered)


def _like(call: Call, tree: Value, given: Arguments) -> Value:
    return tangents(call, tree, given, filtered=call.name.startswith("equinox."))


def _linearised(call: Call, function: Value, given: Arguments, has_aux: bool) -> tuple[Value, ...]:
    filtered = call.name.startswith("equinox.")
    start = traces.opening(call, TraceMode.DIFFERENTIATED)
    result = traces.run(
        call, start, function, given, lambda _, value: traces.tracers(call, value, arrays_only=filtered)
    )
    result = traces.results(call, result, given, arrays_only=filtered)
    return pair_of(call, result, _NO_PAIR) if has_aux else (result,)


def require_shapes(call: Call, expected: Value, actual: Value, subject: str) -> None:
    """Dtypes and structure are let be: an integer's tangent has a dtype of its own, and Equinox's may be None."""

    def leaf(wanted: Value, given: Value) -> Value:
        if isinstance(wanted, Array) and isinstance(given, Array) and len(call.forks) == forks:
            call.subject = subject
            call.same_shape(given.shape, wanted.shape)
        return wanted

    forks = len(call.forks)
    pytrees.map_leaves(call, leaf, expected, actual)
