"""Which dtype an operation on several gives. A dtype is a set of possibilities, so each pair of them is tried."""

from __future__ import annotations

from functools import cache, lru_cache, reduce

from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import Array
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import ANY, BOOL, COMPLEX, FLOAT, INEXACT, INTEGER, DType, dtype

_KINDS = (BOOL, INTEGER, FLOAT, COMPLEX)
# JAX's widths depend on `jax_enable_x64`.
_DEFAULTS = {
    "torch": (BOOL, dtype("int64"), dtype("float32"), dtype("complex64")),
    "numpy": (BOOL, dtype("int64"), dtype("float64"), dtype("complex128")),
    "jax": (BOOL, dtype("int32", "int64"), dtype("float32", "float64"), COMPLEX),
}
_NARROWED = {"float64": "float32", "int64": "int32", "uint64": "uint32", "complex128": "complex64"}
_UNKNOWN_LIBRARY = (BOOL, dtypes.INT, FLOAT, COMPLEX)


def default_int(call: Call) -> DType:
    """Also the dtype of indices, as `argmax` gives them."""
    return _defaults(call.library)[1]


def default_float(call: Call) -> DType:
    return _defaults(call.library)[2]


def concrete(call: Call, given: DType) -> DType:
    """The dtype of an array made from this one: a Python number takes the library's default for its kind."""
    return _concrete(call.library, given) if given.weak else given


def promote(call: Call, *arrays: Array) -> DType:
    """The common dtype of the operands of an elementwise operation."""
    ranks = [_standing(call.library, array) for array in arrays]
    ordered = sorted(zip(ranks, (_as_operand(call.library, array) for array in arrays)), key=lambda pair: -pair[0])
    result = reduce(lambda a, b: (a[0], _promote(call.library, a[1], b[1], a[0] > b[0])), ordered)[1]
    return concrete(call, result)


def promote_dtypes(call: Call, *given: DType) -> DType:
    return promote(call, *(Array((1,), each, "other") for each in given))


def to_inexact(call: Call, given: DType) -> DType:
    """What `sqrt` or `/` makes of a dtype: bools and integers become floats."""
    given = concrete(call, given)
    if given.within(INEXACT):
        return given
    narrow = not given.outside(BOOL | dtype("int8", "uint8", "int16", "uint16")) and call.library == "numpy"
    floats = dtype("float16", "float32", "float64") if narrow else default_float(call)
    return DType((given & INEXACT).names | floats.names, given.weak)


def to_real(given: DType) -> DType:
    """What `abs` or `.real` makes of a dtype."""
    parts = {"complex64": "float32", "complex128": "float64"}
    return DType(frozenset(parts.get(name, name) for name in given.names), given.weak)


def to_complex(call: Call, given: DType) -> DType:
    wide = ("float64", "complex128")
    return DType(frozenset("complex128" if name in wide else "complex64" for name in to_inexact(call, given).names))


def _defaults(library: str | None) -> tuple[DType, ...]:
    return _DEFAULTS.get(library or "", _UNKNOWN_LIBRARY)


def _concrete(library: str | None, given: DType) -> DType:
    defaults = [default for kind, default in zip(_KINDS, _defaults(library)) if not given.outside(kind)]
    return DType(reduce(DType.__or__, defaults).names, weak=library == "jax") if defaults else ANY


def _as_operand(library: str | None, array: Array) -> DType:
    """JAX narrows a NumPy array of 64 bits, unless `jax_enable_x64` is set."""
    if library != "jax" or array.library != "numpy" or array.dtype.weak:
        return array.dtype
    return array.dtype | dtype(*(_NARROWED.get(name, name) for name in array.dtype.names))


def _standing(library: str | None, array: Array) -> int:
    """An operand of lower standing counts only if it is of a higher kind."""
    return 0 if array.dtype.weak else 1 if library == "torch" and array.shape == () else 2


@lru_cache(maxsize=4096)
def _promote(library: str | None, left: DType, right: DType, right_yields: bool) -> DType:
    if left.weak and right.weak:
        kinds = {max(_kind(a), _kind(b)) for a in left.names for b in right.names}
        return DType(frozenset().union(*(_DEFAULTS["numpy"][kind].names for kind in kinds if kind >= 0)), weak=True)
    names: set[str] = set()
    for a in left.names:
        for b in right.names:
            low, high = _kind(a), _kind(b)
            if min(low, high) < 0:
                names.add(a if low < 0 else b)
            elif not right_yields:
                names |= _pair(library, a, b)
            elif high <= low:
                names.add(a)
            elif low == 2:
                names |= _pair(library, a, "complex64")
            else:
                names |= _defaults(library)[high].names if right.weak else {b}
    # In JAX an integer array times a Python float is as weak as the float.
    is_weak = library == "jax" and right.weak and left.within(BOOL | INTEGER) and right.within(FLOAT)
    return DType(frozenset(names), is_weak)


def _pair(library: str | None, a: str, b: str) -> frozenset[str]:
    if (_kind(a), _bits(a), a) > (_kind(b), _bits(b), b):
        a, b = b, a
    if a in (b, "bool"):
        return frozenset({b})
    if _kind(b) == 1:
        if a[0] == b[0] or (b[0] == "i" and _bits(b) > _bits(a)):
            return frozenset({b})
        if _bits(b) == 64:
            return frozenset({"float64", "float32"} if library == "jax" else {"float64"})
        return frozenset({f"int{2 * _bits(b)}"} | ({"int32"} if library == "jax" and _bits(b) == 32 else set()))
    needed = _bits(a) if _kind(a) > 1 else min(2 * _bits(a), 64) if library == "numpy" else 0
    if _kind(b) == 3:
        return frozenset({"complex128" if needed == 64 and _kind(a) < 3 else b})
    if _kind(a) == 2 and _bits(a) == _bits(b):
        return frozenset({"float32"})
    return frozenset({f"float{max(needed, 16)}" if needed > _bits(b) else b})


@cache
def _kind(name: str) -> int:
    return next((rank for rank, kind in enumerate(_KINDS) if name in kind.names), -1)


@cache
def _bits(name: str) -> int:
    return int("".join(filter(str.isdigit, name.partition("_")[0])) or 1)
