"""A vision transformer in the timm style."""
import torch
import torch.nn as nn
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor


def to_2tuple(v):
    return v if isinstance(v, tuple) else (v, v)


class PatchEmbed(nn.Module):
    def __init__(self, img_size, patch_size, in_chans, embed_dim):
        super().__init__()
        img_size = to_2tuple(img_size)
        self.grid = (img_size[0] // patch_size, img_size[1] // patch_size)
        self.num_patches = self.grid[0] * self.grid[1]
        self.proj = nn.Conv2d(in_chans, embed_dim, patch_size, stride=patch_size)

    def forward(self, x: Float[Tensor, "B C H W"]) -> Float[Tensor, "B N D"]:
        return self.proj(x).flatten(2).transpose(1, 2)  # mutant: return self.proj(x).flatten(2)


class Block(nn.Module):
    def __init__(self, dim, num_heads, mlp_ratio=4.0, init_values=None):
        super().__init__()
        self.num_heads = num_heads
        self.norm1, self.norm2 = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.qkv = nn.Linear(dim, dim * 3)  # mutant: self.qkv = nn.Linear(dim, dim * 2)
        hidden = int(dim * mlp_ratio)
        self.mlp = nn.Sequential(nn.Linear(dim, hidden), nn.GELU(), nn.Linear(hidden, dim))
        self.gamma = nn.Parameter(init_values * torch.ones(dim)) if init_values else 1.0  # mutant: self.gamma = nn.Parameter(init_values * torch.ones(hidden)) if init_values else 1.0

    def forward(self, x: Float[Tensor, "B N D"]) -> Float[Tensor, "B N D"]:
        B, N, D = x.shape
        qkv = self.qkv(self.norm1(x)).reshape(B, N, 3, self.num_heads, D // self.num_heads)
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind(0)  # mutant: q, k, v = qkv.permute(0, 2, 3, 1, 4).unbind(0)
        x = x + F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(B, N, D)
        return x + self.gamma * self.mlp(self.norm2(x))


class ViT(nn.Module):
    def __init__(self, img_size=16, patch_size=4, dim=24, depth=2, num_classes=10, pool="token", **block_kw):
        super().__init__()
        self.pool = pool
        self.patch_embed = PatchEmbed(img_size, patch_size, 3, dim)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, dim))
        self.pos_embed = nn.Parameter(torch.zeros(1, self.patch_embed.num_patches + 1, dim))  # mutant: self.pos_embed = nn.Parameter(torch.zeros(1, self.patch_embed.num_patches, dim))
        self.blocks = nn.Sequential(*[Block(dim, 4, **block_kw) for _ in range(depth)])
        self.head = nn.Linear(dim, num_classes) if num_classes > 0 else nn.Identity()

    def forward(self, img: Float[Tensor, "B 3 H W"]) -> Float[Tensor, "B K"]:
        x = self.patch_embed(img)
        x = torch.cat((self.cls_token.expand(x.shape[0], -1, -1), x), dim=1)  # mutant: x = torch.cat((self.cls_token, x), dim=1)
        x = self.blocks(x + self.pos_embed)
        if self.pool == "avg":
            x = x[:, 1:].mean(dim=1)  # mutant: x = x[:, 1:].mean(dim=-1)
        else:
            x = x[:, 0]  # mutant: x = x[0]
        return self.head(x)


# --- proof ---
ViT(init_values=0.1)(torch.randn(5, 3, 16, 16))
ViT((8, 12), pool="avg")(torch.randn(5, 3, 8, 12))
