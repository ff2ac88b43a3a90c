"""Edits that add or remove a module-level import, and leave the rest of the text as it is."""

import ast
import re
from collections.abc import Iterator
from itertools import takewhile

from shapelsp.syntax.bindings import bound_name
from shapelsp.syntax.entries import first_line, flattened
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span

_Import = ast.Import | ast.ImportFrom
PRAGMA = re.compile(r"#\s*(?:noqa|(?:type|pyright|pyrefly|ty|pylint|isort|fmt|pragma|shapelsp):)", re.IGNORECASE)


def add_import(source: Source, module: str, name: str | None = None) -> list[Edit]:
    """`from module import name`, or `import module`; no edit if the module's opening imports have it."""
    imports = _opening_imports(source.tree)
    if any(_provides(node, module, name) for node in imports):
        return []
    for node in imports:
        if name and isinstance(node, ast.ImportFrom) and import_origin(node) == module and node.names[0].name != "*":
            return [_extend(source, node, name)]
    statement = f"from {module} import {name}" if name else f"import {module}"
    body = source.tree.body
    if imports or (body and _is_docstring(body[0])):
        last = imports[-1] if imports else body[0]
        line = last.end_lineno or last.lineno
        gap = "" if imports else "\n"
        return [_insert(source, line, len(source.lines[line - 1]) + 1, f"\n{gap}{_indent(source, last)}{statement}")]
    if not body:
        return [_insert(source, len(source.lines), 1, statement + "\n")]
    line = first_line(body[0])
    comments = len(list(takewhile(lambda text: text.startswith("#"), reversed(source.lines[: line - 1]))))
    if comments < line - 1:  # they describe the statement; those on top may be a shebang or a coding line
        line -= comments
    return [_insert(source, line, 1, f"{_indent(source, body[0])}{statement}\n\n")]


def remove_import(source: Source, *names: str) -> list[Edit]:
    """Removes what binds these names, used or not. Comments stay, but for pragmas that were about the import."""
    edits: list[Edit] = []
    for block in _blocks(source.tree):
        doomed = {
            node: [alias for alias in node.names if bound_name(alias) in names]
            for node in block
            if isinstance(node, _Import)
        }
        gone = [node for node, aliases in doomed.items() if len(aliases) == len(node.names)]
        for node, aliases in doomed.items():
            if node not in gone:
                edits += remove_aliases(source, node, aliases)
            else:
                needs_pass = node is block[0] and len(gone) == len(block) and block is not source.tree.body
                edits.append(_remove_statement(source, node, needs_pass))
    return edits


def _opening_imports(tree: ast.Module) -> list[_Import]:
    """The first run of imports, if it comes before any definition that might need the new one."""
    found: list[_Import] = []
    for node in tree.body:
        if isinstance(node, _Import):
            found.append(node)
        elif found or not isinstance(node, ast.Expr):
            break
    return found


def _provides(node: _Import, module: str, name: str | None) -> bool:
    if isinstance(node, ast.Import):
        return name is None and any(alias.name == module and alias.asname is None for alias in node.names)
    return import_origin(node) == module and any(alias.name == name == bound_name(alias) for alias in node.names)


def _extend(source: Source, node: ast.ImportFrom, name: str) -> Edit:
    """Sorted names stay sorted, and one name a line stays so."""
    following = next((alias for alias in node.names if alias.name > name), None)
    span = source.span(following or node.names[-1])
    text = source.lines[span.line - 1]
    before, after = text[: span.column - 1], text[span.end_column - 1 :]
    if before.isspace() and after.partition("#")[0].strip() == ",":
        return _insert(source, span.line + (following is None), 1, f"{before}{name},\n")
    if following:
        return _insert(source, span.line, span.column, f"{name}, ")
    return _insert(source, span.end_line, span.end_column, f", {name}")


def _remove_statement(source: Source, node: _Import, needs_pass: bool) -> Edit:
    span = source.span(node)
    before, after = (
        source.lines[span.line - 1][: span.column - 1],
        source.lines[span.end_line - 1][span.end_column - 1 :],
    )
    if separator := re.match(r"\s*;\s*(?=[^\s#])", after):
        if needs_pass:
            return Edit(span, "pass")
        return Edit(span._replace(end_column=span.end_column + separator.end()), "")
    if before.strip():
        return Edit(span, "pass")
    return _remove_lines(source, span, ["pass"] * needs_pass)


def remove_aliases(source: Source, node: _Import, doomed: list[ast.alias]) -> Iterator[Edit]:
    spans = [source.span(alias) for alias in node.names]
    parenthesised = source.segment(source.span(node)).endswith(")")
    last_kept = max(index for index, alias in enumerate(node.names) if alias not in doomed)
    for index, (alias, span) in enumerate(zip(node.names, spans)):
        if alias not in doomed:
            continue
        before = source.lines[span.line - 1][: span.column - 1]
        after = source.lines[span.end_line - 1][span.end_column - 1 :]
        if before.isspace() and span.end_line < (node.end_lineno or 0) and re.fullmatch(r"\s*,?\s*(#.*)?", after):
            yield _remove_lines(source, span, [])
        elif index < last_kept or (parenthesised and span.line > spans[last_kept].end_line):
            comma = re.match(r"\s*,[ \t]*(?=[^\s#])|\s*,|", after)
            yield Edit(span._replace(end_column=span.end_column + (comma.end() if comma else 0)), "")
        else:
            previous = spans[index - 1]
            yield Edit(span._replace(line=previous.end_line, column=previous.end_column), "")


def _remove_lines(source: Source, span: Span, code: list[str]) -> Edit:
    lines = source.lines[span.line - 1 : span.end_line]
    comments = [line[line.index("#") :] for line in lines if "#" in line]  # an import holds no string
    kept = [comment for comment in comments if not PRAGMA.match(comment)] + code
    text = "".join(f"{lines[0][: span.column - 1]}{line}\n" for line in kept)
    return Edit(Span(span.path, span.line, 1, span.end_line + 1, 1), text)


def _blocks(tree: ast.Module) -> Iterator[list[ast.stmt]]:
    yield tree.body
    for node in flattened(tree.body):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            for owner in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                yield from (getattr(owner, field, []) for field in ("body", "orelse", "finalbody"))


def import_origin(node: ast.ImportFrom) -> str:
    return "." * node.level + (node.module or "")


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def _indent(source: Source, node: ast.stmt) -> str:
    """Not empty only in an indented cell."""
    line = source.lines[node.lineno - 1]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _insert(source: Source, line: int, column: int, text: str) -> Edit:
    return Edit(Span(source.path, line, column, line, column), text)
