"""NeRF-style volume rendering along camera rays."""
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn


@dataclass
class Rays:
    origins: Float[Tensor, "rays 3"]
    directions: Float[Tensor, "rays 3"]

    def at(self, depths: Float[Tensor, "rays samples"]) -> Float[Tensor, "rays samples 3"]:
        return self.origins[:, None] + depths[..., None] * self.directions[:, None]  # mutant: return self.origins + depths[..., None] * self.directions[:, None]


def fourier_features(points: Float[Tensor, "*bs 3"], octaves: int) -> Float[Tensor, "*bs 3+6*{octaves}"]:
    freqs = 2.0 ** torch.arange(octaves)
    phase = (points[..., None] * freqs).flatten(-2)  # mutant: phase = (points * freqs).flatten(-2)
    return torch.cat([points, phase.sin(), phase.cos()], dim=-1)


class RadianceField(nn.Module):
    def __init__(self, octaves: int = 4, width: int = 32) -> None:
        super().__init__()
        self.octaves = octaves
        self.trunk = nn.Sequential(
            nn.Linear(3 + 6 * octaves, width),  # mutant: nn.Linear(6 * octaves, width),
            nn.ReLU(),
            nn.Linear(width, 4),
        )

    def forward(self, points: Float[Tensor, "*bs 3"]) -> tuple[Float[Tensor, "*bs 3"], Float[Tensor, "*bs"]]:
        raw = self.trunk(fourier_features(points, self.octaves))
        return raw[..., :3].sigmoid(), raw[..., 3].relu()  # mutant: return raw[..., :3].sigmoid(), raw[..., 3:].relu()


def compositing_weights(
    density: Float[Tensor, "rays samples"], edges: Float[Tensor, "rays samples+1"]
) -> Float[Tensor, "rays samples"]:
    alpha = 1 - torch.exp(-density * torch.diff(edges, dim=-1))
    clear = torch.cat([torch.ones_like(alpha[:, :1]), 1 - alpha + 1e-10], dim=-1)
    return alpha * torch.cumprod(clear, dim=-1)[:, :-1]  # mutant: return alpha * torch.cumprod(clear, dim=-1)


def render(
    field: RadianceField, rays: Rays, near: float, far: float, n_samples: int
) -> tuple[Float[Tensor, "rays 3"], Float[Tensor, "rays"]]:
    edges = torch.linspace(near, far, n_samples + 1).expand(rays.origins.shape[0], -1)
    mids = 0.5 * (edges[:, 1:] + edges[:, :-1])
    rgb, density = field(rays.at(mids))
    weights = compositing_weights(density, edges)  # mutant: weights = compositing_weights(density, mids)
    colour = torch.sum(weights[..., None] * rgb, dim=-2)  # mutant: colour = torch.sum(weights[..., None] * rgb, dim=-1)
    colour = colour + (1 - weights.sum(-1, keepdim=True))
    return colour, (weights * mids).sum(-1)


# --- proof ---
render(RadianceField(), Rays(torch.randn(5, 3), torch.randn(5, 3)), 2.0, 6.0, 9)
