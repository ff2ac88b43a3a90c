"""Checks jaxtyping annotations statically. Imports nothing, so that `shapelsp.runtime` stays free."""
