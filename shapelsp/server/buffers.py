"""One version of an open file or notebook, and the two ways to name a place in it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

from lsprotocol import types

from shapelsp.analysis.modules import Overlay
from shapelsp.ide.axis_names import AxisNames
from shapelsp.syntax.decoding import normalise
from shapelsp.syntax.notebooks import Notebook
from shapelsp.syntax.spans import Edit, Span

# pygls also ends lines at form feeds and U+2028, which editors do not.
_LINE_END = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@dataclass(frozen=True, eq=False)
class Document:
    """A file's or a cell's text, as the editor has it. `encoding` is the unit in which it counts columns."""

    uri: str
    version: int | None
    text: str
    encoding: str
    is_python: bool = True

    @cached_property
    def lines(self) -> list[str]:
        return _LINE_END.split(self.text) if "\r" in self.text else self.text.split("\n")

    def changed(self, version: int, changes: Iterable[types.TextDocumentContentChangeEvent]) -> "Document":
        document = replace(self, version=version)
        for change in changes:
            text = change.text
            if isinstance(change, types.TextDocumentContentChangePartial):
                start, end = sorted(map(document._offset, (change.range.start, change.range.end)))
                text = document.text[:start] + text + document.text[end:]
            document = replace(document, text=text)
        return document

    def place(self, position: types.Position) -> tuple[int, int]:
        """The line and column as a `Span` counts them, moved into the text if they are beyond it."""
        index, column = self._index(position)
        return index + 1, max(column - self._mark(index), 0) + 1

    def position(self, line: int, column: int) -> types.Position:
        """The inverse of `place`."""
        if line > len(self.lines):
            return types.Position(len(self.lines) - 1, self._width(self.lines[-1]))
        index = max(line - 1, 0)
        return types.Position(index, self._width(self.lines[index][: max(column - 1, 0) + self._mark(index)]))

    def with_line_ends(self, text: str) -> str:
        found = _LINE_END.search(self.text)
        return text.replace("\n", found[0]) if found else text

    def _mark(self, index: int) -> int:
        """Spans do not count a byte order mark."""
        return index == 0 and self.text.startswith("\ufeff")

    def _width(self, text: str) -> int:
        codec, size = _CODECS[self.encoding]
        return len(text) if text.isascii() else len(text.encode(codec, "surrogatepass")) // size

    def _index(self, position: types.Position) -> tuple[int, int]:
        if position.line >= len(self.lines):
            return len(self.lines) - 1, len(self.lines[-1])
        units = 0
        for column, character in enumerate(line := self.lines[position.line]):
            if (units := units + self._width(character)) > position.character:
                return position.line, column
        return position.line, len(line)

    def _offset(self, position: types.Position) -> int:
        index, column = self._index(position)
        if "\r" not in self.text:
            return sum(map(len, self.lines[:index])) + index + column
        return [0, *(end.end() for end in _LINE_END.finditer(self.text))][index] + column


@dataclass(frozen=True, eq=False)
class Buffer:
    """What is analysed as one module: a file's one document, or a notebook's cells."""

    uri: str
    path: str
    documents: tuple[Document, ...]
    is_notebook: bool = False

    @property
    def overlay(self) -> Overlay:
        return self._cells if self.is_notebook else self.documents[0].text

    @cached_property
    def text(self) -> str:
        """The text that spans refer to."""
        return self._notebook.text if self.is_notebook else normalise(self.documents[0].text)

    @cached_property
    def axis_names(self) -> AxisNames:
        return AxisNames(self.path, self.text)

    def holds(self, uri: str) -> bool:
        return any(document.uri == uri for document in self.documents)

    def document(self, uri: str) -> Document:
        return next(document for document in self.documents if document.uri == uri)

    def place(self, uri: str, position: types.Position) -> tuple[int, int]:
        document = self.document(uri)
        line, column = document.place(position)
        return (self._notebook.line(self.documents.index(document) + 1, line) if self.is_notebook else line), column

    def locate(self, line: int) -> tuple[Document, int]:
        """The document that holds a line of `text`, and the line's number there."""
        cell, line = self._notebook.locate(line) if self.is_notebook else (1, line)
        return self.documents[cell - 1], line

    def location(self, span: Span) -> types.Location:
        document, line = self.locate(span.line)
        end = document.position(line + span.end_line - span.line, span.end_column)
        return types.Location(document.uri, types.Range(document.position(line, span.column), end))

    def text_edits(self, edits: Iterable[Edit]) -> dict[Document, list[types.TextEdit]]:
        found: dict[Document, list[types.TextEdit]] = {}
        for span, text in sorted(dict.fromkeys(edits), key=lambda edit: edit.span):
            document, line = self.locate(span.line)
            if line > len(document.lines) and document.lines[-1] and text:  # after a last line that has no line end
                text = "\n" + text
            edit = types.TextEdit(self.location(span).range, document.with_line_ends(text))
            found.setdefault(document, []).append(edit)
        return found

    def edits_to(self, overlay: Overlay) -> Iterator[Edit]:
        """Line by line, so that the cursor and the folds stay where they are."""
        texts = [overlay] if isinstance(overlay, str) else overlay
        for number, (document, text) in enumerate(zip(self.documents, texts), 1):
            if text is not None:
                first = self._notebook.line(number) if self.is_notebook else 1
                old, new = _LINE.findall(normalise(document.text)), _LINE.findall(text)
                for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
                    if change != "equal":
                        yield Edit(Span(self.path, first + start, 1, first + end, 1), "".join(new[new_start:new_end]))

    @property
    def _cells(self) -> list[str | None]:
        return [document.text if document.is_python else None for document in self.documents]

    @cached_property
    def _notebook(self) -> Notebook:
        return Notebook(self._cells)
