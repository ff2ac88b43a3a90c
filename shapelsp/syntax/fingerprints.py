"""Digests that tell which parts of a module an edit has changed."""

import ast
import hashlib
import re
from collections.abc import Iterator

from shapelsp.syntax.bindings import changes
from shapelsp.syntax.entries import Entry, FunctionNode, entries, first_line, flattened
from shapelsp.syntax.source import Source

_QUOTE = re.compile("'{3}|\"{3}")  # a line that starts with `#` may be the end of a string


def digest(data: str | bytes) -> str:
    return hashlib.blake2b(data.encode() if isinstance(data, str) else data, digest_size=16).hexdigest()


def module_digest(source: Source) -> str:
    """Of all but the function bodies, each of which counts only for what it changes outside itself.

    It is the same wherever the functions lie, so a span outside them can move while it stays the same.
    """
    pieces: list[str] = []
    done = 0
    module_names = set(_assigned_names(source.tree))
    for entry in entries(source.tree):
        if isinstance(entry.node, FunctionNode):
            body = entry.node.body[0]
            line = first_line(body)
            pieces += _trimmed(source.lines[done : line - 1])
            if line == body.lineno:  # the signature may end on this line
                pieces.append(source.lines[line - 1].encode()[: body.col_offset].decode().rstrip())
            pieces.append("\0" + _outer_changes(entry.node, module_names))
            done = entry.node.end_lineno or line
    pieces += _trimmed(source.lines[done:])
    return digest("\n".join(pieces))


def entry_digest(source: Source, entry: Entry) -> str:
    """Of a function's lines, decorators included, wherever they lie; for the module's body, `module_digest`."""
    if isinstance(entry.node, ast.Module):
        return module_digest(source)
    return digest("\n".join(source.lines[first_line(entry.node) - 1 : entry.node.end_lineno]))


def _trimmed(lines: list[str]) -> list[str]:
    """Without the comments and blank lines at either end, which may belong to a body."""
    code = [index for index, line in enumerate(lines) if line.lstrip()[:1] not in ("", "#") or _QUOTE.search(line)]
    return lines[code[0] : code[-1] + 1] if code else []


def _assigned_names(tree: ast.Module) -> Iterator[str]:
    for node in flattened(tree.body):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield from (name.id for name in ast.walk(target) if isinstance(name, ast.Name))


def _outer_changes(function: FunctionNode, module_names: set[str]) -> str:
    """Filling a local list concerns nothing outside the function."""
    outer = (c for c in changes(function.body) if c.attribute or c.kind != "mutate" or c.name in module_names)
    return repr(sorted(set(outer)))
