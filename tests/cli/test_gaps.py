"""No comment and no entry of the baseline is lost while something behind its finding cannot be analysed."""

import json
import os

import pytest
from support.checking import BAD_AXIS, CALLER, GOOD, HELPER
from support.repositories import MODEL, TRAIN

from shapelsp.infer.program import Program

FILES = {
    "caller.py": CALLER,
    "helper.py": "from deep import reduce\n",
    "deep.py": HELPER.replace("sum(1)", "sum()"),
    "model.py": MODEL,
    "train.py": TRAIN.replace("import step", "import step\nfrom options import STRICT").replace("True", "STRICT"),
    "options.py": "STRICT = True\n",
}
IGNORE = "  # shapelsp: ignore"
IDLE = GOOD.replace("sum(1)", "sum(1)" + IGNORE)


@pytest.fixture(params=["syntax", "encoding", "link"])
def damage(request, project):
    def apply(name):
        if request.param == "link":
            os.remove(name)
            os.symlink("nowhere", name)
        else:
            project.write(name, FILES[name] + "def f(\n" if request.param == "syntax" else FILES[name].encode("utf-16"))

    for name, text in FILES.items():
        project.write(name, text)
    return apply


def entries(project):
    return [(entry["path"], entry["code"]) for entry in json.loads(project.read("baseline.json"))["findings"]]


@pytest.mark.parametrize("name", ["helper.py", "deep.py", "train.py", "options.py"])
def test_a_fix_keeps_the_comments(project, damage, name):
    texts = {"caller.py": CALLER.replace("(x)\n", f"(x){IGNORE}\n"), "model.py": MODEL.replace("0:", f"0:{IGNORE}")}
    for path, text in texts.items():
        project.write(path, text)
    assert project.found() == []
    damage(name)
    assert project.found("--fix", "--unsafe-fixes", *texts) == []
    assert {path: project.read(path).decode() for path in texts} == texts


@pytest.mark.parametrize("name", ["caller.py", "deep.py", "train.py"])
def test_the_baseline_keeps_its_entries(project, damage, name):
    project.run("check", "--write-baseline", "baseline.json")
    before = entries(project)
    assert before == [("caller.py", "return-shape"), ("model.py", "data-dependent-branch")]
    damage(name)
    assert "stale" not in project.run("check", "--baseline", "baseline.json").out
    for _ in range(2):
        project.run("check", "--write-baseline", "baseline.json")
        assert sorted(entries(project)) == sorted([*before, (name, "syntax-error")])


def test_an_internal_error_drops_no_entry(project, monkeypatch):
    project.write("a.py", BAD_AXIS)
    project.write("model.py", MODEL)
    project.write("train.py", TRAIN)
    project.run("check", "--write-baseline", "baseline.json")
    run = Program.run

    def failing(self, source, *rest, **more):
        assert source.path.endswith("model.py")
        return run(self, source, *rest, **more)

    monkeypatch.setattr(Program, "run", failing)
    project.run("check", "--no-cache", "--write-baseline", "baseline.json")
    assert entries(project) == [("a.py", "invalid-axis"), ("model.py", "data-dependent-branch")]


@pytest.mark.parametrize("broken", [TRAIN + "def f(\n", TRAIN.encode("utf-16")])
def test_a_broken_file_that_leads_elsewhere_shields_nothing(project, broken):
    project.write("train.py", broken)
    project.write("a.py", IDLE)
    assert project.found("a.py") == [("a.py", 4, "unused-ignore")]


def test_removing_a_comment_is_unsafe_while_an_import_is_missing(project):
    text = CALLER.replace("(x)\n", f"(x){IGNORE}\n")
    project.write("caller.py", text)
    assert "`helper` was not found" in project.run("check", "--fix").out
    assert project.read("caller.py").decode() == text
    project.write("helper.py", HELPER)
    assert (project.found("--fix"), project.read("caller.py").decode()) == ([], CALLER)
