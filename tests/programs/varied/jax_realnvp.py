"""A RealNVP normalising flow in pure JAX: lists of (W, b), and layers stacked for scan."""
import jax
import jax.numpy as jnp
from jax import random
from jax.scipy.stats import norm
from jaxtyping import Array, Float, PRNGKeyArray


def init_mlp(key, sizes):
    keys = random.split(key, len(sizes) - 1)
    return [(random.normal(k, (m, n)) / m, jnp.zeros(n)) for k, m, n in zip(keys, sizes, sizes[1:])]  # mutant: return [(random.normal(k, (m, n)) / m, jnp.zeros(m)) for k, m, n in zip(keys, sizes, sizes[1:])]


def mlp(params, x):
    *hidden, (W_out, b_out) = params
    for W, b in hidden:
        x = jnp.tanh(x @ W + b)  # mutant: x = jnp.tanh(W @ x + b)
    return x @ W_out + b_out


def init_flow(key, keep, change, n_layers):
    one = lambda k: init_mlp(k, [keep, 16, 2 * change])
    return jax.vmap(one)(random.split(key, n_layers))


def coupling(params, x: Float[Array, "n d"], keep: int) -> tuple[Float[Array, "n d"], Float[Array, " n"]]:
    a, b = jnp.split(x, [keep], axis=1)  # mutant: a, b = jnp.split(x, [keep])
    shift, log_scale = jnp.split(mlp(params, a), 2, axis=1)
    y = jnp.hstack([a, b * jnp.exp(log_scale) + shift])
    return y[:, ::-1], log_scale.sum(1)  # mutant: return y[:, ::-1], log_scale.sum()


def log_prob(flow, x: Float[Array, "n d"], keep: int) -> Float[Array, " n"]:
    z, log_dets = jax.lax.scan(lambda h, layer: coupling(layer, h, keep), x, flow)
    return norm.logpdf(z).sum(-1) + log_dets.sum(0)  # mutant: return norm.logpdf(z).sum(-1) + log_dets.sum(-1)


def score(flow, x: Float[Array, "n d"], keep: int) -> Float[Array, "n d"]:
    single = lambda v: log_prob(flow, v[None], keep)[0]  # mutant: single = lambda v: log_prob(flow, v[None], keep)
    return jax.vmap(jax.grad(single))(x)


def fisher(key: PRNGKeyArray, data: Float[Array, "n d"], n_layers: int = 3) -> Float[Array, "d d"]:
    dim = data.shape[1]
    keep = dim // 2
    flow = init_flow(key, keep, dim - keep, n_layers)  # mutant: flow = init_flow(key, keep, keep, n_layers)
    s = score(flow, data, keep)
    return jax.vmap(jnp.outer)(s, s).mean(0)


# --- proof ---
jax.eval_shape(fisher, random.key(0), jnp.ones((7, 5)))
