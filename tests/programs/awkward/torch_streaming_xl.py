"""Segment-level recurrence: the module keeps a bounded memory of earlier segments."""
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn


@dataclass
class Config:
    d_vocab: int
    d_vocab_out: int  # the same as d_vocab
    d_model: int
    n_heads: int
    d_head: int  # d_model // n_heads
    mem_len: int


class MemoryAttention(nn.Module):
    def __init__(self, cfg: Config):
        super().__init__()
        self.cfg = cfg
        self.q = nn.Linear(cfg.d_model, cfg.d_model)
        self.kv = nn.Linear(cfg.d_model, 2 * cfg.d_model)  # mutant: self.kv = nn.Linear(cfg.d_model, cfg.d_model)
        self.register_buffer("memory", torch.empty(0), persistent=False)

    def forward(self, x: Float[Tensor, "b t d"]) -> Float[Tensor, "b t d"]:
        b, t, _ = x.shape
        context = torch.cat([self.memory, x], dim=1)  # mutant: context = torch.cat([self.memory, x], dim=2)
        s = context.size(1)
        q = self.q(x).view(b, t, self.cfg.n_heads, self.cfg.d_head).transpose(1, 2)
        k, v = self.kv(context).view(b, s, 2, self.cfg.n_heads, self.cfg.d_head).permute(2, 0, 3, 1, 4)  # mutant: k, v = self.kv(context).view(b, t, 2, self.cfg.n_heads, self.cfg.d_head).permute(2, 0, 3, 1, 4)
        mask = torch.ones(t, s, dtype=torch.bool).tril(s - t) if t > 1 else None  # mutant: mask = torch.ones(t, t, dtype=torch.bool).tril() if t > 1 else None
        out = F.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        self.memory = context[:, -self.cfg.mem_len :].detach()
        return x + out.transpose(1, 2).flatten(2)  # mutant: return x + out.flatten(2)


class XL(nn.Module):
    def __init__(self, cfg: Config):
        super().__init__()
        self.embed = nn.Embedding(cfg.d_vocab, cfg.d_model)
        self.attn = MemoryAttention(cfg)
        self.unembed = nn.Linear(cfg.d_model, cfg.d_vocab_out, bias=False)
        self.unembed.weight = self.embed.weight  # mutant: self.unembed.weight = nn.Parameter(self.embed.weight.T)

    def forward(self, ids: Int[Tensor, "b t"], segment: int) -> Float[Tensor, "b t vocab"]:
        out = None
        for piece in ids.split(segment, dim=1):
            h = self.attn(self.embed(piece))
            out = h if out is None else torch.cat([out, h], dim=1)  # mutant: out = h if out is None else torch.cat([out, h])
        return self.unembed(out)

    def expected_embedding(self, ids: Int[Tensor, "b t"]) -> Float[Tensor, "b t d"]:
        return self(ids, 4).softmax(-1) @ self.embed.weight  # mutant: return self(ids, 4).softmax(-1) @ self.embed.weight.T


# --- proof ---
XL(Config(13, 13, 10, 2, 5, 6)).expected_embedding(torch.ones(3, 9).long())
