"""Few-shot learning with a functional network over a dictionary of fast weights."""
from collections import OrderedDict

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn


class Learner(nn.Module):
    def __init__(self, channels: int, width: int, ways: int, depth: int = 2, cosine: bool = False):
        super().__init__()
        self.depth, self.ways, self.cosine = depth, ways, cosine
        self.params = nn.ParameterDict()
        for i in range(depth):
            fan_in = channels if i == 0 else width  # mutant: fan_in = channels
            self.params[f"conv{i}"] = nn.Parameter(torch.randn(width, fan_in, 3, 3))
        self.params["w"] = nn.Parameter(torch.zeros(ways, width))
        self.params["b"] = nn.Parameter(torch.zeros(1 if cosine else ways))

    def features(self, x: Float[Tensor, "n c h w"], weights=None) -> Float[Tensor, "n width"]:
        weights = weights or self.params
        for i in range(self.depth):
            x = F.max_pool2d(F.conv2d(x, weights[f"conv{i}"], padding=1).relu(), 2)
        return F.adaptive_avg_pool2d(x, 1).squeeze(-1).squeeze(-1)  # mutant: return F.adaptive_avg_pool2d(x, 1).squeeze(-1)

    def forward(self, x: Float[Tensor, "n c h w"], weights=None) -> Float[Tensor, "n ways"]:
        if weights is None:
            weights = dict(self.params.items())
        z = self.features(x, weights)
        if self.cosine:
            return F.normalize(z) @ F.normalize(weights["w"]).T * weights["b"].exp()
        return F.linear(z, weights["w"], weights["b"])


def adapt(
    model: Learner, support: Float[Tensor, "s c h w"], labels: Int[Tensor, " s"], query: Float[Tensor, "q c h w"], steps: int
) -> Float[Tensor, "q ways"]:
    fast = OrderedDict(model.params.items())
    z = model.features(support)
    fast["w"] = 2 * torch.stack([z[labels == k].mean(0) for k in range(model.ways)])
    for _ in range(steps):
        loss = F.cross_entropy(model(support, fast), labels)  # mutant: loss = F.cross_entropy(model(query, fast), labels)
        grads = torch.autograd.grad(loss, list(fast.values()), create_graph=True)
        fast = OrderedDict((name, p - 0.1 * g) for (name, p), g in zip(fast.items(), grads))
    return model(query, fast)  # mutant: return model(support, fast)


def accuracy(logits: Float[Tensor, "q ways"], labels: Int[Tensor, " q"]) -> Float[Tensor, ""]:
    return (logits.argmax(1) == labels).float().mean()  # mutant: return (logits.argmax(1) == labels).mean()


# --- proof ---
_o = adapt(Learner(2, 5, 3), torch.rand(6, 2, 8, 9), torch.arange(6) % 3, torch.rand(7, 2, 8, 9), 1)
accuracy(_o, torch.zeros(7).long())
