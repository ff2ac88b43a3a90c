import pickle
import re
from pathlib import Path

import pytest

from shapelsp.project.files import ignored_rules
from shapelsp.project.settings import SettingsError, load_settings


def test_the_documented_example_as_windows_saves_it(tree):
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    example = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1] + 'source-roots = ["lib"]'
    root = tree({"pyproject.toml": example.replace("\n", "\r\n").encode("utf-8-sig"), "lib/a.py": ""})
    settings = load_settings(str(root / "lib/a.py"))
    assert (settings.root, settings.source_roots) == (str(root), (str(root / "lib"),))
    assert (settings.versions, settings.severities) == ({"torch": (2, 4)}, {"silent-broadcast": "error"})
    assert ignored_rules(str(root / "tests/deep/a.py"), settings) == {"dtype-mismatch"}
    assert ignored_rules(str(root / "lib/a.py"), settings) == set()
    assert pickle.loads(pickle.dumps(settings)) == settings


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("source_roots = []", "did you mean `source-roots`"),
        ('ignore = "a"', "list of strings"),
        ('severities = {a = "warn"}', "did you mean `warning`"),
        ("versions = {torch = 2.10}", "in quotes"),
        ('stubs = ["gone"]', "not a folder"),
        ("exclude = ['a\\b']", "backslash"),
        ('annotation-wrappers = ["a.typing"]', "a table"),
        ('annotation-wrappers = {a = "tensorflow"}', '"torch", "jax" or "numpy"'),
        ('annotation-wrappers = {a.typing = "jax"}', "quote a dotted name"),
        ("select = [", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_explained(tree, line, words):
    with pytest.raises(SettingsError, match=f"pyproject.toml: .*{words}"):
        load_settings(str(tree({"pyproject.toml": f"[tool.shapelsp]\n{line}"})))


def test_utf16_is_named(tree):
    with pytest.raises(SettingsError, match="UTF-16"):
        load_settings(str(tree({"pyproject.toml": "[tool]".encode("utf-16")})))
    with pytest.raises(SettingsError, match=r"a/pyproject\.toml: .*UTF-16"):
        load_settings(str(tree({".git/HEAD": "", "a/pyproject.toml": "[tool.shapelsp]".encode("utf-16")}) / "a"))


@pytest.mark.parametrize(
    ("files", "root"),
    [
        (["r/.git/HEAD", "r/src/a.py"], "r"),
        (["p/__init__.py", "p/q/__init__.py"], "p"),
        (["pyproject.toml", "v/site-packages/p/q/a.py"], "v/site-packages/p"),
    ],
)
def test_the_root_without_a_pyproject(tree, files, root):
    folder = tree(files)
    assert load_settings(str(folder / files[-1])).root == str(folder / root)


@pytest.mark.parametrize(
    ("inner", "root"),
    [
        ({"a/pyproject.toml": '[project]\ndependencies = ["shapelsp"]'}, ""),
        ({"a/pyproject.toml": "[tool]\nshapelsp = {}"}, "a"),
        ({"a/pyproject.toml": "", "a/.git/HEAD": ""}, "a"),
        ({"a/pyproject.toml": "", "pyproject.toml": "not TOML"}, "a"),
    ],
)
def test_a_package_without_settings_takes_those_of_its_repository(tree, inner, root):
    folder = tree({"pyproject.toml": "[tool.shapelsp]", **inner})
    assert load_settings(str(folder / "a/x.py")).root == str(folder / root)
