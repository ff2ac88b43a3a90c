"""When Python's collector runs. Each edit leaves a tree of garbage, and walking a whole project takes a second."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SLOW_SECONDS = 0.05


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
    gc.freeze()


def collect_recent() -> None:
    """Between two keys."""
    started = time.thread_time()
    gc.collect()
    if time.thread_time() - started > _SLOW_SECONDS:
        set_aside()


def collect_all() -> None:
    """When the user is away."""
    gc.unfreeze()
    gc.collect()
    set_aside()
