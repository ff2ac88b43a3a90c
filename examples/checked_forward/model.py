"""A model with a runtime shape check. It works as long as nothing compiles it."""

from beartype import beartype
from jaxtyping import Float, jaxtyped
from torch import Tensor, nn


class Classifier(nn.Module):
    def __init__(self, width: int, classes: int):
        super().__init__()
        self.head = nn.Linear(width, classes)

    @jaxtyped(typechecker=beartype)
    def forward(self, x: Float[Tensor, "batch seq width"]) -> Float[Tensor, "batch classes"]:
        return self.head(x.mean(dim=1))
