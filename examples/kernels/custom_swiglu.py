"""A `torch.library` custom operator with a fake and a backward formula."""

import torch
from jaxtyping import Float
from torch import Tensor

from shapelsp.runtime import kernel


def plain_swiglu(gate, value):
    return torch.nn.functional.silu(gate) * value


# torch cannot infer a schema from jaxtyping annotations, so it is written out.
@kernel(reference=plain_swiglu, targets=["cpu", "cuda"], gradients=True)
@torch.library.custom_op("examples::swiglu", mutates_args=(), schema="(Tensor gate, Tensor value) -> Tensor")
def swiglu(gate: Float[Tensor, "*batch d"], value: Float[Tensor, "*batch d"]) -> Float[Tensor, "*batch d"]:
    return torch.sigmoid(gate).mul_(gate).mul_(value)


@swiglu.register_fake
def _fake(gate, value):
    return torch.empty_like(gate)


def _save_inputs(ctx, inputs, output):
    ctx.save_for_backward(*inputs)


def _backward(ctx, upstream):
    gate, value = ctx.saved_tensors
    sigmoid = torch.sigmoid(gate)
    return upstream * value * sigmoid * (1 + gate * (1 - sigmoid)), upstream * gate * sigmoid


swiglu.register_autograd(_backward, setup_context=_save_inputs)
