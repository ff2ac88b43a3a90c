"""Which files the imports of a file can lead to. It reads text, so it also serves for a file that does not parse."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from shapelsp.project.paths import INIT_FILES, read_leniently
from shapelsp.project.workspace import Workspace

_IMPORT = re.compile(
    r"from[ \t]+(\.*)([\w.]*)[ \t]+import\b[ \t]*(\([^)]*|[\w, \t]*)|import(?:[ \t]+|_module\(.)([\w., \t]+)"
)
_NAME = re.compile(r"[\w.]+")


class Reach:
    """It errs on the side of yes: an import in a comment counts. Make a new one when files appear or vanish."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._imports: dict[str, set[str]] = {}

    def forget_text(self, path: str) -> None:
        self._imports.pop(path, None)

    def from_files(self, paths: Iterable[str]) -> set[str]:
        """These, and the project's files that they import, however indirectly."""
        return _closure(paths, self._imported)

    def importers(self, files: Sequence[str], targets: Collection[str]) -> list[str]:
        """Those of `files` that import one of the targets, however indirectly."""
        importers: defaultdict[str, list[str]] = defaultdict(list)
        for file in self.from_files(files) if targets else ():
            for imported in self._imported(file):
                importers[imported].append(file)
        reaching = _closure(targets, importers.__getitem__)
        return [file for file in files if file in reaching]

    def _imported(self, path: str) -> set[str]:
        if path not in self._imports:
            self._imports[path] = {file for name in set(self._names(path)) for file in self._along(name, path)}
        return self._imports[path]

    def _along(self, name: tuple[str, ...], importer: str) -> Iterator[str]:
        """The project's files of a module and of the packages around it."""
        for length in range(1, len(name) + 1):
            found = self._workspace.resolve(".".join(name[:length]), importer)
            if found is None:
                return
            if found.endswith((".py", ".pyi")):
                if not self._workspace.is_first_party(found):
                    return
                yield found
                if os.path.basename(found) not in INIT_FILES:
                    return

    def _names(self, path: str) -> Iterator[tuple[str, ...]]:
        text = self._workspace.text(path)
        if text is None:  # UTF-16, say, or a damaged notebook
            text = read_leniently(path).replace("\0", "")
        package = self._workspace.module_name(path).split(".")
        package += ["__init__"] * (os.path.basename(path) in INIT_FILES)
        yield tuple(package[:-1])  # loading a module loads the packages around it
        for dots, module, members, plain in _IMPORT.findall(text.replace("\\\n", " ")):
            base = [*(package[: -len(dots)] if dots else ()), *module.split(".")]
            for name in _NAME.findall(plain or members) or [""]:
                yield tuple(filter(None, [*base, *name.split(".")]))


def _closure(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    reached = set(starts)
    pending = list(reached)
    while pending:
        new = set(following(pending.pop())) - reached
        reached |= new
        pending += new
    return reached
