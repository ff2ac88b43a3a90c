"""Following both sides of an undecided test, and bringing paths together again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from shapelsp.infer.conditions import Condition, all_of, is_input, negate
from shapelsp.infer.joins import join, join_slot
from shapelsp.infer.machine import Exit, Exits, Machine
from shapelsp.infer.outcome import Fault
from shapelsp.infer.values import Either, Value
from shapelsp.shapes.trail import MISSING, Changes

Path: TypeAlias = Callable[[], Value | None]  # gives None if it does not come back


def fork(m: Machine, condition: Condition, yes: Path, no: Path, *, written: bool = True) -> Value | None:
    """Runs both sides and joins their states. `written` is false for a split that the source does not spell out."""
    outcome = m.decisions.decide(condition)
    if outcome is not None:
        return yes() if outcome else no()
    mark = m.trail.mark()
    first = _side(m, condition, yes, written)
    first_changes = m.trail.changes(mark) if first is not None else {}
    m.trail.rewind(mark)
    second = _side(m, negate(condition), no, written)
    if first is None:
        return second
    second_changes = m.trail.changes(mark)
    m.trail.rewind(mark)
    if second is None:
        m.trail.apply(first_changes)
        return first
    _merge(m, condition, first_changes, second_changes)
    return join(m, condition, first, second)


def split(m: Machine, condition: Condition, attempt: Path) -> Value | None:
    """Tries one operation on both sides of a test.

    A fault stands if every side that comes back has one, or if it is certain on a side that a caller can choose.
    """
    faults: list[list[Fault]] = []

    def side() -> Value | None:
        start = len(m.events)
        result = attempt()
        found = [event for event in m.events[start:] if isinstance(event, Fault)]
        if found:
            m.events[start:] = [event for event in m.events[start:] if not isinstance(event, Fault)]
        if result is not None:
            faults.append(found)
        return result

    result = fork(m, condition, side, side, written=False)
    if faults and all(faults):
        certain = all(found[0].certain for found in faults)
        m.events += [replace(fault, certain=fault.certain and certain) for fault in faults[0]]
    elif is_input(condition) and not m.forks:
        m.events += [replace(fault, certain=False) for found in faults for fault in found if fault.certain]
    return result


def each(m: Machine, value: Value, action: Callable[[Value], Value | None]) -> Value | None:
    """Applies an action to each alternative of a value."""
    value = m.narrow(value)
    if isinstance(value, Either):
        return split(m, value.condition, lambda: each(m, value, action))
    return action(value)


def open_exits(m: Machine) -> Exits:
    return Exits(m.trail.mark(), len(m.forks))


def leave(m: Machine, exits: Exits, value: Value) -> None:
    """Records the current path as one that jumps to where `exits` is gathered."""
    condition = all_of(condition for condition, _ in m.forks[exits.forks :])
    exits.taken.append(Exit(condition, m.trail.changes(exits.mark), value))


def gather(m: Machine, exits: Exits, last: Value | None, skip: dict[str, Value] | None = None) -> Value | None:
    """Joins the paths that jumped with the current one, whose value is `last`. `skip` is a table that is done with."""
    taken, exits.taken = exits.taken, []
    if not taken:
        return last
    if last is None:
        _, changes, last = taken.pop()
        m.trail.rewind(exits.mark)
        m.trail.apply(changes)
    for condition, changes, value in reversed(taken):
        rest = m.trail.changes(exits.mark)
        m.trail.rewind(exits.mark)
        _merge(m, condition, changes, rest, skip)
        last = join(m, condition, value, last)
    return last


def _side(m: Machine, condition: Condition, path: Path, written: bool) -> Value | None:
    m.decisions.assume(condition)
    m.forks.append((condition, written))
    try:
        return path()
    finally:
        m.forks.pop()


def _merge(m: Machine, condition: Condition, yes: Changes, no: Changes, skip: object = None) -> None:
    """From the state before a fork, writes the join of what its two sides changed."""
    trail, decisions = m.trail, m.decisions
    lessons: tuple[Changes, Changes] = {}, {}
    differing = []
    for slot, (table, _) in (yes | no).items():
        before = table.get(slot[1], MISSING)
        a = yes[slot][1] if slot in yes else before
        b = no[slot][1] if slot in no else before
        if id(table) in decisions.tables or table is m.marks:
            if a is b or (table is not decisions.lessons and a == b):
                trail.set(table, slot[1], a)
            elif table is m.marks:
                trail.set(table, slot[1], MISSING)
            else:
                for side, learnt in zip((yes, no), lessons):
                    if slot in side:
                        learnt[slot] = side[slot]
        elif a is MISSING or b is MISSING or table is skip:
            trail.set(table, slot[1], a if b is MISSING else b)
        else:
            differing.append((table, slot[1], a, b))
    for side_condition, learnt in zip((condition, negate(condition)), lessons):
        if len(learnt) > 1:  # more than the outcome of the test itself
            trail.set(
                decisions.lessons,
                side_condition,
                decisions.lessons.get(side_condition, {}) | decisions.portable(learnt),
            )
    # Containers first, since a join of two variables may read them.
    for table, key, a, b in sorted(differing, key=lambda entry: isinstance(entry[2], Value)):
        trail.set(table, key, a if a is b else join_slot(m, condition, a, b))
