"""Stands for a library of named arrays, such as haliax."""

import equinox as eqx
import jax


class NamedArray(eqx.Module):
    array: jax.Array
    axes: tuple[str, ...] = eqx.field(static=True)


def named(array, *axes):
    return NamedArray(array, axes)
