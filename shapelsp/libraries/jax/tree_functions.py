"""`jax.tree` and `jax.tree_util`: mapping over pytrees, and making pytrees of classes."""

from __future__ import annotations

from dataclasses import replace

from shapelsp.infer.operations.coercion import NotUnderstood, to_array
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import alias, op
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Class,
    Dict,
    DTypeValue,
    External,
    FieldSpec,
    GenericTree,
    Instance,
    Item,
    List,
    Many,
    Native,
    Partial,
    Tuple,
    Unknown,
    Value,
    element_of,
    exact,
    is_none,
    key_of,
    leaves,
    number_kind,
)
from shapelsp.infer.values.nodes import Node
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.libraries.jax.traces import on_rebuild
from shapelsp.libraries.python import standard
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import element_count
from shapelsp.shapes.sizes import Size, fresh, total

alias("jax.tree_map", "jax.tree.map")
alias("{jax.tree_util,equinox}.Partial", "functools.partial")
for _name in ("map", "leaves", "flatten", "unflatten", "structure", "reduce", "map_with_path"):
    alias(f"jax.tree_util.tree_{_name}", f"jax.tree.{_name}")

_UNKNOWN_LEAVES = Why.PYTREE("the leaves of a pytree are not known")


class _Structure(Native):
    """A tree with leaves that are to be replaced."""

    def __init__(self, tree: Value, count: int) -> None:
        self.tree, self.count = tree, count

    def attribute(self, call: Call, name: str) -> Value | None:
        return Partial(External("jax.tree.unflatten"), (self,)) if name == "unflatten" else None


@op("jax.tree.map")
def tree_map(call: Call, f: Value, tree: Tree, *rest: Tree, is_leaf: Value = NONE) -> Value:
    foreign = list[Value]()

    def leaf(value: Value, *others: Value) -> Value:
        if isinstance(value, Array) or number_kind(value):
            result = call.invoke(f, value, *others)
            if isinstance(value, Array) and (
                number_kind(result) or isinstance(result, DTypeValue | Tuple) or is_none(result)
            ):
                foreign.append(result)
            return result
        if isinstance(value, Unknown) and value.tree:
            return _mapped(call, f, value, value.tree, others)
        if isinstance(value, Unknown) and value.traced:  # for what the function does to a tracer
            with call.without_faults():
                call.invoke(f, pytrees.another(value), *map(pytrees.another, others))
        return pytrees.another(value)  # it may be a whole tree

    call.invoked = True
    if not is_none(is_leaf) and not isinstance(call.narrowed(tree), Array):
        raise NotUnderstood(Why.PYTREE("`is_leaf` is not followed"))
    result = pytrees.map_leaves(call, leaf, tree, *rest)
    if foreign:
        on_rebuild.fire(call, tree, "foreign")
    return result


@op("jax.tree.map_with_path")
def map_with_path(call: Call, f: Value, tree: Tree, *rest: Tree, is_leaf: Value = NONE) -> Value:
    path = call.unknown(Why.PYTREE("the path of a leaf is not known"))
    return tree_map(call, Partial(f, (path,)), tree, *rest, is_leaf=is_leaf)


class _Unravel(Native):
    def __init__(self, tree: Value, length: Size) -> None:
        self.tree, self.length = tree, length

    def call(self, call: Call, arguments: Arguments) -> Value:
        return call.apply("jax.flatten_util.ravel_pytree", self._unravel, arguments)

    def _unravel(self, call: Call, flat: Array) -> Value:
        call.same_shape(flat.shape, (self.length,))
        call.invoked = True

        def leaf(value: Value) -> Value:
            if not (isinstance(value, Array) or number_kind(value)):
                return pytrees.another(value)
            array = to_array(call, value)
            are_floats = (array.dtype | flat.dtype).within(dtypes.FLOAT)
            return Array(array.shape, dtypes.FLOAT if are_floats else dtypes.ANY, "jax", flat.traced)

        return pytrees.map_leaves(call, leaf, self.tree)


@op("jax.flatten_util.ravel_pytree")
def ravel(call: Call, pytree: Value) -> tuple[Array, Value]:
    found = _leaves(call, pytree)
    arrays = [to_array(call, each) for each in found or ()]
    length = fresh() if found is None else total(element_count(each.shape) for each in arrays)
    are_floats = arrays and all(each.dtype.within(dtypes.FLOAT) for each in arrays)
    return call.array((length,), dtypes.FLOAT if are_floats else dtypes.ANY), _Unravel(pytree, length)


def _mapped(call: Call, f: Value, whole: Unknown, tree: GenericTree, others: tuple[Value, ...]) -> Value:
    """JAX insists that the others have the first tree's structure, down to its leaves."""
    beside = [each.tree if isinstance(each, Unknown) else None for each in others]
    parts = [each.leaf if each and each.structure is tree.structure else pytrees.another(whole) for each in beside]
    result, leaf = pytrees.another(whole), call.invoke(f, tree.leaf, *parts)
    if all(isinstance(each, Array) for each in leaves(leaf)):
        result.tree = tree._replace(leaf=leaf)
    return result


@op("jax.tree.reduce")
def tree_reduce(call: Call, function: Value, tree: Value, *initializer: Value, **named: Value) -> Value:
    if "is_leaf" in named:
        raise NotUnderstood(Why.PYTREE("`is_leaf` is not followed"))
    return call.invoke(External("functools.reduce"), function, _flat(call, tree), *initializer, *named.values())


def _flat(call: Call, tree: Value) -> List:
    if (found := _leaves(call, tree)) is not None:
        return List(found)
    if isinstance(tree, Unknown) and tree.tree:
        return List([Many(tree.tree.leaf, tree.tree.structure)])
    traced = isinstance(tree, Unknown) and tree.traced
    return List([Many(Unknown(_UNKNOWN_LEAVES, call.place, traced=traced))])


@op("jax.tree.{leaves,flatten,structure}")
def flatten(call: Call, tree: Value, is_leaf: Value = NONE) -> Value:
    call.invoked = True
    found = _leaves(call, tree) if is_none(is_leaf) else None
    flat = _flat(call, tree) if is_none(is_leaf) else List([Many(call.unknown(_UNKNOWN_LEAVES))])
    structure = (
        call.unknown(Why.PYTREE("the structure of a pytree is not known"))
        if found is None
        else _Structure(tree, len(found))
    )
    return {"leaves": flat, "structure": structure}.get(call.short_name) or Tuple((flat, structure))


@op("jax.tree.unflatten")
def unflatten(call: Call, treedef: Value, leaves: list[Value]) -> Value:
    if not isinstance(treedef, _Structure) or treedef.count != len(leaves):
        raise NotUnderstood(Why.PYTREE("the structure of a pytree is not known"))
    remaining = iter(leaves)

    def filled(node: Value) -> Value:
        if (children := _ordered_children(call, node)) is None:
            return node if is_none(node) else next(remaining)
        return pytrees.rebuilt(node, {key: filled(element_of(child)) for key, child in children.items()})

    call.invoked = True
    return filled(treedef.tree)


@op("jax.tree.static")
def static_field(call: Call, arguments: Arguments) -> FieldSpec:
    return replace(standard.field(call, arguments), static=True)


@op("jax.tree_util.register_{dataclass,pytree_node_class,pytree_with_keys_class,pytree_node,pytree_with_keys}")
def register(call: Call, arguments: Arguments) -> Value:
    given = exact(arguments.positional) or ()
    cls = next(iter(given), None) or arguments.named.get("nodetype")
    if not isinstance(cls, Class):
        return cls or call.unknown()
    call.set_trait(cls, "pytree", call.name)
    if call.short_name == "register_dataclass":
        static = given[2] if len(given) > 2 else arguments.named.get("meta_fields")
        if static is not None and not is_none(static):
            names = [key_of(element_of(item)) for item in call.items(static)]
            call.set_trait(cls, "static fields", tuple(name for name in names if isinstance(name, str)))
            if ... in names:  # then no field is known to be a leaf
                call.set_trait(cls, "pytree", "register_pytree_node")
    elif not call.short_name.endswith("class"):
        for trait, function in zip(("flatten", "unflatten"), given[1:]):
            call.set_trait(cls, trait, function)
        return NONE
    return cls


def _leaves(call: Call, tree: Item) -> list[Value] | None:
    """None unless all of them are known."""
    if isinstance(tree, Many):
        return None
    tree = call.narrowed(tree)
    if (children := _ordered_children(call, tree)) is None:
        return [] if is_none(tree) else [tree] if isinstance(tree, Array) or number_kind(tree) else None
    if isinstance(tree, Node) or (isinstance(tree, Instance) and not call.is_record(tree.cls)):
        return None
    with call.nested():
        parts = [_leaves(call, child) for child in children.values()]
    return None if None in parts else [leaf for part in parts for leaf in part or ()]


def _ordered_children(call: Call, node: Value) -> dict[object, Item] | None:
    children = pytrees.children_of(call, node)
    if children is None or not isinstance(node, Dict):
        return children
    return dict(
        sorted(children.items(), key=lambda entry: (entry[0] if isinstance(entry[0], int) else 0, str(entry[0])))
    )
