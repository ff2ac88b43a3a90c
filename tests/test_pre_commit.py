"""The hooks under real pre-commit, which installs shapelsp in an environment of its own with no array library."""

import os
import re
import shutil
import subprocess
import sys

from support.checking import BAD_AXIS, CALLER, GOOD, HEADER, HELPER, LUCKY, notebook, project  # noqa: F401
from test_installation import ROOT, as_git_url, copy_of_project, run

# This fails only before torch 2.10, and a torch that is not found is taken to be new.
VERSIONED = "import torch\n@torch.compile(fullgraph=True)\ndef f(x):\n    return x.sum().item()\nf(torch.ones(3))\n"
INSTALLED = HEADER + 'def pool(x: Float[Tensor, "n d"]) -> Float[Tensor, "n"]: ...\n'
USER = HEADER + 'from pooling import pool\ndef f(x: Float[Tensor, "n d e"]):\n    return pool(x)\n'


def git(*arguments):
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", *arguments)


def places(output):
    return sorted(re.findall(r"--> (.+):\d+$", output, re.MULTILINE))


def test_try_repo_fails_and_then_passes(project, tmp_path):  # noqa: F811
    hooks = copy_of_project(tmp_path / "hooks")
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
    as_git_url(hooks)

    def try_repo():
        command = [sys.executable, "-m", "pre_commit", "try-repo", "--verbose", str(hooks)]
        environment = {**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "home"), "PIP_COMPILE": "0"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
        assert "- hook id: shapelsp-fix" in done.stdout, done.stdout + done.stderr
        return done.returncode, *done.stdout.split("- hook id: shapelsp-fix")

    packages = ".venv/lib/python3.11/site-packages"
    project.write(f"{packages}/pooling.py", INSTALLED)
    project.write(f"{packages}/torch-2.4.0.dist-info/METADATA", "")
    project.write(".gitignore", ".venv/\n")
    project.configure('exclude = ["generated/"]')
    project.write("helper.py", HELPER)
    project.write("caller.py", CALLER + LUCKY)
    project.write("old.py", BAD_AXIS)
    git("init")
    git("add", ".")
    git("commit", "--no-verify", "-m", "Start")

    project.write("helper.py", HELPER.replace("sum(1)", "sum()"))
    project.write("study.ipynb", notebook(BAD_AXIS))
    project.write("user.py", USER)
    project.write("versioned.py", VERSIONED)
    assert project.found("--python", sys.prefix, "versioned.py") == []
    project.write("commented.py", GOOD.replace("sum(1)", "sum(1)  # shapelsp: ignore"))
    for number in range(10):  # so many would be shared among processes, unless the hook forbids it
        project.write(f"generated/m{number}.py", BAD_AXIS)
    git("add", ".")
    project.write("untracked.py", CALLER)
    code, checked, fixed = try_repo()
    os.remove("untracked.py")
    assert code == 1
    assert places(fixed) == ["caller.py:4", "study.ipynb:cell 2:4", "user.py:5", "versioned.py:4"], fixed
    assert places(checked) == sorted([*places(fixed), "commented.py:4"]), checked
    assert re.findall(r"Checked \d+", checked + fixed) == ["Checked 5"] * 2
    assert project.read("commented.py") == GOOD.encode()

    project.write("helper.py", HELPER.replace("sum(1)", "sum(-1)"))
    project.write("study.ipynb", notebook(GOOD))
    project.write("user.py", USER.replace("n d e", "n d"))
    project.write("versioned.py", VERSIONED.replace(".item()", ""))
    git("add", ".")
    code, checked, fixed = try_repo()
    assert code == 0, checked + fixed
    assert "Checked 5 files: no findings" in checked
