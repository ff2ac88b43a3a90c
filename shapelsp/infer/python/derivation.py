"""Whether a value is certain to pass jaxtyping's check of an annotation. `conformance.py` asks the lenient question.

Every way through answers with the `Loss`, or with None once the value has been shown to fit, so a case that nobody
thought of is lost and not proven. What it fits only on a condition goes in the ledger as a proviso.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shapelsp.infer.operations import containers
from shapelsp.infer.operations.coercion import python_dtype
from shapelsp.infer.operations.registry import ARRAY_CLASSES
from shapelsp.infer.python import classes
from shapelsp.infer.python.axis_scopes import AxisScope, Met, axis_key
from shapelsp.infer.state import provisos
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Array,
    Dict,
    Either,
    Instance,
    Items,
    List,
    Many,
    Tuple,
    Unknown,
    Value,
    exact,
    is_none,
    key_of,
    number_kind,
)
from shapelsp.infer.values.hints import (
    ArrayHint,
    ClassHint,
    DictHint,
    Hint,
    PlainHint,
    SequenceHint,
    TreeHint,
    TupleHint,
    UnionHint,
    has_shape,
    shaped_parts,
    spell_hint,
)
from shapelsp.shapes import certainty
from shapelsp.shapes.causes import FINDING, Cause, Why
from shapelsp.shapes.grammar import Token
from shapelsp.shapes.shape import Run, Shape, fixed_rank, runs_of
from shapelsp.shapes.sizes import Kind, Size, substitute, symbols_of
from shapelsp.syntax.source import Located

_MAX_DEPTH = 6
_UNDERIVED = Why.UNDERIVED("a size that depends on data, or has no name, is held to an annotation")


class Loss(NamedTuple):
    cause: Cause
    origin: object = None


def derive(m: Machine, value: Value, hint: Hint, scope: AxisScope, node: Located, subject: str) -> None:
    """Enters the answer in the ledger. It comes before the lenient check, which ties whatever it meets."""
    if not m.ledger.is_proving or not has_shape(hint):
        return
    derivation = _Derivation(m, scope, subject, dict(scope.met))
    loss = derivation.of(value, hint, 0)
    scope.met = derivation.met
    if loss:
        m.lose(loss.cause, loss.origin or m.place(node))
        return
    for text in derivation.conditions:
        provisos.assume(m, text)
    provisos.rest_on(m, derivation.sizes)


class _Derivation:
    def __init__(self, m: Machine, scope: AxisScope, subject: str, met: dict[str, Met | None]) -> None:
        self.m, self.scope, self.subject, self.met = m, scope, subject, met
        self.conditions: list[str] = []
        self.sizes: list[Size] = []  # all that were compared

    def of(self, value: Value, hint: Hint, depth: int) -> Loss | None:
        value = self.m.narrow(value)
        if not has_shape(hint):
            return None
        if depth > _MAX_DEPTH:
            return Loss(Why.BUDGET("containers are nested too deeply"))
        if isinstance(value, Either):
            return self._alternatives(value, hint, depth)
        if isinstance(value, Unknown):
            return (
                None if value.fits is not None and _is_same_tree(value.fits, hint) else Loss(value.cause, value.place)
            )
        if isinstance(hint, UnionHint):
            return self._members(value, hint, depth)
        if isinstance(hint, TreeHint):
            return self._tree(value, hint, depth)
        if isinstance(hint, ArrayHint) and isinstance(value, Array):
            return self._kind(value, hint) or self._shape(value.shape, hint)
        if isinstance(hint, ArrayHint) and hint.takes_numbers and (kind := number_kind(value)):
            return self._kind(Array((), python_dtype(kind), hint.libraries[0]), hint) or self._shape((), hint)
        if isinstance(hint, TupleHint) and isinstance(value, Tuple):
            items = exact(containers.settled(self.m, value.items))
            if items is None or len(items) != len(hint.members):
                return Loss(Why.CONTAINER("a tuple may not have the length that its annotation gives"))
            return self._each(zip(items, hint.members), depth)
        if isinstance(hint, SequenceHint) and isinstance(value, Tuple | List) and hint.admits(isinstance(value, Tuple)):
            return self._each(((each, hint.element) for each in self._elements(value.items)), depth)
        if isinstance(hint, DictHint) and isinstance(value, Dict):
            return self._each(((each, hint.element) for each in self._elements(_entries(value))), depth)
        if is_none(value):
            return Loss(Why.NONE("None is given where an annotation asks for an array"))
        if number_kind(value):
            return Loss(Why.NUMBER("a Python number is given where an annotation asks for an array"))
        return Loss(Why.UNDERIVED("a value is not of the kind that its annotation asks for"))

    def _each(self, pairs: Iterable[tuple[Value, Hint]], depth: int) -> Loss | None:
        return next(filter(None, (self.of(value, hint, depth + 1) for value, hint in pairs)), None)

    def _elements(self, items: Items) -> Iterator[Value]:
        """Two for each stand-in, since its items must also agree with one another."""
        for item in items:
            yield from (
                (containers.refreshed(self.m, item.element) for _ in range(2)) if isinstance(item, Many) else [item]
            )

    def _alternatives(self, value: Either, hint: Hint, depth: int) -> Loss | None:
        before, after = self.met, []
        for outcome, side in ((True, value.yes), (False, value.no)):
            if is_none(side) and not _admits_plainly(side, hint):
                self.conditions.append(f"{self.subject} is not None")
                continue
            mark, self.met = self.m.trail.mark(), dict(before)
            self.m.decisions.assume(value.condition, outcome)
            loss = self.of(side, hint, depth)
            self.m.trail.rewind(mark)
            if loss:
                return loss
            after.append(self.met)
        self.met = dict(before)
        for met in after:
            self.met |= {key: each if self.met.get(key, each) == each else None for key, each in met.items()}
        return None

    def _members(self, value: Value, hint: UnionHint, depth: int) -> Loss | None:
        if _admits_plainly(value, hint):
            return None
        trials = [_Derivation(self.m, self.scope, self.subject, dict(self.met)) for _ in hint.members]
        answers = [
            (trial.of(value, each, depth), trial) for trial, each in zip(trials, hint.members) if has_shape(each)
        ]
        loss, best = min(answers, key=lambda each: (each[0] is not None, not each[1].sizes, len(each[1].conditions)))
        self.met, self.conditions, self.sizes = best.met, self.conditions + best.conditions, self.sizes + best.sizes
        return loss

    def _tree(self, value: Value, hint: TreeHint, depth: int) -> Loss | None:
        if hint.structure and not depth:
            if (key := f"structure {hint.structure}") in self.met:
                self.conditions.append(f"{self.subject} has the structure `{hint.structure}`")
            self.met[key] = None
        if isinstance(value, Tuple | List | Dict) and isinstance(hint.element, ArrayHint):
            items = _entries(value) if isinstance(value, Dict) else value.items
            return self._each(((each, hint) for each in self._elements(items)), depth)
        return None if is_none(value) else self.of(value, hint.element, depth + 1)

    def _kind(self, array: Array, hint: ArrayHint) -> Loss | None:
        if array.dtype.outside(hint.dtype):
            return Loss(FINDING)
        if not array.dtype.within(hint.dtype):
            self.conditions.append(f"the dtype of {self.subject} is `{hint.dtype}`")
        if hint.cls is not None and not hint.cls.is_protocol:
            if array.cls is None or hint.cls not in classes.ancestry(self.m, array.cls).classes:
                self.conditions.append(f"{self.subject} is a `{hint.cls.name}`")
        elif "other" in hint.libraries:
            return None
        elif array.library == "other":
            self.conditions.append(f"{self.subject} is a `{ARRAY_CLASSES[hint.libraries[0]]}`")
        elif array.library not in hint.libraries:
            return Loss(Why.LIBRARY_OF_ARRAY("an array is of another library than its annotation says"))
        elif array.library == "numpy" and not fixed_rank(array.shape) and not hint.takes_numbers:
            self.conditions.append(f"{self.subject} is an `ndarray`, and not one of NumPy's scalars")
        return None

    def _shape(self, shape: Shape, hint: ArrayHint) -> Loss | None:
        shape, tokens = self.m.facts.settle_shape(shape), hint.tokens or ()
        at = next((at for at, token in enumerate(tokens) if token.variadic), None)
        end = len(shape) - (len(tokens) - at - 1) if at is not None else 0
        parts = [(axis,) for axis in shape] if at is None else [*zip(shape[:at]), shape[at:end], *zip(shape[end:])]
        fixed = [axis for part, token in zip(parts, tokens) if not token.variadic for axis in part]
        if len(parts) != len(tokens) or (at is not None and end < at) or runs_of(tuple(fixed)):
            return _loss_in(runs_of(shape)) if runs_of(shape) else Loss(FINDING)
        return next(filter(None, (self._token(part, token, hint) for part, token in zip(parts, tokens))), None)

    def _token(self, part: Shape, token: Token, hint: ArrayHint) -> Loss | None:
        if token.kind == "anonymous":
            return None
        if token.per_leaf:
            return Loss(Why.PYTREE("an axis with `?` is not followed"))
        self.sizes += [axis.count if isinstance(axis, Run) else axis for axis in part]
        if token.broadcasts and not token.variadic and self.m.facts.resolve_shape(part) == (1,):
            return None
        if token.kind != "name":
            expected = self._formula(token, hint)
            return (
                self._same(part, expected)
                if expected
                else Loss(Why.UNBOUND("a formula names an axis that nothing binds"))
            )
        key = axis_key(token)
        if (met := self.met.setdefault(key, Met(part, token.broadcasts))) is None:
            return Loss(Why.BRANCHES("the shape differs between branches"))
        if token.variadic and met.stretches and self._stretches(met.shape, part):
            self.met[key] = Met(part, token.broadcasts)
        elif not (token.variadic and token.broadcasts and self._stretches(part, met.shape)):
            return self._same(part, met.shape)
        return None

    def _formula(self, token: Token, hint: ArrayHint) -> Shape | None:
        (size,) = self.scope.axes(self.m, token, hint)
        assert not isinstance(size, Run)
        names = {symbol: name for name, symbol in self.scope.sizes.items() if symbol in symbols_of(size)}
        bound = {symbol: met.shape[0] for symbol, name in names.items() if (met := self.met.get(name))}
        sizes = {symbol: axis for symbol, axis in bound.items() if not isinstance(axis, Run)}
        return (substitute(size, lambda symbol: sizes.get(symbol, symbol)),) if len(sizes) == len(names) else None

    def _stretches(self, small: Shape, large: Shape) -> bool:
        small, large = map(self.m.facts.resolve_shape, (small, large))
        pairs = list(zip(reversed(small), reversed(large)))
        return len(small) <= len(large) and all(a == b or (a == 1 and not isinstance(b, Run)) for a, b in pairs)

    def _same(self, actual: Shape, expected: Shape) -> Loss | None:
        facts = self.m.facts
        actual, expected = facts.settle_shape(actual), facts.settle_shape(expected)
        if len(actual) != len(expected):
            return _loss_in(runs_of(actual + expected)) if runs_of(actual + expected) else Loss(FINDING)
        for a, b in zip(actual, expected):
            if isinstance(a, Run) or isinstance(b, Run):
                if a is not b:
                    return _loss_in(runs_of((a, b)))
                continue
            self.sizes.append(b)
            if not certainty.is_zero(a - b, facts):
                vague = [each for each in symbols_of(facts.resolve(a - b)) if each.name == "_" or each.cause]
                if vague or any(each.kind is Kind.VARYING for each in symbols_of(facts.resolve(a - b))):
                    culprit = min(vague, key=lambda each: (each.cause is None, each.order), default=None)
                    return Loss(culprit.cause or _UNDERIVED, culprit.origin) if culprit else Loss(_UNDERIVED)
                self.conditions.append(provisos.equality(self.m, a, b))
        return None


def _loss_in(runs: list[Run]) -> Loss:
    if lost := next((run.count for run in runs if run.count.cause), None):
        assert lost.cause
        return Loss(lost.cause, lost.origin)
    return Loss(Why.INSIDE_RUN("an annotation reaches inside `*name` or `...`"))


def _entries(mapping: Dict) -> Items:
    known, rest = mapping.entries
    return (*known.values(), *([Many(rest)] if rest else []))


def _is_same_tree(declared: Hint, wanted: Hint) -> bool:
    """For a parameter that is passed on. Only leaves whose axes have no names can be compared without seeing them."""
    options = wanted.members if isinstance(wanted, UnionHint) else (wanted,)
    trees = [each for each in options if isinstance(each, TreeHint) and not each.structure]
    nameless = all(token.kind != "name" for part in shaped_parts(declared) for token in part.tokens or ())
    return nameless and any(
        [*map(spell_hint, shaped_parts(declared))] == [*map(spell_hint, shaped_parts(each))] for each in trees
    )


def _admits_plainly(value: Value, hint: Hint) -> bool:
    """Whether a member of a union that has no shape takes the value."""
    for member in hint.members if isinstance(hint, UnionHint) else [hint]:
        if has_shape(member):
            if is_none(value) and isinstance(member, TreeHint):
                return True
        elif isinstance(member, PlainHint):
            kind = "None" if is_none(value) else "str" if isinstance(key_of(value), str) else number_kind(value)
            if kind == member.kind or (kind, member.kind) == ("bool", "int"):
                return True
        elif isinstance(member, ArrayHint) and isinstance(value, Array):
            if value.library in member.libraries and value.dtype.within(member.dtype):
                return True
        elif isinstance(member, ClassHint) and isinstance(value, Instance) and value.cls is member.cls:
            return True
    return False
