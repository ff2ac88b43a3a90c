"""Expectation-maximisation for a Gaussian mixture with full covariances."""
import numpy as np
from jaxtyping import Float, Integer
from numpy import ndarray


def log_gaussians(
    X: Float[ndarray, "n d"], means: Float[ndarray, "k d"], covs: Float[ndarray, "k d d"]
) -> Float[ndarray, "n k"]:
    diff = X[:, None] - means  # mutant: diff = X - means[:, None]
    maha = np.einsum("nki,kij,nkj->nk", diff, np.linalg.inv(covs), diff)
    _, logdet = np.linalg.slogdet(covs)
    return -0.5 * (maha + logdet + X.shape[1] * np.log(2 * np.pi))


def m_step(
    X: Float[ndarray, "n d"], resp: Float[ndarray, "n k"], reg: float
) -> tuple[Float[ndarray, "k"], Float[ndarray, "k d"], Float[ndarray, "k d d"]]:
    n, d = X.shape
    mass = resp.sum(axis=0) + 1e-12  # mutant: mass = resp.sum(axis=1) + 1e-12
    means = resp.T.dot(X) / mass.reshape(-1, 1)  # mutant: means = resp.T.dot(X) / mass
    covs = np.empty((len(mass), d, d))
    for j, centre in enumerate(means):
        dev = X - centre
        covs[j] = (resp[:, j] * dev.T) @ dev / mass[j]  # mutant: covs[j] = (resp[j] * dev.T) @ dev / mass[j]
    return mass / n, means, covs + reg * np.eye(d)


class GaussianMixture:
    def __init__(self, n_components: int, reg: float = 1e-3, seed: int = 0):
        self.n_components = n_components
        self.reg = reg
        self.rng = np.random.default_rng(seed)

    def responsibilities(self, X: Float[ndarray, "n d"]) -> Float[ndarray, "n {self.n_components}"]:
        joint = log_gaussians(X, self.means_, self.covs_) + np.log(self.weights_)
        evidence = np.logaddexp.reduce(joint, axis=1, keepdims=True)  # mutant: evidence = np.logaddexp.reduce(joint, axis=1)
        return np.exp(joint - evidence)

    def fit(self, X: Float[ndarray, "n d"], iterations: int = 5) -> None:
        resp = self.rng.dirichlet(np.ones(self.n_components), size=len(X))
        for _ in range(iterations):
            self.weights_, self.means_, self.covs_ = m_step(X, resp, self.reg)  # mutant: self.means_, self.weights_, self.covs_ = m_step(X, resp, self.reg)
            resp = self.responsibilities(X)

    def predict(self, X: Float[ndarray, "n d"]) -> Integer[ndarray, "n"]:
        return self.responsibilities(X).argmax(axis=1)  # mutant: return self.responsibilities(X).argmax(axis=0)


# --- proof ---
cloud = np.random.default_rng(1).normal(size=(40, 3))
gmm = GaussianMixture(4)
gmm.fit(cloud)
gmm.predict(cloud[:9])
