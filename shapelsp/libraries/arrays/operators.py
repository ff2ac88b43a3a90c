"""Python's operators on arrays. The functions of the same meaning (`torch.add`, `jnp.matmul`) build on these."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_array
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Truth, Value
from shapelsp.infer.values.conditions import Test
from shapelsp.libraries.arrays.promotion import promote, to_inexact, to_real
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import BOOL, COMPLEX, INEXACT, INTEGER, DType
from shapelsp.shapes.shape import Run, is_ranked
from shapelsp.shapes.sizes import Size

_BITWISE = ("and", "or", "xor", "lshift", "rshift", "invert")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


@op(
    "operator.{add,sub,mul,truediv,floordiv,mod,pow,and_,or_,xor,lshift,rshift,eq,ne,lt,le,gt,ge,matmul}",
    "operator.i{add,sub,mul,truediv,floordiv,mod,pow,and,or,xor,lshift,rshift,matmul}",
)
def binary(call: Call, a: Value, b: Value) -> Value:
    name = call.short_name.removeprefix("i").rstrip("_")
    if not isinstance(a, Array) and not isinstance(b, Array):  # as in `reduce(operator.mul, shape)`
        call.invoked = True
        return call.binary(name + "_" * (name in ("and", "or")), a, b)
    left, right = to_array(call, a), to_array(call, b)
    if call.library == "other":
        raise NotUnderstood(Why.LIBRARY("the operators of an array class are not known"))
    if name == "matmul":
        return matmul(call, left, right)
    result = combine(call, name, left, right)
    # JAX arrays are immutable, so `x += y` is `x = x + y`.
    return (
        store_into(call, left, result)
        if call.short_name[0] == "i" and left.library == call.library != "jax"
        else result
    )


def combine(call: Call, name: str, left: Array, right: Array) -> Array:
    """An arithmetic, bitwise or comparing operator, by its name in `operator` without underscores."""
    shape = call.broadcast(left.shape, right.shape)
    if name in _COMPARISONS:
        return call.array(shape, BOOL)
    dtype = promote(call, left, right)
    if name in _BITWISE:
        _require_integers(call, dtype)
        dtype &= INTEGER | BOOL
    elif name == "sub":
        bools = [each.dtype.within(BOOL) for each in (left, right)]
        if any(bools) if call.library == "torch" else all(bools):
            call.help = "convert it to a number first, or invert a mask with `~`"
            call.fail("a Bool array cannot be subtracted", kind=FaultKind.DTYPE)
    elif name == "truediv":
        is_of_ints = call.library == "numpy" and dtype.within(INTEGER | BOOL)  # which gives no narrower float
        dtype = dtypes.FLOAT64 if is_of_ints else to_inexact(call, dtype)
    return call.array(shape, dtype)


def store_into(call: Call, target: Array, result: Array) -> Array:
    """An in-place operation, whose result must fit the array that it overwrites."""
    call.subject = call.subject or ("this in-place operation" if call.name.startswith("operator.") else None)
    if target.library == "numpy" and target.shape == ():
        return result  # it may be a NumPy scalar, which is immutable
    call.broadcast_to(result.shape, target.shape)
    for kind in (BOOL, BOOL | INTEGER, BOOL | dtypes.REAL):
        if target.dtype.within(kind) and result.dtype.outside(kind):
            call.fail(
                f"a {result.dtype} result cannot be stored in place in an array of {target.dtype}",
                kind=FaultKind.DTYPE,
            )
    return target.like(call.facts.settle_shape(target.shape))


@op("operator.{neg,pos,invert,abs}")
def unary(call: Call, a: Array) -> Array:
    if call.library == "other":
        raise NotUnderstood(Why.LIBRARY("the operators of an array class are not known"))
    if call.short_name == "invert":
        _require_integers(call, a.dtype)
        return a.like(dtype=a.dtype & (INTEGER | BOOL))
    if call.short_name == "neg" and a.dtype.within(BOOL):
        call.help = "invert a mask with `~`"
        call.fail("a Bool array cannot be negated", kind=FaultKind.DTYPE)
    return a.like(dtype=to_real(a.dtype) if call.short_name == "abs" else a.dtype)


@op("operator.contains")
def contains(call: Call, a: object, b: object) -> Value:
    return Truth(Test())


def matmul(call: Call, left: Array, right: Array) -> Array:
    a, b = call.facts.settle_shape(left.shape), call.facts.settle_shape(right.shape)
    dtype = promote(call, left, right)
    if call.library == "torch":
        require_same_kind(call, left, right)
        dtype = (left.dtype & right.dtype) if not left.dtype.outside(right.dtype) else dtype
    for shape in (a, b):
        if shape == ():
            call.fail("a matrix product needs arrays with at least one axis")
    if len(b) == 1 and is_ranked(b):
        batch, (inner,) = call.trailing(a, 1)
        call.equal(inner, b[0])
        return call.array(batch, dtype)
    if len(b) < 2 or isinstance(b[-1], Run) or isinstance(b[-2], Run):
        raise call.inside(b)  # it may be a vector
    batch, (rows, columns) = call.trailing(b, 2)
    lead, (inner,) = call.trailing(a, 1)
    _suggest_transpose(call, right, inner, rows, columns)
    call.equal(inner, rows)
    call.help = None
    if not batch or not lead:
        return call.array((*batch, *lead, columns), dtype)
    if isinstance(lead[-1], Run):
        call.inside(lead)
        return call.array((*call.lost_shape(), columns), dtype)
    return call.array((*call.broadcast(lead[:-1], batch), lead[-1], columns), dtype)


def require_same_kind(call: Call, *arrays: Array) -> None:
    """torch does not promote in products. Two widths of float are let through, since autocast may reconcile them."""
    for other in arrays[1:]:
        if any(
            arrays[0].dtype.within(kind) and other.dtype.outside(kind)
            for kind in (dtypes.FLOAT, COMPLEX, INTEGER, BOOL)
        ):
            call.fail(
                f"this product needs operands of one dtype, not {arrays[0].dtype} and {other.dtype}",
                kind=FaultKind.DTYPE,
            )


def _suggest_transpose(call: Call, right: Array, inner: Size, rows: Size, columns: Size) -> None:
    if call.is_equal(inner, columns) and not call.is_equal(inner, rows) and (text := call.text_of(right)):
        transposed = ".T" if len(right.shape) == 2 else ".transpose(-2, -1)" if call.library == "torch" else ".mT"
        call.help = f"`{text}{transposed}` would fit"


def _require_integers(call: Call, dtype: DType) -> None:
    if dtype.within(INEXACT):
        call.fail(f"a bitwise operation needs Bool or Integer operands, not {dtype}", kind=FaultKind.DTYPE)
