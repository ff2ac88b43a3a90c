"""The names that a piece of code uses. Comments, docstrings and layout leave no trace in them."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from shapelsp.syntax.bindings import bound_name

_LEAF_FIELDS = ("ctx", "op", "ops", "type_comment", "kind")


class Uses(NamedTuple):
    outer: list[tuple[str, ...]]  # each name from outside with the attributes that are read from it, sorted
    imports: dict[str, tuple[ast.Import | ast.ImportFrom, ast.alias]]  # those of the names that the code imports itself
    attributes: set[str]
    methods: set[str]  # the attributes that are called, other than on a name from outside
    strings: set[str]
    called: set[tuple[str, ...]]  # the chains of names and attributes that are called
    keywords: set[str | None]
    names_axes: bool = False  # it unpacks a `.shape`, or asserts something of one


def uses_of(nodes: Iterable[ast.AST], *, binds: bool) -> Uses:
    """With `binds` the code is a function, whose parameters and assignments hide the names outside."""
    chains: set[tuple[str, ...]] = set()
    called: set[tuple[str, ...]] = set()
    local: set[str] = set()
    uses = Uses([], {}, set(), set(), set(), called, set())
    pending: list[Any] = list(nodes)
    naming: list[ast.expr] = []
    for node in pending:  # every unannotated function comes through here, and `ast.walk` takes thrice as long
        kind = type(node)
        if kind is ast.Name:
            chains.add((node.id,))
            if type(node.ctx) is not ast.Load:
                local.add(node.id)
        elif kind is ast.Attribute:
            chains.add(_chain(node, pending))
        elif kind is ast.Call:
            if type(node.func) is ast.Attribute:
                called.add(_chain(node.func, pending))
            else:
                pending.append(node.func)
                if type(node.func) is ast.Name:
                    called.add((node.func.id,))
            pending += node.args
            for keyword in node.keywords:
                uses.keywords.add(keyword.arg)
                pending.append(keyword.value)
        elif kind is ast.Constant:
            if type(node.value) is str:
                uses.strings.add(node.value)
        elif kind is ast.Import or kind is ast.ImportFrom:
            uses.imports.update((bound_name(alias), (node, alias)) for alias in node.names)
        elif kind is list:
            pending += node
        elif isinstance(node, ast.AST) and not _is_docstring(node):
            if isinstance(node, ast.arg):
                local.add(node.arg)
            elif isinstance(node, ast.Assert) or (isinstance(node, ast.If) and type(node.body[0]) is ast.Raise):
                naming.append(node.test)
            elif isinstance(node, ast.Assign) and type(node.targets[0]) is ast.Tuple:
                naming.append(node.value)
            pending += [getattr(node, name, None) for name in node._fields if name not in _LEAF_FIELDS]
    hidden = {"", *local.difference(uses.imports)} if binds else {""}
    chains |= called
    uses.outer.extend(sorted(chain for chain in chains if chain[0] not in hidden))
    uses.attributes.update(name for chain in chains for name in chain[1:])
    uses.methods.update(chain[-1] for chain in called if chain[0] in hidden and len(chain) > 1)
    parts = (part for each in naming for part in ast.walk(each)) if "shape" in uses.attributes else ()
    return uses._replace(names_axes=any(getattr(part, "attr", None) == "shape" for part in parts))


def words_of(node: ast.AST) -> Iterator[str]:
    """Every name, attribute, keyword, imported name and string in it."""
    for part in () if _is_docstring(node) else ast.walk(node):
        match part:
            case ast.Name(word) | ast.Attribute(attr=word) | ast.keyword(str(word)) | ast.Constant(str(word)):
                yield word
            case ast.alias(dotted) | ast.ImportFrom(str(dotted)):
                yield from dotted.split(".")


def _chain(node: Any, pending: list[Any]) -> tuple[str, ...]:
    """It starts with "" if it is read from something other than a name, which is then left in `pending`."""
    names = []
    while type(node) is ast.Attribute:
        names.append(node.attr)
        node = node.value
    if type(node) is not ast.Name:
        pending.append(node)
    return (node.id if type(node) is ast.Name else "", *reversed(names))


def _is_docstring(node: ast.AST) -> bool:
    return type(node) is ast.Expr and type(node.value) is ast.Constant
