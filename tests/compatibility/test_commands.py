"""The command line of release 0.1.0 keeps working. It may gain commands, flags, rules and fields, but lose none."""

import io
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.checking import BAD_AXIS, BAD_RETURN, CALLER, GOOD, HEADER, HELPER, LUCKY, notebook
from support.editor import Editor

RULES = """
    shape-mismatch argument-shape return-shape variable-shape dtype-mismatch invalid-axis invalid-pattern
    invalid-annotation silent-broadcast runtime-check-in-compile ineffective-check-disable private-api-patch
    tensor-subclass-in-compile stance-in-compile compile-control-misuse graph-break data-dependent-branch host-sync
    dynamic-shape recompile runtime-check-on-pytree tracer-in-static-field tracer-leak array-mutation bad-static-arg
    side-effect-in-trace use-after-donate key-reuse unused-ignore syntax-error internal-error
""".split()
AXIS, MISMATCH = ("axis.py", 4, "invalid-axis"), ("lucky.py", 4, "shape-mismatch")
UNPROVEN = GOOD.replace("x.sum(1)", "mystery(x)")


def place(path, line, column, end_column):
    return {"path": path, "line": line, "column": column, "end_line": line, "end_column": end_column}


def fits(got, expected):
    """A type stands for any value of it, and an object may have more fields."""
    if isinstance(expected, dict):
        return isinstance(got, dict) and all(key in got and fits(got[key], each) for key, each in expected.items())
    if isinstance(expected, list):
        return isinstance(got, list) and all(any(fits(item, each) for item in got) for each in expected)
    return isinstance(got, expected) if isinstance(expected, type) else got == expected


@pytest.fixture
def faulty(project):
    """With one error and one warning."""
    project.write("axis.py", BAD_AXIS)
    project.write("lucky.py", LUCKY)
    return project


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("check good.py", 0),
        ("check axis.py", 1),
        ("check lucky.py", 1),
        ("check lucky.py --min-severity error", 0),
        ("check broken.py", 1),
        ("check missing.py", 2),
        ("check --no-such-flag", 2),
        ("check --select no-such-rule", 2),
        ("check --baseline missing.json", 2),
        ("shapes good.py --format text --no-cache", 0),
        ("shapes broken.py", 1),
        ("coverage good.py unproven.py --format text --no-cache", 0),
        ("coverage good.py unproven.py --fail-under 50", 0),
        ("coverage good.py unproven.py --fail-under 51%", 1),
        ("explain no-such-rule", 2),
        ("--help", 0),
        ("", 2),
    ],
)
def test_exit_codes(faulty, command, code):
    for name, text in {"good.py": GOOD, "unproven.py": UNPROVEN, "broken.py": "x = = 1\n"}.items():
        faulty.write(name, text)
    assert faulty.run(*command.split()).code == code


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt, 130), (BrokenPipeError, 141)])
def test_exit_codes_of_a_run_that_is_stopped(project, monkeypatch, error, code):
    class Stopped(io.TextIOWrapper):
        def write(self, text):
            raise error

    with Stopped(open(project.root / "output", "wb")) as output, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", output)
        assert project.run("check").code == code


def test_the_version(project):
    assert re.fullmatch(rb"shapelsp \S+\n", project.spawn("--version").stdout)


@pytest.mark.parametrize(
    ("flags", "found"),
    [
        ("--no-cache", [AXIS, MISMATCH]),
        ("axis.py --min-severity info lucky.py", [AXIS, MISMATCH]),
        ("--min-severity warning", [AXIS, MISMATCH]),
        ("--min-severity error", [AXIS]),
        ("--select invalid-axis,return-shape", [AXIS]),
        ("--select invalid-axis --select shape-mismatch", [AXIS, MISMATCH]),
        ("--ignore invalid-axis,return-shape", [MISMATCH]),
    ],
)
def test_flags_that_choose_findings(faulty, flags, found):
    assert faulty.found(*flags.split()) == found


def test_standard_input(project, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(BAD_AXIS.encode())))
    assert project.found("-", "--stdin-filename", "axis.py") == [AXIS]


def test_dependents(project):
    project.write("helper.py", HELPER.replace("sum(1)", "sum(1, keepdim=True)"))
    project.write("caller.py", CALLER)
    assert project.found("helper.py") == []
    assert project.found("helper.py", "--dependents") == [("caller.py", 4, "return-shape")]


@pytest.mark.parametrize("command", ["check", "shapes", "coverage"])
def test_the_environment_flag(project, command):
    project.write("../env/pyvenv.cfg", "version = 3.11.0\n")
    project.write("../env/lib/python3.11/site-packages/library.py", GOOD)
    body = "    y = total(x)\n    return y\n" + "def g(x: Float[Tensor, 'n']):\n    return total(x)\n"
    project.write(
        "a.py", "from library import total\n" + GOOD.replace("total", "f").replace("    return x.sum(1)\n", body)
    )
    without, given = (project.run(command, "a.py", *flags).out for flags in ([], ["--python", "../env"]))
    sign = {"check": "argument-shape", "shapes": "y: Float[n]", "coverage": "f  proven"}[command]
    assert sign in given and sign not in without


def test_fixes(project):
    project.write("a.py", BAD_RETURN + "x = 1  # shapelsp: ignore\n")
    diff = project.spawn("check", "--diff")
    assert diff.returncode == 1 and diff.stdout.startswith(b"--- a/a.py\n+++ b/a.py\n")
    assert (project.run("check", "--fix").code, project.read("a.py").decode()) == (1, BAD_RETURN + "x = 1\n")
    assert project.run("check", "--fix", "--unsafe-fixes").code == 0
    assert b'-> Float[Tensor, "n 1"]' in project.read("a.py")


def test_rule_names(project):
    assert set(RULES) <= {line.split()[0] for line in project.run("explain").out.splitlines()}
    for rule in RULES:
        assert project.run("explain", rule).out.startswith(f"# {rule}\n")
    project.configure(f"ignore = {RULES}")
    assert project.run("check", "--select", ",".join(RULES), "--ignore", ",".join(RULES)).code == 0


def test_formats(project):
    project.write("a.py", BAD_AXIS)
    text, concise, github, sarif = (
        project.run("check", "--format", name).out for name in ("text", "concise", "github", "sarif")
    )
    assert "invalid-axis" in text and "return x.sum(2)" in text
    assert concise.startswith("a.py:4:12: error[invalid-axis]: ")
    assert github.startswith("::error file=a.py,line=4,")
    location = {"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": 4}}}
    result = {"ruleId": "invalid-axis", "level": "error", "locations": [location]}
    assert fits(json.loads(sarif), {"version": "2.1.0", "runs": [{"results": [result]}]})


def test_the_json_of_check(project):
    project.write("a.py", LUCKY)
    project.write("b.ipynb", notebook(BAD_RETURN))
    first, second = json.loads(project.run("check", "--format", "json").out)
    assert fits(first, place("a.py", 4, 12, 17) | {"code": "shape-mismatch", "severity": "warning", "message": str})
    assert fits(first, {"labels": [place("a.py", 4, 12, 13) | {"message": str}]})
    assert "cell" not in first and isinstance(first["help"], str | None)
    related = {"path": "b.ipynb", "cell": 2, "line": 3, "column": int, "end_line": 3, "end_column": int, "message": str}
    assert fits(second, {"cell": 2, "line": 4, "code": "return-shape", "severity": "error", "related": [related]})


def test_the_json_of_shapes(project):
    project.write("a.py", HEADER + 'def f(x: Float[Tensor, "n d"]):\n    y = x.sum(1)\n    return x, y\n')
    rows = json.loads(project.run("shapes", "a.py", "--format", "json").out)
    variable = {"name": "y", "kind": "variable", "shape": "Float[n]", "dtype": "Float", "axes": ["n"]}
    parameter = {"name": "x", "kind": "parameter", "axes": ["n", "d"]}
    result = {"name": "f", "kind": "return", "shape": str, "dtype": None, "axes": None}
    assert fits(rows, [place("a.py", 4, 5, 6) | variable, parameter, result])


def test_the_json_of_coverage(project):
    project.write("a.py", GOOD)
    project.write("b.py", UNPROVEN)
    proven = {"name": "total", "proven": True, "assumptions": list, "cause": None, "lost_at": None}
    unproven = {"path": "b.py", "proven": False, "cause": str, "lost_at": {"path": "b.py", "line": 4, "column": 12}}
    report = json.loads(project.run("coverage", "--format", "json").out)
    assert fits(report, {"proven": 1, "total": 2, "percent": 50.0, "causes": [{"cause": str, "count": 1}]})
    assert fits(report["functions"], [place("a.py", 3, 5, 10) | proven, unproven])


def test_the_server(project, tmp_path):
    editor = Editor(tmp_path / "cache", [sys.executable, "-m", "shapelsp", "server", "--stdio"])
    try:
        uri = editor.start(project.root).open(project.root / "a.py", BAD_AXIS)
        (diagnostic,) = editor.diagnostics(uri, "invalid-axis")
    finally:
        editor.kill()
    assert fits(diagnostic, {"source": "shapelsp", "severity": 1})


@pytest.mark.parametrize("named", ["by a flag", "in the settings"])
def test_a_baseline_that_the_release_wrote_hides_all_that_it_did_and_no_more(project, named):
    shutil.copytree(Path(__file__).parent / "baselined", project.root, dirs_exist_ok=True)
    entries = json.loads(project.read("baseline.json"))["findings"]
    assert fits([(path, code) for path, _, code in project.found()], [(each["path"], each["code"]) for each in entries])
    project.configure('baseline = "baseline.json"' if named == "in the settings" else "")
    flags = ["--baseline", "baseline.json"] if named == "by a flag" else []
    code, out, _ = project.run("check", *flags)
    assert code == 0 and "stale" not in out
    project.write("axis.py", BAD_AXIS)
    assert project.found(*flags) == [AXIS]
    assert project.run("check", "--write-baseline", "baseline.json").code == 0
    assert project.found(*flags) == []
