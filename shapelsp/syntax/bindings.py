"""What a function's body changes outside itself."""

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from shapelsp.syntax.entries import FunctionNode, flattened

MUTATORS = frozenset(
    "append extend insert pop remove clear update setdefault __setitem__ add_module popitem add discard".split()
)
_SETTERS = frozenset(("register_buffer", "register_parameter", "add_module"))


class Change(NamedTuple):
    # "assign", "augment" and "update" (see `_is_update`) are to `name.attribute`;
    # "mutate" changes the container there, or at a bare `name`.
    kind: Literal["assign", "augment", "update", "wrap", "mutate", "global"]
    name: str
    attribute: str = ""


def changes(body: list[ast.stmt], *, nested: bool = True) -> Iterator[Change]:
    for node in flattened(body):
        match node:
            case ast.Assign([ast.Attribute(ast.Name(name), attribute) as updated], value) if _is_update(value, updated):
                yield Change("update", name, attribute)
            case ast.Assign([ast.Attribute(ast.Name(name), attribute) as held], ast.Call(_, [first, *_])) if ast.dump(
                first
            ) == ast.dump(held).replace("Store()", "Load()"):
                yield Change("wrap", name, attribute)
            case ast.Assign(targets=targets) | ast.Delete(targets=targets):
                for target in targets:
                    yield from _of_target(target, "assign")
            case ast.AugAssign():
                yield from _of_target(node.target, "augment")
            case ast.AnnAssign() | ast.For() | ast.AsyncFor():
                yield from _of_target(node.target, "assign")
            case ast.Global():
                yield from (Change("global", name) for name in node.names)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method), [ast.Constant(str(attribute)), *_])) if (
                method in _SETTERS
            ):
                yield Change("assign", name, attribute)
            case ast.Expr(ast.Call(func, [ast.Name(name), ast.Constant(str(attribute)), _])) if _is_setattr(func):
                yield Change("assign", name, attribute)
            case ast.Expr(ast.Call(ast.Attribute(container, method))) if method in MUTATORS:
                yield from _of_container(container)
            case _ if nested and isinstance(node, FunctionNode | ast.ClassDef):
                yield from changes(node.body)


def changes_others(function: FunctionNode) -> bool:
    """Whether it changes something that it has not made."""
    nodes = [each for statement in function.body for each in ast.walk(statement)]
    own = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    return any(isinstance(each, ast.Nonlocal) for each in nodes) or any(
        each.name not in own or each.kind == "global" for each in changes(function.body)
    )


def instance_changes(method: FunctionNode) -> Iterator[Change]:
    """To the receiver's attributes, and, without a `name`, through a local that may hold a new instance or a copy."""
    names = [each.arg for each in method.args.posonlyargs + method.args.args + method.args.kwonlyargs]
    for change in changes(method.body):
        if change.attribute and change.name in names[:1]:
            yield change
        elif change.attribute and change.kind in ("assign", "wrap") and change.name not in names:
            yield change._replace(name="")


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _is_update(value: ast.expr, target: ast.Attribute) -> bool:
    """Whether the value is elementwise arithmetic on the target's old one, as in `self.w = self.w - step`."""
    pending: list[ast.expr] = [value] if isinstance(value, ast.BinOp) else []
    for node in pending:
        if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult):
            pending += node.left, node.right
        elif isinstance(node, ast.Attribute) and node.attr == target.attr and isinstance(node.value, ast.Name):
            return isinstance(target.value, ast.Name) and node.value.id == target.value.id
    return False


def _of_target(target: ast.expr, kind: Literal["assign", "augment"]) -> Iterator[Change]:
    match target:
        case ast.Attribute(ast.Name(name), attribute):
            yield Change(kind, name, attribute)
        case ast.Attribute(ast.Attribute(ast.Name(name), attribute), "data" | "shape" | "value") if kind == "assign":
            yield Change(kind, name, attribute)
        case ast.Subscript():
            yield from _of_container(target.value)
        case ast.Tuple() | ast.List():
            for element in target.elts:
                yield from _of_target(element, kind)
        case ast.Starred():
            yield from _of_target(target.value, kind)


def _of_container(node: ast.expr) -> Iterator[Change]:
    match node:
        case ast.Name(name):
            yield Change("mutate", name)
        case ast.Attribute(ast.Name(name), attribute):
            yield Change("mutate", name, attribute)
        case ast.Subscript():
            yield from _of_container(node.value)


def _is_setattr(node: ast.expr) -> bool:
    return (isinstance(node, ast.Name) and node.id == "setattr") or (
        isinstance(node, ast.Attribute) and node.attr == "__setattr__"
    )


def target_names(target: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return [name for element in target.elts for name in target_names(element)]
    if isinstance(target, ast.Starred):
        return target_names(target.value)
    return [target.id] if isinstance(target, ast.Name) else []


def root_name(node: ast.expr) -> str | None:
    """`a` for `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
