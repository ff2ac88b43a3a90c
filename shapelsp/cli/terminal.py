"""Writing to a terminal: colour, progress, and text from checked files made harmless."""

import os
import re
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TextIO

# What moves the cursor, starts an escape sequence, reorders text or cannot be encoded.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {
    "error": "1;31",
    "warning": "1;33",
    "info": "1;36",
    "good": "32",
    "bad": "31",
    "bold": "1",
    "frame": "34",
    "hint": "36",
}
_TAB_WIDTH = 4
_BAR_WIDTH = 30
_QUIET_SECONDS = 1.0


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def displayed(line: str) -> str:
    """A source line, or the start of one, as it is printed."""
    shown, *rest = (harmless(piece) for piece in line.split("\t"))
    for piece in rest:
        shown += " " * (_TAB_WIDTH - width(shown) % _TAB_WIDTH) + piece
    return shown


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count} {singular if count == 1 else plural or singular + 's'}"


def complain(message: str) -> None:
    print("shapelsp:", "\n".join(map(harmless, message.split("\n"))), file=sys.stderr)


class Palette(NamedTuple):
    enabled: bool

    def __call__(self, style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.enabled and text else text


def palette(stream: TextIO) -> Palette:
    return Palette(_is_terminal(stream) and not os.environ.get("NO_COLOR"))


@contextmanager
def progress_bar(stream: TextIO) -> Iterator[Callable[[int, int], None]]:
    """A callback that draws a bar once a run has proved long, and only on a terminal."""
    next_draw, drawn = time.monotonic() + _QUIET_SECONDS, ""

    def draw(done: int, total: int) -> None:
        nonlocal next_draw, drawn
        if time.monotonic() >= next_draw and _is_terminal(stream):
            next_draw = time.monotonic() + 0.1
            bar = "#" * (_BAR_WIDTH * done // total)
            drawn = f"Checking [{bar:{_BAR_WIDTH}}] {done}/{total} files".ljust(len(drawn))
            print(f"\r{drawn}", end="", file=stream, flush=True)

    try:
        yield draw
    finally:
        if drawn:
            print(f"\r{' ' * len(drawn)}\r", end="", file=stream, flush=True)


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"
