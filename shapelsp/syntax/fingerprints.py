"""Digests that tell which parts of a module an edit has changed."""

import ast
import hashlib
import re
from collections.abc import Iterator

from shapelsp.syntax.entries import Entry, FunctionNode, entries, flattened
from shapelsp.syntax.source import Source

_QUOTE = re.compile("'{3}|\"{3}")  # a line that starts with `#` may be the end of a string


def digest(data: str | bytes) -> str:
    return hashlib.blake2b(data.encode() if isinstance(data, str) else data, digest_size=16).hexdigest()


def module_digest(source: Source) -> str:
    """Of all but the function bodies, each of which counts only for the names that it binds outside itself.

    It is the same wherever the functions lie, so a span outside them can move while it stays the same.
    """
    pieces: list[str] = []
    done = 0
    for entry in entries(source.tree):
        if isinstance(entry.node, FunctionNode):
            body = entry.node.body[0]
            line = _first_line(body)
            pieces += _trimmed(source.lines[done : line - 1])
            if line == body.lineno:  # the signature may end on this line
                pieces.append(source.lines[line - 1].encode()[: body.col_offset].decode().strip())
            pieces.append("\0" + " ".join(sorted(set(_outer_bindings(entry.node.body)))))
            done = entry.node.end_lineno or line
    pieces += _trimmed(source.lines[done:])
    return digest("\n".join(pieces))


def entry_digest(source: Source, entry: Entry) -> str:
    """Of a function's lines, decorators included, wherever they lie; for the module's body, `module_digest`."""
    if isinstance(entry.node, ast.Module):
        return module_digest(source)
    return digest("\n".join(source.lines[_first_line(entry.node) - 1 : entry.node.end_lineno]))


def _first_line(statement: ast.stmt) -> int:
    decorators = getattr(statement, "decorator_list", None)
    return int(decorators[0].lineno) if decorators else statement.lineno


def _trimmed(lines: list[str]) -> list[str]:
    """Without the comments and blank lines at either end, which may belong to a body."""
    code = [index for index, line in enumerate(lines) if line.lstrip()[:1] not in ("", "#") or _QUOTE.search(line)]
    return lines[code[0] : code[-1] + 1] if code else []


def _outer_bindings(body: list[ast.stmt]) -> Iterator[str]:
    for node in flattened(body):
        match node:
            case ast.Assign(targets=targets) | ast.Delete(targets=targets):
                for target in targets:
                    yield from _attributes(target)
            case ast.AugAssign() | ast.AnnAssign() | ast.For() | ast.AsyncFor():
                yield from _attributes(node.target)
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    yield from _attributes(item.optional_vars)
            case ast.Global():
                yield from node.names
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield from _outer_bindings(node.body)


def _attributes(target: ast.expr | None) -> Iterator[str]:
    match target:
        case ast.Attribute():
            yield f"{target.value.id if isinstance(target.value, ast.Name) else ''}.{target.attr}"
        case ast.Tuple() | ast.List():
            for element in target.elts:
                yield from _attributes(element)
        case ast.Starred():
            yield from _attributes(target.value)
