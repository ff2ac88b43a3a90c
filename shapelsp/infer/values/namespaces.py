"""The statements that bind each name of a module or a class body."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from shapelsp.infer import reading
from shapelsp.shapes.dtypes import JAXTYPING
from shapelsp.syntax.bindings import bound_name, changes, target_names
from shapelsp.syntax.entries import Entry, FunctionNode, entries, flattened
from shapelsp.syntax.source import Source

if TYPE_CHECKING:
    from shapelsp.infer.values import Class


class Binding(NamedTuple):
    statement: ast.stmt
    conditional: bool
    fallback: bool  # in an `except`, or the less telling side of `if TYPE_CHECKING`


class Namespace:
    def __init__(self, source: Source, body: list[ast.stmt], parent: Namespace | None = None) -> None:
        self.source = source
        self.body = body
        self.parent = parent
        self.is_installed: bool = parent is not None and parent.is_installed  # read only to follow known values
        self.cls: Class | None = None
        self.classes: dict[ast.ClassDef, Class] = {}

    @property
    def module(self) -> Namespace:
        return self if self.parent is None else self.parent.module

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        found: dict[str, list[Binding]] = {}
        for name, binding in _bindings(self.body, False, False):
            found.setdefault(name, []).append(binding)
        return found

    @cached_property
    def rebound(self) -> set[str]:
        """Names that a function declares `global`."""
        with reading.recording():  # a module's stamp covers what its functions change outside themselves
            return set() if self.parent else self.source.globals_rebound

    @cached_property
    def imports(self) -> set[str]:
        """Every part of the dotted names that the body imports, and `jaxtyping` if one is named as its dtypes are."""
        found: set[str] = set()
        for bindings in self.bindings.values():
            for statement, _, _ in bindings:
                if isinstance(statement, ast.Import | ast.ImportFrom):
                    for name in [getattr(statement, "module", None) or "", *(alias.name for alias in statement.names)]:
                        found.update(name.split("."))
        return found | {"jaxtyping"} if not found.isdisjoint(JAXTYPING) else found

    @cached_property
    def import_statements(self) -> list[ast.Import | ast.ImportFrom]:
        """Those that run when the module is loaded."""
        skipped = {
            inner
            for node in self.body
            if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
            for inner in flattened(node.body)
        }
        statements = flattened(self.body)
        return [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom) and node not in skipped]

    @cached_property
    def uses_jax(self) -> bool:
        return not self.imports.isdisjoint(("jax", "equinox", "flax"))

    @property
    def uses_jaxtyping(self) -> bool:
        return "jaxtyping" in self.imports

    @property
    def uses_layers(self) -> bool:
        return "nn" in self.imports

    @cached_property
    def mutated(self) -> set[str]:
        return {change.name for change in changes(self.body, nested=False)}

    @cached_property
    def entries(self) -> dict[ast.AST, Entry]:
        return {entry.node: entry for entry in entries(self.source.tree)}


def _bindings(body: list[ast.stmt], conditional: bool, fallback: bool) -> Iterator[tuple[str, Binding]]:
    for node in body:
        if isinstance(node, ast.If):
            guard = (
                ast.unparse(node.test).endswith("TYPE_CHECKING")
                if isinstance(node.test, ast.Name | ast.Attribute)
                else False
            )
            # What runs is the more telling side only where it, too, is written with dim strings.
            runtime_wins = guard and any(map(_holds_dim_string, node.orelse))
            yield from _bindings(node.body, conditional or not guard, fallback or runtime_wins)
            yield from _bindings(node.orelse, conditional or not guard, fallback or (guard and not runtime_wins))
        elif isinstance(node, ast.Try | ast.TryStar):
            yield from _bindings(node.body + node.orelse + node.finalbody, conditional, fallback)
            for handler in node.handlers:
                yield from _bindings(handler.body, True, True)
        elif isinstance(node, ast.With | ast.AsyncWith):
            yield from ((name, Binding(node, conditional, fallback)) for name in _names(node))
            yield from _bindings(node.body, conditional, fallback)
        elif isinstance(node, ast.For | ast.AsyncFor | ast.While | ast.Match):
            yield from ((name, Binding(node, True, fallback)) for each in flattened([node]) for name in _names(each))
        else:
            secondary = isinstance(node, FunctionNode) and any(map(_is_secondary, node.decorator_list))
            yield from ((name, Binding(node, conditional, fallback or secondary)) for name in _names(node))


def _names(node: ast.stmt) -> list[str]:
    if isinstance(node, FunctionNode | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [bound_name(alias) for alias in node.names]
    targets: list[ast.expr] = []
    if isinstance(node, ast.Assign):
        targets = node.targets
    elif isinstance(node, ast.AugAssign | ast.For | ast.AsyncFor) or (isinstance(node, ast.AnnAssign) and node.value):
        targets = [node.target]
    elif isinstance(node, ast.With | ast.AsyncWith):
        targets = [item.optional_vars for item in node.items if item.optional_vars]
    return [name for target in targets for name in target_names(target)]


def _is_secondary(decorator: ast.expr) -> bool:
    name = decorator.attr if isinstance(decorator, ast.Attribute) else getattr(decorator, "id", "")
    return name in ("overload", "setter", "deleter")


def _holds_dim_string(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign) and any(
        isinstance(part, ast.Tuple) and part.elts and isinstance(getattr(part.elts[-1], "value", None), str)
        for part in ast.walk(node)
    )
