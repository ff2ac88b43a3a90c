"""A file's findings do not depend on the folder that the run starts in, or on the paths that are named."""

import os

import pytest
from support.checking import BAD_AXIS, CALLER, GOOD, HELPER
from support.repositories import MODEL, TRAIN

from shapelsp.analysis import workers

SITE = ".venv/lib/python3.11/site-packages"
BROKEN_HELPER = HELPER.replace("sum(1)", "sum()")


@pytest.fixture(autouse=True)
def nothing_active(monkeypatch):
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def members(project):
    project.write(".git/HEAD", "")
    for name, text in {"a/src/model.py": MODEL, "a/src/helper.py": BROKEN_HELPER, "b/src/train.py": TRAIN}.items():
        project.write(f"libs/{name}", text)
        project.write(f"libs/{name[0]}/pyproject.toml", "")
    project.write("libs/b/tests/caller.py", CALLER)
    return project


@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.parametrize("top", ['[tool.uv.workspace]\nmembers = ["libs/*"]', "[tool.shapelsp]", None])
def test_members_agree_with_the_whole(members, monkeypatch, top, installed):
    members.write("pyproject.toml", top) if top else os.remove("pyproject.toml")
    if installed:
        members.write(f"{SITE}/members.pth", "\n".join(f"{members.root}/libs/{name}/src" for name in "ab"))
    compiled, called = (
        ("libs/a/src/model.py", 3, "data-dependent-branch"),
        ("libs/b/tests/caller.py", 4, "return-shape"),
    )
    assert members.found() == members.found("libs/b", "libs/a") == [compiled, called]
    assert members.found(compiled[0], "--no-cache") == [compiled]
    monkeypatch.chdir("libs/b")
    assert members.found() == [("tests/caller.py", *called[1:])]


def test_a_member_that_cannot_reach_a_file_is_not_analysed_for_it(members, runs):
    members.write("libs/c/pyproject.toml", "")
    members.write("libs/c/unrelated.py", MODEL + "torch.compile(step)\n")
    members.found("libs/a/src/model.py")
    assert {run.partition(":")[0] for run in runs} == {"model.py", "train.py"}


def test_a_nested_repository_has_the_same_settings_whether_it_is_named_or_found(project):
    project.configure('ignore = ["invalid-axis"]')
    project.write("sub/.git", "gitdir: ../.git/modules/sub")
    project.write("sub/pyproject.toml", "")
    project.write("sub/a.py", BAD_AXIS)
    assert project.found() == project.found("sub/a.py") == [("sub/a.py", 4, "invalid-axis")]


@pytest.mark.parametrize(("installed", "opened"), [("project", "link"), ("link", "project")])
def test_a_project_that_is_installed_and_opened_under_two_names(project, installed, opened):
    top = project.root.parent
    (top / "link").symlink_to(project.root)
    project.write("python/model.py", MODEL)
    project.write("scripts/train.py", TRAIN)
    project.write(f"{SITE}/model.pth", f"{top / installed}/python")
    assert [code for _, _, code in project.found(str(top / opened))] == ["data-dependent-branch"]
    project.run("check", "--write-baseline", "baseline.json", str(top / opened))
    assert project.found("--baseline", "baseline.json", str(top / installed)) == []


@pytest.mark.parametrize("link", ["../link", "link"])
@pytest.mark.parametrize("target", ["libs/a", "libs/a/src"])
def test_a_link_into_the_midst_of_a_project(members, link, target):
    os.symlink(members.root / target, link)
    assert members.found(link) == [("libs/a/src/model.py", 3, "data-dependent-branch")]


def test_shapes_come_from_a_stub_package_and_the_cache_sees_it_go(project):
    project.write(f"{SITE}/helper/__init__.py", "from ._C import reduce\n")
    project.write(f"{SITE}/helper-stubs/__init__.pyi", "from ._core import reduce as reduce\n")
    stub = GOOD.replace("total", "reduce").replace('"n"', '"n 1"').replace("return x.sum(1)", "...")
    path = project.write(f"{SITE}/helper-stubs/_core.pyi", stub)
    project.write("caller.py", CALLER)
    assert project.found() == [("caller.py", 4, "return-shape")]
    os.remove(path)
    assert project.found() == []


@pytest.mark.parametrize("command", ["check", "coverage"])
def test_jobs_is_the_number_of_workers(project, monkeypatch, command):
    counts = []

    def counting(start, items, count, tick):
        counts.append(count)
        yield from ()

    monkeypatch.setattr(workers, "run_in_workers", counting)
    for number in range(12):
        project.write(f"m{number}.py", GOOD)
    assert [project.run(command, "--no-cache", "--jobs", jobs).code for jobs in "13"] == [0, 0]
    assert counts == [3]
