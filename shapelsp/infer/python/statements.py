"""Executes statements. Each says whether control reaches the next one."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from shapelsp.infer.operations import containers
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OWN_ARRAYS, on_delete_item, on_discard, on_store_outer, on_with
from shapelsp.infer.python import annotations as reader
from shapelsp.infer.python import (
    attributes,
    calls,
    conformance,
    definitions,
    expressions,
    iteration,
    loops,
    operators,
    resolution,
    subscripts,
    truth,
    unannotated,
)
from shapelsp.infer.python.axis_scopes import AxisScope
from shapelsp.infer.reading import FUNCTION_TYPES
from shapelsp.infer.state import branching, budgets, dtype_tests
from shapelsp.infer.state.budgets import Exhausted
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Dict,
    Instance,
    Native,
    Tuple,
    Unknown,
    Value,
    constant,
    element_of,
    exact,
    guesses,
    key_of,
)
from shapelsp.infer.values.conditions import Condition, Test, any_of, negate
from shapelsp.infer.values.declarations import AttributeHints, UnknownContexts
from shapelsp.infer.values.frames import frame_holding
from shapelsp.infer.values.hints import ANYTHING, ArrayHint, ClassHint, has_shape
from shapelsp.shapes.causes import Why
from shapelsp.shapes.trail import MISSING
from shapelsp.syntax.bindings import bound_name

_EXITS = ("sys.exit", "builtins.exit", "builtins.quit", "typing.assert_never")
# A handler for one of these means that the author expects a shape error there.
_SHAPE_ERRORS = frozenset("Exception BaseException RuntimeError ValueError TypeError IndexError".split())


def block(m: Machine, body: list[ast.stmt]) -> bool:
    for node in body:  # noqa: SIM110  (`all` would put a C frame between every two calls)
        if not execute(m, node):
            return False
    return True


def execute(m: Machine, node: ast.stmt) -> bool:
    m.meter.steps += 1
    if m.meter.steps > m.meter.limit:
        raise Exhausted
    executor = _EXECUTORS.get(type(node))
    if executor is None:
        return True
    executing = m.frame.statements
    executing.append(node)
    try:
        if m.frame.dialect and (own := m.frame.dialect.get(type(node))):
            return own(Call(m, node), node, partial(executor, m, node)) is not False
        return executor(m, node) is not False
    finally:
        executing.pop()


def assign(m: Machine, target: ast.expr, value: Value, *, declared: bool = False) -> None:
    if m.recorder and isinstance(target, ast.Name | ast.Attribute):
        m.recorder.note(m, m.source.span(target), "variable", value, declared=declared)
    if isinstance(target, ast.Name):
        bind(m, target.id, value, target)
    elif isinstance(target, ast.Attribute):
        owner = m.narrow(expressions.evaluate(m, target.value))
        if isinstance(owner, Array) and target.attr in ("data", "shape"):
            replaced = value if target.attr == "data" else m.unknown(Why.CHANGED("`.shape` is assigned"), target)
            expressions.rebind(m, held := target.value, replaced)
            if isinstance(held, ast.Attribute) and isinstance(layer := m.frame.values.get(held.value), Native):
                attributes.store(m, layer, held.attr, replaced, held)
        attributes.store(m, owner, target.attr, value, target)
    elif isinstance(target, ast.Subscript):
        container, key = expressions.evaluate(m, target.value), expressions.evaluate(m, target.slice)
        subscripts.store(m, container, key, value, target)
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(m, target, value)


def bind(m: Machine, name: str, value: Value, node: ast.expr | ast.stmt) -> None:
    frame = m.frame
    if kind := frame.outer_names.get(name):
        on_store_outer.fire(Call(m, node), name, value)
        if kind == "nonlocal":
            frame = frame_holding(frame.parent, name) or frame
        elif top := m.script.top_of(frame.namespace):
            frame = top
        elif m.meter.budget in (budgets.COMPILING, budgets.WITH_ARRAYS):  # for its callees to see
            m.trail.set(m.script.rebound, (frame.namespace, name), value)
            m.meter.saw_callers = True
    m.trail.set(frame.variables, name, value)


def _unpack(m: Machine, target: ast.Tuple | ast.List, value: Value) -> None:
    star = next((at for at, each in enumerate(target.elts) if isinstance(each, ast.Starred)), None)
    values = exact(value.items) if isinstance(value, Tuple) and star is None else None
    if values is None or len(values) != len(target.elts):
        value = iteration.unpack(m, value, len(target.elts), star, target)
        values = tuple(_component(m, value, at) for at in range(len(target.elts)))
    unannotated.name_axes(m, target.elts, values)
    for element, each in zip(target.elts, values):
        assign(m, element.value if isinstance(element, ast.Starred) else element, each)


def _component(m: Machine, unpacked: Value, at: int) -> Value:
    def pick(one: Value) -> Value:
        if isinstance(one, Tuple):
            return element_of(one.items[at])
        if isinstance(one, Unknown):
            return Unknown(one.cause, one.place)
        return Unknown(Why.CONTAINER("an unpacking is not understood"))

    return branching.each(m, unpacked, pick) or unpacked


def _assignment(m: Machine, node: ast.Assign) -> None:
    value = expressions.evaluate(m, node.value)
    for target in node.targets:
        assign(m, target, value)


def _annotated(m: Machine, node: ast.AnnAssign) -> None:
    shared = not m.frame.local and m.frame.function is not None and m.frame.function.closure is None
    hint = reader.hint_of(m, node.annotation, m.frame.namespace) if shared else reader.read(m, node.annotation)
    if isinstance(node.target, ast.Attribute) and isinstance(
        owner := expressions.evaluate(m, node.target.value), Instance
    ):
        m.state(AttributeHints)[owner, node.target.attr] = hint, m.place(node)
    if node.value is None:
        return
    value = expressions.evaluate(m, node.value)
    axes = next((frame.axes for frame in reversed(m.frames) if frame.axes and frame.function), None)
    scope = (m.frame.axes or (axes if m.frame.parent else None) or AxisScope()).extended(m)
    if m.frame.namespace.cls is None or m.frame.function is not None:  # in a class body the value is only a default
        value = conformance.check_variable(m, value, hint, scope, ast.unparse(node.target), node.value)
    assign(m, node.target, value, declared=has_shape(hint))


def _augmented(m: Machine, node: ast.AugAssign) -> None:
    name, target = operators.NAMES[type(node.op)], node.target
    if isinstance(target, ast.Subscript):
        container, key = expressions.evaluate(m, target.value), expressions.evaluate(m, target.slice)
        old = m.frame.values[target] = subscripts.load(m, container, key, target)
        result = operators.binary(m, name, old, expressions.evaluate(m, node.value), node, in_place=True)
        # A fault was reported by the read or by the operation, but a store in a kernel is stricter than both.
        with m.ledger.silence(not (isinstance(container, Array) and container.library in OWN_ARRAYS)):
            subscripts.store(m, container, key, result, target)
        return
    old = expressions.evaluate(m, target)
    assign(m, target, operators.binary(m, name, old, expressions.evaluate(m, node.value), node, in_place=True))


def _expression(m: Machine, node: ast.Expr) -> bool:
    if isinstance(node.value, ast.Constant):
        return True
    mark, yielded, assumed = m.trail.mark(), m.frame.yielded, len(m.ledger.provisos)
    on_discard.fire(Call(m, node), expressions.evaluate(m, node.value))
    if m.trail.mark() == mark and m.frame.yielded is yielded:
        m.ledger.drop_results(assumed)
    return not _exits(m, node.value)


def _exits(m: Machine, node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Attribute(ast.Name(owner), "error")):
            return guesses.is_argument_parser(owner)
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in ("exit", "quit", "assert_never"):
            return resolution.library_name(m, node.func) in _EXITS
    return False


def _return(m: Machine, node: ast.Return) -> bool:
    frame = m.frame
    value = expressions.evaluate(m, node.value) if node.value else NONE
    if frame.returns is not None and frame.returns is not ANYTHING and frame.axes is not None:
        value = conformance.check_return(m, value, frame.returns, frame.axes, node)
    if m.recorder:
        m.recorder.note_ties(m, m.source.span(node))
    if frame.exits is not None:
        branching.leave(m, frame.exits, value)
    return False


def _jump(m: Machine, node: ast.Break | ast.Continue) -> bool:
    if m.frame.loops:
        branching.leave(m, m.frame.loops[-1][isinstance(node, ast.Continue)], NONE)
    return False


def _branch(m: Machine, condition: Condition, yes: Callable[[], bool], no: Callable[[], bool]) -> bool:
    return branching.fork(m, condition, lambda: NONE if yes() else None, lambda: NONE if no() else None) is not None


def _if(m: Machine, node: ast.If) -> bool:
    is_guard = isinstance(node.body[0], ast.Raise) and not node.orelse and not m.regions
    *earlier, last = _operands(node.test, ast.Or) if is_guard else [node.test]
    return all(_if_so(m, test, node) for test in earlier) and _if_so(m, last, node)


def _if_so(m: Machine, test: ast.expr, node: ast.If) -> bool:
    condition = expressions.test(m, test)
    goes_on = _branch(m, condition, lambda: block(m, node.body), lambda: block(m, node.orelse))
    if isinstance(node.body[-1], ast.Raise):
        m.decisions.require(negate(condition))
        dtype_tests.narrow(m)
    return goes_on


def _assert(m: Machine, node: ast.Assert) -> bool:
    """The parts of `a and b` are asserted in turn, so that `b` is about the axes that `a` has shown."""
    return all(_holds(m, test, node) for test in _operands(node.test, ast.And))


def _operands(test: ast.expr, operator: type[ast.boolop]) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, operator) else [test]


def _holds(m: Machine, test: ast.expr, node: ast.Assert) -> bool:
    condition = expressions.test(m, test)
    if m.decisions.decide(condition) is False:
        return False
    m.decisions.assume(condition)
    m.decisions.require(condition)
    dtype_tests.narrow(m)
    match test:
        case ast.Call(ast.Name("isinstance"), [subject, kind]) if isinstance(
            old := m.frame.values.get(subject), Unknown
        ):
            hint = reader.to_hint(m, m.frame.values[kind])
            if isinstance(hint, ArrayHint | ClassHint):
                expressions.rebind(m, subject, conformance.Check(m, AxisScope(), node).conform(old, hint))
    return True


def _with(m: Machine, node: ast.With | ast.AsyncWith, at: int = 0) -> bool:
    if at == len(node.items):
        return block(m, node.body)
    item = node.items[at]
    manager = m.narrow(expressions.evaluate(m, item.context_expr))
    call = Call(m, item.context_expr)
    on_with.fire(call, manager)
    entered = _special(m, manager, "__enter__", (), item.context_expr)
    if item.optional_vars is not None:
        assign(m, item.optional_vars, entered)
    if isinstance(manager, Instance):
        completed = _with_unknown(m, node, at)
        _special(m, manager, "__exit__", (NONE, NONE, NONE), item.context_expr)
        return completed
    if isinstance(manager, Native):
        return manager.around(call, lambda: _with(m, node, at + 1))
    callee = getattr(item.context_expr, "func", None)
    if not guesses.expects_failure(getattr(callee, "attr", getattr(callee, "id", ""))):
        return _with_unknown(m, node, at)

    def expected_to_fail() -> bool:
        with m.ledger.silence(), m.ledger.aside(), m.within(None), m.unobserved():
            return _with(m, node, at + 1)

    return _branch(m, Test(), expected_to_fail, lambda: True)


def _with_unknown(m: Machine, node: ast.With | ast.AsyncWith, at: int) -> bool:
    m.state(UnknownContexts).count += 1
    try:
        return _with(m, node, at + 1)
    finally:
        m.state(UnknownContexts).count -= 1


def _special(m: Machine, manager: Value, name: str, given: tuple[Value, ...], node: ast.expr) -> Value:
    method = attributes.method(m, manager, name, node) if isinstance(manager, Instance) else None
    return (
        calls.call(m, method, Arguments(given), node)
        if method
        else m.unknown(Why.LANGUAGE("a `with` is not followed"), node)
    )


def _try(m: Machine, node: ast.Try | ast.TryStar) -> bool:
    def attempt() -> bool:
        with m.ledger.silence(any(map(_swallows_shape_errors, node.handlers))):
            completed = block(m, node.body)
        return completed and block(m, node.orelse)

    def handle(handlers: list[ast.ExceptHandler]) -> bool:
        def first() -> bool:
            if handlers[0].name:
                bind(m, handlers[0].name, m.unknown(Why.LANGUAGE("an exception"), node), node)
            return block(m, handlers[0].body)

        return first() if len(handlers) == 1 else _branch(m, Test(), first, lambda: handle(handlers[1:]))

    def interrupted() -> bool:
        """The exception may have come after any assignment, but for one that ends the body."""
        done = node.body[:-1] if isinstance(node.body[-1], ast.Assign | ast.AnnAssign) else node.body
        for each in (each for statement in done for each in ast.walk(statement)):
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store) and each.id in m.frame.variables:
                cause = Why.BRANCHES("a variable may have been assigned before an exception")
                m.trail.set(m.frame.variables, each.id, m.unknown(cause, each))
        return handle(handlers)

    handlers = [each for each in node.handlers if not _caught(each) <= {"ImportError", "ModuleNotFoundError"}]
    if handlers and all(map(_is_no_alternative, handlers)):
        _branch(m, Test(), lambda: True, lambda: interrupted() and False)  # only for what they may be faulted for
        handlers = []
    alive = _branch(m, Test(), attempt, interrupted) if handlers else attempt()
    return block(m, node.finalbody) and alive


def _caught(handler: ast.ExceptHandler) -> set[str]:
    kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    return {"Exception" if kind is None else ast.unparse(kind) for kind in kinds}


def _is_no_alternative(handler: ast.ExceptHandler) -> bool:
    """Whether the body of its `try` is still meant to run to the end."""
    return isinstance(handler.body[-1], ast.Raise) or _caught(handler) == {"KeyboardInterrupt"}


def _swallows_shape_errors(handler: ast.ExceptHandler) -> bool:
    return not _SHAPE_ERRORS.isdisjoint(_caught(handler)) and not isinstance(handler.body[-1], ast.Raise)


def _match(m: Machine, node: ast.Match) -> bool:
    subject = expressions.evaluate(m, node.subject)

    def cases(remaining: list[ast.match_case]) -> bool:
        if not remaining:
            return True
        case = remaining[0]
        for part in ast.walk(case.pattern):
            if name := getattr(part, "name", None) or getattr(part, "rest", None):
                bind(
                    m,
                    name,
                    subject if part is case.pattern else m.unknown(Why.LANGUAGE("a pattern is not followed"), node),
                    node,
                )
        condition = _matches(m, subject, case.pattern) if case.guard is None else Test()
        return _branch(m, condition, lambda: block(m, case.body), lambda: cases(remaining[1:]))

    return cases(node.cases)


def _matches(m: Machine, subject: Value, pattern: ast.pattern) -> Condition:
    if isinstance(pattern, ast.MatchValue):
        return truth.equal(m, subject, expressions.evaluate(m, pattern.value))
    if isinstance(pattern, ast.MatchSingleton):
        return truth.identical(m, subject, constant(pattern.value))
    if isinstance(pattern, ast.MatchOr):
        return reduce(lambda a, b: any_of([a, b]), (_matches(m, subject, each) for each in pattern.patterns))
    return True if isinstance(pattern, ast.MatchAs) and pattern.pattern is None else Test()


def _import(m: Machine, node: ast.Import | ast.ImportFrom) -> None:
    if m.frame.function is not None:  # a module's own are looked up when they are used
        for alias in node.names:
            bind(m, bound_name(alias), resolution.imported(m, node, alias), node)


def _outer(m: Machine, node: ast.Global | ast.Nonlocal) -> None:
    m.frame.outer_names.update(dict.fromkeys(node.names, type(node).__name__.lower()))


def _delete(m: Machine, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Name):
            m.trail.set(m.frame.variables, target.id, MISSING)
        elif isinstance(target, ast.Attribute):
            if isinstance(owner := m.narrow(expressions.evaluate(m, target.value)), Instance) and m.follower:
                attributes.store(m, owner, target.attr, NONE, target)  # so that it no longer counts as a part
        elif isinstance(target, ast.Subscript):
            container = m.narrow(expressions.evaluate(m, target.value))
            on_delete_item.fire(Call(m, target), container)
            key = key_of(m.narrow(expressions.evaluate(m, target.slice)))
            if isinstance(container, Dict) and key is not ...:
                kept = {name: value for name, value in container.entries.known.items() if name != key}
                m.trail.set(container.cell, "entries", container.entries._replace(known=kept))
            else:
                held = container.contents() if isinstance(container, Native) else None
                containers.forget(m, held or container, Why.CONTAINER("an item is deleted"))


_EXECUTORS: dict[type[ast.stmt], Callable[[Machine, Any], bool | None]] = {
    ast.Assign: _assignment,
    ast.AnnAssign: _annotated,
    ast.AugAssign: _augmented,
    ast.Expr: _expression,
    ast.Return: _return,
    ast.Raise: lambda m, node: False,
    ast.If: _if,
    ast.Assert: _assert,
    ast.Match: _match,
    ast.Delete: _delete,
    ast.ClassDef: lambda m, node: definitions.define_class(m, node),
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), lambda m, node: loops.run(m, node)),
    **dict.fromkeys(FUNCTION_TYPES, lambda m, node: definitions.define_function(m, node)),
    **dict.fromkeys((ast.Break, ast.Continue), _jump),
    **dict.fromkeys((ast.With, ast.AsyncWith), _with),
    **dict.fromkeys((ast.Try, ast.TryStar), _try),
    **dict.fromkeys((ast.Import, ast.ImportFrom), _import),
    **dict.fromkeys((ast.Global, ast.Nonlocal), _outer),
}
