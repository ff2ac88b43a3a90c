"""`torch.nn.Module`, parameters and containers."""

from __future__ import annotations

from shapelsp.infer import attributes, containers
from shapelsp.infer.call import Call
from shapelsp.infer.coercion import NotUnderstood
from shapelsp.infer.conditions import Test
from shapelsp.infer.iteration import element_of
from shapelsp.infer.joins import widen
from shapelsp.infer.operations import Layer
from shapelsp.infer.registry import Rule, alias, op, prop
from shapelsp.infer.values import (
    Arguments,
    Array,
    Const,
    Dict,
    Instance,
    Item,
    Items,
    List,
    Many,
    Native,
    Slice,
    Truth,
    Value,
)

MODULE = "torch.nn.Module"
alias("torch.nn.modules.{module.Module,Module}", MODULE)
alias("torch.nn.parameter.Parameter", "torch.nn.Parameter")
alias("{lightning,lightning.pytorch,pytorch_lightning}.LightningModule", MODULE)


def layer(call: Call, forward: Rule, **attributes: object) -> Layer:
    """What the rule of a `torch.nn` class returns."""
    return Layer(call.name, forward, attributes, MODULE)


class Container(Native):
    """`ModuleList`, `ModuleDict` and their kin for parameters."""

    def __init__(self, name: str, held: List | Dict, family: str = MODULE) -> None:
        self.name, self.held, self.family = name, held, family

    def contents(self) -> List | Dict:
        return self.held

    def attribute(self, call: Call, name: str) -> Value | None:
        return self.held.entries.known.get(name) if isinstance(self.held, Dict) else None

    def store(self, call: Call, name: str, value: Value) -> None:
        if isinstance(self.held, Dict):
            containers.store_entry(call.machine, self.held, Const(name), value)


class Sequential(Container):
    """Other libraries' sequences of layers are the same but for their family."""

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if len(arguments.positional) != 1 or not isinstance(self.held, List):
            return None
        m, value = call.machine, element_of(arguments.positional[0])
        for item in self.held.items:
            if not isinstance(item, Many):
                value = call.invoke(item, value)
                continue
            for _ in range(3):
                before, value = value, widen(m, value, call.invoke(containers.refreshed(m, item.element), value))
                if value is before:
                    break
        return value

    def attribute(self, call: Call, name: str) -> Value | None:
        return self if name in ("forward", "__call__") else None

    def store(self, call: Call, name: str, value: Value) -> None:
        if isinstance(self.held, List) and not isinstance(value, Array | Const):
            call.machine.trail.set(self.held.cell, "items", (*self.held.items, value))

    def item(self, call: Call, key: Value) -> Value | None:
        if isinstance(key, Slice) and isinstance(self.held, List):
            return Sequential(self.name, List(call.items(call.subscript(self.held, key))), self.family)
        return None


@op("torch.nn.Sequential")
def sequential(call: Call, *layers: Item) -> Value:
    items: Items = layers
    if len(layers) == 1 and isinstance(named := call.narrow(element_of(layers[0])), Dict):
        known, rest = named.entries
        items = (Many(call.unknown()),) if rest else tuple(known.values())
    return Sequential(call.name, List(items))


@op("torch.nn.{ModuleList,ParameterList}")
def module_list(call: Call, modules: Value | None = None) -> Value:
    return Container(call.name, List(call.items(modules) if modules else ()))


@op("torch.nn.{ModuleDict,ParameterDict}")
def module_dict(call: Call, modules: Value | None = None) -> Value:
    held = Dict()
    if modules is not None:
        call.invoke(call.attribute(held, "update"), modules)
    return Container(call.name, held)


@op("torch.nn.{Parameter,Buffer}")
def parameter(call: Call, data: Array, requires_grad: object = None, persistent: object = None) -> Array:
    return data.like()


@op(f"{MODULE}.__call__")
def call_module(call: Call, arguments: Arguments) -> Value:
    self, *rest = arguments.positional
    forward = call.attribute(element_of(self), "forward")
    return call.invoke_with(forward, Arguments(tuple(rest), arguments.named, arguments.open_named))


@op(f"{MODULE}.{{register_buffer,register_parameter,add_module,register_module}}")
def register(call: Call, self: Value, name: Value, *values: Item, **options: Item) -> None:
    given = [*values, *(options[key] for key in ("tensor", "param", "module") if key in options)]
    target = attributes.base_layer(call.machine, self) if isinstance(self, Instance) else self
    if not given:
        raise NotUnderstood
    if isinstance(target, Sequential):
        target.store(call, "", element_of(given[0]))
    elif isinstance(name, Const):
        attributes.store(call.machine, self, str(name.value), element_of(given[0]), call.node)


@op(f"{MODULE}.{{to,cuda,cpu,float,double,half,bfloat16,eval,train,requires_grad_,apply,type,to_empty}}")
def same_module(call: Call, self: Value, *others: object, **options: object) -> Value:
    return self


@prop(f"{MODULE}.training")
def training(call: Call, self: object) -> Value:
    return Truth(Test("training"))
