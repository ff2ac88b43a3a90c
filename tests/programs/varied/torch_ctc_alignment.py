"""CTC training loss and Viterbi scores for forced alignment."""
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int

BLANK = 0
NEG = -1e9


def interleave_blanks(labels: Int[torch.Tensor, "B U"]) -> Int[torch.Tensor, "B 2*U+1"]:
    n, u = labels.shape
    ext = labels.new_full((n, 2 * u + 1), BLANK)  # mutant: ext = labels.new_full((n, 2 * u), BLANK)
    ext[:, 1::2] = labels
    return ext


def skip_allowed(ext: Int[torch.Tensor, "B S"]) -> Bool[torch.Tensor, "B S"]:
    differs = ext[:, 2:] != ext[:, :-2]  # mutant: differs = ext[:, 2:] != ext[:, :-1]
    return F.pad(differs, (2, 0), value=False) & (ext != BLANK)


def viterbi(
    log_probs: Float[torch.Tensor, "B T V"], ext: Int[torch.Tensor, "B S"]
) -> tuple[Float[torch.Tensor, "B"], Int[torch.Tensor, "B T-1 S"]]:
    frames = log_probs.size(1)
    emit = log_probs.gather(2, ext[:, None, :].expand(-1, frames, -1))
    no_skip = ~skip_allowed(ext)
    alpha = torch.full_like(emit[:, 0], NEG)
    alpha[:, :2] = emit[:, 0, :2]
    pointers = []
    for t in range(1, frames):
        advance = F.pad(alpha[:, :-1], (1, 0), value=NEG)  # mutant: advance = F.pad(alpha, (1, 0), value=NEG)
        skip = F.pad(alpha[:, :-2], (2, 0), value=NEG).masked_fill(no_skip, NEG)
        best, move = torch.stack([alpha, advance, skip], dim=-1).max(dim=-1)
        alpha = best + emit[:, t]  # mutant: alpha = best + log_probs[:, t]
        pointers.append(move)
    return alpha[:, -2:].max(dim=1).values, torch.stack(pointers, 1)  # mutant: return alpha[:, -2:].max(dim=1).indices, torch.stack(pointers, 1)


class Recogniser(torch.nn.Module):
    def __init__(self, n_mels: int, width: int, vocab: int) -> None:
        super().__init__()
        self.rnn = torch.nn.LSTM(n_mels, width, batch_first=True, bidirectional=True)
        self.head = torch.nn.Linear(2 * width, vocab)  # mutant: self.head = torch.nn.Linear(width, vocab)

    def forward(self, mels: Float[torch.Tensor, "B T M"]) -> Float[torch.Tensor, "B T V"]:
        states, _ = self.rnn(mels)
        return self.head(states).log_softmax(-1)


def utterance_losses(
    log_probs: Float[torch.Tensor, "B T V"],
    labels: Int[torch.Tensor, "B U"],
    frame_counts: Int[torch.Tensor, "B"],
) -> Float[torch.Tensor, "B"]:
    label_counts = (labels != BLANK).sum(1)
    time_major = log_probs.transpose(0, 1)  # mutant: time_major = log_probs
    return F.ctc_loss(time_major, labels, frame_counts, label_counts, blank=BLANK, reduction="none")


# --- proof ---
lp = Recogniser(8, 5, 6)(torch.randn(2, 13, 8))
text = torch.randint(1, 6, (2, 4))
viterbi(lp, interleave_blanks(text))
utterance_losses(lp, text, torch.tensor([13, 11]))
