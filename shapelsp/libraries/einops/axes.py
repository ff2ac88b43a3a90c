"""Matches the sides of a pattern with shapes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from shapelsp.infer.operations.coercion import NotUnderstood, to_array, to_size, to_str
from shapelsp.infer.operations.context import Call, FaultKind
from shapelsp.infer.operations.registry import ARRAY_CLASSES
from shapelsp.infer.values import Array, Const, Value, leaves
from shapelsp.libraries.einops.patterns import Group, PatternError, Side
from shapelsp.shapes.causes import Why
from shapelsp.shapes.shape import Axis, Run, Shape, Sizes, element_count, fixed_rank, is_ranked, lost
from shapelsp.shapes.sizes import Size, floordiv, fresh, mod, product


class Axes:
    """What the names in one pattern stand for."""

    def __init__(self, call: Call, pattern: str, given: dict[str, Size], *, broadcasts: bool = False) -> None:
        self.call, self.pattern = call, pattern
        self.sizes = dict(given)
        self.runs: dict[str, Shape] = {}
        self.broadcasts = broadcasts

    def bind(self, *pairs: tuple[Side, Shape]) -> None:
        """Groups with several open axes come last, since other operands may settle them."""
        matched = [each for side, shape in pairs for each in self._paired(side, shape)]
        while matched:
            at = min(range(len(matched)), key=lambda index: len(self._open(matched[index][0])))
            self._bind_group(*matched.pop(at))

    def shape(self, side: Side) -> Shape:
        axes: list[Axis] = []
        for group in side:
            axes += self.runs.get(group.names[0].text, ()) if group.is_run else [self._known_product(group)]
        return tuple(axes)

    def _paired(self, side: Side, shape: Shape) -> list[tuple[Group, Size]]:
        runs = [at for at, group in enumerate(side) if group.is_run]
        if len(runs) > 1:
            raise NotUnderstood(Why.INSIDE_RUN("a pattern has two ellipses"))
        before = runs[0] if runs else len(side)
        after = len(side) - before - len(runs)
        text = self.pattern[side[0].start : side[-1].end] if side else ""
        head, middle, tail = split(self.call, shape, before, after, text, exactly=not runs)
        if runs:
            name = side[before].names[0].text
            merge = self.call.broadcast if self.broadcasts else self.call.same_shape
            self.runs[name] = merge(self.runs[name], middle) if name in self.runs else middle
        return list(zip((group for group in side if not group.is_run), head + tail))

    def _bind_group(self, group: Group, size: Size) -> None:
        call, missing, known = self.call, self._open(group), self._known_product(group)
        text = self.pattern[group.start : group.end]
        if not missing:
            call.subject = f"`{text}` in `{call.short_name}`"
            if self.broadcasts:
                self.sizes[group.names[0].text] = call.size(call.broadcast((known,), (size,)), 0)
            else:
                call.equal(size, known)
            if not call.matcher.doubts:
                call.subject = None
        elif len(missing) > 1:
            self.sizes |= {
                name: fresh(Why.ARGUMENTS("the sizes passed with a pattern are not known")) for name in missing
            }
        else:
            rest = call.resolve(mod(call.resolve(size), call.resolve(known)))
            if isinstance(rest, int) and rest:
                call.fail(f"`{text}` cannot split `{call.spell((size,))}` into parts of `{call.spell((known,))}`")
            call.facts.note_zero(rest)
            whole, part = call.resolve(size), call.resolve(known)
            self.sizes[missing[0]] = size if known == 1 else whole // part if rest == 0 else floordiv(size, known)

    def _open(self, group: Group) -> list[str]:
        return [name.text for name in group.names if name.number is None and name.text not in self.sizes]

    def _known_product(self, group: Group) -> Size:
        return product(
            element_count(self.runs.get(name.text, ())) if name.is_run else name.number or self.sizes.get(name.text, 1)
            for name in group.names
        )


def split(
    call: Call, shape: Shape, before: int, after: int, text: str, *, exactly: bool = False
) -> tuple[Sizes, Shape, Sizes]:
    """The first `before` axes, the last `after`, and those between, of which there are none if `exactly`."""
    shape, count = call.facts.settle_shape(shape), before + after
    if (is_ranked(shape) and len(shape) < count) or (exactly and fixed_rank(shape) > count):
        wanted = f"{'' if exactly else 'at least '}{count} {'axis' if count == 1 else 'axes'}"
        call.fail(f"`{text}` in `{call.short_name}` needs {wanted}, but the array is `[{call.spell(shape)}]`")
    head = _leading(shape)[:before]
    rest = shape[len(head) :]
    if exactly:
        after = min(len(_leading(rest[::-1])), before - len(head))
        before = count - after
    tail = _leading(rest[::-1])[:after][::-1]
    rest = rest[: len(rest) - len(tail)]
    first, last = before - len(head), after - len(tail)
    try:
        if exactly:
            return head + call.ranked(rest, first) + tail, (), ()
        rest, more_tail = call.trailing(rest, last)
        rest = call.expose(rest, first - 1) if first else rest
        return head + _leading(rest[:first]), rest[first:], more_tail + tail
    except NotUnderstood as gap:
        cause = gap.cause or Why.INSIDE_RUN("a pattern reaches inside `...`")
        head += tuple(fresh(cause) for _ in range(first))
        if exactly:
            return head + tail, (), ()
        return head, lost(cause, gap.origin), (*(fresh(cause) for _ in range(last)), *tail)


@contextmanager
def reading(call: Call, pattern: Value) -> Iterator[str]:
    """Gives the text of a pattern, and reports what is found wrong with it."""
    text = to_str(call, pattern)
    try:
        yield text
    except PatternError as error:
        literal = call.narrow(pattern)
        place = literal.place if isinstance(literal, Const) else None
        span = place and place.span_within(text, error.start, error.end)
        here = call.place.span
        inside = place and span and place.source is call.place.source and here.line <= span.line <= here.end_line
        call.fail(str(error), kind=FaultKind.PATTERN, span=span if inside else None)


def given_sizes(call: Call, named: dict[str, Value]) -> dict[str, Size]:
    sizes: dict[str, Size] = {}
    for name, value in named.items():
        try:
            sizes[name] = to_size(call, value)
        except NotUnderstood as gap:
            sizes[name] = fresh(gap.cause or Why.ARITHMETIC(f"the size of `{name}` is not known"))
    return sizes


def operand(call: Call, value: Value) -> Array:
    """Patterns serve every library. An unknown operand is taken to be of the one that the function works with."""
    if call.library is None:
        nearby = [leaf for each in call.frame.variables.values() for leaf in leaves(each)]
        libraries = (
            {call.regions[-1].library} if call.regions else {each.library for each in nearby if isinstance(each, Array)}
        )
        if len(libraries) == 1 and libraries <= ARRAY_CLASSES.keys():
            call.library = libraries.pop()
    return to_array(call, value)


def _leading(shape: Shape) -> Sizes:
    """The sizes before the first run."""
    sizes = []
    for axis in shape:
        if isinstance(axis, Run):
            break
        sizes.append(axis)
    return tuple(sizes)
