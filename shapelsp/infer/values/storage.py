"""What values are built from: places in the source, and mutable tables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar, NamedTuple, TypeVar

from shapelsp.syntax.source import Located, Source
from shapelsp.syntax.spans import Span

K = TypeVar("K")
V = TypeVar("V")


class Place(NamedTuple):
    """A span that is worked out only if someone asks."""

    source: Source
    node: Located

    @property
    def span(self) -> Span:
        return self.source.span(self.node)

    def span_within(self, text: str, start: int, end: int) -> Span:
        """Of a part of a string, or of the whole literal where its source is not simply its text in quotes."""
        span = self.span
        at = self.source.segment(span).find(text, 1)
        if span.line != span.end_line or at < 0 or not text:
            return span
        return span._replace(column=span.column + at + start, end_column=span.column + at + end)


class Table(dict[K, V]):
    """Mutable state. It is written through the trail, and knows which machine made it."""

    __slots__ = ("maker",)
    current_maker: ClassVar[object] = None

    def __init__(self, items: Iterable[tuple[K, V]] | dict[K, V] = ()) -> None:
        super().__init__(items)
        self.maker = Table.current_maker
