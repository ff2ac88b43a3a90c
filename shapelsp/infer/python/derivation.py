"""Whether a value is certain to pass jaxtyping's check of an annotation. `conformance.py` asks the lenient question.

Every way through answers with the `Loss`, or with None once the value has been shown to fit, so a case that nobody
thought of is lost and not proven. What it fits only on a condition goes in the ledger as a proviso.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from shapelsp.infer.operations import containers
from shapelsp.infer.operations.coercion import python_dtype
from shapelsp.infer.operations.registry import ARRAY_CLASSES
from shapelsp.infer.python import array_likes, classes, iteration
from shapelsp.infer.python.axis_scopes import AxisScope, Met, axis_key, structure_key
from shapelsp.infer.state import provisos
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    NONE,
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
    KEY_HINT,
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
)
from shapelsp.infer.values.keys import is_any_key
from shapelsp.shapes import certainty
from shapelsp.shapes.causes import FINDING, Cause, Why
from shapelsp.shapes.grammar import Token
from shapelsp.shapes.shape import Run, Shape, fixed_rank, runs_of
from shapelsp.shapes.sizes import Kind, Size, substitute, symbols_of
from shapelsp.syntax.source import Located

_MAX_DEPTH = 6
_MAX_STEPS = 600
_NONE = Why.NONE("None is given where an annotation asks for an array")
_UNDERIVED = Why.UNDERIVED("a size that depends on data, or has no name, is held to an annotation")


class Loss(NamedTuple):
    cause: Cause
    origin: object = None


_OTHER_KIND = Loss(Why.UNDERIVED("a value is not of the kind that its annotation asks for"))


class Claim(NamedTuple):
    value: Value
    hint: Hint
    subject: str  # how a condition names the value
    depth: int = 0

    def about(self, value: Value, hint: Hint) -> Claim:
        return Claim(value, hint, self.subject, self.depth + 1)


def derive(m: Machine, claims: list[Claim], scope: AxisScope, node: Located) -> None:
    """Enters the answer in the ledger. It comes before the lenient check, which ties whatever it meets."""
    claims = [claim for claim in claims if has_shape(claim.hint)] if m.ledger.is_proving else []
    if not claims:
        return
    derivation = _Derivation(m, scope, node)
    if loss := derivation.all_of(claims):
        m.lose(loss.cause, loss.origin or m.place(node))
        return
    scope.met = derivation.met
    for text in derivation.conditions:
        provisos.assume(m, text)
    provisos.rest_on(m, derivation.sizes)


def refuses_none(hint: Hint) -> bool:
    return has_shape(hint) and not _admits_plainly(NONE, hint)


class _Derivation:
    """The claims share their axis names, so each alternative of a value is followed through all that come after it."""

    def __init__(self, m: Machine, scope: AxisScope, node: Located) -> None:
        self.m, self.scope, self.node, self.met = m, scope, node, dict(scope.met)
        self.conditions: list[str] = []
        self.sizes: list[Size] = []  # all that were compared
        self._steps = 0

    def all_of(self, claims: list[Claim]) -> Loss | None:
        pending = claims[::-1]
        while pending:
            claim = pending.pop()
            claim = claim._replace(value=self.m.narrow(claim.value))
            self._steps += 1
            if self._steps > _MAX_STEPS or claim.depth > _MAX_DEPTH:
                return Loss(Why.BUDGET("too many alternatives"))
            if not has_shape(claim.hint) or _admits_plainly(claim.value, claim.hint):
                continue
            if isinstance(claim.value, Either):
                return self._alternatives(claim, claim.value, pending[::-1])
            if is_any_key(claim.value) and self._takes_key(claim):
                continue
            if isinstance(claim.hint, UnionHint):
                return self._members(claim, claim.hint, pending[::-1])
            if isinstance(parts := self._parts(claim), Loss):
                return parts
            pending += parts[::-1]
        return None

    def _alternatives(self, claim: Claim, value: Either, rest: list[Claim]) -> Loss | None:
        before, after = self.met, []
        for outcome, side in ((True, value.yes), (False, value.no)):
            if is_none(side) and not _admits_plainly(side, claim.hint):
                self.conditions.append(f"{claim.subject} is not None")
                continue
            mark, self.met = self.m.trail.mark(), dict(before)
            self.m.decisions.assume(value.condition, outcome)
            loss = self.all_of([claim._replace(value=side), *rest])
            self.m.trail.rewind(mark)
            if loss:
                return loss
            after.append(self.met)
        self.met = dict(before)
        for met in after:
            self.met |= {key: each if self.met.get(key, each) == each else None for key, each in met.items()}
        return None if after else Loss(_NONE)

    def _takes_key(self, claim: Claim) -> bool:
        """Whether the annotation admits a key in some form. If not in each, the first is a condition."""
        members = claim.hint.members if isinstance(claim.hint, UnionHint) else [claim.hint]
        arrays = [each for each in members if isinstance(each, ArrayHint) and "jax" in each.libraries]
        forms = [
            form
            for form in shaped_parts(KEY_HINT)
            if any(form.dtype.within(each.dtype) and form.text.split() == each.text.split() for each in arrays)
        ]
        if 0 < len(forms) < len(KEY_HINT.members):
            self.conditions.append(f"{claim.subject} is a key of the form `{forms[0].dtype}[{forms[0].text}]`")
        return bool(forms)

    def _members(self, claim: Claim, hint: UnionHint, rest: list[Claim]) -> Loss | None:
        """The member that fits on the fewest conditions."""
        met, conditions, trials = self.met, self.conditions, []
        for member in filter(has_shape, hint.members):
            self.met, self.conditions = dict(met), []
            loss = self.all_of([claim._replace(hint=member), *rest])
            trials.append((loss, self.met, self.conditions))
            if not loss and not self.conditions:
                break
        loss, self.met, own = min(trials, key=lambda each: (bool(each[0]), each[0] == _OTHER_KIND, len(each[2])))
        self.conditions = conditions + own
        return loss

    def _parts(self, claim: Claim) -> list[Claim] | Loss:
        """What is left to show, once the value's own level fits."""
        value, hint = claim.value, claim.hint
        if isinstance(hint, TreeHint):
            return self._tree(claim, hint)
        if isinstance(value, Unknown):
            return Loss(value.cause, value.place)
        if isinstance(hint, ArrayHint) and (array := self._as_array(value, hint)):
            return self._kind(array, hint, claim.subject) or self._shape(array.shape, hint) or []
        if isinstance(hint, TupleHint) and isinstance(value, Tuple | Instance):
            is_tuple = isinstance(value, Tuple) or classes.is_named_tuple(self.m, value.cls)
            items = exact(iteration.items_of(self.m, value, self.node)) if is_tuple else None
            if items is None or len(items) != len(hint.members):
                return Loss(Why.CONTAINER("a tuple may not have the length that its annotation gives"))
            return list(map(claim.about, items, hint.members))
        if isinstance(hint, SequenceHint) and isinstance(value, Tuple | List) and hint.admits(isinstance(value, Tuple)):
            return [claim.about(each, hint.element) for each in self._elements(value)]
        if isinstance(hint, DictHint) and isinstance(value, Dict):
            return [claim.about(each, hint.element) for each in self._elements(value)]
        if number_kind(value):
            return Loss(Why.NUMBER("a Python number is given where an annotation asks for an array"))
        return Loss(_NONE) if is_none(value) else _OTHER_KIND

    def _as_array(self, value: Value, hint: ArrayHint) -> Array | None:
        if hint.takes_numbers and (kind := number_kind(value)):
            return Array((), python_dtype(kind), hint.libraries[0])
        if isinstance(value, Instance) and "other" in hint.libraries:
            return array_likes.as_array(self.m, value, self.node)
        return value if isinstance(value, Array) else None

    def _elements(self, container: Tuple | List | Dict) -> Iterator[Value]:
        """Two for each stand-in, since its items must also agree with one another."""
        for item in _entries(container) if isinstance(container, Dict) else container.items:
            if isinstance(item, Many):
                yield from (containers.refreshed(self.m, item.element) for _ in range(2))
            else:
                yield item

    def _tree(self, claim: Claim, hint: TreeHint) -> list[Claim] | Loss:
        value = claim.value
        generic = value.tree if isinstance(value, Unknown) else None
        if hint.structure:
            structure = Met((generic.structure,)) if generic else None
            if (key := structure_key(hint.structure)) in self.met and (structure is None or self.met[key] != structure):
                self.conditions.append(f"{claim.subject} has the structure `{hint.structure}`")
            self.met.setdefault(key, structure)
        if generic:
            return [claim.about(generic.leaf, hint.element)] if self.m.facts.resolve(generic.structure) != 0 else []
        if any(token.per_leaf for part in shaped_parts(hint) for token in part.tokens or ()) and not isinstance(
            value, Array
        ):
            return (
                Loss(value.cause, value.place)
                if isinstance(value, Unknown)
                else Loss(Why.PYTREE("an axis with `?` is not followed"))
            )
        if isinstance(value, Tuple | List | Dict) and isinstance(hint.element, ArrayHint):
            return [claim.about(each, TreeHint(hint.element)) for each in self._elements(value)]
        return [claim.about(value, hint.element)]

    def _kind(self, array: Array, hint: ArrayHint, subject: str) -> Loss | None:
        if array.dtype.outside(hint.dtype):
            return Loss(FINDING)
        if hint.unread_dtype or not array.dtype.within(hint.dtype):
            self.conditions.append(f"the dtype of {subject} is `{hint.unread_dtype or hint.dtype}`")
        if hint.cls is not None and not hint.cls.is_protocol:
            if array.cls is None or hint.cls not in classes.ancestry(self.m, array.cls).classes:
                self.conditions.append(f"{subject} is a `{hint.cls.name}`")
        elif "other" in hint.libraries:
            return None
        elif array.library == "other":
            self.conditions.append(f"{subject} is a `{ARRAY_CLASSES[hint.libraries[0]]}`")
        elif array.library not in hint.libraries:
            return Loss(Why.LIBRARY_OF_ARRAY("an array is of another library than its annotation says"))
        elif array.library == "numpy" and not fixed_rank(array.shape) and not hint.takes_numbers:
            self.conditions.append(f"{subject} is an `ndarray`, and not one of NumPy's scalars")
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
        self.sizes += [axis.count if isinstance(axis, Run) else axis for axis in part]
        if token.broadcasts and not token.variadic and self.m.facts.resolve_shape(part) == (1,):
            return None
        if token.kind != "name" and (expected := self._formula(token, hint)):
            assert not isinstance(part[0], Run)
            return self._same((part[0] * expected[1],), (expected[0],))
        if token.kind != "name" and not isinstance(self.node, ast.Call):
            return Loss(Why.UNBOUND("a formula names an axis that nothing binds"))
        if token.kind != "name":  # the callee's own proof rests on the same
            self.conditions.append(
                f"something binds the names in `{token.text}`, which jaxtyping cannot evaluate otherwise"
            )
        key = axis_key(token)
        if (met := self.met.setdefault(key, Met(part, token.broadcasts))) is None:
            return Loss(Why.BRANCHES("the shape differs between branches"))
        if token.variadic and met.stretches and self._stretches(met.shape, part):
            self.met[key] = Met(part, token.broadcasts)
        elif not (token.variadic and token.broadcasts and self._stretches(part, met.shape)):
            return self._same(part, met.shape)
        return None

    def _formula(self, token: Token, hint: ArrayHint) -> list[Size] | None:
        """Its numerator and its denominator."""
        parts = self.scope.fraction(self.m, token, hint) if token.kind == "symbolic" else (int(token.text), 1)
        used = {symbol for part in parts for symbol in symbols_of(part)}
        names = {symbol: name for name, symbol in self.scope.sizes.items() if symbol in used}
        bound = {symbol: met.shape[0] for symbol, name in names.items() if (met := self.met.get(name))}
        sizes = {symbol: axis for symbol, axis in bound.items() if not isinstance(axis, Run)}
        if len(sizes) < len(names):
            return None
        return [substitute(part, lambda symbol: sizes.get(symbol, symbol)) for part in parts]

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
