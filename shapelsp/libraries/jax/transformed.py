"""What all transformed functions share: how they are made, and how their options are read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import Hook
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import (
    Arguments,
    External,
    List,
    Partial,
    Range,
    Tuple,
    Unknown,
    Value,
    exact,
    is_none,
    key_of,
)
from shapelsp.libraries.jax import traces
from shapelsp.libraries.jax.traces import Key, TraceMode
from shapelsp.libraries.tracing.probing import note_called, probe_later
from shapelsp.libraries.tracing.wrappers import Wrapper, target_of
from shapelsp.shapes.causes import Why

_OPEN = "**"  # among the options, if some are not known
_BINDING = frozenset(f"flax.nnx.{name}" for name in ("vmap", "pmap", "grad", "value_and_grad"))


class Transformed(Wrapper):
    mode = TraceMode.STAGED

    def __init__(self, call: Call, function: Value, options: dict[str, Value]) -> None:
        super().__init__(function)
        self.name, self.options = call.name, options
        self.opening = traces.opening(call, self.mode)
        self.filtered = call.name.startswith("equinox.")  # it takes any object, and traces only the arrays in it
        self.binds_signature = call.name in _BINDING  # it counts keywords and defaults as positional arguments

    def run(self, call: Call, arguments: Arguments) -> Value:
        raise NotImplementedError

    def call(self, call: Call, arguments: Arguments) -> Value:
        note_called(call, self)
        arguments = self._by_position(call, arguments) if self.binds_signature else arguments
        on_transformed_call.fire(call, self, arguments)
        result = call.apply(self.name, self.run, arguments)
        on_transformed_result.fire(call, self, arguments, result)
        return result

    def _by_position(self, view: View, arguments: Arguments) -> Arguments:
        target, given, named = target_of(view, self.function), list(arguments.positional), dict(arguments.named)
        for parameter in target.positional[len(given) :] if target and exact(arguments.positional) is not None else ():
            if parameter.arg not in named:
                break
            given.append(named.pop(parameter.arg))
        return replace(arguments, positional=tuple(given), named=named)

    def attribute(self, call: Call, name: str) -> Value | None:
        return {"__call__": self, "__wrapped__": self.function}.get(name)

    def option(self, *names: str) -> Value | None:
        """None if it was not given."""
        found = next((self.options[name] for name in names if name in self.options), None)
        return found or self.options.get(_OPEN)

    def flag(self, call: Call, name: str) -> bool:
        given = self.option(name)
        return given is not None and call.decide(call.truth(given))

    def constants(self, view: View, *names: str) -> tuple[object, ...] | None:
        """An option that is one constant or a sequence of them. None if they are not known."""
        given = self.option(*names)
        if given is None or is_none(given):
            return ()
        values = exact(view.items(given)) if isinstance(given, Tuple | List | Range) else (given,)
        keys = tuple(key_of(view.narrowed(value)) for value in values or ())
        return None if values is None or ... in keys else keys

    def selected(self, view: View, prefix: str) -> frozenset[object] | None:
        """The positions and keywords that `<prefix>_argnums` and `<prefix>_argnames` pick. None if not known."""
        numbers = self.constants(view, f"{prefix}_argnums", f"{prefix}_broadcasted_argnums")
        names = self.constants(view, f"{prefix}_argnames")
        if numbers is None or names is None:
            return None
        target = target_of(view, self.function) if numbers or names else None
        if target is None:
            return None if names or any(isinstance(at, int) and at < 0 for at in numbers) else frozenset(numbers)
        parameters = [parameter.arg for parameter in target.positional]
        pairs = [
            (at, name)
            for at, name in enumerate(parameters)
            if name in names or at in numbers or at - len(parameters) in numbers
        ]
        return frozenset((*numbers, *names, *(key for pair in pairs for key in pair)))

    def traced(self, call: Call, key: Key, value: Value) -> Value:
        """An argument that this transform traces."""
        return traces.tracers(call, value, arrays_only=not self.traces_whole(call, key, value))

    def traces_whole(self, view: View, key: Key, value: Value) -> bool:
        """Whether all of an argument is traced, and not only those leaves that are known to be arrays."""
        if not self.filtered:
            return True
        return isinstance(view.narrowed(value), Unknown) and traces.is_array_parameter(
            view, target_of(view, self.function), key
        )


on_wrap: Hook[[Transformed]] = Hook()
on_transformed_call: Hook[[Transformed, Arguments]] = Hook()
on_transformed_result: Hook[[Transformed, Arguments, Value]] = Hook()


def wrap(
    call: Call, arguments: Arguments, make: Callable[[Call, Value, dict[str, Value]], Transformed], *parameters: str
) -> Value:
    """A transform applied to a function, or a decorator if it is given only options."""
    positional = exact(arguments.positional)
    if positional is None:
        raise NotUnderstood
    options = {
        name: call.narrowed(value) for name, value in (*zip(parameters, positional[1:]), *arguments.named.items())
    }
    if arguments.open_named:
        options[_OPEN] = call.unknown(Why.NOT_CONSTANT("the options of a transform are not known"))
    named = next((options.pop(name) for name in ("fun", "f", "func") if name in options), None)
    if (function := call.narrowed(positional[0]) if positional else named) is None:
        return Partial(External(call.name), (), options)
    transformed = make(call, function, options)
    if call.library == "jax":
        for inner in getattr(target_of(call, function), "wrappers", ()):
            note_called(call, inner)
        stop = function.cause if isinstance(function, Unknown) else None
        call.note_site(transformed.opening.name, {key: each for key, each in options.items() if key != _OPEN}, stop)
        probe_later(call, transformed)
        on_wrap.fire(call, transformed)
    return transformed


def call_at_once(
    call: Call, arguments: Arguments, make: Callable[[Call, Value, dict[str, Value]], Transformed]
) -> Value:
    """For `transform(function, *arguments)`."""
    if not arguments.positional or not isinstance(function := arguments.positional[0], Value):
        raise NotUnderstood
    call.invoked = True
    return make(call, function, {}).call(
        call, Arguments(arguments.positional[1:], arguments.named, arguments.open_named)
    )
