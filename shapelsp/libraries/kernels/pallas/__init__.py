"""`jax.experimental.pallas`."""
