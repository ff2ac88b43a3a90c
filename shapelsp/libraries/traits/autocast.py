"""`torch.autocast`, under which products narrow their operands."""

from __future__ import annotations

from collections.abc import Callable

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import NONE, TRUE, Arguments, Array, DTypeValue, Place, Value
from shapelsp.libraries.torch.training import GradMode
from shapelsp.libraries.traits import families
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType

NARROW = dtypes.dtype("float32", "bfloat16", "float16")
_NARROWING = families.PRODUCTS | families.CONVOLUTIONS | families.names("Linear Conv{1,2,3}d")


class _Open:
    block: Autocast | None = None


class Autocast(GradMode):
    def __init__(self, dtype: DType | None, place: Place) -> None:
        self.dtype, self.place = dtype, place  # the dtype, if the block is known to be enabled

    def around(self, call: Call, body: Callable[[], bool]) -> bool:
        state = call.state(_Open)
        outer, state.block = state.block, self
        try:
            return body()
        finally:
            state.block = outer


@op("torch.{,amp.,cuda.amp.,cpu.amp.}autocast")
def autocast(call: Call, arguments: Arguments) -> Value:
    dtype = call.narrowed(arguments.named.get("dtype", NONE))
    is_on = call.truth(arguments.named.get("enabled", TRUE)) is True and not arguments.open_named
    is_on &= len(arguments.positional) <= (call.name in ("torch.autocast", "torch.amp.autocast"))
    return Autocast(dtype.dtype if isinstance(dtype, DTypeValue) and is_on else None, call.place)


def is_under_autocast(view: View) -> bool:
    return view.state(_Open).block is not None


def narrowed(view: View, result: Array) -> tuple[DType, Place] | None:
    """The dtype that the open block gives this result, and the block's place."""
    block = view.state(_Open).block
    if block is None or block.dtype is None or view.short_name not in _NARROWING or not result.dtype.within(NARROW):
        return None
    return DType(block.dtype.names), block.place
