from functools import partial

from support.oracle import probes
from support.templates import for_each

TRIGONOMETRY = (
    "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh arcsin arccos arctan arcsinh arccosh arctanh"
)
FLOATING = f"{TRIGONOMETRY} exp exp2 expm1 log log2 log10 log1p sqrt deg2rad rad2deg sinc i0"
COMPARISONS = "greater greater_equal less less_equal not_equal logical_and logical_or logical_xor"
BITWISE = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift gcd lcm"
TESTS = "isnan isinf isfinite isneginf isposinf isreal signbit"
INPUTS = {"x": "a b", "y": "b", "z": "c 1 b", "i": "int32: a b", "j": "uint8: b", "m": "bool: a b", "u": "complex64: a"}


each = partial(for_each, **INPUTS)
TORCH_UNARY = (
    f"{FLOATING} rsqrt reciprocal sigmoid logit erf erfc ceil floor trunc fix round frac nan_to_num neg negative"
)
TORCH_BINARY = (
    f"add sub subtract mul multiply div divide true_divide floor_divide remainder fmod nextafter pow eq ne lt le gt ge "
    f"{COMPARISONS} atan2 arctan2 copysign hypot igamma igammac xlogy ldexp heaviside clamp clip clamp_min clamp_max"
)

PROBES = [
    *each("torch.$(x), x.$(), x.$_(), torch.$_(x)", f"{TORCH_UNARY} abs conj_physical"),
    *each("torch.$(x), x.$(), x.$_()", "erfinv lgamma digamma sign sgn absolute square logical_not"),
    *each("torch.$(x), x.$()", f"{TESTS} positive conj resolve_conj resolve_neg angle"),
    *each("torch.$(i)", f"{FLOATING} rsqrt reciprocal sigmoid ceil round sign square abs angle"),
    *each("torch.$(u)", "abs real imag angle exp conj sgn"),
    *each("torch.$(z, y), z.$(y), x.$_(y)", TORCH_BINARY),
    *each("torch.$(z, y), z.$(y)", "maximum minimum fmax fmin logaddexp logaddexp2 isclose float_power max min"),
    *each("torch.$(i, j), i.$(j), i.$_(j)", BITWISE),
    *each("torch.$(i, 2), torch.$(i, 0.5)", "add mul div pow remainder fmod floor_divide copysign rsub float_power"),
    *each(
        "torch.special.$(x)",
        "airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 digamma entr erf erfc erfcx erfinv exp2 expit expm1 gammaln "
        "i0 i0e i1 i1e log1p log_ndtr logit modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 round sinc "
        "modified_bessel_k1 ndtr ndtri psi scaled_modified_bessel_k0 scaled_modified_bessel_k1 spherical_bessel_j0",
    ),
    *each(
        "torch.special.$(z, y)",
        "xlogy xlog1py zeta gammainc gammaincc hermite_polynomial_h hermite_polynomial_he laguerre_polynomial_l "
        "legendre_polynomial_p",
    ),
    *each("torch.special.chebyshev_polynomial_$(x, y), torch.special.shifted_chebyshev_polynomial_$(x, 2)", "t u v w"),
    *each("{np|jnp}.$(x), {np|jnp}.$(i)", f"{FLOATING} {TESTS} cbrt degrees radians fabs rint spacing reciprocal"),
    *each("{np|jnp}.$(x), {np|jnp}.$(i)", "ceil floor trunc round around sign positive negative nan_to_num square"),
    *each("{np|jnp}.$(u), {np|jnp}.$(i)", "abs absolute real imag angle conj conjugate iscomplex logical_not"),
    *each("{np|jnp}.$(i)", "invert bitwise_not bitwise_invert bitwise_count"),
    *each("{np|jnp}.$(i, j)", f"{BITWISE} left_shift right_shift"),
    *each(
        "{np|jnp}.$(z, y), {np|jnp}.$(i, 2), {np|jnp}.$(i, y)",
        f"add subtract multiply divide true_divide floor_divide remainder mod fmod power pow float_power {COMPARISONS} "
        "equal isclose maximum minimum fmax fmin atan2 arctan2 copysign hypot logaddexp logaddexp2 heaviside nextafter",
    ),
    *probes(
        "torch.mvlgamma(x, 1), x.mvlgamma(1), x.mvlgamma_(1), torch.special.multigammaln(x, 1)",
        "torch.polygamma(1, x), torch.special.polygamma(1, i), x.polygamma(1), x.polygamma_(1)",
        "torch.bitwise_not(i), m.bitwise_not(), i.bitwise_not_(), torch.square(m), x.double().float_power_(y)",
        "torch.{clamp|clip|clamp_min|clamp_max|xlogy|ldexp}_(x, y)",
        "torch.square_(x), torch.gcd_(i, j), torch.lcm_(i, j)",
        "torch.div(i, 2, rounding_mode={None|'floor'}), torch.add(x, y, alpha=2), torch.round(x, decimals=1)",
        "torch.clamp(i, max=0.5), torch.clamp(x, y, z[0]), x.clamp(min=0, max=None)",
        "torch.{addcmul|addcdiv}(x, y, y, value=2), x.{addcmul|addcdiv}(y, y), x.{addcmul|addcdiv}_(y, y)",
        "torch.lerp(x, y, 0.5), x.lerp(y, y), x.lerp_(y, 0.5)",
        "torch.masked_fill(y, m, 0), x.masked_fill(m[0], x[0, 0]), x.masked_fill_(m, 1.0)",
        "torch.complex(x, y), torch.polar(x, y), torch.frexp(x).exponent, x.frexp().mantissa",
        "torch.where(m, 1.0, 0), torch.where(m, i, other=y), y.where(m, 0)",
        "torch.equal(x, y), x.equal(y), torch.allclose(x, y), x.allclose(y), x",
        "{y.add_(x)|y.masked_fill_(m, 0)|x.masked_fill(x, 0)|x.masked_fill(m, y)|i.sqrt_()|i.div_(2)|x.where(x, x)}",
        "torch.{bitwise_not(x)|neg(m)|gcd(x, x)|sub(m, m)|complex(i, i)}",
        lib="torch",
        **INPUTS,
    ),
    *probes(
        "{np|jnp}.{frexp|modf}(x)",
        "{np|jnp}.divmod(x, y), {np|jnp}.ldexp(y, i)",
        "{np|jnp}.where(m, y, 0), {np|jnp}.where(i, 1, 2.0)",
        "{np|jnp}.clip(x, y, 1), {np|jnp}.clip(i, max=0.5)",
        "{np|jnp}.{negative(m)|invert(x)|ldexp(x, x)}",
        "jnp.allclose(x, y), jnp.array_equal(x, y), jnp.array_equiv(x, y)",
        "np.allclose(x, y), np.array_equal(x, y), np.array_equiv(x, y), x",
        "np.fix(x), np.real_if_close(x), np.add(y, y, out=x), np.sqrt(i, dtype=np.float32), np.sqrt(j)",
        "np.zeros(int(np.{ceil|floor}(len(y) / 2)))",
        **INPUTS,
    ),
    *probes("x.round(1), u.conj(), u.conjugate(), x.clip(0, y)", lib="numpy jax", **INPUTS),
    *probes("{torch|np|jnp}.where(m)", data=True, **INPUTS),
]
