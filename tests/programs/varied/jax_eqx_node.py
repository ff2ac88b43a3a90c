"""A latent neural ODE in Equinox with a fixed-step RK4 solver."""
from typing import Optional

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


class Field(eqx.Module):
    mlp: eqx.nn.MLP

    def __init__(self, size, width, *, key):
        self.mlp = eqx.nn.MLP(size + 1, size, width, depth=2, key=key)  # mutant: self.mlp = eqx.nn.MLP(size, size, width, depth=2, key=key)

    def __call__(self, t: Float[Array, ""], y: Float[Array, " latent"]) -> Float[Array, " latent"]:
        return self.mlp(jnp.concatenate([y, t[None]]))  # mutant: return self.mlp(jnp.concatenate([y, t]))


def rk4(f, y0, ts):
    def step(y, span):
        t, dt = span
        k1 = f(t, y)
        k2 = f(t + dt / 2, y + dt * k1 / 2)
        k3 = f(t + dt / 2, y + dt * k2 / 2)
        k4 = f(t + dt, y + dt * k3)
        y = y + dt * (k1 + 2 * k2 + 2 * k3 + k4) / 6
        return y, y

    _, ys = jax.lax.scan(step, y0, (ts[:-1], jnp.diff(ts)))  # mutant: _, ys = jax.lax.scan(step, y0, (ts, jnp.diff(ts)))
    return jnp.concatenate([y0[None], ys])  # mutant: return ys


class LatentODE(eqx.Module):
    field: Field
    lift: eqx.nn.Linear
    readout: eqx.nn.Linear
    latent: int = eqx.field(static=True)

    def __init__(self, data_size: int, latent: int, width: int, *, key: PRNGKeyArray):
        k1, k2, k3 = jax.random.split(key, 3)  # mutant: k1, k2, k3 = jax.random.split(key)
        self.field = Field(latent, width, key=k1)
        self.lift = eqx.nn.Linear(data_size, latent, key=k2)
        self.readout = eqx.nn.Linear(latent, data_size, key=k3)  # mutant: self.readout = eqx.nn.Linear(width, data_size, key=k3)
        self.latent = latent

    def __call__(self, ts: Float[Array, " T"], x0: Float[Array, " D"], key: Optional[PRNGKeyArray] = None) -> Float[Array, "T D"]:
        z0 = self.lift(x0)
        if key is not None:
            z0 = z0 + 0.1 * jax.random.normal(key, (self.latent,))
        return jax.vmap(self.readout)(rk4(self.field, z0, ts))  # mutant: return self.readout(rk4(self.field, z0, ts))


@eqx.filter_value_and_grad
def loss(model: LatentODE, ts: Float[Array, " T"], xs: Float[Array, "B T D"]) -> Float[Array, ""]:
    pred = jax.vmap(model, in_axes=(None, 0))(ts, xs[:, 0])  # mutant: pred = jax.vmap(model, in_axes=(None, 0))(ts, xs[0])
    return jnp.mean((pred - xs) ** 2)


# --- proof ---
def go():
    m = LatentODE(3, 5, 11, key=jax.random.key(0))
    m(jnp.arange(7.0), jnp.ones(3), jax.random.key(1))
    return loss(m, jnp.arange(7.0), jnp.ones((4, 7, 3)))[0]
jax.eval_shape(go)
