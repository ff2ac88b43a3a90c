"""A conditional neural process whose decoder may be heteroscedastic and whose inputs may be scalars."""
import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


class NeuralProcess(eqx.Module):
    encoder: eqx.nn.MLP
    decoder: eqx.nn.MLP
    log_noise: Array | None
    use_max: bool = eqx.field(static=True)

    def __init__(self, x_dim: int, y_dim: int, r_dim: int, use_max: bool = True, hetero: bool = True, *, key):
        ek, dk = jax.random.split(key)
        self.use_max = use_max
        self.encoder = eqx.nn.MLP(x_dim + y_dim, r_dim, 16, 1, key=ek)  # mutant: self.encoder = eqx.nn.MLP(x_dim, r_dim, 16, 1, key=ek)
        summary = r_dim * (1 + int(use_max))  # mutant: summary = r_dim
        self.decoder = eqx.nn.MLP(summary + x_dim, 2 * y_dim if hetero else y_dim, 16, 1, key=dk)
        self.log_noise = None if hetero else jnp.zeros(y_dim)

    def summarise(
        self, x: Float[Array, "n dx"], y: Float[Array, "n dy"], valid: Bool[Array, " n"] | None = None
    ) -> Float[Array, " r"]:
        if valid is None:
            valid = jnp.ones(len(x), dtype=bool)
        r = jax.vmap(self.encoder)(jnp.hstack([x, y]))  # mutant: r = jax.vmap(self.encoder)(jnp.vstack([x, y]))
        pooled = [jnp.mean(r, axis=0, where=valid[:, None])]  # mutant: pooled = [jnp.mean(r, axis=0, where=valid)]
        if self.use_max:
            pooled.append(jnp.where(valid[:, None], r, -jnp.inf).max(0))
        return jnp.concatenate(pooled)  # mutant: return jnp.stack(pooled)

    def __call__(
        self, x: Float[Array, "n dx"], y: Float[Array, "n dy"], query: Float[Array, "m dx"]
    ) -> tuple[Float[Array, "m dy"], Float[Array, "m dy"]]:
        r = self.summarise(x, y)
        out = jax.vmap(lambda q: self.decoder(jnp.concatenate([r, q])))(query)  # mutant: out = jax.vmap(lambda q: self.decoder(jnp.concatenate([r, q])))(x)
        if self.log_noise is None:
            mean, log_std = jnp.split(out, 2, axis=-1)
        else:
            mean, log_std = out, jnp.broadcast_to(self.log_noise, out.shape)
        return mean, jnp.exp(log_std)


def nll(model: NeuralProcess, x: Float[Array, "n *dx"], y: Float[Array, "n dy"], context: int) -> Float[Array, " n"]:
    if x.ndim == 1:
        x = x[:, None]
    mean, std = model(x[:context], y[:context], x)  # mutant: mean, std = model(x[:context], y, x)
    return (0.5 * ((y - mean) / std) ** 2 + jnp.log(std)).sum(-1)


# --- proof ---
nll(NeuralProcess(2, 3, 5, key=jax.random.key(0)), jnp.ones((11, 2)), jnp.ones((11, 3)), 7)
nll(NeuralProcess(1, 3, 5, False, False, key=jax.random.key(0)), jnp.ones(11), jnp.ones((11, 3)), 7)
