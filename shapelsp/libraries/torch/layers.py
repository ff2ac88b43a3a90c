"""How a `torch.nn` class is described: the function that it calls, and the settings that it keeps for that."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeAlias

from shapelsp.infer.operations.coercion import NotUnderstood, to_dtype, to_size, to_values
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import GENERICS, Operation, expand, op
from shapelsp.infer.values import NONE, Arguments, Array, Either, List, Many, Tuple, Unknown, Value, exact, is_none
from shapelsp.infer.values.declarations import Origin
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.torch.modules import MODULE, with_hooks
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Run, Shape, Sizes, fixed_rank, is_ranked, lost
from shapelsp.shapes.sizes import Kind, Size, fresh

F = "torch.nn.functional"
TWINS = "{torch,torch.nn.functional}"


class Configured(Layer):
    """Passes its attributes to its rule, as the keywords of the same names."""

    def __init__(self, name: str, forward: Operation, attributes: dict[str, object]) -> None:
        super().__init__(name, forward, attributes, MODULE)
        code = forward.__code__
        # A bias fits by construction, and may be undecided between an array and None.
        self.keywords = [
            key for key in code.co_varnames[2 : code.co_argcount + code.co_kwonlyargcount] if key != "bias"
        ]

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        settings = {key: self.attributes[key] for key in self.keywords if key in self.attributes}
        return with_hooks(
            call, self, Arguments(arguments.positional, settings | arguments.named, arguments.open_named), super().call
        )

    def store(self, call: Call, name: str, value: Value) -> None:
        # Loading pretrained weights keeps their shape.
        is_vague = isinstance(value, Unknown) or (isinstance(value, Array) and not is_ranked(value.shape))
        if not (is_vague and isinstance(self.attributes.get(name), Array)):
            super().store(call, name, value)


class LayerSettings:
    """The arguments of a constructor. Reading one never fails: what is not known becomes a free size."""

    def __init__(self, call: Call, given: dict[str, Value]) -> None:
        self.call, self.given = call, given

    def has(self, name: str) -> bool:
        return name in self.given and not is_none(self.given[name])

    def size(self, name: str, default: Size | None = None) -> Size:
        if not self.has(name):
            return fresh() if default is None else default  # a lazy layer takes it from its first input
        return size_of(self.call, self.given[name], name)

    def sizes(self, name: str, count: int, default: Size = 1) -> Sizes:
        return per_axis(self.call, self.given.get(name), count, name, (default,) * count)

    def parameter(self, *shape: Size) -> Array:
        return self.parameter_of(shape)

    def parameter_of(self, shape: Shape) -> Array:
        """Of any width, since `.half()` and `.to()` may change that later."""
        given = self.call.narrowed(self.given.get("dtype", NONE))
        dtype = dtypes.ANY if isinstance(given, Either) else to_dtype(self.call, given)
        return Array(shape, dtypes.COMPLEX if dtype.within(dtypes.COMPLEX) else dtypes.FLOAT, "torch")

    def when(self, flag: str, value: Value, default: bool = True) -> Value:
        """An attribute that is None unless a flag is set."""
        condition = self.call.truth(self.given[flag]) if flag in self.given else default
        return (value if condition else NONE) if isinstance(condition, bool) else Either(condition, value, NONE)


Builder: TypeAlias = Callable[[LayerSettings], dict[str, object]]


def layer_class(names: str, forward: Operation, parameters: str = "", build: Builder | None = None) -> None:
    """Registers `torch.nn` classes. Their arguments become attributes, to which `build` adds the computed ones."""
    order = parameters.split()

    def make(call: Call, given: dict[str, Value]) -> Value:
        attributes: dict[str, object] = {key: value for key, value in given.items() if key in order}
        return Configured(call.name, forward, attributes | (build(LayerSettings(call, given)) if build else {}))

    def construct(call: Call, arguments: Arguments) -> Value:
        given = dict(arguments.named)
        is_open = arguments.open_named
        for key, item in zip(order, arguments.positional):
            if isinstance(item, Many):
                is_open = True
                break
            given[key] = item
        if is_open:
            given = {
                key: call.unknown(Why.NOT_CONSTANT(f"`{key}` may be passed through `*` or `**`")) for key in order
            } | given
        return make(call, given)

    def generic(name: str) -> Callable[[Call, Origin], Value]:
        def instance(call: Call, origin: Origin) -> Value:
            given: dict[str, Value] = {key: origin.part(f".{key}").unknown() for key in order}
            return make(call.named(name, "torch"), given)

        return instance

    for name in expand(f"torch.nn.{names}"):
        op(name)(construct)
        GENERICS[name] = generic(name)


def spatial_rank(call: Call) -> int:
    """The 2 of `conv2d` or `MaxPool2d`."""
    match = re.search(r"(\d)d", call.short_name)
    assert match is not None
    return int(match[1])


def size_of(call: Call, value: Value, name: str) -> Size:
    """A size, or a free one in its place."""
    value = call.narrowed(value)
    if not isinstance(value, Either):
        try:
            return to_size(call, value)
        except NotUnderstood:
            pass
    return fresh(Why.LIBRARY(f"`{name}` is not known"))


def per_axis(call: Call, value: Value | None, count: int, name: str, default: Sizes = ()) -> Sizes:
    """One size for each axis, from one size or a sequence of them."""
    value = call.narrowed(value or NONE)
    if is_none(value) and default:
        return default
    if isinstance(value, Tuple | List) and exact(value.items) is not None:
        sizes = tuple(size_of(call, item, name) for item in to_values(call, value))
        if len(sizes) in (1, count):
            return sizes * (count // len(sizes))
        if not sizes and default:
            return default
    elif not isinstance(value, Unknown) or call.is_number(value) or (name != "padding" and (count == 1 or value.name)):
        # A given may be a tuple, but one size for all axes is a case that must work too.
        size = size_of(call, value, name)
        if isinstance(size, int) or not any(symbol.cause for symbol in size.symbols):
            return (size,) * count
    return tuple(fresh(Why.LIBRARY(f"`{name}` is not known")) for _ in range(count))


@op("torch.nn.modules.utils.{_single,_pair,_triple,_quadruple}")
def for_each_axis(call: Call, x: Value) -> Value:
    if isinstance(x, Tuple | List):
        return Tuple(call.items(x))
    if not call.is_number(x):
        raise NotUnderstood
    return Tuple((x,) * (1 + ("_single", "_pair", "_triple", "_quadruple").index(call.short_name)))


def require_rank(call: Call, shape: Shape, *ranks: int, what: str = "its input") -> None:
    """Unlike `call.ranked`, it lets a shape through that may have one of these ranks."""
    if is_ranked(shape) or fixed_rank(shape) > max(ranks):
        call.ranked(shape, *ranks, what=what)


def past_batch(call: Call, shape: Shape, wanted: Size) -> bool:
    """Whether a shape is one known axis and a lost run, and that axis cannot be the one which a layer wants."""
    if len(shape) != 2 or isinstance(shape[0], Run) or not isinstance(shape[1], Run) or shape[1].kind is Kind.DECLARED:
        return False
    sizes = constant_of(call, shape[0]), constant_of(call, wanted)
    return None not in sizes and sizes[0] != sizes[1]


def last_axes(call: Call, shape: Shape, count: int, what: str = "its input") -> tuple[Shape, Sizes]:
    """As `call.trailing`, but with free sizes where the axes cannot be told from a run."""
    try:
        return call.trailing(shape, count, what)
    except NotUnderstood as gap:
        cause = gap.cause or Why.NOT_CONSTANT("an axis is not known")
        known = 0
        while is_ranked(shape[len(shape) - known - 1 :]):
            known += 1
        tail = (*(fresh(cause) for _ in range(count - known)), *shape[len(shape) - known :])
        assert is_ranked(tail)
        return lost(cause, gap.origin), tail


def axes(call: Call, shape: Shape, rank: int, what: str = "its input") -> Sizes:
    """The sizes of a shape that must have this rank; free ones where they are not known."""
    try:
        return call.ranked(shape, rank, what=what)
    except NotUnderstood:
        return last_axes(call, shape, rank, what)[1]


def image(call: Call, input: Array, rank: int, *, any_rank: bool = False) -> tuple[Shape, Size, Sizes]:
    """The batch axis if there is one, the channels, and the spatial axes."""
    if not any_rank:
        require_rank(call, input.shape, rank + 1, rank + 2)
    if not any_rank and not is_ranked(input.shape) and fixed_rank(input.shape) == rank + 2:
        sizes = axes(call, input.shape, rank + 2)
        return sizes[:1], sizes[1], sizes[2:]
    batch, (channels, *spatial) = last_axes(call, input.shape, rank + 1)
    return batch, channels, tuple(spatial)


def constant_of(call: Call, size: Size) -> int | None:
    resolved = call.resolve(size)
    return resolved if isinstance(resolved, int) else None


def require_multiple(call: Call, size: Size, factor: Size, what: str) -> None:
    number, divisor = constant_of(call, size), constant_of(call, factor)
    if number is not None and divisor and number % divisor:
        call.fail(f"`{call.short_name}` needs {what} to be a multiple of {divisor}, but it is {number}")


def floats(call: Call, input: Array, what: str = "its input") -> DType:
    """The dtype of an operand that cannot hold integers."""
    call.require_dtype(input, dtypes.INEXACT, what)
    return DType((input.dtype & (dtypes.COMPLEX if input.dtype.outside(dtypes.FLOAT) else dtypes.FLOAT)).names)


def weighted(call: Call, input: Array, weight: Array) -> DType:
    """The dtype of a product with weights. Widths of float may differ, since autocast may reconcile them."""
    if weight.dtype.within(dtypes.INEXACT):
        return floats(call, input)
    if input.dtype.within(dtypes.INEXACT):
        call.require_dtype(weight, dtypes.INEXACT, "its weight")
    return input.dtype if input.dtype.outside(weight.dtype) else input.dtype & weight.dtype
