"""Functions that work element by element: their operands broadcast, and only the dtype differs between them."""

from __future__ import annotations

import math
from collections.abc import Callable

from shapelsp.infer.operations.coercion import NotUnderstood, ratio_of, to_array
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Const, Many, Number, Truth, Tuple, Value
from shapelsp.infer.values.conditions import Test
from shapelsp.libraries.arrays.operators import combine, store_into
from shapelsp.libraries.arrays.outputs import chosen, require_scalar
from shapelsp.libraries.arrays.prefixes import NUMPY, NUMPY_OR_METHOD, TORCH, under, with_in_place
from shapelsp.libraries.arrays.promotion import concrete, default_int, promote, to_complex, to_inexact, to_real
from shapelsp.shapes import dtypes, sizes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import BOOL, COMPLEX, FLOAT, INEXACT, INTEGER, DType
from shapelsp.shapes.shape import is_ranked, rank_of
from shapelsp.shapes.sizes import Size

_TRIGONOMETRY = (
    "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh arcsin arccos arctan arcsinh arccosh arctanh"
)
_TRANSCENDENTAL = f"{_TRIGONOMETRY} exp exp2 expm1 log log2 log10 log1p sqrt deg2rad rad2deg sinc i0"
_COMPARISONS = "greater greater_equal less less_equal not_equal"
_OPERATORS = {
    **{"subtract": "sub", "rsub": "sub", "multiply": "mul", "div": "truediv", "divide": "truediv"},
    **{"true_divide": "truediv", "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"},
    **dict.fromkeys(("bitwise_left_shift", "left_shift"), "lshift"),
    **dict.fromkeys(("bitwise_right_shift", "right_shift"), "rshift"),
}


def deliver(call: Call, x: Array, result: Array, dtype: DType | None = None, out: Value | None = None) -> Array:
    """The result as the caller gets it: in `x` if the name ends in `_`, in `out`, or in a new array of `dtype`."""
    if call.name.endswith("_"):
        return store_into(call, x, result)
    if isinstance(out, Array):
        return out.like(call.broadcast_to(result.shape, out.shape) if call.library == "numpy" else result.shape)
    return result if dtype is None else result.like(dtype=chosen(call, dtype, result.dtype))


def _unary(result_dtype: Callable[[Call, DType], DType], *names: str) -> None:
    @op(*names)
    def unary(
        call: Call, x: Array, *others: object, dtype: DType | None = None, out: Value | None = None, **options: object
    ) -> Array:
        result = call.array(x.shape, result_dtype(call, concrete(call, x.dtype)))
        return deliver(call, x, result.holding(_whole_result(call, x)), dtype, out)


def _whole_result(call: Call, x: Array) -> int | None:
    """`int(np.sqrt(patches))` is a size."""
    if call.name not in ("numpy.sqrt", "numpy.log2") or x.whole is None or not 0 < x.whole < 2**53:
        return None
    result: float = getattr(math, call.short_name)(x.whole)
    return int(result) if result.is_integer() else None


def _binary(result_dtype: Callable[[Call, DType], DType], *names: str) -> None:
    @op(*names)
    def binary(
        call: Call,
        x: Array,
        other: Array,
        *others: object,
        dtype: DType | None = None,
        out: Value | None = None,
        **options: object,
    ) -> Array:
        shape = call.broadcast(x.shape, other.shape)
        return deliver(call, x, call.array(shape, result_dtype(call, promote(call, x, other))), dtype, out)


def _same(call: Call, given: DType) -> DType:
    return given


def _bool(call: Call, given: DType) -> DType:
    return BOOL


def _number(call: Call, given: DType) -> DType:
    """NumPy and JAX compute some functions of bools as integers."""
    return given if given.outside(BOOL) or call.library == "torch" else given | dtypes.dtype("int8") | default_int(call)


def _squared(call: Call, given: DType) -> DType:
    return given if given.outside(BOOL) else DType(given.names - BOOL.names | dtypes.INT64.names)


def _integer(call: Call, given: DType) -> DType:
    if given.within(INEXACT):
        call.fail(f"`{call.short_name}` needs Bool or Integer operands, not {given}", kind=FaultKind.DTYPE)
    return given & (INTEGER | BOOL)


def _negated(call: Call, given: DType) -> DType:
    if given.within(BOOL):
        call.help = "invert a mask with `~`"
        call.fail("a Bool array cannot be negated", kind=FaultKind.DTYPE)
    return given


def _widest(call: Call, given: DType) -> DType:
    widths = [
        wide for kind, wide in ((dtypes.REAL | BOOL, "float64"), (COMPLEX, "complex128")) if not given.outside(kind)
    ]
    return to_inexact(call, given) if call.library == "jax" or not widths else dtypes.dtype(*widths)


_unary(
    to_inexact,
    *with_in_place(f"{_TRANSCENDENTAL} rsqrt reciprocal sigmoid logit erf erfc erfinv lgamma digamma mvlgamma"),
    under("torch", f"{_TRANSCENDENTAL} rsqrt reciprocal sigmoid logit erf erfc") + "_",
    under(
        "torch.special",
        "airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 digamma entr erf erfc erfcx erfinv exp2 expit expm1 gammaln "
        "i0 i0e i1 i1e log1p log_ndtr logit modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 multigammaln "
        "modified_bessel_k1 ndtr ndtri psi "
        "scaled_modified_bessel_k0 scaled_modified_bessel_k1 sinc spherical_bessel_j0",
    ),
    under("torch.Tensor", "polygamma polygamma_"),
    under(NUMPY, f"{_TRANSCENDENTAL} cbrt degrees radians fabs rint spacing"),
    "jax.numpy.reciprocal",
)
_unary(
    _same,
    *with_in_place("ceil floor trunc fix round frac sign sgn nan_to_num conj_physical"),
    under("torch", "ceil floor trunc fix round frac nan_to_num conj_physical") + "_",
    under(TORCH, "positive conj resolve_conj resolve_neg"),
    under(NUMPY, "trunc around sign positive nan_to_num"),
    under(NUMPY_OR_METHOD, "round"),
    under("numpy", "reciprocal fix"),
    "torch.special.round",
)
_unary(_number, under(NUMPY, "square"), under(NUMPY_OR_METHOD, "conj conjugate"))
_unary(
    _squared,
    *with_in_place("square"),
    "torch.square_",
)
_unary(_negated, *with_in_place("neg negative"), "torch.{neg,negative}_", under(NUMPY, "negative"))
_unary(_integer, *with_in_place("bitwise_not"), under(NUMPY, "invert bitwise_not bitwise_invert"))
_unary(lambda call, given: dtypes.UINT8, under(NUMPY, "bitwise_count"))
_unary(
    lambda call, given: to_real(given),
    *with_in_place("abs absolute"),
    "torch.{abs_,real,imag}",
    under(NUMPY, "abs absolute real imag"),
)
_unary(lambda call, given: to_real(to_inexact(call, given)), under(TORCH, "angle"), under(NUMPY, "angle"))
_unary(lambda call, given: given | to_real(given), "numpy.real_if_close")
_unary(
    _bool,
    *with_in_place("logical_not"),
    under(TORCH, "isnan isinf isfinite isneginf isposinf isreal signbit"),
    under(NUMPY, "isnan isinf isfinite isneginf isposinf isreal iscomplex signbit logical_not"),
)

_binary(
    _bool,
    *with_in_place(f"eq ne lt le gt ge {_COMPARISONS} logical_and logical_or logical_xor"),
    under(TORCH, "isclose"),
    under(NUMPY, f"equal {_COMPARISONS} logical_and logical_or logical_xor isclose"),
)
_binary(
    _same,
    *with_in_place("floor_divide remainder fmod nextafter"),
    under(TORCH, "maximum minimum fmax fmin"),
    under(NUMPY, "maximum minimum fmax fmin"),
)
_binary(_number, under(NUMPY, "floor_divide remainder mod fmod power pow"))
_binary(_integer, *with_in_place("gcd lcm"), "torch.{gcd,lcm}_", under(NUMPY, "gcd lcm"))
_binary(_widest, under(NUMPY, "float_power"))
_binary(
    to_inexact,
    *with_in_place("atan2 arctan2 copysign hypot igamma igammac xlogy ldexp"),
    "torch.{xlogy,ldexp}_",
    under(TORCH, "logaddexp logaddexp2"),
    under("torch.special", "xlogy xlog1py zeta gammainc gammaincc hermite_polynomial_h hermite_polynomial_he"),
    "torch.special.{laguerre_polynomial_l,legendre_polynomial_p,{shifted_,}chebyshev_polynomial_{t,u,v,w}}",
    under(NUMPY, "atan2 arctan2 copysign hypot logaddexp logaddexp2 heaviside nextafter"),
)
_binary(_same, *with_in_place("heaviside"))


@op(
    *with_in_place("add sub subtract mul multiply div divide true_divide"),
    *with_in_place("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"),
    "torch.rsub",
    under(NUMPY, "add subtract multiply divide true_divide left_shift right_shift"),
    under(NUMPY, "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"),
)
def arithmetic(
    call: Call,
    x: Array,
    other: Array,
    out: Value | None = None,
    *,
    rounding_mode: Value | None = None,
    dtype: DType | None = None,
    alpha: object = None,
    where: object = None,
    casting: object = None,
) -> Array:
    if out is not None and call.library == "torch" and x.shape != () == other.shape and other.dtype.weak:
        raise NotUnderstood  # the old form, `x.add_(alpha, y)`
    name = call.short_name.rstrip("_")
    result = combine(call, _OPERATORS.get(name, name), x, other)
    if rounding_mode is not None:
        whole = promote(call, x, other)
        result = result.like(dtype=whole if isinstance(rounding_mode, Const) else whole | result.dtype)
    return deliver(call, x, result, dtype, out)


@op(*with_in_place("pow float_power"))
def power(call: Call, x: Array, exponent: Array) -> Array:
    dtype = promote(call, x, exponent)
    dtype = _widest(call, dtype) if "float" in call.short_name else dtype
    return deliver(call, x, call.array(call.broadcast(x.shape, exponent.shape), dtype))


@op(under(NUMPY, "ceil floor"))
def whole_number(call: Call, x: Value, *, dtype: DType | None = None) -> Value:
    """`int(np.ceil(n / 2))` is a size."""
    if call.library == "numpy" and isinstance(x, Number) and (ratio := ratio_of(x)):
        return Number(ratio=((sizes.ceildiv if call.short_name == "ceil" else sizes.floordiv)(*ratio), 1))
    if call.library == "numpy" and isinstance(x, Const) and isinstance(x.value, float) and math.isfinite(x.value):
        return Const(float(math.ceil(x.value) if call.short_name == "ceil" else math.floor(x.value)))
    array = to_array(call, x)
    return call.array(array.shape, chosen(call, dtype, concrete(call, array.dtype)))


@op("torch.polygamma", "torch.special.polygamma")
def polygamma(call: Call, n: object, x: Array) -> Array:
    return call.array(x.shape, to_inexact(call, x.dtype))


@op(under(NUMPY, "ldexp"))
def ldexp(call: Call, x: Array, exponent: Array) -> Array:
    call.require_dtype(exponent, INTEGER | BOOL, "its exponent")
    return call.array(call.broadcast(x.shape, exponent.shape), to_inexact(call, x.dtype))


@op(under(TORCH, "frexp"), under(NUMPY, "frexp modf"))
def two_parts(call: Call, x: Array) -> Value:
    first = call.array(x.shape, to_inexact(call, x.dtype))
    second = first.like(dtype=dtypes.INT32 if call.short_name == "frexp" else None)
    return Tuple((first, second), ("mantissa", "exponent") if call.library == "torch" else ())


@op(under(NUMPY, "divmod"))
def quotient_and_remainder(call: Call, x: Array, other: Array) -> tuple[Array, Array]:
    quotient = call.array(call.broadcast(x.shape, other.shape), _number(call, promote(call, x, other)))
    return quotient, quotient.like()


@op("torch.complex")
def from_parts(call: Call, real: Array, imag: Array) -> Array:
    for part in (real, imag):
        call.require_dtype(part, FLOAT)
    return call.array(call.broadcast(real.shape, imag.shape), to_complex(call, promote(call, real, imag)))


@op("torch.polar")
def from_polar(call: Call, abs: Array, angle: Array) -> Array:
    return from_parts(call, abs, angle)


@op("{torch,numpy,jax.numpy}.where")
def where(
    call: Call,
    condition: Array,
    x: Array | None = None,
    y: Array | None = None,
    *,
    other: Array | None = None,
    size: Size | None = None,
    fill_value: object = None,
) -> Value | tuple[Value | Many, ...]:
    y = y or other
    if x is None and y is None:
        return true_positions(call, condition, size)
    if x is None or y is None:
        raise NotUnderstood(Why.NONE("an array may hold None"))
    return _select(call, condition, x, y)


@op("torch.Tensor.where")
def where_method(call: Call, x: Array, condition: Array, other: Array) -> Array:
    return _select(call, condition, x, other)


def _select(call: Call, condition: Array, x: Array, y: Array) -> Array:
    if call.library == "torch":
        _require_mask(call, condition, "its condition")
    return call.array(call.broadcast(condition.shape, x.shape, y.shape), promote(call, x, y))


def true_positions(call: Call, x: Array, size: Size | None = None) -> tuple[Value | Many, ...]:
    """One array of indices for each axis, as `nonzero` gives them."""
    index = call.array((x.selected if size is None else size,), default_int(call))
    if not is_ranked(x.shape):
        return (Many(index, rank_of(x.shape)),)
    return tuple(index.like() for _ in x.shape or (1,))


@op(*with_in_place("masked_fill"))
def masked_fill(call: Call, x: Array, mask: Array, value: Value) -> Array:
    _require_mask(call, mask, "its mask")
    if isinstance(value, Array):
        require_scalar(call, value, "its value")
    in_place = call.name.endswith("_")
    return x.like(call.broadcast_to(mask.shape, x.shape) if in_place else call.broadcast(x.shape, mask.shape))


def _require_mask(call: Call, mask: Array, what: str) -> None:
    # Older versions of torch take a mask of bytes.
    if mask.dtype.outside(BOOL | dtypes.UINT8):
        call.require_dtype(mask, BOOL, what)


@op(
    *with_in_place("clamp clip clamp_min clamp_max"),
    "torch.{clamp,clip,clamp_min,clamp_max}_",
    under(NUMPY_OR_METHOD, "clip"),
)
def clamp(
    call: Call,
    x: Array,
    min: Array | None = None,
    max: Array | None = None,
    out: Value | None = None,
    *,
    a_min: Array | None = None,
    a_max: Array | None = None,
) -> Array:
    operands = [each for each in (x, min, max, a_min, a_max) if each is not None]
    result = call.array(call.broadcast(*(each.shape for each in operands)), promote(call, *operands))
    return deliver(call, x, result, None, out)


@op(*with_in_place("lerp"))
def lerp(call: Call, x: Array, end: Array, weight: Array) -> Array:
    return deliver(call, x, call.array(call.broadcast(x.shape, end.shape, weight.shape), promote(call, x, end)))


@op(*with_in_place("addcmul addcdiv"))
def add_product(call: Call, x: Array, tensor1: Array, tensor2: Array, *, value: object = None) -> Array:
    shape = call.broadcast(x.shape, tensor1.shape, tensor2.shape)
    return deliver(call, x, call.array(shape, promote(call, x, tensor1, tensor2)))


@op(under(TORCH, "allclose"), under(NUMPY, "allclose"))
def all_close(call: Call, x: Array, other: Array, *tolerances: object, **options: object) -> Value:
    call.broadcast(x.shape, other.shape)
    return _verdict(call)


@op(under(TORCH, "equal"), under(NUMPY, "array_equal array_equiv"))
def all_equal(call: Call, x: object, other: object, equal_nan: object = None) -> Value:
    return _verdict(call)


def _verdict(call: Call) -> Value:
    return call.array((), BOOL) if call.library == "jax" else Truth(Test())
