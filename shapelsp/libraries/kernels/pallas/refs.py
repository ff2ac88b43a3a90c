"""A kernel's references, which are read and written by indexing and are no arrays to anything else."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_size
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import IN_KERNEL, OWN_ARRAYS, OwnArrays, on_result, op, prop
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Const,
    Int,
    Native,
    Slice,
    Tuple,
    Unknown,
    Value,
    exact,
    is_none,
)
from shapelsp.libraries.arrays.indexing import indexed
from shapelsp.libraries.kernels.common import dtype_name, fail, refuse
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape, element_count, is_ranked, lost
from shapelsp.shapes.sizes import Size, fresh

REF = "jax.Ref"
_ALL = Const(...)
_READ_IT = "read it first, with `[...]`"
# These look only at a shape, or pass their operands on to a function.
_TAKES_REFS = re.compile(r"_like$|loop$|scan$|map$|cond$|switch$|stop_gradient|barrier|\.(as)?array$")


@dataclass(eq=False)
class Window(Native):
    """`pl.ds(start, size)`."""

    start: Value
    size: Size
    is_strided: bool

    def attribute(self, call: Call, name: str) -> Value | None:
        return {"start": self.start, "size": Int(self.size)}.get(name)


@dataclass(eq=False)
class _Views(Native):
    """`ref.at`."""

    ref: Array

    def item(self, call: Call, key: Value) -> Value:
        return call.apply("jax.Ref.at", _view, Arguments((self.ref, key)))


def reference(shape: Shape, dtype: DType) -> Array:
    """Without `jax_enable_x64`, an operand of 64 bits arrives with 32."""
    return Array(shape, DType(dtype.names | _narrowed(dtype).names), REF, traced=True)


def is_ref(value: Value) -> bool:
    return isinstance(value, Array) and value.library == REF


@op("jax.experimental.pallas.{ds,dslice}")
def window(call: Call, start: Value, size: Value = NONE, stride: Value = NONE) -> Value:
    if is_none(start):
        return Slice(NONE, NONE, NONE)
    if is_none(size):
        start, size = Int(0), start
    length = fresh() if isinstance(size, Array) or getattr(size, "traced", False) else to_size(call, size)
    return Window(start, length, not is_none(stride))


@prop("jax.Ref.at")
def at(call: Call, self: Array) -> Value:
    return _Views(self)


@prop("jax.Ref.size")
def size(call: Call, self: Array) -> Size:
    return element_count(self.shape)


@op("jax.Ref.get")
def read(call: Call, ref: Array, idx: Value = _ALL) -> Array:
    return Array(_selected(call, ref, idx), ref.dtype, "jax", traced=True)


@op("jax.Ref.set")
def write(call: Call, ref: Array, value: Value, idx: Value = _ALL) -> None:
    target, stored = _selected(call, ref, idx), to_array(call, value)
    if is_ref(stored):
        fail(call, "a reference cannot be stored in another", _READ_IT)
    if not _may_hold(ref.dtype, stored.dtype):
        given = dtype_name(stored.dtype) if isinstance(value, Array) else f"a Python {str(stored.dtype)[:-2].lower()}"
        given = "a Python bool" if not isinstance(value, Array) and stored.dtype == dtypes.BOOL else given
        message = f"a store does not convert, so {given} cannot go into a reference of {dtype_name(ref.dtype)}"
        fail(call, message, "convert it with `.astype(ref.dtype)`" if isinstance(value, Array) else None)
    call.subject = "this store"
    own, wanted = call.facts.resolve_shape(stored.shape), call.facts.resolve_shape(target)
    if is_ranked(own) and is_ranked(wanted) and len(own) <= len(wanted):
        if all(a in (1, b) for a, b in zip(own[::-1], wanted[::-1])):
            call.help = "a store does not broadcast: use `jnp.broadcast_to` or `jnp.full`"
    call.same_shape(stored.shape, target)


@op("jax.experimental.pallas.triton.load")
def masked_read(call: Call, ref: Value, **options: object) -> Array:
    if not isinstance(ref, Array) or not is_ref(ref):
        raise NotUnderstood
    return read(call, ref)


@op("jax.experimental.pallas.triton.store")
def masked_write(call: Call, ref: Value, val: Value, **options: object) -> None:
    if isinstance(ref, Array) and is_ref(ref):
        write(call, ref, val)


def _operator(call: Call, a: Value, b: Value = NONE, c: Value = NONE) -> Value | None:
    call.library = "jax"
    if isinstance(a, Array) and is_ref(a) and call.short_name in ("getitem", "setitem"):
        return read(call, a, b) if call.short_name == "getitem" else write(call, a, c, b)
    if call.short_name in ("eq", "ne", "contains", "getitem", "setitem") or Unknown in (type(a), type(b)):
        raise NotUnderstood
    fail(call, "a reference has no arithmetic", _READ_IT)


OWN_ARRAYS[REF] = OwnArrays(REF, _operator)


@on_result
def _computed(call: Call, arguments: Arguments, result: Value) -> None:
    if IN_KERNEL in call.marks and isinstance(result, Array) and any(map(is_ref, arguments.values)):
        if call.name.startswith(("jax.numpy.", "jax.nn.", "jax.lax.")) and not _TAKES_REFS.search(call.name):
            refuse(call, f"`{call.short_name}` needs an array, and this is a reference", _READ_IT)


def _view(call: Call, ref: Array, key: Value) -> Value:
    call.invoked = True  # it stays a reference
    return ref.like(_selected(call, ref, key, is_read=False))


def _selected(call: Call, ref: Array, key: Value, *, is_read: bool = True) -> Shape:
    if is_none(key) or (isinstance(key, Const) and key.value is ...):
        return ref.shape
    items = exact(key.items) if isinstance(key, Tuple) else (key,)
    parts = [call.narrow(each) for each in items or ()]
    for part in parts:
        if is_none(part):
            fail(call, "indexing a reference cannot add an axis", "read it first: `ref[...][:, None]`")
        ends = (part.start, part.stop) if isinstance(part, Slice) else ()
        if any(isinstance(end := call.narrowed(each), Array) and end.traced for each in ends):
            fail(call, "a slice of a reference cannot have traced ends", "use `pl.ds(start, size)`")
    shape = call.facts.settle_shape(ref.shape)
    if items is not None and is_ranked(shape):
        rest = next((at for at, part in enumerate(parts) if isinstance(part, Const) and part.value is ...), len(parts))
        sizes = list(shape)
        for at, part in enumerate(parts):
            if isinstance(part, Window):
                axis = at if at < rest else at - len(parts)
                if -len(sizes) <= axis < len(sizes):
                    if is_read:
                        _check_within(call, part, sizes[axis])
                    sizes[axis] = part.size
                parts[at] = Slice(NONE, NONE, NONE)
        with suppress(NotUnderstood):
            return indexed(call, tuple(sizes), Tuple(tuple(parts)))
    return lost(Why.NOT_CONSTANT("an index is not known"), call.place)


def _check_within(call: Call, part: Window, size: Size) -> None:
    if isinstance(part.start, Int) and not part.is_strided:
        end, size = call.resolve(part.start.size + part.size), call.resolve(size)
        if isinstance(end, int) and isinstance(size, int) and end > size:
            fail(call, f"this `pl.ds` ends at {end}, past the end of an axis of size {size}")


def _may_hold(held: DType, stored: DType) -> bool:
    if not held.outside(dtypes.INTEGER) and not stored.outside(dtypes.INTEGER):  # these are always converted
        return True
    if stored.weak:
        return any(not held.outside(kind) and not stored.outside(kind) for kind in _KINDS)
    return not _narrowed(held).outside(_narrowed(stored))


_KINDS = (dtypes.BOOL, dtypes.INTEGER, dtypes.FLOAT, dtypes.COMPLEX)


def _narrowed(dtype: DType) -> DType:
    return dtypes.dtype(*("complex64" if "complex" in name else name.replace("64", "32") for name in dtype.names))
