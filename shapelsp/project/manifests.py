"""What other tools' configuration says of a folder's Python code. Whatever is malformed is theirs to report."""

import os
import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any

from shapelsp.project.paths import is_package, list_folder, read_leniently

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")

# Keys below `[tool]`. These name folders that hold top-level packages,
_ROOT_KEYS = (
    "setuptools.packages.find.where",
    "hatch.build.sources",
    "hatch.build.targets.wheel.sources",
    "hatch.build.dev-mode-dirs",
    "poetry.packages.from",
    "maturin.python-source",
    "pdm.build.package-dir",
    "uv.build-backend.module-root",
)
# these the packages themselves,
_PACKAGE_KEYS = ("hatch.build.packages", "hatch.build.targets.wheel.packages", "scikit-build.wheel.packages")
# and these, tables of dependencies that may have a `path`.
_DEPENDENCY_KEYS = ("uv.sources", "poetry.dependencies", "pixi.pypi-dependencies")
_WORKSPACE_KEYS = ("uv.workspace", "rye.workspace")
_MYPY_FILES = ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg")  # mypy takes the first
PROJECT_FILES = frozenset({*MANIFESTS, *_MYPY_FILES, "pytest.ini"})  # all that a `Manifest` reads


def has_manifest(folder: str) -> bool:
    """In a package, `setup.py` is a module like any other."""
    present = [name for name in MANIFESTS if os.path.isfile(os.path.join(folder, name))]
    return bool(present) and (present != ["setup.py"] or not is_package(folder))


def distribution_key(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


class Manifest:
    """The `pyproject.toml`, `setup.cfg` and `setup.py` of one folder, any of which may be missing."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._text = self._read("pyproject.toml")

    @property
    def is_damaged(self) -> bool:
        return _toml(self._text) is None

    def has_table(self, key: str) -> bool:
        """Whether there is a `[tool.KEY]`, or seems to be in a damaged file."""
        text = self._text.replace("\0", "")  # as in UTF-16
        if key.rpartition(".")[2] not in text:
            return False
        return f"tool.{key}" in text if self.is_damaged else bool(self._values(f"tool.{key}"))

    def strings(self, key: str) -> list[str]:
        """Those at a dotted key; of a table, its keys."""
        found = (item for value in self._values(key) for item in (value if isinstance(value, dict) else [value]))
        return [item for item in found if isinstance(item, str) and "\0" not in item]

    @cached_property
    def name(self) -> str:
        """The distribution's, as written."""
        declared = [*self.strings("project.name"), *self.strings("tool.poetry.name")]
        return (
            next(iter(declared), "") or self._option("setup.cfg", "metadata", "name") or os.path.basename(self.folder)
        )

    @cached_property
    def import_roots(self) -> tuple[str, ...]:
        """The folders that it declares to hold its packages, then its own and `src`."""
        named = [name for key in _ROOT_KEYS for name in self.strings(f"tool.{key}")]
        named += (os.path.dirname(name.rstrip("/")) for key in _PACKAGE_KEYS for name in self.strings(f"tool.{key}"))
        named += self._option("setup.cfg", "options.packages.find", "where").split()
        named += (folder for package, folder in self._package_folders.items() if not package)
        return tuple(dict.fromkeys(map(self.path, [*named, ".", "src"])))

    @cached_property
    def placed_packages(self) -> dict[str, str]:
        """Packages that are given a folder by name."""
        return {package: self.path(folder) for package, folder in self._package_folders.items() if package}

    @cached_property
    def tool_paths(self) -> tuple[str, ...]:
        """The folders that mypy and pytest are told to import from."""
        options = (
            self.strings("tool.mypy.mypy_path") if name.endswith(".toml") else [self._option(name, "mypy", "mypy_path")]
            for name in _MYPY_FILES
        )
        here = re.compile(r"\$\{?MYPY_CONFIG_FILE_DIR\}?")
        entries = (entry.strip() for line in next(filter(any, options), []) for entry in re.split(r"[,:\n]", line))
        named = [os.path.expandvars(here.sub(".", entry)) for entry in entries if entry]
        named += self.strings("tool.pytest.ini_options.pythonpath") + self.strings("tool.pytest.pythonpath")
        named += self._option("pytest.ini", "pytest", "pythonpath").split()
        return tuple(dict.fromkeys(map(self.path, named)))

    def path_dependencies(self) -> list[str]:
        tables = [table for key in _DEPENDENCY_KEYS for table in self._values(f"tool.{key}") if isinstance(table, dict)]
        paths = (path for table in tables for entry in table.values() for path in _lookup(entry, ["path"]))
        return [self.path(path) for path in paths if isinstance(path, str)]

    def workspace_members(self) -> list[str]:
        """The folders that its workspace lists."""
        listed = (folder for pattern in self._workspace("members") for folder in _expand(self.folder, pattern))
        return sorted({folder for folder in listed if has_manifest(folder) and not self.excludes(folder)})

    def excludes(self, folder: str) -> bool:
        """Whether its workspace disowns this folder."""
        relative = os.path.relpath(folder, self.folder).replace(os.sep, "/")
        return any(fnmatchcase(relative, "/".join(pattern)) for pattern in self._workspace("exclude"))

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(name.replace("\0", ""))))

    @cached_property
    def _package_folders(self) -> dict[str, str]:
        """setuptools' `package_dir`, where the empty name stands for all packages."""
        lines = self._option("setup.cfg", "options", "package_dir").splitlines()
        folders = {
            name.strip(): folder.strip() for name, _, folder in (line.partition("=") for line in lines) if folder
        }
        for literal in re.findall(r"package_dir\s*=\s*\{([^}]*)", self._read("setup.py")):
            folders.update(re.findall(r"""["']([\w.]*)["']\s*:\s*["']([^"']+)["']""", literal))
        for table in self._values("tool.setuptools.package-dir"):
            if isinstance(table, dict):
                folders.update((name, folder) for name, folder in table.items() if isinstance(folder, str))
        return folders

    def _workspace(self, key: str) -> list[list[str]]:
        patterns = (
            each for table in _WORKSPACE_KEYS if self.has_table(table) for each in self.strings(f"tool.{table}.{key}")
        )
        return [[part for part in pattern.split("/") if part not in ("", ".")] for pattern in patterns]

    def _values(self, key: str) -> list[Any]:
        return list(_lookup(_toml(self._text), key.split(".")))

    def _option(self, file: str, section: str, option: str) -> str:
        text = self._read(file)
        if f"[{section}]" not in text or option not in text:
            return ""
        import configparser

        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(text)
        except configparser.Error:
            return ""
        return parser.get(section, option, fallback="")

    def _read(self, name: str) -> str:
        return read_leniently(os.path.join(self.folder, name))


@lru_cache(maxsize=256)
def _toml(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return None


def _lookup(value: Any, keys: list[str]) -> Iterator[Any]:
    """A list on the way stands for each of its items."""
    if isinstance(value, list):
        for item in value:
            yield from _lookup(item, keys)
    elif not keys:
        yield value
    elif isinstance(value, dict) and keys[0] in value:
        yield from _lookup(value[keys[0]], keys[1:])


def _expand(folder: str, pattern: list[str]) -> Iterator[str]:
    """The folders that a glob names. `**` enters no link, package or hidden folder."""
    if not pattern:
        yield folder
    elif not re.search(r"[*?\[]", pattern[0]):
        yield from _expand(os.path.normpath(os.path.join(folder, pattern[0])), pattern[1:])
    else:
        deep = pattern[0] == "**"
        if deep:
            yield from _expand(folder, pattern[1:])
        for name in list_folder(folder):
            child = os.path.join(folder, name)
            if name.startswith(".") or not fnmatchcase(name, pattern[0]) or not os.path.isdir(child):
                continue
            if not deep:
                yield from _expand(child, pattern[1:])
            elif not (os.path.islink(child) or is_package(child)):
                yield from _expand(child, pattern)
