"""The language server. It speaks the protocol and keeps time; what it says comes from `analysis`."""
