"""The cases that `thorough` adds to the ordinary ones."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from shapelsp.runtime.declared import Function, Size, VerifyOptions
from shapelsp.runtime.hint_matching import array_hints
from shapelsp.runtime.kernels.blocks import block_of_axis, programs
from shapelsp.runtime.kernels.cases import (
    LARGE,
    NEGATIVE,
    PADDED,
    REMAINDER,
    SEVERAL,
    TINY,
    TRANSPOSED,
    Backend,
    Case,
    Discrepancy,
    Launch,
    Variation,
)
from shapelsp.runtime.kernels.comparing import to_numpy
from shapelsp.runtime.kernels.drawing import Parameters, allowed_dtypes, draw_case
from shapelsp.runtime.trees import dtype_name, is_array, leaves

_USUAL_DTYPES = ("float32", "bfloat16", "float16")
_OTHER_DTYPES = ("float64", "int64", "int32", "int16", "int8", "uint8")  # few kernels are meant for all of these
_DELIBERATE = (AssertionError, ValueError, NotImplementedError)
_SEVERAL = Variation(SEVERAL, refusals=(Exception,))
_REMAINDER = Variation(REMAINDER, refusals=(Exception,))
_PROBE_SIZE = 4096  # longer than nearly any block
_MOST_ELEMENTS, _MOST_PROGRAMS = 1 << 22, 256  # that an interpreter gets through in seconds

Sizes = dict[str, Size]


def added_cases(
    function: Function,
    parameters: Parameters,
    hints: dict[str, Any],
    options: VerifyOptions,
    backend: Backend,
    ordinary: list[Case],
    target: str,
) -> list[Case]:
    # The last of the first two cases has the long axis that an overflow or a stride needs to show.
    index = min(len(ordinary) - 1, 1)
    base = ordinary[index]

    def draw(sizes: Sizes, variation: Variation) -> Case:
        return draw_case(parameters, hints, options, backend, sizes, index, variation)

    def survey(sizes: Sizes) -> list[Launch]:
        try:
            return backend.survey(function, draw(sizes, Variation()), target)
        except Discrepancy:
            return []

    added: list[Case] = []
    axes = {name for name, size in base.sizes.items() if isinstance(size, int) and size and name not in parameters}
    pinned = {name.lstrip("*") for name in options.get("sizes", {})}
    resizing = _Resizing(ordinary[0], survey, pinned)
    for sizes, variation in resizing.sizes(axes & _free_axes(ordinary[0], options)):
        if all(sizes != case.sizes for case in (*ordinary, *added)):
            added.append(draw(sizes, variation))
    for variation in _variations(hints):
        if backend.can_hold(variation, target) and _differs(case := draw(base.sizes, variation), base):
            added.append(case)
    return added


def _variations(hints: dict[str, Any]) -> Iterator[Variation]:
    yield from map(Variation, (LARGE, NEGATIVE, TINY))
    inputs = [hint for name, each in hints.items() if name != "return" for hint in array_hints(each)]
    for dtype in (*_USUAL_DTYPES, *_OTHER_DTYPES):
        if any(dtype in allowed_dtypes(hint) for hint in inputs):
            yield Variation(f"{dtype} inputs", dtype, () if dtype in _USUAL_DTYPES else (Exception,))
    yield from (Variation(name, refusals=_DELIBERATE) for name in (TRANSPOSED, PADDED))


def _arrays(case: Case) -> list[Any]:
    return [leaf for _, leaf in leaves(case.arguments, "") if is_array(leaf)]


def _differs(case: Case, base: Case) -> bool:
    """Whether the variation found an input to apply to."""
    pairs = list(zip(_arrays(case), _arrays(base)))
    if case.variation.dtype:
        return any(ours.dtype != theirs.dtype for ours, theirs in pairs)
    if case.variation.name in (TRANSPOSED, PADDED):
        return any(_strides(ours) != _strides(theirs) for ours, theirs in pairs)
    floating = (map(to_numpy, pair) for pair in pairs if "float" in dtype_name(pair[0]))
    return any(not np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in floating)


def _strides(array: Any) -> Any:
    return array.strides if isinstance(array, np.ndarray) else array.stride()


class _ReadSizes(dict[str, Size]):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Size:
        self.read.add(name)
        return super().__getitem__(name)


def _free_axes(case: Case, options: VerifyOptions) -> set[str]:
    """Lengths or indices that `inputs` builds without a look at an axis may hold only for the size that it has."""
    if "inputs" not in options:
        return set(case.sizes)
    sizes = _ReadSizes(case.sizes)
    built = options["inputs"](sizes, np.random.default_rng(0))
    return set(case.sizes) if all("float" in dtype_name(leaf) for _, leaf in leaves(built, "")) else sizes.read


class _Resizing:
    """Finds sizes from the kernel's own blocks, by watching how its launches change with each axis.

    An axis that `sizes` pins may carry a condition that nothing states, such as being a multiple of the block. So it
    grows only if the kernel visibly follows it, and gets a remainder only if the grid rounds up to cover one.
    """

    def __init__(self, case: Case, survey: Callable[[Sizes], list[Launch]], pinned: set[str]) -> None:
        self._survey, self._pinned = survey, pinned
        self._base: dict[str, Any] = case.sizes
        self._elements = max((math.prod(array.shape) for array in _arrays(case)), default=1)

    def sizes(self, axes: set[str]) -> Iterator[tuple[Sizes, Variation]]:
        if not (launches := self._survey(self._base)):
            return
        blocks = {name: block for name in self._base if name in axes and (block := self._block(name, launches))}
        several = self._base
        for (name, block), count in zip(blocks.items(), itertools.cycle((3, 2))):
            if name not in self._pinned or self._base[name] <= block:
                several = self._changed(several, name, count * block)
        yield several, _SEVERAL
        ragged = several
        for name, block in blocks.items():
            whole = max(several[name] // block, 1) * block
            size = whole + (block // 2 | 1)
            if block > 1 and (name not in self._pinned or self._rounds_up(name, whole, size)):
                ragged = self._changed(ragged, name, size)
        yield ragged, _REMAINDER

    def _block(self, name: str, launches: list[Launch]) -> int | None:
        factor = 2
        while self._base[name] * factor < _PROBE_SIZE and self._elements * factor < _MOST_ELEMENTS:
            factor *= 2
        while factor > 1:
            size = self._base[name] * factor
            if stretched := self._survey(self._base | {name: size}):
                follows = programs(stretched) != programs(launches) or any(launch.loops for launch in stretched)
                return block_of_axis(launches, stretched, size) if follows or name not in self._pinned else None
            factor //= 4
        return None

    def _rounds_up(self, name: str, whole: int, size: int) -> bool:
        exact, longer = (programs(self._survey(self._base | {name: each})) for each in (whole, size))
        return 0 < exact < longer

    def _changed(self, sizes: dict[str, Any], name: str, size: int) -> dict[str, Any]:
        """With the new size, if the kernel takes it and the case stays quick."""
        changed = sizes | {name: size}
        growth = math.prod(changed[each] / was for each, was in self._base.items() if changed[each] != was)
        if self._elements * growth > _MOST_ELEMENTS:
            return sizes
        return changed if 0 < programs(self._survey(changed)) <= _MOST_PROGRAMS else sizes
