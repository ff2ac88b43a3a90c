"""Places in source files."""

from typing import NamedTuple


class Span(NamedTuple):
    """Lines and columns start at 1, columns count code points, and the end column is one past the last."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int

    def contains(self, line: int, column: int) -> bool:
        return (self.line, self.column) <= (line, column) < (self.end_line, self.end_column)


class Label(NamedTuple):
    span: Span
    text: str


class Edit(NamedTuple):
    """Replaces `span` by `text`, whose line ends are written as `\\n`."""

    span: Span
    text: str


class Fix(NamedTuple):
    title: str
    edits: tuple[Edit, ...]  # all in the finding's file
    safe: bool  # False if it may change what correct code does
