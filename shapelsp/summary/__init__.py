"""A model's layers, with their shapes and parameter counts, from interpreting its construction and one call."""
