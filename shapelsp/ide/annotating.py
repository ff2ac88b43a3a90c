"""The edits that write an inferred shape down as an annotation."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.ide.reassignments import other_stores, reads_itself, resized, widened
from shapelsp.ide.views import FileView, ShapeHint
from shapelsp.infer.outcome import ARRAY_LIKE, ShapeNote
from shapelsp.syntax.bindings import bound_name
from shapelsp.syntax.entries import FunctionNode, first_line, flattened
from shapelsp.syntax.import_edits import add_import, import_origin
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span

# The names of each library's array class. The first is imported if the file has none of them.
_ARRAY_CLASSES = {
    "torch": ("torch.Tensor",),
    "jax": ("jax.Array", "jaxtyping.Array", "jax.numpy.ndarray"),
    "numpy": ("numpy.ndarray",),
    ARRAY_LIKE: ("jaxtyping.ArrayLike", "jax.typing.ArrayLike"),
}


class Annotation(NamedTuple):
    edits: list[Edit]  # the annotation, then the imports that it needs
    refusal: str = ""  # why there are none


class _Refused(Exception):
    pass


class Annotator:
    def __init__(self, view: FileView) -> None:
        self._view = view
        self._bindings = list(_bindings(view.source)) if view.source else []

    def annotation(self, hint: ShapeHint, *, imports_nearby: bool = False) -> Annotation:
        """`imports_nearby` puts them just above the top-level statement, and not among the others."""
        source, node = self._view.source, hint.ancestry[-1]
        if source is None or hint.note.span.line in self._view.doubtful:
            return Annotation([], "a syntax error has to be mended first")
        try:
            notes = self._returned(source, node, hint.note) if isinstance(node, FunctionNode) else []
            writer = _Writer(visible := self._visible(hint))
            if any(_is_nnx_parameter(value, visible) for value in _values(hint.ancestry)):
                raise _Refused("it may be an `nnx.Param`, which jaxtyping does not take for an array")
            texts = [writer.annotation(note) for note in notes or [self._held(source, hint)]]
        except _Refused as refusal:
            return Annotation([], str(refusal))
        text = f"tuple[{', '.join(texts)}]" if notes else texts[0]
        edit = Edit(hint.place, f" -> {text}" if isinstance(node, FunctionNode) else f": {text}")
        wanted = sorted(writer.imports, key=str)
        imports = [edit for each in wanted for edit in add_import(source, *each)]
        top = hint.ancestry[1]
        if isinstance(top, ast.stmt) and (imports_nearby or any(each.span.line >= top.lineno for each in imports)):
            imports = [_import_above(source, top, *each) for each in wanted]
        return Annotation([edit, *imports])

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
            raise _Refused("Python takes no annotation here")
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
                raise _Refused(f"`{ast.unparse(node)}` is also assigned something else")
        return note

    def _visible(self, hint: ShapeHint) -> dict[str, str | None]:
        """The names as the annotation sees them when it is evaluated."""
        visible: dict[str, str | None] = {}
        for line, name, target in self._bindings:
            visible[name] = "" if target and line > hint.place.line and name not in visible else target
        for scope in hint.ancestry[1:-1]:
            if isinstance(scope, FunctionNode) or scope is _enclosing(hint.ancestry[:-1]):
                visible.update(dict.fromkeys(_locals(scope)))
        return visible


class _Writer:
    """Spells annotations as the file would, and collects the imports that they need."""

    def __init__(self, visible: dict[str, str | None]) -> None:
        self._visible = visible
        self.imports: set[tuple[str, str | None]] = set()

    def annotation(self, note: ShapeNote) -> str:
        if note.dims is None:
            raise _Refused("it is not known to be one array of one shape")
        if note.library not in _ARRAY_CLASSES:
            raise _Refused("the class of the array is not known")
        dtype, array = self._spell(f"jaxtyping.{note.dtype}"), self._spell(*_ARRAY_CLASSES[note.library])
        if note.library == "numpy" and all(word[0] in "*." for word in note.dims.split()):
            array += f" | {self._spell('numpy.generic')}"  # with no axes left, NumPy gives a scalar
        dims = "_" if note.dims == "0" else note.dims  # which `invalid-annotation` takes for a slip
        return f'{dtype}[{array}, "{dims}"]'

    def _spell(self, *names: str) -> str:
        """The file's shortest way to write one of these, or a new one that hides none of its names."""
        spellings = [
            local + name.removeprefix(target)
            for name in names
            for local, target in self._visible.items()
            if target and f"{name}.".startswith(f"{target}.")
        ]
        if spellings:
            return min(spellings, key=len)
        module, _, last = names[0].rpartition(".")
        if self._visible.get(last, "") == "":
            self.imports.add((module, last))
            return last
        if self._visible.get(module, "") == "":
            self.imports.add((module, None))
            return names[0]
        raise _Refused(f"`{last}` and `{module}` both name something else here")


def _values(ancestry: tuple[ast.AST, ...]) -> Iterator[ast.expr]:
    """What is assigned or returned, item by item."""
    statements = flattened(ancestry[-1].body) if isinstance(ancestry[-1], FunctionNode) else ancestry[-2:-1]
    kind = ast.Return if isinstance(ancestry[-1], FunctionNode) else ast.Assign
    for statement in statements:
        if isinstance(statement, kind) and statement.value:
            yield from statement.value.elts if isinstance(statement.value, ast.Tuple) else [statement.value]


def _is_nnx_parameter(value: ast.expr, visible: dict[str, str | None]) -> bool:
    """The interpreter lets its array stand for it. In a file that uses NNX, any attribute of an object may be one."""
    if isinstance(value, ast.Call):
        first, dot, rest = ast.unparse(value.func).partition(".")
        name = f"{visible.get(first)}{dot}{rest}"
        return name.startswith("flax.nnx.") and name.endswith("Param")
    uses_nnx = any(target and f"{target}.".startswith("flax.nnx.") for target in visible.values())
    return uses_nnx and isinstance(value, ast.Attribute) and value.attr not in ("value", "T", "mT", "real", "imag")


def _is_ranked(note: ShapeNote) -> bool:
    return note.dims is not None and "..." not in note.dims


def _import_above(source: Source, statement: ast.stmt, module: str, name: str | None) -> Edit:
    line = first_line(statement)
    text = source.lines[line - 1]
    indent = text[: len(text) - len(text.lstrip())]  # a cell may be indented as a whole
    written = f"from {module} import {name}" if name else f"import {module}"
    return Edit(Span(source.path, line, 1, line, 1), f"{indent}{written}\n")


def _enclosing(ancestry: tuple[ast.AST, ...]) -> FunctionNode | ast.ClassDef | ast.Module:
    return next(node for node in reversed(ancestry) if isinstance(node, FunctionNode | ast.ClassDef | ast.Module))


def _locals(scope: ast.AST) -> Iterator[str]:
    """Not those that it imports, which are commonly what the module means by them too."""
    if isinstance(scope, FunctionNode):
        yield from (node.arg for node in ast.walk(scope.args) if isinstance(node, ast.arg))
    for statement in flattened(getattr(scope, "body", [])):
        if isinstance(statement, FunctionNode | ast.ClassDef):
            yield statement.name
        for child in (child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)):
            yield from (n.id for n in ast.walk(child) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


def _bindings(source: Source) -> Iterator[tuple[int, str, str | None]]:
    """The line, each module-level name, and what it imports; "" for ours that may not have run; else None."""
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
                    yield 0 if postponed else node.lineno, local, target
                else:
                    is_ours = target.partition(".")[0] in ("jaxtyping", *_ARRAY_CLASSES) and not alias.asname
                    yield node.lineno, local, "" if is_ours else None
        elif isinstance(node, FunctionNode | ast.ClassDef):
            yield node.lineno, node.name, None
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target_node in node.targets if isinstance(node, ast.Assign) else [node.target]:
                parts = (part for part in ast.walk(target_node) if isinstance(part, ast.Name))
                yield from ((node.lineno, part.id, None) for part in parts if isinstance(part.ctx, ast.Store))


def _takes_annotation(ancestry: tuple[ast.AST, ...]) -> bool:
    statement, target = ancestry[-2:]
    if not isinstance(statement, ast.Assign) or statement.targets != [target]:
        return False
    scope = _enclosing(ancestry)
    if isinstance(scope, ast.ClassDef):  # there it would make a field of a dataclass
        return False
    declarations = (node for node in flattened(scope.body) if isinstance(node, ast.Global | ast.Nonlocal))
    return not any(getattr(target, "id", None) in node.names for node in declarations)
