"""What only NumPy has."""
