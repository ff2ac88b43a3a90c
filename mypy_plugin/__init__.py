"""The mypy plugin. Importing this loads neither mypy nor the analysis."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mypy.plugin import Plugin


def plugin(version: str) -> "type[Plugin]":
    from .hooks import ShapePlugin

    return ShapePlugin


def __getattr__(name: str) -> int:
    """`dmypy run` reads `__version__` each time, and restarts the daemon if it has changed."""
    if name != "__version__":
        raise AttributeError(name)
    from .daemon import Daemon

    return int(Daemon.running is not None and Daemon.running.needs_restart())
