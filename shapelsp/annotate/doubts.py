"""Which parameters may be given more than the samples show."""

from __future__ import annotations

import ast
import builtins
import os
from collections import defaultdict

from shapelsp.annotate.samples import Origin, Sample
from shapelsp.annotate.surveying import Survey
from shapelsp.infer.values import Function
from shapelsp.syntax import signatures
from shapelsp.syntax.entries import FunctionNode
from shapelsp.syntax.source import Source


class Doubts:
    def __init__(self, survey: Survey) -> None:
        self._unmade: defaultdict[str, list[tuple[Source, ast.expr]]] = defaultdict(list)  # callees, by last name
        self._defined: dict[Source, set[str]] = {}
        for source in survey.sources:
            nodes = list(ast.walk(source.tree))
            self._defined[source] = {node.name for node in source.tree.body if isinstance(node, FunctionNode)}
            for node in nodes:
                if isinstance(node, ast.Call) and node not in survey.watcher.visited:
                    name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
                    self._unmade[name].append((source, node.func))

    def of(self, function: Function, name: str, samples: list[Sample]) -> bool:
        """A layer is taken to get the same from a script whose data is not known. A helper may get anything."""
        calls = [each for each in samples if each.origin is Origin.CALL]
        known = [each for each in calls if each.knows(name)]
        unknown = [each for each in calls if not each.knows(name)]
        if not {each.entry for each in unknown}.isdisjoint(each.entry for each in known):
            return True
        if function.owner is not None:
            return False
        if _is_indifferent(function.node, name, function.namespace.source):
            return True
        return not {each.site for each in unknown} <= {each.site for each in known} or self._has_unmade_call(function)

    def _has_unmade_call(self, function: Function) -> bool:
        home = function.namespace.source
        module = os.path.splitext(os.path.basename(home.path))[0]
        for source, callee in self._unmade.get(function.name, ()):
            if isinstance(callee, ast.Attribute):
                if ast.unparse(callee.value).rpartition(".")[2] == module:
                    return True
            elif source is home or (function.closure is None and function.name not in self._defined[source]):
                return True
        return False


def _is_indifferent(function: ast.AST, name: str, source: Source, depth: int = 0) -> bool:
    """Whether it would do as well for anything else as for an array, as `exists` and `default` do."""
    helpers = {node.name: node for node in source.tree.body if isinstance(node, FunctionNode)}
    for node in ast.walk(function):
        if isinstance(node, ast.Attribute | ast.Subscript | ast.BinOp | ast.AugAssign):
            operands = list(ast.iter_child_nodes(node))
        elif isinstance(node, ast.Compare | ast.UnaryOp):
            operators = node.ops if isinstance(node, ast.Compare) else [node.op]
            is_test = all(isinstance(each, ast.Is | ast.IsNot | ast.Not) for each in operators)
            operands = [] if is_test else list(ast.iter_child_nodes(node))
        elif isinstance(node, ast.Call) and not hasattr(builtins, callee := getattr(node.func, "id", "")):
            operands = [part for each in signatures.argument_nodes(node) for part in getattr(each, "elts", [each])]
            if callee in helpers and depth < 2:
                inner = zip(node.args, signatures.parameters(helpers[callee]))
                idle = [each for each, to in inner if _is_indifferent(helpers[callee], to.arg, source, depth + 1)]
                operands = [each for each in operands if each not in idle]
        else:
            continue
        if any(isinstance(each, ast.Name) and each.id == name for each in operands):
            return False
    parameters = signatures.parameters(function) if isinstance(function, FunctionNode) else []
    is_iterated = any(getattr(getattr(node, "iter", None), "id", None) == name for node in ast.walk(function))
    return not is_iterated and not any(each.arg == name and each.annotation for each in parameters)
