"""Correct programs that only look wrong. Each retells a pattern of a published package, and runs as it stands."""

from support.programs import findings, load


def test_they_have_no_finding():
    programs = load("correct")
    assert len(programs) > 20
    assert findings({program.name: program.text for program in programs}) == {}
