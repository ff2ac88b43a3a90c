"""Stretches of code that a compiler or a transform traces."""

from __future__ import annotations

from dataclasses import dataclass, field

from shapelsp.syntax.spans import Label


@dataclass(eq=False)
class Region:
    """Inside one, callees are followed further, and the tracing hooks of the registry fire."""

    kind: str  # the callable that opened it, such as "jax.jit"
    library: str
    site: Label  # where it was asked for
    stages_all: bool  # every result of the library's operations is traced, even one made from constants
    options: dict[str, object] = field(default_factory=dict)
    depth: int = 0  # the number of frames that were open when it was entered
