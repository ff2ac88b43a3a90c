"""A training module around an encoder in the style of model libraries."""

import logging
import math
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Optional
import torch
import torch.nn.functional as F
from torch import Tensor, nn

logger = logging.getLogger(__name__)


@dataclass
class Output:
    logits: Tensor
    states: Optional[tuple] = None


@lru_cache
def slopes(heads):
    return [2 ** (-8 * (i + 1) / heads) for i in range(heads)]


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.scale = scale
        ctx.save_for_backward(x)
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        out = None
        if ctx.needs_input_grad[0]:
            out = grad.clone()
            out[x.abs() > 1] = 0
        return -ctx.scale * out, None


class Window(nn.Module):
    def __init__(self, dim, length, heads=2):
        super().__init__()
        self.heads, self.length = heads, length
        self.qkv = nn.Linear(dim, 3 * dim)
        self.table = nn.Parameter(torch.zeros(2 * length - 1, heads))
        at = torch.arange(length)
        self.register_buffer("index", at[:, None] - at[None] + length - 1)
        self.register_buffer("mask", torch.randperm(length))
        self.register_buffer("ready", torch.tensor(False))
        self.temperature = 1.0

    def forward(self, hidden_states, attention_mask=None, head_mask=None, layer=0, output_attentions=False):
        n = hidden_states.size(1)
        q, k, v = self.qkv(hidden_states[:, self.mask]).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        scores = q @ k.mT / math.sqrt(q.size(-1)) + self.table[self.index.view(-1)].view(n, n, -1).permute(2, 0, 1)
        scores = scores * torch.tensor(slopes(self.heads))[:, None, None]
        if attention_mask is not None:
            if attention_mask.dim() == 2:
                attention_mask = attention_mask[:, None, None, :]
            scores = scores + (1.0 - attention_mask.to(scores.dtype)) * torch.finfo(scores.dtype).min
        probs = scores.softmax(-1)
        if head_mask is not None:
            probs = probs * head_mask[layer]
        if output_attentions:
            logger.warning("attention maps are slow")
        if hidden_states.dtype == torch.float16 and torch.isinf(hidden_states).any():
            hidden_states = hidden_states.clamp(-6e4, 6e4)
        return ((probs @ v).transpose(1, 2).flatten(2),) + ((probs,) if output_attentions else ())


class Encoder(nn.Module):
    def __init__(self, dim=4, length=6, layerdrop=0.0, log_every=0):
        super().__init__()
        self.embed = nn.Embedding(9, dim)
        self.layers = nn.ModuleList([Window(dim, length) for _ in range(2)])
        self.head = nn.Linear(dim, 3)
        self.layerdrop, self.log_every = layerdrop, log_every

    def forward(self, input_ids=None, attention_mask=None, inputs_embeds=None, output_hidden_states=None, **kwargs):
        if (input_ids is None) == (inputs_embeds is None):
            raise ValueError("give one of them")
        if "mask" in kwargs:
            warnings.warn("`mask` is deprecated")
        hidden = self.embed(input_ids) if inputs_embeds is None else inputs_embeds
        states = () if output_hidden_states else None
        for i, layer in enumerate(self.layers):
            if self.layerdrop > 0 and self.training and torch.rand([]) < self.layerdrop:
                continue
            if output_hidden_states:
                states += (hidden,)
            hidden = hidden + layer(hidden, attention_mask, layer=i)[0]
        last = attention_mask.sum(1).long() - 1 if attention_mask is not None else -1
        pooled = hidden[torch.arange(hidden.size(0)), last]
        return Output(self.head(Reverse.apply(pooled, 0.5)), states)


class Task(nn.Module):
    def __init__(self, net: nn.Module, compile: bool = True):
        super().__init__()
        self.net, self.should_compile = net, compile
        self.outputs, self.seen = [], 0

    def setup(self, stage):
        if self.should_compile and stage == "fit":
            self.net = torch.compile(self.net, backend="eager", fullgraph=True)

    def forward(self, x, mask):
        return self.net(x, mask).logits

    def training_step(self, batch, batch_idx):
        loss = F.cross_entropy(self(batch["x"], batch["mask"]), batch["y"])
        self.outputs.append(loss.item())
        self.seen += 1
        if torch.isnan(loss):
            print("nan")
        return loss


if __name__ == "__main__":
    task = Task(Encoder())
    task.setup("fit")
    for i in range(12):
        batch = {"x": torch.randint(9, (2, 6)), "mask": torch.ones(2, 6), "y": torch.tensor([0, 1])}
        task.training_step(batch, i).backward()


# --- proof ---
from torch._dynamo.utils import counters

assert counters["stats"]["unique_graphs"] and not counters["graph_break"]
