"""What a `def` or a lambda declares."""

import ast

from shapelsp.syntax.entries import FunctionNode, flattened


def parameters(node: FunctionNode | ast.Lambda) -> list[ast.arg]:
    given = node.args
    return [
        *given.posonlyargs,
        *given.args,
        *filter(None, [given.vararg]),
        *given.kwonlyargs,
        *filter(None, [given.kwarg]),
    ]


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


def length(node: FunctionNode | ast.Lambda) -> int:
    """In statements, without a docstring."""
    if isinstance(node, ast.Lambda):
        return 1
    return sum(not (type(each) is ast.Expr and type(each.value) is ast.Constant) for each in flattened(node.body))
