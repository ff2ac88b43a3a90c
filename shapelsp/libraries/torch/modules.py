"""`torch.nn.Module`, parameters and containers."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import EXTENDS, MEMBERS, OPERATIONS, alias, on_store_attribute, op, prop
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import (
    NONE,
    TRUE,
    Arguments,
    Array,
    Const,
    Dict,
    External,
    Instance,
    Int,
    Item,
    Items,
    List,
    Many,
    Native,
    Number,
    Partial,
    Slice,
    Table,
    Truth,
    Tuple,
    Unknown,
    Value,
    element_of,
    is_none,
    leaves,
)
from shapelsp.infer.values.conditions import Test
from shapelsp.infer.values.declarations import BASE, OPEN
from shapelsp.infer.values.traits import NO_TRAITS, Traits
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.tracing.wrappers import Wrapper
from shapelsp.libraries.traits.devices import spot_of
from shapelsp.libraries.traits.homes import Housing, new_home
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why

MODULE = "torch.nn.Module"
CHILD_NAME = Why.CHILD_NAME("the name of a module's member is not known")
_PRE_HOOKS, _HOOKS = "<forward pre-hooks>", "<forward hooks>"  # attributes of a module
_UNNAMED = "<a name is not known>"  # among those of a container
# Of what `Module` itself has, the attributes that code asks after.
_OWN = re.compile(r"_|training$|forward$|\w*(modules?|parameters?|buffers?|children|state|hook|grad|repr)\w*$")
MEMBERS[MODULE] = lambda call, self, name: (
    bool(_OWN.match(name)) or f"{MODULE}.{name}" in OPERATIONS or name == "compile"
)
alias("torch.nn.modules.{module.Module,Module}", MODULE)
alias(
    "torch.nn.modules.{activation,batchnorm,container,conv,distance,dropout,flatten,fold,instancenorm,linear,loss,"
    "normalization,padding,pixelshuffle,pooling,rnn,sparse,transformer,upsampling}",
    "torch.nn",
)
alias("torch.nn.parameter.Parameter", "torch.nn.Parameter")
LIGHTNING_MODULE = "lightning.LightningModule"
alias("{lightning.pytorch,pytorch_lightning}.LightningModule", LIGHTNING_MODULE)
EXTENDS[LIGHTNING_MODULE] = MODULE


class Container(Native):
    """`ModuleList`, `ModuleDict` and their kin for parameters."""

    def __init__(self, name: str, held: List | Dict, family: str = MODULE) -> None:
        self.name, self.held, self.family = name, held, family
        self.attributes: Table[str, Value] = Table()

    def contents(self) -> List | Dict:
        return self.held

    def attribute(self, call: Call, name: str) -> Value | None:
        if isinstance(self.held, Dict):
            return self.held.entries.known.get(name)
        return Partial(External(f"torch.nn.ModuleList.{name}"), (self,)) if name in ("__add__", "__iadd__") else None

    def store(self, call: Call, name: str, value: Value) -> None:
        if isinstance(self.held, Dict):
            call.store_entry(self.held, Const(name), value)


class Sequential(Container):
    """Other libraries' sequences of layers are the same but for their family."""

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        return with_hooks(call, self, arguments, self._forward)

    def _forward(self, call: Call, arguments: Arguments) -> Value | None:
        if len(arguments.positional) != 1 or not isinstance(self.held, List):
            return None
        value = element_of(arguments.positional[0])
        for item in self.held.items:
            if not isinstance(item, Many):
                value = call.invoke(item, value)
                continue
            for _ in range(3):
                before, value = value, call.widen(value, call.invoke(call.refreshed(item.element), value))
                if value is before:
                    break
            if isinstance(value, Unknown):  # the last pass took it for its input, and tied its shape to that
                value = call.refreshed(value)
        return value

    def attribute(self, call: Call, name: str) -> Value | None:
        if name in ("forward", "__call__"):
            return self
        return self.attributes.get(name) or super().attribute(call, name)

    def store(self, call: Call, name: str, value: Value) -> None:
        """A member takes the place of the one that had its name, or else comes last."""
        if not isinstance(self.held, List) or isinstance(value, Array | Const | Int | Number | Tuple | List | Dict):
            return
        items, old = self.held.items, self.attributes.get(name)
        if old is None and name.isdigit() and int(name) < len(items) and not self.attributes:
            old = element_of(items[int(name)])
        if old is not None and items.count(old) != 1:
            call.forget(self.held, Why.CHANGED("a member of a container is replaced"))
        else:
            changed = (*items, value) if old is None else tuple(value if item is old else item for item in items)
            call.write(self.held.cell, "items", changed)
        call.write(self.attributes, name or _UNNAMED, value if name else NONE)

    def item(self, call: Call, key: Value) -> Value | None:
        if isinstance(key, Slice) and isinstance(self.held, List):
            return Sequential(self.name, List(call.items(call.subscript(self.held, key))), self.family)
        return None


@op("torch.nn.Sequential")
def sequential(call: Call, *layers: Item) -> Value:
    made = Sequential(call.name, List(layers))
    if len(layers) == 1 and isinstance(named := call.narrow(element_of(layers[0])), Dict):
        known, rest = named.entries
        made.held = List((Many(call.unknown()),) if rest else known.values())
        made.attributes.update({str(name): layer for name, layer in known.items()})
    return made


@op("torch.nn.{ModuleList,ParameterList}")
def module_list(call: Call, modules: Value | None = None) -> Value:
    return Container(call.name, List(call.items(modules) if modules else ()))


@op("torch.nn.{ModuleDict,ParameterDict}")
def module_dict(call: Call, modules: Value | None = None) -> Value:
    held = Dict()
    if modules is not None:
        call.invoke(call.attribute(held, "update"), modules)
    return Container(call.name, held)


@op(f"{MODULE}.__new__")
def bare_module(call: Call) -> Value:
    """It only holds what is assigned to it."""
    return Container(MODULE, Dict())


@op("torch.nn.ModuleList.{__add__,__iadd__}")
def added(call: Call, self: Value, other: Value) -> Value:
    if not isinstance(self, Container):
        raise NotUnderstood
    if call.short_name == "__add__":
        return type(self)(self.name, List(call.bounded(call.items(self) + call.items(other))), self.family)
    call.invoke(call.attribute(self.held, "extend"), other)
    return self


@op("torch.nn.{Parameter,Buffer}")
def parameter(call: Call, data: Array, requires_grad: object = None, persistent: object = None) -> Array:
    """A float may have any width, since `.half()` and `.to()` may change that later."""
    is_float = data.dtype.within(dtypes.FLOAT)
    made = data.like(dtype=dtypes.FLOAT if is_float else None)
    if call.isolated:
        return made.with_traits(NO_TRAITS)
    housing = Housing(spot_of(call, data), data.dtype if is_float else None, call.place)
    return made.with_traits(Traits(home=new_home(call, housing)))


def buffer_mark(name: str) -> str:
    """The attribute by which a module remembers that it has registered this name."""
    return f"<buffer {name}>"


@op(f"{MODULE}.__call__")
def call_module(call: Call, arguments: Arguments) -> Value:
    self, *rest = arguments.positional
    module = element_of(self)
    forward = call.attribute(module, "forward")
    given = Arguments(tuple(rest), arguments.named, arguments.open_named)
    if isinstance(forward, Unknown) and isinstance(module, Instance) and call.regions:
        if (written := call.method(module, "forward")) is not None:  # what replaces it is taken to wrap it
            with call.without_faults():
                call.invoke_with(written, given)
            return call.unknown(forward.cause)
    if forward is module:  # a layer runs its own hooks
        return call.invoke_with(forward, given)
    return with_hooks(call, module, given, lambda call, given: call.invoke_with(forward, given)) or call.unknown()


def with_hooks(
    call: Call, module: Value, arguments: Arguments, forward: Callable[[Call, Arguments], Value | None]
) -> Value | None:
    """What a hook returns replaces the input or the output. A direct call of `forward` bypasses them."""
    if getattr(getattr(call.node, "func", None), "attr", None) == "forward":
        return forward(call, arguments)
    for hook in _hooks(call, module, _PRE_HOOKS):
        if not is_none(call.invoke(element_of(hook), module, Tuple(arguments.positional))):
            replaced = tuple(call.unknown(Why.CALLEE("a hook replaces the input")) for _ in arguments.positional)
            arguments = Arguments(replaced, arguments.named, arguments.open_named)
    result = forward(call, arguments)
    for hook in _hooks(call, module, _HOOKS):
        output = result or call.unknown()
        if not is_none(call.invoke(element_of(hook), module, Tuple(arguments.positional), output)):
            result = call.unknown(Why.CALLEE("a hook replaces the output"))
    return result


def _hooks(call: Call, module: Value, kind: str) -> Items:
    found = module.attributes.get(kind) if isinstance(module, Instance | Layer | Container) else None
    if found is None and isinstance(module, Instance):
        found = call.stored(module, kind)
    return found.items if isinstance(found, Tuple) else ()


@op(f"{MODULE}.register_forward{{,_pre}}_hook")
def register_hook(call: Call, self: Value, hook: Value, **options: object) -> Value:
    """Only a hook that is certain to stay is kept: it is added under no open test, and its handle is thrown away."""
    kind = _PRE_HOOKS if "pre" in call.short_name else _HOOKS
    statement = call.statement
    branches = [each for frame in call.frames for each in frame.statements if isinstance(each, ast.If)]
    guards = sum("__name__" in ast.unparse(each.test) for each in branches)
    stays = isinstance(statement, ast.Expr) and statement.value is call.node
    if stays and sum(written for _, written in call.forks) <= guards and "with_kwargs" not in options:
        if isinstance(self, Instance | Layer | Container):
            call.write(self.attributes, kind, Tuple((*_hooks(call, self, kind), hook)))
    return call.unknown(Why.CALLEE("the handle of a hook"))


@op(f"{MODULE}.{{register_buffer,register_parameter,add_module,register_module}}")
def register(call: Call, self: Value, name: Value, *values: Item, **options: Item) -> None:
    given = [*values, *(options[key] for key in ("tensor", "param", "module") if key in options)]
    target = call.base_layer(self) if isinstance(self, Instance) else self
    if not given:
        raise NotUnderstood
    if isinstance(target, Container) and isinstance(name, Unknown) and name.cause.why is Why.CHILD_NAME:
        # A compiled child has the shapes of the one that it replaces.
        if not isinstance(given[0], Wrapper) and given[0] not in getattr(target.held, "items", ()):
            call.forget(target.held, Why.CHANGED("a member of a container is replaced"))
    elif isinstance(name, Const):
        value = call.narrowed(element_of(given[0]))
        if call.short_name == "register_buffer" and isinstance(self, Instance):
            call.write(self.attributes, buffer_mark(str(name.value)), TRUE)
            value = parameter(call, value).like(cls=value.cls) if isinstance(value, Array) else value
        call.store_attribute(self, str(name.value), value)
    elif isinstance(target, Sequential):
        target.store(call, "", element_of(given[0]))
    elif isinstance(target, Container):
        call.forget(target.held, Why.CHANGED("a member is added under a name that is not known"))
    elif isinstance(self, Instance):
        call.write(self.attributes, OPEN, NONE)


@on_store_attribute
def _keep_in_base(call: Call, target: Value, name: str, value: Value) -> None:
    """A subclass of a container holds each module that is assigned to it."""
    if isinstance(target, Instance) and isinstance(base := target.attributes.get(BASE), Container):
        options = [each for each in leaves(value) if not is_none(each)]
        if all(is_module(call, each) for each in options) and options == leaves(value):
            base.store(call, name, value)
        elif any(is_module(call, each) or isinstance(each, Unknown) for each in options):
            call.forget(base.held, Why.CHANGED(f"`{name}` may be a member of the container"))


def is_module(view: View, value: Value) -> bool:
    if isinstance(value, Instance):
        return any(base.startswith("torch.nn.") for base in view.ancestry(value.cls).external)
    return isinstance(value, Native) and value.family == MODULE


@op(f"{MODULE}.{{to,cuda,cpu,float,double,half,bfloat16,eval,train,requires_grad_,apply,type,to_empty}}")
def same_module(call: Call, self: Value, *others: object, **options: object) -> Value:
    return self


@prop(f"{MODULE}.training")
def training(call: Call, self: object) -> Value:
    return Truth(Test("training"))
