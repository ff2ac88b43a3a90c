"""Connects the analyzer's proofs and notes to the running tests."""

import inspect
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator

import pytest

import shapelsp
from shapelsp.analysis import Analysis
from shapelsp.infer.outcome import Proof
from shapelsp.project.settings import SettingsError, load_settings
from shapelsp.runtime.declared import Function, name_of
from shapelsp.runtime.testing import probes
from shapelsp.runtime.testing.audit import Audit
from shapelsp.runtime.testing.importing import Finder
from shapelsp.runtime.testing.instrument import Checks, instrument
from shapelsp.runtime.testing.items import location
from shapelsp.runtime.testing.originals import Original, Originals, functions_in
from shapelsp.runtime.testing.watched import CallWatcher
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span


class ProjectUnderTest:
    def __init__(self, config: pytest.Config, check: bool, audit: bool) -> None:
        try:
            self._analysis = Analysis(load_settings(str(config.rootpath)))
        except SettingsError as error:
            raise pytest.UsageError(f"shapelsp: {error}") from None
        self._root, self._audit, self._lock = config.rootpath, audit, threading.Lock()
        self.folder = self._analysis.settings.root
        own = os.path.dirname(shapelsp.__file__) + os.sep
        files = [file for file in self._analysis.files() if not file.startswith(own)]
        self.proofs = self._analysis.verdicts(self._analysis.check(files, regions=False).proofs) if check else []
        self._annotated: defaultdict[str, list[Proof]] = defaultdict(list)
        for proof in self.proofs:
            self._annotated[proof.span.path].append(proof)
        self.watcher = CallWatcher(Audit())
        self.active = audit or bool(self._annotated)
        watched = files if audit else list(self._annotated)
        names = {file: self._analysis.workspace.module_name(file) for file in watched}
        functions = {file: {proof.name for proof in proofs} for file, proofs in self._annotated.items()}
        self._originals = Originals(files, names, functions)
        self._instrumented: dict[str, Original] = {}  # by the real path of what was imported
        self._finder = Finder(lambda *module: self._originals.find(*module) is not None, self._instrument, config)
        self._outer_observer, probes.observer = probes.observer, self.watcher
        sys.meta_path.insert(0, self._finder)

    def close(self) -> None:
        probes.observer = self._outer_observer
        if self._finder in sys.meta_path:
            sys.meta_path.remove(self._finder)

    def place(self, span: Span) -> str:
        return f"{self._shown(span.path)}:{span.line}"

    def label(self, proof: Proof) -> str:
        return f"{self.place(proof.span)} {proof.name}"

    def labels_of(self, function: Function) -> list[str]:
        file = os.path.realpath(location(function)[0])
        if original := self._instrumented.get(file):
            file = os.path.realpath(original.path)
        named = [proof for proof in self.proofs if proof.name == name_of(function)]
        return [self.label(proof) for proof in named if os.path.realpath(proof.span.path) == file]

    def gaps(self) -> Iterator[str]:
        """Where the tests ran a module of the project without its checks, or ran other code in its place."""
        for path, original in self._instrumented.items():
            if not original.is_same:
                yield f"the tests ran {path}, which differs from {self._shown(original.path)}; reinstall it"
        for name, module in list(sys.modules.items()):
            # Asking a lazy module for an attribute would load it.
            path = inspect.getattr_static(module, "__file__", None)
            if isinstance(path, str) and (found := self._originals.find(name, path)):
                if os.path.realpath(path) not in self._instrumented:
                    cause = "it was imported before shapelsp started, or by another loader"
                    yield f"{self._shown(found.path)} was not checked: {cause}"

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self._root)

    def _instrument(self, name: str, imported: Source) -> None:
        with self._lock:
            if (original := self._originals.find(name, imported.path)) is None:
                return
            self._instrumented[os.path.realpath(imported.path)] = original
            source, proofs = Source(original.path, imported.text, imported.tree), self._annotated[original.path]
            if original.is_same:
                checks = {proof.span.line: Checks(self.label(proof), proof.verdict != "proven") for proof in proofs}
            else:  # it is not the code that was proven, and its lines are others
                named = {proof.name: Checks(self.label(proof), True) for proof in proofs}
                checks = {line: named[function] for line, function in functions_in(source.tree) if function in named}
            instrument(source, checks, self._analysis.notes(source.path) if self._audit and original.is_same else [])
