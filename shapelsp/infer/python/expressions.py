"""Evaluates expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from shapelsp.infer.operations import containers
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_format, on_truth
from shapelsp.infer.python import (
    attributes,
    calls,
    installed,
    iteration,
    loops,
    operators,
    resolution,
    statements,
    subscripts,
    truth,
)
from shapelsp.infer.state import branching, budgets
from shapelsp.infer.state.budgets import Exhausted
from shapelsp.infer.state.joins import widen
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    NONE,
    Array,
    Class,
    Const,
    Dict,
    Either,
    External,
    Function,
    Instance,
    Int,
    Item,
    Items,
    List,
    Slice,
    Truth,
    Tuple,
    Unknown,
    Value,
    boolean,
    element_of,
    key_of,
    number_kind,
)
from shapelsp.infer.values.conditions import Condition, all_of, any_of, negate
from shapelsp.infer.values.frames import Frame, frame_holding
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Size, Symbol
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode

_NOTED = (Array, Either, Tuple, List)


def evaluate(m: Machine, node: ast.expr) -> Value:
    m.meter.steps += 1
    if m.meter.steps > m.meter.limit:
        raise Exhausted
    evaluator = _EVALUATORS.get(type(node), _unsupported)
    if m.frame.dialect and (own := m.frame.dialect.get(type(node))):
        value: Value = own(Call(m, node), node, partial(evaluator, m, node))
    else:
        value = evaluator(m, node)
    if m.opens and type(value) is External and m.is_opening:
        value = installed.opened(m, value)
    m.frame.values[node] = value
    if m.recorder and isinstance(value, _NOTED) and not isinstance(node, ast.Tuple | ast.List):
        m.recorder.note(m, m.source.span(node), "expression", value)
    elif m.recorder and (m.frame.loops or m.frame.parent) and (isinstance(value, Unknown) or number_kind(value)):
        m.recorder.note_no_array(m, m.source.span(node))
    return value


def test(m: Machine, node: ast.expr) -> Condition:
    """Evaluates an expression for its truth alone."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return negate(test(m, node.operand))
    if isinstance(node, ast.BoolOp):
        return _test_chain(m, node.values, isinstance(node.op, ast.And))
    return tested(m, evaluate(m, node), node)


def tested(m: Machine, value: Value, node: ast.expr) -> Condition:
    if m.regions:
        on_truth.fire(Call(m, node), value)
    return truth.truth(m, value, node)


def rebind(m: Machine, node: ast.expr, value: Value) -> None:
    """Makes a variable or an attribute hold a sharper or a changed value, with no assignment in the source."""
    if isinstance(node, ast.Name) and (frame := frame_holding(m.frame, node.id)) is not None:
        m.trail.set(frame.variables, node.id, value)
    elif isinstance(node, ast.Attribute) and isinstance(owner := m.frame.values.get(node.value), Instance | Unknown):
        if isinstance(owner, Instance) or node.attr in (owner.attributes or ()):
            assert owner.attributes is not None
            m.trail.set(owner.attributes, node.attr, value)


def capture(frame: Frame | None) -> None:
    while frame is not None:
        frame.captured, frame = True, frame.parent


def make_function(m: Machine, node: FunctionNode | ast.Lambda) -> Function:
    frame = m.frame
    in_function = frame.function is not None or frame.parent is not None
    if not in_function and not isinstance(node, ast.Lambda):
        return Function(node, frame.namespace.module, None, frame.namespace.cls)
    defaults = {name: evaluate(m, default) for name, default in signatures.default_nodes(node).items()}
    capture(frame)
    owner = frame.namespace.cls if frame.function is None else None
    return Function(node, frame.namespace.module, frame.parent if owner else frame, owner, defaults)


def _name(m: Machine, node: ast.Name) -> Value:
    frame: Frame | None = m.frame
    outermost = m.frame
    while frame is not None:
        if (value := frame.variables.get(node.id)) is not None:
            return m.narrow(value)
        outermost, frame = frame, frame.parent
    if m.script.top and (value := running_global(m, outermost.namespace, node.id)) is not None:
        return m.narrow(value)
    if m.script.rebound and (value := m.script.rebound.get((outermost.namespace, node.id))) is not None:
        m.meter.saw_callers = True
        return m.narrow(value)
    before = outermost.before if outermost is m.frame else None
    found = resolution.lookup(m, outermost.namespace, node.id, before or _line_of_loading(m, outermost, node.id))
    return found or m.unknown(Why.MISSING(f"the name `{node.id}` was not found"), node)


def _line_of_loading(m: Machine, frame: Frame, name: str) -> int | None:
    """How far the module's body has come, if it is the caller and gives this global several values."""
    module = frame.namespace
    if m.isolated or len(module.bindings.get(name, ())) < 2 or module.parent is not None:
        return None
    m.meter.saw_callers = True
    return m.frames[0].before if m.frames[0].namespace is module and m.root is None else None


def running_global(m: Machine, namespace: Namespace, name: str) -> Value | None:
    """A global as the script has left it so far, which says more than the statement that defines it."""
    top = m.script.top_of(namespace)
    if top is None or isinstance(value := top.variables.get(name), Function | Class | None):
        return None
    m.meter.saw_callers = True
    return value


def _constant(m: Machine, node: ast.Constant) -> Value:
    value = node.value
    if type(value) is int:
        return Int(value)
    return NONE if value is None else Const(value, m.place(node) if isinstance(value, str) else None)


def _items(m: Machine, nodes: list[ast.expr]) -> Items:
    items: list[Item] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            items += iteration.items_of(m, evaluate(m, node.value), node)
        else:
            items.append(evaluate(m, node))
    return containers.bounded(m, tuple(items))


def _set(m: Machine, node: ast.Set) -> Value:
    return containers.set_of(m, _items(m, node.elts))


def _dict(m: Machine, node: ast.Dict) -> Value:
    result = Dict()
    for key, value in zip(node.keys, node.values):
        if key is not None:
            containers.store_entry(m, result, m.narrow(evaluate(m, key)), evaluate(m, value))
        else:
            containers.update(m, result, m.narrow(evaluate(m, value)))
    return result


def _binary(m: Machine, node: ast.BinOp) -> Value:
    # A long sum is a left-leaning tree, which is walked in a loop.
    chain = [node]
    while isinstance(left := chain[-1].left, ast.BinOp):
        chain.append(left)
    value = evaluate(m, chain[-1].left)
    for link in reversed(chain):
        value = operators.binary(m, operators.NAMES[type(link.op)], value, evaluate(m, link.right), link)
        m.frame.values[link] = value
        if m.recorder and link is not node and isinstance(value, _NOTED):
            m.recorder.note(m, m.source.span(link), "expression", value)
    return value


def _unary(m: Machine, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return boolean(negate(test(m, node.operand)))
    return operators.unary(m, operators.NAMES[type(node.op)], evaluate(m, node.operand), node)


def _boolean(m: Machine, node: ast.BoolOp, start: int = 0) -> Value:
    value = evaluate(m, node.values[start])
    if start == len(node.values) - 1:
        return value
    condition = tested(m, value, node.values[start])
    stops = negate(condition) if isinstance(node.op, ast.And) else condition

    def stopped() -> Value:
        return boolean(isinstance(node.op, ast.Or)) if isinstance(value, Truth) else m.narrow(value)

    return branching.fork(m, stops, stopped, lambda: _boolean(m, node, start + 1)) or value


def _test_chain(m: Machine, nodes: list[ast.expr], conjunction: bool) -> Condition:
    first = test(m, nodes[0])
    if len(nodes) == 1:
        return first
    goes_on = first if conjunction else negate(first)
    rest: list[Condition] = []

    def later() -> Value:
        rest.append(_test_chain(m, nodes[1:], conjunction))
        return NONE

    branching.fork(m, goes_on, later, lambda: NONE)
    return (all_of if conjunction else any_of)([first, *rest]) if rest else not conjunction


def _compare(m: Machine, node: ast.Compare) -> Value:
    left = evaluate(m, node.left)
    results: list[Value] = []
    for operator, comparator in zip(node.ops, node.comparators):
        right = evaluate(m, comparator)
        if isinstance(operator, ast.Is | ast.IsNot):
            same = truth.identical(m, left, right)
            results.append(boolean(same if isinstance(operator, ast.Is) else negate(same)))
        elif isinstance(operator, ast.In | ast.NotIn):
            found = operators.contains(m, right, left, node)
            results.append(found if isinstance(operator, ast.In) else boolean(negate(truth.truth(m, found, node))))
        else:
            results.append(operators.binary(m, operators.NAMES[type(operator)], left, right, node))
        left = right
    return results[0] if len(results) == 1 else boolean(all_of([tested(m, each, node) for each in results]))


def _conditional(m: Machine, node: ast.IfExp) -> Value:
    result = branching.fork(m, test(m, node.test), lambda: evaluate(m, node.body), lambda: evaluate(m, node.orelse))
    return result or _unsupported(m, node)


def _slice(m: Machine, node: ast.Slice) -> Value:
    start, stop, step = (NONE if part is None else evaluate(m, part) for part in (node.lower, node.upper, node.step))
    if isinstance(start, Array) and start.shape == () and not m.regions and (length := _window(m, node)) is not None:
        first = Symbol(minimum=0)  # it is drawn, as the start of a training example is
        return Slice(Int(first), Int(first + length), step)
    return Slice(start, stop, step)


def _window(m: Machine, node: ast.Slice) -> Size | None:
    """The `n` of `a : a + n`."""
    match node:
        case ast.Slice(ast.expr() as start, ast.BinOp(left, ast.Add(), right)) if ast.dump(left) == ast.dump(start):
            length = m.frame.values.get(right)
            is_pure = not any(isinstance(each, ast.Call) for each in ast.walk(start))
            return length.size if is_pure and isinstance(length, Int) else None
    return None


def _formatted(m: Machine, node: ast.JoinedStr) -> Value:
    if m.allowance is budgets.WITHOUT_ARRAYS and not m.frame.namespace.module.uses_jaxtyping and not m.frame.loops:
        return m.unknown(Why.NOT_CONSTANT("a string is not a constant"), node)
    parts: list[object] = []
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            value = m.narrow(evaluate(m, part.value))
            if m.regions:
                on_format.fire(Call(m, part), value)
            parts.append(key_of(value) if part.format_spec is None and part.conversion == -1 else ...)
        else:
            parts.append(getattr(part, "value", ...))
    if ... in parts or sum(len(str(part)) for part in parts) > 999:
        return m.unknown(Why.NOT_CONSTANT("a string is not a constant"), node)
    return Const("".join(map(str, parts)), m.place(node))


def _walrus(m: Machine, node: ast.NamedExpr) -> Value:
    value = evaluate(m, node.value)
    statements.assign(m, node.target, value)
    return value


def _yield(m: Machine, node: ast.Yield | ast.YieldFrom) -> Value:
    value = evaluate(m, node.value) if node.value else NONE
    items = iteration.items_of(m, value, node) if isinstance(node, ast.YieldFrom) else (value,)
    for each in map(element_of, items):
        m.frame.yielded = each if m.frame.yielded is None else widen(m, m.frame.yielded, each)
    if (listed := m.frame.yields) is not None:
        m.trail.set(listed.cell, "items", containers.bounded(m, listed.items + items))
    return _unsupported(m, node)


def _unsupported(m: Machine, node: ast.expr) -> Value:
    return m.unknown(Why.LANGUAGE("an expression is not followed"), node)


_EVALUATORS: dict[type[ast.expr], Callable[[Machine, Any], Value]] = {
    ast.Name: _name,
    ast.Constant: _constant,
    ast.Attribute: lambda m, node: attributes.load(m, evaluate(m, node.value), node.attr, node),
    ast.Subscript: lambda m, node: subscripts.load(m, evaluate(m, node.value), evaluate(m, node.slice), node),
    ast.Call: lambda m, node: calls.evaluate_call(m, node),
    ast.Tuple: lambda m, node: Tuple(_items(m, node.elts)),
    ast.List: lambda m, node: List(_items(m, node.elts)),
    ast.Set: _set,
    ast.Dict: _dict,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _boolean,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.Slice: _slice,
    ast.JoinedStr: _formatted,
    ast.NamedExpr: _walrus,
    ast.Lambda: make_function,
    ast.Await: lambda m, node: evaluate(m, node.value),
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
    **dict.fromkeys(
        (ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp), lambda m, node: loops.comprehension(m, node)
    ),
}
