"""Sizes, shapes, dtypes and the jaxtyping grammar. No Python syntax and no I/O."""
