"""MLP-Mixer in NNX, configured from a dataclass."""
import dataclasses

import einops
import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float


@dataclasses.dataclass
class MixerConfig:
    image: int
    patch: int
    width: int
    hidden: int
    depth: int
    classes: int

    @property
    def tokens(self):
        return (self.image // self.patch) ** 2


def feed_forward(dim, hidden, rngs):
    return nnx.Sequential(nnx.Linear(dim, hidden, rngs=rngs), nnx.gelu, nnx.Linear(hidden, dim, rngs=rngs))  # mutant: return nnx.Sequential(nnx.Linear(dim, hidden, rngs=rngs), nnx.gelu, nnx.Linear(dim, hidden, rngs=rngs))


class MixerBlock(nnx.Module):
    def __init__(self, cfg, rngs):
        self.norm1 = nnx.LayerNorm(cfg.width, rngs=rngs)
        self.norm2 = nnx.LayerNorm(cfg.width, rngs=rngs)
        self.token_mix = feed_forward(cfg.tokens, cfg.hidden, rngs)  # mutant: self.token_mix = feed_forward(cfg.width, cfg.hidden, rngs)
        self.channel_mix = feed_forward(cfg.width, cfg.hidden, rngs)

    def __call__(self, x: Float[Array, "b n d"]) -> Float[Array, "b n d"]:
        y = self.token_mix(self.norm1(x).swapaxes(1, 2))
        x = x + y.swapaxes(1, 2)  # mutant: x = x + y
        return x + self.channel_mix(self.norm2(x))  # mutant: return x + self.token_mix(self.norm2(x))


class Mixer(nnx.Module):
    def __init__(self, cfg: MixerConfig, rngs: nnx.Rngs):
        size = (cfg.patch, cfg.patch)
        self.stem = nnx.Conv(3, cfg.width, size, strides=size, rngs=rngs)  # mutant: self.stem = nnx.Conv(3, cfg.width, size, rngs=rngs)
        self.blocks = nnx.List([MixerBlock(cfg, rngs) for _ in range(cfg.depth)])
        self.head = nnx.Linear(cfg.width, cfg.classes, rngs=rngs)

    def __call__(self, img: Float[Array, "b s s 3"]) -> Float[Array, "b classes"]:
        x = einops.rearrange(self.stem(img), "b h w c -> b (h w) c")  # mutant: x = einops.rearrange(self.stem(img), "b c h w -> b (h w) c")
        for block in self.blocks:
            x = block(x)
        return self.head(x.mean(1))  # mutant: return self.head(x.mean(-1))


def mixup(key, img: Float[Array, "b s s 3"], target: Float[Array, "b k"]) -> tuple[Float[Array, "b s s 3"], Float[Array, "b k"]]:
    lam = jax.random.beta(key, 0.4, 0.4, (len(img), 1))
    weight = lam.reshape(-1, 1, 1, 1)  # mutant: weight = lam
    return weight * img + (1 - weight) * img[::-1], lam * target + (1 - lam) * jnp.flip(target, 0)


# --- proof ---
def go():
    im, _ = mixup(jax.random.key(0), jnp.ones((5, 12, 12, 3)), jnp.ones((5, 7)))
    return Mixer(MixerConfig(12, 4, 10, 14, 2, 7), nnx.Rngs(0))(im)
jax.eval_shape(go)
