"""Low-rank adapters: a subclass of Linear, a wrapper with several adapters, and an SVD initialiser."""
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn


class LoRALinear(nn.Linear):
    def __init__(self, in_features, out_features, r=4, alpha=8, **kwargs):
        super().__init__(in_features, out_features, **kwargs)
        self.lora_A = nn.Parameter(self.weight.new_zeros((r, in_features)))  # mutant: self.lora_A = nn.Parameter(self.weight.new_zeros((in_features, r)))
        self.lora_B = nn.Parameter(self.weight.new_zeros((out_features, r)))
        self.scaling = alpha / r
        self.merged = False

    def merge(self):
        self.weight.data += self.lora_B @ self.lora_A * self.scaling  # mutant: self.weight.data += (self.lora_B @ self.lora_A).T * self.scaling
        self.merged = True

    def forward(self, x: Float[Tensor, "*lead d_in"]) -> Float[Tensor, "*lead d_out"]:
        result = super().forward(x)
        if not self.merged:
            result += x @ self.lora_A.T @ self.lora_B.T * self.scaling  # mutant: result += x @ self.lora_A.T @ self.lora_B * self.scaling
        return result


class MultiLoRA(nn.Module):
    def __init__(self, base: nn.Linear, n_adapters: int, rank: int):
        super().__init__()
        self.base = base
        d_out, d_in = base.weight.shape  # mutant: d_in, d_out = base.weight.shape
        self.down = nn.Parameter(torch.randn(n_adapters, d_in, rank))
        self.up = nn.Parameter(torch.zeros(n_adapters, rank, d_out))
        self.magnitude = nn.Parameter(base.weight.norm(dim=1).detach())  # mutant: self.magnitude = nn.Parameter(base.weight.norm(dim=0).detach())

    def forward(self, x: Float[Tensor, "b s d_in"], which: Int[Tensor, " b"]) -> Float[Tensor, "b s d_out"]:
        low = torch.bmm(x, self.down.index_select(0, which))  # mutant: low = torch.bmm(x, self.down)
        return self.magnitude * (self.base(x) + low @ self.up[which])


def svd_init(
    weight: Float[Tensor, "d_out d_in"], rank: int
) -> tuple[Float[Tensor, "d_out r"], Float[Tensor, "r d_in"], Float[Tensor, "d_out d_in"]]:
    U, S, Vh = torch.linalg.svd(weight, full_matrices=False)
    root = S[:rank].sqrt()
    B = U[:, :rank] * root  # mutant: B = U[:rank] * root
    A = root[:, None] * Vh[:rank]  # mutant: A = root * Vh[:rank]
    return B, A, weight - B @ A


# --- proof ---
lin = LoRALinear(7, 11)
lin(torch.randn(3, 5, 7))
lin.merge()
MultiLoRA(nn.Linear(7, 11), 6, 2)(torch.randn(3, 5, 7), torch.tensor([0, 1, 5]))
svd_init(torch.randn(11, 7), 3)
