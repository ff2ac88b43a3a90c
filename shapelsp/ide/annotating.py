"""The edits that write an inferred shape down as an annotation."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.annotate.writing import Names, Refused, Writer, import_edits
from shapelsp.ide.reassignments import other_stores, reads_itself, resized, widened
from shapelsp.ide.views import FileView, ShapeHint
from shapelsp.infer.outcome import ShapeNote
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit


class Annotation(NamedTuple):
    edits: list[Edit]  # the annotation, then the imports that it needs
    refusal: str = ""  # why there are none


class Annotator:
    def __init__(self, view: FileView) -> None:
        self._view = view
        self._names = Names(view.source) if view.source else None

    def annotation(self, hint: ShapeHint, *, imports_nearby: bool = False) -> Annotation:
        """`imports_nearby` puts them just above the top-level statement, and not among the others."""
        source, node = self._view.source, hint.ancestry[-1]
        if source is None or self._names is None or hint.note.span.line in self._view.doubtful:
            return Annotation([], "a syntax error has to be mended first")
        try:
            notes = self._returned(source, node, hint.note) if isinstance(node, FunctionNode) else []
            writer = Writer(self._names.visible(hint.place.line, hint.ancestry))
            if any(map(writer.is_nnx_parameter, _values(hint.ancestry))):
                raise Refused("it may be an `nnx.Param`, which jaxtyping does not take for an array")
            texts = [_written(writer, note) for note in notes or [self._held(source, hint)]]
        except Refused as refusal:
            return Annotation([], str(refusal))
        text = f"tuple[{', '.join(texts)}]" if notes else texts[0]
        edit = Edit(hint.place, f" -> {text}" if isinstance(node, FunctionNode) else f": {text}")
        return Annotation([edit, *import_edits(source, writer.imports, hint.ancestry[1], nearby=imports_nearby)])

    def _returned(self, source: Source, function: FunctionNode, note: ShapeNote) -> list[ShapeNote]:
        """The items of a function's one `return a, b`; none if it returns anything else."""
        returns = [node.value for node in flattened(function.body) if isinstance(node, ast.Return)]
        if note.dims is not None or len(returns) != 1 or not isinstance(returns[0], ast.Tuple):
            return []
        if not isinstance(function.body[-1], ast.Return):
            return []
        notes = [each for item in returns[0].elts if (each := self._view.note(source.span(item), "expression"))]
        return notes if len(notes) == len(returns[0].elts) else []

    def _held(self, source: Source, hint: ShapeHint) -> ShapeNote:
        """A shape that fits all that is returned, or all that the variable is given from here on."""
        note, node = hint.note, hint.ancestry[-1]
        if isinstance(node, FunctionNode):
            return note
        if not _takes_annotation(hint.ancestry):
            raise Refused("Python takes no annotation here")
        if note.dims is None:
            return note
        if isinstance(node, ast.Attribute):  # nobody keeps an array that stays empty
            note = note._replace(dims=" ".join("_" if word == "0" else word for word in note.dims.split()))
        for store in other_stores(hint.ancestry):
            other = self._view.note(source.span(store.target), "variable") if store.target else None
            if isinstance(node, ast.Attribute) and reads_itself(store) and not (other and _is_ranked(other)):
                note = resized(note)
            elif other and other.dims is not None and other.library == note.library:
                note = widened(note, other, store.is_local)
            else:
                raise Refused(f"`{ast.unparse(node)}` is also assigned something else")
        return note


def _written(writer: Writer, note: ShapeNote) -> str:
    if note.dims is None:
        raise Refused("it is not known to be one array of one shape")
    return writer.annotation(note.library, str(note.dtype), note.dims)


def _values(ancestry: tuple[ast.AST, ...]) -> Iterator[ast.expr]:
    """What is assigned or returned, item by item."""
    statements = flattened(ancestry[-1].body) if isinstance(ancestry[-1], FunctionNode) else ancestry[-2:-1]
    kind = ast.Return if isinstance(ancestry[-1], FunctionNode) else ast.Assign
    for statement in statements:
        if isinstance(statement, kind) and statement.value:
            yield from statement.value.elts if isinstance(statement.value, ast.Tuple) else [statement.value]


def _is_ranked(note: ShapeNote) -> bool:
    return note.dims is not None and "..." not in note.dims


def _enclosing(ancestry: tuple[ast.AST, ...]) -> FunctionNode | ast.ClassDef | ast.Module:
    return next(node for node in reversed(ancestry) if isinstance(node, FunctionNode | ast.ClassDef | ast.Module))


def _takes_annotation(ancestry: tuple[ast.AST, ...]) -> bool:
    statement, target = ancestry[-2:]
    if not isinstance(statement, ast.Assign) or statement.targets != [target]:
        return False
    scope = _enclosing(ancestry)
    if isinstance(scope, ast.ClassDef):  # there it would make a field of a dataclass
        return False
    declarations = (node for node in flattened(scope.body) if isinstance(node, ast.Global | ast.Nonlocal))
    return not any(getattr(target, "id", None) in node.names for node in declarations)
