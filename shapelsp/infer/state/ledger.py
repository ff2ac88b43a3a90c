"""What a run has found, lost and assumed. Whether its function is proven is read from here alone.

What it has read is recorded by `infer/reading.py`, since that also takes in the runs that it waits on.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from shapelsp.infer.outcome import Event, Fault, Proof
from shapelsp.infer.values import Place
from shapelsp.shapes.causes import Cause, Why
from shapelsp.syntax.spans import Label, Span


class Ledger:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.reached: list[tuple[Span, Label]] = []  # a function's name, and a region that enters it
        self.fault_count = 0  # reported or not
        self.loss: tuple[Cause, Place] | None = None  # the first
        self.assumptions: dict[str, None] = {}
        self.silenced = 0  # while positive, shape faults are dropped
        self.trusted = 0  # while positive, an annotation stands in for whatever is lost

    @property
    def is_listening(self) -> bool:
        """Whether a loss or an assumption would count here."""
        return not self.trusted and not self.silenced

    @property
    def faults(self) -> list[Fault]:
        return [event for event in self.events if isinstance(event, Fault)]

    def lose(self, cause: Cause, place: Place) -> None:
        self.loss = self.loss or (cause, place)

    def assume(self, assumption: str) -> None:
        if self.is_listening:
            self.assumptions[assumption] = None

    @contextmanager
    def silence(self, when: bool = True) -> Iterator[None]:
        self.silenced += when
        try:
            yield
        finally:
            self.silenced -= when

    @contextmanager
    def trust(self, when: bool = True) -> Iterator[None]:
        self.trusted += when
        try:
            yield
        finally:
            self.trusted -= when

    def proof(self, span: Span, name: str) -> Proof:
        if faults := self.faults:
            return Proof(span, name, False, faults[0].span, "a finding", ())
        if self.loss is None:
            return Proof(span, name, True, None, None, tuple(self.assumptions))
        cause, place = self.loss
        text = "an operation fails on some paths" if cause.why is Why.FINDING else cause.text
        return Proof(span, name, False, place.span, text, tuple(self.assumptions))
