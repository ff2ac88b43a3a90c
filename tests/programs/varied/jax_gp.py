"""Gaussian process regression with an ARD kernel and a dict of hyperparameters."""
from functools import partial

import jax
import jax.numpy as jnp
import jax.scipy as jsp
from jaxtyping import Array, Float

Scalar = Float[Array, ""]


def init_params(dim):
    return {"log_ls": jnp.zeros(dim), "log_amp": jnp.zeros(()), "log_noise": jnp.array(-1.0)}


def rbf(params, a, b):
    diff = (a - b) / jnp.exp(params["log_ls"])
    return jnp.exp(params["log_amp"] - 0.5 * jnp.sum(diff**2))  # mutant: return jnp.exp(params["log_amp"] - 0.5 * diff**2)


def gram(params: dict, xs: Float[Array, "n d"], ys: Float[Array, "m d"]) -> Float[Array, "n m"]:
    k = partial(rbf, params)
    return jax.vmap(jax.vmap(k, (None, 0)), (0, None))(xs, ys)  # mutant: return jax.vmap(jax.vmap(k, (0, None)), (None, 0))(xs, ys)


def _factor(params, x):
    noise = jnp.exp(params["log_noise"]) * jnp.eye(x.shape[0])  # mutant: noise = jnp.exp(params["log_noise"]) * jnp.eye(x.shape[1])
    return jnp.linalg.cholesky(gram(params, x, x) + noise)


def nll(params: dict, x: Float[Array, "n d"], y: Float[Array, " n"]) -> Scalar:
    L = _factor(params, x)
    alpha = jsp.linalg.cho_solve((L, True), y)
    return 0.5 * y @ alpha + jnp.log(jnp.diag(L)).sum()  # mutant: return 0.5 * y * alpha + jnp.log(jnp.diag(L)).sum()


def predict(
    params: dict, x: Float[Array, "n d"], y: Float[Array, " n"], x_new: Float[Array, "m d"], full_cov: bool = False
) -> tuple[Float[Array, " m"], Float[Array, " m"] | Float[Array, "m m"]]:
    L = _factor(params, x)
    cross = gram(params, x, x_new)  # mutant: cross = gram(params, x_new, x)
    mean = cross.T @ jsp.linalg.cho_solve((L, True), y)
    v = jsp.linalg.solve_triangular(L, cross, lower=True)
    prior = gram(params, x_new, x_new)
    if full_cov:
        return mean, prior - v.T @ v  # mutant: return mean, prior - v @ v.T
    return mean, jnp.diag(prior) - jnp.sum(v**2, axis=0)  # mutant: return mean, jnp.diag(prior) - jnp.sum(v**2, axis=1)


def fit(x: Float[Array, "n d"], y: Float[Array, " n"], steps: int = 1) -> Float[Array, " d"]:
    params = init_params(x.shape[-1])  # mutant: params = init_params(len(x))
    for _ in range(steps):
        grads = jax.grad(nll)(params, x, y)
        params = jax.tree.map(lambda p, g: p - 0.01 * g, params, grads)
    return jnp.exp(params["log_ls"])


# --- proof ---
X, Y, Z, P = jnp.ones((5, 3)), jnp.ones(5), jnp.ones((7, 3)), init_params(3)
jax.eval_shape(lambda: (predict(P, X, Y, Z), predict(P, X, Y, Z, True), fit(X, Y)))
