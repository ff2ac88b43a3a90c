"""A small classifier of sequences, for docs/tutorial.md. It runs, and has one bug."""

from beartype import beartype
from jaxtyping import Float, jaxtyped
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)

    def forward(self, x):
        batch, seq, width = x.shape
        q, k, v = self.qkv(x).view(batch, seq, 3, self.heads, width // self.heads).permute(2, 0, 3, 1, 4)
        mixed = (q @ k.mT).softmax(-1) @ v
        return mixed.reshape(batch, seq, width)


@jaxtyped(typechecker=beartype)
def pool(x: Float[Tensor, "batch seq width"]) -> Float[Tensor, "batch width"]:
    return x.mean(1)


class Classifier(nn.Module):
    def __init__(self, vocab, width, heads, classes):
        super().__init__()
        self.embed = nn.Embedding(vocab, width)
        self.attention = Attention(width, heads)
        self.head = nn.Linear(width, classes)

    def forward(self, tokens):
        x = self.embed(tokens)
        return self.head(pool(x + self.attention(x)))
