"""Drawn programs that shard, against JAX on eight CPU devices. `SHARDINGS=5000` makes a long run."""

import json
import os
import re
import subprocess
import sys

from support import sharding
from support.inference import outcomes

from shapelsp.infer.outcome import Crash
from shapelsp.rules import load_rule


def test_what_jax_refuses_is_reported_and_the_rest_has_its_shape():
    load_rule("invalid-sharding")
    bodies = sharding.programs(seed=0, count=int(os.environ.get("SHARDINGS", "90")))
    # The number of devices is fixed when JAX starts, so it needs a process of its own.
    command, environment = [sys.executable, "-P", sharding.__file__], {**os.environ, "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, input=json.dumps(bodies), env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    real, inferred = json.loads(done.stdout), outcomes(sharding.module(bodies))
    problems = [
        f"{body}\n    {problem}"
        for at, (body, expected) in enumerate(zip(bodies, real))
        if (problem := difference(inferred[f"case{at}"], expected))
    ]
    assert not problems, "\n".join(problems)
    assert 0.2 < sum(isinstance(each, str) for each in real) / len(real) < 0.6


def difference(outcome, expected):
    assert not any(isinstance(each, Crash) for each in outcome.events)
    if isinstance(expected, str):
        return None if outcome.events else f"no finding for {expected}"
    if outcome.events:
        return f"false alarm: {outcome.events[0].message}"
    text = next((note.text for note in outcome.notes if note.kind == "return"), "")
    shapes = [dims.split() for dims in re.findall(r"\[([^\[\]]*)\]", text)]
    is_shown = isinstance(expected, list) and text  # a dict has no note
    return (
        f"inferred {text} for {expected}"
        if is_shown and shapes != [list(map(str, each)) for each in expected]
        else None
    )
