"""Shape comments after assignments that the analysis contradicts."""

import ast
from collections.abc import Iterator

from shapelsp.annotate import claims
from shapelsp.infer.outcome import ShapeNote
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Label


def stale_comments(source: Source, notes: list[ShapeNote]) -> Iterator[Label]:
    """One is stale if it has another rank, another number, or the names of the axes in another order."""
    known = {note.span: note for note in notes if note.kind == "variable" and note.dims is not None}
    for node in ast.walk(source.tree):
        if not (isinstance(node, ast.Assign) and (note := known.get(source.span(node.targets[0])))):
            continue
        axes = (note.dims or "").split()
        if (claim := claims.after(source, node)) is None or any(axis[0] in "*." for axis in axes):
            continue
        pairs = claims.pairs(claim.words, len(axes))
        if pairs is None or any(_clash(word, axes[at], claim.words, axes) for word, at in pairs):
            place = note.span._replace(line=claim.line, end_line=claim.line)
            yield Label(place, f"`{ast.unparse(node.targets[0])}` is said to be {claim}, but it is [{note.dims}]")


def _clash(word: str, axis: str, words: tuple[str, ...], axes: list[str]) -> bool:
    if word.isdecimal() and axis.isdecimal():
        return int(word) != int(axis)
    return word != axis and word.isidentifier() and "_" not in (word, axis) and word in axes and axis in words
