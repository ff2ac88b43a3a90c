"""Spells an annotation with the names that a file has, and adds the imports that it lacks."""

import ast
from collections.abc import Iterator, Sequence

from shapelsp.infer.outcome import ARRAY_LIKE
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


class Refused(Exception):
    """No annotation can be written. The message says why."""


class Names:
    def __init__(self, source: Source) -> None:
        self._bindings = list(_bindings(source))

    def visible(self, line: int, ancestry: Sequence[ast.AST]) -> dict[str, str | None]:
        """As an annotation of the last of these nodes sees them when it is evaluated."""
        visible: dict[str, str | None] = {}
        for bound_at, name, target in self._bindings:
            visible[name] = "" if target and bound_at > line and name not in visible else target
        scopes = [node for node in ancestry[1:-1] if isinstance(node, FunctionNode | ast.ClassDef)]
        for scope in scopes:
            if isinstance(scope, FunctionNode) or scope is scopes[-1]:
                visible.update(dict.fromkeys(_locals(scope)))
        return visible


class Writer:
    """Spells annotations as the file would, and collects the imports that they need."""

    def __init__(self, visible: dict[str, str | None]) -> None:
        self._visible = visible
        self.imports: set[tuple[str, str | None]] = set()

    def annotation(self, library: str | None, dtype: str, dims: str) -> str:
        if library is None or library not in _ARRAY_CLASSES:
            raise Refused("the class of the array is not known")
        dtype, array = self.spell(f"jaxtyping.{dtype}"), self.spell(*_ARRAY_CLASSES[library])
        if library == "numpy" and all(word[0] in "*." for word in dims.split()):
            array += f" | {self.spell('numpy.generic')}"  # with no axes left, NumPy gives a scalar
        dims = "_" if dims == "0" else dims  # which `invalid-annotation` takes for a slip
        return f'{dtype}[{array}, "{dims}"]'

    def spell(self, *names: str) -> str:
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
        raise Refused(f"`{last}` and `{module}` both name something else here")

    def array_library(self, node: ast.expr) -> str | None:
        """If this names an array class."""
        first, dot, rest = ast.unparse(node).partition(".")
        name = f"{self._visible.get(first)}{dot}{rest}"
        return next((library for library, names in _ARRAY_CLASSES.items() if name in names), None)

    def is_nnx_parameter(self, value: ast.expr) -> bool:
        """The interpreter lets its array stand for it. In a file that uses NNX, any attribute may be one."""
        if isinstance(value, ast.Call):
            first, dot, rest = ast.unparse(value.func).partition(".")
            name = f"{self._visible.get(first)}{dot}{rest}"
            return name.startswith("flax.nnx.") and name.endswith("Param")
        uses_nnx = any(target and f"{target}.".startswith("flax.nnx.") for target in self._visible.values())
        return uses_nnx and isinstance(value, ast.Attribute) and value.attr not in ("value", "T", "mT", "real", "imag")


def import_edits(source: Source, imports: set[tuple[str, str | None]], top: ast.AST, *, nearby: bool) -> list[Edit]:
    """For the top-level statement that first needs them. `nearby` puts them just above it, and not among the others."""
    wanted = sorted(imports, key=str)
    edits = [edit for each in wanted for edit in add_import(source, *each)]
    if isinstance(top, ast.stmt) and (nearby or any(each.span.line >= top.lineno for each in edits)):
        edits = [_import_above(source, top, *each) for each in wanted]
    return _joined(edits)


def _joined(edits: list[Edit]) -> list[Edit]:
    """New statements that import from one module become one."""
    joined: list[Edit] = []
    for edit in edits:
        head, found, name = edit.text.strip().partition(" import ")
        if found and joined and joined[-1].span == edit.span and joined[-1].text.strip().startswith(head + found):
            text = joined[-1].text
            joined[-1] = Edit(edit.span, f"{text.rstrip()}, {name}{text[len(text.rstrip()) :]}")
        else:
            joined.append(edit)
    return joined


def _import_above(source: Source, statement: ast.stmt, module: str, name: str | None) -> Edit:
    line = first_line(statement)
    text = source.lines[line - 1]
    indent = text[: len(text) - len(text.lstrip())]  # a cell may be indented as a whole
    written = f"from {module} import {name}" if name else f"import {module}"
    return Edit(Span(source.path, line, 1, line, 1), f"{indent}{written}\n")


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
