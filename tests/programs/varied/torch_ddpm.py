"""Denoising diffusion with a FiLM-conditioned network and classifier-free guidance."""
import math

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

Images = Float[Tensor, "b c h w"]
Steps = Int[Tensor, " b"]


def extract(a, t, x_shape):
    return a.gather(-1, t).reshape(t.shape[0], *((1,) * (len(x_shape) - 1)))  # mutant: return a.gather(-1, t)


def timestep_embedding(t: Steps, dim: int) -> Float[Tensor, "b {dim}"]:
    half = dim // 2
    freqs = torch.exp(-math.log(10000) * torch.arange(half, device=t.device) / half)
    args = t[:, None].float() * freqs[None]  # mutant: args = t.float() * freqs
    return torch.cat([args.cos(), args.sin()], dim=-1)  # mutant: return torch.cat([args.cos(), args.sin()])


class Denoiser(nn.Module):
    def __init__(self, args):
        super().__init__()
        self.t_dim = args.t_dim
        self.label = nn.Embedding(args.n_classes + 1, args.t_dim)  # mutant: self.label = nn.Embedding(args.n_classes + 1, args.width)
        self.film = nn.Sequential(nn.SiLU(), nn.Linear(args.t_dim, args.width * 2))
        self.inp = nn.Conv2d(args.channels, args.width, 3, padding=1)
        self.out = nn.Conv2d(args.width, args.channels, 3, padding=1)  # mutant: self.out = nn.Conv2d(args.width, args.channels, 3)

    def forward(self, x: Images, t: Steps, y: Steps | None = None) -> Images:
        emb = timestep_embedding(t, self.t_dim)
        if y is not None:
            emb = emb + self.label(y)
        scale, shift = self.film(emb)[..., None, None].chunk(2, dim=1)  # mutant: scale, shift = self.film(emb).chunk(2, dim=1)
        return self.out(F.silu(self.inp(x) * (1 + scale) + shift))


class Diffusion(nn.Module):
    def __init__(self, model, timesteps=20):
        super().__init__()
        self.model, self.timesteps = model, timesteps
        betas = torch.linspace(1e-4, 0.02, timesteps)
        for name, value in {"betas": betas, "abar": torch.cumprod(1 - betas, 0)}.items():
            self.register_buffer(name, value)

    def loss(self, x0: Images) -> Float[Tensor, " b"]:
        t = torch.randint(0, self.timesteps, (x0.size(0),))
        noise = torch.randn_like(x0)
        abar = extract(self.abar, t, x0.shape)
        pred = self.model(abar.sqrt() * x0 + (1 - abar).sqrt() * noise, t)
        return F.mse_loss(pred, noise, reduction="none").flatten(1).mean(1)  # mutant: return F.mse_loss(pred, noise, reduction="none").mean(1)

    @torch.no_grad()
    def sample(self, x: Images, y: Steps, guidance: float = 2.0) -> Images:
        for i in reversed(range(self.timesteps)):
            t = torch.full((2 * len(x),), i, dtype=torch.long)  # mutant: t = torch.full((len(x),), i, dtype=torch.long)
            cond, free = self.model(torch.cat([x, x]), t, torch.cat([y, torch.zeros_like(y)])).chunk(2)
            eps = free + guidance * (cond - free)
            x = (x - self.betas[i] / (1 - self.abar[i]).sqrt() * eps) / (1 - self.betas[i]).sqrt()
        return x


# --- proof ---
from argparse import Namespace
d = Diffusion(Denoiser(Namespace(t_dim=12, n_classes=4, width=10, channels=3)), 3)
d.loss(torch.randn(5, 3, 7, 9))
d.sample(torch.randn(5, 3, 7, 9), torch.ones(5).long())
