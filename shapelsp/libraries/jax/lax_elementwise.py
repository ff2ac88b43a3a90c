"""The operations of `jax.lax` that work element by element or reduce. They neither promote dtypes nor add axes."""

from __future__ import annotations

from functools import reduce

from shapelsp.infer.operations.coercion import NotUnderstood, to_arrays
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, List, Tuple, Value
from shapelsp.libraries.arrays.outputs import LAST, reduced, stored
from shapelsp.libraries.arrays.positions import check_axes, locate
from shapelsp.libraries.arrays.promotion import concrete, promote, to_complex, to_real
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import BOOL, COMPLEX, FLOAT, INEXACT, INTEGER, NUM, DType
from shapelsp.shapes.shape import Shape, is_ranked
from shapelsp.shapes.sizes import Size, fresh


def one_dtype(call: Call, *arrays: Array) -> DType:
    """Only kinds are compared, since widths depend on `jax_enable_x64` and on weak types."""
    for other in arrays[1:]:
        first = arrays[0].dtype
        if any(first.within(kind) and other.dtype.outside(kind) for kind in (BOOL, INTEGER, FLOAT, COMPLEX)):
            message = f"`{call.short_name}` needs operands of one dtype, not {first} and {other.dtype}"
            call.fail(message, kind=FaultKind.DTYPE)
    return min((concrete(call, each.dtype) for each in arrays), key=lambda dtype: (dtype.weak, len(dtype.names)))


def _one_rank(call: Call, *arrays: Array) -> Shape:
    ranked = [each.shape for each in arrays if each.shape and is_ranked(each.shape)]
    for other in ranked[1:]:
        if len(other) != len(ranked[0]):
            call.help = "`jax.numpy` has the broadcasting form"
            shapes = f"`[{call.spell(ranked[0])}]` and `[{call.spell(other)}]`"
            call.fail(f"`{call.short_name}` needs {shapes} to have the same number of axes")
    return call.broadcast(*(each.shape for each in arrays))


def _elementwise(names: str, allowed: DType, gives: DType | None = None) -> None:
    def rule(call: Call, x: Array, *others: Array, accuracy: object = None, out_dtype: DType | None = None) -> Array:
        call.require_dtype(x, allowed)
        dtype = one_dtype(call, x, *others)
        return call.array(_one_rank(call, x, *others), out_dtype or gives or dtype & allowed)

    op(f"jax.lax.{{{names}}}")(rule)


_elementwise("acos,acosh,asin,asinh,atan,atan2,atanh,cos,cosh,sin,sinh,tan,tanh", INEXACT)
_elementwise("exp,exp2,expm1,log,log1p,logistic,reciprocal,rsqrt,sqrt", INEXACT)
_elementwise("bessel_i0e,bessel_i1e,betainc,cbrt,ceil,floor,digamma,erf,erf_inv,erfc,lgamma,nextafter", FLOAT)
_elementwise("igamma,igammac,igamma_grad_a,polygamma,zeta", FLOAT)
_elementwise("add,sub,mul,div,neg,sign,square", NUM)
_elementwise("rem", dtypes.REAL)
_elementwise("max,min", dtypes.ANY)
_elementwise("bitwise_and,bitwise_not,bitwise_or,bitwise_xor", INTEGER | BOOL)
_elementwise("clz,population_count,mulhi,shift_left,shift_right_arithmetic,shift_right_logical", INTEGER)
_elementwise("eq,ne,lt,le,gt,ge", dtypes.ANY, BOOL)
_elementwise("is_finite", FLOAT, BOOL)


@op("jax.lax.{abs,real,imag}")
def real_part(call: Call, x: Array) -> Array:
    return x.like(dtype=to_real(concrete(call, x.dtype)))


@op("jax.lax.{complex,conj}")
def complex_number(call: Call, x: Array, *others: Array) -> Array:
    return call.array(_one_rank(call, x, *others), to_complex(call, x.dtype))


@op("jax.lax.pow")
def power(call: Call, x: Array, y: Array) -> Array:
    return call.array(call.broadcast(x.shape, y.shape), promote(call, x, y))


@op("jax.lax.{integer_pow,round,reduce_precision}")
def with_settings(call: Call, x: Array, *settings: object, **options: object) -> Array:
    return x.like(dtype=concrete(call, x.dtype))


@op("jax.lax.clamp")
def clamp(call: Call, min: Array, x: Array, max: Array) -> Array:
    for bound in (min, max):
        _scalar_or_same(call, bound, x.shape)
    return call.array(x.shape, one_dtype(call, x, min, max))


@op("jax.lax.select")
def select(call: Call, pred: Array, on_true: Array, on_false: Array) -> Array:
    return select_n(call, pred, on_true, on_false)


@op("jax.lax.select_n")
def select_n(call: Call, which: Array, first: Array, *cases: Array) -> Array:
    call.require_dtype(which, BOOL | INTEGER, "its condition")
    shape = reduce(call.same_shape, (each.shape for each in cases), first.shape)
    _scalar_or_same(call, which, shape)
    return call.array(shape, one_dtype(call, first, *cases))


def _scalar_or_same(call: Call, array: Array, shape: Shape) -> None:
    if array.shape and is_ranked(array.shape):
        call.same_shape(array.shape, shape)


@op("jax.lax.convert_element_type")
def convert_element_type(call: Call, operand: Array, new_dtype: DType) -> Array:
    return call.array(operand.shape, stored(call, new_dtype))


@op("jax.lax.bitcast_convert_type")
def bitcast(call: Call, operand: Array, new_dtype: DType) -> Array:
    before, after = ({_bits(name) for name in dtype.names} for dtype in (operand.dtype, new_dtype))
    if len(before) != 1 or len(after) != 1:
        return call.array(call.lost_shape(), new_dtype)
    old, new = before.pop(), after.pop()
    if old >= new:
        return call.array((*operand.shape, old // new) if old > new else operand.shape, new_dtype)
    shape, (last,) = call.trailing(operand.shape, 1)
    call.equal(last, new // old)
    return call.array(shape, new_dtype)


def _bits(name: str) -> int:
    return int("".join(filter(str.isdigit, name.partition("_")[0])) or 8)


@op("jax.lax.{cumsum,cumprod,cummax,cummin,cumlogsumexp}")
def cumulative(call: Call, operand: Array, axis: Value | None = None, reverse: object = False) -> Array:
    known = check_axes(call, operand.shape, axis)
    if known and known[0] < 0:
        call.fail(f"`{call.short_name}` takes no negative axis", kind=FaultKind.AXIS)
    return operand.like()


@op("jax.lax.reduce_{sum,prod,max,min,and,or,xor}")
def reduction(call: Call, operand: Array, axes: Value) -> Array:
    return operand.like(reduced(call, operand.shape, axes))


@op("jax.lax.reduce")
def general_reduction(
    call: Call, operands: Value, init_values: object, computation: object, dimensions: Value
) -> Array:
    if not isinstance(operands, Array):
        raise NotUnderstood
    return operands.like(reduced(call, operands.shape, dimensions))


@op("jax.lax.{argmax,argmin}")
def position(call: Call, operand: Array, axis: Value, index_dtype: DType) -> Array:
    return call.array(reduced(call, operand.shape, axis), stored(call, index_dtype) & INTEGER)


@op("jax.lax.sort")
def sort(call: Call, operand: Value, dimension: Value = LAST, is_stable: object = True, num_keys: object = 1) -> object:
    if isinstance(operand, Array):
        check_axes(call, operand.shape, dimension)
        return operand.like()
    if not isinstance(operand, Tuple | List):
        raise NotUnderstood
    arrays = to_arrays(call, operand)
    shape = reduce(call.same_shape, (each.shape for each in arrays), call.lost_shape())
    return tuple(each.like(shape) for each in arrays)


@op("jax.lax.sort_key_val")
def sort_pairs(call: Call, keys: Array, values: Array, dimension: object = -1, is_stable: object = True) -> object:
    shape = call.same_shape(keys.shape, values.shape)
    return keys.like(shape), values.like(shape)


@op("jax.lax.top_k")
def top_k(call: Call, operand: Array, k: Size, *, axis: int = -1) -> tuple[Array, Array]:
    before, size, after = locate(call, operand.shape, axis)
    require_within(call, k, size, "`k`")
    shape = (*before, k, *after)
    return operand.like(shape), call.array(shape, dtypes.INT32)


@op("jax.lax.approx_{max,min}_k")
def approximate_top_k(
    call: Call,
    operand: Array,
    k: Size,
    reduction_dimension: int = -1,
    recall_target: object = None,
    reduction_input_size_override: object = None,
    aggregate_to_topk: bool = True,
) -> tuple[Array, Array]:
    return top_k(call, operand, k if aggregate_to_topk else fresh(), axis=reduction_dimension)


def require_within(call: Call, part: Size, size: Size, what: str) -> None:
    if call.is_less(size, part):
        whole = call.spell((size,))
        call.fail(f"`{call.short_name}` needs {what}, `{call.spell((part,))}`, to fit in an axis of `{whole}`")
