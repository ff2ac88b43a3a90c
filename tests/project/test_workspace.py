import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from shapelsp.project.settings import Settings, SettingsError, parse_version
from shapelsp.project.workspace import Workspace

SITE = ".venv/lib/python3.12/site-packages"


@pytest.fixture
def project(tree, tmp_path):
    tree([f"p/src/pkg/{name}.py" for name in ("__init__", "a", "lib", "typing")])
    tree(["p/src/ns/sub/__init__.py", "p/src/ns/b.py", "p/gpt/gpt.py", "p/gpt/train.py", "p/gpt/random.py"])
    tree(["p/stubs/typed.pyi", "linked/by_path.py", "elsewhere/code/__init__.py", "p/m-1/m-1.py"])
    tree([f"p/{SITE}/{name}" for name in ("lib/__init__.py", "typed.py", "ns/c.py", "My_Lib-2.5.1+cpu.dist-info/x")])
    finder = f"MAPPING: dict[str, str] = {{'hooked': {str(tmp_path / 'elsewhere/code')!r}}}"
    files = {
        f"p/{SITE}/lib/deep/x.py": "import jaxtyping",
        f"p/{SITE}/a.pth": f"{tmp_path / 'linked'}\nimport __editable___h_finder; __editable___h_finder.install()",
        f"p/{SITE}/__editable___h_finder.py": finder,
        "p/m-1/model.py": "from . import x",
    }
    return Workspace(Settings(str(tree(files) / "p"), stubs=(str(tmp_path / "p/stubs"),)))


def at(workspace, path):
    return path and os.path.normpath(os.path.join(workspace.settings.root, path))


@pytest.mark.parametrize(
    ("module", "importer", "expected"),
    [
        ("pkg.a", "gpt/train.py", "src/pkg/a.py"),
        ("gpt", "gpt/train.py", "gpt/gpt.py"),
        ("m-1", "m-1/model.py", "m-1"),
        ("random", "gpt/train.py", None),
        ("typing", "src/pkg/a.py", None),
        ("lib", "src/pkg/a.py", f"{SITE}/lib/__init__.py"),
        ("ns", "src/pkg/a.py", "src/ns"),
        ("typed", "src/pkg/a.py", "stubs/typed.pyi"),
        ("by_path", "src/pkg/a.py", "../linked/by_path.py"),
        ("hooked", "src/pkg/a.py", "../elsewhere/code/__init__.py"),
        ("a", "src/pkg/a.py", None),
        ("pkg.A", "src/pkg/a.py", None),
        ("", "src/pkg/a.py", None),
    ],
)
def test_resolving(project, module, importer, expected):
    assert project.resolve(module, at(project, importer)) == at(project, expected)


@pytest.mark.parametrize(
    ("path", "name", "first_party"),
    [
        ("src/ns/sub/__init__.py", "ns.sub", True),
        ("m-1/model.py", "m-1.model", True),
        (f"{SITE}/lib/deep/x.py", "lib.deep.x", False),
        ("../elsewhere/code/__init__.py", "hooked", False),
    ],
)
def test_a_name_resolves_to_its_file_again(project, path, name, first_party):
    path = at(project, path)
    assert (project.module_name(path), project.resolve(name, path)) == (name, path)
    assert project.is_first_party(path) == first_party


def test_submodules_mentions_and_versions(project):
    assert project.submodule(at(project, "src/ns"), "c") == at(project, f"{SITE}/ns/c.py")
    assert project.submodule(at(project, "src/pkg/a.py"), "lib") is None
    assert project.package_mentions(at(project, f"{SITE}/lib/__init__.py"), "jaxtyping")
    assert not project.package_mentions(at(project, f"{SITE}/typed.py"), "jaxtyping")
    assert (project.version("my-lib"), project.version("torch")) == ((2, 5, 1), None)


def test_which_environment_wins(project, tree, monkeypatch):
    active = tree(["active/Lib/site-packages/my_lib-9.dist-info/x"]) / "active"
    monkeypatch.setenv("VIRTUAL_ENV", str(active))
    assert Workspace(project.settings).version("my_lib") == (9,)
    monkeypatch.setenv("PRE_COMMIT", "1")
    assert Workspace(project.settings).version("my_lib") == (2, 5, 1)
    root = project.settings.root
    assert Workspace(Settings(root, python=sys.executable)).version("libcst") == parse_version(version("libcst"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", active.parent / "bare"], check=True)
    assert Workspace(Settings(root, python=str(active.parent / "bare/bin/python"))).version("libcst") is None
    with pytest.raises(SettingsError, match="no site-packages"):
        Workspace(Settings(root, python=root))


def test_overlays_and_changes_on_disk(project, tree):
    importer, path = at(project, "src/pkg/a.py"), at(project, "src/pkg/new.py")
    assert project.resolve("pkg.new", importer) is None and "cannot read" in project.problem(path).text
    project.set_overlay(path, "def f():\r\n    (\r\nx = 1")
    assert project.resolve("pkg.new", importer) == path and project.source(path) is None
    unrecovered = project.digest(path)
    project.set_overlay(path, project.text(path), recover=True)
    assert (project.source(path).tree.body[1].lineno, project.problem(path).span.line) == (3, 2)
    assert project.digest(path) != unrecovered
    project.set_overlay(path, None)
    assert project.resolve("pkg.new", importer) is None
    tree({"p/src/pkg/new.py": "y = 2"})
    project.forget(path)
    assert (project.resolve("pkg.new", importer), project.source(path).text) == (path, "y = 2")


def test_notebook_overlays_and_files_that_must_not_be_read(project):
    notebook, pipe, large = (at(project, name) for name in ("n.ipynb", "pipe.py", "large.py"))
    project.set_notebook_overlay(notebook, ["x = 1", "("])
    assert project.notebook(notebook).locate(project.problem(notebook).span.line) == (2, 1)
    os.mkfifo(pipe)
    with open(large, "wb") as file:
        file.truncate(5 * 2**20)
    assert "not a regular file" in project.problem(pipe).text and "4 MiB" in project.problem(large).text


def test_a_notebook_is_known_by_its_suffix_in_any_case(tree):
    path = str(tree({"N.IPYNB": '{"cells": [{"cell_type": "code", "source": "x = 1"}]}'}) / "N.IPYNB")
    assert Workspace(Settings(os.path.dirname(path))).source(path).text == "x = 1\n"
