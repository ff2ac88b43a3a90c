"""`def` and `class` statements."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_class
from shapelsp.infer.python import annotations as reader
from shapelsp.infer.python import calls, classes, expressions, functions, resolution, statements
from shapelsp.infer.python.axis_scopes import AxisScope
from shapelsp.infer.state.machine import Entered, Machine
from shapelsp.infer.values import Arguments, Class, Function, Value
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.hints import shaped_parts
from shapelsp.shapes.sizes import Kind
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode


def define_function(m: Machine, node: FunctionNode) -> None:
    with m.meter.decorating():
        decorators = [(each, expressions.evaluate(m, each)) for each in node.decorator_list]
    function = expressions.make_function(m, node)
    if function.closure is not None and m.frame.local and not m.regions and function.owner is None:
        report_annotations(m, node)
        _check_later(m, function)
    value: Value = function
    for decorator_node, decorator in reversed(decorators):
        with m.meter.decorating():
            value = calls.call(m, decorator, Arguments((value,)), decorator_node)
    statements.bind(m, node.name, value, node)


def define_class(m: Machine, node: ast.ClassDef) -> None:
    """A module's class is run only for what its body and decorators report: its members are worked out on demand."""
    outer = m.frame
    in_function = outer.function is not None or outer.parent is not None
    cls = Class(node, outer.namespace, outer) if in_function else classes.class_for(outer.namespace, node)
    body = Frame(cls.namespace, parent=outer if in_function else None, local=outer.local, site=outer.site)
    expressions.capture(outer)
    with m.running(body):
        for statement in node.body:
            body.before = statement.lineno
            statements.execute(m, statement)
    if in_function:
        cls.members = dict(body.variables)
    classes.decorate(m, cls)
    on_class.fire(Call(m, node), cls)
    statements.bind(m, node.name, cls, node)


def report_annotations(m: Machine, node: FunctionNode) -> None:
    """Reads a signature where its faults are heard, since `functions.signature` reads it in silence."""
    recorder, m.recorder = m.recorder, None
    parameters = signatures.parameters(node)
    written = [each for each in (*(parameter.annotation for parameter in parameters), node.returns) if each]
    hints = [reader.read(m, each) for each in written if _may_be_faulty(m, each)]
    if m.names_axes:  # braces in an alias must find their names among the parameters of each function that uses it
        aliases = (reader.read(m, each) for each in written if isinstance(each, ast.Name))
        hints += [hint for hint in aliases if any("{" in part.text for part in shaped_parts(hint))]
    if any(
        token.per_leaf or token.kind == "symbolic"
        for hint in hints
        for part in shaped_parts(hint)
        for token in part.tokens or ()
    ):
        hints += [reader.read(m, each) for each in written if not _may_be_faulty(m, each)]  # an alias may bind names
        reader.report_unreadable(m, hints, {parameter.arg for parameter in parameters})
    m.recorder = recorder


def own_callee(m: Machine, function: Function) -> str | None:
    """The first thing that a function within the entry point calls, which may be an annotated function."""
    if function.closure is None or not function.closure.local:
        return None
    for callee in (each.func for each in ast.walk(function.node) if isinstance(each, ast.Call)):
        is_method = isinstance(callee, ast.Attribute) and calls.is_name_of_plain_method(callee.attr)
        if not (is_method or resolution.library_name(m, callee, function.namespace)):
            return signatures.quoted(callee)
    return None


def _may_be_faulty(m: Machine, node: ast.expr) -> bool:
    """Only a string can be, or a subscript in a file that uses jaxtyping."""
    subscripts = m.frame.namespace.module.uses_jaxtyping
    return not isinstance(node, ast.Name) and any(
        isinstance(getattr(part, "value", None), str) or (subscripts and isinstance(part, ast.Subscript))
        for part in ast.walk(node)
    )


def _check_later(m: Machine, function: Function) -> None:
    """A nested function is checked against its own annotations too, once the variables that it reads are set."""
    if (function.node, "deferred") in m.remembered:
        return
    m.remembered[function.node, "deferred"] = True

    def check() -> None:
        called = function.node in m.state(Entered)
        if signatures.is_abstract(function.node) or (called and not functions.signature(m, function).has_shapes):
            return
        # Its axis names are tied to the enclosing function's sizes as they meet, whatever they are called.
        mark, recorder = m.trail.mark(), m.recorder
        m.recorder = None if called else recorder
        try:
            with m.ledger.aside():
                functions.run_generic(m, function, AxisScope(Kind.GIVEN, owner=object()), None, local=True)
        finally:
            m.recorder = recorder
            m.trail.rewind(mark)

    m.deferred.append(check)
