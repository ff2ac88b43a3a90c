"""Cheap tests of which files need the interpreter. They err on the side of yes."""

import ast
import os
import re
import sys
from collections.abc import Iterable

from shapelsp.project.files import SUFFIXES, discover
from shapelsp.project.paths import is_shared, list_folder
from shapelsp.project.settings import Settings
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.source import Source

# JAX has too many transforms, with too common names (`map`, `cond`, `grad`), to search for each.
_REGION_WORDS = ("compile", "compiler", "jit", "vmap", "export", "dynamo", "import_hook", "jax", "equinox", "flax")
_REGION_WORD = re.compile(rf"(?<![a-z])(?<!\bre\.)(?:{'|'.join(_REGION_WORDS)})(?![a-z])")
# Rougher than `syntax.scanner`, but fast enough for every file of a cached run.
_PROSE = re.compile(r"""#[^\n]*|"{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\\n""")
_IMPORT = re.compile(r"\n[ \t]*(?:from [\w. ]+ import \([^)]*|(?:from|import) (?:.*\\\n)*.*)")


def can_hold_arrays(source: Source, workspace: Workspace) -> bool:
    """False for a module that imports only the standard library. Its functions are still entered from elsewhere."""

    own_package = workspace.module_name(source.path).partition(".")[0]  # it may be named `code` or `test`

    def is_standard(module: str) -> bool:
        top = module.partition(".")[0]
        return top in sys.stdlib_module_names and top != own_package

    pending: list[ast.AST] = [source.tree]
    for node in pending:
        if isinstance(node, ast.Import) and not all(is_standard(alias.name) for alias in node.names):
            return True
        if isinstance(node, ast.ImportFrom) and (node.level or not is_standard(node.module or "")):
            return True
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(node, block, ())
    return False


def project_files(settings: Settings) -> list[str]:
    """Of a folder that holds unrelated things, such as the home folder, only the files directly in it."""
    root = settings.root
    if is_shared(root):
        return discover([os.path.join(root, name) for name in list_folder(root) if name.endswith(SUFFIXES)], settings)
    return discover([root], settings)


class CompileSites:
    """Finds the files that may start a compiled region, and so put findings in other files."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._scans: dict[str, tuple[str, bool, frozenset[str]]] = {}

    def among(self, paths: Iterable[str]) -> list[str]:
        """Those that mention compiling, and those that import one that does: it may hold a project's own wrapper."""
        scans = {path: self._scan(path) for path in paths}
        marked = {_import_name(path) for path, (mentions, _) in scans.items() if mentions}
        return [path for path, (mentions, imported) in scans.items() if mentions or not marked.isdisjoint(imported)]

    def _scan(self, path: str) -> tuple[bool, frozenset[str]]:
        digest = self._workspace.digest(path)
        if path not in self._scans or self._scans[path][0] != digest:
            text = self._workspace.text(path) or ""
            mentions = _mentions_regions(text)
            imported = () if mentions else re.findall(r"\w+", " ".join(_IMPORT.findall("\n" + text)))
            self._scans[path] = (digest, mentions, frozenset(imported))
        return self._scans[path][1:]


def _mentions_regions(text: str) -> bool:
    # JAX is imported at the top, which spares reading most files that do.
    parts = (text[: text.find("\ndef ")], text) if any(word in text for word in _REGION_WORDS) else ()
    return any(_REGION_WORD.search(_PROSE.sub(" ", part)) for part in parts)


def _import_name(path: str) -> str:
    folder, name = os.path.split(os.path.splitext(path)[0])
    return os.path.basename(folder) if name == "__init__" else name
