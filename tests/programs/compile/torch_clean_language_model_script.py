"""A language model with its training script."""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass
import torch
import torch.nn as nn
from torch.nn import functional as F


@dataclass
class Config:
    block_size: int = 16
    vocab_size: int = 32
    n_layer: int = 2
    n_head: int = 2
    n_embd: int = 8
    dropout: float = 0.0
    softcap: float = 30.0


class Rotary(nn.Module):
    def __init__(self, dim, base=10000):
        super().__init__()
        self.inv_freq = 1.0 / (base ** (torch.arange(0, dim, 2).float() / dim))
        self.seq_len_cached = None
        self.cos_cached = self.sin_cached = None

    def forward(self, x):
        seq_len = x.shape[1]
        if seq_len != self.seq_len_cached:
            self.seq_len_cached = seq_len
            freqs = torch.outer(torch.arange(seq_len, device=x.device).type_as(self.inv_freq), self.inv_freq)
            self.cos_cached, self.sin_cached = freqs.cos(), freqs.sin()
        return self.cos_cached[None, :, None, :], self.sin_cached[None, :, None, :]


def rotate(x, cos, sin):
    assert x.ndim == 4
    d = x.shape[3] // 2
    a, b = x[..., :d], x[..., d:]
    return torch.cat([a * cos + b * sin, b * cos - a * sin], 3).type_as(x)


class Attention(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.c_attn = nn.Linear(config.n_embd, 3 * config.n_embd)
        self.c_proj = nn.Linear(config.n_embd, config.n_embd)
        self.n_head, self.n_embd, self.dropout = config.n_head, config.n_embd, config.dropout
        self.rotary = Rotary(config.n_embd // config.n_head)
        self.flash = hasattr(F, "scaled_dot_product_attention")
        if not self.flash:
            print("slow attention")
        self.register_buffer("bias", torch.tril(torch.ones(config.block_size, config.block_size))[None, None])

    def forward(self, x):
        B, T, C = x.size()
        q, k, v = (t.view(B, T, self.n_head, C // self.n_head) for t in self.c_attn(x).split(self.n_embd, dim=2))
        cos, sin = self.rotary(q)
        q, k, v = rotate(q, cos, sin).transpose(1, 2), rotate(k, cos, sin).transpose(1, 2), v.transpose(1, 2)
        if self.flash:
            y = F.scaled_dot_product_attention(q, k, v, dropout_p=self.dropout if self.training else 0, is_causal=True)
        else:
            att = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
            y = F.softmax(att.masked_fill(self.bias[:, :, :T, :T] == 0, float("-inf")), dim=-1) @ v
        return self.c_proj(y.transpose(1, 2).contiguous().view(B, T, C))


class Block(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.attn = Attention(config)
        self.mlp = nn.Sequential(
            nn.Linear(config.n_embd, 4 * config.n_embd), nn.GELU(), nn.Linear(4 * config.n_embd, config.n_embd)
        )
        self.lambdas = nn.Parameter(torch.tensor([1.0, 0.0]))

    def forward(self, x, x0):
        x = self.lambdas[0] * x + self.lambdas[1] * x0
        x = x + self.attn(F.rms_norm(x, (x.size(-1),)))
        return x + self.mlp(F.rms_norm(x, (x.size(-1),)))


class GPT(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.transformer = nn.ModuleDict(
            dict(
                wte=nn.Embedding(config.vocab_size, config.n_embd),
                h=nn.ModuleList([Block(config) for _ in range(config.n_layer)]),
            )
        )
        self.skip_weights = nn.Parameter(torch.ones(config.n_layer))
        self.lm_head = nn.Linear(config.n_embd, config.vocab_size, bias=False)
        self.transformer.wte.weight = self.lm_head.weight
        for name, p in self.named_parameters():
            if name.endswith("c_proj.weight"):
                nn.init.normal_(p, std=0.02 / math.sqrt(2 * config.n_layer))
        print("parameters:", sum(p.numel() for p in self.parameters()))

    def forward(self, idx, targets=None, return_logits=True):
        b, t = idx.size()
        assert t <= self.config.block_size, f"cannot take {t} tokens"
        x = x0 = self.transformer.wte(idx).to(next(self.parameters()).dtype)
        skips = []
        for i, block in enumerate(self.transformer.h):
            if i >= self.config.n_layer // 2 and skips:
                x = x + self.skip_weights[i] * skips.pop()
            x = block(x, x0)
            skips.append(x)
        if targets is not None:
            logits = self.config.softcap * torch.tanh(self.lm_head(x) / self.config.softcap)
            loss = F.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1), ignore_index=-1)
        else:
            logits, loss = self.lm_head(x[:, [-1], :]), None
        return logits if return_logits else None, loss

    @torch.no_grad()
    def generate(self, idx, n, top_k=None):
        for _ in range(n):
            logits, _ = self(idx[:, -self.config.block_size :])
            logits = logits[:, -1, :]
            if top_k is not None:
                v, _ = torch.topk(logits, min(top_k, logits.size(-1)))
                logits[logits < v[:, [-1]]] = -float("inf")
            nxt = torch.multinomial(F.softmax(logits, dim=-1), 1)
            if nxt[0].item() == 0:
                break
            idx = torch.cat((idx, nxt), dim=1)
        return idx


@torch.compile(backend="eager", fullgraph=True)
def orthogonalise(G, steps=5, eps=1e-7):
    assert len(G.shape) == 2
    a, b, c = (3.4445, -4.7750, 2.0315)
    X = G.bfloat16()
    X /= X.norm() + eps
    if G.size(0) > G.size(1):
        X = X.T
    for _ in range(steps):
        A = X @ X.T
        X = a * X + (b * A + c * A @ A) @ X
    return X.T if G.size(0) > G.size(1) else X


@torch.compile(backend="eager", fullgraph=True)
def adam(p, grad, avg, sq, step, lr, beta1, beta2, weight_decay):
    if weight_decay != 0:
        p.mul_(1 - lr * weight_decay)
    avg.lerp_(grad, 1 - beta1)
    sq.lerp_(grad.square(), 1 - beta2)
    correction = math.sqrt(1 - beta2**step)
    p.addcdiv_(avg, sq.sqrt() / correction + 1e-8, value=-lr)


compile = True
ctx = nullcontext()
model = GPT(Config())
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
if compile:
    print("compiling")
    raw_model = model
    model = torch.compile(model, backend="eager", fullgraph=True)


def get_batch():
    data = torch.randint(32, (4, 17))
    return data[:, :-1].contiguous(), data[:, 1:].contiguous()


losses = []
for it in range(12):
    t0 = time.time()
    X, Y = get_batch()
    with ctx:
        _, loss = model(X, Y)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
    if it % 5 == 0:
        print(f"{it}: {loss.item():.3f}")
orthogonalise(torch.rand(3, 4))
adam(*torch.rand(4, 3).clone().unbind(), 1, 0.1, 0.9, 0.99, 0.1)
model.generate(X, 2, 3)


# --- proof ---
from torch._dynamo.utils import counters

assert counters["stats"]["unique_graphs"] and not counters["graph_break"]
