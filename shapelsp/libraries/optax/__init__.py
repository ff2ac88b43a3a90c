"""Optax: losses, optimizers and schedules."""
