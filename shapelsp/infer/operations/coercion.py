"""Turns the values passed to a library function into what the parameters of its rule are annotated with."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Any, TypeAlias

from shapelsp.infer.operations.registry import PACKAGES
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Const,
    Dict,
    DTypeValue,
    Either,
    External,
    Instance,
    Int,
    Item,
    Items,
    List,
    Many,
    Number,
    Range,
    Truth,
    Tuple,
    Unknown,
    Value,
    boolean,
    constant,
    is_none,
    number_kind,
)
from shapelsp.infer.values.on_demand import OnDemand
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.shape import Axis, Run, Shape, Sizes, is_ranked, lost
from shapelsp.shapes.sizes import Formula, Size, Symbol, total

if TYPE_CHECKING:
    from shapelsp.infer.operations.context import Call

Ints: TypeAlias = tuple[int, ...]
SIZES = "sizes"  # in a mark: an unknown value was passed as a shape, so its `shape` stands for its items
_WEAK = {
    "bool": dtypes.BOOL,
    "int": DType(dtypes.INT64.names, weak=True),
    "float": DType(dtypes.FLOAT64.names, weak=True),
    "complex": DType(frozenset({"complex128"}), weak=True),
}
_SOME_NUMBER = DType((dtypes.BOOL | dtypes.INT64 | dtypes.FLOAT64).names, weak=True)
# One item of such an array may be made from a whole tuple, list or array.
_OTHER_ITEMS = re.compile(r"(numpy\.)?(object|str|bytes|void|record)_?|[<>|]?[OSUV]\d*|.*,.*")


class NotUnderstood(Exception):
    """A rule cannot tell what an operation gives. The result is unknown, and nothing is reported."""

    def __init__(self, cause: Cause | None = None, origin: object = None) -> None:
        self.cause, self.origin = cause, origin


class Impossible(Exception):
    """The path cannot be one that works, for a reason that is not about shapes: None where an array is needed."""


def python_dtype(kind: str) -> DType:
    """Of a Python number, by its `number_kind`."""
    return _WEAK.get(kind, _SOME_NUMBER)


def to_array(call: Call, value: Value) -> Array:
    """Python numbers become weak arrays with no axes, and nested lists are stacked."""
    value = call.narrow(value)
    library = call.library or "other"
    if isinstance(value, Array):
        shape = call.facts.settle_shape(value.shape)
        if shape != value.shape:
            value = value.restated(shape)
        return value
    if kind := number_kind(value):
        call.trusts_hint |= isinstance(value, Truth | Number)
        size = value.size if isinstance(value, Int) and library == "numpy" else None
        return Array((), python_dtype(kind), library).holding(size if isinstance(size, int) else None)
    if is_none(value):
        raise Impossible
    if isinstance(value, Range):
        return Array((value.length,), _WEAK["int"], library)
    if isinstance(value, Tuple | List):
        return _stacked(call, value.items)
    if isinstance(value, OnDemand) and (converted := value.as_array(call)) is not None:
        return converted
    if isinstance(value, Unknown):
        if call.is_number(value):
            return Array((), _SOME_NUMBER, library)
        array = Array(call.facts.settle_shape(value.shape), dtypes.ANY, library, value.traced)
    else:
        array = Array(lost(Why.ARGUMENTS("an operand is not an array"), call.place), dtypes.ANY, library)
    return array


def to_arrays(call: Call, value: Value) -> list[Array]:
    """A sequence of known length. An array counts as the sequence of its rows."""
    return [to_array(call, item) for item in to_values(call, value)]


def to_values(call: Call, value: Value) -> list[Value]:
    items = to_items(call, value)
    if any(isinstance(item, Many) for item in items):
        raise NotUnderstood(Why.CONTAINER("the length of a list is not known"))
    return [item for item in items if isinstance(item, Value)]


def to_items(call: Call, value: Value) -> Items:
    """A sequence in which `Many` may stand for any number of items."""
    value = call.narrow(value)
    if isinstance(value, Tuple | List | Range | Instance | Array):
        return call.items(value)
    raise _refusal(value)


def to_size(call: Call, value: Value) -> Size:
    value = call.narrow(value)
    if isinstance(value, Int):
        return call.facts.settle(value.size)
    if isinstance(value, Number) and value.kind == "real":
        return Symbol(cause=Why.ARITHMETIC("a number may be an int or a float"))
    if isinstance(value, Unknown) and not value.traced:
        if value.name and value not in call.marks:
            call.mark(value)  # from here on it is known to be a number
        return call.facts.settle(value.size)
    if isinstance(value, Array) and value.shape == () and not value.dtype.outside(dtypes.INTEGER):
        return value.selected
    raise _refusal(value)


def to_int(call: Call, value: Value) -> int:
    value = call.narrow(value)
    if isinstance(value, Int) and isinstance(size := call.facts.resolve(value.size), int):
        return size
    raise NotUnderstood(Why.NOT_CONSTANT("an axis or count is not a constant"))


def to_ints(call: Call, value: Value) -> Ints:
    """One constant or a sequence of them."""
    value = call.narrow(value)
    if isinstance(value, Tuple | List | Range):
        return tuple(to_int(call, item) for item in to_values(call, value))
    return (to_int(call, value),)


def to_shape(call: Call, value: Value) -> Shape:
    """One size or a sequence of them, which may hold parts of other shapes."""
    value = call.narrow(value)
    if isinstance(value, Tuple | List | Range):
        return shape_from(call, call.items(value), nested=False)
    if isinstance(value, Unknown) and not call.is_number(value):
        call.mark((value, SIZES))
        return call.facts.settle_shape(value.shape)  # as good a stand-in as any for the tuple that it may be
    return (to_size(call, value),)


def shape_from(call: Call, items: Sequence[Item], *, nested: bool = True) -> Shape:
    """A shape given as `f(2, 3)` or as `f((2, 3))`."""
    if nested and len(items) == 1 and isinstance(items[0], Value):
        return to_shape(call, items[0])
    axes: list[Axis] = [
        item.run or Run(cause=Why.CONTAINER("the length of a list is not known"))
        if isinstance(item, Many)
        else to_size(call, item)
        for item in items
    ]
    return call.facts.settle_shape(tuple(axes))


def to_sizes(call: Call, value: Value) -> Sizes:
    """As `to_shape`, with the number of sizes known."""
    shape = to_shape(call, value)
    if not is_ranked(shape):
        raise call.inside(shape)
    return shape


def to_bool(call: Call, value: Value) -> bool:
    return call.decide(call.truth(value))


def to_str(call: Call, value: Value) -> str:
    value = call.narrow(value)
    if isinstance(value, Const) and isinstance(value.value, str):
        return value.value
    raise NotUnderstood(Why.NOT_CONSTANT("a string argument is not a constant"))


def to_dtype(call: Call, value: Value) -> DType:
    """Any dtype, if it is not known which."""
    value = call.narrow(value)
    if isinstance(value, DTypeValue):
        return DType(value.dtype.names)
    name = value.name if isinstance(value, External) else value.value if isinstance(value, Const) else None
    if isinstance(name, str):
        name = name.removeprefix("builtins.")
        if name in _WEAK and call.library == "jax" and name != "bool":  # the width depends on `jax_enable_x64`
            return _WEAK[name] | dtypes.dtype({"int": "int32", "float": "float32", "complex": "complex64"}[name])
        if name in _WEAK:
            return DType(_WEAK[name].names)
        if name in dtypes.NUM.names:
            return dtypes.dtype(name)
    if isinstance(value, List | Tuple | Dict) or _OTHER_ITEMS.fullmatch(str(name)):
        raise NotUnderstood(Why.LANGUAGE("an array holds records, strings or objects"))
    return dtypes.ANY


def to_value(result: object) -> Value:
    """What a rule returned, as a value."""
    if isinstance(result, Value):
        return result
    if isinstance(result, bool):
        return boolean(result)
    if isinstance(result, Formula):
        return Int(result)
    if isinstance(result, DType):
        return DTypeValue(result)
    if isinstance(result, tuple | list):
        items = tuple(item if isinstance(item, Many) else to_value(item) for item in result)
        return Tuple(items) if isinstance(result, tuple) else List(items)
    return NONE if result is None else constant(result)


def _to_container(kind: type[List | Dict], call: Call, value: Value) -> Value:
    """The receiver of a method, which `dict.items(anything)` can make anything."""
    if not isinstance(value := call.narrow(value), kind):
        raise _refusal(value)
    return value


_COERCIONS: dict[str, Callable[[Call, Value], Any]] = {
    "Array": to_array,
    "list[Array]": to_arrays,
    "list[Value]": to_values,
    "Items": to_items,
    "List": partial(_to_container, List),
    "Dict": partial(_to_container, Dict),
    "Size": to_size,
    "Sizes": to_sizes,
    "Shape": to_shape,
    "int": to_int,
    "Ints": to_ints,
    "bool": to_bool,
    "str": to_str,
    "DType": to_dtype,
    "Value": lambda call, value: call.narrow(value),
    "Tree": lambda _, value: value,  # a value that keeps its alternatives
    "Item": lambda _, value: value,  # for `*items`, which may hold `Many`
    "object": lambda _, value: value,  # it has no bearing on the result
}


@cache
def coercion_for(annotation: str) -> Callable[[Call, Value], Any]:
    """In a union, the first member that takes the value wins."""
    names = [name.strip() for name in annotation.split("|")]
    members = [_COERCIONS[name] for name in names if name != "None"]
    if len(names) == 1:
        return members[0]

    def coerce(call: Call, value: Value) -> Any:
        value = call.narrow(value)
        if "None" in names and is_none(value):
            return None
        if "None" in names and isinstance(value, Unknown) and "Value" not in names and "DType" not in names:
            if call.decided(call.is_none(value)):
                return None
        for member in members[:-1]:
            try:
                return member(call, value)
            except NotUnderstood:
                continue
        return members[-1](call, value)

    return coerce


def _stacked(call: Call, items: Items) -> Array:
    if not items:
        return Array((0,), _WEAK["float"], call.library or "other")
    with call.nested():
        rows = [to_array(call, item.element if isinstance(item, Many) else item) for item in items]
    shape = reduce(call.same_shape, (row.shape for row in rows))
    strong = [row.dtype for row in rows if not row.dtype.weak and row.dtype != dtypes.BOOL]
    weak = [kind for kind in reversed(_WEAK.values()) if any(row.dtype == kind for row in rows)]
    if any(row.dtype.weak and row.dtype not in weak for row in rows):
        dtype = dtypes.ANY
    elif strong:
        uniform = len(set(strong)) == 1 and (not weak or strong[0].within(dtypes.COMPLEX))
        floats = all(each.within(dtypes.FLOAT) for each in strong) and _WEAK["complex"] not in weak
        dtype = strong[0] if uniform else dtypes.FLOAT if floats else dtypes.NUM | reduce(DType.__or__, strong)
    else:
        dtype = weak[0]
    length = total(item.count if isinstance(item, Many) else 1 for item in items)
    return Array((length, *shape), dtype, call.library or "other", any(row.traced for row in rows))


def _refusal(value: Value) -> NotUnderstood:
    return NotUnderstood(value.cause, value.place) if isinstance(value, Unknown) else NotUnderstood()


def ratio_of(value: Value) -> tuple[Size, Size] | None:
    if isinstance(value, Const) and isinstance(value.value, float) and abs(value.value) < 1e9:
        fraction = Fraction(value.value)
        return (fraction.numerator, fraction.denominator) if fraction.denominator <= 64 else None
    return (value.size, 1) if isinstance(value, Int) else value.ratio if isinstance(value, Number) else None


def library_of(name: str, arguments: Arguments) -> str | None:
    if library := PACKAGES.get(name.partition(".")[0]):
        return library
    found = {array.library for value in arguments.values for array in operands_in(value) if isinstance(array, Array)}
    return next((library for library in ("other", "torch", "jax", "numpy") if library in found), None)


def operands_in(value: Item, depth: int = 0) -> list[Array | Unknown]:
    if isinstance(value, Array | Unknown):
        return [value]
    if depth < 3:
        if isinstance(value, Tuple | List):
            return [operand for item in value.items for operand in operands_in(item, depth + 1)]
        if isinstance(value, Many):
            return operands_in(value.element, depth + 1)
        if isinstance(value, Either):
            return operands_in(value.yes, depth) + operands_in(value.no, depth)
    return []
