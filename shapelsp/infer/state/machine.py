"""The state of the interpreter while it runs one entry point."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from shapelsp.infer.outcome import CalleeFault, Fault, FaultKind, Sighting
from shapelsp.infer.state import budgets
from shapelsp.infer.state.ledger import Ledger, Proviso
from shapelsp.infer.state.memos import Remembered
from shapelsp.infer.state.ranks import OpenRanks
from shapelsp.infer.state.script import Script
from shapelsp.infer.values import Either, EnumMember, Native, Place, Table, Unknown, Value, guesses, number_kind
from shapelsp.infer.values.conditions import Condition, Decisions, is_mode
from shapelsp.infer.values.declarations import Scratch
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.regions import Region
from shapelsp.shapes.causes import FINDING, Cause, Why
from shapelsp.shapes.facts import Facts
from shapelsp.shapes.trail import Trail
from shapelsp.syntax.signatures import quoted
from shapelsp.syntax.source import Located, Source
from shapelsp.syntax.spans import Label, Span

if TYPE_CHECKING:
    from shapelsp.infer.program import Program
    from shapelsp.infer.python.notes import Recorder


T = TypeVar("T")
_RAISING = (FaultKind.SHAPE, FaultKind.AXIS, FaultKind.PATTERN)
_MAX_CHAIN = 6  # of the calls that lead to a fault, the innermost are shown
UNSURE = "unsure"  # in `marks`: this path has taken an axis not to be 1 that its author may know to be


class Entered(set[ast.AST], Scratch):
    """The functions whose bodies have been run."""


class Machine:
    def __init__(self, program: Program, *, isolated: bool = False) -> None:
        self.program = program
        self.isolated = isolated  # it works out a global, an annotation or a generic instance, and reports nothing
        self.trail = Trail()
        self.facts = Facts(self.trail)
        self.decisions = Decisions(self.facts)
        self.frames: list[Frame] = []
        self.frame: Frame = None  # type: ignore[assignment]  # set by the first `running`
        self.forks: list[tuple[Condition, bool]] = []  # open ones, and whether each is a branch in the source
        self.regions: list[Region] = []
        self.tracers: frozenset[str] = frozenset()  # the libraries of those
        self.ledger = Ledger(is_open=isolated)
        self.meter = budgets.Meter(budgets.DEFINITION_STEPS if isolated else budgets.ENTRY_STEPS)
        self.follower = program.follower
        if self.follower is not None:
            self.meter.limit = budgets.WALK_STEPS // (10 if isolated else 1)
            self.meter.in_model = True
        self.pooled = 0  # the steps on meters of their own
        self.ranks = OpenRanks()
        self.script = Script()
        self.marks: Table[Hashable, Any] = Table()  # written through the trail: a join keeps what agrees
        self.deferred: list[Callable[[], object]] = []  # run when the entry point has ended
        self.remembered: dict[Hashable, Any] = {}  # what `python/` has worked out once in this run
        self.recalled: dict[Hashable, Remembered] = {}  # the program's memos that it has used
        self.recorder: Recorder | None = None
        self.root: Place | None = None  # the function that is the entry point
        self.layer: Native | None = None  # whose rule is running
        self.opens = False  # known values are being followed, so names in installed packages mean their source
        self.annotated = False  # the entry point has a shape in its signature
        self.names_axes = False  # its file uses jaxtyping
        self.states: dict[type, Any] = {}

    def state(self, kind: type[T]) -> T:
        """The one instance of a class for this run. It is not undone with a branch, as `marks` are."""
        if kind not in self.states:
            self.states[kind] = kind()
        found: T = self.states[kind]
        return found

    @property
    def source(self) -> Source:
        return self.frame.namespace.source

    @property
    def region(self) -> Region | None:
        return self.regions[-1] if self.regions else None

    @property
    def is_opening(self) -> bool:
        """Never in compiled code, since nothing could be reported of what is found there."""
        return self.opens and "torch" not in self.tracers

    @property
    def files(self) -> tuple[str, ...]:
        """Of the open frames and of the compile sites."""
        paths = [frame.namespace.source.path for frame in self.frames]
        return tuple(dict.fromkeys([*paths, *(region.site.span.path for region in self.regions)]))

    @property
    def allowance(self) -> budgets.Budget:
        if self.follower is not None:
            return budgets.TO_THE_END
        return budgets.IN_REGION if self.regions or self.meter.is_generous else self.meter.budget

    @property
    def in_mode(self) -> bool:
        """Whether a flag or an option selects this branch. Such a branch is often only for sizes that are equal."""
        return any(written and is_mode(condition) for condition, written in self.forks)

    def place(self, node: Located) -> Place:
        return Place(self.frame.namespace.source, node)

    def unknown(self, cause: Cause, node: Located) -> Unknown:
        return Unknown(cause, Place(self.frame.namespace.source, node))

    def narrow(self, value: Value) -> Value:
        """The value without the alternatives that this path has ruled out at its top."""
        while type(value) is Either:
            outcome = self.decisions.decide(value.condition)
            if outcome is None:
                break
            value = value.yes if outcome else value.no
        return value

    def is_number(self, value: Value) -> bool:
        """An unknown counts if it has been used as a size, or is named like a count or a scalar field of a config."""
        if not isinstance(value, Unknown):
            return number_kind(value) is not None
        if isinstance(value, EnumMember):
            return value.is_number
        if value in self.marks or value.traced or not guesses.is_number(value.name or ""):
            return value in self.marks
        self.ledger.assume(Proviso(f"`{value.name}` is a number"))
        return True

    def pay_for_fork(self) -> None:
        """A run on known values ends when it has come to consist of doubt."""
        if self.meter.level and not self.meter.is_trace and self.follower is None:
            self.pooled += budgets.FORK_STEPS * len(self.forks)
            if self.pooled >= budgets.POOL_STEPS:
                raise budgets.Exhausted

    def running(self, frame: Frame) -> _Running:
        return _Running(self, frame)

    @contextmanager
    def within(self, region: Region | None) -> Iterator[None]:
        """Enters a region; None steps out of all of them, as a callback does."""
        previous = self.regions, self.tracers
        self.regions = [] if region is None else [*self.regions, replace(region, depth=len(self.frames))]
        self.tracers = frozenset(each.library for each in self.regions)
        if region is not None:
            self.ledger.sightings.append(Sighting(region.site, "entered", region.site.span, region.kind))
        try:
            yield
        finally:
            self.regions, self.tracers = previous

    @contextmanager
    def opening(self, when: bool = True) -> Iterator[None]:
        previous, self.opens = self.opens, when
        try:
            yield
        finally:
            self.opens = previous

    @contextmanager
    def unobserved(self) -> Iterator[None]:
        """Drops every event, for code that is expected to fail."""
        events, deferred = len(self.ledger.events), len(self.deferred)
        try:
            yield
        finally:
            del self.ledger.events[events:], self.deferred[deferred:]

    def report(self, fault: Fault, node: Located) -> None:
        """Reports a shape fault. One that the entry point's values cause in a callee is reported at the call."""
        if not fault.certain or fault.rule not in _RAISING:  # a path on which the library raises needs no proof
            self.lose(FINDING, self.place(node))
        self.ledger.fault_count += 1
        if self.isolated or self.ledger.silenced:
            return
        if self.script.command is not None and any(written for _, written in self.forks):
            return  # whoever selects this branch may pass other options too
        if fault.rule == FaultKind.SHAPE and not (fault.certain or fault.is_named or self.annotated or self.names_axes):
            return  # where nobody has named the axes, two sizes that must be equal are commonly meant to be
        self.ranks.faulted_in_branch |= any(written for _, written in self.forks)
        if self.ranks.expansion and fault.by_luck and self.in_mode:
            return  # the branch may be for when the run is just those axes
        if fault.certain and UNSURE in self.marks:
            fault = replace(fault, certain=False)
        callees = self.callees()
        if not callees:
            self.ledger.events.append(fault)
            return
        first = callees[0]
        if first.site is None or first.function is None or self.is_conditional(callees):
            return
        operands = f" on {' and '.join(label.text for label in fault.labels)}" if fault.labels else ""
        code = f"`{quoted(node)}`" if isinstance(node, ast.expr) else "it"
        inner = Label(fault.span, f"{code} {'fails' if fault.certain else 'needs this'}{operands} here")
        chain = [
            Label(frame.site.span, f"`{frame.function.qualified_name}` is called here")
            for frame in callees[1:]
            if frame.function and frame.site and frame.site.span != fault.span
        ]
        called = Label(first.site.span, "it happens for the call here")
        message = f"in `{first.function.qualified_name}`, {fault.message}"
        rule = FaultKind.ARGUMENT if fault.rule in (FaultKind.RETURN, FaultKind.VARIABLE) else fault.rule
        self.ledger.events.append(
            CalleeFault(
                span=first.site.span,
                rule=rule,
                certain=fault.certain,
                message=message,
                by_luck=fault.by_luck,
                related=(inner, *list(dict.fromkeys(chain))[: -_MAX_CHAIN - 1 : -1], *fault.related),
                help=fault.help,
                resize=fault.resize,
                callees=tuple(frame.function for frame in callees if frame.function),
                at_return=replace(fault, related=(*fault.related, called)) if isinstance(node, ast.Return) else None,
            )
        )

    def note_traced(self, name: Span, text: str) -> None:
        self.ledger.sightings += [Sighting(region.site, "function", name, text) for region in self.regions]

    def stop(self, cause: Cause, node: Located) -> None:
        """Notes a call in a region whose code is not looked at."""
        if self.regions and not self.isolated:
            is_target = len(self.frames) == self.regions[-1].depth and cause.why not in (Why.BRANCHES, Why.BUDGET)
            for region in self.regions:
                is_gap = is_target and region is self.regions[-1]
                span = region.site.span if is_gap else self.source.span(node)
                self.ledger.sightings.append(Sighting(region.site, "gap" if is_gap else "stop", span, cause.text))

    def lose(self, cause: Cause, place: object) -> None:
        """Notes the first reason why the entry point is not proven."""
        if self.isolated or not self.ledger.is_proving:
            return
        if not (isinstance(place, Place) and self.root and _encloses(self.root, place)):
            callees, executing = self.callees(), self.frame.statements
            place = callees[0].site if callees else self.place(executing[-1]) if executing else self.root
        if isinstance(place, Place):
            self.ledger.lose(cause, place)

    def callees(self) -> list[Frame]:
        """The open frames above the innermost one whose code lies within the entry point."""
        count, self.meter.saw_callers = len(self.frames), True
        while count and not self.frames[count - 1].local:
            count -= 1
        return self.frames[count:]

    def is_conditional(self, callees: list[Frame]) -> bool:
        """Whether the caller's values might keep the callees from getting here."""
        opened = min((frame.exits.forks for frame in callees if frame.exits), default=len(self.forks))
        exits = [frame.exits for frame in callees] + [
            each for frame in callees for pair in frame.loops for each in pair
        ]
        return any(written for _, written in self.forks[opened:]) or any(each and each.taken for each in exits)


class _Running:
    """Makes a frame the current one. It is entered too often to be a generator."""

    __slots__ = ("forks", "frame", "machine", "previous")

    def __init__(self, machine: Machine, frame: Frame) -> None:
        self.machine, self.frame, self.previous, self.forks = machine, frame, machine.frame, len(machine.forks)

    def __enter__(self) -> Frame:
        self.machine.frames.append(self.frame)
        self.machine.frame = self.frame
        return self.frame

    def __exit__(self, *_: object) -> None:
        self.machine.frames.pop()
        del self.machine.forks[self.forks :]
        self.machine.frame = self.previous


def _encloses(outer: Place, inner: Place) -> bool:
    return inner.source is outer.source and outer.node.lineno <= inner.node.lineno <= (outer.node.end_lineno or 0)
