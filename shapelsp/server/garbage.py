"""When Python's collector runs. Each edit leaves a tree of garbage, and walking a whole project takes a second."""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SLOW_SECONDS = 0.05
_MOST_GROWTH = 1.1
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
    """Between two keys."""
    started = time.thread_time()
    gc.collect()
    if time.thread_time() - started <= _SLOW_SECONDS:
        return
    # Freezing strands the current tree, and on a slow machine it happens key after key.
    if sys.getallocatedblocks() > _MOST_GROWTH * _settled_blocks:
        collect_all()
    else:
        gc.freeze()


def collect_all() -> None:
    """When the user is away, or stranded trees have piled up."""
    gc.unfreeze()
    gc.collect()
    set_aside()
