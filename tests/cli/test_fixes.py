import json
import os
import subprocess

import pytest
from support.checking import BAD_AXIS, BAD_RETURN, GOOD, HEADER, notebook

from shapelsp.analysis import selection
from shapelsp.cli import check, fixes
from shapelsp.syntax.spans import Edit

FIXED_RETURN = BAD_RETURN.replace('"n"', '"n 1"')
UNUSED = "x = 1  # shapelsp: ignore\n"


def test_an_unsafe_fix_needs_its_flag_and_a_second_run_changes_nothing(project):
    project.write("a.py", BAD_RETURN)
    assert "1 can be fixed with --fix --unsafe-fixes." in project.run("check", "--fix").out
    assert project.read("a.py") == BAD_RETURN.encode()
    code, out, _ = project.run("check", "--fix", "--unsafe-fixes")
    assert (code, project.read("a.py")) == (0, FIXED_RETURN.encode())
    assert out.startswith("Fixed 1 finding. Checked 1 file: no findings.")
    assert "Fixed" not in project.run("check", "--fix", "--unsafe-fixes").out
    assert sorted(path.name for path in project.root.iterdir()) == ["a.py", "pyproject.toml"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: ("# coding: latin-1\n# caf\xe9\n" + text.rstrip()).encode("latin-1"),
    ],
)
def test_a_diff_applies_to_the_same_bytes_that_fix_writes(project, saved):
    project.write("a b.py", saved(BAD_RETURN))
    done = project.spawn("check", "--diff", "--unsafe-fixes")
    assert (done.returncode, project.read("a b.py")) == (1, saved(BAD_RETURN))
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=done.stdout, check=True)
    assert project.read("a b.py") == saved(FIXED_RETURN)
    project.write("a b.py", saved(BAD_RETURN))
    project.run("check", "--fix", "--unsafe-fixes")
    assert project.read("a b.py") == saved(FIXED_RETURN)
    assert project.run("check", "--diff", "--unsafe-fixes")[:2] == (0, "")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (GOOD + "x = 1  # shapelsp: ignore[invalid-axis] no longer\n", GOOD + "x = 1\n"),
        ("x = 1  # shapelsp: ignore  # noqa\n", "x = 1  # noqa\n"),
        ("x = 1  # noqa  # shapelsp: ignore\n", "x = 1  # noqa\n"),
        ("# shapelsp: ignore-file\nx = 1\n", "x = 1\n"),
        (
            BAD_AXIS.rstrip() + "  # shapelsp: ignore[return-shape, dtype-mismatch, invalid-axis, shape-mismatch]",
            BAD_AXIS.rstrip() + "  # shapelsp: ignore[invalid-axis]",
        ),
    ],
)
def test_unused_comments_are_removed(project, before, after):
    project.write("a.py", before)
    assert project.run("check", "--fix").code == 0
    assert project.read("a.py").decode() == after


def test_a_fix_that_uncovers_another_is_followed_in_the_same_run(project):
    caller = (
        HEADER + 'from a import total\ndef f(x: Float[Tensor, "n d"]) -> Float[Tensor, "n"]:\n    return total(x)\n'
    )
    project.write("a.py", BAD_RETURN)
    project.write("b.py", caller)
    assert project.run("check", "--fix", "--unsafe-fixes").code == 0
    assert project.read("b.py").decode() == caller.replace('"n"', '"n 1"')


def test_fixes_that_undo_each_other_are_left_out(project):
    torn = GOOD.replace('"n d"]', '"n d"], flag').replace("    return", "    if flag:\n        return x\n    return")
    project.write("a.py", torn + UNUSED)
    for _ in range(2):
        assert project.run("check", "--fix", "--unsafe-fixes").code == 1
        assert project.read("a.py").decode() == torn + "x = 1\n"


def test_a_fix_that_would_not_parse_is_dropped_and_the_others_apply(project, monkeypatch):
    monkeypatch.setattr(selection, "_removal", lambda directive, line: Edit(directive, "("))
    project.write("a.py", BAD_RETURN + UNUSED)
    assert project.found("--fix", "--unsafe-fixes") == [("a.py", 5, "unused-ignore")]
    assert project.read("a.py").decode() == FIXED_RETURN + UNUSED


def test_a_file_that_is_saved_during_the_run_is_left_alone(project, monkeypatch):
    project.write("a.py", UNUSED)
    fix_files = check.fix_files
    monkeypatch.setattr(check, "fix_files", lambda *a: (fix_files(*a), project.write("a.py", "y = 2\n" + UNUSED))[0])
    code, _, err = project.run("check", "--fix")
    assert (code, project.read("a.py").decode()) == (1, "y = 2\n" + UNUSED)
    assert "a.py: not fixed, because it changed during the run" in err


def test_a_file_that_cannot_be_written_keeps_its_finding(project, monkeypatch):
    def refuse(path, data):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(fixes, "write_atomically", refuse)
    project.write("a.py", UNUSED)
    code, out, err = project.run("check", "--fix")
    assert (code, err) == (1, "shapelsp: a.py: not fixed: Permission denied\n")
    assert "unused-ignore" in out
    assert "Fixed" not in out


def test_a_notebook_is_fixed(project):
    project.write("n.ipynb", notebook("%time 1", BAD_RETURN))
    assert project.run("check", "--fix", "--unsafe-fixes").code == 0
    assert json.loads(project.read("n.ipynb")) == json.loads(notebook("%time 1", FIXED_RETURN))


def test_standard_input_is_fixed_to_standard_output(project):
    project.write("a.py", UNUSED)
    done = project.spawn("check", "-", "--stdin-filename", "a.py", "--fix", input=(GOOD + UNUSED).encode())
    assert (done.returncode, done.stdout.decode()) == (0, GOOD + "x = 1\n")
    assert project.read("a.py").decode() == UNUSED


def test_a_file_with_hard_links_keeps_them_and_its_finding(project):
    os.link(project.write("a.py", UNUSED), project.root / "a.txt")
    code, _, err = project.run("check", "--fix")
    assert (code, err) == (1, "shapelsp: a.py: not fixed: it has 2 hard links, which replacing it would break\n")
    assert os.path.samefile("a.py", "a.txt") and project.read("a.py").decode() == UNUSED


def test_a_file_that_is_given_under_two_names_is_fixed_once(project):
    os.symlink(project.write("a.py", UNUSED), "b.py")
    assert project.spawn("check", "--diff", "a.py", "b.py").stdout.count(b"--- a/a.py") == 1
    code, out, err = project.run("check", "--fix", "a.py", "b.py")
    assert (code, out.partition(".")[0], err) == (0, "Fixed 1 finding", "")


def test_git_takes_the_diff_of_linked_files_and_of_odd_names(project):
    inside = ["plain.py", 'a\t"b\\\n.py', ".shared/file.py", ".shared/folder/c.py"]
    for name in (*inside, "../outside.py"):
        project.write(name, UNUSED)
    for link, target in {"file.py": ".shared/file.py", "folder": ".shared/folder", "far.py": "../outside.py"}.items():
        os.symlink(target, link)
    done = project.spawn("check", "--diff")
    subprocess.run(["git", "init", "--quiet"], check=True)
    subprocess.run(["git", "apply"], input=done.stdout, check=True)
    assert [project.read(name) for name in inside] == [b"x = 1\n"] * 4
    assert f"far.py: left out of the diff, because it links to {project.root.parent}/outside.py" in done.stderr.decode()
