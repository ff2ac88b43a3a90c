import copy

import torch
from einops.layers.torch import EinMix, Rearrange
from torch import nn


class Block(nn.Module):
    def __init__(self, width, heads=2):
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.gain = nn.Parameter(torch.ones(width))
        self.gain.data = torch.zeros(width)
        self.register_buffer("mask", torch.ones(9, 9))

    def forward(self, x):
        b, t, d = x.shape
        q, k, v = (each.view(b, t, self.heads, -1).transpose(1, 2) for each in self.qkv(self.norm(x)).chunk(3, -1))
        return x + self.gain * ((q @ k.mT) @ v).transpose(1, 2).reshape(b, t, d)


class Language(nn.Module):
    def __init__(self, width, depth, tied=True):
        super().__init__()
        self.words = nn.Embedding(11, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.head = nn.Linear(width, 11)
        self.spare = nn.Linear(width, 2)
        self.unregistered = [nn.Linear(3, 3)]
        self.dropped = nn.Linear(5, 5)
        del self.dropped
        if tied:
            self.head.weight = self.words.weight

    def forward(self, ids):
        x = self.words(ids)
        for block in self.blocks:
            x = block(x)
        return x if self.training else self.head(x)


class Repeats(nn.Module):
    def __init__(self):
        super().__init__()
        block = Block(4)
        self.same = nn.Sequential(block, block)
        self.copies = nn.Sequential(*[copy.deepcopy(block) for _ in range(3)])
        self.scales = nn.ParameterList([nn.Parameter(torch.ones(4)) for _ in range(2)])
        self.named = nn.ModuleDict({"out": Scaled(4, 3)})

    def forward(self, x):
        return self.named["out"](self.copies(self.same(x)) * self.scales[0])


class Scaled(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.register_parameter("scale", nn.Parameter(torch.ones(outputs)))


def mixer():
    mix = EinMix("b t c -> b t d", weight_shape="c d", bias_shape="d", c=4, d=6)
    return nn.Sequential(mix, Rearrange("b t d -> b d t"))


tuned = Language(4, 1)
tuned.head = nn.Linear(4, 2)
