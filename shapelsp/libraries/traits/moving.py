"""What `Module.to` and its kin reach, what they leave behind, and when a module's device is no longer known."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import TypeAlias

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import on_call, on_escape, on_operation, on_result, on_store_attribute
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Const,
    Dict,
    DTypeValue,
    Either,
    Function,
    Instance,
    Int,
    List,
    Partial,
    Tuple,
    Unknown,
    Value,
    element_of,
    is_none,
    leaves,
)
from shapelsp.infer.values.declarations import OPEN, UnknownContexts
from shapelsp.infer.values.traits import NO_TRAITS, Traits
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.torch.modules import MODULE, Container, buffer_mark, is_module
from shapelsp.libraries.tracing.wrappers import Wrapper
from shapelsp.libraries.traits import devices
from shapelsp.libraries.traits.families import argument, names
from shapelsp.libraries.traits.homes import HOUSING, UNKNOWN, Home, Homes, Housing, housing_of, new_home
from shapelsp.shapes import dtypes
from shapelsp.shapes.dtypes import DType
from shapelsp.syntax.uses import words_of

_Change: TypeAlias = Callable[[Housing], Housing]
_WIDTHS = {"float": "float32", "double": "float64", "half": "float16", "bfloat16": "bfloat16"}
_MOVES = names("to to_empty cuda cpu xpu type", *_WIDTHS)
_LISTINGS = names("{,named_}modules")
# What is given to these is copied, or moved and cast along with its inputs.
_TAKE_OVER = (
    *("copy.", "torch.nn.DataParallel", "torch.nn.parallel.", "torch.distributed.", "torch.func."),
    *("lightning", "accelerate.", "transformers."),
)
BUILT = "the layer is built on the CPU here"
LEFT = {
    "tensor": "made on the CPU here; moving the module leaves a plain attribute behind",
    "layer": "the layer is built on the CPU here; moving the module leaves what a plain list or dict holds behind",
}


@on_result
def _house_layer(call: Call, arguments: Arguments, result: Value) -> None:
    if not (isinstance(result, Layer) and result.family == MODULE and result.name == call.name) or result.home:
        return
    if call.isolated or arguments.open_named or not call.name.startswith("torch.nn."):
        return
    device, dtype = (call.narrowed(arguments.named.get(key, NONE)) for key in ("device", "dtype"))
    spot = devices.default_spot(call, BUILT) if is_none(device) else devices.named_spot(call, device, "built here")
    width = dtype.dtype if isinstance(dtype, DTypeValue) else None
    if is_none(dtype) and not call.state(UnknownContexts).count:
        width = dtypes.FLOAT32
    _settle(result, new_home(call, Housing(spot, width, call.place)), set(arguments.values))


def _settle(layer: Layer, home: Home, given: set[Value]) -> None:
    """The layer is new, so nothing that is written here needs undoing."""

    def housed(value: Value) -> Value:
        if isinstance(value, Either) and value not in given:
            return Either(value.condition, housed(value.yes), housed(value.no))
        if isinstance(value, Layer) and value.home is None and value not in given:
            _settle(value, home, given)
        return value.with_traits(Traits(home=home)) if isinstance(value, Array) and value not in given else value

    layer.home = home
    layer.attributes.update({name: housed(value) for name, value in layer.attributes.items()})


@on_operation
def _follow_move(call: Call, arguments: Arguments) -> None:
    if not call.name.startswith((MODULE, *_TAKE_OVER)) or not arguments.values or call.isolated:
        return
    module, name = arguments.values[0], call.short_name
    if call.name.startswith(_TAKE_OVER):
        for value in arguments.values:
            _forget(call, value, Housing(stays=True))
    elif name in _MOVES:
        _Walk(call, lambda old: _moved(call, arguments, old)).move(module)
    elif name in _LISTINGS and not _initialises(call):  # what is done to each member is not followed
        _forget(call, module)
    elif name == "apply":
        action = argument(call, arguments, 1, "fn")
        action = action.function if isinstance(action, Partial) else action
        if not isinstance(action, Function) or not _MOVES.isdisjoint(words_of(action.node)):
            _forget(call, module)


def _initialises(call: Call) -> bool:
    function = call.frame.function
    return function is not None and (function.name == "__init__" or "init" in words_of(function.node))


def _moved(call: Call, arguments: Arguments, old: Housing) -> Housing:
    spot = devices.destination(call, arguments, old.spot, "the model is moved here")
    dtype = _cast(call, arguments, old.dtype)
    return Housing(spot, dtype, old.cast_at if dtype == old.dtype else call.place)


def _cast(call: Call, arguments: Arguments, old: DType | None) -> DType | None:
    if call.short_name in _WIDTHS:
        return dtypes.dtype(_WIDTHS[call.short_name])
    targets = arguments.values[1 : len(arguments.positional)] if call.short_name in ("to", "type") else []
    for at, target in enumerate(map(call.narrowed, (*targets, arguments.named.get("dtype", NONE)))):
        if isinstance(target, DTypeValue | Array):
            return DType(target.dtype.names) if target.dtype.within(dtypes.FLOAT) else None
        is_device = all(isinstance(each, devices.Device | Const | Int) for each in leaves(target))
        if not is_device and not (at < len(targets) and devices.reads_as_device(call, target, at)):
            return None
    return None if arguments.open_named else old


@on_escape
def _escaped(call: Call, value: Value) -> None:
    _forget(call, value)


@on_call
def _unknown_method(call: Call, callee: Value, arguments: Arguments) -> None:
    method = getattr(call.node, "func", None)
    if not isinstance(callee, Unknown) or not isinstance(method, ast.Attribute) or not call.state(Homes).exist:
        return
    owner = call.value_of(method.value)
    if isinstance(owner, Instance) and not all(map(_is_torch_class, call.ancestry(owner.cls).external)):
        _forget(call, owner)
    elif method.attr in _MOVES and not isinstance(owner, Array) and getattr(call.statement, "value", None) is call.node:
        call.state(Homes).are_lost |= isinstance(call.statement, ast.Expr)  # only a module is moved for no result
    if owner is not None and "assign" in arguments.named:  # of `load_state_dict`
        _forget(call, owner)


def _is_torch_class(name: str) -> bool:
    return name.startswith("torch.nn.")


@on_store_attribute
def _data_replaced(call: Call, target: Value, name: str, value: Value) -> None:
    if name == "data" and isinstance(target, Array | Unknown) and isinstance(call.statement, ast.Assign):
        call.state(Homes).are_lost |= not _MOVES.isdisjoint(words_of(call.statement.value))
        if isinstance(target, Array) and target.traits.home is not None:
            call.write(target.traits.home, HOUSING, UNKNOWN)


def _forget(call: Call, value: Value, housing: Housing = UNKNOWN) -> None:
    if call.state(Homes).exist:
        _Walk(call, lambda old: housing, reaches_all=True).move(value)


class _Walk:
    """Over all that a module has registered. One that `reaches_all` also goes through plain attributes."""

    def __init__(self, call: Call, change: _Change, *, reaches_all: bool = False) -> None:
        self.call, self.change, self.reaches_all = call, change, reaches_all
        self.seen: set[int] = set()
        self.plain: list[Value] = []  # the lists and dicts that it has passed by
        self.is_whole = True

    def move(self, module: Value) -> None:
        pending = [module]
        for value in pending:
            for leaf in leaves(value):
                if self._is_new(leaf):
                    pending += self._visit(leaf)
        for held in self.plain:
            if self.is_whole:
                self._leave(held)
            else:  # it may be registered in a way that was not followed
                _forget(self.call, held)

    def _is_new(self, item: object) -> bool:
        is_new = id(item) not in self.seen
        self.seen.add(id(item))
        return is_new

    def _visit(self, value: Value) -> Iterator[Value]:
        if isinstance(value, Array):
            self._change(value.traits.home)
        elif isinstance(value, Layer):
            self._change(value.home)
            yield from self._attributes(value)
        elif isinstance(value, Container):
            self.is_whole &= not any(isinstance(each, Unknown) for each in _contents(value.held))
            yield from _contents(value.held)
        elif isinstance(value, Wrapper):
            yield value.function
        elif isinstance(value, Instance) and (self.reaches_all or is_module(self.call, value)):
            self.is_whole &= OPEN not in value.attributes
            if not self.reaches_all and self.call.member(value.cls, "_apply"):  # which moves more than is registered
                _forget(self.call, value)
            yield from self._attributes(value)
        elif isinstance(value, Instance) and self.call.ancestry(value.cls).external:  # its base may be a module
            _forget(self.call, value)
        elif isinstance(value, Partial) and self.reaches_all:
            yield from map(element_of, value.positional)
        elif isinstance(value, Tuple | List | Dict) and self.reaches_all:
            yield from _contents(value)
        elif isinstance(value, Tuple | List | Dict):
            self.plain.append(value)

    def _attributes(self, owner: Instance | Layer) -> Iterator[Value]:
        for name, value in list(owner.attributes.items()):
            arrays = [each for each in leaves(value) if isinstance(each, Array)]
            if any(each.traits.spot and each.traits.home is None for each in arrays):
                is_registered = isinstance(owner, Layer) or buffer_mark(name) in owner.attributes
                self.call.write(owner.attributes, name, self._rewritten(value, is_registered))
            yield value

    def _rewritten(self, value: Value, is_registered: bool) -> Value:
        """A tensor that was assigned in the place of a buffer moves too, and any other stays."""
        if isinstance(value, Either):
            return Either(value.condition, *(self._rewritten(each, is_registered) for each in (value.yes, value.no)))
        if not isinstance(value, Array) or (spot := value.traits.spot) is None:
            return value
        if is_registered or self.reaches_all:
            dtype = value.dtype | dtypes.FLOAT if value.dtype.within(dtypes.FLOAT) else value.dtype
            home = new_home(self.call, self.change(Housing(spot))) if is_registered else None
            return value.like(dtype=dtype, cls=value.cls).with_traits(NO_TRAITS._replace(home=home))
        if spot.how != devices.MADE:
            return value
        return value.with_traits(value.traits._replace(spot=spot._replace(how=LEFT["tensor"])))

    def _change(self, home: Home | None) -> None:
        if home is not None and self._is_new(home) and not (old := housing_of(self.call, home)).stays:
            if (new := self.change(old)) is not home[HOUSING]:
                self.call.write(home, HOUSING, new)

    def _leave(self, held: Value) -> None:
        """Notes why the layers in a plain container are still where they were built."""

        def noted(old: Housing) -> Housing:
            is_as_built = old.spot is not None and old.spot.how == BUILT
            return (
                Housing(old.spot._replace(how=LEFT["layer"]), old.dtype, old.cast_at)
                if old.spot and is_as_built
                else old
            )

        inner = _Walk(self.call, noted)
        inner.seen = self.seen
        for each in _contents(held) if isinstance(held, Tuple | List | Dict) else ():
            inner.move(each)
            inner.plain = []


def _contents(container: Tuple | List | Dict) -> list[Value]:
    if isinstance(container, Dict):
        return [*container.entries.known.values(), *filter(None, [container.entries.rest])]
    return list(map(element_of, container.items))
