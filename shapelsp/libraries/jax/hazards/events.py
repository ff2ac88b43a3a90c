"""The hazards that only JAX has, with what their fixes need."""

from dataclasses import dataclass

from shapelsp.libraries.tracing.events import Hazard
from shapelsp.syntax.spans import Span


@dataclass(frozen=True, kw_only=True)
class StaticArray(Hazard):
    declaration: Span | None = None  # of the field, if making it dynamic is a cure


@dataclass(frozen=True, kw_only=True)
class CheckedPytree(Hazard):
    checker: str


@dataclass(frozen=True, kw_only=True)
class Mutation(Hazard):
    statement: Span | None = None  # if the array is in a variable that the statement could assign
    is_sole_holder: bool = False  # nothing but that variable can hold the array


@dataclass(frozen=True, kw_only=True)
class SideEffect(Hazard):
    prints_arrays: bool = False  # it is a `print` of nothing but text and what `jax.debug.print` takes


class Leak(Hazard):
    """A tracer is kept where it outlives its trace."""


class BadStatic(Hazard):
    """A static argument cannot be hashed or does not exist, or one that must be static is not."""


class UseAfterDonation(Hazard):
    """An array is read after a call that took its buffer."""


class KeyReuse(Hazard):
    """A random key is consumed twice."""
