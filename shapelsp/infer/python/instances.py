"""Making instances: from a constructor's arguments, or generically, from its annotations alone."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import NamedTuple

from shapelsp.infer.operations import containers, dispatch
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import OPERATIONS, on_construct, on_store_attribute
from shapelsp.infer.python import (
    attributes,
    calls,
    classes,
    conformance,
    derivation,
    from_hints,
    functions,
    invariants,
    resolution,
)
from shapelsp.infer.python.axis_scopes import AxisScope
from shapelsp.infer.state import budgets, provisos
from shapelsp.infer.state.machine import Entered, Machine
from shapelsp.infer.values import (
    NONE,
    Arguments,
    Array,
    Class,
    Dict,
    Either,
    Instance,
    Int,
    List,
    Many,
    Native,
    Place,
    Table,
    Tuple,
    Unknown,
    Value,
    given_kind,
    is_none,
    leaves,
)
from shapelsp.infer.values.conditions import Absence, LearntFacts, Test
from shapelsp.infer.values.declarations import BASE, OPEN, AttributeHints, Field, Origin
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.hints import Hint, has_shape
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import FINDING, Cause, Why
from shapelsp.shapes.shape import lost
from shapelsp.shapes.sizes import Kind, Symbol
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.source import Located


class Generic(NamedTuple):
    attributes: dict[str, Value]
    established: LearntFacts  # by its constructor
    declared: frozenset[str] = frozenset()  # the attributes whose shapes come from their annotations alone


def construct(m: Machine, cls: Class, arguments: Arguments, node: Located) -> Value:
    if library := classes.array_library(m, cls):
        return Array(lost(Why.LIBRARY(f"`{cls.name}` is an array class"), m.place(node)), dtypes.ANY, library, cls=cls)
    if classes.is_enum(m, cls) and (member := attributes.enum_member_for(m, cls, arguments)):
        return member
    if classes.ancestry(m, cls).external == ("builtins.type",) and classes.find_member(m, cls, "__getitem__"):
        return _subscriptable_class(m, cls, arguments, node)
    is_plain = classes.has_instances(m, cls) and classes.find_member(m, cls, "__new__") is None
    if not is_plain or (m.allowance is budgets.WITHOUT_ARRAYS and not _may_hold_arrays(cls)):
        m.stop(cause := Why.CALLEE(f"the construction of `{cls.name}` is not followed"), node)
        return dispatch.unmodelled(m, cause, arguments, node)
    instance = Instance(cls)
    initialise(m, instance, None, arguments, node)
    if not instance.attributes and m.meter.budget not in budgets.SMALL and classes.find_member(m, cls, "__init__"):
        instance.label = f"{cls.name}[]"  # the constructor was not followed, but the class still says what it holds
    on_construct.fire(Call(m, node), instance)
    return instance


def _subscriptable_class(m: Machine, metaclass: Class, arguments: Arguments, node: Located) -> Value:
    """A class that is made by calling a metaclass, as thin wrappers over jaxtyping are. It counts as an instance."""
    allocator = classes.find_member(m, metaclass, "__new__") or TypeAllocator()
    made = m.narrow(calls.call(m, allocator, replace(arguments, positional=(metaclass, *arguments.positional)), node))
    if isinstance(made, Instance):
        initialise(m, made, None, arguments, node)
    return made


class TypeAllocator(Native):
    """`type.__new__`."""

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        match [call.narrowed(value) for value in arguments.values]:
            case [Class() as metaclass, *_, Dict() as members]:
                return Instance(metaclass, Table({str(name): each for name, each in members.entries.known.items()}))
            case [Class() as metaclass, *_]:
                return Instance(metaclass)
        return None


def initialise(m: Machine, instance: Instance, after: Class | None, arguments: Arguments, node: Located) -> None:
    """Runs `__init__`, or with `after` that of the next class in line."""
    owner, initialiser = _initialiser(m, instance.cls, after)
    if initialiser is not None:
        calls.call(m, attributes.bind(m, initialiser, instance, instance.cls, node), arguments, node)
    elif owner is not None:
        _fill(m, instance, owner, _bind_fields(m, owner, arguments, node), node)
    else:
        for base in classes.ancestry(m, instance.cls).external:
            if (rule := f"{base}.__init__") in OPERATIONS:
                dispatch.external(m, rule, replace(arguments, positional=(instance, *arguments.positional)), node)
                return
            if base in OPERATIONS and isinstance(layer := dispatch.external(m, base, arguments, node), Native):
                m.trail.set(instance.attributes, BASE, layer)
                return
        dispatch.unmodelled(m, Why.ATTRIBUTE("a base class is not known"), arguments, node)


def keep_arguments(m: Machine, parameters: dict[str, Value]) -> Value:
    """For a constructor in a stub, which is taken to store each argument under its parameter's name."""
    (_, receiver), *others = parameters.items() or [("", NONE)]
    for name, value in others:
        if isinstance(receiver, Instance) and not isinstance(value, Unknown):
            m.trail.set(receiver.attributes, name, value)
    return NONE


def generic_attribute(m: Machine, instance: Instance, name: str) -> Value | None:
    """An attribute as the constructor leaves it, of an instance that comes from an annotation."""
    if instance.label is None:
        return None
    label, cls = instance.label, instance.cls
    is_small = m.meter.budget in budgets.SMALL

    def compute(inner: Machine) -> Generic:
        if is_small and inner.isolated:
            inner.meter.budget = budgets.SMALL_INSTANCE
        return _generic(inner, cls, label)

    made = classes.remember(m, cls, ("generic", label, is_small), compute, Generic({}, {}))
    if made.established and (cls, label) not in m.marks:
        m.trail.set(m.marks, (cls, label), True)
        m.decisions.replay(made.established)
    value = made.attributes.get(name)
    if name in made.declared:
        _assume_declared(m, cls, name)
    return containers.traced(value) if instance.traced and value and not _is_static(m, cls, name) else value


def declared_attribute(m: Machine, instance: Instance, name: str, place: Place) -> Value:
    """For an attribute whose value was not seen: what its annotation says, or a given."""
    key = (instance, name, "declared")
    if key not in m.remembered:
        field = classes.fields(m, instance.cls).get(name)
        path = _path(instance.label, name) if instance.label else None
        cause = Why.ATTRIBUTE(f"the attribute `{name}` has no known value")
        origin = Origin(cause, field.place if field else place, path, object())
        m.remembered[key] = (
            from_hints.value_of(m, field.hint, _scope_of(instance), origin) if field else origin.unknown()
        )
    value: Value = m.remembered[key]
    if (field := classes.fields(m, instance.cls).get(name)) and has_shape(field.hint):
        _assume_declared(m, instance.cls, name)
    return value


def _assume_declared(m: Machine, cls: Class, name: str) -> None:
    provisos.assume(m, f"`{cls.name}.{name}` keeps its annotation")


def forget_changeable(m: Machine, instance: Instance, cause: Cause) -> None:
    """After a method call that was not followed."""
    if m.opens:
        m.trail.set(instance.attributes, OPEN, NONE)
    for name, kinds in _changes(m, instance.cls, {"__init__"}).items():
        if (value := instance.attributes.get(name)) is not None:
            loose = _loosened(m, value, kinds)
            m.trail.set(instance.attributes, name, loose or Unknown(cause))


def _scope_of(instance: Instance) -> AxisScope:
    """In which `{self.width}` on a field can be read."""
    scope = AxisScope()
    scope.frame = Frame(instance.cls.outer)
    scope.frame.variables["self"] = instance
    return scope


def _may_hold_arrays(cls: Class) -> bool:
    """Whether an instance is worth building where nothing else speaks of arrays."""
    module = cls.outer.module
    return module.uses_jaxtyping or module.uses_jax


def _initialiser(m: Machine, cls: Class, after: Class | None) -> tuple[Class | None, Value | None]:
    """The class whose constructor applies, and its `__init__` unless that is generated from fields."""
    order = classes.ancestry(m, cls).classes
    order = order[order.index(after) + 1 :] if after in order else order
    for each in order:
        if (found := classes.own_member(m, each, "__init__")) is not None:
            return each, found
        if classes.own_trait(m, each, "record") or (
            classes.own_trait(m, each, "unknown decorator") and classes.fields(m, each)
        ):
            return each, None
    return (order[0], None) if order and classes.is_record(m, order[0]) else (None, None)


def _bind_fields(m: Machine, cls: Class, arguments: Arguments, node: Located) -> dict[str, Value]:
    fields = classes.fields(m, cls)
    given = dict(arguments.named)
    is_open = arguments.open_named
    for field, item in zip((f for f in fields.values() if f.spec.init and not f.spec.kw_only), arguments.positional):
        is_open |= isinstance(item, Many)
        if isinstance(item, Many):
            break
        given[field.name] = item
    scope, values, failed = AxisScope(), {}, False
    for name, field in fields.items():
        value = given.get(name) if field.spec.init else None
        if value is None and is_open and field.spec.init:
            value = m.unknown(Why.NOT_CONSTANT("the arguments of a call are not known"), node)
            if isinstance(field.spec.default, Class):  # a part of a model, which a config seldom replaces
                value = Either(Test(), field.spec.default, value)
        if value is None:
            value = _default(m, field, node)
        if value is None:
            continue
        if field.spec.converter is not None:
            value = calls.call(m, field.spec.converter, Arguments((value,)), node)
        # Under a transform, a pytree's fields gain and lose axes that their annotations do not show.
        is_loose = (
            isinstance(value, Unknown) and getattr(field.hint, "kind", None) == "float" and cls.outer.module.uses_jax
        )
        if failed or is_loose or (m.regions and has_shape(field.hint)):
            values[name] = value
            continue
        claim = derivation.Claim(value, field.hint, f"`{name}` of `{cls.name}`")
        derivation.derive(m, [claim], scope, node)
        checked = conformance.check_argument(m, value, field.hint, scope, claim.subject, node)
        failed = checked is None
        values[name] = checked or m.unknown(FINDING, node)
    return values


def _default(m: Machine, field: Field, node: Located) -> Value | None:
    return calls.call(m, field.spec.factory, Arguments(), node) if field.spec.factory else field.spec.default


def _fill(m: Machine, instance: Instance, cls: Class, values: dict[str, Value], node: Located) -> None:
    fields = classes.fields(m, cls)
    for name, value in values.items():
        if not fields[name].init_only:
            on_store_attribute.fire(Call(m, node), instance, name, value)
            m.trail.set(instance.attributes, name, value)
    if (hook := attributes.method(m, instance, "__post_init__", node)) is not None:
        calls.call(m, hook, Arguments(tuple(value for name, value in values.items() if fields[name].init_only)), node)


def _generic(m: Machine, cls: Class, label: str) -> Generic:
    instance = Instance(cls)
    mark = m.trail.mark()
    scope = AxisScope(given_kind(label), _path(label, ""), owner=object())
    with m.running(classes.outer_frame(cls)):
        owner, initialiser = _initialiser(m, cls, None)
        function = functions.underlying(m, initialiser, owner, "__init__") if initialiser and owner else None
        if function is not None:
            functions.run_generic(m, function, scope, instance)
        elif owner is not None:
            fields = list(classes.fields(m, owner).values())
            scope.declare(field.hint for field in fields)
            scope.frame = _scope_of(instance).frame
            given: dict[str, Value] = {}
            for field in sorted(fields, key=lambda field: has_shape(field.hint)):
                if field.spec.init:
                    given[field.name] = _generic_field(m, field.hint, scope, field.name, field.place)
                    m.trail.set(instance.attributes, field.name, given[field.name])
            _fill(m, instance, owner, {f.name: given[f.name] for f in fields if f.name in given}, cls.node)
            for name, value in given.items():  # a size that `__post_init__` fills in when it is left out is still any
                options = leaves(instance.attributes.get(name, NONE))
                if all(isinstance(each, Int) for each in options) and any(each in leaves(value) for each in options):
                    m.trail.set(instance.attributes, name, next(each for each in options if each in leaves(value)))
        built = dict(instance.attributes) if function is not None else {}
        found = _stable(m, instance, scope)
    hinted = {name for name, field in classes.fields(m, cls).items() if has_shape(field.hint)}
    hinted |= {
        name
        for (held_by, name), (hint, _) in m.state(AttributeHints).items()
        if held_by is instance and has_shape(hint)
    }
    declared = frozenset(name for name in hinted if found.get(name) is not built.get(name))
    return Generic(found, m.decisions.portable(m.trail.changes(mark)), declared)


def _stable(m: Machine, instance: Instance, scope: AxisScope) -> dict[str, Value]:
    """The attributes after construction, without what other methods, or the class's users, may change."""
    cls = instance.cls
    ran = {node.name for node in m.state(Entered) if isinstance(node, FunctionNode)} | {"__init__"}
    changed = _changes(m, cls, ran)
    hints = {name: (field.hint, field.place) for name, field in classes.fields(m, cls).items()}
    hints |= {name: hint for (owner, name), hint in m.state(AttributeHints).items() if owner is instance}
    scope.declare(hint for hint, _ in hints.values())
    for name in invariants.kept_in_shape(m, instance, changed, ran):
        del changed[name]
    found: dict[str, Value] = {}
    for name in dict.fromkeys([*instance.attributes, *changed, *hints]):
        value = instance.attributes.get(name)
        value = value and m.narrow(value)
        if value is NONE and changed.get(name, set()) - {"mutate"} == {"assign"} and name not in hints:
            if made := invariants.set_up(m, instance, name, changed):
                found[name] = Either(Absence(), NONE, made)
                continue
        if value is not None and name in changed:
            value = _loosened(m, value, changed[name])
        placeholder = value is None or _is_placeholder(value) or (_holds_arrays(value) and _is_shared(m, cls, name))
        if name in hints and (placeholder or (isinstance(value, Unknown) and not value.name)):
            if name in instance.attributes or name in changed or classes.find_member(m, cls, name) is None:
                # An attribute that is reassigned may have other sizes each time.
                own_scope = AxisScope() if name in changed else scope
                found[name] = _generic_field(m, hints[name][0], own_scope, name, hints[name][1], scope.prefix)
        elif value is not None and not placeholder:
            found[name] = value
        else:
            found[name] = Unknown(
                Why.ATTRIBUTE(f"the attribute `{name}` is set outside the constructor"), name=scope.prefix + name
            )
    instance.attributes.update(found)  # closures made by the constructor still refer to this instance
    return found


def _is_placeholder(value: Value) -> bool:
    if isinstance(value, Array):
        return 0 in value.shape
    parts = _parts(value)
    if parts and (all(map(is_none, parts)) or any(isinstance(each, Array) and 0 in each.shape for each in parts)):
        return True
    return is_none(value) or (isinstance(value, List | Dict) and containers.is_empty(value))


def _parts(value: Value) -> list[Value]:
    if isinstance(value, Dict):
        return [*value.entries.known.values(), *filter(None, [value.entries.rest])]
    return (
        [item.element if isinstance(item, Many) else item for item in value.items]
        if isinstance(value, Tuple | List)
        else []
    )


def _holds_arrays(value: Value) -> bool:
    return isinstance(value, List | Dict) and any(isinstance(each, Array) for each in _parts(value))


def _is_shared(m: Machine, cls: Class, name: str) -> bool:
    """Whether a method hands the attribute to one of the project's classes, which may keep it and change it."""
    for each in classes.ancestry(m, cls).classes:
        for node in ast.walk(each.node):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                if any(getattr(part, "attr", None) == name for part in [*node.args, *(k.value for k in node.keywords)]):
                    if isinstance(resolution.lookup(m, each.outer.module, node.func.id), Class):
                        return True
    return False


def _generic_field(
    m: Machine, hint: Hint, scope: AxisScope, name: str, place: Place, prefix: str | None = None
) -> Value:
    path = (scope.prefix if prefix is None else prefix) + name
    origin = Origin(
        Why.ATTRIBUTE(f"the field `{name}` has no shape annotation"), place, path, scope.owner, is_input=True
    )
    return from_hints.value_of(m, hint, scope, origin)


def _loosened(m: Machine, value: Value, kinds: set[str]) -> Value | None:
    if kinds == {"wrap"} and isinstance(value, Instance) and m.program.interpreter.is_model(m, value.cls):
        provisos.assume(m, f"what takes the place of a `{value.cls.name}` only wraps it")  # as a compiler does
        return value
    if not kinds.isdisjoint(("assign", "wrap")):
        return None
    if isinstance(value, Int):
        return Int(Symbol(kind=Kind.FREE, cause=Why.ATTRIBUTE("an attribute is a counter")))
    if isinstance(value, Array):  # one with room to broadcast may grow, unless it is changed in place
        replaced = "update" in kinds or ("augment" in kinds and value.library == "jax")
        return None if replaced and (not value.shape or 1 in value.shape) else value
    return value if isinstance(value, Instance) and kinds == {"mutate"} else None


def _changes(m: Machine, cls: Class, excepted: set[str]) -> dict[str, set[str]]:
    """How methods other than these change each attribute."""
    found: dict[str, set[str]] = {}
    for each in classes.ancestry(m, cls).classes:
        for method, change in each.changes:
            if method not in excepted:
                found.setdefault(change.attribute, set()).add(change.kind)
    return found


def _is_static(m: Machine, cls: Class, name: str) -> bool:
    field = classes.fields(m, cls).get(name)
    return field is None or field.spec.static


def _path(label: str, name: str) -> str:
    return name if label == "self" else f"{label}.{name}"
