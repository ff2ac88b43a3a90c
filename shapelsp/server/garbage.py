"""When Python's collector runs. Each edit leaves a tree of garbage, and walking a whole project takes a second."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Survivors are set aside once there are this many, and a tenth of the heap. Each time strands the current tree.
_MOST_SURVIVORS = 250_000
_settled_blocks = 0


@contextmanager
def put_off() -> Iterator[None]:
    """While the user is waiting."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def set_aside() -> None:
    """What exists now is walked only by `collect_all`."""
    global _settled_blocks
    gc.freeze()
    _settled_blocks = sys.getallocatedblocks()


def collect_recent() -> None:
    """Between two keys, so it never walks what was set aside."""
    gc.collect()
    if sys.getallocatedblocks() - _settled_blocks > max(_MOST_SURVIVORS, _settled_blocks // 10):
        set_aside()


def collect_all() -> None:
    """When the user is away."""
    gc.unfreeze()
    gc.collect()
    set_aside()
