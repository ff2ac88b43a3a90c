"""What a `def` or a lambda declares."""

import ast
from collections.abc import Callable
from functools import wraps
from itertools import islice
from typing import TypeVar

from shapelsp.syntax.entries import FunctionNode, flattened

T = TypeVar("T")
_MAX_QUOTED = 70


def _once(work: Callable[[FunctionNode | ast.Lambda], T]) -> Callable[[FunctionNode | ast.Lambda], T]:
    """Keeps the answer on the node, since it is asked at every call. The answer must not be changed."""
    name = f"_{work.__name__}"

    @wraps(work)
    def answer(node: FunctionNode | ast.Lambda) -> T:
        fields = vars(node)
        if name not in fields:
            fields[name] = work(node)
        found: T = fields[name]
        return found

    return answer


@_once
def parameters(node: FunctionNode | ast.Lambda) -> list[ast.arg]:
    given = node.args
    return [
        *given.posonlyargs,
        *given.args,
        *filter(None, [given.vararg]),
        *given.kwonlyargs,
        *filter(None, [given.kwarg]),
    ]


@_once
def default_nodes(node: FunctionNode | ast.Lambda) -> dict[str, ast.expr]:
    given = node.args
    positional = (given.posonlyargs + given.args)[::-1]
    pairs = [*zip(positional, given.defaults[::-1]), *zip(given.kwonlyargs, given.kw_defaults)]
    return {parameter.arg: default for parameter, default in pairs if default is not None}


def is_abstract(node: FunctionNode | ast.Lambda) -> bool:
    """Whether the body only stands in for one."""
    if isinstance(node, ast.Lambda):
        return False
    body = [each for each in node.body if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))]
    body = [each for each in body if not isinstance(each, ast.Pass | ast.Delete)]
    return not body or isinstance(body[0], ast.Raise) or "abstractmethod" in decorator_names(node)


def decorator_names(node: FunctionNode) -> list[str]:
    return [each.attr if isinstance(each, ast.Attribute) else getattr(each, "id", "") for each in node.decorator_list]


def argument_nodes(node: ast.AST) -> list[ast.expr]:
    return [*node.args, *(keyword.value for keyword in node.keywords)] if isinstance(node, ast.Call) else []


def is_longer(node: FunctionNode | ast.Lambda, statements: int) -> bool:
    """Without its docstring."""
    if isinstance(node, ast.Lambda):
        return statements < 1
    body = (each for each in flattened(node.body) if not (type(each) is ast.Expr and type(each.value) is ast.Constant))
    return next(islice(body, max(statements, 0), None), None) is not None


def quoted(node: ast.AST) -> str:
    """Its code for a message: on one line, with no comment."""
    text = ast.unparse(node)
    return text if len(text) <= _MAX_QUOTED else f"{text[: _MAX_QUOTED - 3]}..."
