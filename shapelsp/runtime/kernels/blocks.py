"""Relates the axes of a kernel's inputs to its blocks."""

import math
from collections.abc import Iterator, Sequence

from shapelsp.runtime.kernels.cases import Case, Launch


def grid_notes(launches: Sequence[tuple[Case, Launch]]) -> Iterator[str]:
    """What these launches, all that were made, cannot have shown."""
    if launches and all(launch.grid is not None and math.prod(launch.grid) == 1 for _, launch in launches):
        yield "every case ran on a grid of ONE block, which shows little"
    blocked = any(launch.blocks or any(1 < block < length for length, block in launch.tiles) for _, launch in launches)
    if blocked and not any(_leaves_remainder(case, launch) for case, launch in launches):
        yield "NO size left a remainder of a block"


def _leaves_remainder(case: Case, launch: Launch) -> bool:
    sizes = [size for size in case.sizes.values() if isinstance(size, int)]
    for length, block in launch.tiles:
        padded = length not in sizes and any(length - block < size < length for size in sizes)
        if block and (length % block or padded):
            return True
    return any(length % block for length in launch.lengths or sizes for block in launch.blocks if length > 1)


def programs(launches: Sequence[Launch]) -> int:
    return sum(math.prod(launch.grid or ()) for launch in launches)


def block_of_axis(before: Sequence[Launch], after: Sequence[Launch], size: int) -> int | None:
    """The block that divides an axis, from the launches before and after that axis alone was stretched to `size`."""
    found = []
    for old, new in zip(before, after):
        grown = {now for was, now in zip(old.grid or (), new.grid or ()) if now != was}
        if new.tiles:
            tiled = [block for (was, _), (now, block) in zip(old.tiles, new.tiles) if now != was and block < now]
            # Without block specs, each program finds its own part.
            found += tiled or [size // count for count in grown if count and size % count == 0]
            continue
        smaller = [block for block in new.blocks if block < size]
        if exact := [block for block in (1, *smaller) if -(-size // block) in grown]:
            found += exact
        elif all(block < size for block in new.blocks if block not in old.blocks):  # no block spans the whole axis
            found += smaller
    return max(found, default=None)
