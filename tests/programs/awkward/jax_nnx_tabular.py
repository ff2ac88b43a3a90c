"""A deep and cross network over a dictionary of categorical columns."""
import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int


class Cross(nnx.Module):
    def __init__(self, dim: int, rank: int | None, rngs: nnx.Rngs):
        self.low_rank = rank is not None
        if rank is not None:
            self.down = nnx.Linear(dim, rank, rngs=rngs)  # mutant: self.down = nnx.Linear(rank, dim, rngs=rngs)
        self.up = nnx.Linear(dim if rank is None else rank, dim, rngs=rngs)

    def __call__(self, x0: Float[Array, "b d"], x: Float[Array, "b d"]) -> Float[Array, "b d"]:
        h = self.down(x) if self.low_rank else x
        return x0 * self.up(h) + x  # mutant: return x0 * self.up(h) + h


class DCN(nnx.Module):
    def __init__(self, sizes: dict[str, int], dense: int, embed: int, hidden: int, mode: str, rngs: nnx.Rngs):
        self.names = tuple(sizes)
        self.mode = mode
        self.tables = nnx.Dict({name: nnx.Embed(n, embed, rngs=rngs) for name, n in sizes.items()})
        width = dense
        for _ in sizes:
            width += embed
        self.mean = nnx.BatchStat(jnp.zeros(dense))  # mutant: self.mean = nnx.BatchStat(jnp.zeros(width))
        self.cross = Cross(width, 3, rngs)
        self.deep = nnx.Linear(width, hidden, rngs=rngs)
        final = {"stacked": hidden, "parallel": hidden + width}[mode]
        self.head = nnx.Linear(final, 1, rngs=rngs)  # mutant: self.head = nnx.Linear(hidden, 1, rngs=rngs)

    def __call__(self, dense: Float[Array, "b f"], ids: Int[Array, "b cols"], train: bool = False) -> Float[Array, " b"]:
        if train:
            self.mean[...] = 0.9 * self.mean[...] + 0.1 * dense.mean(0)  # mutant: self.mean[...] = 0.9 * self.mean[...] + 0.1 * dense.mean(1)
        parts = [dense - self.mean[...]]
        parts += [self.tables[name](ids[:, i]) for i, name in enumerate(self.names)]  # mutant: parts += [self.tables[name](ids[i]) for i, name in enumerate(self.names)]
        x0 = jnp.concatenate(parts, axis=-1)
        crossed = self.cross(x0, x0)
        if self.mode == "stacked":
            h = jax.nn.relu(self.deep(crossed))
        else:
            h = jnp.concatenate([jax.nn.relu(self.deep(x0)), crossed], axis=-1)
        return self.head(h).squeeze()  # mutant: return self.head(h)


# --- proof ---
for _mode in ("stacked", "parallel"):
    DCN({"a": 9, "b": 8}, 5, 4, 6, _mode, nnx.Rngs(0))(jnp.ones((7, 5)), jnp.zeros((7, 2), int), True)
