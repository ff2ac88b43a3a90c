"""Whether a call is followed, and on whose meter. `budgets.py` has the amounts."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeAlias

from shapelsp.infer.state import budgets
from shapelsp.infer.state.budgets import Exhausted, Meter
from shapelsp.infer.state.joins import is_traced
from shapelsp.infer.state.machine import Entered, Machine
from shapelsp.infer.values import (
    Array,
    Class,
    Const,
    Dict,
    Either,
    Function,
    Instance,
    Int,
    List,
    Many,
    Native,
    Partial,
    Truth,
    Tuple,
    Unknown,
    Value,
    exact,
    leaves,
)
from shapelsp.infer.values.frames import Frame
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.shape import is_ranked, lost
from shapelsp.shapes.sizes import Kind, Size, symbols_of
from shapelsp.syntax import signatures

Body: TypeAlias = Callable[[], Value | None]  # gives None if it does not return
_MAX_FRAMES = 60
_MAX_DEPTH = 3  # of containers within one another
_REENTRANT = ("__init__", "__call__", "forward")  # a layer may hold another of its own class
_FOLLOWING_KNOWN = (budgets.WITH_ARRAYS, budgets.COMPILING, budgets.ANNOTATED, budgets.SCRIPT)


def run(m: Machine, frame: Frame, function: Function, body: Body) -> Value | Cause:
    """The result, or why the body was not followed."""
    meter = m.meter
    if function.namespace.is_installed and not m.is_opening:
        return Why.LIBRARY(f"`{function.qualified_name}` is installed, and is followed only on known values")
    if meter.budget is budgets.WITHOUT_ARRAYS and m.frame.local and any(map(_is_ranked, frame.variables.values())):
        meter.budget = budgets.WITH_ARRAYS
    # A region that a callee opens is also met from that callee's own entry point.
    is_incidental = meter.in_call and (meter.budget in budgets.SMALL or not any(each.stages_all for each in m.regions))
    if m.regions and not (meter.is_trace or frame.local or m.isolated or is_incidental):
        is_new = function.node not in m.state(Entered) and m.pooled < budgets.ENTRY_STEPS
        trace = partial(_on_own_meter, m, frame, function, body)
        return _unless_repeated(m, frame, function, trace) if is_new or _has_room(m) else _spent(function)
    if _is_plain_run(m, frame) and _has_room(m):
        return _on_own_meter(m, frame, function, body)
    frames = m.frames[meter.base :]
    is_deep = (
        meter.is_trace or meter.is_generous or (meter.level > 0 and not meter.in_call and _is_model_code(m, frame))
    )
    if (
        sum(not each.local for each in frames) >= (budgets.IN_REGION if is_deep else m.allowance).depth
        or len(frames) > _MAX_FRAMES
    ):
        return Why.BUDGET(f"`{function.name}` is not followed, since calls are nested too deeply")
    repeats = sum(each.function is not None and each.function.node is function.node for each in frames)
    if repeats > (3 if function.closure is not None else 2 if function.name in _REENTRANT else int(m.annotated)):
        return Why.CALLEE(f"`{function.name}` is recursive")
    if not is_deep:
        return _on_budget(m, frame, function, body)
    in_model, meter.in_model = meter.in_model, meter.in_model or _is_model_code(m, frame)
    try:
        return _unless_repeated(m, frame, function, partial(_attempt, m, function, body, catches=lambda: False))
    finally:
        meter.in_model = in_model


def may_follow(m: Machine, arguments: list[Value]) -> bool:
    """Whether a call on these values is one to follow into installed code."""
    meter = m.meter
    if meter.in_call or m.isolated or m.regions or meter.budget not in _FOLLOWING_KNOWN:
        return False
    known = [value for value in arguments if _is_known(m, value, _is_named)]
    return len(known) == len(arguments) or any(isinstance(value, Array) for value in known)


def likeness(m: Machine, frame: Frame, cause: Cause) -> Value | None:
    """For a call in a trace that was not followed: what a call like it gave, without the shapes."""
    earlier = m.meter.results.get(_outlines(frame)[0]) if m.regions and cause.why is Why.BUDGET else None
    return _vague(earlier[0], cause) if earlier else None


def is_repeat(m: Machine, frame: Frame) -> bool:
    """Whether a call like this one has been followed to its end in this trace."""
    return _earlier(m, _outlines(frame)) is not None


def _is_model_code(m: Machine, frame: Frame) -> bool:
    values = frame.variables.values()
    if any(isinstance(each, Array) and (_is_known(m, each, _is_named) or _is_mostly_known(m, each)) for each in values):
        return True
    first = next(iter(values), None)
    return isinstance(first, Instance) and first.label is None and m.program.interpreter.is_model(m, first.cls)


def _has_room(m: Machine) -> bool:
    return m.pooled < budgets.POOL_STEPS and m.meter.level < budgets.MAX_METERS


def _is_plain_run(m: Machine, frame: Frame) -> bool:
    """Whether nothing has been in doubt on the way here, nor is in the arguments."""
    meter = m.meter
    if meter.budget is budgets.SCRIPT and not (meter.is_trace or frame.local or m.isolated):
        return _is_step_of_script(m, frame)
    accepts = _is_named if frame.namespace.is_installed and not meter.level else _is_constant
    if m.forks or meter.in_call or meter.is_trace or frame.local or m.isolated or meter.budget not in _FOLLOWING_KNOWN:
        return False
    return all(_is_known(m, value, accepts) for value in frame.variables.values())


def _is_step_of_script(m: Machine, frame: Frame) -> bool:
    """A script passes a device or an optimizer beside its model and data, and does so under flags."""
    values = frame.variables.values()
    if not m.forks and all(_is_known(m, value, lambda size: True) for value in values):
        return True
    return m.meter.level < budgets.DOUBTFUL_METERS and (not values or any(map(_may_lead_to_shapes, values)))


def _may_lead_to_shapes(value: Value) -> bool:
    return any(
        _is_ranked(each) or isinstance(each, Native | Int) or (isinstance(each, Instance) and each.label is None)
        for each in leaves(value)
    )


def _on_own_meter(m: Machine, frame: Frame, function: Function, body: Body) -> Value | Cause:
    outer = m.meter
    own = Meter(budgets.OWN_STEPS, outer.budget, level=outer.level + 1, base=len(m.frames), is_trace=bool(m.regions))
    own.in_model = not m.regions and (outer.in_model or _is_model_code(m, frame))

    def metered() -> Value | Cause:
        try:
            return _attempt(m, function, body, catches=lambda: True)
        finally:
            m.pooled += own.steps

    m.meter = own
    try:
        if outer.budget is budgets.SCRIPT and not m.regions:  # its calls are seldom equal, and their keys are large
            return metered()
        return m.program.reuse.call(m, frame, function, metered)
    finally:
        m.meter = outer
        outer.saw_callers |= own.saw_callers
        outer.saw_files |= own.saw_files


def _on_budget(m: Machine, frame: Frame, function: Function, body: Body) -> Value | Cause:
    meter, budget = m.meter, m.allowance
    limit, started, in_call = meter.limit, meter.steps, meter.in_call
    is_outermost = m.frame.local or (len(m.frames) <= 2 if m.isolated else meter.level > 0 and not in_call)
    opens = is_outermost and not frame.local
    allowed = min(limit - started, budget.per_call, budget.total - meter.callee_steps) if opens else limit - started
    if not frame.local and signatures.is_longer(function.node, allowed // budgets.STEPS_PER_STATEMENT):
        return _spent(function)
    meter.limit, meter.in_call = started + allowed, in_call or opens
    try:
        return _attempt(m, function, body, catches=lambda: opens and meter.steps < limit)
    finally:
        meter.limit, meter.in_call = limit, in_call
        meter.callee_steps += (meter.steps - started) * opens


def _unless_repeated(
    m: Machine, frame: Frame, function: Function, follow: Callable[[], Value | Cause]
) -> Value | Cause:
    """A traced call unlike any before it is always followed, so that what one callee costs cannot hide the next."""
    meter, outlines = m.meter, _outlines(frame)
    if (earlier := _earlier(m, outlines)) is None:
        started = meter.steps + m.pooled
        if isinstance(result := follow(), Value):
            meter.results.update(dict.fromkeys(outlines, (result, meter.steps + m.pooled - started)))
        return result
    if meter.in_model and not meter.is_trace:
        return follow()
    values = frame.variables.values()
    if all(_is_known(m, value, _is_named) for value in values) or any(_is_mostly_known(m, value) for value in values):
        return follow() if meter.steps < budgets.IN_REGION.total else _spent(function)
    if (doubt := meter.doubt + earlier[1]) > budgets.DOUBT_STEPS:
        return _spent(function)
    result, meter.doubt = follow(), doubt
    return result


def _attempt(m: Machine, function: Function, body: Body, catches: Callable[[], bool]) -> Value | Cause:
    mark = m.trail.mark()
    try:
        result = body() or Why.CALLEE(f"`{function.name}` does not return for these arguments")
    except Exhausted:
        if not catches():
            raise
        result = _spent(function)
    if isinstance(result, Cause):
        m.trail.rewind(mark)
    return result


def _spent(function: Function) -> Cause:
    return Why.BUDGET(f"the step budget ran out in `{function.name}`")


def _is_ranked(value: Value) -> bool:
    return isinstance(value, Array) and is_ranked(value.shape)


def _is_mostly_known(m: Machine, value: Value) -> bool:
    """As a batch is whose length depends on the data."""
    if not isinstance(value, Array) or not is_ranked(shape := m.facts.resolve_shape(value.shape)):
        return False
    return len(shape) > 2 and sum(not _is_named(size) for size in shape) <= 2 and _is_named(shape[-1])


def _is_constant(size: Size) -> bool:
    return isinstance(size, int)


def _is_named(size: Size) -> bool:
    return all(symbol.kind in (Kind.DECLARED, Kind.GIVEN) for symbol in symbols_of(size))


def _is_known(m: Machine, item: Value | Many, accepts: Callable[[Size], bool], depth: int = 0) -> bool:
    """An instance is, if it was built here."""
    if isinstance(item, Array):
        return is_ranked(shape := m.facts.resolve_shape(item.shape)) and all(map(accepts, shape))
    if isinstance(item, Int):
        return accepts(m.facts.resolve(item.size))
    if isinstance(item, Instance):
        return item.label is None
    if isinstance(item, Tuple | List | Dict):
        parts = (
            [*item.entries.known.values(), *filter(None, [item.entries.rest])] if isinstance(item, Dict) else item.items
        )
        return depth > _MAX_DEPTH or all(_is_known(m, part, accepts, depth + 1) for part in parts)
    return not isinstance(item, Unknown | Either | Truth | Many)


def _vague(value: Value, cause: Cause) -> Value:
    if isinstance(value, Array):
        return value.like(lost(cause), dtypes.ANY)
    if isinstance(value, Tuple) and (items := exact(value.items)) is not None:
        return Tuple(tuple(_vague(item, cause) for item in items), value.fields)
    if isinstance(value, Instance):
        held = value.attributes.values()
        return Instance(
            value.cls, label=f"{value.cls.name}[]", traced=all(map(is_traced, held)) if held else value.traced
        )
    return Unknown(cause, traced=is_traced(value))


def _outlines(frame: Frame) -> tuple[Hashable, Hashable]:
    """The whole outline of a call, and the part of it that is code."""
    whole = tuple(map(_outline, filter(None, [frame.function, *frame.variables.values()])))
    return whole, ("code", *(part for part in whole if isinstance(part, Class | tuple)))


def _earlier(m: Machine, outlines: tuple[Hashable, Hashable]) -> tuple[Value, int] | None:
    """Once a trace has grown long, only new code makes a call new."""
    results = m.meter.results
    return results.get(outlines[0]) or (results.get(outlines[1]) if m.meter.steps > budgets.IN_REGION.total else None)


def _outline(item: Value | Many, depth: int = 0) -> object:
    """What decides which code a call reaches, and which values in it are traced. Shapes are left out."""
    if isinstance(item, Array | Unknown):
        return item.traced
    if isinstance(item, Instance):
        return item.cls
    if isinstance(item, Const):
        return item.value if isinstance(item.value, bool | str) else type(item.value)
    if depth < _MAX_DEPTH and isinstance(item, Function):
        held = item.closure.variables.values() if item.closure else ()
        return item.node, *(each.node for each in held if isinstance(each, Function))
    if depth < _MAX_DEPTH and isinstance(item, Partial):
        return _outline(item.function, depth + 1), *(_outline(each, depth + 1) for each in item.positional)
    if depth < _MAX_DEPTH and isinstance(item, Tuple | List):
        return frozenset(_outline(each, depth + 1) for each in item.items)
    return type(item)
