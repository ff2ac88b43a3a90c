"""A bootstrap particle filter that tracks a target from its ranges to fixed beacons."""
import jax
import jax.numpy as jnp
import jax.random as jr
from jax.scipy.special import logsumexp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar


def range_loglik(
    position: Float[Array, "dim"], beacons: Float[Array, "beacons dim"], ranges: Float[Array, "beacons"]
) -> Scalar:
    expected = jnp.linalg.norm(beacons - position, axis=-1)  # mutant: expected = jnp.linalg.norm(beacons - position, axis=0)
    return jax.scipy.stats.norm.logpdf(ranges, expected, 0.5).sum()


def systematic_resample(key: PRNGKeyArray, log_w: Float[Array, "n"]) -> Int[Array, "n"]:
    n = log_w.shape[0]
    comb = (jr.uniform(key) + jnp.arange(n)) / n  # mutant: comb = (jr.uniform(key) + jnp.arange(1, n)) / n
    return jnp.searchsorted(jnp.cumsum(jax.nn.softmax(log_w)), comb).clip(0, n - 1)


def moments(
    particles: Float[Array, "n dim"], log_w: Float[Array, "n"]
) -> tuple[Float[Array, "dim"], Float[Array, "dim dim"]]:
    w = jax.nn.softmax(log_w)
    mean = w @ particles  # mutant: mean = particles @ w
    centred = particles - mean
    return mean, (w[:, None] * centred).T @ centred  # mutant: return mean, (w[:, None] * centred) @ centred.T


def track(
    key: PRNGKeyArray,
    prior: Float[Array, "n dim"],
    noise_chol: Float[Array, "dim dim"],
    beacons: Float[Array, "beacons dim"],
    readings: Float[Array, "T beacons"],
) -> tuple[Float[Array, "T dim"], Float[Array, "T dim dim"], Scalar]:
    weigh = jax.vmap(range_loglik, in_axes=(0, None, None))  # mutant: weigh = jax.vmap(range_loglik, in_axes=(0, None, 0))

    def advance(particles, inputs):
        step_key, ranges = inputs
        move_key, pick_key = jr.split(step_key)
        particles = particles + jr.normal(move_key, particles.shape) @ noise_chol.T
        log_w = weigh(particles, beacons, ranges)
        survivors = particles[systematic_resample(pick_key, log_w)]  # mutant: survivors = particles[:, systematic_resample(pick_key, log_w)]
        return survivors, (*moments(particles, log_w), logsumexp(log_w) - jnp.log(len(log_w)))

    keys = jr.split(key, readings.shape[0])  # mutant: keys = jr.split(key, prior.shape[0])
    _, (means, covs, evidence) = jax.lax.scan(advance, prior, (keys, readings))
    return means, covs, evidence.sum()


# --- proof ---
track(jr.key(0), jnp.zeros((11, 3)), jnp.eye(3), jnp.ones((4, 3)), jnp.ones((6, 4)))
