import os

import pytest

from shapelsp.project.resources import default_jobs

V1, V2 = "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n1:name=systemd:/\n", "0::/pod/x\n"
GIB = 2**30


@pytest.mark.parametrize(
    ("cores", "groups", "limits", "expected"),
    [
        (64, "", {}, 8),
        (3, V2, {"pod/x/cpu.max": "max 100000", "pod/x/memory.max": "max"}, 3),
        (64, V2, {"pod/x/cpu.max": "250000 100000"}, 3),
        (64, V2, {"pod/x/cpu.max": "max 100000", "pod/cpu.max": "50000 100000"}, 1),
        (64, V2, {"memory.max": GIB}, 2),
        (64, V2, {"memory.high": 1}, 1),
        (64, V2, {"cpu.max": "1 0", "memory.max": "much"}, 8),
        (64, V1, {"cpu,cpuacct/cpu.cfs_quota_us": 400000, "cpu,cpuacct/cpu.cfs_period_us": 100000}, 4),
        (64, V1, {"cpu,cpuacct/cpu.cfs_quota_us": -1, "cpu,cpuacct/cpu.cfs_period_us": 100000}, 8),
        (64, V1, {"memory/docker/x/memory.limit_in_bytes": 2 * GIB, "memory/memory.limit_in_bytes": 2**63}, 5),
    ],
)
def test_the_default_number_of_jobs(tree, monkeypatch, cores, groups, limits, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda _: 2**20, raising=False)
    files = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in limits.items()}
    assert default_jobs(str(tree({"proc/self/cgroup": groups, **files}))) == expected
