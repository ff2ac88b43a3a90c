"""Haar pyramids of odd-length signals, and chunked evaluation of a function."""
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def haar(x: Float[Array, "c n"]) -> tuple[Float[Array, "c (n+1)//2"], Float[Array, "c (n+1)//2"]]:
    if x.shape[-1] % 2:
        x = jnp.concatenate([x, x[:, -1:]], axis=-1)  # mutant: x = jnp.concatenate([x, x[:, -1]], axis=-1)
    even, odd = x[:, ::2], x[:, 1::2]  # mutant: even, odd = x[::2], x[1::2]
    return (even + odd) / 2, (even - odd) / 2


def unhaar(low: Float[Array, "c m"], high: Float[Array, "c m"]) -> Float[Array, "c 2*m"]:
    return jnp.stack([low + high, low - high], axis=-1).reshape(len(low), -1)  # mutant: return jnp.stack([low + high, low - high], axis=-1).reshape(-1)


def denoise(x: Float[Array, "c n"], threshold: Float[Array, " c"] | float, levels: int = 2) -> Float[Array, "c n"]:
    threshold = jnp.asarray(threshold)
    if threshold.ndim == 1:
        threshold = threshold[:, None]  # mutant: threshold = threshold[None]
    details, lengths = [], []
    for _ in range(levels):
        lengths.append(x.shape[-1])
        x, high = haar(x)
        details.append(jnp.sign(high) * jnp.maximum(jnp.abs(high) - threshold, 0))
    while details:
        x = unhaar(x, details.pop())[:, : lengths.pop()]  # mutant: x = unhaar(x, details.pop())
    return x


def denoise_all(xs: Float[Array, "b c n"], threshold: Float[Array, " c"], chunk: int) -> Float[Array, "b c n"]:
    total = xs.shape[0]
    full, rest = divmod(total, chunk)
    one_chunk = jax.vmap(denoise, in_axes=(0, None))  # mutant: one_chunk = jax.vmap(denoise)
    head = xs[: full * chunk].reshape(full, chunk, *xs.shape[1:])  # mutant: head = xs.reshape(full, chunk, *xs.shape[1:])
    out = jax.lax.map(lambda block: one_chunk(block, threshold), head)
    out = out.reshape(-1, *xs.shape[1:])
    if rest:
        out = jnp.concatenate([out, one_chunk(xs[-rest:], threshold)])
    return out


def tree_sum(x: Float[Array, "c n"]) -> Float[Array, "c 1"]:
    while x.shape[1] > 1:
        if x.shape[1] % 2 == 1:
            x = jnp.pad(x, ((0, 0), (0, 1)))
        x = x[:, 0::2] + x[:, 1::2]
    return x


# --- proof ---
jax.eval_shape(lambda: denoise_all(jnp.ones((9, 3, 13)), jnp.ones(3), 4))
jax.eval_shape(lambda: tree_sum(denoise(jnp.ones((3, 13)), 0.1)))
