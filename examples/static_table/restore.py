"""Builds a model without its weights, as one does before loading a checkpoint."""

import equinox as eqx
import jax
import jax.numpy as jnp
from rotary import Rotary

skeleton = eqx.filter_eval_shape(Rotary, 8, 4)
model = jax.tree.map(lambda leaf: jnp.ones(leaf.shape, leaf.dtype), skeleton)
print(model(jnp.ones((8, 4))).sum())
