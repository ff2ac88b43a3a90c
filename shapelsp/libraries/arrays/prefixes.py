"""Short ways to write the many names that one rule goes by."""

from __future__ import annotations

TORCH = "{torch,torch.Tensor}"
NUMPY = "{numpy,jax.numpy}"
METHOD = "{numpy.ndarray,jax.Array}"
NUMPY_OR_METHOD = "{numpy,jax.numpy,numpy.ndarray,jax.Array}"


def under(owners: str, names: str) -> str:
    """The pattern for each of the space-separated names as an attribute of each owner."""
    return f"{owners}.{{{','.join(names.split())}}}"


def with_in_place(names: str) -> tuple[str, str]:
    """torch's functions and methods of these names, and the methods that work in place."""
    return under(TORCH, names), under("torch.Tensor", names) + "_"
