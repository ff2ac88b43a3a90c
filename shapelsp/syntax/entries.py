"""The parts of a module that are analysed one at a time."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
_Branching = ast.If | ast.For | ast.AsyncFor | ast.While
_With = ast.With | ast.AsyncWith
_Try = ast.Try | ast.TryStar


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
    pending = body[::-1]  # no recursion: a chain of `elif` can be long
    while pending:
        yield (node := pending.pop())
        if isinstance(node, _Branching):
            pending += reversed(node.body + node.orelse)
        elif isinstance(node, _With):
            pending += reversed(node.body)
        elif isinstance(node, _Try):
            handled = [statement for handler in node.handlers for statement in handler.body]
            pending += reversed(node.body + handled + node.orelse + node.finalbody)
        elif isinstance(node, ast.Match):
            pending += reversed([statement for case in node.cases for statement in case.body])


def first_line(statement: ast.stmt) -> int:
    """Decorators included."""
    decorators = getattr(statement, "decorator_list", None)
    return int(decorators[0].lineno) if decorators else statement.lineno


def can_both_run(scope: FunctionNode | ast.Module, one: int, other: int) -> bool:
    """False for two lines in different arms of a branch, or in an arm that leaves and after it."""
    first, second = sorted((one, other))
    for node in flattened(scope.body):
        arms = [node.body, node.orelse] if isinstance(node, ast.If) else [c.body for c in getattr(node, "cases", ())]
        for arm in filter(None, arms):
            if arm[0].lineno <= first <= (arm[-1].end_lineno or 0) < second:
                if second <= (node.end_lineno or 0) or isinstance(arm[-1], ast.Return | ast.Raise):
                    return False
    return True
