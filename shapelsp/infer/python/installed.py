"""Names in installed packages that have no rules. They mean their source while known values are followed."""

from __future__ import annotations

from functools import cache

from shapelsp.infer.operations.registry import ALIASES, CONSTANTS, EXTENDS, GENERICS, OPERATIONS, PACKAGES, RECORD_BASES
from shapelsp.infer.python import resolution
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import External, Module, Unknown, Value

_MAX_HOPS = 8  # of one re-export after another


def opened(m: Machine, value: Value) -> Value:
    """What the source defines under this name. The value itself if it is anything else, or cannot be read."""
    found = value
    for _ in range(_MAX_HOPS):
        if not isinstance(found, External) or not is_openable(m, found):
            return found
        if (defined := _definition(m, found.name)) is None:
            return value
        found = defined
    return value


def is_openable(m: Machine, value: External) -> bool:
    root, dot, _ = value.name.partition(".")
    if not dot or root in PACKAGES or root == "builtins" or value.name in _described():
        return False
    path = m.program.resolve(root, m.source.path)
    return path is not None and m.program.is_followable(path)


def _definition(m: Machine, name: str) -> Value | None:
    """None for a module, which goes on standing for its name."""
    home, _, last = name.rpartition(".")
    if (path := m.program.resolve(home, m.source.path)) is None:
        return None
    with m.opening(False):
        found = resolution.module_member(m, Module(home, path), last)
    return None if isinstance(found, Module | Unknown) else found


@cache
def _described() -> frozenset[str]:
    """The names that have rules, and the classes whose methods do."""
    names = {*OPERATIONS, *CONSTANTS, *GENERICS, *RECORD_BASES, *EXTENDS, *ALIASES.values()}
    return frozenset(names | {name.rpartition(".")[0] for name in names})
