"""Applies edits to a file's bytes, and changes nothing else in them."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from shapelsp.syntax.decoding import decode, decode_source, decode_utf8, source_encoding
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.notebooks import Notebook, is_notebook
from shapelsp.syntax.parse import parse
from shapelsp.syntax.spans import Edit

_LINE_END = re.compile(r"\r\n?|\n")
_JSON_FILLER = re.compile(r"[\s,:]*")


class EditError(Exception):
    """The edits were refused; the message says why."""


def overlap(first: Edit, second: Edit) -> bool:
    """Whether both touch the same text. Equal edits count as one, and insertions at one place go in order."""
    a, b = first.span, second.span
    return first != second and a.path == b.path and a[1:3] < b[3:5] and b[1:3] < a[3:5]


def apply_edits(original: bytes, edits: Iterable[Edit]) -> bytes:
    """Edits one file, which is a notebook if the spans' path says so. Raises `EditError`."""
    ordered = sorted(dict.fromkeys(edits), key=lambda edit: edit.span)
    if not ordered:
        return original
    for first, second in pairwise(ordered):
        if overlap(first, second):
            raise EditError(f"two edits overlap on line {second.span.line}")
    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    edit_file = _edit_notebook if is_notebook(ordered[0].span.path) else _edit_module
    try:
        return mark + edit_file(original.removeprefix(mark), ordered)
    except SourceError as error:
        raise EditError(f"the result would not parse: {error.message} (line {error.line})") from None


def _edit_module(original: bytes, edits: list[Edit]) -> bytes:
    encoding = source_encoding(original)
    text = decode(original, encoding)
    try:
        if text.encode(encoding) != original:
            raise EditError(f"{encoding} would not give the unchanged text its bytes back")
        result = _splice(text, edits).encode(encoding)
    except UnicodeEncodeError as error:
        raise EditError(f"`{error.object[error.start]}` cannot be written in {encoding}") from None
    parse(decode_source(result))
    return result


def _splice(text: str, edits: list[Edit], first_line: int = 1) -> str:
    """Inserted lines end as the line that they start on does."""
    breaks = list(_LINE_END.finditer(text))
    starts = [0, *(match.end() for match in breaks)]
    ends = [*(match.start() for match in breaks), len(text)]

    def offset(line: int, column: int) -> int:
        index = line - first_line
        if index == len(starts) and column == 1:  # after a last line that has no line end
            return len(text)
        if not (0 <= index < len(starts) and 0 < column <= ends[index] - starts[index] + 1):
            raise EditError(f"line {line}, column {column} is outside the text")
        return starts[index] + column - 1

    pieces = []
    done = 0
    for span, replacement in edits:
        start, end = offset(span.line, span.column), offset(span.end_line, span.end_column)
        if end < start:
            raise EditError(f"an edit on line {span.line} ends before it starts")
        if span.line - first_line == len(starts) and done < len(text) and starts[-1] < len(text):
            replacement = "\n" + replacement
        line_end = breaks[min(span.line - first_line, len(breaks) - 1)][0] if breaks else "\n"
        pieces += [text[done:start], replacement.replace("\n", line_end)]
        done = end
    return "".join([*pieces, text[done:]])


def _edit_notebook(original: bytes, edits: list[Edit]) -> bytes:
    text = decode(original, "utf-8")
    notebook = Notebook.from_json(text)
    if not notebook.cells:
        raise EditError("the notebook has no code")
    by_cell: dict[int, list[Edit]] = {}
    for edit in edits:
        by_cell.setdefault(notebook.locate(edit.span.line)[0], []).append(edit)
    cells = list(_json_values(text, _json_member(text, text.index("{"), "cells")[0]))
    for number, cell_edits in reversed(by_cell.items()):
        start, end = _json_member(text, cells[number - 1][0], "source")
        code = _splice("".join(json.loads(text[start:end]) or ""), cell_edits, notebook.line(number))
        text = text[:start] + _json_like(text[start:end], code) + text[end:]
    result = text.encode(errors="backslashreplace")
    edited = Notebook.from_json(decode_utf8(result))
    for error in edited.parse("")[1]:
        if edited.locate(error.line)[0] in by_cell:
            raise error
    return result


def _json_values(text: str, opening: int) -> Iterator[tuple[int, int]]:
    """Where each item of an array lies in valid JSON; for an object, keys and values in turn."""
    decoder = json.JSONDecoder()
    end = opening + 1
    while (filler := _JSON_FILLER.match(text, end)) and text[filler.end()] not in "]}":
        _, end = decoder.raw_decode(text, filler.end())
        yield filler.end(), end


def _json_member(text: str, opening: int, key: str) -> tuple[int, int]:
    places = _json_values(text, opening)
    members = {json.loads(text[start:end]): value for (start, end), value in zip(places, places)}
    if key not in members:
        raise EditError(f"a cell has no `{key}`")
    return members[key]


def _json_like(old: str, code: str) -> str:
    """The code as JSON, laid out as the old source was, whose unchanged lines keep their spelling."""
    escaped = old.isascii() and "\\u" in old
    if not old.startswith("["):
        return json.dumps(code, ensure_ascii=escaped)
    places = list(_json_values(old, 0))
    spellings = {json.loads(old[start:end]): old[start:end] for start, end in places}
    opening, closing = (old[: places[0][0]], old[places[-1][1] :]) if places else "[]"
    separator = old[places[0][1] : places[1][0]] if len(places) > 1 else "," + opening[1:]
    lines = re.findall(r"[^\n]*\n|[^\n]+", code)
    items = [spellings.get(line) or json.dumps(line, ensure_ascii=escaped) for line in lines]
    return opening + separator.join(items) + closing if items else "[]"
