"""What inference takes for granted about sizes. Each is entered in the ledger, in words, unless the facts show it."""

from __future__ import annotations

import ast
from collections.abc import Callable

from shapelsp.infer.state.ledger import Proviso
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Place
from shapelsp.infer.values.conditions import is_zero
from shapelsp.infer.values.declarations import Stretchable
from shapelsp.shapes import certainty
from shapelsp.shapes.bounds import relax
from shapelsp.shapes.matching import Matcher
from shapelsp.shapes.shape import Axis, symbols_in
from shapelsp.shapes.sizes import Kind, Size, Symbol, symbols_of
from shapelsp.syntax.entries import FunctionNode, flattened
from shapelsp.syntax.source import Located

_SOURCES = {ast.arg: "a parameter", ast.AnnAssign: "a field", ast.Constant: "an axis", ast.JoinedStr: "an axis"}


def assume(m: Machine, text: str, *sizes: Size, of_result: bool = False, natural: Size | None = None) -> None:
    """With `sizes`, it matters only to a check that involves one of their symbols."""
    symbols = frozenset(
        symbol for size in sizes for form in (size, m.facts.resolve(size)) for symbol in symbols_of(form)
    )
    about = symbols if sizes and all(map(symbols_of, sizes)) else None
    # An isolated run's result is kept.
    m.ledger.assume(Proviso(text, about, of_result=of_result and not m.isolated, natural=natural))


def assume_equal(m: Machine, left: Size, right: Size) -> None:
    """For two sizes that are not known to be equal. They may have been tied since."""
    if m.ledger.is_proving:
        assume(m, equality(m, left, right), left, right)


def assume_at_most(m: Machine, small: Size, large: Size, result: Size, otherwise: Callable[[], str]) -> None:
    """`result` is the size that was worked out from it. `otherwise` words it where a size has no name."""
    if m.ledger.is_proving and not certainty.is_natural(large - small, m.facts):
        named = m.facts.named(small), m.facts.named(large)
        text = "{1} >= {0}" if isinstance(named[0], int) else "{0} <= {1}"
        assume(m, otherwise() if _is_nameless(*named) else text.format(*named), result, large - small)


def assume_count(m: Machine, count: Size) -> Size:
    """For a number of items that Python or a library raises to 0. A formula is taken to need no raising."""
    if isinstance(count, int):
        return max(count, 0)
    is_steady = all(symbol.kind is not Kind.VARYING for symbol in count.symbols)  # no check of any other is derived
    if m.ledger.is_proving and is_steady and not certainty.is_natural(count, m.facts):
        named = m.facts.named(count)
        assume(m, "a count is not negative" if _is_nameless(named) else f"{named} >= 0", count, natural=count)
    return count


def assume_not_one(m: Machine, size: Size, *, keeps_rank: bool) -> None:
    if m.ledger.is_proving and not certainty.is_natural(size - 2, m.facts):
        if m.decisions.decide(is_zero(size - 1)) is not False:
            assume(m, f"{m.facts.named(size)} > 1", *[size] * keeps_rank, of_result=True)


def assume_matched(m: Machine, matcher: Matcher) -> None:
    for left, right in matcher.unenforced:
        assume_equal(m, left, right)
    if matcher.aligned:
        assume(m, "two `...` have one length", of_result=True)
    for size in matcher.kept:
        assume_not_one(m, size, keeps_rank=True)
    if m.recorder:
        m.state(Stretchable).update(size for size in matcher.kept if not isinstance(size, int))


def rest_on(m: Machine, sizes: list[Size]) -> None:
    """After a check of these sizes that was derived."""
    while m.facts.overreach:
        assume_equal(m, *m.facts.overreach.pop())
    checked = {symbol for size in sizes for form in (size, m.facts.resolve(size)) for symbol in symbols_of(form)}

    def matters(proviso: Proviso) -> bool:
        if proviso.about is not None and not any(
            each in checked or not checked.isdisjoint(symbols_of(m.facts.resolve(each))) for each in proviso.about
        ):
            return False
        return proviso.natural is None or not certainty.is_natural(proviso.natural, m.facts)

    m.ledger.rest_on(matters)


def equality(m: Machine, left: Size, right: Size) -> str:
    left, right = m.facts.settle(left), m.facts.settle(right)
    if _is_nameless(left, right):
        return f"a size that is not known equals `{right if _is_nameless(left) else left}`"
    gaps = (left - right, m.facts.resolve(left - right))
    rounding = next(
        filter(None, (certainty.rounding_condition(gap) for gap in gaps if relax(gap).constant is not None)), None
    )
    return rounding or " = ".join(told_apart(left, right) or map(str, (left, right)))


def _is_nameless(*sizes: Size) -> bool:
    return any(symbol.name == "_" for size in sizes for symbol in symbols_of(size))


def told_apart(left: Axis, right: Axis) -> tuple[str, str] | None:
    """Each side with what its sizes are, if two different ones have one name."""
    first, second = (symbols_in((side,)) for side in (left, right))
    pairs = [(a, b) for a in first for b in second if a.name == b.name != "_" and a not in second and b not in first]
    if not pairs:
        return None
    one, other = map(_source_of, pairs[0])
    subject = "" if isinstance(left, Symbol) and isinstance(right, Symbol) else f"`{pairs[0][0]}` is "
    return f"`{left}` ({subject}{one})", f"`{right}` ({subject}{'another such' if other == one else other})"


def _source_of(symbol: Symbol) -> str:
    """In words that stay true when lines move, since they are cached."""
    if not isinstance(symbol.origin, Place):
        return "a size"
    source, node = symbol.origin
    holders, body = [], source.tree.body
    while holder := next((each for each in flattened(body) if _defines_around(each, node)), None):
        assert isinstance(holder, FunctionNode | ast.ClassDef)
        holders.append(holder.name)
        body = holder.body
    kind = _SOURCES.get(type(node), "a size")
    return f"{kind} of `{'.'.join(holders)}`" if holders else kind


def _defines_around(statement: ast.stmt, node: Located) -> bool:
    is_definition = isinstance(statement, FunctionNode | ast.ClassDef)
    return is_definition and statement.lineno <= node.lineno <= (statement.end_lineno or 0)
