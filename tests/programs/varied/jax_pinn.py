"""A physics-informed network for incompressible flow, with derivatives by autodiff."""
import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jrandom
import optax
from jaxtyping import Array, Float

Point = Float[Array, "2"]


class FourierNet(eqx.Module):
    freqs: Float[Array, "m 2"]
    layers: list

    def __init__(self, m, width, key):
        keys = jrandom.split(key, 4)
        self.freqs = jrandom.normal(keys[0], (m, 2))
        self.layers = [
            eqx.nn.Linear(2 * m, width, key=keys[1]),  # mutant: eqx.nn.Linear(m, width, key=keys[1]),
            jax.nn.tanh,
            eqx.nn.Linear(width, 3, key=keys[3]),
        ]

    def __call__(self, x: Point) -> Float[Array, "3"]:
        phase = jax.lax.stop_gradient(self.freqs) @ x
        h = jnp.concatenate([jnp.sin(phase), jnp.cos(phase)])  # mutant: h = jnp.stack([jnp.sin(phase), jnp.cos(phase)])
        for layer in self.layers:
            h = layer(h)
        return h


def residual(net: FourierNet, x: Point, nu: float) -> Float[Array, "3"]:
    velocity = lambda p: net(p)[:2]  # mutant: velocity = lambda p: net(p)
    J = jax.jacfwd(velocity)(x)
    laplacian = jnp.trace(jax.hessian(velocity)(x), axis1=1, axis2=2)
    grad_p = jax.grad(lambda p: net(p)[2])(x)  # mutant: grad_p = jax.grad(lambda p: net(p)[2:])(x)
    return jnp.append(J @ velocity(x) + grad_p - nu * laplacian, jnp.trace(J))


def loss_fn(net: FourierNet, interior: Float[Array, "n 2"], wall: Float[Array, "w 2"], u_wall: Float[Array, "w 2"]) -> Float[Array, ""]:
    pde = jax.vmap(residual, (None, 0, None))(net, interior, 0.01)
    bc = jax.vmap(net)(wall)[:, :2] - u_wall  # mutant: bc = jax.vmap(net)(wall)[:2] - u_wall
    return jnp.mean(pde**2) + jnp.mean(bc**2)


def train(net: FourierNet, xs: Float[Array, " nx"], ys: Float[Array, " ny"], steps: int = 1) -> Float[Array, "nx ny"]:
    grid = jnp.stack(jnp.meshgrid(xs, ys, indexing="ij"), axis=-1)  # mutant: grid = jnp.stack(jnp.meshgrid(xs, ys), axis=-1)
    lid = jnp.column_stack([xs, jnp.ones_like(xs)])
    u_lid = jnp.zeros_like(lid).at[:, 0].set(jnp.sin(xs))  # mutant: u_lid = jnp.zeros_like(lid).at[0].set(jnp.sin(xs))
    opt = optax.sgd(1e-3)
    state = opt.init(eqx.filter(net, eqx.is_array))
    for _ in range(steps):
        updates, state = opt.update(eqx.filter_grad(loss_fn)(net, grid.reshape(-1, 2), lid, u_lid), state)
        net = eqx.apply_updates(net, updates)
    return jax.vmap(jax.vmap(net))(grid)[..., 2]  # mutant: return jax.vmap(net)(grid)[..., 2]


# --- proof ---
jax.eval_shape(lambda: train(FourierNet(4, 9, jrandom.key(0)), jnp.ones(5), jnp.ones(7)))
