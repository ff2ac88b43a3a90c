"""A DenseNet with optional bottlenecks, and a subclass that keeps the spatial map."""
from typing import Sequence

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int


class DenseBlock(nn.Module):
    layers: int
    growth: int
    bottleneck: bool = True

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c+{self.layers}*{self.growth}"]:
        for _ in range(self.layers):
            y = nn.relu(nn.LayerNorm()(x))
            if self.bottleneck:
                y = nn.Conv(4 * self.growth, (1, 1))(y)
            y = nn.Conv(self.growth, (3, 3))(y)  # mutant: y = nn.Conv(self.growth, (3, 3), padding="VALID")(y)
            x = jnp.concatenate([x, y], axis=-1)  # mutant: x = jnp.concatenate([x, y], axis=1)
        return x


class DenseNet(nn.Module):
    stages: Sequence[int]
    growth: int
    classes: int

    def pool(self, x):
        return x.mean(axis=(1, 2))  # mutant: return x.mean(axis=(2, 3))

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b ... classes"]:
        for i, layers in enumerate(self.stages):
            x = DenseBlock(layers, self.growth)(x)
            if i != len(self.stages) - 1:
                x = nn.avg_pool(nn.Conv(x.shape[-1] // 2, (1, 1))(x), (2, 2), (2, 2))
        scale = self.param("scale", nn.initializers.ones, (x.shape[-1],))  # mutant: scale = self.param("scale", nn.initializers.ones, (x.shape[1],))
        return nn.Dense(self.classes)(self.pool(x) * scale)


class DenseSegmenter(DenseNet):
    def pool(self, x):
        return x


def pixel_loss(model: DenseSegmenter, params, x: Float[Array, "b h w c"], y: Int[Array, "b h w"]) -> Float[Array, " b"]:
    logits = model.apply(params, x)
    if logits.shape[1:3] != y.shape[1:]:
        logits = jax.image.resize(logits, (*y.shape, model.classes), "nearest")  # mutant: logits = jax.image.resize(logits, y.shape[1:], "nearest")
    picked = jnp.take_along_axis(nn.log_softmax(logits), y[..., None], -1)  # mutant: picked = jnp.take_along_axis(nn.log_softmax(logits), y, -1)
    return -picked.squeeze(-1).mean((1, 2))  # mutant: return -picked.mean((1, 2))


# --- proof ---
_x = jnp.ones((2, 10, 14, 3))
jax.eval_shape(DenseNet((2, 1), 4, 6).init, jax.random.key(0), _x)
_m = DenseSegmenter((2, 1), 4, 6)
jax.eval_shape(lambda: pixel_loss(_m, _m.init(jax.random.key(0), _x), _x, jnp.zeros((2, 10, 14), int)))
