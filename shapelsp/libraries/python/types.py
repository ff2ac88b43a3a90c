"""`isinstance`, `issubclass` and `type`."""

from __future__ import annotations

from dataclasses import replace

from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import ARRAY_CLASSES, expand, op
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import (
    Array,
    Class,
    Const,
    Dict,
    External,
    Function,
    Instance,
    List,
    Native,
    Partial,
    Set,
    Slice,
    Tuple,
    Unknown,
    Value,
    boolean,
    exact,
    number_kind,
)
from shapelsp.infer.values.conditions import Condition, Test, any_of
from shapelsp.infer.values.declarations import UNKNOWN_BASE, Downcasts
from shapelsp.infer.values.hints import ArrayHint, ClassHint, PlainHint, UnionHint
from shapelsp.libraries.layer import Layer

_HOLDERS = ("Iterable", "Collection", "Sized")
# The kinds of value that each built-in or abstract class admits.
_KINDS: dict[str, tuple[str, ...]] = {
    "int": ("int", "bool"),
    "float": ("float",),
    "complex": ("complex",),
    "bool": ("bool",),
    "str": ("str",),
    "tuple": ("tuple",),
    "list": ("list",),
    "dict": ("dict",),
    "set": ("set",),
    "frozenset": ("set",),
    "slice": ("slice",),
    "None": ("None",),
    "NoneType": ("None",),
    "Sequence": ("tuple", "list", "str"),
    **dict.fromkeys(_HOLDERS, ("tuple", "list", "str", "dict", "bytes", "set")),
    "Mapping": ("dict",),
    "Number": ("int", "bool", "float", "complex"),
    "Integral": ("int", "bool"),
}
_CONTAINERS: dict[type, str] = {Tuple: "tuple", List: "list", Set: "set", Dict: "dict", Slice: "slice"}
# Nothing is an instance of two of these.
_DISJOINT = (*ARRAY_CLASSES.values(), *expand("builtins.{int,float,complex,str,bytes,tuple,list,dict,set,slice}"))
_NEVER_TRACED = (*expand("builtins.{int,float,complex,bool,str}", "numpy.{ndarray,generic}"), "torch.Tensor")


@op("builtins.isinstance")
def is_instance(call: Call, obj: Value, classinfo: Value) -> Value:
    options: tuple[Value, ...] | None = (classinfo,)
    if isinstance(classinfo, Tuple | UnionHint):
        options = exact(classinfo.items) if isinstance(classinfo, Tuple) else classinfo.members
    return boolean(Test() if options is None else any_of(_is_one(call, obj, _named(option)) for option in options))


@op("builtins.issubclass")
def is_subclass(call: Call, cls: Value, classinfo: Value) -> Value:
    options = exact(classinfo.items) if isinstance(classinfo, Tuple) else (classinfo,)
    return boolean(Test() if options is None else any_of(_extends(call, cls, _named(option)) for option in options))


def _extends(call: Call, cls: Value, base: Class | str | None) -> Condition:
    """Away from known values, a class may be that of a generic instance, and stand for its subclasses too."""
    if isinstance(cls, Class):
        ancestry = call.ancestry(cls)
        if base in ancestry.classes or base in ancestry.external:
            return True
        if (
            isinstance(base, Class)
            and UNKNOWN_BASE not in ancestry.external
            and (call.is_following or _exclude_each_other(call, cls, base))
        ):
            return False
    is_same = isinstance(cls, External) and cls.name == base
    return is_same or Test(("issubclass", cls, base))


@op("inspect.{isclass,isfunction}")
def is_definition(call: Call, obj: Value) -> Value:
    if isinstance(obj, Class | Function | Instance | Layer | Array | Const):
        return boolean(isinstance(obj, Class if call.short_name == "isclass" else Function))
    return boolean(Test((call.name, obj)))


@op("builtins.type")
def type_of(call: Call, obj: Value) -> Value:
    if isinstance(obj, Instance):
        return obj.cls
    kind = _kind(obj)
    return External(f"builtins.{kind}") if kind in ("int", "float", "tuple", "list", "dict") else call.unknown()


def _named(cls: Value) -> Class | str | None:
    """A project's class, or the name of any other. The members of `int | Tensor` arrive as hints."""
    if isinstance(cls, Class | ClassHint):
        return cls if isinstance(cls, Class) else cls.cls
    if isinstance(cls, ArrayHint) and cls.tokens is None and len(cls.libraries) == 1:
        return cls.cls or ARRAY_CLASSES.get(cls.libraries[0])
    return cls.name if isinstance(cls, External) else f"builtins.{cls.kind}" if isinstance(cls, PlainHint) else None


def _is_one(call: Call, obj: Value, cls: Class | str | None) -> Condition:
    if cls is None:
        return Test()
    if isinstance(obj, Unknown):
        known = _is_ruled_out(call, obj, cls)
    else:
        known = _is_own(call, obj, cls) if isinstance(cls, Class) else _is_foreign(call, obj, cls)
    if known is not None:
        return known
    test = Test(("isinstance", obj, cls))
    if isinstance(obj, Instance) and isinstance(cls, Class) and obj.cls in call.ancestry(cls).classes:
        call.state(Downcasts).setdefault(obj, {}).setdefault(test, replace(obj, cls=cls))
    return test


def _is_ruled_out(call: Call, obj: Unknown, cls: Class | str) -> bool | None:
    """False if the value is a tracer, or has been found to be of a class that excludes this one."""
    if obj.traced and call.regions and call.regions[-1].library == "jax" and cls in _NEVER_TRACED:
        return False
    others = (other for other in _DISJOINT if other != cls and cls in _DISJOINT)
    return False if any(call.decided(Test(("isinstance", obj, other))) for other in others) else None


def _is_own(call: Call, obj: Value, cls: Class) -> bool | None:
    own = obj.cls if isinstance(obj, Instance | Array) else None
    if own is not None and cls in call.ancestry(own).classes:
        return True
    if cls.is_protocol or any(keyword.arg == "metaclass" for keyword in cls.node.keywords):
        return None  # it may admit what does not inherit from it
    if isinstance(obj, Instance):  # one that comes from an annotation may be of any subclass
        if UNKNOWN_BASE in call.ancestry(obj.cls).external:
            return None
        return False if obj.label is None or _exclude_each_other(call, obj.cls, cls) else None
    if isinstance(obj, Array):
        return None if obj.library == "other" or call.array_library(cls) else False
    if isinstance(obj, Layer):  # it may be of a subclass of the library's class, and of no other
        bases = call.ancestry(cls).external
        is_apart = call.member(cls, "__init__") and set(bases) <= {obj.family}
        return False if is_apart else None
    return False if isinstance(obj, Function | Partial) or (isinstance(obj, Const) and obj.value is None) else None


def _exclude_each_other(view: View, own: Class, other: Class) -> bool:
    """Two unrelated classes that each hold state, as a mixin or an interface does not, have no common subclass."""
    if own.is_protocol or own in view.ancestry(other).classes:
        return False
    return all(view.is_record(each) or view.member(each, "__init__") for each in (own, other))


def _is_foreign(call: Call, obj: Value, name: str) -> bool | None:
    kind, short, is_array_class = _kind(obj), name.rpartition(".")[2], name in ARRAY_CLASSES.values()
    if isinstance(obj, Array):
        if is_array_class and obj.library in ARRAY_CLASSES:
            return name == ARRAY_CLASSES[obj.library]
        may_be_number = obj.shape == () and obj.library in ("numpy", "other")  # `np.float64` is a `float`
        return False if short in _KINDS and not may_be_number and short not in _HOLDERS else None
    if isinstance(obj, Instance):
        bases = call.ancestry(obj.cls).external
        if name in bases or (short == "tuple" and "typing.NamedTuple" in bases):
            return True
        return False if (name.startswith("builtins.") or is_array_class) and UNKNOWN_BASE not in bases else None
    if isinstance(obj, Native):
        return True if name in (obj.family, getattr(obj, "name", "")) else None
    # An annotation such as `int | float` or `Sequence[int]` does not say which.
    if kind == "real":
        return None if short in (*_KINDS["Number"], "Integral") else short == "Number"
    if isinstance(obj, Tuple | List) and exact(obj.items) is None and short in ("tuple", "list"):
        return None
    if kind is not None and (short in _KINDS or is_array_class):
        return kind in _KINDS.get(short, ())
    return False if kind == "None" else None


def _kind(value: Value) -> str | None:
    if isinstance(value, Const) and not number_kind(value):
        return "None" if value.value is None else type(value.value).__name__
    return number_kind(value) or _CONTAINERS.get(type(value))
