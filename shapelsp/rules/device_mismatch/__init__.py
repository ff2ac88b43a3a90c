"""Operands on two devices. `rule.py` has the documentation."""

from __future__ import annotations

import ast
from typing import NamedTuple

from shapelsp.infer.scene import Scene, on_call, on_operation, watch
from shapelsp.infer.values import FALSE, Arguments, Array, Tuple, Value, element_of
from shapelsp.infer.values.traits import Spot
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.traits import families
from shapelsp.libraries.traits.devices import destination, settled, spot_of, was_asked_for
from shapelsp.libraries.traits.families import argument, names, operands_of
from shapelsp.libraries.traits.homes import housing_of
from shapelsp.rules.device_mismatch import cures
from shapelsp.rules.device_mismatch.rule import RULE as RULE
from shapelsp.rules.evidence.traits import called, is_mentioned, is_under_open_test, node_of, report_here
from shapelsp.rules.fix_edits import before
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import fixed_rank
from shapelsp.syntax.spans import Fix, Label

# All operands of these that have axes must be on one device.
_TOGETHER = (
    families.BINARY
    | families.IN_PLACE_OPERATORS
    | families.PRODUCTS
    | families.CONVOLUTIONS
    | families.LOSSES
    | names(
        "cat concat concatenate {,h,v}stack where masked_fill masked_select einsum outer cdist cosine_similarity lerp",
        "embedding index_{select,add,copy,fill} gather scatter scatter_add bucketize searchsorted add{cmul,cdiv}",
        "{layer,group,batch,instance,rms}_norm scaled_dot_product_attention grid_sample solve allclose isclose",
    )
)
_ALWAYS_HAVE_WEIGHTS = families.WEIGHTED | names("Embedding EmbeddingBag PReLU")
_READ_BY_NUMPY = names("torch.Tensor.numpy numpy.{array,asarray,concatenate,stack}")


class _Side(NamedTuple):
    spot: Spot
    array: Array | None  # or else the weights of a layer
    name: str = ""


@watch(RULE, on_operation, names=("torch.", "operator.", "numpy."))
def _operated(scene: Scene, arguments: Arguments) -> None:
    name = families.verb(scene)
    if scene.name in _READ_BY_NUMPY:
        _read_by_numpy(scene, arguments)
    elif scene.library != "torch":
        return
    elif name in _TOGETHER:
        sides = _sides(scene, arguments.values)
        _compare(scene, sides)
        if scene.name.startswith("operator.") and len(operands := operands_of(scene, arguments.values)) == 2:
            if any(isinstance(each, Array) and each.library == "numpy" and fixed_rank(each.shape) for each in operands):
                _read_by_numpy(scene, arguments)
    elif name in ("getitem", "setitem"):
        _indexed(scene, arguments)
    elif name == "pack_padded_sequence":
        for side in _sides(scene, list(filter(None, [argument(scene, arguments, 1, "lengths")]))):
            _needs_cpu(scene, side, "`pack_padded_sequence` takes its lengths only from the CPU")
    elif scene.name in ("torch.Tensor.to", "torch.Tensor.cuda"):
        _moved(scene, arguments)


@watch(RULE, on_call)
def _layer_called(scene: Scene, layer: Value, arguments: Arguments) -> None:
    if not isinstance(layer, Layer) or not layer.name.startswith("torch.nn."):
        return
    name, sides = layer.name.rpartition(".")[2], _sides(scene, arguments.values)
    if name in families.LOSSES:
        sides += _sides(scene, [each for key, each in layer.attributes.items() if key.endswith("weight")])
    elif name in _ALWAYS_HAVE_WEIGHTS or isinstance(scene.narrowed(layer.attributes.get("weight", FALSE)), Array):
        if layer.home is not None and (spot := settled(scene, housing_of(scene, layer.home).spot)):
            sides.insert(0, _Side(spot, None, f"the `{name}` layer"))
    else:
        return
    _compare(scene, sides)


def _sides(scene: Scene, values: list[Value]) -> list[_Side]:
    arrays = (each for each in operands_of(scene, values) if isinstance(each, Array))
    return [_Side(spot, each) for each in arrays if (spot := spot_of(scene, each))]


def _compare(scene: Scene, sides: list[_Side]) -> None:
    away = next((side for side in sides if side.spot.kind != "cpu"), None)
    left = (side for side in sides if side.spot.kind == "cpu" and (not side.array or fixed_rank(side.array.shape)))
    if away is None or (cpu := next(left, None)) is None or not _is_believed(scene, away.spot):
        return
    first, second = (
        side.name or called(scene, side.array, text) for side, text in ((cpu, "one operand"), (away, "the other"))
    )
    other = away.array and scene.text_of(away.array)
    at = scene.place.span
    hazard = scene.hazard(
        f"{first} is on the CPU, but {second} is {_where(away.spot)}",
        cures.advice(cpu.spot, other),
        fails=away.spot.kind == "accelerator",
        related=(_origin(cpu.spot), _origin(away.spot)),
        fixes=lambda context: cures.fixes(context, at, cpu.spot, other),
    )
    report_here(scene, hazard)


def _indexed(scene: Scene, arguments: Arguments) -> None:
    """Indices may be on the CPU, whatever they index. A value that they place must be where its target is."""
    table, key, *stored = arguments.values
    parts = map(element_of, key.items) if isinstance(key, Tuple) else [key]
    indices = [each for each in parts if isinstance(each, Array) and fixed_rank(each.shape)]
    if indices and not stored:
        tables = [side for side in _sides(scene, [table]) if side.spot.kind == "cpu"]
        _compare(scene, tables + [side for side in _sides(scene, list(indices)) if side.spot.kind != "cpu"])
    elif any(each.dtype.within(dtypes.INT) for each in indices) and all(
        fixed_rank(getattr(each, "shape", ())) for each in stored
    ):
        _compare(scene, _sides(scene, [table, *stored]))


def _read_by_numpy(scene: Scene, arguments: Arguments) -> None:
    if scene.truth(arguments.named.get("force", FALSE)) is False:
        for side in _sides(scene, arguments.values[: 2 if scene.name.startswith("operator.") else 1])[:1]:
            _needs_cpu(scene, side, "NumPy reads a tensor only from the CPU")


def _needs_cpu(scene: Scene, side: _Side, reason: str) -> None:
    if side.spot.kind == "cpu" or side.array is None or not _is_believed(scene, side.spot):
        return
    node, fixes = node_of(scene, side.array), []
    if isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript):
        span = scene.span(node)
        end = span._replace(line=span.end_line, column=span.end_column)
        fixes = [Fix("add `.cpu()`", (before(end, ".cpu()"),), safe=True)]
    hazard = scene.hazard(
        f"{reason}, but {called(scene, side.array, 'this one')} is {_where(side.spot)}",
        "add `.cpu()`",
        fails=side.spot.kind == "accelerator",
        related=[_origin(side.spot)],
        fixes=lambda _: fixes,
    )
    report_here(scene, hazard)


def _moved(scene: Scene, arguments: Arguments) -> None:
    statement, source = scene.statement, families.receiver(scene, arguments)
    if not isinstance(statement, ast.Expr) or statement.value is not scene.node or source is None:
        return
    target = destination(scene, arguments, None, "")
    if target is None or target.kind == "cpu" or source.dtype == dtypes.ANY or (name := scene.text_of(source)) is None:
        return
    fixes = [Fix(f"assign it to `{name}`", (before(scene.place.span, f"{name} = "),), safe=False)]
    message = f"`{scene.short_name}` gives a copy, which is thrown away: `{name}` stays where it is"
    report_here(scene, scene.hazard(message, f"assign the result to `{name}`", fails=False, fixes=lambda _: fixes))


def _is_believed(scene: Scene, away: Spot) -> bool:
    """A branch may be for when the device is the CPU, by a test that is not the one which chose it."""
    if was_asked_for(scene) or (is_under_open_test(scene) and away.when is not True):
        return False
    return not is_mentioned(scene, "set_default_device", "set_default_tensor_type")


def _where(spot: Spot) -> str:
    if spot.kind == "chosen":
        return "on a device that need not be the CPU"
    return "on an accelerator" if spot.when is True else "on an accelerator whenever one is chosen"


def _origin(spot: Spot) -> Label:
    return Label(spot.place.span, spot.how)
