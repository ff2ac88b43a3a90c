"""Whole programs, model-written and labelled by running them.

In `shapes/`, `varied/` and `awkward/`, each program is correct, and each `# mutant:` comment holds a replacement for
its line that fails at run time. In `compile/`, a line with an `# expect:` comment is hostile to compilation, and no
other is. The code below `# --- proof ---` shows this with the real library; shapelsp never sees it.
"""

from support.programs import score_compile, score_shapes

KNOWN_MISSES = [
    "jax_eqx_video_gru:47",
    "jax_linen_perceiver:55",
    "jax_linen_perceiver:57",
]


def test_correct_programs_are_clean_and_their_mutants_are_caught():
    score = score_shapes()
    assert (score.false_alarms, score.missed) == ([], KNOWN_MISSES)
    assert score.bugs > 100


def test_the_hostile_lines_are_reported_and_no_others():
    score = score_compile()
    assert (score.false_alarms, score.missed) == ([], [])
    assert score.bugs > 50


def test_harder_programs_hold_their_ground():
    """What is missed here is listed by `benchmarks/accuracy.py --list programs`."""
    varied, awkward = score_shapes("varied"), score_shapes("awkward")
    assert varied.false_alarms == []
    assert awkward.false_alarms == ["torch_tiled_superres:28 shape-mismatch"]  # `in_ch == out_ch`, unstated
    assert len(varied.missed) <= 32
    assert len(awkward.missed) <= 50
