"""Matrix factorisation for ratings: parameters in a dict, trained with optax."""
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PyTree


@dataclass(frozen=True)
class Hyper:
    n_users: int = 11
    n_items: int = 13
    rank: int = 4
    lr: float = 1e-2


def init(key, hp):
    ku, ki = jax.random.split(key)
    return dict(
        users=jax.random.normal(ku, (hp.n_users, hp.rank)),
        items=jax.random.normal(ki, (hp.n_items, hp.rank)),  # mutant: items=jax.random.normal(ki, (hp.rank, hp.n_items)),
        bias=jnp.zeros(hp.n_items),  # mutant: bias=jnp.zeros(hp.n_users),
    )


def score(params: PyTree, u: Int[Array, " b"], i: Int[Array, " b"]) -> Float[Array, " b"]:
    dots = jnp.einsum("bk,bk->b", params["users"][u], params["items"][i])  # mutant: dots = params["users"][u] @ params["items"][i].T
    return dots + params["bias"][i]


def loss_fn(params, batch):
    err = score(params, batch["user"], batch["item"]) - batch["rating"]
    penalty = sum(jnp.sum(p**2) for p in jax.tree.leaves(params))
    return jnp.mean(err**2) + 1e-3 * penalty, jnp.abs(err)  # mutant: return err**2 + 1e-3 * penalty, jnp.abs(err)


def recommend(params, u, k):
    table = params["users"][u] @ params["items"].T + params["bias"]
    _, best = jax.lax.top_k(table, k)  # mutant: best, _ = jax.lax.top_k(table, k)
    return best


def train(
    hp: Hyper, pairs: Int[Array, "n 2"], ratings: Float[Array, " n"], epochs: int
) -> tuple[Float[Array, "{epochs} n"], Int[Array, "n 3"]]:
    params = init(jax.random.PRNGKey(0), hp)
    tx = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(hp.lr))
    opt_state = tx.init(params)
    batch = {"user": pairs[:, 0], "item": pairs[:, 1], "rating": ratings}  # mutant: batch = {"user": pairs[0], "item": pairs[1], "rating": ratings}

    @jax.jit
    def step(params, opt_state):
        (_, err), grads = jax.value_and_grad(loss_fn, has_aux=True)(params, batch)
        updates, opt_state = tx.update(grads, opt_state, params)
        return optax.apply_updates(params, updates), opt_state, err

    history = []
    for _ in range(epochs):
        params, opt_state, err = step(params, opt_state)
        history.append(err)
    return jnp.stack(history), recommend(params, batch["user"], 3)  # mutant: return jnp.concatenate(history), recommend(params, batch["user"], 3)


# --- proof ---
jax.eval_shape(lambda: train(Hyper(), jnp.zeros((7, 2), int), jnp.ones(7), 5))
