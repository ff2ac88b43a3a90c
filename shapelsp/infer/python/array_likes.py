"""Instances of a project's class that has `shape` and `dtype`, which is all that jaxtyping asks of an array."""

from __future__ import annotations

from shapelsp.infer.operations import containers
from shapelsp.infer.python import attributes, classes
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Array, Class, DTypeValue, Instance, Tuple
from shapelsp.infer.values.declarations import Origin
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import Run, Shape, is_ranked
from shapelsp.shapes.sizes import Kind, Symbol
from shapelsp.syntax.source import Located


def as_array(m: Machine, instance: Instance, node: Located) -> Array | None:
    """None if its shape is not followed."""
    if not classes.find_member(m, instance.cls, "shape") and "shape" not in instance.attributes and not instance.label:
        return None
    with m.ledger.silence():
        sizes, dtype = (m.narrow(attributes.load(m, instance, name, node)) for name in ("shape", "dtype"))
    shape = containers.as_shape(sizes.items) if isinstance(sizes, Tuple) else None
    if shape is None:
        return None
    return Array(shape, dtype.dtype if isinstance(dtype, DTypeValue) else dtypes.ANY, "other", cls=instance.cls)


def assume_shape(m: Machine, instance: Instance, shape: Shape, node: Located) -> None:
    """For an annotated `self`: the axis names stand for its own sizes, so two of them may be one size."""
    if (array := as_array(m, instance, node)) is None:
        return
    own = array.shape
    while own and shape and not isinstance(own[-1], Run) and not isinstance(shape[-1], Run):
        m.facts.assume(shape[-1], own[-1])
        own, shape = own[:-1], shape[:-1]
    if len(shape) == 1 and isinstance(shape[0], Run) and is_ranked(own):
        m.facts.assume_run(shape[0], own)


def with_shape(m: Machine, cls: Class, shape: Shape, origin: Origin) -> Instance | None:
    """A generic instance whose sizes are tied to this shape, if its own is made of what its constructor was given."""
    if not origin.name or not origin.place or "[]" in origin.name or not m.annotated or not is_ranked(shape):
        return None
    instance = Instance(cls, label=origin.name)
    own = as_array(m, instance, origin.place.node) if classes.has_instances(m, cls) else None
    givens = [axis for axis in (own.shape if own else ()) if isinstance(axis, Symbol) and axis.kind is Kind.GIVEN]
    if own is None or not len(own.shape) == len(set(givens)) == len(shape):
        return None
    for given, size in zip(givens, shape):
        m.facts.tie(given, size)
    return instance
