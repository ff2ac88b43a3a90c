from __future__ import annotations

import ast

from shapelsp.infer.scene import Scene, expand, on_call, on_operation, on_result, watch
from shapelsp.infer.values import (
    Arguments,
    Array,
    Dict,
    Instance,
    List,
    Place,
    Tuple,
    Unknown,
    Value,
    element_of,
    guesses,
)
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.releases import Since
from shapelsp.libraries.torch.compiler.controls import Disabled
from shapelsp.libraries.torch.compiler.flags import is_listed, is_on
from shapelsp.libraries.torch.compiler.modes import compiling
from shapelsp.libraries.torch.compiler.operands import is_tensor
from shapelsp.libraries.torch.modules import MODULE
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.torch import breaks
from shapelsp.rules.evidence.untraceable import UNTRACEABLE
from shapelsp.syntax.uses import words_of

RULE = Rule(
    "graph-break",
    """\
Compiled code makes a call that Dynamo cannot trace.

Among them are `print`, logging, `warnings.warn`, clocks, files, most of `random` and `np.random`, `torch.manual_seed`,
`.backward()`, `deepcopy` of a tensor, building a layer with parameters, and calling an `nn.LSTM`. The graph ends there,
which is a warning; inside a loop, the whole function then runs uncompiled. Under `fullgraph=True` it is an error, and
so is a call to a function under `torch.compiler.disable`.

Move the call out of the compiled code, or guard it with `torch.compiler.is_compiling()`. Nothing is reported in an
exception handler, on the way to a `raise`, or behind a `debug` or `verbose` flag that is not known to be set, nor is a
warning that is issued only under a condition.

## Bad

```python
import torch


@torch.compile(backend="eager", fullgraph=True)
def activate(x):
    print("activating", x.shape)
    return x.relu()


activate(torch.ones(3))
```

## Good

```python
import torch


@torch.compile(backend="eager", fullgraph=True)
def activate(x):
    if not torch.compiler.is_compiling():
        print("activating", x.shape)
    return x.relu()


activate(torch.ones(3))
```
""",
)

_LEVELS = "debug info warning warn error critical exception log".split()
_COMPLAINTS = frozenset("warn warning error critical exception".split())
_LOGGERS = f"{{logging,logging.Logger,loguru.logger,absl.logging}}.{{{','.join(_LEVELS)}}}"
_PRINTS = ("builtins.print", "warnings.warn")
_LOGGING = frozenset((*expand(_LOGGERS), *_PRINTS))
# What a trial cannot call, since it needs a terminal, a file or a logger.
_UNTRIED = ("builtins.input", "json.{dump,load}", "torch.load", "sys.{stdout,stderr}.{write,flush}")
_UNTRACEABLE = UNTRACEABLE.union(expand(*_UNTRIED, "logging.Logger.isEnabledFor"))
_DRAW = "draw with `torch.rand` or its kin; `random.uniform` and `random.randint` are traced too"
# Dynamo traces these as tensors if they are given a size, at this position, and trips where one number is wanted.
_SIZE_POSITIONS = {
    f"numpy.random.{name}": at
    for at, names in ((0, "rand randn random random_sample sample"), (2, "randint uniform normal"))
    for name in names.split()
}
# What lets a print, or else a logger, stay in the code. Newest first.
_SETTINGS = {
    True: [(Since.PRINTS_CAN_BE_PUT_OFF, "reorderable_logging_functions")],
    False: [
        (Since.LOGGING_FUNCTIONS_CAN_BE_IGNORED, "ignore_logging_functions"),
        (Since.LOGGERS_CAN_BE_IGNORED, "ignore_logger_methods"),
    ],
}
_BACKWARD = ("torch.Tensor.backward", "torch.autograd.backward", "torch.autograd.grad")


@watch(RULE, on_operation, traced="torch")
def _report_operation(scene: Scene, arguments: Arguments) -> None:
    if (mode := compiling(scene)) is None:
        return
    name = scene.name.removeprefix("builtins.")
    if scene.name in _LOGGING:
        _report_logging(scene, scene.short_name, is_print=scene.name in _PRINTS)
    elif scene.name in _UNTRACEABLE or _draws_number(scene, arguments):
        breaks(scene, f"`{name}`", _cure(scene))
    elif scene.name in _BACKWARD:
        _report_backward(scene, scene.short_name)
    elif scene.name in ("copy.deepcopy", "copy.copy") and arguments.values:
        if _holds_tensor(arguments.values[0], 2 if scene.short_name == "deepcopy" else 0):
            breaks(scene, f"`{name}` of a tensor or a module", "copy a tensor with `.clone()`")
    elif scene.name == "torch.nn.Parameter":
        _report_construction(scene, "making a `Parameter`")
    elif scene.name == "torch._dynamo.graph_break" and mode.fullgraph:
        breaks(scene, "`graph_break()`", "drop it, or `fullgraph=True`")


def _draws_number(scene: Scene, arguments: Arguments) -> bool:
    at = _SIZE_POSITIONS.get(scene.name)
    return at is not None and not (len(arguments.positional) > at or "size" in arguments.named or arguments.open_named)


def _cure(scene: Scene) -> str:
    if scene.name.startswith(("sys.std", "logging.Logger.")):
        return _guard(scene)
    if scene.name.startswith(("random.", "numpy.random.")) and "seed" not in scene.name:
        return _DRAW
    if scene.name.startswith("numpy."):
        return "use torch's function for it, or move it out of the compiled code"
    return "move it out of the compiled code"


def _guard(scene: Scene) -> str:
    module = "compiler" if Since.IS_COMPILING_IS_PUBLIC.holds(scene) else "_dynamo"
    return f"guard it with `if not torch.{module}.is_compiling():`"


def _report_logging(scene: Scene, name: str, *, is_print: bool = False) -> None:
    if not _is_about_unusual_case(scene, name) and not is_listed(scene, name):
        what = f"`{name}`" if is_print else "a logging call, even below the active level,"
        setting = next((each for since, each in _SETTINGS[is_print] if since.holds(scene)), None)
        breaks(scene, what, _guard(scene) + (f", or add it to `torch._dynamo.config.{setting}`" if setting else ""))


def _is_about_unusual_case(scene: Scene, name: str) -> bool:
    """A message under a test that cannot be decided is, unless it reports on training or on a tensor's values."""
    if scene.frame.exits is None or not any(written for _, written in scene.forks[scene.frame.exits.forks :]):
        return False
    tests = [each.test for each in scene.frame.statements if isinstance(each, ast.If)]
    return name in _COMPLAINTS or not any(
        any(map(guesses.tells_progress, words_of(test))) or is_tensor(scene, scene.value_of(test)) for test in tests
    )


def _report_backward(scene: Scene, name: str) -> None:
    if not is_on(scene, "trace_autograd_ops"):
        breaks(scene, f"`{name}`", "compile only the forward pass: its backward pass is then compiled too")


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


@watch(RULE, on_result, traced="torch")
def _report_layer(scene: Scene, arguments: Arguments, result: Value) -> None:
    # Parts of a layer are built by calls at the same node, which only repeat the finding.
    if compiling(scene) and isinstance(result, Layer) and result.name == scene.name and _has_weights(result):
        if isinstance(scene.node, ast.Call) and not _is_call_of_layer(scene):
            _report_construction(scene, "building a layer with parameters")


def _is_call_of_layer(scene: Scene) -> bool:
    return "multi_head_attention_forward" in ast.unparse(getattr(scene.node, "func", scene.node))


def _report_construction(scene: Scene, what: str) -> None:
    """At the line that builds the outermost module, not inside its constructor."""
    constructors = [frame for frame in scene.traced_frames if frame.function and frame.function.name == "__init__"]
    at: Place | None = constructors[0].site if constructors else None
    breaks(scene, what, "build it once, in `__init__`; built here, it is also never trained", at=at)


@watch(RULE, on_call, traced="torch")
def _report_call(scene: Scene, callee: Value, arguments: Arguments) -> None:
    if (mode := compiling(scene)) is None:
        return
    if isinstance(callee, Disabled) and mode.fullgraph:
        breaks(scene, "a call to a disabled function", "drop `fullgraph=True`, or the `disable`")
    elif isinstance(callee, Layer) and callee.name in ("torch.nn.RNN", "torch.nn.GRU", "torch.nn.LSTM"):
        if not is_on(scene, "allow_rnn"):
            name = callee.name.removeprefix("torch.")
            breaks(scene, f"calling an `{name}`", f"compile the code around it, or loop over an `{name}Cell`")
    elif isinstance(callee, Unknown) and isinstance(method := getattr(scene.node, "func", None), ast.Attribute):
        receiver = getattr(method.value, "id", None) or getattr(method.value, "attr", "")
        if method.attr == "backward" and not arguments.positional:
            _report_backward(scene, "backward")
        elif method.attr in _LEVELS[:-1] and guesses.is_logger(receiver):
            _report_logging(scene, method.attr)
