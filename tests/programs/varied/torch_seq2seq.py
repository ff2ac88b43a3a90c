"""A bidirectional LSTM encoder and an attentive decoder with teacher forcing."""
import torch
import torch.nn as nn
from jaxtyping import Bool, Float, Int

T = torch.Tensor
PAD = 0


class Encoder(nn.Module):
    def __init__(self, vocab, emb, hid):
        super(Encoder, self).__init__()
        self.embed = nn.Embedding(vocab, emb, padding_idx=PAD)
        self.rnn = nn.LSTM(emb, hid, batch_first=True, bidirectional=True)  # mutant: self.rnn = nn.LSTM(emb, hid, bidirectional=True)
        self.bridge = nn.Linear(2 * hid, hid)

    def forward(self, src: Int[T, "batch src"]) -> tuple[Float[T, "batch src mem"], Float[T, "batch hid"]]:
        out, (h, _) = self.rnn(self.embed(src))
        return out, torch.tanh(self.bridge(torch.cat([h[-2], h[-1]], dim=1)))  # mutant: return out, torch.tanh(self.bridge(h[-1]))


class Attention(nn.Module):
    def __init__(self, hid):
        super().__init__()
        self.W = nn.Linear(3 * hid, hid)
        self.v = nn.Linear(hid, 1, bias=False)

    def forward(self, h: Float[T, "batch hid"], memory: Float[T, "batch src mem"], pad: Bool[T, "batch src"]) -> Float[T, "batch mem"]:
        h = h.unsqueeze(1).repeat(1, memory.size(1), 1)
        energy = self.v(torch.tanh(self.W(torch.cat((h, memory), 2)))).squeeze(2)  # mutant: energy = self.v(torch.tanh(self.W(torch.cat((h, memory), 2))))
        weights = energy.masked_fill(pad, -1e9).softmax(1)
        return torch.bmm(weights.unsqueeze(1), memory).squeeze(1)


class Seq2Seq(nn.Module):
    def __init__(self, hp):
        super().__init__()
        self.encoder = Encoder(hp["src_vocab"], hp["emb"], hp["hid"])
        self.attention = Attention(hp["hid"])
        self.embed = nn.Embedding(hp["tgt_vocab"], hp["emb"])
        self.cell = nn.LSTMCell(hp["emb"] + 2 * hp["hid"], hp["hid"])  # mutant: self.cell = nn.LSTMCell(hp["emb"] + hp["hid"], hp["hid"])
        self.out = nn.Linear(hp["hid"], hp["tgt_vocab"])

    def forward(self, src: Int[T, "batch src"], tgt: Int[T, "batch tgt"], teacher: bool = True) -> Float[T, "batch tgt-1 vocab"]:
        memory, h = self.encoder(src)
        c, token, steps = torch.zeros_like(h), tgt[:, 0], []
        for t in range(1, tgt.size(1)):  # mutant: for t in range(tgt.size(1) - 2):
            context = self.attention(h, memory, src == PAD)
            h, c = self.cell(torch.cat([self.embed(token), context], -1), (h, c))
            steps.append(self.out(h))
            token = tgt[:, t] if teacher else steps[-1].argmax(-1)  # mutant: token = tgt[:, t] if teacher else steps[-1].argmax(-1, keepdim=True)
        return torch.stack(steps, dim=1)  # mutant: return torch.stack(steps)


def loss_fn(model: Seq2Seq, src: Int[T, "batch src"], tgt: Int[T, "batch tgt"]) -> Float[T, ""]:
    criterion = nn.CrossEntropyLoss(ignore_index=PAD)
    return criterion(model(src, tgt).transpose(1, 2), tgt[:, 1:])  # mutant: return criterion(model(src, tgt), tgt[:, 1:])


# --- proof ---
m = Seq2Seq(dict(src_vocab=17, tgt_vocab=19, emb=6, hid=11))
s, t = torch.ones(3, 5).long(), torch.ones(3, 8).long()
loss_fn(m, s, t)
m(s, t, False)
