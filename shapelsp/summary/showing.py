"""Values as text."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import Arguments, Array, Dict, Instance, Value
from shapelsp.infer.walk import describe, traits_of
from shapelsp.shapes.shape import Run
from shapelsp.summary.modules import framework_of


def shown(call: Call, value: Value) -> str | None:
    """As `shapelsp shapes` prints it; and the arrays in a dict or a record by name. None if no shape is known."""
    value = call.narrowed(value)
    if isinstance(value, Array) and all(isinstance(axis, Run) and axis.count.cause for axis in value.shape or [0]):
        return None
    if isinstance(value, Array) and (traits := traits_of(call, value)):
        return f"{describe(call, value)} ({', '.join(traits)})"
    parts: dict[object, Value] = {}
    if isinstance(value, Dict):
        parts = value.entries.known
    elif isinstance(value, Instance) and not framework_of(call, value):
        parts = {name: each for name, each in value.attributes.items() if name.isidentifier()}
    named = [f"{name}: {text}" for name, each in parts.items() if (text := describe(call, each))]
    return f"{{{', '.join(named)}}}" if named else describe(call, value)


def shown_arguments(call: Call, arguments: Arguments) -> str | None:
    texts = [shown(call, value) for value in Arguments(arguments.positional).values]
    texts += [f"{name}={text}" for name, value in arguments.named.items() if (text := shown(call, value))]
    return ", ".join(filter(None, texts)) or None
