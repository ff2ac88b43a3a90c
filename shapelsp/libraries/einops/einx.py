"""The common calls of einx. Its grammar is wider than einops', and what is not understood of it is left unknown."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, List, Tuple, Value
from shapelsp.libraries.arrays.outputs import accumulated
from shapelsp.libraries.arrays.promotion import default_int, promote, to_inexact
from shapelsp.libraries.einops.axes import Axes, given_sizes, operand
from shapelsp.libraries.einops.patterns import Group, Name, Side, names_of, told_apart
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Shape

_TOKEN = re.compile(r"->|(?:[A-Za-z_]\w*)?\.\.\.|\w+|\S")
_UNREAD = Why.ARGUMENTS("an einx expression is not understood")


class _Description(NamedTuple):
    inputs: tuple[Side, ...]
    outputs: tuple[Side, ...]  # none, if they are implicit
    marked: frozenset[Name]  # those in square brackets


class _Operands:
    """The arrays of a call, matched with its description."""

    def __init__(self, call: Call, text: str, tensors: tuple[Value, ...], parameters: dict[str, Value]) -> None:
        self.description = _parse(text)
        self.inputs = self.description.inputs
        if len(self.inputs) != len(tensors):
            message = f"the expression has {len(self.inputs)} inputs, but {len(tensors)} arrays are passed"
            call.fail(message, kind=FaultKind.PATTERN)
        if any(isinstance(value, Tuple | List) for value in parameters.values()):
            raise NotUnderstood(_UNREAD)
        self.arrays = [operand(call, tensor) for tensor in tensors]
        self.axes = Axes(call, text, given_sizes(call, parameters))
        self.axes.bind(*((side, array.shape) for side, array in zip(self.inputs, self.arrays)))

    def shapes(self, implicit: Side | None = None) -> list[Shape]:
        outputs = self.description.outputs or (() if implicit is None else (implicit,))
        known = self.axes.sizes.keys() | self.axes.runs.keys()
        if not outputs or any(name.text not in known for name in names_of(*outputs)):
            raise NotUnderstood(_UNREAD)
        return [self.axes.shape(side) for side in outputs]

    def widest(self) -> Side | None:
        """The input that has every axis, which an elementwise operation gives unless told otherwise."""
        every = {name.text for name in names_of(*self.inputs)}
        full = [side for side in self.inputs if {name.text for name in names_of(side)} == every]
        spellings = {tuple(tuple(name.text for name in group.names) for group in side) for side in full}
        return full[0] if len(spellings) == 1 else None

    def unmarked(self, *, keepdims: bool) -> Side:
        groups = []
        for group in self.inputs[0]:
            names = tuple(name for name in group.names if name not in self.description.marked)
            if names or group.parenthesised or keepdims:
                groups.append(group._replace(names=names, parenthesised=group.parenthesised or not names))
        return tuple(groups)


@op("einx.{id,rearrange}")
def rearrange(call: Call, description: str, *tensors: Value, backend: object = None, **sizes: Value) -> object:
    operands = _Operands(call, description, tensors, sizes)
    shapes = operands.shapes()
    if len(shapes) != len(tensors):
        raise NotUnderstood(_UNREAD)
    results = tuple(call.array(shape, array.dtype) for shape, array in zip(shapes, operands.arrays))
    return results if len(results) > 1 else results[0]


@op(
    "einx.{add,subtract,multiply,divide,true_divide,floor_divide,maximum,minimum,logaddexp,where,dot}",
    "einx.{equal,not_equal,less,less_equal,greater,greater_equal,logical_and,logical_or}",
)
def elementwise(call: Call, description: str, *tensors: Value, backend: object = None, **sizes: Value) -> Array:
    operands, name = _Operands(call, description, tensors, sizes), call.short_name
    shape = operands.shapes(None if name == "dot" else operands.widest())[0]
    if name.startswith(("equal", "not_equal", "less", "greater", "logical")):
        return call.array(shape, dtypes.BOOL)
    dtype = promote(call, *(operands.arrays[1:] if name == "where" and len(tensors) > 1 else operands.arrays))
    return call.array(shape, to_inexact(call, dtype) if name in ("divide", "true_divide", "logaddexp") else dtype)


@op("einx.{sum,prod,mean,var,std,max,min,logsumexp,any,all,count_nonzero}")
def reduce(
    call: Call, description: str, tensor: Value, *, keepdims: bool = False, backend: object = None, **sizes: Value
) -> Array:
    operands, name = _Operands(call, description, (tensor,), sizes), call.short_name
    marked = operands.description.marked
    if keepdims and any(each.is_run or " " in description[each.start - 1] for each in marked):
        raise NotUnderstood(_UNREAD)  # one pair of brackets around several axes keeps just one
    shape = operands.shapes(operands.unmarked(keepdims=keepdims))[0]
    dtype = operands.arrays[0].dtype
    if name in ("any", "all", "count_nonzero"):
        dtype = default_int(call) if name == "count_nonzero" else dtypes.BOOL
    elif name in ("sum", "prod"):
        dtype = accumulated(call, dtype)
    elif name not in ("max", "min"):
        dtype = to_inexact(call, dtype)
    return call.array(shape, dtype)


@op("einx.{softmax,log_softmax,sort,argsort,flip,roll}")
def along_axes(
    call: Call, description: str, tensor: Value, *, shift: object = None, backend: object = None, **sizes: Value
) -> Array:
    operands = _Operands(call, description, (tensor,), sizes)
    dtype = operands.arrays[0].dtype
    if "softmax" in call.short_name:
        dtype = to_inexact(call, dtype)
    return call.array(operands.shapes(operands.inputs[0])[0], dtypes.INT if call.short_name == "argsort" else dtype)


@op("einx.{argmax,argmin}")
def position(call: Call, description: str, tensor: Value, *, backend: object = None, **sizes: Value) -> Array:
    return call.array(_Operands(call, description, (tensor,), sizes).shapes()[0], dtypes.INT)


@op("einx.{get_at,set_at,add_at,subtract_at}")
def at(call: Call, description: str, *tensors: Value, backend: object = None, **sizes: Value) -> Array:
    operands = _Operands(call, description, tensors, sizes)
    shape = operands.shapes(None if call.short_name == "get_at" else operands.inputs[0])[0]
    return call.array(shape, operands.arrays[0].dtype)


@lru_cache(maxsize=1024)
def _parse(text: str) -> _Description:
    halves: list[list[list[Group]]] = [[[]]]
    marked: set[Name] = set()
    opened: Name | None = None
    inside: list[Name] = []
    bracketed = False
    for match in _TOKEN.finditer(text):
        token, side = Name(match[0], *match.span()), halves[-1][-1]
        if token.text == "->" and len(halves) == 1 and not (opened or bracketed):
            halves.append([[]])
        elif token.text == "," and not (opened or bracketed):
            halves[-1].append([])
        elif token.text == "[]"[bracketed]:
            bracketed = not bracketed
        elif token.text == "(" and not opened:
            opened, inside = token, []
        elif token.text == ")" and opened:
            side.append(Group(tuple(inside), opened.start, token.end, parenthesised=True))
            opened = None
        elif token.is_run and (text[: token.start].endswith((")", "]")) or (opened and len(halves) == 1)):
            raise NotUnderstood(_UNREAD)
        elif token.is_run or token.number or token.text.isidentifier():
            if bracketed:
                marked.add(token)
            if opened:
                inside.append(token)
            else:
                side.append(Group((token,), token.start, token.end))
        else:
            raise NotUnderstood(_UNREAD)
    if opened or bracketed:
        raise NotUnderstood(_UNREAD)
    inputs, *outputs = (tuple(told_apart(tuple(side)) for side in half) for half in halves)
    return _Description(inputs, outputs[0] if outputs else (), frozenset(marked))
