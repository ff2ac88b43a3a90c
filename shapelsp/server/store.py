"""What is open in the editor, kept up to date from its notifications."""

import os
from collections.abc import Sequence
from dataclasses import replace

from lsprotocol import types
from pygls.uris import to_fs_path

from shapelsp.server.buffers import Buffer, Document
from shapelsp.syntax.fingerprints import digest


def path_of(uri: str) -> str | None:
    path = to_fs_path(uri)
    return os.path.abspath(path) if path and "\0" not in path else None


class Store:
    """A notification about something that is not open raises `KeyError`."""

    def __init__(self) -> None:
        self.encoding = "utf-16"
        self.home = os.getcwd()  # where a buffer that has no file is taken to lie
        self.buffers: dict[str, Buffer] = {}  # by URI, the last edited last

    def holding(self, uri: str) -> Buffer | None:
        """The buffer of a file or of a cell, if that is open and holds Python."""
        for buffer in self.buffers.values():
            if any(document.uri == uri and document.is_python for document in buffer.documents):
                return buffer
        return None

    def open(self, item: types.TextDocumentItem) -> None:
        document = Document(item.uri, item.version, item.text, self.encoding)
        self._put(Buffer(item.uri, self._path(item.uri, ".py"), (document,)))

    def change(self, params: types.DidChangeTextDocumentParams) -> None:
        buffer = self.buffers[params.text_document.uri]
        document = buffer.documents[0].changed(params.text_document.version, params.content_changes)
        self._put(replace(buffer, documents=(document,)))

    def close(self, uri: str) -> None:
        del self.buffers[uri]

    def open_notebook(self, params: types.DidOpenNotebookDocumentParams) -> None:
        notebook = params.notebook_document
        cells = self._cells(notebook.cells, params.cell_text_documents, {})
        self._put(Buffer(notebook.uri, self._path(notebook.uri, ".ipynb"), tuple(cells), is_notebook=True))

    def change_notebook(self, params: types.DidChangeNotebookDocumentParams) -> None:
        buffer, changes = self.buffers[params.notebook_document.uri], params.change.cells
        if changes is None or not (changes.structure or changes.text_content):  # a cell was only run
            return
        cells = list(buffer.documents)
        if structure := changes.structure:
            array, known = structure.array, {cell.uri: cell for cell in cells}  # a cell that moves is not opened again
            added = self._cells(array.cells or (), structure.did_open or (), known)
            cells[array.start : array.start + array.delete_count] = added
        for content in changes.text_content or ():
            uri, version = content.document.uri, content.document.version
            cells = [cell.changed(version, content.changes) if cell.uri == uri else cell for cell in cells]
        self._put(replace(buffer, documents=tuple(cells)))

    def _cells(
        self, cells: Sequence[types.NotebookCell], opened: Sequence[types.TextDocumentItem], known: dict[str, Document]
    ) -> list[Document]:
        for item in opened:
            known[item.uri] = Document(item.uri, item.version, item.text, self.encoding, item.language_id == "python")
        return [known.get(cell.document) or Document(cell.document, None, "", self.encoding, False) for cell in cells]

    def _path(self, uri: str, suffix: str) -> str:
        return path_of(uri) or os.path.join(self.home, f"untitled-{digest(ascii(uri))[:8]}{suffix}")

    def _put(self, buffer: Buffer) -> None:
        self.buffers.pop(buffer.uri, None)
        self.buffers[buffer.uri] = buffer
