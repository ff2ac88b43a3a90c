from __future__ import annotations

import re
from typing import NamedTuple

from shapelsp.infer.scene import Scene, on_call, on_operation, watch
from shapelsp.infer.values import FALSE, Arguments, Array, Const, Place, Tuple, Value, element_of, key_of
from shapelsp.infer.values.declarations import UnknownContexts
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.traits import families
from shapelsp.libraries.traits.autocast import NARROW, is_under_autocast
from shapelsp.libraries.traits.families import argument, names, operands_of
from shapelsp.libraries.traits.homes import Home, housing_of
from shapelsp.rules.base import Rule
from shapelsp.rules.evidence.traits import called, is_mentioned, report_here
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import FLOAT, FLOAT32, FLOAT64, DType
from shapelsp.shapes.shape import fixed_rank
from shapelsp.syntax.spans import Label

RULE = Rule(
    "dtype-mismatch",
    """\
An array has a dtype that an annotation or an operation does not accept.

The dtypes are jaxtyping's: `Float` admits every floating-point type, `Int` the signed integers, `Num` every number but
not `Bool`, and `Shaped` everything.

Exact widths count where a library refuses to mix them: in torch's products, convolutions, layers and scatters, and in
the carry of a JAX loop. NumPy makes `float64`, and a layer is `float32` until `.half()`, `.double()` or `.to()` casts it.
A mix of `float32`, `bfloat16` and `float16` is not reported where autocast may reconcile it, and no mix is near
`set_default_dtype`.

## Bad

```python
from jaxtyping import Float, Int
from torch import Tensor


def predict(logits: Float[Tensor, "batch classes"]) -> Int[Tensor, "batch"]:
    return logits.amax(dim=-1)
```

## Good

```python
from jaxtyping import Float, Int
from torch import Tensor


def predict(logits: Float[Tensor, "batch classes"]) -> Int[Tensor, "batch"]:
    return logits.argmax(dim=-1)
```
""",
)

# The faults of kind are inference's own. What follows is about the widths of floats.

# So many leading operands of each must have one width.
_UNMIXED = {
    **dict.fromkeys(families.PRODUCTS | families.CONVOLUTIONS | names("scaled_dot_product_attention"), 3),
    **dict.fromkeys(names("cdist solve grid_sample lerp allclose isclose binary_cross_entropy BCELoss"), 2),
    **dict.fromkeys(names("index_add index_copy scatter scatter_add"), 4),
}
_HALF_MAX = 65520  # from here on, a number rounds to infinity in float16


class _Side(NamedTuple):
    dtype: DType
    array: Array | None  # or else the weights of a layer
    origin: Label | None = None
    is_weight: bool = False  # of a module that this run has built


@watch(RULE, on_operation, names=("torch.", "operator."))
def _operated(scene: Scene, arguments: Arguments) -> None:
    if scene.library != "torch":
        return
    name, values = families.verb(scene), arguments.values
    if name in _UNMIXED:
        named = [arguments.named[key] for key in ("weight", "src", "source") if key in arguments.named]
        leading = values[: min(_UNMIXED[name], len(arguments.positional))]
        _compare(scene, _sides(scene, leading + named * (name != "binary_cross_entropy")))
    elif name == "einsum" and values and _sums_over_all(key_of(values[0])):
        _compare(scene, _sides(scene, values[1:]))
    elif name in ("cross_entropy", "nll_loss"):
        _compare(scene, _sides(scene, [*values[:1], *filter(None, [argument(scene, arguments, 2, "weight")])]))
    elif name == "setitem" and isinstance(stored := values[2], Array) and fixed_rank(stored.shape):
        parts = map(element_of, values[1].items) if isinstance(values[1], Tuple) else values[1:2]
        if any(isinstance(each, Array) and fixed_rank(each.shape) for each in parts):
            _compare(scene, _sides(scene, [values[0], stored]))
    elif name in ("numpy", "masked_fill") and (source := families.receiver(scene, arguments)):
        _check_half(scene, source, argument(scene, arguments, 2, "value"))


@watch(RULE, on_call)
def _layer_called(scene: Scene, layer: Value, arguments: Arguments) -> None:
    if not isinstance(layer, Layer) or not layer.name.startswith("torch.nn."):
        return
    name = layer.name.rpartition(".")[2]
    if name in _UNMIXED:
        _compare(scene, _sides(scene, arguments.values[: _UNMIXED[name]]))
    elif name in ("CrossEntropyLoss", "NLLLoss"):
        _compare(scene, _sides(scene, [*arguments.values[:1], layer.attributes.get("weight", FALSE)]))
    elif layer.home is not None and (weights := _of_home(scene, layer.home, None)):
        count = 2 if name.startswith(("RNN", "GRU", "LSTM", "Bilinear")) else 1
        inputs = _sides(scene, arguments.values[: min(count, len(arguments.positional))])
        if name in families.NORMS and isinstance(scene.narrowed(layer.attributes.get("weight", FALSE)), Array):
            # These take a narrower input with weights in float32.
            inputs = [each for each in inputs if weights.dtype != FLOAT32 or each.dtype.within(FLOAT64)]
        elif name not in families.WEIGHTED:
            return
        for each in inputs:
            _compare(scene, [each, weights], name)


def _sums_over_all(equation: object) -> bool:
    """Of two operands. An einsum that only multiplies promotes them."""
    found = (
        re.fullmatch(r"([\w.]*),([\w.]*)->([\w.]*)", equation.replace(" ", "")) if isinstance(equation, str) else None
    )
    return bool(found and (set(found[1]) & set(found[2])) - {".", *found[3]})


def _sides(scene: Scene, values: list[Value]) -> list[_Side]:
    sides = []
    for each in operands_of(scene, values):
        if not isinstance(each, Array) or each.library != "torch" or not each.dtype.within(FLOAT) or each.dtype.weak:
            continue
        if each.traits.home is not None:
            sides += filter(None, [_of_home(scene, each.traits.home, each)])
        else:
            sides.append(_Side(each.dtype, each, _label(each.traits.autocast, "autocast narrows it here")))
    return sides


def _of_home(scene: Scene, home: Home, array: Array | None) -> _Side | None:
    housing = housing_of(scene, home)
    origin = housing.dtype and _label(housing.cast_at, f"the weights become {_spelt(housing.dtype)} here")
    return housing.dtype and _Side(housing.dtype, array, origin, is_weight=True)


def _label(place: Place | None, text: str) -> Label | None:
    return place and Label(place.span, text)


def _compare(scene: Scene, sides: list[_Side], layer: str = "") -> None:
    pairs = ((first, second) for at, first in enumerate(sides) for second in sides[at + 1 :])
    if (pair := next((each for each in pairs if each[0].dtype.outside(each[1].dtype)), None)) is None:
        return
    is_sure = any(side.dtype.within(FLOAT64) for side in pair)
    if is_mentioned(scene, "set_default_dtype", "set_default_tensor_type") or not (
        is_sure or _is_unreconciled(scene, pair)
    ):
        return
    first, second = (
        called(scene, side.array, text) if side.array else f"the `{layer}` layer"
        for side, text in zip(pair, ("its input" if layer else "one operand", "the other"))
    )
    wrong, right = sorted(pair, key=lambda side: (side.is_weight, not side.dtype.within(FLOAT64)))
    cast = f"`.to(torch.{_spelt(right.dtype)})`" if len(right.dtype.names) == 1 else "`.type_as`"
    hazard = scene.hazard(
        f"{first} is {_spelt(pair[0].dtype)}, but {second} is {_spelt(pair[1].dtype)}, and torch does not mix them here",
        f"cast {called(scene, wrong.array, 'it') if wrong.array else 'it'} with {cast}",
        fails=is_sure or any(side.is_weight for side in pair),  # otherwise a caller may have turned autocast on
        related=filter(None, (side.origin for side in pair)),
    )
    report_here(scene, hazard)


def _is_unreconciled(scene: Scene, pair: tuple[_Side, _Side]) -> bool:
    """Whether autocast is off, for two widths that it would accept."""
    if is_under_autocast(scene) or scene.state(UnknownContexts).count or any(s.dtype.outside(NARROW) for s in pair):
        return False
    has_left_block = any(side.array and side.array.traits.autocast for side in pair)
    return has_left_block or not is_mentioned(scene, "autocast", "custom_fwd")


def _check_half(scene: Scene, source: Array, fill: Value | None) -> None:
    if scene.short_name == "numpy" and source.dtype == dtypes.dtype("bfloat16") and source.traits.home is None:
        report_here(scene, scene.hazard("NumPy has no bfloat16", "add `.float()` first"))
    elif source.dtype == dtypes.dtype("float16") and isinstance(fill, Const) and isinstance(fill.value, float):
        if _HALF_MAX <= abs(fill.value) < float("inf"):
            cure = "fill with `torch.finfo(dtype).min`, or with an infinity"
            report_here(scene, scene.hazard(f"{fill.value:g} does not fit in float16", cure))


def _spelt(dtype: DType) -> str:
    return " or ".join(sorted(dtype.names))
