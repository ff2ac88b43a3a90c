"""Graph attention on an edge list, built on a small message-passing base class."""
import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn
from torch.nn import functional as F


def scatter_sum(src, index, size):
    out = src.new_zeros((size,) + src.shape[1:])  # mutant: out = src.new_zeros((size,) + src.shape[2:])
    return out.index_add_(0, index, src)


class MessagePassing(nn.Module):
    def message(self, x_i, x_j, dst, n):
        raise NotImplementedError

    def propagate(self, x, edge_index):
        src, dst = edge_index  # mutant: src, dst = edge_index.t()
        return scatter_sum(self.message(x[dst], x[src], dst, x.size(0)), dst, x.size(0))


class GATConv(MessagePassing):
    def __init__(self, in_channels: int, out_channels: int, heads: int = 1, concat: bool = True):
        super().__init__()
        self.heads, self.out_channels, self.concat = heads, out_channels, concat
        self.lin = nn.Linear(in_channels, heads * out_channels, bias=False)
        self.att = nn.Parameter(torch.randn(1, heads, 2 * out_channels))  # mutant: self.att = nn.Parameter(torch.randn(1, heads, out_channels))
        self.bias = nn.Parameter(torch.zeros(heads * out_channels if concat else out_channels))

    def message(self, x_i, x_j, dst, n):
        alpha = F.leaky_relu((torch.cat([x_i, x_j], -1) * self.att).sum(-1), 0.2).exp()
        alpha = alpha / scatter_sum(alpha, dst, n)[dst]  # mutant: alpha = alpha / scatter_sum(alpha, dst, n)
        return x_j * alpha.unsqueeze(-1)  # mutant: return x_j * alpha

    def forward(self, x: Float[Tensor, "nodes f_in"], edge_index: Int64[Tensor, "2 edges"]) -> Float[Tensor, "nodes f_out"]:
        out = self.propagate(self.lin(x).view(-1, self.heads, self.out_channels), edge_index)
        out = out.flatten(1) if self.concat else out.mean(dim=1)
        return out + self.bias


class GraphClassifier(nn.Module):
    def __init__(self, features: int, hidden: int, classes: int, heads: int = 4):
        super().__init__()
        self.conv1 = GATConv(features, hidden, heads)
        self.conv2 = GATConv(hidden * heads, hidden, heads, concat=False)  # mutant: self.conv2 = GATConv(hidden, hidden, heads, concat=False)
        self.head = nn.Linear(hidden, classes)

    def forward(
        self, x: Float[Tensor, "nodes f"], edge_index: Int64[Tensor, "2 edges"], batch: Int64[Tensor, " nodes"]
    ) -> Float[Tensor, "graphs classes"]:
        loops = torch.arange(len(x)).repeat(2, 1)
        edge_index = torch.cat([edge_index, loops], dim=1)  # mutant: edge_index = torch.cat([edge_index, loops], dim=0)
        x = self.conv2(F.elu(self.conv1(x, edge_index)), edge_index)
        graphs = int(batch.max()) + 1
        sizes = torch.bincount(batch, minlength=graphs).clamp(min=1)
        return self.head(scatter_sum(x, batch, graphs) / sizes[:, None])  # mutant: return self.head(scatter_sum(x, batch, graphs) / sizes)


# --- proof ---
GraphClassifier(5, 6, 9)(torch.randn(7, 5), torch.randint(0, 7, (2, 11)), torch.tensor([0, 0, 1, 1, 2, 2, 2]))
