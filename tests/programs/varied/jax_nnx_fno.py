"""A one-dimensional Fourier neural operator in NNX, with a training step and a roll-out."""
import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float


class SpectralConv(nnx.Module):
    def __init__(self, c_in, c_out, modes, *, rngs):
        self.modes = modes
        self.weight = nnx.Param(jax.random.normal(rngs.params(), (2, modes, c_in, c_out)))  # mutant: self.weight = nnx.Param(jax.random.normal(rngs.params(), (2, c_in, c_out, modes)))

    def __call__(self, x: Float[Array, "b n i"]) -> Float[Array, "b n o"]:
        n = x.shape[1]
        x_hat = jnp.fft.rfft(x, axis=1)[:, : self.modes]  # mutant: x_hat = jnp.fft.rfft(x)[:, : self.modes]
        w = self.weight[0] + 1j * self.weight[1]
        y_hat = jnp.einsum("bmi,mio->bmo", x_hat, w)
        return jnp.fft.irfft(y_hat, n=n, axis=1)  # mutant: return jnp.fft.irfft(y_hat, axis=1)


class FNO(nnx.Module):
    def __init__(self, fields: int, width: int, modes: int, depth: int = 2, use_grid: bool = True, *, rngs: nnx.Rngs):
        self.use_grid = use_grid
        self.lift = nnx.Linear(fields + int(use_grid), width, rngs=rngs)  # mutant: self.lift = nnx.Linear(fields, width, rngs=rngs)
        self.spectral = nnx.List(SpectralConv(width, width, modes, rngs=rngs) for _ in range(depth))
        self.local = nnx.List(nnx.Linear(width, width, rngs=rngs) for _ in range(depth))
        self.project = nnx.Linear(width, fields, rngs=rngs)

    def __call__(self, u: Float[Array, "b n f"]) -> Float[Array, "b n f"]:
        if self.use_grid:
            grid = jnp.broadcast_to(jnp.linspace(0, 1, u.shape[1])[:, None], (*u.shape[:2], 1))  # mutant: grid = jnp.linspace(0, 1, u.shape[1])[None, :, None]
            u = jnp.concatenate([u, grid], -1)
        h = self.lift(u)
        for spectral, local in zip(self.spectral, self.local):
            h = nnx.gelu(spectral(h) + local(h))
        return self.project(h)


def unroll(model, u0, steps):
    frames = [u0]
    while len(frames) <= steps:
        frames.append(model(frames[-1]))
    return jnp.stack(frames[1:], axis=1)  # mutant: return jnp.stack(frames, axis=1)


@nnx.jit
def train_step(model: FNO, optimizer: nnx.Optimizer, traj: Float[Array, "b t n f"]) -> Float[Array, ""]:
    def objective(model):
        pred = unroll(model, traj[:, 0], traj.shape[1] - 1)  # mutant: pred = unroll(model, traj[:, :1], traj.shape[1] - 1)
        return optax.l2_loss(pred, traj[:, 1:]).mean()  # mutant: return optax.l2_loss(pred, traj[:, 1:]).mean(0)

    loss, grads = nnx.value_and_grad(objective)(model)
    optimizer.update(model, grads)
    return loss


# --- proof ---
def go():
    m = FNO(2, 7, 4, rngs=nnx.Rngs(0))
    return train_step(m, nnx.Optimizer(m, optax.sgd(0.1), wrt=nnx.Param), jnp.ones((5, 3, 13, 2)))
jax.eval_shape(go)
