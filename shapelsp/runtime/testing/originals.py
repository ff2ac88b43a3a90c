"""Which file of the project an imported module stands for: the file itself, or the one that it was installed from."""

import ast
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib.util import decode_source
from typing import NamedTuple

from shapelsp.syntax.entries import entries


class Original(NamedTuple):
    path: str
    is_same: bool  # False for a copy with other text


class Originals:
    def __init__(
        self, files: Iterable[str], watched: Mapping[str, str], functions: Mapping[str, Collection[str]]
    ) -> None:
        """`watched` has the module name of each file to look out for, and `functions` those to check in each."""
        self._own = {os.path.realpath(file): file for file in files}
        self._watched, self._functions = watched, functions
        self._by_last_name: defaultdict[str, list[str]] = defaultdict(list)
        # The shallowest first, since `build/lib/` may hold one more copy.
        for file in sorted(watched, key=lambda file: (file.count(os.sep), file)):
            self._by_last_name[watched[file].rpartition(".")[2]].append(file)

    def find(self, name: str, path: str) -> Original | None:
        """It reads only what may be a copy, and imports nothing, since it runs during imports."""
        if (file := self._own.get(os.path.realpath(path))) is not None:
            return Original(file, True) if file in self._watched else None
        candidates = self._by_last_name.get(name.rpartition(".")[2], [])
        text = _text(path) if candidates else None
        if not text:
            return None
        for file in candidates:
            if text == _text(file):  # whatever its package is called once it is installed
                return Original(file, True)
            # Another distribution's module may have the same name, but hardly the same functions too.
            if self._watched[file] == name and _defines_any(text, self._functions.get(file, ())):
                return Original(file, False)
        return None


def functions_in(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """The line and the qualified name of each."""
    for key, node, _ in entries(tree):
        if not isinstance(node, ast.Module):
            yield node.lineno, key.partition("#")[0]


def _defines_any(text: str, names: Collection[str]) -> bool:
    try:
        return bool(names) and any(name in names for _, name in functions_in(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError):
        return False


def _text(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            return decode_source(file.read()) if path.endswith(".py") else None
    except (OSError, SyntaxError, ValueError):
        return None
