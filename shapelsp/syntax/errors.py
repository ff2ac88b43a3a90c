"""Why some text cannot be used as Python source."""

from shapelsp.syntax.spans import Label, Span


class SourceError(Exception):
    """Positions follow `Span`. A fault of the whole file is placed at its start."""

    def __init__(self, message: str, line: int = 1, column: int = 1, width: int = 1) -> None:
        super().__init__(message)
        self.message = message
        self.line = line
        self.column = column
        self.width = width

    def label(self, path: str) -> Label:
        return Label(Span(path, self.line, self.column, self.line, self.column + self.width), self.message)


class LimitError(SourceError):
    """The text may be valid, but is too large or too deeply nested."""


def position(text: str, offset: int) -> tuple[int, int]:
    """The line and column of an offset."""
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
