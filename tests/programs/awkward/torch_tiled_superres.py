"""Super-resolution with a pixel-shuffle stack, tiled inference and flip ensembling."""
import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn


class Upscaler(nn.Module):
    def __init__(self, in_ch: int, out_ch: int, width: int, scale: int):
        super().__init__()
        self.scale = scale
        layers = [nn.Conv2d(in_ch, width, 3, padding=1)]  # mutant: layers = [nn.Conv2d(in_ch, width, 3)]
        if scale == 3:
            layers += [nn.Conv2d(width, 9 * width, 1), nn.PixelShuffle(3)]
        else:
            for _ in range(int(math.log2(scale))):
                layers += [nn.Conv2d(width, 4 * width, 1), nn.PixelShuffle(2)]  # mutant: layers += [nn.Conv2d(width, 2 * width, 1), nn.PixelShuffle(2)]
        self.body = nn.Sequential(*layers, nn.Conv2d(width, out_ch, 1))
        self.register_buffer("mean", torch.full((in_ch,), 0.5).view(1, -1, 1, 1))  # mutant: self.register_buffer("mean", torch.full((in_ch,), 0.5))

    def forward(self, x: Float[Tensor, "b c h w"]) -> Float[Tensor, "b c {self.scale}*h {self.scale}*w"]:
        h, w = x.shape[-2:]
        pad_h, pad_w = (4 - h % 4) % 4, (4 - w % 4) % 4
        if pad_h or pad_w:
            x = F.pad(x, (0, pad_w, 0, pad_h), mode="replicate")  # mutant: x = F.pad(x, (0, pad_w, 0, pad_h, 0, 1))
        y = self.body(x - self.mean) + F.interpolate(x, scale_factor=self.scale)
        return y[..., : h * self.scale, : w * self.scale]  # mutant: return y[..., :h, :w]


def tiled(model: Upscaler, image: Float[Tensor, "*b c h w"], tile: int) -> Float[Tensor, "*b c H W"]:
    single = image.dim() == 3
    if single:
        image = image.unsqueeze(0)
    b, c, h, w = image.shape
    s = model.scale
    out = image.new_zeros(b, c, h * s, w * s)  # mutant: out = image.new_zeros(b, c, h, w)
    for top in range(0, h, tile):
        for left in range(0, w, tile):
            bottom, right = min(top + tile, h), min(left + tile, w)
            out[:, :, top * s : bottom * s, left * s : right * s] += model(image[:, :, top:bottom, left:right])
    return out.squeeze(0) if single else out


def ensemble(model: Upscaler, x: Float[Tensor, "b c h w"]) -> Float[Tensor, "b c H W"]:
    total = 0
    for k in range(4):
        total = total + model(torch.rot90(x, k, (2, 3))).rot90(-k, (2, 3))  # mutant: total = total + model(torch.rot90(x, k, (2, 3)))
    return total / 4


# --- proof ---
_m = Upscaler(3, 3, 5, 2)
tiled(_m, torch.rand(3, 7, 11), 6)
ensemble(_m, torch.rand(2, 3, 7, 11))
