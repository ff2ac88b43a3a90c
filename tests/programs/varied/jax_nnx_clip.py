"""A small CLIP in Flax nnx: two towers, a contrastive loss and zero-shot labels."""
import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Integer


def unit(x: Float[Array, "*rows embed"]) -> Float[Array, "*rows embed"]:
    return x / jnp.linalg.norm(x, axis=-1, keepdims=True)  # mutant: return x / jnp.linalg.norm(x, axis=-1)


class ImageTower(nnx.Module):
    def __init__(self, width: int, embed: int, *, rngs: nnx.Rngs):
        self.patches = nnx.Conv(3, width, kernel_size=(4, 4), strides=(4, 4), rngs=rngs)
        self.norm = nnx.LayerNorm(width, rngs=rngs)
        self.head = nnx.Linear(width, embed, use_bias=False, rngs=rngs)

    def __call__(self, pixels: Float[Array, "batch height width 3"]) -> Float[Array, "batch embed"]:
        grid = nnx.gelu(self.patches(pixels))
        pooled = grid.mean(axis=(1, 2))  # mutant: pooled = grid.mean(axis=(2, 3))
        return self.head(self.norm(pooled))


class TextTower(nnx.Module):
    def __init__(self, vocab: int, context: int, width: int, embed: int, *, rngs: nnx.Rngs):
        self.tokens = nnx.Embed(vocab, width, rngs=rngs)
        self.positions = nnx.Param(jnp.zeros((context, width)))
        self.attention = nnx.MultiHeadAttention(num_heads=2, in_features=width, decode=False, rngs=rngs)
        self.head = nnx.Linear(width, embed, use_bias=False, rngs=rngs)  # mutant: self.head = nnx.Linear(embed, width, use_bias=False, rngs=rngs)

    def __call__(self, ids: Integer[Array, "batch seq"]) -> Float[Array, "batch embed"]:
        batch, seq = ids.shape
        x = self.tokens(ids) + self.positions[:seq]  # mutant: x = self.tokens(ids) + self.positions[:, :seq]
        x = x + self.attention(x, mask=nnx.make_causal_mask(ids))
        eot = x[jnp.arange(batch), ids.argmax(axis=-1)]  # mutant: eot = x[:, ids.argmax(axis=-1)]
        return self.head(eot)


class CLIP(nnx.Module):
    def __init__(self, vocab: int, context: int, width: int, embed: int, *, rngs: nnx.Rngs):
        self.image = ImageTower(width, embed, rngs=rngs)
        self.text = TextTower(vocab, context, width, embed, rngs=rngs)
        self.log_scale = nnx.Param(jnp.log(1 / 0.07))

    def __call__(self, pixels: Float[Array, "images h w 3"], ids: Integer[Array, "texts seq"]) -> Float[Array, "images texts"]:
        return jnp.exp(self.log_scale[...]) * unit(self.image(pixels)) @ unit(self.text(ids)).T


def contrastive_loss(logits: Float[Array, "n n"]) -> Float[Array, ""]:
    both = jax.nn.log_softmax(logits, axis=0) + jax.nn.log_softmax(logits, axis=1)
    return -0.5 * jnp.diag(both).mean()


def zero_shot(
    model: CLIP, pixels: Float[Array, "batch h w 3"], prompts: Integer[Array, "classes templates seq"]
) -> Integer[Array, " batch"]:
    classes, templates, seq = prompts.shape
    logits = model(pixels, prompts.reshape(classes * templates, seq))  # mutant: logits = model(pixels, prompts.reshape(classes, templates * seq))
    return logits.reshape(-1, classes, templates).mean(-1).argmax(-1)  # mutant: return logits.reshape(-1, classes, templates).mean(-1).max(-1)


# --- proof ---
clip = CLIP(19, 9, 12, 10, rngs=nnx.Rngs(0))
photos = jnp.ones((5, 8, 16, 3))
contrastive_loss(clip(photos, jnp.ones((5, 7), dtype=int)))
zero_shot(clip, photos, jnp.ones((3, 2, 7), dtype=int))
