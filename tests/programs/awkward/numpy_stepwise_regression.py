"""Ridge regression for one or several targets, and forward selection that grows the design matrix."""
import numpy as np
from jaxtyping import Bool, Float


class Ridge:
    def __init__(self, alpha: float = 1.0, intercept: bool = True):
        self.alpha, self.intercept = alpha, intercept
        self.coef = None

    def fit(self, X: Float[np.ndarray, "n p"], y: Float[np.ndarray, "n *k"], w: Float[np.ndarray, " n"] | None = None):
        n, p = X.shape
        flat = y.ndim == 1
        if flat:
            y = y.reshape(-1, 1)
        if w is None:
            w = np.ones(n)  # mutant: w = np.ones(p)
        if self.intercept:
            X = np.c_[X, np.ones(n)]  # mutant: X = np.r_[X, np.ones(n)]
        penalty = self.alpha * np.eye(p + self.intercept)  # mutant: penalty = self.alpha * np.eye(p)
        beta = np.linalg.solve((X.T * w) @ X + penalty, (X.T * w) @ y)  # mutant: beta = np.linalg.solve((X * w).T @ X + penalty, (X.T * w) @ y)
        self.offset = beta[-1] if self.intercept else 0.0
        self.coef = beta[:-1] if self.intercept else beta
        if flat:
            self.coef = self.coef.ravel()
        return self

    def predict(self, X: Float[np.ndarray, "m p"]) -> Float[np.ndarray, "m *k"]:
        return X @ self.coef + self.offset


def forward_select(X: Float[np.ndarray, "n p"], y: Float[np.ndarray, " n"], steps: int) -> tuple[Bool[np.ndarray, " p"], Float[np.ndarray, " n"]]:
    chosen = np.zeros(X.shape[1], dtype=bool)  # mutant: chosen = np.zeros(X.shape[1])
    design = np.empty((len(X), 0))
    residual = y.copy()
    for _ in range(steps):
        score = np.abs(residual @ X)  # mutant: score = np.abs(X @ residual)
        score[chosen] = -1
        j = score.argmax()
        chosen[j] = True
        design = np.column_stack([design, X[:, j]])  # mutant: design = np.hstack([design, X[:, j]])
        residual = y - Ridge().fit(design, y).predict(design)
    return chosen, residual


def cross_validate(X: Float[np.ndarray, "n p"], Y: Float[np.ndarray, "n k"], folds: int) -> Float[np.ndarray, "n k"]:
    out = np.empty_like(Y)
    for fold in range(folds):
        test = np.arange(len(X)) % folds == fold
        out[test] = Ridge(intercept=False).fit(X[~test], Y[~test]).predict(X[test])  # mutant: out[test] = Ridge(intercept=False).fit(X[~test], Y).predict(X[test])
    return out


# --- proof ---
_X = np.random.rand(11, 5)
forward_select(_X, np.random.rand(11), 3)
cross_validate(_X, np.random.rand(11, 2), 3)
