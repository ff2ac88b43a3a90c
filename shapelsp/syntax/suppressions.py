"""`# shapelsp: ignore[rule]` and `# shapelsp: ignore-file[rule]` comments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.syntax.scanner import tokens
from shapelsp.syntax.spans import Label, Span

_DIRECTIVE = re.compile(r"#[ \t]*shapelsp:[ \t]*([\w-]*)(?:[ \t]*\[([^\]#]*)(\])?)?")
_NAME = re.compile(r"[^\s,]+")
_NAMES_WITHOUT_BRACKETS = re.compile(r"[(=:,\]]|[ \t]+[(=]?[a-z]+-[a-z]")


class Suppression(NamedTuple):
    span: Span  # from the `#` to the end of the directive
    whole_file: bool
    rules: tuple[Label, ...]  # each name with its place; none means every rule
    malformed: str | None = None  # what is wrong with a comment that therefore suppresses nothing


def suppressions(text: str, path: str = "") -> list[Suppression]:
    """In source order. `path` goes into the spans."""
    last = text.rfind("shapelsp:")
    if last < 0:
        return []
    found: list[Suppression] = []
    line, counted = 1, 0
    for kind, start, end in tokens(text):
        if start > last:
            break
        if kind == "comment" and "shapelsp:" in text[start:end]:
            line, counted = line + text.count("\n", counted, start), start
            line_start = text.rfind("\n", 0, start) + 1
            found += _directives(text[line_start:end], start - line_start, path, line)
    return found


def _directives(text: str, comment_start: int, path: str, line: int) -> Iterator[Suppression]:
    def span(match: re.Match[str]) -> Span:
        return Span(path, line, match.start() + 1, line, match.end() + 1)

    for match in _DIRECTIVE.finditer(text, comment_start):
        names = _NAME.finditer(text, *match.span(2)) if match[2] else ()
        rules = tuple(Label(span(name), name[0]) for name in names)
        yield Suppression(span(match), match[1] == "ignore-file", rules, _fault(match, bool(rules)))


def _fault(match: re.Match[str], has_rules: bool) -> str | None:
    verb, names, bracket = match.groups()
    if verb not in ("ignore", "ignore-file"):
        return "expected `ignore` or `ignore-file` after `shapelsp:`"
    if names is None:
        # Reading `ignore shape-mismatch` as a bare `ignore` would hide more than was meant.
        unbracketed = _NAMES_WITHOUT_BRACKETS.match(match.string, match.end())
        return f"rule names go in square brackets: `{verb}[rule]`" if unbracketed else None
    if bracket is None:
        return "the list of rules has no closing `]`"
    return None if has_rules else "the list of rules is empty"
