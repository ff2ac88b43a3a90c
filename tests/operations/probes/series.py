from functools import partial

from support.oracle import probes
from support.templates import for_each

some = partial(probes, x="a b", y="b", z="b", v="c", i="int32: a", s="a a")

PROBES = [
    *some(
        "{np|jnp}.interp(x, y, {z|x})",
        "{np|jnp}.{polyadd|polysub}(y, i)",
        "{np|jnp}.polyder(i), {np|jnp}.polyint(y, 2)",
        "{np|jnp}.polyval(i, x), {np|jnp}.polyval(i, 3), {np|jnp}.poly(y)",
        "{np|jnp}.polyfit({y, z, 1|y, x.T, 1, w=z, cov=True})",
        "{torch|np|jnp}.vander({i|y, 3|x})",
        "jnp.polymul(y, i), jnp.polydiv(y, v), jnp.poly(s), jnp.roots(y, strip_zeros=False)",
        "jnp.polyfit(y, {z|x.T}, 1, full=True), jnp.polyadd(x, y[:1]), jnp.polysub(x, x[:1])",
        "{np|jnp}.kaiser(len(y), 1.5)",
        "torch.signal.windows.general_cosine(len(y), a=[0.5, 0.5])",
    ),
    *some("np.polymul(y, v), np.polydiv(y, v)", "np.roots(y).real", data=True),
    *for_each("{np|jnp}.$(len(y))", "bartlett blackman hamming hanning", y="b"),
    *for_each("torch.$_window(len(y))", "bartlett blackman hamming hann kaiser", y="b"),
    *for_each(
        "torch.signal.windows.$(len(y))",
        "bartlett blackman cosine exponential gaussian general_hamming hamming hann kaiser nuttall",
        y="b",
    ),
]
