"""Notices when programs that a GPU runs at once depend on their order."""

from typing import Any

import numpy as np

_NOBODY, _MANY = -1, -2


class Ledger:
    """Who has touched each element of one array during one launch. Programs are numbered, and come one at a time.

    Each method takes flat indices, and says what is wrong with the access, if anything.
    """

    def __init__(self, size: int) -> None:
        self._writer, self._reader, self._updater = np.full((3, size), _NOBODY, np.int32)

    def read(self, program: int, where: Any) -> str | None:
        raced = _by_another(self._writer[where], program) | _by_another(self._updater[where], program)
        _enter(self._reader, where[self._writer[where] != program], program)
        return "reads what another writes" if raced.any() else None

    def write(self, program: int, where: Any, changes: Any = None) -> str | None:
        """`changes` tells which elements get a new value, if that is known. Storing the same again harms nobody."""
        overwrites = _by_another(self._writer[where], program) & (False if changes is None else changes)
        used = _by_another(self._reader[where], program) | _by_another(self._updater[where], program)
        self._writer[where] = program
        if (used & (True if changes is None else changes)).any():
            return "writes what another reads"
        return "overwrites what another wrote" if overwrites.any() else None

    def update(self, program: int, where: Any) -> str | None:
        """An atomic update."""
        raced = _by_another(self._writer[where], program)
        _enter(self._updater, where, program)
        return "updates what another stores without an atomic" if raced.any() else None


def race(kernel: str, array: str, conflict: str) -> str:
    return (
        f"`{kernel}` has a race on `{array}`, since a GPU runs its programs at once\n"
        f"one program {conflict}; use an atomic, or give each program elements of its own"
    )


def _by_another(owners: Any, program: int) -> Any:
    return (owners != _NOBODY) & (owners != program)


def _enter(owners: Any, where: Any, program: int) -> None:
    owners[where] = np.where(_by_another(owners[where], program), _MANY, program)
