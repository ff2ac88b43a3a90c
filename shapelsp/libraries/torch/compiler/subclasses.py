"""Tensor subclasses that Dynamo mishandles. A class is harmless until an instance of it reaches a region."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, on_enter, on_operation, on_result, op
from shapelsp.infer.python import classes, expressions
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Arguments,
    Array,
    Class,
    Dict,
    Function,
    List,
    Tuple,
    Value,
    element_of,
    is_none,
    leaves,
)
from shapelsp.infer.values.declarations import UNKNOWN_BASE
from shapelsp.libraries.torch.compiler.events import HostileSubclass
from shapelsp.libraries.torch.compiler.operands import with_subclass
from shapelsp.libraries.torch.compiler.regions import break_wording, compiling, emit
from shapelsp.libraries.versions import Since
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.spans import Span

_OF_EVERY_CLASS = frozenset(dir(type))


@op("torch.Tensor.as_subclass")
def as_subclass(call: Call, input: Array, cls: Value) -> Array:
    result = input.like()
    result.cls = cls if isinstance(cls, Class) else None
    return result


@on_result
def _keep_subclass(call: Call, arguments: Arguments, result: Value) -> None:
    """An operation on an instance of a subclass gives another."""
    if isinstance(result, Array) and result.cls is None and result.library == "torch" and not call.invoked:
        first = arguments.positional[0] if arguments.positional else None
        if (
            isinstance(first, Array)
            and first.cls
            and result not in arguments.values
            and call.short_name != "as_subclass"
        ):
            result.cls = first.cls


@on_enter
def _check_parameters(call: Call, function: Function) -> None:
    m = call.machine
    if compiling(m):
        _check_all(call, list(m.frame.variables.values()))
        if function.owner is not None and classes.array_library(m, function.owner) == "torch":
            _check_override(call, function)


@on_operation
def _check_operands(call: Call, arguments: Arguments) -> None:
    m = call.machine
    if compiling(m):
        _check_all(call, arguments.values)


def _check_all(call: Call, values: list[Value], depth: int = 2) -> None:
    for value in (with_subclass(call.machine, leaf) for each in values for leaf in leaves(each)):
        if isinstance(value, Array) and value.cls is not None and value.library == "torch":
            _check(call, value.cls)
        elif isinstance(value, Tuple | List) and depth:
            _check_all(call, [element_of(item) for item in value.items], depth - 1)
        elif isinstance(value, Dict) and depth:
            _check_all(call, list(value.entries.known.values()), depth - 1)


def _check(call: Call, cls: Class) -> None:
    m, mode = call.machine, compiling(call.machine)
    if mode is None or (cls, mode, "checked") in m.remembered:
        return
    m.remembered[cls, mode, "checked"] = True
    if (metaclass := _metaclass(m, cls)) is not None:
        _check_metaclass(call, cls, metaclass)
    if (found := _method(m, cls, "__torch_dispatch__")) and not classes.find_member(m, cls, "__tensor_flatten__"):
        what = f"`{cls.name}`, which has `__torch_dispatch__` but no `__tensor_flatten__`,"
        cure = "add `__tensor_flatten__` and `__tensor_unflatten__`"
        if UNKNOWN_BASE not in classes.ancestry(m, cls).external:
            emit(call, HostileSubclass(span=_header(*found), **break_wording(m, mode, what), help=cure))
    elif (found := _method(m, cls, "__torch_function__")) and not Since.SUBCLASSES_ARE_TRACED.holds(m):
        what = f"before torch 2.8, the `__torch_function__` of `{cls.name}`"
        cure = "upgrade torch, or pass a plain tensor: `x.as_subclass(torch.Tensor)`"
        emit(call, HostileSubclass(span=_header(*found), **break_wording(m, mode, what), help=cure))


def _check_metaclass(call: Call, cls: Class, metaclass: Class) -> None:
    m = call.machine
    if (found := _method(m, metaclass, "__eq__")) is None:
        return
    owner, node = found
    order = classes.ancestry(m, metaclass).classes
    # Defining `__eq__` drops an inherited `__hash__`.
    hashes = [classes.own_member(m, each, "__hash__") for each in order[: order.index(owner) + 1]]
    if not any(each is not None and not is_none(each) for each in hashes):
        flaw, cure = (
            "has `__eq__` but no `__hash__`",
            "add `__hash__ = type.__hash__`, or one that agrees with `__eq__`",
        )
    elif (read := _unguarded_read(node)) is not None:
        flaw = f"reads `{ast.unparse(read)}` in `__eq__` whichever class it is compared with"
        cure = f"begin with `if not isinstance({ast.unparse(read.value)}, {owner.name}): return NotImplemented`"
    else:
        return
    message = f"the metaclass of `{cls.name}` {flaw}, so Dynamo crashes on an instance (`InternalTorchDynamoError`)"
    emit(call, HostileSubclass(span=_header(owner, node), message=message, help=cure))


def _unguarded_read(node: FunctionNode) -> ast.Attribute | None:
    """The first attribute of the other operand that a plain class lacks, unless a test of its kind comes before."""
    parameters = node.args.posonlyargs + node.args.args
    if len(parameters) != 2 or any(isinstance(each, ast.Try | ast.Match) for each in ast.walk(node)):
        return None
    other = parameters[1].arg
    uses = [(parent, child) for parent in ast.walk(node) for child in ast.iter_child_nodes(parent)]
    named = [(child, parent) for parent, child in uses if isinstance(child, ast.Name) and child.id == other]
    for _, parent in sorted(named, key=lambda pair: (pair[0].lineno, pair[0].col_offset)):
        match parent:
            case ast.Attribute(attr=name) if name not in _OF_EVERY_CLASS:
                is_guarded = any(isinstance(each, ast.IfExp) and parent in ast.walk(each) for each in ast.walk(node))
                return None if is_guarded else parent
            case ast.Call(ast.Name("isinstance"), [_, ast.Name("type")]) | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                continue  # true of any class, or only a shortcut
            case _ if any(parent in ast.walk(test) for test in _tests(node)):
                return None
    return None


def _tests(node: FunctionNode) -> list[ast.expr]:
    """The expressions that may keep what follows them from running."""
    tests = [each.test for each in ast.walk(node) if isinstance(each, ast.If | ast.Assert)]
    return tests + [value for each in ast.walk(node) if isinstance(each, ast.BoolOp) for value in each.values[:-1]]


def _check_override(call: Call, method: Function) -> None:
    """Dynamo traces the override, records `super()`'s call as the same method, and so runs the override again."""
    node, name = method.node, method.name
    if method.owner is None or isinstance(node, ast.Lambda) or f"torch.Tensor.{name}" not in OPERATIONS:
        return
    passed_on = {each.value for each in ast.walk(node) if isinstance(each, ast.Return)}
    for each in ast.walk(node):
        if isinstance(each, ast.Call) and ast.unparse(each.func) == f"super().{name}" and each not in passed_on:
            message = f"compiled code applies this override of `Tensor.{name}` twice, and gives a wrong result"
            cure = "give the method another name, or override it in `__torch_function__`"
            emit(call, HostileSubclass(span=_header(method.owner, node), message=message, help=cure))


def _metaclass(m: Machine, cls: Class) -> Class | None:
    for each in classes.ancestry(m, cls).classes:
        for keyword in each.node.keywords:
            if keyword.arg == "metaclass":
                with m.running(classes.outer_frame(each)):
                    found = m.narrow(expressions.evaluate(m, keyword.value))
                return found if isinstance(found, Class) else None
    return None


def _method(m: Machine, cls: Class, name: str) -> tuple[Class, FunctionNode] | None:
    for each in classes.ancestry(m, cls).classes:
        for node in flattened(each.node.body):
            if isinstance(node, FunctionNode) and node.name == name:
                return each, node
    return None


def _header(owner: Class, node: FunctionNode) -> Span:
    return owner.outer.source.name_span(node)
