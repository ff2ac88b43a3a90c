"""Survival models: subclasses replace the head and the loss of a shared trunk."""
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


class Survival(nn.Module):
    outputs = 1

    def __init__(self, features: int, widths: tuple[int, ...] = (16, 8)):
        super().__init__()
        self.trunk = nn.Sequential()
        for width in widths:
            self.trunk.append(nn.Linear(features, width))  # mutant: self.trunk.append(nn.Linear(width, features))
            self.trunk.append(nn.ReLU())
            features = width
        self.head = nn.Linear(features, self.outputs)

    def forward(self, x):
        return self.head(self.trunk(x)).squeeze(-1)  # mutant: return self.head(self.trunk(x)).squeeze(0)

    def risk(self, x: Float[Tensor, "n f"]) -> Float[Tensor, " n"]:
        return self.to_risk(self(x))

    def to_risk(self, out):
        return out


class Weibull(Survival):
    outputs = 2  # mutant: outputs = 3

    def to_risk(self, out):
        log_scale, log_shape = out.unbind(-1)  # mutant: log_scale, log_shape = out.chunk(2, -1)
        return -log_scale - torch.lgamma(1 + (-log_shape).exp())


class Discrete(Survival):
    def __init__(self, features: int, bins: int):
        super().__init__(features)
        self.head = nn.Linear(self.head.in_features, bins)  # mutant: self.head = nn.Linear(features, bins)

    def to_risk(self, out):
        return F.logsigmoid(-out).cumsum(1).exp().sum(1).neg()  # mutant: return F.logsigmoid(-out).cumsum(1).exp().sum(0).neg()

    def loss(self, x: Float[Tensor, "n f"], when: Int[Tensor, " n"], event: Bool[Tensor, " n"]) -> Float[Tensor, " n"]:
        logits = self(x)
        target = torch.zeros_like(logits).scatter_(1, when[:, None], event[:, None].float())  # mutant: target = torch.zeros_like(logits).scatter_(1, when, event.float())
        terms = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
        terms *= torch.arange(logits.size(1)) <= when[:, None]  # mutant: terms *= torch.arange(logits.size(1)) <= when
        return terms.sum(1)


def cox(model: Survival, x: Float[Tensor, "n f"], time: Float[Tensor, " n"], event: Bool[Tensor, " n"]) -> Float[Tensor, ""]:
    risk = model.risk(x)
    at_risk = time[event, None] <= time
    return (risk.expand_as(at_risk).masked_fill(~at_risk, -1e9).logsumexp(1) - risk[event]).mean()


# --- proof ---
_x, _e = torch.rand(5, 4), torch.tensor([1, 0, 1, 1, 0]).bool()
for _m in (Survival(4), Weibull(4), Discrete(4, 7)):
    cox(_m, _x, torch.rand(5), _e)
_m.loss(_x, torch.arange(5), _e)
