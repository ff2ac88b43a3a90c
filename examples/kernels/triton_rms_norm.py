"""A Triton kernel: RMS normalisation, one row to a program."""

import torch
import triton
import triton.language as tl
from jaxtyping import Float
from torch import Tensor

from shapelsp.runtime import kernel


@triton.jit
def _rms_norm_row(x_ptr, weight_ptr, out_ptr, width, eps, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    offsets = tl.program_id(0) * width + columns
    x = tl.load(x_ptr + offsets, mask=inside, other=0.0).to(tl.float32)
    weight = tl.load(weight_ptr + columns, mask=inside, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(x * x, axis=0) / width + eps)
    tl.store(out_ptr + offsets, x * scale * weight, mask=inside)


def plain_rms_norm(x, weight, eps=1e-6):
    return x * torch.rsqrt(x.square().mean(dim=-1, keepdim=True) + eps) * weight


@kernel(reference=plain_rms_norm, targets=["cuda"])
def rms_norm(
    x: Float[Tensor, "rows width"], weight: Float[Tensor, " width"], eps: float = 1e-6
) -> Float[Tensor, "rows width"]:
    x = x.contiguous()
    out = torch.empty_like(x)
    rows, width = x.shape
    _rms_norm_row[(rows,)](x, weight.contiguous(), out, width, eps, BLOCK=triton.next_power_of_2(width))
    return out
