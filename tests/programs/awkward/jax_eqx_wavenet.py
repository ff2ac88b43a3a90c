"""Dilated causal convolutions with optional conditioning; the last block has no residual branch."""
import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


class Block(eqx.Module):
    conv: eqx.nn.Conv1d
    cond: eqx.nn.Linear | None
    out: eqx.nn.Conv1d
    width: int = eqx.field(static=True)
    left: int = eqx.field(static=True)
    last: bool = eqx.field(static=True)

    def __init__(self, width: int, skip: int, dilation: int, cond_dim: int, last: bool, *, key):
        k1, k2, k3 = jax.random.split(key, 3)
        self.width, self.left, self.last = width, 2 * dilation, last
        self.conv = eqx.nn.Conv1d(width, 2 * width, 3, dilation=dilation, key=k1)  # mutant: self.conv = eqx.nn.Conv1d(width, width, 3, dilation=dilation, key=k1)
        self.cond = eqx.nn.Linear(cond_dim, 2 * width, key=k2) if cond_dim > 0 else None
        self.out = eqx.nn.Conv1d(width, skip if last else width + skip, 1, key=k3)

    def __call__(self, x: Float[Array, "c t"], g: Float[Array, " g"] | None) -> tuple[Float[Array, "c t"], Float[Array, "skip t"]]:
        h = self.conv(jnp.pad(x, ((0, 0), (self.left, 0))))  # mutant: h = self.conv(jnp.pad(x, ((self.left, 0), (0, 0))))
        if self.cond is not None and g is not None:
            h = h + self.cond(g)[:, None]  # mutant: h = h + self.cond(g)
        a, b = jnp.split(h, 2)
        h = self.out(jnp.tanh(a) * jax.nn.sigmoid(b))
        if not self.last:
            x = x + h[: self.width]  # mutant: x = x + h
        return x, h if self.last else h[self.width :]


class WaveNet(eqx.Module):
    embed: eqx.nn.Conv1d
    blocks: list[Block]
    head: eqx.nn.Linear

    def __init__(self, width: int, skip: int, bins: int, depth: int, cond_dim: int = 0, *, key):
        first, final, *keys = jax.random.split(key, depth + 2)
        self.embed = eqx.nn.Conv1d(1, width, 1, key=first)
        self.blocks = [Block(width, skip, 2**i, cond_dim, i == depth - 1, key=k) for i, k in enumerate(keys)]
        self.head = eqx.nn.Linear(skip, bins, key=final)  # mutant: self.head = eqx.nn.Linear(width, bins, key=final)

    def __call__(self, wave: Float[Array, " t"], g: Float[Array, " g"] | None = None) -> Float[Array, "t bins"]:
        x = self.embed(wave[None])  # mutant: x = self.embed(wave[:, None])
        total = None
        for block in self.blocks:
            x, s = block(x, g)
            total = s if total is None else total + s
        return jax.vmap(self.head)(jax.nn.relu(total).T)  # mutant: return jax.vmap(self.head)(jax.nn.relu(total))


# --- proof ---
WaveNet(5, 7, 11, 2, 3, key=jax.random.key(0))(jnp.ones(13), jnp.ones(3))
