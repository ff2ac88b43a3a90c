"""Expectation maximisation for a Gaussian mixture, scikit-learn style."""
from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int


def _logsumexp(a, axis):
    top = a.max(axis=axis, keepdims=True)  # mutant: top = a.max(axis=axis)
    return top + np.log(np.exp(a - top).sum(axis=axis, keepdims=True))


def log_gaussian(X: Float[np.ndarray, "n d"], mean: Float[np.ndarray, " d"], cov: Float[np.ndarray, "d d"]) -> Float[np.ndarray, " n"]:
    chol = np.linalg.cholesky(cov)
    z = np.linalg.solve(chol, (X - mean).T)  # mutant: z = np.linalg.solve(chol, X - mean)
    _, logdet = np.linalg.slogdet(cov)
    return -0.5 * (np.sum(z * z, axis=0) + logdet + len(mean) * np.log(2 * np.pi))


class GaussianMixture:
    def __init__(self, n_components, reg=1e-3, seed=0):
        self.k = n_components
        self.reg = reg
        self.rng = np.random.default_rng(seed)

    def _e_step(self, X):
        logp = np.empty((X.shape[0], self.k))  # mutant: logp = np.empty((self.k, X.shape[0]))
        for j in range(self.k):
            logp[:, j] = log_gaussian(X, self.means_[j], self.covs_[j])
        logp += np.log(self.weights_)
        return np.exp(logp - _logsumexp(logp, 1))

    def _m_step(self, X, resp):
        counts = resp.sum(0) + 1e-9
        self.weights_ = counts / len(X)
        self.means_ = resp.T @ X / counts[:, np.newaxis]  # mutant: self.means_ = resp.T @ X / counts
        centred = X[:, None] - self.means_  # mutant: centred = X - self.means_
        self.covs_ = np.einsum("nk,nki,nkj->kij", resp, centred, centred) / counts[:, None, None]
        self.covs_ += self.reg * np.eye(X.shape[1])  # mutant: self.covs_ += self.reg * np.eye(self.k)

    def fit(self, X: Float[np.ndarray, "n d"], n_iter: int = 3) -> Float[np.ndarray, "k d"]:
        resp = self.rng.dirichlet(np.ones(self.k), size=len(X))
        for _ in range(n_iter):
            self._m_step(X, resp)
            resp = self._e_step(X)
        return self.means_

    def predict(self, X: Float[np.ndarray, "m d"]) -> Int[np.ndarray, " m"]:
        return self._e_step(X).argmax(axis=1)  # mutant: return self._e_step(X).argmax(axis=0)


# --- proof ---
g = GaussianMixture(4)
g.fit(np.random.rand(30, 3))
g.predict(np.random.rand(7, 3))
