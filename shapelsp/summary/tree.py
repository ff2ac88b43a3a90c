"""The rows of a summary, from the model as it was built and from what was seen of its call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import EXTENDS
from shapelsp.infer.values import (
    Array,
    Dict,
    Either,
    Instance,
    List,
    Many,
    Place,
    Tuple,
    Unknown,
    Value,
    is_none,
    leaves,
)
from shapelsp.infer.values.declarations import BASE
from shapelsp.libraries.layer import Layer
from shapelsp.libraries.torch.modules import Container
from shapelsp.shapes import dtypes
from shapelsp.shapes.shape import element_count
from shapelsp.shapes.sizes import Kind, Size, symbols_of, total
from shapelsp.summary import jax_weights  # noqa: F401  (registers its formulas)
from shapelsp.summary.counting import FORMULAS, Built, Uncounted, by_formula
from shapelsp.summary.modules import EQUINOX, TORCH, entries, framework_of, held_by, members, type_name, unwrapped
from shapelsp.summary.onlooker import Loss, Onlooker, Use
from shapelsp.summary.scopes import Scope
from shapelsp.summary.torch_weights import own_weights

_MAX_DEPTH = 60
_HARMLESS_BASES = ("torch.", "equinox.", "flax.", "builtins.", "typing.", "abc.", "collections.")


@dataclass
class Row:
    name: str  # the path from the model
    kind: str
    uses: list[Use] = field(default_factory=list)
    own: Size | None = 0  # None if it is not known
    children: list[Row] = field(default_factory=list)
    shares: str | None = None  # the row in which some or all of its parameters are counted

    @property
    def parameters(self) -> Size | None:
        parts = [self.own, *(child.parameters for child in self.children)]
        known = [part for part in parts if part is not None]
        return total(known) if len(known) == len(parts) else None


class Tree:
    def __init__(self, call: Call, seen: Onlooker) -> None:
        self._call, self._seen, self._doubts = call, seen, seen.doubts()
        self.counted: dict[Value, str] = {}  # each module and parameter, with the row that has it
        self.losses: list[Loss] = []

    def of_module(self, module: Value, name: str = "") -> Row:
        row = Row(name, type_name(module), self._seen.uses.get(module, []))
        if module in self.counted:
            row.shares = self.counted[module]
        elif name.count(".") > _MAX_DEPTH:
            self._lose(row, None, "the modules are nested too deeply")
        else:
            self.counted[module] = name
            self._fill(row, module, {})
            self._check_doubt(row, module)
        return row

    def of_scope(self, scope: Scope, name: str = "") -> Row:
        """A linen module that is never used has no parameters."""
        module, seen = scope.modules[0], self._seen
        row = Row(name, type_name(module), [use for each in scope.modules for use in seen.uses.get(each, [])])
        if isinstance(module, Instance):
            self._check_bases(row, module)
        elif isinstance(module, Layer) and (scope.is_used or "embedding" in module.attributes):
            self._add_formula(row, next((each for each in scope.modules if each in seen.first_calls), module))
        if not scope.is_used and (scope.parameters or row.own):
            self._lose(row, None, "it is never called, but its parameters may be read")
        for key, value in scope.parameters.items():
            for each in value.items if isinstance(value, Tuple) else (value,):
                self._add_array(row, each, str(key) if isinstance(key, str) else "a parameter")
        names = dict(_attribute_names(module))
        for child in scope.children.values():
            if child.modules:
                row.children.append(self.of_scope(child, _path(name, names.get(child.modules[0], child.name))))
        for each in scope.modules:
            self._check_doubt(row, each)
        return row

    def _fill(self, row: Row, module: Value, replaced: dict[str, Value]) -> None:
        framework = framework_of(self._call, module)
        if isinstance(module, Container):
            for key, item in members(module):
                self._add(row, key, item, framework, is_parameter="Parameter" in module.name)
        elif isinstance(module, Layer):
            self._fill_layer(row, module, replaced)
        elif isinstance(module, Instance):
            self._check_bases(row, module)
            fields, slots = self._call.fields(module.cls), self._seen.slots.get(module, {})
            base = module.attributes.get(BASE)
            held = [item for _, item in entries(base.held)] if isinstance(base, Container) else []
            for key, value in module.attributes.items():
                if key == BASE:
                    self._fill(row, value, module.attributes)
                elif (
                    not key.startswith("<")
                    and value not in held
                    and (module, key) not in self._seen.buffers
                    and not (key in fields and fields[key].spec.static)
                ):
                    self._add(row, key, value, framework, slot=slots.get(key))

    def _fill_layer(self, row: Row, layer: Layer, replaced: dict[str, Value]) -> None:
        slots = self._seen.slots.get(layer, {})
        if layer.name in FORMULAS or not layer.name.startswith(TORCH):
            self._add_formula(row, layer)
            for part in self._seen.parts_of(layer):
                if part in self._seen.altered:
                    self._lose(row, self._seen.altered[part], "a part of it is replaced")
                elif part is not layer and self.counted.setdefault(part, row.name) != row.name:
                    self._lose(row, self._place(layer), "a part of it is shared")
            return
        for key in dict.fromkeys([*own_weights(layer.name), *slots]):
            value = self._call.narrowed(layer.attributes[key]) if key in layer.attributes else None
            if value is not None and key not in replaced and not is_none(value):
                self._add_array(row, value, key, self._place(layer))
        if (options := self._seen.normalised.get(layer)) is not None:
            weight = layer.attributes.get("weight")
            if len(options.values) > 1 or not isinstance(weight, Array):
                self._lose(row, self._place(layer), "the options of `weight_norm` are not followed")
            else:
                self._add_size(row, element_count(weight.shape[:1]), "weight", self._place(layer))

    def _add(
        self,
        row: Row,
        key: str,
        item: Value | Many,
        framework: str | None,
        *,
        is_parameter: bool = False,
        slot: Value | None = None,
    ) -> None:
        """`slot` is the parameter that the attribute was given, which still counts if its `.data` was replaced."""
        value = item if isinstance(item, Many) else unwrapped(self._call.narrowed(item))
        if isinstance(value, Many | Either):
            options = [value.element] if isinstance(value, Many) else leaves(value)
            if is_parameter or slot or any(self._may_count(each, framework) for each in options):
                what = "how many items it has" if isinstance(value, Many) else f"what `{key}` is"
                self._lose(row, next(filter(None, map(self._place, options)), None), f"{what} is not known")
        elif slot is not None:
            self._add_array(row, value if slot not in self.counted else slot, key)
            self.counted.setdefault(slot, row.name)
        elif isinstance(value, Instance | Layer | Container) and framework_of(self._call, value):
            row.children.append(self.of_module(value, _path(row.name, key)))
        elif isinstance(value, Array) and (is_parameter or self._may_count(value, framework)):
            if framework == EQUINOX and not value.dtype.within(dtypes.INEXACT):
                self._lose(row, None, f"the dtype of `{key}` is not known")
            self._add_array(row, value, key)
        elif isinstance(value, Unknown) and (is_parameter or self._may_count(value, framework)):
            row.children.append(lost := Row(_path(row.name, key), "?"))
            self._lose(lost, value.place, value.cause.text)
        elif isinstance(value, Tuple | List | Dict) and framework != TORCH and key.count(".") < _MAX_DEPTH:
            for inner, each in entries(value):  # torch does not look into a plain container
                self._add(row, f"{key}.{inner}", each, framework)

    def _may_count(self, value: Value, framework: str | None) -> bool:
        for each in [value] if framework == TORCH else held_by(value):
            if isinstance(each, Unknown) and not (self._seen.is_plain(each) and not self._is_leaf(each, framework)):
                return True
            if isinstance(each, Array) and framework == EQUINOX and not each.dtype.outside(dtypes.INEXACT):
                return True
            if each in self._seen.parameters or framework_of(self._call, each):
                return True
        return False

    def _is_leaf(self, value: Unknown, framework: str | None) -> bool:
        """In Equinox any array is a parameter, and so an unknown result of JAX may be one."""
        return framework == EQUINOX and value in self._seen.computed

    def _add_array(self, row: Row, value: Value | Many, key: str, place: Place | None = None) -> None:
        if not isinstance(value, Array):
            self._lose(row, place or getattr(value, "place", None), f"the shape of `{key}` is not known")
        elif value in self.counted:
            row.shares = self.counted[value] if self.counted[value] != row.name else row.shares
        else:
            self.counted[value] = row.name
            self._add_size(row, element_count(self._call.facts.settle_shape(value.shape)), key, place)
            self._check_doubt(row, value)

    def _add_formula(self, row: Row, layer: Layer | Value) -> None:
        made = self._seen.layers.get(layer)
        try:
            if made is None or not isinstance(layer, Layer) or layer.name not in FORMULAS:
                raise Uncounted("its parameters are not known")
            built = Built(self._call, layer, made.arguments, self._count, self._seen.first_calls.get(layer))
            self._add_size(row, by_formula(built), "a weight", made.place)
        except Uncounted as gap:
            self._lose(row, self._place(layer), str(gap))

    def _count(self, value: Value, is_copied: bool) -> Size:
        """Of a module that a built-in layer holds, or copies."""
        holder, inner = Row("", ""), Tree(self._call, self._seen)
        inner.counted = {} if is_copied else self.counted
        if not isinstance(value, Unknown) or not self._seen.is_plain(value):
            inner._add(holder, "part", value, TORCH)
        if (count := holder.parameters) is None:
            raise Uncounted("the parameters of a module that it holds are not known")
        return count

    def _add_size(self, row: Row, size: Size, key: str, place: Place | None) -> None:
        size = self._call.resolve(size)
        if lost := [symbol for symbol in symbols_of(size) if symbol.kind is not Kind.DECLARED]:
            origin = next((each.origin for each in lost if isinstance(each.origin, Place)), None)
            self._lose(row, place or origin, f"a size of `{key}` is not known")
        elif row.own is not None:
            row.own += size

    def _check_bases(self, row: Row, module: Instance) -> None:
        ancestry = self._call.ancestry(module.cls)
        place = Place(module.cls.outer.source, module.cls.node)
        if any(not (base in EXTENDS or base.startswith(_HARMLESS_BASES)) for base in ancestry.external):
            self._lose(row, place, "a base class is not known")
        elif any(_is_unknown_layer(base, module) for base in ancestry.external):
            self._lose(row, place, "the layer that it extends is not known")
        elif module.label or any(each.outer.source.path.endswith(".pyi") for each in ancestry.classes):
            self._lose(row, place, "its constructor is not followed")

    def _check_doubt(self, row: Row, value: Value) -> None:
        if value in self._doubts and (isinstance(value, Instance) or row.parameters not in (0, None)):
            self._lose(row, self._doubts[value], "it depends on a test, a loop or a map that is not decided")

    def _place(self, value: Value) -> Place | None:
        made = self._seen.layers.get(value)
        return made.place if made else value.place if isinstance(value, Unknown) else None

    def _lose(self, row: Row, place: Place | None, reason: str) -> None:
        row.own = None
        self.losses.append(Loss(place, f"`{row.name or row.kind}`: {reason}"))


def _is_unknown_layer(base: str, module: Instance) -> bool:
    is_layer = base.startswith(("torch.nn.", "equinox.nn.", "flax.")) and not base.endswith(("Module", "StatefulLayer"))
    return is_layer and (BASE not in module.attributes or base.startswith("flax.linen."))


def _path(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name


def _attribute_names(module: Value) -> Iterator[tuple[Value, str]]:
    for name, value in module.attributes.items() if isinstance(module, Instance) else ():
        yield value, name
        for key, item in entries(value) if isinstance(value, Tuple | List | Dict) else ():
            if isinstance(item, Value):
                yield item, f"{name}_{key}"
