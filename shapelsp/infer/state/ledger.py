"""What a run has found, lost and assumed. Whether its function is proven is read from here alone.

What it has read is recorded by `infer/reading.py`, since that also takes in the runs that it waits on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shapelsp.infer.outcome import Event, Fault, Member, Proof, Sighting
from shapelsp.infer.values import Function, Place
from shapelsp.shapes.causes import FINDING, Cause, Why
from shapelsp.shapes.sizes import Size, Symbol
from shapelsp.syntax.spans import Span


class Proviso(NamedTuple):
    """Something that inference took for granted. It becomes a condition of the proof if a check rests on it."""

    text: str
    about: frozenset[Symbol] | None = None  # it matters only to a check of these sizes; None for any check
    callee: Function | None = None  # it is moot if this function is proven outright
    of_result: bool = False  # it matters only through the result of one operation
    natural: Size | None = None  # it is moot if, by the time of the check, this has been shown to be at least 0


class Ledger:
    def __init__(self, *, is_open: bool) -> None:
        self.events: list[Event] = []
        self.sightings: list[Sighting] = []
        self.fault_count = 0  # reported or not
        self.silenced = 0  # while positive, shape faults are dropped
        self.is_open = is_open  # whether losses and provisos are wanted at all
        self.loss: tuple[Cause, Place] | None = None  # the first
        self.provisos: dict[Proviso, None] = {}
        self.conditions: dict[Proviso, None] = {}
        self.members: dict[Member, None] = {}  # read from instances of which only the class is known
        self.checked_members: tuple[Member, ...] = ()
        self.checked_calls: set[Span] = set()

    @property
    def is_proving(self) -> bool:
        return self.is_open and self.loss is None

    @property
    def faults(self) -> list[Fault]:
        return [event for event in self.events if isinstance(event, Fault)]

    def lose(self, cause: Cause, place: Place) -> None:
        self.loss = self.loss or (cause, place)

    def assume(self, proviso: Proviso) -> None:
        if self.is_open:
            self.provisos[proviso] = None

    def require(self, proviso: Proviso) -> None:
        """For a check that is not derived, and so is a condition by itself."""
        if self.is_open:
            self.conditions[proviso] = None

    def drop_results(self, since: int) -> None:
        """After a statement that kept nothing of what it computed. `since` is the number of provisos before it."""
        for proviso in list(self.provisos)[since:] if len(self.provisos) > since else ():
            if proviso.of_result:
                del self.provisos[proviso]

    def rest_on(self, matters: Callable[[Proviso], bool]) -> None:
        """After a check that was derived: makes conditions of the provisos about the sizes in it."""
        self.conditions.update((each, None) for each in self.provisos if matters(each))
        self.checked_members = tuple(self.members)

    @contextmanager
    def silence(self, when: bool = True) -> Iterator[None]:
        self.silenced += when
        try:
            yield
        finally:
            self.silenced -= when

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For code that the function does not run as it is run here, and that so has no bearing on its proof."""
        was_open, self.is_open = self.is_open, False
        try:
            yield
        finally:
            self.is_open = was_open

    @contextmanager
    def standing_in(self, proviso: Proviso | None) -> Iterator[None]:
        """An annotation makes up for what is lost inside, on this proviso. The checks inside are not the proof's."""
        before, conditions, members = self.loss, self.conditions, self.checked_members
        if proviso:
            self.conditions = {}
        try:
            yield
        finally:
            if proviso:
                if self.loss is not before:
                    self.assume(proviso)
                self.loss, self.conditions, self.checked_members = before, conditions, members

    def proof(self, span: Span, name: str) -> Proof:
        if faults := self.faults:
            return Proof(span, name, False, faults[0].span, FINDING.text, (), Why.FINDING.value)
        if self.loss is None:
            texts = tuple(dict.fromkeys(condition.text for condition in self.conditions))
            return Proof(span, name, True, None, None, texts, None, self.checked_members)
        cause, place = self.loss
        text = "an operation fails on some paths" if cause.why is Why.FINDING else cause.text
        return Proof(span, name, False, place.span, text, (), cause.why.value)
