"""`Call`, the door through which a library rule reaches the interpreter."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from shapelsp.infer.operations.acting import Actor
from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.outcome import FaultKind
from shapelsp.infer.state import dtype_tests, provisos
from shapelsp.infer.state.ledger import Proviso
from shapelsp.infer.state.machine import Machine
from shapelsp.infer.values import Arguments, Array, Either, Function, Item, Native, Partial, Truth, Unknown, Value
from shapelsp.infer.values.conditions import Condition
from shapelsp.infer.values.hints import has_shape
from shapelsp.shapes import certainty, dtypes
from shapelsp.shapes.causes import Cause, Why
from shapelsp.shapes.dtypes import DType
from shapelsp.shapes.matching import Matcher
from shapelsp.shapes.shape import Run, Shape, Sizes, fixed_rank, is_ranked, lost, runs_of
from shapelsp.shapes.sizes import Kind, Size, Symbol
from shapelsp.syntax.source import Located
from shapelsp.syntax.spans import Span

__all__ = ["Call", "FaultKind", "Rejected", "Split"]

_MAX_NESTING = 8


class Rejected(Exception):
    """The library refuses these arguments."""

    def __init__(self, message: str, kind: FaultKind, certain: bool, span: Span | None) -> None:
        self.message, self.kind, self.certain, self.span = message, kind, certain, span


class Split(Exception):
    """The rule must be run once for each outcome of a test."""

    def __init__(self, condition: Condition) -> None:
        self.condition = condition


class Call(Actor):
    """One use of a library function, method, layer or operator."""

    __slots__ = ("_matcher", "_nesting", "help", "invoked", "subject", "trusts_hint")

    def __init__(self, machine: Machine, node: Located, name: str = "", library: str | None = None) -> None:
        self._machine, self.node, self.name, self.library = machine, node, name, library
        self.subject: str | None = None  # how a message names the operation, if not by its name
        self.help: str | None = None  # shown if the call turns out to fail; set it only when it is right
        self.invoked = False
        self.trusts_hint = False  # an operand is a number only on the word of a hint such as `float`
        self._matcher: Matcher | None = None
        self._nesting = 0

    def named(self, name: str, library: str | None) -> Call:
        """Another operation at the same place."""
        return Call(self._machine, self.node, name, library)

    @property
    def matcher(self) -> Matcher:
        if self._matcher is None:
            self._matcher = Matcher(self._machine.facts)
        return self._matcher

    @property
    def has_matched(self) -> bool:
        return self._matcher is not None

    # Results

    def array(self, shape: Shape, dtype: DType) -> Array:
        return Array(shape, dtype, self.library or "other")

    def lost_shape(self) -> Shape:
        """A shape of which nothing is known, not even its rank."""
        return lost(Why.ARGUMENTS(f"`{self.short_name}` is not understood with these arguments"), self.place)

    def unknown(self, cause: Cause | None = None) -> Unknown:
        return Unknown(
            cause or Why.ARGUMENTS(f"`{self.short_name}` is not understood with these arguments"), self.place
        )

    # Requirements. Each reports what cannot hold, and assumes from here on what may.

    def equal(self, actual: Size, expected: Size) -> Size:
        return self.matcher.equal(actual, expected)

    def channels(self, actual: Size, expected: Size) -> Size:
        """As `equal`, for an axis that is as likely to be 1 as 3, whatever name it has."""
        size = self.resolve(actual)
        is_named = isinstance(size, Symbol) and size.kind is Kind.DECLARED
        if is_named and self.resolve(expected) == 1 and not self.facts.are_apart(size, 1):  # or the 1 is misplaced
            self.facts.assume(size, 1)
        return self.equal(actual, expected)

    def same_shape(self, actual: Shape, expected: Shape) -> Shape:
        return self.matcher.same(actual, expected)

    def broadcast(self, *shapes: Shape) -> Shape:
        return self.matcher.broadcast(*shapes)

    def broadcast_to(self, shape: Shape, target: Shape) -> Shape:
        return self.matcher.broadcast_to(shape, target)

    def require_dtype(self, array: Array, allowed: DType, what: str = "its input") -> None:
        if array.dtype.outside(allowed):
            wanted = " or ".join(_dtype_names(allowed))
            self.fail(f"`{self.short_name}` needs {what} to be {wanted}, not {array.dtype}", kind=FaultKind.DTYPE)

    def fail(
        self, message: str, *, kind: FaultKind = FaultKind.SHAPE, certain: bool = True, span: Span | None = None
    ) -> NoReturn:
        raise Rejected(message, kind, certain, span)

    # Axes

    def ranked(self, shape: Shape, *ranks: int, what: str = "its input") -> Sizes:
        """The sizes of a shape that must have one of these ranks, or any known rank if none is named."""
        shape = self.facts.settle_shape(shape)
        if ranks and (len(shape) not in ranks if is_ranked(shape) else fixed_rank(shape) > max(ranks)):
            wanted = " or ".join(map(str, ranks))
            noun = "axis" if ranks == (1,) else "axes"
            self.fail(f"`{self.short_name}` needs {what} to have {wanted} {noun}, but it is `[{self.spell(shape)}]`")
        possible = [rank for rank in ranks if rank >= fixed_rank(shape)]
        if len(runs := runs_of(shape)) == 1 and len(possible) == 1 and runs[0].kind is not Kind.DECLARED:
            return self._opened(shape, runs[0], runs[0].expanded(possible[0] - fixed_rank(shape)))
        if not is_ranked(shape):
            raise self.inside(shape)
        return shape

    def trailing(self, shape: Shape, count: int, what: str = "its input") -> tuple[Shape, Sizes]:
        """Splits off the last `count` axes of a shape that must have them."""
        if is_ranked(shape) and len(shape) < count:
            noun = "axis" if count == 1 else "axes"
            self.fail(
                f"`{self.short_name}` needs {what} to have at least {count} {noun}, but it is `[{self.spell(shape)}]`"
            )
        shape = self.expose(shape, -count) if count else shape
        tail = shape[len(shape) - count :]
        assert is_ranked(tail)
        return shape[: len(shape) - count], tail

    def expose(self, shape: Shape, *axes: int) -> Shape:
        """The same shape, with these axes outside any run, so that `shape[axis]` is a size for each of them."""
        shape = self.facts.settle_shape(shape)
        for axis in axes:
            if is_ranked(shape):
                if not -len(shape) <= axis < len(shape):
                    self.fail(f"axis {axis} is out of range for `[{self.spell(shape)}]`", kind=FaultKind.AXIS)
                continue
            reach = shape[: axis + 1] if axis >= 0 else shape[axis:][::-1]
            if not (runs := runs_of(reach)):
                continue
            run = runs[0]
            missing = (axis + 1 if axis >= 0 else -axis) - reach.index(run)
            if run.kind is Kind.DECLARED or missing > _MAX_NESTING or len(runs_of(shape)) > 1:
                raise self.inside(shape)
            if fixed_rank(shape) > reach.index(run):  # the run may be short, and the axis beyond it
                raise self.inside(shape)
            rest = Run(kind=run.kind, cause=run.count.cause, origin=run.count.origin)
            parts = (*run.expanded(missing), rest) if axis >= 0 else (rest, *run.expanded(missing))
            self.facts.assume_run(run, parts)
            at = shape.index(run)
            shape = (*shape[:at], *parts, *shape[at + 1 :])
        return shape

    def axis(self, shape: Shape, axis: int) -> int:
        """The position in the tuple `shape` of an axis that lies outside its runs. See `expose`."""
        if is_ranked(shape):
            self.expose(shape, axis)
        elif runs_of(shape[: axis + 1] if axis >= 0 else shape[axis:]):
            raise self.inside(shape)
        return axis % len(shape)

    def size(self, shape: Shape, axis: int) -> Size:
        size = self.expose(shape, axis)[axis]
        assert not isinstance(size, Run)
        return size

    def inside(self, shape: Shape) -> NotUnderstood:
        """To raise when the answer depends on the axes inside a run."""
        runs = runs_of(shape)
        self._machine.ranks.entered_runs.update(dict.fromkeys(run for run in runs if run.kind is Kind.DECLARED))
        m = self._machine
        m.ranks.entered_broadcasts.update(
            (m.ranks.leading_runs[run], None) for run in runs if run in m.ranks.leading_runs
        )
        for run in runs:
            if run.count.cause:
                return NotUnderstood(run.count.cause, run.count.origin)
        return NotUnderstood(Why.INSIDE_RUN("an operation reaches inside `*name` or `...`"))

    # Alternatives

    def narrow(self, value: Value) -> Value:
        """One alternative of a value. The rule is run again for the others."""
        if type(value) is Either and isinstance(value := self._machine.narrow(value), Either):
            raise Split(value.condition)
        return value

    def decide(self, condition: Condition) -> bool:
        """The outcome of a test. The rule is run once for each, if it is open."""
        if (outcome := self._machine.decisions.decide(condition)) is None:
            raise Split(condition)
        return outcome

    def has_dtype(self, value: Value, kind: DType) -> Value:
        """Whether an array, or its dtype, is of this kind, where that is open. An assert of it narrows the array."""
        return Truth(dtype_tests.is_within(self._machine, (value, kind)))

    # Calls

    def invoke(self, function: Value, *positional: Item, **named: Value) -> Value:
        return self.invoke_with(function, Arguments(positional, named))

    def invoke_with(self, function: Value, arguments: Arguments) -> Value:
        self.invoked = True
        return self._python.call(self._machine, function, arguments, self.node)

    def apply(self, name: str, rule: Callable[..., object], arguments: Arguments) -> Value:
        """Runs a rule that is not registered, as an operation of that name."""
        return self._python.apply(self._machine, name, rule, arguments, self.node)

    # What is taken for granted. Each keeps a finding lenient, and makes a proof conditional.

    def apply_layer(self, layer: Native, name: str, rule: Callable[..., object], arguments: Arguments) -> Value:
        """As `apply`. A fault is traced back to the layer's constructor."""
        m = self._machine
        outer, m.layer = m.layer, layer
        m.frame.layers += [layer] * any(layer.written)
        try:
            return self.apply(name, rule, arguments)
        finally:
            m.layer = outer

    def assume(self, assumption: str) -> None:
        """Something that a proof rests on, in words."""
        provisos.assume(self._machine, assumption)

    def assume_exact(self, left: Size, right: Size) -> None:
        """For two sizes that only rounding separates, where the library does not insist that they are equal.

        Any check may rest on it, since the names often cancel: `d / (d // 2)` is taken for 2.
        """
        if self._machine.ledger.is_proving and not certainty.is_zero(left - right, self.facts):
            self.assume(provisos.equality(self._machine, left, right))

    def assume_called_well(self, callback: Value) -> None:
        """For a function that is handed to code which is not followed."""
        function = callback.function if isinstance(callback, Partial) else callback
        if self._machine.ledger.is_proving and isinstance(function, Function):
            if any(map(has_shape, self.signature(function).hints.values())):
                self.assume_checked(f"`{function.qualified_name}` is called back with what its annotations admit")
            elif callee := self._python.own_callee(self._machine, function):
                self.assume_checked(f"a callback passes `{callee}` what its annotations admit")

    def assume_checked(self, assumption: str) -> None:
        """For a call that is not followed, and may be of an annotated function."""
        self._machine.ledger.require(Proviso(assumption))

    def not_below_zero(self, count: Size) -> Size:
        return provisos.assume_count(self._machine, count)

    def assume_at_most(self, small: Size, large: Size, result: Size) -> None:
        """For a bound that the library would clip. `result` is the size that depends on it."""

        def in_words() -> str:
            return f"the bounds in `{ast.unparse(self.node)}` lie within the axis"

        provisos.assume_at_most(self._machine, small, large, result, in_words)

    def assume_not_one(self, size: Size) -> None:
        provisos.assume_not_one(self._machine, size, keeps_rank=False)

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Guards a rule's recursion into a container, which may hold itself."""
        self._nesting += 1
        try:
            if self._nesting > _MAX_NESTING:
                raise NotUnderstood(Why.BUDGET("containers are nested too deeply"))
            yield
        finally:
            self._nesting -= 1

    def _opened(self, shape: Shape, run: Run, sizes: Sizes) -> Sizes:
        self.facts.assume_run(run, sizes)
        at = shape.index(run)
        opened = (*shape[:at], *sizes, *shape[at + 1 :])
        assert is_ranked(opened)
        return opened


def _dtype_names(allowed: DType) -> list[str]:
    if dtypes.JAXTYPING[str(allowed)].names == allowed.names:
        return [str(allowed)]
    kinds = (dtypes.BOOL, dtypes.INT, dtypes.UINT, dtypes.FLOAT, dtypes.COMPLEX, dtypes.KEY)
    return [str(kind & allowed) for kind in kinds if not kind.outside(allowed)]
