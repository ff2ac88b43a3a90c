"""Spans as users know them: paths from the current folder, and a notebook's lines by cell."""

import os
from typing import NamedTuple

from shapelsp.cli.terminal import harmless
from shapelsp.project.paths import is_within
from shapelsp.project.workspace import Workspace
from shapelsp.rules.base import Finding
from shapelsp.syntax.notebooks import is_notebook
from shapelsp.syntax.spans import Label, Span


class ShownFinding(NamedTuple):
    """A finding, with the files as they were when it was found."""

    finding: Finding
    workspace: Workspace


class ShownPlace(NamedTuple):
    path: str
    cell: int | None
    line: int
    column: int
    end_line: int
    end_column: int

    def to_line(self) -> str:
        return f"{harmless(self.path)}{'' if self.cell is None else f':cell {self.cell}'}:{self.line}"

    def to_column(self) -> str:
        return f"{self.to_line()}:{self.column}"

    def to_json(self) -> dict[str, object]:
        return {field: value for field, value in self._asdict().items() if value is not None}


def place_of(span: Span, workspace: Workspace) -> ShownPlace:
    notebook = workspace.notebook(span.path) if is_notebook(span.path) else None
    cell, line = notebook.locate(span.line) if notebook else (None, span.line)
    return ShownPlace(shown_path(span.path), cell, line, span.column, line + span.end_line - span.line, span.end_column)


def note_for(label: Label, workspace: Workspace) -> str:
    """A related location as one sentence."""
    place = place_of(label.span, workspace).to_line()
    return (
        f"{label.text.removesuffix(' here')} at {place}" if label.text.endswith(" here") else f"{label.text} ({place})"
    )


def shown_path(path: str) -> str:
    """Relative to the current folder, unless the two have nothing in common."""
    try:
        common = os.path.commonpath([path, os.getcwd()])
    except (ValueError, OSError):  # on another drive, or the folder is gone
        return path
    return path if common == os.path.dirname(common) != os.getcwd() else os.path.relpath(path)


def is_below_current_folder(path: str) -> bool:
    try:
        return is_within(path, os.path.realpath(os.curdir))
    except OSError:  # the folder is gone
        return False


def without_links(path: str) -> str:
    """The name under which git keeps the file's text, if that is below the current folder; else the path as it is."""
    target = os.path.realpath(path)
    return target if is_below_current_folder(target) else path
