"""`--dependents` as a commit hook runs it, in real repositories."""

import os

import pytest
from support.checking import CALLER, HELPER, LUCKY
from support.repositories import MODEL, TRAIN, commit, git

COMPILED, CALLED = ("model.py", 3, "data-dependent-branch"), ("caller.py", 4, "return-shape")
BROKEN_HELPER = HELPER.replace("sum(1)", "sum()")


@pytest.fixture
def hook(project, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT", "1")
    return lambda *files: project.found("--dependents", *files)


def test_renaming_or_copying_a_compile_site_causes_nothing(project, hook, monkeypatch):
    commit(project, {"model.py": MODEL, "train.py": TRAIN})
    project.write("copy.py", TRAIN)
    git("mv", "train.py", "fit it.py")
    git("add", ".")
    assert hook("fit it.py") == hook("fit it.py", "copy.py") == []
    commit(project, {})
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "HEAD~1")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "HEAD")
    assert hook("fit it.py", "copy.py") == []


def test_a_module_that_becomes_a_package_is_compared_with_what_it_was(project, hook):
    commit(project, {"helper.py": BROKEN_HELPER, "caller.py": CALLER})
    os.mkdir("helper")
    git("mv", "helper.py", "helper/__init__.py")
    assert hook("helper/__init__.py") == []


def test_a_rename_that_changes_what_an_import_means(project, hook):
    commit(project, {"draft.py": BROKEN_HELPER, "caller.py": CALLER + LUCKY})
    git("mv", "draft.py", "helper.py")
    assert hook("helper.py") == [CALLED]


def test_what_a_deletion_causes(project, hook):
    commit(project, {"model.py": MODEL.replace("0:", "0:  # shapelsp: ignore"), "train.py": TRAIN, "other.py": ""})
    git("rm", "-q", "train.py")
    assert hook("other.py") == [("model.py", 3, "unused-ignore")]


@pytest.mark.parametrize("mode", [0o644, 0o755])
def test_a_script_with_no_suffix_is_a_compile_site(project, hook, mode):
    commit(project, {"model.py": MODEL})
    os.chmod(project.write("train", "#!/usr/bin/env python\n" + TRAIN), mode)
    assert hook("train") == [COMPILED]
    commit(project, {})
    git("mv", "train", "fit")
    assert hook("fit") == []


def test_untracked_files_are_no_part_of_a_commit(project, hook, monkeypatch):
    commit(project, {"model.py": MODEL, "helper.py": HELPER})
    project.write("helper.py", BROKEN_HELPER)
    project.write("scratch/train.py", TRAIN)
    project.write("caller.py", CALLER)
    assert hook("model.py", "helper.py") == []
    monkeypatch.delenv("PRE_COMMIT")
    assert hook("model.py", "helper.py") == [CALLED, COMPILED]


def test_a_change_reaches_the_other_projects_of_the_repository_under_their_own_settings(project, hook):
    files = {"lib/pyproject.toml": "[tool.shapelsp]", "lib/helper.py": HELPER, "bad/pyproject.toml": "[tool.shapelsp"}
    for name, setting in {"app": "", "lax": 'ignore = ["return-shape"]'}.items():
        files[f"{name}/pyproject.toml"] = f'[tool.shapelsp]\nsource-roots = ["../lib"]\n{setting}'
        files[f"{name}/caller.py"] = CALLER + LUCKY
    commit(project, {**files, "bad/a.py": ""})
    project.write("lib/helper.py", BROKEN_HELPER)
    assert hook("lib/helper.py") == [("app/caller.py", *CALLED[1:])]


def test_a_link_is_compared_with_what_it_led_to(project, hook):
    os.symlink("real.py", "helper.py")
    commit(project, {"real.py": BROKEN_HELPER, "caller.py": CALLER})
    assert hook("helper.py") == []


def test_in_a_worktree_and_in_a_submodule(project, hook, monkeypatch, tmp_path):
    os.remove("pyproject.toml")
    commit(project, {"helper.py": BROKEN_HELPER, "caller.py": CALLER})
    git("worktree", "add", "-q", tmp_path / "linked")
    git("init", "-q", tmp_path / "outer")
    git("-C", tmp_path / "outer", "submodule", "add", "-q", project.root, "sub")
    (tmp_path / "outer/pyproject.toml").touch()
    for folder in ("linked", "outer/sub"):
        monkeypatch.chdir(tmp_path / folder)
        assert hook("helper.py") == []
        (tmp_path / folder / "helper.py").write_text(HELPER)
        git("commit", "-qam", "Mend")
        (tmp_path / folder / "helper.py").write_text(BROKEN_HELPER)
        assert hook("helper.py") == [CALLED]
