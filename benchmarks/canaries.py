"""Falsifies return annotations in real code, to see how many of them shapelsp can refute.

Each function or method with a shape in its return annotation gets two renamed copies beside it. One is faithful. In the
other, the first dim string is made false: the first axis that a parameter also has grows by one, or else one more axis
is added. The falsehood counts as reported if that copy has more findings after its `def` line than the faithful one.
Left out are functions that return nothing, unions, callables, and shapes of open rank that name no parameter's axis.
"""

import ast
import re
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

_DTYPE = re.compile(r"Shaped|Bool|Num|Real|Inexact|Integer|Key|(?:B?Float|U?Int|Complex)\d*")
_FAITHFUL, _FALSE = "_faithful", "_falsified"


class Canary(NamedTuple):
    path: Path
    faithful: range  # of lines
    false: range


def plant(path: Path) -> list[Canary]:
    """Rewrites the file. One that this Python cannot parse is left as it is."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:
        return []
    pairs = [(node, false) for node in _functions(tree) if (false := _falsified(node))]
    if not pairs:
        return []
    lines = path.read_bytes().splitlines()
    for node, false in reversed(pairs):  # from the end, so that the places above stay true
        copies = [_renamed(node, _FAITHFUL), _renamed(false, _FALSE)]
        margin = lines[node.lineno - 1][: node.col_offset]
        added = [margin + line for copy in copies for line in ast.unparse(copy).encode().splitlines()]
        lines[node.end_lineno : node.end_lineno] = added
    path.write_bytes(b"\n".join([*lines, b""]))
    planted = list(_functions(ast.parse(path.read_bytes())))
    faithful, falsified = ([_body(node) for node in planted if node.name.endswith(end)] for end in (_FAITHFUL, _FALSE))
    return [Canary(path, *pair) for pair in zip(faithful, falsified, strict=True)]


def _functions(tree: ast.Module) -> Iterator[ast.FunctionDef]:
    for statement in tree.body:
        members = statement.body if isinstance(statement, ast.ClassDef) else [statement]
        yield from (member for member in members if isinstance(member, ast.FunctionDef))


def _body(function: ast.FunctionDef) -> range:
    return range(function.lineno + 1, (function.end_lineno or 0) + 1)


def _renamed(function: ast.FunctionDef, ending: str) -> ast.FunctionDef:
    copy = deepcopy(function)
    copy.name = function.name.strip("_") + ending
    return copy


def _falsified(original: ast.FunctionDef) -> ast.FunctionDef | None:
    if original.returns is None or any(word in ast.unparse(original.returns) for word in ("|", "Union", "Callable")):
        return None
    if not any(node.value for node in ast.walk(original) if isinstance(node, ast.Return)):
        return None
    function = deepcopy(original)
    strings = _dim_strings(function.returns)
    if not strings:
        return None
    axes = str(strings[0].value).split()
    given = " ".join(str(string.value) for string in _dim_strings(function.args)).split()
    shared = [axis for axis in axes if axis in given and axis.isidentifier() and not axis.startswith("_")]
    if shared:
        axes[axes.index(shared[0])] += "+1"
    elif any(re.match(r"[#_?]*(\*|\.\.\.)", axis) for axis in axes):
        return None
    else:
        axes.append("7")
    strings[0].value = " ".join(axes)
    return function


def _dim_strings(tree: ast.AST | None) -> list[ast.Constant]:
    found = []
    for node in ast.walk(tree) if tree else ():
        match node:
            case ast.Subscript(ast.Name(name) | ast.Attribute(_, name), index) if _DTYPE.fullmatch(name):
                last = index.elts[-1] if isinstance(index, ast.Tuple) else index
                if isinstance(last, ast.Constant) and isinstance(last.value, str):
                    found.append(last)
    return found
