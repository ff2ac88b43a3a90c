"""Hamiltonian Monte Carlo for Bayesian logistic regression, with several chains."""
from typing import Callable, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, PRNGKeyArray


class State(NamedTuple):
    position: jax.Array
    logp: jax.Array


def make_logp(X: Float[Array, "n p"], y: Float[Array, " n"]) -> Callable:
    def logp(beta):
        eta = X @ beta  # mutant: eta = beta @ X
        return jnp.sum(y * eta - jax.nn.softplus(eta)) - 0.5 * beta @ beta

    return logp


def leapfrog(logp, q, p, eps, n_steps):
    def body(_, qp):
        q, p = qp
        p = p + 0.5 * eps * jax.grad(logp)(q)
        q = q + eps * p
        return q, p + 0.5 * eps * jax.grad(logp)(q)

    return jax.lax.fori_loop(0, n_steps, body, (q, p))


def run_chain(key, logp, start, n_draws):
    def kernel(state, key):
        k1, k2 = jr.split(key)
        p0 = jr.normal(k1, state.position.shape)
        q, p = leapfrog(logp, state.position, p0, 0.1, 3)
        ratio = logp(q) - state.logp + 0.5 * jnp.sum(p0**2 - p**2)  # mutant: ratio = logp(q) - state.logp + 0.5 * (p0**2 - p**2)
        accept = jnp.log(jr.uniform(k2)) < ratio
        new = jax.tree.map(lambda a, b: jnp.where(accept, a, b), State(q, logp(q)), state)
        return new, (new.position, accept)

    _, trace = jax.lax.scan(kernel, State(start, logp(start)), jr.split(key, n_draws))
    return trace


def sample(
    key: PRNGKeyArray, X: Float[Array, "n p"], y: Float[Array, " n"], starts: Float[Array, "chains p"], n_draws: int
) -> tuple[Float[Array, "chains {n_draws} p"], Bool[Array, "chains {n_draws}"]]:
    logp = make_logp(X, y)
    keys = jr.split(key, starts.shape[0])  # mutant: keys = jr.split(key, n_draws)
    draws, accepted = jax.vmap(lambda k, s: run_chain(k, logp, s, n_draws))(keys, starts)  # mutant: accepted, draws = jax.vmap(lambda k, s: run_chain(k, logp, s, n_draws))(keys, starts)
    return draws, accepted


def r_hat(draws: Float[Array, "chains draws p"]) -> Float[Array, " p"]:
    n = draws.shape[1]
    within = draws.var(axis=1, ddof=1).mean(axis=0)  # mutant: within = draws.var(axis=1, ddof=1).mean(axis=1)
    between = n * draws.mean(axis=1).var(axis=0, ddof=1)
    return jnp.sqrt(((n - 1) * within + between) / (n * within))


def posterior_cov(draws: Float[Array, "chains draws p"], burn: int = 2) -> Float[Array, "p p"]:
    flat = draws[:, burn:].reshape(-1, draws.shape[-1])  # mutant: flat = draws[:, burn:].reshape(draws.shape[0], -1)
    return jnp.cov(flat, rowvar=False)  # mutant: return jnp.cov(flat)


# --- proof ---
def go():
    d, _ = sample(jr.key(0), jnp.ones((7, 3)), jnp.ones(7), jnp.ones((4, 3)), 11)
    return r_hat(d), posterior_cov(d)
jax.eval_shape(go)
