"""Keeps dmypy right. It ignores fingerprints, and revisits only what depends on a symbol that has changed.

Findings follow no such path: a `torch.compile` in one module puts them in the modules that it imports. So whichever
module an update starts with is given links to all those whose messages are now different.
"""

import os
from contextlib import suppress
from typing import ClassVar, NamedTuple

from shapelsp.project.settings import SettingsError
from shapelsp.syntax.spans import Span

from .internals import MypyModule
from .messages import EVERY_RULE, Message
from .projects import PluginProjects


class _Shown(NamedTuple):
    path: str
    messages: list[Message]


class Daemon:
    running: ClassVar["Daemon | None"] = None  # the one that holds the daemon's build

    def __init__(self, projects: PluginProjects) -> None:
        self._projects = projects
        self._shown: dict[str, _Shown] = {}  # by module
        self._outdated: set[str] = set()
        self._markers: dict[str, int] = {}
        self._stamps: dict[str, object] = {}  # of the modules' files, from just before they were last read
        self._readings = 0
        self._build_size = 0
        self._edited = False

    def parsed(self, path: str) -> None:
        if path not in self._stamps or self._stamps[path] != _stamp(path):
            self._edited = True
            self._stamps.setdefault(path, _stamp(path))

    def start(self, module: MypyModule, path: str) -> None:
        Daemon.running = self
        self._shown.pop(module.name, None)
        if self._edited or len(module.build) < self._build_size:  # nothing is parsed when a file is deleted
            self._shown = {name: shown for name, shown in self._shown.items() if name in module.build}
            self._read_again()
        self._build_size = len(module.build)
        self._outdated.discard(module.name)
        for name in self._outdated:
            module.link(module.name, name)
            self._markers[module.name] = self._readings
        if self._outdated or not path.endswith(".pyi"):
            module.set_marker(self._markers.get(module.name, 0))

    def link_compile_sites(self, module: MypyModule, path: str) -> None:
        """A deleted file starts no module, yet can leave a `# shapelsp: ignore` in this one unused."""
        with suppress(SettingsError):
            analysis = self._projects.analysis(path)
            if "shapelsp:" in (analysis.workspace.text(path) or ""):
                for file in analysis.dependencies(path) - {path}:
                    module.link(analysis.workspace.module_name(file), module.name)

    def shown(self, name: str, path: str, alone: bool) -> list[Message]:
        """The messages of a module, which dmypy is taken to hold from now on."""
        self._shown[name] = _Shown(path, self._messages(path, alone))
        return self._shown[name].messages

    def needs_restart(self) -> bool:
        """Whether messages have changed, but no file that dmypy watches: a baseline was written, say."""
        if any(stamp != _stamp(path) for path, stamp in self._stamps.items()):
            return False
        self._read_again()
        return bool(self._outdated)

    def _read_again(self) -> None:
        """shapelsp's own cache makes this as quick as a warm run."""
        self._edited = False
        self._readings += 1
        self._stamps = {path: _stamp(path) for path in self._stamps}
        self._projects.forget()
        self._outdated = {name for name, (path, messages) in self._shown.items() if messages != self._messages(path)}

    def _messages(self, path: str, alone: bool = False) -> list[Message]:
        try:
            return self._projects.messages(path, alone=alone)
        except SettingsError as error:  # an exception would end the daemon
            return [Message(Span(path, 1, 1, 1, 1), "error", str(error), EVERY_RULE)]


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
