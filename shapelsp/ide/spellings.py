"""The strings that an annotation is made of, wherever they are written: in place, in an alias or in a constant.

It errs on the side of more, and so also covers the wrappers and generics that the interpreter does not read.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.ide.axis_names import axis_keys
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.bindings import bound_name
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.parse import parse_expression
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span

_Holder = ast.Module | ast.ClassDef | FunctionNode
_MAX_PARTS = 20  # of a dotted name, which imports that go round can make ever longer


class Site(NamedTuple):
    """Where names are looked up."""

    source: Source
    holders: tuple[_Holder, ...]  # outermost first

    def inside(self, holder: _Holder) -> "Site":
        return Site(self.source, (*self.holders, holder))


class Spelling(NamedTuple):
    literal: Span
    keys: set[str]
    via: str  # the name in the annotation that leads to it, if it is not written there


class SpellingGroup(NamedTuple):
    """Annotations in which one name means one axis."""

    name: str
    site: Site
    annotations: list[ast.expr]
    bases: list[ast.expr]  # of a class, whose fields it shares


def groups(source: Source) -> Iterator[SpellingGroup]:
    """Each function, the fields of each class, and each other statement at the top level."""
    pending = [Site(source, (source.tree,))]
    for site in pending:
        holder = site.holders[-1]
        statements = list(flattened(holder.body))
        pending += (site.inside(node) for node in statements if isinstance(node, FunctionNode | ast.ClassDef))
        if isinstance(holder, ast.Module):
            for node in statements:
                value = [node.value] if isinstance(node, ast.Assign | ast.AnnAssign) and node.value else []
                yield SpellingGroup(", ".join(bound_by(node)), site, [*_types_in(node), *value], [])
        else:
            yield _group(site, holder)


def bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Import(names) | ast.ImportFrom(_, names):
            return list(map(bound_name, names))
        case ast.Assign(targets):
            return [part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
        case ast.AnnAssign(ast.Name(name), _, ast.expr()) | ast.AugAssign(ast.Name(name)):
            return [name]
    return []


class Speller:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._tables: dict[_Holder, dict[str, list[ast.stmt]]] = {}

    def spellings(self, group: SpellingGroup) -> list[Spelling]:
        return list(self._of_group(group, "", set()))

    def _of_group(self, group: SpellingGroup, via: str, seen: set[ast.AST]) -> Iterator[Spelling]:
        for annotation in group.annotations:
            yield from self._strings(group.site, annotation, via, seen)
        for base in (_dotted(node.value if isinstance(node, ast.Subscript) else node) for node in group.bases):
            for site, node in self._definitions(group.site, base, set()):
                if isinstance(node, ast.ClassDef) and node not in seen:
                    seen.add(node)
                    yield from self._of_group(_group(site.inside(node), node), via or base, seen)

    def _strings(
        self, site: Site, node: ast.AST, via: str, seen: set[ast.AST], quoted: Span | None = None
    ) -> Iterator[Spelling]:
        if name := _dotted(node):
            for home, definition in self._definitions(site, name, set()):
                if definition not in seen:
                    seen.add(definition)
                    for where, value in _values(home, definition):
                        yield from self._strings(where, value, via or name, seen)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            literal, inner = quoted or site.source.span(node), parse_expression(node.value)
            if inner is None or not any(isinstance(part, ast.Subscript) for part in ast.walk(inner)):
                yield Spelling(literal, axis_keys(node.value), via)
            if inner is not None:  # it may be a type in quotes
                yield from self._strings(site, inner, via, seen, literal)
        else:
            for part in _type_parts(node):
                yield from self._strings(site, part, via, seen, quoted)

    def _definitions(self, site: Site, name: str, seen: set[tuple[_Holder, str]]) -> Iterator[tuple[Site, ast.stmt]]:
        """Every statement that may give a dotted name its value, through imports and class bodies."""
        first, dot, rest = name.partition(".")
        for depth, holder in enumerate(site.holders, 1):
            if (holder, name) in seen or name.count(".") > _MAX_PARTS:
                continue
            seen.add((holder, name))
            home, table = Site(site.source, site.holders[:depth]), self._table(holder)
            for node in (*table.get(first, ()), *table.get("*", ())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    for target in self._imported(site.source, node, first):
                        yield from self._in_modules(site.source, target + dot + rest, seen)
                elif isinstance(node, ast.ClassDef) and rest:
                    yield from self._definitions(home.inside(node), rest, seen)
                else:
                    yield home, node

    def _imported(self, source: Source, node: ast.Import | ast.ImportFrom, name: str) -> Iterator[str]:
        for alias in node.names:
            if bound_name(alias) in (name, "*"):
                if isinstance(node, ast.Import):
                    yield alias.name if alias.asname else name
                else:
                    module = self._workspace.absolute_name(source.path, node)
                    yield f"{module}.{name if alias.name == '*' else alias.name}"

    def _in_modules(
        self, importer: Source, name: str, seen: set[tuple[_Holder, str]]
    ) -> Iterator[tuple[Site, ast.stmt]]:
        parts = name.split(".")
        for count in range(1, len(parts)):
            path = self._workspace.resolve(".".join(parts[:count]), importer.path)
            if path and self._workspace.is_readable(path) and (source := self._workspace.source(path)):
                yield from self._definitions(Site(source, (source.tree,)), ".".join(parts[count:]), seen)

    def _table(self, holder: _Holder) -> dict[str, list[ast.stmt]]:
        if holder not in self._tables:
            table = self._tables[holder] = {}
            for node in flattened(holder.body):
                for name in bound_by(node):
                    table.setdefault(name, []).append(node)
        return self._tables[holder]


def _group(site: Site, holder: ast.ClassDef | FunctionNode) -> SpellingGroup:
    annotations = [annotation for node in flattened(holder.body) for annotation in _types_in(node)]
    if isinstance(holder, ast.ClassDef):
        return SpellingGroup(holder.name, site, annotations, holder.bases)
    signature = [holder.returns, *(node.annotation for node in ast.walk(holder.args) if isinstance(node, ast.arg))]
    return SpellingGroup(holder.name, site, [*filter(None, signature), *annotations], [])


def _values(site: Site, definition: ast.stmt) -> Iterator[tuple[Site, ast.expr]]:
    """What is assigned, or what a function that makes annotations returns."""
    if isinstance(definition, FunctionNode):
        returned = (node.value for node in flattened(definition.body) if isinstance(node, ast.Return))
        yield from ((site.inside(definition), value) for value in returned if value)
    elif isinstance(definition, ast.Assign | ast.AnnAssign | ast.AugAssign) and definition.value:
        yield site, definition.value


def _types_in(statement: ast.stmt) -> Iterator[ast.expr]:
    """Its annotation, and what it passes to `isinstance`."""
    if isinstance(statement, ast.AnnAssign):
        yield statement.annotation
    for child in ast.iter_child_nodes(statement):
        for node in ast.walk(child) if isinstance(child, ast.expr) else ():
            if isinstance(node, ast.Call) and _dotted(node.func) == "isinstance":
                yield from node.args[1:]


def _type_parts(node: ast.AST) -> list[ast.AST]:
    """The values of a `Literal` and the notes of an `Annotated` name no axis."""
    if isinstance(node, ast.Subscript):
        generic = _dotted(node.value).rpartition(".")[2]
        if generic == "Literal":
            return []
        if generic == "Annotated" and isinstance(node.slice, ast.Tuple):
            return [*node.slice.elts[:1]]
    return list(ast.iter_child_nodes(node))


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return (owner := _dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
