"""The files of one project and of its environment, as an analysis sees them."""

import ast
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice

from shapelsp.project import garbage
from shapelsp.project.environment import find_environment
from shapelsp.project.files import project_files
from shapelsp.project.imports import Resolver
from shapelsp.project.manifests import distribution_key
from shapelsp.project.monorepo import Members
from shapelsp.project.paths import is_within, list_folder, read_bytes
from shapelsp.project.settings import Settings
from shapelsp.syntax.decoding import decode_source, decode_utf8, normalise
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.fingerprints import digest
from shapelsp.syntax.limits import MAX_NOTEBOOK_BYTES, MAX_SOURCE_BYTES
from shapelsp.syntax.notebooks import Notebook, is_notebook
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Label

_Content = str | Notebook | SourceError
_BASES = re.compile(r"^[ \t]*class\s+\w+\s*(?:\[[^\]]{0,500}\])?\(([^:]{0,1000})", re.MULTILINE)
_MAX_SEARCHED_FILES = 400


class _File:
    """One version of a file, parsed when first needed."""

    def __init__(self, path: str, content: _Content, recovers: bool = False) -> None:
        self.path = path
        self.content = content
        self.recovers = recovers

    @cached_property
    def digest(self) -> str:
        if isinstance(self.content, SourceError):
            return digest(f"\0{self.content.label('')}")
        if isinstance(self.content, Notebook):
            return digest(repr(self.content.cells))
        # What is learnt from a recovered tree must not be taken for a result of the same text without one.
        return digest(self.content + "\0recovered" if self.recovers and self.parsed[1] else self.content)

    @cached_property
    def bases(self) -> set[str]:
        """It costs no parse, and may hold words that are no base."""
        text = self.content if isinstance(self.content, str) else getattr(self.content, "text", "")
        return {word for written in _BASES.findall(text) for word in re.findall(r"\w+", written)}

    @cached_property
    def parsed(self) -> tuple[Source | None, list[Label]]:
        from shapelsp.syntax.parse import parse  # a run with nothing changed parses nothing
        from shapelsp.syntax.recovery import recover

        content = self.content
        if isinstance(content, SourceError):
            return None, [content.label(self.path)]
        try:
            if isinstance(content, str):
                with garbage.lasting():
                    return Source(self.path, content, parse(content)), []
            source, errors = content.parse(self.path)
            return source, [error.label(self.path) for error in errors]
        except SourceError as error:
            recovered = recover(content, error) if self.recovers and isinstance(content, str) else None
            return Source(self.path, *recovered) if recovered else None, [error.label(self.path)]


class Workspace:
    """Paths are absolute. Everything is remembered until `forget` or `set_overlay` says that it has changed."""

    def __init__(self, settings: Settings) -> None:
        """Raises `SettingsError` if `settings.python` names no environment."""
        self.settings = settings
        self.environment = find_environment(settings)
        self._files: dict[str, _File] = {}
        self._overlays: dict[str, _File] = {}
        self._mentions: dict[tuple[str, str], bool] = {}
        self._project_files: list[str] | None = None
        self._extending: dict[str, list[str]] = {}
        self.members = Members(settings)
        self._resolver = self._new_resolver()

    def source(self, path: str) -> Source | None:
        """None if the file cannot be opened, decoded or parsed."""
        return self._file(path).parsed[0]

    def problem(self, path: str) -> Label | None:
        """Why there is no source, or why a part of it is missing."""
        return next(iter(self.problems(path)), None)

    def problems(self, path: str) -> list[Label]:
        """More than one only for a notebook, whose cells are parsed apart."""
        return self._file(path).parsed[1]

    def text(self, path: str) -> str | None:
        """As written, with `\\n` line ends; for a notebook, its code cells. Lines are numbered as in `source`."""
        content = self._file(path).content
        if isinstance(content, SourceError):
            return None
        return content.text if isinstance(content, Notebook) else content

    def digest(self, path: str) -> str:
        """Changes whenever `source` or `problem` would."""
        return self._file(path).digest

    def notebook(self, path: str) -> Notebook | None:
        content = self._file(path).content
        return content if isinstance(content, Notebook) else None

    def resolve(self, module: str, importer: str) -> str | None:
        """The file of an absolute module name, or the folder of a namespace package; None for the standard library."""
        return self._resolver.resolve(module, importer)

    def module_name(self, path: str) -> str:
        """The dotted name against which the file's relative imports resolve; for `__init__.py`, its package's."""
        return self._resolver.module_name(path)

    def absolute_name(self, importer: str, statement: ast.ImportFrom) -> str | None:
        """Of the module that is imported from; None if a relative import leaves the package."""
        if not statement.level:
            return statement.module
        parts = self.module_name(importer).split(".")
        drop = statement.level - importer.endswith(("__init__.py", "__init__.pyi"))
        if drop > len(parts):
            return None
        return ".".join([*parts[: len(parts) - drop], *filter(None, [statement.module])]) or None

    def submodule(self, package_path: str, name: str) -> str | None:
        return self._resolver.submodule(package_path, name)

    def files_extending(self, name: str) -> list[str]:
        """The project's files whose text has a class with this name among its bases."""
        if self._project_files is None:
            self._project_files = project_files(self.settings)
        if name not in self._extending:
            paths = sorted({*self._project_files, *self._overlays})
            self._extending[name] = [path for path in paths if name in self._file(path).bases]
        return self._extending[name]

    def is_first_party(self, path: str) -> bool:
        """False for a file of an installed package, unless it is installed from within this project."""
        return self._resolver.is_first_party(path)

    def is_readable(self, path: str) -> bool:
        """Of installed packages, only those that use jaxtyping are read like the project's own code."""
        return self.is_first_party(path) or self.package_mentions(path, "jaxtyping")

    def is_followable(self, path: str) -> bool:
        """Whether a call on known values may be followed into the installed package that holds this file."""
        return self.package_mentions(path, "torch") or self.package_mentions(path, "jax")

    def package_mentions(self, path: str, word: str) -> bool:
        """Whether the top-level package that holds this file, or its stub package, mentions the word."""
        for top_level in self._resolver.top_levels(path):
            if (top_level, word) not in self._mentions:
                self._mentions[top_level, word] = _mentions(top_level, word)
            if self._mentions[top_level, word]:
                return True
        return False

    def version(self, library: str) -> tuple[int, ...] | None:
        return self.settings.versions.get(distribution_key(library)) or self.environment.version(library)

    def set_overlay(self, path: str, text: str | None, recover: bool = False) -> None:
        """Stands in for the file's contents, until it is given None. A notebook's text is its JSON.

        With `recover`, a function with a syntax error loses its body and the rest of the file still has a `source`.
        """
        self._overlay(path, None if text is None else _File(path, _content(path, normalise(text)), recover))

    def set_notebook_overlay(self, path: str, cells: Sequence[str | None] | None) -> None:
        """As `set_overlay`, from the texts of the cells; None for a cell that holds no Python."""
        self._overlay(path, None if cells is None else _File(path, Notebook(cells)))

    @property
    def overlaid(self) -> list[str]:
        return list(self._overlays)

    def forget(self, path: str) -> None:
        """For a file or folder that was changed, created or deleted on disk."""
        self._files = {known: file for known, file in self._files.items() if not is_within(known, path)}
        self._project_files, self._extending = None, {}
        self._mentions = {key: found for key, found in self._mentions.items() if not is_within(path, key[0])}
        if any(is_within(path, folder) for folder in self.environment.site_packages):
            self.environment = self.environment.reread()
        self.members = Members(self.settings)
        self._resolver = self._new_resolver()

    def _new_resolver(self) -> Resolver:
        return Resolver(self.settings, self.environment, self.members, self._overlays, self.text)

    def _overlay(self, path: str, file: _File | None) -> None:
        old = self._overlays.get(path)
        if file is None:
            self._overlays.pop(path, None)
            self.forget(path)
        elif old is None or (old.content, old.recovers) != (file.content, file.recovers):
            self._overlays[path], self._extending = file, {}
            if self._resolver.knows(path):
                self._resolver.forget_text(path)
            else:
                self._resolver = self._new_resolver()

    def _file(self, path: str) -> _File:
        file = self._overlays.get(path) or self._files.get(path)
        if file is None:
            file = self._files[path] = _File(path, _read(path))
        return file


def _read(path: str) -> _Content:
    try:
        if is_notebook(path):
            return Notebook.from_json(decode_utf8(read_bytes(path, MAX_NOTEBOOK_BYTES)))
        return decode_source(read_bytes(path, MAX_SOURCE_BYTES))
    except SourceError as error:
        return error.with_traceback(None)


def _content(path: str, text: str) -> _Content:
    try:
        return Notebook.from_json(text) if is_notebook(path) else text
    except SourceError as error:
        return error.with_traceback(None)


def _mentions(top_level: str, word: str) -> bool:
    """Searches the metadata and the shallowest files: a large package is not read whole to find nothing."""
    folder, name = os.path.split(top_level)
    prefix = distribution_key(name) + "-"
    infos = (entry for entry in list_folder(folder) if entry.lower().startswith(prefix))
    metadata = (os.path.join(folder, entry, "METADATA") for entry in infos)
    for path in chain(metadata, islice(_modules_by_depth(top_level), _MAX_SEARCHED_FILES)):
        with suppress(SourceError):
            if word.encode() in read_bytes(path, MAX_SOURCE_BYTES):
                return True
    return False


def _modules_by_depth(top_level: str) -> Iterator[str]:
    pending = deque([top_level])
    while pending:
        path = pending.popleft()
        if path.endswith((".py", ".pyi")):
            yield path
        elif path == top_level or not (path.endswith("__pycache__") or os.path.islink(path)):
            pending += (os.path.join(path, name) for name in list_folder(path))
