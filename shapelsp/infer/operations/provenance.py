"""Where the constant sizes that clash in a layer were written."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace

from shapelsp.infer.outcome import Fault
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Dict, Instance, Native, Value, element_of
from shapelsp.syntax.signatures import quoted
from shapelsp.syntax.spans import Label

_MAX_DEPTH = 4


def explained(m: Machine, fault: Fault, sizes: tuple[object, ...]) -> Fault:
    """The fault with the constructor calls that set each size, and the cure if the layer's own input size is wrong."""
    if len(sizes) != 2 or not all(type(size) is int for size in sizes):
        return fault
    layer = m.layer
    takes = layer.written[0] if layer and layer.written else None
    if layer is None or takes is None or takes.size not in sizes:
        return replace(fault, related=(*fault.related, *_set_by_layers(m, sizes, None)))
    (gets,) = (size for size in sizes if size != takes.size)
    own = Label(takes.argument.span, f"`{takes.size}` is set here, in `{quoted(takes.call)}`")
    is_literal = not any(isinstance(each, ast.Name | ast.Attribute) for each in ast.walk(takes.argument.node))
    return replace(
        fault,
        related=(*fault.related, own, *_set_by_layers(m, (gets,), layer)),
        help=fault.help or f"the layer is given `{gets}`, and is built for `{takes.size}`",
        resize=Label(takes.argument.span, str(gets)) if is_literal else None,
    )


def _set_by_layers(m: Machine, sizes: tuple[object, ...], failing: Native | None) -> Iterator[Label]:
    """For each size, the last layer before the failing one that gives it."""
    frames = m.callees() or [m.frame]
    met = [layer for frame in frames for value in frame.values.values() for layer in _layers(value, 0)]
    met += [layer for frame in frames for layer in frame.layers]
    before = met[: len(met) - 1 - met[::-1].index(failing)] if failing in met else met
    for size in sizes:
        gives = (each for layer in reversed(before) for each in layer.written[1:2] if each and each.size == size)
        if found := next(gives, None):
            yield Label(found.argument.span, f"`{size}` is set here, in `{quoted(found.call)}`")


def _layers(value: Value, depth: int) -> Iterator[Native]:
    if isinstance(value, Native) and value.written:
        yield value
    elif isinstance(value, Native | Instance) and depth < _MAX_DEPTH:
        for part in _parts(value):
            yield from _layers(part, depth + 1)


def _parts(value: Native | Instance) -> Iterable[Value]:
    if isinstance(value, Instance):
        return value.attributes.values()
    held = value.contents()
    return held.entries.known.values() if isinstance(held, Dict) else map(element_of, held.items if held else ())
