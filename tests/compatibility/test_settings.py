"""Each setting and each ignore comment of release 0.1.0 keeps its effect."""

import json

import pytest
from support.checking import BAD_AXIS, GOOD, HEADER

CALLER = HEADER + 'from library import total\ndef f(x: Float[Tensor, "n"]):\n    return total(x)\n'
CHECKED = """\
import torch
from beartype import beartype
from jaxtyping import Float, jaxtyped
@torch.compile
@jaxtyped(typechecker=beartype)
def f(x: Float[torch.Tensor, "n"]):
    return x
"""
ITEM = "import torch\n@torch.compile(fullgraph=True)\ndef f(x: torch.Tensor):\n    return x * x.sum().item()\n"
ERROR = {"a.py": BAD_AXIS}


def reported(project):
    return [(row["code"], row["severity"]) for row in json.loads(project.run("check", "a.py", "--format=json").out)]


@pytest.mark.parametrize(
    ("setting", "files", "found"),
    [
        ('select = ["return-shape"]', ERROR, []),
        ('ignore = ["invalid-axis"]', ERROR, []),
        ('severities = {invalid-axis = "warning"}', ERROR, [("invalid-axis", "warning")]),
        ('severities = {invalid-axis = "info", host-sync = "error"}', ERROR, [("invalid-axis", "info")]),
        ('exclude = ["a.*"]', ERROR, []),
        ('per-file-ignores = {"*.py" = ["invalid-axis"]}', ERROR, []),
        ('source-roots = ["far/away"]', {"a.py": CALLER, "far/away/library.py": GOOD}, [("argument-shape", "error")]),
        ('stubs = ["far/away"]', {"a.py": CALLER, "far/away/library.pyi": GOOD}, [("argument-shape", "error")]),
        (
            'python = "../env"',
            {"a.py": CALLER, "../env/pyvenv.cfg": "", "../env/lib/python3.11/site-packages/library.py": GOOD},
            [("argument-shape", "error")],
        ),
        ('versions = {torch = "2.4"}', {"a.py": ITEM}, [("host-sync", "error")]),
        ("jaxtyping-disabled = true", {"a.py": CHECKED}, []),
    ],
)
def test_a_setting(project, setting, files, found):
    for name, text in files.items():
        project.write(name, text)
    assert reported(project) != found
    project.configure(setting)
    assert reported(project) == found


def test_an_unknown_setting_is_bad_usage(project):
    project.configure("no-such-key = 1")
    assert project.run("check").code == 2


@pytest.mark.parametrize(
    "text",
    [
        BAD_AXIS.rstrip() + "  # shapelsp: ignore",
        BAD_AXIS.rstrip() + "  # shapelsp: ignore[invalid-axis] and a reason",
        BAD_AXIS.rstrip() + "  # noqa  # shapelsp: ignore[invalid-axis]",
        BAD_AXIS.replace("sum(2)", "sum(\n        2\n    )  # shapelsp: ignore[invalid-axis]"),
        BAD_AXIS.replace("sum(2)", "sum(2), x[0, 0, 0]  # shapelsp: ignore[invalid-axis, shape-mismatch]").replace(
            ' -> Float[Tensor, "n"]', ""
        ),
        "# shapelsp: ignore-file\n" + BAD_AXIS,
        BAD_AXIS + "# shapelsp: ignore-file[invalid-axis]",
    ],
)
def test_an_ignore_comment(project, text):
    project.write("a.py", text.replace("shapelsp", "other"))
    assert ("invalid-axis", "error") in reported(project)
    project.write("a.py", text)
    assert reported(project) == []
