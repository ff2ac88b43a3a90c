"""Literals: numbers, strings, f-strings and t-strings."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from shapelsp.syntax.lowering.cursor import Cursor
from shapelsp.syntax.scanner import tokens

_TEMPLATE_OPENING = re.compile(r"(?i)(?:t|rt|tr)(?:\"{3}|'{3}|\"|')")
_NAMED_CHARACTER = re.compile(r"\\\\|\\N\{([\w -]*)\}")
_ESCAPE_OR_QUOTE = re.compile(r'(\\[^{}])|(["\\\n])')


def masked(text: str) -> str:
    """The text, at the same length, without what libcst trips on: adjacent t-strings, and `\\N{...}` in f-strings.

    Values are read from the real text.
    """
    pieces = []
    done = 0
    for kind, start, end in tokens(text):
        if kind == "string":
            piece = text[start:end]
            if _TEMPLATE_OPENING.fullmatch(piece):
                piece = piece.lower().replace("t", "f")
            elif "\\N{" in piece:
                piece = _NAMED_CHARACTER.sub(lambda match: "_" * len(match[0]) if match[1] else match[0], piece)
            pieces += [text[done:start], piece]
            done = end
    return "".join([*pieces, text[done:]])


class Literals:
    def __init__(self, cursor: Cursor, expression: Callable[[cst.BaseExpression], ast.expr]) -> None:
        self._cursor = cursor
        self._expression = expression

    def number(self, token: str) -> ast.expr:
        return ast.Constant(self._evaluate(token, self._cursor.take(token)))

    def string(self, node: cst.BaseExpression) -> ast.expr:
        """Adjacent literals become one node."""
        pieces = []
        while isinstance(node, cst.ConcatenatedString):
            pieces.append(node.left)
            node = node.right
        values: list[ast.expr] = []
        formatted = False
        for piece in (*pieces, node):
            start = self._cursor.offset = self._cursor.peek()
            if isinstance(piece, cst.FormattedString):
                formatted = True
                raw = "r" in self._cursor.take_raw(len(piece.start)).lower()
                values += self._parts(piece.parts, raw, in_spec=False)
                self._cursor.take_raw(len(piece.end))
            elif isinstance(piece, cst.SimpleString):
                token = self._cursor.take_raw(len(piece.value))
                constant = ast.Constant(self._evaluate(token, start), "u" if token[0] == "u" else None)
                values.append(self._cursor.place(constant, start))
            else:
                raise self._cursor.error("invalid syntax", start)
        return _joined(values) if formatted else _merged(values)[0]

    def _parts(self, parts: Sequence[cst.BaseFormattedStringContent], raw: bool, in_spec: bool) -> list[ast.expr]:
        values: list[ast.expr] = []
        for part in parts:
            start = self._cursor.offset
            if isinstance(part, cst.FormattedStringExpression):
                values += self._field(part, raw)
            elif isinstance(part, cst.FormattedStringText):
                text = self._cursor.take_raw(len(part.value))
                values.append(self._cursor.place(ast.Constant(self._unescape(text, raw, in_spec, start)), start))
        return values

    def _field(self, node: cst.FormattedStringExpression, raw: bool) -> list[ast.expr]:
        cursor = self._cursor
        start = cursor.take("{")
        value = self._expression(node.expression)
        echo: list[ast.expr] = []
        conversion = -1
        if node.equal:
            cursor.take("=")
            written = _without_comments(cursor.text[start + 1 : cursor.peek()])
            echo.append(cursor.place(ast.Constant(written), start + 1, cursor.peek()))
            conversion = ord("r") if node.format_spec is None else -1
        if node.conversion:
            cursor.take("!", node.conversion)
            conversion = ord(node.conversion)
        spec = None
        if node.format_spec is not None:
            colon = cursor.take(":")
            spec = cursor.place(_joined(self._parts(node.format_spec, raw, in_spec=True)), colon)
        cursor.take("}")
        return [*echo, cursor.place(ast.FormattedValue(value, conversion, spec), start)]

    def _unescape(self, text: str, raw: bool, in_spec: bool, start: int) -> Any:
        if not in_spec:
            named = "" if raw else r"\\\\|\\N\{[^}]*\}|"
            text = re.sub(named + r"([{}])\1", lambda match: match[1] or match[0], text)
        if raw or "\\" not in text:
            return text
        quoted = _ESCAPE_OR_QUOTE.sub(lambda match: match[1] or "\\" + match[2].replace("\n", "n"), text)
        return self._evaluate(f'"{quoted}"', start)

    def _evaluate(self, literal: str, start: int) -> Any:
        try:
            return ast.literal_eval(literal)
        except SyntaxError as error:
            raise self._cursor.error(error.msg, start) from None


def _without_comments(code: str) -> str:
    for kind, start, end in reversed(list(tokens(code))):
        if kind == "comment":
            code = code[:start] + code[end:]
    return code


def _joined(values: list[ast.expr]) -> ast.JoinedStr:
    return ast.JoinedStr([node for node in _merged(values) if not isinstance(node, ast.Constant) or node.value])


def _merged(values: list[ast.expr]) -> list[ast.expr]:
    merged: list[Any] = []
    for node in values:
        if merged and isinstance(node, ast.Constant) and isinstance(last := merged[-1], ast.Constant):
            merged[-1].value += node.value
            last.end_lineno, last.end_col_offset = node.end_lineno, node.end_col_offset
        else:
            merged.append(node)
    return merged
