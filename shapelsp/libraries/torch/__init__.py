"""What only PyTorch has."""
