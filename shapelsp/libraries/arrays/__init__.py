"""Operations that torch, JAX and NumPy have in common."""
