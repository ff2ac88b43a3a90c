import torch
from jaxtyping import Float


def flip(x: Float[torch.Tensor, "rows cols"]) -> Float[torch.Tensor, "rows cols"]:
    y = x.T
    return y
