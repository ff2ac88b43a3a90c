"""Attributes that methods reassign, but only ever with one shape."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from shapelsp.infer.python import classes, functions
from shapelsp.infer.python.axis_scopes import AxisScope
from shapelsp.infer.state import budgets
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import NONE, Array, Class, Instance, Unknown, Value, leaves
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import is_ranked
from shapelsp.shapes.sizes import Kind

_MAX_METHODS = 3


def kept_in_shape(m: Machine, instance: Instance, changed: Iterable[str], excepted: set[str]) -> set[str]:
    """By induction: each method that changes one is run with all of them intact, and must leave them so."""
    owners = classes.ancestry(m, instance.cls).classes
    of_others = {change.attribute for cls in owners for _, change in cls.changes if not change.name}
    held = {
        name: value
        for name in changed
        if name not in of_others and _is_candidate(value := instance.attributes.get(name))
    }
    changers = {
        (cls, method)
        for cls in owners
        for method, change in cls.changes
        if change.attribute in held and method not in excepted
    }
    if not held or len(changers) > _MAX_METHODS or m.meter.budget in budgets.SMALL:
        return set()
    mark, provisos = m.trail.mark(), dict(m.ledger.provisos)
    for name in set(changed) - held.keys():
        m.trail.set(
            instance.attributes, name, Unknown(Why.ATTRIBUTE(f"the attribute `{name}` is set outside the constructor"))
        )
    seen = dict.fromkeys(held, dtypes.dtype())
    is_kept = all(
        _keeps(m, instance, cls, method, held, seen) for cls, method in sorted(changers, key=lambda each: each[1])
    )
    m.trail.rewind(mark)
    if not is_kept:
        m.ledger.provisos = provisos
        return set()
    for name, value in held.items():
        assert isinstance(value, Array)
        m.trail.set(instance.attributes, name, value.like(dtype=value.dtype | seen[name]))
    return set(held)


def set_up(m: Machine, instance: Instance, name: str, changed: Iterable[str]) -> Array | None:
    """What the one method that assigns an attribute makes of it, as `setup_caches` does, if that is an array."""
    owners = classes.ancestry(m, instance.cls).classes
    changes = [(cls, method, change) for cls in owners for method, change in cls.changes if change.attribute == name]
    setters = [each for each in changes if each[1] != "__init__" and each[2].kind != "mutate"]
    if len(setters) != 1 or not setters[0][2].name or m.meter.budget in budgets.SMALL:
        return None
    cls, method, _ = setters[0]
    mark, provisos = m.trail.mark(), dict(m.ledger.provisos)
    for each in changed:  # the method may find any of them changed, this one too
        m.trail.set(
            instance.attributes, each, Unknown(Why.ATTRIBUTE(f"the attribute `{each}` is set outside the constructor"))
        )
    with _after(m, instance, cls, method) as returned:
        made = m.narrow(instance.attributes[name]) if returned else None
        made = made.like(m.facts.settle_shape(made.shape)) if isinstance(made, Array) else None
    m.trail.rewind(mark)
    if made is None or not is_ranked(made.shape):
        m.ledger.provisos = provisos
        return None
    return made


@contextmanager
def _after(m: Machine, instance: Instance, cls: Class, method: str) -> Iterator[bool]:
    """Runs a method on any arguments, says whether it returned, and then undoes it."""
    member = classes.own_member(m, cls, method)
    function = functions.underlying(m, member, cls, method) if member else None
    mark, limit = m.trail.mark(), m.meter.limit
    m.meter.limit = min(limit, m.meter.steps + budgets.INVARIANT_STEPS)
    try:
        returned = function and functions.run_generic(m, function, AxisScope(Kind.VARYING), instance)
    except budgets.Exhausted:
        returned = None
    finally:
        m.meter.limit = limit
    yield returned is not None
    m.trail.rewind(mark)


def _is_candidate(value: Value | None) -> bool:
    """One with no axes, or an axis of 0 or 1, is usually a start that is meant to grow."""
    return isinstance(value, Array) and bool(value.shape) and is_ranked(value.shape) and not {0, 1} & set(value.shape)


def _keeps(
    m: Machine, instance: Instance, cls: Class, method: str, held: dict[str, Value | None], seen: dict[str, DType]
) -> bool:
    """Adds to `seen` the dtypes that the method leaves."""
    with _after(m, instance, cls, method) as returned:
        for name in held:
            for each in leaves(instance.attributes.get(name, NONE)):
                seen[name] |= each.dtype if isinstance(each, Array) else seen[name]
        return returned and all(_has_shape_of(m, instance.attributes.get(name), old) for name, old in held.items())


def _has_shape_of(m: Machine, after: Value | None, before: Value | None) -> bool:
    return isinstance(before, Array) and all(
        isinstance(each, Array)
        and each.library == before.library
        and m.facts.settle_shape(each.shape) == m.facts.settle_shape(before.shape)
        for each in (leaves(after) if after else [None])
    )
