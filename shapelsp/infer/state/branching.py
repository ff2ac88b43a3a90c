"""Following both sides of an undecided test, and bringing paths together again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from shapelsp.infer.outcome import Fault
from shapelsp.infer.state.joins import join, join_slot, widen
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Array, Either, Int, Tuple, Unknown, Value
from shapelsp.infer.values.conditions import Condition, LearntFacts, Not, Test, all_of, is_input, negate
from shapelsp.infer.values.frames import Exit, Exits
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Kind
from shapelsp.shapes.trail import MISSING, Changes

_MAX_EXITS = 24
Path: TypeAlias = Callable[[], Value | None]  # gives None if it does not come back


def fork(m: Machine, condition: Condition, yes: Path, no: Path, *, written: bool = True) -> Value | None:
    """Runs both sides and joins their states. `written` is false for a split that the source does not spell out."""
    outcome = m.decisions.decide(condition)
    if outcome is not None:
        return yes() if outcome else no()
    m.pay_for_fork()
    mark = m.trail.mark()
    first = _side(m, condition, yes, written)
    first, first_changes = _snapshot(m, mark, first) if first is not None else (None, {})
    m.trail.rewind(mark)
    second = _side(m, negate(condition), no, written)
    if first is None:
        return second
    if second is None:
        m.trail.rewind(mark)
        m.trail.apply(first_changes)
        return first
    second, second_changes = _snapshot(m, mark, second)
    m.trail.rewind(mark)
    _merge(m, condition, first_changes, second_changes)
    return join(m, condition, first, second)


def split(m: Machine, condition: Condition, attempt: Path, *, is_chosen: bool = False) -> Value | None:
    """Tries one operation on both sides of a test.

    A fault stands if every side that comes back has one, or if no sizes can mend it on a side that a caller can choose.
    """
    faults: list[list[Fault]] = []
    failed: list[Value] = []
    before = m.ledger.fault_count

    def side() -> Value | None:
        start, count = len(m.ledger.events), m.ledger.fault_count
        result = attempt()
        found = [event for event in m.ledger.events[start:] if isinstance(event, Fault)]
        if found:
            m.ledger.events[start:] = [event for event in m.ledger.events[start:] if not isinstance(event, Fault)]
        if result is not None:
            faults.append(found)
        if result is not None and m.ledger.fault_count > count:
            failed.append(result)
            return None  # what follows runs only if the operation worked
        return result

    mark = m.trail.mark()
    result = fork(m, condition, side, side, written=False)
    if result is None and failed:
        m.trail.rewind(mark)
        result = failed[0]
    if len(failed) < len(faults):
        m.ledger.fault_count = before
    if faults and all(faults):
        certain = all(found[0].certain for found in faults)
        m.ledger.events += [replace(fault, certain=fault.certain and certain) for fault in faults[0]]
    elif (is_chosen or is_input(condition)) and not any(written for _, written in m.forks):
        chosen = [fault for found in faults for fault in found if not fault.by_luck]
        m.ledger.events += [replace(fault, certain=False) for fault in chosen]
    return result


def each(m: Machine, value: Value, action: Callable[[Value], Value | None]) -> Value | None:
    """Applies an action to each alternative of a value."""
    value = m.narrow(value)
    if isinstance(value, Either):
        return split(m, value.condition, lambda: each(m, value, action), is_chosen=is_half_known(value))
    return action(value)


def is_half_known(value: Value) -> bool:
    """Whether a setting chooses between an array and something unknown, which must not hide the array's faults."""
    if not isinstance(value, Either) or {type(value.yes), type(value.no)} != {Array, Unknown}:
        return False
    test = value.condition.inner if isinstance(value.condition, Not) else value.condition
    return isinstance(test, Test) and isinstance(test.key, Unknown) and test.key.owner is not None


def open_exits(m: Machine) -> Exits:
    return Exits(m.trail.mark(), len(m.forks))


def leave(m: Machine, exits: Exits, value: Value) -> None:
    """Records the current path as one that jumps to where `exits` is gathered."""
    if len(exits.taken) >= _MAX_EXITS:  # their states would cost the square of their number
        last = exits.taken[-1]
        exits.taken[-1] = Exit(
            Test(), last.changes, widen(m, last.value, value, Why.BUDGET("a function has many exits"))
        )
        return
    condition = all_of(condition for condition, _ in m.forks[exits.forks :])
    value, changes = _snapshot(m, exits.mark, value)
    exits.taken.append(Exit(condition, changes, value))


def gather(m: Machine, exits: Exits, last: Value | None) -> Value | None:
    """Joins the paths that jumped with the current one, whose value is `last`."""
    taken, exits.taken = exits.taken, []
    if not taken:
        return last
    if exits is m.frame.exits and not m.frame.captured:
        # Nothing will read the function's variables again, so they need no join.
        dead = id(m.frame.variables)
        m.trail.release(exits.mark, m.frame.variables)
        taken = [each._replace(changes={s: c for s, c in each.changes.items() if s[0] != dead}) for each in taken]
    if last is None:
        _, changes, last = taken.pop()
        m.trail.rewind(exits.mark)
        m.trail.apply(changes)
    for condition, changes, value in reversed(taken):
        last, rest = _snapshot(m, exits.mark, last)
        m.trail.rewind(exits.mark)
        _merge(m, condition, changes, rest)
        last = join(m, condition, value, last)
    return last


def _side(m: Machine, condition: Condition, path: Path, written: bool) -> Value | None:
    m.decisions.assume(condition)
    m.forks.append((condition, written))
    try:
        return path()
    finally:
        m.forks.pop()


def _snapshot(m: Machine, mark: int, result: Value) -> tuple[Value, Changes]:
    """The end of a path. What it learnt about free sizes is written into its values, since a join forgets that."""
    changes = m.trail.changes(mark)
    ties, runs = m.facts.ties, m.facts.runs
    if any(table is ties or table is runs for table, _ in changes.values()):
        result = _settled(m, result)
        for slot, (table, value) in changes.items():
            if isinstance(value, Array | Int | Tuple):
                changes[slot] = table, _settled(m, value)
    return result, changes


def _settled(m: Machine, value: Value, depth: int = 0) -> Value:
    if isinstance(value, Array) and (shape := m.facts.settle_shape(value.shape)) != value.shape:
        return value.restated(shape)
    if isinstance(value, Int) and (size := m.facts.settle(value.size)) != value.size:
        return Int(size)
    if isinstance(value, Tuple) and depth < 2:
        items = tuple(_settled(m, item, depth + 1) if isinstance(item, Value) else item for item in value.items)
        return value if items == value.items else Tuple(items, value.fields)
    return value


def _merge(m: Machine, condition: Condition, yes: Changes, no: Changes) -> None:
    """From the state before a fork, writes the join of what its two sides changed.

    Each side has been run and undone, and has left only the slots that it wrote, so a join costs what the branch wrote
    and not what the state holds. A slot that holds a value gets the join of the two under `condition`, or the one value
    if only one side set it. A fact or a mark survives only if both sides agree on it. A fact about sizes that one side
    learnt is filed under that side of the test, and comes back when a later branch takes the same side: that is how two
    `if self.causal:` blocks can rely on each other.
    """
    trail, decisions = m.trail, m.decisions
    by_side: tuple[LearntFacts, LearntFacts] = {}, {}
    differing = []
    for slot, (table, _) in (yes | no).items():
        key = slot[1]
        before = table.get(key, MISSING)
        a = yes[slot][1] if slot in yes else before
        b = no[slot][1] if slot in no else before
        index = decisions.tables.get(slot[0])
        if a is b:
            trail.set(table, key, a)
        elif table is decisions.by_branch:
            if a is MISSING or b is MISSING:
                trail.set(table, key, a if b is MISSING else b)
        elif index is not None or table is m.marks:
            if a == b:
                trail.set(table, key, a)
            elif index in decisions.size_tables and key.kind is not Kind.FREE:
                for learnt, value in zip(by_side, (a, b)):
                    if value is not MISSING:
                        learnt[index, key] = value
            elif before is not MISSING and table is m.marks:
                trail.set(table, key, MISSING)
        elif a is MISSING or b is MISSING:
            trail.set(table, key, a if b is MISSING else b)
        else:
            differing.append((table, key, a, b))
    for side, learnt in zip((condition, negate(condition)), by_side):
        if learnt:
            trail.set(decisions.by_branch, side, decisions.by_branch.get(side, {}) | learnt)
    # Containers first, since a join of two variables may read them.
    for table, key, a, b in sorted(differing, key=lambda entry: isinstance(entry[2], Value)):
        trail.set(table, key, join_slot(m, condition, a, b))
