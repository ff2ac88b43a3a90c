"""A Shampoo-like optimiser over a dictionary of matrices and vectors."""
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def init_params(key, d_in: int, d_hidden: int, d_out: int) -> dict:
    params = {}
    for i, (m, n) in enumerate([(d_in, d_hidden), (d_hidden, d_out)]):
        params[f"w{i}"] = jax.random.normal(jax.random.fold_in(key, i), (m, n))  # mutant: params[f"w{i}"] = jax.random.normal(jax.random.fold_in(key, i), (n, m))
        params[f"b{i}"] = jnp.zeros(n)  # mutant: params[f"b{i}"] = jnp.zeros(m)
    return params


def predict(params: dict, x: Float[Array, "b d_in"]) -> Float[Array, "b d_out"]:
    for i in range(len(params) // 2):
        x = jnp.tanh(x) @ params[f"w{i}"] + params[f"b{i}"]
    return x


def inverse_root(a: Float[Array, "n n"], p: int) -> Float[Array, "n n"]:
    w, v = jnp.linalg.eigh(a)
    return (v * w ** (-1 / p)) @ v.T  # mutant: return (v @ w ** (-1 / p)) @ v.T


def orthogonalise(g: Float[Array, "m n"], steps: int = 2) -> Float[Array, "m n"]:
    x = g / jnp.linalg.norm(g)
    if g.shape[0] > g.shape[1]:
        x = x.T
    for _ in range(steps):
        x = 1.5 * x - 0.5 * (x @ x.T) @ x  # mutant: x = 1.5 * x - 0.5 * (x.T @ x) @ x
    if g.shape[0] > g.shape[1]:
        x = x.T
    return x


def precondition(g: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    if g.ndim < 2:
        return g / (jnp.abs(g) + 1e-8)
    flat = g.reshape(g.shape[0], -1)
    left = flat @ flat.T + jnp.eye(flat.shape[0])  # mutant: left = flat @ flat.T + jnp.eye(flat.shape[1])
    right = flat.T @ flat + jnp.eye(flat.shape[1])
    step = inverse_root(left, 4) @ flat @ inverse_root(right, 4)  # mutant: step = inverse_root(right, 4) @ flat @ inverse_root(left, 4)
    return orthogonalise(step).reshape(g.shape)


def fit(key, x: Float[Array, "b d_in"], y: Float[Array, "b d_out"], hidden: int) -> Float[Array, " b"]:
    params = init_params(key, x.shape[1], hidden, y.shape[1])  # mutant: params = init_params(key, x.shape[0], hidden, y.shape[1])
    grads = jax.grad(lambda p: ((predict(p, x) - y) ** 2).mean())(params)
    for name in params:
        params[name] -= 0.1 * precondition(grads[name])
    return ((predict(params, x) - y) ** 2).sum(-1)


# --- proof ---
jax.eval_shape(lambda: fit(jax.random.key(0), jnp.ones((7, 3)), jnp.ones((7, 4)), 5))
