"""Statements."""

import ast
from collections.abc import Sequence
from typing import Any

import libcst as cst

from shapelsp.syntax.lowering import operators
from shapelsp.syntax.lowering.cursor import Cursor
from shapelsp.syntax.lowering.expressions import Expressions
from shapelsp.syntax.lowering.patterns import MatchPatterns
from shapelsp.syntax.versions import alias_assignment

_BARE_KEYWORDS: dict[type[cst.CSTNode], tuple[str, type[ast.stmt]]] = {
    cst.Pass: ("pass", ast.Pass),
    cst.Break: ("break", ast.Break),
    cst.Continue: ("continue", ast.Continue),
}


class Statements:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._expressions = Expressions(cursor)
        self._patterns = MatchPatterns(cursor, self._expressions)

    def lower(self, nodes: Sequence[cst.CSTNode]) -> list[ast.stmt]:
        cursor = self._cursor
        statements = []
        for node in nodes:
            if isinstance(node, cst.SimpleStatementLine):
                statements += self.lower(node.body)
            elif isinstance(node, cst.BaseSmallStatement):
                start = cursor.peek()
                statements.append(cursor.place(self._simple(node), start))
                cursor.skip(";")
            elif isinstance(node, cst.FunctionDef | cst.ClassDef):
                statements.append(self._definition(node))
            else:
                start = cursor.peek()
                statements.append(cursor.place(self._compound(node), start))
        return statements

    def _simple(self, node: cst.BaseSmallStatement) -> ast.stmt:
        cursor, expressions = self._cursor, self._expressions
        match node:
            case cst.Expr():
                return ast.Expr(expressions.lower(node.value))
            case cst.Assign():
                targets = []
                for target in node.targets:
                    targets.append(expressions.target(target.target))
                    cursor.take("=")
                return ast.Assign(targets, expressions.lower(node.value))
            case cst.AnnAssign():
                single = self._single_target(node.target)
                annotation = expressions.after(":", node.annotation.annotation)
                simple = isinstance(single, ast.Name) and not node.target.lpar
                return ast.AnnAssign(single, annotation, expressions.optional("=", node.value), int(simple))
            case cst.AugAssign():
                token, operator = operators.AUGMENTED[type(node.operator)]
                return ast.AugAssign(self._single_target(node.target), operator(), expressions.after(token, node.value))
            case cst.Return():
                cursor.take("return")
                return ast.Return(expressions.optional("", node.value))
            case cst.Raise():
                cursor.take("raise")
                error = expressions.optional("", node.exc)
                return ast.Raise(error, expressions.optional("from", node.cause.item if node.cause else None))
            case cst.Assert():
                return ast.Assert(expressions.after("assert", node.test), expressions.optional(",", node.msg))
            case cst.Del():
                cursor.take("del")
                deleted = expressions.target(node.target, ast.Del)
                return ast.Delete(
                    deleted.elts if isinstance(deleted, ast.Tuple) and not node.target.lpar else [deleted]
                )
            case cst.Global() | cst.Nonlocal():
                cursor.take("global" if isinstance(node, cst.Global) else "nonlocal")
                names = []
                for item in node.names:
                    names.append(expressions.identifier(item.name))
                    expressions.comma(item)
                return ast.Global(names) if isinstance(node, cst.Global) else ast.Nonlocal(names)
            case cst.TypeAlias():
                start = cursor.take("type")
                keyword = cursor.place(ast.Pass(), start)
                name = self._single_target(node.name)
                self._type_parameters(node.type_parameters)
                return alias_assignment(keyword, name, expressions.after("=", node.value))
        if type(node) in _BARE_KEYWORDS:
            token, kind = _BARE_KEYWORDS[type(node)]
            cursor.take(token)
            return kind()
        return self._import(node)

    def _single_target(self, node: cst.BaseExpression) -> ast.Name | ast.Attribute | ast.Subscript:
        start = self._cursor.peek()
        target = self._expressions.target(node)
        if not isinstance(target, ast.Name | ast.Attribute | ast.Subscript):
            raise self._cursor.error("only a single target can be assigned here", start)
        return target

    def _import(self, node: Any) -> ast.stmt:
        """Goes by the tokens, since only recent versions of libcst have classes for `lazy` imports."""
        cursor = self._cursor
        cursor.skip("lazy")
        if cursor.skip("import"):
            return ast.Import(self._aliases(node.names))
        cursor.take("from", *"." * len(getattr(node, "relative", ())))
        module = self._expressions.identifier(node.module) if node.module else None
        cursor.take("import", "(" if node.lpar else "")
        if isinstance(node.names, cst.ImportStar):
            names = [cursor.place(ast.alias("*"), cursor.take("*"))]
        else:
            names = self._aliases(node.names)
        cursor.take(")" if node.lpar else "")
        return ast.ImportFrom(module, names, len(node.relative))

    def _aliases(self, nodes: Sequence[cst.ImportAlias]) -> list[ast.alias]:
        aliases = []
        for node in nodes:
            start = self._cursor.peek()
            name = self._expressions.identifier(node.name)
            aliases.append(self._cursor.place(ast.alias(name, self._as_name(node.asname)), start))
            self._cursor.skip(",")
        return aliases

    def _as_name(self, node: cst.AsName | None) -> str | None:
        if node is None:
            return None
        self._cursor.take("as")
        return self._expressions.identifier(node.name)

    def _compound(self, node: cst.CSTNode) -> ast.stmt:
        cursor, expressions = self._cursor, self._expressions
        match node:
            case cst.If():
                test = expressions.after("" if cursor.skip("elif") else "if", node.test)
                body = self._block(node.body)
                orelse = self.lower([node.orelse]) if isinstance(node.orelse, cst.If) else self._else(node.orelse)
                return ast.If(test, body, orelse)
            case cst.While():
                return ast.While(expressions.after("while", node.test), self._block(node.body), self._else(node.orelse))
            case cst.For():
                cursor.take("async" if node.asynchronous else "", "for")
                target = expressions.target(node.target)
                loop = ast.AsyncFor if node.asynchronous else ast.For
                return loop(target, expressions.after("in", node.iter), self._block(node.body), self._else(node.orelse))
            case cst.With():
                return self._with(node)
            case cst.Try() | cst.TryStar():
                cursor.take("try")
                body = self._block(node.body)
                handlers = [self._handler(handler) for handler in node.handlers]
                orelse = self._else(node.orelse)
                final = self._block(node.finalbody.body, "finally") if node.finalbody else []
                return (ast.Try if isinstance(node, cst.Try) else ast.TryStar)(body, handlers, orelse, final)
            case cst.Match():
                subject = expressions.after("match", node.subject)
                cursor.take(":")
                return ast.Match(subject, [self._case(case) for case in node.cases])
        raise cursor.error("shapelsp does not know this statement yet", cursor.peek())

    def _block(self, node: cst.BaseSuite, keyword: str = "") -> list[ast.stmt]:
        self._cursor.take(keyword, ":")
        return self.lower(node.body)

    def _else(self, node: cst.Else | None) -> list[ast.stmt]:
        return self._block(node.body, "else") if node else []

    def _with(self, node: cst.With) -> ast.stmt:
        cursor = self._cursor
        parenthesised = isinstance(node.lpar, cst.LeftParen)
        cursor.take("async" if node.asynchronous else "", "with", "(" if parenthesised else "")
        items = []
        for item in node.items:
            manager = self._expressions.lower(item.item)
            cursor.take("as" if item.asname else "")
            items.append(ast.withitem(manager, self._expressions.target(item.asname.name) if item.asname else None))
            cursor.skip(",")
        cursor.take(")" if parenthesised else "")
        return (ast.AsyncWith if node.asynchronous else ast.With)(items, self._block(node.body))

    def _handler(self, node: cst.ExceptHandler | cst.ExceptStarHandler) -> ast.ExceptHandler:
        start = self._cursor.take("except", "*" if isinstance(node, cst.ExceptStarHandler) else "")
        kind = self._expressions.optional("", node.type)
        return self._cursor.place(ast.ExceptHandler(kind, self._as_name(node.name), self._block(node.body)), start)

    def _case(self, node: cst.MatchCase) -> ast.match_case:
        self._cursor.take("case")
        pattern = self._patterns.lower(node.pattern)
        return ast.match_case(pattern, self._expressions.optional("if", node.guard), self._block(node.body))

    def _definition(self, node: cst.FunctionDef | cst.ClassDef) -> ast.stmt:
        cursor, expressions = self._cursor, self._expressions
        fields: dict[str, Any] = {
            "decorator_list": [expressions.after("@", line.decorator) for line in node.decorators]
        }
        if "type_params" in ast.ClassDef._fields:
            fields["type_params"] = []
        kind: type[ast.stmt]
        if isinstance(node, cst.ClassDef):
            kind, start = ast.ClassDef, cursor.take("class")
        else:
            kind = ast.AsyncFunctionDef if node.asynchronous else ast.FunctionDef
            start = cursor.take("async" if node.asynchronous else "", "def")
        fields["name"] = expressions.identifier(node.name)
        self._type_parameters(node.type_parameters)
        if isinstance(node, cst.ClassDef):
            parenthesised = cursor.skip("(")
            fields["bases"], fields["keywords"] = expressions.arguments([*node.bases, *node.keywords])
            cursor.take(")" if parenthesised else "")
        else:
            cursor.take("(")
            fields["args"] = expressions.parameters(node.params)
            cursor.take(")")
            fields["returns"] = expressions.optional("->", node.returns.annotation if node.returns else None)
        fields["body"] = self._block(node.body)
        return cursor.place(kind(**fields), start)

    def _type_parameters(self, node: cst.TypeParameters | None) -> None:
        """Steps over them: older `ast` has no place for them."""
        if node is None:
            return
        cursor, expressions = self._cursor, self._expressions
        cursor.take("[")
        for parameter in node.params:
            if not cursor.skip("**"):
                cursor.skip("*")
            expressions.identifier(parameter.param.name)
            if isinstance(parameter.param, cst.TypeVar):
                expressions.optional(":", parameter.param.bound)
            if parameter.default:
                cursor.take("=")
                expressions.after(parameter.star, parameter.default)
            cursor.skip(",")
        cursor.take("]")
