"""Reading is depending: what the interpreter reads is written in the record of the result that it is working out.

A module or an import is reached only through `Program`, which notes it. A function's body can be reached through any
value that holds the function, so the syntax tree itself notes that. A remembered result keeps its record, and
`Program.remember` adds it to that of whoever reuses the result.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from shapelsp.infer.outcome import Dependency
from shapelsp.syntax.entries import Entry

_records: list[set[Dependency]] = []


@contextmanager
def recording() -> Iterator[set[Dependency]]:
    """Opens a record of its own, which the one around it does not see."""
    _records.append(record := set[Dependency]())
    try:
        yield record
    finally:
        _records.pop()


def note(dependency: Dependency) -> None:
    if _records:
        _records[-1].add(dependency)


def note_all(record: set[Dependency]) -> None:
    _records[-1] |= record


def watch_bodies(path: str, entries: Iterable[Entry]) -> None:
    """From here on, reading the `body` of one of these functions notes it, as `ast.walk` and `match` do too."""
    for key, node, _ in entries:
        if watched := _WATCHED.get(type(node)):
            vars(node)["dependency"] = Dependency("body", path, key)
            node.__class__ = watched


def _read_body(node: ast.AST) -> object:
    fields = vars(node)
    note(fields["dependency"])
    return fields["body"]


# Each has its base's name, by which `ast.unparse` and other visitors choose a method.
_WATCHED: dict[type, type] = {
    base: type(base.__name__, (base,), {"body": property(_read_body)})
    for base in (ast.FunctionDef, ast.AsyncFunctionDef)
}
FUNCTION_TYPES = (*_WATCHED, *_WATCHED.values())
