"""A coarse tokenizer that never fails.

`tokenize` stops at the first fault and knows only the running Python's f-strings. This one is for text that has not
been parsed, or cannot be.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    | (?P<string>(?P<prefix>(?i:[bft]r|r[bft]|[rbuft])?)(?P<quote>"{3}|'{3}|"|'))
    | (?P<word>\w+)
    | (?P<open>[(\[{]) | (?P<close>[)\]}])
    | (?P<continuation>\\\n) | (?P<newline>\n)
    | (?P<operator>\S)""",
    re.VERBOSE,
)


class Lexeme(NamedTuple):
    """An f-string is `string` pieces around bracketed fields. A `newline` ends a logical line."""

    kind: str  # comment, string, word, open, close, newline or operator (one character)
    start: int
    end: int


class _Literal(NamedTuple):
    """An f-string that is still open."""

    quote: str
    raw: bool
    in_spec: bool = False


def tokens(text: str, offset: int = 0) -> Iterator[Lexeme]:
    brackets: list[_Literal | None] = []  # for a field's brace, the literal that goes on after it
    while match := _TOKEN.search(text, offset):
        kind, (start, offset) = match.lastgroup or "", match.span()
        literal = None
        if kind == "string":
            prefix = match["prefix"].lower()
            if "f" in prefix or "t" in prefix:
                literal = _Literal(match["quote"], "r" in prefix)
            else:
                offset = _end_of(_plain_body(match["quote"]), text, offset)
        elif kind == "open":
            brackets.append(None)
        elif kind == "close":
            literal = brackets.pop() if brackets else None
        elif kind == "continuation" or (kind == "newline" and brackets):
            continue
        elif match[0] == ":" and brackets and (field := brackets[-1]):
            literal = field._replace(in_spec=True)
        yield Lexeme(kind, start, offset)
        if literal:
            start, offset = offset, _end_of(_formatted_body(literal), text, offset)
            if text.startswith(literal.quote, offset):
                offset += len(literal.quote)
                yield Lexeme("string", start, offset)
                continue
            yield Lexeme("string", start, offset)
            if text.startswith("{", offset):
                brackets.append(literal)
                offset += 1
                yield Lexeme("open", offset - 1, offset)


def _end_of(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


def _ordinary(quote: str, special: str) -> str:
    if len(quote) == 1:
        return rf"[^{quote}\\\n{special}]+"
    return rf"[^{quote[0]}\\{special}]+|(?!{quote}){quote[0]}"


@cache
def _plain_body(quote: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{_ordinary(quote, '')}|\\.)*+(?:{quote})?", re.DOTALL)


@cache
def _formatted_body(literal: _Literal) -> re.Pattern[str]:
    named = "" if literal.raw else r"|\\N\{[\w -]*\}"
    braces = "" if literal.in_spec else r"|\{\{|\}"
    return re.compile(rf"(?:{_ordinary(literal.quote, '{}')}{named}|\\[^{{}}]?{braces})*+")
