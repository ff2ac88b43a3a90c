"""`nnx.split` and `merge`. Each state holds the whole module, so that transforms reach its arrays."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import op
from shapelsp.infer.values import Array, Instance, Native, Tuple, Value
from shapelsp.infer.values.nodes import Node
from shapelsp.libraries.jax import pytrees
from shapelsp.libraries.jax.pytrees import Tree
from shapelsp.shapes.causes import Why

_GRAPH, _STATE = "flax.nnx.GraphDef", "flax.nnx.State"


@op("flax.nnx.{split,state,graphdef}")
def split(call: Call, node: Value, *filters: object) -> Value:
    if not isinstance(node, Instance | Native | Tuple):
        raise NotUnderstood(Why.PYTREE("the module that is split is not known"))
    call.invoked = True
    graph = Node(_GRAPH, {}, {"<module>": node})
    states = tuple(Node(_STATE, {"<module>": node}) for _ in filters or [None])
    if call.short_name == "state":
        return states[0] if len(states) == 1 else Tuple(states)
    return graph if call.short_name == "graphdef" else Tuple((graph, *states))


@op("flax.nnx.merge")
def merge(call: Call, graphdef: Value, *states: Value) -> Value:
    held = [each.children["<module>"] for each in states if isinstance(each, Node) and each.family == _STATE]
    if not (isinstance(graphdef, Node) and graphdef.family == _GRAPH and held and len(held) == len(states)):
        raise NotUnderstood(Why.PYTREE("the state that is merged is not known"))
    if len({_outline(call, each) for each in (graphdef.static["<module>"], *held)}) > 1:
        raise NotUnderstood(Why.PYTREE("the state that is merged has changed its shapes"))
    return clone(call, held[0])


@op("flax.nnx.clone")
def clone(call: Call, node: Tree) -> Value:
    call.invoked = True
    return pytrees.map_leaves(call, lambda leaf: leaf, node)


def _outline(call: Call, module: Value) -> tuple[object, ...]:
    parts = pytrees.nodes_and_leaves(call, module)
    return tuple(each.shape if isinstance(each, Array) else each for each in parts if isinstance(each, Array | Native))
