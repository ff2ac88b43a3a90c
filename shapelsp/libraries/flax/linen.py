"""`flax.linen.Module`: a dataclass whose `setup` adds attributes, and whose layers infer their input sizes."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field

from shapelsp.infer.operations.coercion import NotUnderstood, to_shape
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import RECORD_BASES, alias, op
from shapelsp.infer.values import (
    FALSE,
    NONE,
    Arguments,
    Array,
    Const,
    Dict,
    Instance,
    Item,
    Items,
    List,
    Native,
    Partial,
    Tuple,
    Unknown,
    Value,
    element_of,
    is_none,
    key_of,
)
from shapelsp.infer.values.keys import any_key
from shapelsp.infer.values.nodes import Node
from shapelsp.libraries.jax import pytrees, traces
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape
from shapelsp.shapes.sizes import Kind, Symbol

MODULE = "flax.linen.Module"
_BINDING = "the variables that linen modules are bound to"
_VARIABLES = Why.FLAX_VARIABLES("the variables of a linen module are not followed")
_OPENED = "looked into"
_COLLECTIONS = ("params", "batch_stats", "cache")
_RUN_OPTIONS = ("rngs", "method", "mutable", "capture_intermediates")

RECORD_BASES.add(MODULE)
alias("flax.linen.module.Module", MODULE)
alias("flax.linen.module.compact", "flax.linen.compact")
alias("flax.linen.module.merge_param", "flax.linen.merge_param")
alias("flax.linen.{attention,combinators,linear,normalization,pooling,recurrent,stochastic}", "flax.linen")


class Variables(Node):
    """What `init` gives, and any collection in it. They remember the input sizes that its layers saw."""

    def __init__(self, call: Call) -> None:
        super().__init__("flax.core.FrozenDict", {"<leaves>": call.unknown(_VARIABLES)}, {"<origin>": Native()})

    def item(self, call: Call, key: Value) -> Value:
        if key_of(key) in _COLLECTIONS:
            return self
        call.mark((self.static["<origin>"], _OPENED))  # a weight may be replaced by one of another size
        return pytrees.another(self.children["<leaves>"])


@dataclass(eq=False)
class _Run:
    """One `init` or `apply`."""

    variables: object  # the same for all that come from one `init`
    depth: int | None = None  # of the frames around it, if layers can be matched with those of other runs
    ordinals: dict[tuple[object, ...], int] = field(default_factory=dict)


class Inferred:
    """The input sizes of a layer: those of its first call, for as long as it keeps the same variables."""

    def __init__(self) -> None:
        self.witness = Symbol()  # it comes to vary if the layer stands for many, made in a loop

    def __call__(self, call: Call, sizes: Shape) -> None:
        run: _Run | None = call.marks.get(_BINDING)
        keys: list[Hashable] = [(self, run and run.variables)]
        if run and run.depth is not None and keys[0] not in call.marks and self.witness.kind is not Kind.VARYING:
            keys += _position(call, run, run.depth)
        known = next((call.marks[key] for key in keys if key in call.marks), None)
        if known is not None and self.witness.kind is not Kind.VARYING:
            call.help = "a layer keeps the input size of its first call, which may be the one in `init`"
            call.same_shape(sizes, known)
        for key in keys:
            if key not in call.marks:
                call.mark(key, sizes)


def _position(call: Call, run: _Run, depth: int) -> list[Hashable]:
    """A compact module makes its layers anew in each run, so they are matched by the calls that lead to them."""
    frames = call.frames[depth:]
    path = (*(frame.site.node for frame in frames[1:] if frame.site), call.node)
    ordinal = run.ordinals[path] = run.ordinals.get(path, -1) + 1
    opened = frames[0].exits.forks if frames and frames[0].exits else 0
    is_sure = (
        bool(frames)
        and not (ordinal and call.forks[opened:])
        and not any(isinstance(each, ast.If) and ordinal for frame in frames for each in frame.statements)
    )
    return [(run.variables, path, ordinal)] if is_sure else []


@op(f"{MODULE}.__post_init__")
def set_up(call: Call, self: Value) -> None:
    if isinstance(self, Instance) and (setup := call.method(self, "setup")):
        call.invoke(setup)


@op(
    "flax.linen.{compact,nowrap,with_logical_partitioning,with_logical_constraint}",
    "flax.{linen,nnx}.with_partitioning",
)
def unchanged(call: Call, fun: Value, *others: object, **options: object) -> Value:
    return fun


@op("flax.linen.merge_param")
def merge_param(call: Call, name: object, a: Item, b: Item) -> Value:
    """Exactly one of the two must be given."""
    return call.join(call.is_none(element_of(b)), element_of(a), element_of(b))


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
    call.mark(_BINDING, _Run(_origin(call, variables) or object()))
    return self


def _origin(call: Call, given: Items) -> Value | None:
    """Variables that come from `init` have the sizes that it inferred. Of any others nothing is known."""
    value = call.narrowed(element_of(given[0])) if given else None
    value = value.entries.known.get("params") if isinstance(value, Dict) else value
    origin = value.static["<origin>"] if isinstance(value, Variables) else None
    return None if (origin, _OPENED) in call.marks else origin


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
    variables = traces.results(call.named(call.name, "jax"), Variables(call), arguments)
    origin = _origin(call, arguments.positional[1:2] if call.short_name == "apply" else (variables,))
    call.mark(_BINDING, _Run(origin, len(call.frames)) if origin else _Run(object()))
    result = call.invoke_with(target, Arguments(rest, inner, arguments.open_named))
    call.mark(_BINDING, outer)
    if call.short_name == "init":
        return variables
    if call.short_name == "init_with_output" or captures or isinstance(mutable, Tuple | List):
        return Tuple((result, variables))
    if isinstance(mutable, Const) and not arguments.open_named:
        return result if mutable.value is False else Tuple((result, variables))
    return call.unknown(Why.ARGUMENTS("it is not known whether `apply` also returns variables"))
