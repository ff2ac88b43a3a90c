"""Every rule is compared with the real library. The probes are the data in `probes/`."""

import runpy
from pathlib import Path

import pytest
from support.oracle import disagreements

BATCH = 40
PROBES = {path.stem: runpy.run_path(str(path))["PROBES"] for path in sorted(Path(__file__).parent.glob("probes/*.py"))}


@pytest.mark.parametrize(
    "batch",
    [
        pytest.param(probes[start : start + BATCH], id=f"{name}-{start}")
        for name, probes in PROBES.items()
        for start in range(0, len(probes), BATCH)
    ],
)
def test_rule_agrees_with_the_library(batch):
    problems = [problem for probe in batch for problem in disagreements(probe)]
    assert not problems, "\n".join(problems)
