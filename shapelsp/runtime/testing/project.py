"""Connects the analyzer's proofs and notes to the running tests."""

import os
import sys
import threading
from collections import defaultdict

import pytest

import shapelsp
from shapelsp.analysis import Analysis
from shapelsp.infer.outcome import Proof
from shapelsp.project.settings import SettingsError, load_settings
from shapelsp.runtime.registry import Function, name_of
from shapelsp.runtime.testing import probes
from shapelsp.runtime.testing.audit import Audit
from shapelsp.runtime.testing.importing import Finder
from shapelsp.runtime.testing.instrument import instrument
from shapelsp.runtime.testing.items import location
from shapelsp.runtime.testing.watched import Watcher
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span


class Project:
    def __init__(self, config: pytest.Config, check: bool, audit: bool) -> None:
        try:
            self._analysis = Analysis(load_settings(str(config.rootpath)))
        except SettingsError as error:
            raise pytest.UsageError(f"shapelsp: {error}") from None
        self._root, self._audit, self._lock = config.rootpath, audit, threading.Lock()
        own = os.path.dirname(shapelsp.__file__) + os.sep
        files = [file for file in self._analysis.files() if not file.startswith(own)]
        self.proofs = self._analysis.check(files, regions=False).proofs if check else []
        self._unproven: defaultdict[str, list[Proof]] = defaultdict(list)
        for proof in self.proofs:
            if not proof.proven:
                self._unproven[proof.span.path].append(proof)
        self.watcher = Watcher(Audit())
        self.active = audit or bool(self._unproven)
        self._finder = Finder(files if audit else list(self._unproven), self._instrument, config)
        self._outer_observer, probes.observer = probes.observer, self.watcher
        sys.meta_path.insert(0, self._finder)

    def close(self) -> None:
        probes.observer = self._outer_observer
        if self._finder in sys.meta_path:
            sys.meta_path.remove(self._finder)

    def place(self, span: Span) -> str:
        return f"{os.path.relpath(span.path, self._root)}:{span.line}"

    def label(self, proof: Proof) -> str:
        return f"{self.place(proof.span)} {proof.name}"

    def labels_of(self, function: Function) -> list[str]:
        file = os.path.realpath(location(function)[0])
        named = [proof for proof in self.proofs if proof.name == name_of(function)]
        return [self.label(proof) for proof in named if os.path.realpath(proof.span.path) == file]

    def _instrument(self, source: Source) -> None:
        with self._lock:
            notes = self._analysis.notes(source.path) if self._audit else []
            instrument(source, {proof.span.line: self.label(proof) for proof in self._unproven[source.path]}, notes)
