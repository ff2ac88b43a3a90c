"""Watches a model being built and called: what is a parameter, what each module is passed, and what is not followed."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple, TypeAlias

from shapelsp.infer.operations.context import Call
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Class,
    Const,
    Dict,
    External,
    Function,
    Instance,
    List,
    Many,
    Native,
    Place,
    Table,
    Tuple,
    Unknown,
    Value,
    element_of,
    key_of,
)
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.torch.modules import Container
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.sizes import Kind, Symbol
from shapelsp.summary import pretrained, signatures
from shapelsp.summary.modules import LINEN, TORCH, descendants, framework_of, held_by, type_name
from shapelsp.summary.scopes import Scopes
from shapelsp.summary.showing import shown, shown_arguments
from shapelsp.summary.torch_weights import own_weights

Run: TypeAlias = Callable[[], Value | None]
_PARAMETERS = ("torch.nn.Parameter", "flax.nnx.Param", "flax.nnx.LoRAParam")
_ATTACHES = re.compile(r"builtins\.setattr|torch\.nn\.Module\.(add_module|register_(module|parameter))")
# Library calls that neither make a module nor change the parameters of one.
_PLAIN = re.compile(
    r"builtins\.(?!(eval|exec|getattr|delattr|next|type|vars|globals|locals)$).*|torch\.(?!load$)\w+"
    r"|(math|numpy|jax|os|re|time|random|logging|warnings|einops|pathlib|chex)\..*|.*\.initializers\..*"
    r"|torch\.(Tensor|Size|cuda|_C|backends|distributed|distributions|linalg|fft|nn\.(init|functional|Module))\..*"
    r"|flax\.linen\.(\w+_(pool|mask|masks|attention)|\w*[eg]lu|softmax|sigmoid|tanh|swish|silu)"
)
_LINEN_STATE = "sow perturb variable has_variable get_variable has_rng is_initializing is_mutable_collection".split()


class Loss(NamedTuple):
    place: Place | None
    reason: str


class Use(NamedTuple):
    input: str | None
    output: str | None


class Made(NamedTuple):
    arguments: Arguments
    place: Place


class Onlooker:
    """Nothing here is undone with a branch, so what is done under an open test is noted as doubtful."""

    def __init__(self) -> None:
        self.layers: dict[Value, Made] = {}
        self.parameters: set[Value] = set()
        self.slots: defaultdict[Value, dict[str, Value]] = defaultdict(dict)  # the attributes that were given one
        self.buffers: set[tuple[Value, object]] = set()
        self.altered: dict[Value, Place] = {}  # built-in layers of which a weight or a part was assigned
        self.normalised: dict[Value, Arguments] = {}  # layers under `weight_norm`
        self.uses: defaultdict[Value, list[Use]] = defaultdict(list)
        self.first_calls: dict[Value, tuple[Arguments, Value]] = {}
        self.scopes = Scopes()
        self.handed: dict[Value, Place] = {}  # put where the interpreter may not have kept them
        self.failures: list[Loss] = []  # of functions that gave no result
        self.raised = False  # one of them raises for certain
        self.losses: list[Loss] = []
        self.computed: set[Value] = set()  # unknown results that may be arrays
        self.is_building = True
        self._doubts: dict[Value, Place] = {}
        self._witnesses: list[tuple[Symbol, Value, Place]] = []  # each comes to vary if it was made in an open loop
        self._plain: dict[Value, bool] = {}  # for the unknown results of calls
        self._is_linen = False

    def doubts(self) -> dict[Value, Place]:
        """What was made, attached or first used under a test or in a loop that is not decided."""
        return self._doubts | {value: place for each, value, place in self._witnesses if each.kind is Kind.VARYING}

    def is_plain(self, value: Unknown) -> bool:
        """Whether it is a number, a string or an array for certain, and so holds no layer."""
        return self._plain.get(value, value.cause.why in (Why.NOT_CONSTANT, Why.ARITHMETIC))

    def parts_of(self, layer: Layer) -> list[Value]:
        """A built-in layer, with the weights and layers that it has made for itself."""
        given = self.layers[layer].arguments.values if layer in self.layers else []
        parts: list[Value] = [layer]
        for each in dict.fromkeys(layer.attributes.values()):
            if isinstance(each, Array | Layer) and each not in given and each is not layer:
                parts += self.parts_of(each) if isinstance(each, Layer) else [each]
        return list(dict.fromkeys(parts))

    def around(self, call: Call, callee: Value, arguments: Arguments, run: Run) -> Value | None:
        if len(call.frames) == 1 and not call.isolated:
            signatures.require_fit(call, callee, arguments)
        if isinstance(callee, External):
            return self._library(call, callee.name, arguments, run)
        if isinstance(callee, Class) and framework_of(call, callee) == LINEN:
            return self._linen_module(callee.name, arguments, run)
        if isinstance(callee, Function):
            return self._function(call, callee, arguments, run)
        if isinstance(callee, Instance | Layer | Container):
            return self._module(call, callee, arguments, run)
        result = run()
        if isinstance(callee, Native) and isinstance(result, Unknown):
            self._plain[result] = False
        elif isinstance(callee, Unknown) and isinstance(result, Unknown):
            is_plain = self._plain.get(callee, False) or _is_linen_state(call)
            self.computed.add(result)
            self._unfollowed(call, arguments, result, is_plain=is_plain)
        return result

    def stored(self, call: Call, target: Value, name: str | None, value: Value) -> None:
        weights = self._weights_in(call, [value])
        if isinstance(target, Unknown | Container):
            self.handed.update(dict.fromkeys(weights if name or isinstance(target, Unknown) else (), call.place))
            if name in ("weight", "bias") and isinstance(target, Unknown):
                self.losses.append(Loss(call.place, f"whose `{name}` this assigns is not known"))
        elif name is not None and isinstance(target, Instance | Layer):
            old = target.attributes.get(name)
            if weights or (old is not None and self._weights_in(call, [old])):
                self._note_doubt(call, target)
            if isinstance(target, Layer) and (weights or any(isinstance(each, Array | Layer) for each in (old, value))):
                self.altered[target] = call.place
            if value in self.parameters:
                self.slots[target][name] = value
            else:
                self.slots[target].pop(name, None)

    def skipped(self, call: Call, cause: Cause) -> None:
        raises = cause.why is Why.NO_RETURN
        if not call.isolated and (self.is_building or self._is_linen) and not (raises and _is_open(call)):
            self.raised |= raises
            self.failures.append(Loss(call.place, cause.text))

    def _function(self, call: Call, function: Function, arguments: Arguments, run: Run) -> Value | None:
        first = element_of(arguments.positional[0]) if arguments.positional else NONE
        if function.owner is None or not isinstance(first, Instance) or framework_of(call, first) != LINEN:
            return run()
        with self.scopes.running(first, function.name) as is_known:
            if not is_known:
                self.losses.append(Loss(call.place, f"a copy of `{first.cls.name}` is not followed"))
            return run()

    def _module(self, call: Call, module: Value, arguments: Arguments, run: Run) -> Value | None:
        given = shown_arguments(call, arguments)
        if framework_of(call, module) == LINEN and module not in self.first_calls:
            self._note_doubt(call, module)
        with self.scopes.running(module, "__call__") if module in self.scopes.of else nullcontext():
            result = run()
        self.first_calls.setdefault(module, (arguments, result or NONE))
        self.uses[module].append(Use(given, shown(call, result) if result else None))
        return result

    def _linen_module(self, kind: str, arguments: Arguments, run: Run) -> Value | None:
        self._is_linen = True
        with self.scopes.building(kind, key_of(arguments.named.get("name", NONE))) as scope:
            if (result := run()) is not None:
                self.scopes.bind(result, scope)
        return result

    def _library(self, call: Call, name: str, arguments: Arguments, run: Run) -> Value | None:
        values, last = [call.narrowed(value) for value in arguments.values], name.rpartition(".")[2]
        if name == "copy.deepcopy" and values and self._weights_in(call, values[:1]):
            return self._copied(call, values[0], {})
        if name.startswith(f"{TORCH}Module.") and (listed := _visit(call, last, values)) is not None:
            return listed
        is_linen_class = last[:1].isupper() and name.startswith((LINEN, "einops.layers.flax."))
        result = self._linen_module(last, arguments, run) if is_linen_class else run()
        if isinstance(result, Layer) and result not in self.layers:
            self.layers[result] = Made(arguments, call.place)
            self._note_doubt(call, result, is_made=not is_linen_class)
            for key in own_weights(result.name):
                if isinstance(weight := result.attributes.get(key), Array):
                    # A norm's rule has one array stand for both.
                    result.attributes[key] = weight = weight.like() if weight in self.parameters else weight
                    self.parameters.add(weight)
        elif name in _PARAMETERS and isinstance(result, Array):
            self.parameters.add(result)
            self._note_doubt(call, result, is_made=True)
        elif name == f"{LINEN}Module.param" and len(values) > 1 and result is not None:
            self._linen_parameter(call, values[0], key_of(values[1]), result)
        elif last == "weight_norm" and values and isinstance(values[0], Layer):
            self.normalised[values[0]] = arguments
            self._note_doubt(call, values[0])
        elif last.endswith("weight_norm") and self.is_building:
            self.losses.append(Loss(call.place, f"`{last}` is not followed here"))
        elif last == "register_buffer" and len(values) > 1:
            self.buffers.add((values[0], key_of(values[1])))
        elif isinstance(result, Unknown):
            self._unfollowed(call, arguments, result, is_plain=bool(_PLAIN.fullmatch(name)))
            if name.startswith(("jax.", "numpy.", "einops.")):
                self.computed.add(result)
        if reason := pretrained.follow(call, name, values):
            self.losses.append(Loss(call.place, reason))
        if _ATTACHES.fullmatch(name):
            self.handed.update(dict.fromkeys(self._weights_in(call, values[1:]), call.place))
        return result

    def _linen_parameter(self, call: Call, module: Value, name: object, result: Value) -> None:
        if (scope := self.scopes.of.get(module)) is None:
            self.losses.append(Loss(call.place, "the module that this parameter belongs to is not known"))
        else:
            scope.parameters.setdefault(name if isinstance(name, str) else call.node, result)
            self._note_doubt(call, result)
            if not isinstance(name, str) and scope.parameters[call.node] is not result:
                self.losses.append(Loss(call.place, "the name of this parameter is not known"))

    def _unfollowed(self, call: Call, arguments: Arguments, result: Unknown, *, is_plain: bool) -> None:
        modules = [each for value in arguments.values for each in held_by(value) if framework_of(call, each)]
        self._plain[result] = is_plain and not modules
        if is_plain or call.isolated:
            return
        if self._is_linen:
            self.losses.append(
                Loss(call.place, f"a call that may make parameters is not followed: {result.cause.text}")
            )
        elif modules and self.is_building and not isinstance(modules[0], Class):
            reason = f"`{type_name(modules[0])}` is passed to a call that is not followed: {result.cause.text}"
            self.losses.append(Loss(call.place, reason))

    def _weights_in(self, call: Call, values: list[Value]) -> list[Value]:
        return [
            each
            for value in values
            for each in held_by(value)
            if each in self.parameters or (not isinstance(each, Class) and framework_of(call, each))
        ]

    def _note_doubt(self, call: Call, value: Value, *, is_made: bool = False) -> None:
        """Under `vmap`, one construction stands for many."""
        if _is_open(call) or (is_made and call.regions):
            self._doubts.setdefault(value, call.place)
        if is_made and call.regions and self.is_building:
            self.handed[value] = call.place
        self._witnesses.append((Symbol(), value, call.place))

    def _copied(self, call: Call, value: Value, done: dict[Value, Value]) -> Value:
        """The interpreter lets a copy share its layers, which is right for shapes but not for counts."""
        if value in done or not isinstance(value, Array | Instance | Layer | Container | List | Dict | Tuple):
            return done.get(value, value)
        made = done[value] = copy.copy(value)
        self._note_doubt(call, made, is_made=True)

        def part(item: Value) -> Value:
            return self._copied(call, item, done)

        if isinstance(made, Instance | Layer | Container):
            made.attributes = Table({name: part(each) for name, each in made.attributes.items()})
            self.slots[made] = {name: part(each) for name, each in self.slots[value].items()}
        if isinstance(made, Container) and isinstance(held := part(made.held), List | Dict):
            made.held = held
        elif isinstance(made, Tuple | List):
            items = tuple(each if isinstance(each, Many) else part(each) for each in made.items)
            made = done[value] = Tuple(items, made.fields) if isinstance(made, Tuple) else List(items)
        elif isinstance(made, Dict):
            made = done[value] = Dict({key: part(each) for key, each in made.entries.known.items()}, made.entries.rest)
        if value in self.parameters:
            self.parameters.add(made)
        if value in self.layers:
            self.layers[made] = self.layers[value]
        if value in self.altered:
            self.altered[made] = self.altered[value]
        if value in self.normalised:
            self.normalised[made] = self.normalised[value]
        if (place := self.doubts().get(value) if isinstance(value, Instance | Layer) else None) is not None:
            self._doubts[made] = place
        return made


def _visit(call: Call, method: str, values: list[Value]) -> Value | None:
    """The methods that go over all modules. A check skips that work, which may change the weights that they have."""
    if method not in ("apply", "modules", "named_modules") or len(values) != 1 + (method == "apply"):
        return None
    found = descendants(call, values[0])
    if method != "apply":
        return List(each if method == "modules" else Tuple((Const(path), each)) for each, path in found.items())
    for module in reversed(found):
        call.invoke(values[1], module)
    return values[0]


def _is_open(call: Call) -> bool:
    """Whether the program may not come here."""
    jumps = (each for frame in call.frames for each in (frame.exits, *(e for loop in frame.loops for e in loop)))
    return bool(call.forks) or any(each and each.taken for each in jumps)


def _is_linen_state(call: Call) -> bool:
    method = getattr(call.node, "func", None)
    receiver = call.value_of(method.value) if getattr(method, "attr", None) in _LINEN_STATE and method else None
    return receiver is not None and framework_of(call, receiver) == LINEN
