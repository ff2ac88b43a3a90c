"""`[tool.shapelsp]` in `pyproject.toml`."""

import os
import re
import shutil
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from shapelsp.project.manifests import distribution_key
from shapelsp.project.paths import read_bytes
from shapelsp.project.roots import find_root, loose_root
from shapelsp.syntax.decoding import decode_utf8
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.limits import MAX_SOURCE_BYTES

SEVERITIES = ("error", "warning", "info")


class SettingsError(Exception):
    """The message is for the user."""


@dataclass(frozen=True)
class Settings:
    """Paths are absolute. Patterns are written as in a `.gitignore` at the root."""

    root: str
    select: tuple[str, ...] = ()  # none means every rule
    ignore: tuple[str, ...] = ()
    severities: Mapping[str, str] = field(default_factory=dict, hash=False)
    exclude: tuple[str, ...] = ()
    per_file_ignores: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    source_roots: tuple[str, ...] = ()
    stubs: tuple[str, ...] = ()
    python: str | None = None
    baseline: str | None = None
    versions: Mapping[str, tuple[int, ...]] = field(default_factory=dict, hash=False)
    jaxtyping_disabled: bool = False
    annotation_wrappers: Mapping[str, str] = field(default_factory=dict, hash=False)  # module, and array library
    compiled: tuple[str, ...] = ()  # dotted names, in which `*` stands for any part of one name
    # The rest is set by front ends.
    tool_paths: tuple[str, ...] = ()  # more folders that the host, such as mypy, imports from
    untracked: frozenset[str] = frozenset()  # files and folders that can be imported, but are not the project's
    absent: frozenset[str] = frozenset()  # files that are taken not to exist


def load_settings(start: str) -> Settings:
    """The settings of the project that holds a file or folder. Raises `SettingsError`."""
    start = os.path.abspath(start)
    folder = start if os.path.isdir(start) else os.path.dirname(start)
    return settings_at(find_root(folder) or loose_root(folder))


def settings_at(root: str) -> Settings:
    """Raises `SettingsError`."""
    path = os.path.join(root, "pyproject.toml")
    if not os.path.isfile(path):
        return Settings(root)
    try:
        return _from_table(_table(_read_tools(path).get("shapelsp", {}), "tool.shapelsp"), root)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """The known name that was most likely meant."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(name.lower(), sorted(known), n=1, cutoff=0.5)), None)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """A message such as "unknown rule `x`; did you mean `y`?"."""
    known = sorted(known)
    nearest = nearest_name(name, known)
    advice = f"did you mean `{nearest}`?" if nearest else f"expected one of {', '.join(known)}"
    return f"unknown {kind} `{name}`; {advice}"


def parse_version(text: str) -> tuple[int, ...] | None:
    """The release numbers: (2, 5, 0) for `2.5.0rc1+cpu`."""
    match = re.match(r"v?(?:\d+!)?(\d{1,18}(?:\.\d{1,18})*)", text.strip())
    return tuple(map(int, match[1].split("."))) if match else None


def _read_tools(path: str) -> dict[str, Any]:
    try:
        tools = tomllib.loads(decode_utf8(read_bytes(path, MAX_SOURCE_BYTES))).get("tool")
    except SourceError as error:
        raise SettingsError(error.message + (f" (line {error.line})" if error.line > 1 else "")) from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"not valid TOML: {error}") from None
    return tools if isinstance(tools, dict) else {}


def _from_table(table: dict[str, Any], root: str) -> Settings:
    def path(value: Any, key: str) -> str:
        return os.path.normpath(os.path.join(root, os.path.expanduser(_string(value, key))))

    def folders(value: Any, key: str) -> tuple[str, ...]:
        for name in _strings(value, key):
            if not os.path.isdir(path(name, key)):
                raise SettingsError(f"`{key}` names `{name}`, which is not a folder")
        return tuple(path(name, key) for name in value)

    def python(value: Any, key: str) -> str:
        local = path(value, key)
        is_command = not os.path.dirname(value) and not os.path.exists(local)
        return (shutil.which(value) if is_command else None) or local

    readers: dict[str, Callable[[Any, str], Any]] = {
        "select": _selection,
        "ignore": _strings,
        "severities": _severities,
        "exclude": _patterns,
        "per-file-ignores": _per_file_ignores,
        "source-roots": folders,
        "stubs": folders,
        "python": python,
        "baseline": path,
        "versions": _versions,
        "jaxtyping-disabled": _boolean,
        "annotation-wrappers": _wrappers,
        "compiled": _dotted_names,
    }
    for key in table:
        if key not in readers:
            raise SettingsError(f"in [tool.shapelsp], {unknown_name('key', key, readers)}")
    return Settings(root, **{key.replace("-", "_"): readers[key](value, key) for key, value in table.items()})


def _expected(what: str, value: Any, key: str) -> SettingsError:
    return SettingsError(f"`{key}` must be {what}, not {value!r}")


def _boolean(value: Any, key: str) -> bool:
    if not isinstance(value, bool):
        raise _expected("true or false, without quotes", value, key)
    return value


def _string(value: Any, key: str) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise _expected("a string that is not empty", value, key)
    return value


def _strings(value: Any, key: str) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise _expected('a list of strings, such as ["a", "b"]', value, key)
    return tuple(value)


def _table(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _expected("a table", value, key)
    return value


def _selection(value: Any, key: str) -> tuple[str, ...]:
    if value == []:
        raise SettingsError(f"`{key}` is empty; remove it to select every rule")
    return _strings(value, key)


def _severities(value: Any, key: str) -> dict[str, str]:
    for rule, severity in _table(value, key).items():
        if _string(severity, f"{key}.{rule}") not in SEVERITIES:
            raise SettingsError(f"in `{key}.{rule}`, {unknown_name('severity', severity, SEVERITIES)}")
    return dict(value)


def _patterns(value: Any, key: str) -> tuple[str, ...]:
    patterns = _strings(value, key)
    for pattern in patterns:
        if re.search(r"\\(?![ #!*?\[\]])", pattern):
            raise SettingsError(f"in `{key}`, `{pattern}` has a backslash; separate folders with `/` on every system")
    return patterns


def _per_file_ignores(value: Any, key: str) -> dict[str, tuple[str, ...]]:
    patterns = _patterns(list(_table(value, key)), key)
    return {pattern: _strings(value[pattern], f'{key}."{pattern}"') for pattern in patterns}


def _versions(value: Any, key: str) -> dict[str, tuple[int, ...]]:
    versions = {}
    for library, text in _table(value, key).items():
        # As a TOML number, 2.10 would be 2.1.
        version = parse_version(text) if isinstance(text, str) else None
        if version is None:
            raise _expected('a version in quotes, such as "2.10"', text, f"{key}.{library}")
        versions[distribution_key(library)] = version
    return versions


def _wrappers(value: Any, key: str) -> dict[str, str]:
    for module, library in _table(value, key).items():
        if library not in ("torch", "jax", "numpy"):
            raise _expected('"torch", "jax" or "numpy" (quote a dotted name)', library, f"{key}.{module}")
    return dict(value)


def _dotted_names(value: Any, key: str) -> tuple[str, ...]:
    for name in _strings(value, key):
        if not re.fullmatch(r"[\w*]+(\.[\w*]+)+", name):
            raise _expected('a list of dotted names with their modules, such as ["net.model.Block"]', name, key)
    return tuple(value)
