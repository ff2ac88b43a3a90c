from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from shapelsp.infer.scene import OPERATIONS, Fault, Scene, on_enter, on_result, on_return, watch
from shapelsp.infer.values import Arguments, Array, Function, Value, leaves
from shapelsp.infer.values.hints import has_shape
from shapelsp.libraries.arrays.outputs import on_loss
from shapelsp.rules.base import Rule
from shapelsp.shapes.shape import Run
from shapelsp.shapes.sizes import Size, symbols_of

RULE = Rule(
    "silent-broadcast",
    """\
An `(n, 1)` array meets an `(n,)` array, and the result spreads to `(n, n)` on its way into a loss or a reduction.

Nothing fails at run time: every prediction is compared with every target, and the model trains on the wrong number.
The rule is silent where you inserted the axis yourself, as in `x[:, None] - x`, or declared the shape of the result.

## Bad

```python
from jaxtyping import Float
from torch import Tensor


def loss(prediction: Float[Tensor, "n 1"], target: Float[Tensor, "n"]) -> Float[Tensor, ""]:
    return ((prediction - target) ** 2).mean()
```

## Good

```python
from jaxtyping import Float
from torch import Tensor


def loss(prediction: Float[Tensor, "n 1"], target: Float[Tensor, "n"]) -> Float[Tensor, ""]:
    return ((prediction.squeeze(-1) - target) ** 2).mean()
```
""",
)

_ELEMENTWISE_MODULES = ("arrays.operators", "arrays.elementwise")
_PRODUCTS = frozenset("matmul imatmul mm dot addmm linear".split())
# The 1 in what these give does not show in the call, even if the author shaped the index.
_GATHERS = frozenset("gather take_along_axis take_along_dim".split())
# `argmin` or `any` of a square is how a search among all pairs is written, so only these count.
_REDUCTIONS = frozenset(
    "sum nansum mean nanmean average prod std var norm vector_norm median logsumexp max amax".split()
)


@dataclass
class _Notes:
    """What follows arrays through operations. It holds on every path, so it is kept off the trail.

    A declared result is a new array, which ends what is noted of a square.
    """

    inserted: dict[Array, bool] = field(default_factory=dict)  # whether the author made the 1 of a column
    inserted_after: set[Size] = field(default_factory=set)
    spread: dict[Value, Fault | None] = field(default_factory=dict)  # where a square was spread


@watch(RULE, on_loss)
def _paired(scene: Scene, first: Array, second: Array) -> None:
    """A loss is a reduction of its two inputs, whatever is done with its result, and is meant to pair their rows."""
    if fault := _spread(scene, first, second, are_paired=True):
        scene.report(fault)


@watch(RULE, on_enter)
def _note_parameters(scene: Scene, function: Function) -> None:
    if scene.is_entry_point:
        for array in _arrays(scene, list(scene.frame.variables.values())):
            if _rows(scene, array) is not None:
                scene.state(_Notes).inserted[array] = False


@watch(RULE, on_return)
def _follow_return(scene: Scene, function: Function, result: Value) -> None:
    """A function gives a copy of what it returns. Declaring a square clears it, but not who made a column's 1."""
    if not isinstance(result, Array):
        return
    if _rows(scene, result) is not None:
        if sources := _returned(scene, function):
            scene.state(_Notes).inserted.setdefault(result, any(_is_inserted(scene, each) for each in sources))
    elif _is_square(scene, result) and (scene.frame.returns is None or not has_shape(scene.frame.returns)):
        scene.state(_Notes).spread[result] = _carried(scene, _returned(scene, function))


def _returned(scene: Scene, function: Function) -> list[Array]:
    nodes = (node.value for node in ast.walk(function.node) if isinstance(node, ast.Return))
    return list(
        _arrays(scene, [scene.frame.values[node] for node in nodes if node is not None and node in scene.frame.values])
    )


def _carried(scene: Scene, arrays: list[Array]) -> Fault | None:
    return next((fault for each in arrays if (fault := scene.state(_Notes).spread.get(each))), None)


@watch(RULE, on_result)
def _follow(scene: Scene, arguments: Arguments, result: Value) -> None:
    if scene.library is None:
        return
    operands = list(_arrays(scene, arguments.values))
    carried = _carried(scene, operands)
    if carried and scene.short_name in _REDUCTIONS and not _is_square(scene, result):
        scene.report(carried)
    for array in _arrays(scene, [result]):
        if (rows := _rows(scene, array)) is not None:
            if scene.state(_Notes).inserted.setdefault(array, _makes_axis(scene, operands)):
                scene.state(_Notes).inserted_after.add(rows)
        elif _is_square(scene, array) and scene.short_name not in _PRODUCTS:
            scene.state(_Notes).spread[array] = carried or _first_spread(scene, operands)


def _makes_axis(scene: Scene, operands: list[Array]) -> bool:
    """Whether the 1 of the column that an operation gives is of the author's making."""
    if scene.short_name in _GATHERS:
        return False
    columns = [each for each in operands if each.shape[-1:] == (1,) or _rows(scene, each) is not None]
    if columns:
        return any(_is_inserted(scene, each) for each in columns)
    is_layer = scene.short_name[:1].isupper() and bool(operands)
    return not is_layer and scene.short_name not in _PRODUCTS


def _is_inserted(scene: Scene, column: Array) -> bool:
    """A column that lost its mark, as at a join, is suspect only if no axis was inserted after a size like its own."""
    notes, rows = scene.state(_Notes), _rows(scene, column)
    return notes.inserted.get(column, rows is None or rows in notes.inserted_after)


def _first_spread(scene: Scene, operands: list[Array]) -> Fault | None:
    rule = OPERATIONS.get(scene.name)
    if rule is None or not rule.__module__.endswith(_ELEMENTWISE_MODULES):
        return None
    if any(_is_square(scene, each) for each in operands):
        return None  # the square was there already
    pairs = ((first, second) for at, first in enumerate(operands) for second in operands[at + 1 :])
    return next((fault for pair in pairs if (fault := _spread(scene, *pair))), None)


def _spread(scene: Scene, first: Array, second: Array, *, are_paired: bool = False) -> Fault | None:
    column, vector = (first, second) if len(first.shape) == 2 else (second, first)
    rows = _rows(scene, column)
    if rows is None or len(vector.shape) != 1 or isinstance(size := vector.shape[0], Run):
        return None
    is_open = are_paired and all(symbols_of(scene.resolve(each)) for each in (rows, size))
    if not (is_open or scene.is_equal(rows, size)) or _is_inserted(scene, column):
        return None
    name = scene.text_of(column)
    left, right, square = (scene.spell(shape) for shape in (first.shape, second.shape, (rows, size)))
    cure = f"to pair the elements one to one, drop the last axis: `{name}.squeeze(-1)`" if name else None
    return scene.fault(
        f"`[{left}]` against `[{right}]` spreads to `[{square}]`, which is then reduced", cure, "it spreads here"
    )


def _rows(scene: Scene, array: Array) -> Size | None:
    """The `n` of an `(n, 1)`."""
    if len(array.shape) != 2 or isinstance(array.shape[0], Run) or isinstance(array.shape[1], Run):
        return None
    if scene.resolve(array.shape[1]) != 1:
        return None
    return None if (rows := scene.resolve(array.shape[0])) == 1 else rows


def _is_square(scene: Scene, value: Value) -> bool:
    if not isinstance(value, Array) or len(value.shape) != 2:
        return False
    rows, columns = value.shape
    return not isinstance(rows, Run) and not isinstance(columns, Run) and scene.resolve(rows) == scene.resolve(columns)


def _arrays(scene: Scene, values: list[Value]) -> Iterator[Array]:
    return (leaf for value in values for leaf in leaves(scene.narrowed(value)) if isinstance(leaf, Array))
