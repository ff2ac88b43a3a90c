"""Finds a file's dim strings by its tokens, so that it works on text that is being typed."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from shapelsp.shapes.dtypes import JAXTYPING
from shapelsp.syntax.scanner import Lexeme, tokens

Role = Literal["parameter", "return", "variable"]

_RENAMING = re.compile(r"\b([A-Z]\w*+) as (\w+)|^(\w++) = (?:\w+\.)?(\w+)$", re.MULTILINE)
_DTYPE_CLASS = re.compile(r"^[ \t]*class (\w+)\((?:\w+\.)*(\w+)\)", re.MULTILINE)
_LITERAL = re.compile(r"""[rRuUfF]{0,2}(?:("{3}|'{3})((?s:.*?))\1|(["'])((?:\\(?s:.)|(?!\3)[^\\\n])*)\3?)""")
_ANOTHER_ARGUMENT = re.compile(r"\s*,\s*[\w\"']")
_QUOTED_TYPE = re.compile(r"\s*[\w.]+(?:\[| \|)")
_DEFINITION = re.compile(r"(?:async[ \t]+)?(def|class)[ \t]+(\w+)")


@dataclass(eq=False)
class Scope:
    """Where one name means one axis: a function, the fields of a class, or one statement at the top level."""

    kind: Literal["function", "class", "statement"]
    name: str
    start: int  # offsets in the file
    end: int
    indent: int = 0


class DimString(NamedTuple):
    start: int  # of its text, after the quote
    text: str
    scope: Scope
    role: Role
    owner: str  # the parameter or variable that it annotates, if any


def dim_strings(text: str) -> list[DimString]:
    return list(_Reader(text).read())


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._dtypes = set(JAXTYPING)
        for name, base in _DTYPE_CLASS.findall(text):
            if base == "AbstractDtype" or base in self._dtypes:
                self._dtypes.add(name)
        for imported, renamed, alias, original in _RENAMING.findall(text):
            if (imported or original) in self._dtypes:
                self._dtypes.add(renamed or alias)
        self._definitions: list[Scope] = []
        self._scope = Scope("statement", "", 0, 0)
        self._role: Role = "variable"
        self._owner = ""

    def read(self) -> Iterator[DimString]:
        text = self._text
        offset = 0
        while first := next((t for t in tokens(text, offset) if t.kind not in ("newline", "comment")), None):
            self._begin_statement(first.start)
            offset = yield from self._statement(first.start, len(text))
            for scope in (self._scope, *self._definitions):
                scope.end = offset

    def _begin_statement(self, start: int) -> None:
        indent = len(self._before(start).rpartition("\f")[2].expandtabs())
        self._definitions = [scope for scope in self._definitions if scope.indent < indent]
        self._role, self._owner = "variable", ""
        if found := _DEFINITION.match(self._text, start):
            is_function = found[1] == "def"
            self._definitions.append(Scope("function" if is_function else "class", found[2], start, start, indent))
            self._role = "parameter" if is_function else "variable"
        self._scope = self._definitions[-1] if self._definitions else Scope("statement", "", start, start)

    def _statement(self, start: int, limit: int) -> Generator[DimString, None, int]:
        """Returns the offset at which the statement ends."""
        text = self._text
        brackets: list[bool] = []  # whether each follows a dtype
        word = ""
        read_to = start
        for token in tokens(text, start):
            piece = text[token.start : token.end]
            if token.kind == "newline" or token.start >= limit or (brackets and self._starts_definition(token)):
                return token.start
            if token.kind == "open":
                brackets.append(piece == "[" and word in self._dtypes)
            elif token.kind == "close":
                del brackets[-1:]
                if self._role == "parameter" and piece == ")" and not brackets:
                    self._role, self._owner = "return", ""
            elif piece == ":" and len(brackets) == (self._role == "parameter"):
                self._owner = word if self._role != "return" else ""
            elif token.kind == "string" and token.start >= read_to and token.start > start:  # not a docstring
                if found := _LITERAL.match(text, token.start):
                    read_to = found.end()
                    begin, end = found.span(2 if found[1] else 4)
                    if not brackets or not brackets[-1]:
                        yield from self._statement(begin, end) if _QUOTED_TYPE.match(text, begin, end) else ()
                    elif not _ANOTHER_ARGUMENT.match(text, read_to):  # which would make it a quoted array type
                        yield DimString(begin, text[begin:end], self._scope, self._role, self._owner)
            word = piece if token.kind == "word" else ""
        return len(text)

    def _starts_definition(self, token: Lexeme) -> bool:
        """Inside brackets, this shows that one of them was left open."""
        is_keyword = token.kind == "word" and _DEFINITION.match(self._text, token.start)
        return bool(is_keyword) and not self._before(token.start).strip()

    def _before(self, offset: int) -> str:
        return self._text[self._text.rfind("\n", 0, offset) + 1 : offset]
