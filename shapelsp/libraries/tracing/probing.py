"""Runs a compiled or transformed function that the code at hand never calls."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.python import calls, functions
from shapelsp.infer.python.axes import AxisScope
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Instance, Item, Value
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.hints import ArrayHint
from shapelsp.libraries.tracing.wrappers import Target, target_of
from shapelsp.shapes.sizes import Kind
from shapelsp.syntax import signatures

_PROBED = "the wrappers that a probe is passing through"


def probe_later(call: Call, wrapper: Value) -> None:
    """When the entry point ends, calls `wrapper` with generic arguments, unless `note_called` was told of it."""
    m, frame = call.machine, call.machine.frame

    def probe() -> None:
        target = None if (wrapper, "called") in m.remembered else target_of(m, wrapper)
        key = target and (call.node, target.function.node, len(target.wrappers))
        if target is None or m.remembered.setdefault(key, wrapper) is not wrapper:
            return
        mark, recorder = m.trail.mark(), m.recorder
        m.recorder, m.remembered[_PROBED] = None, (wrapper, *target.wrappers)
        try:
            with m.ledger.silence(), m.running(Frame(frame.namespace, local=True)):
                calls.call(m, wrapper, generic_arguments(m, target), call.node)
        finally:
            m.recorder, m.remembered[_PROBED] = recorder, ()
            m.trail.rewind(mark)

    # One made inside a region closes over that region's values, which mean nothing once it has ended.
    if not m.isolated and not m.regions:
        m.deferred.append(probe)


def note_called(m: Machine, wrapper: Value) -> None:
    """Also for a wrapper that another wraps, since the probe of the outer one passes through it."""
    m.remembered[wrapper, "called"] = True


def is_probed(m: Machine, wrapper: Value) -> bool:
    """Whether its arguments were made up to suit the innermost function, and not the wrapper."""
    return wrapper in m.remembered.get(_PROBED, ())


def generic_arguments(m: Machine, target: Target) -> Arguments:
    """A parameter with a default is left at it, unless it is annotated as an array."""
    function, receiver = target.function, None
    if function.owner is not None and not target.bound:
        decorators = signatures.decorator_names(function.node)  # type: ignore[arg-type]
        if "staticmethod" not in decorators:
            receiver = function.owner if "classmethod" in decorators else Instance(function.owner, label="self")
    values = functions.generic_parameters(m, function, AxisScope(Kind.GIVEN, owner=object()), receiver)
    hints, defaults = functions.signature(m, function).hints, signatures.default_nodes(function.node)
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
