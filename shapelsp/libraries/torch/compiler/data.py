"""The operations for which torch's compilers need the values in a tensor, and which they can be told to capture."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import Enum, auto

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import Hook, on_index, on_operation, on_result
from shapelsp.infer.values import Arguments, Array, Const, List, Slice, Tuple, Unknown, Value, element_of, guesses
from shapelsp.libraries.releases import Since
from shapelsp.libraries.torch.compiler.flags import is_on
from shapelsp.libraries.torch.compiler.modes import CompileMode, graph_mode
from shapelsp.libraries.torch.compiler.operands import is_tensor
from shapelsp.shapes import dtypes

SCALARS, SHAPES = "capture_scalar_outputs", "capture_dynamic_output_shape_ops"
_CONVERSIONS = ("torch.Tensor.item", "builtins.float", "builtins.int", "builtins.bool", "operator.contains")
_SELECTIONS = frozenset("nonzero argwhere unique unique_consecutive masked_select bincount".split())
_TAKE_SIZES = frozenset("arange zeros ones empty rand randn eye view reshape expand repeat new_zeros new_ones".split())


class DataUse(Enum):
    CONVERSION = auto()  # to a Python number or list
    SIZE = auto()  # a tensor stands for a size
    BOUND = auto()  # or for the bound of a slice
    SELECTION = auto()  # the function's result has a shape that depends on values
    MASK = auto()  # so has indexing with a mask

    @property
    def switch(self) -> str:
        return SHAPES if self in (DataUse.SELECTION, DataUse.MASK) else SCALARS


class Captured(dict[object, str]):
    """The nodes and the values that were captured, each with the switch that says how."""


on_uncaptured: Hook[[DataUse]] = Hook()  # the graph ends here


@on_operation
def _operated(call: Call, arguments: Arguments) -> None:
    if call.regions and (mode := graph_mode(call)) and arguments.values:
        for use in _uses(call, mode, arguments):
            _capture(call, mode, use)


@on_index
def _indexed(call: Call, container: Value, key: Value) -> None:
    if isinstance(container, Unknown) and (mode := graph_mode(call)):
        for use in _uses_of_key(call, key):
            _capture(call, mode, use)


@on_result
def _computed(call: Call, arguments: Arguments, result: Value) -> None:
    if call.regions and (switch := call.state(Captured).get(call.node)) and not isinstance(result, Const):
        call.state(Captured)[result] = switch


def elements(value: Value) -> list[Value]:
    return [element_of(item) for item in value.items] if isinstance(value, Tuple | List) else [value]


def is_untraceable_list(mode: CompileMode, tensor: Array) -> bool:
    """Whether `tolist()` breaks the graph whatever is captured."""
    return tensor.dtype.outside(dtypes.INTEGER) and mode.compiler == "compile"


def _capture(call: Call, mode: CompileMode, use: DataUse) -> None:
    is_implied = mode.compiler == "export" or (
        mode.fullgraph is not False and Since.FULLGRAPH_CAPTURES_DATA.holds(call)
    )
    if not is_implied and not is_on(call, use.switch):
        on_uncaptured.fire(call, use)
    elif mode.fullgraph is not None:
        call.state(Captured)[call.node] = use.switch


def _uses(call: Call, mode: CompileMode, arguments: Arguments) -> Iterator[DataUse]:
    name, values = call.short_name, [call.narrowed(value) for value in arguments.values]
    if call.name in ("operator.getitem", "operator.setitem") and is_tensor(call, values[0]):
        yield from (use for use in _uses_of_key(call, values[1]) if name == "getitem" or use is not DataUse.MASK)
    elif call.name in _CONVERSIONS and is_tensor(call, values[0]):
        yield DataUse.CONVERSION
    elif not call.name.startswith("torch."):
        return
    elif name in _SELECTIONS or (name == "where" and len(values) == 1):
        yield DataUse.SELECTION
    elif name == "repeat_interleave" and "output_size" not in arguments.named:
        if is_tensor(call, arguments.named.get("repeats") or values[min(1, len(arguments.positional) - 1)]):
            yield DataUse.SELECTION
    elif name == "tolist" and isinstance(values[0], Array) and not is_untraceable_list(mode, values[0]):
        yield DataUse.CONVERSION
    elif name in _TAKE_SIZES:
        sizes = values[call.name.startswith("torch.Tensor.") or name == "reshape" : len(arguments.positional)]
        if any(is_tensor(call, part) for size in sizes for part in elements(size)):
            yield DataUse.SIZE


def _uses_of_key(call: Call, key: Value) -> Iterator[DataUse]:
    written = getattr(call.node, "slice", None)
    parts = elements(key) if isinstance(key, Tuple) else [key]
    nodes = (
        written.elts if isinstance(written, ast.Tuple) and len(written.elts) == len(parts) else [written] * len(parts)
    )
    for part, node in zip(map(call.narrowed, parts), nodes):
        if _is_mask(part, node):
            yield DataUse.MASK
        elif isinstance(part, Slice) and any(is_tensor(call, bound) for bound in (part.start, part.stop)):
            yield DataUse.BOUND


def _is_mask(value: Value, node: ast.AST | None) -> bool:
    """By its dtype, or where that is not known, by how it is written."""
    if isinstance(value, Array) and (value.dtype.within(dtypes.BOOL) or value.dtype.outside(dtypes.BOOL)):
        return value.dtype.within(dtypes.BOOL) and (value.library == "torch" or value.traced)
    if not isinstance(value, Array | Unknown):
        return False
    if isinstance(value, Unknown) and value.holds is not None:
        return True
    match node:
        case ast.UnaryOp(ast.Invert(), inner):
            return _is_mask(value, inner) or isinstance(value, Array)
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            return any(isinstance(side, ast.Compare) or _is_mask(value, side) for side in (left, right))
        case ast.Call(ast.Attribute(attr="bool")):
            return True
    return guesses.is_mask(getattr(node, "id", None) or getattr(node, "attr", ""))
