"""A top-k sparse autoencoder for residual-stream activations."""
from dataclasses import dataclass

import einops
import torch as t
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


@dataclass(frozen=True)
class SAEConfig:
    d_in: int
    d_sae: int
    k: int


class SAE(nn.Module):
    W_enc: Float[Tensor, "d_in d_sae"]
    W_dec: Float[Tensor, "d_sae d_in"]

    def __init__(self, cfg: SAEConfig):
        super().__init__()
        self.cfg = cfg
        self.W_dec = nn.Parameter(nn.init.kaiming_uniform_(t.empty(cfg.d_sae, cfg.d_in)))
        self.W_enc = nn.Parameter(self.W_dec.data.T.clone())  # mutant: self.W_enc = nn.Parameter(self.W_dec.data.clone())
        self.b_enc = nn.Parameter(t.zeros(cfg.d_sae))
        self.b_dec = nn.Parameter(t.zeros(cfg.d_in))

    def encode(self, resid: Float[Tensor, "... d_in"]) -> Float[Tensor, "... d_sae"]:
        pre = (resid - self.b_dec) @ self.W_enc + self.b_enc  # mutant: pre = (resid - self.b_enc) @ self.W_enc + self.b_dec
        top = pre.topk(self.cfg.k, dim=-1)
        return t.zeros_like(pre).scatter(-1, top.indices, top.values.relu())  # mutant: return t.zeros_like(pre).scatter(-1, top.values.relu(), top.indices)

    def decode(self, acts: Float[Tensor, "... d_sae"]) -> Float[Tensor, "... d_in"]:
        return einops.einsum(acts, self.W_dec, "... d_sae, d_sae d_in -> ... d_in") + self.b_dec

    def forward(self, resid: Float[Tensor, "batch d_in"]) -> dict[str, Tensor]:
        acts = self.encode(resid)
        error = self.decode(acts) - resid  # mutant: error = self.decode(acts) - acts
        return {"mse": error.pow(2).sum(-1).mean(), "acts": acts}

    @t.no_grad()
    def project_decoder_grad(self) -> None:
        unit = self.W_dec / self.W_dec.norm(dim=1, keepdim=True)
        along = (self.W_dec.grad * unit).sum(1, keepdim=True)  # mutant: along = (self.W_dec.grad * unit).sum(1)
        self.W_dec.grad -= along * unit


def dead_latents(acts: Float[Tensor, "batch pos d_sae"], floor: float = 1e-4) -> Bool[Tensor, "d_sae"]:
    frequency = einops.reduce((acts > 0).float(), "batch pos d_sae -> d_sae", "mean")  # mutant: frequency = (acts > 0).float().mean(0)
    return frequency < floor


def promoted_tokens(
    W_dec: Float[Tensor, "d_sae d_in"], W_U: Float[Tensor, "d_in d_vocab"], n: int
) -> Int[Tensor, "d_sae {n}"]:
    effects = W_dec @ W_U
    return effects.argsort(dim=-1, descending=True)[:, :n]  # mutant: return effects.argsort(dim=-1, descending=True)[:n]


# --- proof ---
sae = SAE(SAEConfig(d_in=6, d_sae=20, k=3))
sae(t.randn(5, 6))["mse"].backward()
sae.project_decoder_grad()
dead_latents(sae.encode(t.randn(2, 7, 6)))
promoted_tokens(sae.W_dec, t.randn(6, 11), 4)
