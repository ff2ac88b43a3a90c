"""Block-local attention that pads to a multiple of the block and may look one block back."""
from typing import Optional

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Float


def pad_to_multiple(x, multiple, axis):
    extra = -x.shape[axis] % multiple
    if extra == 0:
        return x
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, extra)
    return jnp.pad(x, widths)


def with_previous(x):
    return jnp.concatenate([jnp.roll(x, 1, axis=1).at[:, 0].set(0), x], axis=2)  # mutant: return jnp.concatenate([jnp.roll(x, 1, axis=1).at[:, 0].set(0), x], axis=1)


class LocalAttention(nn.Module):
    heads: int
    block: int
    look_back: bool = True
    qkv_features: Optional[int] = None

    @nn.compact
    def __call__(self, x: Float[Array, "b t d"], mask: Optional[Bool[Array, "b t"]] = None) -> Float[Array, "b t d"]:
        b, t, d = x.shape
        inner = self.qkv_features or d
        if mask is None:
            mask = jnp.ones(x.shape[:-1], bool)  # mutant: mask = jnp.ones(x.shape, bool)
        x = pad_to_multiple(x, self.block, 1)
        mask = pad_to_multiple(mask, self.block, 1).reshape(b, -1, self.block)
        n = x.shape[1] // self.block  # mutant: n = t // self.block
        q, k, v = (nn.Dense(inner)(x).reshape(b, n, self.block, self.heads, inner // self.heads) for _ in range(3))
        if self.look_back:
            k, v = with_previous(k), with_previous(v)  # mutant: k = with_previous(k)
        span = 2 * self.block if self.look_back else self.block
        bias = self.param("bias", nn.initializers.zeros, (self.heads, self.block, span))  # mutant: bias = self.param("bias", nn.initializers.zeros, (self.heads, span, self.block))
        logits = jnp.einsum("bnqhe,bnkhe->bnhqk", q, k) + bias
        if self.look_back:
            mask = with_previous(mask)
        logits = jnp.where(mask[:, :, None, None], logits, -1e9)  # mutant: logits = jnp.where(mask[:, :, None], logits, -1e9)
        out = jnp.einsum("bnhqk,bnkhe->bnqhe", nn.softmax(logits), v).reshape(b, -1, inner)
        if inner != d:
            out = nn.Dense(d)(out)
        return out[:, :t]  # mutant: return out


# --- proof ---
jax.eval_shape(LocalAttention(2, 4, qkv_features=12).init, jax.random.key(0), jnp.ones((3, 17, 10)))
jax.eval_shape(LocalAttention(2, 4, False).init, jax.random.key(0), jnp.ones((3, 16, 10)))
