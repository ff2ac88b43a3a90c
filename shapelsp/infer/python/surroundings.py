"""What the files around a region have set up for the whole process: flags, hooks and marks."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import partial

from shapelsp.infer.python import expressions, resolution
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Module, Value
from shapelsp.infer.values.declarations import Scratch
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.source import Located
from shapelsp.syntax.uses import words_of


class _Declared(list[Value]):
    """What calls have set up for the whole process."""


class _Packages(dict[str, list[Namespace | None]], Scratch):
    """For each file, the packages around it and itself."""


def involved(m: Machine) -> list[Namespace]:
    """The modules of the open frames and of the compile sites, and the packages that hold them."""
    m.meter.saw_files = True
    found: dict[Namespace | None, None] = {}
    for path in m.files:
        if path not in m.state(_Packages):
            parts = m.program.module_name(path).split(".")
            packages = [m.program.resolve(".".join(parts[:depth]), path) for depth in range(1, len(parts))]
            m.state(_Packages)[path] = [m.program.namespace(each) for each in (*packages, path) if each]
        found.update(dict.fromkeys(m.state(_Packages)[path]))
    return [namespace for namespace in found if namespace is not None]


def nearby(m: Machine) -> list[Namespace]:
    """Also the project's modules that those import, since settings often have a module of their own."""
    own = involved(m)
    imported = [
        each
        for namespace in own
        for statement in namespace.import_statements
        for each in loaded(m, namespace, statement)
    ]
    return list(dict.fromkeys([*own, *imported]))


def imported_names(m: Machine, namespace: Namespace, statement: ast.Import | ast.ImportFrom) -> list[str]:
    """The absolute names of the modules that an import may load."""
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    base = m.program.absolute_name(namespace.source.path, statement)
    return [base, *(f"{base}.{alias.name}" for alias in statement.names)] if base else []


def loaded(m: Machine, namespace: Namespace, statement: ast.Import | ast.ImportFrom) -> Iterator[Namespace]:
    """The project's modules that an import loads."""
    for name in imported_names(m, namespace, statement):
        with m.running(Frame(namespace)):
            module = resolution.import_module(m, name)
        if isinstance(module, Module) and m.program.is_first_party(module.path):
            yield from filter(None, [m.program.namespace(module.path)])


def statements_mentioning(m: Machine, modules: Iterable[Namespace], *words: str) -> list[Located]:
    """Simple statements, tests, `with` items and decorators, in functions too. The words are in lower case."""
    none: dict[str, list[Located]] = {}
    indexes = (m.program.remember(m, (each, "words"), each, partial(_index, each), none) for each in modules)
    return [part for index in indexes for word in words for part in index.get(word, ())]


def _index(module: Namespace, m: Machine) -> dict[str, list[Located]]:
    index: dict[str, list[Located]] = {}
    pending = list(flattened(module.body))
    for node in pending:
        if isinstance(node, FunctionNode | ast.ClassDef):
            pending += flattened(node.body)
        parts = [*getattr(node, "decorator_list", ()), *(item.context_expr for item in getattr(node, "items", ()))]
        parts += [getattr(node, name) for name in ("test", "iter", "subject") if hasattr(node, name)]
        for part in parts if hasattr(node, "body") or isinstance(node, ast.Match) else [node]:
            for word in {each.lower() for each in words_of(part)}:
                index.setdefault(word, []).append(part)
    return index


def declare(m: Machine, effect: Value) -> None:
    m.state(_Declared).append(effect)


def declared(m: Machine, callees: tuple[str, ...]) -> list[Value]:
    """What this entry point has declared, and what the modules involved declare by calling these when they load."""
    return [*m.state(_Declared), *(effect for each in involved(m) for effect in _declared_on_loading(m, each, callees))]


def _declared_on_loading(m: Machine, namespace: Namespace, callees: tuple[str, ...]) -> list[Value]:
    def compute(inner: Machine) -> list[Value]:
        for statement in flattened(namespace.body):
            values = [item.context_expr for item in getattr(statement, "items", ())] or [getattr(statement, "value", 0)]
            for node in values:
                if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(callees):
                    with inner.running(Frame(namespace, before=statement.lineno, statements=[statement])):
                        expressions.evaluate(inner, node)
        return list(inner.state(_Declared))

    return m.program.remember(m, (namespace, callees), namespace, compute, [])
