"""Classes: their bases, members, fields and the traits that decorators give them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable
from typing import TypeVar

from shapelsp.infer.operations.registry import ARRAY_CLASSES, EXTENDS, RECORD_BASES
from shapelsp.infer.python import annotations as reader
from shapelsp.infer.python import calls, expressions, installed, resolution
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Class, External, FieldSpec, Value
from shapelsp.infer.values.declarations import UNKNOWN_BASE, Ancestry, Field, Trait
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.syntax.entries import flattened

T = TypeVar("T")
_NO_INSTANCES = ("enum.", "equinox.Enumeration", "typing.TypedDict", "builtins.")
_MAX_ANCESTORS = 64


def class_for(namespace: Namespace, node: ast.ClassDef) -> Class:
    if node not in namespace.classes:
        namespace.classes[node] = Class(node, namespace)
    return namespace.classes[node]


def remember(m: Machine, cls: Class, key: Hashable, compute: Callable[[Machine], T], circular: T) -> T:
    """Works something out once for a class. One defined in a function lasts only as long as this machine."""
    if cls.closure is None:
        return m.program.remember(m, (cls, key), cls.outer, compute, circular)
    if (cls, key) not in m.remembered:
        m.remembered[cls, key] = circular
        with m.ledger.silence():
            m.remembered[cls, key] = compute(m)
    result: T = m.remembered[cls, key]
    return result


def outer_frame(cls: Class) -> Frame:
    """In which the bases and decorators of a class are evaluated."""
    return Frame(cls.outer, parent=cls.closure, before=None if cls.closure else cls.node.lineno)


def ancestry(m: Machine, cls: Class) -> Ancestry:
    def compute(inner: Machine) -> Ancestry:
        with inner.running(outer_frame(cls)):
            nodes = [base.value if isinstance(base, ast.Subscript) else base for base in cls.node.bases]
            bases = [installed.opened(inner, inner.narrow(expressions.evaluate(inner, node))) for node in nodes]
        lines = [ancestry(inner, base) for base in bases if isinstance(base, Class)]
        order = [each for line in lines for each in line.classes if each is not cls]
        # Keeping the last mention of each class gives Python's order for diamonds.
        classes = (cls, *reversed(dict.fromkeys(reversed(order))))[:_MAX_ANCESTORS]
        own = [
            base.name if isinstance(base, External) else UNKNOWN_BASE for base in bases if not isinstance(base, Class)
        ]
        own += [EXTENDS[name] for name in own if name in EXTENDS]
        names = dict.fromkeys([*own, *(name for line in lines for name in line.external)])
        return Ancestry(classes, tuple(name for name in names if name not in _PLAIN_BASES))

    return remember(m, cls, "ancestry", compute, Ancestry((cls,), (UNKNOWN_BASE,)))


_PLAIN_BASES = ("builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol")


def metaclass(m: Machine, cls: Class) -> Class | None:
    """The project's own, if the class or a base names one."""
    for each in ancestry(m, cls).classes:
        for keyword in (keyword for keyword in each.node.keywords if keyword.arg == "metaclass"):
            with m.running(outer_frame(each)):
                found = m.narrow(expressions.evaluate(m, keyword.value))
            return found if isinstance(found, Class) else None
    return None


def own_member(m: Machine, cls: Class, name: str) -> Value | None:
    if cls.members is not None:
        return cls.members.get(name)
    return resolution.member(m, cls.namespace, name) if name in cls.namespace.bindings else None


def find_member(m: Machine, cls: Class, name: str, after: Class | None = None) -> Value | None:
    order = ancestry(m, cls).classes
    for each in order[order.index(after) + 1 :] if after in order else order:
        if (found := own_member(m, each, name)) is not None:
            return found
    return None


def own_trait(m: Machine, cls: Class, name: str) -> object:
    def compute(inner: Machine) -> dict[Hashable, object]:
        with inner.running(outer_frame(cls)) as frame:
            decorate(inner, cls)
            frame.before = None
            for statement in _registrations(cls):
                expressions.evaluate(inner, statement.value)
        return dict(inner.marks)

    key = Trait(cls, name)
    if key in m.marks or cls.closure is not None:
        return m.marks.get(key)
    none: dict[Hashable, object] = {}
    return remember(m, cls, "traits", compute, none).get(key)


def trait(m: Machine, cls: Class, name: str) -> object:
    """Of the class or of the nearest base that has it; None if none does."""
    return next((found for each in ancestry(m, cls).classes if (found := own_trait(m, each, name))), None)


def decorate(m: Machine, cls: Class) -> None:
    """Runs the class's decorators for their traits. Whatever they return, the name goes on meaning the class."""
    for node in reversed(cls.node.decorator_list):
        with m.meter.decorating():
            result = calls.call(m, expressions.evaluate(m, node), Arguments((cls,)), node)
        if m.narrow(result) is not cls:
            m.trail.set(m.marks, Trait(cls, "unknown decorator"), True)


def is_record(m: Machine, cls: Class) -> bool:
    """Whether its annotated names are fields, as in a dataclass or a named tuple."""
    return not RECORD_BASES.isdisjoint(ancestry(m, cls).external) or bool(trait(m, cls, "record"))


def is_named_tuple(m: Machine, cls: Class) -> bool:
    return "typing.NamedTuple" in ancestry(m, cls).external


def has_instances(m: Machine, cls: Class) -> bool:
    """False for an enum and for a subclass of a built-in type, whose instances are not modelled."""
    return not any(name.startswith(_NO_INSTANCES) for name in ancestry(m, cls).external)


def is_enum(m: Machine, cls: Class) -> bool:
    return any(name.startswith("enum.") for name in ancestry(m, cls).external)


def array_library(m: Machine, cls: Class) -> str | None:
    external = ancestry(m, cls).external
    return next((library for library, name in ARRAY_CLASSES.items() if name in external), None)


def fields(m: Machine, cls: Class) -> dict[str, Field]:
    """The annotated names of the class and its bases, in the order of a dataclass's parameters."""

    def compute(inner: Machine) -> dict[str, Field]:
        found: dict[str, Field] = {}
        for each in reversed(ancestry(inner, cls).classes):
            keyword_only = False
            for node in flattened(each.node.body):
                if not isinstance(node, ast.AnnAssign) or not isinstance(node.target, ast.Name):
                    continue
                written = ast.unparse(node.annotation)
                keyword_only |= written.endswith("KW_ONLY")
                if "ClassVar" in written or written.endswith("KW_ONLY"):
                    continue
                default = own_member(inner, each, node.target.id) if node.value else None
                spec = (
                    default if isinstance(default, FieldSpec) else FieldSpec(default, init="AbstractVar" not in written)
                )
                if keyword_only or own_trait(inner, each, "kw_only"):
                    spec = FieldSpec(spec.default, spec.factory, spec.converter, spec.init, True, spec.static)
                hint = reader.hint_of(inner, node.annotation, each.namespace, each.closure)
                found[node.target.id] = Field(node.target.id, each, node, hint, spec, "InitVar" in written)
        return found

    return remember(m, cls, "fields", compute, {})


def _registrations(cls: Class) -> list[ast.Expr]:
    """Statements such as `register_dataclass(Point, ...)` beside the class."""
    return [
        node
        for node in cls.outer.body
        if isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Call)
        and any(isinstance(first, ast.Name) and first.id == cls.name for first in node.value.args[:1])
        and "register" in ast.unparse(node.value.func)
    ]
