"""After each edit, mypy and dmypy must say what a fresh `shapelsp check` says."""

import os
from functools import partial
from itertools import count

import pytest
from support.checking import HEADER
from support.type_checking import OLDEST, findings_of

LEAF = """\
from jaxtyping import Float
from torch import Tensor
def reduce(x):
    return x.sum(1)
def declared(x: Float[Tensor, "n d"]):
    return x
def clip(x):
    return x if x.sum() > 0 else -x
"""
MID = "from leaf import declared as declared, reduce\ndef through(x):\n    return reduce(x)\n"
TOP = (
    HEADER
    + """\
from mid import declared, through
def total(x: Float[Tensor, "n d"]) -> Float[Tensor, "n"]:
    declared(x)
    return through(x)
"""
)
TRAIN = "import torch\nfrom leaf import clip\n"
COMPILING = TRAIN + "torch.compile(clip, fullgraph=True)(torch.ones(3))\n"
BRANCH = ("leaf.py", 8, "data-dependent-branch")
EDITS = [
    ("leaf.py", LEAF.replace("sum(1)", "sum()"), [("top.py", 6, "return-shape")]),
    ("leaf.py", LEAF.replace("n d", "n d e"), [("top.py", 5, "argument-shape")]),
    ("leaf.py", LEAF, []),
    ("train.py", COMPILING, [BRANCH]),
    ("train.py", TRAIN, []),
]
_clock = count(1_700_000_000, 2)


@pytest.fixture
def edit(project):
    def write(name, text):
        time = next(_clock)  # mypy tells versions of a file apart by whole seconds
        os.utime(project.write(name, text), (time, time))

    for name, text in {"leaf.py": LEAF, "mid.py": MID, "top.py": TOP, "train.py": TRAIN}.items():
        write(name, text)
    return write


def follow(edits, edit, project, check):
    for name, text, expected in edits:
        edit(name, text)
        output = check()
        assert (output.code, output.found) == (int(bool(expected)), expected), output.text
        assert output.findings == findings_of(project)


def test_the_oldest_version_is_the_one_that_runs(oldest, mypy, project):
    assert type(mypy)(project, oldest)("--version").text.startswith(f"mypy {OLDEST}")


def test_a_warm_cache(each_mypy, edit, project):
    assert each_mypy(".").code == 0
    follow(EDITS, edit, project, lambda: each_mypy("."))


@pytest.mark.parametrize("option", ["--no-native-parser", "-n2"])
def test_other_modes(option, mypy, edit, project):
    assert mypy(option, ".").code == 0
    follow([EDITS[0], (*EDITS[3][:2], [BRANCH, *EDITS[0][2]])], edit, project, lambda: mypy(option, "."))


def test_what_mypy_does_not_read_counts_too_and_nothing_else_is_checked_again(mypy, edit, project):
    assert mypy("top.py").code == 0
    edit("train.py", COMPILING)
    assert mypy("top.py").found == [BRANCH]
    replayed = mypy("-v", "top.py")
    assert replayed.found == [BRANCH]
    assert "Metadata fresh for leaf" in replayed.text
    assert "Parsing" not in replayed.text
    project.configure('ignore = ["data-dependent-branch"]')
    assert mypy("top.py").found == []


def test_a_shadow_file(each_mypy, edit, project):
    edit(".unsaved", LEAF.replace("sum(1)", "sum()") + 'def f(x: Float[Tensor, "n"]):\n    return x.sum(1)\n')
    assert each_mypy("top.py").code == 0
    shadowed = each_mypy("--shadow-file", "leaf.py", ".unsaved", "top.py")
    assert shadowed.found == [("leaf.py", 10, "invalid-axis"), ("top.py", 6, "return-shape")]
    assert each_mypy("top.py").code == 0


@pytest.fixture
def dmypy(each_mypy):
    yield each_mypy.daemon
    each_mypy.daemon("kill")


def test_the_daemon_follows_edits(dmypy, edit, project):
    check, run = partial(dmypy, "check", "."), partial(dmypy, "run", "--timeout", "600", "--", ".")
    assert run().code == 0
    follow([*EDITS, ("new.py", COMPILING, [BRANCH])], edit, project, check)
    follow([("leaf.py", LEAF.replace("else -x", "else -x  # shapelsp: ignore"), [])], edit, project, check)
    os.remove("new.py")
    assert check().found == [("leaf.py", 8, "unused-ignore")]

    edit("leaf.py", "def broken(:\n")
    assert check().found[0] == ("leaf.py", 1, "syntax")
    edit("train.py", COMPILING)
    edit("leaf.py", EDITS[0][1])
    both = [BRANCH, *EDITS[0][2]]
    for output in (run(), run()):
        assert (output.found, "Restarting" in output.text) == (both, False)

    # dmypy watches neither the settings nor the baseline.
    project.configure('ignore = ["return-shape"]')
    assert run().found == [BRANCH]
    project.configure("selct = []")
    edit("mid.py", MID + "\n")
    assert "did you mean `select`?" in check().text
    project.configure("")
    follow([("mid.py", MID, both)], edit, project, check)
