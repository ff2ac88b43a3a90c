"""A libcst codemod that removes statements, decorators and the like, and keeps the comments around them."""

import ast
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from shapelsp.syntax.edits import EditError, overlap
from shapelsp.syntax.import_edits import PRAGMA, remove_aliases
from shapelsp.syntax.lowering.module import run_libcst
from shapelsp.syntax.magics import UNKNOWN
from shapelsp.syntax.notebooks import Notebook
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span

_Lines = list[cst.EmptyLine]
_Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript)


def removal_edits(
    source: Source, notebook: Notebook | None, nodes: Collection[ast.AST], calls: Collection[ast.Call]
) -> list[Edit]:
    """`nodes` are statements, decorators, items of `with` and aliases of imports. Each call gives way to its argument.

    Raises `EditError`.
    """
    statements = [source.span(node) for node in nodes if isinstance(node, ast.stmt)]
    parts = [source.span(node) for node in nodes if isinstance(node, ast.expr)]
    parts += [source.span(node.context_expr) for node in nodes if isinstance(node, ast.withitem)]
    unwrapped = list(map(source.span, calls))
    edits = [
        edit
        for node in ast.walk(source.tree)
        if isinstance(node, ast.Import | ast.ImportFrom) and node not in nodes
        for edit in remove_aliases(source, node, [alias for alias in node.names if alias in nodes])
        if not any(span.contains(*edit.span[1:3]) for span in statements)
    ]
    of_aliases = list(edits)
    cells = [(notebook.line(number), text) for number, text in notebook.cells.items()] if notebook else []
    for first, text in cells or [(1, source.text)]:
        written = text.split("\n")
        if any(0 <= span.line - first < len(written) for span in (*statements, *parts, *unwrapped)):
            old = [_named(source.lines[first - 1 + at], line, at) for at, line in enumerate(written)]
            new = run_libcst(_Remover(source.path, first, statements, parts, unwrapped).lines_of, "\n".join(old))
            doomed = {span.line - first for span in statements}
            for edit, is_indent in _differences(source.path, first, written, old, new, doomed):
                if not (is_indent and any(overlap(edit, other) for other in of_aliases)):
                    edits.append(edit)
    return edits


def _named(python: str, written: str, number: int) -> str:
    """Gives each line that stands for a magic a text of its own, by which it is found again."""
    if python == written or python.strip() not in ("", UNKNOWN):
        return python
    return f"{python}{number}" if python.strip() else f"# magic {number}"


def _differences(
    path: str, first: int, written: list[str], old: list[str], new: list[str], doomed: set[int]
) -> Iterator[tuple[Edit, bool]]:
    """Edits to `written`, for which `old` stands, each with whether it only changes a line's indentation."""

    def edit(line: int, column: int, end_line: int, end_column: int, text: str) -> Edit:
        return Edit(Span(path, first + line, column + 1, first + end_line, end_column + 1), text)

    bare = [[line.lstrip(" \t") for line in lines] for lines in (old, new)]
    for kind, start, end, new_start, new_end in SequenceMatcher(None, bare[0], bare[1]).get_opcodes():
        lines = new[new_start:new_end]
        if kind == "equal":
            for at, line in enumerate(lines, start):
                if line != old[at]:
                    kept = len(bare[0][at])
                    yield edit(at, 0, at, len(old[at]) - kept, line[: len(line) - kept]), True
        elif magics := [at for at in range(start, end) if old[at] != written[at] and at not in doomed]:
            raise EditError(f"the magic `{written[magics[0]].strip()}` is in the way")
        elif end < len(old):
            yield edit(start, 0, end, 0, "".join(f"{line}\n" for line in lines)), False
        elif start:  # the last line has no line end, so each line goes with the one before it
            text = "".join(f"\n{line}" for line in lines)
            yield edit(start - 1, len(written[start - 1]), end - 1, len(written[-1]), text), False
        else:
            yield edit(0, 0, end - 1, len(written[-1]), "\n".join(lines)), False


class _Remover(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, path: str, first: int, statements: list[Span], parts: list[Span], calls: list[Span]) -> None:
        super().__init__()
        self._path = path
        self._first = first  # the line of the file at which the text starts
        self._statements = {span._replace(end_line=0, end_column=0) for span in statements}  # known by their starts
        self._parts = set(parts)
        self._calls = set(calls)
        self._lines = {span.line for span in (*statements, *parts, *calls)}
        self._unmet = self._statements | self._parts | self._calls

    def lines_of(self, text: str) -> list[str]:
        ending = "" if text.endswith("\n") else "\n"
        try:
            module = cst.parse_module(text + ending)
        except cst.ParserSyntaxError as error:
            raise EditError(f"libcst cannot parse it: {error.message}") from None
        # libcst loses a few kinds of whitespace, such as a form feed. Such a line is handed back as it was.
        lines, spelt = (text + ending).split("\n"), module.code.split("\n")
        if len(lines) != len(spelt):
            raise EditError("libcst would not keep its layout")
        code = MetadataWrapper(module, unsafe_skip_copy=True).visit(self).code
        # Without this, an import might go while its use stayed.
        if any(0 <= span.line - self._first < text.count("\n") + 1 for span in self._unmet):
            raise EditError("libcst places its code differently than Python does")
        result = code.removesuffix(ending).split("\n") if code.strip() else [""]
        if spelt != lines:
            for old, new, size in SequenceMatcher(None, spelt, result).get_matching_blocks():
                result[new : new + size] = lines[old : old + size]
        return result

    def on_visit(self, node: cst.CSTNode) -> bool:
        """Most statements hold nothing to remove, and visiting them would take most of the time."""
        if not isinstance(node, cst.SimpleStatementLine | cst.IndentedBlock):
            return True
        decorators = getattr(node.body[0], "decorators", ())  # which the place of a definition leaves out
        start = self._span(decorators[0].decorator if decorators else node).line - bool(decorators)
        return not self._lines.isdisjoint(range(start, self._span(node).end_line + 1))

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        if not self._is_in(self._calls, original_node):
            return updated_node
        value = updated_node.args[0].value
        is_bare = isinstance(value, _ATOMS) and (span := self._span(original_node.args[0].value)).line == span.end_line
        if updated_node.lpar:
            return value.with_changes(lpar=[*updated_node.lpar, *value.lpar], rpar=[*value.rpar, *updated_node.rpar])
        return value if is_bare or value.lpar else value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])

    def leave_FunctionDef(self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef) -> cst.FunctionDef:
        return updated_node.with_changes(**self._decorators(original_node, updated_node))

    def leave_ClassDef(self, original_node: cst.ClassDef, updated_node: cst.ClassDef) -> cst.ClassDef:
        return updated_node.with_changes(**self._decorators(original_node, updated_node))

    def leave_With(self, original_node: cst.With, updated_node: cst.With) -> cst.With:
        """One that loses all its items is left to the block around it."""
        pairs = zip(original_node.items, updated_node.items)
        items = [new for old, new in pairs if not self._is_in(self._parts, old.item)]
        if len(items) in (0, len(original_node.items)):
            return updated_node
        gone = [item for item in updated_node.items if item not in items]
        if not _comments(items[-1]) and not _comments(updated_node.items[-1]):
            items[-1] = items[-1].with_changes(comma=updated_node.items[-1].comma)
        elif isinstance(updated_node.lpar, cst.MaybeSentinel):  # only within brackets may a comma come last
            items[-1] = items[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
        return updated_node.with_changes(items=items, leading_lines=[*updated_node.leading_lines, *_comments(*gone)])

    def leave_SimpleStatementSuite(
        self, original_node: cst.SimpleStatementSuite, updated_node: cst.SimpleStatementSuite
    ) -> cst.SimpleStatementSuite:
        return updated_node.with_changes(body=self._small(original_node.body, updated_node.body) or [cst.Pass()])

    def leave_IndentedBlock(
        self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
    ) -> cst.IndentedBlock:
        body, loose = self._block(original_node.body, updated_node.body)
        if not body:
            return updated_node.with_changes(body=[cst.SimpleStatementLine([cst.Pass()], leading_lines=loose)])
        return updated_node.with_changes(body=body, footer=[*loose, *updated_node.footer])

    def leave_Module(self, original_node: cst.Module, updated_node: cst.Module) -> cst.Module:
        body, loose = self._block(original_node.body, updated_node.body)
        return updated_node.with_changes(body=body, footer=[*loose, *updated_node.footer])

    def _span(self, node: cst.CSTNode) -> Span:
        place = self.get_metadata(PositionProvider, node)
        start, end, shift = place.start, place.end, self._first - 1
        return Span(self._path, start.line + shift, start.column + 1, end.line + shift, end.column + 1)

    def _is_in(self, wanted: set[Span], node: cst.CSTNode) -> bool:
        span = self._span(node)
        if wanted is self._statements:
            span = span._replace(end_line=0, end_column=0)
        self._unmet -= {span} & wanted
        return span in wanted

    def _decorators(
        self, original: cst.FunctionDef | cst.ClassDef, updated: cst.FunctionDef | cst.ClassDef
    ) -> dict[str, object]:
        kept: list[cst.Decorator] = []
        loose: _Lines = []
        for old, new in zip(original.decorators, updated.decorators):
            loose = [*loose, *new.leading_lines]
            if self._is_in(self._parts, old.decorator):
                loose += _comments(new.decorator, new.trailing_whitespace)
            else:
                kept.append(new.with_changes(leading_lines=loose))
                loose = []
        return {"decorators": kept, "lines_after_decorators": [*loose, *updated.lines_after_decorators]}

    def _small(
        self, original: Sequence[cst.BaseSmallStatement], updated: Sequence[cst.BaseSmallStatement]
    ) -> list[cst.BaseSmallStatement]:
        kept = [new for old, new in zip(original, updated) if not self._is_in(self._statements, old)]
        return [*kept[:-1], *(last.with_changes(semicolon=updated[-1].semicolon) for last in kept[-1:])]

    def _block(self, original: Sequence[Any], updated: Sequence[Any]) -> tuple[list[_Statement], _Lines]:
        """The statements that stay, and the comments that are left after the last."""
        body: list[_Statement] = []
        loose: _Lines | None = None  # what stood above the statements that went
        for old, new in zip(original, updated):
            leading = list(new.leading_lines)
            if loose is not None:
                leading = _joined(loose, leading, is_first=not body)
            before, statements, after = self._replacement(old, new.with_changes(leading_lines=[]))
            loose = [*leading, *before]
            if statements:
                first, *others = statements
                body += [first.with_changes(leading_lines=[*loose, *first.leading_lines]), *others]
                loose = after or None
        return body, loose if loose and any(line.comment for line in loose) else []

    def _replacement(self, old: _Statement, new: Any) -> tuple[_Lines, list[_Statement], _Lines]:
        """What stands in for a statement, between the comments that it leaves."""
        if isinstance(old, cst.SimpleStatementLine):
            if small := self._small(old.body, new.body):
                return [], [new.with_changes(body=small)], []
            return _comments(*new.body, new.trailing_whitespace), [], []
        if self._is_in(self._statements, old):  # the comments inside a function go with it
            return [] if isinstance(old, cst.FunctionDef) else _comments(old.with_changes(leading_lines=[])), [], []
        if not isinstance(old, cst.With) or not all(self._is_in(self._parts, item.item) for item in old.items):
            return [], [new], []
        if isinstance(new.body, cst.SimpleStatementSuite):
            line = cst.SimpleStatementLine(new.body.body, trailing_whitespace=new.body.trailing_whitespace)
            return _comments(*new.items), [line], []
        return _comments(*new.items, new.body.header), list(new.body.body), list(new.body.footer)


def _joined(upper: _Lines, lower: _Lines, is_first: bool) -> _Lines:
    """The lines above two statements, of which the upper went. Two gaps that meet become the wider."""
    gap = next((at for at, line in enumerate(lower) if line.comment), len(lower))
    trailing = next((at for at, line in enumerate(reversed(upper)) if line.comment), len(upper))
    return [*upper, *lower[gap if is_first and not upper else min(gap, trailing) :]]


def _comments(*nodes: cst.CSTNode) -> _Lines:
    """Each on a line of its own, but for the pragmas, which were about the code."""
    lines: _Lines = []
    for node in nodes:
        if not isinstance(node, cst.Comment):
            lines += _comments(*node.children)
        elif not PRAGMA.match(node.value):
            lines.append(cst.EmptyLine(comment=node))
    return lines
