"""Keeps a result for each open buffer, computed on a thread of its own while the event loop answers requests.

Every change starts a round and cancels the one under way. A round goes through the stages, and waits before each of the
later ones in case the typing goes on.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Protocol, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import from_fs_path

from shapelsp.analysis import Analysis, Cancelled
from shapelsp.analysis.failures import describe, internal_error
from shapelsp.ide.views import FileView, TextChange, draft_view, file_view, project_view
from shapelsp.server import garbage
from shapelsp.server.buffers import Buffer, Document
from shapelsp.server.options import FolderOptions
from shapelsp.server.projects import Projects, is_installed
from shapelsp.server.settings_faults import SettingsFault
from shapelsp.server.store import Store
from shapelsp.server.watching import Watcher
from shapelsp.syntax.spans import Span

T = TypeVar("T")

# Seconds since the last key. The first is short, because a draft that is overtaken costs little.
_BEFORE_DRAFT, _BEFORE_FILE, _BEFORE_PROJECT, _BEFORE_COLLECTING = 0.005, 0.2, 0.5, 30
_POLL_SECONDS = 1.5
_POLL_SHARE = 0.01  # of the time, at most: a project may be huge, or on a slow mount
_log = logging.getLogger(__name__)


class Stage(IntEnum):
    DRAFT = 1  # the edited functions
    FILE = 2  # each open buffer by itself
    PROJECT = 3  # with the compiled regions that start elsewhere


@dataclass(frozen=True)
class Result:
    buffer: Buffer
    view: FileView
    others: dict[str, Buffer]  # the files that its findings point into, as they were read
    stage: Stage
    loaded: bool = True  # False while the last stage may be a long way off
    generation: int = 0


class Listener(Protocol):
    def checked(self, result: Result) -> None: ...
    def loading(self, done: int, total: int) -> None: ...
    def idle(self) -> None: ...
    def settings_checked(self, faults: frozenset[SettingsFault]) -> None: ...


class BufferChecker:
    def __init__(self, store: Store, listener: Listener) -> None:
        self.options = FolderOptions()
        self._store = store
        self._listener = listener
        self._thread = ThreadPoolExecutor(1, "analysis")
        self._disk_thread = ThreadPoolExecutor(1, "disk")
        self._projects = Projects()
        self._has_faults = False
        self._watcher = Watcher()
        self._results: dict[str, Result] = {}
        self._generation = 0  # counts changes
        self._changed: set[str] = set()
        self._typed_at = 0.0
        self._interrupted = threading.Event()
        self._wake = asyncio.Event()
        self._news = asyncio.Event()  # replaced each time that it is set
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        if not self._tasks:
            self._loop = asyncio.get_running_loop()
            self._tasks = [asyncio.create_task(self._run()), asyncio.create_task(self._poll())]

    def stop(self) -> None:
        self._interrupted.set()
        for task in self._tasks:
            task.cancel()

    def invalidate(self, *, typed: bool = False, changed: Iterable[str] = ()) -> None:
        """After any change to the buffers, the options or these paths on disk."""
        self._generation += 1
        self._changed.update(changed)
        if typed:
            self._typed_at = time.monotonic()
        self._results = {uri: result for uri, result in self._results.items() if uri in self._store.buffers}
        self._interrupt()
        self._announce()

    def changed_on_disk(self, paths: list[str]) -> None:
        if unopened := set(paths) - {buffer.path for buffer in self._store.buffers.values()}:
            self.invalidate(changed=unopened)

    async def result(self, buffer: Buffer, stage: Stage = Stage.FILE) -> Result:
        """Waits for a result that reflects every change so far. The request fails if its buffer changes first."""
        while self._store.buffers.get(buffer.uri) is buffer:
            result = self._results.get(buffer.uri)
            if result and result.generation == self._generation and result.stage >= stage:
                return result
            await self._news.wait()
        raise JsonRpcException("the document has changed", types.LSPErrorCodes.ContentModified.value)

    async def ask(self, buffer: Buffer, question: Callable[[Analysis], T]) -> T:
        """For the rare request that a result cannot answer."""
        await self.result(buffer)
        self._interrupt()
        answer = await self._compute(lambda: question(self._projects.of(buffer.path).analysis))
        await self.result(buffer)
        return answer

    async def _run(self) -> None:
        while True:
            await self._wake.wait()
            await asyncio.sleep(_BEFORE_DRAFT)
            self._wake.clear()
            self._interrupted.clear()
            try:
                await self._round()
                self._listener.idle()
                await self._pause(time.monotonic() + _BEFORE_COLLECTING)
                await self._compute(garbage.collect_all)
            except Cancelled:
                pass
            except Exception:
                _log.exception("a round of checks failed")

    async def _round(self) -> None:
        generation, options, buffers = self._generation, self.options, list(self._store.buffers.values())[::-1]
        changed, self._changed = self._changed, set()
        try:
            await self._compute(lambda: self._projects.update(buffers, changed, options))
        except Exception:
            _log.exception("could not apply the changes; reading everything again")
            await self._compute(self._projects.reset)
        for buffer in buffers:
            stage = await self._check(buffer, generation, self._draft if buffer is buffers[0] else self._file)
            if buffer is buffers[0]:
                await self._compute(garbage.collect_recent)
            if stage is Stage.DRAFT:
                await self._pause(self._typed_at + _BEFORE_FILE)
                await self._check(buffer, generation, self._file)
        faults = await self._compute(self._projects.faults)
        self._has_faults = bool(faults)
        self._listener.settings_checked(faults)
        await self._pause(self._typed_at + _BEFORE_PROJECT)
        inputs: set[str] = set()
        roots = await self._compute(self._projects.roots)
        for buffer in buffers:
            await self._check(buffer, generation, lambda _, earlier: self._project(earlier, inputs))
        self.changed_on_disk(await self._loop.run_in_executor(self._disk_thread, self._watcher.add, inputs, roots))

    async def _pause(self, until: float) -> None:
        with suppress(TimeoutError):
            # Not `wait_for`, which can swallow a cancellation and so keep the process alive.
            async with asyncio.timeout(until - time.monotonic()):
                await self._wake.wait()
        if self._interrupted.is_set():
            raise Cancelled

    async def _check(self, buffer: Buffer, generation: int, step: Callable[[Buffer, Result], Result]) -> Stage:
        if self._interrupted.is_set():
            raise Cancelled
        earlier = self._results.get(buffer.uri)
        blank = Result(buffer, FileView(), {}, Stage.PROJECT)
        try:
            result = await self._compute(lambda: step(buffer, earlier or blank))
        except Cancelled:
            raise
        except Exception as error:
            _log.exception("shapelsp failed on %s", buffer.path)
            await self._compute(self._projects.reset)
            finding = internal_error(Span(buffer.path, 1, 1, 1, 1), f"shapelsp failed on this file: {describe(error)}")
            result = replace(blank, view=FileView(findings=(finding,)))
        if generation != self._generation:
            raise Cancelled
        self._results[buffer.uri] = result = replace(result, generation=generation)
        self._announce()
        self._listener.checked(result)
        return result.stage

    def _draft(self, buffer: Buffer, earlier: Result) -> Result:
        project = self._projects.of(buffer.path)
        if buffer is not earlier.buffer and not is_installed(buffer.path):
            change = TextChange(buffer.path, earlier.buffer.text, buffer.text)
            with garbage.put_off():
                view = draft_view(project.analysis, change, earlier.view, self._interrupted.is_set)
            if view:
                return Result(buffer, view, self._others(project.analysis, view), Stage.DRAFT, project.loaded)
        return self._file(buffer, earlier)

    def _file(self, buffer: Buffer, earlier: Result) -> Result:
        project = self._projects.of(buffer.path)
        installed = is_installed(buffer.path)
        if not project.loaded and not installed:
            self._post(self._listener.loading, 0, 0)
        change = TextChange(buffer.path, earlier.buffer.text, buffer.text)
        view = file_view(project.analysis, change, earlier.view, self._projects.buffers, self._interrupted.is_set)
        if installed:
            return Result(buffer, replace(view, findings=()), {}, Stage.PROJECT)
        return Result(buffer, view, self._others(project.analysis, view), Stage.FILE, project.loaded)

    def _project(self, earlier: Result, inputs: set[str]) -> Result:
        if earlier.stage is Stage.PROJECT:
            return earlier
        path, cancelled = earlier.buffer.path, self._interrupted.is_set
        project = self._projects.of(path)

        def progress(done: int, total: int) -> None:
            if not project.loaded:
                self._post(self._listener.loading, done, total)

        view = project_view(project.analysis, path, earlier.view, cancelled, progress)
        if not project.loaded:
            project.loaded = True
            garbage.set_aside()
        inputs |= self._projects.inputs(path, cancelled)
        return Result(earlier.buffer, view, self._others(project.analysis, view), Stage.PROJECT)

    def _others(self, analysis: Analysis, view: FileView) -> dict[str, Buffer]:
        others = dict(self._projects.buffers)
        for path in {label.span.path for finding in view.findings for label in finding.related} - others.keys():
            uri = from_fs_path(path) or path
            # A cell has a URI only while its notebook is open.
            text = "" if analysis.workspace.notebook(path) else analysis.workspace.text(path) or ""
            others[path] = Buffer(uri, path, (Document(uri, None, text, self._store.encoding),))
        return others

    async def _poll(self) -> None:
        while True:
            started = time.monotonic()
            self.changed_on_disk(await self._loop.run_in_executor(self._disk_thread, self._watcher.changes))
            if self._has_faults and await self._compute(self._projects.retry_faults):
                self.invalidate()
            await asyncio.sleep(max(_POLL_SECONDS, min((time.monotonic() - started) / _POLL_SHARE, 60)))

    async def _compute(self, work: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._thread, work)

    def _post(self, callback: Callable[..., None], *arguments: object) -> None:
        """From the analysis thread, which may outlive the loop."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(callback, *arguments)

    def _interrupt(self) -> None:
        self._interrupted.set()
        self._wake.set()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
