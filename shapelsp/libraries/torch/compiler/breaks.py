"""Calls that Dynamo cannot trace."""

from __future__ import annotations

import ast
import re

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.dispatch import Layer
from shapelsp.infer.operations.registry import expand, on_call, on_operation, on_result, op
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Arguments,
    Array,
    Dict,
    External,
    Instance,
    List,
    Native,
    Place,
    Tuple,
    Unknown,
    Value,
    element_of,
)
from shapelsp.libraries.torch.compiler import switches
from shapelsp.libraries.torch.compiler.events import GraphBreak
from shapelsp.libraries.torch.compiler.operands import is_tensor
from shapelsp.libraries.torch.compiler.regions import breaks, compiling
from shapelsp.libraries.torch.modules import MODULE
from shapelsp.libraries.tracing.chain import traced_frames

_OUTSIDE = "move it out of the compiled code"
_GUARD = "guard it with `if not torch.compiler.is_compiling():`"
_LEVELS = "debug info warning warn error critical exception log".split()
_COMPLAINTS = frozenset("warn warning error critical exception".split())
_LOGGERS = f"{{logging,logging.Logger,loguru.logger,absl.logging}}.{{{','.join(_LEVELS)}}}"
_LOGGING = {
    **dict.fromkeys(expand(_LOGGERS), "ignore_logging_functions"),
    **dict.fromkeys(("builtins.print", "warnings.warn"), "reorderable_logging_functions"),
}
_CURES = {
    name: cure
    for cure, patterns in {
        _OUTSIDE: (
            "time.{time,perf_counter,monotonic,process_time}{,_ns}",
            "time.sleep",
            "datetime.datetime.{now,utcnow}",
            "builtins.{open,input}",
            "json.{dump,dumps,load}",
            "os.path.exists",
            "logging.getLogger",
            "torch.{save,load,manual_seed,Generator}",
            "numpy.random.default_rng",
            "random.seed",
        ),
        _GUARD: ("sys.{stdout,stderr}.{write,flush}", "logging.Logger.isEnabledFor"),
        "draw with `torch.rand` or its kin; `random.uniform` and `random.randint` are traced too": (
            "random.{random,choice,choices,sample,shuffle,gauss,normalvariate,getrandbits}",
            "numpy.random.{rand,randn,randint,random,random_sample,uniform,normal,choice}",
        ),
    }.items()
    for name in expand(*patterns)
}
_SIZE_POSITIONS = {"rand": 0, "randn": 0, "random": 0, "random_sample": 0, "randint": 2, "uniform": 2, "normal": 2}
_BACKWARD = ("torch.Tensor.backward", "torch.autograd.backward", "torch.autograd.grad")
_ROUTINE = re.compile(r"training|(?<!time)step|iter|epoch|batch_idx|calls|count")
_LOGGER_NAME = re.compile(r"_*(\w+_)?log(ger)?", re.IGNORECASE)


class _Logger(Native):
    def attribute(self, call: Call, name: str) -> Value | None:
        return External(f"logging.Logger.{name}")


@op("logging.getLogger")
def get_logger(call: Call, name: object = None) -> Value:
    return _Logger()


@on_operation
def _report_operation(call: Call, arguments: Arguments) -> None:
    if (mode := compiling(call.machine)) is None:
        return
    name = call.name.removeprefix("builtins.")
    if call.name in _LOGGING:
        _report_logging(call, call.short_name, _LOGGING[call.name])
    elif call.name in _CURES and not _draws_array(call, arguments):
        breaks(call, GraphBreak, f"`{name}`", _CURES[call.name])
    elif call.name in _BACKWARD:
        _report_backward(call, call.short_name)
    elif call.name in ("copy.deepcopy", "copy.copy") and arguments.values:
        if _holds_tensor(arguments.values[0], 2 if call.short_name == "deepcopy" else 0):
            breaks(call, GraphBreak, f"`{name}` of a tensor or a module", "copy a tensor with `.clone()`")
    elif call.name == "torch.nn.Parameter":
        _report_construction(call, "making a `Parameter`")
    elif call.name == "torch._dynamo.graph_break" and mode.fullgraph:
        breaks(call, GraphBreak, "`graph_break()`", "drop it, or `fullgraph=True`")


def _draws_array(call: Call, arguments: Arguments) -> bool:
    """Dynamo traces NumPy's draws as tensors, and trips only where one number is wanted."""
    at = _SIZE_POSITIONS.get(call.short_name) if call.name.startswith("numpy.random.") else None
    return at is not None and (len(arguments.positional) > at or "size" in arguments.named or arguments.open_named)


def _report_logging(call: Call, name: str, setting: str) -> None:
    m = call.machine
    if not _is_about_unusual_case(m, name) and not switches.is_listed(m, name):
        what = f"`{name}`" if setting.startswith("reorderable") else "a logging call, even below the active level,"
        breaks(call, GraphBreak, what, f"{_GUARD}, or add it to `torch._dynamo.config.{setting}`")


def _is_about_unusual_case(m: Machine, name: str) -> bool:
    """A message under a test that cannot be decided is, unless it reports on training or on a tensor's values."""
    if m.frame.exits is None or not any(written for _, written in m.forks[m.frame.exits.forks :]):
        return False
    tests = [each.test for each in m.frame.statements if isinstance(each, ast.If)]
    return name in _COMPLAINTS or not any(
        _ROUTINE.search(ast.unparse(test)) or is_tensor(m, m.frame.values.get(test)) for test in tests
    )


def _report_backward(call: Call, name: str) -> None:
    if not switches.is_on(call.machine, "trace_autograd_ops"):
        breaks(call, GraphBreak, f"`{name}`", "compile only the forward pass: its backward pass is then compiled too")


def _holds_tensor(value: Value, depth: int) -> bool:
    if isinstance(value, Tuple | List | Dict):
        parts = value.entries.known.values() if isinstance(value, Dict) else map(element_of, value.items)
        return depth > 0 and any(_holds_tensor(part, depth - 1) for part in parts)
    if isinstance(value, Instance):
        return depth > 0 and any(_holds_tensor(part, depth - 1) for part in value.attributes.values())
    return (isinstance(value, Array) and value.library == "torch") or (depth > 0 and _has_weights(value))


def _has_weights(value: Value) -> bool:
    if not isinstance(value, Layer) or value.family != MODULE or value.name.endswith("Loss"):
        return False
    return any(
        _has_weights(part) or (isinstance(part, Array) and "weight" in name) for name, part in value.attributes.items()
    )


@on_result
def _report_layer(call: Call, arguments: Arguments, result: Value) -> None:
    # Parts of a layer are built by calls at the same node, which only repeat the finding.
    if compiling(call.machine) and isinstance(result, Layer) and result.name == call.name and _has_weights(result):
        if isinstance(call.node, ast.Call) and not _is_call_of_layer(call):
            _report_construction(call, "building a layer with parameters")


def _is_call_of_layer(call: Call) -> bool:
    return "multi_head_attention_forward" in ast.unparse(getattr(call.node, "func", call.node))


def _report_construction(call: Call, what: str) -> None:
    """At the line that builds the outermost module, not inside its constructor."""
    constructors = [
        frame for frame in traced_frames(call.machine) if frame.function and frame.function.name == "__init__"
    ]
    at: Place | None = constructors[0].site if constructors else None
    breaks(call, GraphBreak, what, "build it once, in `__init__`; built here, it is also never trained", at=at)


@on_call
def _report_call(call: Call, callee: Value, arguments: Arguments) -> None:
    m = call.machine
    if compiling(m) is None:
        return
    if isinstance(callee, Layer) and callee.name in ("torch.nn.RNN", "torch.nn.GRU", "torch.nn.LSTM"):
        if not switches.is_on(m, "allow_rnn"):
            name = callee.name.removeprefix("torch.")
            breaks(
                call, GraphBreak, f"calling an `{name}`", f"compile the code around it, or loop over an `{name}Cell`"
            )
    elif isinstance(callee, Unknown) and isinstance(method := getattr(call.node, "func", None), ast.Attribute):
        receiver = getattr(method.value, "id", None) or getattr(method.value, "attr", "")
        if method.attr == "backward" and not arguments.positional:
            _report_backward(call, "backward")
        elif method.attr in _LEVELS[:-1] and _LOGGER_NAME.fullmatch(receiver):
            _report_logging(call, method.attr, "ignore_logging_functions")
