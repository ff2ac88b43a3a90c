"""Contrastive image-text training with a momentum queue of negatives."""
from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


class Pair(NamedTuple):
    image: Tensor
    text: Tensor


def masked_mean(x, mask):
    weights = mask.unsqueeze(-1).to(x.dtype)
    return (x * weights).sum(1) / weights.sum(1).clamp_min(1)  # mutant: return (x * weights).sum(1) / mask.sum(1).clamp_min(1)


class DualEncoder(nn.Module):
    def __init__(self, vocab: int, text_width: int, embed_dim: int, queue_size: int = 32):
        super().__init__()
        self.towers = nn.ModuleDict(
            {
                "image": nn.Sequential(nn.Conv2d(3, 12, 3), nn.BatchNorm2d(12), nn.AdaptiveAvgPool2d(1), nn.Flatten()),  # mutant: "image": nn.Sequential(nn.Conv2d(3, 12, 3), nn.BatchNorm2d(12), nn.AdaptiveAvgPool2d(1)),
                "text": nn.Embedding(vocab, text_width),
            }
        )
        self.image_proj = nn.Linear(12, embed_dim)
        self.text_proj = nn.Parameter(torch.randn(text_width, embed_dim))  # mutant: self.text_proj = nn.Parameter(torch.randn(embed_dim, text_width))
        self.register_buffer("queue", F.normalize(torch.randn(embed_dim, queue_size), dim=0))

    def forward(self, pixels: Float[Tensor, "n 3 h w"], ids: Int[Tensor, "n l"], mask: Bool[Tensor, "n l"]) -> Pair:
        image = self.image_proj(self.towers["image"](pixels))
        text = masked_mean(self.towers["text"](ids), mask) @ self.text_proj
        return Pair(*(F.normalize(z, dim=-1) for z in (image, text)))

    @torch.no_grad()
    def enqueue(self, keys: Float[Tensor, "n e"]) -> None:
        self.queue = torch.cat([keys.T, self.queue[:, : -len(keys)]], dim=1)  # mutant: self.queue = torch.cat([keys, self.queue[:, : -len(keys)]], dim=1)

    def loss(self, pixels: Float[Tensor, "n 3 h w"], ids: Int[Tensor, "n l"], tau: float = 0.07) -> Float[Tensor, ""]:
        out = self(pixels, ids, ids != 0)
        pos = torch.einsum("nc,nc->n", [out.image, out.text]).unsqueeze(-1)  # mutant: pos = torch.einsum("nc,nc->n", [out.image, out.text])
        logits = torch.cat([pos, out.image @ self.queue], dim=1) / tau
        self.enqueue(out.text)
        return F.cross_entropy(logits, torch.zeros(len(logits), dtype=torch.long))  # mutant: return F.cross_entropy(logits, torch.zeros(len(logits)))


def nt_xent(a: Float[Tensor, "n e"], b: Float[Tensor, "n e"]) -> Float[Tensor, " 2*n"]:
    n = a.shape[0]
    z = torch.cat([a, b])
    sim = F.cosine_similarity(z[:, None], z[None], dim=-1)
    sim = sim.masked_fill(torch.eye(2 * n, dtype=torch.bool), float("-inf"))  # mutant: sim = sim.masked_fill(torch.eye(n, dtype=torch.bool), float("-inf"))
    return F.cross_entropy(sim, torch.arange(2 * n).roll(n), reduction="none")


# --- proof ---
m = DualEncoder(17, 10, 6)
m.loss(torch.randn(5, 3, 9, 8), torch.ones(5, 7).long())
nt_xent(torch.randn(5, 6), torch.randn(5, 6))
