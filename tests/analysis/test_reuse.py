"""Whether a call was run or replayed must not show. Here every call is recorded, however short."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from support.checking import HEADER
from support.programs import load

import shapelsp.analysis.runner
from shapelsp.infer.outcome import Hazard
from shapelsp.infer.program import Program
from shapelsp.infer.state import reuse
from shapelsp.project.settings import load_settings
from shapelsp.project.workspace import Workspace
from shapelsp.syntax.entries import entries

CASES = Path(__file__).parent.parent / "cases"
FENCE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def replays(monkeypatch):
    seen, replay = [], reuse._Key.replay
    monkeypatch.setattr(reuse, "_WORTH_STEPS", 0)
    monkeypatch.setattr(reuse._Key, "replay", lambda key, record: seen.append(record) or replay(key, record))
    return seen


def outcomes(text, folder, passes):
    """What the last of some passes over a module's entries gave, with the rules watching."""
    workspace, path = Workspace(load_settings(str(folder))), str(folder / "program.py")
    workspace.set_overlay(path, text)
    shapelsp.analysis.runner.Runner(workspace, None)
    program, source = Program(workspace), workspace.source(path)
    runs = [[program.run(source, entry, notes=True) for entry in entries(source.tree)] for _ in range(passes)]
    return [
        replace(each, events=[replace(e, fixes=None) if isinstance(e, Hazard) else e for e in each.events], trusted={})
        for each in runs[-1]
    ]


def texts(kind):
    if kind == "compile":
        return [program.text for program in load(kind)[::3]]
    preamble, *sections = re.split(r"^## ", (CASES / kind).read_text(encoding="utf-8"), flags=re.MULTILINE)
    return ["".join(FENCE.findall(preamble + section)) for section in sections]


@pytest.mark.parametrize("kind", ["compile", "known-values.md", "jax-state.md"])
def test_findings_shapes_proofs_and_dependencies_are_the_same_without_reuse(kind, tmp_path, monkeypatch, replays):
    reused = [outcomes(text, tmp_path, 3) for text in texts(kind)]
    count = len(replays)
    monkeypatch.setenv(reuse.SWITCH, "1")
    for text, expected in zip(texts(kind), reused):
        for fresh, replayed in zip(outcomes(text, tmp_path, 1), expected):
            assert vars(replayed) == vars(fresh)
    assert len(replays) == count > 0


def test_an_edit_to_a_replayed_callee_is_seen_by_every_caller(project, replays):
    project.write("inner.py", "def flip(x):\n    return x.T\n")
    project.write("outer.py", "from inner import flip\ndef step(x):\n    return flip(x)\n")
    caller = "def test_{}():\n    step(torch.ones(2, 3)) @ torch.ones(2)\n"
    project.write("main.py", f"import torch\n{HEADER}from outer import step\n" + "".join(map(caller.format, range(5))))
    assert project.found() == []
    assert replays
    project.write("inner.py", "def flip(x):\n    return x\n")
    assert len(project.found()) == 5
