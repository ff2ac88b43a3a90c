"""The shapes that code states outside its annotations: by unpacking, in comments and docstrings, and in suffixes."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.annotate.samples import RETURN
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode, first_line, flattened
from shapelsp.syntax.source import Source

ANY_AXES = "..."
_SHAPE = re.compile(r"(?<![\w\])])[(\[]([\w\s,.*+/-]+)[)\]]")
_WORD = re.compile(r"[^\W\d]\w*|[0-9]{1,9}")
_FORMULA = re.compile(r"\w+(\s*(?:[*+-]|//?)\s*\w+)+")
_SUFFIX = re.compile(r".*[^_]_([A-Z](?:x[A-Z1])+|[A-Z]{2,6})")
_NOT_AXES = frozenset(
    "int float bool str optional Tensor Array ndarray tensor array None True False list tuple".split()
)
_SAYS_ARRAY = re.compile(r"(?i)\b(shaped?|tensor|(nd)?array)\b")
_SAYS_NO_ARRAY = re.compile(r"(?i)\b(tuple|list|dict|sequence of|range|between|interval|defaults?|or)\b")
_RETURNS = re.compile(r"\s*(?::returns?:|Returns?\b:?)(.*)")


class Claim(NamedTuple):
    words: tuple[str, ...]  # as in a dim string
    line: int
    says_array: bool = False  # and not, perhaps, a tuple of these names

    def __str__(self) -> str:
        return f"({', '.join(self.words)})"


def unpacked(function: FunctionNode) -> dict[str, Claim]:
    """The parameters whose shape every call unpacks, as in `b, t, c = x.shape`."""
    untouched = {each.arg for each in signatures.parameters(function)}
    found: dict[str, Claim] = {}
    for statement in function.body:
        match statement:
            case ast.Assign(
                [ast.Tuple(targets)],
                ast.Attribute(ast.Name(name), "shape") | ast.Call(ast.Attribute(ast.Name(name), "size"), [], []),
            ) if name in untouched and all(isinstance(each, ast.Name) for each in targets):
                words = tuple("_" if word.startswith("_") else word for word in map(ast.unparse, targets))
                found.setdefault(name, Claim(words, statement.lineno, True))
        for node in ast.walk(statement):
            if isinstance(node, ast.Return):
                return found
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                untouched.discard(node.id)
    return found


def commented(source: Source, function: FunctionNode) -> dict[str, Claim]:
    """By parameter, and `RETURN`. A comment counts before a docstring, and that before a suffix."""
    parameters = [each for each in signatures.parameters(function) if each.arg not in ("self", "cls")]
    parameters = [each for each in parameters if each not in (function.args.vararg, function.args.kwarg)]
    found: dict[str, Claim] = {}
    for name, claim in (
        *_in_comments(source, function, parameters),
        *_in_docstring(source, function, [each.arg for each in parameters]),
        *((each.arg, _in_suffix(each.arg, each.lineno)) for each in parameters),
        *_at_return(source, function),
    ):
        if claim:
            found.setdefault(name, claim)
    return found


def after(source: Source, statement: ast.stmt) -> Claim | None:
    """In the comment that ends a statement. Of `(B, T) -> (B,)` it is the last."""
    line = statement.end_lineno or statement.lineno
    rest = source.lines[line - 1][source.span(statement).end_column - 1 :].strip()
    return _opening(rest.removeprefix("#").rpartition("->")[2], line) if rest.startswith("#") else None


def pairs(words: tuple[str, ...], rank: int) -> list[tuple[str, int]] | None:
    """Each word with the index of its axis. None if a shape of this rank cannot fit."""
    if ANY_AXES not in words:
        return list(zip(words, range(rank))) if len(words) == rank else None
    run = words.index(ANY_AXES)
    found = [(word, at if at < run else at + rank - len(words)) for at, word in enumerate(words) if at != run]
    return found if len(found) <= rank else None


def _in_comments(
    source: Source, function: FunctionNode, parameters: list[ast.arg]
) -> Iterator[tuple[str, Claim | None]]:
    """Those of the signature, and those above the first statement."""
    body = function.body[ast.get_docstring(function) is not None :] or function.body
    start = first_line(body[0])
    defaults = signatures.default_nodes(function)
    for line in range(function.lineno, start):
        if function.body[0].lineno <= line <= (function.body[0].end_lineno or 0):
            continue
        comment = source.lines[line - 1].partition("#")[2]
        named = [
            (each.arg, _opening(comment[found.end() :], line))
            for each in parameters
            if (found := re.search(rf"\b{each.arg}\b(\s*[:=]| is| has)?\s*", comment))
        ]
        if any(claim for _, claim in named):
            yield from named
            continue
        given, arrow, result = comment.partition("->")
        here = [each for each in parameters if each.lineno == line]
        here = [each for each in here if each.arg not in defaults or len(here) == 1]
        if len(here) == 1:
            yield here[0].arg, _opening(given, line)
        if arrow and (len(here) == 1 or not given.strip()):
            yield RETURN, _opening(result, line)


def _in_docstring(source: Source, function: FunctionNode, names: list[str]) -> Iterator[tuple[str, Claim | None]]:
    if ast.get_docstring(function) is None:
        return
    span = source.span(function.body[0])
    lines = [line.replace('"""', "   ") for line in source.segment(span).split("\n")]
    lines[0] = " " * (span.column - 1) + lines[0]
    for at, line in enumerate(lines):
        entry = re.match(r"\s*(?::param |[-*] )?`?(\w+)`?\s*(\(.*?\))?\s*:(.*)", line)
        returns = _RETURNS.match(line)
        name = RETURN if returns else entry[1] if entry and entry[1] in names else None
        if name is None:
            continue
        rest = lines[at + 1 :]
        is_underlined = bool(rest) and set(rest[0].strip()) == {"-"}
        more = []
        for each in rest[is_underlined:]:
            if not each.strip() or _indent(each) + is_underlined <= _indent(line):
                break
            more.append(each.strip())
        text = " ".join([returns[1] if returns else line.partition(name)[2], *more])
        shapes = [words for found in _SHAPE.finditer(text) if (words := _words(found[1]))]
        if len(shapes) == 1 and not _SAYS_NO_ARRAY.search(text):
            says_array = bool(_SAYS_ARRAY.search(text))
            if says_array or re.match(r"[\s:`]*[(\[]", text):
                yield name, Claim(shapes[0], span.line + at, says_array)


def _at_return(source: Source, function: FunctionNode) -> Iterator[tuple[str, Claim | None]]:
    returns = [node for node in flattened(function.body) if isinstance(node, ast.Return)]
    if len(returns) == 1:
        yield RETURN, after(source, returns[0])
        yield RETURN, _in_suffix(getattr(returns[0].value, "id", ""), returns[0].lineno)


def _in_suffix(name: str, line: int) -> Claim | None:
    found = _SUFFIX.fullmatch(name)
    if found is None or found[1] in ("RGB", "BGR", "ID", "URL"):
        return None
    return Claim(tuple(found[1].replace("x", "")), line, True)


def _opening(text: str, line: int) -> Claim | None:
    """The one shape that a remark starts with."""
    text = re.sub(r"^\s*((of )?shape\s*[:=]?\s*)?", "", text)
    found = _SHAPE.match(text)
    if found is None or re.match(r"\s*(or\b|[x@*+|]\s|,?\s*[(\[])", text[found.end() :]):
        return None
    return Claim(words, line) if (words := _words(found[1])) else None


def _words(text: str) -> tuple[str, ...]:
    """Empty if it is no shape. A formula becomes `_`, since jaxtyping cannot evaluate one whose names are unbound."""
    words = []
    for word in map(str.strip, text.strip().removesuffix(",").split(",")):
        if word in ("*", ANY_AXES) or (word.startswith("*") and word[1:].isidentifier()):
            words.append(ANY_AXES)
        elif _WORD.fullmatch(word) and word not in _NOT_AXES and word != "0":
            words.append("_" if word.startswith("_") else word)
        elif _FORMULA.fullmatch(word):
            words.append("_")
        else:
            return ()
    return tuple(words) if words.count(ANY_AXES) < 2 else ()


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
