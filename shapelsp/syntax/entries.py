"""The parts of a module that are analysed one at a time."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


class Entry(NamedTuple):
    """A module's body, or a function or method that is not inside another function."""

    key: str  # unique in the module and stable under edits elsewhere; "" for the module's body
    node: FunctionNode | ast.Module
    classes: tuple[ast.ClassDef, ...]  # outermost first


def entries(tree: ast.Module) -> list[Entry]:
    found = [Entry("", tree, ())]
    seen: Counter[str] = Counter()

    def collect(body: list[ast.stmt], classes: tuple[ast.ClassDef, ...]) -> None:
        for node in flattened(body):
            if isinstance(node, FunctionNode):
                name = ".".join([*(owner.name for owner in classes), node.name])
                seen[name] += 1
                found.append(Entry(name if seen[name] == 1 else f"{name}#{seen[name]}", node, classes))
            elif isinstance(node, ast.ClassDef):
                collect(node.body, (*classes, node))

    collect(tree.body, ())
    return found


def flattened(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Every statement of one scope, in source order, those inside `if`, `try`, `with` and loops included."""
    for node in body:
        yield node
        if isinstance(node, ast.If | ast.For | ast.AsyncFor | ast.While):
            yield from flattened(node.body)
            yield from flattened(node.orelse)
        elif isinstance(node, ast.With | ast.AsyncWith):
            yield from flattened(node.body)
        elif isinstance(node, ast.Try | ast.TryStar):
            for block in (node.body, *(handler.body for handler in node.handlers), node.orelse, node.finalbody):
                yield from flattened(block)
        elif isinstance(node, ast.Match):
            for case in node.cases:
                yield from flattened(case.body)
