"""How large and how deep a file may be."""

import ast
from itertools import accumulate

from shapelsp.syntax.errors import LimitError

MAX_SOURCE_BYTES = 4 * 2**20
MAX_NOTEBOOK_BYTES = 128 * 2**20  # outputs included
MAX_NESTING = 1000


def too_large(limit: int) -> LimitError:
    return LimitError(f"the file is larger than the limit of {limit // 2**20} MiB; exclude it")


def too_deep(line: int = 1) -> LimitError:
    return LimitError(f"the code is nested or chained too deeply: the limit is {MAX_NESTING:,} levels", line)


def check_tree_depth(tree: ast.AST, text: str) -> None:
    if len(text) < MAX_NESTING // 2:
        return
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    pending = [(tree, 0, 1)]
    while pending:
        node, depth, line = pending.pop()
        if isinstance(node, ast.expr | ast.stmt) and not getattr(node, "decorator_list", None):
            line = node.lineno
            # A level takes a character at least, so short nodes, which are nearly all, need no visit.
            lines = line_starts[line - 1 : (node.end_lineno or line) + 1]
            if lines and depth + lines[-1] - lines[0] < MAX_NESTING:
                continue
        if depth > MAX_NESTING:
            raise too_deep(line)
        pending.extend((child, depth + 1, line) for child in ast.iter_child_nodes(node))
