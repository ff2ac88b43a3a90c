"""Reading and writing attributes."""

from __future__ import annotations

from shapelsp.infer.operations import containers, dispatch
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import (
    ARRAY_CLASSES,
    MEMBERS,
    OPERATIONS,
    OWN_ARRAYS,
    PROPERTIES,
    on_store_attribute,
)
from shapelsp.infer.outcome import Member
from shapelsp.infer.python import calls, classes, instances, resolution, unannotated
from shapelsp.infer.state import branching, provisos
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Class,
    Const,
    Descriptor,
    Dict,
    DTypeValue,
    Either,
    EnumMember,
    External,
    FieldSpec,
    Function,
    Instance,
    Int,
    List,
    Module,
    Native,
    Partial,
    Slice,
    Super,
    Table,
    Tuple,
    Unknown,
    Value,
    constant,
    exact,
    is_none,
    key_of,
    shape_value,
)
from shapelsp.infer.values.batches import Batched
from shapelsp.infer.values.declarations import BASE, OPEN, Downcasts
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import rank_of
from shapelsp.syntax.source import Located

_FAMILIES: dict[type, str] = {
    List: "builtins.list",
    Dict: "builtins.dict",
    Tuple: "builtins.tuple",
    Const: "builtins.str",
    Int: "builtins.int",
}
# Array methods that strings, containers and modules have too.
_AMBIGUOUS = frozenset(
    "add copy count index split values items keys get update pop sort to float half double cpu cuda type apply format "
    "size dim numel partition round log repeat select requires_grad_ bfloat16 flatten compress put fill".split()
)
_OF_CONTAINERS = ("copy", "count", "index", "items", "keys", "sort", "values")
_STATIC_ATTRIBUTES = ("ndim", "size", "dtype", "sharding")
_NUMBER_ENUMS = frozenset(("enum.IntEnum", "enum.IntFlag", "builtins.int", "builtins.float"))
_PARTS = "<parts>"
_MAX_NAME = 80


class _BaseInitialiser(Native):
    """`super().__init__`, bound."""

    def __init__(self, instance: Instance, after: Class) -> None:
        self.instance, self.after = instance, after

    def call(self, call: Call, arguments: Arguments) -> Value:
        instances.initialise(call._machine, self.instance, self.after, arguments, call.node)
        return NONE


class _Members(Native):
    """A module's `__dict__`, from which scripts pick a model by its name."""

    def __init__(self, module: External | Module) -> None:
        self.module = module

    def item(self, call: Call, key: Value) -> Value | None:
        name = key_of(call.narrowed(key))
        return call.attribute(self.module, name) if isinstance(name, str) and name.isidentifier() else None


def load(m: Machine, value: Value, name: str, node: Located, *, called: bool = False) -> Value:
    if isinstance(value, Either):
        found = branching.each(m, value, lambda one: None if is_none(one) else load(m, one, name, node, called=called))
        return found or m.unknown(Why.NONE("an operand is None"), node)
    return _load(m, value, name, node, called) or m.unknown(Why.ATTRIBUTE(f"the attribute `{name}` is not known"), node)


def store(m: Machine, target: Value, name: str, value: Value, node: Located) -> None:
    def store_in(one: Value) -> Value:
        on_store_attribute.fire(Call(m, node), one, name, value)
        if isinstance(one, Instance) and isinstance(classes.find_member(m, one.cls, name), Descriptor):
            instances.forget_changeable(m, one, Why.LANGUAGE("a property's setter is not followed"))
        elif isinstance(one, Instance) and name == "__dict__" and isinstance(value, Dict):
            for key, each in value.entries.known.items():
                m.trail.set(one.attributes, str(key), each)
            m.trail.set(one.attributes, OPEN, NONE)  # what is stored in the dict later shows here too
        elif isinstance(one, Instance | Unknown) and one.attributes is not None:
            m.trail.set(one.attributes, name, value)
        elif isinstance(one, Native):
            one.store(Call(m, node), name, value)
        return NONE

    branching.each(m, target, store_in)


def method(m: Machine, instance: Instance, name: str, node: Located, after: Class | None = None) -> Value | None:
    """What the instance's class, or a library class that it extends, has under this name."""
    instance = _downcast(m, instance)
    if after is None:
        _note_member(
            m, instance, "forward" if name == "__call__" and not classes.find_member(m, instance.cls, name) else name
        )
    if (found := classes.find_member(m, instance.cls, name, after)) is not None:
        return bind(m, found, instance, instance.cls, node)
    for base in classes.ancestry(m, instance.cls).external:
        if (found := _of_family(m, base, instance, name, node)) is not None:
            return found
    if isinstance(family := classes.trait(m, instance.cls, "family"), str):  # a decorator added methods
        if (found := _of_family(m, family, instance, name, node)) is not None:
            return found
    if isinstance(layer := base_layer(m, instance), Native):
        inherited = _of_family(m, layer.family, instance, name, node)
        return inherited or _of_native(m, layer, name, node)
    return None


def base_layer(m: Machine, instance: Instance) -> Value | None:
    """The library layer that `super().__init__` made, if the instance's class extends one."""
    if not any(base in OPERATIONS for base in classes.ancestry(m, instance.cls).external):
        return None
    return instance.attributes.get(BASE) or instances.generic_attribute(m, instance, BASE)


def bind(m: Machine, member: Value, instance: Value | None, cls: Class, node: Located) -> Value:
    """A class member as it is seen through an instance, or through the class itself."""
    if isinstance(member, Either):
        return Either(
            member.condition, bind(m, member.yes, instance, cls, node), bind(m, member.no, instance, cls, node)
        )
    if isinstance(member, Descriptor):
        if member.kind == "property":
            return calls.call(m, member.function, Arguments((instance,)), node) if instance else member
        return Partial(member.function, (cls,)) if member.kind == "classmethod" else member.function
    if instance is not None and (isinstance(member, Function) or (isinstance(member, Native) and member.binds)):
        return Partial(member, (instance,))
    if isinstance(member, FieldSpec):
        return member.default or m.unknown(Why.ATTRIBUTE("a field has no default"), node)
    return Unknown(member.cause, member.place) if isinstance(member, Unknown) else member


def part(m: Machine, value: Unknown, key: object, suffix: str, node: Located) -> Value:
    """An attribute or constant item of a given: the same value each time, until a method of it is called."""
    if value.name is None or len(value.name) > _MAX_NAME:
        return Unknown(value.cause, value.place or m.place(node), traced=value.traced and suffix[0] == "[")
    table = value.attributes.get(_PARTS) if value.attributes else None
    if not isinstance(table, Unknown):
        table = value
    if table.parts is None:
        table.parts = {}
    if key not in table.parts:
        # Numbered items have no owner: `sizes[0]` and `sizes[-1]` may be one and the same.
        owner = (value.owner, value.name) if suffix.startswith((".", "['")) and value.owner and table is value else None
        traced = value.traced and suffix[0] == "["
        table.parts[key] = made = Unknown(
            value.cause, value.place, traced=traced, name=value.name + suffix, owner=owner
        )
        if made.attributes is not None and value.attributes is not None:
            made.attributes.maker = value.attributes.maker
    return table.parts[key]


def enum_member_for(m: Machine, cls: Class, arguments: Arguments) -> Value | None:
    """What `Colour("red")` gives."""
    given = m.narrow(arguments.values[0]) if len(arguments.values) == 1 else None
    if given is None or isinstance(given, EnumMember):
        return given if given and given.owner is cls else None
    members = (_of_class(m, cls, name, cls.node) for name in cls.namespace.bindings if key_of(given) is not ...)
    return next((each for each in members if isinstance(each, EnumMember) and each.constant == key_of(given)), None)


def forget_parts(m: Machine, value: Unknown) -> None:
    if value.attributes is not None:
        m.trail.set(value.attributes, _PARTS, Unknown(value.cause))


def _load(m: Machine, value: Value, name: str, node: Located, called: bool) -> Value | None:
    if isinstance(value, Array):
        return _of_array(m, value, name, node)
    if isinstance(value, External | Module) and name == "__dict__":
        return _Members(value)
    if isinstance(value, External | Module):
        return resolution.attribute(m, value, name)
    if isinstance(value, Instance):
        if name == "__dict__":
            provisos.assume(m, f"no attribute of a `{value.cls.name}` is changed through its `__dict__`")
        return _of_instance(m, value, name, node)
    if isinstance(value, Unknown):
        return _of_unknown(m, value, name, node, called)
    if isinstance(value, Class):
        return _of_class(m, value, name, node)
    if isinstance(value, Super):
        return _of_super(m, value, name, node)
    if isinstance(value, Native):
        return _of_native(m, value, name, node)
    if isinstance(value, Tuple) and name in value.fields and (values := exact(value.items)):
        return values[value.fields.index(name)]
    if isinstance(value, Slice) and name in ("start", "stop", "step"):
        found: Value = getattr(value, name)
        return found
    if isinstance(value, DTypeValue):
        return _of_family(m, "torch.dtype", value, name, node) or _of_family(m, "numpy.dtype", value, name, node)
    if isinstance(value, Function | Partial) and name == "__call__":
        return value
    if isinstance(value, Tuple) and name == "numel":
        return _of_family(m, "torch.Size", value, name, node)
    found_method = _of_family(m, _FAMILIES.get(type(value), ""), value, name, node)
    if found_method is None and called and isinstance(value, List | Dict):
        if name not in ("index", "count"):
            containers.forget(m, value, Why.LANGUAGE(f"the method `{name}` is not known"))
    return found_method


def _of_family(m: Machine, family: str, value: Value, name: str, node: Located) -> Value | None:
    qualified = f"{family}.{name}"
    if qualified in PROPERTIES:
        return dispatch.apply(m, qualified, PROPERTIES[qualified], Arguments((value,)), node)
    return Partial(External(qualified), (value,)) if qualified in OPERATIONS else None


def _of_array(m: Machine, array: Array, name: str, node: Located) -> Value | None:
    if name == "shape":
        return shape_value(m.facts.settle_shape(array.shape))
    if name == "ndim":
        return Int(rank_of(m.facts.settle_shape(array.shape)))
    if name == "dtype":
        return DTypeValue(dtypes.DType(array.dtype.names), array)
    if array.cls is not None and (member := classes.find_member(m, array.cls, name)) is not None:
        return bind(m, member, array, array.cls, node)
    own = OWN_ARRAYS.get(array.library)
    family = own.family if own else ARRAY_CLASSES.get(array.library, "an array")
    return _of_family(m, family, array, name, node) or m.unknown(Why.LIBRARY(f"`{family}.{name}` is not known"), node)


def _of_unknown(m: Machine, value: Unknown, name: str, node: Located, called: bool) -> Value | None:
    if value.attributes and name in value.attributes:
        return value.attributes[name]
    if isinstance(value, EnumMember) and name == "value" and value.constant is not ...:
        return constant(value.constant)
    if name == "shape":
        return shape_value(m.facts.settle_shape(value.shape))
    if isinstance(value, Batched) and called and f"torch.Tensor.{name}" in OPERATIONS and name not in _OF_CONTAINERS:
        return _of_family(m, "torch.Tensor", value.as_array(), name, node)
    if name == "ndim" and (not value.name or (unannotated.may_assume(m) and "." not in value.name)):
        return Int(rank_of(m.facts.settle_shape(value.shape)))
    if name in ("T", "mT") and isinstance(seen := unannotated.as_array(m, value, name), Array):
        return _of_array(m, seen, name, node)
    # Compiled code is rarely annotated, and there a method's name is evidence enough of an array.
    traced = bool(m.regions) and (value.traced or any(getattr(each, "traced", False) for each in value.inputs))
    if (region := m.region) and (traced or region.library == "torch"):
        family = ARRAY_CLASSES[region.library]
        if f"{family}.{name}" in OPERATIONS and name not in _AMBIGUOUS if called else name in ("at", "T", "mT"):
            array = Array(value.shape, dtypes.ANY, region.library, traced)
            return _of_family(m, family, array, name, node)
    found = part(m, value, name, f".{name}", node)
    if value.traced and isinstance(found, Unknown) and name not in _STATIC_ATTRIBUTES:
        found = Unknown(found.cause, found.place)  # it may be a static field, until it is used as an array
        found.inputs = (value,)
    return found


def _is_placeholder(member: Value) -> bool:
    """For what a subclass or a method will put in the place of a class's attribute."""
    return is_none(member) or isinstance(member, FieldSpec) or (isinstance(member, Tuple | List) and not member.items)


def _of_instance(m: Machine, instance: Instance, name: str, node: Located) -> Value | None:
    instance = _downcast(m, instance)
    if name == "__class__":
        return instance.cls
    _note_member(m, instance, name)
    member = classes.find_member(m, instance.cls, name)
    if not isinstance(member, Descriptor):
        found = instance.attributes.get(name) or instances.generic_attribute(m, instance, name)
        if found is not None:
            return found
    is_placeholder = instance.label and member is not None and _is_placeholder(member)
    if member is not None and not is_placeholder and not _is_default(m, instance, name, member):
        return bind(m, member, instance, instance.cls, node)
    found = method(m, instance, name, node) if member is None else None
    if found is None and member is None and _is_whole(m, instance):
        fallback = method(m, instance, "__getattr__", node)
        found = fallback and calls.call(m, fallback, Arguments((Const(name),)), node)
    return found or instances.declared_attribute(m, instance, name, m.place(node))


def lacks(m: Machine, instance: Instance, name: str) -> bool:
    """Whether the instance surely has no such attribute."""
    if not _is_whole(m, instance) or name in instance.attributes or name.startswith("__"):
        return False
    if any(classes.find_member(m, instance.cls, each) for each in (name, "__getattr__", "__getattribute__")):
        return False
    bases = classes.ancestry(m, instance.cls).external
    return all(base in MEMBERS and not MEMBERS[base](Call(m, instance.cls.node), instance, name) for base in bases)


def _is_whole(m: Machine, instance: Instance) -> bool:
    """Whether this run made it, and has followed all that was done to it."""
    is_own = instance.label is None and (instance.attributes.maker is Table.current_maker or not m.regions)
    return m.opens and not m.isolated and is_own and OPEN not in instance.attributes


def _note_member(m: Machine, instance: Instance, name: str) -> None:
    """An instance that this run did not make may be of a subclass, or have been changed since it was made."""
    if (
        m.ledger.is_proving
        and not m.isolated
        and (instance.label or instance.attributes.maker is not Table.current_maker)
    ):
        m.ledger.members[Member(instance.cls.name, name)] = None


def _downcast(m: Machine, instance: Instance) -> Instance:
    """The instance as one of the most derived class that this path has tested it to be."""
    if instance not in m.state(Downcasts):
        return instance
    held = [each for test, each in m.state(Downcasts)[instance].items() if m.decisions.decide(test)]
    return max(held, key=lambda each: len(classes.ancestry(m, each.cls).classes), default=instance)


def _is_default(m: Machine, instance: Instance, name: str, member: Value) -> bool:
    """Whether the constructor overrides this member, so that reaching it shows that not all of that was followed."""
    if not isinstance(member, Int | Const | Tuple):
        return False
    field = classes.fields(m, instance.cls).get(name)
    if field is not None and field.spec.init and classes.is_record(m, field.owner):
        return True
    order = classes.ancestry(m, instance.cls).classes
    return any(method == "__init__" and change.attribute == name for each in order for method, change in each.changes)


def _of_class(m: Machine, cls: Class, name: str, node: Located) -> Value | None:
    member = classes.find_member(m, cls, name)
    if member is None:
        if name == "__name__" and m.meter.in_model:  # elsewhere it may stand for a subclass
            return Const(cls.name)
        for base in classes.ancestry(m, cls).external:
            if f"{base}.{name}" in OPERATIONS and name in _CLASS_METHODS:
                return Partial(External(f"{base}.{name}"), (cls,))
        return None
    if not classes.has_instances(m, cls) and not isinstance(member, Function | Descriptor):
        is_number = not _NUMBER_ENUMS.isdisjoint(classes.ancestry(m, cls).external)
        made = EnumMember(cls, name, key_of(member), is_number=is_number)
        known: Value = m.remembered.setdefault((cls, name, "enum member"), made)
        return known
    return bind(m, member, None, cls, node)


_CLASS_METHODS = ("apply", "_make", "create", "from_pretrained", "load_from_checkpoint")


def _of_super(m: Machine, value: Super, name: str, node: Located) -> Value | None:
    receiver = m.narrow(value.receiver)
    if isinstance(receiver, Instance):
        if name == "__init__":
            return _BaseInitialiser(receiver, value.after)
        return method(m, receiver, name, node, value.after)
    if isinstance(receiver, Class) and (member := classes.find_member(m, receiver, name, value.after)):
        return bind(m, member, None, receiver, node)
    is_type = isinstance(receiver, Class) and classes.ancestry(m, receiver).external == ("builtins.type",)
    return instances.TypeAllocator() if is_type and name == "__new__" else None


def _of_native(m: Machine, value: Native, name: str, node: Located) -> Value | None:
    found = value.attribute(Call(m, node), name)
    if found is None and (contents := value.contents()) is not None:
        found = _of_family(m, _FAMILIES[type(contents)], contents, name, node)
    return found or _of_family(m, value.family, value, name, node)
