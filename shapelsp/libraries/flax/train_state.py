"""`TrainState`. The class itself gives a `Node`, and a subclass an instance, with the same attributes."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import GENERICS, op
from shapelsp.infer.values import Class, External, Instance, Int, Item, Tuple, Value, element_of
from shapelsp.infer.values.declarations import Origin
from shapelsp.infer.values.nodes import Node
from shapelsp.libraries.jax.pytrees import TRAIN_STATE, TRAIN_STATE_CHILDREN
from shapelsp.libraries.python import standard

_STATIC = ("apply_fn", "tx")


@op(f"{TRAIN_STATE}.create")
def create(call: Call, *cls: Value, **fields: Item) -> Value:
    given = {name: element_of(each) for name, each in fields.items()}
    if not given.keys() >= {"params", *_STATIC}:
        raise NotUnderstood
    given |= {"step": Int(0), "opt_state": call.invoke(call.attribute(given["tx"], "init"), given["params"])}
    if not cls:
        return Node(TRAIN_STATE, {k: v for k, v in given.items() if k not in _STATIC}, {k: given[k] for k in _STATIC})
    if not isinstance(cls[0], Class):
        raise NotUnderstood
    state = Instance(cls[0])
    defaults = {name: field.spec.default for name, field in call.fields(state.cls).items() if field.spec.default}
    for name, value in (defaults | given).items():
        call.store_attribute(state, name, value)
    return state


@op(f"{TRAIN_STATE}.replace")
def replace(call: Call, self: Value, /, **changes: Item) -> Value:
    if isinstance(self, Node):
        return self.replaced({name: element_of(each) for name, each in changes.items()})
    return standard.replace(call, self, **changes)


@op(f"{TRAIN_STATE}.apply_gradients")
def apply_gradients(call: Call, self: Value, *, grads: Item, **changes: Item) -> Value:
    params, state = call.attribute(self, "params"), call.attribute(self, "opt_state")
    result = call.invoke(call.attribute(call.attribute(self, "tx"), "update"), grads, state, params)
    updates = element_of(result.items[0]) if isinstance(result, Tuple) else grads
    params = call.invoke(External("optax.apply_updates"), params, updates)
    return replace(call, self, step=call.binary("add", call.attribute(self, "step"), Int(1)), params=params, **changes)


def _generic(call: Call, origin: Origin) -> Value:
    children = {name: origin.part(f".{name}").unknown() for name in TRAIN_STATE_CHILDREN}
    return Node(TRAIN_STATE, dict(children), {name: origin.part(f".{name}").unknown() for name in _STATIC})


GENERICS[TRAIN_STATE] = _generic
