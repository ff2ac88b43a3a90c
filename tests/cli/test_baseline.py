import json

import pytest
from support.checking import BAD_AXIS, GOOD, LUCKY

from shapelsp.infer.program import Program


@pytest.fixture
def accepted(project):
    project.write("pkg/b.py", BAD_AXIS)
    project.write("a.py", LUCKY)
    code, out, _ = project.run("check", "--write-baseline", "baseline.json")
    assert (code, out.partition(".json.")[0]) == (0, "Wrote 2 findings to baseline")
    project.configure('baseline = "baseline.json"')
    return project


def entries(project):
    return [tuple(entry.values())[:4] for entry in json.loads(project.read("baseline.json"))["findings"]]


def test_the_file_is_sorted_with_an_entry_a_line(accepted):
    assert entries(accepted) == [
        ("a.py", "square", "shape-mismatch", "return x @ x"),
        ("pkg/b.py", "total", "invalid-axis", "return x.sum(2)"),
    ]
    assert accepted.read("baseline.json").startswith(b'{\n  "version": 1,\n  "findings": [\n    {"path": "a.py", ')


def test_entries_survive_moves_renames_comments_and_another_current_folder(accepted, monkeypatch):
    accepted.write("pkg/b.py", "\n\n" + BAD_AXIS.replace("total", "renamed").replace("(2)", "( 2 )  # why"))
    accepted.write("baseline.json", b"\xef\xbb\xbf" + accepted.read("baseline.json").replace(b"\n", b"\r\n"))
    monkeypatch.chdir("pkg")
    code, out, _ = accepted.run("check")
    assert code == 0
    assert "no new findings" in out
    assert out.endswith("The baseline hides 1 finding.\n")


def test_a_copy_of_an_accepted_line_is_new(accepted):
    accepted.write("pkg/b.py", BAD_AXIS.replace("total", "copy") + BAD_AXIS)
    assert accepted.found() == [("pkg/b.py", 4, "invalid-axis")]


def test_stale_entries_are_counted_but_do_not_fail(accepted):
    assert "stale" not in accepted.run("check", "--ignore", "invalid-axis").out
    accepted.write("pkg/b.py", GOOD)
    (accepted.root / "a.py").unlink()
    code, out, _ = accepted.run("check")
    assert code == 0
    assert out.endswith("The baseline hides 0 findings and has 2 stale entries.\n")


def test_rewriting_keeps_what_was_not_checked(accepted):
    accepted.write("pkg/b.py", GOOD)
    accepted.run("check", "--select", "return-shape", "--write-baseline", "baseline.json")
    assert len(entries(accepted)) == 2
    accepted.run("check", "pkg", "--write-baseline", "baseline.json")
    assert [entry[0] for entry in entries(accepted)] == ["a.py"]


def test_an_internal_error_is_never_accepted(project, monkeypatch):
    monkeypatch.setattr(Program, "run", None)
    project.write("a.py", "import torch\n")
    assert project.found("--write-baseline", "baseline.json") == [("a.py", 1, "internal-error")]
    assert entries(project) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<<<<<<< HEAD", "the baseline is damaged"),
        ("[]", "no `version`"),
        ('{"version": 1}', "no list of `findings`"),
        ('{"version": 1, "findings": [{"path": 1}]}', "entry 1 has no text for `path`"),
        ('{"version": 2}', "upgrade shapelsp"),
        ("{}".encode("utf-16"), "UTF-16"),
    ],
)
@pytest.mark.parametrize("option", ["--baseline", "--write-baseline"])
def test_a_bad_baseline_is_refused_and_left_as_it_is(project, content, message, option):
    project.write("a.py", BAD_AXIS)
    project.write("baseline.json", content)
    before = project.read("baseline.json")
    code, _, err = project.run("check", option, "baseline.json")
    assert (code, project.read("baseline.json")) == (2, before)
    assert "baseline.json: " in err
    assert message in err


@pytest.mark.parametrize(
    ("option", "message"), [("--baseline", "does not exist"), ("--write-baseline", "cannot write")]
)
def test_a_baseline_in_a_missing_folder(project, option, message):
    code, _, err = project.run("check", option, "missing/baseline.json")
    assert code == 2
    assert message in err
