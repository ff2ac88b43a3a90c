"""Notices changes on disk by looking. Not every editor reports them, and none does outside its folders."""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from shapelsp.project.managers import ENVIRONMENT_MARKS
from shapelsp.project.manifests import PROJECT_FILES
from shapelsp.project.paths import SITE_FOLDERS

_SUFFIXES = (".py", ".pyi", ".ipynb", ".pth", ".dist-info", ".egg-info")
_NAMES = {".gitignore", *PROJECT_FILES, *ENVIRONMENT_MARKS}
_IGNORED_FOLDERS = {".git", "__pycache__", "node_modules"}
_MAX_FOLDERS = 1000  # of one tree, beyond those that hold sources: the rest is likely to be data


def can_matter(path: str) -> bool:
    """Whether the path may be, or may have been, a source file, a settings file or a folder of them."""
    folder, name = os.path.split(path)
    if not _IGNORED_FOLDERS.isdisjoint(folder.split(os.sep)):
        return False
    # A deleted folder with a dot in its name passes for a file here, and is left to `Watcher`.
    return _is_wanted(name, os.path.isdir(path) or not ("." in name or os.path.lexists(path)))


def _is_wanted(name: str, is_folder: bool) -> bool:
    is_visible = not name.startswith(".") and name not in _IGNORED_FOLDERS
    return name in _NAMES or name.lower().endswith(_SUFFIXES) or (is_folder and is_visible)


class _Stamp(NamedTuple):
    status: tuple[int, ...] = ()  # empty if there is no such file
    names: frozenset[str] | None = None  # in a folder, those that can matter
    folders: tuple[str, ...] = ()  # of those, the ones to look into


class Watcher:
    """Use it from one thread at a time."""

    def __init__(self) -> None:
        self._stamps: dict[str, _Stamp] = {}
        self._trees: set[str] = set()
        self._last_addition = time.time_ns()

    def add(self, paths: Iterable[str], trees: Iterable[str] = ()) -> list[str]:
        """Returns those that may have changed between the analysis reading them and now."""
        since, self._last_addition = self._last_addition, time.time_ns()
        new = {path: _stamp(path, _Stamp()) for path in paths if path not in self._stamps}
        self._stamps.update(new)
        for top in set(trees) - self._trees:
            self._trees.add(top)
            self._add_tree(top)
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
            self._stamps.pop(child, None)
            self._add_tree(child)
            yield child

    def _add_tree(self, top: str) -> None:
        """Also the folders that are empty now, since their first file changes nothing above them."""
        pending = [top]
        for path in islice(pending, _MAX_FOLDERS):
            if path not in self._stamps:
                self._stamps[path] = _stamp(path, _Stamp())
            pending += (os.path.join(path, name) for name in self._stamps[path].folders)


def _stamp(path: str, old: _Stamp) -> _Stamp:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return _Stamp()
    status = (found.st_mtime_ns, found.st_size, found.st_ino)
    if status == old.status:
        return old
    if not stat.S_ISDIR(found.st_mode):
        return _Stamp(status)
    wanted = []
    with suppress(OSError), os.scandir(path) as entries:
        wanted = [(entry.name, entry.is_dir()) for entry in entries if _is_wanted(entry.name, entry.is_dir())]
    names = frozenset(name for name, _ in wanted)
    is_installed = "pyvenv.cfg" in names or not set(SITE_FOLDERS).isdisjoint(path.split(os.sep))
    return _Stamp(status, names, () if is_installed else tuple(sorted(name for name, is_folder in wanted if is_folder)))
