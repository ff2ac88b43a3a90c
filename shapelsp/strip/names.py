"""What a name may mean, through the imports and assignments of the project. Every binding counts, in any branch."""

import ast
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.project.workspace import Workspace
from shapelsp.strip.scopes import File
from shapelsp.syntax.parse import parse_expression

CHECKER_LIBRARIES = ("jaxtyping", "beartype", "typeguard")


class Module(NamedTuple):
    """One of the project's own."""

    path: str


class Written(NamedTuple):
    """An expression, a definition or a binding at which following stops."""

    file: File
    node: ast.AST


Meaning = str | Module | Written  # a string is the dotted name of something outside the project


class Names:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.providers: defaultdict[tuple[str, str], set[str]] = defaultdict(
            set
        )  # of a file's name: where it came from
        self._files: dict[str, File | None] = {}
        self._bound: dict[ast.AST, list[Meaning]] = {}
        self._searching: set[tuple[str, str]] = set()

    def file(self, path: str) -> File | None:
        if path not in self._files:
            source = None if os.path.isdir(path) else self.workspace.source(path)
            self._files[path] = File(source) if source else None
        return self._files[path]

    def meanings(self, file: File, node: ast.AST, at: ast.AST | None = None) -> list[Meaning]:
        """`at` is a node of the file that stands in for one that was parsed from a string."""
        match node:
            case ast.Name(name):
                if scope := file.scopes[at or node].owner(name):
                    return self.of_bindings(file, scope.bindings[name])
                return self._starred(file, name) or [f"builtins.{name}"]
            case ast.Attribute(value, name):
                return [each for base in self.meanings(file, value, at) for each in self._member(file, base, name)]
            case ast.IfExp(_, one, other):
                return self.meanings(file, one, at) + self.meanings(file, other, at)
        return [Written(file, node)]

    def external(self, file: File, node: ast.AST) -> str:
        """The dotted name that the node surely has outside the project, or nothing."""
        meanings = set(self.meanings(file, node))
        only = meanings.pop() if len(meanings) == 1 else None
        return only if isinstance(only, str) else ""

    def mentioned(self, file: File, annotation: ast.expr) -> set[str]:
        """The outside names in an annotation, with those in the aliases that it uses."""
        found: set[str] = set()
        pending: list[tuple[File, ast.AST, ast.AST | None]] = [(file, annotation, None)]
        if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
            pending = [(file, quoted, annotation)] if (quoted := parse_expression(annotation.value)) else []
        seen: set[ast.AST] = set()
        for holder, node, at in pending:
            if not isinstance(node, ast.Name | ast.Attribute):
                pending += [(holder, child, at) for child in ast.iter_child_nodes(node)]
                continue
            for meaning in self.meanings(holder, node, at):
                if isinstance(meaning, str):
                    found.add(meaning)
                elif isinstance(meaning, Written) and isinstance(meaning.node, ast.expr) and meaning.node not in seen:
                    seen.add(meaning.node)
                    pending.append((meaning.file, meaning.node, None if meaning.node in meaning.file.scopes else at))
        return found

    def of_bindings(self, file: File, bindings: list[ast.AST]) -> list[Meaning]:
        """What stands in for a failed import is passed over."""
        if any(isinstance(each, ast.alias) and not file.is_fallback(each) for each in bindings):
            bindings = [each for each in bindings if not file.is_fallback(each)]
        for binding in bindings:
            if binding not in self._bound:
                self._bound[binding] = [Written(file, binding)]  # what it means to itself, in a cycle
                self._bound[binding] = list(dict.fromkeys(self._of_binding(file, binding)))
        return [meaning for binding in bindings for meaning in self._bound[binding]]

    def origin(self, file: File, statement: ast.ImportFrom) -> Meaning:
        return self._module(file, self.workspace.absolute_name(file.path, statement) or "?")

    def _of_binding(self, file: File, binding: ast.AST) -> Iterator[Meaning]:
        statement = file.parents[binding]
        if isinstance(binding, ast.alias) and isinstance(statement, ast.ImportFrom):
            yield from self._member(file, self.origin(file, statement), binding.name)
        elif isinstance(binding, ast.alias):
            yield self._module(file, binding.name if binding.asname else binding.name.partition(".")[0])
        elif value := file.assigned_value(binding):
            yield from self.meanings(file, value)
        else:
            yield Written(file, binding)

    def _module(self, importer: File, name: str) -> Meaning:
        path = None if name.partition(".")[0] in CHECKER_LIBRARIES else self.workspace.resolve(name, importer.path)
        return Module(path) if path and self.workspace.is_first_party(path) else name

    def _member(self, asker: File, base: Meaning, name: str) -> list[Meaning]:
        if isinstance(base, str):
            return [f"{base}.{name}"]
        if isinstance(base, Written):
            return ["?"]
        self.providers[asker.path, name].add(base.path)
        submodule = self.workspace.submodule(base.path, name)
        file = self.file(base.path)
        if file and name in file.top.bindings and not (submodule and file is asker):
            return self.of_bindings(file, file.top.bindings[name])
        return [Module(submodule)] if submodule else (file and self._starred(file, name)) or ["?"]

    def _starred(self, file: File, name: str) -> list[Meaning]:
        if not file.stars or (file.path, name) in self._searching:
            return []
        self._searching.add((file.path, name))
        try:
            for origin in (self.origin(file, star) for star in reversed(file.stars)):
                if isinstance(origin, Module) and (found := self._member(file, origin, name)) != ["?"]:
                    return found
                if isinstance(origin, str) and f"{origin}.{name}" in _STARRED:
                    return [f"{origin}.{name}"]
            return []
        finally:
            self._searching.remove((file.path, name))


_STARRED = {"jaxtyping.jaxtyped", "jaxtyping.install_import_hook", "beartype.beartype", "typeguard.typechecked"}
