"""The layouts are those that the tools themselves make."""

import os
import subprocess
import sys
from base64 import urlsafe_b64encode
from hashlib import sha256

import pytest

from shapelsp.project.environment import find_environment
from shapelsp.project.settings import Settings, load_settings

LIB = "lib/python3.11/site-packages"
WORKSPACE = '[tool.uv.workspace]\nmembers = ["a"]\n'

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the user's folders are elsewhere")


def virtual(prefix):
    return {f"{prefix}/pyvenv.cfg": "version = 3.11.7", f"{prefix}/{LIB}/x.py": ""}


def chosen(top, start="p"):
    folders = find_environment(load_settings(str(top / start))).site_packages
    return [os.path.relpath(folder, top).removesuffix(f"/{LIB}") for folder in folders]


def checksum(path):
    return urlsafe_b64encode(sha256(str(path).encode()).digest()).decode()[:8]


@pytest.mark.parametrize(
    ("prefix", "files"),
    [
        ("p/env", {}),
        ("p/.conda", {}),
        ("p/.pixi/envs/default", virtual("p/.pixi/envs/test-cuda")),
        ("p/.pixi/envs/only", {}),
        ("p/.envs/h", {"p/pyproject.toml": '[tool.hatch.envs.default]\npath = ".envs/h"'}),
        ("pdm", {"p/.pdm-python": "../pdm/bin/python", **virtual("p/.venv")}),
        ("home/.local/share/virtualenvs/named", {"p/.venv": "named\n"}),
        ("home/.local/share/virtualenvs/p-{pipfile}", {"p/Pipfile": ""}),
        ("home/.cache/pypoetry/virtualenvs/my-p-{root}-py3.11", virtual("home/.cache/pypoetry/virtualenvs/my-p-x-py3")),
        ("home/.local/share/hatch/env/virtual/my-p/{root}/my-p", {}),
        ("home/.pyenv/versions/work", {"p/.python-version": "work\n"}),
        ("c/envs/work", {"p/environment.yml": "name: work\n", "home/.conda/environments.txt": "{top}/c/envs/work\n"}),
    ],
)
def test_an_environment_is_found_without_being_active(tree, tmp_path, prefix, files):
    prefix = prefix.format(root=checksum(tmp_path / "p"), pipfile=checksum(tmp_path / "p/Pipfile"))
    files = {name: text.replace("{top}", str(tmp_path)) for name, text in files.items()}
    assert chosen(tree({"p/pyproject.toml": '[project]\nname = "My_P"', **virtual(prefix), **files})) == [prefix]


def test_poetry_says_which_of_its_environments_is_in_use(tree, tmp_path, monkeypatch):
    name = f"p-{checksum(tmp_path / 'p')}"
    monkeypatch.setenv("POETRY_VIRTUALENVS_PATH", str(tmp_path / "v"))
    tree({"p/pyproject.toml": "", **virtual(f"v/{name}-py3.9"), **virtual(f"v/{name}-py3.12")})
    assert chosen(tmp_path) == [f"v/{name}-py3.12"]
    assert chosen(tree({"v/envs.toml": f'[{name}]\nminor = "3.9"\npatch = "3.9.1"\n'})) == [f"v/{name}-py3.9"]


def test_pypackages(tree):
    assert chosen(tree(["p/pyproject.toml", "p/__pypackages__/3.11/lib/x.py"])) == ["p/__pypackages__/3.11/lib"]


@pytest.mark.parametrize("own", ["", "[tool.shapelsp]"])
def test_a_member_uses_the_environment_of_its_workspace(tree, monkeypatch, own):
    top = tree({"p/pyproject.toml": WORKSPACE, "p/a/pyproject.toml": own, **virtual("p/.venv"), **virtual("p/e/dev")})
    assert chosen(top, "p/a") == ["p/.venv"]
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", "e/dev")
    assert chosen(top, "p/a") == ["p/e/dev"]


def test_folders_that_a_pth_file_adds_as_sites(tree, tmp_path, monkeypatch):
    calls = (f'site.addsitedir(__import__("os").fsdecode(b"{tmp_path}/{name}/{LIB}"))' for name in ("with", "p/.venv"))
    files = {
        f"overlay/{LIB}/_uv_ephemeral_overlay.pth": f"import site; {'; '.join(calls)}",
        f"with/{LIB}/broken.pth": "import site; site.addsitedir(\nimport site; addsitedir(x); site.addsitedir('\\0')",
        f"p/.venv/{LIB}/a.pth": f"import site; site.addsitedir('{tmp_path}/shared')",
        "shared/loop.pth": f"import site; site.addsitedir('{tmp_path}/overlay/{LIB}')\n../code",
    }
    tree({**files, "p/pyproject.toml": "", "shared/torch-2.4.dist-info/x": "", "code/m.py": ""})
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "overlay"))
    assert chosen(tmp_path) == ["with", "p/.venv", "shared"]
    environment = find_environment(Settings(str(tmp_path / "p")))
    assert (environment.version("torch"), environment.import_roots[-1]) == ((2, 4), str(tmp_path / "code"))


@pytest.mark.parametrize("kind", ["base", "linked", "--system-site-packages", "--clear"])
@pytest.mark.parametrize("variables", [{}, {"PYTHONUSERBASE": "other"}, {"PYTHONNOUSERSITE": "1"}])
def test_the_user_site_is_read_when_python_would(tree, tmp_path, monkeypatch, kind, variables):
    library = "lib/python{}.{}/site-packages".format(*sys.version_info)
    tree([f"home/.local/{library}/x.py", f"other/{library}/x.py", "home/.local/bin/other"])
    python = os.path.realpath(sys.executable)
    if kind == "linked":
        os.symlink(python, python := tmp_path / "home/.local/bin/python")
    elif kind != "base":
        subprocess.run([python, "-m", "venv", "--without-pip", kind, tmp_path / "v"], check=True)
        python = tmp_path / "v/bin/python"
    monkeypatch.chdir(tmp_path)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    def scratch(folders):
        return list(dict.fromkeys(os.path.realpath(each) for each in folders if each.startswith(str(tmp_path))))

    real = subprocess.check_output([python, "-c", "import sys; print(*sys.path, sep='\\n')"], text=True).splitlines()
    assert scratch(find_environment(Settings(str(tmp_path), python=str(python))).site_packages) == scratch(real)


@pytest.mark.parametrize(
    ("hook", "path", "conda", "expected"),
    [
        ("py_env-python3", ["active", "conda"], "work", "active"),
        ("py_env-python3", ["conda", "active"], "work", "conda"),
        ("py_env-python3", [], "base", "conda"),
        ("active", [], "base", "active"),  # a hook of the language `system` has none of its own
    ],
)
def test_the_hooks_own_environment_hides_no_other(tree, monkeypatch, hook, path, conda, expected):
    top = tree({"p/pyproject.toml": "", f"conda/{LIB}/x.py": "", **virtual("active"), **virtual("py_env-python3")})
    variables = {"PRE_COMMIT": 1, "VIRTUAL_ENV": top / hook, "CONDA_PREFIX": top / "conda", "CONDA_DEFAULT_ENV": conda}
    for name, value in {**variables, "PATH": ":".join(f"{top}/{name}/bin" for name in (hook, *path))}.items():
        monkeypatch.setenv(name, str(value))
    assert chosen(top) == [expected]
