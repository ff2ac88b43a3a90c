"""The data side of torchvision, and the pictures of PIL. Its models are read from their source."""
