"""Module names to files, and back."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from shapelsp.project.environment import Environment
from shapelsp.project.paths import INIT_FILES, ancestors, is_within, list_folder
from shapelsp.project.settings import Settings

_RELATIVE_IMPORT = re.compile(r"\n[ \t]*from (\.+)[\w. ]* import\b")


class _Place(NamedTuple):
    """Where a file stands among the modules."""

    name: str
    first_roots: tuple[str, ...]  # searched before the project's roots
    last_roots: tuple[str, ...]  # searched after the environment's


class _Found(NamedTuple):
    path: str
    is_namespace: bool = False


class Resolver:
    """Remembers what it saw of the disk; make a new one when files appear or vanish."""

    def __init__(
        self, settings: Settings, environment: Environment, unsaved: Collection[str], text: Callable[[str], str | None]
    ) -> None:
        self._settings = settings
        self._environment = environment
        self._unsaved = unsaved  # files that exist even if the disk lacks them
        self._text = text
        self._listings: dict[str, frozenset[str]] = {}
        self._above: dict[str, tuple[list[str], int, int]] = {}
        self._places: dict[str, _Place] = {}
        self._resolved: dict[tuple[str, tuple[str, ...], tuple[str, ...]], str | None] = {}

    def resolve(self, module: str, importer: str) -> str | None:
        place = self._place(importer)
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names and not self._is_own_package(top, place):
            return None
        key = (module, place.first_roots, place.last_roots)
        if key not in self._resolved:
            self._resolved[key] = _best(self._candidates(module.split("."), place))
        found = self._resolved[key]
        return None if found == importer and module != place.name else found  # `import jax` in `backends/jax.py`

    def module_name(self, path: str) -> str:
        return self._place(path).name

    def submodule(self, package_path: str, name: str) -> str | None:
        folder, file = os.path.split(package_path)
        if file not in INIT_FILES:
            if not self._listing(package_path):
                return None
            folder = package_path
        if found := self._find(folder, name.split(".")):
            return found.path
        if file == "__init__.py":
            return None
        # A namespace package can have portions elsewhere, and stubs can be partial.
        return self.resolve(f"{self.module_name(package_path)}.{name}", package_path)

    def is_first_party(self, path: str) -> bool:
        own, installed = self._own_and_installed
        return next((folder in own for folder in ancestors(path) if folder in own or folder in installed), True)

    def top_level(self, path: str) -> str:
        """The folder of the outermost regular package that holds a file, or else the file."""
        packages = [folder for folder in self._folders_below_root(path) if self._is_package(folder)]
        return packages[-1] if packages else path

    def forget_text(self, path: str) -> None:
        self._places.pop(path, None)

    def knows(self, path: str) -> bool:
        return os.path.basename(path) in self._listings.get(os.path.dirname(path), ())

    @cached_property
    def _project_roots(self) -> tuple[str, ...]:
        root = self._settings.root
        return (*self._settings.source_roots, root, os.path.join(root, "src"))

    @cached_property
    def _known_roots(self) -> set[str]:
        return {*self._settings.stubs, *self._project_roots, *self._environment.import_roots}

    @cached_property
    def _own_and_installed(self) -> tuple[set[str], set[str]]:
        environment, root = self._environment, self._settings.root
        linked = (*environment.import_roots, *environment.editable_modules.values())
        installed = {*environment.site_packages, *(folder for folder in linked if not is_within(folder, root))}
        return set(self._project_roots), installed

    def _candidates(self, parts: list[str], place: _Place) -> Iterator[_Found | None]:
        for root in self._settings.stubs:
            yield self._find(root, parts)
        for root in (*place.first_roots, *self._project_roots, *self._environment.import_roots):
            yield self._find(root, parts)
        for length in range(len(parts), 0, -1):
            if target := self._environment.editable_modules.get(".".join(parts[:length])):
                yield self._find(os.path.dirname(target), [os.path.basename(target), *parts[length:]])
        for root in place.last_roots:
            yield self._find(root, parts)

    def _find(self, folder: str, parts: list[str]) -> _Found | None:
        for part in parts[:-1]:
            if part not in self._listing(folder):
                return None
            folder = os.path.join(folder, part)
        name, names = parts[-1], self._listing(folder)
        base = os.path.join(folder, name)
        inside = self._listing(base) if name in names else frozenset()
        # Bodies say more than stubs do, except where the user put the stubs.
        in_stubs = any(is_within(folder, stubs) for stubs in self._settings.stubs)
        for suffix in (".pyi", ".py") if in_stubs else (".py", ".pyi"):
            if "__init__" + suffix in inside:
                return _Found(os.path.join(base, "__init__" + suffix))
            if name + suffix in names:
                return _Found(base + suffix)
        return _Found(base, is_namespace=True) if inside else None

    def _listing(self, folder: str) -> frozenset[str]:
        """Matching against it is case-sensitive on every file system, as Python's imports are."""
        if folder not in self._listings:
            below = (path[len(folder) :] for path in self._unsaved if is_within(path, folder) and path != folder)
            unsaved = (rest.lstrip(os.sep).partition(os.sep)[0] for rest in below)
            self._listings[folder] = frozenset((*list_folder(folder), *unsaved))
        return self._listings[folder]

    def _is_package(self, folder: str) -> bool:
        return not self._listing(folder).isdisjoint(INIT_FILES)

    def _is_own_package(self, top: str, place: _Place) -> bool:
        """A project's folder may be named like a standard module, such as `code` or `test`."""
        return place.name.partition(".")[0] == top and any(
            self._listing(os.path.join(root, top)) for root in place.first_roots
        )

    def _place(self, path: str) -> _Place:
        if path not in self._places:
            self._places[path] = self._locate(path)
        return self._places[path]

    def _locate(self, path: str) -> _Place:
        stem, suffix = os.path.splitext(path)
        is_folder = suffix not in (".py", ".pyi", ".ipynb") and bool(self._listing(path))
        stem = path if is_folder else stem
        folder = os.path.dirname(path)
        level = 0 if is_folder else self._relative_level(path)
        above, regular, known = self._surroundings(folder)
        height = min(max(regular, known, level), len(above) - 1)
        # A folder with a dot in its name can be no part of a dotted name.
        height = next((count for count in range(height) if "." in os.path.basename(above[count])), height)
        root = above[height]
        parts = stem[len(root) :].lstrip(os.sep).split(os.sep)
        name = ".".join(parts[:-1] if parts[-1] == "__init__" else [*parts[:-1], parts[-1].replace(".", "_")])
        name = self._editable_name(stem) or name
        package_root = above[min(regular, height)]
        if not self.is_first_party(path):
            return _Place(name, (root,), ())
        if is_folder or level:  # what imports relatively is no script
            return _Place(name, (root, package_root) if regular else (root,), ())
        if not regular:
            return _Place(name, (folder, root), ())
        # It may be run as a script, but inside a package a `jax.py` beside it does not hide the real JAX.
        return _Place(name, (package_root, root), (folder,))

    def _surroundings(self, folder: str) -> tuple[list[str], int, int]:
        """The folders above, and how far up the first that is no package and the first known root are."""
        if folder not in self._above:
            above = list(ancestors(folder))
            regular = next((count for count, step in enumerate(above) if not self._is_package(step)), len(above) - 1)
            known = next((count for count, step in enumerate(above) if step in self._known_roots), 0)
            self._above[folder] = above, regular, known
        return self._above[folder]

    def _editable_name(self, stem: str) -> str | None:
        """For a package that is installed under another name than its folder's."""
        for name, target in self._environment.editable_modules.items():
            if stem.startswith(target) and is_within(stem, target) and name != os.path.basename(target):
                return name + stem[len(target) :].replace(os.sep, ".").removesuffix(".__init__")
        return None

    def _relative_level(self, path: str) -> int:
        """How many packages the file's relative imports need around it."""
        text = self._text(path) or ""
        if "from ." not in text:
            return 0
        end = text.find("\n", text.rfind("from ."))
        return max(map(len, _RELATIVE_IMPORT.findall("\n" + text[: end if end > 0 else None])), default=0)

    def _folders_below_root(self, path: str) -> Iterator[str]:
        for folder in ancestors(path if self._listing(path) else os.path.dirname(path)):
            if folder in self._known_roots and not self._is_package(folder):
                return
            yield folder


def _best(candidates: Iterator[_Found | None]) -> str | None:
    """As in Python, a bare folder counts only if no root has a real module of that name."""
    namespace = None
    for found in filter(None, candidates):
        if not found.is_namespace:
            return found.path
        namespace = namespace or found.path
    return namespace
