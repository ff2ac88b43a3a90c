"""A run that follows one call to its end, whatever it costs, and shows each step to an onlooker."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from shapelsp.infer.values import Arguments, Function, Value
from shapelsp.shapes.causes import Cause, Why

if TYPE_CHECKING:
    from shapelsp.infer.operations.context import Call
    from shapelsp.infer.state.machine import Machine

_MAX_REPEATS = 12  # of a function within itself


class Follower(Protocol):
    def around(self, call: Call, callee: Value, arguments: Arguments, run: Callable[[], Value | None]) -> Value | None:
        """Makes a call, by `run`. None if it does not come back."""

    def stored(self, call: Call, target: Value, name: str | None, value: Value) -> None:
        """Before an attribute is assigned, or with no name an item."""

    def skipped(self, call: Call, cause: Cause) -> None:
        """A function has given no result, and all that it did is undone."""


def run(m: Machine, function: Function, body: Callable[[], Value | None]) -> Value | Cause:
    """In place of `metering.run`: no call is replayed, and none has a budget of its own."""
    repeats = sum(each.function is not None and each.function.node is function.node for each in m.frames)
    if repeats > (_MAX_REPEATS if len(m.forks) < repeats else 2):  # the second where no value ends it
        return Why.CALLEE(f"`{function.name}` is recursive")
    mark = m.trail.mark()
    if (result := body()) is None:
        m.trail.rewind(mark)
    return result or Why.NO_RETURN(f"`{function.qualified_name}` raises for these arguments")
