"""A graph transformer that attends along edges and pools nodes per graph."""
import math
from typing import NamedTuple

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

Nodes = Float[Tensor, "nodes hidden"]
EdgeIndex = Int64[Tensor, "2 edges"]


class GraphBatch(NamedTuple):
    x: Float[Tensor, "nodes node_feat"]
    edge_index: EdgeIndex
    edge_attr: Float[Tensor, "edges edge_feat"]
    graph_id: Int64[Tensor, " nodes"]


def edge_softmax(score: Float[Tensor, "edges heads"], dst: Int64[Tensor, " edges"], num_nodes: int) -> Float[Tensor, "edges heads"]:
    e = (score - score.amax(dim=0)).exp()  # mutant: e = (score - score.amax(dim=1)).exp()
    total = e.new_zeros(num_nodes, e.size(1)).index_add_(0, dst, e)
    return e / total[dst]  # mutant: return e / total


class EdgeAttention(nn.Module):
    def __init__(self, hidden, edge_feat, heads):
        super().__init__()
        self.heads, self.head_dim = heads, hidden // heads
        self.qkv = nn.Linear(hidden, 3 * hidden)
        self.edge_bias = nn.Linear(edge_feat, heads)  # mutant: self.edge_bias = nn.Linear(edge_feat, hidden)
        self.norm = nn.LayerNorm(hidden)

    def forward(self, h: Nodes, edge_index: EdgeIndex, edge_attr: Float[Tensor, "edges edge_feat"]) -> Nodes:
        src, dst = edge_index  # mutant: src, dst = edge_index.t()
        q, k, v = self.qkv(h).view(len(h), 3, self.heads, self.head_dim).unbind(1)
        score = (q[dst] * k[src]).sum(-1) / math.sqrt(self.head_dim)
        alpha = edge_softmax(score + self.edge_bias(edge_attr), dst, len(h))
        messages = alpha.unsqueeze(-1) * v[src]  # mutant: messages = alpha.unsqueeze(-1) * v
        gathered = torch.zeros_like(v).index_add(0, dst, messages)
        return self.norm(h + gathered.flatten(1))


class GraphTransformer(nn.Module):
    def __init__(self, node_feat, edge_feat, hidden, heads, depth):
        super().__init__()
        self.embed = nn.Linear(node_feat, hidden)
        self.layers = nn.ModuleList(EdgeAttention(hidden, edge_feat, heads) for _ in range(depth))
        self.readout = nn.Sequential(nn.Linear(hidden, hidden // 2), nn.GELU(), nn.Linear(hidden // 2, 1))

    def forward(self, g: GraphBatch, num_graphs: int) -> Float[Tensor, " {num_graphs}"]:
        h = self.embed(g.x)
        for layer in self.layers:
            h = layer(h, g.edge_index, g.edge_attr)  # mutant: h = layer(h, g.edge_attr, g.edge_index)
        pooled = h.new_zeros(num_graphs, h.shape[1]).index_add(0, g.graph_id, h)
        counts = torch.bincount(g.graph_id, minlength=num_graphs).clamp(min=1)
        return self.readout(pooled / counts[:, None]).squeeze(-1)  # mutant: return self.readout(pooled / counts[:, None])


# --- proof ---
graphs = GraphBatch(torch.randn(9, 5), torch.randint(9, (2, 17)), torch.randn(17, 7), torch.arange(9) // 3)
GraphTransformer(5, 7, 24, 4, 2)(graphs, 3)
