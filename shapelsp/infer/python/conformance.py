"""Checks a value against an annotation, and sharpens it with what the annotation adds."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import NamedTuple

from shapelsp.infer.operations import wording
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import ARRAY_CLASSES
from shapelsp.infer.outcome import Fault, FaultKind
from shapelsp.infer.python import array_likes, derivation, from_hints, naming
from shapelsp.infer.python.axis_scopes import AxisScope, stretching_names
from shapelsp.infer.state import branching
from shapelsp.infer.state.ledger import Proviso
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import (
    Array,
    Dict,
    Either,
    Instance,
    Int,
    Item,
    List,
    Many,
    Place,
    Tuple,
    Unknown,
    Value,
    exact,
    is_none,
)
from shapelsp.infer.values.conditions import is_input, is_mode
from shapelsp.infer.values.declarations import Origin
from shapelsp.infer.values.hints import (
    ArrayHint,
    ClassHint,
    DictHint,
    ExternalHint,
    Hint,
    PlainHint,
    SequenceHint,
    TreeHint,
    TupleHint,
    UnionHint,
    has_shape,
    says_nothing,
    spell_hint,
)
from shapelsp.shapes import dtypes
from shapelsp.shapes.causes import FINDING, Why
from shapelsp.shapes.compare import cancel
from shapelsp.shapes.grammar import Token
from shapelsp.shapes.matching import Matcher, Refused
from shapelsp.shapes.shape import Axis, Run, Shape, is_ranked
from shapelsp.shapes.sizes import Symbol
from shapelsp.syntax.source import Located
from shapelsp.syntax.spans import Label

_MAX_DEPTH = 6


class Problem(NamedTuple):
    actual: Value
    hint: Hint
    described: str
    certain: bool
    detail: str = ""
    related: tuple[Label, ...] = ()
    in_dtype: bool = False
    in_rank: bool = False
    in_kind: bool = False  # it is another library's array


class Check:
    """One annotation against one value. `problem` is the first that is found."""

    def __init__(self, m: Machine, scope: AxisScope, node: Located, *, any_path: bool = False) -> None:
        self.m, self.scope, self.node = m, scope, node
        self.any_path = any_path  # a problem on one alternative of the value counts, where nothing speaks for another
        self.problem: Problem | None = None
        self.on_one_side = False  # the value is one of several that a flag chooses between
        self.passed = False  # something was compared and agreed

    def conform(self, value: Value, hint: Hint, depth: int = 0) -> Value:
        value = self.m.narrow(value)
        if says_nothing(hint) or is_none(value) or depth > _MAX_DEPTH:
            return value
        if isinstance(value, Either):
            return self._alternatives(value, hint, depth)
        if isinstance(value, Unknown):
            has_leaves = value.tree and self.m.facts.resolve(value.tree.structure) != 0
            if value.tree and has_leaves and isinstance(hint, TreeHint) and isinstance(hint.element, ArrayHint):
                self.conform(value.tree.leaf, hint.element, depth + 1)
            return self._trusted(value, hint)
        if isinstance(hint, UnionHint):
            return self._members(value, hint, depth)
        if isinstance(hint, ArrayHint):
            if isinstance(value, Array):
                return self._array(value, hint)
            if hint.tokens is not None and isinstance(value, Instance):
                if array := "other" in hint.libraries and array_likes.as_array(self.m, value, self.node):
                    self._array(array, hint)
                self.scope.shape(self.m, hint)
        elif isinstance(hint, TupleHint) and isinstance(value, Tuple):
            values = exact(value.items)
            if values is None:
                return self._trusted(
                    self.m.unknown(Why.CONTAINER("the length of a tuple is not known"), self.node), hint
                )
            if len(values) == len(hint.members):
                return Tuple(tuple(self.conform(v, h, depth + 1) for v, h in zip(values, hint.members)), value.fields)
            if has_shape(hint):
                return self._refuse(
                    Problem(
                        value, hint, wording.describe(self.m, value) or "(...)", True, f": it has {len(values)} items"
                    )
                )
        elif isinstance(hint, SequenceHint | DictHint | TreeHint) and has_shape(hint):
            if isinstance(hint, TreeHint) and (structure := self._other_structure(value, hint)):
                return self._refuse(
                    Problem(value, hint, structure[0], True, f": `{hint.structure}` is `{structure[1]}` here")
                )
            self._contents(value, hint, depth)
        return value

    def _alternatives(self, value: Either, hint: Hint, depth: int) -> Value:
        if not has_shape(hint):
            return value
        sides: list[Check] = []
        before, stretched = self.scope.stretched, []

        def side() -> Value:
            self.scope.stretched = dict(before)
            sides.append(Check(self.m, self.scope, self.node, any_path=self.any_path))
            sides[-1].on_one_side = self.on_one_side or is_mode(value.condition)
            chosen = value.yes if len(sides) == 1 else value.no
            result = sides[-1].conform(chosen, hint, depth)
            sides[-1].passed |= not self.any_path and not is_none(chosen) and sides[-1].problem is None
            stretched.append(self.scope.stretched)
            return result

        result = branching.fork(self.m, value.condition, side, side, written=False)
        self.scope.join_stretched(self.m, value.condition, stretched)
        problems = [each.problem for each in sides if each.problem]
        passed = any(each.passed for each in sides)
        if problems and (not passed or (self.any_path and is_input(value.condition))):
            certain = len(problems) == len(sides) and all(problem.certain for problem in problems)
            self.problem = self.problem or problems[0]._replace(certain=certain)
        else:
            self.passed |= passed
        return result or value

    def _trusted(self, value: Unknown, hint: Hint) -> Value:
        if isinstance(hint, PlainHint) and hint.kind == "int":
            return value if value.traced else Int(value.size)
        if isinstance(hint, ExternalHint | TreeHint) or (
            isinstance(hint, PlainHint) and (value.traced or hint.kind != "float")
        ):
            return value
        if isinstance(hint, ArrayHint) and len(hint.libraries) == 1 and not hint.takes_numbers:
            array = Array(value.shape, hint.dtype, hint.libraries[0], value.traced, hint.cls)
            # What an annotation says of an unknown value is taken on trust, never held against it.
            trial = Check(self.m, self.scope, self.node)
            result = trial.conform(array, hint)
            return value if trial.problem else result
        for name in stretching_names(hint) - self.scope.runs.keys():
            self.scope.leave_open(self.m, name)
        if value.traced and not isinstance(hint, ClassHint):
            return value
        made = from_hints.value_of(self.m, hint, self.scope, Origin(value.cause, value.place, value.name, value.owner))
        if isinstance(made, Instance):
            made.traced = value.traced
        return (
            value
            if isinstance(made, Unknown) or (value.name and not has_shape(hint) and not isinstance(made, Instance))
            else made
        )

    def _members(self, value: Value, hint: UnionHint, depth: int) -> Value:
        candidates = [member for member in hint.members if _could_be(value, member)]
        if len(candidates) == 1:
            return self.conform(value, candidates[0], depth)
        fitting, problems = [], []
        for member in candidates:
            mark, trial = self.m.trail.mark(), Check(self.m, self.scope, self.node, any_path=self.any_path)
            stretched = dict(self.scope.stretched)
            trial.conform(value, member, depth)
            self.m.trail.rewind(mark)
            self.scope.stretched = stretched
            if trial.problem:
                problems.append(trial.problem)
            else:
                fitting.append(member)
        if len(fitting) == 1:
            return self.conform(value, fitting[0], depth)
        if problems and not fitting:
            closest = min(problems, key=lambda problem: (problem.certain, problem.in_rank, problem.in_dtype))
            self.problem = self.problem or closest._replace(hint=hint if isinstance(value, Array) else closest.hint)
            return self.m.unknown(FINDING, self.node)
        self.passed = True
        return value

    def _contents(self, value: Value, hint: SequenceHint | DictHint | TreeHint, depth: int) -> None:
        items: tuple[Item, ...] = ()
        if isinstance(value, Tuple | List) and not isinstance(hint, DictHint):
            items = value.items
        elif isinstance(value, Dict) and not isinstance(hint, SequenceHint):
            known, rest = value.entries
            items = (*known.values(), *([rest] if rest else []))
        elif isinstance(hint, TreeHint) and isinstance(value, Array):
            self.conform(value, hint.element, depth + 1)
        if isinstance(hint, TreeHint) and not isinstance(hint.element, ArrayHint):
            return  # which nodes are the leaves is not known
        for item in items:
            element = item.element if isinstance(item, Many) else item
            self.conform(element, TreeHint(hint.element) if isinstance(hint, TreeHint) else hint.element, depth + 1)

    def _other_structure(self, value: Value, hint: TreeHint) -> tuple[str, str] | None:
        """The tree's structure and the one that its name is bound to, if they differ."""
        own = (
            _structure(value) if (hint.structure or "").isidentifier() and isinstance(hint.element, ArrayHint) else None
        )
        bound = own and self.scope.structures.setdefault(hint.structure or "", own)
        return (own, bound) if own and bound and own != bound else None

    def _array(self, value: Array, hint: ArrayHint) -> Value:
        m = self.m
        if hint.tokens is None:
            return value
        shape = m.facts.settle_shape(value.shape)
        if value.dtype.outside(hint.dtype):
            return self._refuse(Problem(value, hint, wording.describe(m, value) or "", True, in_dtype=True))
        libraries = {value.library, *hint.libraries}
        if (
            value.library not in hint.libraries
            and "torch" in libraries
            and libraries <= ARRAY_CLASSES.keys()
            and is_ranked(shape)
        ):
            detail = f": it is a `{ARRAY_CLASSES[value.library]}`, not a `{ARRAY_CLASSES[hint.libraries[0]]}`"
            return self._refuse(Problem(value, hint, wording.describe(m, value) or "", False, detail, in_kind=True))
        m.facts.shapes[shape] = None
        mark, matcher = m.trail.mark(), Matcher(m.facts)
        try:
            shape = self._shape(matcher, shape, hint)
            if matcher.doubts and (m.in_mode or (self.on_one_side and _needs_a_one(matcher))):
                matcher.assume_if_often_equal()
            conflict = next(iter(matcher.doubts), None)
        except Refused as refusal:
            conflict = refusal.conflict
        if conflict is not None:
            detail = wording.conflict_detail(matcher, conflict, hint.text)
            related = wording.origins(m, conflict)
            m.trail.rewind(mark)
            described = wording.describe(m, value) or ""
            return self._refuse(
                Problem(value, hint, described, conflict.certain, detail, related, in_rank=conflict.ranks)
            )
        if broken := next((token for token in hint.tokens if self._is_fractional(token, hint)), None):
            m.trail.rewind(mark)
            detail = f": `{broken.text}` is not a whole number here"
            return self._refuse(Problem(value, hint, wording.describe(m, value) or "", False, detail))
        self.passed = True
        m.ranks.entered_runs.update(dict.fromkeys(matcher.entered))
        if shape == value.shape and value.dtype.within(hint.dtype):
            return value
        library = value.library if value.library != "other" or len(hint.libraries) > 1 else hint.libraries[0]
        return value.like(shape, value.dtype & hint.dtype, library=library, cls=value.cls)

    def _is_fractional(self, token: Token, hint: ArrayHint) -> bool:
        if token.kind != "symbolic" or token.broadcasts or not {"/", "."} & set(token.text):
            return False
        top, bottom = map(self.m.facts.resolve, self.scope.fraction(self.m, token, hint))
        return isinstance(top, int) and isinstance(bottom, int) and bottom != 0 and top % bottom != 0

    def _shape(self, matcher: Matcher, actual: Shape, hint: ArrayHint) -> Shape:
        scope, facts = self.scope, self.m.facts
        expected: list[Axis] = []
        loose: list[tuple[Token, Axis]] = []
        for token in hint.tokens or ():
            stretches = token.broadcasts or (
                token.variadic and token.text in scope.stretched and token.text not in scope.runs
            )
            if stretches and not token.per_leaf:
                loose.append((token, Run() if token.variadic else Symbol(minimum=0)))
                expected.append(loose[-1][1])
            else:
                expected += scope.axes(self.m, token, hint)
        shape = matcher.same(actual, tuple(expected))
        for token, axis in loose:
            found = facts.settle_shape((axis,))
            if not token.variadic:
                self._stretch(matcher, found, scope.axes(self.m, token, hint))
            elif not token.broadcasts:
                matcher.broadcast_to(scope.stretched[token.text], found)
                scope.runs[token.text] = (axis,)  # tied on this path only
            elif token.text in scope.runs:
                target = scope.runs[token.text]
                if not any(isinstance(each, Run) and each.broadcasts for each in target):
                    matcher.broadcast_to(found, target)
            else:
                scope.stretched[token.text] = matcher.broadcast(scope.stretched.get(token.text, ()), found)
        return facts.settle_shape(shape)

    def _stretch(self, matcher: Matcher, found: Shape, wanted: Shape) -> None:
        """`#name`: a size of 1 passes and binds nothing."""
        (size,), (name,) = found, wanted
        if not isinstance(size, Run) and not isinstance(name, Run) and not Call(self.m, self.node).may_be_one(size):
            matcher.equal(size, name, broadcasting=True)

    def _refuse(self, problem: Problem) -> Value:
        self.problem = self.problem or problem
        return self.m.unknown(FINDING, self.node)


def check_argument(m: Machine, value: Value, hint: Hint, scope: AxisScope, what: str, call: Located) -> Value | None:
    """The sharpened value, or None after a finding. For a proof, `derive` is given all the arguments first."""
    check = Check(m, scope, call)
    result = check.conform(value, hint)
    if (problem := check.problem) is None:
        return result
    message = f"{what} must be `{spell_hint(problem.hint)}`, but this is `{problem.described}`{problem.detail}"
    given = [*call.args, *(keyword.value for keyword in call.keywords)] if isinstance(call, ast.Call) else []
    node = next((each for each in given if m.frame.values.get(each) is value), call)
    _report(m, problem, FaultKind.ARGUMENT, message, node, wording.operand_labels(m, call))
    return _past_width(m, value, problem, lambda array: check_argument(m, array, hint, scope, what, call))


def check_return(m: Machine, value: Value, hint: Hint, scope: AxisScope, node: ast.Return) -> Value:
    declared, scope = scope, scope.extended(m)
    derivation.derive(m, [derivation.Claim(value, hint, _result_of(m))], scope, node)
    check = Check(m, scope, node, any_path=m.frame.local)
    result = check.conform(value, hint)
    if (problem := check.problem) is None:
        return _declared(result) if has_shape(hint) else result
    message = (
        f"this returns `{problem.described}`, but the annotation says `{spell_hint(problem.hint)}`{problem.detail}"
    )
    labels = (Label(m.source.span(node.value), wording.describe(m, value) or problem.described),) if node.value else ()
    _report(m, problem, FaultKind.RETURN, message, node, labels, _rewrite(m, problem, declared))
    rest = _past_width(m, value, problem, lambda array: check_return(m, array, hint, declared, node))
    return rest or m.unknown(FINDING, node)


def check_variable(m: Machine, value: Value, hint: Hint, scope: AxisScope, name: str, node: Located) -> Value:
    with m.ledger.standing_in(Proviso(f"`{name}` has the shape that its annotation says")):  # jaxtyping checks no local
        derivation.derive(m, [derivation.Claim(value, hint, f"`{name}`")], scope, node)
    check = Check(m, scope, node)
    result = check.conform(value, hint)
    if (problem := check.problem) is None:
        return _declared(result) if has_shape(hint) else result
    message = f"`{name}` is declared `{spell_hint(problem.hint)}`, but this is `{problem.described}`{problem.detail}"
    _report(m, problem, FaultKind.VARIABLE, message, node, (Label(m.source.span(node), problem.described),))
    rest = _past_width(m, value, problem, lambda array: check_variable(m, array, hint, scope, name, node))
    return rest or m.unknown(FINDING, node)


def _past_width(m: Machine, value: Value, problem: Problem, check: Callable[[Array], Value | None]) -> Value | None:
    """A dtype that is wrong only in width is a fault by itself, so the shape is still checked and kept.

    One of another kind may mean that this is the wrong array altogether, which is one fault.
    """
    array, hint = problem.actual, problem.hint
    if not (problem.in_dtype and isinstance(array, Array) and isinstance(hint, ArrayHint) and array is m.narrow(value)):
        return None
    either = array.dtype | hint.dtype
    if not any(either.within(kind) for kind in (dtypes.INTEGER, dtypes.FLOAT, dtypes.COMPLEX)):
        return None
    result = check(array.like(dtype=either, cls=array.cls))
    return result.like(dtype=either, cls=result.cls) if isinstance(result, Array) else result


def _result_of(m: Machine) -> str:
    return f"the result of `{m.frame.function.name}`" if m.frame.site and m.frame.function else "the result"


def _declared(value: Value) -> Value:
    """A copy, since what was noted about how an array came to its shape is moot once the author has declared it."""
    return value.like(cls=value.cls) if isinstance(value, Array) else value


def _report(
    m: Machine,
    problem: Problem,
    rule: FaultKind,
    message: str,
    node: Located,
    labels: tuple[Label, ...],
    rewrite: Label | None = None,
) -> None:
    hint = problem.hint
    place = next((each.place for each in getattr(hint, "members", [hint]) if isinstance(each, ArrayHint)), None)
    fault = Fault(
        span=m.source.span(node),
        rule=FaultKind.DTYPE if problem.in_dtype else rule,
        certain=problem.certain,
        message=message,
        labels=labels,
        related=(*([Label(place.span, "the annotation is here")] if place else []), *problem.related),
        rewrite=rewrite,
    )
    m.report(fault, node)


def _rewrite(m: Machine, problem: Problem, scope: AxisScope) -> Label | None:
    function, hint = m.frame.function, problem.hint
    annotation = getattr(function.node, "returns", None) if function else None
    if problem.in_dtype or problem.in_kind or not isinstance(problem.actual, Array):
        return None
    if annotation is None or not isinstance(hint, ArrayHint) or not isinstance(hint.place, Place):
        return None
    text = m.source.segment(hint.place.span)
    if (
        not any(node is hint.place.node for node in ast.walk(annotation))
        or text[1:-1] != hint.text
        or m.ranks.expansion
    ):
        return None
    dims = naming.dim_string(m, problem.actual.shape, scope)
    return None if dims is None else Label(hint.place.span, f"{text[0]}{dims}{text[0]}")


def _structure(tree: Value, depth: int = 0) -> str | None:
    """Of nested tuples, lists and dicts of arrays, with `*` for a leaf. None if any of it is not known."""
    if isinstance(tree, Array) or is_none(tree):
        return "*" if isinstance(tree, Array) else "None"
    children: dict[object, Item] | None = None
    if isinstance(tree, Tuple | List):
        children = dict(enumerate(tree.items))
    elif isinstance(tree, Dict) and tree.entries.rest is None:
        children = dict(sorted(tree.entries.known.items(), key=lambda entry: str(entry[0])))
    if children is None or depth > _MAX_DEPTH:
        return None
    parts = {key: None if isinstance(child, Many) else _structure(child, depth + 1) for key, child in children.items()}
    inner = ", ".join(f"{key!r}: {part}" if isinstance(tree, Dict) else str(part) for key, part in parts.items())
    opening, closing = "{}" if isinstance(tree, Dict) else "[]" if isinstance(tree, List) else "()"
    return None if None in parts.values() else f"{opening}{inner}{closing}"


def _needs_a_one(matcher: Matcher) -> bool:
    (left,), (right,) = matcher.doubts[0].left, matcher.doubts[0].right
    return not isinstance(left, Run) and not isinstance(right, Run) and 1 in cancel(left, right)


def _could_be(value: Value, member: Hint) -> bool:
    """Whether a member of a union is of the value's sort, or of one that is not understood."""
    if isinstance(member, ArrayHint):
        return isinstance(value, Array)
    if isinstance(member, PlainHint):
        if isinstance(value, Array):  # `np.float64` is a `float`
            return value.library == "numpy" and value.shape == ()
        return not isinstance(value, Tuple | List | Dict)
    if isinstance(member, TupleHint):
        values = exact(value.items) if isinstance(value, Tuple) else ()
        return values is None or len(values) == len(member.members)
    if isinstance(member, SequenceHint):
        return isinstance(value, Tuple | List) or (member.takes_arrays and isinstance(value, Array))
    if isinstance(member, DictHint):
        return isinstance(value, Dict)
    return not isinstance(member, ClassHint) or not isinstance(value, Array | Tuple | List) or member.cls.is_protocol
