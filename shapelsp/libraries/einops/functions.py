"""The functions and layers of einops."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, to_shape
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import (
    Arguments,
    Array,
    Const,
    Dict,
    Int,
    Item,
    List,
    Many,
    Value,
    element_of,
    exact,
    shape_value,
)
from shapelsp.libraries.arrays.outputs import accumulated
from shapelsp.libraries.arrays.promotion import promote
from shapelsp.libraries.einops import patterns
from shapelsp.libraries.einops.axes import Axes, given_sizes, operand, reading, split
from shapelsp.libraries.einops.patterns import PatternError
from shapelsp.libraries.layer import Layer
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Shape, element_count
from shapelsp.shapes.sizes import Size, fresh, total

_REDUCTIONS = ("min", "max", "sum", "mean", "prod", "any", "all")
_LAYER_FAMILIES = {"torch": "torch.nn.Module", "flax": "flax.linen.Module"}

for _name in ("rearrange", "reduce", "repeat", "einsum", "parse_shape"):
    alias(f"einops.einops.{_name}", f"einops.{_name}")
for _name in ("pack", "unpack"):
    alias(f"einops.packing.{_name}", f"einops.{_name}")


class _Transformation:
    """A checked pattern with the sizes passed beside it."""

    def __init__(self, call: Call, pattern: Value, reduction: Value | None, sizes: Arguments) -> None:
        self.reduction = reduction.value if isinstance(reduction, Const) else None
        self.operation = call.short_name.lower()
        if self.reduction in ("rearrange", "repeat"):  # `reduce` does these too
            self.operation = self.reduction
        elif isinstance(self.reduction, str) and self.reduction not in _REDUCTIONS:
            call.fail(f"`{self.reduction}` is not one of {', '.join(_REDUCTIONS)}", kind=FaultKind.PATTERN)
        self.given = given_sizes(call, sizes.named)
        with reading(call, pattern) as self.text:
            self.left, self.right = patterns.parse_transformation(self.text, self.operation)
            used = {name.text for name in patterns.names_of(self.left, self.right)}
            if unused := [name for name in self.given if name not in used]:
                raise PatternError(f"`{unused[0]}` is given a size but is not in the pattern", 0, len(self.text))
            if sizes.open_named:
                added = used - {name.text for name in patterns.names_of(self.left)} - self.given.keys()
                self.given |= {
                    name: fresh(Why.ARGUMENTS("the sizes passed with a pattern are not known")) for name in added
                }
            else:
                patterns.check_given(self.left, self.right, self.given)

    def apply(self, call: Call, tensor: Value) -> Array:
        array = operand(call, tensor)
        axes = Axes(call, self.text, self.given)
        axes.bind((self.left, array.shape))
        return call.array(axes.shape(self.right), self._dtype(call, array))

    def _dtype(self, call: Call, array: Array) -> DType:
        dtype = DType(array.dtype.names)
        if self.operation != "reduce" or self.reduction in ("min", "max"):
            return dtype
        if self.reduction is None:
            return dtypes.ANY
        kept = {name.text for name in patterns.names_of(self.right)}
        if not any(not name.is_run and name.text not in kept for name in patterns.names_of(self.left)):
            # The reduction is skipped if no axis is left to it.
            return dtype | (dtypes.BOOL if self.reduction in ("any", "all") else accumulated(call, dtype))
        if self.reduction in ("any", "all"):
            return dtypes.BOOL
        if self.reduction == "mean":
            call.require_dtype(array, dtypes.INEXACT, 'the input of a "mean"')
            return dtype & dtypes.INEXACT
        return accumulated(call, dtype)


def _take(arguments: Arguments, *names: str) -> tuple[list[Value], Arguments]:
    """The leading parameters, and the keywords that remain. Any keyword may be an axis, so rules bind by hand."""
    given, named = exact(arguments.positional), dict(arguments.named)
    if given is None or len(given) > len(names) or not named.keys() >= set(names[len(given) :]):
        raise NotUnderstood
    return [*given, *(named.pop(name) for name in names[len(given) :])], Arguments((), named, arguments.open_named)


@op("einops.{rearrange,repeat,reduce}")
def transform(call: Call, arguments: Arguments) -> Array:
    extra = ("reduction",) if call.short_name == "reduce" else ()
    (tensor, pattern, *reduction), sizes = _take(arguments, "tensor", "pattern", *extra)
    return _Transformation(call, pattern, call.narrow(reduction[0]) if extra else None, sizes).apply(call, tensor)


@op("einops.layers.{torch,flax}.{Rearrange,Reduce}")
def transform_layer(call: Call, arguments: Arguments) -> Value:
    extra = ("reduction",) if call.short_name == "Reduce" else ()
    (pattern, *reduction), sizes = _take(arguments, "pattern", *extra)
    framework = call.name.split(".")[2]
    if framework == "flax":
        table = call.narrow(sizes.named.get("sizes", Dict()))
        known, rest = table.entries if isinstance(table, Dict) else ({}, table)
        sizes = Arguments((), {str(name): size for name, size in known.items()}, rest is not None)
    transformation = _Transformation(call, pattern, call.narrow(reduction[0]) if extra else None, sizes)

    def forward(call: Call, input: Value) -> Array:
        call.library = "torch" if framework == "torch" else "jax"
        return transformation.apply(call, input)

    return Layer(call.name, forward, family=_LAYER_FAMILIES[framework])


@op("einops.layers.torch.EinMix")
def ein_mix(call: Call, pattern: Value, weight_shape: object, bias_shape: object = None, **sizes: Value) -> Value:
    given = given_sizes(call, sizes)
    with reading(call, pattern) as text:
        left, right = patterns.parse_sides(text)
        patterns.check_given(left, right, given)

    def forward(call: Call, input: Value) -> Array:
        call.library = "torch"
        axes = Axes(call, text, given)
        axes.bind((left, operand(call, input).shape))
        return call.array(axes.shape(right), dtypes.FLOAT)

    return Layer(call.name, forward, family=_LAYER_FAMILIES["torch"])


@op("einops.einsum")
def einsum(call: Call, *operands: Value) -> Array:
    if len(operands) < 2:
        raise NotUnderstood
    *tensors, pattern = operands
    if isinstance(tensors[0], Const) and isinstance(tensors[0].value, str):
        call.fail("`einops.einsum` takes its pattern last", kind=FaultKind.PATTERN)
    with reading(call, pattern) as text:
        inputs, output = patterns.parse_einsum(text)
        if len(inputs) != len(tensors):
            message = f"the pattern has {len(inputs)} inputs, but {len(tensors)} arrays are passed"
            raise PatternError(message, 0, text.index("->"))
    arrays = [operand(call, tensor) for tensor in tensors]
    axes = Axes(call, text, {}, broadcasts=True)
    axes.bind(*((side, array.shape) for side, array in zip(inputs, arrays)))
    return call.array(axes.shape(output), promote(call, *arrays))


@op("einops.parse_shape")
def parse_shape(call: Call, x: Value, pattern: Value) -> Value:
    with reading(call, pattern) as text:
        side = patterns.parse_side(text, 0, len(text), underscore=True)
        for group in side:
            if len(list(patterns.names_of((group,)))) > 1:
                raise PatternError("`parse_shape` cannot split an axis", group.start, group.end)
    axes = Axes(call, text, {})
    axes.bind((patterns.told_apart(side), operand(call, x).shape))
    return Dict({name: Int(size) for name, size in axes.sizes.items() if name[0] != "_"})


@op("einops.pack")
def pack(call: Call, tensors: Value, pattern: Value) -> tuple[Array, List]:
    with reading(call, pattern) as text:
        before, after = patterns.parse_packing(text)
    items = call.items(tensors)
    arrays = [operand(call, element_of(item)) for item in items]
    if not arrays:
        raise NotUnderstood
    parts = [split(call, array.shape, before, after, text) for array in arrays]
    shared: Shape = parts[0][0] + parts[0][2]
    for head, _, tail in parts[1:]:
        shared = call.same_shape(shared, head + tail)
    counts = [item.count if isinstance(item, Many) else 1 for item in items]
    length = total(count * element_count(middle) for count, (_, middle, _) in zip(counts, parts))
    if exact(items) is None and not all(part[1] == () for item, part in zip(items, parts) if isinstance(item, Many)):
        length = fresh(Why.CONTAINER("the length of a list is not known"))
    shapes = [
        Many(shape_value(middle), item.count) if isinstance(item, Many) else shape_value(middle)
        for item, (_, middle, _) in zip(items, parts)
    ]
    return call.array((*shared[:before], length, *shared[before:]), promote(call, *arrays)), List(shapes)


@op("einops.unpack")
def unpack(call: Call, tensor: Value, packed_shapes: Value, pattern: Value) -> list[Item]:
    with reading(call, pattern) as text:
        before, after = patterns.parse_packing(text)
    array = operand(call, tensor)
    sizes, _, _ = split(call, array.shape, before + 1 + after, 0, text, exactly=True)
    head, length, tail = sizes[:before], sizes[before], sizes[before + 1 :]
    items = call.items(packed_shapes)
    shapes = [to_shape(call, element_of(item)) for item in items]
    open_sizes = sum(shape.count(-1) for shape in shapes)
    rest: Size = fresh(Why.CONTAINER("the length of a list is not known"))
    if exact(items) is not None and open_sizes == 1:
        taken = total(element_count(shape) for shape in shapes if -1 not in shape)
        rest = (length - taken) // -element_count(next(shape for shape in shapes if -1 in shape))
    elif exact(items) is not None and not open_sizes:
        call.equal(length, total(map(element_count, shapes)))
    results = [array.like((*head, *(rest if axis == -1 else axis for axis in shape), *tail)) for shape in shapes]
    return [Many(result, item.count) if isinstance(item, Many) else result for item, result in zip(items, results)]
