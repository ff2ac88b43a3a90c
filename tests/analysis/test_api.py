import gc
import os
import sys
import tracemalloc

import pytest
from support.checking import BAD_AXIS, CALLER, GOOD, HEADER, HELPER, brief

from shapelsp.analysis import Cancelled
from shapelsp.infer.outcome import Dependency, Fault, Sighting
from shapelsp.infer.program import Program
from shapelsp.infer.scene import on_operation, watch
from shapelsp.project.files import project_files
from shapelsp.project.settings import Settings
from shapelsp.rules.base import Finding, Rule
from shapelsp.syntax.spans import Fix, Label, Span

MODEL = (
    HEADER
    + """
class Model:
    def first(self, x: Float[Tensor, "n d"]):
        y = x.sum(0)
        return y

    def second(self, x: Float[Tensor, "n d"]) -> Float[Tensor, "d"]:
        z = self.first(x)
        return z

    def third(self, x: Float[Tensor, "n d"]) -> Float[Tensor, "n"]:
        w = x.sum(1)
        return w.sum(3)
"""
)


def everything(analysis, path):
    return analysis.check([path]), analysis.notes(path), analysis.proofs(path)


def test_an_overlay_on_a_callee_reaches_its_caller_until_it_is_closed(project):
    helper, caller = project.write("helper.py", HELPER), project.write("caller.py", CALLER)
    analysis = project.analysis(editor=True)
    assert analysis.check([caller]).findings == []
    analysis.set_overlay(helper, HELPER.replace("sum(1)", "sum(1, keepdim=True)"))
    assert brief(analysis.check([caller]).findings) == [("caller.py", 4, "return-shape")]
    analysis.set_overlay(helper, None)
    assert analysis.check([caller]).findings == []
    assert analysis.dependencies(caller) == {caller, helper}
    assert analysis.dependencies(helper) == {helper}


def test_files_that_appear_and_vanish_are_seen(project):
    caller = project.write("caller.py", CALLER)
    analysis = project.analysis()
    assert analysis.check([caller]).findings == []
    helper = project.write("helper.py", HELPER.replace("sum(1)", "sum()"))
    analysis.changed(helper)
    assert analysis.files() == [caller, helper]
    assert brief(analysis.check([caller]).findings) == [("caller.py", 4, "return-shape")]
    os.remove(helper)
    analysis.changed(helper)
    assert analysis.check([caller]).findings == []
    analysis.set_overlay(helper, HELPER.replace("sum(1)", "sum()"))
    assert brief(analysis.check([caller]).findings) == [("caller.py", 4, "return-shape")]


def test_an_edit_reruns_only_what_consulted_it_and_moves_the_rest(project, runs):
    path = project.write("model.py", MODEL)
    analysis = project.analysis(editor=True)
    analysis.set_overlay(path, MODEL)
    analysis.check([path])
    runs.clear()
    edited = MODEL.replace("        return y\n", "        y = y * 2\n        return y\n\n        # more to come\n")
    analysis.set_overlay(path, edited)
    after = everything(analysis, path)
    assert runs == ["model.py:Model.first", "model.py:Model.second"]
    assert brief(after[0].findings) == [("model.py", 18, "invalid-axis")]
    assert (17, "Float[n]") in [(note.span.line, note.text) for note in after[1] if note.kind == "variable"]
    project.write("model.py", edited)
    assert after == everything(project.analysis(cache=False), path)


def test_a_syntax_error_in_one_function_leaves_the_others_their_findings(project):
    path = project.write("model.py", MODEL)
    analysis = project.analysis(editor=True)
    analysis.set_overlay(path, MODEL)
    analysis.check([path])
    analysis.set_overlay(path, MODEL.replace("x.sum(0)", "x."))
    assert brief(analysis.check([path]).findings) == [("model.py", 6, "syntax-error"), ("model.py", 15, "invalid-axis")]
    assert "Float[n]" in [note.text for note in analysis.notes(path) if note.span.line == 14]


def test_a_cancelled_request_keeps_what_it_had_done(project, runs):
    path = project.write("model.py", MODEL)
    analysis = project.analysis(editor=True)
    analysis.set_overlay(path, MODEL)
    with pytest.raises(Cancelled):
        analysis.check([path], cancelled=lambda: len(runs) == 2)
    assert brief(analysis.check([path]).findings) == [("model.py", 15, "invalid-axis")]
    assert runs == ["model.py:", "model.py:Model.first", "model.py:Model.second", "model.py:Model.third"]


def test_memory_is_flat_over_many_edits(project):
    path = project.write("model.py", MODEL)
    analysis = project.analysis(editor=True)

    def used_after(edits):
        for number in edits:
            analysis.set_overlay(path, MODEL.replace("x.sum(0)", f"x.sum(0) * {number}" + "\n" * (number % 3)))
            everything(analysis, path)
        sys._clear_type_cache()  # it fills up with the names that `match` statements look up
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    used_after(range(3))
    tracemalloc.start()
    try:
        settled = used_after(range(3, 15))
        assert used_after(range(15, 75)) - settled < 30_000  # one retained tree would be more
    finally:
        tracemalloc.stop()


def test_a_crash_in_one_function_is_a_finding_and_is_not_cached(project, monkeypatch):
    path, run = project.write("model.py", MODEL), Program.run

    def crashing(self, source, entry, *options):
        if entry.key == "Model.second":
            raise KeyError(object())
        return run(self, source, entry, *options)

    with monkeypatch.context() as patch:
        patch.setattr(Program, "run", crashing)
        project.configure('select = ["invalid-axis"]')
        crash, other = project.analysis().check([path]).findings
    assert (crash.code, crash.severity, crash.span[1:]) == ("internal-error", "error", (9, 9, 9, 15))
    assert crash.message.startswith("shapelsp failed on `Model.second`: KeyError: <object object> (")
    assert project.analysis().check([path]).findings == [other]


def test_what_a_rule_asks_is_a_dependency_and_its_crash_spares_the_other_rules(project, monkeypatch):
    bad, good = project.write("bad.py", BAD_AXIS), project.write("good.py", GOOD)
    notes = project.write("notes.py", "# one\n")

    def fixes(context):
        yield Fix(f"{not context.unverified(Span(good, 3, 5, 3, 10))} {context.source(notes).lines[0]}", (), safe=False)

    def see(scene, arguments):
        scene.report(scene.hazard("seen", None, fixes=fixes))
        if crashes:
            raise ValueError

    crashes = False
    project.analysis().check([good])  # so that the real rules are watching already
    for name, value in vars(on_operation).items():  # so that the hook is put back
        monkeypatch.setattr(on_operation, name, value)
    watch(Rule("host-sync", ""), on_operation, names=("torch.Tensor.sum",))(see)

    def findings():
        return {finding.code: finding for finding in project.analysis().check([bad]).findings}

    assert findings()["host-sync"].fixes[0].title == "True # one"
    project.write("notes.py", "# two\n")
    assert findings()["host-sync"].fixes[0].title == "True # two"
    project.write("good.py", GOOD.replace("x.sum(1)", "mystery(x)"))
    assert findings()["host-sync"].fixes[0].title == "False # two"
    project.write("notes.py", "# three\n")
    crashes = True
    assert set(findings()) == {"host-sync", "internal-error", "invalid-axis"}
    assert "in the rule `host-sync`" in findings()["internal-error"].message


@pytest.mark.parametrize("site", ["import torch\ntorch.compile(total)\n", "from speed import faster\nfaster(total)\n"])
def test_a_compile_site_elsewhere_puts_findings_in_a_file(project, monkeypatch, runs, site):
    model = project.write("model.py", GOOD)
    train = project.write("train.py", "from model import total\n" + site)
    project.write("speed.py", "import torch\nfaster = torch.compile\n")
    project.write("unrelated.py", BAD_AXIS + "import re\nre.compile('a')\n")
    name, region, run = Span(model, 3, 5, 3, 10), Label(Span(train, 3, 1, 3, 6), "compiled here"), Program.run

    def reaching(self, source, entry, *options):
        outcome = run(self, source, entry, *options)
        if source.path == train:
            outcome.consulted.add(Dependency("body", model, "total"))
            outcome.sightings = [Sighting(region, "function", name, "total")]
            for certain in (False, True):
                outcome.events.append(Fault(span=name, rule="shape-mismatch", certain=certain, message="hostile"))
        return outcome

    monkeypatch.setattr(Program, "run", reaching)
    analysis = project.analysis()
    assert analysis.check([model], regions=False).findings == []
    assert analysis.check([model]).findings == [Finding(name, "shape-mismatch", "error", "hostile")]
    assert analysis.regions(model) == [(name, region)]
    assert train in analysis.dependencies(model) - analysis.dependencies(model, regions=False)
    assert not any(entry.startswith("unrelated.py") for entry in runs)


@pytest.mark.parametrize(
    ("text", "is_site"),
    [
        ("def f(m):\n    m.compile()", True),
        ("from jax import lax\nlax.map(f, xs)", True),
        ("from torch.export import export as freeze\nfreeze(m, xs)", True),
        ("def f(m):\n    import torch\n    torch._dynamo.optimize()(m)", True),
        ("from helpers import faster\nfaster(m)", True),
        ("from helpers import Trainer\nTrainer(m)", True),
        ("from helpers import jit\njit(m)", False),
        ("import helpers\nhelpers.jit(m)", False),
        ('"""It works under\ntorch.compile."""  # and jit', False),
        ("import re\njitter = re.compile('jit')", False),
        ("x = = 1", True),
    ],
)
def test_compile_sites_are_chosen_by_what_names_mean(project, runs, text, is_site):
    project.write("speed.py", "import torch\nfaster = torch.compile\nclass Trainer:\n    def fit(self): faster(self)\n")
    project.write("helpers.py", "from speed import Trainer, faster\ndef jit(f):\n    return f\n")
    project.write("a.py", f"import model\n{text}\n")
    analysis, model = project.analysis(), project.write("model.py", GOOD)
    analysis.check([model])
    assert (str(project.root / "a.py") in analysis._sites) == is_site
    assert ("a.py:" in runs) == (is_site and "= =" not in text)


def test_a_file_becomes_a_compile_site_when_its_helper_starts_to_compile(project):
    model = project.write("model.py", "import torch\ndef step(x: torch.Tensor):\n    print(x)\n")
    project.write("helpers.py", "from speed import faster\n")
    project.write("train.py", "from helpers import faster\nfrom model import step\nfaster(step)\n")
    for result, expected in [("f", []), ("torch.compile(f)", [("model.py", 3, "graph-break")]), ("f", [])]:
        project.write("speed.py", f"import torch\ndef faster(f):\n    return {result}\n")
        assert brief(project.analysis().check([model]).findings) == expected


def test_a_file_that_imports_only_the_standard_library_is_parsed_but_not_run(project, runs):
    plain = project.write("plain.py", "import os.path\nfrom json import dumps\ndef f(x):\n    return x @ x\n")
    late = project.write("late.py", "def f():\n    try:\n        pass\n    finally:\n        import torch\n")
    broken = project.write("broken.py", "import os\nx = = 1\n")
    assert brief(project.analysis().check([plain, late, broken]).findings) == [("broken.py", 2, "syntax-error")]
    assert runs == ["late.py:", "late.py:f"]


def test_a_lone_file_in_the_home_folder_does_not_pull_in_all_below_it(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    for name in ("script.py", "work/train.py"):
        (tmp_path / name).touch()
    assert len(project_files(Settings(str(tmp_path)))) == 2
    monkeypatch.setenv("HOME", str(tmp_path))
    assert project_files(Settings(str(tmp_path))) == [str(tmp_path / "script.py")]


def test_a_return_that_a_caller_shows_to_be_wrong_is_reported_whichever_files_are_named(project):
    loose = HEADER + 'def pooled(x: Tensor) -> Float[Tensor, "b d"]:\n    return x.mean(-2)\n'
    project.write("layers/pooling.py", loose)
    project.write("layers/__init__.py", "from .pooling import pooled\n")
    project.write("use.py", HEADER + 'from layers import pooled\ndef f(x: Float[Tensor, "b h t d"]):\n    pooled(x)\n')
    assert project.found() == project.found("layers/pooling.py") == [("layers/pooling.py", 4, "return-shape")]
    assert project.found("use.py") == []


@pytest.mark.parametrize(("module", "library"), [("numpy", "numpy"), ("jax.numpy", None)])
def test_an_array_that_jax_code_unpacks_is_not_said_to_be_numpys(project, module, library):
    path = project.write("model.py", f"import {module} as np\n\ndef f(x):\n    n, d = x.shape\n    y = x[:, 0]\n")
    (note,) = [each for each in project.analysis().notes(path) if each.kind == "variable" and each.axes]
    assert (note.text, note.library) == ("Shaped[n]", library)
