"""Runs of axes whose length an operation needed to know, and the length that is being tried for one."""

from __future__ import annotations

from dataclasses import dataclass, field

from shapelsp.shapes.shape import Run
from shapelsp.syntax.source import Located


@dataclass(slots=True)
class OpenRanks:
    # A declared run, or the leading axes of one broadcast, to be tried as this many axes.
    expansion: tuple[str | Located, int] | None = None
    entered_runs: dict[Run, None] = field(default_factory=dict)
    leading_runs: dict[Run, Located] = field(default_factory=dict)  # made by a broadcast with an unknown operand
    entered_broadcasts: dict[Located, None] = field(default_factory=dict)
    faulted_in_branch: bool = False
