"""One connection: what the editor has said, and what the server tells it unasked."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from lsprotocol import types
from pygls.exceptions import FeatureRequestError, JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path

from shapelsp.server.buffers import Buffer
from shapelsp.server.capabilities import capability, pulls_diagnostics
from shapelsp.server.checker import BufferChecker, Result, Stage
from shapelsp.server.diagnostics import diagnostics, settings_diagnostic
from shapelsp.server.options import EditorOptions, FolderOptions
from shapelsp.server.protocol import Protocol, lenient_converter
from shapelsp.server.settings_faults import SettingsFault
from shapelsp.server.store import Store, path_of
from shapelsp.server.watching import can_matter

_PATIENCE_SECONDS = 5
# Cells of every language, since those without Python count in a cell's number.
_NOTEBOOKS = types.NotebookDocumentSyncOptions([types.NotebookDocumentFilterWithNotebook(notebook="*")])
_log = logging.getLogger(__name__)


class Session(LanguageServer):
    protocol: Protocol

    def __init__(self, version: str) -> None:
        super().__init__(
            "shapelsp",
            version,
            notebook_document_sync=_NOTEBOOKS,
            protocol_cls=Protocol,
            converter_factory=lenient_converter,
        )
        self.store = Store()
        self.checker = BufferChecker(self.store, self)
        self.pulls = False
        self._folders: dict[str, str] = {}  # the path of each URI
        self._given = EditorOptions()  # without being asked for
        self._configuring = asyncio.Lock()
        self._shown: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}  # by URI, with the document's version
        self._hinted: dict[str, Result] = {}  # by the URI of each buffer, the last result that hints came from
        self._faults: frozenset[SettingsFault] = frozenset()
        self._progress = _Progress(self)
        store = self.store
        handlers: dict[str, Callable[[Any], object]] = {
            types.INITIALIZE: self._initialize,
            types.INITIALIZED: self._initialized,
            types.SHUTDOWN: lambda _: self.checker.stop(),
            types.TEXT_DOCUMENT_DID_OPEN: self._syncing(lambda params: store.open(params.text_document)),
            types.TEXT_DOCUMENT_DID_CHANGE: self._syncing(store.change, typed=True),
            types.TEXT_DOCUMENT_DID_CLOSE: self._syncing(lambda params: store.close(params.text_document.uri)),
            types.NOTEBOOK_DOCUMENT_DID_OPEN: self._syncing(store.open_notebook),
            types.NOTEBOOK_DOCUMENT_DID_CHANGE: self._syncing(store.change_notebook, typed=True),
            types.NOTEBOOK_DOCUMENT_DID_CLOSE: self._syncing(lambda params: store.close(params.notebook_document.uri)),
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES: self._files_changed,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: self._configuration_changed,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: self._folders_changed,
        }
        for method, handler in handlers.items():
            self.handle(method, handler)

    def handle(self, method: str, handler: Callable[[Any], object], options: object = None) -> None:
        self.feature(method, options)(partial(handler))  # pygls sets attributes on it, which a method refuses

    def capability(self, path: str) -> Any:
        return capability(self.client_capabilities, path)

    def options(self, buffer: Buffer) -> EditorOptions:
        return self.checker.options.of(buffer.path)

    def checked(self, result: Result) -> None:
        buffer = result.buffer
        pull_again = False
        for uri, items in diagnostics(result, self.options(buffer)).items():
            version, shown = buffer.document(uri).version, self._shown.get(uri)
            self._shown[uri] = version, items
            if self.pulls and not buffer.is_notebook:
                pull_again |= shown is not None and shown[0] == version and shown[1] != items
            elif shown != (version, items):
                self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, items, version))
        if pull_again:
            self.workspace_diagnostic_refresh(None)
        if result.stage is not Stage.DRAFT:
            earlier, self._hinted[buffer.uri] = self._hinted.get(buffer.uri, result), result
            # The client asks again by itself only for the document that was edited.
            if (earlier.buffer is buffer or buffer.is_notebook) and earlier.view.notes != result.view.notes:
                self._refresh_hints()

    def loading(self, done: int, total: int) -> None:
        self._progress.report(done, total)

    def idle(self) -> None:
        self._progress.end()

    def settings_checked(self, faults: frozenset[SettingsFault]) -> None:
        """As diagnostics, since a pop-up cannot be taken back."""
        earlier, self._faults = self._faults, faults
        for path in {fault.span.path for fault in earlier ^ faults}:
            items = [settings_diagnostic(fault) for fault in sorted(faults) if fault.span.path == path]
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(from_fs_path(path) or path, items))

    def report_server_error(self, error: Exception, source: Any) -> None:
        """To the log, not to a pop-up: the user can do nothing about it."""
        if source not in (FeatureRequestError, JsonRpcException):  # pygls has logged those
            _log.error("%s", error, exc_info=True)

    def _initialize(self, params: types.InitializeParams) -> None:
        encoding = self.workspace.position_encoding
        self.store.encoding = getattr(encoding, "value", None) or encoding or "utf-16"
        self.pulls = pulls_diagnostics(params.capabilities)
        self._given = EditorOptions().updated(params.initialization_options)
        self._set_folders([folder.uri for folder in params.workspace_folders or ()] or [self.workspace.root_uri or ""])

    async def _initialized(self, _: object) -> None:
        if self.capability("workspace.did_change_watched_files.dynamic_registration"):
            watchers = [
                types.FileSystemWatcher("**/*.{py,pyi,ipynb,toml}"),
                types.FileSystemWatcher("**/*", types.WatchKind.Create | types.WatchKind.Delete),  # for folders
            ]
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            self._register(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        if self.capability("workspace.did_change_configuration.dynamic_registration"):
            self._register(types.WORKSPACE_DID_CHANGE_CONFIGURATION, {"section": "shapelsp"})
        # The first check waits for the options, but not for ever.
        await asyncio.wait([asyncio.create_task(self._configure())], timeout=_PATIENCE_SECONDS)
        self.checker.start()

    def _register(self, method: str, options: object) -> None:
        self.client_register_capability(types.RegistrationParams([types.Registration(method, method, options)]))

    def _syncing(self, apply: Callable[[Any], None], typed: bool = False) -> Callable[[Any], None]:
        def handler(params: Any) -> None:
            before = dict(self.store.buffers)
            apply(params)
            if self.store.buffers != before:
                self.checker.invalidate(typed=typed)
                self._clear_closed()

        return handler

    def _clear_closed(self) -> None:
        self._hinted = {uri: result for uri, result in self._hinted.items() if uri in self.store.buffers}
        still_open = {document.uri for buffer in self.store.buffers.values() for document in buffer.documents}
        for uri in self._shown.keys() - still_open:
            del self._shown[uri]
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def _files_changed(self, params: types.DidChangeWatchedFilesParams) -> None:
        paths = [path for change in params.changes if (path := path_of(change.uri)) and can_matter(path)]
        self.checker.changed_on_disk(paths)

    async def _configuration_changed(self, params: types.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict):
            self._given = self._given.updated(params.settings.get("shapelsp"))
        await self._configure()

    async def _folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        removed = {folder.uri for folder in params.event.removed}
        self._set_folders([*(uri for uri in self._folders if uri not in removed), *(f.uri for f in params.event.added)])
        await self._configure()

    def _set_folders(self, uris: list[str]) -> None:
        self._folders = {uri: path for uri in uris if (path := path_of(uri))}
        self.store.home = next(iter(self._folders.values()), self.store.home)

    async def _configure(self) -> None:
        async with self._configuring:
            folders, answers = dict(self._folders), None
            if self.capability("workspace.configuration"):
                items = [types.ConfigurationItem(uri, "shapelsp") for uri in (None, *folders)]
                with suppress(JsonRpcException):
                    answers = await self.workspace_configuration_async(types.ConfigurationParams(items))
            default, *others = map(self._given.updated, answers or [None])
            options, earlier = FolderOptions(default, dict(zip(folders.values(), others))), self.checker.options
            if options != earlier:
                self.checker.options = options
                self.checker.invalidate()
                if self._shown:
                    self._refresh_hints()

    def _refresh_hints(self) -> None:
        if self.capability("workspace.inlay_hint.refresh_support"):
            self.workspace_inlay_hint_refresh(None)


class _Progress:
    """Shown while a project is read for the first time."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._tokens = (f"shapelsp-{number}" for number in count())
        self._reports: asyncio.Queue[tuple[int, int] | None] | None = None
        self._task: asyncio.Task[None] | None = None

    def report(self, done: int, total: int) -> None:
        if self._reports is None and self._session.capability("window.work_done_progress"):
            self._reports = asyncio.Queue()
            self._task = asyncio.create_task(self._show(next(self._tokens), self._reports))
        if self._reports and total:
            self._reports.put_nowait((done, total))

    def end(self) -> None:
        if self._reports:
            self._reports.put_nowait(None)
        self._reports = None

    async def _show(self, token: str, reports: asyncio.Queue[tuple[int, int] | None]) -> None:
        progress = self._session.work_done_progress
        try:
            await progress.create_async(token)
        except JsonRpcException:
            return
        progress.begin(token, types.WorkDoneProgressBegin("shapelsp", message="reading the project", percentage=0))
        percentage = 0
        while report := await reports.get():
            done, total = report
            if 100 * done // total > percentage:
                percentage = 100 * done // total
                progress.report(
                    token, types.WorkDoneProgressReport(message=f"{done}/{total} files", percentage=percentage)
                )
        progress.end(token, types.WorkDoneProgressEnd())
