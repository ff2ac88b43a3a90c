"""`jax.example_libraries.stax`, in which a layer is a pair of an `init` and an `apply` function."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from shapelsp.infer.operations.coercion import to_size
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import define, op
from shapelsp.infer.values import Arguments, Array, Int, List, Native, Tuple, Value, element_of, key_of, shape_value
from shapelsp.libraries.jax.windows import slide, windows
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import Shape, Sizes
from shapelsp.shapes.sizes import Size, fresh, product

_STAX = "jax.example_libraries.stax"
_ELEMENTWISE = "Identity Relu LeakyRelu Elu Selu Gelu Sigmoid Softplus Tanh Exp Softmax LogSoftmax".split()
# From the shape of an input: that of the output, and those of the weights.
_Shapes: TypeAlias = Callable[[Call, Shape], tuple[Shape, list[Shape]]]


class _Function(Native):
    def __init__(self, name: str, rule: Callable[..., object]) -> None:
        self.name, self.rule = name, rule

    def call(self, call: Call, arguments: Arguments) -> Value:
        return call.apply(f"{_STAX}.{self.name}", self.rule, arguments)


def _layer(name: str, shapes: _Shapes) -> Tuple:
    def init(call: Call, rng: object, input_shape: Value) -> Value:
        """The batch may be given as -1, so sizes are not checked here."""
        sizes = tuple(fresh() if key_of(element_of(each)) == -1 else None for each in call.items(input_shape))
        given = tuple(free or to_size(call, element_of(each)) for free, each in zip(sizes, call.items(input_shape)))
        output, weights = shapes(call, given)
        return Tuple((shape_value(output), Tuple(tuple(call.array(each, dtypes.FLOAT) for each in weights))))

    def apply(call: Call, params: Value, inputs: Array, **options: object) -> Array:
        output, weights = shapes(call, inputs.shape)
        for wanted, given in zip(weights, params.items if isinstance(params, Tuple | List) else ()):
            if isinstance(given, Array):
                call.help = "the weights have the sizes that `init` was given"
                call.same_shape(wanted, given.shape)
        return call.array(output, inputs.dtype | dtypes.FLOAT32 if name == "Flatten" else dtypes.FLOAT)

    return Tuple((_Function(name, init), _Function(name, apply)))


def _flat(call: Call, shape: Shape) -> tuple[Shape, list[Shape]]:
    first, *rest = call.ranked(shape)
    return (first, product(rest)), []


define(f"{_STAX}.Flatten", _layer("Flatten", _flat))
for _name in _ELEMENTWISE:
    define(f"{_STAX}.{_name}", _layer(_name, lambda call, shape: (shape, [])))


@op(f"{_STAX}.{{Dropout,BatchNorm}}")
def same_shape(call: Call, *others: object, **options: object) -> Value:
    return _layer(call.short_name, lambda call, shape: (shape, []))


@op(f"{_STAX}.Dense")
def dense(call: Call, out_dim: Size, *others: object, **options: object) -> Value:
    def shapes(call: Call, shape: Shape) -> tuple[Shape, list[Shape]]:
        batch, (features,) = call.trailing(shape, 1)
        return (*batch, out_dim), [(features, out_dim), (out_dim,)]

    return _layer("Dense", shapes)


@op(f"{_STAX}.Conv")
def convolution(
    call: Call,
    out_chan: Size,
    filter_shape: Sizes,
    strides: Value | None = None,
    padding: Value | None = None,
    **_: object,
) -> Value:
    moves = windows(call, filter_shape, strides, padding or 0)

    def shapes(call: Call, shape: Shape) -> tuple[Shape, list[Shape]]:
        batch, *sizes, channels = call.ranked(shape, 4)
        weights: list[Shape] = [(*filter_shape, channels, out_chan), (1, 1, 1, out_chan)]
        return (batch, *slide(call, tuple(sizes), moves), out_chan), weights

    return _layer("Conv", shapes)


@op(f"{_STAX}.{{Max,Sum,Avg}}Pool")
def pool(call: Call, window_shape: Sizes, strides: Value | None = None, padding: Value | None = None) -> Value:
    moves = windows(call, window_shape, strides, padding or 0)

    def shapes(call: Call, shape: Shape) -> tuple[Shape, list[Shape]]:
        batch, *sizes, channels = call.ranked(shape, len(window_shape) + 2)
        return (batch, *slide(call, tuple(sizes), moves), channels), []

    return _layer(call.short_name, shapes)


@op(f"{_STAX}.serial")
def serial(call: Call, *layers: Value) -> Value:
    def init(call: Call, rng: object, input_shape: Value) -> Value:
        made = []
        for layer in layers:
            pair = call.invoke(call.subscript(layer, Int(0)), call.unknown(), input_shape)
            input_shape = call.subscript(pair, Int(0))
            made.append(call.subscript(pair, Int(1)))
        return Tuple((input_shape, List(made)))

    def apply(call: Call, params: Value, inputs: Value, **options: object) -> Value:
        for at, layer in enumerate(layers):
            inputs = call.invoke(call.subscript(layer, Int(1)), call.subscript(params, Int(at)), inputs)
        return inputs

    return Tuple((_Function("serial", init), _Function("serial", apply)))
