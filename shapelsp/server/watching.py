"""Notices changes on disk by looking. Not every editor reports them, and none does outside its folders."""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shapelsp.project.paths import list_folder

_SUFFIXES = (".py", ".pyi", ".ipynb", ".pth", ".dist-info", ".egg-info")
_NAMES = ("pyproject.toml", ".gitignore", "pyvenv.cfg", ".venv")
_IGNORED_FOLDERS = {".git", "__pycache__", "node_modules"}


def can_matter(path: str) -> bool:
    """Whether the path may be, or may have been, a source file, a settings file or a folder of them."""
    folder, name = os.path.split(path)
    if not _IGNORED_FOLDERS.isdisjoint([name, *folder.split(os.sep)]):
        return False
    return name in _NAMES or name.lower().endswith(_SUFFIXES) or (name.isidentifier() and not os.path.isfile(path))


class _Stamp(NamedTuple):
    status: tuple[int, ...] = ()  # empty if there is no such file
    names: frozenset[str] | None = None  # in a folder


class Watcher:
    """Use it from one thread at a time."""

    def __init__(self) -> None:
        self._stamps: dict[str, _Stamp] = {}
        self._last_addition = time.time_ns()

    def add(self, paths: Iterable[str]) -> list[str]:
        """Returns those that may have changed between the analysis reading them and now."""
        since, self._last_addition = self._last_addition, time.time_ns()
        new = {path: _stamp(path, _Stamp()) for path in paths if path not in self._stamps}
        self._stamps.update(new)
        return [path for path, stamp in new.items() if stamp.status and stamp.status[0] >= since]

    def changes(self) -> list[str]:
        """Since the last look."""
        return [changed for path in list(self._stamps) for changed in self._look(path)]

    def _look(self, path: str) -> Iterator[str]:
        old = self._stamps[path]
        new = self._stamps[path] = _stamp(path, old)
        if old.names is None or new.names is None:
            yield from [path] if new != old else []
            return
        for child in (os.path.join(path, name) for name in sorted(old.names ^ new.names)):
            if can_matter(child):
                self._stamps[child] = _stamp(child, _Stamp())
                yield child


def _stamp(path: str, old: _Stamp) -> _Stamp:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return _Stamp()
    status = (found.st_mtime_ns, found.st_size, found.st_ino)
    if status == old.status:
        return old
    return _Stamp(status, frozenset(list_folder(path)) if stat.S_ISDIR(found.st_mode) else None)
