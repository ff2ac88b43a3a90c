"""Which axes of a signature are one, and what each is called."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from shapelsp.annotate.claims import ANY_AXES
from shapelsp.annotate.generalising import is_whole
from shapelsp.annotate.samples import LIST, RETURN, Origin, Path, Sample, SeenArray, differ, is_lost
from shapelsp.shapes.shape import Axis, Run, Shape, runs_of
from shapelsp.shapes.sizes import Formula, Kind, Symbol, substitute


class Position(NamedTuple):
    """One axis of an array, or the run in its middle."""

    path: Path
    start: int  # counted from the end if it is negative
    trailing: int | None = None  # for a run: the number of axes after it

    def of(self, shape: Shape) -> Shape:
        return (shape[self.start],) if self.trailing is None else shape[self.start : len(shape) - self.trailing]


@dataclass(eq=False)
class _Group:
    members: list[Position]
    stretching: set[Position] = field(default_factory=set)  # which only have to broadcast to the first
    is_split: bool = False  # the code needs it to fit an earlier group, which some call contradicts


@dataclass
class Context:
    """What the function's source says of names and numbers."""

    reserved: set[str]  # by its annotations
    stated: dict[Path, tuple[str, ...]]  # by comments that hold
    numbers: set[int]  # written in it or in its class
    is_layer: bool
    is_loose: bool  # axes that share with none go unnamed, but for those of the first array
    inherited: dict[Axis, str]  # the names of its callers' axes, to which its own are added


def dim_strings(samples: list[Sample], paths: list[Path], context: Context) -> dict[Path, str]:
    """`paths` has the parameters first."""
    has_run = False
    layouts: dict[Path, list[Position]] = {}
    for path in paths:
        layouts[path] = _layout(path, [each for sample in samples for each in sample.arrays(path)], has_run)
        has_run |= any(each.trailing is not None for each in layouts[path])
    groups = _grouped(samples, [each for layout in layouts.values() for each in layout])
    words = _Namer(samples, context, layouts).words(groups)
    return {path: " ".join(context.stated.get(path) or map(words.__getitem__, layouts[path])) for path in paths}


def _layout(path: Path, arrays: list[SeenArray], after_run: bool) -> list[Position]:
    shapes = [each.shape for each in arrays]
    runs = [(shape.index(run), len(shape) - shape.index(run) - 1) for shape in shapes for run in runs_of(shape)]
    least = min(len(shape) - len(runs_of(shape)) for shape in shapes)
    if runs:
        trailing = min(least, *(after for _, after in runs))
        leading = min(least - trailing, *(before for before, _ in runs))
    elif all(len(shape) == least for shape in shapes):
        return [Position(path, at) for at in range(least)]
    else:  # a layer works on the last axis, and a result that varies by itself keeps the first
        leading = int(least > 0 and path[0] == RETURN and not after_run)
        trailing = int(least > leading)
    ends = [Position(path, at) for at in range(-trailing, 0)]
    return [*(Position(path, at) for at in range(leading)), Position(path, leading, trailing), *ends]


def _grouped(samples: list[Sample], positions: list[Position]) -> list[_Group]:
    groups: list[_Group] = []
    for position in positions:
        own = _Group([position])
        for group in groups:
            first = group.members[0]
            if (first.trailing is None) != (position.trailing is None):
                continue
            ties = [tie for each in group.members for sample in samples if (tie := _tie(sample, each, position))]
            if not ties:
                continue
            stretches = position.path[0] != RETURN and all(tie == "broadcast" for tie in ties)
            firm = [each for each in group.members if each not in group.stretching]
            if any(_parts(sample, each, position, stretches) for each in firm for sample in samples):
                own.is_split = True
                continue
            group.members.append(position)
            group.stretching.update([position] * stretches)
            break
        else:
            groups.append(own)
    return groups


def _pairs(sample: Sample, one: Position, other: Position) -> Iterator[tuple[SeenArray, SeenArray]]:
    if one.path == other.path:
        return ((each, each) for each in sample.arrays(one.path))
    return ((left, right) for left in sample.arrays(one.path) for right in sample.arrays(other.path))


def _tie(sample: Sample, one: Position, other: Position) -> str | None:
    """How a trial shows that two are equal. That they are one number may be chance."""
    for left, right in _pairs(sample, one, other) if sample.origin is Origin.TRIAL else ():
        for ours, theirs in ((left.shape, right.shape), (left.resolved, right.resolved)):
            axes = one.of(ours)
            if axes and axes == other.of(theirs) and not any(isinstance(each, int) for each in axes):
                is_guess = one.trailing is None and (left.stretched[one.start] or right.stretched[other.start])
                return "broadcast" if is_guess and ours is left.resolved else "exact"
    return None


def _parts(sample: Sample, one: Position, other: Position, stretches: bool) -> bool:
    """Whether this sample speaks against giving them one name."""
    for left, right in _pairs(sample, one, other):
        ours, theirs = one.of(left.resolved), other.of(right.resolved)
        if len(ours) != len(theirs):
            return True
        for a, b in zip(ours, theirs):
            if a == b or (stretches and b == 1):
                continue
            if sample.origin is Origin.INNER:  # it is taken before the call, which may yet tie them
                if 1 in (a, b) or (isinstance(a, int) and isinstance(b, int)):
                    return True
            elif sample.origin is Origin.TRIAL:
                if is_whole(sample) or not (is_lost(a) or is_lost(b)):
                    return True
            elif differ(a, b):
                return True
    return False


class _Namer:
    def __init__(self, samples: list[Sample], context: Context, layouts: dict[Path, list[Position]]) -> None:
        self._samples, self._context, self._layouts = samples, context, layouts
        self._trials = [each for each in samples if each.origin is Origin.TRIAL]
        self._taken = context.reserved | {word for words in context.stated.values() for word in words}
        self._names: dict[_Group, str] = {}

    def words(self, groups: list[_Group]) -> dict[Position, str]:
        """The author's own words go first, so that no weaker source takes one of them."""
        for group in groups:
            if word := next(self._written(group), None) or self._number(group):
                self._names[group] = word
        for source in (self._of_variables, self._of_settings, self._of_callers, self._of_callees, self._made_up):
            for group in groups:
                if group not in self._names and self._is_steady(group):
                    if name := next((each for each in source(group) if self._is_free(each)), None):
                        self._names[group] = name
                        self._taken.add(name)
        for group, name in self._names.items():
            if name.isidentifier():
                for _, axis in self._axes(group, self._trials):
                    if not isinstance(axis, int):
                        self._context.inherited.setdefault(axis, name)
        return {each: self._word(group, each, groups) for group in groups for each in group.members}

    def _word(self, group: _Group, position: Position, groups: list[_Group]) -> str:
        name = self._names.get(group)
        if position.trailing is not None:
            return f"*{name}" if name and (len(group.members) > 1 or position.path[0] != RETURN) else ANY_AXES
        if name is None:
            return self._formula(group, groups) or "_"
        return f"#{name}" if position in group.stretching else name

    def _axes(self, group: _Group, samples: list[Sample], resolved: bool = False) -> Iterator[tuple[Sample, Axis]]:
        for sample in samples:
            for member in group.members:
                for array in sample.arrays(member.path) if member not in group.stretching else ():
                    if len(axes := member.of(array.resolved if resolved else array.shape)) == 1:
                        if isinstance(axes[0], Run) == (member.trailing is not None):
                            yield sample, axes[0]

    def _is_steady(self, group: _Group) -> bool:
        """Whether an axis that shares with no other should have a name. The items of a list may differ in it."""
        first = group.members[0]
        if len(group.members) > 1:
            return LIST not in first.path[1:]
        is_stretched = first.trailing is None and any(
            array.stretched[first.start] for sample in self._trials for array in sample.arrays(first.path)
        )
        is_minor = first.path != next(iter(self._layouts)) and first.path[0] != RETURN
        if group.is_split or LIST in first.path[1:] or (is_minor and (is_stretched or self._context.is_loose)):
            return False
        sizes = ({first.of(array.resolved) for array in sample.arrays(first.path)} for sample in self._trials)
        return first.path[0] != RETURN or all(len(each) < 2 for each in sizes)

    def _is_free(self, name: str) -> bool:
        return name.isidentifier() and name[0] != "_" and not keyword.iskeyword(name) and name not in self._taken

    def _written(self, group: _Group) -> Iterator[str]:
        yield from (
            sample.declared[axis] for sample, axis in self._axes(group, self._trials) if axis in sample.declared
        )
        for member in group.members:
            words, layout = self._context.stated.get(member.path, ()), self._layouts[member.path]
            if len(words) == len(layout) and member not in group.stretching and member.trailing is None:
                if [word == ANY_AXES for word in words] == [each.trailing is not None for each in layout]:
                    yield from [word for word in [words[layout.index(member)]] if word != "_"]

    def _number(self, group: _Group) -> str | None:
        """One that the code itself fixes, whatever the instance."""
        generic = [each for each in self._trials if each.is_generic]
        sizes = {axis for _, axis in self._axes(group, self._samples, resolved=True) if isinstance(axis, int)}
        arrays = [(member, each) for member in group.members for one in generic for each in one.arrays(member.path)]
        if group.members[0].trailing is not None or len(sizes) != 1 or not arrays:
            return None
        (size,) = sizes
        if any(each.resolved[member.start] != size or each.stretched[member.start] for member, each in arrays):
            return None
        return str(size) if size in (1, 2) or (size > 0 and size in self._context.numbers) else None

    def _formula(self, group: _Group, groups: list[_Group]) -> str | None:
        """A sum or product of the axes of the first array, which jaxtyping has bound by the time of the result."""
        trials = [each for each in self._trials if each.arrays(group.members[0].path)]
        if group.members[0].path[0] != RETURN or len(trials) != 1 or not trials[0].is_generic:
            return None
        sizes = {axis for _, axis in self._axes(group, trials, resolved=True)}
        bound = {
            axis: Symbol(self._names[each])
            for each in groups
            if self._names.get(each, "").isidentifier() and len(path := each.members[0].path) == 1
            if path[0] != RETURN and all(len(one.parts[path]) == len(one.arrays(path)) for one in trials)
            for _, axis in self._axes(each, trials, resolved=True)
        }
        size = sizes.pop() if len(sizes) == 1 else None
        if type(size) is not Formula or not all(atom in bound for term in size.terms for atom, _ in term):
            return None
        if any(each.stretched[group.members[0].start] for each in trials[0].arrays(group.members[0].path)):
            return None
        calls = [each for each in self._samples if each.origin is Origin.CALL]
        if any(factor < 0 for factor in size.terms.values()) or len({each.outline for each in calls}) > 1:
            return None
        return str(substitute(size, bound.__getitem__))

    def _of_variables(self, group: _Group) -> Iterator[str]:
        for sample, axis in self._axes(group, self._trials):
            yield from [sample.names[axis]] if axis in sample.names and not isinstance(axis, int) else []

    def _of_settings(self, group: _Group) -> Iterator[str]:
        for resolved in (False, True):
            yield from (_own_name(axis) for _, axis in self._axes(group, self._trials, resolved))
        for sample, axis in self._axes(group, self._trials, resolved=True):
            yield from map(_own_name, sample.aliases.get(axis, ()))

    def _of_callers(self, group: _Group) -> Iterator[str]:
        """The shortest is the least likely to be about one caller alone."""
        passed = self._axes(group, [each for each in self._samples if each.origin is not Origin.TRIAL])
        names = (self._context.inherited.get(axis) or _own_name(axis) for _, axis in passed)
        yield from sorted(names, key=len) if group.members[0].path[0] != RETURN else ()

    def _of_callees(self, group: _Group) -> Iterator[str]:
        for sample, axis in self._axes(group, self._trials):
            yield "" if isinstance(axis, int) else sample.inner_names.get(axis, "")
        # An instance that had to be tried as it was built fixes the size, which is then likely to be an argument.
        if any(isinstance(axis, int) for _, axis in self._axes(group, self._trials, resolved=True)):
            calls = [each for each in self._samples if each.origin is Origin.CALL]
            for sample, axis in self._axes(group, calls, resolved=True):
                if all(each.resolved.count(axis) == 1 for each in sample.arrays(group.members[0].path)):
                    yield sample.names.get(axis, "")

    def _made_up(self, group: _Group) -> Iterator[str]:
        first = group.members[0]
        if first.path[0] == RETURN and len(group.members) == 1:
            return
        rank = len(self._layouts[first.path])
        is_leading = first.start == 0 and rank > 1 and first.path == next(iter(self._layouts))
        if is_leading and (self._context.is_layer or first.trailing is not None):
            yield "batch"
        stem = "out" if first.path[0] == RETURN else str(first.path[0]).strip("_") or "axis"
        part = "len" if rank == 1 else "last" if first.start == -1 else abs(first.start)
        name = f"{stem}_{part if first.trailing is None else 'shape'}"
        yield name
        yield from (f"{name}_{number}" for number in count(2))


def _own_name(axis: Axis) -> str:
    """The last part of `config.n_embd`."""
    if isinstance(axis, Run):
        return axis.name or ""
    is_named = isinstance(axis, Symbol) and axis.kind is not Kind.FREE
    return re.sub(r".*\.", "", str(axis)).strip("_") if is_named else ""
