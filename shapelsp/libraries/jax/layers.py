"""What the layers of Equinox and Flax have in common."""

from __future__ import annotations

from collections.abc import Callable

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import GENERICS, expand
from shapelsp.infer.values import Array, Value, given_kind
from shapelsp.infer.values.declarations import Origin
from shapelsp.libraries.layer import Layer
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape
from shapelsp.shapes.sizes import Size, Symbol

_FAMILIES = ("flax.linen", "flax.nnx", "equinox")


def layer(call: Call, forward: Callable[..., object], **attributes: object) -> Layer:
    """What the rule of a layer's class returns."""
    return named_layer(call.name, forward, **attributes)


def named_layer(name: str, forward: Callable[..., object], /, **attributes: object) -> Layer:
    family = next(family for family in _FAMILIES if name.startswith(family))
    return Layer(name, forward, attributes, f"{family}.Module")


def parameter_dtype(*asked: DType | None) -> DType:
    """Floats, unless the layer is told to work in complex numbers."""
    if any(dtype is not None and dtype.within(dtypes.COMPLEX) for dtype in asked):
        return dtypes.COMPLEX
    return dtypes.FLOAT


def weights(shape: Shape, dtype: DType = dtypes.FLOAT) -> Array:
    return Array(shape, dtype, "jax")


def computed(call: Call, shape: Shape, source: Array, parameters: DType = dtypes.FLOAT) -> Array:
    """The result of combining an input with a layer's parameters."""
    if dtypes.COMPLEX.names >= source.dtype.names or parameters.within(dtypes.COMPLEX):
        return call.array(shape, dtypes.COMPLEX)
    known_real = source.dtype.outside(dtypes.COMPLEX)
    return call.array(shape, dtypes.FLOAT if known_real else dtypes.INEXACT)


def generic(names: str) -> Callable[[Callable[[str, Callable[[str], Size]], Value]], None]:
    """Registers the layer that stands for a parameter or field annotated with its class.

    The function is given the name of the class, and a maker of the sizes that the constructor would have been passed.
    """

    def register(build: Callable[[str, Callable[[str], Size]], Value]) -> None:
        def make(name: str) -> Callable[[Call, Origin], Value]:
            def value(call: Call, origin: Origin) -> Value:
                path = origin.name or "[]"
                return build(name, lambda field: Symbol(f"{path}.{field}", given_kind(path), origin=origin.place))

            return value

        GENERICS.update({name: make(name) for name in expand(names)})

    return register
