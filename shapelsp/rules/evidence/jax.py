"""What the rules for JAX ask about tracers, and about the code around them."""

from __future__ import annotations

import ast
import re
from typing import Any

from shapelsp.infer.scene import Scene
from shapelsp.infer.values import (
    External,
    Function,
    List,
    Table,
    Truth,
    Tuple,
    Unknown,
    Value,
    element_of,
    guesses,
    is_none,
    leaves,
)
from shapelsp.infer.values.frames import Frame, scope_nodes
from shapelsp.libraries.jax.traces import Trace, is_tracer, open_traces
from shapelsp.syntax.bindings import changes
from shapelsp.syntax.ordering import end

_HOST_TYPES = re.compile(r"\b(int|float|bool|ndarray|Number)\b")
_PLAIN_TYPES = re.compile(r"\b(int|float|bool|ndarray|Number|slice|str|tuple|list|dict)\b")
_CATCHES = re.compile(r"Tracer|Concret|\b(Base)?Exception\b|\b(Type|Index|Attribute)Error\b")


def certain_tracer(scene: Scene, value: Value) -> bool:
    """Whether it is a tracer on every alternative that is not None."""
    options = [option for option in leaves(scene.narrowed(value)) if not is_none(option)]
    return bool(options) and all(map(is_tracer, options))


def tracer_among(scene: Scene, value: Value) -> bool:
    """Whether it is a tracer, or a sequence with one in it."""
    value = scene.narrowed(value)
    items = value.items if isinstance(value, Tuple | List) else (value,)
    return any(certain_tracer(scene, element_of(item)) for item in items)


def method_call(scene: Scene) -> tuple[Value, str] | None:
    """The receiver and the name, if the call is written as one of a method."""
    if isinstance(scene.node, ast.Call) and isinstance(method := scene.node.func, ast.Attribute):
        if (receiver := scene.value_of(method.value)) is not None:
            return scene.narrowed(receiver), method.attr
    return None


def is_handled(scene: Scene) -> bool:
    """Whether the code on the way here looks out for tracers, so that it may never get here with one."""
    for frame in scene.traced_frames:
        for statement in frame.statements:
            handlers = statement.handlers if isinstance(statement, ast.Try) else []
            if any(each.type is None or _CATCHES.search(ast.unparse(each.type)) for each in handlers):
                return True
        if frame.function is not None and frame.statements:
            names = (each for each in ast.walk(frame.function.node) if isinstance(each, ast.Name | ast.Attribute))
            earlier = (each for each in names if end(each) <= end(frame.statements[-1]))
            if any(guesses.tests_for_tracers(each.id if isinstance(each, ast.Name) else each.attr) for each in earlier):
                return True
    return False


def may_be_eager_only(scene: Scene) -> bool:
    """Whether the way here leads through a test of something that was lost, which may rule out tracing."""
    frames = scene.traced_frames
    if is_handled(scene) or any(map(_fills_cache, frames)):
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
    assigned = {
        (change.name, change.attribute) for change in changes(function.node.body) if change.kind in ("assign", "wrap")
    }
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


def is_in_test(scene: Scene) -> bool:
    """A test may repeat a draw or a compilation on purpose, or not mind."""
    if guesses.is_test_file(scene.frames[0].namespace.source.path):
        return True
    return any(frame.function and guesses.is_test(frame.function.name) for frame in scene.frames)


def is_outside(scene: Scene, table: Table[str, Any]) -> bool:
    """Whether some state was made before the innermost trace began."""
    return not isinstance(table.maker, Trace) or table.maker in open_traces(scene)[:-1]


def cache_decorator(scene: Scene, function: Function, *names: str) -> ast.expr | None:
    """The function's decorator from `functools` that has one of these names."""
    decorators: list[ast.expr] = getattr(function.node, "decorator_list", [])
    wanted = {f"functools.{name}" for name in names}
    return next(
        (each for each in decorators if scene.library_name(getattr(each, "func", each), function.namespace) in wanted),
        None,
    )


def is_type_tested(scene: Scene) -> bool:
    """Whether the function has asked if an operand is a number or a NumPy array, or this statement what it is."""
    first_line = min((each.lineno for each in scene.frame.statements[-1:]), default=scene.node.lineno)
    names = {node.id for node in ast.walk(scene.node) if isinstance(node, ast.Name)}
    for node in scope_nodes(scene.frame):
        match node:
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), kind]) if name in names:
                kinds = _HOST_TYPES if node.lineno < first_line else _PLAIN_TYPES
                if node.lineno <= scene.node.lineno and kinds.search(ast.unparse(kind)):
                    return True
    return False
