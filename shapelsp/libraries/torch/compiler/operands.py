"""Which values are tensors, in compiled code that has no annotations."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, PROPERTIES, Rule, on_call, on_enter, on_operation, on_result
from shapelsp.infer.python import classes, expressions
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Array, Class, Function, Unknown, Value, is_none, leaves
from shapelsp.infer.values.frames import Frame
from shapelsp.libraries.torch.compiler.regions import mode_of
from shapelsp.libraries.tracing.chain import traced_frames
from shapelsp.shapes import dtypes
from shapelsp.syntax import signatures
from shapelsp.syntax.bindings import target_names

_USUAL_NAMES = frozenset("x logits hidden hidden_states input_ids".split())
_ATTRIBUTES = frozenset("shape ndim dtype device is_cuda requires_grad grad data backward".split())
# Other things have these too.
_SHARED = frozenset(
    "add to cpu cuda float half double type apply dtype device data grad backward size index count copy sort split "
    "values round real log".split()
)
_CASTS = ("as_subclass", "_make_subclass", "_make_wrapper_subclass")


def is_tensor(m: Machine, value: Value | None) -> bool:
    """Also for NumPy's arrays that come from tensors, since Dynamo traces them alike."""
    options = [] if value is None else [leaf for leaf in leaves(m.narrow(value)) if not is_none(leaf)]
    return bool(options) and all(
        isinstance(each, Array) and (each.library == "torch" or each.traced) for each in options
    )


def _cast_class(m: Machine, node: ast.AST, frame: Frame) -> Class | None:
    """The `C` of `x.as_subclass(C)`, also with tensor methods after it."""
    match node:
        case ast.Call(ast.Attribute(attr=method), [ast.Name() | ast.Attribute() as name, *_]) if method in _CASTS:
            with m.running(frame):
                cls = m.remembered.get(("cast to", node)) or m.narrow(expressions.evaluate(m, name))
            return cls if isinstance(cls, Class) and classes.array_library(m, cls) == "torch" else None
        case ast.Call(ast.Attribute(receiver, method)) if f"torch.Tensor.{method}" in OPERATIONS:
            return None if method in ("item", "tolist", "numpy") else _cast_class(m, receiver, frame)
    return None


@on_operation
def _note_cast(call: Call, arguments: Arguments) -> None:
    """The class may be in a local variable, which is gone by the time the result reaches a region."""
    if arguments.positional and isinstance(arguments.positional[0], Class):
        call.machine.remembered["cast to", call.node] = arguments.positional[0]


@on_call
def _note_cast_of_unknown(call: Call, callee: Value, arguments: Arguments) -> None:
    if isinstance(callee, Unknown):
        _note_cast(call, arguments)


def with_subclass(m: Machine, value: Value) -> Value:
    """A value that is not known, but for the tensor subclass that it was cast to."""
    if isinstance(value, Unknown) and value.place is not None and isinstance(value.place.node, ast.Call):
        if (cls := _cast_class(m, value.place.node, Frame(m.program.namespace_of(value.place.source)))) is not None:
            return Array(value.shape, dtypes.ANY, "torch", cls=cls)
    return value


@on_result
def _keep_as_tensor(call: Call, arguments: Arguments, result: Value) -> None:
    """An operator on a tensor gives a tensor, even where its rule gives up."""
    m = call.machine
    if m.regions and isinstance(result, Unknown) and call.name.startswith("operator.") and mode_of(m) is not None:
        result.traced |= any(is_tensor(m, value) for value in arguments.values) and result not in arguments.values


@on_enter
def _take_as_tensors(call: Call, function: Function) -> None:
    """A parameter that the body uses as a tensor, and as nothing else, is one."""
    m = call.machine
    if not m.regions or mode_of(m) is None:
        return
    variables = m.frame.variables
    unknown = {
        each.arg for each in signatures.parameters(function.node) if isinstance(variables.get(each.arg), Unknown)
    }
    # A small helper calls a number `x` too.
    is_entry = sum(frame.function is not None for frame in traced_frames(m)) <= 1
    usual = {
        name
        for name in unknown & _USUAL_NAMES
        if is_entry or function.name in ("forward", "__call__") or _is_made_from_tensor(m, variables[name])
    }
    for name in _used_as_tensors(function.node, unknown, usual) if unknown else ():
        if isinstance(value := variables[name], Unknown):
            m.trail.set(variables, name, Array(value.shape, dtypes.ANY, "torch", traced=True))


def _is_made_from_tensor(m: Machine, value: Value) -> bool:
    return isinstance(value, Unknown) and (value.traced or any(is_tensor(m, each) for each in value.inputs))


def _used_as_tensors(function: ast.AST, names: set[str], usual: set[str]) -> list[str]:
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
                if (verdict := _verdict(node, child)) is not None:
                    (likely if verdict else unlikely).add(child.id)
    return sorted(likely - unlikely)


def _verdict(parent: ast.AST, name: ast.Name) -> bool | None:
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
            callee = ast.unparse(func)
            if callee in ("isinstance", "hasattr", "type", "torch.is_tensor", "torch.tensor", "torch.as_tensor"):
                return False
            rule = OPERATIONS.get(callee.replace("F.", "torch.nn.functional.", 1)) if first is name else None
            return True if rule and callee.startswith(("torch.", "F.")) and _takes_array_first(rule) else None
        case ast.Call(func) if func is name:
            return False
    return None


def _takes_array_first(rule: Rule) -> bool:
    return list(rule.__annotations__.values())[1:2] == ["Array"] and len(rule.__annotations__) > 2
