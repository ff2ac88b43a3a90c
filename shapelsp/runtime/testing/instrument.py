"""Adds calls of `probes` to a module's tree.

Nothing is wrapped, so every function keeps its identity, signature, locals and place on the stack.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from shapelsp.infer.outcome import ShapeNote
from shapelsp.runtime.testing import probes
from shapelsp.runtime.testing.audit import AuditedCall, Claim
from shapelsp.runtime.testing.importing import PROBES
from shapelsp.runtime.testing.watched import Watched
from shapelsp.syntax.entries import FunctionNode, entries
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Span

# These compile a function's bytecode or source, and know nothing of probes.
_COMPILERS = re.compile(r"(^|\.)(njit|guvectorize)$|^(numba|nb|triton|cuda|wp|ti)\.")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


class Checks(NamedTuple):
    """A proof says nothing of callers, so the arguments are always checked."""

    label: str
    result: bool


def instrument(source: Source, checks: Mapping[int, Checks], notes: Iterable[ShapeNote]) -> None:
    """`checks` has each function to check, by its line. The notes are audited."""
    notes = [note for note in notes if note.dtype is not None]  # those of one array
    arrays = {note.span: note for note in notes if note.kind == "expression"}
    declared = [note for note in notes if note.kind == "parameter"]
    for entry in entries(source.tree):
        node = entry.node
        if isinstance(node, ast.Module):
            _Expressions(source, arrays, None, top_level=True).generic_visit(node)
            continue
        if _is_compiled_elsewhere(node):
            continue
        parameters = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
        label, checks_result = checks.get(node.lineno, (None, False))
        watched = Watched(entry.key.partition("#")[0], label, _annotations(node), returns=checks_result)
        if arrays:
            watched.scope = AuditedCall(source, node, declared)
            expressions = _Expressions(source, arrays, watched, top_level=False)
            node.body = [expressions.visit(statement) for statement in node.body]
            if not watched.scope.claims:
                watched.scope = None
        if watched.label or watched.scope:
            _watch_calls(node, watched, [*parameters, *filter(None, (node.args.vararg, node.args.kwarg))])


def _is_compiled_elsewhere(node: FunctionNode) -> bool:
    return any(_COMPILERS.search(ast.unparse(getattr(each, "func", each))) for each in node.decorator_list)


def _annotations(node: FunctionNode) -> dict[str, str]:
    arguments = node.args
    found = {each.arg: each.annotation for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)}
    texts = {name: ast.unparse(hint) for name, hint in (found | {"return": node.returns}).items() if hint}
    for each, container in ((arguments.vararg, "tuple[{}, ...]"), (arguments.kwarg, "dict[str, {}]")):
        if each and each.annotation:
            texts[each.arg] = container.format(ast.unparse(each.annotation))
    return texts


def _probe(name: str, subject: object, value: ast.expr, at: ast.AST) -> ast.Call:
    function = ast.Attribute(ast.Name(PROBES, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, [ast.Constant(probes.register(subject)), value], []), at)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _SCOPES):
            yield child
            yield from _own_nodes(child)


def _watch_calls(node: FunctionNode, watched: Watched, parameters: list[ast.arg]) -> None:
    if not any(isinstance(each, ast.Yield | ast.YieldFrom) for each in _own_nodes(node)):
        line = node.end_lineno or node.lineno
        node.body.append(ast.Return(None, lineno=line, end_lineno=line, col_offset=0, end_col_offset=0))
        for statement in [each for each in _own_nodes(node) if isinstance(each, ast.Return)]:
            statement.value = _probe("leave", watched, statement.value or ast.Constant(None), statement)
    else:
        watched.returns = False
    names = [each.arg for each in parameters]
    arguments = ast.Dict([ast.Constant(name) for name in names], [ast.Name(name, ast.Load()) for name in names])
    header = ast.Pass(lineno=node.lineno, end_lineno=node.lineno, col_offset=0, end_col_offset=0)
    entering = ast.copy_location(ast.Expr(_probe("enter", watched, arguments, header)), header)
    node.body.insert(int(ast.get_docstring(node) is not None), entering)


class _Expressions(ast.NodeTransformer):
    """Passes each expression with an inferred shape through `probes.seen`."""

    def __init__(
        self, source: Source, notes: Mapping[Span, ShapeNote], watched: Watched | None, top_level: bool
    ) -> None:
        self._source, self._notes, self._watched, self._top_level = source, notes, watched, top_level

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern | ast.arg | ast.JoinedStr):
            return node
        if isinstance(node, FunctionNode) and (self._top_level or _is_compiled_elsewhere(node)):
            return node
        self.generic_visit(node)
        if not isinstance(node, ast.expr) or isinstance(node, ast.Starred):
            return node
        span = self._source.span(node)
        note = self._notes.get(span)
        if note is None or isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            return node
        claim = Claim(note, self._source.segment(span))
        if self._watched and self._watched.scope:
            self._watched.scope.claims.append(claim)
        return _probe("seen", (claim, self._watched), node, node)
