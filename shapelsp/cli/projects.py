"""From path arguments to the projects that they lie in."""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from shapelsp.analysis import Analysis
from shapelsp.analysis.api import available_cores
from shapelsp.project.files import discover
from shapelsp.project.settings import Settings, SettingsError, has_settings, load_settings


def find_projects(arguments: Sequence[str]) -> list[tuple[Settings, list[str]]]:
    """Each project with the files to check in it. Below a folder, a `[tool.shapelsp]` starts a project of its own."""
    settings_of = cache(load_settings)

    @cache
    def owner(folder: str, outer: Settings) -> Settings:
        if len(folder) <= len(outer.root):
            return outer
        if has_settings(folder):
            return settings_of(folder)
        return owner(os.path.dirname(folder), outer)

    projects: dict[Settings, list[str]] = {}
    owners: dict[str, Settings] = {}
    for argument in arguments or ["."]:
        if not os.path.lexists(argument):
            raise SettingsError(f"{argument}: no such file or folder")
        path = os.path.abspath(argument)
        settings = settings_of(path if os.path.isdir(path) else os.path.dirname(path))
        projects.setdefault(settings, [])
        for file in discover([path], settings):
            owners.setdefault(file, owner(os.path.dirname(file), settings))
    for file, settings in sorted(owners.items()):
        projects.setdefault(settings, []).append(file)
    return [
        (settings, discover(files, settings) if settings.exclude else files) for settings, files in projects.items()
    ]


def open_analysis(settings: Settings, options: Namespace) -> Analysis:
    settings = replace(settings, python=options.python or settings.python)
    return Analysis(settings, cache=not options.no_cache, jobs=available_cores())
