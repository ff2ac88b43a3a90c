"""A seeded sample of the table of graph breaks, tried again under real Dynamo."""

import random
import runpy
from pathlib import Path

from shapelsp.rules.evidence.untraceable import UNTRACEABLE

SCRIPT = Path(__file__).parents[2] / "scripts" / "untraceable.py"


def test_the_table_agrees_with_dynamo():
    script = runpy.run_path(str(SCRIPT))
    trials, rng = script["trials"](), random.Random(0)
    assert trials.keys() >= UNTRACEABLE
    sample = rng.sample(sorted(UNTRACEABLE), 10) + rng.sample(sorted(trials.keys() - UNTRACEABLE), 10)
    assert [name for name in sample if bool(script["breaks"](trials[name])) != (name in UNTRACEABLE)] == []
