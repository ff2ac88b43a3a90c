import equinox as eqx
import jax.numpy as jnp
from labelled import NamedArray, named


class Rotary(eqx.Module):
    cos: NamedArray = eqx.field(static=True)

    def __init__(self, length, width):
        angles = jnp.outer(jnp.arange(length), 1e-4 ** (jnp.arange(width) / width))
        self.cos = named(jnp.cos(angles), "position", "width")

    def __call__(self, x):
        return x * self.cos.array
