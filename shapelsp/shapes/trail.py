"""An undo log, which lets a branch be tried and taken back in time proportional to what it wrote."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

K = TypeVar("K")
V = TypeVar("V")
MISSING: Any = object()
# The final value of each written slot, by the identity of its table and its key.
Changes: TypeAlias = dict[tuple[int, Any], tuple[dict[Any, Any], Any]]


class Trail:
    def __init__(self) -> None:
        self._log: list[tuple[dict[Any, Any], Any, Any]] = []

    def set(self, table: dict[K, V], key: K, value: V) -> None:
        """Writes a slot; `MISSING` removes it."""
        self._log.append((table, key, table.get(key, MISSING)))
        if value is MISSING:
            table.pop(key, None)
        else:
            table[key] = value

    def note(self, table: dict[K, V], key: K, old: V) -> None:
        """As if the slot had just been written over `old`."""
        self._log.append((table, key, old))

    def mark(self) -> int:
        return len(self._log)

    def changes(self, mark: int) -> Changes:
        return {(id(table), key): (table, table.get(key, MISSING)) for table, key, _ in self._log[mark:]}

    def previous(self, mark: int) -> Changes:
        """What the slots written since the mark held at the mark."""
        return {(id(table), key): (table, old) for table, key, old in reversed(self._log[mark:])}

    def rewind(self, mark: int) -> None:
        log = self._log
        while len(log) > mark:
            table, key, old = log.pop()
            if old is MISSING:
                table.pop(key, None)
            else:
                table[key] = old

    def release(self, mark: int, table: dict[Any, Any]) -> None:
        """Drops the record of writes to a table that was made since the mark and is no longer used."""
        self._log[mark:] = [entry for entry in self._log[mark:] if entry[0] is not table]

    def rewind_tables(self, chosen: Callable[[dict[Any, Any]], bool]) -> None:
        """Takes back the writes to some tables, and makes the others final."""
        self._log = [entry for entry in self._log if chosen(entry[0])]
        self.rewind(0)

    def apply(self, changes: Changes) -> None:
        for (_, key), (table, value) in changes.items():
            self.set(table, key, value)
