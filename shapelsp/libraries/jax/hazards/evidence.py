"""What the watchers ask about the code at hand."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from shapelsp.infer.operations.context import Call
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import External, List, Table, Truth, Tuple, Unknown, Value, element_of, is_none, leaves
from shapelsp.infer.values.frames import Frame
from shapelsp.libraries.jax.traces import Trace, is_tracer, open_traces
from shapelsp.libraries.tracing.chain import traced_frames
from shapelsp.syntax.bindings import changes

_TRACER_TEST = re.compile(r"Tracer\b|\bis_(concrete|tracer|traced)\b")
_TRANSFORM = re.compile(r"jit|[vp]map|grad|checkpoint|remat|scan")
_TEST_FILE = re.compile(r"([/\\]test_\w*|_test)\.py$")
_CATCHES = re.compile(r"Tracer|Concret|\b(Base)?Exception\b|\b(Type|Index|Attribute)Error\b")


def certain_tracer(m: Machine, value: Value) -> bool:
    """Whether it is a tracer on every alternative that is not None."""
    options = [option for option in leaves(m.narrow(value)) if not is_none(option)]
    return bool(options) and all(map(is_tracer, options))


def tracer_among(m: Machine, value: Value) -> bool:
    """Whether it is a tracer, or a sequence with one in it."""
    value = m.narrow(value)
    items = value.items if isinstance(value, Tuple | List) else (value,)
    return any(certain_tracer(m, element_of(item)) for item in items)


def method_call(call: Call) -> tuple[Value, str] | None:
    """The receiver and the name, if the call is written as one of a method."""
    if isinstance(call.node, ast.Call) and isinstance(method := call.node.func, ast.Attribute):
        if (receiver := call.machine.frame.values.get(method.value)) is not None:
            return call.machine.narrow(receiver), method.attr
    return None


def argument_nodes(node: ast.AST) -> list[ast.expr]:
    return [*node.args, *(keyword.value for keyword in node.keywords)] if isinstance(node, ast.Call) else []


def argument_node(call: Call, value: Value) -> ast.expr | None:
    return next((node for node in argument_nodes(call.node) if call.machine.frame.values.get(node) is value), None)


def is_handled(call: Call) -> bool:
    """Whether the code on the way here looks out for tracers, so that it may never get here with one."""
    for frame in traced_frames(call.machine):
        for statement in frame.statements:
            handlers = statement.handlers if isinstance(statement, ast.Try) else []
            if any(each.type is None or _CATCHES.search(ast.unparse(each.type)) for each in handlers):
                return True
        if frame.function is not None and frame.statements:
            names = (each for each in ast.walk(frame.function.node) if isinstance(each, ast.Name | ast.Attribute))
            earlier = (each for each in names if end(each) <= end(frame.statements[-1]))
            if any(_TRACER_TEST.search(each.id if isinstance(each, ast.Name) else each.attr) for each in earlier):
                return True
    return False


def may_be_eager_only(call: Call) -> bool:
    """Whether the way here leads through a test of something that was lost, which may rule out tracing."""
    frames = traced_frames(call.machine)
    if is_handled(call) or any(map(_fills_cache, frames)):
        return True
    return any(
        _is_lost(frame, statement.test)
        for frame in frames
        for statement in frame.statements[:-1]
        if isinstance(statement, ast.If)
    )


def _fills_cache(frame: Frame) -> bool:
    """Whether the function found an attribute to be None, as it need not be, and goes on to assign it."""
    function = frame.function
    if function is None or isinstance(function.node, ast.Lambda) or not frame.statements:
        return False
    assigned = {(change.name, change.attribute) for change in changes(function.node.body) if change.kind == "assign"}
    for node, value in frame.values.items():
        match node:
            case ast.Compare(ast.Attribute(ast.Name(name), attribute), [ast.Is() | ast.IsNot()]):
                if (name, attribute) in assigned and isinstance(value, Truth):
                    return True
    return False


def _is_lost(frame: Frame, test: ast.expr) -> bool:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return _is_lost(frame, operand)
        case ast.BoolOp(_, operands):
            return any(_is_lost(frame, operand) for operand in operands)
        case ast.Compare(operand, [ast.Is()]):
            return isinstance(frame.values.get(operand), Unknown)
    value = frame.values.get(test)
    nameless = isinstance(value, Unknown) and not value.traced and value.name is None and value.holds is None
    is_field = isinstance(test, ast.Attribute) and bool(getattr(value, "inputs", ()))  # of a traced argument
    return (nameless and not is_field) or isinstance(value, External)


def runs_eagerly(m: Machine) -> bool:
    """False also for a function that is being checked by itself, although a decorator traces it."""
    decorators = (
        each for frame in m.frames for each in getattr(frame.function and frame.function.node, "decorator_list", ())
    )
    return not m.regions and not any(_TRANSFORM.search(ast.unparse(each)) for each in decorators)


def is_in_test(m: Machine) -> bool:
    """A test may repeat a draw or a compilation on purpose, or not mind."""
    if _TEST_FILE.search(m.frames[0].namespace.source.path):
        return True
    return any(frame.function and frame.function.name.startswith("test") for frame in m.frames)


def is_outside(m: Machine, table: Table[str, Any]) -> bool:
    """Whether some state was made before the innermost trace began."""
    return not isinstance(table.maker, Trace) or table.maker in open_traces(m)[:-1]


def function_frame(frame: Frame) -> Frame:
    """The frame itself, or that of the function which holds this comprehension."""
    while frame.function is None and frame.parent is not None:
        frame = frame.parent
    return frame


def scope_nodes(frame: Frame) -> Iterator[ast.AST]:
    """All the syntax of the function or module that a frame runs."""
    function = function_frame(frame).function
    return ast.walk(function.node if function else frame.namespace.source.tree)


def root_name(node: ast.expr) -> str | None:
    """`a` for `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def start(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def encloses(outer: ast.expr | ast.stmt, inner: ast.expr | ast.stmt) -> bool:
    return start(outer) <= start(inner) and end(inner) <= end(outer)
