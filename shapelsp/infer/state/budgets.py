"""How much work an entry point is worth. A step is about one expression or statement.

Budgets are there to bound doubt: forks, loops of unknown length, and calls on values that are not known. A call on
known values is only as long as the program's own run, and a trace is only as long as its code if each function in it
is run once. So those two get a meter of their own, which also makes them the same work whoever calls them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from shapelsp.infer.values import Value

ENTRY_STEPS = 400_000
DEFINITION_STEPS = 6_000  # for a global, an annotation or a generic instance
INVARIANT_STEPS = 600  # of those, for a method that may keep the shape of an attribute
RETRY_STEPS = 3_000  # of an entry point that is worth running again with an operand of unknown shape at each rank
OWN_STEPS = 100_000  # on a meter of its own
KERNEL_STEPS = 30_000  # for one run of a kernel's body
CALLEE_KERNEL_STEPS = 2_500  # the same, where it is launched by a callee of the entry point
POOL_STEPS = 60_000  # on all such meters, after which only a function that has not been traced yet gets one
WALK_STEPS = 2_000_000  # for the one call that a follower watches
FORK_STEPS = 40  # what a fork on one of them takes from that, for each fork that it is within
MAX_METERS = 20  # within one another
DOUBTFUL_METERS = 8  # of those, for a script's calls on values that are only partly known
BATCH_STEPS = 1_500  # of a script's first batch, above which the other full ones are not followed
PROBATION_STEPS = 1_500  # of a call on known values, before it has come to a layer or an array
DOUBT_STEPS = 1_500  # of a trace, for running code again on values that are not known
STEPS_PER_STATEMENT = 6  # a low estimate, by which a callee that cannot finish is not started


class Budget(NamedTuple):
    depth: int  # of calls
    per_call: int  # for one call from the entry point, with all that it calls
    total: int  # for all of the entry point's calls
    unrolling: int  # after which the rest of a loop of known length is taken as one of unknown length
    looping: int  # for one nest of loops, after which each gets a single pass
    passes: int  # over a loop of unknown length, after the first


IN_REGION = Budget(24, OWN_STEPS, 20_000, 3_000, 8_000, 3)
ANNOTATED = Budget(5, 3_000, 5_000, 2_500, 4_000, 3)
DEFINITION = Budget(7, 1_500, 4_000, 1_500, 3_000, 2)
COMPILING = Budget(5, 2_000, 5_000, 500, 3_000, 2)
SCRIPT = Budget(6, 2_000, 6_000, 1_500, 5_000, 1)  # a program that builds its own model and data
# With no annotation and no compile site, a finding needs an array that is made here or by a nearby callee.
WITH_ARRAYS = Budget(4, 400, 600, 100, 200, 1)
WITHOUT_ARRAYS = Budget(2, 30, 60, 0, 400, 1)
SMALL_INSTANCE = Budget(4, 120, 400, 100, 200, 1)  # of a generic instance, for one of those two
SMALL = (WITH_ARRAYS, WITHOUT_ARRAYS, SMALL_INSTANCE)
TO_THE_END = Budget(80, WALK_STEPS, WALK_STEPS, WALK_STEPS, WALK_STEPS, 3)
DECORATOR = Budget(4, 250, 10**9, 100, 200, 1)  # one that does more than wrap is busy with something other than shapes


class Exhausted(Exception):
    """The step budget of an entry point or of a call has run out."""


@dataclass(slots=True)
class Meter:
    """What one run has spent."""

    limit: int  # the step at which the entry point, or the call that is open, runs out
    budget: Budget = DEFINITION
    steps: int = 0
    callee_steps: int = 0
    nesting: int = 0  # of calls of every sort
    nest_started: int = 0  # the step at which the outermost open call began
    loop_started: int | None = None  # the same for loops
    in_call: bool = False  # one that is paid for from `per_call`
    level: int = 0  # how many meters this one is within
    base: int = 0  # how many frames were open when it started
    is_trace: bool = False
    in_model: bool = False  # a layer is being built, or a known array worked on
    doubt: int = 0  # the steps that count towards `DOUBT_STEPS`
    results: dict[Hashable, tuple[Value, int]] = field(
        default_factory=dict
    )  # of traced calls by outline, with their steps
    saw_callers: bool = False  # something looked at the frames below `base`
    saw_files: bool = False  # or only at their files

    @property
    def is_generous(self) -> bool:
        """A run on known values that has come to no layer and no array for long is busy with something else."""
        return self.level > 0 and not self.in_call and (self.in_model or self.steps < PROBATION_STEPS)

    @property
    def is_doubt_spent(self) -> bool:
        return self.is_trace and self.doubt >= DOUBT_STEPS

    @contextmanager
    def doubting(self) -> Iterator[None]:
        doubt, started = self.doubt, self.steps
        try:
            yield
        finally:
            self.doubt = doubt + (self.steps - started) * self.is_trace

    @contextmanager
    def decorating(self) -> Iterator[None]:
        previous, spent, self.budget = self.budget, self.callee_steps, DECORATOR
        try:
            yield
        finally:
            self.budget, self.callee_steps = previous, spent
