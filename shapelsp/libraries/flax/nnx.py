"""The variables, random streams and containers of `flax.nnx`."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import GENERICS, OPERATIONS, op, prop
from shapelsp.infer.values import NONE, Arguments, Array, Dict, External, List, Native, Partial, Table, Value
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.torch.modules import Container
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why

MODULE = "flax.nnx.Module"


@op("flax.nnx.{Param,LoRAParam,BatchStat,Cache,Variable,Intermediate}")
def variable(call: Call, value: Value, **metadata: object) -> Value:
    """A parameter passes operators, indexing and attributes on to its array, so that is what stands for it."""
    if not isinstance(value, Array):
        raise NotUnderstood(Why.ARGUMENTS("a variable does not hold a known array"))
    return value.like() if call.short_name.endswith("Param") else _State(value)


class SharedVariables(Native):
    """Variables are made as references, so that a change to one is seen through any of JAX's transforms."""


@op("flax.nnx.var_defaults")
def variable_defaults(call: Call, *, hijax: Value = NONE, ref: Value = NONE) -> Value:
    if call.truth(hijax) is not False or call.truth(ref) is not False:
        call.declare(SharedVariables())
    return call.unknown()


class _State(Native):
    """A variable that is updated in place, which an array cannot be."""

    def __init__(self, array: Array) -> None:
        self.cell: Table[str, Value] = Table([("value", array)])

    def attribute(self, call: Call, name: str) -> Value | None:
        held = self.cell["value"]
        return held if name == "value" else call.attribute(held, name) if name in ("shape", "dtype", "ndim") else None

    def store(self, call: Call, name: str, value: Value) -> None:
        if name in ("value", "raw_value"):
            call.write(self.cell, "value", value)

    def item(self, call: Call, key: Value) -> Value | None:
        return call.subscript(self.cell["value"], key)


@prop("jax.Array.value")
def held_array(call: Call, self: Value) -> Value:
    """Of an array that stands for an `nnx.Param`."""
    return self


class _Stream(Native):
    def call(self, call: Call, arguments: Arguments) -> Value:
        return Array((), dtypes.KEY, "jax")

    def attribute(self, call: Call, name: str) -> Value | None:
        if f"jax.random.{name}" in OPERATIONS and name not in ("split", "key", "clone"):
            return Partial(External(f"jax.random.{name}"), (Array((), dtypes.KEY, "jax"),))
        return None


class _Rngs(_Stream):
    family = "flax.nnx.Rngs"

    def attribute(self, call: Call, name: str) -> Value | None:
        is_stream = name in ("params", "dropout", "default", "noise", "sample")
        return _Stream() if is_stream else super().attribute(call, name)

    def item(self, call: Call, key: Value) -> Value:
        return _Stream()


@op("flax.nnx.Rngs")
def rngs(call: Call, *default: object, **streams: object) -> Value:
    return _Rngs()


GENERICS["flax.nnx.Rngs"] = lambda call, origin: _Rngs()


@op("flax.nnx.List")
def module_list(call: Call, items: Value | None = None) -> Value:
    return Container(call.name, List(call.items(items) if items else ()), MODULE)


@op("flax.nnx.Dict")
def module_dict(call: Call, arguments: Arguments) -> Value:
    held = Dict()
    call.invoke_with(call.attribute(held, "update"), arguments)
    return Container(call.name, held, MODULE)


@op("flax.nnx.{data,static}")
def declared_attribute(call: Call, value: Tree) -> Value:
    call.invoked = True
    return value
