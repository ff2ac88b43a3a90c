"""A notebook as one module: its code cells, one after another."""

import ast
import json
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from shapelsp.syntax.decoding import normalise
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.limits import MAX_SOURCE_BYTES, too_large
from shapelsp.syntax.magics import UNKNOWN, python_of
from shapelsp.syntax.parse import parse
from shapelsp.syntax.source import Source
from shapelsp.syntax.targets import assigned_names

_INDENTED = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]+[^\s#]")


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


class Notebook:
    """Cells are numbered from 1 in the order given, those that hold no Python (None) included."""

    def __init__(self, cells: Sequence[str | None]) -> None:
        self.cells = {number: normalise(text) for number, text in enumerate(cells, 1) if text is not None}
        self.text = "".join(text + "\n" for text in self.cells.values())  # as written, with its magics
        self._numbers = list(self.cells)
        self._first_lines = list(accumulate((text.count("\n") + 1 for text in self.cells.values()), initial=1))[:-1]

    @classmethod
    def from_json(cls, text: str) -> "Notebook":
        """Raises `SourceError`."""
        if not text.strip():  # as editors create it
            return cls([])
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise SourceError(f"the notebook is not valid JSON: {error.msg} ({place})") from None
        except (RecursionError, ValueError):
            raise SourceError("the notebook's JSON is nested too deeply or holds too long a number") from None
        if _lookup(document, "worksheets") is not None:
            raise SourceError("the notebook has format 3 or older; convert it with `jupyter nbconvert --to notebook`")
        cells = _lookup(document, "cells")
        if not isinstance(cells, list):
            raise SourceError("this is not a notebook: it has no list of `cells`")
        metadata = _lookup(document, "metadata")
        language = _lookup(metadata, "language_info", "name") or _lookup(metadata, "kernelspec", "language")
        return cls([_code(cell, number, language) for number, cell in enumerate(cells, 1)])

    def locate(self, line: int) -> tuple[int, int]:
        """The cell number and the line in that cell, for a line of `text`."""
        if not self.cells:
            return 1, line
        index = max(bisect_right(self._first_lines, line) - 1, 0)
        return self._numbers[index], line - self._first_lines[index] + 1

    def line(self, cell: int, line_in_cell: int = 1) -> int:
        """The inverse of `locate`."""
        return self._first_lines[self._numbers.index(cell)] + line_in_cell - 1

    def parse(self, path: str) -> tuple[Source, list[SourceError]]:
        """The cells that parse, and why each other does not. Raises `SourceError` for too much code."""
        if len(self.text) > MAX_SOURCE_BYTES:
            raise too_large(MAX_SOURCE_BYTES)
        texts, body, errors = [], [], []
        for cell, first_line in zip(self.cells.values(), self._first_lines):
            text = python_of(cell)
            try:
                body += _parse_cell(text, first_line)
            except SourceError as error:
                errors.append(error)
                text = _forgetting(text)
                body += _parse_cell(text, first_line)
            texts.append(text + "\n")
        return Source(path, "".join(texts), ast.Module(body, [])), errors


def _parse_cell(text: str, first_line: int) -> list[ast.stmt]:
    # IPython accepts a cell that is indented as a whole.
    opening = "if 1:\n" if _INDENTED.match(text) else ""
    shift = first_line - 1 - bool(opening)
    try:
        body = ast.increment_lineno(parse(opening + text), shift).body
    except SourceError as error:
        error.line = min(max(error.line + shift, first_line), first_line + text.count("\n"))
        raise
    if opening and isinstance(body[0], ast.If):
        return body[0].body + body[0].orelse + body[1:]
    return body


def _forgetting(broken_cell: str) -> str:
    """Stands in for a cell, so that later ones do not see stale values of the names that it seems to assign."""
    names = sorted(name for name in assigned_names(broken_cell) if "." not in name)
    return " = ".join([*names, UNKNOWN]) + "\n" * broken_cell.count("\n")


def _code(cell: Any, number: int, language: Any) -> str | None:
    if not isinstance(cell, dict):
        raise SourceError(f"cell {number} of the notebook is not a JSON object")
    language = _lookup(cell, "metadata", "vscode", "languageId") or language or "python"
    if cell.get("cell_type") != "code" or "python" not in str(language).lower():
        return None
    source = cell.get("source") or ""
    if isinstance(source, list) and all(isinstance(line, str) for line in source):
        return "".join(source)
    if not isinstance(source, str):
        raise SourceError(f"the `source` of cell {number} of the notebook is not text")
    return source


def _lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
