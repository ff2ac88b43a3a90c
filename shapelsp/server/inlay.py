"""Inlay hints."""

import re
from collections import Counter
from collections.abc import Iterator

from lsprotocol import types

from shapelsp.ide.annotating import Annotator
from shapelsp.server.checker import Result
from shapelsp.server.diagnostics import abridged
from shapelsp.syntax.spans import Span

_LINE_ROOM = 43  # what VS Code shows of the hints on one line
_LEAST_ROOM = 14
_PATH = re.compile(r"(?<![\w.])(?:[^\W\d]\w*+(?:\[\w*\])*\.)*+([^\W\d]\w*+)")
_DTYPE = re.compile(r"(?<![\w.\[])[A-Z]\w*(?=\[)")
_ARRAY = re.compile(r"(?<!\w)\[([^\[\]]*)\]")


def hints(result: Result, uri: str, visible: Span) -> Iterator[types.InlayHint]:
    """Each carries the edits that write it down, which editors apply on a double click, or says why it has none."""
    buffer, annotator = result.buffer, Annotator(result.view)
    found = list(result.view.hints(visible.line, visible.end_line))
    sharing = Counter(hint.place.line for hint in found)
    for hint in found:
        edits, refusal = annotator.annotation(hint)
        if len(buffer.text_edits(edits)) > 1:  # a hint's edits cannot reach another cell
            edits, refusal = annotator.annotation(hint, imports_nearby=True)
        is_return, text = hint.note.kind == "return", hint.note.text
        prefix = "-> " if is_return else ": "
        room = max(_LINE_ROOM // sharing[hint.place.line], _LEAST_ROOM) - len(prefix)
        yield types.InlayHint(
            position=buffer.location(hint.place).range.start,
            label=prefix + shortened(text, room),
            tooltip=f"{text}\n\nCannot be annotated: {refusal}." if refusal else text,
            kind=types.InlayHintKind.Type,
            padding_left=is_return,
            text_edits=buffer.text_edits(edits).get(buffer.document(uri)),
        )


def shortened(shape: str, room: int) -> str:
    return next((text for text in _ever_shorter(shape) if len(text) <= room), None) or abridged(_bare(shape), room)


def _ever_shorter(shape: str) -> Iterator[str]:
    """What tells least goes first: where a size is kept, then the dtype, the ends of long names, and whole axes."""
    yield shape
    yield _without_owners(shape)
    yield (bare := _bare(shape))
    for length in range(12, 5, -1):
        yield _ARRAY.sub(lambda array: _clipped(array[1], length), bare)  # noqa: B023


def _bare(shape: str) -> str:
    return _DTYPE.sub("", _without_owners(shape))


def _without_owners(shape: str) -> str:
    """`cfg.width` as `width`, unless that would make two sizes look alike."""
    paths = {found[0]: found[1] for found in _PATH.finditer(shape)}
    uses = Counter(paths.values())
    return _PATH.sub(lambda found: found[1] if uses[found[1]] == 1 else found[0], shape)


def _clipped(axes: str, length: int) -> str:
    return f"[{' '.join(axis if len(axis) <= length else axis[: length - 1] + '…' for axis in axes.split())}]"
