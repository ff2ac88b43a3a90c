"""Rays, positional encoding and volume rendering for a tiny NeRF."""
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn


def get_rays(H: int, W: int, focal: float, c2w: Float[Tensor, "4 4"]) -> tuple[Float[Tensor, "{H} {W} 3"], Float[Tensor, "{H} {W} 3"]]:
    i, j = torch.meshgrid(torch.arange(W).float(), torch.arange(H).float(), indexing="xy")  # mutant: i, j = torch.meshgrid(torch.arange(W).float(), torch.arange(H).float(), indexing="ij")
    dirs = torch.stack([(i - W / 2) / focal, -(j - H / 2) / focal, -torch.ones_like(i)], -1)
    rays_d = dirs @ c2w[:3, :3].T
    return c2w[:3, -1].expand(rays_d.shape), rays_d  # mutant: return c2w[:, -1].expand(rays_d.shape), rays_d


def encode(x, n_freqs):
    out = [x]
    for k in range(n_freqs):
        for fn in (torch.sin, torch.cos):
            out.append(fn(2.0**k * x))
    return torch.cat(out, dim=-1)


class NeRF(nn.Module):
    def __init__(self, width=32, depth=4, n_freqs=4, skips=(2,)):
        super().__init__()
        self.n_freqs, self.skips = n_freqs, skips
        d_in = 3 + 3 * 2 * n_freqs  # mutant: d_in = 3 * 2 * n_freqs
        self.layers = nn.ModuleList([nn.Linear(d_in, width)])
        for i in range(1, depth):
            self.layers.append(nn.Linear(width + d_in if i in skips else width, width))  # mutant: self.layers.append(nn.Linear(width, width))
        self.head = nn.Linear(width, 4)

    def forward(self, pts: Float[Tensor, "*batch 3"]) -> Float[Tensor, "*batch 4"]:
        h = enc = encode(pts, self.n_freqs)
        for i, layer in enumerate(self.layers):
            if i in self.skips:
                h = torch.cat([h, enc], -1)
            h = F.relu(layer(h))
        return self.head(h)


def render(
    field: NeRF, origins: Float[Tensor, "rays 3"], dirs: Float[Tensor, "rays 3"], n_samples: int, white_bg: bool = False
) -> dict[str, Tensor]:
    z = torch.linspace(2.0, 6.0, n_samples).expand(len(origins), n_samples)
    pts = origins[:, None] + dirs[:, None] * z[..., None]  # mutant: pts = origins + dirs[:, None] * z[..., None]
    raw = torch.cat([field(chunk) for chunk in pts.split(16)])
    delta = F.pad(z[:, 1:] - z[:, :-1], (0, 1), value=1e10)  # mutant: delta = z[:, 1:] - z[:, :-1]
    alpha = 1 - torch.exp(-F.relu(raw[..., 3]) * delta)
    weights = alpha * torch.cumprod(torch.cat([torch.ones_like(alpha[:, :1]), 1 - alpha], -1), -1)[:, :-1]
    rgb = (weights[..., None] * raw[..., :3].sigmoid()).sum(-2)  # mutant: rgb = (weights[..., None] * raw[..., :3].sigmoid()).sum(-1)
    if white_bg:
        rgb = rgb + 1 - weights.sum(-1, keepdim=True)  # mutant: rgb = rgb + 1 - weights.sum(-1)
    return {"rgb": rgb, "depth": (weights * z).sum(-1)}


def photometric(field: NeRF, image: Float[Tensor, "h w 3"], pose: Float[Tensor, "4 4"]) -> Float[Tensor, ""]:
    o, d = get_rays(*image.shape[:2], 10.0, pose)
    out = render(field, o.reshape(-1, 3), d.reshape(-1, 3), 8, white_bg=True)
    return F.mse_loss(out["rgb"].view_as(image), image)


# --- proof ---
photometric(NeRF(), torch.rand(5, 7, 3), torch.eye(4))
