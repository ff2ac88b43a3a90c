"""The patterns of a `match` statement."""

import ast
from collections.abc import Sequence

import libcst as cst

from shapelsp.syntax.lowering.cursor import Cursor
from shapelsp.syntax.lowering.expressions import Expressions


class MatchPatterns:
    def __init__(self, cursor: Cursor, expressions: Expressions) -> None:
        self._cursor = cursor
        self._expressions = expressions

    def lower(self, node: cst.MatchPattern) -> ast.pattern:
        if isinstance(node, cst.MatchValue | cst.MatchSingleton):  # their parentheses belong to the value
            value = self._expressions.lower(node.value)
            if isinstance(value, ast.Constant) and (value.value is None or isinstance(value.value, bool)):
                return ast.copy_location(ast.MatchSingleton(value.value), value)
            return ast.copy_location(ast.MatchValue(value), value)
        cursor = self._cursor
        openings = [cursor.take("(") for _ in node.lpar]
        start = cursor.peek()
        result = self._bare(node)
        if isinstance(node, cst.MatchTuple):
            start = openings.pop()
            cursor.take(")")
        cursor.place(result, start)
        for _ in openings:
            cursor.take(")")
        return result

    def _bare(self, node: cst.MatchPattern) -> ast.pattern:
        cursor = self._cursor
        match node:
            case cst.MatchAs():
                pattern = self.lower(node.pattern) if node.pattern else None
                cursor.take("as" if pattern else "")
                return ast.MatchAs(pattern, self._capture(node.name))
            case cst.MatchOr():
                alternatives = []
                for element in node.patterns:
                    cursor.skip("|")
                    alternatives.append(self.lower(element.pattern))
                return ast.MatchOr(alternatives)
            case cst.MatchTuple():
                return ast.MatchSequence(self._sequence(node.patterns))
            case cst.MatchList():
                cursor.take("[" if node.lbracket else "")
                patterns = self._sequence(node.patterns)
                cursor.take("]" if node.lbracket else "")
                return ast.MatchSequence(patterns)
            case cst.MatchMapping():
                return self._mapping(node)
            case cst.MatchClass():
                return self._class(node)
        raise cursor.error("shapelsp does not know this pattern yet", cursor.peek())

    def _capture(self, name: cst.Name | None) -> str | None:
        if name is None or name.value == "_":
            self._cursor.take("_")
            return None
        return self._expressions.identifier(name)

    def _sequence(self, elements: Sequence[cst.MatchSequenceElement | cst.MatchStar]) -> list[ast.pattern]:
        patterns: list[ast.pattern] = []
        for element in elements:
            if isinstance(element, cst.MatchStar):
                start = self._cursor.take("*")
                patterns.append(self._cursor.place(ast.MatchStar(self._capture(element.name)), start))
            else:
                patterns.append(self.lower(element.value))
            self._cursor.skip(",")
        return patterns

    def _mapping(self, node: cst.MatchMapping) -> ast.pattern:
        cursor = self._cursor
        result = ast.MatchMapping([], [], None)
        cursor.take("{")
        for element in node.elements:
            result.keys.append(self._expressions.lower(element.key))
            cursor.take(":")
            result.patterns.append(self.lower(element.pattern))
            cursor.skip(",")
        if node.rest:
            cursor.take("**")
            result.rest = self._expressions.identifier(node.rest)
            cursor.skip(",")
        cursor.take("}")
        return result

    def _class(self, node: cst.MatchClass) -> ast.pattern:
        cursor = self._cursor
        kind = self._expressions.lower(node.cls)
        cursor.take("(")
        result = ast.MatchClass(kind, self._sequence(node.patterns), [], [])
        for keyword in node.kwds:
            result.kwd_attrs.append(self._expressions.identifier(keyword.key))
            cursor.take("=")
            result.kwd_patterns.append(self.lower(keyword.pattern))
            cursor.skip(",")
        cursor.take(")")
        return result
