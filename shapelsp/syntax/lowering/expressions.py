"""Expressions, and the parameters and arguments that statements share with them."""

import ast
import unicodedata
from collections.abc import Sequence

import libcst as cst

from shapelsp.syntax.lowering import operators
from shapelsp.syntax.lowering.cursor import Cursor
from shapelsp.syntax.lowering.strings import Literals

_CONSTANTS = {"None": None, "True": True, "False": False}


class Expressions:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._literals = Literals(cursor, self.lower)

    def lower(self, node: cst.BaseExpression) -> ast.expr:
        cursor = self._cursor
        openings = [cursor.take("(") for _ in node.lpar]
        start = cursor.peek()
        result = self._bare(node)
        if openings and isinstance(node, cst.Tuple | cst.GeneratorExp):  # whose innermost parentheses are their own
            start = openings.pop()
            cursor.take(")")
        cursor.place(result, start)
        for _ in openings:
            cursor.take(")")
        return result

    def after(self, token: str, node: cst.BaseExpression) -> ast.expr:
        self._cursor.take(token)
        return self.lower(node)

    def optional(self, token: str, node: cst.BaseExpression | None) -> ast.expr | None:
        return None if node is None else self.after(token, node)

    def target(self, node: cst.BaseExpression, context: type[ast.expr_context] = ast.Store) -> ast.expr:
        start = self._cursor.peek()
        result = self.lower(node)
        pending = [result]
        for part in pending:
            if not isinstance(part, ast.Name | ast.Attribute | ast.Subscript | ast.Starred | ast.Tuple | ast.List):
                raise self._cursor.error("cannot assign to this expression", start)
            part.ctx = context()
            if isinstance(part, ast.Starred):
                pending.append(part.value)
            elif isinstance(part, ast.Tuple | ast.List):
                pending += part.elts
        return result

    def identifier(self, node: cst.BaseExpression) -> str:
        """A name, which may be dotted."""
        if isinstance(node, cst.Attribute):
            owner = self.identifier(node.value)
            self._cursor.take(".")
            return f"{owner}.{self.identifier(node.attr)}"
        if not isinstance(node, cst.Name):
            raise self._cursor.error("expected a name", self._cursor.peek())
        self._cursor.take(node.value)
        return node.value if node.value.isascii() else unicodedata.normalize("NFKC", node.value)

    def comma(self, node: cst.CSTNode) -> None:
        """Steps over the comma that libcst keeps on the item before it."""
        if isinstance(getattr(node, "comma", None), cst.Comma):
            self._cursor.take(",")

    def arguments(self, nodes: Sequence[cst.Arg]) -> tuple[list[ast.expr], list[ast.keyword]]:
        cursor = self._cursor
        positional: list[ast.expr] = []
        keywords: list[ast.keyword] = []
        for node in nodes:
            start = cursor.peek()
            if node.keyword:
                name = self.identifier(node.keyword)
                keywords.append(cursor.place(ast.keyword(name, self.after("=", node.value)), start))
            elif node.star == "**":
                keywords.append(cursor.place(ast.keyword(None, self.after("**", node.value)), start))
            else:
                positional.append(self._starred(node.value) if node.star else self.lower(node.value))
            self.comma(node)
        return positional, keywords

    def parameters(self, node: cst.Parameters) -> ast.arguments:
        only = [self._parameter(parameter) for parameter in node.posonly_params]
        if only:
            self._cursor.take("/")
            self._cursor.skip(",")
        ordinary = [self._parameter(parameter) for parameter in node.params]
        variadic = None
        if isinstance(node.star_arg, cst.Param):
            variadic = self._parameter(node.star_arg, "*")[0]
        elif isinstance(node.star_arg, cst.ParamStar):
            self._cursor.take("*", ",")
        keyword = [self._parameter(parameter) for parameter in node.kwonly_params]
        return ast.arguments(
            posonlyargs=[name for name, _ in only],
            args=[name for name, _ in ordinary],
            vararg=variadic,
            kwonlyargs=[name for name, _ in keyword],
            kw_defaults=[default for _, default in keyword],
            kwarg=self._parameter(node.star_kwarg, "**")[0] if node.star_kwarg else None,
            defaults=[default for _, default in only + ordinary if default],
        )

    def _parameter(self, node: cst.Param, star: str = "") -> tuple[ast.arg, ast.expr | None]:
        self._cursor.take(star)
        start = self._cursor.peek()
        name = self.identifier(node.name)
        annotation = self.optional(":", node.annotation.annotation if node.annotation else None)
        parameter = self._cursor.place(ast.arg(name, annotation), start)
        default = self.optional("=", node.default)
        self.comma(node)
        return parameter, default

    def _bare(self, node: cst.BaseExpression) -> ast.expr:
        """The node without its parentheses or its position."""
        cursor = self._cursor
        match node:
            case cst.Name():
                name = self.identifier(node)
                return ast.Constant(_CONSTANTS[name]) if node.value in _CONSTANTS else ast.Name(name, ast.Load())
            case cst.Attribute():
                owner = self.lower(node.value)
                cursor.take(".")
                return ast.Attribute(owner, self.identifier(node.attr), ast.Load())
            case cst.Call():
                return self._call(node)
            case cst.Subscript():
                return ast.Subscript(self.lower(node.value), self._index(node.slice), ast.Load())
            case cst.Integer() | cst.Float() | cst.Imaginary():
                return self._literals.number(node.value)
            case cst.SimpleString() | cst.FormattedString() | cst.ConcatenatedString():
                return self._literals.string(node)
            case cst.Ellipsis():
                cursor.take("...")
                return ast.Constant(...)
            case cst.BinaryOperation():
                token, binary = operators.BINARY[type(node.operator)]
                return ast.BinOp(self.lower(node.left), binary(), self.after(token, node.right))
            case cst.UnaryOperation():
                token, unary = operators.UNARY[type(node.operator)]
                return ast.UnaryOp(unary(), self.after(token, node.expression))
            case cst.BooleanOperation():
                return self._boolean(node)
            case cst.Comparison():
                return self._comparison(node)
            case cst.IfExp():
                body = self.lower(node.body)
                return ast.IfExp(self.after("if", node.test), body, self.after("else", node.orelse))
            case cst.NamedExpr():
                target = self.target(node.target)
                if not isinstance(target, ast.Name):
                    raise cursor.error("`:=` can only assign to a name", cursor.peek())
                return ast.NamedExpr(target, self.after(":=", node.value))
            case cst.Lambda():
                cursor.take("lambda")
                return ast.Lambda(self.parameters(node.params), self.after(":", node.body))
            case cst.Await():
                return ast.Await(self.after("await", node.expression))
            case cst.Yield():
                cursor.take("yield")
                if isinstance(node.value, cst.From):
                    return ast.YieldFrom(self.after("from", node.value.item))
                return ast.Yield(self.optional("", node.value))
            case cst.StarredElement():
                return self._starred(node.value)
            case cst.Tuple():
                return ast.Tuple(self._elements(node.elements), ast.Load())
            case cst.GeneratorExp():
                return ast.GeneratorExp(self.lower(node.elt), self._generators(node.for_in))
        opening, closing = ("[", "]") if isinstance(node, cst.BaseList) else ("{", "}")
        cursor.take(opening)
        display = self._display(node)
        cursor.take(closing)
        return display

    def _display(self, node: cst.BaseExpression) -> ast.expr:
        match node:
            case cst.List():
                return ast.List(self._elements(node.elements), ast.Load())
            case cst.Set():
                return ast.Set(self._elements(node.elements))
            case cst.Dict():
                result = ast.Dict([], [])
                for item in node.elements:
                    result.keys.append(self.lower(item.key) if isinstance(item, cst.DictElement) else None)
                    result.values.append(self.after(":" if result.keys[-1] else "**", item.value))
                    self.comma(item)
                return result
            case cst.ListComp():
                return ast.ListComp(self.lower(node.elt), self._generators(node.for_in))
            case cst.SetComp():
                return ast.SetComp(self.lower(node.elt), self._generators(node.for_in))
            case cst.DictComp():
                return ast.DictComp(self.lower(node.key), self.after(":", node.value), self._generators(node.for_in))
        raise self._cursor.error("shapelsp does not know this syntax yet", self._cursor.peek())

    def _call(self, node: cst.Call) -> ast.expr:
        function = self.lower(node.func)
        opening = self._cursor.take("(")
        positional, keywords = self.arguments(node.args)
        self._cursor.take(")")
        if len(node.args) == 1 and isinstance(sole := node.args[0].value, cst.GeneratorExp) and not sole.lpar:
            self._cursor.place(positional[0], opening)
        return ast.Call(function, positional, keywords)

    def _index(self, items: Sequence[cst.SubscriptElement]) -> ast.expr:
        cursor = self._cursor
        cursor.take("[")
        start = cursor.peek()
        parts = []
        for item in items:
            if isinstance(item.slice, cst.Slice):
                parts.append(self._slice(item.slice))
            elif isinstance(item.slice, cst.Index):
                parts.append(self._starred(item.slice.value) if item.slice.star else self.lower(item.slice.value))
            self.comma(item)
        is_tuple = isinstance(items[0].comma, cst.Comma) or isinstance(parts[0], ast.Starred)
        index = cursor.place(ast.Tuple(parts, ast.Load()), start) if is_tuple else parts[0]
        cursor.take("]")
        return index

    def _slice(self, node: cst.Slice) -> ast.expr:
        start = self._cursor.peek()
        lower = self.optional("", node.lower)
        self._cursor.take(":")
        upper = self.optional("", node.upper)
        self._cursor.skip(":")
        return self._cursor.place(ast.Slice(lower, upper, self.optional("", node.step)), start)

    def _boolean(self, node: cst.BooleanOperation) -> ast.expr:
        """libcst nests `a or b or c`, which `ast` has as one node."""
        kind = type(node.operator)
        token, operator = operators.BOOLEAN[kind]
        rest = [node.right]
        first = node.left
        while isinstance(first, cst.BooleanOperation) and type(first.operator) is kind and not first.lpar:
            rest.append(first.right)
            first = first.left
        return ast.BoolOp(operator(), [self.lower(first), *[self.after(token, value) for value in reversed(rest)]])

    def _comparison(self, node: cst.Comparison) -> ast.expr:
        result = ast.Compare(self.lower(node.left), [], [])
        for comparison in node.comparisons:
            words, operator = operators.COMPARISON[type(comparison.operator)]
            self._cursor.take(*words.split())
            result.ops.append(operator())
            result.comparators.append(self.lower(comparison.comparator))
        return result

    def _starred(self, value: cst.BaseExpression) -> ast.expr:
        start = self._cursor.take("*")
        return self._cursor.place(ast.Starred(self.lower(value), ast.Load()), start)

    def _elements(self, elements: Sequence[cst.BaseElement]) -> list[ast.expr]:
        values = []
        for element in elements:
            values.append(self.lower(element if isinstance(element, cst.StarredElement) else element.value))
            self.comma(element)
        return values

    def _generators(self, first: cst.CompFor) -> list[ast.comprehension]:
        generators = []
        clause: cst.CompFor | None = first
        while clause:
            self._cursor.take("async" if clause.asynchronous else "", "for")
            target = self.target(clause.target)
            iterable = self.after("in", clause.iter)
            tests = [self.after("if", condition.test) for condition in clause.ifs]
            generators.append(ast.comprehension(target, iterable, tests, int(bool(clause.asynchronous))))
            clause = clause.inner_for_in
        return generators
