"""`--dependents`: the projects that a change can reach, and what it broke in each."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from shapelsp.analysis import Analysis
from shapelsp.analysis.dependents import findings_caused
from shapelsp.cli import git
from shapelsp.cli.places import ShownFinding
from shapelsp.cli.projects import named_path, roots_below
from shapelsp.cli.terminal import progress_bar
from shapelsp.project.paths import is_shared, is_within
from shapelsp.project.repositories import is_repository, up_to_repository
from shapelsp.project.settings import Settings, SettingsError, settings_at


class NamedChange:
    """The files that were named, and the repositories that they lie in."""

    def __init__(self, projects: Sequence[tuple[Settings, list[str]]], options: Namespace) -> None:
        # An excluded file is not checked, but a change to it can still break those that import it.
        named = map(named_path, filter(os.path.isfile, options.paths))
        self._files = sorted({*named, *(file for _, files in projects for file in files)})
        self._roots = {settings.root for settings, _ in projects}
        self._tops = sorted(set(map(_top, self._roots)))
        self._modules: dict[str, str] = {}  # of the changed files, as their own projects name them
        self._below: dict[str, dict[str, list[str]]] = {}
        unknown = (path for top in self._tops if git.is_hook() for path in git.untracked(top))
        self.untracked = frozenset(unknown).difference(self._files)  # which are no part of a commit

    def caused_in(self, analysis: Analysis, reopen: Callable[[Settings], Analysis]) -> list[ShownFinding]:
        """In the project of this analysis, and not in those nested in it."""
        root, workspace = analysis.settings.root, analysis.workspace
        top = _top(root)
        changed = [file for file in self._files if is_within(file, top)]
        self._modules |= {file: workspace.module_name(file) for file in changed if is_within(file, root)}
        nested = {file for other, files in self._projects_in(top).items() if other != root for file in files}
        others, earlier = set(analysis.files()) - nested, partial(_before_change, changed)
        with progress_bar(sys.stderr) as progress:
            found = findings_caused(analysis, changed, others, earlier, reopen, progress)
        return [ShownFinding(finding, workspace) for finding in found]

    def caused_elsewhere(self, open_project: Callable[[Settings], Analysis]) -> Iterator[ShownFinding]:
        """In the repositories' other projects. Call it after `caused_in` for those that the change lies in."""
        for top in self._tops:
            for root, files in self._projects_in(top).items():
                if root not in self._roots and files:
                    with suppress(SettingsError):  # which is for a change to that project to mend
                        analysis = open_project(replace(settings_at(root), untracked=self.untracked))
                        if self._reaches(analysis, files[0]):
                            yield from self.caused_in(analysis, open_project)

    def _reaches(self, analysis: Analysis, importer: str) -> bool:
        resolve, root = analysis.workspace.resolve, analysis.settings.root
        return any(is_within(file, root) or resolve(name, importer) == file for file, name in self._modules.items())

    def _projects_in(self, top: str) -> dict[str, list[str]]:
        if top not in self._below:
            self._below[top] = {} if is_shared(top) else roots_below(top, Settings(top))
        return self._below[top]


def _before_change(changed: list[str]) -> dict[str, bytes]:
    """A project's files may lie in its submodules, each of which has a history of its own."""
    tops = {file: _top(os.path.dirname(file)) for file in changed}
    groups = groupby(sorted(changed, key=tops.__getitem__), key=tops.__getitem__)
    return {path: data for top, files in groups for path, data in git.before_change(top, list(files)).items()}


def _top(root: str) -> str:
    top = up_to_repository(root)[-1]
    return top if is_repository(top) and not is_shared(top) else root
