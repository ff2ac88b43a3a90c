import json
import os
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest
from support.checking import BAD_AXIS, BAD_RETURN, CALLER, COMMAND, GOOD, HELPER, LUCKY, notebook
from support.repositories import git


def test_exit_codes_and_the_summary(project):
    project.write("good.py", GOOD)
    assert project.run("check") == (
        0,
        "Checked 1 file: no findings. Proved 1 of 1 annotated function; 0 could not be proven.\n",
        "",
    )
    project.write("bad.py", BAD_AXIS)
    code, out, _ = project.run("check", "--format", "concise")
    assert code == 1
    assert out.startswith("bad.py:4:")
    assert out.endswith("\nChecked 2 files: 1 error. Proved 1 of 2 annotated functions; 1 could not be proven.\n")
    project.configure('severities = {invalid-axis = "info"}')
    assert project.run("check").code == 0


def test_options_narrow_the_findings(project):
    project.write("a.py", BAD_AXIS + LUCKY)
    error, warning = ("a.py", 4, "invalid-axis"), ("a.py", 8, "shape-mismatch")
    assert project.found() == project.found("--select", "invalid-axis,shape-mismatch") == [error, warning]
    assert project.found("--min-severity", "error") == project.found("--ignore", "shape-mismatch") == [error]
    assert project.run("check", "--ignore", "invalid-axis").code == 1
    assert project.run("check", "--ignore", "invalid-axis", "--min-severity", "error").code == 0
    project.configure('ignore = ["shape-mismatch"]')
    assert project.found("--select", "shape-mismatch") == [warning]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "missing.py"], "missing.py: no such file"),
        (["check", "--select", "return-shap"], "in --select, unknown rule `return-shap`; did you mean `return-shape`?"),
        (["check", "--select", ""], "expected one or more rule names"),
        (["check", "--python", "nowhere"], "`nowhere` does not exist"),
        (["check", "--frobnicate"], "unrecognized arguments: --frobnicate"),
        (["check", "-", "a.py"], "cannot be given with other paths"),
        (["check", "--stdin-filename", "a.py"], "needs `-`"),
        (["check", "--diff", "--format", "json"], "takes no --format"),
        (["check", "--jobs", "0"], "at least 1, not '0'"),
        (["coverage", "--fail-under", "101"], "from 0 to 100"),
        (["shapes", "."], "is a folder"),
        (["explain", "shape"], "unknown rule `shape`"),
        ([], "usage: shapelsp"),
    ],
)
def test_bad_usage_exits_2_with_the_reason(project, arguments, message):
    project.write("a.py", GOOD)
    code, out, err = project.run(*arguments)
    assert (code, out) == (2, "")
    assert message in err


def test_bad_settings_exit_2_even_with_no_file_to_check(project):
    project.configure('ignore = ["nonsense"]')
    assert project.run("check").code == 2


def test_a_bad_file_is_one_finding_and_the_rest_is_checked(project):
    project.write("a.py", "def f(:\n")
    project.write("b.py", "x = 1\n".encode("utf-16"))
    project.write("c.ipynb", "{")
    project.write("d e/f.py", BAD_AXIS)
    (project.root / "g.py").symlink_to("nowhere")
    assert [code for _, _, code in project.found()] == [*["syntax-error"] * 3, "invalid-axis", "syntax-error"]
    assert project.run("check").out.count("error[") == 5


def test_paths_are_relative_to_the_current_folder_and_may_surround_options(project, monkeypatch):
    project.write("a.py", BAD_AXIS)
    absolute = project.write("sub/b.py", BAD_AXIS)
    monkeypatch.chdir("sub")
    assert [path for path, _, _ in project.found("../a.py", "--no-cache", absolute, "b.py")] == ["../a.py", "b.py"]


def test_a_nested_project_has_its_own_settings_only_if_it_says_so(project):
    project.configure('ignore = ["invalid-axis"]')
    project.write("own/pyproject.toml", "[tool.shapelsp]\nexclude = ['b.py']\n")
    project.write("plain/pyproject.toml", "[project]\nname = 'plain'\n")
    for name in ("own/a.py", "own/b.py", "plain/a.py"):
        project.write(name, BAD_AXIS)
    assert project.found() == [("own/a.py", 4, "invalid-axis")]


def test_a_notebook_is_reported_by_cell(project):
    project.write("n.ipynb", notebook("%matplotlib inline\nimport os", BAD_AXIS))
    (row,) = json.loads(project.run("check", "--format", "json").out)
    assert (row["cell"], row["line"], row["end_line"]) == (3, 4, 4)
    out = project.run("check").out
    assert "--> n.ipynb:cell 3:4:" in out
    assert "\n4 |     return x.sum(2)\n" in out


def test_standard_input_stands_in_for_a_file(project):
    project.write("pkg/helper.py", HELPER.replace("sum(1)", "sum()"))
    project.write("pkg/caller.py", GOOD)
    done = project.spawn("check", "-", "--stdin-filename", "pkg/caller.py", "--format", "json", input=CALLER.encode())
    assert [(row["path"], row["code"]) for row in json.loads(done.stdout)] == [("pkg/caller.py", "return-shape")]
    done = project.spawn("check", "-", "--format", "concise", input=b"x = '\xff'\n")
    assert done.returncode == 1
    assert done.stdout.startswith(b"<stdin>:1:6: error[syntax-error]: byte 0xff")


def test_dependents_get_what_the_change_caused_and_not_their_old_findings(project):
    project.write("lib dir/helper.py", HELPER)
    project.configure('source-roots = ["lib dir"]')
    project.write("caller.py", CALLER + LUCKY)
    project.write("unrelated.py", BAD_AXIS)
    git("init", "-q")
    git("add", ".")
    git("commit", "-q", "--no-verify", "--no-gpg-sign", "-m", "Start")
    assert project.found("--dependents", "lib dir/helper.py") == []
    project.write("lib dir/helper.py", HELPER.replace("sum(1)", "sum()"))
    assert project.found("lib dir/helper.py") == []
    assert project.found("--dependents", "lib dir/helper.py") == [("caller.py", 4, "return-shape")]
    git("commit", "-qa", "--no-verify", "--no-gpg-sign", "-m", "Break the caller")
    project.write("lib dir/helper.py", "# a comment\n" + HELPER.replace("sum(1)", "sum()"))
    project.write("new.py", BAD_AXIS)
    assert project.found("--dependents", "new.py", "lib dir/helper.py") == [("new.py", 4, "invalid-axis")]


def test_dependents_of_an_excluded_file_and_of_a_range_of_commits(project, monkeypatch):
    project.configure('exclude = ["helper.py"]')
    project.write("helper.py", HELPER)
    project.write("caller.py", CALLER + LUCKY)
    git("init", "-q")
    git("add", ".")
    git("commit", "-q", "--no-verify", "--no-gpg-sign", "-m", "Start")
    project.write("helper.py", HELPER.replace("sum(1)", "sum()"))
    assert project.found("--dependents", "helper.py") == [("caller.py", 4, "return-shape")]
    git("commit", "-qa", "--no-verify", "--no-gpg-sign", "-m", "Break the caller")
    assert project.found("--dependents", "helper.py") == []
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "HEAD~1")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "HEAD")
    assert project.found("--dependents", "helper.py") == [("caller.py", 4, "return-shape")]


def test_a_file_has_the_same_settings_whether_it_is_named_or_found(project):
    project.configure('ignore = ["invalid-axis"]')
    project.write("packages/a/pyproject.toml", '[project]\ndependencies = ["shapelsp"]\n')
    project.write("packages/a/x.py", BAD_AXIS + LUCKY)
    assert project.found("packages/a/x.py") == project.found() == [("packages/a/x.py", 8, "shape-mismatch")]


def test_without_a_commit_the_changed_files_count_as_new(project):
    project.write("helper.py", HELPER.replace("sum(1)", "sum()"))
    project.write("caller.py", CALLER + LUCKY)
    assert project.found("--dependents", "helper.py") == [("caller.py", 4, "return-shape")]


def test_version(project):
    assert project.run("--version") == (0, f"shapelsp {version('shapelsp')}\n", "")


def test_a_closed_pipe_ends_the_run_quietly(project):
    project.write("a.py", BAD_AXIS)
    with subprocess.Popen([*COMMAND, "check"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(120)) == (b"", 141)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("interrupt", [True, False], ids=["ctrl-c", "killed"])
def test_a_stopped_run_is_quiet_and_leaves_no_worker(project, interrupt):
    for number in range(60):
        project.write(f"m{number}.py", GOOD * 100)
    with subprocess.Popen(
        [*COMMAND, "check", "--jobs", "2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        wait_until(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text)
        if interrupt:
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.kill()
        # The pipes end only when every worker, which holds them too, has gone.
        assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == (130 if interrupt else -signal.SIGKILL)
    assert list((project.root.parent / "cache").rglob("*.*")) == []


def test_statistics_count_findings_and_name_what_costs_most(project):
    project.write("a.py", BAD_AXIS)
    project.write("b.py", BAD_AXIS + 'def long(x: Float[Tensor, "n"]):\n' + "    x = x + 1\n" * 200)
    project.write("c.py", BAD_RETURN)
    run = project.run("check", "--statistics", "--format", "json")
    rules, costs, _ = (block.splitlines() for block in run.err.split("\n\n"))
    assert [line.split() for line in rules[1:]] == [["2", "invalid-axis"], ["1", "return-shape"]]
    assert costs[1].split()[1:] == ["b.py", "long"]
    assert len(json.loads(run.out)) == 3
    assert project.run("check", "--statistics", "--format", "json") == run  # from the cache
