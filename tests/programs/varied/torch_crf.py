"""A linear-chain conditional random field."""
import typing as t

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor


class CRF(torch.nn.Module):
    def __init__(self, num_tags: int) -> None:
        super().__init__()
        self.num_tags = num_tags
        self.start = torch.nn.Parameter(torch.empty(num_tags).uniform_(-0.1, 0.1))
        self.trans = torch.nn.Parameter(torch.empty(num_tags, num_tags).uniform_(-0.1, 0.1))

    def _score(self, emissions, tags, mask):
        emit = emissions.gather(2, tags.unsqueeze(2)).squeeze(2)  # mutant: emit = emissions.gather(2, tags)
        moves = self.trans[tags[:, :-1], tags[:, 1:]]
        moves = moves * mask[:, 1:]  # mutant: moves = moves * mask
        return self.start[tags[:, 0]] + (emit * mask).sum(1) + moves.sum(1)

    def _partition(self, emissions, mask):
        alpha = self.start + emissions[:, 0]
        for i in range(1, emissions.size(1)):
            nxt = alpha.unsqueeze(2) + self.trans + emissions[:, i].unsqueeze(1)  # mutant: nxt = alpha.unsqueeze(2) + self.trans + emissions[:, i]
            alpha = torch.where(mask[:, i, None], nxt.logsumexp(dim=1), alpha)  # mutant: alpha = torch.where(mask[:, i], nxt.logsumexp(dim=1), alpha)
        return alpha.logsumexp(dim=1)

    def forward(
        self,
        emissions: Float[Tensor, "batch seq tags"],
        tags: Int[Tensor, "batch seq"],
        mask: t.Optional[Bool[Tensor, "batch seq"]] = None,
        reduction: str = "none",
    ) -> t.Union[Float[Tensor, " batch"], Float[Tensor, ""]]:
        if mask is None:
            mask = torch.ones_like(tags, dtype=torch.bool)  # mutant: mask = torch.ones_like(tags)
        nll = self._partition(emissions, mask) - self._score(emissions, tags, mask)
        return nll.mean() if reduction == "mean" else nll

    def decode(self, emissions: Float[Tensor, "batch seq tags"]) -> Int[Tensor, "batch seq"]:
        score, history = self.start + emissions[:, 0], []
        for step in emissions.unbind(1)[1:]:
            score, back = (score[:, :, None] + self.trans).max(dim=1)
            score = score + step
            history.append(back)
        path = [score.argmax(dim=1)]  # mutant: path = [score.argmax(dim=0)]
        for back in reversed(history):
            path.append(back.gather(1, path[-1][:, None])[:, 0])
        return torch.stack(path[::-1], dim=1)  # mutant: return torch.stack(path[::-1])


# --- proof ---
crf = CRF(5)
e = torch.randn(3, 7, 5)
crf(e, crf.decode(e))
