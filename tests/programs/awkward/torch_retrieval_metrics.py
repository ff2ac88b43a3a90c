"""A feature bank that grows, chunked nearest-neighbour search and a loss with several reductions."""
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor


class Bank:
    def __init__(self, dim: int):
        self.keys = torch.zeros(0, dim)  # mutant: self.keys = torch.zeros(dim, 0)
        self.labels = torch.zeros(0, dtype=torch.long)

    def add(self, z: Float[Tensor, "n d"], y: Int[Tensor, " n"]) -> None:
        self.keys = torch.cat([self.keys, F.normalize(z, dim=1)])
        self.labels = torch.cat([self.labels, y])  # mutant: self.labels = torch.stack([self.labels, y])

    def search(self, q: Float[Tensor, "q d"], k: int, chunk: int = 4) -> tuple[Float[Tensor, "q {k}"], Int[Tensor, "q {k}"]]:
        best = q.new_empty(len(q), 0)
        where = torch.empty(len(q), 0, dtype=torch.long)  # mutant: where = torch.empty(len(q), 0)
        for start in range(0, len(self.keys), chunk):
            sim = q @ self.keys[start : start + chunk].T  # mutant: sim = q @ self.keys[start : start + chunk]
            ids = torch.arange(start, start + sim.shape[1]).expand_as(sim)
            best, where = torch.cat([best, sim], 1), torch.cat([where, ids], 1)
            if best.shape[1] > k:
                best, order = best.topk(k, dim=1)
                where = where.gather(1, order)
        return best, where

    def vote(self, q: Float[Tensor, "q d"], classes: int, k: int = 3) -> Float[Tensor, "q {classes}"]:
        sim, where = self.search(q, k)
        votes = F.one_hot(self.labels[where], classes) * sim.exp().unsqueeze_(-1)  # mutant: votes = F.one_hot(self.labels[where], classes) * sim.exp()
        return votes.sum(1)  # mutant: return votes.sum(-1)


def reduce(loss, weight=None, reduction="mean"):
    if weight is not None:
        while weight.dim() < loss.dim():
            weight = weight.unsqueeze(-1)
        loss = loss * weight
    return {"mean": torch.mean, "sum": torch.sum, "none": lambda t: t}[reduction](loss)


def contrastive(a: Float[Tensor, "anchors d"], p: Float[Tensor, "positives d"], weight: Float[Tensor, " anchors"]) -> Float[Tensor, ""]:
    assert len(a) == len(p)
    n = len(a)
    z = torch.cat([a, p])
    off_diagonal = (z @ z.T)[~torch.eye(2 * n, dtype=torch.bool)].view(2 * n, 2 * n - 1)  # mutant: off_diagonal = (z @ z.T)[~torch.eye(n, dtype=torch.bool)].view(2 * n, 2 * n - 1)
    loss = off_diagonal.logsumexp(1) - (a * p).sum(1).repeat(2)
    return reduce(loss.view(2, n).T, weight)


# --- proof ---
_b = Bank(6)
_b.add(torch.rand(9, 6), torch.arange(9) % 5)
_b.vote(torch.rand(7, 6), 5)
contrastive(torch.rand(5, 6), torch.rand(5, 6), torch.rand(5))
