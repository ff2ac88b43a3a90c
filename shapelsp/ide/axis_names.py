"""The axis names in a file's dim strings: where each is bound and used, and what could be written at a place."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from shapelsp.ide.dim_strings import DimString, Scope, dim_strings
from shapelsp.shapes.grammar import GrammarError, parse_dims
from shapelsp.syntax.spans import Span

_NAME_IN_FORMULA = re.compile(r"(?<![\w.}])[^\W\d]\w*+(?![({])")
_NUMBER_OR_SIGN = re.compile(r"(?P<number>(?<![\w{])\d+)|\.\.\.|[-+*/%#?=]+|(?<!\w)_(?!\w)")


class Mention(NamedTuple):
    span: Span  # of the name, without `*` or `#`
    key: str  # `b` and `*b` are unrelated
    binds: bool  # False in a formula, and for `#name`
    dims: DimString

    @property
    def name(self) -> str:
        return self.key.lstrip("*")


class Piece(NamedTuple):
    span: Span
    kind: Literal["binding", "name", "number", "operator"]


class Choices(NamedTuple):
    span: Span  # what a choice replaces
    in_scope: list[str]
    elsewhere: list[str]  # the other names of the file, the commonest first


class AxisNames:
    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._text = text
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    @cached_property
    def mentions(self) -> list[Mention]:
        return [mention for dims in self._strings for mention in self._mentions_in(dims)]

    def at(self, line: int, column: int) -> Mention | None:
        """A cursor on the `*` or just after the name counts."""
        if not self._has_quote(line):
            return None
        on_line = (mention for mention in self.mentions if mention.span.line == line)
        return next((m for m in on_line if m.span.end_column - len(m.key) <= column <= m.span.end_column), None)

    def occurrences(self, mention: Mention) -> list[Mention]:
        return [other for other in self.mentions if other.dims.scope is mention.dims.scope and other.key == mention.key]

    def binding(self, mention: Mention) -> Mention:
        """The occurrence that jaxtyping meets first."""
        return min(self.occurrences(mention), key=_binding_order)

    def extent(self, scope: Scope) -> Span:
        return self._span(scope.start, scope.end)

    def owner(self, literal: Span) -> str:
        """The parameter or variable that the dim string at this place annotates, if any."""
        start, end = self._offset(literal.line, literal.column), self._offset(literal.end_line, literal.end_column)
        return next((dims.owner for dims in self._strings if start < dims.start <= end), "")

    def choices(self, line: int, column: int) -> Choices | None:
        """None outside a dim string."""
        offset = self._offset(line, column)
        if not self._has_quote(line):
            return None
        dims = next((dims for dims in self._strings if 0 <= offset - dims.start <= len(dims.text)), None)
        if dims is None:
            return None
        cursor = offset - dims.start
        if dims.text.count("{", 0, cursor) > dims.text.count("}", 0, cursor):  # Python, not axes
            return None
        word = next(w for w in re.finditer(r"(?<![\w)}*])\*?\w*|\w*", dims.text) if w.end() >= cursor)
        span = self._span(dims.start + word.start(), dims.start + word.end())
        others = [mention for mention in self.mentions if not span.contains(*mention.span[1:3])]
        if re.search(r"[-+*/%(,]$", dims.text[: word.start()]):  # a run has no size to reckon with
            others = [mention for mention in others if mention.key == mention.name]
        near = dict.fromkeys(mention.key for mention in others if mention.dims.scope is dims.scope)
        far = Counter(mention.key for mention in others if mention.key not in near)
        return Choices(span, list(near), [key for key, _ in far.most_common()])

    def pieces(self) -> list[Piece]:
        """What to colour, in order."""
        bindings: dict[tuple[Scope, str], Mention] = {}
        for mention in sorted(self.mentions, key=_binding_order):
            bindings.setdefault((mention.dims.scope, mention.key), mention)
        found = [Piece(m.span, "binding" if bindings[m.dims.scope, m.key] is m else "name") for m in self.mentions]
        for dims in self._strings:
            for match in _NUMBER_OR_SIGN.finditer(_masked(dims.text)):
                span = self._span(dims.start + match.start(), dims.start + match.end())
                found.append(Piece(span, "number" if match["number"] else "operator"))
        return sorted(found)

    @cached_property
    def _strings(self) -> list[DimString]:
        return dim_strings(self._text)

    def _mentions_in(self, dims: DimString) -> Iterator[Mention]:
        for start, end, key, binds in _names_in(dims.text):
            yield Mention(self._span(dims.start + start, dims.start + end), key, binds, dims)

    def _has_quote(self, line: int) -> bool:
        """Spares most requests the scan, at the price of the middle lines of a triple-quoted dim string."""
        text = self._text[self._offset(line, 1) : self._offset(line + 1, 1)]
        return "'" in text or '"' in text

    def _offset(self, line: int, column: int) -> int:
        return self._starts[min(line, len(self._starts)) - 1] + column - 1

    def _span(self, start: int, end: int) -> Span:
        line, end_line = bisect_right(self._starts, start), bisect_right(self._starts, end)
        return Span(
            self._path, line, start - self._starts[line - 1] + 1, end_line, end - self._starts[end_line - 1] + 1
        )


def axis_keys(dims: str) -> set[str]:
    """Those that a string would name if it were a dim string, or a part of one."""
    return {key for _, _, key, _ in _names_in(dims)}


def _names_in(dims: str) -> Iterator[tuple[int, int, str, bool]]:
    """The start, the end and the key of each name, and whether it binds."""
    # Word by word, so that one that is half typed does not hide the others.
    for word in re.finditer(r"\S+", _masked(dims)):
        try:
            (token,) = parse_dims(word[0])
        except GrammarError:
            continue
        start = word.end() - len(token.text)
        if token.kind == "name" and token.text:
            yield start, word.end(), "*" * token.variadic + token.text, token.variadic or not token.broadcasts
        elif token.kind == "symbolic":
            for name in _NAME_IN_FORMULA.finditer(token.text):
                yield start + name.start(), start + name.end(), name[0], False


def _binding_order(mention: Mention) -> tuple[bool, int, Span]:
    return not mention.binds, ("parameter", "variable", "return").index(mention.dims.role), mention.span


def _masked(text: str) -> str:
    """Of the same length, with nothing to read in an escape or between braces."""
    text = re.sub(r"\\(?s:.)", "  ", text)
    return re.sub(r"\{[^{}]*\}", lambda match: "{" + "0" * (len(match[0]) - 2) + "}", text)
