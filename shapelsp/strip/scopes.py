"""The scopes of one file: which statements bind each name, and where each node stands."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from shapelsp.syntax.bindings import bound_name
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.source import Source

Definition = FunctionNode | ast.ClassDef


@dataclass(eq=False)
class Scope:
    node: ast.AST
    outer: Scope | None
    # An alias of an import, a definition, a parameter or a name that is stored to.
    bindings: dict[str, list[ast.AST]] = field(default_factory=dict)
    foreign: set[str] = field(default_factory=set)  # declared `global` or `nonlocal`

    def owner(self, name: str) -> Scope | None:
        """The scope whose variable a name means here."""
        scope: Scope | None = self
        while scope and not (name in scope.bindings and (scope is self or not isinstance(scope.node, ast.ClassDef))):
            scope = scope.outer
        return scope

    def bind(self, name: str, node: ast.AST) -> None:
        scope = self
        if name in self.foreign and self.outer:
            scope = self.outer.owner(name) or self.outer
        scope.bindings.setdefault(name, []).append(node)


class File:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path
        self.top = Scope(source.tree, None)
        self.scopes: dict[ast.AST, Scope] = {source.tree: self.top}  # of every node, outer nodes first
        self.parents: dict[ast.AST, ast.AST] = {}
        self.stars: list[ast.ImportFrom] = []
        pending: list[ast.AST] = [source.tree]
        while pending:
            pending += reversed(self._enter(pending.pop()))

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node itself, then each that holds it."""
        yield node
        while node in self.parents:
            yield (node := self.parents[node])

    def qualified_name(self, node: Definition) -> str:
        return ".".join(reversed([each.name for each in self.ancestors(node) if isinstance(each, Definition)]))

    def assigned_value(self, binding: ast.AST) -> ast.expr | None:
        """The value, if the binding is the one target of an assignment."""
        match self.parents[binding]:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value) if target is binding:
                return value
        return None

    def is_fallback(self, binding: ast.AST) -> bool:
        """Whether it stands directly in an `except` block."""
        statement = next(each for each in self.ancestors(binding) if isinstance(each, ast.stmt))
        return isinstance(self.parents[statement], ast.ExceptHandler)

    def _enter(self, node: ast.AST) -> list[ast.AST]:
        scope = inner = self.scopes[node]
        own: set[ast.AST] = set()  # the children that belong to a new scope
        if isinstance(node, Definition | ast.Lambda):
            inner = Scope(node, scope)
            own = {node.body} if isinstance(node, ast.Lambda) else set(node.body)
            if not isinstance(node, ast.ClassDef):
                for parameter in ast.iter_child_nodes(node.args):
                    if isinstance(parameter, ast.arg):
                        inner.bind(parameter.arg, parameter)
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                scope.bind(name, node)
            case ast.Name(name, ast.Store() | ast.Del()) | ast.ExceptHandler(name=str(name)):
                scope.bind(name, node)
            case ast.ImportFrom(names=[ast.alias("*")]):
                self.stars.append(node)
            case ast.alias():
                scope.bind(bound_name(node), node)
            case ast.Global(names) | ast.Nonlocal(names):
                scope.foreign.update(names)
        children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr_context)]
        for child in children:
            self.parents[child] = node
            self.scopes[child] = inner if child in own else scope
        return children
