import subprocess
import sys

import pytest
from support.checking import BAD_AXIS, CALLER, COMMAND, HELPER, brief

from shapelsp.project import cache

MODULES = 8


def check(project, **options):
    analysis = project.analysis(**options)
    return analysis.check(analysis.files())


def cache_files(project):
    return [path for path in (project.root.parent / "cache").rglob("*") if path.is_file()]


def test_editing_a_body_reruns_only_the_entries_that_consulted_it(project, runs):
    project.write("helper.py", HELPER)
    project.write("caller.py", CALLER.replace("reduce(x)", "reduce(x[0])"))
    (before,) = check(project).findings
    runs.clear()
    project.write("helper.py", HELPER.replace("    return x\n", "    y = x\n    return y\n"))
    assert check(project).findings == [before]
    project.write("helper.py", "# moved\n\n" + HELPER)
    (moved,) = check(project).findings
    assert runs == []
    assert [moved] == check(project, cache=False).findings != [before]
    runs.clear()
    project.write("helper.py", HELPER.replace("sum(1)", "sum(0)[None]"))
    assert before not in check(project).findings
    assert runs == ["caller.py:total"]


def test_a_module_that_comes_to_shadow_another_is_noticed(project):
    project.write("helper.py", HELPER)
    project.write("caller.py", CALLER)
    assert check(project).findings == []
    project.write("helper/__init__.py", HELPER.replace("sum(1)", "sum()"))
    assert brief(check(project).findings) == [("caller.py", 4, "return-shape")]


@pytest.mark.parametrize(
    ("table", "reruns"),
    [('versions = {torch = "1.0"}', True), ("jaxtyping-disabled = true", True), ('ignore = ["invalid-axis"]', False)],
)
def test_only_settings_that_change_the_analysis_discard_the_cache(project, runs, table, reruns):
    project.write("a.py", BAD_AXIS)
    check(project)
    runs.clear()
    project.configure(table)
    check(project)
    assert bool(runs) == reruns


def test_another_build_or_a_new_package_discards_the_cache(project, runs, monkeypatch):
    project.write("a.py", BAD_AXIS)
    project.write("env/site-packages/torch-2.0.dist-info/METADATA", "")
    project.configure('python = "env/site-packages"')
    check(project)
    project.write("env/site-packages/jax-0.5.dist-info/METADATA", "")
    check(project)
    monkeypatch.setattr(cache, "code_digest", lambda: "another")
    check(project)
    check(project)
    assert runs.count("a.py:total") == 3


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b",4,", b",5,"), lambda data: b"\xff" * 99],
)
def test_a_damaged_cache_costs_only_time(project, runs, damage):
    project.write("a.py", BAD_AXIS)
    expected = check(project)
    for path in cache_files(project):
        path.write_bytes(damage(path.read_bytes()))
    assert check(project) == check(project) == expected
    assert runs.count("a.py:total") == 2


def test_a_cache_that_cannot_be_written_costs_only_time(project):
    project.write("a.py", BAD_AXIS)
    (project.root.parent / "cache").write_text("a file where the folder should be")
    assert brief(check(project).findings) == [("a.py", 4, "invalid-axis")]


def test_nothing_is_stored_without_the_cache_or_for_unsaved_text(project):
    path = project.write("a.py", "")
    check(project, cache=False)
    analysis = project.analysis()
    analysis.set_overlay(path, BAD_AXIS)
    assert analysis.check([path]).findings
    assert cache_files(project) == []


def test_concurrent_runs_agree_and_leave_a_cache_that_needs_no_interpreter(project):
    for number in range(MODULES):
        project.write(f"m{number}.py", BAD_AXIS)
    processes = [subprocess.Popen([*COMMAND, "check"], stdout=subprocess.PIPE) for _ in range(2)]
    (output,) = {process.communicate(timeout=120)[0] for process in processes}
    cached = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "check"], capture_output=True)
    assert cached.stdout == output
    assert output.count(b"error[invalid-axis]") == MODULES
    assert b"shapelsp.analysis" in cached.stderr
    for heavy in (b"libcst", b"shapelsp.infer.program", b"shapelsp.libraries", b"multiprocessing", b"pygls"):
        assert heavy not in cached.stderr
