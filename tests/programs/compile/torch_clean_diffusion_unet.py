"""A U-Net with a noise schedule."""

import logging
import math
from typing import Optional, Union
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

logger = logging.getLogger(__name__)


def exists(x):
    return x is not None


def default(value, d):
    if exists(value):
        return value
    return d() if callable(d) else d


def pair(x):
    return x if isinstance(x, tuple) else (x, x)


def divisible_by(x, n):
    return (x % n) == 0


def round_up(x, multiple):
    return int(math.ceil(x / multiple)) * multiple


def log_snr(x):
    return math.log(x / (1 - x))


def at_least_one(x):
    return x if x > 1 else 1


def extract(a, t, shape):
    b, *_ = t.shape
    return a.gather(-1, t).reshape(b, *((1,) * (len(shape) - 1)))


def embed(t, dim, max_period=10000):
    half = dim // 2
    freqs = torch.exp(-math.log(max_period) * torch.arange(half, dtype=torch.float32) / half)
    args = t[:, None].float() * freqs[None]
    out = torch.cat([args.cos(), args.sin()], -1)
    if dim % 2:
        out = F.pad(out, (0, 1))
    return out


def drop_path(x, p: float = 0.0, training: bool = False):
    if p == 0.0 or not training:
        return x
    return x * x.new_empty((x.shape[0],) + (1,) * (x.ndim - 1)).bernoulli_(1 - p) / (1 - p)


class Res(nn.Module):
    def __init__(self, a, b, t):
        super().__init__()
        self.conv, self.time = nn.Conv2d(a, b, 3, padding=1), nn.Linear(t, 2 * b)
        self.skip = nn.Conv2d(a, b, 1) if a != b else nn.Identity()

    def forward(self, x, emb=None):
        h = self.conv(x)
        if exists(emb):
            e = self.time(emb)
            while len(e.shape) < len(h.shape):
                e = e[..., None]
            scale, shift = e.chunk(2, dim=1)
            h = h * (1 + scale) + shift
        return drop_path(F.silu(h), 0.1, self.training) + self.skip(x)


class Timed(nn.Sequential):
    def forward(self, x, emb):
        for layer in self:
            x = layer(x, emb) if isinstance(layer, Res) else layer(x)
        return x


class UNet(nn.Module):
    def __init__(self, dim=4, mults=(1, 2), checkpointing=True):
        super().__init__()
        self.dim, self.checkpointing = dim, checkpointing
        self.first = nn.Conv2d(3, dim, 1)
        self.labels = nn.Embedding(11, dim)
        self.downs = nn.ModuleList([Timed(Res(dim, dim, dim), nn.AvgPool2d(2)) for _ in mults])
        self.ups = nn.ModuleList([Timed(nn.Upsample(scale_factor=2), Res(2 * dim, dim, dim)) for _ in mults])
        self.last = nn.Conv2d(dim, 3, 1)

    @property
    def device(self):
        return next(self.parameters()).device

    def forward(
        self,
        x: Tensor,
        timestep: Union[Tensor, float, int],
        y: Optional[Tensor] = None,
        guidance: float = 1.0,
        cache=None,
    ):
        assert all([divisible_by(d, 4) for d in x.shape[-2:]]), f"bad size {x.shape}"
        if any(s % 4 != 0 for s in x.shape[-2:]):
            logger.info("the size is odd, so the output is resized")
        if not torch.is_tensor(timestep):
            timestep = torch.tensor([timestep], device=self.device)
        elif len(timestep.shape) == 0:
            timestep = timestep[None]
        emb = embed(timestep.expand(x.shape[0]), round_up(self.dim, 2)) * at_least_one(guidance) * log_snr(0.7)
        if cache is not None:
            print("`cache` is deprecated")
        if y is not None:
            drop = torch.rand(y.shape[0]) < 0.1
            emb = emb + self.labels(torch.where(drop, 10, y))
        h, hs = self.first(x), []
        for down in self.downs:
            h = checkpoint(down, h, emb, use_reentrant=False) if self.checkpointing and self.training else down(h, emb)
            hs.append(h)
        for up in self.ups:
            h = up(torch.cat([h, hs.pop()], 1), emb)
        side = int(np.sqrt(h.shape[2] * h.shape[3]))
        return self.last(h) / np.prod(pair(side))


class Diffusion(nn.Module):
    def __init__(self, model, steps=10):
        super().__init__()
        self.model, self.steps = model, steps
        self.register_buffer("alphas", torch.cumprod(1 - torch.linspace(1e-4, 0.02, steps), 0))

    def forward(self, x, y=None, noise=None):
        t = torch.randint(0, self.steps, (x.shape[0],), device=x.device).long()
        noise = default(noise, lambda: torch.randn_like(x))
        a = extract(self.alphas, t, x.shape)
        loss = F.mse_loss(self.model(a.sqrt() * x + (1 - a).sqrt() * noise, t, y), noise, reduction="none")
        return (loss.mean((1, 2, 3)) * self.alphas[t]).mean()

    @torch.no_grad()
    def step(self, x, t: int):
        noise = torch.randn_like(x) if t > 0 else 0.0
        return x - self.model(x, t) * self.alphas[t] + noise


def main():
    diffusion = Diffusion(UNet())
    fast = torch.compile(diffusion, backend="eager", fullgraph=True)
    for _ in range(3):
        fast(torch.randn(2, 3, 8, 8), torch.tensor([1, 2])).backward()
    step = torch.compile(diffusion.step, backend="eager", fullgraph=True)
    x = torch.randn(2, 3, 8, 8)
    for t in reversed(range(10)):
        x = step(x, t)


def load(model: UNet):
    return torch.compile(model, backend="eager", fullgraph=True)


if __name__ == "__main__":
    main()


# --- proof ---
from torch._dynamo.utils import counters

assert counters["stats"]["unique_graphs"] and not counters["graph_break"]
