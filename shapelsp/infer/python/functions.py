"""Running a function: for a caller's values, or generically, for whatever its annotations admit."""

from __future__ import annotations

import ast
from functools import partial

from shapelsp.infer.operations import dispatch, escapes
from shapelsp.infer.operations.containers import refreshed
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_enter, on_return
from shapelsp.infer.python import annotations as reader
from shapelsp.infer.python import (
    array_likes,
    classes,
    conformance,
    derivation,
    expressions,
    from_hints,
    implementations,
    instances,
    statements,
)
from shapelsp.infer.python.axis_scopes import AxisScope, axis_key, formula_names, names_in
from shapelsp.infer.state import branching, following, metering, provisos
from shapelsp.infer.state.ledger import Proviso
from shapelsp.infer.state.machine import Entered, Machine
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Class,
    Dict,
    Function,
    Instance,
    Int,
    List,
    Many,
    Place,
    Tuple,
    Unknown,
    Value,
    exact,
    is_none,
    leaves,
    number_kind,
)
from shapelsp.infer.values.declarations import Origin, Signature
from shapelsp.infer.values.frames import Dialect, Frame
from shapelsp.infer.values.hints import (
    ANYTHING,
    NONE_HINT,
    ArrayHint,
    ClassHint,
    DictHint,
    Hint,
    PlainHint,
    SequenceHint,
    TupleHint,
    has_shape,
    shaped_parts,
    union,
)
from shapelsp.shapes.causes import FINDING, Cause, Why
from shapelsp.shapes.shape import runs_of
from shapelsp.shapes.sizes import Kind
from shapelsp.syntax import signatures
from shapelsp.syntax.bindings import changes_others
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.source import Located


def signature(m: Machine, function: Function) -> Signature:
    node = function.node
    if isinstance(node, ast.Lambda):
        return Signature({}, ANYTHING, False)
    namespace = function.owner.namespace if function.owner else function.namespace

    def compute(inner: Machine) -> Signature:
        hints = {
            parameter.arg: reader.hint_of(inner, parameter.annotation, namespace, function.closure)
            for parameter in signatures.parameters(node)
            if parameter.annotation
        }
        for parameter, wrapper in ((node.args.vararg, SequenceHint), (node.args.kwarg, DictHint)):
            if parameter is not None:
                element = hints.get(parameter.arg, ANYTHING)
                hints[parameter.arg] = SequenceHint(element, True) if wrapper is SequenceHint else DictHint(element)
        unwritten = []
        for name, default in signatures.default_nodes(node).items():
            if name in hints and isinstance(default, ast.Constant) and default.value is None:
                unwritten += [name] * derivation.refuses_none(hints[name])
                hints[name] = union([hints[name], NONE_HINT])
        returns = reader.hint_of(inner, node.returns, namespace, function.closure)
        return Signature(hints, returns, any(map(has_shape, [returns, *hints.values()])), tuple(unwritten))

    if function.closure is None:
        return m.program.remember(m, (node, "signature"), namespace, compute, Signature({}, ANYTHING, False))
    if (function, "signature") not in m.remembered:
        m.remembered[function, "signature"] = compute(m)
    known: Signature = m.remembered[function, "signature"]
    return known


def underlying(m: Machine, value: Value, owner: Class, name: str) -> Function | None:
    """A method without its decorators."""
    if isinstance(value, Function) and value.owner is owner:
        return value
    nodes = [node for node in owner.node.body if isinstance(node, FunctionNode) and node.name == name]
    return Function(nodes[-1], owner.outer.module, owner.closure, owner) if nodes else None


def call(m: Machine, function: Function, arguments: Arguments, node: Located) -> Value:
    result = _call(m, function, arguments, node)
    if isinstance(function.node, ast.AsyncFunctionDef):
        nearby = [each for statement in m.frame.statements[-1:] for each in ast.walk(statement)]
        if not any(isinstance(each, ast.Await) and each.value is node for each in nearby):
            return m.unknown(Why.LANGUAGE("a coroutine is not followed"), node)
    return result


def _call(m: Machine, function: Function, arguments: Arguments, node: Located) -> Value:
    declared = signature(m, function)
    local = function.closure is not None and function.closure.local
    frame = Frame(function.namespace, function, function.closure, local, m.place(node))
    frame.variables.update(bind(m, function, arguments, node))
    scope = frame.axes = AxisScope()
    if declared.has_shapes:
        scope.frame = _snapshot(frame)
    title = function.owner.name if function.name == "__init__" and function.owner else function.name
    claims = {
        name: derivation.Claim(frame.variables[name], hint, f"`{name}` of `{title}`")
        for name, hint in declared.hints.items()
    }
    derivation.derive(m, list(claims.values()), scope, node)
    for name in declared.none_by_default:  # a checker passes the default, but not a None that is handed over
        passed = list(frame.variables)[: len(arguments.positional)]
        if (name in passed or name in arguments.named) and any(map(is_none, leaves(m.narrow(claims[name].value)))):
            provisos.assume(m, f"{claims[name].subject} is not None")
            provisos.rest_on(m, [])
    for name, (value, hint, what, _) in claims.items():
        checked = conformance.check_argument(m, value, hint, scope, what, node)
        if checked is None:
            return m.unknown(FINDING, node)
        frame.variables[name] = checked
    for name in list(scope.stretched):
        if _stretches_further(m, name, declared, frame):
            scope.leave_open(m, name)
    frame.returns = declared.returns
    word = None
    if has_shape(declared.returns) and not local:
        word = Proviso(f"`{function.qualified_name}` returns what its annotation says", callee=function)
    if m.frame.local and declared.has_shapes and m.ledger.is_proving:
        m.ledger.checked_calls.add(m.source.span(node))
    with m.ledger.standing_in(word):
        result = _enter(m, frame, function)
    if isinstance(result, Cause):
        if has_shape(declared.returns):
            m.ledger.assume(word or Proviso(f"`{function.name}` returns what its annotation says"))
        cause = result
        if m.regions and not (metering.is_repeat(m, frame) or implementations.trace(m, function, arguments, node)):
            m.stop(cause, node)
        receiver = next(iter(frame.variables.values()), None)
        if function.owner and isinstance(receiver, Instance):
            instances.forget_changeable(m, receiver, cause)
        escapes.forget_changes(m, function, frame.variables, cause)
        unknown = dispatch.unmodelled(m, cause, arguments, node, own=True)
        made = from_hints.value_of(m, declared.returns, scope.extended(m), Origin(cause, m.place(node)))
        return (metering.likeness(m, frame, cause) or unknown) if isinstance(made, Unknown) or is_none(made) else made
    return result


def run_generic(
    m: Machine, function: Function, scope: AxisScope, receiver: Value | None, *, local: bool = False
) -> Value | None:
    frame = Frame(function.namespace, function, function.closure, local)
    frame.axes = scope
    frame.returns = signature(m, function).returns
    with m.running(frame):
        frame.variables.update(generic_parameters(m, function, scope, receiver))
        if local and m.root and m.root.node is function.node:
            frame.variables.update({name: Int(size) for name, size in m.script.sizes.items()})
        _note_parameters(m, function, declared=True)
    return _body(m, frame, function)


def run_in_place(
    m: Machine, function: Function, parameters: dict[str, Value], node: Located, dialect: Dialect | None
) -> Value | None:
    """A kernel is written for its launch, so in the launch's file its faults and shapes are shown where they are."""
    local = m.frame.local and function.namespace.source is m.source
    frame = Frame(function.namespace, function, function.closure, local, m.place(node), dialect=dialect)
    frame.axes = AxisScope()
    frame.variables.update(parameters)
    with m.running(frame):
        _note_parameters(m, function, declared=False)
    return _body(m, frame, function)


def _note_parameters(m: Machine, function: Function, *, declared: bool) -> None:
    if m.recorder:
        for parameter in signatures.parameters(function.node):
            span = m.source.span(parameter)
            span = span._replace(end_line=span.line, end_column=span.column + len(parameter.arg))
            m.recorder.note(m, span, "parameter", m.frame.variables[parameter.arg], declared=declared)


def generic_parameters(
    m: Machine, function: Function, scope: AxisScope, receiver: Value | None = None
) -> dict[str, Value]:
    """A value for each parameter, from its annotation or else as a given. `receiver` is for the first."""
    declared, node = signature(m, function), function.node
    defaults = signatures.default_nodes(node)
    scope.declare(declared.hints.values())
    scope.frame = Frame(function.namespace, function, function.closure)
    values = scope.frame.variables
    every = signatures.parameters(node)
    if receiver is not None and every and every[0] is not node.args.vararg:
        values[every[0].arg] = receiver
    classes_named = [hint.cls for hint in declared.hints.values() if isinstance(hint, ClassHint)]
    # Arrays come last, since `{name}` in their annotations reads the others.
    for parameter in sorted(every, key=lambda parameter: has_shape(declared.hints.get(parameter.arg, ANYTHING))):
        name = parameter.arg
        hint = declared.hints.get(name) or _hint_of_default(defaults.get(name))
        place = Place(function.namespace.source, parameter)
        origin = Origin(
            Why.PARAMETER(f"the parameter `{name}` has no shape annotation"), place, scope.prefix + name, scope.owner
        )
        origin.is_one_of_several = isinstance(hint, ClassHint) and classes_named.count(hint.cls) > 1
        origin.is_input = scope.kind is not Kind.VARYING
        if name not in values:
            values[name] = from_hints.value_of(m, hint, scope, origin)
        elif has_shape(hint):  # an array-like `self`, which binds names that only its annotation knows
            from_hints.value_of(m, hint, scope, origin)
            if isinstance(receiver, Instance) and isinstance(hint, ArrayHint) and scope.kind is Kind.DECLARED:
                if not any(token.broadcasts for token in hint.tokens or ()):
                    array_likes.assume_shape(m, receiver, scope.shape(m, hint), parameter)
    scope.note_parameters()
    if scope.kind is Kind.DECLARED:
        _assume_as_declared(m, function, declared)
        if m.ranks.expansion and isinstance(m.ranks.expansion[0], str):
            name, rank = m.ranks.expansion[0], m.ranks.expansion[1]
            for run in runs_of(scope.runs.get(name, ())):
                # jaxtyping keeps `*b` and `b` apart, but an author who writes both means one by them.
                m.facts.assume_run(
                    run, (scope.sizes[name],) if rank == 1 and name in scope.sizes else run.expanded(rank)
                )
        promised = scope.extended(m)  # the axes of what is returned are apart too
        for part in shaped_parts(declared.returns):
            m.facts.note_array(promised.shape(m, part))
    return {parameter.arg: values[parameter.arg] for parameter in every}


def _assume_as_declared(m: Machine, function: Function, declared: Signature) -> None:
    """Where the values that are made for the parameters are narrower than what the annotations admit."""
    for name, default in signatures.default_nodes(function.node).items():
        if name not in declared.hints and type(getattr(default, "value", None)) in (int, float):
            provisos.assume(m, f"`{name}` is a number, as its default is")
    tokens = [
        (name, token)
        for name, hint in declared.hints.items()
        for part in shaped_parts(hint)
        for token in part.tokens or ()
    ]
    bound: set[str] = set()  # jaxtyping evaluates a formula over what has been bound before it
    for name, token in tokens:
        if token.kind == "name" and not token.broadcasts:
            bound.add(axis_key(token))
        if token.kind == "symbolic" and (free := formula_names(token) - bound):
            provisos.assume(
                m, f"something binds `{min(free)}` first, without which jaxtyping cannot evaluate `{token.text}`"
            )
        if token.broadcasts and sum(axis_key(other) == axis_key(token) for _, other in tokens) > 1:
            provisos.assume(m, f"`{name}` has the whole of `{axis_key(token)}`, with no 1 in its place")


def bind(m: Machine, function: Function, arguments: Arguments, node: Located) -> dict[str, Value]:
    """Each parameter's value in a call. A call with the wrong arguments is a type checker's to report."""
    declared = function.node.args
    items = list(arguments.positional)
    values: dict[str, Value] = {}
    spread: Many | None = None
    for parameter in declared.posonlyargs + declared.args:
        if items and isinstance(items[0], Many):
            spread = items[0]
        elif items:
            values[parameter.arg] = items.pop(0)  # type: ignore[assignment]
    if declared.vararg:
        values[declared.vararg.arg] = Tuple(
            (Many(m.unknown(Why.NOT_CONSTANT("an argument is not known"), node)),) if spread else tuple(items)
        )
    named = {parameter.arg for parameter in declared.args + declared.kwonlyargs}
    values |= {name: value for name, value in arguments.named.items() if name in named}
    if declared.kwarg:
        others = m.unknown(Why.NOT_CONSTANT("an argument is not known"), node) if arguments.open_named else None
        values[declared.kwarg.arg] = Dict({k: v for k, v in arguments.named.items() if k not in named}, others)
    defaults = None
    for parameter in signatures.parameters(function.node):
        if parameter.arg in values:
            continue
        defaults = signatures.default_nodes(function.node) if defaults is None else defaults
        reachable = spread is not None and parameter not in declared.kwonlyargs
        if reachable and spread and len(items) == 1 and parameter.arg not in defaults:
            values[parameter.arg] = refreshed(m, spread.element)
        elif parameter.arg in defaults and not reachable and not arguments.open_named:
            values[parameter.arg] = _default(m, function, parameter.arg, defaults[parameter.arg])
        else:
            values[parameter.arg] = m.unknown(Why.NOT_CONSTANT("an argument is not known"), node)
    return {parameter.arg: values[parameter.arg] for parameter in signatures.parameters(function.node)}


def _stretches_further(m: Machine, name: str, declared: Signature, frame: Frame) -> bool:
    """Whether `*#name` may meet an array that the signature does not show: a field, or an unannotated argument."""
    key, values = f"*{name}", frame.variables.values()
    held = (classes.fields(m, value.cls).values() for value in values if isinstance(value, Instance))
    if any(key in names_in(field.hint) for fields in held for field in fields):
        return True
    alone = sum(key in names_in(hint) for hint in declared.hints.values()) == 1
    return alone and any(isinstance(frame.variables[each], Unknown) for each in frame.variables.keys() - declared.hints)


def _default(m: Machine, function: Function, name: str, node: ast.expr) -> Value:
    if function.defaults is not None:
        return function.defaults[name]
    namespace = function.owner.namespace if function.owner else function.namespace
    with m.ledger.silence(), m.running(Frame(namespace, before=function.node.lineno)):
        return expressions.evaluate(m, node)


def _hint_of_default(node: ast.expr | None) -> Hint:
    """A parameter is taken to be of its default's type, though not to have its value."""
    if isinstance(node, ast.Tuple) and 1 < len(node.elts) <= 8:
        members = tuple(map(_hint_of_default, node.elts))
        return TupleHint(members) if ANYTHING not in members else ANYTHING
    kind = type(node.value).__name__ if isinstance(node, ast.Constant) else ""
    return PlainHint(kind) if kind in ("int", "float", "bool") else ANYTHING


def _snapshot(frame: Frame) -> Frame:
    copy = Frame(frame.namespace, frame.function, frame.parent)
    copy.variables.update(frame.variables)
    return copy


def _enter(m: Machine, frame: Frame, function: Function) -> Value | Cause:
    """The result, or why the body was not followed."""
    node = function.node
    is_stub = function.namespace.source.path.endswith(".pyi")
    if is_stub and function.name == "__init__":
        return instances.keep_arguments(m, frame.variables)
    if signatures.is_abstract(node) or is_stub:
        return Why.CALLEE(f"`{function.name}` is abstract, with no shape in its annotation")
    if isinstance(frame.returns, PlainHint) and frame.returns.kind == "str" and not m.regions:
        if signatures.is_longer(node, 2):
            return Why.NOT_CONSTANT("a string is not a constant")
    if m.follower is None:
        return metering.run(m, frame, function, partial(_body, m, frame, function))
    if isinstance(result := following.run(m, function, partial(_body, m, frame, function)), Cause):
        m.follower.skipped(Call(m, frame.site.node if frame.site else node), result)
    return result


def _body(m: Machine, frame: Frame, function: Function) -> Value | None:
    node = function.node
    m.state(Entered).add(node)
    exits = frame.exits = branching.open_exits(m)
    with m.running(frame):
        if m.regions:
            m.note_traced(m.source.name_span(node), function.qualified_name)
        on_enter.fire(Call(m, node), function)
        if isinstance(node, ast.Lambda):
            return expressions.evaluate(m, node.body)
        frame.yields = List() if m.meter.in_model and m.source.is_generator(node) else None
        last = NONE if statements.block(m, node.body) else None
        if last is not None and frame.returns and frame.axes and not m.source.is_generator(node):
            derivation.derive(
                m, [derivation.Claim(NONE, frame.returns, "the result")], frame.axes.extended(m), node.body[-1]
            )
        if m.recorder and last is not None:
            m.recorder.note_ties(m, m.source.span(node.body[-1]))
        result, frame.exits = branching.gather(m, exits, last), None
        if frame.yielded is not None or m.source.is_generator(node):
            yielded = List((Many(frame.yielded or m.unknown(Why.LANGUAGE("a generator yields nothing known"), node)),))
            if m.ledger.is_proving and changes_others(node):
                provisos.assume(m, f"the generator `{function.name}` is run at once, and to its end")
            if frame.returns is not None and has_shape(frame.returns):
                m.lose(Why.LANGUAGE("what a generator yields is not checked"), m.place(node))
            is_listed = result is not None and frame.yields is not None and exact(frame.yields.items) is not None
            return frame.yields if is_listed else yielded
        if result is not None:
            on_return.fire(Call(m, node), function, result)
        if m.recorder and result is not None and node.returns is None and not number_kind(result):
            m.recorder.note(m, m.source.name_span(node), "return", result)
        return result
