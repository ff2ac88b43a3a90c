"""From path arguments to the projects that they lie in."""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from shapelsp.analysis import Analysis
from shapelsp.project.files import discover
from shapelsp.project.manifests import has_manifest
from shapelsp.project.repositories import is_repository
from shapelsp.project.resources import default_jobs
from shapelsp.project.roots import find_root, own_name
from shapelsp.project.settings import Settings, SettingsError, load_settings, settings_at


def find_projects(arguments: Sequence[str]) -> list[tuple[Settings, list[str]]]:
    """Each project with the files to check in it."""
    settings_of = cache(load_settings)
    projects: dict[str, Settings] = {}
    owners: dict[str, str] = {}
    for argument in arguments or ["."]:
        if not os.path.lexists(argument):
            raise SettingsError(f"{argument}: no such file or folder")
        path = named_path(argument)
        settings = settings_of(path if os.path.isdir(path) else os.path.dirname(path))
        projects[settings.root] = settings
        for root, files in roots_below(path, settings).items():
            projects[root] = projects.get(root) or settings_at(root)
            for file in files:
                owners.setdefault(file, root)
    owned: dict[str, list[str]] = {root: [] for root in projects}
    for file, root in sorted(owners.items()):
        owned[root].append(file)
    return [(each, discover(owned[root], each) if each.exclude else owned[root]) for root, each in projects.items()]


def named_path(argument: str) -> str:
    path = os.path.abspath(argument)
    folder, name = os.path.split(path)
    return own_name(path) if os.path.isdir(path) else os.path.join(own_name(folder), name)


def roots_below(path: str, settings: Settings) -> dict[str, list[str]]:
    """The files at a path of the project that has these settings, by the root of the project that each belongs to."""

    @cache
    def root_of(folder: str) -> str:
        if len(folder) <= len(path):
            return settings.root
        if has_manifest(folder) or is_repository(folder):  # nowhere else can the answer change
            return find_root(folder) or settings.root
        return root_of(os.path.dirname(folder))

    roots: dict[str, list[str]] = {}
    for file in discover([path], settings):
        roots.setdefault(root_of(os.path.dirname(file)), []).append(file)
    return roots


def open_analysis(settings: Settings, options: Namespace) -> Analysis:
    settings = replace(settings, python=options.python or settings.python)
    return Analysis(settings, cache=not options.no_cache, jobs=options.jobs or default_jobs())
