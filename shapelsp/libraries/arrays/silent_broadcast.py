"""Finds an `(n, 1)` that meets an `(n,)`, where the `(n, n)` that they spread to goes into a reduction or a loss.

Two marks follow arrays through operations: whether the author made the 1 of a column, and where a square was spread.
They hold on every path, so they are kept off the trail. A declared result is a new array, which ends a square's mark.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, on_enter, on_result, on_return
from shapelsp.infer.outcome import CalleeFault, Fault
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Array, Function, Value, leaves
from shapelsp.infer.values.hints import has_shape
from shapelsp.shapes.shape import Run
from shapelsp.shapes.sizes import Size
from shapelsp.syntax.spans import Label

_ELEMENTWISE_MODULES = ("arrays.operators", "arrays.elementwise")
_PRODUCTS = frozenset("matmul imatmul mm dot addmm linear".split())
# The 1 in what these give does not show in the call, even if the author shaped the index.
_GATHERS = frozenset("gather take_along_axis take_along_dim".split())
# `argmin` or `any` of a square is how a search among all pairs is written, so only these count.
_REDUCTIONS = frozenset(
    "sum nansum mean nanmean average prod std var norm vector_norm median logsumexp max amax".split()
)


def warn_if_spread(call: Call, first: Array, second: Array) -> None:
    """For a loss, which is a reduction of its two inputs whatever is done with its result."""
    if fault := _spread(call, first, second):
        _report(call.machine, fault)


@on_enter
def _note_parameters(call: Call, function: Function) -> None:
    m = call.machine
    if m.root is not None and m.root.node is function.node:
        for array in _arrays(m, list(m.frame.variables.values())):
            if _rows(call, array) is not None:
                m.remembered["inserted", array] = False


@on_return
def _follow_return(call: Call, function: Function, result: Value) -> None:
    """A function gives a copy of what it returns. Declaring a square clears it, but not who made a column's 1."""
    m = call.machine
    if not isinstance(result, Array):
        return
    if _rows(call, result) is not None:
        if sources := _returned(m, function):
            m.remembered.setdefault(("inserted", result), any(_is_inserted(call, each) for each in sources))
    elif _is_square(call, result) and (m.frame.returns is None or not has_shape(m.frame.returns)):
        m.remembered["spread", result] = _carried(m, _returned(m, function))


def _returned(m: Machine, function: Function) -> list[Array]:
    nodes = (node.value for node in ast.walk(function.node) if isinstance(node, ast.Return))
    return list(_arrays(m, [m.frame.values[node] for node in nodes if node is not None and node in m.frame.values]))


def _carried(m: Machine, arrays: list[Array]) -> Fault | None:
    return next((fault for each in arrays if (fault := m.remembered.get(("spread", each)))), None)


@on_result
def _follow(call: Call, arguments: Arguments, result: Value) -> None:
    m = call.machine
    if m.isolated or call.library is None:
        return
    operands = list(_arrays(m, arguments.values))
    carried = _carried(m, operands)
    if carried and call.short_name in _REDUCTIONS and not _is_square(call, result):
        _report(m, carried)
    for array in _arrays(m, [result]):
        if (rows := _rows(call, array)) is not None:
            if m.remembered.setdefault(("inserted", array), _makes_axis(call, operands)):
                m.remembered["inserted after", rows] = True
        elif _is_square(call, array) and call.short_name not in _PRODUCTS:
            m.remembered["spread", array] = carried or _first_spread(call, operands)


def _makes_axis(call: Call, operands: list[Array]) -> bool:
    """Whether the 1 of the column that an operation gives is of the author's making."""
    if call.short_name in _GATHERS:
        return False
    columns = [each for each in operands if each.shape[-1:] == (1,) or _rows(call, each) is not None]
    if columns:
        return any(_is_inserted(call, each) for each in columns)
    is_layer = call.short_name[:1].isupper() and bool(operands)
    return not is_layer and call.short_name not in _PRODUCTS


def _is_inserted(call: Call, column: Array) -> bool:
    """A column that lost its mark, as at a join, is suspect only if no axis was inserted after a size like its own."""
    marks = call.machine.remembered
    rows = _rows(call, column)
    return bool(marks.get(("inserted", column), rows is None or ("inserted after", rows) in marks))


def _first_spread(call: Call, operands: list[Array]) -> Fault | None:
    rule = OPERATIONS.get(call.name)
    if rule is None or not rule.__module__.endswith(_ELEMENTWISE_MODULES):
        return None
    if any(_is_square(call, each) for each in operands):
        return None  # the square was there already
    pairs = ((first, second) for at, first in enumerate(operands) for second in operands[at + 1 :])
    return next((fault for pair in pairs if (fault := _spread(call, *pair))), None)


def _spread(call: Call, first: Array, second: Array) -> Fault | None:
    column, vector = (first, second) if len(first.shape) == 2 else (second, first)
    rows = _rows(call, column)
    if rows is None or len(vector.shape) != 1 or isinstance(size := vector.shape[0], Run):
        return None
    if not call.is_equal(rows, size) or _is_inserted(call, column):
        return None
    name = call.text_of(column)
    left, right, square = (call.spell(shape) for shape in (first.shape, second.shape, (size, size)))
    return _at_entry_point(
        call.machine,
        Fault(
            span=call.place.span,
            rule="silent-broadcast",
            certain=False,
            message=f"`[{left}]` against `[{right}]` spreads to `[{square}]`, which is then reduced",
            help=f"to pair the elements one to one, drop the last axis: `{name}.squeeze(-1)`" if name else None,
        ),
    )


def _at_entry_point(m: Machine, fault: Fault) -> Fault | None:
    """A spread inside a helper is shown at the call, which is no longer open by the time of the reduction."""
    callees = list(takewhile(lambda frame: not frame.local, reversed(m.frames)))
    if not callees:
        return fault
    outermost = callees[-1]
    if outermost.site is None or outermost.function is None:
        return None
    return CalleeFault(
        span=outermost.site.span,
        rule=fault.rule,
        certain=False,
        message=f"in `{outermost.function.name}`, {fault.message}",
        related=(Label(fault.span, "it spreads here"),),
        callees=tuple(frame.function for frame in callees if frame.function),
    )


def _report(m: Machine, fault: Fault) -> None:
    if not m.ledger.silenced:
        m.emit(fault)


def _rows(call: Call, array: Array) -> Size | None:
    """The `n` of an `(n, 1)`."""
    if len(array.shape) != 2 or isinstance(array.shape[0], Run) or isinstance(array.shape[1], Run):
        return None
    if call.resolve(array.shape[1]) != 1:
        return None
    return None if (rows := call.resolve(array.shape[0])) == 1 else rows


def _is_square(call: Call, value: Value) -> bool:
    if not isinstance(value, Array) or len(value.shape) != 2:
        return False
    rows, columns = value.shape
    return not isinstance(rows, Run) and not isinstance(columns, Run) and call.resolve(rows) == call.resolve(columns)


def _arrays(m: Machine, values: list[Value]) -> Iterator[Array]:
    return (leaf for value in values for leaf in leaves(m.narrow(value)) if isinstance(leaf, Array))
