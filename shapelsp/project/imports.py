"""Module names to files, and back."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from shapelsp.project.environment import Environment
from shapelsp.project.monorepo import Members
from shapelsp.project.paths import INIT_FILES, ancestors, is_within, list_folder, respelled
from shapelsp.project.settings import Settings
from shapelsp.project.stubs import STUBS_SUFFIX, stub_says_more

_RELATIVE_IMPORT = re.compile(r"\n[ \t]*from (\.+)[\w. ]* import\b")


class _Place(NamedTuple):
    """Where a file stands among the modules."""

    name: str
    first_roots: tuple[str, ...]  # searched before the project's roots
    last_roots: tuple[str, ...]  # searched after the environment's
    tool_paths: tuple[str, ...] = ()


class _Found(NamedTuple):
    path: str
    is_namespace: bool = False


class _Choice(NamedTuple):
    found: str | None
    stub: str | None = None  # which stands in if it says more


class Resolver:
    """Remembers what it saw of the disk; make a new one when files appear or vanish."""

    def __init__(
        self,
        settings: Settings,
        environment: Environment,
        members: Members,
        unsaved: Collection[str],
        text: Callable[[str], str | None],
    ) -> None:
        self._settings = settings
        self._environment = environment
        self._members = members
        self._unsaved = unsaved  # files that exist even if the disk lacks them
        self._text = text
        self._listings: dict[str, frozenset[str]] = {}
        self._above: dict[str, tuple[list[str], int, int]] = {}
        self._places: dict[str, _Place] = {}
        self._resolved: dict[tuple[object, ...], _Choice] = {}
        self._chosen: dict[_Choice, str | None] = {}
        self._top_levels: dict[str, list[str]] = {}

    def resolve(self, module: str, importer: str) -> str | None:
        place = self._place(importer)
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names and not self._is_own_package(top, place):
            return None
        key = (module, *place[1:])
        if key not in self._resolved:
            self._resolved[key] = self._search(module.split("."), place)
        found = self._choose(self._resolved[key])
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

    def top_levels(self, path: str) -> list[str]:
        """The outermost regular package that holds a file, or else the file; then those that have its stubs."""
        if path not in self._top_levels:
            packages = [folder for folder in self._folders_below_root(path) if self._is_package(folder)]
            name = self.module_name(path).partition(".")[0] + STUBS_SUFFIX
            roots = (root for root in self._environment.import_roots if name in self._listing(root))
            self._top_levels[path] = [packages[-1] if packages else path, *(os.path.join(root, name) for root in roots)]
        return self._top_levels[path]

    def forget_text(self, path: str) -> None:
        self._places.pop(path, None)
        self._chosen.clear()

    def knows(self, path: str) -> bool:
        return os.path.basename(path) in self._listings.get(os.path.dirname(path), ())

    @cached_property
    def _project_roots(self) -> tuple[str, ...]:
        return (*self._settings.source_roots, *self._members.root.import_roots)

    @cached_property
    def _tool_paths(self) -> tuple[str, ...]:
        folders = (*self._settings.tool_paths, *self._members.root.tool_paths)
        return tuple(dict.fromkeys(respelled(folder, self._settings.root) for folder in folders))

    @cached_property
    def _known_roots(self) -> set[str]:
        return {*self._settings.stubs, *self._project_roots, *self._tool_paths, *self._environment.import_roots}

    @cached_property
    def _own_and_installed(self) -> tuple[set[str], set[str]]:
        environment, homes = self._environment, (self._settings.root, *self._members.declared)
        linked = (*environment.import_roots, *environment.editable_modules.values())
        foreign = (folder for folder in linked if not any(is_within(folder, home) for home in homes))
        return {*self._project_roots, *self._tool_paths}, {*environment.site_packages, *foreign}

    def _search(self, parts: list[str], place: _Place) -> _Choice:
        found = _best(self._candidates(parts, place))
        if found and not found.is_namespace and (found.path.endswith(".pyi") or self._is_in_stubs(found.path)):
            return _Choice(found.path)
        stub = _best(self._stub_candidates(parts, place, found))
        if stub is None or (found and stub.is_namespace):
            return _Choice(found.path if found else None)
        return _Choice(found.path, stub.path) if found and not found.is_namespace else _Choice(stub.path)

    def _choose(self, choice: _Choice) -> str | None:
        source, stub = choice
        if source is None or stub is None:
            return source
        if choice not in self._chosen:
            texts = self._text(stub), self._text(source)
            # One that cannot be read is chosen, so that what depends on it is known to be in doubt.
            wins = texts[0] is None or stub_says_more(texts[0], texts[1] or "", first_party=self.is_first_party(source))
            self._chosen[choice] = stub if wins else source
        return self._chosen[choice]

    def _candidates(self, parts: list[str], place: _Place) -> Iterator[_Found | None]:
        for root in (*self._settings.stubs, *place.first_roots, *self._project_roots):
            yield self._find(root, parts)
        for root in place.tool_paths:
            yield self._find(root, parts, (".py",))
        yield from self._placed(self._members.placed_packages, parts)
        yield self._offered(parts, surely=True)
        for root in self._environment.import_roots:
            yield self._find(root, parts)
        yield from self._placed(self._environment.editable_modules, parts)
        for root in place.last_roots:
            yield self._find(root, parts)
        yield self._offered(parts, surely=False)

    def _stub_candidates(self, parts: list[str], place: _Place, source: _Found | None) -> Iterator[_Found | None]:
        """In the order of PEP 561. What a stub package lacks comes from the source, whether or not it is `partial`."""
        for root in place.tool_paths:
            yield self._find(root, parts, (".pyi",))
        for root in (*place.first_roots, *self._project_roots, *self._environment.import_roots):
            yield self._find(root, [parts[0] + STUBS_SUFFIX, *parts[1:]], (".pyi",))
        if source and not source.is_namespace:
            folder, name = os.path.split(source.path + "i")
            yield _Found(source.path + "i") if name in self._listing(folder) else None

    def _placed(self, folders: Mapping[str, str], parts: list[str]) -> Iterator[_Found | None]:
        for length in range(len(parts), 0, -1):
            if target := folders.get(".".join(parts[:length])):
                yield self._find(os.path.dirname(target), [os.path.basename(target), *parts[length:]])

    def _offered(self, parts: list[str], *, surely: bool) -> _Found | None:
        """From another member. If several have the module, which one is installed is not known."""
        found = [each for root in self._members.offering(parts[0], surely=surely) if (each := self._find(root, parts))]
        return _best(found) if sum(not each.is_namespace for each in found) <= 1 else None

    def _is_in_stubs(self, path: str) -> bool:
        return any(is_within(path, stubs) for stubs in self._settings.stubs)

    def _find(self, folder: str, parts: list[str], suffixes: tuple[str, ...] = (".py", ".pyi")) -> _Found | None:
        for part in parts[:-1]:
            if part not in self._listing(folder):
                return None
            folder = os.path.join(folder, part)
        name, names = parts[-1], self._listing(folder)
        base = os.path.join(folder, name)
        inside = self._listing(base) if name in names else frozenset()
        for suffix in reversed(suffixes) if self._is_in_stubs(folder) else suffixes:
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
            absent = {name for parent, name in map(os.path.split, self._settings.absent) if parent == folder}
            self._listings[folder] = frozenset((*list_folder(folder), *unsaved)) - absent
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
        parts[0] = parts[0].removesuffix(STUBS_SUFFIX) if len(parts) > 1 or is_folder else parts[0]
        name = ".".join(parts[:-1] if parts[-1] == "__init__" else [*parts[:-1], parts[-1].replace(".", "_")])
        name = self._placed_name(stem) or name
        package_root = above[min(regular, height)]
        if not self.is_first_party(path):
            return _Place(name, (root,), ())
        member = self._members.owner(folder)
        own: tuple[str, ...] = ()
        tools = self._tool_paths
        if member is not self._members.root:
            own, tools = member.import_roots, (*member.tool_paths, *tools)
        if is_folder or level:  # what imports relatively is no script
            return _Place(name, (root, package_root, *own) if regular else (root, *own), (), tools)
        if not regular:
            return _Place(name, (folder, root, *own), (), tools)
        # It may be run as a script, but inside a package a `jax.py` beside it does not hide the real JAX.
        return _Place(name, (package_root, root, *own), (folder,), tools)

    def _surroundings(self, folder: str) -> tuple[list[str], int, int]:
        """The folders above, and how far up the first that is no package and the first known root are."""
        if folder not in self._above:
            above = list(ancestors(folder))
            regular = next((count for count, step in enumerate(above) if not self._is_package(step)), len(above) - 1)
            roots = self._known_roots.union(self._members.owner(folder).import_roots)
            known = next((count for count, step in enumerate(above) if step in roots), 0)
            self._above[folder] = above, regular, known
        return self._above[folder]

    def _placed_name(self, stem: str) -> str | None:
        """For a package that is installed under another name than its folder's."""
        declared = self._members.owner(os.path.dirname(stem)).placed_packages
        for name, target in (*declared.items(), *self._environment.editable_modules.items()):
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


def _best(candidates: Iterable[_Found | None]) -> _Found | None:
    """As in Python, a bare folder counts only if no root has a real module of that name."""
    namespace = None
    for found in filter(None, candidates):
        if not found.is_namespace:
            return found
        namespace = namespace or found
    return namespace
