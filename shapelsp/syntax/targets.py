"""What code that does not parse seems to assign."""

import keyword
import re
from collections.abc import Iterator

from shapelsp.syntax.scanner import tokens

_TARGET = re.compile(r"(?<![\w.)\]])[^\W\d]\w*+(?:\.\w++)*+(?!\s*[(\[.])")
_SUBSCRIPT = re.compile(r"(?<=[\w)\]])\[[^\[\]]*\]")
_BINDER = re.compile(r"\b(?:def|class|as)\s+(\w+)|(\w+)\s*:=|^\s*for\s(.*?)\sin\b", re.MULTILINE)
_IMPORT = re.compile(r"^\s*(?:from\s.*?\s)?import\s(.*)", re.MULTILINE)
_ASSIGNS = re.compile(r"(?<![=!<>:])=(?!=)|(?<=<<|>>)=")
_HEADER = re.compile(r"^\s*(?:if|elif|else|for|while|with|try|except|finally)\b[^:]*:")


def assigned_names(code: str) -> list[str]:
    """Dotted names, in order. A keyword argument assigns nothing, and neither does a comparison or a string."""
    found = []
    for line in _logical_lines(code):
        found += [name for match in _BINDER.findall(line) for name in _TARGET.findall(" ".join(match))]
        found += [name for names in _IMPORT.findall(line) for name in _TARGET.findall(names)]
        for statement in _HEADER.sub("", line).split(";"):
            for target in _ASSIGNS.split(statement)[:-1]:
                found += _TARGET.findall(_SUBSCRIPT.sub("[]", target).partition(":")[0])
    return [name for name in dict.fromkeys(found) if all(map(_is_name, name.split(".")))]


def _logical_lines(code: str) -> Iterator[str]:
    """Without strings, comments and the `=` of keywords. A bracket ends at the latest where a statement seems to."""
    line, depth, indent, done = "", 0, 0, 0
    for token in tokens(code):
        gap, piece, done = code[done : token.start], code[token.start : token.end], token.end
        column = token.start - code.rfind("\n", 0, token.start)
        is_left_open = "\n" in gap and depth and token.kind == "word" and (column <= indent or line.endswith(":"))
        if token.kind == "newline" or is_left_open:
            yield line
            line, depth = "", 0
        if token.kind in ("newline", "comment"):
            continue
        indent = indent if line else column
        depth = max(depth + (token.kind == "open") - (token.kind == "close"), 0)
        is_keyword = piece == "=" and depth and not line.endswith(":")
        line += " " * bool(gap) + ('""' if token.kind == "string" else " " if is_keyword else piece)
    yield line


def _is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)
