"""What the files around a region have set up for the whole process: flags, hooks and marks."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TypeVar

from shapelsp.infer.python import expressions, resolution
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Module, Value
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.namespaces import Namespace
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.source import Located
from shapelsp.syntax.uses import words_of

V = TypeVar("V", bound=Value)
_DECLARED = "what calls have set up for the whole process"


def involved(m: Machine) -> list[Namespace]:
    """The modules of the open frames and of the compile sites, and the packages that hold them."""
    paths = [*(frame.namespace.source.path for frame in m.frames), *(region.site.span.path for region in m.regions)]
    found: dict[Namespace | None, None] = {}
    for path in dict.fromkeys(paths):
        if ("packages of", path) not in m.remembered:
            parts = m.program.module_name(path).split(".")
            packages = [m.program.resolve(".".join(parts[:depth]), path) for depth in range(1, len(parts))]
            m.remembered["packages of", path] = [m.program.namespace(each) for each in (*packages, path) if each]
        found.update(dict.fromkeys(m.remembered["packages of", path]))
    return [namespace for namespace in found if namespace is not None]


def nearby(m: Machine) -> list[Namespace]:
    """Also the project's modules that those import, since settings often have a module of their own."""
    own = involved(m)
    imported = [
        each for namespace in own for statement in imports(namespace) for each in loaded(m, namespace, statement)
    ]
    return list(dict.fromkeys([*own, *imported]))


def imports(namespace: Namespace) -> list[ast.Import | ast.ImportFrom]:
    """Those that run when the module is loaded."""
    skipped = {
        inner
        for node in namespace.body
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
        for inner in flattened(node.body)
    }
    statements = flattened(namespace.body)
    return [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom) and node not in skipped]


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
    """For the rule of a call whose effect lasts. See `declared`."""
    m.remembered.setdefault(_DECLARED, []).append(effect)


def declared(m: Machine, kind: type[V], callees: tuple[str, ...]) -> list[V]:
    """What this entry point has declared, and what the modules involved declare by calling these when they load."""
    found = list(m.remembered.get(_DECLARED, ()))
    for namespace in involved(m):
        found += _declared_on_loading(m, namespace, callees)
    return [effect for effect in found if isinstance(effect, kind)]


def _declared_on_loading(m: Machine, namespace: Namespace, callees: tuple[str, ...]) -> list[Value]:
    def compute(inner: Machine) -> list[Value]:
        for statement in flattened(namespace.body):
            values = [item.context_expr for item in getattr(statement, "items", ())] or [getattr(statement, "value", 0)]
            for node in values:
                if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(callees):
                    with inner.running(Frame(namespace, before=statement.lineno, statements=[statement])):
                        expressions.evaluate(inner, node)
        return list(inner.remembered.get(_DECLARED, ()))

    return m.program.remember(m, (namespace, callees), namespace, compute, [])
