"""`torch.compile`, `torch.export` and TorchScript: their regions, and what is hostile in them."""
