"""Finds what an interpreter hides by running one padded block after another: races, and accesses out of bounds."""

import itertools
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from shapelsp.runtime.kernels.pallas_calls import (
    Call,
    block_lengths,
    equations_in,
    kernel_name,
    static_grid,
    uses_backend,
)
from shapelsp.runtime.kernels.pallas_walk import Access, Ref, Token, TooLong, Walk, fingerprint, is_known
from shapelsp.runtime.kernels.races import Ledger, race

_MOST_PROGRAMS = 1024

Point = tuple[int, ...]


def grid_faults(call: Call, target: str, reads: bool) -> list[str]:
    """`reads` makes it a fault to read out of bounds, whatever becomes of the values."""
    if static_grid(call) is None:
        return []
    if target == "tpu":
        with suppress(TooLong):
            return _shared_between_cores(call)
        return []
    check = _ConcurrentPrograms(call, reads)
    with suppress(TooLong):
        check.run()
    return list(check.faults.values())


def _points(grid: Sequence[int]) -> Iterable[Point]:
    """All of a small grid. Of a large one, the last program and the first ones."""
    total = math.prod(grid)
    numbers = range(total) if total <= _MOST_PROGRAMS else [total - 1, *range(_MOST_PROGRAMS)]
    return [tuple(map(int, np.unravel_index(number, grid))) if grid else () for number in numbers]


def _ref_name(call: Call, position: int) -> str:
    names = call["jaxpr"].debug_info.arg_names or ()
    return str(names[position]) if position < len(names) and names[position] else f"ref {position}"


def _block(call: Call, walk: Walk, number: int) -> Ref:
    """The block of one operand for the walk's program."""
    prefetched = call["grid_mapping"].num_index_operands
    mapping = call["grid_mapping"].block_mappings[number]
    indices = walk.run(mapping.index_map_jaxpr, [*map(np.int32, walk.point), *map(Ref, range(prefetched))])
    origin: list[int | Token] = []
    axes = []
    for axis, (index, length, kind) in enumerate(zip(indices, block_lengths(mapping), mapping.block_shape)):
        name = type(kind).__name__
        if not is_known(index) or name == "BoundedSlice" or any(getattr(kind, "padding", ())):
            origin.append(Token(fingerprint(*indices)))
        else:
            origin.append(int(index) * (1 if name == "Element" else length))
        if name != "Squeezed":
            axes.append((axis, length))
    return Ref(prefetched + number, origin, axes, in_array=True)


def _refs(call: Call, walk: Walk) -> list[Ref]:
    refs = [Ref(position) for position in range(len(call["jaxpr"].invars))]
    for number in range(len(call["grid_mapping"].block_mappings)):
        block = _block(call, walk, number)
        refs[block.position] = block
    return refs


def _shared_between_cores(call: Call) -> list[str]:
    """A TPU may give the steps of a parallel axis to different cores, and each writes back its whole output block."""
    mapping, grid = call["grid_mapping"], call["grid_mapping"].grid
    semantics = getattr(call.get("compiler_params"), "dimension_semantics", None) or ()
    own = [axis for axis in range(len(grid)) if len(semantics) == len(grid) or axis not in mapping.vmapped_dims]
    parallel = [axis for axis, kind in zip(own, semantics) if "parallel" in str(kind).lower()]
    if not parallel:
        return []
    faults = []
    for number in range(mapping.num_inputs, mapping.num_inputs + mapping.num_outputs):
        space = str(mapping.block_mappings[number].transformed_block_aval.memory_space).lower()
        if "any" in space or "hbm" in space:  # the kernel copies to it by itself
            continue
        walk = Walk(grid, mapping.vmapped_dims, None)
        first: dict[Any, Point] = {}
        compared = set()
        for walk.point in _points(grid):
            block = _block(call, walk, number)
            other = first.setdefault(tuple(block.origin), walk.point)
            axis = next((axis for axis in parallel if other[axis] != walk.point[axis]), None)
            if axis is None or axis in compared or not all(map(is_known, block.origin)):
                continue
            compared.add(axis)
            if len({_left_in(call, block, point, parallel) for point in (other, walk.point)}) > 1:
                faults.append(
                    f"`{kernel_name(call)}` has a race on `{_ref_name(call, block.position)}`: grid axis "
                    f'{own.index(axis)} is "parallel", but its steps share a block of that output\n'
                    'they may run on different cores; mark the axis "arbitrary"'
                )
    return faults


def _left_in(call: Call, block: Ref, point: Point, parallel: list[int]) -> int:
    """The fingerprint of what one core leaves in the block, if it runs only this step of the parallel axes."""
    mapping = call["grid_mapping"]
    walk = Walk(mapping.grid, mapping.vmapped_dims, None)
    steps = ([point[axis]] if axis in parallel else range(size) for axis, size in enumerate(mapping.grid))
    states: dict[Any, int] = {}
    for walk.point in itertools.product(*steps):
        refs = _refs(call, walk)
        for ref in refs:
            ref.state = states.get((ref.position, *ref.origin), 0)
        walk.run(call["jaxpr"], refs)
        states |= {(ref.position, *ref.origin): ref.state for ref in refs}
    return states[block.position, *block.origin]


class _ConcurrentPrograms:
    """On a GPU all programs run at once, and through Triton a block is only an offset into its array."""

    def __init__(self, call: Call, reads: bool) -> None:
        self._call, self._reads = call, reads
        mapping = call["grid_mapping"]
        first = mapping.num_index_operands
        outputs = first + mapping.num_inputs
        self._shapes = {first + number: each.array_aval.shape for number, each in enumerate(mapping.block_mappings)}
        self._ledgers = {at: Ledger(math.prod(shape)) for at, shape in self._shapes.items() if at >= outputs}
        self._ledgers |= {source: self._ledgers[outputs + result] for source, result in call["input_output_aliases"]}
        if any(map(_may_synchronise, equations_in(call["jaxpr"]))):
            self._ledgers = {}
        self._stores: dict[Any, tuple[int, int]] = {}  # the program and the value, by the elements stored
        self._program = 0
        self.faults: dict[Any, str] = {}

    def run(self) -> None:
        mapping = self._call["grid_mapping"]
        walk = Walk(mapping.grid, mapping.vmapped_dims, self._notice)
        for self._program, walk.point in enumerate(_points(mapping.grid)):
            walk.run(self._call["jaxpr"], _refs(self._call, walk))

    def _notice(self, access: Access) -> None:
        position, reading = access.ref.position, access.kind == "read"
        shape, ledger = self._shapes[position], self._ledgers.get(position)
        inside: Any = True
        for coordinate, length in zip(access.coordinates, shape):
            inside = inside & (coordinate >= 0) & (coordinate < length)
        kernel, name = kernel_name(self._call), _ref_name(self._call, position)
        outside = np.count_nonzero(access.mask & ~np.asarray(inside))
        if outside and uses_backend(self._call, "triton") and (self._reads or not reading):
            self.faults.setdefault(
                (position, reading),
                f"`{kernel}` {'reads' if reading else 'writes'} {outside} elements out of bounds of `{name}`, "
                f"past the end of an array of shape {shape}\na GPU does not pad the last block; is a `mask` missing?",
            )
        if ledger is None:
            return
        offsets = sum(each * math.prod(shape[axis + 1 :]) for axis, each in enumerate(access.coordinates))
        active, offsets = np.broadcast_arrays(access.mask & inside, offsets)
        where = np.asarray(offsets)[active]
        conflict = getattr(ledger, access.kind)(self._program, where)
        if access.kind == "write" and where.size:
            key = position, fingerprint(where)
            program, value = self._stores.get(key, (self._program, 0))
            self._stores[key] = self._program, access.value
            if program != self._program and value != access.value:
                conflict = conflict or "overwrites what another wrote"
        if conflict:
            self.faults.setdefault(position, race(kernel, name, conflict))


def _may_synchronise(equation: Any) -> bool:
    """Locks and counters are made of atomics on integers, and may put the programs in order."""
    return bool(equation.primitive.name.startswith("atomic_") and equation.invars[0].aval.dtype.kind in "iu")
