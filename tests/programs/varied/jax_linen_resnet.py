"""A small squeeze-and-excitation ResNet in Flax linen."""
import functools
from typing import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int


class SqueezeExcite(nn.Module):
    ratio: int = 2

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        c = x.shape[-1]
        s = x.mean(axis=(1, 2))  # mutant: s = x.mean(axis=(2, 3), keepdims=True)
        s = nn.relu(nn.Dense(c // self.ratio)(s))
        s = nn.sigmoid(nn.Dense(c)(s))  # mutant: s = nn.sigmoid(nn.Dense(c // self.ratio)(s))
        return x * s[:, None, None, :]  # mutant: return x * s[:, :, None, None]


class Block(nn.Module):
    features: int
    stride: int = 1

    @nn.compact
    def __call__(self, x, train):
        conv = functools.partial(nn.Conv, self.features, use_bias=False)
        norm = functools.partial(nn.BatchNorm, use_running_average=not train)
        y = nn.relu(norm()(conv((3, 3), strides=self.stride)(x)))
        y = norm()(conv((3, 3))(y))  # mutant: y = norm()(conv((3, 3), padding="VALID")(y))
        if x.shape != y.shape:
            x = conv((1, 1), strides=self.stride)(x)  # mutant: x = conv((1, 1))(x)
        return nn.relu(x + SqueezeExcite()(y))


class ResNet(nn.Module):
    num_classes: int
    widths: Sequence[int] = (8, 16)

    @nn.compact
    def __call__(self, images: Float[Array, "b h w 3"], train: bool = False) -> Float[Array, "b {self.num_classes}"]:
        x = nn.Conv(self.widths[0], (3, 3))(images)
        for i, width in enumerate(self.widths):
            x = Block(width, stride=2 if i else 1)(x, train)
        x = jnp.mean(x, axis=(1, 2))  # mutant: x = jnp.mean(x, axis=1)
        return nn.Dense(self.num_classes)(x)


def evaluate(model: ResNet, variables, images: Float[Array, "b h w 3"], labels: Int[Array, " b"]) -> tuple[Float[Array, ""], Float[Array, ""]]:
    logits, _ = model.apply(variables, images, train=True, mutable=["batch_stats"])
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()  # mutant: loss = optax.softmax_cross_entropy(logits, labels).mean()
    return loss, jnp.mean(logits.argmax(-1) == labels)  # mutant: return loss, jnp.mean(logits.argmax(0) == labels)


# --- proof ---
def go():
    m, im = ResNet(7), jnp.ones((5, 12, 20, 3))
    return evaluate(m, m.init(jax.random.key(0), im), im, jnp.zeros(5, int))
jax.eval_shape(go)
