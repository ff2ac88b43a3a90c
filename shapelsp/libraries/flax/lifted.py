"""Linen's lifted transforms, which apply one of JAX's to a module's class or to a function of a module."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

from shapelsp.infer.operations.coercion import NotUnderstood, to_size
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, alias, site
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Class,
    External,
    Int,
    Item,
    List,
    Native,
    Partial,
    Tuple,
    Value,
    element_of,
    exact,
    key_of,
)
from shapelsp.libraries.flax.linen import MODULE
from shapelsp.libraries.jax import traces
from shapelsp.libraries.jax.batching import Mapped
from shapelsp.libraries.jax.control_flow import FIRST, carried, pair_of
from shapelsp.libraries.jax.mapped_axes import Batch
from shapelsp.libraries.jax.staging import Staged
from shapelsp.libraries.jax.traces import Key, TraceMode
from shapelsp.libraries.jax.transformed import Transformed
from shapelsp.shapes.causes import Why

_BROADCAST = "flax.linen.broadcast"
alias("flax.linen.checkpoint", "flax.linen.remat")


class _Scanned(Transformed):
    mode = TraceMode.COMPILED

    def run(self, call: Call, arguments: Arguments) -> Value:
        given, length = exact(arguments.positional), self.option("length")
        in_axes, out_axes = self.option("in_axes") or FIRST, self.option("out_axes") or FIRST
        specs = exact(in_axes.items) if isinstance(in_axes, Tuple | List) else (in_axes,) * len(given or ())
        if not given or specs is None or len(specs) < len(given) - 1:
            raise NotUnderstood
        batch = Batch(call, to_size(call, length) if isinstance(length, Int) else None)

        def passed(key: Key, value: Value) -> Value:
            if not key or not isinstance(key, int):
                return traces.tracers(call, value)
            spec = specs[key - 1]
            return value if isinstance(spec, External) and spec.name == _BROADCAST else batch.take(value, spec)

        result = call.narrowed(traces.run(call, self.opening, self.function, arguments, passed))
        carry, outputs = pair_of(call, result, "what `scan` lifts must return a pair of the carry and an output")
        last = carried(call, given[0], carry, arguments)
        return Tuple((last, batch.stack(traces.results(call, outputs, arguments), out_axes)))


class _Lifted(Native):
    """The class or function that a lifted transform gives."""

    binds = True

    def __init__(self, transform: Transformed) -> None:
        self.transform = transform

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        target = self.transform.function
        if _makes_modules(target):
            return _LiftedModule(self, call.invoke_with(target, arguments))
        module, *rest = arguments.positional or (NONE,)
        return self.run(call, Partial(target, (module,)), replace(arguments, positional=tuple(rest)))

    def run(self, call: Call, function: Value, arguments: Arguments) -> Value:
        """Only `remat` traces keyword arguments."""
        transform = copy(self.transform)
        keeps = not isinstance(transform, Staged)
        transform.function = Partial(function, (), arguments.named) if keeps else function
        return call.apply(transform.name, transform.run, Arguments(arguments.positional) if keeps else arguments)


def _makes_modules(target: Value) -> bool:
    if isinstance(target, _Lifted | Partial):
        return _makes_modules(target.function if isinstance(target, Partial) else target.transform.function)
    return isinstance(target, Class | External)


class _LiftedModule(Native):
    family = MODULE

    def __init__(self, lifted: _Lifted, module: Value) -> None:
        self.lifted, self.module = lifted, module

    def call(self, call: Call, arguments: Arguments) -> Value:
        return self.lifted.run(call, self.module, arguments)

    def attribute(self, call: Call, name: str) -> Value | None:
        if f"{MODULE}.{name}" in OPERATIONS:
            return None
        return self if name == "__call__" else call.attribute(self.module, name)


_TRANSFORMS: dict[str, type[Transformed]] = {"scan": _Scanned, "vmap": Mapped, "remat": Staged}


@site("flax.linen.{scan,vmap,remat}")
def lift(call: Call, target: Value | None = None, **named: Item) -> Value:
    options = {name: call.narrowed(element_of(each)) for name, each in named.items()}
    if target is None:
        return Partial(External(call.name), (), options)
    if "methods" in options:
        raise NotUnderstood(Why.ARGUMENTS("a transform of chosen methods is not followed"))
    call.note_site(traces.opening(call, TraceMode.STAGED).name, options)
    if (static := options.get("static_argnums")) is not None:  # which counts the module
        numbers = call.items(static) if isinstance(static, Tuple | List) else (static,)
        options["static_argnums"] = Tuple(tuple(_less_one(call, element_of(each)) for each in numbers))
    return _Lifted(_TRANSFORMS[call.short_name](call, target, options))


def _less_one(call: Call, position: Value) -> Value:
    at = key_of(position)
    return Int(at - 1) if isinstance(at, int) and at > 0 else call.unknown()
