"""Records the shapes of a function's expressions, for hovers, hints and `shapelsp shapes`."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from shapelsp.infer.explain import describe
from shapelsp.infer.hints import shaped_parts
from shapelsp.infer.machine import Machine
from shapelsp.infer.naming import Draft, Naming, merged
from shapelsp.infer.outcome import AxisNote, NoteKind, ShapeNote
from shapelsp.infer.values import Array, Place, Value
from shapelsp.shapes.shape import Axis, Run, Shape
from shapelsp.shapes.sizes import Kind, Symbol, symbols_of
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span

if TYPE_CHECKING:
    from shapelsp.infer.axes import AxisScope

_MAX_ALTERNATIVES = 3


class Recorder:
    def __init__(self) -> None:
        self._seen: dict[tuple[Span, NoteKind], dict[str, ShapeNote | None]] = {}
        self._drafts: dict[tuple[Span, NoteKind], list[Draft | None]] = {}
        self._naming = Naming()
        self._root: Place | None = None

    def note(self, m: Machine, span: Span, kind: NoteKind, value: Value, *, declared: bool = False) -> None:
        if not m.frame.local or m.silenced:
            return
        self._root = m.root
        value = m.narrow(value)
        if declared and kind == "variable":
            self._learn(m, value)
        text = describe(m, value)
        seen = self._seen.setdefault((span, kind), {})
        if text is None or text == "Shaped[...]":
            seen["?"] = None
        elif isinstance(value, Array):
            self._drafts.setdefault((span, kind), []).append(self._naming.draft(m, value.shape))
            library = self._naming.library(m, value)
            if (earlier := seen.get(text)) is None:
                axes = tuple(_axis_note(m, axis) for axis in m.facts.settle_shape(value.shape))
                seen[text] = ShapeNote(span, kind, text, str(value.dtype), library, axes, None, declared)
            elif earlier.library != library:
                seen[text] = earlier._replace(library=None)
        else:
            self._drafts.setdefault((span, kind), []).append(None)
            seen.setdefault(text, ShapeNote(span, kind, text, None, None, (), None, declared))

    def note_layer(self, m: Machine, span: Span, inputs: list[Value], output: Value) -> None:
        given, result = [text for value in inputs if (text := describe(m, value))], describe(m, output)
        if m.frame.local and not m.silenced and given and result:
            text = f"{', '.join(given)} -> {result}"
            self._seen.setdefault((span, "layer"), {})[text] = ShapeNote(
                span, "layer", text, None, None, (), None, False
            )

    def note_ties(self, m: Machine, span: Span) -> None:
        """At the end of a path: what each axis name of the function has come to be tied to."""
        if m.frame.local and not m.silenced and m.frame.returns and m.frame.statements:
            returned = getattr(m.frame.statements[-1], "value", None)
            self._naming.learn(m, m.frame.returns, m.frame.values.get(returned) if returned else None)
        if m.frame.local and not m.silenced and m.frame.axes and m.frame.axes.sizes:
            axes = tuple(_axis_note(m, size) for size in m.frame.axes.sizes.values())
            self._seen.setdefault((span, "ties"), {})[""] = ShapeNote(span, "ties", "", None, None, axes, None, False)

    def notes(self) -> list[ShapeNote]:
        """A place that was reached with several shapes lists them."""
        if self._root:
            self._naming.reserve_written(self._root.node)
        drafts = {key: draft for key, each in self._drafts.items() if (draft := merged(each)) is not None}
        spelt = self._naming.spell(drafts.values())
        found = []
        for key, seen in self._seen.items():
            first = next((note for note in seen.values() if note), None)
            if first is not None and len(seen) == 1:
                found.append(first._replace(dims=spelt[drafts[key]]) if key in drafts else first)
            elif first is not None and len(seen) <= _MAX_ALTERNATIVES:
                found.append(
                    first._replace(
                        text=" | ".join(dict.fromkeys(" | ".join(seen).split(" | ")))
                        if not any("(" in text for text in seen)
                        else " | ".join(seen),
                        dtype=None,
                        library=None,
                        axes=(),
                        dims=None,
                    )
                )
        return sorted(found, key=lambda note: (note.span, note.kind))

    def _learn(self, m: Machine, value: Value) -> None:
        from shapelsp.infer.annotations import hint_of  # whose expressions are noted here

        if isinstance(statement := m.frame.statements[-1], ast.AnnAssign):
            self._naming.learn(m, hint_of(m, statement.annotation, m.frame.namespace), value)


def name_span(source: Source, node: FunctionNode | ast.Lambda | ast.ClassDef) -> Span:
    span = source.span(node)
    line = source.lines[span.line - 1] if span.line <= len(source.lines) else ""
    found = re.compile(r"(?:def|class)\s+(\w+)|(lambda)").search(line, span.column - 1)
    start, end = found.span(found.lastindex or 0) if found else (span.column - 1, span.column)
    return Span(span.path, span.line, start + 1, span.line, end + 1)


def dim_string(m: Machine, shape: Shape, scope: AxisScope | None) -> str | None:
    """A dim string that jaxtyping would accept for this shape, in the running function's return annotation."""
    naming = Naming()
    if m.frame.returns and len(list(shaped_parts(m.frame.returns))) > 1:
        naming.reserve(m.frame.returns)
    draft = naming.draft(m, shape, scope)
    return None if draft is None else naming.spell([draft])[draft]


def _axis_note(m: Machine, axis: Axis) -> AxisNote:
    if isinstance(axis, Run):
        origin = axis.count.origin if axis.kind is not Kind.FREE else None
        return AxisNote(str(axis), origin.span if isinstance(origin, Place) else None, ())
    named, resolved = m.facts.named(axis), m.facts.resolve(axis)
    origin = named.origin if isinstance(named, Symbol) and named.kind in (Kind.DECLARED, Kind.GIVEN) else None
    aliases = (
        [] if isinstance(named, int) else [resolved, *(s for s in m.facts.aliases(resolved) if s.kind is not Kind.FREE)]
    )
    tied = tuple(text for text in dict.fromkeys(map(str, aliases)) if text not in (str(named), "_"))
    lost = any(symbol.name == "_" for symbol in symbols_of(named))
    return AxisNote("_" if lost else str(named), origin.span if isinstance(origin, Place) else None, tied)
