"""Whole programs, model-written and labelled by running them.

In `shapes/`, `varied/` and `awkward/`, each program is correct, and each `# mutant:` comment holds a replacement for
its line that fails at run time. In `compile/`, a line with an `# expect:` comment is hostile to compilation, and no
other is. The code below `# --- proof ---` shows this with the real library; shapelsp never sees it.

`outcomes/` lists each bug as caught or missed, so that a lost one cannot hide behind a gained one. After a gain, or
with a new program, `UPDATE_OUTCOMES=1 pytest tests/programs` writes the lists again. It never records a loss.
"""

import os

import pytest
from support.programs import FOLDER, score_compile, score_shapes

FALSE_ALARMS = {"awkward": ["torch_tiled_superres:28 shape-mismatch"]}  # `in_ch == out_ch`, unstated


@pytest.mark.parametrize("kind", ["shapes", "compile", "varied", "awkward"])
def test_the_same_bugs_are_caught_and_correct_code_is_clean(kind):
    score = score_compile() if kind == "compile" else score_shapes(kind)
    assert score.false_alarms == FALSE_ALARMS.get(kind, [])
    listing = FOLDER / "outcomes" / f"{kind}.txt"
    listed = dict(line.split() for line in listing.read_text().splitlines())
    assert [bug for bug in score.missed if listed.get(bug) == "caught"] == [], "these are no longer caught"
    outcomes = dict.fromkeys(score.caught, "caught") | dict.fromkeys(score.missed, "missed")
    if os.environ.get("UPDATE_OUTCOMES"):
        listing.write_text("".join(f"{bug} {outcome}\n" for bug, outcome in sorted(outcomes.items())))
    else:
        assert outcomes == listed, "run: UPDATE_OUTCOMES=1 pytest tests/programs"
