"""The `Analysis` of each project that has a file open. Only the analysis thread comes here."""

import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from shapelsp.analysis import Analysis
from shapelsp.project.managers import ENVIRONMENT_MARKS
from shapelsp.project.manifests import PROJECT_FILES
from shapelsp.project.paths import SITE_FOLDERS, ancestors, is_within
from shapelsp.project.settings import Settings, SettingsError, load_settings
from shapelsp.server.buffers import Buffer
from shapelsp.server.options import FolderOptions
from shapelsp.server.settings_faults import SettingsFault, settings_fault

_IDLE_PROJECTS = 2  # kept after their last file is closed, since another is often opened next
_MANY_CHANGES = 50  # as after a checkout: then it is quicker to read every file again
_log = logging.getLogger(__name__)


def is_installed(path: str) -> bool:
    """Such a file gets hovers and hints, but its findings are not the user's to mend."""
    return any(os.path.basename(folder) in SITE_FOLDERS for folder in ancestors(path))


@dataclass(eq=False)
class OpenProject:
    analysis: Analysis
    loaded: bool = False  # whether all its compile sites have been read once


class Projects:
    def __init__(self) -> None:
        self._faults: dict[str, SettingsFault] = {}  # by the path of each open file that has the defaults instead
        self._options = FolderOptions()
        self._projects: dict[tuple[Settings, str], OpenProject] = {}  # by settings and the editor's Python; newest last
        self._owners: dict[str, OpenProject] = {}
        self.buffers: dict[str, Buffer] = {}  # by path

    def update(self, buffers: Iterable[Buffer], changed: Iterable[str], options: FolderOptions) -> None:
        """Brings every analysis up to date with the open buffers, and with the paths that changed on disk."""
        before, self.buffers = self.buffers, {buffer.path: buffer for buffer in buffers}
        closed = before.keys() - self.buffers.keys()
        if options != self._options:
            self._options = options
            self._owners.clear()
        # An open file is read from its buffer, so saving it changes nothing until it is closed.
        if paths := {*changed, *closed} - self.buffers.keys():
            self._changed(paths)
        self._owners = {path: project for path, project in self._owners.items() if path in self.buffers}
        for project in self._projects.values():
            for path in closed:
                project.analysis.set_overlay(path, None)
            self._overlay(project, (buffer for path, buffer in self.buffers.items() if before.get(path) is not buffer))

    def of(self, path: str) -> OpenProject:
        if path not in self._owners:
            self._owners[path] = self._find(path)
            idle = [key for key, project in self._projects.items() if project not in self._owners.values()]
            if self._owners.keys() >= self.buffers.keys():
                for key in idle[:-_IDLE_PROJECTS]:
                    del self._projects[key]
        return self._owners[path]

    def faults(self) -> frozenset[SettingsFault]:
        return frozenset(fault for path, fault in self._faults.items() if path in self.buffers)

    def retry_faults(self) -> bool:
        """Whether one has changed. Anything may mend faulty settings: a new folder, environment or baseline."""
        earlier = self._faults = {path: fault for path, fault in self._faults.items() if path in self.buffers}
        self._faults = dict(earlier)
        for path in earlier:
            self._owners[path] = self._find(path)
        return self._faults != earlier

    def reset(self) -> None:
        self._projects.clear()
        self._owners.clear()

    def roots(self) -> set[str]:
        """Of the projects of the open files, in any of whose folders a compile site may appear."""
        return {project.analysis.settings.root for path, project in self._owners.items() if not is_installed(path)}

    def inputs(self, path: str, cancelled: Callable[[], bool]) -> set[str]:
        """The files and folders on disk whose change could change what is known of an open file."""
        analysis = self.of(path).analysis
        settings = analysis.settings
        files = {*analysis.files(), *analysis.dependencies(path, cancelled=cancelled)}
        folders = {settings.root, *map(os.path.dirname, files)}
        folders |= {above for folder in folders for above in ancestors(folder) if is_within(above, settings.root)}
        found = files | folders | set(analysis.workspace.environment.site_packages)
        found |= {os.path.join(folder, name) for folder in ancestors(os.path.dirname(path)) for name in PROJECT_FILES}
        return found | {os.path.join(settings.root, ".gitignore"), settings.baseline or settings.root}

    def _changed(self, paths: set[str]) -> None:
        names = set(map(os.path.basename, paths))
        if not names.isdisjoint(PROJECT_FILES):
            self._owners.clear()
        for key, project in list(self._projects.items()):
            if not names.isdisjoint(ENVIRONMENT_MARKS) or not _absorbs(project.analysis, paths):
                del self._projects[key]
                self._owners.clear()

    def _find(self, path: str) -> OpenProject:
        python = self._options.of(path).python
        earlier = self._faults.pop(path, None)
        try:
            project = self._project(load_settings(path), python)
        except SettingsError as error:
            self._faults[path] = settings_fault(error, path)
            if self._faults[path] != earlier:
                _log.warning("using the default settings for %s: %s", path, error)
            folder = os.path.dirname(path)
            roots = (above for above in ancestors(folder) if os.path.isfile(os.path.join(above, "pyproject.toml")))
            project = self._project(Settings(next(roots, folder)), python)
        return project

    def _project(self, settings: Settings, python: str) -> OpenProject:
        project = self._projects.pop((settings, python), None)
        if project is None:
            project = OpenProject(_analysis(settings, python))
            self._overlay(project, self.buffers.values())
            _log.info(
                "project %s, packages from %s", settings.root, project.analysis.workspace.environment.site_packages
            )
        self._projects[settings, python] = project
        return project

    def _overlay(self, project: OpenProject, buffers: Iterable[Buffer]) -> None:
        """One project may import another, so each sees every buffer."""
        for buffer in buffers:
            if not is_installed(buffer.path) or is_within(buffer.path, project.analysis.settings.root):
                project.analysis.set_overlay(buffer.path, buffer.overlay)


def _analysis(settings: Settings, python: str) -> Analysis:
    if python and settings.python is None:
        try:
            return Analysis(replace(settings, python=python), editor=True)
        except SettingsError as error:
            _log.warning("not using the editor's Python: %s", error)
    return Analysis(settings, editor=True)


def _absorbs(analysis: Analysis, paths: set[str]) -> bool:
    """Tells an analysis of changes on disk. False if they call for a new one."""
    places = {*paths, *map(os.path.dirname, paths)}
    if not places.isdisjoint(analysis.workspace.environment.site_packages):
        return False
    if len(paths) > _MANY_CHANGES:
        paths = {*(list(ancestors(path))[-1] for path in paths), *(paths & {analysis.settings.baseline})}
    try:
        for path in paths:
            analysis.changed(path)
    except SettingsError:  # said when the project is made again
        return False
    return True
