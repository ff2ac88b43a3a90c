"""Python code that needs the value of a tracer: branches, and conversions to Python or NumPy."""

from __future__ import annotations

import ast
import re

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_call, on_format, on_index, on_operation, on_result, on_truth
from shapelsp.infer.values import Arguments, Array, Const, List, Range, Tuple, Unknown, Value, element_of, number_kind
from shapelsp.libraries.arrays.types import ScalarType
from shapelsp.libraries.jax.hazards.evidence import (
    certain_tracer,
    may_be_eager_only,
    method_call,
    scope_nodes,
    tracer_among,
)
from shapelsp.libraries.jax.traces import abstract_trace, is_tracer, open_traces
from shapelsp.libraries.tracing.chain import report
from shapelsp.libraries.tracing.events import Branch, HostSync

# These only look at a shape or a dtype, or call a method of their argument.
_NUMPY_WORKS = frozenset(
    """all amax amin any argmax argmin argsort around array_equal array_equiv array_split bmat can_cast common_type
    cumprod cumsum diag_indices_from diff dsplit dtype finfo flip hsplit iinfo imag iscomplexobj isreal isrealobj
    isscalar issubdtype iterable max mean min moveaxis ndim permute_dims prod promote_types real repeat reshape
    result_type rollaxis round shape size split squeeze std str_ sum swapaxes transpose tril_indices_from
    triu_indices_from unstack var vsplit""".split()
)
_WATCHED = (
    "builtins.",
    "math.",
    "numpy.",
    "scipy.",
    "jax.Array.",
    "operator.getitem",
    "operator.index",
    "operator.contains",
)
_COMPARING = ("builtins.max", "builtins.min", "builtins.sorted", "builtins.any", "builtins.all")
_CHOOSE = "choose with `jnp.where` or `lax.cond`, or make the argument that it comes from static"
_HOST_TYPES = re.compile(r"\b(int|float|bool|ndarray|Number)\b")
_PLAIN_TYPES = re.compile(r"\b(int|float|bool|ndarray|Number|slice|str|tuple|list|dict)\b")
_KEEP = "keep it an array, and convert it after the traced function has returned"
_DEBUG_PRINT = "print it with `jax.debug.print`"


@on_truth
def _tested(call: Call, value: Value) -> None:
    m, node = call.machine, call.node
    if abstract_trace(m) is None:
        return
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
        item, options = m.frame.values.get(node.left), m.frame.values.get(node.comparators[0])
        numbers = isinstance(options, Tuple | List) and any(number_kind(element_of(each)) for each in options.items)
        if numbers and item is not None and certain_tracer(m, item):
            _branch(call, "`in`", "use `jnp.isin`")
    elif certain_tracer(m, value) and (not isinstance(value := m.narrow(value), Unknown) or _is_flag(call, value)):
        looping = any(isinstance(each, ast.While) and each.test is node for each in m.frame.statements)
        asserting = any(isinstance(each, ast.Assert) for each in m.frame.statements[-1:])
        cure = "loop with `lax.while_loop`" if looping else _CHOOSE
        _branch(call, "this test", "check it with `eqx.error_if` or `checkify.check`" if asserting else cure)


@on_operation
def _operated(call: Call, arguments: Arguments) -> None:
    m = call.machine
    if not m.regions or not call.name.startswith(_WATCHED) or not open_traces(m):
        return
    name, values = call.name, arguments.values
    given = any(certain_tracer(m, value) for value in values)
    if name.startswith(("jax.Array.", "numpy.ndarray.")):
        _method_called(call)
    elif name.startswith(("numpy.", "scipy.")):
        if call.short_name not in _NUMPY_WORKS and any(tracer_among(m, value) for value in values):
            _converted(call, name.replace("numpy.", "np."))
    elif given and (name in ("builtins.float", "builtins.complex") or name.startswith("math.")):
        cure = f"use `jnp.{call.short_name}`" if name.startswith("math.") else _KEEP
        _sync(call, f"`{name.removeprefix('builtins.')}`", "ConcretizationTypeError", cure)
    elif abstract_trace(m) is not None and values:
        _needs_one_value(call, values, given)


def _needs_one_value(call: Call, values: list[Value], given: bool) -> None:
    """What works under `grad` alone."""
    m, name, first = call.machine, call.name, call.machine.narrow(values[0])
    if name in ("builtins.int", "operator.index") and given:
        _sync(call, f"`{call.short_name}`", "ConcretizationTypeError", _KEEP)
    elif name == "builtins.range" and given:
        _branch(call, "`range`", "loop with `lax.fori_loop`, or make the argument static", "Integer")
    elif name == "builtins.bool" and given:
        _branch(call, "`bool`", _CHOOSE)
    elif name == "operator.contains" and is_tracer(first):
        _branch(call, "`in`", "use `jnp.isin`")
    elif name in _COMPARING:
        count = len(call.node.args) if isinstance(call.node, ast.Call) else 1
        several = isinstance(first, Tuple | List) and (len(first.items) > 1 or call.short_name in ("any", "all"))
        keyed = any(keyword.arg == "key" for keyword in getattr(call.node, "keywords", ()))
        if not keyed and (given if count > 1 or isinstance(first, Array) else several and _holds_array(call, first)):
            similar = {"max": "maximum", "min": "minimum"} if count > 1 else {"sorted": "sort"}
            _branch(
                call, f"the built-in `{call.short_name}`", f"use `jnp.{similar.get(call.short_name, call.short_name)}`"
            )
    elif name == "operator.getitem" and isinstance(first, Array) and first.library == "numpy" and not first.traced:
        written = m.frame.values.get(call.node.value) if isinstance(call.node, ast.Subscript) else None
        if written is first and tracer_among(m, values[1]):  # and not just one alternative of a union
            cure = "wrap the table in `jnp.asarray`"
            _sync(call, "indexing a NumPy array", "TracerArrayConversionError", cure)


@on_result
def _numpy_result(call: Call, arguments: Arguments, result: Value) -> None:
    """NumPy gives JAX's own result where it works. Where it fails, one finding is enough."""
    if isinstance(result, Array) and result.traced and result.library == "numpy" and result not in arguments.values:
        if call.short_name in _NUMPY_WORKS and call.name.startswith("numpy."):
            result.library = "jax"
        elif open_traces(call.machine):
            result.traced = False


@on_call
def _called(call: Call, callee: Value, arguments: Arguments) -> None:
    m = call.machine
    if not m.regions or not open_traces(m):
        return
    if isinstance(callee, ScalarType) and callee.library == "numpy":
        if any(certain_tracer(m, value) for value in arguments.values):
            _converted(call, f"np.{min(callee.dtype.names)}")
    elif isinstance(callee, Unknown):
        _method_called(call)
        match method_call(call):
            case (Const(str(text)), "format") if re.fullmatch(r"[^{}]*(\{\w*:[^{}]+\}[^{}]*)+", text):
                if any(certain_tracer(m, value) for value in arguments.values):
                    _sync(call, "a format", "TypeError", _DEBUG_PRINT)


@on_index
def _indexed(call: Call, value: Value, key: Value) -> None:
    m = call.machine
    if isinstance(value, Tuple | List | Range) and abstract_trace(m) and certain_tracer(m, key):
        cure = "index an array, or choose with `lax.switch`"
        _sync(call, "indexing a Python sequence", "TracerIntegerConversionError", cure)


@on_format
def _formatted(call: Call, value: Value) -> None:
    node = call.node
    if isinstance(node, ast.FormattedValue) and node.format_spec is not None and node.conversion == -1:
        if open_traces(call.machine) and certain_tracer(call.machine, value):
            _sync(call, "a format", "TypeError", _DEBUG_PRINT)


def _method_called(call: Call) -> None:
    receiver, name = method_call(call) or (None, "")
    if receiver is None or not certain_tracer(call.machine, receiver):
        return
    if name == "item" and abstract_trace(call.machine) is None:
        if not may_be_eager_only(call) and _feeds_arithmetic(call):
            message = f"`.item()` takes this term out of the gradient of `{open_traces(call.machine)[-1].opening.name}`"
            report(call, HostSync, message, "keep it an array; use `lax.stop_gradient` if that is what you mean")
    elif name in ("item", "tolist", "tobytes"):
        _sync(call, f"`.{name}()`", "ConcretizationTypeError", _KEEP)
    elif name == "block_until_ready":
        _sync(call, "`.block_until_ready()`", "AttributeError", "call it on the result of the traced function")


def _feeds_arithmetic(call: Call) -> bool:
    """False for a value that is only logged."""
    statement = call.machine.frame.statements[-1] if call.machine.frame.statements else None
    return not isinstance(statement, ast.Expr | ast.If | ast.While | ast.Assert)


def _holds_array(call: Call, sequence: Value) -> bool:
    return any(isinstance(each := element_of(item), Array) and each.traced for item in call.items(sequence))


def _is_flag(call: Call, value: Unknown) -> bool:
    """A traced argument may be a container, whose truth is known. It is not if nothing treats it as one."""
    if value.name is None:
        return False
    text = ast.unparse(call.node)
    for node in scope_nodes(call.machine.frame):
        match node:
            case (
                ast.Subscript(used)
                | ast.Starred(used)
                | ast.Attribute(used)
                | ast.For(iter=used)
                | ast.comprehension(iter=used)
                | ast.keyword(None, used)
                | ast.Compare(_, [ast.In() | ast.NotIn()], [used])
                | ast.Compare(used, [ast.Is() | ast.IsNot()])
                | ast.BoolOp(ast.Or(), [used, ast.Dict() | ast.List() | ast.Tuple() | ast.Call()])
                | ast.Call(ast.Name("len" | "isinstance" | "zip" | "enumerate" | "sum" | "list" | "dict"), [used, *_])
            ) if ast.unparse(used) == text:
                return False
    return True


def _branch(call: Call, subject: str, cure: str, conversion: str = "Bool") -> None:
    if (
        (trace := abstract_trace(call.machine)) is not None
        and not may_be_eager_only(call)
        and not _is_type_tested(call)
    ):
        message = f"{subject} needs the value of an array that `{trace.opening.name}` traces"
        report(call, Branch, f"{message}, and raises `Tracer{conversion}ConversionError`", cure)


def _converted(call: Call, name: str) -> None:
    cure = "use `jax.numpy`, or call it through `jax.pure_callback`"
    _sync(call, f"`{name}`", "TracerArrayConversionError", cure)


def _sync(call: Call, subject: str, error: str, cure: str) -> None:
    trace = abstract_trace(call.machine) or open_traces(call.machine)[0]
    if not may_be_eager_only(call) and not _is_type_tested(call):
        message = f"{subject} needs the value of an array that `{trace.opening.name}` traces, and raises `{error}`"
        report(call, HostSync, message, cure)


def _is_type_tested(call: Call) -> bool:
    """Whether the function has asked if an operand is a number or a NumPy array, or this statement what it is."""
    first_line = min((each.lineno for each in call.machine.frame.statements[-1:]), default=call.node.lineno)
    names = {node.id for node in ast.walk(call.node) if isinstance(node, ast.Name)}
    for node in scope_nodes(call.machine.frame):
        match node:
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), kind]) if name in names:
                kinds = _HOST_TYPES if node.lineno < first_line else _PLAIN_TYPES
                if node.lineno <= call.node.lineno and kinds.search(ast.unparse(kind)):
                    return True
    return False
