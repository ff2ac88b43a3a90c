"""Where uv, pixi, conda, Poetry, Hatch, PDM, Pipenv and pyenv keep the environment of a project."""

import os
import re
import sys
from collections.abc import Iterator

from shapelsp.project.interpreters import prefix_of, site_packages, virtual_config
from shapelsp.project.manifests import Manifest, distribution_key
from shapelsp.project.paths import list_folder, read_leniently

ENVIRONMENT_FOLDERS = (".venv", "venv", "env", ".env", ".conda")
ENVIRONMENT_MARKS = frozenset({*ENVIRONMENT_FOLDERS, ".pixi", ".pdm-python", "pyvenv.cfg"})


def own_site_packages(folder: str) -> list[str]:
    """Those of the environment that was made for the project in this folder, whether or not it is active."""
    return next(filter(None, map(site_packages, _prefixes(folder))), [])


def _prefixes(folder: str) -> Iterator[str]:
    manifest, names = Manifest(folder), set(list_folder(folder))

    def first_line(name: str) -> str:
        return read_leniently(os.path.join(folder, name)).strip().partition("\n")[0].strip() if name in names else ""

    if (chosen := os.environ.get("UV_PROJECT_ENVIRONMENT")) and ("uv.lock" in names or not os.path.isabs(chosen)):
        yield manifest.path(chosen)
    if interpreter := first_line(".pdm-python"):
        yield from filter(virtual_config, [prefix_of(os.path.dirname(manifest.path(interpreter)))])
    yield from (os.path.join(folder, name) for name in ENVIRONMENT_FOLDERS if name in names)
    if pointer := first_line(".venv"):  # a file, which names the environment
        yield from (manifest.path(pointer), os.path.join(_pipenv_folder(), pointer))
    if ".pixi" in names:
        yield from sorted(_children(os.path.join(folder, ".pixi", "envs")), key=lambda env: not env.endswith("default"))
    if "__pypackages__" in names:
        yield from _children(os.path.join(folder, "__pypackages__"))
    if "pyproject.toml" in names:
        yield from map(manifest.path, manifest.strings("tool.hatch.envs.default.path"))
        yield from _of_poetry(manifest)
        yield from _of_hatch(manifest)
    if "Pipfile" in names:
        yield from _named_with(_pipenv_folder(), os.path.join(os.path.realpath(folder), "Pipfile"))
    if name := first_line(".python-version"):  # which is as often a bare version, and then no environment
        yield from filter(virtual_config, [os.path.join(_folder("PYENV_ROOT", "~/.pyenv"), "versions", name)])
    for file in sorted(names & {"environment.yml", "environment.yaml"}):
        yield from _of_conda(read_leniently(os.path.join(folder, file)))


def _of_poetry(manifest: Manifest) -> Iterator[str]:
    """There is one for each version of Python, and `envs.toml` says which is in use."""
    usual = _user_folder("XDG_CACHE_HOME", "~/.cache", "Caches", "pypoetry")
    cache = _folder("POETRY_CACHE_DIR", os.path.join(usual, "Cache") if sys.platform == "win32" else usual)
    home = _folder("POETRY_VIRTUALENVS_PATH", os.path.join(cache, "virtualenvs"))
    found = _named_with(home, os.path.normcase(os.path.realpath(manifest.folder)))
    choices = read_leniently(os.path.join(home, "envs.toml")) if found else ""
    used = {f"{name}-py{minor}" for name, minor in re.findall(r'\["?(.+?)"?\]\s+minor = "(.+)"', choices)}
    yield from sorted(found, key=lambda prefix: os.path.basename(prefix) not in used)


def _of_hatch(manifest: Manifest) -> Iterator[str]:
    data = _folder("HATCH_DATA_DIR", _user_folder("XDG_DATA_HOME", "~/.local/share", "Application Support", "hatch"))
    for project in _children(os.path.join(data, "env", "virtual")):
        if distribution_key(name := os.path.basename(project)) == distribution_key(manifest.name):
            yield os.path.join(project, _checksum(os.path.realpath(manifest.folder)), name)


def _of_conda(specification: str) -> Iterator[str]:
    if name := re.search(r"""^name:[ \t]*["']?([\w.-]+)""", specification, re.MULTILINE):
        known = read_leniently(os.path.expanduser("~/.conda/environments.txt")).splitlines()
        yield from (prefix for prefix in known if prefix.endswith(os.path.join("envs", name[1])))


def _pipenv_folder() -> str:
    data = os.path.join(_folder("XDG_DATA_HOME", "~/.local/share"), "virtualenvs")
    return _folder("WORKON_HOME", "~/.virtualenvs" if sys.platform == "win32" else data)


def _named_with(home: str, path: str) -> list[str]:
    """The environments in `home` whose names hold the checksum of a path."""
    prefixes = _children(home)
    mark = prefixes and f"-{_checksum(path)}"
    return [prefix for prefix in prefixes if mark and mark in os.path.basename(prefix)]


def _checksum(path: str) -> str:
    """Poetry, Hatch and Pipenv tell projects of one name apart in the same way."""
    from base64 import urlsafe_b64encode
    from hashlib import sha256

    return urlsafe_b64encode(sha256(os.fsencode(path)).digest()).decode()[:8]


def _children(folder: str) -> list[str]:
    """Where their names end in a version, the newest first."""
    names = sorted(list_folder(folder), key=lambda name: (len(name), name), reverse=True)
    return [os.path.join(folder, name) for name in names]


def _user_folder(variable: str, on_linux: str, on_macos: str, tool: str) -> str:
    others = {"darwin": f"~/Library/{on_macos}", "win32": _folder("LOCALAPPDATA", "~/AppData/Local")}
    return os.path.join(others.get(sys.platform) or _folder(variable, on_linux), tool)


def _folder(variable: str, default: str) -> str:
    return os.path.expanduser(os.environ.get(variable) or default)
