"""Which parameters may be given more than the samples show."""

from __future__ import annotations

import ast
import os
from collections import defaultdict

from shapelsp.annotate.samples import Origin, Sample
from shapelsp.annotate.surveying import Survey
from shapelsp.infer.values import Function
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
