"""Gives the result of each operation its traits."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import FINISHERS
from shapelsp.infer.values import Arguments, Array
from shapelsp.infer.values.traits import NO_TRAITS, Traits
from shapelsp.libraries.traits import autocast, families
from shapelsp.libraries.traits.devices import spot_after
from shapelsp.libraries.traits.layouts import layout_after
from shapelsp.libraries.traits.orders import merged_after
from shapelsp.shapes import dtypes

_REGISTERS = ("torch.nn.Parameter", "torch.nn.Buffer")


def _finish(call: Call, arguments: Arguments, result: Array) -> Array:
    if call.name in _REGISTERS:
        return result
    merged = merged_after(call, arguments, result)
    if call.library != "torch" or call.short_name == "numpy":
        traits = Traits(merged=merged) if merged else NO_TRAITS
        return result if traits is result.traits else result.with_traits(traits)
    block = None
    if narrowed := autocast.narrowed(call, result):
        result, block = result.like(dtype=narrowed[0]), narrowed[1]
    elif (source := families.receiver(call, arguments)) and source.traits.autocast and result.dtype == source.dtype:
        if not autocast.is_under_autocast(call) or families.verb(call) in _KEEP_WIDTH:
            block = source.traits.autocast
        else:  # on CUDA, many functions go back to float32
            result = result.like(dtype=result.dtype | dtypes.FLOAT32)
    layout = layout_after(call, arguments, result)
    return result.with_traits(Traits(spot_after(call, arguments, result), None, layout, merged, block))


_KEEP_WIDTH = families.PERMUTES | families.RESHAPES | families.names("relu ReLU gelu GELU getitem detach contiguous")
FINISHERS.append(_finish)
