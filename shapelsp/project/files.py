"""Which files are checked."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from shapelsp.project.ignores import (
    Patterns,
    ignore_file,
    ignores_everything,
    inherited_ignores,
    is_ignored,
    setting_patterns,
)
from shapelsp.project.manifests import MANIFESTS, has_manifest
from shapelsp.project.paths import INIT_FILES, SITE_FOLDERS, ancestors, is_shared, is_within, list_folder
from shapelsp.project.repositories import exclude_file
from shapelsp.project.settings import Settings

SUFFIXES = (".py", ".ipynb")
_SKIPPED_FOLDERS = {"node_modules", "__pycache__", "__pypackages__", *SITE_FOLDERS}
_ENVIRONMENT_MARKERS = {"pyvenv.cfg", "conda-meta"}
_SHEBANG = re.compile(rb"#!.*\b(?:python(?!2)|pypy3|uv run)")


def discover(paths: Iterable[str], settings: Settings) -> list[str]:
    """The absolute paths to check, sorted, each file once.

    A path that is given is subject only to `exclude`. What cannot be opened, an unreadable folder included, is listed
    too, so that it is reported and does not pass as clean.
    """
    found: set[str] = set()
    for path in map(os.path.abspath, paths):
        if is_excluded(path, settings):
            continue
        if os.path.isdir(path):
            found.update(_walk(path, settings, _is_source))
        else:
            found.add(path)
    return sorted(found)


def manifest_folders(settings: Settings) -> list[str]:
    """The folders below the root that have a manifest of their own, sorted. `exclude` does not hide them."""
    root = settings.root
    if is_shared(root):
        return []
    found = _walk(root, Settings(root), lambda file: file.name in MANIFESTS, enters_packages=False)
    return sorted(filter(has_manifest, set(map(os.path.dirname, found)) - {root, os.path.dirname(root)}))


def is_excluded(path: str, settings: Settings) -> bool:
    return matches(path, settings.exclude, settings.root)


def ignored_rules(path: str, settings: Settings) -> set[str]:
    """Those that `per-file-ignores` names for a file."""
    entries = settings.per_file_ignores.items()
    return {rule for pattern, rules in entries if matches(path, (pattern,), settings.root) for rule in rules}


def matches(path: str, patterns: tuple[str, ...], root: str) -> bool:
    """Whether a `.gitignore` in `root` with these lines would ignore the path or a folder above it."""
    if not patterns or not is_within(path, root):
        return False
    compiled = setting_patterns(patterns, root)
    steps = (step for step in ancestors(path) if len(step) > len(root))
    return any(compiled.verdict(step, step != path or os.path.isdir(path)) for step in steps)


def is_script(data: bytes) -> bool:
    """Whether a file that starts so is run by Python."""
    return bool(_SHEBANG.match(data))


def _is_source(file: os.DirEntry[str]) -> bool:
    """As pre-commit has it, an executable with no suffix is known by its first line."""
    if "." in file.name:
        return file.name.lower().endswith(SUFFIXES)
    with suppress(OSError):
        if file.is_file() and file.stat().st_mode & 0o100:
            with open(file, "rb") as stream:
                return is_script(stream.readline(200))
    return False


def _walk(
    top: str, settings: Settings, is_wanted: Callable[[os.DirEntry[str]], bool], enters_packages: bool = True
) -> Iterator[str]:
    seen: set[str] = set()  # real paths
    excluded = setting_patterns(settings.exclude, settings.root)
    pending = [(top, os.path.realpath(top), inherited_ignores(top) or [])]
    links: list[tuple[str, str, list[Patterns]]] = []  # followed last, so that a file is known by its own name
    while pending or links:
        path, real, ignores = (pending or links).pop()
        if real in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(path) as scan:
                children = {child.name: child for child in scan}
        except OSError:  # a link to a file, or an unreadable folder
            yield path
            continue
        if path != top and not _ENVIRONMENT_MARKERS.isdisjoint(children):
            continue
        if not enters_packages and path != top and not children.keys().isdisjoint(INIT_FILES):
            children = {name: children[name] for name in MANIFESTS if name in children}
        if ".git" in children:
            ignores = ignore_file(path, exclude_file(path))
        if ".gitignore" in children:
            own = ignore_file(path, ".gitignore")
            ignores = ignores if path == top and ignores_everything(own) else [*own, *ignores]
        for name, child in sorted(children.items()):
            is_link = child.is_symlink()
            is_folder = os.path.isdir(child.path) if is_link else child.is_dir()
            wanted = name not in _SKIPPED_FOLDERS if is_folder else is_wanted(child)
            if not wanted or name.startswith(".") or is_ignored(child.path, is_folder, ignores):
                continue
            if is_within(path, settings.root) and excluded.verdict(child.path, is_folder):
                continue
            if is_link:
                target = os.path.realpath(child.path)
                if not is_within(real, target):  # a link to a folder above would pull in the world around
                    links.append((child.path, target, ignores))
            elif is_folder:
                pending.append((child.path, os.path.join(real, name), ignores))
            elif os.path.join(real, name) not in seen:
                seen.add(os.path.join(real, name))
                yield child.path


def project_files(settings: Settings) -> list[str]:
    """Of a folder that holds unrelated things, such as the home folder, only the files directly in it."""
    root = settings.root
    if is_shared(root):
        return discover([os.path.join(root, name) for name in list_folder(root) if name.endswith(SUFFIXES)], settings)
    return discover([root], settings)
