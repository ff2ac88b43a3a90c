"""Sparse Gaussian-process regression with inducing points (Titsias's collapsed bound)."""
from dataclasses import dataclass

import jax.numpy as jnp
import jax.scipy.linalg as jsl
from jaxtyping import Array, Float

JITTER = 1e-4


@dataclass
class RBF:
    lengthscales: Float[Array, " D"]
    variance: float

    def __call__(self, a: Float[Array, "A D"], b: Float[Array, "B D"]) -> Float[Array, "A B"]:
        diff = (a[:, None, :] - b[None, :, :]) / self.lengthscales  # mutant: diff = (a[None, :, :] - b[:, None, :]) / self.lengthscales
        return self.variance * jnp.exp(-0.5 * jnp.square(diff).sum(-1))


def factorise(
    kernel: RBF, z: Float[Array, "M D"], x: Float[Array, "N D"], y: Float[Array, "N P"], noise: float
) -> tuple[Float[Array, "M M"], Float[Array, "M N"], Float[Array, "M M"], Float[Array, "M P"]]:
    eye = jnp.identity(z.shape[0])  # mutant: eye = jnp.identity(x.shape[0])
    L = jnp.linalg.cholesky(kernel(z, z) + JITTER * eye)
    A = jsl.solve_triangular(L, kernel(z, x), lower=True) / noise  # mutant: A = jsl.solve_triangular(L, kernel(x, z), lower=True) / noise
    LB = jsl.cholesky(eye + A @ A.T, lower=True)  # mutant: LB = jsl.cholesky(eye + A.T @ A, lower=True)
    c = jsl.solve_triangular(LB, A @ y, lower=True) / noise
    return L, A, LB, c


def elbo(
    kernel: RBF, z: Float[Array, "M D"], x: Float[Array, "N D"], y: Float[Array, "N P"], noise: float
) -> Float[Array, " P"]:
    n = len(x)
    _, A, LB, c = factorise(kernel, z, x, y, noise)
    log_det = jnp.log(jnp.diag(LB)).sum() + 0.5 * n * jnp.log(2 * jnp.pi * noise**2)
    fit = jnp.sum(c**2, axis=0) - jnp.sum(y**2, axis=0) / noise**2  # mutant: fit = jnp.sum(c**2, axis=1) - jnp.sum(y**2, axis=0) / noise**2
    slack = n * kernel.variance / noise**2 - jnp.trace(A @ A.T)
    return 0.5 * (fit - slack) - log_det


def predict(
    kernel: RBF, z: Float[Array, "M D"], x: Float[Array, "N D"], y: Float[Array, "N P"],
    noise: float, x_new: Float[Array, "S D"],
) -> tuple[Float[Array, "S P"], Float[Array, "S P"]]:
    L, _, LB, c = factorise(kernel, z, x, y, noise)  # mutant: L, LB, _, c = factorise(kernel, z, x, y, noise)
    v = jsl.solve_triangular(L, kernel(z, x_new), lower=True)
    w = jsl.solve_triangular(LB, v, lower=True)
    var = kernel.variance + (w * w).sum(0) - (v * v).sum(0)
    return w.T @ c, jnp.tile(var[:, None], (1, y.shape[1]))  # mutant: return w.T @ c, jnp.tile(var, (1, y.shape[1]))


# --- proof ---
data = (RBF(jnp.ones(3), 1.0), jnp.arange(15.0).reshape(5, 3), jnp.ones((11, 3)), jnp.ones((11, 2)), 0.3)
elbo(*data)
predict(*data, jnp.zeros((7, 3)))
