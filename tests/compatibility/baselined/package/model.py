"""The program that `baseline.json` was written for, by shapelsp 0.1.0. Neither may be changed."""

import jax
import jax.numpy as jnp
import torch
from jaxtyping import Float
from torch import Tensor


class Block(torch.nn.Module):
    def forward(self, x: Float[Tensor, "n d"]) -> Float[Tensor, "n"]:
        return x.sum(2)  # a trailing comment

    def twice(self, x: Float[Tensor, "n d"], flag: bool):
        if flag:
            return x.mean(3)
        return x.mean(3)


def pool(x: Float[Tensor, "n d"]) -> Float[Tensor, "n d"]:
    return x.sum(0)


def square(größe: Float[Tensor, "n d"]):
    return torch.matmul(
        größe,
        größe,
    )


def corner(x: Float[Tensor, "n d"]):
    return x[0, 0, 0]


@jax.jit
def clip(x):
    if x.sum() > 0:
        return x
    return -x


counts = jnp.zeros(3)
counts[0] = 1
