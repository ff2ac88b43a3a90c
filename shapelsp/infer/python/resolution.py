"""What a name of a module or a class body means, worked out when it is first asked for, and what an import binds."""

from __future__ import annotations

import ast
import builtins
import sys
from functools import partial
from typing import TYPE_CHECKING

from shapelsp.infer.operations.registry import ALIASES, CONSTANTS, OPERATIONS, PACKAGES
from shapelsp.infer.python import classes, statements
from shapelsp.infer.values import (
    Array,
    Class,
    Const,
    Dict,
    Either,
    External,
    Function,
    Instance,
    Int,
    List,
    Module,
    Native,
    Number,
    Place,
    Truth,
    Tuple,
    Unknown,
    Value,
    number_kind,
)
from shapelsp.infer.values.conditions import Test
from shapelsp.infer.values.declarations import Scratch
from shapelsp.infer.values.frames import Frame, frame_holding
from shapelsp.infer.values.namespaces import Binding, Namespace
from shapelsp.infer.values.placement import Datum
from shapelsp.project.paths import is_within
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.sizes import Symbol
from shapelsp.syntax.bindings import bound_name
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.magics import CHECKER_MAGIC

if TYPE_CHECKING:
    from shapelsp.infer.state.machine import Machine

_BUILTINS = frozenset([*dir(builtins), "reveal_type", CHECKER_MAGIC])  # type checkers know the first without an import
_MAX_STARS = 48  # a name is sought in each star import, which would parse the whole of a vast package
_DATA = (Array, Int, Number, Const, Truth, Either, Tuple, List, Dict, Instance, Datum)


class _Globals(dict[tuple[Namespace, str], Value], Scratch):
    """Those that this run has looked up."""


def lookup(m: Machine, namespace: Namespace, name: str, before: int | None = None) -> Value | None:
    """A name as code in that namespace sees it; with `before`, as a statement on that line of its body does."""
    if before is None and (known := m.state(_Globals).get((namespace, name))) is not None:
        return known
    found = _lookup(m, namespace, name, before)
    if before is None and found is not None and not isinstance(found, Unknown):
        m.state(_Globals)[namespace, name] = found
    return found


def _lookup(m: Machine, namespace: Namespace, name: str, before: int | None) -> Value | None:
    found = member(m, namespace, name, before)
    if found is None and namespace.parent is not None:
        return lookup(m, namespace.module, name)
    if found is None and before is not None:
        found = member(m, namespace, name)  # an annotation may name what is defined below it
    return external(f"builtins.{name}") if found is None and name in _BUILTINS else found


def member(m: Machine, namespace: Namespace, name: str, before: int | None = None) -> Value | None:
    bindings = namespace.bindings.get(name)
    if bindings and before is not None:
        bindings = [binding for binding in bindings if (binding.statement.end_lineno or 0) < before]
    if not bindings:
        return _starred(m, namespace, name) if "*" in namespace.bindings else None
    place = Place(namespace.source, bindings[-1].statement)
    if name in namespace.rebound:
        other = Unknown(Why.CHANGED(f"the global `{name}` is reassigned"), place)
        if len(bindings) > 1 or not isinstance(first := bindings[0].statement, FunctionNode | ast.ImportFrom):
            return other
        return Either(Test((namespace.source.path, name)), _value(m, namespace, name, first), other)
    if len(bindings) > 1:
        bindings = [binding for binding in bindings if not binding.fallback] or bindings
    last = bindings[-1]
    if len(bindings) > 1 and last.fallback and isinstance(last.statement, FunctionNode):
        return _overloads(m, namespace, name, bindings)
    defines = all(isinstance(b.statement, ast.Import | ast.ImportFrom | ast.ClassDef | FunctionNode) for b in bindings)
    if len(bindings) > 1 and last.conditional and not defines:
        return Unknown(Why.CHANGED(f"`{name}` has several definitions"), place)
    value = _value(m, namespace, name, last.statement)
    if isinstance(value, _DATA) and len(bindings) > 1 and before is None and not isinstance(value, Instance):
        return Unknown(Why.CHANGED(f"`{name}` has several definitions"), place)
    is_mutable = isinstance(value, List | Dict | Instance) or (isinstance(value, Native) and value.state is not None)
    if is_mutable and name in namespace.mutated:
        return Unknown(Why.CHANGED(f"`{name}` is changed after its definition"), place)
    return value


def is_library_name(namespace: Namespace, name: str) -> bool:
    """Whether it is imported straight from a known library, so that looking it up reads no other file."""
    return any(
        isinstance(statement, ast.Import | ast.ImportFrom) and is_of_library(statement, statement.names[0])
        for statement, _, _ in namespace.bindings.get(name, ())
    )


def library_name(m: Machine, node: ast.AST, module: Namespace | None = None) -> str:
    """Runs nothing in the open frames, so it also serves for code that has not been reached. "" if it has none."""

    def meaning(part: ast.AST) -> Value | None:
        if module is None and (known := m.frame.values.get(part)) is not None:
            return known
        if isinstance(part, ast.Attribute):
            owner = meaning(part.value)
            return attribute(m, owner, part.attr) if isinstance(owner, Module | External) else None
        if not isinstance(part, ast.Name):
            return None
        holder = None if module else frame_holding(m.frame, part.id)
        return holder.variables[part.id] if holder else lookup(m, module or m.frame.namespace, part.id)

    return found.name if isinstance(found := meaning(node), External) else ""


def external(name: str) -> Value:
    name = ALIASES.get(name, name)
    return CONSTANTS.get(name) or External(name)


def import_module(m: Machine, name: str) -> Value:
    root = name.partition(".")[0]
    if root in PACKAGES or root == "shapelsp":
        return _external_path(name)
    importer = m.frame.namespace.source.path
    path = m.program.resolve(name, importer)
    if path is None or root in sys.builtin_module_names:
        return _external_path(name)
    return Module(name, path)


def _module_attribute(m: Machine, module: Module, name: str) -> Value:
    return module_member(m, module, name) if m.program.is_readable(module.path) else external(f"{module.name}.{name}")


def module_member(m: Machine, module: Module, name: str) -> Value:
    program = m.program
    namespace = program.namespace(module.path)
    found = member(m, namespace, name) if namespace and not _imports_itself(m, namespace, name) else None
    if found is not None:
        return found
    path = program.resolve(f"{module.name}.{name}", m.frame.namespace.source.path)
    return (
        Module(f"{module.name}.{name}", path) if path else Unknown(Why.MISSING(f"`{module.name}.{name}` was not found"))
    )


def attribute(m: Machine, module: Module | External, name: str) -> Value:
    if library := m.program.settings.annotation_wrappers.get(module.name):
        from shapelsp.infer.python.annotations import wrapped

        if found := wrapped(library, name):
            return found
    if isinstance(module, Module):
        return _module_attribute(m, module, name)
    return (m.program.settings.stubs and _stubbed(m, module.name, name)) or external(f"{module.name}.{name}")


def imported(m: Machine, statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> Value:
    """What one name of an import statement binds."""
    if isinstance(statement, ast.Import):
        return import_module(m, alias.name if alias.asname else alias.name.partition(".")[0])
    module = _module_of(m, statement)
    return attribute(m, module, alias.name) if isinstance(module, Module | External) else module


def _stubbed(m: Machine, module: str, name: str) -> Value | None:
    """What the user's stubs say of a function or class of a known library that has no rule."""
    if module.partition(".")[0] not in PACKAGES or m.program.knows(f"{module}.{name}"):
        return None
    path = m.program.resolve(module, m.frame.namespace.source.path)
    if path is None or not any(is_within(path, folder) for folder in m.program.settings.stubs):
        return None
    namespace = m.program.namespace(path)
    found = member(m, namespace, name) if namespace else None
    if isinstance(found, Class) and any(known.startswith(f"{module}.{name}.") for known in OPERATIONS):
        return None  # its methods have rules
    return None if isinstance(found, Unknown | Module | External) else found


def _external_path(name: str) -> Value:
    value: Value = External("")
    for part in name.split("."):
        value = external(f"{value.name}.{part}".lstrip(".")) if isinstance(value, External) else value
    return value


def _module_of(m: Machine, statement: ast.ImportFrom) -> Value:
    name = m.program.absolute_name(m.source.path, statement)
    if name is None:
        return Unknown(Why.MISSING("a relative import leaves the package"))
    if statement.level and name.partition(".")[0] in PACKAGES:
        # The library's own source is being checked, and its private modules are not described anywhere else.
        path = m.program.resolve(name, m.frame.namespace.source.path)
        return Module(name, path) if path else Unknown(Why.MISSING(f"`{name}` was not found"))
    return import_module(m, name)


def _imports_itself(m: Machine, namespace: Namespace, name: str) -> bool:
    """`from . import name` in a package's `__init__.py` names a submodule."""
    return any(
        isinstance(binding.statement, ast.ImportFrom)
        and m.program.absolute_name(namespace.source.path, binding.statement)
        == m.program.module_name(namespace.source.path)
        and any(alias.name == name for alias in binding.statement.names)
        for binding in namespace.bindings.get(name, [])[-1:]
    )


def _value(m: Machine, namespace: Namespace, name: str, statement: ast.stmt) -> Value:
    if isinstance(statement, ast.ClassDef):
        return classes.class_for(namespace, statement)

    if isinstance(statement, ast.Import | ast.ImportFrom):
        alias = [each for each in statement.names if bound_name(each) == name][-1]
        if is_of_library(statement, alias):  # no file is consulted
            return imported(m, statement, alias)

    def compute(inner: Machine, opens: bool) -> Value:
        place = Place(namespace.source, statement)
        inner.opens = opens
        with inner.running(Frame(namespace, before=statement.lineno)) as frame:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                return imported(inner, statement, alias)
            if isinstance(statement, ast.Assign | ast.AnnAssign | FunctionNode):
                statements.execute(inner, statement)
        value = frame.variables.get(name) or Unknown(
            Why.LANGUAGE(f"`{name}` is bound by a statement that is not followed"), place
        )
        if isinstance(value, Dict):  # any function may add to it
            cause = Why.CHANGED(f"`{name}` may be changed elsewhere")
            return Dict(value.entries.known, _another_entry(value, cause, place))
        if isinstance(value, List) and not value.items:
            return Unknown(Why.CHANGED(f"`{name}` is filled elsewhere"), place)
        return value

    circular: Value = Unknown(Why.CALLEE("a definition refers to itself"))
    for opens in dict.fromkeys([namespace.is_installed, namespace.is_installed or m.is_opening]):
        key = "global", statement, name, opens
        value = m.program.remember(m, key, namespace, partial(compute, opens=opens), circular)
        if not isinstance(value, Unknown):  # as it is under a decorator from an installed package
            break
    return Unknown(value.cause, value.place) if isinstance(value, Unknown) else value


def _another_entry(table: Dict, cause: Cause, place: Place) -> Value:
    """A table of numbers is taken to hold nothing else."""
    kinds = {number_kind(each) for each in (*table.entries.known.values(), *filter(None, [table.entries.rest]))}
    if kinds == {"int"}:
        return Int(Symbol(cause=cause, origin=place))
    return (
        Number("float" if kinds == {"float"} else "real")
        if kinds and kinds <= {"int", "float"}
        else Unknown(cause, place)
    )


def is_of_library(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> bool:
    root = (alias.name if isinstance(statement, ast.Import) else statement.module or "").partition(".")[0]
    return root in PACKAGES and not getattr(statement, "level", 0)


def _overloads(m: Machine, namespace: Namespace, name: str, bindings: list[Binding]) -> Value:
    from shapelsp.infer.python.overloads import Overloads

    options = [_value(m, namespace, name, binding.statement) for binding in bindings]
    functions = [option for option in options if isinstance(option, Function)]
    return Overloads(functions) if functions == options else Unknown(Why.CALLEE(f"`{name}` is overloaded"))


def _likely_stars(namespace: Namespace, name: str) -> list[ast.ImportFrom]:
    """The last comes first. Of very many, only the modules that the name starts with: `gpt2` for `GPT2Config`."""
    stars = [each.statement for each in reversed(namespace.bindings["*"]) if isinstance(each.statement, ast.ImportFrom)]
    if len(stars) <= _MAX_STARS:
        return stars
    return [each for each in stars if name.lower().startswith((each.module or "").rpartition(".")[2].replace("_", ""))]


def _starred(m: Machine, namespace: Namespace, name: str) -> Value | None:
    def compute(inner: Machine) -> Value | None:
        with inner.running(Frame(namespace)):
            for statement in _likely_stars(namespace, name):
                module = _module_of(inner, statement)
                if isinstance(module, Module) and (namespace.is_installed or inner.program.is_readable(module.path)):
                    other = inner.program.namespace(module.path)
                    if other and (found := member(inner, other, name)) is not None:
                        return found
                elif isinstance(module, External) and inner.program.knows(f"{module.name}.{name}"):
                    return external(f"{module.name}.{name}")
        return None

    return None if name.startswith("_") else m.program.remember(m, (namespace, "*", name), namespace, compute, None)
