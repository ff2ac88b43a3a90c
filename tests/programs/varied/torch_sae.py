"""Sparse autoencoders on residual activations: a base class, and a top-k variant."""
from abc import ABC, abstractmethod
from typing import TypedDict

import einops
import torch as t
from jaxtyping import Bool, Float
from torch import Tensor, nn


class SAEConfig(TypedDict):
    d_in: int
    d_sae: int
    k: int


class BaseSAE(nn.Module, ABC):
    W_enc: Float[Tensor, "d_in d_sae"]
    W_dec: Float[Tensor, "d_sae d_in"]

    def __init__(self, cfg: SAEConfig):
        super().__init__()
        self.cfg = cfg
        self.W_enc = nn.Parameter(nn.init.kaiming_uniform_(t.empty(cfg["d_in"], cfg["d_sae"])))
        self.W_dec = nn.Parameter(self.W_enc.data.T.clone())  # mutant: self.W_dec = nn.Parameter(self.W_enc.data.clone())
        self.b_enc = nn.Parameter(t.zeros(cfg["d_sae"]))  # mutant: self.b_enc = nn.Parameter(t.zeros(cfg["d_in"]))
        self.b_dec = nn.Parameter(t.zeros(cfg["d_in"]))

    @abstractmethod
    def activate(self, pre): ...

    def forward(self, x: Float[Tensor, "... d_in"]) -> tuple[Float[Tensor, "... d_in"], Float[Tensor, "... d_sae"]]:
        acts = self.activate((x - self.b_dec) @ self.W_enc + self.b_enc)
        return acts @ self.W_dec + self.b_dec, acts

    @t.no_grad()
    def normalise(self) -> None:
        self.W_dec.div_(self.W_dec.norm(dim=1, keepdim=True))  # mutant: self.W_dec.div_(self.W_dec.norm(dim=1))

    @t.no_grad()
    def resample(self, dead: Bool[Tensor, " d_sae"]) -> None:
        fresh = t.randn(int(dead.sum()), self.cfg["d_in"])
        self.W_dec[dead] = fresh
        self.W_enc[:, dead] = fresh.T  # mutant: self.W_enc[:, dead] = fresh


class TopKSAE(BaseSAE):
    def activate(self, pre):
        top = pre.topk(self.cfg["k"], dim=-1)
        return t.zeros_like(pre).scatter(-1, top.indices, top.values.relu())  # mutant: return top.values.relu()


def metrics(sae: TopKSAE, resid: Float[Tensor, "batch pos d_in"]) -> tuple[Float[Tensor, "batch pos"], Bool[Tensor, " d_sae"]]:
    recon, acts = sae(resid)  # mutant: acts, recon = sae(resid)
    l2 = einops.reduce((recon - resid) ** 2, "batch pos d -> batch pos", "sum")
    l1 = acts @ sae.W_dec.norm(dim=1)  # mutant: l1 = acts @ sae.W_dec.norm(dim=0)
    return l2 + 1e-3 * l1, (acts > 0).flatten(0, 1).sum(0) == 0


# --- proof ---
s = TopKSAE({"d_in": 7, "d_sae": 19, "k": 2})
metrics(s, t.randn(3, 5, 7))
s.normalise()
s.resample(t.arange(19) < 4)
