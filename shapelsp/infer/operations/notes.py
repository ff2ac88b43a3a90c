"""Records the shapes of a function's expressions, for hovers, hints and `shapelsp shapes`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapelsp.infer.operations.wording import describe
from shapelsp.infer.outcome import AxisNote, NoteKind, ShapeNote
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Array, Place, Value
from shapelsp.shapes.shape import Axis, Run, Shape, runs_of
from shapelsp.shapes.sizes import Kind, Symbol, symbols_of
from shapelsp.syntax.spans import Span

if TYPE_CHECKING:
    from shapelsp.infer.python.axes import AxisScope

_MAX_ALTERNATIVES = 3


class Recorder:
    def __init__(self) -> None:
        self._seen: dict[tuple[Span, NoteKind], dict[str, ShapeNote | None]] = {}

    def note(self, m: Machine, span: Span, kind: NoteKind, value: Value, *, declared: bool = False) -> None:
        if not m.frame.local or m.ledger.silenced:
            return
        value = m.narrow(value)
        text = describe(m, value)
        seen = self._seen.setdefault((span, kind), {})
        if text is None or text == "Shaped[...]":
            seen["?"] = None
        elif text not in seen:
            seen[text] = ShapeNote(span, kind, text, None, None, (), None, declared)
            if isinstance(value, Array):
                shape = m.facts.settle_shape(value.shape)
                scope = next((frame.axes for frame in reversed(m.frames) if frame.axes), None)
                axes = tuple(_axis_note(m, axis) for axis in shape)
                library = None if value.library == "other" else value.library
                dims = dim_string(m, shape, scope)
                seen[text] = ShapeNote(span, kind, text, str(value.dtype), library, axes, dims, declared)

    def note_layer(self, m: Machine, span: Span, inputs: list[Value], output: Value) -> None:
        given, result = [text for value in inputs if (text := describe(m, value))], describe(m, output)
        if m.frame.local and not m.ledger.silenced and given and result:
            text = f"{', '.join(given)} -> {result}"
            self._seen.setdefault((span, "layer"), {})[text] = ShapeNote(
                span, "layer", text, None, None, (), None, False
            )

    def note_ties(self, m: Machine, span: Span) -> None:
        """At the end of a path: what each axis name of the function has come to be tied to."""
        if m.frame.local and not m.ledger.silenced and m.frame.axes and m.frame.axes.sizes:
            axes = tuple(_axis_note(m, size) for size in m.frame.axes.sizes.values())
            self._seen.setdefault((span, "ties"), {})[""] = ShapeNote(span, "ties", "", None, None, axes, None, False)

    def notes(self) -> list[ShapeNote]:
        """A place that was reached with several shapes lists them."""
        found = []
        for seen in self._seen.values():
            first = next((note for note in seen.values() if note), None)
            if first is not None and len(seen) == 1:
                found.append(first)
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


def dim_string(m: Machine, shape: Shape, scope: AxisScope | None) -> str | None:
    """A dim string that jaxtyping would accept for this shape, in a function with these axis names."""
    shape = m.facts.settle_shape(shape)
    if len(runs_of(shape)) > 1:
        return None
    bound = {size: name for name, size in scope.sizes.items()} if scope else {}
    runs = {run: name for name, run in scope.runs.items()} if scope else {}
    new: dict[str, Axis] = {}
    parts = []
    for axis in shape:
        if isinstance(axis, Run):
            parts.append(f"*{runs[(axis,)]}" if (axis,) in runs else "...")
            continue
        size = m.facts.named(axis)
        name = str(size).rpartition(".")[2]
        if all(symbol in bound and bound[symbol] == symbol.name for symbol in symbols_of(size)):
            parts.append(str(size))
        elif (
            isinstance(size, Symbol)
            and name.isidentifier()
            and name not in bound.values()
            and new.setdefault(name, size) is size
        ):
            parts.append(name)
        else:
            parts.append("_")
    return " ".join(parts)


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
