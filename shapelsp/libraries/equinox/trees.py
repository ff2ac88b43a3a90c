"""Equinox's functions on pytrees."""

from __future__ import annotations

import ast

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import (
    NONE,
    Array,
    External,
    Function,
    Instance,
    Native,
    Tuple,
    Unknown,
    Value,
    exact,
    is_none,
    number_kind,
)
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why

_FILTERS = {f"equinox.is_{kind}{like}" for kind in ("array", "inexact_array") for like in ("", "_like")}
_ARRAY_CLASSES = tuple(map(External, ("jax.Array", "numpy.ndarray", "numpy.generic")))


@op("equinox.{partition,filter}")
def partition(call: Call, pytree: Tree, filter_spec: Value) -> Value:
    if not isinstance(filter_spec, External) or filter_spec.name not in _FILTERS:
        raise NotUnderstood(Why.NOT_CONSTANT("a filter is not known"))
    name = filter_spec.name

    def half(chosen: bool) -> Value:
        def leaf(value: Value) -> Value:
            if isinstance(value, Unknown) or (number_kind(value) and name.endswith("_like")):
                return pytrees.another(value)
            if isinstance(value, Array) and "inexact" in name and not value.dtype.within(dtypes.INEXACT):
                return value if not value.dtype.outside(dtypes.INEXACT) or not chosen else NONE
            if isinstance(value, Instance):  # a pytree that lies too deep, or one that is not known as such
                return value
            return value if isinstance(value, Array | Native) == chosen else NONE

        return pytrees.map_leaves(call, leaf, pytree)

    call.invoked = True
    return half(True) if call.short_name == "filter" else Tuple((half(True), half(False)))


@op("equinox.is_array")
def is_array(call: Call, element: Value) -> Value:
    return call.invoke(External("builtins.isinstance"), element, Tuple(_ARRAY_CLASSES))


@op("equinox.combine")
def combine(call: Call, first: Tree, *others: Tree) -> Value:
    def leaf(*options: Value) -> Value:
        return next((option for option in options if not is_none(option)), NONE)

    call.invoked = True
    return pytrees.map_leaves(call, leaf, first, *others, is_leaf=is_none)


@op("equinox.{apply_updates,error_if,tree_deserialise_leaves}", "equinox.internal.error_if")
def same_shapes(call: Call, first: Tree, second: Tree = NONE, *others: object, **options: object) -> Value:
    def loaded(value: Value) -> Value:
        return value.like(library="jax", traced=False) if isinstance(value, Array) else value

    call.invoked = True
    if call.short_name == "tree_deserialise_leaves":
        return pytrees.map_leaves(call, loaded, second)
    return first


@op("equinox.tree_at")
def tree_at(
    call: Call,
    where: Value,
    pytree: Value,
    replace: Value | None = None,
    replace_fn: Value | None = None,
    is_leaf: object = None,
) -> Value:
    """The places are read off `where`, which must be a lambda of attributes and constant subscripts."""
    if (
        not isinstance(where, Function)
        or not isinstance(where.node, ast.Lambda)
        or not isinstance(pytree, Instance | Tuple)
    ):
        raise NotUnderstood(Why.PYTREE("the places that `tree_at` changes are not known"))
    body = where.node.body
    places = body.elts if isinstance(body, ast.Tuple | ast.List) else [body]
    given = exact(call.items(replace)) if replace and places != [body] else (replace or NONE,) * len(places)
    if given is None or len(given) != len(places):
        raise NotUnderstood

    def changed(node: Value, path: list[object], new: Value) -> Value:
        if not path:
            return call.invoke(replace_fn, node) if replace_fn else new
        node = call.narrowed(node)
        children = pytrees.children_of(call, node) or {}
        key = path[0] + len(children) if isinstance(path[0], int) and path[0] < 0 else path[0]
        if not isinstance(child := children.get(key), Value) or exact(tuple(children.values())) is None:
            return call.unknown(Why.PYTREE("the places that `tree_at` changes are not known"))
        return pytrees.rebuilt(node, {**children, key: changed(child, path[1:], new)})

    call.invoked = True
    result: Value = pytree
    for place, value in zip(places, given):
        result = changed(result, _path(place), value)
    return result


def _path(node: ast.expr) -> list[object]:
    match node:
        case ast.Name():
            return []
        case ast.Attribute(base, name) | ast.Subscript(base, ast.Constant(name)):
            return [*_path(base), name]
        case ast.Subscript(base, ast.UnaryOp(ast.USub(), ast.Constant(int(number)))):
            return [*_path(base), -number]
        case ast.Subscript(base):
            return [*_path(base), ...]
    raise NotUnderstood(Why.PYTREE("the places that `tree_at` changes are not known"))
