"""Edits that move or remove a decorator, with its comment."""

import ast
import os
import re

from shapelsp.syntax.import_edits import remove_import
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span


def moved(source: Source, decorator: Span, other: Span, *, above: bool) -> tuple[Edit, ...]:
    """No edits unless each decorator has its lines to itself."""
    if not _is_whole(source, decorator) or not _is_whole(source, other):
        return ()
    line = other.line if above else other.end_line + 1
    text = source.segment(_lines(decorator))
    return Edit(_lines(decorator), ""), Edit(Span(source.path, line, 1, line, 1), text)


def any_between(source: Source, upper: Span, lower: Span) -> bool:
    """Whether a third decorator stands between these two. Only comments and blank lines could be there besides."""
    return any(line.lstrip().startswith("@") for line in source.lines[upper.end_line : lower.line - 1])


def removed(source: Source, decorator: Span) -> tuple[Edit, ...]:
    """Also removes the imports that only this decorator uses."""
    if not _is_whole(source, decorator):
        return ()
    indent = source.lines[decorator.line - 1].partition("@")[0]
    comment = _after(source, decorator)
    is_kept = comment and not re.match(r"#\s*(noqa|type:|shapelsp:|pyright:)", comment)
    edit = Edit(_lines(decorator), f"{indent}{comment}\n" if is_kept else "")
    if os.path.basename(source.path) == "__init__.py":  # whose imports are there for others
        return (edit,)
    return edit, *remove_import(source, *_used_only_in(source, decorator)), *_after_its_twin(source, decorator)


def _after_its_twin(source: Source, decorator: Span) -> tuple[Edit, ...]:
    """Touches the same decorator above, so that the two go in separate rounds and the last one takes the imports."""
    written = "@" + source.segment(decorator).partition("\n")[0]
    for line in range(decorator.line - 1, 0, -1):
        if (text := source.lines[line - 1]).lstrip().startswith(written):
            column = text.index("@") + 1
            return (Edit(Span(source.path, line, column, line, column + 1), "@"),)
    return ()


def _used_only_in(source: Source, span: Span) -> set[str]:
    inside, outside = set[str](), set[str]()
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Name):
            (inside if span.line <= node.lineno <= span.end_line else outside).add(node.id)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):  # `__all__`, or a quoted annotation
            outside.update(re.findall(r"\w+", node.value) if "[" in node.value or " " not in node.value else ())
    return inside - outside


def _is_whole(source: Source, decorator: Span) -> bool:
    before = source.lines[decorator.line - 1][: decorator.column - 1]
    return decorator.path == source.path and before.strip() == "@" and _after(source, decorator)[:1] in ("", "#")


def _after(source: Source, span: Span) -> str:
    return source.lines[span.end_line - 1][span.end_column - 1 :].strip()


def _lines(span: Span) -> Span:
    return Span(span.path, span.line, 1, span.end_line + 1, 1)
