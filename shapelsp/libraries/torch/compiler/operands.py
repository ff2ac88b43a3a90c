"""Which values are tensors, in compiled code that has no annotations."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import (
    OPERATIONS,
    PROPERTIES,
    Operation,
    on_enter,
    on_result,
)
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Arguments, Array, Function, Unknown, Value, guesses, is_none, leaves
from shapelsp.libraries.torch.compiler.modes import mode_of
from shapelsp.shapes import dtypes
from shapelsp.syntax import signatures
from shapelsp.syntax.bindings import target_names
from shapelsp.syntax.uses import uses_of

_ATTRIBUTES = frozenset("shape ndim dtype device is_cuda requires_grad grad data backward".split())
# Other things have these too.
_SHARED = frozenset(
    "add to cpu cuda float half double type apply dtype device data grad backward size index count copy sort split "
    "values round real log".split()
)


def is_tensor(view: View, value: Value | None) -> bool:
    """Also for NumPy's arrays that come from tensors, since Dynamo traces them alike."""
    options = [] if value is None else [leaf for leaf in leaves(view.narrowed(value)) if not is_none(leaf)]
    return bool(options) and all(
        isinstance(each, Array) and (each.library == "torch" or each.traced) for each in options
    )


@on_result
def _keep_as_tensor(call: Call, arguments: Arguments, result: Value) -> None:
    """An operator on a tensor gives a tensor, even where its rule gives up."""
    if call.regions and isinstance(result, Unknown) and call.name.startswith("operator.") and mode_of(call) is not None:
        result.traced |= any(is_tensor(call, value) for value in arguments.values) and result not in arguments.values


@on_enter
def _take_as_tensors(call: Call, function: Function) -> None:
    """A parameter that the body uses as a tensor, and as nothing else, is one."""
    if not call.regions or mode_of(call) is None:
        return
    variables = call.frame.variables
    unknown = {
        each.arg for each in signatures.parameters(function.node) if isinstance(variables.get(each.arg), Unknown)
    }
    # A small helper calls a number `x` too.
    is_entry = sum(frame.function is not None for frame in call.traced_frames) <= 1
    usual = {
        name
        for name in filter(guesses.is_tensor, unknown)
        if is_entry or function.name in ("forward", "__call__") or _is_made_from_tensor(call, variables[name])
    }
    sole = [name for name in unknown if is_entry and _is_only_source(call, function, variables[name])]
    for name in sole or _used_as_tensors(call, function.node, unknown, usual) if unknown else ():
        if isinstance(value := variables[name], Unknown):
            call.write(variables, name, Array(value.shape, dtypes.ANY, "torch", traced=True))


def _is_only_source(view: View, function: Function, parameter: Value) -> bool:
    """Whether the function has no other way to a tensor, so that there is nothing to compile unless this is one."""
    if len(view.frame.variables) > 1 or view.signature(function).hints or not getattr(parameter, "name", None):
        return False
    uses = uses_of(function.node.body if isinstance(function.node.body, list) else [function.node.body], binds=False)
    is_taken_apart = any(
        isinstance(node, ast.Subscript | ast.For | ast.comprehension | ast.Is | ast.IsNot)
        for node in ast.walk(function.node)
    )
    return not (is_taken_apart or uses.called or uses.attributes) and {chain[0] for chain in uses.outer} <= {
        *view.frame.variables
    }


def _is_made_from_tensor(view: View, value: Value) -> bool:
    return isinstance(value, Unknown) and (value.traced or any(is_tensor(view, each) for each in value.inputs))


def _used_as_tensors(view: View, function: ast.AST, names: set[str], usual: set[str]) -> list[str]:
    rebound: dict[str, int] = {}  # the line on which each first gets another value
    for node in ast.walk(function):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.For):
            for target in getattr(node, "targets", None) or [node.target]:  # type: ignore[union-attr]
                for name in target_names(target):
                    last = node.lineno if isinstance(node, ast.For) else node.end_lineno or node.lineno
                    rebound[name] = min(rebound.get(name, last), last)
    likely, unlikely = set(usual), set[str]()
    for node in ast.walk(function):
        for child in ast.iter_child_nodes(node):
            if (
                isinstance(child, ast.Name)
                and child.id in names
                and child.lineno <= rebound.get(child.id, child.lineno)
            ):
                if (verdict := _verdict(view, node, child)) is not None:
                    (likely if verdict else unlikely).add(child.id)
    return sorted(likely - unlikely)


def _verdict(view: View, parent: ast.AST, name: ast.Name) -> bool | None:
    """Whether one use speaks for a tensor, against one, or neither."""
    match parent:
        case ast.Attribute(attr=attribute):
            qualified = f"torch.Tensor.{attribute}"
            if attribute not in _ATTRIBUTES and qualified not in OPERATIONS and qualified not in PROPERTIES:
                return False
            return None if attribute in _SHARED else True
        case ast.BinOp(op=ast.MatMult()):
            return True
        case ast.Compare(ops=[ast.Is() | ast.IsNot()]) | ast.Subscript(slice=ast.Constant(str())):
            return False
        case ast.If() | ast.IfExp() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return False
        case ast.Call(func, [first, *_]) if func is not name:
            callee = view.library_name(func, view.module).removeprefix("builtins.")
            if callee in ("isinstance", "hasattr", "type", "torch.is_tensor", "torch.tensor", "torch.as_tensor"):
                return False
            rule = OPERATIONS.get(callee) if first is name else None
            return True if rule and callee.startswith("torch.") and _takes_array_first(rule) else None
        case ast.Call(func) if func is name:
            return False
    return None


def _takes_array_first(rule: Operation) -> bool:
    return list(rule.__annotations__.values())[1:2] == ["Array"] and len(rule.__annotations__) > 2
