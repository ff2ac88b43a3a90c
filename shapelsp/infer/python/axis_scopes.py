"""Axis names: what each stands for in one call, one function or one instance."""

from __future__ import annotations

import ast
import copy
import math
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from shapelsp.infer.state.joins import shared_shape
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Int, Place, Unknown
from shapelsp.infer.values.conditions import Condition
from shapelsp.infer.values.frames import Frame
from shapelsp.infer.values.hints import ArrayHint, Hint, shaped_parts
from shapelsp.shapes import sizes
from shapelsp.shapes.causes import Why
from shapelsp.shapes.grammar import Token
from shapelsp.shapes.matching import Matcher
from shapelsp.shapes.shape import Axis, Run, Shape, lost
from shapelsp.shapes.sizes import Kind, Size, Symbol
from shapelsp.syntax.parse import parse_expression

_BINARY: dict[type[ast.operator], Callable[[Size, Size], Size]] = {
    ast.FloorDiv: sizes.floordiv,
    ast.Mod: sizes.mod,
    ast.Pow: sizes.power,
}
_UNREAD = Why.ARITHMETIC("a formula in an annotation is not understood")
_UNSEEN = Why.INSIDE_RUN("what `*#name` stretches to is not known")


class Met(NamedTuple):
    """The axes that jaxtyping has bound a name to."""

    shape: Shape
    stretches: bool = False  # only by `*#name` so far


class AxisScope:
    def __init__(self, kind: Kind = Kind.FREE, prefix: str = "", owner: object = None) -> None:
        self.kind = kind  # of the names in `binding`; all others are free
        self.prefix = prefix
        self.owner = owner
        self.binding: set[str] = set()
        self.sizes: dict[str, Size] = {}
        self.runs: dict[str, Shape] = {}
        self.stretched: dict[str, Shape] = {}  # what the arrays seen for `*#name` broadcast to
        self.present: dict[str, Condition] = {}  # for a name that only some alternatives of the parameters bind
        self.structures: dict[str, str] = {}  # what the structure names of `PyTree` are bound to
        self.met: dict[str, Met | None] = {}  # by `axis_key`, for proofs; None where alternatives disagree
        self.frame: Frame | None = None  # holds the parameters that `{...}` reads

    def declare(self, hints: Iterable[Hint]) -> None:
        """Finds the names that these annotations bind. One that is only `#name`, or only in a formula, is not."""
        for hint in hints:
            for part in shaped_parts(hint):
                self.binding.update(
                    axis_key(t) for t in part.tokens or () if t.kind == "name" and (t.variadic or not t.broadcasts)
                )

    def extended(self, m: Machine) -> AxisScope:
        """For a return or a local, in which a name that no parameter binds on this path takes whatever it meets."""
        scope = AxisScope()
        scope.frame, scope.stretched = self.frame, dict(self.stretched)
        absent = {name for name, present in self.present.items() if m.decisions.decide(present) is not True}
        scope.sizes = {name: size for name, size in self.sizes.items() if name not in absent}
        scope.runs = {name: run for name, run in self.runs.items() if f"*{name}" not in absent}
        scope.met = {
            key: met for key, met in self.met.items() if m.decisions.decide(self.present.get(key, True)) is not False
        }
        return scope

    def note_parameters(self) -> None:
        """Once their values have been made from this scope."""
        self.met = {name: Met((size,)) for name, size in self.sizes.items()}
        self.met |= {f"*{name}": Met(shape) for name, shape in self.runs.items()}

    def leave_open(self, m: Machine, name: str) -> None:
        """Lets `*#name` stretch further, against an array that was not seen."""
        self.stretched[name] = Matcher(m.facts).broadcast(self.stretched.get(name, ()), lost(_UNSEEN))

    def join_stretched(self, m: Machine, condition: Condition, sides: list[dict[str, Shape]]) -> None:
        """Takes over what the alternatives of one value stretched each run to."""
        joined: dict[str, Shape] = {}
        for side in sides:
            for name, shape in side.items():
                other = joined.setdefault(name, shape)
                shared = shared_shape(m, condition, other, shape)
                joined[name] = (Run(cause=_UNSEEN), *_common_end(other, shape)) if shared is None else shared
        self.stretched = joined

    def shape(self, m: Machine, hint: ArrayHint) -> Shape:
        return tuple(axis for token in hint.tokens or () for axis in self.axes(m, token, hint))

    def axes(self, m: Machine, token: Token, hint: ArrayHint) -> tuple[Axis, ...]:
        if token.kind == "anonymous" or token.per_leaf:
            return (Run(),) if token.variadic else (Symbol(minimum=0),)
        if token.variadic:
            if token.text not in self.runs:
                if token.text in self.stretched:
                    return self.stretched[token.text]
                run = Run(self.prefix + token.text, self._kind(axis_key(token)), origin=hint.place)
                run.broadcasts = token.broadcasts
                self.runs[token.text] = (run,)
            return self.runs[token.text]
        if token.kind == "fixed":
            return (int(token.text),)
        if token.kind == "name":
            return (self._size(token.text, hint.place),)
        node = _formula(token.text)
        return (Symbol(cause=_UNREAD) if node is None else self._evaluate(m, node, hint.place),)

    def fraction(self, m: Machine, token: Token, hint: ArrayHint) -> tuple[Size, Size]:
        """A formula before it is rounded down. jaxtyping does not round, so no axis fits one that is not whole."""
        node = _formula(token.text)
        return (Symbol(cause=_UNREAD), 1) if node is None else self._fraction(m, node, hint.place)

    def _kind(self, key: str) -> Kind:
        return self.kind if key in self.binding else Kind.FREE

    def _size(self, name: str, origin: Place | None) -> Size:
        if name not in self.sizes:
            kind = self._kind(name)
            # An axis name and an int parameter are often two words for one size.
            owner = (self.owner, "axes") if kind is Kind.GIVEN else None
            self.sizes[name] = Symbol(self.prefix + name, kind, origin=origin, owner=owner, minimum=0)
        return self.sizes[name]

    def _evaluate(self, m: Machine, node: ast.expr, origin: Place | None) -> Size:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return self._size(name, origin)
            case ast.UnaryOp() | ast.BinOp(op=ast.Pow() | ast.Mod()) | ast.Call(ast.Name("min" | "max")) if any(
                isinstance(each, ast.Div) for each in ast.walk(node)
            ):
                pass  # its operand would be rounded too early
            case ast.UnaryOp(ast.USub(), operand):
                return -self._evaluate(m, operand, origin)
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div()):
                return sizes.floordiv(*self._fraction(m, node, origin))  # jaxtyping accepts it where it is whole
            case ast.BinOp(left, operator, right) if type(operator) in _BINARY:
                combine = _BINARY[type(operator)]
                return combine(self._evaluate(m, left, origin), self._evaluate(m, right, origin))
            case ast.Call(ast.Name("min" | "max" as name), [left, right]):
                pick = sizes.minimum if name == "min" else sizes.maximum
                return pick(self._evaluate(m, left, origin), self._evaluate(m, right, origin))
            case ast.Call(ast.Name("int"), [inner]):
                return self._evaluate(m, inner, origin)
            case ast.Set([inner]) if self.frame is not None and origin is not None:
                return self._interpolate(m, self.frame, inner, origin)
        return Symbol(cause=_UNREAD, origin=origin)

    def _fraction(self, m: Machine, node: ast.expr, origin: Place | None) -> tuple[Size, Size]:
        """`/` is true division, so nothing is rounded on the way."""
        match node:
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator, right):
                (a, b), (c, d) = self._fraction(m, left, origin), self._fraction(m, right, origin)
                if isinstance(operator, ast.Mult | ast.Div):
                    return (a * c, b * d) if isinstance(operator, ast.Mult) else (a * d, b * c)
                return (a * d + c * b if isinstance(operator, ast.Add) else a * d - c * b), b * d
            case ast.Constant(float(number)) if math.isfinite(number):
                return Fraction(str(number)).as_integer_ratio()
        return self._evaluate(m, node, origin), 1

    def _interpolate(self, m: Machine, frame: Frame, node: ast.expr, origin: Place) -> Size:
        from shapelsp.infer.python import expressions

        node = copy.deepcopy(node)
        for part in ast.walk(node):
            ast.copy_location(part, origin.node)
        with m.ledger.silence(), m.running(Frame(frame.namespace, parent=frame)):
            value = m.narrow(expressions.evaluate(m, node))
        return value.size if isinstance(value, Int | Unknown) else Symbol(cause=_UNREAD, origin=origin)


def axis_key(token: Token) -> str:
    """`b` and `*b` are unrelated."""
    return "*" * token.variadic + "?" * token.per_leaf + token.text


def structure_key(name: str) -> str:
    return f"structure {name}"


def formula_names(token: Token) -> set[str]:
    """The axes that a formula reads."""
    return set(re.findall(r"\b[A-Za-z_]\w*\b(?!\()", re.sub(r"\{[^{}]*\}", "1", token.text)))


def names_in(hint: Hint) -> set[str]:
    return {axis_key(token) for part in shaped_parts(hint) for token in part.tokens or () if token.kind == "name"}


def stretching_names(hint: Hint) -> set[str]:
    tokens = (token for part in shaped_parts(hint) for token in part.tokens or ())
    return {token.text for token in tokens if token.kind == "name" and token.variadic and token.broadcasts}


def _common_end(left: Shape, right: Shape) -> Shape:
    same = list(takewhile(lambda pair: pair[0] == pair[1], zip(reversed(left), reversed(right))))
    return left[len(left) - len(same) :]


@lru_cache(maxsize=1024)
def _formula(text: str) -> ast.expr | None:
    """`{x}` parses as a set, which marks it. A format that pastes digits or names together is not arithmetic."""
    return None if len(text) > 200 or re.search(r"[\w}]\{|\}\w", text) else parse_expression(text)
