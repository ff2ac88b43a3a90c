"""Making shapes agree: equality and broadcasting, axis by axis."""

from __future__ import annotations

from typing import NamedTuple

from shapelsp.shapes import certainty
from shapelsp.shapes.bounds import usual_range
from shapelsp.shapes.causes import Why
from shapelsp.shapes.compare import Answer, are_often_equal, cancel, compare, is_selection_apart
from shapelsp.shapes.facts import Facts
from shapelsp.shapes.shape import Axis, Run, Shape, fixed_rank, is_ranked, runs_of
from shapelsp.shapes.sizes import Kind, Selected, Size, Symbol, fresh, symbols_of


class Conflict(NamedTuple):
    """Two sizes, or two shapes of different rank, that should agree."""

    left: Shape
    right: Shape
    certain: bool
    ranks: bool = False


class Refused(Exception):
    """A conflict after which an operation cannot go on."""

    def __init__(self, conflict: Conflict) -> None:
        self.conflict = conflict


class Matcher:
    """Judges the axes of one operation. What works only by luck is collected, so that a worse fault can still win."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.doubts: list[Conflict] = []
        self.unenforced: list[tuple[Size, Size]] = []  # taken as equal, although the operation works if they are not
        self.kept: list[Size] = []  # taken to survive a broadcast with a size that is not known, as a 1 would not
        self.aligned = False  # two `...` were taken to have one length, and the result depends on it
        self.leading: Run | None = None  # the axes that an operand of unknown shape may add in front of a broadcast
        self.entered: list[Run] = []  # declared runs whose axes would have had to be known

    def equal(self, actual: Size, expected: Size, *, broadcasting: bool = False) -> Size:
        """Requires two sizes to be equal, and gives the better known one."""
        if actual == expected:
            return actual
        facts = self.facts
        if isinstance(expected, Symbol) and expected.kind is Kind.FREE and expected not in facts.ties:
            symbols = symbols_of(facts.resolve(actual))
            if expected not in symbols and expected.owner is None and all(s.kind is not Kind.VARYING for s in symbols):
                facts.trail.set(facts.ties, expected, actual)  # the usual case, an axis name met for the first time
                return actual
        answer = compare(actual, expected, facts)
        if answer in (Answer.UNKNOWN, Answer.EQUAL):
            if broadcasting and not certainty.is_zero(actual - expected, facts):
                self.unenforced.append((facts.settle(actual), facts.settle(expected)))
            if answer is Answer.UNKNOWN:
                facts.assume(actual, expected, guessed=broadcasting)
            else:
                facts.note_zero(actual - expected)
        else:
            certain = answer is Answer.NEVER and not (facts.is_guessed(actual) or facts.is_guessed(expected))
            if broadcasting and any(map(self._may_be_one, (actual, expected))):
                certain = False
            conflict = Conflict((actual,), (expected,), certain)
            if answer is Answer.NEVER:
                raise Refused(conflict)
            self.doubts.append(conflict)
        return min(facts.settle(actual), facts.settle(expected), key=_obscurity)

    def same(self, actual: Shape, expected: Shape) -> Shape:
        """Requires two shapes to be equal, and gives the better known one."""
        left, right = self.facts.settle_shape(actual), self.facts.settle_shape(expected)
        if left == right:
            return left
        for short, long in ((left, right), (right, left)):
            if is_ranked(short) and len(short) < fixed_rank(long):
                raise Refused(Conflict(left, right, certain=True, ranks=True))
        head: list[Axis] = []
        tail: list[Axis] = []
        while left and right and (axis := self._same_axis(left[-1], right[-1])) is not None:
            left, right, tail = left[:-1], right[:-1], [axis, *tail]
        while left and right and (axis := self._same_axis(left[0], right[0])) is not None:
            left, right, head = left[1:], right[1:], [*head, axis]
        return (*head, *self._same_middle(left, right, actual, expected), *tail)

    def broadcast(self, *shapes: Shape) -> Shape:
        result: Shape = ()
        for shape in shapes:
            result = self._broadcast(self.facts.settle_shape(result), self.facts.settle_shape(shape))
        return result

    def broadcast_to(self, shape: Shape, target: Shape) -> Shape:
        """Requires `shape` to stretch to `target`, which does not stretch."""
        shape, target = self.facts.settle_shape(shape), self.facts.settle_shape(target)
        self.facts.shapes[target] = None
        if is_ranked(target) and fixed_rank(shape) > len(target):
            raise Refused(Conflict(shape, target, certain=True, ranks=True))
        for own, wanted in zip(reversed(shape), reversed(target)):
            if isinstance(own, Run) or isinstance(wanted, Run):
                if own is not wanted:
                    self._enter(own, wanted)
                    break
            elif (size := self.facts.resolve(own)) != 1:
                if not (_is_loose(own) or _is_loose(wanted)) or is_selection_apart(size, wanted, self.facts):
                    self.equal(own, wanted, broadcasting=self._may_be_one(own))
        return target

    def assume_if_often_equal(self) -> None:
        """Assumes what works only by luck, if that is a single equality between sizes that are often equal."""
        pairs = {frozenset(conflict.left + conflict.right) for conflict in self.doubts}
        if len(pairs) == 1:
            (left,), (right,) = self.doubts[0].left, self.doubts[0].right
            if not isinstance(left, Run) and not isinstance(right, Run) and are_often_equal(left, right, self.facts):
                self.unenforced.append((left, right))
                self.facts.assume(left, right, guessed=True)
                self.doubts.clear()

    def can_hold(self, conflict: Conflict) -> bool:
        (left,), (right,) = conflict.left, conflict.right
        if isinstance(left, Run) or isinstance(right, Run):
            return True
        if any(a == 0 and isinstance(self.facts.resolve(b), Symbol) for a, b in ((left, right), (right, left))):
            return True  # an author who writes an axis of 0 allows for empty arrays
        return compare(left, right, self.facts) is not Answer.NEVER

    def condition(self, conflict: Conflict) -> str:
        """What would have to hold, in the author's names."""
        (left,), (right,) = conflict.left, conflict.right
        if isinstance(left, Run) or isinstance(right, Run):
            return f"`{left}` = `{right}`"
        left, right = cancel(self.facts.named(left), self.facts.named(right))
        for one, other in ((left, right), (right, left)):
            if isinstance(one, Selected):
                return f"the mask selects `{other}` elements"
        return f"`{right}` = `{left}`" if isinstance(left, int) else f"`{left}` = `{right}`"

    def spell(self, shape: Shape) -> str:
        axes = (axis if isinstance(axis, Run) else self.facts.named(axis) for axis in self.facts.settle_shape(shape))
        return " ".join("_" if _is_nameless(axis) else str(axis) for axis in axes).replace("... ...", "...")

    def _same_axis(self, left: Axis, right: Axis) -> Axis | None:
        if isinstance(left, Run) or isinstance(right, Run):
            return left if left is right else None
        return self.equal(left, right)

    def _same_middle(self, left: Shape, right: Shape, actual: Shape, expected: Shape) -> Shape:
        """What is left between the axes that could be paired off from both ends."""
        for own, other in ((right, left), (left, right)):
            if len(own) == 1 and isinstance(own[0], Run) and own[0].kind is not Kind.DECLARED:
                self.facts.assume_run(own[0], other)
                return other
        # Two arrays made from one whose shape was lost may owe their difference to what was lost.
        derived = not any(run.count.cause for run in runs_of(actual + expected))
        if derived and ((not left and fixed_rank(right)) or (not right and fixed_rank(left))):
            raise Refused(Conflict(actual, expected, certain=True, ranks=True))
        runs = runs_of(left + right)
        if runs and all(run.kind is Kind.DECLARED and not run.broadcasts for run in runs):
            if runs_of(left) == runs_of(right) and fixed_rank(left) != fixed_rank(right):
                raise Refused(Conflict(actual, expected, certain=True, ranks=True))
            self._enter(*runs)
        return min(left, right, key=lambda shape: (len(runs_of(shape)), -fixed_rank(shape)))

    def _broadcast(self, left: Shape, right: Shape) -> Shape:
        if left == right:
            return left
        tail: list[Axis] = []
        while left and right:
            a, b = left[-1], right[-1]
            if isinstance(a, Run) or isinstance(b, Run):
                if a is not b:
                    return (*self._broadcast_into_run(left, right), *tail)
                tail.insert(0, a)
            else:
                tail.insert(0, self._broadcast_size(a, b))
            left, right = left[:-1], right[:-1]
        return (*left, *right, *tail)

    def _broadcast_size(self, left: Size, right: Size) -> Size:
        a, b = self.facts.resolve(left), self.facts.resolve(right)
        if a == b or b == 1:
            return left
        if a == 1:
            return right
        if is_selection_apart(a, b, self.facts):
            return self.equal(left, right, broadcasting=True)
        if _is_loose(a) and _is_loose(b):  # either may be 1, so neither says what the other is
            causes = [symbol.cause for size in (a, b) for symbol in symbols_of(size) if symbol.cause]
            return left if compare(a, b, self.facts) is Answer.EQUAL else fresh(min(causes, default=None))
        if _is_loose(a) or _is_loose(b):
            self.kept.append(right if _is_loose(a) else left)
            return self.kept[-1]
        return self.equal(left, right, broadcasting=True)

    def _broadcast_into_run(self, left: Shape, right: Shape) -> Shape:
        """The leading part of a broadcast that has come to a run on one side, or to two different runs."""
        if (head := self._shared_head(left, right)) is not None:
            return (*head, Run(cause=Why.INSIDE_RUN("two `...` are taken to have one length")))
        if not isinstance(left[-1], Run) or (isinstance(right[-1], Run) and left[-1].kind is Kind.DECLARED):
            left, right = right, left
        run = left[-1]
        assert isinstance(run, Run)
        if is_ranked(right) and all(size == 1 for size in right) and len(left) == 1 and run.kind is Kind.DECLARED:
            self._enter(run)
            return (Run(cause=Why.INSIDE_RUN(f"a broadcast reaches inside `{run}`")),)
        self._enter(run, right[-1])
        cause = run.count.cause or Why.INSIDE_RUN(f"a broadcast reaches inside `{run}`")
        # The other side's axes survive whatever the run holds, except those of size 1.
        kept: list[Axis] = []
        for axis in reversed(right):
            if isinstance(axis, Run) and (run.kind is Kind.DECLARED or axis.kind is not Kind.DECLARED):
                break
            stretches = not isinstance(axis, Run) and (self.facts.resolve(axis) == 1 or _is_loose(axis))
            kept.insert(0, fresh(cause) if stretches else axis)
        self.kept += [axis for axis in kept if not isinstance(axis, Run) and not _is_loose(axis)]
        leading = Run(cause=cause, origin=run.count.origin)
        self.leading = leading if len(left) == 1 and run.kind is Kind.FREE and is_ranked(right) else None
        return (leading, *kept)

    def _shared_head(self, left: Shape, right: Shape) -> Shape | None:
        """`c ...` against `c ...` keeps `c`. This only shapes the result: nothing is required of the two."""
        a, b = left[:-1], right[:-1]
        if not a or len(a) != len(b) or not is_ranked(a) or not is_ranked(b):
            return None
        if not all(isinstance(run, Run) and run.kind is not Kind.DECLARED for run in (left[-1], right[-1])):
            return None
        head = []
        self.aligned |= len(a) > 1 or self.facts.resolve_shape(a) != self.facts.resolve_shape(b)
        for pair in zip(a, b):
            sizes = {self.facts.resolve(size) for size in pair} - {1}
            named = [size for size in sizes if isinstance(size, Symbol) and size.kind is Kind.DECLARED]
            head.append(sizes.pop() if len(sizes) == 1 else named[0] if len(named) == 1 else fresh() if sizes else 1)
        self.kept += [size for size in head if isinstance(size, Symbol) and size.kind is Kind.DECLARED]
        return tuple(head)

    def _enter(self, *axes: Axis) -> None:
        self.entered += [axis for axis in axes if isinstance(axis, Run) and axis.kind is Kind.DECLARED]

    def _may_be_one(self, size: Size) -> bool:
        size = self.facts.resolve(size)
        return not isinstance(size, int) and usual_range(size)[0] <= 1


def _is_loose(size: Size) -> bool:
    return any(symbol.kind in (Kind.FREE, Kind.VARYING) for symbol in symbols_of(size))


def _is_nameless(axis: Axis) -> bool:
    return not isinstance(axis, Run) and any(symbol.name == "_" for symbol in symbols_of(axis))


def _obscurity(size: Size) -> tuple[bool, bool]:
    return _is_loose(size), not (isinstance(size, Symbol) and size.kind is Kind.DECLARED)
