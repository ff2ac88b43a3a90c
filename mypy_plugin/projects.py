"""The messages of each file that mypy asks about, from the analysis of the project that it lies in."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from shapelsp.analysis import Analysis
from shapelsp.analysis.fixing import file_text
from shapelsp.project.environment import find_environment
from shapelsp.project.files import is_excluded
from shapelsp.project.paths import is_within, read_bytes
from shapelsp.project.settings import Settings, SettingsError, load_settings
from shapelsp.rules.base import Finding
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.limits import MAX_SOURCE_BYTES

from .messages import Message, from_findings, revealed_shapes

# mypy names one file at a time, and each check looks through the whole project for compile sites. So after this many,
# the folder that holds them all is checked at once.
_CHECKED_SINGLY = 4


class MypyTarget(NamedTuple):
    """What mypy's options say of the code."""

    shadow_files: Sequence[Sequence[str]]  # each file with the one to read in its place
    python: str | None
    search_path: Sequence[str] = ()  # MYPYPATH and `mypy_path`


class _Project:
    def __init__(self, analysis: Analysis, cancelled: Callable[[], bool]) -> None:
        self.analysis = analysis
        self._cancelled = cancelled
        self._findings: dict[str, list[Finding]] = {}
        self._asked: list[str] = []

    def messages(self, path: str, alone: bool) -> list[Message]:
        if is_excluded(path, self.analysis.settings):
            return []
        if path not in self._findings:
            self._asked.append(path)
            batch = {path} if alone else {path, *self._neighbours()} - self._findings.keys()
            self._findings |= {file: [] for file in batch}
            for finding in self.analysis.check(batch, cancelled=self._cancelled).findings:
                self._findings[finding.span.path].append(finding)
        return [*from_findings(self._findings[path], self.analysis.workspace), *revealed_shapes(self.analysis, path)]

    def _neighbours(self) -> list[str]:
        if len(self._asked) <= _CHECKED_SINGLY:
            return []
        folder = os.path.commonpath(self._asked)
        return [file for file in self.analysis.files() if file.endswith(".py") and is_within(file, folder)]


class PluginProjects:
    """Paths are absolute. Files and settings are read once, until `forget`."""

    def __init__(self, target: MypyTarget, *, jobs: int = 1, cancelled: Callable[[], bool] = lambda: False) -> None:
        self._shadows = {os.path.abspath(source): shadow for source, shadow in target.shadow_files}
        self._python = None if target.python == sys.executable else target.python
        self._search_path = tuple(map(os.path.abspath, target.search_path))
        self._jobs = jobs
        self._cancelled = cancelled
        self._by_folder: dict[str, _Project] = {}
        self._by_settings: dict[Settings, _Project] = {}
        self._messages: dict[str, list[Message]] = {}

    def messages(self, path: str, *, alone: bool = False) -> list[Message]:
        """`alone` leaves the files around it to other processes. Raises `SettingsError`."""
        if path not in self._messages:
            self._messages[path] = self._project(path).messages(path, alone)
        return self._messages[path]

    def has_messages(self, path: str) -> bool:
        return path in self._messages

    def analysis(self, path: str) -> Analysis:
        """Raises `SettingsError`."""
        return self._project(path).analysis

    def forget(self) -> None:
        self._by_folder, self._by_settings, self._messages = {}, {}, {}

    def _project(self, path: str) -> _Project:
        folder = os.path.dirname(path)
        if folder not in self._by_folder:
            settings = load_settings(folder)
            if settings not in self._by_settings:
                self._by_settings[settings] = _Project(self._open(settings), self._cancelled)
            self._by_folder[folder] = self._by_settings[settings]
        return self._by_folder[folder]

    def _open(self, settings: Settings) -> Analysis:
        settings = replace(settings, tool_paths=self._search_path)
        if self._python and not settings.python:
            with suppress(SettingsError):  # mypy runs its `--python-executable`, so it also takes a shim
                find_environment(named := replace(settings, python=self._python))
                settings = named
        analysis = Analysis(settings, jobs=self._jobs)
        for path, shadow in self._shadows.items():
            with suppress(SourceError):  # which mypy reports
                analysis.set_overlay(path, file_text(path, read_bytes(shadow, MAX_SOURCE_BYTES)))
        return analysis
