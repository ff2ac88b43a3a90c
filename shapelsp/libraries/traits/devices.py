"""Where a tensor is, and where each operation puts its result."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op, prop
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import Arguments, Array, Const, Either, External, Int, Native, Truth, Unknown, Value, is_none
from shapelsp.infer.values.conditions import Test, choose
from shapelsp.infer.values.declarations import UnknownContexts
from shapelsp.infer.values.traits import Spot
from shapelsp.libraries.traits import families
from shapelsp.libraries.traits.families import names, operands_of
from shapelsp.libraries.traits.homes import housing_of

_DEVICE_NAME = re.compile(r"(?i)device|cuda|gpu|cpu|\bdev\b|rank\b")
_FROM_DATA = names("tensor as_tensor asarray")
_ALWAYS_ON_CPU = names("from_numpy {,Float,Double,Half,Long,Int,Short,Byte,Bool}Tensor")
# The result of these is where their first operand is, wherever the others are.
_AFTER_FIRST = names("getitem copy {view,reshape,expand}_as new_{zeros,ones,empty,full,tensor} new")
_ASKED = "<asked for a device>"
MADE = "made on the CPU here"


class _Default:
    """The device of the innermost `with torch.device(...)`."""

    device: Device | None = None


class Device(Native):
    family = "torch.device"

    def __init__(self, spot: Spot | None) -> None:
        self.spot = spot

    def attribute(self, call: Call, name: str) -> Value | None:
        _note_question(call)
        return None

    def around(self, call: Call, body: Callable[[], bool]) -> bool:
        default = call.state(_Default)
        outer, default.device = default.device, self
        try:
            return body()
        finally:
            default.device = outer


@op("torch.device")
def device(call: Call, *parts: object, **options: object) -> Value:
    _note_question(call)
    first = next(iter((*parts, *options.values())), None)
    return Device(named_spot(call, first, "") if isinstance(first, Value) else None)


@prop("torch.Tensor.device")
def device_of(call: Call, x: Value) -> Value:
    _note_question(call)
    known = spot_of(call, x) if isinstance(x, Array) else None
    # That a helper goes along with its operand does not show that its caller has a choice of device.
    return Device(known or (Spot("chosen", call.place, "") if call.frame.local else None))


@prop("torch.Tensor.{is_cuda,is_cpu,is_meta}")
def is_on(call: Call, x: object) -> Value:
    _note_question(call)
    return Truth(Test())


@op("torch.cuda.is_available")
def is_available(call: Call) -> Value:
    return Truth(Test(call.name))


def _note_question(view: View) -> None:
    """Code that tests a device knows more of it afterwards than is followed here."""
    statement = view.statement
    parts = [] if statement is None or hasattr(statement, "body") else list(ast.walk(statement))
    tests: list[ast.expr] = [part for part in parts if isinstance(part, ast.Compare)]
    tests += [each.test for each in (statement, *parts) if isinstance(each, ast.If | ast.While | ast.IfExp)]
    if any(view.node in ast.walk(test) for test in tests):
        view.mark((_ASKED, view.frame.function))


def was_asked_for(view: View) -> bool:
    """Whether one of the open functions has tested a device."""
    return any((_ASKED, frame.function) in view.marks for frame in view.frames)


def spot_of(view: View, array: Array) -> Spot | None:
    spot = array.traits.spot if array.traits.home is None else housing_of(view, array.traits.home).spot
    return settled(view, spot)


def settled(view: View, spot: Spot | None) -> Spot | None:
    """As it is on this path."""
    if spot is None or spot.when is True or (outcome := view.decided(spot.when)) is None:
        return spot
    return spot._replace(kind=spot.kind if outcome else "cpu", when=True)


def named_spot(view: View, value: Value, how: str) -> Spot | None:
    """Of a value that stands for a device."""
    value = view.narrowed(value)
    if isinstance(value, Either):
        yes, no = named_spot(view, value.yes, how), named_spot(view, value.no, how)
        away = [each for each in (yes, no) if each and each.kind != "cpu"]
        if not (yes and no and away):
            return away[0]._replace(kind="chosen") if away else yes and no
        when = choose(value.condition, *(each.kind != "cpu" and each.when for each in (yes, no)))
        return max(away, key=lambda each: each.kind == "chosen")._replace(when=when)
    if isinstance(value, Device | Array):
        spot = settled(view, value.spot) if isinstance(value, Device) else spot_of(view, value)
        return spot and spot._replace(place=view.place, how=how)
    if isinstance(value, Const) and isinstance(value.value, str):
        return Spot("cpu" if value.value.startswith("cpu") else "accelerator", view.place, how)
    if isinstance(value, Unknown) and (view.frame.local or (value.name and not value.name.endswith(".device"))):
        return Spot("chosen", view.place, how)
    return Spot("accelerator", view.place, how) if isinstance(value, Int) else None


def reads_as_device(view: View, value: Value, at: int) -> bool:
    """An unknown argument of `to` may be a dtype, unless it is written like a device."""
    written = view.node.args[at : at + 1] if isinstance(view.node, ast.Call) else []
    texts = [*map(ast.unparse, written), value.name or "" if isinstance(value, Unknown) else ""]
    return any(_DEVICE_NAME.search(text) and "dtype" not in text for text in texts)


def destination(view: View, arguments: Arguments, current: Spot | None, how: str) -> Spot | None:
    """Where `to`, `cuda` and their kin put their receiver, which is at `current`."""
    name = view.short_name
    if name in ("cpu", "cuda", "xpu"):
        return Spot("cpu" if name == "cpu" else "accelerator", view.place, how)
    if arguments.open_named:
        return None
    if (given := arguments.named.get("device")) is not None and not is_none(given):
        return named_spot(view, given, how)
    target = families.argument(view, arguments, 1, "other", "tensor")
    if name == "type":
        return None if isinstance(target, External | Const | Unknown | Either) else current
    if isinstance(target, Unknown | Either) and (name == "type_as" or not reads_as_device(view, target, 0)):
        return None
    is_device = isinstance(target, Device | Array | Int | Unknown | Either | Const) and not is_none(target)
    return named_spot(view, target, how) if target and is_device and name.startswith(("to", "type")) else current


def default_spot(view: View, how: str = MADE) -> Spot | None:
    """Where a new tensor or layer is. How a class is built is not known if its constructor runs by itself."""
    if view.state(UnknownContexts).count or (view.isolated and view.frame.function is not None):
        return None
    if (default := view.state(_Default).device) is not None:
        return named_spot(view, default, "made on this device here")
    return Spot("cpu", view.place, how)


def spot_after(call: Call, arguments: Arguments, result: Array) -> Spot | None:
    name = families.verb(call)
    if name in families.CASTS:
        source = families.receiver(call, arguments)
        return destination(call, arguments, spot_of(call, source) if source else None, "moved here")
    given = arguments.named.get("device")
    if given is not None and not is_none(call.narrowed(given)):
        return named_spot(call, given, "made on this device here")
    if arguments.open_named or "out" in arguments.named or "packed" in name:
        return None
    if name in families.FACTORIES and call.name.count(".") == 1:
        return default_spot(call)
    operands = operands_of(call, arguments.values[: 1 if name in _AFTER_FIRST or name.endswith("_like") else None])
    if name in _FROM_DATA or name in _ALWAYS_ON_CPU:
        if name == "from_numpy" or all(isinstance(each, Array) and each.library == "numpy" for each in operands):
            made = default_spot(call)
            return made and (made if name in _FROM_DATA else Spot("cpu", call.place, MADE))
        if name in _ALWAYS_ON_CPU or operands[0] is not arguments.values[0]:
            return None
    return _common_spot(call, operands)


def _common_spot(call: Call, operands: list[Array | Unknown]) -> Spot | None:
    """A tensor with no axes that is on the CPU goes along with the others."""
    away, home, is_open, is_tied = None, None, False, False
    for each in operands:
        spot = spot_of(call, each) if isinstance(each, Array) else None
        if spot is None:
            is_open |= not (isinstance(each, Array) and each.library == "numpy")
        elif spot.kind != "cpu":
            away = away or spot
        else:
            home, is_tied = home or spot, is_tied or each.shape != ()
    if (layer := getattr(call.layer, "home", None)) is not None:
        spot = settled(call, housing_of(call, layer).spot)
        if spot and spot.kind != "cpu" and call.short_name in families.WEIGHTED | {"Embedding"}:
            away = away or spot
    return None if (away and is_tied) or (is_open and not away) else away or home
