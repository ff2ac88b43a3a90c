"""Subclasses of `torch.Tensor`, whose instances stay so through operations."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, on_call, on_operation, on_result, op
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import (
    Arguments,
    Array,
    Class,
    Unknown,
    Value,
)
from shapelsp.shapes import dtypes
from shapelsp.syntax.source import Located, Source

_CASTS = ("as_subclass", "_make_subclass", "_make_wrapper_subclass", "parse_obj_as")  # the last is pydantic's


class _Casts(dict[Located, Class]):
    """The class that each call was passed first."""


@op("torch.Tensor.as_subclass")
def as_subclass(call: Call, input: Array, cls: Value) -> Array:
    return input.like(cls=cls if isinstance(cls, Class) else None)


@on_result
def _keep_subclass(call: Call, arguments: Arguments, result: Value) -> None:
    """An operation on an instance of a subclass gives another."""
    if isinstance(result, Array) and result.cls is None and result.library == "torch" and not call.invoked:
        first = arguments.positional[0] if arguments.positional else None
        if (
            isinstance(first, Array)
            and first.cls
            and result not in arguments.values
            and call.short_name != "as_subclass"
        ):
            result.cls = first.cls


def _cast_class(view: View, node: ast.AST, source: Source) -> Class | None:
    """The `C` of `x.as_subclass(C)`, also with tensor methods after it."""
    match node:
        case ast.Call(ast.Attribute(attr=method) | ast.Name(method), [name, *_]) if method in _CASTS:
            return view.state(_Casts).get(node) or _tensor_class(view, name, source)
        case ast.Call(ast.Name() | ast.Subscript() as name, [_]):  # of a class that is installed, and so was not run
            return _tensor_class(view, name, source)
        case ast.Call(ast.Attribute(receiver, method)) if f"torch.Tensor.{method}" in OPERATIONS:
            return None if method in ("item", "tolist", "numpy") else _cast_class(view, receiver, source)
    return None


def _tensor_class(view: View, node: ast.expr, source: Source) -> Class | None:
    """A subscript, as in docarray's `TorchTensor[3, 4]`, gives a subclass with the same metaclass."""
    name = node.value if isinstance(node, ast.Subscript) else node
    cls = view.class_named(name, source) if isinstance(name, ast.Name | ast.Attribute) else None
    return cls if cls and view.array_library(cls) == "torch" else None


@on_operation
def _note_cast(call: Call, arguments: Arguments) -> None:
    """The class may be in a local variable, which is gone by the time the result reaches a region."""
    if (
        arguments.positional
        and isinstance(cls := arguments.positional[0], Class)
        and call.array_library(cls) == "torch"
    ):
        call.state(_Casts)[call.node] = cls


@on_call
def _note_cast_of_unknown(call: Call, callee: Value, arguments: Arguments) -> None:
    if isinstance(callee, Unknown):
        _note_cast(call, arguments)


def with_subclass(view: View, value: Value) -> Value:
    """A value that is not known, but for the tensor subclass that it was cast to."""
    if isinstance(value, Unknown) and value.place is not None and isinstance(value.place.node, ast.Call):
        if (cls := _cast_class(view, value.place.node, value.place.source)) is not None:
            return Array(value.shape, dtypes.ANY, "torch", cls=cls)
    return value
