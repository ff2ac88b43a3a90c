"""A tagger whose direction, layout and character features are all constructor flags."""
from typing import Optional

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn


class Tagger(nn.Module):
    def __init__(self, vocab, embed, hidden, tags, layers=2, bidirectional=True, batch_first=False, char_dim=None):
        super().__init__()
        self.batch_first, self.hidden, self.layers = batch_first, hidden, layers
        self.directions = 2 if bidirectional else 1
        self.use_chars = char_dim is not None
        self.words = nn.Embedding(vocab, embed)
        if self.use_chars:
            self.chars = nn.Embedding(128, char_dim)
            embed += char_dim  # mutant: embed = char_dim
        self.rnn = nn.LSTM(embed, hidden, layers, batch_first=batch_first, bidirectional=bidirectional)
        self.head = nn.Linear(hidden * self.directions, tags)  # mutant: self.head = nn.Linear(hidden, tags)
        self.intent = nn.Linear(hidden * self.directions, 1)

    def forward(
        self,
        words: Int[Tensor, "b t"],
        chars: Optional[Int[Tensor, "b t w"]] = None,
        h0: Optional[Float[Tensor, "stack b h"]] = None,
    ) -> tuple[Float[Tensor, "b t tags"], Float[Tensor, " b"]]:
        x = self.words(words)
        if self.use_chars:
            x = torch.cat([x, self.chars(chars).max(dim=2).values], -1)  # mutant: x = torch.cat([x, self.chars(chars).max(dim=1).values], -1)
        if h0 is None:
            h0 = x.new_zeros(self.layers * self.directions, x.size(0), self.hidden)  # mutant: h0 = x.new_zeros(self.layers, x.size(0), self.hidden)
        if not self.batch_first:
            x = x.transpose(0, 1)
        out, (h, _) = self.rnn(x, (h0, torch.zeros_like(h0)))  # mutant: out, (h, _) = self.rnn(x.transpose(0, 1), (h0, torch.zeros_like(h0)))
        if not self.rnn.batch_first:
            out = out.transpose(0, 1)
        last = torch.cat([h[-2], h[-1]], dim=1) if self.rnn.bidirectional else h[-1]
        return self.head(out), self.intent(last).squeeze(1)  # mutant: return self.head(out), self.intent(last)


def token_losses(model: Tagger, words: Int[Tensor, "b t"], chars: Int[Tensor, "b t w"], gold: Int[Tensor, "b t"]) -> Float[Tensor, "b t"]:
    logits, _ = model(words, chars)
    real = words != 0
    losses = logits.new_zeros(words.shape)
    losses[real] = nn.functional.cross_entropy(logits[real], gold[real], reduction="none")  # mutant: losses[real] = nn.functional.cross_entropy(logits[real], gold, reduction="none")
    return losses


# --- proof ---
_w = torch.randint(0, 9, (3, 7))
token_losses(Tagger(9, 5, 6, 11, char_dim=8), _w, torch.ones(3, 7, 2).long(), _w)
Tagger(9, 5, 6, 11, 1, False, True)(_w)
