"""What is open in the editor, kept up to date from its notifications."""

import os
from collections.abc import Sequence
from dataclasses import replace

from lsprotocol import types
from pygls.uris import to_fs_path

from shapelsp.server.buffers import Buffer, Document
from shapelsp.syntax.fingerprints import digest
from shapelsp.syntax.notebooks import is_notebook

_JUPYTERLAB = os.sep + ".virtual_documents"  # its client's folder of stand-ins, which mirrors the one above it


def path_of(uri: str) -> str | None:
    path = to_fs_path(uri)
    return os.path.abspath(path) if path and "\0" not in path else None


class Store:
    """Ignores news of what is not open. VS Code, for one, closes a deleted cell again as if it were a file."""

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
        if not any(buffer.is_notebook and buffer.holds(item.uri) for buffer in self.buffers.values()):
            document = Document(item.uri, item.version, item.text, self.encoding)
            self._put(Buffer(item.uri, self._path(item.uri, as_notebook=False), (document,)))

    def change(self, params: types.DidChangeTextDocumentParams) -> None:
        if (buffer := self.buffers.get(params.text_document.uri)) and not buffer.is_notebook:
            document = buffer.documents[0].changed(params.text_document.version, params.content_changes)
            self._put(replace(buffer, documents=(document,)))

    def close(self, uri: str) -> None:
        self.buffers.pop(uri, None)

    def open_notebook(self, params: types.DidOpenNotebookDocumentParams) -> None:
        notebook = params.notebook_document
        cells = self._cells(notebook.cells, params.cell_text_documents, {})
        self._put(Buffer(notebook.uri, self._path(notebook.uri, as_notebook=True), tuple(cells), is_notebook=True))

    def change_notebook(self, params: types.DidChangeNotebookDocumentParams) -> None:
        buffer, changes = self.buffers.get(params.notebook_document.uri), params.change.cells
        if buffer is None or changes is None or not (changes.structure or changes.text_content):  # a cell was only run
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
            self.close(item.uri)  # in case it came as a file first
            known[item.uri] = Document(item.uri, item.version, item.text, self.encoding, item.language_id == "python")
        return [known.get(cell.document) or Document(cell.document, None, "", self.encoding, False) for cell in cells]

    def _path(self, uri: str, as_notebook: bool) -> str:
        """The suffix tells the analysis how to read the text, so it follows what the editor sent and not the file."""
        suffix = ".ipynb" if as_notebook else ".py"
        path = path_of(uri) or os.path.join(self.home, f"untitled-{digest(ascii(uri))[:8]}{suffix}")
        return path if is_notebook(path) == as_notebook else path.replace(_JUPYTERLAB + os.sep, os.sep) + suffix

    def _put(self, buffer: Buffer) -> None:
        self.buffers.pop(buffer.uri, None)
        self.buffers[buffer.uri] = buffer
