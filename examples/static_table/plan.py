"""Works out the shapes of the training state without allocating it."""

import jax
import jax.numpy as jnp
from state import TrainState

print(jax.eval_shape(lambda: TrainState(jnp.zeros(1024))))
