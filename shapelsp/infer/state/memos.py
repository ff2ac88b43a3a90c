"""What the program has worked out once for all runs."""

from __future__ import annotations

from typing import Any, NamedTuple

from shapelsp.infer.outcome import Dependency
from shapelsp.infer.state.ledger import Proviso


class Remembered(NamedTuple):
    value: Any
    consulted: set[Dependency]
    provisos: tuple[Proviso, ...] = ()
    height: int = 0  # how many definitions waited on one another at most, to work it out


class Waits:
    """Of one run on the definitions that it needed."""

    met_cycle = False  # its result depends on where a cycle of them was entered
    height = 0  # of the longest chain of them
