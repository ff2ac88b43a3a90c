"""Records the shapes of a function's expressions, for hovers, hints and `shapelsp shapes`."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.wording import describe, traits_in_words
from shapelsp.infer.outcome import AxisNote, NoteKind, ShapeNote
from shapelsp.infer.python import annotations as reader
from shapelsp.infer.python.naming import Draft, Naming, merged
from shapelsp.infer.python.unannotated import Guesses
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Array, Place, Value, leaves
from shapelsp.infer.values.declarations import Stretchable
from shapelsp.shapes.shape import Axis, Run
from shapelsp.shapes.sizes import Kind, Symbol, symbols_of
from shapelsp.syntax.spans import Span

_MAX_ALTERNATIVES = 3


class Recorder:
    def __init__(self) -> None:
        self._seen: dict[tuple[Span, NoteKind], dict[str, ShapeNote | None]] = {}
        self._drafts: dict[tuple[Span, NoteKind], list[Draft | None]] = {}
        self._naming = Naming()
        self._root: Place | None = None
        self._of_kernels: Recorder | None = None

    @property
    def of_kernels(self) -> Recorder:
        """Their sizes are named by the launch, so what is seen in them is shown but never written as an annotation."""
        self._of_kernels = self._of_kernels or Recorder()
        return self._of_kernels

    def note(self, m: Machine, span: Span, kind: NoteKind, value: Value, *, declared: bool = False) -> None:
        if not m.frame.local or m.ledger.silenced:
            return
        self._root = m.root
        value = m.narrow(value)
        if declared and kind == "variable":
            self._learn(m, value)
        text = describe(m, value)
        seen = self._seen.setdefault((span, kind), {})
        arrays = [each for each in leaves(value) if isinstance(each, Array)]
        if text is None or text == "Shaped[...]":
            seen["?"] = None
        elif arrays and text == describe(m, arrays[0]):  # its alternatives, if any, differ only in library
            self._drafts.setdefault((span, kind), []).extend(self._naming.draft(m, each.shape) for each in arrays)
            value, library = arrays[0], self._naming.library(m, arrays)
            library = None if library == "numpy" and m.state(Guesses).numpy_may_be_jax else library
            traits = traits_in_words(m, value) if len(arrays) == 1 else ()
            if (earlier := seen.get(text)) is None:
                axes = tuple(
                    _axis_note(m, axis)._replace(unless_one=axis in m.state(Stretchable))
                    for axis in m.facts.settle_shape(value.shape)
                )
                seen[text] = ShapeNote(span, kind, text, str(value.dtype), library, axes, None, declared, traits)
            else:
                shared = tuple(each for each in earlier.traits if each in traits)
                seen[text] = earlier._replace(library=library if earlier.library == library else None, traits=shared)
        else:
            self._drafts.setdefault((span, kind), []).append(None)
            seen.setdefault(text, ShapeNote(span, kind, text, None, None, (), None, declared))

    def note_no_array(self, m: Machine, span: Span) -> None:
        """For a place where another pass of a loop, or another call of an inner function, may have one."""
        if m.frame.local and not m.ledger.silenced:
            self._seen.setdefault((span, "expression"), {})["?"] = None

    def doubt(self, m: Machine, within: Span, *, sure: Span) -> None:
        """For code that also runs with values that are not followed."""
        if m.frame.local and not m.ledger.silenced:
            for (span, kind), seen in self._seen.items():
                if kind in ("expression", "variable") and within.contains(span.line, span.column):
                    if not sure.contains(span.line, span.column):
                        seen["?"] = None

    def note_layer(self, m: Machine, span: Span, inputs: list[Value], output: Value) -> None:
        given, result = [text for value in inputs if (text := describe(m, value))], describe(m, output)
        if m.frame.local and not m.ledger.silenced and given and result:
            text = f"{', '.join(given)} -> {result}"
            self._seen.setdefault((span, "layer"), {})[text] = ShapeNote(
                span, "layer", text, None, None, (), None, False
            )

    def note_ties(self, m: Machine, span: Span) -> None:
        """At the end of a path: what each axis name of the function has come to be tied to."""
        if m.frame.local and not m.ledger.silenced and m.frame.returns and m.frame.statements:
            returned = getattr(m.frame.statements[-1], "value", None)
            self._naming.learn(m, m.frame.returns, m.frame.values.get(returned) if returned else None)
        if m.frame.local and not m.ledger.silenced and m.frame.axes and m.frame.axes.sizes:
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
                        traits=(),
                    )
                )
        if self._of_kernels:
            inner = (note for note in self._of_kernels.notes() if note.kind not in ("ties", "return"))
            found += [note._replace(library=None, dims=None) for note in inner]
        return sorted(found, key=lambda note: (note.span, note.kind))

    def _learn(self, m: Machine, value: Value) -> None:
        if isinstance(statement := m.frame.statements[-1], ast.AnnAssign):
            self._naming.learn(m, reader.hint_of(m, statement.annotation, m.frame.namespace), value)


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
    is_free = any(symbol.kind in (Kind.FREE, Kind.VARYING) for symbol in symbols_of(named))
    return AxisNote("_" if lost else str(named), origin.span if isinstance(origin, Place) else None, tied, is_free)
