"""Built-in functions on numbers and objects."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood, ratio_of
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, op
from shapelsp.infer.values import (
    NONE,
    Array,
    Class,
    Const,
    Descriptor,
    Dict,
    Either,
    External,
    Function,
    Instance,
    Int,
    Item,
    List,
    Module,
    Native,
    Number,
    Partial,
    Range,
    Slice,
    Truth,
    Tuple,
    Unknown,
    Value,
    boolean,
    element_of,
    is_none,
    key_of,
    number_kind,
)
from shapelsp.infer.values.conditions import Test
from shapelsp.infer.values.declarations import OPEN
from shapelsp.infer.values.on_demand import OnDemand
from shapelsp.libraries.arrays.types import may_hold_objects
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.python.constants import folded
from shapelsp.shapes import sizes
from shapelsp.shapes.bounds import certain_range
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Size, Symbol
from shapelsp.syntax.signatures import quoted

_DIGITS = tuple(range(-18, 19))


@op("builtins.len")
def length(call: Call, obj: Value) -> Value | Size:
    if isinstance(obj, OnDemand) and (count := obj.length(call)) is not None:
        return count
    if isinstance(obj, Native) and (contents := obj.contents()) is not None:
        obj = contents
    if isinstance(obj, Tuple | List | Dict | Range):
        return call.length(obj)
    if isinstance(obj, Array):
        if obj.shape == () and may_hold_objects(obj):
            raise NotUnderstood(Why.ARGUMENTS("an array holds records, strings or objects"))
        if obj.shape == ():
            call.fail("an array with no axes has no length")
        return call.size(obj.shape, 0)
    if isinstance(obj, Const) and isinstance(obj.value, str):
        return len(obj.value)
    if isinstance(obj, Instance) and (method := call.method(obj, "__len__")):
        return call.invoke(method)
    if isinstance(obj, Unknown):
        known = call.part(obj, "<length>", "[len]")
        return known.size if isinstance(known, Unknown) and obj.name else Symbol(cause=obj.cause, origin=obj.place)
    return Symbol(cause=Why.NOT_CONSTANT("a length is not known"), origin=call.place)


@op("builtins.int", "operator.index", "math.{floor,ceil,trunc}", "builtins.round")
def to_integer(call: Call, x: Value, ndigits: Value = NONE) -> Value | Size:
    if not is_none(ndigits):
        rounded_off = folded(round, (x, ndigits)) if call.short_name == "round" and key_of(ndigits) in _DIGITS else None
        return rounded_off or (Number() if number_kind(x) == "float" else call.unknown())
    if call.short_name == "int" and isinstance(key_of(x), str) and (parsed := folded(int, [x])):
        return parsed
    if isinstance(x, Int):
        return x
    if isinstance(x, Array) and x.whole is not None:
        return x.whole
    if isinstance(x, Truth):
        return Either(x.condition, Int(1), Int(0))
    if isinstance(x, Unknown) and (x.name or x in call.marks) and not x.traced:
        return x.size
    if isinstance(x, Const) and isinstance(x.value, float | bool) and abs(x.value) < 1e18:
        rounded = {"ceil": -(-x.value // 1), "floor": x.value // 1, "round": round(x.value)}
        return int(rounded.get(call.short_name, x.value))
    if (ratio := ratio_of(x)) is not None:
        if call.short_name != "round":
            return sizes.ceildiv(*ratio) if call.short_name == "ceil" else sizes.floordiv(*ratio)
        if (whole := sizes.divide_exactly(*ratio)) is not None:
            return whole
    return (
        Symbol()
        if isinstance(x, Array)
        else Symbol(cause=Why.ARITHMETIC("a size is computed from a float"), origin=call.place)
    )


@op("builtins.float")
def to_float(call: Call, x: Value) -> Value:
    return folded(float, [x]) or Number(ratio=ratio_of(x))


@op("builtins.complex")
def to_complex(call: Call, *parts: object) -> Value:
    return Number("complex")


@op("builtins.bool")
def to_truth(call: Call, x: Value) -> Value:
    return boolean(call.truth(x))


@op("builtins.abs")
def absolute(call: Call, x: Value) -> Value | Size:
    if isinstance(x, Int):
        return x if certain_range(call.resolve(x.size))[0] >= 0 else sizes.maximum(x.size, -x.size)
    if isinstance(x, Array) or (isinstance(x, Unknown) and x.traced):
        return call.unary("abs", x)
    return folded(abs, [x]) or (Number() if number_kind(x) else call.unknown())


@op("builtins.divmod")
def quotient_and_remainder(call: Call, x: Value, y: Value) -> tuple[Value, ...]:
    return tuple(call.binary(name, x, y) for name in ("floordiv", "mod"))


@op("builtins.pow")
def raised(call: Call, base: Value, exp: Value) -> Value:
    return call.binary("pow", base, exp)


@op("builtins.slice")
def make_slice(call: Call, *bounds: Value) -> Value:
    start, stop, step = (NONE, *bounds, NONE) if len(bounds) == 1 else (*bounds, NONE, NONE, NONE)[:3]
    return Slice(start, stop, step)


@op("builtins.getattr")
def get_attribute(call: Call, obj: Value, name: Value, *default: Item) -> Value:
    if not isinstance(known := key_of(name), str):
        if isinstance(obj, Instance | Class | Module):
            call.assume_checked(f"if `{quoted(call.node)}` is an annotated function, it is passed what it admits")
        raise NotUnderstood(Why.NOT_CONSTANT("a string is not a constant"))
    if default and call.lacks(obj, known):
        return element_of(default[0])
    found = call.attribute(obj, known)
    return call.unknown(Why.ATTRIBUTE("an attribute may be missing")) if default and is_none(obj) else found


@op("builtins.vars")
def attribute_table(call: Call, obj: Value) -> Value:
    return call.attribute(obj, "__dict__")


@op("builtins.setattr", "builtins.object.__setattr__")
def set_attribute(call: Call, obj: Value, name: Value, value: Item) -> None:
    if isinstance(known := key_of(name), str):
        call.store_attribute(obj, known, element_of(value))
    elif isinstance(obj, Instance):
        call.write(obj.attributes, OPEN, NONE)


@op("builtins.hasattr")
def has_attribute(call: Call, obj: Value, name: str) -> Value:
    if isinstance(obj, Array) and name in ("shape", "dtype", "ndim"):
        return boolean(True)
    if isinstance(obj, External) and f"{obj.name}.{name}" in OPERATIONS and call.is_following:
        return boolean(True)  # a test for an old release
    if type(obj) in (Int, Dict) or isinstance(key_of(obj), str | float):
        return boolean(hasattr(0 if isinstance(obj, Int) else {} if isinstance(obj, Dict) else key_of(obj), name))
    if isinstance(obj, Tuple | List) and hasattr((), name):
        return boolean(True)
    known = isinstance(obj, Instance) and (name in obj.attributes or call.member(obj.cls, name))
    return boolean(False if is_none(obj) or call.lacks(obj, name) else True if known else Test(("hasattr", obj, name)))


@op("builtins.callable")
def is_callable(call: Call, obj: Value) -> Value:
    is_operation = isinstance(obj, External) and obj.name in OPERATIONS
    if is_operation or isinstance(obj, Function | Partial | Class | Layer):
        return boolean(True)
    return boolean(False if isinstance(obj, Array | Const | Int | Tuple | List) else Test(("callable", obj)))


@op("builtins.object.__new__")
def new_object(call: Call, cls: Value) -> Value:
    if not isinstance(cls, Class):
        raise NotUnderstood
    return Instance(cls)


@op("builtins.{property,staticmethod,classmethod}", "functools.cached_property", "abc.abstractproperty")
def descriptor(call: Call, function: Value, *others: object) -> Value:
    return Descriptor("property" if call.short_name.endswith("property") else call.short_name, function)


@op("builtins.print")
def printed(call: Call, *values: object, **options: object) -> None:
    return None


@op("builtins.{str,repr,id,hash,format}")
def described(call: Call, *values: Item) -> Value:
    if call.short_name == "str" and len(values) == 1 and type(known := key_of(element_of(values[0]))) in (int, str):
        return Const(str(known))
    return call.unknown(Why.NOT_CONSTANT("a string is not a constant"))


@op("builtins.locals")
def local_variables(call: Call) -> Value:
    if call.frame.function is None:
        raise NotUnderstood
    return Dict(dict(call.frame.variables.items()))


class Sentinel(Native):
    is_unique = True


@op("builtins.object")
def sentinel(call: Call) -> Value:
    return Sentinel()
