"""`flax.linen.Module`: a dataclass whose `setup` adds attributes, and whose layers infer their input sizes."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_shape
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import RECORD_BASES, alias, op
from shapelsp.infer.values import (
    FALSE,
    NONE,
    Arguments,
    Array,
    Const,
    Instance,
    Item,
    Items,
    List,
    Partial,
    Tuple,
    Unknown,
    Value,
    element_of,
    is_none,
)
from shapelsp.libraries.jax.random import any_key
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape
from shapelsp.shapes.sizes import Kind, Symbol

MODULE = "flax.linen.Module"
_BINDING = "the variables that linen modules are bound to"
_VARIABLES = Why.FLAX_VARIABLES("the variables of a linen module are not followed")
_RUN_OPTIONS = ("rngs", "method", "mutable", "capture_intermediates")

RECORD_BASES.add(MODULE)
alias("flax.linen.module.Module", MODULE)
alias("flax.linen.module.compact", "flax.linen.compact")


class Inferred:
    """The input sizes of a layer: those of its first call, for as long as it keeps the same variables."""

    def __init__(self) -> None:
        self.witness = Symbol()  # it comes to vary if the layer stands for many, made in a loop

    def __call__(self, call: Call, sizes: Shape) -> None:
        key = (self, call.marks.get(_BINDING))
        if key not in call.marks:
            call.mark(key, sizes)
        elif self.witness.kind is not Kind.VARYING:
            call.help = "a layer keeps the input size of its first call"
            call.same_shape(sizes, call.marks[key])


@op(f"{MODULE}.__post_init__")
def set_up(call: Call, self: Value) -> None:
    if isinstance(self, Instance) and (setup := call.method(self, "setup")):
        call.invoke(setup)


@op(
    "flax.linen.{compact,nowrap,remat,checkpoint,with_logical_partitioning,with_logical_constraint}",
    "flax.{linen,nnx}.with_partitioning",
)
def unchanged(call: Call, fun: Value, *others: object, **options: object) -> Value:
    return fun


@op(f"{MODULE}.param")
def param(call: Call, self: object, name: object, init_fn: Value, *given: Item, **named: Value) -> Value:
    named.pop("unbox", None)
    result = call.invoke(init_fn, any_key(), *given, **named)
    first = call.narrow(element_of(given[0])) if given else None
    if isinstance(result, Unknown) and isinstance(first, Tuple):
        call.assume("an initializer returns the shape that it is passed")
        return call.array(to_shape(call, first), dtypes.ANY)
    return result


@op(f"{MODULE}.make_rng")
def make_rng(call: Call, self: object, name: object = None) -> Array:
    return any_key()


@op(f"{MODULE}.bind")
def bind(call: Call, self: Value, *variables: Item, **options: object) -> Value:
    call.mark(_BINDING, _binding(variables))
    return self


def _binding(given: Items) -> object:
    """Variables straight from `init` have the sizes that it inferred. Of any others nothing is known."""
    return (
        given[0] if given and isinstance(given[0], Unknown) and given[0].cause.why is Why.FLAX_VARIABLES else object()
    )


@op(f"{MODULE}.{{apply,init,init_with_output}}")
def run(call: Call, arguments: Arguments) -> Value:
    named = arguments.named
    if not arguments.positional or not isinstance(self := arguments.positional[0], Value):
        raise NotUnderstood
    rest = arguments.positional[2:]
    inner = {key: value for key, value in named.items() if key not in (*_RUN_OPTIONS, "variables")}
    method = call.narrow(named.get("method", NONE))
    if is_none(method):
        target = self
    elif isinstance(method, Const):
        target = call.attribute(self, str(method.value))
    else:  # a function, or a method that is bound already
        target, rest = method, rest if isinstance(method, Partial) and method.positional else (self, *rest)
    mutable = call.narrow(named.get("mutable", FALSE))
    captures = call.decide(call.truth(named.get("capture_intermediates", FALSE)))
    outer = call.marks.get(_BINDING)
    variables = call.unknown(_VARIABLES)
    call.mark(_BINDING, _binding(arguments.positional[1:2]) if call.short_name == "apply" else variables)
    result = call.invoke_with(target, Arguments(rest, inner, arguments.open_named))
    call.mark(_BINDING, outer)
    if call.short_name == "init":
        return variables
    if call.short_name == "init_with_output" or captures or isinstance(mutable, Tuple | List):
        return Tuple((result, variables))
    if isinstance(mutable, Const) and not arguments.open_named:
        return result if mutable.value is False else Tuple((result, variables))
    return call.unknown(Why.ARGUMENTS("it is not known whether `apply` also returns variables"))
