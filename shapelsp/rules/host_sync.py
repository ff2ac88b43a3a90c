from __future__ import annotations

import ast
import re

from shapelsp.infer.scene import Scene, on_call, on_format, on_index, on_operation, watch
from shapelsp.infer.values import Arguments, Array, List, Native, Range, Tuple, Unknown, Value, key_of
from shapelsp.libraries.arrays.types import ScalarType
from shapelsp.libraries.jax.traces import NUMPY_TAKES_TRACERS, abstract_trace, open_traces
from shapelsp.libraries.torch.compiler.data import DataUse, elements, is_untraceable_list, on_uncaptured
from shapelsp.libraries.torch.compiler.modes import compiling, graph_mode
from shapelsp.libraries.torch.compiler.operands import is_tensor
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.captured import comes_from_data
from shapelsp.rules.evidence.chain import report_traced
from shapelsp.rules.evidence.jax import certain_tracer, is_type_tested, may_be_eager_only, method_call, tracer_among
from shapelsp.rules.evidence.torch import COMPARISONS, breaks, breaks_for_comparison, breaks_unless_captured, is_tested
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import symbols_in
from shapelsp.shapes.sizes import Unpacked

RULE = Rule(
    "host-sync",
    """\
A traced array is turned into a Python or NumPy value.

Under a JAX transform, `float(x)`, `x.item()`, `x.tolist()`, `math` functions, most NumPy functions, a format such as
`f"{x:.2f}"`, and indexing a list or a NumPy array with `x` all fail. Under `grad` alone, `x.item()` is worse: it
succeeds, and the term drops out of the gradient. NumPy functions that only call a method of their argument, such as
`np.sum`, work and are not reported. `torch.compile` breaks the graph at such a conversion, which is a warning.

Keep the value an array and convert it after the call, or hand it to the host with `jax.pure_callback` or
`jax.debug.print`.

## Bad

```python
import jax
import jax.numpy as jnp


@jax.jit
def metrics(error):
    return {"mse": float(jnp.mean(error**2))}


metrics(jnp.ones(3))
```

## Good

```python
import jax
import jax.numpy as jnp


@jax.jit
def metrics(error):
    return {"mse": jnp.mean(error**2)}


float(metrics(jnp.ones(3))["mse"])
```
""",
)

_KEEP_IN_JAX = "keep it an array, and convert it after the traced function has returned"
_KEEP_IN_TORCH = "keep the value a tensor, and convert it outside the compiled code"
_WATCHED_IN_JAX = ("builtins.", "math.", "numpy.", "scipy.", "jax.Array.", "operator.getitem", "operator.index")
# Texts in which every field asks for a number.
_FORMAT_SPECS = re.compile(r"[^{}]*(\{\w*:[^{}]+\}[^{}]*)+")
_PERCENT_NUMBERS = re.compile(r"[^%]*(%[-+ #0-9.]*[dieEfFgG][^%]*)+")
_DEBUG_PRINT = "print it with `jax.debug.print`"


@watch(RULE, on_operation, traced="jax", names=_WATCHED_IN_JAX)
def _used_in_jax(scene: Scene, arguments: Arguments) -> None:
    if not open_traces(scene):
        return
    name, values = scene.name, arguments.values
    given = any(certain_tracer(scene, value) for value in values)
    if name.startswith(("jax.Array.", "numpy.ndarray.")):
        _method_called(scene)
    elif name.startswith(("numpy.", "scipy.")):
        if scene.short_name not in NUMPY_TAKES_TRACERS and any(tracer_among(scene, value) for value in values):
            _converted(scene, name.replace("numpy.", "np."))
    elif given and (name in ("builtins.float", "builtins.complex") or name.startswith("math.")):
        cure = f"use `jnp.{scene.short_name}`" if name.startswith("math.") else _KEEP_IN_JAX
        _sync(scene, f"`{name.removeprefix('builtins.')}`", "ConcretizationTypeError", cure)
    elif abstract_trace(scene) is None:
        return  # the rest works under `grad` alone
    elif name in ("builtins.int", "operator.index") and given:
        _sync(scene, f"`{scene.short_name}`", "ConcretizationTypeError", _KEEP_IN_JAX)
    elif name == "operator.getitem" and isinstance(table := values[0], Array) and table.library == "numpy":
        written = scene.value_of(scene.node.value) if isinstance(scene.node, ast.Subscript) else None
        is_surely_numpy = written is table and not table.traced and not _comes_unannotated(table)  # as no union is
        if is_surely_numpy and tracer_among(scene, values[1]):
            _sync(scene, "indexing a NumPy array", "TracerArrayConversionError", "wrap the table in `jnp.asarray`")


def _comes_unannotated(array: Array) -> bool:
    """Such an array is only taken for NumPy's, which allows more."""
    return array.dtype == dtypes.ANY and any(
        isinstance(symbol, Unpacked) or (symbol.cause and symbol.cause.why in (Why.PARAMETER, Why.ATTRIBUTE))
        for symbol in symbols_in(array.shape)
    )


@watch(RULE, on_call, traced="jax")
def _called(scene: Scene, callee: Value, arguments: Arguments) -> None:
    if not open_traces(scene):
        return
    if isinstance(callee, ScalarType) and callee.library == "numpy":
        if any(certain_tracer(scene, value) for value in arguments.values):
            _converted(scene, f"np.{min(callee.dtype.names)}")
    elif isinstance(callee, Unknown):
        _method_called(scene)


@watch(RULE, on_operation, traced="jax", names=("builtins.str.format", "builtins.str.__mod__"))
def _filled_in(scene: Scene, arguments: Arguments) -> None:
    text, *values = arguments.values
    converts = _PERCENT_NUMBERS if scene.short_name == "__mod__" else _FORMAT_SPECS
    if converts.fullmatch(str(key_of(text))) and any(tracer_among(scene, value) for value in values):
        if abstract_trace(scene) or scene.short_name == "format":
            _sync(scene, "a format", "TypeError", _DEBUG_PRINT)


@watch(RULE, on_index)
def _indexed_in_jax(scene: Scene, value: Value, key: Value) -> None:
    if isinstance(value, Tuple | List | Range) and abstract_trace(scene) and certain_tracer(scene, key):
        cure = "index an array, or choose with `lax.switch`"
        _sync(scene, "indexing a Python sequence", "TracerIntegerConversionError", cure)


@watch(RULE, on_format)
def _formatted(scene: Scene, value: Value) -> None:
    node = scene.node
    if isinstance(node, ast.FormattedValue) and node.format_spec is not None and node.conversion == -1:
        if open_traces(scene) and certain_tracer(scene, value):
            _sync(scene, "a format", "TypeError", _DEBUG_PRINT)


def _method_called(scene: Scene) -> None:
    receiver, name = method_call(scene) or (None, "")
    if receiver is None or not certain_tracer(scene, receiver):
        return
    if name == "item" and abstract_trace(scene) is None:
        if not may_be_eager_only(scene) and _feeds_arithmetic(scene):
            message = f"`.item()` takes this term out of the gradient of `{open_traces(scene)[-1].opening.name}`"
            report_traced(scene, message, "keep it an array; use `lax.stop_gradient` if that is what you mean")
    elif name in ("item", "tolist", "tobytes"):
        _sync(scene, f"`.{name}()`", "ConcretizationTypeError", _KEEP_IN_JAX)
    elif name == "block_until_ready":
        _sync(scene, "`.block_until_ready()`", "AttributeError", "call it on the result of the traced function")


def _feeds_arithmetic(scene: Scene) -> bool:
    """False for a value that is only logged."""
    statement = scene.statement
    return not isinstance(statement, ast.Expr | ast.If | ast.While | ast.Assert)


def _converted(scene: Scene, name: str) -> None:
    cure = "use `jax.numpy`, or call it through `jax.pure_callback`"
    _sync(scene, f"`{name}`", "TracerArrayConversionError", cure)


def _sync(scene: Scene, subject: str, error: str, cure: str) -> None:
    trace = abstract_trace(scene) or open_traces(scene)[0]
    if not may_be_eager_only(scene) and not is_type_tested(scene):
        message = f"{subject} needs the value of an array that `{trace.opening.name}` traces, and raises `{error}`"
        report_traced(scene, message, cure)


@watch(RULE, on_uncaptured)
def _needed_by_torch(scene: Scene, use: DataUse) -> None:
    name = scene.short_name
    if use is DataUse.CONVERSION:
        what = "`in` on a tensor" if name == "contains" else f"`{name}()` of a tensor"
        breaks_unless_captured(scene, use, what, _KEEP_IN_TORCH)
    elif use is DataUse.SIZE:
        breaks_unless_captured(scene, use, f"a tensor as a size for `{name}`", "take the size from a shape")
    elif use is DataUse.BOUND:
        breaks_unless_captured(scene, use, "a tensor as the bound of a slice", "mask instead of slicing")


@watch(RULE, on_operation, traced="torch", names=("operator.", "torch.", "math."))
def _used_in_torch(scene: Scene, arguments: Arguments) -> None:
    if (mode := graph_mode(scene)) is None or not arguments.values:
        return
    values = [scene.narrowed(value) for value in arguments.values]
    if scene.name in ("operator.getitem", "operator.setitem") and is_tensor(scene, values[0]):
        _report_scalar_index(scene, values[1])
    elif scene.name == "torch.Tensor.tolist" and isinstance(values[0], Array) and is_untraceable_list(mode, values[0]):
        breaks(scene, f"`tolist()` of a {values[0].dtype} tensor", _KEEP_IN_TORCH)
    elif scene.name in COMPARISONS and not is_tested(scene):
        breaks_for_comparison(scene)
    elif scene.name.startswith("math.") and any(is_tensor(scene, value) for value in values):
        breaks(scene, f"`{scene.name}` of a tensor", "use torch's function, which keeps the value a tensor")


@watch(RULE, on_index)
def _indexed_in_torch(scene: Scene, container: Value, key: Value) -> None:
    if graph_mode(scene) is None:
        return
    if isinstance(container, List | Tuple) or (
        isinstance(container, Native) and isinstance(container.contents(), List)
    ):
        cure = "stack the items into a tensor and index that"
        if is_tensor(scene, key):
            breaks(scene, "indexing a list with a tensor", cure)
        elif comes_from_data(scene, getattr(scene.node, "slice", scene.node)):
            breaks(scene, "indexing a list with a number that comes from the values in a tensor", cure)
    elif isinstance(container, Unknown):
        _report_scalar_index(scene, key)


def _report_scalar_index(scene: Scene, key: Value) -> None:
    for part in map(scene.narrowed, elements(key) if isinstance(key, Tuple) else [key]):
        if isinstance(part, Array) and is_tensor(scene, part) and part.shape == () and part.dtype.outside(dtypes.BOOL):
            if compiling(scene):
                cure = "give the index an axis, as in `x[i[None]]`, or use `index_select`"
                breaks(scene, "indexing with a tensor of no axes, which is read as a Python int,", cure)
