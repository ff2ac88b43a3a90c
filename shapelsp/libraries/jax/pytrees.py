"""Pytrees: which values are nodes, what their children are, and mapping over their leaves."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import (
    Class,
    Dict,
    Either,
    Function,
    Instance,
    Item,
    List,
    Many,
    Tuple,
    Unknown,
    Value,
    element_of,
    is_none,
    leaves,
)
from shapelsp.infer.values.declarations import Scratch
from shapelsp.infer.values.nodes import Node
from shapelsp.libraries.python.standard import copy_of
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import loop_pass
from shapelsp.syntax.bindings import changes

# For a rule's parameter that keeps its alternatives, where `Value` would run the rule once for each.
Tree: TypeAlias = Value

NNX_MODULE = "flax.nnx.Module"
TRAIN_STATE = "flax.training.train_state.TrainState"
TRAIN_STATE_CHILDREN = ("step", "params", "opt_state")
_NODE_BASES = (TRAIN_STATE, "equinox.Module", "flax.struct.PyTreeNode", "typing.NamedTuple", NNX_MODULE)
_MAX_DEPTH = 7
_MAX_GENERIC_DEPTH = 3  # each instance that comes from an annotation costs a run of its constructor
_REST = ("any other key",)


class TreeLayout(NamedTuple):
    kind: str  # the base class, or the function that registered it
    children: tuple[str, ...]
    static: tuple[str, ...]


class _Layouts(dict[Class, TreeLayout], Scratch):
    pass


def layout_of(view: View, cls: Class) -> TreeLayout | None:
    """None for a class that is not known to be a pytree."""
    layouts = view.state(_Layouts)
    if cls not in layouts:
        external = view.ancestry(cls).external
        kind = view.trait(cls, "pytree") or next((base for base in _NODE_BASES if base in external), None)
        if kind is None:
            return None
        layouts[cls] = _layout(view, cls, str(kind))
    return layouts[cls]


def is_nnx_module(view: View, value: Value) -> bool:
    return isinstance(value, Instance) and NNX_MODULE in view.ancestry(value.cls).external


def children_of(view: View, value: Value) -> dict[object, Item] | None:
    """By position, key or attribute name. None for a leaf."""
    if isinstance(value, Tuple | List):
        return dict(enumerate(view.items(value)))
    if isinstance(value, Dict):
        known, rest = value.entries
        return {**known, **({_REST: Many(rest)} if rest else {})}
    if isinstance(value, Node):
        return dict(value.children.items())
    if isinstance(value, Instance) and (layout := layout_of(view, value.cls)):
        return {name: child for name in layout.children if (child := _child(view, value, name, layout)) is not None}
    return None


def _child(view: View, node: Instance, name: str, layout: TreeLayout) -> Value | None:
    if (child := view.stored(node, name)) is None and layout.kind == TRAIN_STATE and name in TRAIN_STATE_CHILDREN:
        return Unknown(Why.ATTRIBUTE(f"the field `{name}` has no shape annotation"), view.place)
    return child


def rebuilt(node: Value, children: dict[object, Item]) -> Value:
    if isinstance(node, Instance):
        copy = copy_of(node)
        copy.traced = False
        copy.attributes.update({str(name): element_of(child) for name, child in children.items()})
        return copy
    if isinstance(node, Node):
        return node.replaced({str(name): element_of(child) for name, child in children.items()})
    if isinstance(node, Dict):
        rest = element_of(children[_REST]) if _REST in children else None
        return Dict({key: element_of(child) for key, child in children.items() if key is not _REST}, rest)
    return Tuple(tuple(children.values()), node.fields) if isinstance(node, Tuple) else List(children.values())


def map_leaves(
    call: Call,
    action: Callable[..., Value],
    tree: Value,
    *others: Value,
    is_leaf: Callable[[Value], bool] | None = None,
) -> Value:
    """A copy of the tree with `action(leaf, *matching parts of the others)` for its leaves.

    The others may be prefixes of it. A node that lies too deep counts as a leaf, and None only if `is_leaf` says so.
    While one alternative of a value is mapped, a fork is open.
    """

    def visit(value: Value, beside: tuple[Value, ...], depth: int) -> Value:
        call.spend()
        if isinstance(value := call.narrowed(value), Either):
            again = lambda: visit(value, beside, depth)  # noqa: E731
            return call.on_both_sides(value.condition, again) or value
        beside = tuple(map(call.narrowed, beside))
        if is_leaf is not None and is_leaf(value):
            return action(value, *beside)
        if (children := None if _too_deep(value, depth) else children_of(call, value)) is None:
            return value if is_none(value) else action(value, *beside)
        matches = [_matching(call, children, other) for other in beside]
        mapped: dict[object, Item] = {}
        for key, child in children.items():
            parts = tuple(match[key] for match in matches)
            if isinstance(child, Many):
                with loop_pass():
                    element = call.refreshed(child.element)
                    result = visit(element, parts, depth + 1)
                mapped[key] = child if result is element else Many(result, child.count)
            else:
                mapped[key] = visit(child, parts, depth + 1)
        return rebuilt(value, mapped)

    return visit(tree, others, 0)


def nodes_and_leaves(view: View, tree: Value, depth: int = 0) -> Iterator[Value]:
    """Everything in the tree, on any alternative."""
    for value in leaves(view.narrowed(tree)):
        yield value
        if not _too_deep(value, depth):
            for child in (children_of(view, value) or {}).values():
                yield from nodes_and_leaves(view, element_of(child), depth + 1)


def held_by(value: Value) -> Iterator[Value]:
    """The value and all that it refers to, whether or not JAX would look there."""
    pending, seen = [value], {value}
    for each in pending:
        yield each
        inner: list[Value] = []
        if isinstance(each, Either):
            inner = [each.yes, each.no]
        elif isinstance(each, Tuple | List):
            inner = [element_of(item) for item in each.items]
        elif isinstance(each, Dict):
            inner = [*each.entries.known.values(), *filter(None, [each.entries.rest])]
        elif isinstance(each, Instance):
            inner = list(each.attributes.values())
        elif isinstance(each, Node):
            inner = list(each.children.values())
        pending += [part for part in dict.fromkeys(inner) if part not in seen]
        seen.update(inner)


def another(value: Value) -> Unknown:
    """An unknown that has the cause of this one, and nothing else in common with it."""
    if isinstance(value, Unknown):
        return Unknown(value.cause, value.place, traced=value.traced)
    return Unknown(Why.PYTREE("a part of a pytree is not known"))


def _too_deep(value: Value, depth: int) -> bool:
    generic = isinstance(value, Instance) and value.label is not None and not value.attributes
    return depth > (_MAX_GENERIC_DEPTH if generic else _MAX_DEPTH)


def _matching(call: Call, children: dict[object, Item], other: Value) -> dict[object, Value]:
    theirs = children_of(call, other)
    if theirs is None:
        return {key: another(other) if isinstance(other, Unknown | Either) else other for key in children}
    aligned = all(
        key in theirs and isinstance(theirs[key], Many) == isinstance(each, Many) for key, each in children.items()
    )
    if not aligned:
        return {key: another(other) for key in children}
    return {key: call.refreshed(each.element) if isinstance(each, Many) else each for key, each in theirs.items()}


def _layout(view: View, cls: Class, kind: str) -> TreeLayout:
    if kind == NNX_MODULE:
        found = (change for each in view.ancestry(cls).classes for change in changes(each.node.body))
        names = [*view.fields(cls), *(each.attribute for each in found if each.name == "self" and each.attribute)]
        return TreeLayout(kind, tuple(dict.fromkeys(names)), ())
    if "register_pytree" in kind:
        flatten = view.trait(cls, "flatten") or view.member(cls, "tree_flatten")
        flatten = flatten or view.member(cls, "tree_flatten_with_keys")
        return (
            TreeLayout(kind, *_flattened_names(flatten)) if isinstance(flatten, Function) else TreeLayout(kind, (), ())
        )
    named = view.trait(cls, "static fields")
    fields = view.fields(cls)
    static = named if isinstance(named, tuple) else tuple(name for name, field in fields.items() if field.spec.static)
    inherited = TRAIN_STATE_CHILDREN if kind == TRAIN_STATE else ()
    return TreeLayout(kind, tuple(name for name in dict.fromkeys([*inherited, *fields]) if name not in static), static)


def _flattened_names(flatten: Function) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The attributes that a flattening function puts, as they are, among the children and in the auxiliary data."""
    node = flatten.node
    receivers = [parameter.arg for parameter in (node.args.posonlyargs + node.args.args)[:1]]
    assigned = {
        target.id: each.value
        for each in ast.walk(node)
        if isinstance(each, ast.Assign)
        for target in each.targets
        if isinstance(target, ast.Name)
    }

    def names(part: ast.expr | None) -> list[str]:
        match part:
            case ast.Attribute(ast.Name(owner), name) if owner in receivers:
                return [name]
            case ast.Name(variable):
                return names(assigned.pop(variable, None))
            case ast.Tuple(parts) | ast.List(parts) | ast.Dict(values=parts):
                return [name for each in parts for name in names(each)]
            case ast.Call(ast.Name("dict"), [], keywords):
                return [name for keyword in keywords for name in names(keyword.value)]
        return []

    results = (
        [node.body] if isinstance(node, ast.Lambda) else [n.value for n in ast.walk(node) if isinstance(n, ast.Return)]
    )
    match results:
        case [ast.Tuple([children, auxiliary])]:
            return tuple(names(children)), tuple(names(auxiliary))
    return (), ()
