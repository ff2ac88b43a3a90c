"""Calls of any value."""

from __future__ import annotations

import ast

from shapelsp.infer.operations import dispatch
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import ARRAY_CLASSES, OPERATIONS, on_call
from shapelsp.infer.python import attributes, expressions, functions, installed, instances, iteration, unannotated
from shapelsp.infer.state import branching, metering
from shapelsp.infer.state.budgets import Exhausted
from shapelsp.infer.state.joins import join_slot
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Arguments,
    Array,
    Class,
    Descriptor,
    Dict,
    Either,
    Entries,
    External,
    Function,
    Instance,
    Item,
    Module,
    Native,
    Partial,
    Super,
    Unknown,
    Value,
    is_none,
    leaves,
    number_kind,
)
from shapelsp.shapes.causes import Cause, Why
from shapelsp.syntax import signatures
from shapelsp.syntax.source import Located

# Closures, containers of layers and callable instances can nest calls without opening the frames that budgets count.
_USUAL_NESTING = 10
_MAX_NESTING = 100


def evaluate_call(m: Machine, node: ast.Call) -> Value:
    receiver = None
    if isinstance(node.func, ast.Attribute):
        receiver = expressions.evaluate(m, node.func.value)
        if isinstance(receiver, Unknown):
            receiver = m.frame.values[node.func.value] = unannotated.as_array(m, receiver, node.func.attr)
        callee = attributes.load(m, receiver, node.func.attr, node.func, called=True)
    else:
        callee = expressions.evaluate(m, node.func)
    if isinstance(callee, External) and callee.name == "builtins.super":
        return _super(m, node)
    arguments = _arguments(m, node)
    if (
        m.opens
        or (isinstance(callee, External) and callee.name in OPERATIONS)
        or not _is_worth_opening(m, node, arguments)
    ):
        result = call(m, callee, arguments, node)
    else:
        with m.opening():
            is_closed = isinstance(callee, Unknown) and callee.name is None and _is_dotted_name(node.func)
            result = call(m, expressions.evaluate(m, node.func) if is_closed else callee, arguments, node)
    if isinstance(node.func, ast.Attribute):
        _after_method(m, node.func, receiver, callee, result)
    if m.recorder and isinstance(m.narrow(callee), Native | Instance):
        m.recorder.note_layer(m, m.source.span(node.func), arguments.values, result)
    return result


def _is_worth_opening(m: Machine, node: ast.Call, arguments: Arguments) -> bool:
    """Logging and plotting are called for no result."""
    is_discarded = any(isinstance(each, ast.Expr) and each.value is node for each in m.frame.statements[-1:])
    if is_discarded and isinstance(m.frame.values.get(getattr(node.func, "value", node.func)), External | Module):
        return False
    return not arguments.open_named and metering.may_follow(m, arguments.values)


def _is_dotted_name(node: ast.expr) -> bool:
    return _is_dotted_name(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def call(m: Machine, callee: Value, arguments: Arguments, node: Located) -> Value:
    if not m.meter.nesting:
        m.meter.nest_started = m.meter.steps
    elif m.meter.nesting > _MAX_NESTING or (
        m.meter.nesting > _USUAL_NESTING
        and not m.meter.is_trace
        and m.meter.steps - m.meter.nest_started > m.allowance.total
    ):
        m.stop(cause := Why.BUDGET("calls are nested too deeply"), node)
        return dispatch.unmodelled(m, cause, arguments, node)
    m.meter.nesting += 1
    try:
        return _call(m, callee, arguments, node) or m.unknown(Why.NONE("an operand is None"), node)
    finally:
        m.meter.nesting -= 1


def _call(m: Machine, callee: Value, arguments: Arguments, node: Located, is_watched: bool = False) -> Value | None:
    m.meter.steps += 1
    if m.meter.steps > m.meter.limit:
        raise Exhausted
    if isinstance(callee, External) and m.opens and m.is_opening:
        callee = installed.opened(m, callee)
    if m.follower is not None and not is_watched:
        return m.follower.around(Call(m, node), callee, arguments, lambda: _call(m, callee, arguments, node, True))
    if isinstance(callee, Either):
        return branching.each(m, callee, lambda option: _call(m, option, arguments, node))
    if isinstance(callee, Partial):
        merged = Arguments(
            callee.positional + arguments.positional, callee.named | arguments.named, arguments.open_named
        )
        return _call(m, callee.function, merged, node)
    if isinstance(callee, External):
        return dispatch.external(m, callee.name, arguments, node)
    if is_none(callee):
        return None
    on_call.fire(Call(m, node), callee, arguments)
    if isinstance(callee, Function):
        return functions.call(m, callee, arguments, node)
    if isinstance(callee, Class):
        return instances.construct(m, callee, arguments, node)
    if isinstance(callee, Descriptor) and callee.kind == "staticmethod":
        return _call(m, callee.function, arguments, node)
    if isinstance(callee, Instance) and (method := attributes.method(m, callee, "__call__", node)) is not None:
        return call(m, method, arguments, node)
    if isinstance(callee, Native) and (result := callee.call(Call(m, node), arguments)) is not None:
        return result
    if m.regions and not isinstance(callee, Native) and not _is_plain_method(m, node):
        m.stop(_cause(callee), node)
    return dispatch.unmodelled(m, _cause(callee), arguments, node)


def _is_plain_method(m: Machine, node: Located) -> bool:
    """Whether the call is of a method that arrays or Python's containers have, which hides no code."""
    name = getattr(getattr(node, "func", None), "attr", None)
    if name is None or len(m.frames) == m.regions[-1].depth:
        return False
    receiver = m.frame.values.get(node.func.value)  # type: ignore[union-attr]
    return isinstance(receiver, Array) or (not isinstance(receiver, Instance) and is_name_of_plain_method(name))


def is_name_of_plain_method(name: str) -> bool:
    return any(hasattr(kind, name) for kind in (str, list, dict, set)) or any(
        f"{family}.{name}" in OPERATIONS for family in ARRAY_CLASSES.values()
    )


def _cause(callee: Value) -> Cause:
    if isinstance(callee, Unknown):
        return (
            Why.CALLABLE("a callable that is given from outside has no shape annotation")
            if callee.name
            else callee.cause
        )
    return Why.CALLEE("a call is not followed")


def _arguments(m: Machine, node: ast.Call) -> Arguments:
    positional: list[Item] = []
    for each in node.args:
        if isinstance(each, ast.Starred):
            positional += iteration.items_of(m, expressions.evaluate(m, each.value), each)
        else:
            positional.append(expressions.evaluate(m, each))
    arguments = Arguments(tuple(positional), {})
    for keyword in node.keywords:
        value = expressions.evaluate(m, keyword.value)
        if keyword.arg is not None:
            arguments.named[keyword.arg] = value
        else:
            known, rest = _keywords(m, value)
            arguments.named |= {key: each for key, each in known.items() if isinstance(key, str)}
            if rest is not None:
                arguments.open_numbers = bool(number_kind(rest)) and (
                    arguments.open_numbers or not arguments.open_named
                )
                arguments.open_named = True
    return arguments


def _keywords(m: Machine, mapping: Value) -> Entries:
    mapping = m.narrow(mapping)
    if isinstance(mapping, Either):
        joined: Entries = join_slot(m, mapping.condition, _keywords(m, mapping.yes), _keywords(m, mapping.no))
        return joined
    return (
        mapping.entries if isinstance(mapping, Dict) else Entries({}, Unknown(Why.CONTAINER("a mapping is not known")))
    )


def _after_method(m: Machine, method: ast.Attribute, receiver: Value | None, callee: Value, result: Value) -> None:
    """What a method did to its receiver."""
    receiver = receiver and m.narrow(receiver)
    if isinstance(receiver, Unknown) and isinstance(callee, Unknown):
        attributes.forget_parts(m, receiver)
    elif receiver and (method.attr == "resize" or method.attr[-1] == "_" != method.attr[0]):
        arrays = [each for each in leaves(receiver) if isinstance(each, Array)]
        is_known = all(isinstance(each, Array) for each in leaves(result))
        is_same = isinstance(result, Array) and all(result.shape == m.facts.settle_shape(each.shape) for each in arrays)
        if isinstance(result, Array) and method.attr.startswith(_RESHAPERS):  # as `t_` of a square does
            is_same &= all(result.traits.layout == each.traits.layout for each in arrays)
        if arrays and not is_same and (is_known or method.attr.startswith(_RESHAPERS)):
            after = result if is_known else m.unknown(Why.CHANGED(f"`{method.attr}` changes a shape in place"), method)
            expressions.rebind(m, method.value, after)
            if _is_argument(m, arrays):
                m.lose(Why.RESHAPED("an argument is reshaped in place, and jaxtyping checks it again on return"), None)
            for frame in m.frames:  # every other name of the array sees the change too
                for name in [name for name, held in frame.variables.items() if held is receiver]:
                    m.trail.set(frame.variables, name, after)


def _is_argument(m: Machine, arrays: list[Array]) -> bool:
    scope = next((frame.axes for frame in m.frames if frame.axes), None)
    given = scope.frame.variables.values() if scope and scope.frame else ()
    return any(leaf is array for value in given for leaf in leaves(value) for array in arrays)


_RESHAPERS = ("resize", "set_", "as_strided_", "squeeze_", "unsqueeze_", "t_", "transpose_", "swap")


def _super(m: Machine, node: ast.Call) -> Value:
    if len(node.args) == 2:
        after, receiver = (m.narrow(expressions.evaluate(m, each)) for each in node.args)
        if isinstance(after, Class):
            return Super(after, receiver)
        if isinstance(after, External):
            return m.unknown(Why.LANGUAGE("`super()` skips a class of a library"), node)
    frame = m.frame
    while frame.function is None and frame.parent is not None:
        frame = frame.parent
    if frame.function and frame.function.owner and (first := signatures.parameters(frame.function.node)[:1]):
        return Super(
            frame.function.owner,
            frame.variables.get(first[0].arg) or m.unknown(Why.ATTRIBUTE("`self` is not known"), node),
        )
    return m.unknown(Why.LANGUAGE("`super()` is not understood here"), node)
