"""The methods of binary ufuncs, such as `np.add.reduce`."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, External, Int, Value
from shapelsp.libraries.arrays.indexing import indexed
from shapelsp.libraries.arrays.outputs import accumulated, check_axis, chosen, reduced, resized
from shapelsp.libraries.arrays.prefixes import NUMPY, under
from shapelsp.libraries.arrays.promotion import concrete, to_inexact
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import BOOL, DType

_FIRST = Int(0)
_SHARED = "add subtract multiply maximum minimum logaddexp"
_SHARED += " logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor"
_UFUNCS = (under(NUMPY, _SHARED), under("numpy", "fmax fmin hypot gcd lcm"))


def _methods(name: str) -> list[str]:
    return [f"{ufuncs}.{name}" for ufuncs in _UFUNCS]


@op(*_methods("reduce"))
def fold(
    call: Call,
    array: Array,
    axis: Value = _FIRST,
    dtype: DType | None = None,
    out: object = None,
    keepdims: bool = False,
    initial: object = None,
    where: object = None,
) -> Array:
    return call.array(reduced(call, array.shape, axis, keepdims), chosen(call, dtype, _folded(call, array)))


@op(*_methods("accumulate"))
def accumulate(call: Call, array: Array, axis: Value = _FIRST, dtype: DType | None = None) -> Array:
    check_axis(call, array.shape, axis)
    return call.array(array.shape, chosen(call, dtype, _folded(call, array)))


@op(*_methods("reduceat"))
def fold_slices(call: Call, array: Array, indices: Array, axis: int = 0, dtype: DType | None = None) -> Array:
    (count,) = call.ranked(indices.shape, 1, what="its indices")
    return call.array(resized(call, array.shape, axis, lambda _: count), chosen(call, dtype, _folded(call, array)))


@op(*_methods("outer"), under("numpy", "divide power equal not_equal less less_equal greater greater_equal") + ".outer")
def outer(call: Call, A: Array, B: Array) -> Array:
    element = call.invoke(External(call.name.rpartition(".")[0]), A.like(()), B.like(()))
    return call.array((*A.shape, *B.shape), element.dtype if isinstance(element, Array) else dtypes.ANY)


@op(*_methods("at"))
def update_at(call: Call, a: Array, indices: Value, b: Array) -> Array | None:
    call.broadcast_to(b.shape, indexed(call, a.shape, indices))
    return a.like(dtype=_folded(call, a)) if call.library == "jax" else None


def _folded(call: Call, array: Array) -> DType:
    ufunc, given = call.name.split(".")[-2], concrete(call, array.dtype)
    if ufunc.startswith("logical"):
        return given if call.library == "jax" and call.short_name == "reduceat" else BOOL
    if ufunc in ("add", "multiply"):
        return accumulated(call, given) | given if call.library == "jax" else accumulated(call, given)
    return to_inexact(call, given) if ufunc in ("logaddexp", "hypot") else given
