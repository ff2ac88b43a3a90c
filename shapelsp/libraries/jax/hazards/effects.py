"""Python's side effects in a traced function, which happen while it is traced and never again."""

from __future__ import annotations

import ast
import re

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_operation, on_store_attribute, on_store_item, on_store_outer
from shapelsp.infer.python import classes
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Array, Const, Instance, Unknown, Value, number_kind
from shapelsp.infer.values.frames import frame_holding
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.hazards.events import SideEffect
from shapelsp.libraries.jax.hazards.evidence import is_handled, is_outside, root_name
from shapelsp.libraries.jax.traces import Mode, Trace, holds_tracer, is_tracer, open_traces
from shapelsp.libraries.tracing.chain import chain

_CLOCK = re.compile(
    r"time\.(time|perf_counter|monotonic|process_time)(_ns)?|datetime\.(datetime|date)\.(now|utcnow|today)"
)
_RANDOM = re.compile(r"(numpy\.)?random\.(Generator\.|RandomState\.)?(?!seed|default_rng|[gs]et_?state)[a-z_0-9]+")
_WATCHED = ("builtins.print", "time.", "datetime.", "random.", "numpy.random.")
_COUNTS_TRACES = re.compile(r"(?i)trac|compil|jit")


@on_operation
def _operated(call: Call, arguments: Arguments) -> None:
    if not call.name.startswith(_WATCHED) or (trace := _compiling(call.machine)) is None:
        return
    once = f"runs once, while `{trace.opening.name}` traces"
    if call.name == "builtins.print":
        _printed(call, once)
    elif _CLOCK.fullmatch(call.name):
        _emit(call, f"`{call.name}` {once}, so every call sees the same time", "read the clock outside, and pass it in")
    elif _RANDOM.fullmatch(call.name) and not _is_seeded_here(call):
        _emit(call, f"`{call.name}` {once}, so every call gets the same draw", "pass in a key, and use `jax.random`")


def _printed(call: Call, once: str) -> None:
    """A `print` of shapes or of plain text is a usual way to watch tracing, and is let be."""
    m = call.machine
    given = call.node.args if isinstance(call.node, ast.Call) else []
    fields = [each for node in given if isinstance(node, ast.JoinedStr) for each in node.values]
    formatted = [each for each in fields if isinstance(each, ast.FormattedValue)]
    shown = [
        *(node for node in given if not isinstance(node, ast.JoinedStr | ast.Constant)),
        *(each.value for each in formatted),
    ]
    values = [m.narrow(m.frame.values.get(node) or call.unknown()) for node in shown]
    if any(each.format_spec and holds_tracer(m.frame.values.get(each.value) or Const("")) for each in formatted):
        return  # that fails, and is reported as such
    # A field of a traced argument may be static, but the result of an unknown call on a tracer is taken to be one.
    computed = [value for node, value in zip(shown, values) if not isinstance(node, ast.Attribute)]
    if any(map(holds_tracer, [*values, *(each for value in computed for each in getattr(value, "inputs", ()))])):
        plain = all(isinstance(value, Array) or is_tracer(value) or number_kind(value) for value in values)
        _emit(call, f"`print` {once}, and shows a tracer", "use `jax.debug.print`", fails=False, prints_arrays=plain)


def _is_seeded_here(call: Call) -> bool:
    """A generator that the traced code seeds gives the same numbers anyway."""
    function = call.machine.frame.function
    return any(
        isinstance(node, ast.Call)
        and node.lineno <= call.node.lineno
        and bool(node.args or node.keywords)
        and ast.unparse(node.func).rpartition(".")[2] in ("seed", "default_rng", "RandomState", "Random")
        for node in (ast.walk(function.node) if function else ())
    )


@on_store_outer
def _stored_in_variable(call: Call, name: str, value: Value) -> None:
    m = call.machine
    holder = frame_holding(m.frame.parent, name)
    if m.regions and (holder is None or is_outside(m, holder.variables)):
        _counted(call, name, value)


@on_store_attribute
def _stored_in_attribute(call: Call, target: Value, name: str, value: Value) -> None:
    m = call.machine
    if m.regions and isinstance(call.node, ast.Attribute):
        _changed_module(call, call.node)
        if isinstance(target, Instance) and not classes.ancestry(m, target.cls).external:
            if is_outside(m, target.attributes):
                _counted(call, name, value)


@on_store_item
def _stored_as_item(call: Call, target: Value, key: Value, value: Value) -> None:
    if call.machine.regions and isinstance(call.node, ast.Subscript):
        _changed_module(call, call.node)


def _counted(call: Call, name: str, value: Value) -> None:
    m = call.machine
    statement = m.frame.statements[-1] if m.frame.statements else None
    if isinstance(statement, ast.AugAssign) and isinstance(statement.value, ast.Constant) and not holds_tracer(value):
        if (trace := _compiling(m)) is not None and not _COUNTS_TRACES.search(name):
            message = f"`{name}` changes once, while `{trace.opening.name}` traces, and not on each call"
            _emit(call, message, "count outside the function, or pass the count in and return it", fails=False)


def _changed_module(call: Call, node: ast.Attribute | ast.Subscript) -> None:
    """nnx's own transforms carry changes to their arguments back out. Nothing else does."""
    m, traces = call.machine, open_traces(call.machine)
    part: ast.expr = node.value
    while isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(m.frame.values.get(part), Instance):
        part = part.value
    module = m.frame.values.get(part)
    if not traces or not isinstance(module, Instance) or not pytrees.is_nnx_module(m, module):
        return
    trace, text = traces[-1], ast.unparse(node)
    passed = [each for value in trace.arguments for each in pytrees.held_by(value)]
    if module in passed:
        if trace.opening.name == "jax.jit" and not is_handled(call):
            message = f"`jax.jit` works on a copy of the module, so the change to `{text}` is lost"
            event = SideEffect(span=call.place.span, message=message, help="use `nnx.jit`", related=chain(m))
            trace.endings.append(lambda result: None if _may_hold_module(m, result) else m.emit(event))
    elif is_outside(m, module.attributes) and not any(pytrees.is_nnx_module(m, each) for each in passed):
        if module.label is None or root_name(node) not in m.frame.variables:
            message = f"`{text}` belongs to a module outside `{trace.opening.name}`, so this raises `TraceContextError`"
            _emit(call, message, "pass the module as an argument of `nnx.jit`")


def _may_hold_module(m: Machine, result: Value) -> bool:
    return any(
        pytrees.is_nnx_module(m, each) or any(pytrees.is_nnx_module(m, given) for given in getattr(each, "inputs", ()))
        for each in pytrees.held_by(result)
        if isinstance(each, Instance | Unknown)
    )


def _compiling(m: Machine) -> Trace | None:
    """The outermost trace whose result is run many times, unless it is only looked at."""
    traces = open_traces(m)
    if traces and "eval_shape" in traces[0].opening.name:
        return None
    return next((trace for trace in traces if trace.opening.mode is Mode.COMPILED), None)


def _emit(call: Call, message: str, cure: str, *, fails: bool = True, prints_arrays: bool = False) -> None:
    m = call.machine
    if not is_handled(call):
        span = call.place.span
        m.emit(
            SideEffect(
                span=span, message=message, help=cure, fails=fails, related=chain(m), prints_arrays=prints_arrays
            )
        )
