"""The edits that write an inferred shape down as an annotation."""

import ast
from collections.abc import Iterator

from shapelsp.analysis.views import Hint, View
from shapelsp.infer.outcome import ShapeNote
from shapelsp.syntax.bindings import bound_name
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.import_edits import add_import, import_origin
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit

# The names of each library's array class. The first is imported if the file has none of them.
_ARRAY_CLASSES = {
    "torch": ("torch.Tensor",),
    "jax": ("jax.Array", "jaxtyping.Array", "jax.numpy.ndarray"),
    "numpy": ("numpy.ndarray",),
}


class Annotator:
    def __init__(self, view: View) -> None:
        self._view = view
        self._bound = dict(_bindings(view.source)) if view.source else {}

    def edits(self, hint: Hint) -> list[Edit]:
        """The annotation, then the imports that it needs. Nothing if Python or jaxtyping has no way to write it."""
        source, node = self._view.source, hint.ancestry[-1]
        if source is None or not (isinstance(node, FunctionNode) or _takes_annotation(hint.ancestry)):
            return []
        imports: dict[tuple[str, str | None], None] = {}
        parts = self._returned_tuple(source, node) if isinstance(node, FunctionNode) and hint.note.dims is None else []
        texts = [self._annotation(note, imports) for note in parts or [hint.note]]
        if not all(texts):
            return []
        text = f"tuple[{', '.join(map(str, texts))}]" if parts else texts[0]
        edit = Edit(hint.place, f" -> {text}" if isinstance(node, FunctionNode) else f": {text}")
        return [edit, *(edit for wanted in sorted(imports, key=str) for edit in add_import(source, *wanted))]

    def _returned_tuple(self, source: Source, function: FunctionNode) -> list[ShapeNote]:
        """The items of a function's one `return a, b`, if all are known."""
        returns = [node.value for node in flattened(function.body) if isinstance(node, ast.Return)]
        if len(returns) != 1 or not isinstance(returns[0], ast.Tuple):
            return []
        if not isinstance(function.body[-1], ast.Return):
            return []
        notes = [note for item in returns[0].elts if (note := self._view.note(source.span(item), "expression"))]
        return notes if len(notes) == len(returns[0].elts) else []

    def _annotation(self, note: ShapeNote, imports: dict[tuple[str, str | None], None]) -> str | None:
        if note.dims is None or note.library not in _ARRAY_CLASSES:
            return None
        dtype = self._spell((f"jaxtyping.{note.dtype}",), imports)
        array = self._spell(_ARRAY_CLASSES[note.library], imports)
        return f'{dtype}[{array}, "{note.dims}"]' if dtype and array else None

    def _spell(self, names: tuple[str, ...], imports: dict[tuple[str, str | None], None]) -> str | None:
        """The file's shortest way to write one of these, or a new one that hides none of its names."""
        spellings = [
            local + name.removeprefix(target)
            for name in names
            for local, target in self._bound.items()
            if target and f"{name}.".startswith(f"{target}.")
        ]
        if spellings:
            return min(spellings, key=len)
        module, _, last = names[0].rpartition(".")
        if self._bound.get(last, "") == "":
            imports[module, last] = None
            return last
        if self._bound.get(module, "") == "":
            imports[module, None] = None
            return names[0]
        return None


def _bindings(source: Source) -> Iterator[tuple[str, str | None]]:
    """Each module-level name with what it imports; "" for an import of ours that may not have run; else None."""
    definitions = (node for node in source.tree.body if isinstance(node, FunctionNode | ast.ClassDef))
    first_definition = next((node.lineno for node in definitions), len(source.lines) + 1)
    postponed = False
    for node in flattened(source.tree.body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{import_origin(node)}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                local = bound_name(alias)
                target = prefix + (alias.name if alias.asname else local)
                postponed |= target == "__future__.annotations"
                if postponed or (node.col_offset == 0 and node.lineno < first_definition):
                    yield local, target
                else:
                    is_ours = target.partition(".")[0] in ("jaxtyping", *_ARRAY_CLASSES) and not alias.asname
                    yield local, "" if is_ours else None
        elif isinstance(node, FunctionNode | ast.ClassDef):
            yield node.name, None
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target_node in node.targets if isinstance(node, ast.Assign) else [node.target]:
                parts = (part for part in ast.walk(target_node) if isinstance(part, ast.Name))
                yield from ((part.id, None) for part in parts if isinstance(part.ctx, ast.Store))


def _takes_annotation(ancestry: tuple[ast.AST, ...]) -> bool:
    *outer, statement, target = ancestry
    if not isinstance(statement, ast.Assign) or statement.targets != [target]:
        return False
    scope = next(node for node in reversed(outer) if isinstance(node, FunctionNode | ast.ClassDef | ast.Module))
    if isinstance(scope, ast.ClassDef):  # there it would make a field of a dataclass
        return False
    declarations = (node for node in flattened(scope.body) if isinstance(node, ast.Global | ast.Nonlocal))
    return not any(getattr(target, "id", None) in node.names for node in declarations)
