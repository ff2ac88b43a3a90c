"""Words for values and faults."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import TYPE_CHECKING

from shapelsp.infer.operations import provenance
from shapelsp.infer.operations.registry import OWN_ARRAYS
from shapelsp.infer.outcome import Fault, FaultKind
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.state.provisos import told_apart
from shapelsp.infer.values import Array, Either, Int, List, Many, Place, Tuple, Value, is_none, leaves
from shapelsp.infer.values.placement import placement_of
from shapelsp.shapes.compare import cancel
from shapelsp.shapes.matching import Conflict, Matcher
from shapelsp.shapes.shape import Run, symbols_in
from shapelsp.shapes.sizes import Chosen, Kind, Opaque, Size, Unpacked, symbols_of, terms_of
from shapelsp.syntax.source import Located
from shapelsp.syntax.spans import Label

if TYPE_CHECKING:
    from shapelsp.infer.operations.context import Call, Rejected

_LAYERS = ("torch.nn.", "equinox.nn.", "flax.")
_OPERATORS = {
    "matmul": "this product",
    "imatmul": "this product",
    "getitem": "this indexing",
    "setitem": "this assignment",
}


def describe(m: Machine, value: Value, depth: int = 0) -> str | None:
    """`Float[batch d]`, or a tuple or union of such. None if the value holds no array."""
    value = m.narrow(value)
    if isinstance(value, Array):
        own = OWN_ARRAYS.get(value.library)
        return f"{(own and own.title) or value.dtype}[{Matcher(m.facts).spell(value.shape)}]"
    if isinstance(value, Either):
        options = [describe(m, leaf, depth) or ("None" if is_none(leaf) else "?") for leaf in leaves(value)]
        return " | ".join(dict.fromkeys(options)) if set(options) - {"None", "?"} else None
    if isinstance(value, Tuple | List) and depth < 2 and len(value.items) <= 8:
        parts = [describe(m, item.element if isinstance(item, Many) else item, depth + 1) for item in value.items]
        if any(parts):
            texts = [
                (part or ("int" if isinstance(item, Int) else "?")) + (", ..." if isinstance(item, Many) else "")
                for part, item in zip(parts, value.items)
            ]
            return f"({', '.join(texts)})" if isinstance(value, Tuple) else f"[{', '.join(texts)}]"
    return None


def conflict_fault(call: Call, conflict: Conflict, mark: int) -> Fault:
    """Takes back what the operation assumed once its message, which may rest on that, is worded."""
    m = call._machine
    subject = call.subject or _subject(call)
    message = conflict_message(call.matcher, conflict, subject)
    related = origins(m, conflict)
    by_luck = not conflict.ranks and call.matcher.can_hold(conflict)
    is_named = _is_named(call, conflict)
    sizes = () if conflict.ranks else m.facts.resolve_shape(conflict.left + conflict.right)
    m.trail.rewind(mark)
    fault = Fault(
        span=call.place.span,
        rule=FaultKind.SHAPE,
        certain=conflict.certain,
        message=message,
        by_luck=by_luck,
        is_named=is_named,
        labels=operand_labels(m, call.node),
        related=related,
        help=call.help,
    )
    return provenance.explained(m, fault, sizes)


def conflict_message(matcher: Matcher, conflict: Conflict, subject: str) -> str:
    left, right = matcher.spell(conflict.left), matcher.spell(conflict.right)
    if conflict.ranks:
        return f"{subject} needs `[{left}]` and `[{right}]` to have the same number of axes"
    if conflict.certain or not matcher.can_hold(conflict):
        return f"{subject} needs `{left}` = `{right}`, which cannot hold"
    return f"{subject} works only if {_condition(matcher, conflict)}"


def conflict_detail(matcher: Matcher, conflict: Conflict, written: str) -> str:
    """The end of a sentence that has named an array's shape and the dim string that it was held against."""
    if conflict.ranks:
        meant = matcher.spell(conflict.right)
        return f": here that means `[{meant}]`" if len(meant.split()) != len(written.split()) else ""
    if conflict.certain or not matcher.can_hold(conflict):
        return f": `{matcher.spell(conflict.left)}` is not `{matcher.spell(conflict.right)}`"
    return f": they agree only if {_condition(matcher, conflict)}"


def rejection_fault(call: Call, rejection: Rejected) -> Fault:
    return Fault(
        span=rejection.span or call.place.span,
        rule=rejection.kind,
        certain=rejection.certain,
        message=rejection.message,
        labels=operand_labels(call._machine, call.node),
        help=call.help,
    )


def operand_labels(m: Machine, node: Located) -> tuple[Label, ...]:
    labels = []
    for operand in _operand_nodes(node):
        value = m.frame.values.get(operand)
        if value is not None and (text := describe(m, value)):
            labels.append(Label(m.source.span(operand), text))
    return tuple(labels)


def origins(m: Machine, conflict: Conflict) -> tuple[Label, ...]:
    """Where the axes in a conflict come from, and which ties brought them together."""
    if conflict.ranks:
        return ()
    labels: dict[Label, None] = {}
    for symbol in symbols_in(m.facts.settle_shape(conflict.left + conflict.right)):
        resolved = m.facts.resolve(symbol)
        for alias in dict.fromkeys([symbol, *([] if isinstance(resolved, int) else m.facts.aliases(resolved))]):
            if isinstance(alias.origin, Place) and alias.kind in (Kind.DECLARED, Kind.GIVEN):
                text = f"`{alias}` is {'declared' if alias.kind is Kind.DECLARED else 'given'} here"
                if (tied := str(m.facts.resolve(alias))) != alias.name:
                    text += f", and an earlier step needs it to equal `{tied}`"
                labels[Label(alias.origin.span, text)] = None
    return tuple(labels)


def _is_named(call: Call, conflict: Conflict) -> bool:
    """Whether it is about an axis that the code has named, or is between two settings at the input of a layer."""
    facts = call.facts
    sizes = [size for size in facts.settle_shape(conflict.left + conflict.right) if not isinstance(size, Run)]
    if conflict.ranks or len(sizes) < 2 or any(map(facts.is_guessed, sizes)):
        return False
    symbols = [symbol for size in sizes for symbol in symbols_of(size)]
    for names in (facts.aliases(facts.resolve(symbol)) for symbol in symbols):
        if any(isinstance(name, Unpacked) for name in names) and not any(name.owner for name in names):
            return not _rests_on_rounding([facts.resolve(size) for size in sizes])
    is_layer = call.name.startswith(_LAYERS) and call.short_name[0].isupper()
    return is_layer and all(map(symbols_of, sizes)) and all(each.owner or isinstance(each, Chosen) for each in symbols)


def _rests_on_rounding(sizes: list[Size]) -> bool:
    """Whether one name is on both sides and a division on one: the author may know that it is odd, or a multiple."""
    is_shared = not set(symbols_of(sizes[0])).isdisjoint(symbols_of(sizes[-1]))
    return is_shared and any(isinstance(atom, Opaque) for size in sizes for term in terms_of(size) for atom, _ in term)


def _condition(matcher: Matcher, conflict: Conflict) -> str:
    (left,), (right,) = conflict.left, conflict.right
    if isinstance(left, Run) or isinstance(right, Run):
        return matcher.condition(conflict)
    sides = told_apart(*cancel(matcher.facts.named(left), matcher.facts.named(right)))
    return " = ".join(sides) if sides else matcher.condition(conflict)


def _subject(call: Call) -> str:
    if call.name.startswith("operator."):
        return _OPERATORS.get(call.short_name, "this operation")
    return f"`{call.short_name}`"


def _operand_nodes(node: Located) -> Iterable[ast.expr]:
    if isinstance(node, ast.BinOp):
        return node.left, node.right
    if isinstance(node, ast.Compare):
        return node.left, *node.comparators
    if isinstance(node, ast.UnaryOp):
        return (node.operand,)
    if isinstance(node, ast.AugAssign):
        return node.target, node.value
    if isinstance(node, ast.Subscript):
        return node.value, *(node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice])
    if isinstance(node, ast.Call):
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        spread = [part for each in given for part in (each.elts if isinstance(each, ast.List | ast.Tuple) else [each])]
        return [node.func.value, *spread] if isinstance(node.func, ast.Attribute) else spread
    return ()


def traits_in_words(m: Machine, array: Array) -> tuple[str, ...]:
    placement = placement_of(m.marks, array)
    return (*array.traits.in_words(m.facts.settle_shape(array.shape)), *([str(placement)] if placement else []))
