"""Each limit that docs/input.md states: code at it is checked, and code past it gets one finding."""

import json
import os
import re
from pathlib import Path

import pytest
from support.checking import BAD_AXIS, HEADER, notebook

PAGE = (Path(__file__).parents[2] / "docs" / "input.md").read_text("utf-8")
MIB = 2**20


def stated(what):
    return int(re.search(rf"\n\| {what}[^|]*\| ([\d,]+)", PAGE)[1].replace(",", ""))


def method(body):
    return f'{HEADER}class A:\n def f(self, x: Float[Tensor, "n d"], k):\n{body}\n'


def chain(branches, last="pass"):
    return method("  if k: pass\n" + "  elif k: pass\n" * (branches - 1) + f"  elif k: {last}")


DEEP = {
    "levels of one expression": lambda count: method("  return x" + " + x" * count),
    "chained method calls": lambda count: method("  return x" + ".abs()" * count),
    "`elif` branches": chain,
    "nested brackets": lambda count: method("  return " + "(" * count + "x" + ")" * count),
    "levels of indentation": lambda count: "".join(" " * at + "if k:\n" for at in range(count)) + " " * count + "k\n",
}


def codes(project, name):
    return [code for _, _, code in project.found("--no-cache", name)]


@pytest.mark.parametrize("opening", ["", "type X = int\n"], ids=["python", "libcst"])
@pytest.mark.parametrize("what", DEEP)
def test_depth(project, what, opening):
    project.write("at.py", opening + DEEP[what](stated(what)) + BAD_AXIS)
    project.write("past.py", opening + DEEP[what](stated(what) + 1) + BAD_AXIS)
    assert (codes(project, "at.py"), codes(project, "past.py")) == (["invalid-axis"], ["syntax-error"])


def test_the_longest_expression_fits_in_the_last_branch_of_the_longest_chain(project):
    project.write("a.py", chain(stated("`elif`"), "return x" + ".abs()" * stated("chained method calls")) + BAD_AXIS)
    assert [row["code"] for row in json.loads(project.spawn("check", "--format", "json").stdout)] == ["invalid-axis"]


def test_the_size_of_code(project):
    for extra, code in ((0, "invalid-axis"), (1, "syntax-error")):
        text = BAD_AXIS.ljust(stated("a Python file") * MIB + extra - 1, "#") + "\n"
        project.write("a.py", text)
        project.write("a.ipynb", notebook(text[:-1]))  # the line end is added to the cell
        assert codes(project, "a.py") == codes(project, "a.ipynb") == [code]


def test_the_size_of_a_notebook(project):
    path = project.write("a.ipynb", notebook(BAD_AXIS).ljust(stated("a notebook with its outputs") * MIB))
    assert codes(project, path) == ["invalid-axis"]
    os.truncate(path, os.path.getsize(path) + 1)
    assert codes(project, path) == ["syntax-error"]
    os.unlink(path)
