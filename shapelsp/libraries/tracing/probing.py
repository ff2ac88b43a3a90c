"""Runs a compiled or transformed function that the code at hand never calls."""

from __future__ import annotations

from dataclasses import dataclass, field

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Arguments, Instance, Item, Value
from shapelsp.infer.values.hints import ArrayHint
from shapelsp.libraries.tracing.wrappers import Target, target_of
from shapelsp.syntax import signatures


@dataclass
class _Probes:
    called: set[Value] = field(default_factory=set)
    chosen: dict[object, Value] = field(default_factory=dict)  # one wrapper stands for all that a loop makes
    passing: tuple[Value, ...] = ()  # the wrappers that the running probe goes through


def probe_later(call: Call, wrapper: Value) -> None:
    """When the entry point ends, calls `wrapper` with generic arguments, unless `note_called` was told of it."""
    probes, module = call.state(_Probes), call.frame.namespace

    def probe() -> None:
        target = None if was_called(call, wrapper) else target_of(call, wrapper)
        key = target and (call.node, target.function.node, len(target.wrappers))
        if target is None or probes.chosen.setdefault(key, wrapper) is not wrapper:
            return
        probes.passing = (wrapper, *target.wrappers)
        try:
            call.probe(module, wrapper, lambda: generic_arguments(call, target), heard=True)
        finally:
            probes.passing = ()

    # One made inside a region closes over that region's values, which mean nothing once it has ended.
    if not call.isolated and not call.regions:
        call.later(probe)


def note_called(call: Call, wrapper: Value) -> None:
    """Also for a wrapper that another wraps, since the probe of the outer one passes through it."""
    call.state(_Probes).called.add(wrapper)


def was_called(view: View, wrapper: Value) -> bool:
    return wrapper in view.state(_Probes).called


def is_probed(view: View, wrapper: Value) -> bool:
    """Whether its arguments were made up to suit the innermost function, and not the wrapper."""
    return wrapper in view.state(_Probes).passing


def is_probing(view: View) -> bool:
    return bool(view.state(_Probes).passing)


def generic_arguments(view: View, target: Target) -> Arguments:
    """A parameter with a default is left at it, unless it is annotated as an array."""
    function, receiver = target.function, None
    if function.owner is not None and not target.bound:
        decorators = signatures.decorator_names(function.node)  # type: ignore[arg-type]
        if "staticmethod" not in decorators:
            receiver = function.owner if "classmethod" in decorators else Instance(function.owner, label="self")
    values = view.generic_parameters(function, receiver)
    hints, defaults = view.signature(function).hints, signatures.default_nodes(function.node)
    positional: list[Item] = []
    named: dict[str, Value] = {}
    for at, parameter in enumerate([*target.positional, *function.node.args.kwonlyargs]):
        name, hint = parameter.arg, hints.get(parameter.arg)
        is_array = any(isinstance(each, ArrayHint) for each in getattr(hint, "members", [hint]))
        if name in target.bound_names or (name in defaults and not is_array):
            continue
        if at == len(positional) and at < len(target.positional):
            positional.append(values[name])
        else:
            named[name] = values[name]
    return Arguments(tuple(positional), named)
