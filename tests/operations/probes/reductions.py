from functools import partial

from support.oracle import probes
from support.templates import for_each

INPUTS = {"x": "a b c", "y": "c", "w": "a c", "i": "int32: a b", "j": "uint8: c", "m": "bool: b c", "u": "complex64: a"}
each = partial(for_each, **INPUTS)
some = partial(probes, **INPUTS)
MANY_AXES = "sum nansum mean nanmean amax amin any all std var"
ONE_AXIS = "prod argmax argmin max min median nanmedian mode"
SHARED = "sum prod mean std var max min any all argmax argmin"
FUNCTIONS = f"{SHARED} nansum nanprod nanmean nanstd nanvar amax amin nanmax nanmin ptp median nanmedian count_nonzero"
UFUNCS = "add subtract multiply maximum minimum logaddexp logical_and logical_or logical_xor"

PROBES = [
    *each("torch.$(x), x.$(1), x.$(dim=(0, -1), keepdim=True), x.$(dim=())", MANY_AXES),
    *each("torch.$(x), x.$(1), torch.$(x, dim=-1, keepdim=True), x[0, 0, 0].$(0)", ONE_AXIS),
    *each("torch.$(i), torch.$(m), torch.$(j)", "sum prod any amax count_nonzero"),
    *some(
        "x.{sum|mean|max|argmax|softmax|cumsum|sort|std}(3)",
        "x.sum((0, -3))",
        "x[:0].{max|argmax}(0)",
        "i.{mean()|std()|norm()|softmax(0)|quantile(0.5)}",
        "i.mean(dtype=torch.float64), x.sum(dtype=torch.float16), x.max(1).values, x.min(1).indices, x.max(other=y)",
        "torch.logsumexp(i, 0), x.logsumexp((0, 1), True), torch.special.logsumexp(x, 1), x.count_nonzero((0, 1))",
        "torch.aminmax(x), x.aminmax(dim=1, keepdim=True).max, torch.hash_tensor(x), x.hash_tensor(1)",
        "x.std(False), x.var(1, False, True), u.var(), torch.std_mean(x, 1, correction=0), torch.var_mean(u)",
        "torch.norm(x), x.norm(2, 1, True), x.norm(dim=(0, 1)), u.norm(), torch.dist(x, y), x.dist(y, 1)",
        "torch.renorm(x, 2, 0, 1.0), x.renorm(2, 1, 1.0), x.renorm_(2, 1, 1.0)",
        "torch.{quantile|nanquantile}(x, y, 1), x.{quantile|nanquantile}(0.5, keepdim=True)",
        "torch.{cov|corrcoef}(w), y.{cov|corrcoef}()",
        "torch.{cumsum|cumprod}(i, 1), x.{cumsum|cumprod}(0, dtype=torch.float64), i.{cumsum|cumprod}_(0)",
        "torch.{cummax|cummin|logcumsumexp}(x, 1), x.{cummax|cummin|logcumsumexp}(-1)",
        "torch.{softmax|log_softmax}(x, 1), x.{softmax|log_softmax}(dim=-1), torch.special.{softmax|log_softmax}(x, 0)",
        "torch.diff(x), x.diff(2, 0), torch.diff(x, dim=1, prepend=w[:, None], append=x)",
        "torch.gradient(x), torch.gradient(i, dim=0, spacing=2)",
        "torch.{trapezoid|trapz|cumulative_trapezoid}({x, y|i, dx=2, dim=0|x, w[:, None]})",
        lib="torch",
    ),
    *each("{np|jnp}.$(i), {np|jnp}.$(x, axis=(0, -1), keepdims=True)", FUNCTIONS.replace("argmax argmin", "")),
    *each("{np|jnp}.$(x), {np|jnp}.$(x, 1, keepdims=True)", "argmax argmin nanargmax nanargmin"),
    *each("x.$(), j.$(0), m.$(-1)", SHARED, lib="numpy jax"),
    *each("{np|jnp}.$(x), {np|jnp}.$(j, 0), {np|jnp}.$(m, -1)", "cumsum cumprod nancumsum nancumprod"),
    *each("{np|jnp}.$(x, 0.5, 1), {np|jnp}.$(x, y, keepdims=True)", "quantile nanquantile percentile nanpercentile"),
    *each("{np|jnp}.$.reduce(w), {np|jnp}.$.accumulate(w, 1), {np|jnp}.$.outer(y, w)", UFUNCS),
    *each(
        "{np|jnp}.$.reduce(i, 1), {np|jnp}.$.accumulate(i), {np|jnp}.$.outer(j, i)",
        "bitwise_and bitwise_or bitwise_xor",
    ),
    *each(
        "np.$.reduce(i), np.$.accumulate(i), np.$.outer(j, i), np.$.reduceat(i, j), np.$.at(i, 0, 1)",
        "fmax fmin gcd lcm",
    ),
    *each("np.$.outer(y, w)", "divide power equal not_equal less less_equal greater greater_equal hypot"),
    *each("{np|jnp}.$.reduceat(w, j, 1)", UFUNCS),
    *each("{np|jnp}.$.reduceat(i, j)", "bitwise_and bitwise_or bitwise_xor"),
    *each("np.$.at(w, j, y), w", UFUNCS),
    *each("np.$.at(i, j, 1), i", "bitwise_and bitwise_or bitwise_xor"),
    *each("jnp.$.at(w, 0, y, inplace=False)", UFUNCS),
    *each("jnp.$.at(i, 0, 1, inplace=False)", "bitwise_and bitwise_or bitwise_xor"),
    *some(
        "np.hypot.reduce(w), np.hypot.accumulate(w), np.hypot.reduceat(w, j), np.hypot.at(w, 0, 1)",
        "np.quantile(i, 0.5, method='nearest')",
        "jnp.percentile(y, 50, weights=y, method='inverted_cdf')",
        "np.zeros(np.{prod|sum}(x.shape[1:]))",
        "{np|jnp}.{sum|mean|argmax|cumsum}(x, 3)",
        "{np|jnp}.sum(x, 0, where=m), {np|jnp}.mean(i, dtype={np|jnp}.float16), {np|jnp}.var(u)",
        "{np|jnp}.max(x[:0], 0{, initial=0|})",
        "{np|jnp}.average({i|x, 2, y, True|x, weights=x, keepdims=True|x, (0, 2), w})",
        "{np|jnp}.{cov|corrcoef}({w|y|w, y|w, rowvar=False})",
        "{np|jnp}.{cumulative_sum|cumulative_prod}({y|i, axis=1, include_initial=True|x})",
        "{np|jnp}.diff({x|i, 2, 0|x, prepend=0, append=x})",
        "{np|jnp}.ediff1d(x, to_begin=y), {np|jnp}.unwrap(i, axis=0)",
        "{np|jnp}.gradient({i|y, 2.0|x, y, axis=2|x, axis=(0, 1)})",
        "{np|jnp}.trapezoid({x, y|i, dx=2, axis=0|x, w[:, None]})",
    ),
    *some("x.cumsum(), x.cumprod(1)", lib="numpy jax"),
    *some("x.ptp(0)", lib="jax"),
]
