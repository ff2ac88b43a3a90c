"""Renames an axis in its scope, unless that would change what some annotation of the project means."""

import ast
import keyword
import os
import re
from collections.abc import Iterator

from shapelsp.analysis.api import Analysis
from shapelsp.ide.axis_names import AxisNames, Mention
from shapelsp.ide.spellings import Speller, Spelling, SpellingGroup, bound_by, groups
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span


class RenameError(Exception):
    """The message is for the user."""


def rename_axis(analysis: Analysis, names: AxisNames, mention: Mention, name: str) -> list[Edit]:
    """Raises `RenameError`."""
    stars = mention.key.removesuffix(mention.name)
    name = name.strip().removeprefix(stars)
    if name == mention.name:
        return []
    if not name.isidentifier() or name.startswith("_") or keyword.iskeyword(name):
        raise RenameError(f"`{name}` cannot name an axis: use an identifier that does not start with `_`")
    if names.occurrences(mention._replace(key=stars + name)):
        raise RenameError(f"`{stars}{name}` names another axis here already")
    source = analysis.workspace.source(mention.span.path)
    if source is None:
        raise RenameError("mend the file's syntax error first: it may hide other uses of the axis")
    places = [occurrence.span for occurrence in names.occurrences(mention)]
    speller = Speller(analysis.workspace)
    for user in _possible_users(analysis, source, places):
        for group in groups(user):
            spellings = speller.spellings(group)
            if edited := [each for each in spellings if _holds_any(each.literal, places)]:
                rest = [each for each in spellings if each not in edited]
                _check(group, edited[0].via, rest, mention.key, stars + name)
    return [Edit(place, name) for place in places]


def _check(group: SpellingGroup, alias: str, rest: list[Spelling], old: str, new: str) -> None:
    """`alias` leads the group to the renamed strings, unless they are its own. `rest` would stay as they are."""
    for other in rest:
        where = f"{os.path.basename(other.literal.path)}, line {other.literal.line}"
        if old in other.keys and alias:
            raise RenameError(f"`{group.name}` uses `{alias}` and also names `{old}` ({where})")
        if old in other.keys:
            by = (
                f"`{other.via}`, which other code may use" if other.via else f"an annotation that is not read ({where})"
            )
            raise RenameError(f"`{old}` is also named by {by}")
        if new in other.keys:
            place = f"in `{group.name}`, which uses `{alias}`" if alias else "here already"
            raise RenameError(f"`{new}` names another axis {place}")


def _possible_users(analysis: Analysis, source: Source, places: list[Span]) -> list[Source]:
    """The file, and those that mention a name which may lead to these places. Only those are parsed."""
    users = {source.path: source}
    wanted = {name for node, names in _exports(source) if _holds_any(source.span(node), places) for name in names}
    known: set[str] = set()
    while new := wanted - known:
        known |= new
        mentions = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(new)))})\b").search
        for path in {source.path, *analysis.files()}:
            if mentions(analysis.workspace.text(path) or "") and (user := analysis.workspace.source(path)):
                users[path] = user
                for node, names in _exports(user):
                    if isinstance(node, ast.Import | ast.ImportFrom):
                        wanted.update(alias.asname for alias in node.names if alias.asname and mentions(alias.name))
                    elif mentions(user.segment(user.span(node))):
                        wanted.update(names)
    return [users[path] for path in sorted(users, key=lambda path: (path != source.path, path))]


def _exports(source: Source) -> Iterator[tuple[ast.stmt | ast.expr, list[str]]]:
    """What another file can reach, and by which names: bindings, a class's fields, and what a function returns."""
    pending: list[ast.Module | ast.ClassDef] = [source.tree]
    for holder in pending:
        for node in flattened(holder.body):
            if isinstance(node, ast.ClassDef):
                pending.append(node)
                parts: list[ast.stmt | ast.expr] = [n for n in flattened(node.body) if isinstance(n, ast.AnnAssign)]
                parts += node.bases
            elif isinstance(node, FunctionNode):
                parts = [n for n in flattened(node.body) if isinstance(n, ast.Return)]
            else:
                parts = [node]
            yield from ((part, bound_by(node)) for part in parts if bound_by(node))


def _holds_any(outer: Span, places: list[Span]) -> bool:
    return any(place.path == outer.path and outer.contains(place.line, place.column) for place in places)
