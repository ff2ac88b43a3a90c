import torch
from jaxtyping import Float
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)

    def forward(
        self,
        x: Float[Tensor, "batch seq d"],
        context: Float[Tensor, "batch ctx d"],
    ) -> Float[Tensor, "batch ctx d"]:
        q = self.query(x)
        k = self.key(context)
        scores = q @ k.transpose(-2, -1)
        weights = torch.softmax(scores, dim=-1)
        return weights @ context
