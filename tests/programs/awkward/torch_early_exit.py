"""An encoder that prunes tokens layer by layer and lets confident examples leave early."""
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


class Layer(nn.Module):
    def __init__(self, dim: int, heads: int):
        super().__init__()
        self.attn = nn.MultiheadAttention(dim, heads, batch_first=True)  # mutant: self.attn = nn.MultiheadAttention(dim, heads)

    def forward(self, x, pad, output_attentions=False):
        y, weights = self.attn(x, x, x, key_padding_mask=pad, need_weights=output_attentions)
        outputs = (x + y,)
        if output_attentions:
            outputs += (weights,)
        return outputs


class Encoder(nn.Module):
    def __init__(self, dim: int, heads: int, depth: int, classes: int, summary_token: bool = True, keep: float = 0.75):
        super().__init__()
        self.classes, self.keep = classes, keep
        self.prefix = 1 if summary_token else 0
        self.token = nn.Parameter(torch.zeros(1, 1, dim)) if summary_token else None
        self.layers = nn.ModuleList(Layer(dim, heads) for _ in range(depth))
        self.exits = nn.ModuleList(nn.Linear(dim, classes) for _ in range(depth))

    def forward(self, x: Float[Tensor, "b t d"], pad: Bool[Tensor, "b t"]) -> tuple[Float[Tensor, "b classes"], Int[Tensor, " b"]]:
        result = x.new_zeros(len(x), self.classes)
        depth = torch.zeros(len(x), dtype=torch.long)  # mutant: depth = torch.zeros(len(x))
        alive = torch.arange(len(x))
        if self.token is not None:
            x = torch.cat([self.token.expand(len(x), -1, -1), x], 1)  # mutant: x = torch.cat([self.token, x], 1)
        if self.prefix:
            pad = nn.functional.pad(pad, (self.prefix, 0))  # mutant: pad = nn.functional.pad(pad, (0, 0, self.prefix, 0))
        for layer, head in zip(self.layers, self.exits):
            outputs = layer(x, pad, output_attentions=self.keep < 1)
            x = outputs[0]
            if self.keep < 1:
                top = outputs[1].mean(1).topk(max(1, int(x.size(1) * self.keep))).indices.sort().values
                x = x.gather(1, top.unsqueeze(-1).expand(-1, -1, x.size(-1)))  # mutant: x = x.gather(1, top)
                pad = pad.gather(1, top)
            logits = head(x[:, 0] if self.prefix else x.mean(1))
            result[alive] = logits
            depth[alive] += 1
            unsure = logits.softmax(-1).amax(-1) < 0.9  # mutant: unsure = logits.softmax(-1).amax(0) < 0.9
            if not unsure.any():
                break
            x, pad, alive = x[unsure], pad[unsure], alive[unsure]  # mutant: x, pad, alive = x[unsure], pad[:, unsure], alive[unsure]
        return result, depth


# --- proof ---
Encoder(8, 2, 2, 5)(torch.rand(3, 11, 8), torch.zeros(3, 11).bool())
Encoder(8, 2, 2, 5, False, 1.0)(torch.rand(3, 11, 8), torch.zeros(3, 11).bool())
