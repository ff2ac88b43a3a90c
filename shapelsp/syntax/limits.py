"""How large and how deep a file may be."""

import ast
from dataclasses import dataclass
from itertools import accumulate

from shapelsp.syntax.errors import LimitError, position
from shapelsp.syntax.scanner import tokens

MAX_SOURCE_BYTES = 4 * 2**20
MAX_NOTEBOOK_BYTES = 128 * 2**20  # outputs included
MAX_NESTING = 1000
MAX_BRACKETS = 200  # Python's own limit
MAX_INDENTS = 100  # likewise

_MAX_ESTIMATE = 2 * MAX_NESTING + 2 * MAX_INDENTS  # a chain of `elif` and an expression, each at its limit, in blocks
_LEVELS = (ast.expr, ast.pattern, ast.arguments)
_NESTING_WORDS = {"and", "or", "not", "if", "else", "in", "is", "await", "yield", "async"}


def too_large(limit: int) -> LimitError:
    return LimitError(f"the file is larger than the limit of {limit // 2**20} MiB; exclude it")


def too_deep(line: int = 1) -> LimitError:
    limit = f"the limit is {MAX_NESTING:,} levels, and a method call takes two"
    return LimitError(f"the code is nested or chained too deeply ({limit})", line)


def check_tree_depth(tree: ast.AST, text: str) -> None:
    """An expression has the whole limit wherever it stands, and so have the `elif` branches around it together."""
    if len(text) < MAX_NESTING:
        return
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    pending = [(tree, 0, 0, 1)]
    while pending:
        node, levels, branches, line = pending.pop()
        if isinstance(node, ast.stmt):
            levels = 0
        elif isinstance(node, _LEVELS):
            levels += 1
        if isinstance(node, ast.expr | ast.stmt) and not getattr(node, "decorator_list", None):
            line = node.lineno
            # A level takes a character at least, so short nodes, which are nearly all, need no visit.
            lines = line_starts[line - 1 : (node.end_lineno or line) + 1]
            if lines and max(levels, branches) + lines[-1] - lines[0] < MAX_NESTING:
                continue
        if max(levels, branches) > MAX_NESTING:
            raise too_deep(line)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.Name | ast.Constant):
                pending.append((child, levels, branches + _is_elif(child, node), line))


def _is_elif(child: ast.AST, node: ast.AST) -> bool:
    return isinstance(child, ast.If) and isinstance(node, ast.If) and child.col_offset == node.col_offset


@dataclass
class _Bracket:
    """An upper bound on the depth of what a bracket, or a logical line, has held so far."""

    base: int = 0  # the levels that outlast a comma
    operators: int = 0
    inner: int = 0
    deepest: int = 0

    def end_item(self) -> int:
        self.deepest = max(self.deepest, self.base + self.operators + self.inner)
        self.operators = self.inner = 0
        return self.deepest


def check_token_depth(text: str) -> None:
    """Bounds the depth without parsing. It overestimates, so it allows more than the limit."""
    brackets = [_Bracket()]
    blocks: list[list[int]] = []  # the indentation of each open block, and the length of its chain of `elif`
    starts_line = True
    for kind, start, end in tokens(text):
        if kind == "comment" or (starts_line and kind == "newline"):
            continue
        token, top = text[start:end], brackets[-1]
        if starts_line:
            _enter_block(blocks, start - text.rfind("\n", 0, start), token in ("elif", "else"))
            top.base = sum(1 + chain for _, chain in blocks)
        starts_line = kind == "newline"
        if kind == "open":
            top.operators += 1
            brackets.append(_Bracket())
        elif kind == "close" and len(brackets) > 1:
            depth = brackets.pop().end_item()
            top = brackets[-1]
            top.inner = max(top.inner, depth)
        elif kind == "newline":
            brackets = [_Bracket()]
        elif token in (",", ";"):
            top.end_item()
        elif token in ("lambda", "for"):
            top.base, top.operators = top.base + top.operators + 1, 0
        elif kind != "word" or token in _NESTING_WORDS:
            top.operators += 1
        depth = top.base + top.operators + top.inner
        if depth > _MAX_ESTIMATE or len(brackets) > MAX_BRACKETS + 1 or len(blocks) > MAX_INDENTS:
            raise too_deep(position(text, start)[0])


def _enter_block(blocks: list[list[int]], indent: int, goes_on: bool) -> None:
    while blocks and blocks[-1][0] > indent:
        blocks.pop()
    if not blocks or blocks[-1][0] < indent:
        blocks.append([indent, 0])
    blocks[-1][1] = blocks[-1][1] + 1 if goes_on else 0
