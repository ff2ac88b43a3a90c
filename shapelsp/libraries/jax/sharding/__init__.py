"""Meshes, layouts, `shard_map` and the collectives: how JAX spreads arrays over devices."""
