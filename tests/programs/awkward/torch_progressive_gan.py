"""A progressive discriminator with minibatch statistics and optional projection conditioning."""
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn


def minibatch_std(x: Float[Tensor, "b c h w"], group: int = 2) -> Float[Tensor, "b c+1 h w"]:
    b, c, h, w = x.shape
    group = min(group, b)
    y = x.view(group, -1, c, h, w).std(0).mean([1, 2, 3], keepdim=True)  # mutant: y = x.view(group, -1, c, h, w).std(0).mean([1, 2, 3])
    return torch.cat([x, y.repeat(group, 1, h, w)], 1)  # mutant: return torch.cat([x, y.expand(b, 1, h, w)], 1)


class Down(nn.Module):
    def __init__(self, cin: int, cout: int, stride: int = 2):
        super().__init__()
        self.conv = nn.Conv2d(cin, cout, 3, stride, 1)  # mutant: self.conv = nn.Conv2d(cin, cout, 3, stride)
        self.skip = nn.Identity()
        if stride != 1 or cin != cout:
            self.skip = nn.Conv2d(cin, cout, 1, stride)  # mutant: self.skip = nn.Conv2d(cin, cout, 1)

    def forward(self, x: Float[Tensor, "b cin h w"]) -> Float[Tensor, "b cout h2 w2"]:
        out = F.leaky_relu(self.conv(x))
        out += self.skip(x)
        return out


class Discriminator(nn.Module):
    def __init__(self, widths: list[int], classes: int = 0, use_std: bool = True):
        super().__init__()
        self.use_std, self.conditional = use_std, classes > 0
        self.from_rgb = nn.ModuleList([nn.Conv2d(3, w, 1) for w in widths])
        self.blocks = nn.ModuleList([Down(a, b) for a, b in zip(widths, widths[1:])])
        self.final = Down(widths[-1] + use_std, widths[-1], stride=1)  # mutant: self.final = Down(widths[-1], widths[-1], stride=1)
        self.out = nn.Linear(widths[-1] * 4 * 4, classes or 1)

    def forward(
        self, image: Float[Tensor, "b 3 r r"], start: int, alpha: float = 1.0, label: Int[Tensor, " b"] | None = None
    ) -> Float[Tensor, " b"]:
        x = self.from_rgb[start](image)
        for i in range(start, len(self.blocks)):
            x = self.blocks[i](x)
            if i == start and alpha < 1:
                x = torch.lerp(self.from_rgb[i + 1](F.avg_pool2d(image, 2)), x, alpha)  # mutant: x = torch.lerp(self.from_rgb[i + 1](image), x, alpha)
        if self.use_std:
            x = minibatch_std(x)
        scores = self.out(self.final(x).flatten(1))
        if self.conditional:
            scores = scores.gather(1, label.view(-1, 1))  # mutant: scores = scores.gather(1, label)
        return scores.squeeze(1)


# --- proof ---
Discriminator([5, 7, 9], 11)(torch.rand(6, 3, 16, 16), 0, 0.5, torch.arange(6))
Discriminator([5, 7, 9], 0, False)(torch.rand(6, 3, 8, 8), 1)
