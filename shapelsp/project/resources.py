"""How many worker processes this machine, or the container on it, has room for."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress

from shapelsp.project.paths import ancestors, read_leniently

_MOST_JOBS = 8  # each worker parses the shared imports again, so more add memory and little speed
_BYTES_PER_JOB = 400 * 2**20  # a worker that holds as many trees as it may


def default_jobs(system: str = "/") -> int:
    """`system` is the folder that holds `proc` and `sys`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = [_MOST_JOBS, cores]
    with suppress(AttributeError, ValueError, OSError):
        if (pages := os.sysconf("SC_PHYS_PAGES")) > 0:
            limits.append(pages * os.sysconf("SC_PAGE_SIZE") // _BYTES_PER_JOB)
    for group in _control_groups(system):
        match _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if period:
                limits.append(math.ceil(quota / period))
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += (size // _BYTES_PER_JOB for size in _numbers(group, name))
    return max(min(limits), 1)


def _control_groups(system: str) -> Iterator[str]:
    """This process's groups and those above, whose limits hold too. In a container, its own may be the topmost."""
    for line in read_leniently(os.path.join(system, "proc/self/cgroup")).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or {"cpu", "memory"} & set(controllers.split(",")):  # version 2 names none
            mount = os.path.join(system, "sys/fs/cgroup", controllers)
            yield from (os.path.join(mount, group.lstrip("/")) for group in ancestors(path))


def _numbers(group: str, *names: str) -> list[int]:
    """Empty where there is no limit, which reads `max` or `-1`."""
    words = [word for name in names for word in read_leniently(os.path.join(group, name)).split()]
    return list(map(int, words)) if all(word.isdecimal() for word in words) else []
