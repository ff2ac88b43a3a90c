"""Requires two pytrees to have one structure, with leaves of the same shape and dtype."""

from __future__ import annotations

from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.values import Array, Dict, Either, Instance, Item, List, Many, Tuple, Unknown, Value, is_none
from shapelsp.libraries.jax import pytrees
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType

_KINDS = (dtypes.BOOL, dtypes.INTEGER, dtypes.FLOAT, dtypes.COMPLEX)
_MAX_DEPTH = 6


def agreed(call: Call, first: Value, second: Value, subject: str, depth: int = 0) -> Value:
    """The better known of the two, leaf by leaf."""
    first, second = call.narrowed(first), call.narrowed(second)
    if isinstance(first, Unknown | Either) or isinstance(second, Unknown | Either):
        return second if isinstance(first, Unknown) else first if isinstance(second, Unknown | Either) else second
    if isinstance(first, Array) and isinstance(second, Array):
        call.subject = subject
        shape = call.same_shape(first.shape, second.shape)
        return first.like(shape, _dtype(call, first.dtype, second.dtype, subject))
    ours, theirs = _structure(first), _structure(second)
    if ours is not None and theirs is not None and ours != theirs:
        call.fail(f"{subject} must keep one structure, but is {ours} and then {theirs}")
    if depth > _MAX_DEPTH or getattr(first, "label", None) != getattr(second, "label", None):
        return first
    own, other = pytrees.children_of(call, first), pytrees.children_of(call, second)
    if own is None or other is None or own.keys() != other.keys() or type(first) is not type(second):
        return first
    if isinstance(first, Instance) and isinstance(second, Instance) and first.cls is not second.cls:
        return first

    def child(a: Item, b: Item) -> Item:
        return a if isinstance(a, Many) or isinstance(b, Many) else agreed(call, a, b, subject, depth + 1)

    return pytrees.rebuilt(first, {key: child(each, other[key]) for key, each in own.items()})


def _structure(value: Value) -> str | None:
    """In words, if it is certain."""
    if isinstance(value, Tuple | List) and not any(isinstance(item, Many) for item in value.items):
        return f"a sequence of {len(value.items)}"
    if isinstance(value, Dict) and value.entries.rest is None:
        return f"a dict of {', '.join(sorted(map(repr, value.entries.known))) or 'nothing'}"
    return "None" if is_none(value) else "an array" if isinstance(value, Array) and value.library != "other" else None


def _dtype(call: Call, first: DType, second: DType, subject: str) -> DType:
    gains_fraction = not first.weak and first.within(dtypes.INTEGER) and second.within(dtypes.FLOAT)
    if (first.weak or second.weak) and not gains_fraction:
        return second if first.weak else first
    if call.library == "jax" and _differ(first, second):
        call.fail(f"{subject} must keep one dtype, but is {first} and then {second}", kind=FaultKind.DTYPE)
    return first | second if first.outside(second) else first & second


def _differ(first: DType, second: DType) -> bool:
    """In kind or in width. JAX may narrow 64 bits to 32, so those two never count as different."""
    if first.within(dtypes.REAL):
        return _narrowed(first).isdisjoint(_narrowed(second))
    return any(first.within(kind) and second.outside(kind) for kind in _KINDS)


def _narrowed(dtype: DType) -> set[str]:
    return {name.replace("64", "32") for name in dtype.names}
