"""Model-predictive control: a Riccati iteration, and sampled roll-outs of a linear system."""
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Key


@jax.tree_util.register_dataclass
@dataclass
class System:
    A: Float[Array, "x x"]
    B: Float[Array, "x u"]
    Q: Float[Array, "x x"]
    R: Float[Array, "u u"]

    def step(self, state, control):
        return self.A @ state + self.B @ control  # mutant: return self.A @ state + control @ self.B

    def cost(self, state, control):
        return state @ self.Q @ state + control @ self.R @ control  # mutant: return state @ self.R @ state + control @ self.Q @ control


def lqr(sys: System, tol: float = 1e-6) -> tuple[Float[Array, "u x"], Float[Array, "x x"]]:
    def gain(P):
        return jnp.linalg.solve(sys.R + sys.B.T @ P @ sys.B, sys.B.T @ P @ sys.A)  # mutant: return jnp.linalg.solve(sys.R + sys.B.T @ P @ sys.B, sys.A.T @ P @ sys.B)

    def body(carry):
        P, _ = carry
        new = sys.Q + sys.A.T @ P @ (sys.A - sys.B @ gain(P))
        return new, jnp.abs(new - P).max()  # mutant: return new, jnp.abs(new - P)

    P, _ = lax.while_loop(lambda c: c[1] > tol, body, (sys.Q, jnp.inf))
    return gain(P), P


@partial(jax.vmap, in_axes=(None, None, 0))
def rollout(sys: System, x0: Float[Array, " x"], controls: Float[Array, "T u"]) -> Float[Array, ""]:
    _, costs = lax.scan(lambda s, u: (sys.step(s, u), sys.cost(s, u)), x0, controls)
    return costs.sum()


@partial(jax.jit, static_argnames="samples")
def mppi(key: Key[Array, ""], sys: System, x0: Float[Array, " x"], plan: Float[Array, "T u"], samples: int = 16) -> tuple[Float[Array, " u"], Float[Array, "T u"]]:
    noise = jax.random.normal(key, (samples, *plan.shape))  # mutant: noise = jax.random.normal(key, (*plan.shape, samples))
    weights = jax.nn.softmax(-rollout(sys, x0, plan + noise))
    plan = plan + jnp.tensordot(weights, noise, axes=1)  # mutant: plan = plan + jnp.sum(weights[:, None] * noise, axis=0)
    shifted = jnp.pad(plan[1:], ((0, 1), (0, 0)))  # mutant: shifted = jnp.pad(plan[1:], (0, 1))
    return plan[0], shifted


# --- proof ---
S = System(jnp.eye(5), jnp.ones((5, 3)), jnp.eye(5), jnp.eye(3))
jax.eval_shape(lambda: (lqr(S), mppi(jax.random.key(0), S, jnp.ones(5), jnp.ones((7, 3)))))
