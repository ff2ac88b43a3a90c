import os

import pytest

from shapelsp.project.settings import SettingsError, load_settings
from shapelsp.project.workspace import Workspace

SITE = ".venv/lib/python3.11/site-packages"
WORKSPACE = '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/o*"]\n'


def resolved(top, module, importer):
    workspace = Workspace(load_settings(str(top / importer)))
    found = workspace.resolve(module, str(top / importer))
    return found and os.path.relpath(found, top)


@pytest.mark.parametrize(
    ("files", "root"),
    [
        ({"r/pyproject.toml": WORKSPACE}, "r"),
        ({"r/pyproject.toml": WORKSPACE, f"r/libs/a/{SITE}/x.py": ""}, "r"),
        ({"r/pyproject.toml": WORKSPACE.replace("o*", "[a]")}, "r/libs/a"),
        ({"r/pyproject.toml": "[tool.ruff]"}, "r"),
        ({"r/.git/HEAD": ""}, "r"),
        ({"r/.git/HEAD": "", f"r/libs/a/{SITE}/x.py": ""}, "r/libs/a"),
        ({"r/.git/HEAD": "", "r/libs/a/.git": "gitdir: ../../.git/modules/a"}, "r/libs/a"),
        ({"r/.git/HEAD": "", "r/.gitignore": "libs/"}, "r/libs/a"),
        ({}, "r/libs/a"),
    ],
)
def test_which_packages_are_one_project(tree, files, root):
    top = tree({"r/libs/a/pyproject.toml": "", **files})
    assert load_settings(str(top / "r/libs/a/x.py")).root == str(top / root)


def test_the_home_folder_is_no_monorepo(tree):
    top = tree(["home/.git/HEAD", "home/pyproject.toml", "home/a/pyproject.toml"])
    assert load_settings(str(top / "home/a")).root == str(top / "home/a")


def test_a_damaged_workspace_is_reported_for_its_members(tree):
    top = tree({"r/pyproject.toml": WORKSPACE + "<<<<<<<", "r/libs/a/pyproject.toml": ""})
    with pytest.raises(SettingsError, match=r"r/pyproject\.toml: not valid TOML"):
        load_settings(str(top / "r/libs/a"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.setuptools.packages.find]\nwhere = ["python"]'),
        ("pyproject.toml", '[tool.setuptools]\npackage-dir = {"" = "python"}'),
        ("pyproject.toml", '[tool.setuptools]\npackage-dir = {geo = "python/geo"}'),
        ("pyproject.toml", '[tool.hatch.build.targets.wheel]\npackages = ["python/geo/"]'),
        ("pyproject.toml", '[tool.hatch.build.sources]\npython = ""'),
        ("pyproject.toml", '[tool.poetry]\npackages = [{include = "geo", from = "python"}]'),
        ("pyproject.toml", '[tool.maturin]\npython-source = "python"'),
        ("pyproject.toml", '[tool.pdm.build]\npackage-dir = "python"'),
        ("pyproject.toml", '[tool.uv.build-backend]\nmodule-root = "python"'),
        ("pyproject.toml", '[tool.scikit-build]\nwheel.packages = ["python/geo"]'),
        ("setup.cfg", "[options]\npackage_dir =\n    = python\n"),
        ("setup.py", "setup(package_dir={'': 'python'})"),
    ],
)
@pytest.mark.parametrize("home", ["r", "r/libs/a"])
def test_declared_package_folders(tree, name, text, home):
    top = tree({"r/.git/HEAD": "", f"{home}/{name}": text, f"{home}/python/geo/__init__.py": ""})
    for importer in (f"{home}/tests/t.py", "r/scripts/s.py"):
        assert resolved(top, "geo", importer) == f"{home}/python/geo/__init__.py"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.mypy]\nmypy_path = ["x", "$MYPY_CONFIG_FILE_DIR/python"]'),
        ("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = "python"'),
        ("mypy.ini", "[mypy]\nmypy_path = x:python"),
        ("setup.cfg", "[mypy]\nmypy_path = x, ${MYPY_CONFIG_FILE_DIR}/python"),
    ],
)
def test_the_folders_of_mypy_and_pytest(tree, name, text):
    top = tree({"r/.git/HEAD": "", f"r/{name}": text, "r/python/geo.py": ""})
    assert resolved(top, "geo", "r/apps/use.py") == "r/python/geo.py"


def test_a_package_is_named_as_its_manifest_says(tree):
    top = tree(
        {"pyproject.toml": '[tool.setuptools.package-dir]\ngeo = "code"', "code/m.py": "", "code/__init__.py": ""}
    )
    assert Workspace(load_settings(str(top))).module_name(str(top / "code/m.py")) == "geo.m"
    assert resolved(top, "geo.m", "code/m.py") == "code/m.py"


@pytest.mark.parametrize(
    ("module", "importer", "expected"),
    [
        ("geo", "b/t.py", "a/src/geo/__init__.py"),  # before an installed copy
        ("datasets", "a/t.py", f"{SITE}/datasets/__init__.py"),
        ("datasets", "b/tests/t.py", "b/datasets/__init__.py"),
        ("utils", "a/tests/t.py", "a/src/utils.py"),
        ("utils", "t.py", None),  # two have it
        ("script", "a/t.py", None),
        ("acme.one", "t.py", "a/src/acme/one.py"),
        ("acme.two", "a/src/acme/one.py", "c/acme/two.py"),
    ],
)
def test_what_members_offer_each_other(tree, module, importer, expected):
    tree({"a/pyproject.toml": '[project]\nname = "Geo"', "c/pyproject.toml": '[project]\nname = "acme-two"'})
    tree([".git/HEAD", "a/src/geo/__init__.py", "a/src/utils.py", "a/src/acme/one.py", "c/acme/two.py"])
    tree(["b/setup.py", "b/datasets/__init__.py", "b/src/utils.py", "b/script.py"])
    top = tree([f"{SITE}/geo/__init__.py", f"{SITE}/datasets/__init__.py"])
    assert resolved(top, module, importer) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": WORKSPACE, "libs/b/pyproject.toml": "[tool.shapelsp]"},
        {"pyproject.toml": WORKSPACE.replace("libs/*", "./**"), "libs/b/pyproject.toml": "[tool.shapelsp]"},
        {"libs/b/pyproject.toml": '[tool.uv.sources]\na = {path = "../a"}'},
        {"libs/b/pyproject.toml": '[tool.poetry.dependencies]\npython = "3"\na = {path = "../a"}'},
    ],
)
def test_a_project_of_its_own_reads_the_packages_that_it_is_declared_with(tree, files):
    top = tree({"libs/a/pyproject.toml": "", "libs/a/src/geo.py": "", **files})
    tree({f"libs/b/{SITE}/a.pth": str(top / "libs/a/src")})
    workspace = Workspace(load_settings(str(top / "libs/b")))
    assert workspace.settings.root == str(top / "libs/b")
    assert workspace.is_readable(workspace.resolve("geo", str(top / "libs/b/use.py")))


@pytest.mark.parametrize(
    "text",
    [
        "name = {{ template }}",
        "tool = 3\nproject = [1]",
        '[tool.uv]\nworkspace = {members = [1, "", "/", "[", "\\u0000"], exclude = 2}',
        '[tool.uv.sources]\na = {path = "\\u0000"}',
        '[tool.setuptools]\npackage-dir = {a = 1}\npackages = ["a"]\n[tool.mypy]\nmypy_path = 3',
    ],
)
def test_a_malformed_manifest_of_a_member_is_passed_over(tree, text):
    files = {"a/pyproject.toml": text, "a/setup.cfg": "package_dir\n[options]", "a/b/pyproject.toml": ""}
    top = tree({".git/HEAD": "", **files, "a/src/geo.py": ""})
    assert resolved(top, "geo", "a/b/use.py") == "a/src/geo.py"
