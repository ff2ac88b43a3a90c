"""`typing`, `functools`, `dataclasses`, `math`, `copy` and `operator`, and decorators that change nothing."""

from __future__ import annotations

import copy
from functools import reduce

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import RECORD_BASES, alias, define, on_construct, on_store_attribute, op
from shapelsp.infer.values import (
    FALSE,
    Arguments,
    Array,
    Class,
    Const,
    Descriptor,
    Dict,
    External,
    FieldSpec,
    Function,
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
    key_of,
)
from shapelsp.infer.values.hints import VariableHint, has_shape, union
from shapelsp.shapes.causes import Why

alias("typing_extensions", "typing")
alias("{collections.abc,beartype.typing}", "typing")
define("typing.TYPE_CHECKING", FALSE)
alias("builtins.reveal_type", "typing.reveal_type")
define("builtins.Ellipsis", Const(...))
RECORD_BASES.update({"typing.NamedTuple", "pydantic.BaseModel"})


def decorator(call: Call, arguments: Arguments) -> Value:
    """For a decorator that may also be called with options first, and whose result behaves as what it decorates."""
    first = next(iter(arguments.positional), None)
    if isinstance(first, Function | Class | Partial | Native | Descriptor):
        return first
    return Partial(External(call.name), (), dict(arguments.named)) if not isinstance(first, Unknown) else first


op("functools.{lru_cache,cache}", "typing_extensions.deprecated", "typing.deprecated", "warnings.deprecated")(decorator)
op("shapelsp.runtime.kernel")(decorator)


@op(
    "abc.abstractmethod",
    "typing.{final,override,overload,runtime_checkable,reveal_type,assert_type}",
    "functools.update_wrapper",
)
def unchanged(call: Call, function: Item, *others: object, **options: object) -> Value:
    return element_of(function)


class _Managed(Native):
    """A generator under `contextlib.contextmanager`. All of it is run on entry."""

    binds = True

    def __init__(self, generator: Value) -> None:
        self.generator = generator

    def call(self, call: Call, arguments: Arguments) -> Value:
        call.invoke_with(self.generator, arguments)
        return call.unknown(Why.LANGUAGE("a `with` is not followed"))


@op("contextlib.contextmanager")
def context_manager(call: Call, func: Value) -> Value:
    return _Managed(func)


@op("functools.wraps")
def wraps(call: Call, wrapped: object, *others: object, **options: object) -> Value:
    return External("functools.update_wrapper")


@op("functools.partial")
def partial(call: Call, arguments: Arguments) -> Value:
    if not arguments.positional or isinstance(function := arguments.positional[0], Many) or arguments.open_named:
        raise NotUnderstood
    return Partial(function, arguments.positional[1:], dict(arguments.named))


@op("typing.cast")
def cast(call: Call, typ: Value, val: Item) -> Value:
    """The author overrules the checker, so the type only fills in what is not known."""
    value = call.narrowed(element_of(val))
    if not isinstance(value, Unknown):
        return value
    return call.cast(value, call.hint(typ))


@op("typing.TypeVar")
def type_variable(call: Call, name: str, *constraints: Value, bound: Value | None = None, **options: object) -> Value:
    options_given = constraints or ([bound] if bound else [])
    return union([call.hint(each) for each in options_given]) if options_given else VariableHint(name)


@op("typing.{NewType,TypeAliasType}")
def named_type(call: Call, name: object, value: Value, **options: object) -> Value:
    return call.hint(value)


@op(
    "dataclasses.dataclass",
    "pydantic.dataclasses.dataclass",
    "attr.{s,define,frozen,dataclass}",
    "attrs.{define,frozen}",
)
def dataclass(call: Call, arguments: Arguments) -> Value:
    cls = next(iter(arguments.positional), None)
    if not isinstance(cls, Class):
        return call.unknown() if arguments.positional else Partial(External(call.name), (), dict(arguments.named))
    call.set_trait(cls, "record")
    if key_of(arguments.named.get("kw_only", FALSE)) is True:
        call.set_trait(cls, "kw_only")
    return cls


@op("dataclasses.field", "attr.{ib,field}", "attrs.field")
def field(call: Call, arguments: Arguments) -> FieldSpec:
    """Other libraries' `field` functions build on this one."""
    named = arguments.named
    metadata = named.get("metadata")
    static = metadata.entries.known.get("static", FALSE) if isinstance(metadata, Dict) else FALSE
    return FieldSpec(
        default=named.get("default"),
        factory=named.get("default_factory") or named.get("factory"),
        converter=named.get("converter"),
        init=key_of(named.get("init", Const(True))) is not False,
        kw_only=key_of(named.get("kw_only", FALSE)) is True,
        static=key_of(static) is True,
    )


@op("dataclasses.replace", "typing.NamedTuple._replace")
def replace(call: Call, obj: Value, /, **changes: Item) -> Value:
    if not isinstance(obj, Instance):
        raise NotUnderstood
    result = copy_of(obj)
    for name, value in changes.items():
        on_store_attribute.fire(call, result, name, element_of(value))
        if (field := call.fields(obj.cls).get(name)) and has_shape(field.hint):
            if not _is_like(call, element_of(value), call.attribute(obj, name)):  # the constructor runs again
                call.assume(f"the new `{name}` of `{obj.cls.name}` fits its annotation")
        result.attributes[name] = element_of(value)
    on_construct.fire(call, result)
    return result


def _is_like(call: Call, new: Value, old: Value) -> bool:
    if not isinstance(new, Array) or not isinstance(old, Array):
        return new is old
    return new.dtype.within(old.dtype) and call.facts.resolve_shape(new.shape) == call.facts.resolve_shape(old.shape)


@op("dataclasses.asdict")
def as_dict(call: Call, obj: Value) -> Value:
    if not isinstance(obj, Instance):
        raise NotUnderstood
    fields = {name: call.attribute(obj, name) for name, field in call.fields(obj.cls).items() if not field.init_only}
    with call.nested():
        return Dict({name: _as_plain(call, value) for name, value in fields.items()})


@op("dataclasses.astuple")
def as_tuple(call: Call, obj: Value) -> Value:
    if not isinstance(obj, Instance):
        raise NotUnderstood
    values = (call.attribute(obj, name) for name, field in call.fields(obj.cls).items() if not field.init_only)
    return Tuple(tuple(call.unknown() if isinstance(each, Instance | List | Dict) else each for each in values))


@op("typing.NamedTuple._asdict")
def fields_by_name(call: Call, self: Value) -> Value:
    if not isinstance(self, Instance):
        raise NotUnderstood
    return Dict({name: call.attribute(self, name) for name in call.fields(self.cls)})


class _Getter(Native):
    def __init__(self, keys: tuple[Value, ...], *, of_items: bool) -> None:
        self.keys, self.of_items = keys, of_items

    def call(self, call: Call, arguments: Arguments) -> Value | None:
        if len(arguments.values) != 1:
            return None
        found = tuple(self._get(call, arguments.values[0], key) for key in self.keys)
        return found[0] if len(found) == 1 else Tuple(found)

    def _get(self, call: Call, owner: Value, key: Value) -> Value:
        return (
            call.subscript(owner, key) if self.of_items else reduce(call.attribute, str(key_of(key)).split("."), owner)
        )


@op("operator.{itemgetter,attrgetter}")
def getter(call: Call, *keys: Value) -> Value:
    of_items = call.short_name == "itemgetter"
    if not keys or not (of_items or all(isinstance(key_of(key), str) for key in keys)):
        raise NotUnderstood
    return _Getter(keys, of_items=of_items)


def _as_plain(call: Call, value: Value) -> Value:
    if isinstance(value, Instance) and call.is_record(value.cls):
        return as_dict(call, value)
    return call.unknown() if isinstance(value, List | Dict) else value


def copy_of(instance: Instance) -> Instance:
    result = Instance(instance.cls, label=instance.label, traced=instance.traced)
    result.attributes.update(instance.attributes)
    return result


@op("copy.{copy,deepcopy}")
def copied(call: Call, x: Value, depth: object = None) -> Value:
    if isinstance(x, Instance):
        result = copy_of(x)
        if call.short_name == "deepcopy":  # what the copy holds may be changed apart from the original
            with call.nested():
                result.attributes.update({name: _deep(call, value) for name, value in x.attributes.items()})
        return result
    if isinstance(x, Native) and x.state is not None:
        twin = copy.copy(x)
        twin.state = Dict(*x.state.entries)
        return twin
    if isinstance(x, List | Dict):
        return List(x.items) if isinstance(x, List) else Dict(*x.entries)
    return x.like() if isinstance(x, Array) else x if isinstance(x, Tuple | Native) else call.unknown()


def _deep(call: Call, value: Value) -> Value:
    return copied(call, value) if isinstance(value, List | Dict | Instance | Native) else value


@op("importlib.import_module")
def import_module(call: Call, name: str) -> Value:
    """Code that installs a hook often imports by name after it."""
    if not all(part.isidentifier() for part in name.split(".")):
        raise NotUnderstood
    return call.import_module(name)


class _Logger(Native):
    def attribute(self, call: Call, name: str) -> Value | None:
        return External(f"logging.Logger.{name}")


@op("logging.getLogger")
def get_logger(call: Call, name: object = None) -> Value:
    return _Logger()
