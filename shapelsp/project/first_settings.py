"""The `[tool.shapelsp]` that suits a project as it is found, and its place in `pyproject.toml`."""

import json
import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from shapelsp.project.paths import is_package, is_within
from shapelsp.project.settings import SettingsError
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.decoding import decode_utf8

_VENDORED = {"third_party", "thirdparty", "3rdparty", "vendor", "vendored", "_vendor", "_vendored"}
_LIBRARIES = ("torch", "jax", "numpy", "jaxtyping")
_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)


def vendored_folders(root: str, files: Sequence[str]) -> tuple[str, ...]:
    """As patterns for `exclude`."""
    patterns = set()
    for path in files:
        parts = relative(path, root).split("/")[:-1]
        if depth := next((at for at, part in enumerate(parts, 1) if part.lower() in _VENDORED), 0):
            patterns.add("/" + "".join(re.sub(r"[*?\[\]]", r"\\\g<0>", part) + "/" for part in parts[:depth]))
    return tuple(sorted(patterns))


def source_roots(workspace: Workspace, files: Sequence[str]) -> tuple[str, ...]:
    """The folders of the project's packages: those that it declares, and those without which an import fails."""
    root = workspace.settings.root
    declared = [folder for folder in workspace.members.root.import_roots if is_within(folder, root)]
    roots = [folder for folder in declared if any(is_within(path, folder) for path in files)]
    homes: defaultdict[str, set[str]] = defaultdict(set)
    for path in files:
        if os.path.basename(path) == "__init__.py" and not is_package(home := os.path.dirname(os.path.dirname(path))):
            homes[os.path.basename(os.path.dirname(path))].add(home)
    for path in files:
        for name in sorted(set(_IMPORT.findall(workspace.text(path) or ""))):
            if len(homes.get(name, ())) == 1 and workspace.resolve(name, path) is None:
                roots += (home for home in homes[name] if is_within(home, root))
    return tuple(folder for folder in dict.fromkeys(roots) if folder != root)


def installed_versions(workspace: Workspace) -> dict[str, str]:
    versions = {library: workspace.version(library) for library in _LIBRARIES}
    return {library: ".".join(map(str, version[:2])) for library, version in versions.items() if version}


def table(workspace: Workspace) -> Iterator[str]:
    """The lines that state the workspace's settings."""
    settings = workspace.settings
    yield "[tool.shapelsp]"
    if settings.source_roots:
        yield f"source-roots = {_toml([relative(folder, settings.root) for folder in settings.source_roots])}"
    if settings.exclude:
        yield f"exclude = {_toml(list(settings.exclude))}"
    if settings.python:
        yield f"python = {_toml(relative(settings.python, settings.root))}"
    if settings.baseline:
        yield f"baseline = {_toml(relative(settings.baseline, settings.root))}"
    # Stated outright, they would outlive the next upgrade.
    if versions := installed_versions(workspace):
        yield "# Versions are read from the environment. To check where there is none, state them:"
        yield f"# versions = {{ {', '.join(f'{name} = {_toml(each)}' for name, each in versions.items())} }}"


def with_table(original: bytes, lines: Sequence[str]) -> bytes:
    """The table goes at the end, with the file's own line ends. Raises `SettingsError`."""
    ending = b"\r\n" if original.partition(b"\n")[0].endswith(b"\r") else b"\n"
    tail = original.replace(b"\r", b"")[-2:]
    gap = 0 if not decode_utf8(original) or tail == b"\n\n" else 1 if tail.endswith(b"\n") else 2
    result = original + ending * gap + b"".join(line.encode(errors="replace") + ending for line in lines)
    try:
        tomllib.loads(decode_utf8(result))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"[tool.shapelsp] cannot be added at its end ({error}); add it by hand") from None
    return result


def relative(path: str, root: str) -> str:
    """With `/`; a path outside the root, or a command, stays as it is."""
    return os.path.relpath(path, root).replace(os.sep, "/") if is_within(path, root) else path


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
