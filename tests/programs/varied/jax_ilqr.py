"""One iteration of iLQR with a quadratic cost and arbitrary smooth dynamics."""
from collections.abc import Callable
from typing import NamedTuple

import jax
from jax import numpy as jnp
from jaxtyping import Array, Float

State = Float[Array, "nx"]
Control = Float[Array, "nu"]


class Gains(NamedTuple):
    K: Float[Array, "T nu nx"]
    k: Float[Array, "T nu"]


def linearize(
    f: Callable, us: Float[Array, "T nu"], xs: Float[Array, "T+1 nx"]
) -> tuple[Float[Array, "T nx nx"], Float[Array, "T nx nu"]]:
    return jax.vmap(jax.jacfwd(f, argnums=(0, 1)))(xs[:-1], us)  # mutant: return jax.vmap(jax.jacfwd(f, argnums=(0, 1)))(xs, us)


def backward_pass(
    A: Float[Array, "T nx nx"], B: Float[Array, "T nx nu"],
    Q: Float[Array, "nx nx"], R: Float[Array, "nu nu"],
    xs: Float[Array, "T+1 nx"], us: Float[Array, "T nu"], mu: float = 1e-3,
) -> Gains:
    def riccati(value, stage):
        Vx, Vxx = value
        a, b, x, u = stage
        Qx, Qu = Q @ x + a.T @ Vx, R @ u + b.T @ Vx  # mutant: Qx, Qu = Q @ x + a.T @ Vx, R @ u + b @ Vx
        Quu = R + b.T @ Vxx @ b + mu * jnp.eye(u.size)  # mutant: Quu = R + b.T @ Vxx @ b + mu * jnp.eye(x.size)
        Qux = b.T @ Vxx @ a  # mutant: Qux = a.T @ Vxx @ b
        K, k = -jnp.linalg.solve(Quu, Qux), -jnp.linalg.solve(Quu, Qu)
        return (Qx + Qux.T @ k, Q + a.T @ Vxx @ a + Qux.T @ K), (K, k)

    _, (Ks, ks) = jax.lax.scan(riccati, (Q @ xs[-1], Q), (A, B, xs[:-1], us), reverse=True)
    return Gains(Ks, ks)


def feedback(K: Float[Array, "nu nx"], k: Control, dx: State, alpha: float) -> Control:
    return alpha * k + K @ dx  # mutant: return alpha * k + dx @ K


def forward_pass(
    f: Callable, gains: Gains, us: Float[Array, "T nu"], xs: Float[Array, "T+1 nx"], alpha: float
) -> tuple[Float[Array, "T+1 nx"], Float[Array, "T nu"]]:
    def step(x, ref):
        K, k, x_ref, u_ref = ref
        u = u_ref + feedback(K, k, x - x_ref, alpha)
        x_next = f(x, u)
        return x_next, (x_next, u)  # mutant: return x_next, (u, x_next)

    _, (tail, new_us) = jax.lax.scan(step, xs[0], (gains.K, gains.k, xs[:-1], us))
    return jnp.vstack([xs[0], tail]), new_us  # mutant: return tail, new_us


# --- proof ---
def cart(x, u):
    return x + 0.1 * jnp.concatenate([x[2:], jnp.tanh(u)])


path, effort = jnp.ones((8, 4)), jnp.zeros((7, 2))
jac_x, jac_u = linearize(cart, effort, path)
forward_pass(cart, backward_pass(jac_x, jac_u, jnp.eye(4), jnp.eye(2), path, effort), effort, path, 0.5)
