"""Triton's values: constants, which the compiler knows, and blocks of numbers or pointers, which it does not."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from shapelsp.infer.operations.coercion import NotUnderstood, to_size, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import IN_KERNEL, OWN_ARRAYS, OwnArrays, alias, define, op
from shapelsp.infer.values import (
    NONE,
    Array,
    DTypeValue,
    Int,
    Native,
    Slice,
    Tuple,
    Unknown,
    Value,
    exact,
    is_none,
    number_kind,
)
from shapelsp.libraries.kernels.common import dtype_name, fail, is_float, rounded_up
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import BOOL, FLOAT, FLOAT32, INT32, INTEGER, DType
from shapelsp.shapes.shape import Shape, Sizes, element_count
from shapelsp.shapes.sizes import Size, terms_of

BLOCK, POINTERS = "triton", "triton pointers"  # as `Array.library`. Pointers have the dtype that they point to.
NUMBER = dtypes.REAL | BOOL
ANYTHING = dtypes.ANY  # the dtype of a block that may hold numbers or pointers
SOME_INT = INT32 | dtypes.INT64 | dtypes.UINT32 | dtypes.dtype("uint64")
_MAX_ELEMENTS = 2**20
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_BITWISE = ("and", "or", "xor", "lshift", "rshift", "invert")
_KINDS = (BOOL, INTEGER, FLOAT)

alias("triton.language.{core,math,standard}", "triton.language")
define("triton.language.int1", DTypeValue(BOOL))
for _name in (*(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)), "bfloat16", "float16", "float32", "float64"):
    define(f"triton.language.{_name}", DTypeValue(dtypes.dtype(_name)))


@dataclass(eq=False)
class Constexpr(Native):
    """`tl.constexpr(value)` outside a kernel."""

    value: Value

    def attribute(self, call: Call, name: str) -> Value | None:
        return self.value if name == "value" else None


class Assigned(Unknown):
    """A constant that was assigned without annotation. If it was a number, it is no constant any more."""

    __slots__ = ()


@op("triton.language.constexpr")
def constexpr(call: Call, value: Value) -> Value:
    return value if IN_KERNEL in call.marks or isinstance(value, Constexpr) else Constexpr(value)


def is_block(value: Value | None) -> bool:
    return isinstance(value, Array) and value.library in (BLOCK, POINTERS)


def may_point(array: Array) -> bool:
    return array.library == POINTERS or not array.dtype.within(NUMBER)


def scalar(dtype: DType) -> Array:
    return Array((), dtype, BLOCK)


def made(call: Call, shape: Shape, dtype: DType, library: str = BLOCK) -> Array:
    if IN_KERNEL not in call.marks:  # the body is being read as Python, which it is not
        raise NotUnderstood
    if isinstance(count := call.resolve(element_count(shape)), int) and count > _MAX_ELEMENTS:
        fail(call, f"a block holds at most 2**20 elements, and `[{call.spell(shape)}]` has {count}")
    return Array(shape, DType(dtype.names), library)


def to_block(call: Call, value: Value) -> Array:
    """A constant becomes a weak scalar."""
    value = call.narrow(value)
    if isinstance(value, Array) and is_block(value):
        return value.restated(call.facts.settle_shape(value.shape))
    if (dtype := dtype_of_constant(call, value)) is not None:
        return scalar(DType(dtype.names, weak=True))
    raise NotUnderstood(value.cause, value.place) if isinstance(value, Unknown) else NotUnderstood()


def dtype_of_constant(call: Call, value: Value) -> DType | None:
    if isinstance(value, Int):
        size = call.resolve(value.size)
        return INT32 if isinstance(size, int) and -(2**31) <= size < 2**31 else SOME_INT
    if kind := number_kind(value):
        return {"bool": BOOL, "float": FLOAT32 | dtypes.FLOAT64 if _may_be_wide(value) else FLOAT32}.get(kind, NUMBER)
    return NUMBER if isinstance(value, Unknown) and value in call.marks else None


def _may_be_wide(value: Value) -> bool:
    number = abs(getattr(value, "value", 0.0))
    return 0 < number < 1.2e-38 or 3.4e38 < number < float("inf")


def to_dtype(value: Value) -> DType:
    is_pointer = isinstance(value, DTypeValue) and value.of is not None and may_point(value.of)
    return value.dtype if isinstance(value, DTypeValue) and not is_pointer else ANYTHING


def to_constant(call: Call, value: Value, what: str) -> Size:
    value = call.narrow(value)
    if is_block(value) or isinstance(value, Assigned):
        text = call.text_of(value)
        message = f"{what} must be a `tl.constexpr`, but {f'`{text}`' if text else 'this'} is known only at run time"
        fail(call, message, "annotate the parameter or the variable with `tl.constexpr`")
    if is_float(value):
        fail(call, f"{what} must be an int, and this is a float", "divide with `//`")
    return to_size(call, value)


def power_of_two(call: Call, size: Size, what: str) -> Size:
    terms = list(terms_of(known := call.resolve(size)).values())
    if known == 0 or (len(terms) == 1 and (terms[0] < 0 or terms[0].bit_count() != 1)):
        cure = "round it up with `triton.next_power_of_2`, and mask the rest"
        fail(call, f"{what} must be a power of two, but it is `{call.spell((size,))}`", cure)
    if (rounded := rounded_up(call, known)) is not None and not call.is_equal(rounded, known):
        call.facts.assume(known, rounded)
    return size


def to_lengths(call: Call, shape: Value) -> Sizes:
    what = "each size of a block"
    return tuple(power_of_two(call, to_constant(call, each, what), what) for each in to_values(call, shape))


def promoted(left: DType, right: DType, *, divides: bool = False) -> DType:
    """A constant yields to a block of its own kind or a higher one."""
    left, right = (right, left) if left.weak else (left, right)
    return _promoted(left & NUMBER, right & NUMBER, divides)


@cache
def _promoted(left: DType, right: DType, divides: bool) -> DType:
    names: set[str] = set()
    for a in left.names:
        for b in right.names:
            yields = right.weak and not left.weak and _kind(b) <= _kind(a)
            names |= _pair(a, a if yields else b, divides)
    return DType(frozenset(names)) if names else NUMBER


def _kind(name: str) -> int:
    return next(at for at, kind in enumerate(_KINDS) if name in kind.names)


def _pair(a: str, b: str, divides: bool) -> set[str]:
    pair = {a, b}
    if pair.isdisjoint(FLOAT.names):
        return {max(pair, key=lambda name: (int("".join(filter(str.isdigit, name)) or 1), name[0] == "u"))}
    if "float64" in pair:
        return {"float64"}
    if divides or "float32" in pair:
        return {"float32"}
    if "float16" in pair or len(pair) == 1:
        return {"float16" if "float16" in pair else a}
    return (pair & FLOAT.names) | {"float16", "float32"}  # it differs between releases


def combine(call: Call, name: str, left: Array, right: Array) -> Array:
    shape = call.broadcast(left.shape, right.shape)
    if name in _COMPARISONS:
        return made(call, shape, BOOL)
    for pointers, offsets in ((left, right), (right, left)) if name in ("add", "sub") else ():
        if pointers.library == POINTERS and offsets.library != POINTERS:
            if offsets.dtype.within(FLOAT):
                fail(
                    call, f"a pointer's offset must be an integer, not {dtype_name(offsets.dtype)}", "divide with `//`"
                )
            return made(call, shape, pointers.dtype, POINTERS)
    if name in ("add", "sub") and (may_point(left) or may_point(right)):
        return made(call, shape, NUMBER if is_float(left) or is_float(right) else ANYTHING)
    dtype = promoted(left.dtype, right.dtype, divides=name in ("truediv", "mod"))
    if name in _BITWISE or name == "floordiv":
        if dtype.within(FLOAT):
            fail(call, f"this operator needs integers, not {dtype_name(dtype)}")
        dtype &= INTEGER | BOOL
    elif name == "truediv" and not dtype.within(FLOAT):
        dtype = (dtype & FLOAT) | FLOAT32
    return made(call, shape, dtype)


def _operator(call: Call, a: Value, b: Value = NONE, c: object = None) -> Value:
    name = call.short_name
    name = name if name == "invert" else name.removeprefix("i").rstrip("_")
    if name in ("setitem", "contains", "matmul", "pow"):
        raise NotUnderstood
    left = to_block(call, a)
    if name == "getitem":
        return _indexed(call, left, b)
    return left.like() if name in ("neg", "pos", "invert", "abs") else combine(call, name, left, to_block(call, b))


def _indexed(call: Call, block: Array, key: Value) -> Array:
    parts = exact(key.items) if isinstance(key, Tuple) else (key,)
    if parts is None or (block.shape == () and block.dtype == ANYTHING and not all(map(is_none, parts))):
        raise NotUnderstood  # an argument that is not known may be a tuple
    shape = list(call.ranked(block.shape))
    for at, part in enumerate(map(call.narrow, parts)):
        if is_none(part):
            shape.insert(at, 1)
        elif isinstance(part, Slice) and all(map(is_none, (part.start, part.stop, part.step))):
            if at >= len(shape):
                fail(call, f"this indexes more axes than a block of `[{call.spell(block.shape)}]` has")
        elif isinstance(part, Slice | Int | Array):
            fail(call, "a block can be indexed only with `:` and `None`", "select with `tl.where`, or load that part")
        else:
            raise NotUnderstood
    return block.like(tuple(shape))


OWN_ARRAYS[BLOCK] = OwnArrays("triton.language.tensor", _operator)
OWN_ARRAYS[POINTERS] = OWN_ARRAYS[BLOCK]._replace(title="Pointer")
