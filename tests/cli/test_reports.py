"""The commands that describe code: `shapes`, `coverage` and `explain`."""

import json

from support.checking import GOOD, HEADER, notebook

from shapelsp.rules import RULE_NAMES

STEPS = HEADER + 'def f(x: Float[Tensor, "n d"]):\n    rows = x.sum(1)\n    y, z = x[0], mystery(x)\n    return y\n'
LOST = GOOD.replace("total", "lost").replace("x.sum(1)", "mystery(x)")


def test_shapes_stand_beside_the_source(project):
    project.write("a.py", STEPS)
    code, out, _ = project.run("shapes", "a.py")
    assert code == 0
    assert out.splitlines()[2:] == [
        '3 | def f(x: Float[Tensor, "n d"]):  # -> Float[d]',
        "4 |     rows = x.sum(1)              # rows: Float[n]",
        "5 |     y, z = x[0], mystery(x)      # y: Float[d]",
        "6 |     return y",
    ]


def test_shapes_as_json_and_by_cell(project):
    project.write("n.ipynb", notebook("import os", STEPS))
    rows = json.loads(project.run("shapes", "n.ipynb", "--format", "json").out)
    place = {"path": "n.ipynb", "cell": 3, "line": 5, "column": 5, "end_line": 5, "end_column": 6}
    value = {"name": "y", "kind": "variable", "shape": "Float[d]", "dtype": "Float", "axes": ["d"]}
    assert rows[-1] == {**place, **value}
    assert "  | # cell 3\n1 | from jaxtyping" in project.run("shapes", "n.ipynb").out


def test_a_file_that_does_not_parse_fails_both_reports(project):
    project.write("a.py", "x = = 1\n")
    for arguments in (["shapes", "a.py"], ["coverage"]):
        code, _, err = project.run(*arguments)
        assert code == 1
        assert err.startswith("a.py:1:5: error[syntax-error]")


def test_coverage_says_where_and_why_shapes_were_lost(project):
    project.write("a.py", GOOD + LOST)
    project.write("b.py", LOST)
    report = json.loads(project.run("coverage", "--format", "json").out)
    assert (report["proven"], report["total"], report["percent"]) == (1, 3, 33.3)
    proven, lost, _ = report["functions"]
    assert (proven["name"], proven["proven"], proven["lost_at"]) == ("total", True, None)
    assert (lost["name"], lost["proven"], lost["lost_at"]["line"]) == ("lost", False, 8)
    assert report["causes"] == [{"cause": lost["cause"], "count": 2}]
    advice = f"{lost['cause']}; {lost['help']}"
    assert project.run("coverage").out == (
        f"a.py\n    3  total  proven\n    7  lost   not proven at a.py:8: {advice}\n\n"
        f"b.py\n    3  lost  not proven at b.py:4: {advice}\n\n"
        f"Top causes\n    2  {lost['cause']}\n\n"
        "Proved 1 of 3 annotated functions (33.3%): 1 outright, 0 on conditions.\n"
    )


def test_coverage_tells_outright_proofs_from_conditional_ones(project):
    halves = 'def halves(x: Float[Tensor, "n"]) -> Float[Tensor, "n"]:\n    return x[::2].repeat(2)\n'
    project.write("a.py", GOOD + halves)
    report = json.loads(project.run("coverage", "--format", "json").out)
    verdicts = [(each["proven"], each["verdict"], each["assumptions"]) for each in report["functions"]]
    assert verdicts == [(True, "proven", []), (True, "conditional", ["`n` is even"])]
    assert (report["proven"], report["outright"], report["percent"]) == (2, 1, 100)
    assert "halves  conditional, assuming `n` is even" in project.run("coverage").out
    codes = [
        project.run("coverage", *flags).code
        for flags in (["--fail-under", "100"], ["--fail-under-outright", "50"], ["--fail-under-outright", "51"])
    ]
    assert codes == [0, 0, 1]


def test_fail_under(project):
    assert project.run("coverage", "--fail-under", "1").code == 1
    project.write("a.py", GOOD + LOST)
    assert [project.run("coverage", "--fail-under", limit).code for limit in ("0", "50", "50.1")] == [0, 0, 1]


def test_explain(project):
    assert [line.split()[0] for line in project.run("explain").out.splitlines()] == list(RULE_NAMES)
    code, out, _ = project.run("explain", "invalid-axis")
    assert code == 0
    assert out.startswith("# invalid-axis\n\nAn operation names an axis")
    assert "## Good" in out
