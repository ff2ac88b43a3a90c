"""Does equal calls once. Nothing but the time may show whether a call was run or replayed.

A call on a meter of its own depends on the objects that it can reach, and on what the machine's tables say of those.
Their image (`images.py`) is its key. The record holds what the call made and wrote, in terms of the key's nodes, and
a replay does the same to the nodes of another call. No call is recorded that found something or looked at its callers.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, cast

from shapelsp.infer import reading
from shapelsp.infer.outcome import Dependency, Sighting
from shapelsp.infer.state import budgets
from shapelsp.infer.state.images import Builder, Image, NoImage, Writer, reachable
from shapelsp.infer.state.machine import Entered, Machine
from shapelsp.infer.state.memos import Remembered, Waits
from shapelsp.infer.values import Array, Function, Table, Unknown, Value
from shapelsp.infer.values.declarations import Scratch
from shapelsp.infer.values.frames import Frame
from shapelsp.shapes.causes import Cause
from shapelsp.shapes.shape import Run
from shapelsp.shapes.sizes import Symbol
from shapelsp.shapes.trail import MISSING

SWITCH = "SHAPELSP_NO_REUSE"  # for the tests that compare
_WORTH_STEPS = 300  # a shorter call is run sooner than its key is written
_MAX_RECORDS = 400
_TableName = tuple[Any, Any]


class _Effects(NamedTuple):
    made: list[Image]
    births: list[int]
    changed: list[tuple[int, Image]]  # nodes that are written off the trail, such as a size that is made on demand
    written: list[
        tuple[Image, Image, Image]
    ]  # through the trail: a table, a key, and its value, or for a new table its old one
    entries: list[tuple[_TableName, Image, Image]]  # of the machine's tables
    shapes: Image
    outputs: Image  # the result, and the actions that were left for later


class _Record(NamedTuple):
    effects: _Effects
    steps: int
    is_nested: bool  # whether calls within it asked the pool for meters
    files: tuple[str, ...] | None  # of its callers, if it looked at them
    consulted: set[Dependency]
    recalled: dict[Hashable, Remembered]
    entered: set[Any]
    sightings: list[tuple[Sighting, Image]]  # each with its site


class Reuse:
    def __init__(self) -> None:
        self._is_on = SWITCH not in os.environ
        self._records: dict[Hashable, _Record] = {}
        self._costs: dict[object, int] = {}  # the steps that each function took last
        self._shared: dict[int, object] = {}
        self._growing: dict[int, list[object]] = {}  # for each memo, its nodes that make parts on demand

    def call(self, m: Machine, frame: Frame, function: Function, run: Callable[[], Value | Cause]) -> Value | Cause:
        node, pooled = function.node, m.pooled
        cost = self._costs.get(node, _WORTH_STEPS if m.regions else 0)
        key = None
        if self._is_on and cost >= _WORTH_STEPS and not (m.annotated or m.ledger.is_open):
            self._share(m)
            with suppress(NoImage):
                key = _Key(m, frame, self._shared)
        if key and (record := self._records.get(key.image)) and _applies(m, record):
            return key.replay(record)
        result = self._record(m, key, run) if key else run()
        self._costs[node] = m.pooled - pooled
        return result

    def _record(self, m: Machine, key: _Key, run: Callable[[], Value | Cause]) -> Value | Cause:
        ledger, mark, pooled, files = m.ledger, m.trail.mark(), m.pooled, m.files
        counts, sighted = (len(ledger.events), ledger.fault_count), len(ledger.sightings)
        with _afresh(m) as consulted:
            result = run()
            recalled, entered = dict(m.recalled), set(m.state(Entered))
        steps = m.pooled - pooled
        is_nested = steps > m.meter.steps or not m.meter.is_trace
        if (
            steps < _WORTH_STEPS
            or counts != (len(ledger.events), ledger.fault_count)
            or m.meter.saw_callers
            or m.state(Waits).met_cycle
            or (is_nested and m.pooled >= budgets.POOL_STEPS)
        ):
            return result
        self._share(m)
        with suppress(NoImage):
            effects = key.effects(result, mark)
            sites = [(each, key.writer.write(each.site)) for each in dict.fromkeys(ledger.sightings[sighted:])]
            if len(self._records) >= _MAX_RECORDS:
                del self._records[next(iter(self._records))]
            seen = files if m.meter.saw_files else None
            self._records[key.image] = _Record(effects, steps, is_nested, seen, consulted, recalled, entered, sites)
        return result

    def _share(self, m: Machine) -> None:
        """Learns what the memos of this run hold, since a copy of any of that would be another thing."""
        if not self._shared:
            modules = [vars(each) for name, each in sys.modules.items() if name.startswith("shapelsp.")]
            values = (value for each in modules for value in each.values())
            held = (part for each in values for part in (each.values() if type(each) is dict else [each]))
            list(
                reachable(tuple(each for each in held if isinstance(each, Value) or type(each) is object), self._shared)
            )
        for memo in m.recalled.values():
            growing = self._growing.get(id(memo))
            roots = memo.value if growing is None else tuple(part for each in growing for part in _made_on_demand(each))
            if growing is None:
                self._shared[id(memo)] = memo
            if growing is None or roots:
                found = [each for each in reachable(roots, self._shared) if isinstance(each, Unknown | Array | Run)]
                self._growing.setdefault(id(memo), []).extend(found)


def _made_on_demand(node: Any) -> list[object]:
    if isinstance(node, Unknown):
        parts = [node._size, node._shape, *(node.parts or {}).values()]
    else:
        parts = [node._selected] if isinstance(node, Array) else list(node._expansions.values())
    return [part for part in parts if part is not None]


def _applies(m: Machine, record: _Record) -> bool:
    has_room = not record.is_nested or m.pooled + record.steps < budgets.POOL_STEPS
    return has_room and record.files in (None, m.files)


@contextmanager
def _afresh(m: Machine) -> Iterator[set[Dependency]]:
    """With nothing remembered, so that all that the call needs is read again and noted."""
    recalled, m.recalled = m.recalled, {}
    caches: dict[type, Any] = {kind: m.states.pop(kind) for kind in list(m.states) if issubclass(kind, Scratch)}
    try:
        with reading.recording() as consulted:
            yield consulted
    finally:
        reading.note_all(consulted)
        m.recalled = m.recalled | recalled
        for kind, cache in caches.items():
            m.state(kind).update(cache)


class _Key:
    """All that a call can see, as it is when the call starts."""

    def __init__(self, m: Machine, frame: Frame, shared: dict[int, object]) -> None:
        self.m, self._shared = m, shared
        self.writer = writer = Writer(shared, m.frames[0].namespace.source.path)
        given = writer.write((m, tuple(m.regions), frame.function, tuple(frame.variables.values()), frame.axes))
        self._contents = writer.new_contents()
        earlier = [(table, key, value) for (at, key), (table, value) in m.trail.changes(0).items() if at in shared]
        self._before = {name: dict(entries) for name, entries in _tables(m)}
        known = writer.write(tuple(earlier)), *self._entries_about_nodes(self._before, self._contents)
        setting = (
            m.meter.budget,
            m.meter.level,
            m.script.key,
            m.meter.in_model,
            m.opens,
            m.recorder is None,
            m.names_axes,
            bool(m.ledger.silenced),
            m.in_mode,
            tuple(written for _, written in m.forks),
            writer.write(self._shapes()),
        )
        self._count, self._deferred = len(writer.nodes), len(m.deferred)
        self.image = given, known, setting, tuple(self._contents), tuple(self._births(0))

    def effects(self, result: Value | Cause, mark: int) -> _Effects:
        m, writer, inputs = self.m, self.writer, self.writer.nodes[:]
        earlier = m.trail.previous(mark)
        slots = {slot: earlier[slot] for slot in m.trail.changes(mark)}  # in the order of writing, which a table keeps
        outer = {id(frame.variables) for frame in m.frames}
        if any(at in outer for at, _ in slots) or any(id(node) in self._shared for node in inputs):
            raise NoImage
        writer.home = None
        image = writer.write((result, *m.deferred[self._deferred :]))
        changed = [
            (number, now)
            for number, (node, before) in enumerate(zip(inputs, self._contents))
            if not isinstance(node, Table) and (now := writer.contents(node)) != before
        ]
        news = {
            name: {
                key: entries.get(key, MISSING)
                for key in (*before, *entries)
                if entries.get(key, MISSING) is not before.get(key, MISSING)
            }
            for name, entries in _tables(m)
            for before in [self._before.get(name, {})]
        }
        made, written, entries, old_tables = writer.new_contents(), [], [], {id(node) for node in inputs}
        pending = [
            (table, key, old)
            for (_, key), (table, old) in slots.items()
            if isinstance(table, Table) and table is not m.marks
        ]
        while True:
            count = len(writer.nodes)
            entries += self._entries_about_nodes(news, made, take=True)
            # A loop around the call looks at every slot that changed, even of a list that nothing holds any more.
            ready = [each for each in pending if writer.holds(each[0]) or each[2] is not MISSING]
            pending = [each for each in pending if not writer.holds(each[0]) and each[2] is MISSING]
            for table, key, old in ready:
                is_old = id(table) in old_tables or id(table) in self._shared
                written.append(tuple(map(writer.write, (table, key, table.get(key, MISSING) if is_old else old))))
            made += writer.new_contents()
            if len(writer.nodes) == count:
                return _Effects(
                    made, self._births(self._count), changed, written, entries, writer.write(self._shapes()), image
                )

    def replay(self, record: _Record) -> Value | Cause:
        m, builder = self.m, Builder(self.writer.nodes)
        build, effects = builder.build, record.effects
        builder.add(effects.made, effects.births)
        for number, contents in effects.changed:
            builder.fill(builder.nodes[number], contents)
        for table, key, value in effects.written:
            is_new = isinstance(table, int) and table >= self._count
            (m.trail.note if is_new else m.trail.set)(build(table), build(key), build(value))
        for name, key, value in effects.entries:
            _store(m, name, build(key), build(value))
        m.facts.shapes.update(dict.fromkeys(build(effects.shapes)))
        m.ledger.sightings += [each._replace(site=build(site)) for each, site in record.sightings]
        m.state(Entered).update(record.entered)
        m.recalled = record.recalled | m.recalled
        m.pooled += record.steps
        m.meter.saw_files = record.files is not None
        reading.note_all(record.consulted)
        result, *deferred = build(effects.outputs)
        m.deferred += deferred
        return cast(Value | Cause, result)

    def _entries_about_nodes(
        self, tables: dict[_TableName, dict[Any, Any]], contents: list[Image], *, take: bool = False
    ) -> list[tuple[_TableName, Image, Image]]:
        """Those whose keys the call can name. Their values may lead to further nodes, and so to further entries."""
        writer, found = self.writer, []
        left = tables if take else {name: dict(entries) for name, entries in tables.items()}
        while True:
            count = len(writer.nodes)
            for name, entries in left.items():
                for key in [key for key in entries if writer.knows(key)]:
                    found.append((name, writer.write(key), writer.write(entries.pop(key))))
            contents += writer.new_contents()
            if len(writer.nodes) == count:
                return found

    def _shapes(self) -> tuple[tuple[Any, ...], ...]:
        """Which of the sizes that the call can name have been axes of one array."""
        facts, knows = self.m.facts, self.writer.knows
        shapes = (tuple(filter(knows, facts.resolve_shape(shape))) for shape in facts.shapes if len(shape) > 1)
        return tuple(
            dict.fromkeys(shape for shape in shapes if len(shape) > 1 and not all(type(axis) is int for axis in shape))
        )

    def _births(self, first: int) -> list[int]:
        nodes = self.writer.nodes
        symbols = [number for number in range(first, len(nodes)) if isinstance(nodes[number], Symbol)]
        return sorted(symbols, key=lambda number: nodes[number].order)


def _own_tables(m: Machine) -> list[dict[Any, Any]]:
    return [m.remembered, m.ranks.entered_runs, m.ranks.leading_runs, m.ranks.entered_broadcasts]


def _tables(m: Machine) -> Iterator[tuple[_TableName, dict[Any, Any]]]:
    """The machine's tables and its states, each as a dict. A state that is no collection counts by its fields."""
    yield from ((("trailed", at), table) for at, table in enumerate((*m.decisions.own, m.marks)))
    yield from ((("own", at), table) for at, table in enumerate(_own_tables(m)))
    for kind, state in sorted(m.states.items(), key=lambda each: each[0].__qualname__):
        if not isinstance(state, Scratch | Waits):
            for name, part in [(None, state)] if isinstance(state, dict | set | list) else vars(state).items():
                if isinstance(part, dict | set):
                    yield (kind, name), part if isinstance(part, dict) else dict.fromkeys(part, True)
                elif part:
                    yield (kind, name), {None: tuple(part) if isinstance(part, list) else part}


def _store(m: Machine, name: _TableName, key: Any, value: Any) -> None:
    owner, at = name
    if owner == "trailed":
        m.trail.set((*m.decisions.own, m.marks)[at], key, value)
        return
    table = _own_tables(m)[at] if owner == "own" else m.state(owner) if at is None else getattr(m.state(owner), at)
    if isinstance(table, set):
        (table.discard if value is MISSING else table.add)(key)
    elif isinstance(table, list):
        table[:] = () if value is MISSING else value
    elif not isinstance(table, dict):
        setattr(m.state(owner), at, value)
    elif value is MISSING:
        table.pop(key, None)
    else:
        table[key] = value
