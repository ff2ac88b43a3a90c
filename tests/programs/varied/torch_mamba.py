"""A selective state-space block with a sequential scan."""
import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from einops import einsum, rearrange, repeat
from jaxtyping import Float
from torch import Tensor, nn


@dataclass
class ModelArgs:
    d_model: int
    d_state: int = 5
    expand: int = 2
    d_conv: int = 4

    def __post_init__(self):
        self.d_inner = self.expand * self.d_model
        self.dt_rank = math.ceil(self.d_model / 4)


class MambaBlock(nn.Module):
    def __init__(self, args: ModelArgs):
        super().__init__()
        self.args = args
        self.in_proj = nn.Linear(args.d_model, args.d_inner * 2)
        self.conv = nn.Conv1d(args.d_inner, args.d_inner, args.d_conv, groups=args.d_inner, padding=args.d_conv - 1)
        self.x_proj = nn.Linear(args.d_inner, args.dt_rank + 2 * args.d_state)  # mutant: self.x_proj = nn.Linear(args.d_inner, args.dt_rank + args.d_state)
        self.dt_proj = nn.Linear(args.dt_rank, args.d_inner)
        self.A_log = nn.Parameter(repeat(torch.arange(1, args.d_state + 1), "n -> d n", d=args.d_inner).log())  # mutant: self.A_log = nn.Parameter(repeat(torch.arange(1, args.d_state), "n -> d n", d=args.d_inner).log())
        self.D = nn.Parameter(torch.ones(args.d_inner))  # mutant: self.D = nn.Parameter(torch.ones(args.d_model))
        self.out_proj = nn.Linear(args.d_inner, args.d_model)

    def forward(self, x: Float[Tensor, "b l d"]) -> Float[Tensor, "b l d"]:
        length = x.shape[1]
        x, gate = self.in_proj(x).chunk(2, dim=-1)
        x = self.conv(rearrange(x, "b l d -> b d l"))[:, :, :length]  # mutant: x = self.conv(rearrange(x, "b l d -> b d l"))
        x = F.silu(x.mT)
        n = self.args.d_state
        dt, B, C = self.x_proj(x).split([self.args.dt_rank, n, n], dim=-1)  # mutant: B, C, dt = self.x_proj(x).split([self.args.dt_rank, n, n], dim=-1)
        y = self.scan(x, F.softplus(self.dt_proj(dt)), -self.A_log.exp(), B, C)
        return self.out_proj((y + x * self.D) * F.silu(gate))

    @staticmethod
    def scan(u, delta, A, B, C):
        b, l, d = u.shape
        dA = torch.exp(einsum(delta, A, "b l d, d n -> b l d n"))
        dBu = (delta * u).unsqueeze(-1) * B.unsqueeze(2)  # mutant: dBu = (delta * u).unsqueeze(-1) * B.unsqueeze(1)
        h, ys = u.new_zeros(b, d, A.shape[1]), []  # mutant: h, ys = u.new_zeros(b, A.shape[1], d), []
        for i in range(l):
            h = dA[:, i] * h + dBu[:, i]
            ys.append(einsum(h, C[:, i], "b d n, b n -> b d"))
        return torch.stack(ys, dim=1)


# --- proof ---
MambaBlock(ModelArgs(6))(torch.randn(3, 7, 6))
