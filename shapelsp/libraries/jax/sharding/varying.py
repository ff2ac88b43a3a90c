"""Which mesh axes a value differs over inside `shard_map`. JAX keeps that in its type, under `check_vma`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shapelsp.infer.operations.coercion import operands_in
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_enter, on_result
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Arguments, Array, Function, List, Place, Tuple, Value, exact, key_of, number_kind
from shapelsp.infer.values.placement import PLACEMENT, placement_of
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.sharding import named_axes
from shapelsp.libraries.jax.sharding.named_axes import Binder
from shapelsp.libraries.jax.sharding.refusals import When, listed, refuse
from shapelsp.libraries.jax.traces import Trace
from shapelsp.shapes import dtypes
from shapelsp.syntax.spans import Label

# The result of these varies over all that an operand varies over.
_FLOWING = re.compile(
    r"operator\.|jax\.(numpy|nn|Array)\.(?!\w*(_like|_from|apply_|piecewise|fromfunction))"
    r"|jax\.lax\.(dot|dynamic_|conv|select$|stop_gradient|rsqrt)"
)
_JOINING = ("stack", "concatenate", "concat", "hstack", "vstack")
_CARRIES = {"lax.scan": 0, "lax.while_loop": 0, "lax.fori_loop": 1}
_MAX_DEPTH = 4


class Variation(NamedTuple):
    axes: frozenset[str]  # it surely varies over these
    is_exact: bool  # and over no other
    origin: Place | None = None

    @property
    def labels(self) -> list[Label]:
        return [Label(self.origin.span, "it starts to differ between devices here")] if self.origin else []

    def __str__(self) -> str:
        return f"one shard, which varies over {listed(sorted(self.axes))}" if self.axes else ""


_NOT_KNOWN, _CONSTANT = Variation(frozenset(), False), Variation(frozenset(), True)


def tracker(view: View) -> Binder | None:
    """The innermost map over devices, if it checks variation."""
    inner = next((each for each in reversed(named_axes.binders(view)) if each.spans_devices), None)
    return inner if inner and inner.tracks_variation else None


def variation_of(view: View, value: Value) -> Variation:
    if number_kind(value) and key_of(value) is not ...:
        return _CONSTANT
    return found if isinstance(found := placement_of(view.marks, value), Variation) else _NOT_KNOWN


def set_variation(call: Call, value: Value, variation: Variation) -> None:
    if isinstance(value, Array) and (variation.axes or variation.is_exact) and tracker(call):
        call.mark((value, PLACEMENT), variation)


def united(variations: Iterable[Variation]) -> Variation:
    axes, is_exact, origin = _CONSTANT
    for each in variations:
        axes, is_exact = axes | each.axes, is_exact and each.is_exact
        origin = origin or (each.origin if each.axes else None)
    return Variation(axes, is_exact, origin)


def side_by_side(view: View, first: Value, second: Value, depth: int = 0) -> Iterator[tuple[Value, Value]]:
    """The leaves that lie at one place in two trees."""
    first, second = view.narrowed(first), view.narrowed(second)
    ours, theirs = pytrees.children_of(view, first), pytrees.children_of(view, second)
    if ours is None or theirs is None:
        yield first, second
    elif ours.keys() == theirs.keys() and depth < _MAX_DEPTH:
        for key, child in ours.items():
            if isinstance(child, Value) and isinstance(other := theirs[key], Value):
                yield from side_by_side(view, child, other, depth + 1)


@on_result
def _computed(call: Call, arguments: Arguments, result: Value) -> None:
    if not call.regions or call.library != "jax" or not isinstance(result, Array) or not tracker(call):
        return
    if _FLOWING.match(call.name) and result not in arguments.values and 0 not in result.shape:
        values = [call.narrowed(value) for value in arguments.values]
        if call.short_name in _JOINING and values and isinstance(values[0], Tuple | List):
            values[:1] = map(call.narrowed, exact(values[0].items) or values[:1])
        # An operand in a container or an alternative may go unused, and `.at[...]` hides its array.
        direct = [variation_of(call, each) for each in values if isinstance(each, Array)]
        is_whole = ".at[" not in call.name and not arguments.open_named
        is_whole &= not any(operands_in(each) for each in values if not isinstance(each, Array))
        set_variation(call, result, united([*direct, _CONSTANT if is_whole else _NOT_KNOWN]))


@on_enter
def _entered(call: Call, function: Function) -> None:
    """A transform inside the body passes copies of its arguments on, which vary as those do."""
    if (trace := entered_trace(call)) is None or (binder := tracker(call)) is None or trace.opening is binder.opening:
        return
    for original, passed in zip(trace.originals, trace.arguments):
        for old, new in side_by_side(call, original, passed):
            if isinstance(old, Array) and new is not old:
                set_variation(call, new, variation_of(call, old))
    if trace.opening.name in _CARRIES:
        trace.endings.append(lambda result: _require_steady_carry(call, binder, trace, result))


def entered_trace(view: View) -> Trace | None:
    """For `on_enter`: the trace whose function this is."""
    if not view.regions or len(view.traced_frames) + view.regions[0].depth != view.regions[-1].depth + 1:
        return None
    return trace if isinstance(trace := view.regions[-1].options.get("trace"), Trace) else None


def _require_steady_carry(call: Call, binder: Binder, trace: Trace, result: Value) -> None:
    name, site, _ = trace.opening
    if name == "lax.scan":
        if not isinstance(result, Tuple) or not (pair := exact(result.items)):
            return
        result = pair[0]
    if isinstance(result, Array) and not result.dtype.outside(dtypes.BOOL) and name == "lax.while_loop":
        return  # it may be the condition's
    for first, last in side_by_side(call, trace.originals[_CARRIES[name]], result):
        before, after = variation_of(call, first), variation_of(call, last)
        if before.is_exact and (gained := sorted((after.axes - before.axes).intersection(binder.bound))):
            message = f"the carry of `{name}` starts the same on every device, and then varies over {listed(gained)}"
            cure = f'start it as `lax.pcast(initial, {tuple(gained)!r}, to="varying")`'
            refuse(call, message, cure, [*after.labels, binder.opening.site], when=When.TYPED, at=site.span)
            return
