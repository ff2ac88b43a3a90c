"""A Mamba block with the selective scan written as a plain loop over time."""
import torch
import torch.nn as nn
import torch.nn.functional as F
from einops import einsum, rearrange, repeat
from jaxtyping import Float
from torch import Tensor


def selective_scan(
    u: Float[Tensor, "b l d_in"],
    delta: Float[Tensor, "b l d_in"],
    A: Float[Tensor, "d_in n"],
    B: Float[Tensor, "b l n"],
    C: Float[Tensor, "b l n"],
) -> Float[Tensor, "b l d_in"]:
    b, l, d_in = u.shape
    decay = torch.exp(delta.unsqueeze(-1) * A)  # mutant: decay = torch.exp(delta.unsqueeze(-2) * A)
    drive = einsum(delta * u, B, "b l d, b l n -> b l d n")
    h = u.new_zeros(b, d_in, A.size(1))
    ys = []
    for t in range(l):
        h = decay[:, t] * h + drive[:, t]  # mutant: h = decay[t] * h + drive[t]
        ys.append(torch.einsum("bdn,bn->bd", h, C[:, t]))
    return torch.stack(ys, dim=1)  # mutant: return torch.stack(ys)


class MambaBlock(nn.Module):
    def __init__(self, d_model: int, d_state: int, dt_rank: int, d_conv: int = 4, expand: int = 2):
        super().__init__()
        d_inner = expand * d_model
        self.d_state, self.dt_rank = d_state, dt_rank
        self.in_proj = nn.Linear(d_model, d_inner * 2, bias=False)
        self.conv = nn.Conv1d(d_inner, d_inner, d_conv, groups=d_inner, padding=d_conv - 1)
        self.x_proj = nn.Linear(d_inner, dt_rank + 2 * d_state)  # mutant: self.x_proj = nn.Linear(d_inner, dt_rank + d_state)
        self.dt_proj = nn.Linear(dt_rank, d_inner)
        A = repeat(torch.arange(1, d_state + 1).float(), "n -> d n", d=d_inner)
        self.A_log = nn.Parameter(A.log())
        self.D = nn.Parameter(torch.ones(d_inner))  # mutant: self.D = nn.Parameter(torch.ones(d_model))
        self.out_proj = nn.Linear(d_inner, d_model, bias=False)

    def ssm(self, x: Float[Tensor, "b l d_in"]) -> Float[Tensor, "b l d_in"]:
        dt, B, C = self.x_proj(x).split([self.dt_rank, self.d_state, self.d_state], dim=-1)
        delta = F.softplus(self.dt_proj(dt))  # mutant: delta = F.softplus(dt)
        return selective_scan(x, delta, -self.A_log.exp(), B, C) + x * self.D

    def forward(self, tokens: Float[Tensor, "b l d_model"]) -> Float[Tensor, "b l d_model"]:
        length = tokens.shape[1]
        x, z = self.in_proj(tokens).chunk(2, dim=-1)
        x = rearrange(x, "b l d -> b d l")
        x = self.conv(x)[..., :length]  # mutant: x = self.conv(x)
        x = F.silu(rearrange(x, "b d l -> b l d"))
        return self.out_proj(self.ssm(x) * F.silu(z))


# --- proof ---
MambaBlock(d_model=6, d_state=5, dt_rank=3)(torch.randn(2, 9, 6))
