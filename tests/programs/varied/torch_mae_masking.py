"""Masked autoencoder pre-training: drop most patches, then rebuild their pixels."""
import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor, nn


def patchify(imgs: Float[Tensor, "n 3 h w"], p: int) -> Float[Tensor, "n (h//{p})*(w//{p}) 3*{p}*{p}"]:
    return rearrange(imgs, "n c (gh p) (gw q) -> n (gh gw) (p q c)", p=p, q=p)  # mutant: return rearrange(imgs, "n c (gh p) (gw q) -> n (gh gw) (p q) c", p=p, q=p)


def random_masking(
    x: Float[Tensor, "n patches d"], len_keep: int
) -> tuple[Float[Tensor, "n kept d"], Float[Tensor, "n patches"], Int[Tensor, "n patches"]]:
    N, L, D = x.shape
    order = torch.rand(N, L, device=x.device).argsort(dim=1)
    restore = order.argsort(dim=1)
    keep = order[:, :len_keep]
    visible = torch.gather(x, dim=1, index=keep.unsqueeze(-1).repeat(1, 1, D))  # mutant: visible = torch.gather(x, dim=1, index=keep.unsqueeze(-1))
    mask = (restore >= len_keep).to(x.dtype)  # mutant: mask = restore >= len_keep
    return visible, mask, restore


class MAE(nn.Module):
    def __init__(self, num_patches: int, patch: int, enc_dim: int, dec_dim: int):
        super().__init__()
        self.patch = patch
        self.stem = nn.Conv2d(3, enc_dim, kernel_size=patch, stride=patch)
        self.pos = nn.Parameter(torch.zeros(1, num_patches + 1, enc_dim))
        self.cls = nn.Parameter(torch.zeros(1, 1, enc_dim))
        self.encoder = nn.TransformerEncoderLayer(enc_dim, 2, 4 * enc_dim, batch_first=True)
        self.bridge = nn.Linear(enc_dim, dec_dim)
        self.mask_token = nn.Parameter(torch.zeros(1, 1, dec_dim))  # mutant: self.mask_token = nn.Parameter(torch.zeros(1, 1, enc_dim))
        self.decoder = nn.TransformerEncoderLayer(dec_dim, 2, 4 * dec_dim, batch_first=True)
        self.to_pixels = nn.Linear(dec_dim, patch**2 * 3)

    def decode(self, latent: Float[Tensor, "n tokens d"], restore: Int[Tensor, "n patches"]) -> Float[Tensor, "n patches pixels"]:
        x = self.bridge(latent)
        fill = self.mask_token.expand(x.shape[0], restore.shape[1] + 1 - x.shape[1], -1)
        body = torch.cat([x[:, 1:], fill], dim=1).take_along_dim(restore[..., None], dim=1)
        x = self.decoder(torch.cat([x[:, :1], body], dim=1))
        return self.to_pixels(x)[:, 1:]  # mutant: return self.to_pixels(x)

    def forward(self, imgs: Float[Tensor, "n 3 h w"], mask_ratio: float = 0.75) -> Float[Tensor, ""]:
        x = self.stem(imgs).flatten(2).transpose(1, 2)
        x = x + self.pos[:, 1:]  # mutant: x = x + self.pos
        x, mask, restore = random_masking(x, int(x.shape[1] * (1 - mask_ratio)))
        cls = (self.cls + self.pos[:, :1]).expand(len(x), -1, -1)
        pred = self.decode(self.encoder(torch.cat((cls, x), dim=1)), restore)
        per_patch = ((pred - patchify(imgs, self.patch)) ** 2).mean(dim=-1)  # mutant: per_patch = ((pred - patchify(imgs, self.patch)) ** 2).mean(dim=1)
        return (per_patch * mask).sum() / mask.sum()


# --- proof ---
MAE(num_patches=20, patch=2, enc_dim=16, dec_dim=6)(torch.randn(7, 3, 8, 10))
