"""Shifted-window attention with a relative position bias, and patch merging."""
from typing import Optional

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn


def window_partition(x, ws):
    B, H, W, C = x.shape
    x = x.view(B, H // ws, ws, W // ws, ws, C)
    return x.permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, ws * ws, C)  # mutant: return x.permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, ws, ws, C)


class WindowAttention(nn.Module):
    def __init__(self, dim: int, ws: int, heads: int):
        super().__init__()
        self.heads, self.ws = heads, ws
        self.table = nn.Parameter(torch.zeros((2 * ws - 1) ** 2, heads))
        coords = torch.stack(torch.meshgrid(torch.arange(ws), torch.arange(ws), indexing="ij")).flatten(1)
        rel = coords[:, :, None] - coords[:, None, :] + ws - 1
        self.register_buffer("index", rel[0] * (2 * ws - 1) + rel[1])
        self.qkv = nn.Linear(dim, 3 * dim)

    def forward(self, x: Float[Tensor, "bw n c"], mask: Optional[Float[Tensor, "nw n n"]] = None) -> Float[Tensor, "bw n c"]:
        q, k, v = rearrange(self.qkv(x), "b n (three h d) -> three b h n d", three=3, h=self.heads)
        attn = q @ k.transpose(-2, -1) * q.size(-1) ** -0.5
        attn = attn + self.table[self.index].permute(2, 0, 1)  # mutant: attn = attn + self.table[self.index]
        if mask is not None:
            attn = attn.unflatten(0, (-1, mask.size(0))) + mask[None, :, None]  # mutant: attn = attn.unflatten(0, (-1, mask.size(0))) + mask[None]
            attn = attn.flatten(0, 1)
        return rearrange(attn.softmax(-1) @ v, "b h n d -> b n (h d)")


class SwinBlock(nn.Module):
    def __init__(self, dim: int, ws: int, heads: int, shift: int = 0):
        super().__init__()
        self.ws, self.shift = ws, shift
        self.norm = nn.LayerNorm(dim)
        self.attn = WindowAttention(dim, ws, heads)  # mutant: self.attn = WindowAttention(dim, heads, ws)

    def forward(self, x: Float[Tensor, "b h w c"], mask: Optional[Tensor] = None) -> Float[Tensor, "b h w c"]:
        _, H, W, _ = x.shape
        y = self.norm(x)
        if self.shift > 0:
            y = torch.roll(y, (-self.shift, -self.shift), dims=(1, 2))
        y = self.attn(window_partition(y, self.ws), mask)
        y = rearrange(y, "(b i j) (p q) c -> b (i p) (j q) c", i=H // self.ws, j=W // self.ws, p=self.ws)  # mutant: y = rearrange(y, "(b i j) (p q) c -> b (i p) (j q) c", i=W // self.ws, j=H // self.ws, p=self.ws)
        return x + torch.roll(y, (self.shift, self.shift), dims=(1, 2))


class PatchMerging(nn.Module):
    def __init__(self, dim: int):
        super().__init__()
        self.reduction = nn.Linear(4 * dim, 2 * dim, bias=False)  # mutant: self.reduction = nn.Linear(2 * dim, 2 * dim, bias=False)

    def forward(self, x: Float[Tensor, "b h w c"]) -> Float[Tensor, "b h//2 w//2 2*c"]:
        parts = [x[:, i::2, j::2] for i in (0, 1) for j in (0, 1)]  # mutant: parts = [x[..., i::2, j::2] for i in (0, 1) for j in (0, 1)]
        return self.reduction(torch.cat(parts, -1))


# --- proof ---
im = torch.randn(5, 8, 12, 18)
PatchMerging(18)(SwinBlock(18, 4, 3, 2)(im, torch.zeros(6, 16, 16)))
