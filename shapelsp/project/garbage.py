"""Keeps Python's collector off syntax trees, which are millions of objects that all survive."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_owns_process = False


def collect_seldom() -> None:
    gc.set_threshold(100_000, 10, 10)


def own_process() -> None:
    """For a process that only checks files. In any other, such as mypy's, the collector is left alone."""
    global _owns_process
    _owns_process = True
    collect_seldom()


@contextmanager
def lasting() -> Iterator[None]:
    """What is made inside, and what is alive by then, is walked only by `reclaim`."""
    if not _owns_process:
        yield
        return
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def reclaim() -> None:
    """After the trees have been dropped, since they lie in cycles."""
    if _owns_process:
        gc.unfreeze()
    gc.collect()
