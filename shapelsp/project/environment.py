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

from shapelsp.project.paths import SITE_FOLDERS, ancestors, list_folder, read_leniently
from shapelsp.project.settings import Settings, SettingsError, distribution_key, parse_version
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.parse import parse

_METADATA = re.compile(r"([^-]+)-(\d[^-]*?)(?:-.*)?\.(?:dist|egg)-info")
_EDITABLE_FINDER = re.compile(r"import (__editable___\w+_finder|_editable_impl_\w+)")


class Environment:
    def __init__(self, site_packages: list[str]) -> None:
        self.site_packages = list(dict.fromkeys(map(os.path.abspath, site_packages)))

    @cached_property
    def import_roots(self) -> list[str]:
        """Each site-packages folder, followed by those that its `.pth` files add."""
        roots = []
        for folder, lines in self._path_lines.items():
            roots.append(folder)
            added = (line for line in lines if not line.startswith(("#", "import ", "import\t")))
            roots += filter(os.path.isdir, (os.path.normpath(os.path.join(folder, line)) for line in added))
        return list(dict.fromkeys(roots))

    @cached_property
    def editable_modules(self) -> dict[str, str]:
        """Modules that an editable install maps by an import hook, each with its path less any `.py`."""
        modules: dict[str, str] = {}
        for folder, lines in self._path_lines.items():
            for finder in filter(None, map(_EDITABLE_FINDER.match, lines)):
                for name, path in _finder_mapping(read_leniently(os.path.join(folder, finder[1] + ".py"))):
                    modules.setdefault(name, os.path.normpath(path.removesuffix("__init__.py").removesuffix(".py")))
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

    @cached_property
    def _path_lines(self) -> dict[str, list[str]]:
        return {
            folder: [
                line.rstrip()
                for name in list_folder(folder)
                if name.endswith(".pth")
                for line in read_leniently(os.path.join(folder, name)).splitlines()
                if line.strip()
            ]
            for folder in self.site_packages
        }


def find_environment(settings: Settings) -> Environment:
    """Raises `SettingsError` if `settings.python` names no environment."""
    if settings.python is not None:
        return Environment(_named(settings.python))
    for prefix in _likely_prefixes(settings.root):
        if prefix and (folders := _site_packages(prefix)):
            return Environment(folders)
    return Environment(_running())


def _likely_prefixes(root: str) -> list[str | None]:
    own: list[str | None] = []
    for folder in ancestors(root):  # the members of a workspace share one environment
        own.append(os.path.join(folder, ".venv"))
        if os.path.exists(os.path.join(folder, ".git")):
            break
    else:
        del own[1:]
    own.append(os.path.join(root, "venv"))
    virtual, conda = os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX")
    if os.environ.get("PRE_COMMIT"):  # which activates an environment that holds only the hook
        return [*own, virtual, conda]
    if os.environ.get("CONDA_DEFAULT_ENV") == "base":  # which is active without being asked for
        return [virtual, *own, conda]
    return [virtual, conda, *own]


def _named(python: str) -> list[str]:
    path = os.path.abspath(python if os.path.exists(python) else shutil.which(python) or python)
    if not os.path.exists(path):
        raise SettingsError(f"the Python environment `{python}` does not exist")
    if os.path.isdir(path):
        folders = [path] if os.path.basename(path) in SITE_FOLDERS else _site_packages(path)
    else:
        # A virtual environment's interpreter is a link to its base, so links are followed only as a last resort.
        folders = _of_interpreter(path) or _of_interpreter(os.path.realpath(path))
    if not folders:
        raise SettingsError(
            f"found no site-packages for `{python}`; name an environment's folder or its interpreter, not a shim"
        )
    return folders


def _of_interpreter(path: str) -> list[str]:
    folder = os.path.dirname(path)
    prefix = os.path.dirname(folder) if os.path.basename(folder) in ("bin", "Scripts") else folder
    version = re.search(r"\d+\.\d+", os.path.basename(os.path.realpath(path)))
    return _site_packages(prefix, version[0] if version else "")


def _site_packages(prefix: str, version: str = "") -> list[str]:
    lines = read_leniently(os.path.join(prefix, "pyvenv.cfg")).splitlines()
    config = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    version = ".".join((config.get("version") or config.get("version_info") or version).split(".")[:2])
    folders = _library_folders(prefix, version)
    if folders and config.get("include-system-site-packages", "").lower() == "true" and (home := config.get("home")):
        folders += _library_folders(os.path.dirname(home) if os.path.basename(home) == "bin" else home, version)
    return folders


def _library_folders(prefix: str, version: str) -> list[str]:
    folders = [os.path.join(prefix, "Lib", "site-packages")]  # Windows
    for library in (os.path.join(prefix, name) for name in ("local/lib", "lib", "lib64")):
        names = [name for name in list_folder(library) if re.fullmatch(r"(python|pypy)\d\.\d+t?", name)]
        # Conda links `python3.1` to `python3.11`; an upgrade can leave an older folder behind.
        names.sort(key=lambda name: (name.rstrip("t").endswith(version), len(name), name))
        folders += [os.path.join(library, name, kind) for name in names[-1:] for kind in SITE_FOLDERS]
    folders.append(os.path.join(prefix, "lib", "python3", "dist-packages"))  # Debian
    return [folder for folder in folders if os.path.isdir(folder)]


def _running() -> list[str]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    layered = [folder for folder in sys.path if os.path.basename(folder) in SITE_FOLDERS]
    return [folder for folder in (*layered, *user, *site.getsitepackages()) if os.path.isdir(folder)]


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
