"""shapelsp as users install it: outside the checkout, with neither torch nor JAX."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = ("pyproject.toml", "README.md", "shapelsp", "mypy_plugin")


def run(*command, cwd=None):
    return subprocess.run([str(part) for part in command], cwd=cwd, check=True, capture_output=True, text=True)


def copy_of_project(folder):
    folder.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def as_wheel(project):
    run(sys.executable, "-m", "build", cwd=project)  # by way of the sdist
    return next(project.glob("dist/*.whl"))


def as_git_url(project):
    for step in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m project"):
        run("git", *step.split(), cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_finds_the_bugs_in_the_examples(packaged, tmp_path):
    programs = tmp_path / "env" / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--no-compile", packaged(copy_of_project(tmp_path / "project")))
    installed = {row["name"] for row in json.loads(run(programs / "pip", "list", "--format", "json").stdout)}
    assert "shapelsp" in installed
    assert not installed & {"torch", "jax", "jaxtyping", "numpy"}

    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    command = [programs / "shapelsp", "check", "--no-cache", "--format", "json", "attention", "stubs"]
    done = subprocess.run(command, cwd=examples, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert [(row["path"], row["line"], row["code"]) for row in json.loads(done.stdout)] == [
        ("attention/model.py", 27, "shape-mismatch"),
        ("attention/model.py", 38, "shape-mismatch"),
        ("attention/model.py", 44, "return-shape"),
        ("stubs/features.py", 10, "return-shape"),
    ]
