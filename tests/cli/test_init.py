import os
import tomllib

import pytest
from support.checking import BAD_AXIS, GOOD


def settings(project):
    return tomllib.loads(project.read("pyproject.toml").decode("utf-8-sig"))["tool"]["shapelsp"]


@pytest.mark.parametrize(
    ("saved", "gap"),
    [
        (b"", b""),
        (b'[project]\nname = "net"  # caf\xc3\xa9\n', b"\n"),
        (b"\xef\xbb\xbf[tool.ruff]\r\nfix = true", b"\r\n\r\n"),
    ],
)
def test_the_table_is_added_after_the_bytes_that_were_there(project, saved, gap):
    project.write("pyproject.toml", saved)
    project.write("a.py", GOOD)
    code, out, _ = project.run("init")
    written = project.read("pyproject.toml")
    assert code == 0 and written.startswith(saved + gap + b"[tool.shapelsp]") and settings(project) == {}
    assert written.count(b"\r") == written.count(b"\n") * (b"\r" in saved)
    assert all(line in out for line in ("no findings", "--dependents", "shapelsp.mypy_plugin", "--format github"))
    assert sorted(os.listdir(project.root)) == ["a.py", "pyproject.toml"]


def test_findings_are_accepted_once_and_a_second_run_accepts_no_more(project):
    (project.root / "pyproject.toml").rename(project.root / "setup.cfg")
    project.write("src/net/__init__.py", BAD_AXIS)
    project.write("src/net/_vendor/old.py", BAD_AXIS)
    project.write("python/lib/ops/__init__.py", "")
    project.write("train.py", "import ops\n")
    assert "accepted 1 finding in shapelsp-baseline.json" in project.run("init", "src").out
    assert settings(project) == {
        "source-roots": ["src", "python/lib"],
        "exclude": ["/src/net/_vendor/"],
        "baseline": "shapelsp-baseline.json",
    }
    assert project.run("check").code == 0
    project.write("new.py", BAD_AXIS)
    before = project.read("pyproject.toml"), project.read("shapelsp-baseline.json")
    assert "nothing was changed" in project.run("init").out
    assert (project.read("pyproject.toml"), project.read("shapelsp-baseline.json")) == before
    project.write("pyproject.toml", "")
    assert "as it is, which leaves 1 finding" in project.run("init").out
    assert (project.read("pyproject.toml"), project.read("shapelsp-baseline.json")) == before


def test_an_environment_is_named_only_when_it_is_given(project):
    project.write("pyproject.toml", "")
    project.write("my env/site-packages/torch-2.8.1.dist-info/METADATA", "")
    assert "Found torch 2.8 in " in project.run("init", "--python", "my env/site-packages").out
    assert settings(project) == {"python": "my env/site-packages"}
    assert b'# versions = { torch = "2.8" }' in project.read("pyproject.toml")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("pyproject.toml", "[project\n", "not valid TOML"),
        ("pyproject.toml", "tool = { ruff = {} }\n", "add it by hand"),
        ("shapelsp-baseline.json", "my notes", "damaged"),
    ],
)
def test_nothing_is_written_where_a_file_is_in_the_way(project, name, text, cause):
    project.write("pyproject.toml", "")
    project.write("a.py", BAD_AXIS)
    project.write(name, text)
    before = {path: path.read_bytes() for path in project.root.iterdir()}
    code, _, err = project.run("init")
    assert code == 2 and cause in err
    assert {path: path.read_bytes() for path in project.root.iterdir()} == before
