"""`shapelsp mypy`, other plugins, the second process, and a mypy on which the plugin cannot work."""

import sys
import time

import pytest
from shapelsp.mypy_plugin import head_start
from shapelsp.mypy_plugin.projects import MypyTarget, PluginProjects
from support.checking import BAD_AXIS, CALLER, HELPER, LUCKY, runs  # noqa: F401
from support.type_checking import Mypy
from test_installation import copy_of_project, run

# Makes `magic()` an int, and is named by a path from the configuration's folder.
THEIR_PLUGIN = """\
from mypy.plugin import Plugin
class Theirs(Plugin):
    def get_function_hook(self, name):
        return (lambda ctx: ctx.api.named_generic_type("builtins.int", [])) if name == "a.magic" else None
def plugin(version):
    return Theirs
"""
# As far as shapelsp can tell, this is a mypy that no longer passes `__name__` through the hook.
GREEDY_PLUGIN = """\
from mypy.plugin import Plugin
class Greedy(Plugin):
    def get_type_analyze_hook(self, name):
        return (lambda ctx: ctx.api.named_type(name, [])) if name == "builtins.str" else None
def plugin(version):
    return Greedy
"""
# And this is one that has renamed an attribute.
RENAMING_PLUGIN = """\
from types import SimpleNamespace
from shapelsp.mypy_plugin.hooks import ShapePlugin
class Renaming(ShapePlugin):
    def get_type_analyze_hook(self, name):
        if hook := super().get_type_analyze_hook(name):
            return lambda ctx: hook(ctx._replace(api=SimpleNamespace(analyze_type=ctx.api.analyze_type)))
def plugin(version):
    return Renaming
"""


def test_the_plugin_loads_from_a_wheel(project, tmp_path):
    """The other tests use the editable install."""
    options = ["--no-deps", "--no-compile", "--target", tmp_path / "packages"]
    run(sys.executable, "-m", "pip", "install", *options, copy_of_project(tmp_path / "sources"))
    mypy = Mypy(project, tmp_path / "packages")
    assert str(tmp_path) in mypy.python("-c", "import shapelsp.mypy_plugin.hooks as h; print(h.__file__)").text
    project.write("a.py", BAD_AXIS)
    assert mypy("a.py").found == [("a.py", 4, "invalid-axis")]


def test_imports_are_resolved_through_mypys_search_path(project, monkeypatch):
    monkeypatch.setenv("MYPYPATH", "two")
    mypy = Mypy(project)
    project.write(
        "conf/lint.ini", project.read("mypy.ini").replace(b".typings", b".typings:$MYPY_CONFIG_FILE_DIR/../one")
    )
    project.write("one/helper.py", "from deep import reduce as reduce\n")
    project.write("two/deep.py", HELPER.replace("sum(1)", "sum()"))
    project.write("apps/caller.py", CALLER)
    output = mypy("--config-file", "conf/lint.ini", "apps/caller.py")
    assert output.found == [("apps/caller.py", 4, "return-shape")]


def test_the_launcher_keeps_the_users_configuration_and_plugins(each_mypy, project):
    config = '[tool.mypy]\nplugins = ["theirs.py"]\nmypy_path = "$MYPY_CONFIG_FILE_DIR/../.typings"\nfiles = ["a.py"]\n'
    project.write("conf/lint.toml", config + "no_site_packages = true\n")
    project.write("conf/theirs.py", THEIR_PLUGIN)
    project.write("a.py", BAD_AXIS + LUCKY + "def magic(): ...\ntext: str = magic()\n")
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    output = each_mypy.launched("--config-file", "conf/lint.toml", "--disable-error-code", "shape-mismatch")
    assert (output.code, output.found) == (1, [("a.py", 4, "invalid-axis"), ("a.py", 10, "assignment")])
    assert all(path.read_bytes() == content for path, content in before.items())


def test_the_launcher_needs_no_configuration_and_returns_mypys_exit_code(mypy, project):
    project.write("a.py", BAD_AXIS)
    project.write("clean.py", "")
    assert mypy.launched("a.py").text.count("[invalid-axis]") == 1  # the configuration lists the plugin already
    (project.root / "mypy.ini").unlink()
    bare = ("--no-site-packages", "--ignore-missing-imports")
    assert ("a.py", 4, "invalid-axis") in mypy.launched(*bare, "a.py").found
    assert mypy.launched(*bare, "clean.py").code == 0
    assert mypy.launched("--no-such-flag").code == 2
    assert mypy.launched("--version") == mypy("--version")


def test_the_launcher_says_what_is_missing(mypy):
    start = "import sys; from shapelsp.cli.main import main; {}; sys.exit(main(['mypy', '.']))".format
    output = mypy.python("-c", start("sys.modules['mypy'] = None"))
    assert (output.code, "mypy is not installed" in output.text) == (2, True)
    ignoring = "import mypy.main as m; m.process_options = lambda arguments: ([], m.Options())"
    output = mypy.python("-c", start(ignoring))
    assert (output.code, "cannot add a plugin to mypy" in output.text) == (2, True)


@pytest.mark.parametrize(
    ("plugin", "options"),
    [(GREEDY_PLUGIN, []), (GREEDY_PLUGIN, ["--cache-dir=/dev/null"]), (RENAMING_PLUGIN, [])],
    ids=["never-called", "never-called-without-a-cache", "renamed"],
)
def test_a_mypy_that_breaks_the_plugin_fails_the_run(plugin, options, mypy, project):
    project.write("first.py", plugin)
    project.write("mypy.ini", "[mypy]\nplugins = first.py, shapelsp.mypy_plugin\n")
    project.write("a.py", "")
    output = mypy(*options, "a.py")
    assert output.code == 2
    assert "shapelsp: error: the plugin does not work with this mypy" in output.text
    assert "Traceback" not in output.text


def test_the_head_start_fills_the_cache_and_imports_none_of_the_project(project, runs, monkeypatch):  # noqa: F811
    monkeypatch.setattr(head_start, "default_jobs", lambda: 2)
    project.write("json.py", "open('ran', 'w')\n")
    paths = [project.write(f"m{number}.py", BAD_AXIS) for number in range(8)]
    target = MypyTarget([], None)
    ahead = head_start.HeadStart(target)
    for path in paths:
        ahead.add(path)
    ahead.begin()
    ahead.wait_for_regions()
    while ahead.is_running():
        time.sleep(0.05)
    assert [message.code for path in paths for message in PluginProjects(target).messages(path)] == ["invalid-axis"] * 8
    assert runs == []
    assert not (project.root / "ran").exists()
