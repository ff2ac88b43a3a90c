"""Group-wise 4-bit weight quantisation with calibration statistics gathered in place."""
import torch
import torch.nn.functional as F
from jaxtyping import Float, UInt8
from torch import Tensor, nn


class Observer:
    def __init__(self):
        self.peak = torch.zeros(1)
        self.hessian = 0
        self.count = 0

    def add(self, x: Float[Tensor, "*batch d"]) -> None:
        if x.dim() > 2:
            x = x.reshape(-1, x.shape[-1])
        if self.count == 0:
            self.peak.resize_(x.shape[-1]).zero_()
        self.peak.copy_(torch.maximum(self.peak, x.abs().amax(0)))  # mutant: self.peak.copy_(torch.maximum(self.peak, x.abs().amax(1)))
        self.hessian += x.t() @ x
        self.count += len(x)


def quantise(w: Float[Tensor, "out inp"], group: int = -1) -> tuple[UInt8[Tensor, "out inp//2"], Float[Tensor, "groups 1"]]:
    shape = w.shape
    if group > 0:
        w = w.reshape(-1, group)
    scale = w.abs().amax(dim=1, keepdim=True) / 7  # mutant: scale = w.abs().amax(dim=1) / 7
    q = (w / scale).round_().add_(8).to(torch.uint8)  # mutant: q = (w / scale).round_().add_(8)
    if group > 0:
        q = q.reshape(shape)
    return q[:, ::2] | (q[:, 1::2] << 4), scale


class QuantLinear(nn.Module):
    def __init__(self, layer: nn.Linear, group: int, transposed: bool = False):
        super().__init__()
        self.in_features, self.out_features = layer.in_features, layer.out_features
        self.packed, self.scale = quantise(layer.weight.data, group)
        self.transposed = transposed
        self.bias = layer.bias

    def weight(self):
        q = torch.empty(self.out_features, self.in_features)  # mutant: q = torch.empty(self.in_features, self.out_features)
        q[:, ::2] = self.packed & 15
        q[:, 1::2] = self.packed >> 4
        q = q.view(len(self.scale), -1).sub_(8).mul_(self.scale).view_as(q)  # mutant: q = q.sub_(8).mul_(self.scale)
        if self.transposed:
            q.t_()
        return q

    def forward(self, x: Float[Tensor, "b inp"]) -> Float[Tensor, "b out"]:
        if self.transposed:
            return torch.addmm(self.bias, x, self.weight())  # mutant: return torch.addmm(self.bias, x, self.weight().T)
        return F.linear(x, self.weight(), self.bias)  # mutant: return x @ self.weight() + self.bias


def row_error(layer: nn.Linear, x: Float[Tensor, "b t inp"]) -> Float[Tensor, " out"]:
    observer = Observer()
    observer.add(x)
    delta = QuantLinear(layer, 4).weight() - layer.weight
    return ((delta @ observer.hessian) * delta).sum(1)  # mutant: return ((observer.hessian @ delta) * delta).sum(1)


# --- proof ---
_l = nn.Linear(12, 5)
row_error(_l, torch.rand(2, 7, 12))
QuantLinear(_l, 4)(torch.rand(3, 12))
QuantLinear(_l, -1, True)(torch.rand(3, 12))
