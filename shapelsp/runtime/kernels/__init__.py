"""The machinery of `verify`. Loaded only when a kernel is verified."""
