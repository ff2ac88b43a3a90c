"""What is hostile to a compiler or a transform. Each kind is reported by one rule."""

from dataclasses import dataclass

from shapelsp.infer.outcome import Event
from shapelsp.syntax.spans import Label


@dataclass(frozen=True, kw_only=True)
class Hazard(Event):
    message: str
    fails: bool = True  # a crash or a wrong answer, as opposed to a graph break or a retrace
    help: str | None = None
    related: tuple[Label, ...] = ()  # the compile site, and the calls that lead from it


class Branch(Hazard):
    """Python's control flow depends on the values in an array."""


class HostSync(Hazard):
    """An array's values are needed by code outside the compiled program."""


class DynamicShape(Hazard):
    """A shape depends on the values in an array."""


class Retrace(Hazard):
    """The same code is traced again and again."""
