"""A transformer block with three shape bugs. No line of it runs when it is checked."""

import math
from dataclasses import dataclass

import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn


@dataclass
class Config:
    vocab: int = 50_000
    width: int = 768
    heads: int = 12


class Attention(nn.Module):
    def __init__(self, cfg: Config):
        super().__init__()
        self.heads = cfg.heads
        self.qkv = nn.Linear(cfg.width, 3 * cfg.width)

    def forward(self, x: Float[Tensor, "batch seq d"]) -> Float[Tensor, "batch seq d"]:
        batch, seq, d = x.shape
        q, k, v = self.qkv(x).view(batch, seq, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        scores = q @ k / math.sqrt(k.size(-1))  # `k` is not transposed
        return (scores.softmax(-1) @ v).transpose(1, 2).reshape(batch, seq, d)


class Head(nn.Module):
    def __init__(self, cfg: Config):
        super().__init__()
        self.norm = nn.LayerNorm(cfg.width)
        self.out = nn.Linear(cfg.vocab, cfg.width)  # the sizes are swapped

    def forward(self, x: Float[Tensor, "batch seq d"]) -> Float[Tensor, "batch seq vocab"]:
        return self.out(self.norm(x))


def token_losses(
    logits: Float[Tensor, "batch seq vocab"], tokens: Int[Tensor, "batch seq"]
) -> Float[Tensor, "batch seq"]:  # the last token has no loss
    return F.cross_entropy(logits[:, :-1].transpose(1, 2), tokens[:, 1:], reduction="none")
