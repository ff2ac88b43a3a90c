"""Loads, stores and atomics."""

from __future__ import annotations

from dataclasses import dataclass

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import NONE, Array, Native, Unknown, Value, is_none, number_kind
from shapelsp.libraries.kernels.common import dtype_name, fail
from shapelsp.libraries.kernels.triton.blocks import NUMBER, POINTERS, is_block, made, may_point, to_block, to_lengths
from shapelsp.libraries.kernels.triton.operations import BOTH, TL
from shapelsp.shapes.dtypes import BOOL, DType
from shapelsp.shapes.shape import Shape


@dataclass(eq=False)
class _Tile(Native):
    """A block pointer or a tensor descriptor, through which whole blocks are read and written."""

    shape: Shape
    dtype: DType
    family: str


@op(f"{TL}.make_block_ptr")
def block_pointer(
    call: Call, base: Value, shape: object, strides: object, offsets: object, block_shape: Value, order: object
) -> Value:
    return _Tile(to_lengths(call, block_shape), _pointed_to(base), "")


@op(f"{TL}.make_tensor_descriptor")
def descriptor(call: Call, base: Value, shape: object, strides: object, block_shape: Value, **options: object) -> Value:
    return _Tile(to_lengths(call, block_shape), _pointed_to(base), f"{TL}.tensor_descriptor")


@op(f"{TL}.advance")
def advance(call: Call, base: Value, offsets: object) -> Value:
    return base if isinstance(base, _Tile) else call.unknown()


@op(f"{TL}.tensor_descriptor.load")
def load_tile(call: Call, self: Value, offsets: object) -> Value:
    return load(call, self)


@op(f"{TL}.tensor_descriptor.store")
def store_tile(call: Call, self: Value, offsets: object, value: Value) -> None:
    store(call, self, value)


@op(f"{TL}.load")
def load(
    call: Call, pointer: Value, mask: Value = NONE, other: Value = NONE, *more: object, **options: object
) -> Value:
    if isinstance(pointer, _Tile):
        return made(call, pointer.shape, pointer.dtype)
    if is_none(mask) and (is_block(other) or number_kind(other)):
        fail(call, "`other` cannot be given without `mask`")
    pointers = _pointers(call, pointer, mask, other)
    shapes = [each.shape for each in (mask, other) if isinstance(each, Array) and is_block(each)]
    shape = call.broadcast(pointers.shape, *shapes)
    # A mask that is not known may widen an axis of size 1.
    if isinstance(mask, Unknown) and mask not in call.marks and 1 in call.facts.resolve_shape(shape):
        return call.unknown(mask.cause)
    return made(call, shape, _pointed_to(pointers))


@op(f"{BOTH}.store")
def store(call: Call, pointer: Value, value: Value, mask: Value = NONE, *more: object, **options: object) -> None:
    if isinstance(pointer, _Tile):
        if shape := to_block(call, value).shape:
            call.same_shape(shape, pointer.shape)
        return
    pointers = _pointers(call, pointer, mask, value)
    for what, each in (("value", value), ("mask", mask)):
        if isinstance(each, Array) and is_block(each):
            call.subject = f"the {what} of `{call.short_name}`"
            call.broadcast_to(each.shape, pointers.shape)
            if call.matcher.doubts:
                return


@op(f"{BOTH}.atomic_{{add,max,min,and,or,xor,xchg}}")
def atomic(call: Call, pointer: Value, val: Value, mask: Value = NONE, *more: object, **options: object) -> Value:
    store(call, pointer, val, mask)
    pointers = to_block(call, pointer)
    return made(call, pointers.shape, _pointed_to(pointers))


def _pointers(call: Call, pointer: Value, mask: Value, value: Value) -> Array:
    pointers = to_block(call, pointer)
    if not may_point(pointers) and not pointers.dtype.weak:
        fail(call, f"`{call.short_name}` needs pointers, and these are numbers", "add the offsets to a pointer")
    if isinstance(mask, Array) and is_block(mask) and mask.dtype.outside(BOOL):
        fail(call, f"a mask must be boolean, not {dtype_name(mask.dtype)}", "compare it with 0")
    for each in (mask, value):
        if pointers.shape == () and isinstance(each, Array) and is_block(each) and each.shape:
            message = (
                f"`{call.short_name}` has a single pointer, so it cannot take a block of `[{call.spell(each.shape)}]`"
            )
            fail(call, message, "add a block of offsets to the pointer")
    return pointers


def _pointed_to(pointers: Value) -> DType:
    return pointers.dtype & NUMBER if isinstance(pointers, Array) and pointers.library == POINTERS else NUMBER
