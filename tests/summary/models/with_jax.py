import equinox as eqx
import jax
import jax.numpy as jnp
from flax import linen, nnx

KEY = jax.random.key(0)


class Tower(eqx.Module):
    layers: list
    shift: jax.Array
    order: jax.Array
    spare: eqx.nn.Linear
    width: int = eqx.field(static=True)

    def __init__(self, width, key):
        keys = jax.random.split(key, 3)
        self.layers = [eqx.nn.Linear(4, width, key=keys[0]), jax.nn.relu, eqx.nn.Linear(width, 2, key=keys[1])]
        self.shift = jnp.zeros(2)
        self.order = jnp.arange(5)
        self.spare = eqx.nn.Linear(3, 3, key=keys[2])
        self.width = width

    def __call__(self, x):
        for layer in self.layers:
            x = jax.vmap(layer)(x)
        return x + self.shift


class Cell(linen.Module):
    width: int

    @linen.compact
    def __call__(self, x):
        scale = self.param("scale", linen.initializers.ones, (x.shape[-1],))
        hidden = linen.Dense(self.width, kernel_init=linen.initializers.normal(0.02))(x * scale)
        return linen.Dense(x.shape[-1])(linen.relu(hidden))


class Stack(linen.Module):
    last: linen.Module

    def setup(self):
        self.shared = Cell(5)
        self.others = [Cell(3) for _ in range(2)]
        self.spare = linen.Dense(7)

    def __call__(self, x):
        x = self.shared(self.shared(x))
        for cell in self.others:
            x = cell(x)
        return self.last(x)


class Stepped(linen.Module):
    cell: linen.Module

    @linen.compact
    def __call__(self, x):
        return self.cell(self.cell.initialize_carry(KEY, x.shape), x)[1]


class Counter(nnx.Module):
    def __init__(self, rngs):
        self.layers = nnx.List([nnx.Linear(4, 4, rngs=rngs) for _ in range(2)])
        self.again = self.layers[0]
        self.gain = nnx.Param(jnp.ones(4))
        self.seen = nnx.BatchStat(jnp.zeros(4))
        self.spare = nnx.Embed(3, 2, rngs=rngs)

    def __call__(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.again(x) * self.gain
