"""The axis names in a file's dim strings: where each is bound and used, and what could be written at a place."""

import ast
import keyword
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from shapelsp.analysis.dim_strings import DimString, Scope, dim_strings
from shapelsp.project.workspace import Workspace
from shapelsp.shapes.grammar import GrammarError, parse_dims
from shapelsp.syntax.bindings import bound_name
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span

_NAME_IN_FORMULA = re.compile(r"(?<![\w.}])[^\W\d]\w*+(?![({])")
_NUMBER_OR_SIGN = re.compile(r"(?P<number>(?<![\w{])\d+)|\.\.\.|[-+*/%#?=]+|(?<!\w)_(?!\w)")


class RenameError(Exception):
    """The message is for the user."""


class Mention(NamedTuple):
    span: Span  # of the name, without `*` or `#`
    key: str  # `b` and `*b` are unrelated
    binds: bool  # False in a formula, and for `#name`
    dims: DimString

    @property
    def name(self) -> str:
        return self.key.lstrip("*")


class Piece(NamedTuple):
    span: Span
    kind: Literal["binding", "name", "number", "operator"]


class Choices(NamedTuple):
    span: Span  # what a choice replaces
    in_scope: list[str]
    elsewhere: list[str]  # the other names of the file, the commonest first


class AxisNames:
    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._text = text
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    @cached_property
    def mentions(self) -> list[Mention]:
        return [mention for dims in self._strings for mention in self._mentions_in(dims)]

    def at(self, line: int, column: int) -> Mention | None:
        """A cursor on the `*` or just after the name counts."""
        if not self._has_quote(line):
            return None
        on_line = (mention for mention in self.mentions if mention.span.line == line)
        return next((m for m in on_line if m.span.end_column - len(m.key) <= column <= m.span.end_column), None)

    def occurrences(self, mention: Mention) -> list[Mention]:
        return [other for other in self.mentions if other.dims.scope is mention.dims.scope and other.key == mention.key]

    def binding(self, mention: Mention) -> Mention:
        """The occurrence that jaxtyping meets first."""
        return min(self.occurrences(mention), key=_binding_order)

    def extent(self, scope: Scope) -> Span:
        return self._span(scope.start, scope.end)

    def owner(self, literal: Span) -> str:
        """The parameter or variable that the dim string at this place annotates, if any."""
        start, end = self._offset(literal.line, literal.column), self._offset(literal.end_line, literal.end_column)
        return next((dims.owner for dims in self._strings if start < dims.start <= end), "")

    def choices(self, line: int, column: int) -> Choices | None:
        """None outside a dim string."""
        offset = self._offset(line, column)
        if not self._has_quote(line):
            return None
        dims = next((dims for dims in self._strings if 0 <= offset - dims.start <= len(dims.text)), None)
        if dims is None:
            return None
        cursor = offset - dims.start
        if dims.text.count("{", 0, cursor) > dims.text.count("}", 0, cursor):  # Python, not axes
            return None
        word = next(w for w in re.finditer(r"(?<![\w)}*])\*?\w*|\w*", dims.text) if w.end() >= cursor)
        span = self._span(dims.start + word.start(), dims.start + word.end())
        others = [mention for mention in self.mentions if not span.contains(*mention.span[1:3])]
        if re.search(r"[-+*/%(,]$", dims.text[: word.start()]):  # a run has no size to reckon with
            others = [mention for mention in others if mention.key == mention.name]
        near = dict.fromkeys(mention.key for mention in others if mention.dims.scope is dims.scope)
        far = Counter(mention.key for mention in others if mention.key not in near)
        return Choices(span, list(near), [key for key, _ in far.most_common()])

    def pieces(self) -> list[Piece]:
        """What to colour, in order."""
        bindings: dict[tuple[Scope, str], Mention] = {}
        for mention in sorted(self.mentions, key=_binding_order):
            bindings.setdefault((mention.dims.scope, mention.key), mention)
        found = [Piece(m.span, "binding" if bindings[m.dims.scope, m.key] is m else "name") for m in self.mentions]
        for dims in self._strings:
            for match in _NUMBER_OR_SIGN.finditer(_masked(dims.text)):
                span = self._span(dims.start + match.start(), dims.start + match.end())
                found.append(Piece(span, "number" if match["number"] else "operator"))
        return sorted(found)

    def rename(self, mention: Mention, name: str, aliased: dict[str, str]) -> list[Edit]:
        """`aliased` is from `aliased_axes`. Raises `RenameError` if the annotations would mean something else."""
        stars = mention.key.removesuffix(mention.name)
        name = name.strip().removeprefix(stars)
        if name == mention.name:
            return []
        if not name.isidentifier() or name.startswith("_") or keyword.iskeyword(name):
            raise RenameError(f"`{name}` cannot name an axis: use an identifier that does not start with `_`")
        if mention.key in aliased:
            raise RenameError(f"`{mention.key}` is also named by `{aliased[mention.key]}`, which other code may use")
        if stars + name in aliased or self.occurrences(mention._replace(key=stars + name)):
            raise RenameError(f"`{stars}{name}` names another axis here already")
        return [Edit(occurrence.span, name) for occurrence in self.occurrences(mention)]

    @cached_property
    def _strings(self) -> list[DimString]:
        return dim_strings(self._text)

    def _mentions_in(self, dims: DimString) -> Iterator[Mention]:
        # Word by word, so that one that is half typed does not hide the others.
        for word in re.finditer(r"\S+", _masked(dims.text)):
            try:
                (token,) = parse_dims(word[0])
            except GrammarError:
                continue
            end = dims.start + word.end()
            start = end - len(token.text)
            if token.kind == "name" and token.text:
                binds = token.variadic or not token.broadcasts
                yield Mention(self._span(start, end), "*" * token.variadic + token.text, binds, dims)
            elif token.kind == "symbolic":
                for name in _NAME_IN_FORMULA.finditer(token.text):
                    yield Mention(self._span(start + name.start(), start + name.end()), name[0], False, dims)

    def _has_quote(self, line: int) -> bool:
        """Spares most requests the scan, at the price of the middle lines of a triple-quoted dim string."""
        text = self._text[self._offset(line, 1) : self._offset(line + 1, 1)]
        return "'" in text or '"' in text

    def _offset(self, line: int, column: int) -> int:
        return self._starts[min(line, len(self._starts)) - 1] + column - 1

    def _span(self, start: int, end: int) -> Span:
        line, end_line = bisect_right(self._starts, start), bisect_right(self._starts, end)
        return Span(
            self._path, line, start - self._starts[line - 1] + 1, end_line, end - self._starts[end_line - 1] + 1
        )


def aliased_axes(workspace: Workspace, extent: Span) -> dict[str, str]:
    """The axes that reach a scope through type aliases, each with the alias that its annotations name."""
    source = workspace.source(extent.path)
    if source is None:
        return {}
    found: dict[str, str] = {}
    for node in ast.walk(source.tree):
        annotation = node.returns if isinstance(node, FunctionNode) else getattr(node, "annotation", None)
        if annotation is not None and extent.contains(*source.span(annotation)[1:3]):
            for name in _dotted_names(ast.unparse(annotation)):
                found.update(dict.fromkeys(_axes_of(workspace, source, name, set()), name))
    return found


def _axes_of(workspace: Workspace, source: Source, name: str, seen: set[tuple[str, str]]) -> Iterator[str]:
    """Those in the definition of a module-level name, wherever it is imported from."""
    if (source.path, name) in seen or name.count(".") > 20:
        return
    seen.add((source.path, name))
    first, dot, rest = name.partition(".")
    targets = []
    for node in flattened(source.tree.body):
        if isinstance(node, ast.Import):
            targets += [
                alias.name + dot + rest if alias.asname else name for alias in node.names if bound_name(alias) == first
            ]
        elif isinstance(node, ast.ImportFrom):
            module = workspace.absolute_name(source.path, node) or ""
            for alias in node.names:
                if alias.name == "*" or bound_name(alias) == first:
                    targets.append(f"{module}.{first if alias.name == '*' else alias.name}{dot}{rest}")
        elif not hasattr(node, "body") and re.match(rf"\s*(type )?{first}\s*[:=\[]", source.lines[node.lineno - 1]):
            text = source.segment(source.span(node))
            yield from (mention.key for mention in AxisNames(source.path, text).mentions)
            for inner in _dotted_names(text):
                yield from _axes_of(workspace, source, inner, seen)
    for target in targets:
        module, _, attribute = target.rpartition(".")
        path = workspace.resolve(module, source.path) if module else None
        if path and workspace.is_readable(path):
            if imported := workspace.source(path):
                yield from _axes_of(workspace, imported, attribute, seen)


def _dotted_names(code: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*(?:\.\w+)*", code))


def _binding_order(mention: Mention) -> tuple[bool, int, Span]:
    return not mention.binds, ("parameter", "variable", "return").index(mention.dims.role), mention.span


def _masked(text: str) -> str:
    """Of the same length, with nothing to read in an escape or between braces."""
    text = re.sub(r"\\(?s:.)", "  ", text)
    return re.sub(r"\{[^{}]*\}", lambda match: "{" + "0" * (len(match[0]) - 2) + "}", text)
