"""Python that needs the values in a tensor: branches, conversions, and shapes that depend on data."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_index, on_operation, on_result, on_truth
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Array, Const, Int, List, Native, Slice, Tuple, Unknown, Value, element_of
from shapelsp.libraries.torch.compiler import switches
from shapelsp.libraries.torch.compiler.operands import is_tensor
from shapelsp.libraries.torch.compiler.regions import Mode, breaks, mode_of
from shapelsp.libraries.tracing.events import Branch, DynamicShape, Hazard, HostSync
from shapelsp.libraries.versions import Since
from shapelsp.shapes import dtypes
from shapelsp.syntax.uses import words_of

_SCALARS, _SHAPES = "capture_scalar_outputs", "capture_dynamic_output_shape_ops"
_CHOOSE = "compute both sides and choose with `torch.where`, or use `torch.cond`"
_KEEP = "keep the value a tensor, and convert it outside the compiled code"
_CONVERSIONS = ("torch.Tensor.item", "builtins.float", "builtins.int", "builtins.bool", "operator.contains")
_SELECTIONS = frozenset("nonzero argwhere unique unique_consecutive masked_select bincount".split())
_TAKE_SIZES = frozenset("arange zeros ones empty rand randn eye view reshape expand repeat new_zeros new_ones".split())
_PURE = frozenset("abs bool float int max min round".split())
_MAX_HOPS = 6


def _mode(m: Machine) -> Mode | None:
    mode = None if m.isolated or not m.regions else mode_of(m)
    return mode if mode and mode.compiler != "script" else None


def _is_captured(m: Machine, mode: Mode, switch: str) -> bool:
    if mode.compiler == "export" or (mode.fullgraph is not False and Since.FULLGRAPH_CAPTURES_DATA.holds(m)):
        return True
    return switches.is_on(m, switch)


def _unless_captured(call: Call, mode: Mode, kind: type[Hazard], what: str, cure: str) -> None:
    """What is captured is no hazard until Python asks for its value, so it is marked for `_comes_from_data`."""
    m, switch = call.machine, _SCALARS if kind is HostSync else _SHAPES
    if not _is_captured(m, mode, switch):
        breaks(call, kind, what, f"{cure}; or set `torch._dynamo.config.{switch} = True`")
    elif mode.fullgraph is not None:
        m.remembered["captured", call.node] = switch


@on_result
def _mark_captured(call: Call, arguments: Arguments, result: Value) -> None:
    m = call.machine
    if m.regions and (switch := m.remembered.get(("captured", call.node))) and not isinstance(result, Const):
        m.remembered["captured", result] = switch


@on_truth
def _report_branch(call: Call, value: Value) -> None:
    m = call.machine
    if _mode(m) is None or not isinstance(call.node, ast.expr):
        return
    statement = m.frame.statements[-1] if m.frame.statements else None
    test = getattr(statement, "test", None)
    at = m.place(test if test is not None and call.node in ast.walk(test) else call.node)
    if isinstance(statement, ast.Assert):
        is_plain = statement.test is call.node and isinstance(statement.msg, ast.Constant | None)
        if is_tensor(m, value) and not is_plain:
            cure = "assert one tensor, with no `not`, `and` or `or`, and a constant message: `assert (x == 0).all()`"
            breaks(call, Branch, "this form of `assert` on the values in a tensor", cure, at=at)
    elif is_tensor(m, value):
        breaks(call, Branch, "a branch on the values in a tensor", _CHOOSE, at=at)
    elif _comes_from_data(m, call.node):
        breaks(call, Branch, "a branch on a number that comes from the values in a tensor", _CHOOSE, at=at)


def _comes_from_data(m: Machine, node: ast.AST, switch: str = _SCALARS, hops: int = _MAX_HOPS) -> bool:
    """Whether an expression is a captured number, or with `_SHAPES` a tensor whose length was captured."""
    frame = m.frame
    function = frame.function.node if frame.function else None
    if hops == _MAX_HOPS and function and any(word.startswith("_check") for word in words_of(function)):
        return False  # `torch._check` may have told the compiler the answer
    value = frame.values.get(node)
    if switch in (m.remembered.get(("captured", node)), m.remembered.get(("captured", value))):
        return True
    parts: list[ast.AST] = []
    match node:
        case ast.Name(name) if function is not None:
            assignments = (each for each in ast.walk(function) if isinstance(each, ast.Assign))
            named = (each.value for each in assignments if getattr(each.targets[0], "id", None) == name)
            parts = [each for each in named if frame.values.get(each) is value]
        case _ if switch == _SHAPES:
            return False
        case (
            ast.Call(ast.Name("len"), [rows])
            | ast.Call(ast.Attribute(rows, "numel"))
            | ast.Call(ast.Attribute(rows, "size"), [ast.Constant(0)])
            | ast.Subscript(ast.Attribute(rows, "shape"), ast.Constant(0))
        ):
            return _comes_from_data(m, rows, _SHAPES, hops - 1)
        case ast.Compare(ops=[ast.Is() | ast.IsNot()]):
            return False
        case ast.BinOp() | ast.UnaryOp() | ast.Compare():
            parts = list(ast.iter_child_nodes(node))
        case ast.Call(ast.Name(name)) if name in _PURE:
            parts = list(node.args)
    return hops > 0 and any(_comes_from_data(m, part, switch, hops - 1) for part in parts)


@on_operation
def _report_operation(call: Call, arguments: Arguments) -> None:
    m = call.machine
    if (mode := _mode(m)) is None or not arguments.values:
        return
    values = [m.narrow(value) for value in arguments.values]
    if call.name == "operator.getitem" and is_tensor(m, values[0]):
        _report_key(call, mode, values[1])
    elif call.name == "operator.setitem" and is_tensor(m, values[0]):
        _report_key(call, mode, values[1], is_store=True)
    elif call.name in _CONVERSIONS and is_tensor(m, values[0]):
        what = "`in` on a tensor" if call.short_name == "contains" else f"`{call.short_name}()` of a tensor"
        _unless_captured(call, mode, HostSync, what, _KEEP)
    elif call.name.startswith("torch."):
        _report_torch(call, mode, arguments, values)
    elif call.name.startswith(("builtins.", "math.")):
        _report_python(call, values)


def _report_torch(call: Call, mode: Mode, arguments: Arguments, values: list[Value]) -> None:
    m, name, first = call.machine, call.short_name, values[0]
    if name in _SELECTIONS or (name == "where" and len(values) == 1):
        _unless_captured(call, mode, DynamicShape, _sized_by_data(name), "keep the shape fixed, with a mask")
    elif name == "repeat_interleave" and "output_size" not in arguments.named:
        repeats = arguments.named.get("repeats") or values[min(1, len(arguments.positional) - 1)]
        if is_tensor(m, repeats):
            _unless_captured(call, mode, DynamicShape, _sized_by_data(name), "pass `output_size`")
    elif name == "one_hot":
        if mode.compiler == "compile" and (len(values) == 1 or (isinstance(values[1], Int) and values[1].size == -1)):
            breaks(call, DynamicShape, "`one_hot` without `num_classes`, which reads the labels,", "pass `num_classes`")
    elif name == "tolist" and isinstance(first, Array):
        if first.dtype.outside(dtypes.INTEGER) and mode.compiler == "compile":
            breaks(call, HostSync, f"`tolist()` of a {first.dtype} tensor", _KEEP)
        else:
            _unless_captured(call, mode, HostSync, "`tolist()` of a tensor", _KEEP)
    elif name in ("equal", "allclose", "is_nonzero"):
        statement = m.frame.statements[-1] if m.frame.statements else None
        is_tested = statement is not None and any(hasattr(node, "test") for node in ast.walk(statement))
        cure = "keep the answer a tensor, as in `(a == b).all()`, and choose with `torch.where`"
        breaks(call, Branch if is_tested else HostSync, f"`{name}`, which gives a Python bool,", cure)
    elif name in _TAKE_SIZES:
        sizes = values[call.name.startswith("torch.Tensor.") or name == "reshape" : len(arguments.positional)]
        if any(is_tensor(m, part) for size in sizes for part in _parts(size)):
            _unless_captured(call, mode, HostSync, f"a tensor as a size for `{name}`", "take the size from a shape")


def _sized_by_data(name: str) -> str:
    return f"`{name}`, whose result has a shape that depends on values,"


def _report_python(call: Call, values: list[Value]) -> None:
    m, name = call.machine, call.short_name
    if name in ("any", "all", "sorted") and "key" not in ast.unparse(call.node):
        if any(is_tensor(m, part) for part in _parts(values[0])):
            cure = "use `torch.sort`" if name == "sorted" else f"use `torch.{name}`, and keep the answer a tensor"
            breaks(call, Branch, f"the built-in `{name}`, which tests the values in a tensor,", cure)
    elif name == "range":
        if any(is_tensor(m, value) for value in values):
            breaks(call, Branch, "`range` of a tensor", "loop a fixed number of times, and mask the extra passes")
        elif any(_comes_from_data(m, node) for node in getattr(call.node, "args", ())):
            what = "`range` of a number that comes from the values in a tensor"
            breaks(call, Branch, what, "loop a fixed number of times, and mask the extra passes")
    elif call.name.startswith("math.") and any(is_tensor(m, value) for value in values):
        breaks(call, HostSync, f"`{call.name}` of a tensor", "use torch's function, which keeps the value a tensor")


def _parts(value: Value) -> list[Value]:
    return [element_of(item) for item in value.items] if isinstance(value, Tuple | List) else [value]


def _report_key(call: Call, mode: Mode, key: Value, *, is_store: bool = False) -> None:
    m = call.machine
    written = getattr(call.node, "slice", None)
    parts = _parts(key) if isinstance(key, Tuple) else [key]
    nodes = (
        written.elts if isinstance(written, ast.Tuple) and len(written.elts) == len(parts) else [written] * len(parts)
    )
    for part, node in zip(map(m.narrow, parts), nodes):
        if _is_mask(part, node):
            if not is_store:
                what = "indexing with a mask, which gives a shape that depends on values,"
                _unless_captured(call, mode, DynamicShape, what, "use `torch.where` or `masked_fill`")
        elif isinstance(part, Slice) and any(is_tensor(m, bound) for bound in (part.start, part.stop)):
            _unless_captured(call, mode, HostSync, "a tensor as the bound of a slice", "mask instead of slicing")
        elif isinstance(part, Array) and is_tensor(m, part) and part.shape == () and mode.compiler == "compile":
            if part.dtype.outside(dtypes.BOOL):
                cure = "give the index an axis, as in `x[i[None]]`, or use `index_select`"
                breaks(call, HostSync, "indexing with a tensor of no axes, which is read as a Python int,", cure)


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
    return str(getattr(node, "id", None) or getattr(node, "attr", "")).endswith("mask")


@on_index
def _report_index(call: Call, container: Value, key: Value) -> None:
    m = call.machine
    if (mode := _mode(m)) is None:
        return
    if isinstance(container, List | Tuple) or (
        isinstance(container, Native) and isinstance(container.contents(), List)
    ):
        cure = "stack the items into a tensor and index that"
        if is_tensor(m, key):
            breaks(call, HostSync, "indexing a list with a tensor", cure)
        elif _comes_from_data(m, getattr(call.node, "slice", call.node)):
            breaks(call, HostSync, "indexing a list with a number that comes from the values in a tensor", cure)
    elif isinstance(container, Unknown):
        _report_key(call, mode, key)
