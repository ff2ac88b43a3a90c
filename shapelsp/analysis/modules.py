"""The result of one module, for the least work: from memory, from the cache, or by rerunning the stale entries."""

import ast
import os
import sys
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from shapelsp.analysis.failures import Cancelled, describe, internal_error
from shapelsp.analysis.results import (
    EntryResult,
    Memo,
    ModuleResult,
    memo_from_data,
    memo_to_data,
    result_from_data,
    summarise,
)
from shapelsp.analysis.stamps import Stamps
from shapelsp.infer.outcome import ShapeNote
from shapelsp.project import garbage
from shapelsp.project.cache import Cache, encode
from shapelsp.project.paths import list_folder
from shapelsp.project.settings import Settings
from shapelsp.project.workspace import Workspace
from shapelsp.rules.base import Finding
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span

if TYPE_CHECKING:
    from shapelsp.analysis.runner import Runner

# A file's text, or a notebook's cells.
Overlay = str | Sequence[str | None]

# Characters of parsed source, each of which takes some 40 bytes as a tree, beyond which all trees are dropped.
_PARSED_LIMIT = 5_000_000
# Settings that only filter files and findings, or whose effect is asked again, so that a change costs nothing.
_UNKEYED: dict[str, Any] = dict.fromkeys(
    "select ignore severities exclude per_file_ignores baseline untracked python absent tool_paths".split()
)


class AnalysisOptions(NamedTuple):
    settings: Settings
    cache: bool
    editor: bool


class Analysed(NamedTuple):
    result: ModuleResult
    to_store: dict[str, bytes]  # left to the main process, so that a worker can be killed at any time


class Modules:
    def __init__(self, options: AnalysisOptions) -> None:
        self.options = options
        self.workspace = Workspace(options.settings)
        self.overlays: dict[str, Overlay] = {}
        self.stamps = Stamps(self.workspace)
        self.cache = self._open_cache()
        self._runner: Runner | None = None
        self._results: dict[str, ModuleResult] = {}
        self._current: set[str] = set()  # results that are known to hold since the last change
        self._memos: dict[str, Memo] = {}  # those that consulted an overlay; the others are in the cache

    def set_overlay(self, path: str, overlay: Overlay | None) -> None:
        if overlay == self.overlays.get(path):
            return
        if path not in self.overlays or overlay is None:
            self._results.pop(path, None)
        if isinstance(overlay, str | None):
            self.workspace.set_overlay(path, overlay, recover=self.options.editor)
        else:
            self.workspace.set_notebook_overlay(path, overlay)
        if overlay is None:
            del self.overlays[path]
            self._memos = {known: memo for known, memo in self._memos.items() if self.uses_overlay(memo.files)}
        else:
            self.overlays[path] = overlay if isinstance(overlay, str) else list(overlay)
        self._current.clear()
        self.stamps.forget(path)
        if self._runner:
            self._runner.forget(path)

    def changed(self, path: str) -> None:
        self._drop_trees(path)
        self._current.clear()
        self.cache = self._open_cache()

    def remembered(self, path: str) -> ModuleResult | None:
        """The result, if it can be had without parsing."""
        if path not in self._current:
            result = self._results.get(path)
            if result is None or result.failed or not self.stamps.is_current(result):
                data = self.cache and path not in self.overlays and self.cache.load(f"result {path}")
                result = result_from_data(data) if data else None
                if result is None or not self.stamps.is_current(result):
                    return None
            self.accept(path, Analysed(result, {}))
        return self._results[path]

    def is_cold(self, path: str) -> bool:
        """Whether a worker would do as well. A file that is in use is refreshed here, where its trees are at hand."""
        return path not in self._results and path not in self.overlays

    def analyse(self, path: str, tick: Callable[[], None] = lambda: None) -> Analysed:
        """`tick` is called before each entry runs. If it raises `Cancelled`, the work on an overlay is kept."""
        try:
            memo, reran = self._refresh(path, self.options.editor and path in self.overlays, tick)
        except Cancelled:
            raise
        except Exception as error:
            return failed(path, f"shapelsp failed on this file: {describe(error)}")
        result = summarise(memo)
        to_store = {}
        if self.cache and not self.uses_overlay(memo.files):
            if reran:
                entries = {key: None if entry and entry.failed else entry for key, entry in memo.entries.items()}
                to_store[f"entries {path}"] = encode(memo_to_data(memo._replace(entries=entries)))
            if not result.failed:
                to_store[f"result {path}"] = encode(result)
        return Analysed(result, to_store)

    def accept(self, path: str, analysed: Analysed) -> ModuleResult:
        self._results[path] = analysed.result
        self._current.add(path)
        if self.cache:
            for name, payload in analysed.to_store.items():
                self.cache.store(name, payload)
        return analysed.result

    def notes(self, path: str, tick: Callable[[], None]) -> list[ShapeNote]:
        memo, _ = self._refresh(path, True, tick)
        self.accept(path, Analysed(summarise(memo), {}))
        return memo.notes()

    def draft(self, path: str, lines: range, tick: Callable[[], None]) -> tuple[Memo, range] | None:
        """Reruns only the functions on these lines of an overlay, and says which lines they cover. None if none is."""
        layout = self.stamps.layout(path)
        edited = layout.functions_on(lines) if layout and path in self._memos else {}
        if not edited:
            return None
        extents = list(edited.values())
        return self._refresh(path, True, tick, edited)[0], range(extents[0].start, extents[-1].stop)

    def find_site(self, path: str) -> tuple[bool, EntryResult] | None:
        """Whether the file may start a compiled region, and what that rests on. None if there is no telling."""
        self._make_room()
        layout = self.stamps.layout(path)
        return self.runner().find_site(layout.source) if layout else None

    def runner(self) -> "Runner":
        if self._runner is None:
            from shapelsp.analysis.runner import Runner

            self._runner = Runner(self.workspace, self.stamps)
        return self._runner

    def _refresh(
        self, path: str, notes: bool, tick: Callable[[], None], only: Container[str] | None = None
    ) -> tuple[Memo, bool]:
        """The module's entries, current or else left out by `only`, and whether any of them had to run."""
        self._make_room()
        old = self._memos.get(path) or self._stored_memo(path)
        changed = self.stamps.changed_files(old.files) if old else {path}
        problems, keys = (old.problems, list(old.entries)) if old and path not in changed else self._outline(path)
        memo = Memo({}, problems, dict.fromkeys(keys))
        for key in keys:
            if old and (entry := old.entries.get(key)) and not (notes and entry.notes is None):
                memo.entries[key] = self.stamps.renewed(entry, changed)
        stale = [key for key in keys if memo.entries[key] is None and (only is None or key in only)]
        try:
            for key in stale:
                tick()
                layout = self.stamps.layout(path)
                assert layout
                memo.entries[key] = self.runner().run(layout.source, layout.entries[key], notes)
        finally:
            memo.files.update(self.stamps.files_of(path, filter(None, memo.entries.values())))
            if not self.uses_overlay(memo.files):
                self._memos.pop(path, None)
            elif keys:  # a file that does not parse is likely to come back as it was
                self._memos[path] = memo
        return memo, bool(stale)

    def _make_room(self) -> None:
        if self.stamps.parsed_size > _PARSED_LIMIT:
            self._drop_trees(os.path.splitdrive(self.options.settings.root)[0] + os.sep)
            garbage.reclaim()

    def _outline(self, path: str) -> tuple[tuple[Finding, ...], list[str]]:
        """The file's syntax errors, and the keys of the entries that are worth running."""
        problems = tuple(Finding(span, "syntax-error", "error", text) for span, text in self.workspace.problems(path))
        layout = self.stamps.layout(path)
        return problems, list(layout.entries) if layout and _can_hold_arrays(layout.source, self.workspace) else []

    def _stored_memo(self, path: str) -> Memo | None:
        data = self.cache and self.cache.load(f"entries {path}")
        return memo_from_data(data) if data else None

    def uses_overlay(self, files: dict[str, str]) -> bool:
        return any(path in files for path in self.overlays)

    def _drop_trees(self, path: str) -> None:
        self.workspace.forget(path)
        self.stamps.forget()
        self._runner = None

    def _open_cache(self) -> Cache | None:
        if not self.options.cache:
            return None
        settings = replace(self.options.settings, **_UNKEYED)
        folders = self.workspace.environment.site_packages
        installed = [[name for name in list_folder(folder) if name != "__pycache__"] for folder in folders]
        return Cache(repr((settings.root, folders)), repr((settings, installed)))


def failed(path: str, message: str) -> Analysed:
    finding = internal_error(Span(path, 1, 1, 1, 1), message)
    return Analysed(ModuleResult({path: ""}, (), (finding,), failed=True), {})


def start_worker(options: AnalysisOptions, overlays: dict[str, Overlay]) -> Callable[[str], Analysed]:
    modules = Modules(options)
    for path, overlay in overlays.items():
        modules.set_overlay(path, overlay)
    return modules.analyse


def _can_hold_arrays(source: Source, workspace: Workspace) -> bool:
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
