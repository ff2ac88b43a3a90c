"""A decoder with a static cache and a mixture of experts."""

from dataclasses import dataclass
from typing import Optional
import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass
class Args:
    dim: int = 8
    n_head: int = 2
    n_kv: int = 1
    vocab: int = 20
    experts: int = 4
    window: Optional[int] = None


class Cache(nn.Module):
    def __init__(self, batch, length, heads, dim):
        super().__init__()
        self.register_buffer("k", torch.zeros(batch, heads, length, dim))
        self.register_buffer("v", torch.zeros(batch, heads, length, dim))
        self.register_buffer("cache_pos", torch.arange(length))
        self.register_buffer("filled", torch.tensor(0))

    def update(self, input_pos, k_val, v_val):
        assert input_pos.shape[0] == k_val.shape[2]
        assert (self.cache_pos[0] + k_val.shape[2]) <= self.k.shape[2]
        k, v = self.k, self.v
        k[:, :, input_pos] = k_val
        v[:, :, input_pos] = v_val
        self.filled += k_val.shape[2]
        return k, v


class Experts(nn.Module):
    def __init__(self, args):
        super().__init__()
        self.gate = nn.Linear(args.dim, args.experts, bias=False)
        self.w = nn.Parameter(torch.randn(args.experts, args.dim, args.dim))
        self.n = args.experts

    def forward(self, x: Tensor) -> Tensor:
        flat = x.view(-1, x.size(-1))
        weights, chosen = torch.topk(F.softmax(self.gate(flat), dim=-1), 2, dim=-1)
        weights /= weights.sum(dim=-1, keepdim=True)
        self.load = F.one_hot(chosen, num_classes=self.n).float().mean((0, 1))
        out = torch.einsum("ti,taoi->tao", flat, self.w[chosen])
        return torch.einsum("tai,ta->ti", out, weights).view_as(x)


class Layer(nn.Module):
    def __init__(self, args):
        super().__init__()
        self.args, self.head_dim = args, args.dim // args.n_head
        self.wqkv = nn.Linear(args.dim, (args.n_head + 2 * args.n_kv) * self.head_dim)
        self.ffn = Experts(args)
        self.cache = None

    def forward(self, x: Tensor, mask: Tensor, input_pos: Optional[Tensor] = None) -> Tensor:
        bsz, seqlen, _ = x.shape
        kv = self.args.n_kv * self.head_dim
        q, k, v = self.wqkv(x).split([self.args.dim, kv, kv], dim=-1)
        q, k, v = map(lambda t: t.view(bsz, seqlen, -1, self.head_dim).transpose(1, 2), (q, k, v))
        if self.cache is not None:
            k, v = self.cache.update(input_pos, k, v)
        groups = self.args.n_head // self.args.n_kv
        k, v = k.repeat_interleave(groups, dim=1), torch.repeat_interleave(v, dim=1, repeats=groups)
        y = F.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        h = x + y.transpose(1, 2).reshape(bsz, seqlen, -1)
        return h + self.ffn(h)


class Transformer(nn.Module):
    def __init__(self, args: Args):
        super().__init__()
        self.args = args
        self.embed = nn.Embedding(args.vocab, args.dim)
        self.layers = nn.ModuleList(Layer(args) for _ in range(2))
        self.output = nn.Linear(args.dim, args.vocab)
        self.causal_mask: Optional[Tensor] = None

    def setup(self, batch, length):
        for layer in self.layers:
            layer.cache = Cache(batch, length, self.args.n_kv, layer.head_dim)
        self.causal_mask = torch.tril(torch.ones(length, length, dtype=torch.bool))

    def forward(self, idx: Tensor, input_pos: Optional[Tensor] = None) -> Tensor:
        assert self.causal_mask is not None, "set the caches up first"
        mask = self.causal_mask[None, None, input_pos]
        x = self.embed(idx)
        for layer in self.layers:
            x = layer(x, mask, input_pos)
        return self.output(x)


def sample(logits, temperature: float = 1.0, top_k: Optional[int] = None, top_p=None):
    logits = logits[:, -1] / max(temperature, 1e-5)
    if top_k is not None:
        v, _ = torch.topk(logits, min(top_k, logits.size(-1)))
        logits = torch.where(logits < v.select(-1, -1).unsqueeze(-1), -float("Inf"), logits)
    probs = F.softmax(logits, dim=-1)
    if top_p and top_p < 1:
        ordered, order = torch.sort(probs, descending=True)
        ordered[ordered.cumsum(-1) - ordered > top_p] = 0.0
        probs = torch.zeros_like(probs).scatter(-1, order, ordered)
    return torch.argmax(probs / torch.empty_like(probs).exponential_(1), dim=-1, keepdim=True).to(torch.int)


def prefill(model: Transformer, x: Tensor, input_pos: Tensor, **options) -> Tensor:
    return sample(model(x, input_pos), **options)


def decode_one(model: Transformer, x: Tensor, input_pos: Tensor, **options) -> Tensor:
    assert input_pos.shape[-1] == 1
    return sample(model(x, input_pos), **options)


@torch.no_grad()
def generate(model, prompt, count, **options):
    T = prompt.size(1)
    model.setup(1, T + count)
    token = prefill(model, prompt, torch.arange(T), **options)
    position, tokens = torch.tensor([T]), []
    for i in range(count - 1):
        token = decode_one(model, token, position, **options).clone()
        position += 1
        tokens.append(token.item())
    return tokens


def main(compile: bool = True):
    global decode_one, prefill
    if compile:
        decode_one = torch.compile(decode_one, backend="eager", fullgraph=True)
        prefill = torch.compile(prefill, backend="eager", fullgraph=True, dynamic=True)
    print(generate(Transformer(Args()), torch.tensor([[1, 2, 3]]), 14, top_k=5, top_p=0.9))


if __name__ == "__main__":
    main()


# --- proof ---
from torch._dynamo.utils import counters

assert counters["stats"]["unique_graphs"] and not counters["graph_break"]
