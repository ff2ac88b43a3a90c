"""Positions for lowered nodes.

libcst's own position provider is several times slower than its parser. Lowering visits tokens in source order, so it
is enough to step over them in the text.
"""

import ast
import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any, TypeVar

from shapelsp.syntax.errors import SourceError, position

NodeT = TypeVar("NodeT", bound=ast.AST)

_TRIVIA = re.compile(r"(?:[ \t\f\n]|\\\n|#[^\n]*)*+")


class Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.offset = 0  # the end of the last token
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self._ascii = text.isascii()

    def peek(self) -> int:
        """Where the next token starts."""
        match = _TRIVIA.match(self.text, self.offset)
        return match.end() if match else self.offset

    def take(self, *tokens: str) -> int:
        """Steps over tokens that must come next, empty ones aside, and gives the start of the first."""
        start = self.peek()
        for token in filter(None, tokens):
            if not self.skip(token):
                raise self.error(f"expected `{token}`", self.peek())
        return start

    def skip(self, token: str) -> bool:
        """Steps over a token if it comes next."""
        start = self.peek()
        found = self.text.startswith(token, start)
        if found:
            self.offset = start + len(token)
        return found

    def take_raw(self, length: int) -> str:
        """Steps over text inside a string, where white space counts."""
        self.offset += length
        return self.text[self.offset - length : self.offset]

    def place(self, node: NodeT, start: int, end: int | None = None) -> NodeT:
        """Gives the node the span from `start` to `end`, or to the last token."""
        located: Any = node
        located.lineno, located.col_offset = self._point(start)
        located.end_lineno, located.end_col_offset = self._point(self.offset if end is None else end)
        return node

    def error(self, message: str, offset: int) -> SourceError:
        return SourceError(message, *position(self.text, offset))

    def _point(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        start = self._line_starts[line - 1]
        return line, offset - start if self._ascii else len(self.text[start:offset].encode())
