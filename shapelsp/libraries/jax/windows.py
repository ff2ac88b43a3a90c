"""The sizes that sliding windows give, for JAX's convolutions and pools and the layers built on them."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from shapelsp.infer.operations.coercion import NotUnderstood, to_size, to_sizes, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import Const, List, Tuple, Unknown, Value, exact, is_none
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Sizes
from shapelsp.shapes.sizes import Size, ceildiv, floordiv, fresh, maximum, total

Pad: TypeAlias = str | Size  # a mode, or the sum of the padding at both ends
SAME_SIZE = ("SAME", "SAME_LOWER", "CIRCULAR", "REFLECT", "CAUSAL")
_UNKNOWN = Why.ARITHMETIC("the size of a window or of its padding is not known")


class Window(NamedTuple):
    """How a window moves along one axis."""

    kernel: Size
    stride: Size = 1
    pad: Pad = 0
    dilation: Size = 1
    input_dilation: Size = 1

    @property
    def reach(self) -> Size:
        return (self.kernel - 1) * self.dilation + 1

    def slid(self, call: Call, size: Size) -> Size:
        size = (size - 1) * self.input_dilation + 1
        if self.pad in SAME_SIZE:
            return ceildiv(size, self.stride)
        if isinstance(self.pad, str) and self.pad != "VALID":
            return fresh(_UNKNOWN)
        count = floordiv(size + (0 if isinstance(self.pad, str) else self.pad) - self.reach, self.stride) + 1
        return 0 if isinstance(known := call.resolve(count), int) and known < 0 else count

    def transposed(self, call: Call, size: Size) -> Size:
        """As `lax.conv_transpose` has it: explicit padding is that of the convolution which does the work."""
        if self.pad in SAME_SIZE:
            return size * self.stride
        if self.pad == "VALID":
            return size * self.stride + maximum(self.reach - self.stride, 0)
        return self._replace(stride=1, input_dilation=self.stride).slid(call, size)


def windows(
    call: Call,
    kernel: Sizes,
    strides: Value | None,
    padding: Value | Pad,
    dilation: Value | None = None,
    input_dilation: Value | None = None,
) -> list[Window]:
    count = len(kernel)
    pads = _pads(call, padding, count) if isinstance(padding, Value) else [padding] * count
    steps, spread, input_spread = (per_axis(call, each, count) for each in (strides, dilation, input_dilation))
    return [Window(*each) for each in zip(kernel, steps, pads, spread, input_spread)]


def slide(call: Call, sizes: Sizes, moves: list[Window]) -> Sizes:
    return tuple(window.slid(call, size) for window, size in zip(moves, sizes))


def per_axis(call: Call, value: Value | None, count: int, default: int = 1) -> Sizes:
    """One size for all axes, or one for each."""
    if value is None or is_none(value := call.narrow(value)):
        return (default,) * count
    if call.is_number(value) or (isinstance(value, Unknown) and value.name):  # one size must work too
        return (to_size(call, value),) * count
    if isinstance(value, Tuple | List) and len(exact(value.items) or ()) == count:
        return to_sizes(call, value)
    return tuple(fresh(_UNKNOWN) for _ in range(count))


def _pads(call: Call, value: Value, count: int) -> list[Pad]:
    value = call.narrow(value)
    if isinstance(value, Const) and isinstance(value.value, str):
        return [value.value.upper()] * count
    try:
        each = [value] * count if call.is_number(value) else to_values(call, value)
        pads: list[Pad] = [total(per_axis(call, one, 2)) for one in each]
    except NotUnderstood:
        pads = []
    return pads if len(pads) == count else ["?"] * count
