"""What a run knows because its entry point is a script."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from shapelsp.infer.values import Table, Value
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.namespaces import Namespace


@dataclass(slots=True)
class Script:
    top: Frame | None = None  # its variables are the globals of the script's module
    rebound: Table[Hashable, Value] = field(default_factory=Table)  # or else the globals that it has assigned
    epochs: int = 0  # how often a data set has been gone through
    commands: int = 0  # how many ways the parsers that were met have of being given no option
    command: int | None = None  # in a run with the default options: which of those it takes
    has_default_sizes: bool = False  # the entry point needs no argument, and has defaults that may be sizes
    sizes: dict[str, int] = field(default_factory=dict)  # those, in a run with the default options

    def top_of(self, namespace: Namespace) -> Frame | None:
        """The frame that holds the globals which code in this namespace sees, if one does."""
        return self.top if self.top is not None and self.top.namespace is namespace else None

    @property
    def key(self) -> Hashable:
        """What a call's result may depend on."""
        return self.top and (self.top.namespace, tuple(self.top.variables)), self.command, tuple(self.rebound)
