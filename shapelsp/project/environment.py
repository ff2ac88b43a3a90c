"""The Python environment whose packages the checked code imports.

It is found from its layout on disk. No interpreter is run, since a checked repository could supply one.
"""

import ast
import os
import re
import shutil
import site
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from shapelsp.project.interpreters import prefix_of, site_packages, site_packages_of_interpreter, virtual_config
from shapelsp.project.managers import own_site_packages
from shapelsp.project.manifests import Manifest, distribution_key
from shapelsp.project.paths import SITE_FOLDERS, is_shared, list_folder, read_leniently, respelled
from shapelsp.project.repositories import is_repository, up_to_repository
from shapelsp.project.settings import Settings, SettingsError, parse_version
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.parse import parse

_METADATA = re.compile(r"([^-]+)-(\d[^-]*?)(?:-.*)?\.(?:dist|egg)-info")
_EDITABLE_FINDER = re.compile(r"import (__editable___\w+_finder|_editable_impl_\w+)")
_UV_OVERLAY = "_uv_ephemeral_overlay.pth"


class Environment:
    """Paths that lead into the project at `root` are written as the project writes them, whatever links lie between."""

    def __init__(self, folders: list[str], root: str) -> None:
        self._given, self._root = folders, root
        self._path_lines: dict[str, list[str]] = {}
        for folder in folders:
            self._add_site(folder)
        self.site_packages = list(self._path_lines)

    def reread(self) -> "Environment":
        return Environment(self._given, self._root)

    @cached_property
    def import_roots(self) -> list[str]:
        """Each site-packages folder, followed by those that its `.pth` files add."""
        roots = []
        for folder, lines in self._path_lines.items():
            roots.append(folder)
            added = (line for line in lines if not line.startswith(("#", "import ", "import\t")))
            roots += filter(os.path.isdir, (self._path(folder, line) for line in added))
        return list(dict.fromkeys(roots))

    @cached_property
    def editable_modules(self) -> dict[str, str]:
        """Modules that an editable install maps by an import hook, each with its path less any `.py`."""
        modules: dict[str, str] = {}
        for folder, lines in self._path_lines.items():
            for finder in filter(None, map(_EDITABLE_FINDER.match, lines)):
                for name, path in _finder_mapping(read_leniently(os.path.join(folder, finder[1] + ".py"))):
                    modules.setdefault(name, self._path(folder, path.removesuffix("__init__.py").removesuffix(".py")))
        return modules

    def version(self, library: str) -> tuple[int, ...] | None:
        return self._versions.get(distribution_key(library))

    @cached_property
    def _versions(self) -> dict[str, tuple[int, ...] | None]:
        versions: dict[str, tuple[int, ...] | None] = {}
        for folder in self.site_packages:
            for match in filter(None, map(_METADATA.fullmatch, list_folder(folder))):
                versions.setdefault(distribution_key(match[1]), parse_version(match[2]))
        return versions

    def _add_site(self, folder: str, within: tuple[str, ...] = ()) -> None:
        """As `site.addsitedir`, which a `.pth` file may call in turn."""
        folder = self._path(os.curdir, folder)
        if folder in self._path_lines or folder in within:
            return
        names = [name for name in list_folder(folder) if name.endswith(".pth") and not name.startswith(".")]
        texts = (read_leniently(os.path.join(folder, name)) for name in names)
        lines = [line.rstrip() for text in texts for line in text.splitlines() if line.strip()]
        # `uv run --with` makes an empty one under a new name each time, which would never meet its cached results.
        if _UV_OVERLAY not in names:
            self._path_lines[folder] = lines
        for line in lines:
            for added in filter(os.path.isdir, _added_sites(line)):
                self._add_site(added, (*within, folder))

    def _path(self, folder: str, name: str) -> str:
        return respelled(os.path.abspath(os.path.join(folder, name.replace("\0", ""))), self._root)


def find_environment(settings: Settings) -> Environment:
    """Raises `SettingsError` if `settings.python` names no environment."""
    if settings.python is not None:
        return Environment(_named(settings.python), settings.root)
    before, after = _active_prefixes()
    found = chain(
        map(site_packages, filter(None, before)),
        map(own_site_packages, _sharing_folders(settings.root)),
        map(site_packages, filter(None, after)),
    )
    folders: list[str] = next(filter(None, found), [])
    return Environment(folders or _running(), settings.root)


def _active_prefixes() -> tuple[list[str | None], list[str | None]]:
    """Those that come before the project's own environment, and those that come after it."""
    virtual, conda = os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX")
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"  # which is active without being asked for
    if not os.environ.get("PRE_COMMIT"):
        return ([virtual], [conda]) if is_base else ([virtual, conda], [])
    if not os.path.basename(virtual or "").startswith("py_env-"):
        return [], [virtual, conda] if is_base else [conda, virtual]
    # pre-commit has activated an environment that holds only the hook. The user's is still on the PATH.
    prefixes = (prefix_of(os.path.normpath(folder)) for folder in os.get_exec_path())
    return [], [*(each for each in prefixes if each != virtual and (each == conda or virtual_config(each))), conda]


def _sharing_folders(root: str) -> Iterator[str]:
    """The root, then the folders above whose environment it shares: those of its repository, or its workspace."""
    yield root
    above = [folder for folder in up_to_repository(root)[1:] if not is_shared(folder)]
    if above and is_repository(above[-1]):
        yield from above
    else:
        yield from (folder for folder in above if root in Manifest(folder).workspace_members())


def _named(python: str) -> list[str]:
    path = os.path.abspath(python if os.path.exists(python) else shutil.which(python) or python)
    if not os.path.exists(path):
        raise SettingsError(f"the Python environment `{python}` does not exist")
    if os.path.isdir(path):
        folders = [path] if os.path.basename(path) in SITE_FOLDERS else site_packages(path)
    else:
        folders = site_packages_of_interpreter(path)
    if not folders:
        raise SettingsError(
            f"found no site-packages for `{python}`; name an environment's folder or its interpreter, not a shim"
        )
    return folders


def _running() -> list[str]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    layered = [folder for folder in sys.path if os.path.basename(folder) in SITE_FOLDERS]
    return [folder for folder in (*layered, *user, *site.getsitepackages()) if os.path.isdir(folder)]


def _added_sites(line: str) -> Iterator[str]:
    """The folders that a line of a `.pth` file gives to `site.addsitedir`, where they are written out."""
    if not line.startswith(("import ", "import\t")) or "addsitedir" not in line:
        return
    try:
        tree = parse(line)
    except (SourceError, ValueError):
        return
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(attr="addsitedir") | ast.Name(id="addsitedir"), args=[folder, *_]):
                while isinstance(folder, ast.Call) and len(folder.args) == 1:  # `os.fsdecode`, `os.path.expanduser`
                    folder = folder.args[0]
                if isinstance(folder, ast.Constant) and isinstance(folder.value, str | bytes):
                    yield os.path.expanduser(os.fsdecode(folder.value))


def _finder_mapping(text: str) -> Iterator[tuple[str, str]]:
    """Reads the import hooks that setuptools and the `editables` library write."""
    try:
        tree = parse("\n".join(re.findall(r"^(?:MAPPING\b|\w+\.map_module\().*", text, re.MULTILINE)))
    except (SourceError, ValueError):
        return
    pairs: list[tuple[ast.expr | None, ast.expr]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            pairs += zip(node.keys, node.values)
        elif isinstance(node, ast.Call) and len(node.args) == 2:
            pairs.append((node.args[0], node.args[1]))
    for pair in pairs:
        match pair:
            case ast.Constant(value=str(name)), ast.Constant(value=str(path)):
                yield name, path
