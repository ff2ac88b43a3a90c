"""What a library rule can do as Python code would: read, write and compute with values, and open regions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from shapelsp.infer.operations import containers
from shapelsp.infer.operations.view import View
from shapelsp.infer.outcome import Sighting
from shapelsp.infer.state import branching, joins
from shapelsp.infer.state.machine import UNSURE
from shapelsp.infer.values import Class, Dict, Instance, Items, List, Table, Tuple, Unknown, Value, element_of, key_of
from shapelsp.infer.values.conditions import Condition
from shapelsp.infer.values.declarations import Trait
from shapelsp.infer.values.hints import Hint
from shapelsp.infer.values.regions import Region
from shapelsp.shapes.causes import Cause
from shapelsp.syntax.spans import Label


class Actor(View):
    """The half of `Call` that knows nothing of arrays. Every write is undone with its branch."""

    __slots__ = ()

    # Expressions

    def attribute(self, value: Value, name: str) -> Value:
        return self._python.load_attribute(self._machine, value, name, self.node)

    def method(self, instance: Instance, name: str) -> Value | None:
        return self._python.method(self._machine, instance, name, self.node)

    def subscript(self, value: Value, key: Value) -> Value:
        return self._python.load_item(self._machine, value, key, self.node)

    def unary(self, operator: str, operand: Value) -> Value:
        return self._python.unary(self._machine, operator, operand, self.node)

    def binary(self, operator: str, left: Value, right: Value) -> Value:
        return self._python.binary(self._machine, operator, left, right, self.node)

    def part(self, given: Unknown, key: object, suffix: str) -> Value:
        """Something that is read from an unknown value: the same each time."""
        return self._python.part(self._machine, given, key, suffix, self.node)

    def import_module(self, name: str) -> Value:
        return self._python.import_module(self._machine, name)

    def hint(self, value: Value) -> Hint:
        return self._python.to_hint(self._machine, value)

    def cast(self, value: Value, hint: Hint) -> Value:
        """The value, sharpened by an annotation that is not held against it."""
        return self._python.cast(self._machine, value, hint, self.node)

    # Writes

    def write(self, table: Table[str, Any], key: str, value: object) -> None:
        self._machine.trail.set(table, key, value)

    def store_attribute(self, target: Value, name: str, value: Value) -> None:
        self._python.store_attribute(self._machine, target, name, value, self.node)

    def rebind(self, node: ast.expr, value: Value) -> None:
        """Makes a variable or an attribute hold another value, with no assignment in the source."""
        self._python.rebind(self._machine, node, value)

    def set_trait(self, cls: Class, name: str, value: object = True) -> None:
        """For the rule of a class decorator, or of a function that registers a class."""
        self.mark(Trait(cls, name), value)

    def declare(self, effect: Value) -> None:
        """For a call whose effect on the whole process lasts. See `declared`."""
        self._python.declare(self._machine, effect)

    def assert_that(self, condition: Condition) -> None:
        self._machine.decisions.assume(condition)

    def doubt_path(self) -> None:
        """From here on no fault is certain, since the author may know more of this path than its tests say."""
        self.mark(UNSURE)

    # Containers. `containers.py` says what each does.

    def refreshed(self, value: Value) -> Value:
        return containers.refreshed(self._machine, value)

    def bounded(self, items: Items) -> Items:
        return containers.bounded(self._machine, items)

    def set_of(self, items: Items) -> Value:
        return containers.set_of(self._machine, items)

    def entry_at(self, mapping: Dict, key: Value) -> Value | None:
        return containers.entry_at(self._machine, mapping, key)

    def store_entry(self, mapping: Dict, key: Value, value: Value) -> None:
        containers.store_entry(self._machine, mapping, key, value)

    def update(self, mapping: Dict, other: Value) -> None:
        containers.update(self._machine, mapping, other)

    def forget(self, container: Value, cause: Cause) -> None:
        containers.forget(self._machine, container, cause)

    # Paths

    def one_of(self, options: Sequence[Value]) -> Value:
        return joins.one_of(self._machine, options)

    def join(self, condition: Condition, yes: Value, no: Value) -> Value:
        return joins.join(self._machine, condition, yes, no)

    def widen(self, old: Value, new: Value) -> Value:
        return joins.widen(self._machine, old, new)

    def on_both_sides(self, condition: Condition, action: Callable[[], Value]) -> Value | None:
        return branching.fork(self._machine, condition, action, action, written=False)

    def note_layer(self) -> None:
        """A layer has been built, so a run on known values is worth following on."""
        meter = self._machine.meter
        meter.in_model |= meter.is_generous and not meter.is_trace

    def spend(self) -> None:
        """Counts a step, for work that grows with the size of a value."""
        self._machine.meter.steps += 1

    # Scripts

    def begin_epoch(self) -> None:
        """A data set is gone through."""
        self._machine.script.epochs += 1
        self._machine.meter.saw_callers = True  # the loops around it will ask

    def default_command(self, count: int) -> int | None:
        """Which of the script's `count` commands is run with its default options. None if options stand for any."""
        script = self._machine.script
        script.commands = max(script.commands, count)
        self._machine.meter.saw_callers = True
        return script.command

    # Regions

    def note_site(self, name: str, options: Mapping[str, Value], stop: Cause | None = None) -> None:
        """For `shapelsp regions`: a compiler is applied here. With `stop`, what it compiles is not followed."""
        site, sightings = Label(self.place.span, name), self._machine.ledger.sightings
        written = {each.arg: each.value for each in getattr(self.node, "keywords", ())}
        sightings.append(Sighting(site, "site", site.span, name))
        for key, value in options.items():
            items = value.items if isinstance(value, Tuple | List) else (value,)
            constants = tuple(key_of(element_of(item)) for item in items)
            text = "?" if ... in constants else repr(constants if isinstance(value, Tuple | List) else constants[0])
            if key in written:
                text = ast.unparse(written[key]) if text == "?" else text
            sightings.append(Sighting(site, "option", site.span, f"{key}={text}"))
        if stop:
            sightings.append(Sighting(site, "gap", site.span, stop.text))

    def within(self, region: Region | None) -> AbstractContextManager[None]:
        """Enters a region; None steps out of all of them, as a callback does."""
        return self._machine.within(region)

    @contextmanager
    def staging_only_tracers(self) -> Iterator[None]:
        """In the open regions, what is computed from constants stays concrete."""
        regions = self._machine.regions
        self._machine.regions = [replace(region, stages_all=False) for region in regions]
        try:
            yield
        finally:
            self._machine.regions = regions

    @contextmanager
    def without_faults(self) -> Iterator[None]:
        """For code that is run on made-up values, whose shapes mean nothing."""
        with self._machine.ledger.silence(), self._machine.ledger.aside():
            yield

    def without_findings(self) -> AbstractContextManager[None]:
        return self._machine.unobserved()
