"""Probabilistic forecasting: instance normalisation, a causal TCN, patches and a quantile head."""
from collections import OrderedDict
from typing import Literal, Optional, Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn


class RevIN(nn.Module):
    def forward(self, x, mode: Literal["norm", "denorm"]):
        if mode == "norm":
            self.std, self.mean = torch.std_mean(x, dim=1, keepdim=True)  # mutant: self.std, self.mean = torch.std_mean(x, dim=1)
            return (x - self.mean) / self.std
        return x * self.std.unsqueeze(-1) + self.mean.unsqueeze(-1)  # mutant: return x * self.std + self.mean


def causal_conv(c_in, c_out, kernel, dilation):
    return nn.Sequential(OrderedDict(
        pad=nn.ConstantPad1d(((kernel - 1) * dilation, 0), 0.0),  # mutant: pad=nn.ConstantPad1d((kernel - 1, 0), 0.0),
        conv=nn.utils.parametrizations.weight_norm(nn.Conv1d(c_in, c_out, kernel, dilation=dilation)),
        act=nn.GELU(),
    ))


class Forecaster(nn.Module):
    def __init__(self, lookback: int, horizon: int, width: int = 12, patch: int = 4, levels: int = 3, quantiles: Sequence[float] = (0.1, 0.5, 0.9)):
        super().__init__()
        self.patch, self.horizon = patch, horizon
        self.revin = RevIN()
        self.embed = nn.Linear(patch, width)
        self.tcn = nn.ModuleList(causal_conv(width, width, 3, 2**i) for i in range(levels))
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(width, 2, 16, batch_first=True), 1)
        self.head = nn.Linear(width * (lookback // patch), horizon * len(quantiles))  # mutant: self.head = nn.Linear(width * lookback, horizon * len(quantiles))
        self.register_buffer("q", torch.tensor(quantiles))

    def forward(self, past: Float[Tensor, "B L C"]) -> Float[Tensor, "B H C Q"]:
        B, _, C = past.size()
        x = self.revin(past, "norm").permute(0, 2, 1).unfold(-1, self.patch, self.patch)
        x = self.embed(x).flatten(end_dim=1).transpose(1, 2)  # mutant: x = self.embed(x).flatten(end_dim=1)
        for layer in self.tcn:
            x = x + layer(x)
        x = self.encoder(x.transpose(1, 2))  # mutant: x = self.encoder(x)
        y = self.head(x.flatten(1)).view(B, C, self.horizon, -1)
        return self.revin(y.transpose(1, 2), "denorm")

    def pinball(self, past: Float[Tensor, "B L C"], future: Float[Tensor, "B H C"], weight: Optional[Float[Tensor, " H"]] = None) -> Float[Tensor, ""]:
        err = future[..., None] - self(past)
        loss = torch.maximum(self.q * err, (self.q - 1) * err).mean(-1)
        if weight is not None:
            loss = loss * weight[:, None]  # mutant: loss = loss * weight
        return loss.mean()


# --- proof ---
Forecaster(20, 7).pinball(torch.randn(2, 20, 6), torch.randn(2, 7, 6), torch.ones(7))
