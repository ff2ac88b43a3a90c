"""Single-scale deformable attention: each query reads a few learned points of a feature map."""
from typing import Optional

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional as F


def reference_grid(height: int, width: int) -> Float[Tensor, "{height}*{width} 2"]:
    ys = (torch.arange(height) + 0.5) / height
    xs = (torch.arange(width) + 0.5) / width
    gy, gx = torch.meshgrid(ys, xs, indexing="ij")
    return torch.stack((gx, gy), -1).flatten(0, 1)  # mutant: return torch.stack((gx, gy), -1).flatten(1)


def sample_points(
    value: Float[Tensor, "N heads Dh H W"],
    locations: Float[Tensor, "N Q heads P 2"],
    weights: Float[Tensor, "N Q heads P"],
) -> Float[Tensor, "N Q heads*Dh"]:
    N, M, Dh, H, W = value.shape
    _, Q, _, P, _ = locations.shape
    grid = (2 * locations - 1).transpose(1, 2).flatten(0, 1)  # mutant: grid = (2 * locations - 1).flatten(0, 1)
    taps = F.grid_sample(value.reshape(N * M, Dh, H, W), grid, align_corners=False)
    w = weights.transpose(1, 2).reshape(N * M, 1, Q, P)  # mutant: w = weights.transpose(1, 2).reshape(N * M, Q, P)
    out = (taps * w).sum(-1).view(N, M * Dh, Q)
    return out.transpose(1, 2).contiguous()  # mutant: return out.contiguous()


class DeformableAttention(nn.Module):
    def __init__(self, channels: int, n_heads: int, n_points: int):
        super().__init__()
        self.n_heads = n_heads
        self.n_points = n_points
        self.offsets = nn.Linear(channels, n_heads * n_points * 2)  # mutant: self.offsets = nn.Linear(channels, n_heads * n_points)
        self.scores = nn.Linear(channels, n_heads * n_points)
        self.to_value = nn.Conv2d(channels, channels, kernel_size=1)
        self.proj = nn.Linear(channels, channels)

    def forward(
        self,
        query: Float[Tensor, "N Q C"],
        anchors: Float[Tensor, "Q 2"],
        fmap: Float[Tensor, "N C H W"],
        padding: Optional[Bool[Tensor, "N H W"]] = None,
    ) -> Float[Tensor, "N Q C"]:
        N, Q, C = query.shape
        H, W = fmap.shape[-2:]
        value = self.to_value(fmap)
        if padding is not None:
            value = value.masked_fill(padding[:, None], 0.0)  # mutant: value = value.masked_fill(padding[..., None], 0.0)
        value = value.view(N, self.n_heads, C // self.n_heads, H, W)
        shift = self.offsets(query).view(N, Q, self.n_heads, self.n_points, 2) / query.new_tensor([W, H])
        weights = self.scores(query).view(N, Q, self.n_heads, self.n_points).softmax(-1)
        locations = anchors[None, :, None, None, :] + shift  # mutant: locations = anchors[None, :, None, :] + shift
        return self.proj(sample_points(value, locations, weights))


# --- proof ---
layer = DeformableAttention(24, 4, 5)
layer(torch.randn(3, 14, 24), reference_grid(2, 7), torch.randn(3, 24, 9, 11), torch.rand(3, 9, 11) > 0.8)
