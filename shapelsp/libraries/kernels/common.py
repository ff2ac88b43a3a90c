"""What both kernel languages need: refusing a program, and matching arguments to parameters."""

from __future__ import annotations

import ast
from collections.abc import Collection
from typing import NoReturn

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Arguments, Array, Function, Int, Place, Value, number_kind
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.sizes import Size, Symbol
from shapelsp.syntax import signatures

_ROUNDED = "sizes and their next powers of two"  # among the marks


def fail(call: Call, message: str, cure: str | None = None) -> NoReturn:
    """Ends a rule."""
    call.help = cure
    call.fail(message, kind=FaultKind.KERNEL)


def refuse(call: Call, message: str, cure: str | None = None, *, at: Place | None = None, certain: bool = True) -> None:
    """Reports and goes on. A place in another file is given up for that of the call."""

    def rule(inner: Call) -> None:
        inner.help = cure
        span = at.span if at and at.source is call.place.source else None
        inner.fail(message, kind=FaultKind.KERNEL, certain=certain, span=span)

    call.apply(call.name, rule, Arguments())


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Collection[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def dtype_name(dtype: DType) -> str:
    return next(iter(dtype.names)) if len(dtype.names) == 1 else str(dtype)


def is_float(value: Value) -> bool:
    return value.dtype.within(dtypes.FLOAT) if isinstance(value, Array) else number_kind(value) == "float"


def positional_names(function: Function) -> list[str]:
    return [each.arg for each in function.node.args.posonlyargs + function.node.args.args]


def misfit(function: Function, count: int, keywords: Collection[str], *, more_keywords: bool = False) -> str | None:
    """Why Python refuses a call with so many positional arguments and these keywords, as the end of a sentence."""
    names, declared = positional_names(function), function.node.args
    if count > len(names) and declared.vararg is None:
        return f"takes only {len(names)}"
    if twice := [name for name in names[:count] if name in keywords]:
        return f"gets {listed(twice)} twice"
    filled = {*keywords, *signatures.default_nodes(function.node)}
    missing = [name for name in (*names[count:], *(each.arg for each in declared.kwonlyargs)) if name not in filled]
    return f"gets nothing for {listed(missing)}" if missing and not more_keywords else None


def place_of(call: Call, value: Value) -> Place | None:
    """Where a value is written among the arguments of this call."""
    if not isinstance(call.node, ast.Call):
        return None
    written = (part for each in (*call.node.args, *call.node.keywords) for part in ast.walk(each))
    node = next((each for each in written if isinstance(each, ast.expr) and call.value_of(each) is value), None)
    return Place(call.place.source, node) if node else None


@op("jax.experimental.pallas.cdiv", "triton.cdiv", "triton.language.cdiv")
def cdiv(call: Call, x: Value, div: Value) -> Value:
    call.invoked = True
    return call.binary("floordiv", call.binary("sub", call.binary("add", x, div), Int(1)), div)


@op("jax.experimental.pallas.next_power_of_2", "triton.next_power_of_2")
def next_power_of_2(call: Call, n: Size) -> Size:
    if isinstance(size := call.resolve(n), int):
        if size < 1:  # the libraries disagree
            raise NotUnderstood
        return 1 << (size - 1).bit_length()
    if (rounded := rounded_up(call, size)) is None:
        rounded = Symbol(cause=Why.ARITHMETIC("a size is rounded up to a power of two"), origin=call.place)
        call.mark(_ROUNDED, (*call.marks.get(_ROUNDED, ()), (size, rounded)))
    return rounded


def rounded_up(call: Call, size: Size) -> Size | None:
    """What `next_power_of_2` has given for it on this path."""
    return next((rounded for plain, rounded in call.marks.get(_ROUNDED, ()) if call.is_equal(plain, size)), None)
