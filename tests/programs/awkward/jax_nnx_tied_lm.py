"""A recurrent language model with a padded vocabulary and optionally tied weights."""
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int


@dataclass(frozen=True)
class Config:
    vocab: int
    embed: int
    hidden: int
    tie: bool = True  # tying needs embed == hidden
    multiple: int = 8

    @property
    def padded_vocab(self) -> int:
        return (self.vocab + self.multiple - 1) // self.multiple * self.multiple


class LM(nnx.Module):
    def __init__(self, cfg: Config, rngs: nnx.Rngs):
        self.cfg = cfg
        self.embed = nnx.Embed(cfg.padded_vocab, cfg.embed, rngs=rngs)  # mutant: self.embed = nnx.Embed(cfg.embed, cfg.padded_vocab, rngs=rngs)
        self.gates = nnx.Linear(cfg.embed + cfg.hidden, 2 * cfg.hidden, rngs=rngs)  # mutant: self.gates = nnx.Linear(cfg.embed, 2 * cfg.hidden, rngs=rngs)
        self.head = None if cfg.tie else nnx.Linear(cfg.hidden, cfg.padded_vocab, rngs=rngs)
        self.bias = nnx.Param(jnp.zeros(cfg.vocab))  # mutant: self.bias = nnx.Param(jnp.zeros(cfg.padded_vocab))

    def __call__(
        self, ids: Int[Array, "b t"], state: Float[Array, "b h"] | None = None
    ) -> tuple[Float[Array, "b t vocab"], Float[Array, "b h"]]:
        if state is None:
            state = jnp.zeros((ids.shape[0], self.cfg.hidden))  # mutant: state = jnp.zeros((ids.shape[1], self.cfg.hidden))
        x = self.embed(ids)
        outputs = []
        for t in range(ids.shape[1]):
            z, new = jnp.split(self.gates(jnp.concatenate([x[:, t], state], -1)), 2, -1)
            state = state + nnx.sigmoid(z) * (jnp.tanh(new) - state)
            outputs.append(state)
        h = jnp.stack(outputs, axis=1)  # mutant: h = jnp.stack(outputs)
        logits = self.embed.attend(h) if self.cfg.tie else self.head(h)
        return logits[..., : self.cfg.vocab] + self.bias[...], state


def generate(model: LM, prompt: Int[Array, "b t"], steps: int) -> Int[Array, "b t+{steps}"]:
    tokens, fresh, state = prompt, prompt, None
    for _ in range(steps):
        logits, state = model(fresh, state)
        fresh = logits[:, -1:].argmax(-1)  # mutant: fresh = logits[:, -1].argmax(-1)
        tokens = jnp.concatenate([tokens, fresh], axis=1)  # mutant: tokens = jnp.concatenate([tokens, fresh])
    return tokens


# --- proof ---
generate(LM(Config(13, 6, 6), nnx.Rngs(0)), jnp.zeros((3, 4), int), 2)
generate(LM(Config(13, 5, 6, False), nnx.Rngs(0)), jnp.zeros((3, 4), int), 2)
