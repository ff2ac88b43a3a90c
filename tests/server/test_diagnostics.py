"""What is underlined, and when."""

import pytest
from support.checking import BAD_AXIS, BAD_RETURN, CALLER, GOOD, HEADER, HELPER, LUCKY
from support.editor import CAPABILITIES

from shapelsp.project.baseline import Baseline

BAD_HELPER = HELPER.replace("sum(1)", "sum(1, keepdim=True)")
MODEL = (
    HEADER
    + """from torch import nn
class Net(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.scale = 2
        self.up = nn.Linear(width, 4 * width)

    def forward(self, x: Float[Tensor, "n d"]):
        wide = self.up(x)
        return wide.sum(2)
"""
)


def test_a_finding_has_its_rule_place_and_related_locations(editor, root):
    uri = editor.open(root / "model.py", LUCKY)
    (found,) = editor.diagnostics(uri, "shape-mismatch")
    assert (found["source"], found["severity"], editor.text_of(uri, found["range"])) == ("shapelsp", 2, "x @ x")
    related = [
        (item["message"], editor.text_of(uri, item["location"]["range"])) for item in found["relatedInformation"]
    ]
    assert ("x: Float[n d]", "x") in related
    assert ("`d` is declared here", '"n d"') in related


def test_typing_is_checked_unsaved_and_closing_clears(editor, root):
    (root / "model.py").write_text(GOOD)
    uri = editor.open(root / "model.py", GOOD)
    editor.diagnostics(uri)
    editor.type(uri, "sum(1)", "sum(2)")
    assert editor.diagnostics(uri, "invalid-axis")[0]["severity"] == 1
    editor.close(uri)
    editor.wait(lambda: editor.published[uri]["diagnostics"] == [])
    assert (root / "model.py").read_text() == GOOD


def test_editing_a_callee_updates_its_open_caller(editor, root):
    (root / "helper.py").write_text(HELPER)
    caller, helper = editor.open(root / "caller.py", CALLER), editor.open(root / "helper.py", HELPER)
    editor.diagnostics(caller)
    editor.type(helper, "sum(1)", "sum(1, keepdim=True)")
    editor.diagnostics(caller, "return-shape")
    editor.wait(lambda: editor.told("workspace/inlayHint/refresh"))
    editor.close(helper)  # without saving
    editor.diagnostics(caller)


def test_a_related_location_in_a_closed_file(editor, root):
    (root / "helper.py").write_text('def reduce(x):\n    "🙂"; return x.sum(5)\n', encoding="utf-8")
    uri = editor.open(root / "caller.py", CALLER)
    editor.wait(lambda: uri in editor.published)
    places = [item["location"] for item in editor.published[uri]["diagnostics"][0]["relatedInformation"]]
    (inner,) = [place["range"] for place in places if place["uri"] == (root / "helper.py").as_uri()]
    assert (inner["start"]["line"], inner["end"]["character"]) == (1, len('    "##"; return x.sum(5)'))


def test_changes_on_disk_are_noticed_without_the_editors_help(editor, root):
    uri = editor.open(root / "caller.py", CALLER)
    editor.request("textDocument/diagnostic", {"textDocument": {"uri": uri}})
    (root / "helper.py").write_text(BAD_HELPER)
    editor.diagnostics(uri, "return-shape")
    (root / "pyproject.toml").write_text('[tool.shapelsp.severities]\nreturn-shape = "info"\n')
    editor.wait(lambda: editor.published[uri]["diagnostics"][0]["severity"] == 3)
    (root / "helper.py").write_text(HELPER)
    editor.diagnostics(uri)


def test_a_reported_change_counts_from_the_next_request(editor, root):
    def codes_after(path, kind):
        editor.notify("workspace/didChangeWatchedFiles", {"changes": [{"uri": path.as_uri(), "type": kind}]})
        return [
            item["code"] for item in editor.request("textDocument/diagnostic", {"textDocument": {"uri": uri}})["items"]
        ]

    uri = editor.open(root / "caller.py", CALLER)
    editor.diagnostics(uri)
    (root / "helper.py").write_text(BAD_HELPER)
    assert codes_after(root / "helper.py", 1) == ["return-shape"]
    (root / "pyproject.toml").write_text('[tool.shapelsp]\nexclude = ["caller.py"]\n')
    assert codes_after(root / "pyproject.toml", 2) == []
    (root / "pyproject.toml").write_text("")
    assert codes_after(root / "pyproject.toml", 2) == ["return-shape"]
    (root / "helper.py").unlink()
    assert codes_after(root / "helper.py", 3) == []


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('ignore = ["invalid-axes"]', "in `ignore`, unknown rule `invalid-axes`; did you mean `invalid-axis`?"),
        ('ignore = ["zzz"]', "in `ignore`, unknown rule `zzz`"),
        ("ignore = ]", "not valid TOML: Invalid value (at line 3, column 10)"),
    ],
)
def test_faulty_settings_are_marked_until_they_are_mended_and_checking_goes_on(editor, root, setting, message):
    def write(line):
        settings.write_text(f"[tool.shapelsp]\n\n{line}\n")
        editor.notify("workspace/didChangeWatchedFiles", {"changes": [{"uri": settings.as_uri(), "type": 2}]})

    settings = root / "pyproject.toml"
    write(setting)
    uri = editor.open(root / "model.py", BAD_AXIS)
    editor.diagnostics(uri, "invalid-axis")
    (shown,) = editor.wait(lambda: editor.published.get(settings.as_uri()))["diagnostics"]
    assert (shown["message"], shown["range"]["start"]["line"]) == (message, 2)
    write('ignore = ["invalid-axis"]')
    editor.diagnostics(uri)
    editor.wait(lambda: editor.published[settings.as_uri()]["diagnostics"] == [])
    assert not editor.told("window/showMessage")


def test_settings_are_mended_by_a_file_that_they_name(editor, root):
    settings = root / "pyproject.toml"
    settings.write_text('[tool.shapelsp]\nbaseline = "known.json"\n')
    editor.open(root / "model.py", GOOD)
    (shown,) = editor.wait(lambda: editor.published.get(settings.as_uri()))["diagnostics"]
    assert shown["message"].startswith("known.json: the baseline does not exist")
    Baseline(str(root / "known.json")).write()
    editor.wait(lambda: editor.published[settings.as_uri()]["diagnostics"] == [])


def test_an_unused_comment_stays_underlined_while_typing_elsewhere(editor, root):
    uri = editor.open(root / "model.py", GOOD + "z = 1  # shapelsp: ignore[invalid-axis]\n")
    editor.diagnostics(uri, "unused-ignore")
    editor.type(uri, "    return", "    y = x\n    return")
    editor.wait(lambda: editor.published[uri]["version"] == 2)
    (found,) = editor.published[uri]["diagnostics"]
    assert editor.text_of(uri, found["range"]) == "# shapelsp: ignore[invalid-axis]"


@pytest.mark.parametrize("broken", ["y = (", "y = x.", 'y = "', "if x", "y = [1, 2"])
def test_a_broken_function_leaves_the_others_their_findings_and_hints(editor, root, broken):
    uri = editor.open(root / "model.py", MODEL.replace("self.scale = 2", broken))
    editor.diagnostics(uri, "syntax-error", "invalid-axis")
    assert editor.hinted(uri) == ["wide<<: Float[n 4*d]>> = self.up(x)"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8", "utf-32"])
def test_positions_after_emoji_tabs_form_feeds_and_crlf(launch, root, encoding):
    editor = launch().start(root, capabilities={"general": {"positionEncodings": [encoding]}})
    text = f'\ufeff{HEADER}\f\n# \u2028 \x85\ndef f(x: Float[Tensor, "é d"]):\n\t"🙂é"; y = x.sum(2)\n\treturn y\n'
    uri = editor.open(root / "model.py", text.replace("\n", "\r\n"))
    assert editor.text_of(uri, editor.diagnostics(uri, "invalid-axis")[0]["range"]).endswith("sum(2)")
    editor.type(uri, "sum(2)", "sum(1)")
    editor.diagnostics(uri)
    assert editor.hinted(uri)[1] == '"🙂é"; y<<: Float[é]>> = x.sum(1)'
    assert "x: Float[é d]" in editor.hover(uri, "|x.sum")
    editor.apply(editor.ask("rename", uri, 'é |d"', newName="width"))
    assert '"é width"' in editor.texts[uri]


def test_a_buffer_without_a_file_and_a_file_without_a_project(editor, tmp_path):
    editor.diagnostics(editor.open("untitled:Untitled-1", BAD_AXIS), "invalid-axis")
    (tmp_path / "helper.py").write_text(BAD_HELPER)
    editor.diagnostics(editor.open(tmp_path / "script", CALLER), "return-shape")


def test_an_installed_file_has_hints_but_no_findings(editor, root):
    uri = editor.open(root / "site-packages" / "library.py", BAD_RETURN.replace("return", "y = x; return"))
    assert editor.hinted(uri)
    editor.diagnostics(uri)


def test_each_folder_has_its_own_settings_and_options(launch, root, tmp_path):
    other, packages = tmp_path.resolve() / "other", tmp_path.resolve() / "site-packages"
    other.mkdir(), packages.mkdir()
    (other / "pyproject.toml").write_text('[tool.shapelsp]\nignore = ["invalid-axis"]\n')
    (packages / "helper.py").write_text("import jaxtyping\n" + BAD_HELPER)
    editor = launch()
    editor.settings[other.as_uri()] = {"python": str(packages), "syntaxErrors": False}
    editor.start(root, capabilities={"workspace": {"configuration": True, "inlayHint": {"refreshSupport": True}}})
    added = [{"uri": other.as_uri(), "name": "other"}]
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": added, "removed": []}})
    text = CALLER + 'def axis(x: Float[Tensor, "n"]):\n    y = x\n    y.sum(3)\ndef broken():\n    (\n'
    first, second = editor.open(root / "model.py", text), editor.open(other / "model.py", text)
    editor.diagnostics(first, "invalid-axis", "syntax-error")
    editor.diagnostics(second, "return-shape")
    editor.received.clear()
    editor.settings[root.as_uri()] = {"inlayHints": False}
    editor.notify("workspace/didChangeConfiguration", {"settings": None})
    editor.wait(lambda: editor.told("workspace/inlayHint/refresh"))
    assert (editor.hinted(first), editor.hinted(second)) == ([], ["y<<: Float[n]>> = x"])


def test_a_client_that_pulls_is_not_pushed_to_and_is_told_when_to_pull(launch, root):
    def pull(uri):
        return [
            item["code"] for item in editor.request("textDocument/diagnostic", {"textDocument": {"uri": uri}})["items"]
        ]

    capabilities = {"textDocument": {"diagnostic": {}}, "workspace": {"diagnostics": {"refreshSupport": True}}}
    editor = launch().start(root, capabilities=capabilities)
    assert editor.capabilities["diagnosticProvider"]["interFileDependencies"]
    caller, helper = editor.open(root / "caller.py", CALLER), editor.open(root / "helper.py", HELPER)
    assert pull(caller) == []
    editor.type(helper, "sum(1)", "sum(1, keepdim=True)")
    editor.wait(lambda: editor.told("workspace/diagnostic/refresh"))
    assert pull(caller) == ["return-shape"]
    assert not editor.published


def test_watchers_are_registered_and_loading_reports_progress(launch, root):
    for number in range(3):
        (root / f"train{number}.py").write_text("import model, torch\nstep = torch.compile(model.total)\n")
    workspace = {"didChangeWatchedFiles": {"dynamicRegistration": True}}
    editor = launch().start(
        root, capabilities={**CAPABILITIES, "workspace": workspace, "window": {"workDoneProgress": True}}
    )
    editor.open(root / "model.py", GOOD)
    editor.wait(lambda: any(told["value"]["kind"] == "end" for told in editor.told("$/progress")))
    values = [told["value"] for told in editor.told("$/progress")]
    assert (values[0]["kind"], values[-2]["message"], values[-2]["percentage"]) == ("begin", "4/4 files", 100)
    assert (
        editor.told("client/registerCapability")[0]["registrations"][0]["method"] == "workspace/didChangeWatchedFiles"
    )
    assert "diagnosticProvider" not in editor.capabilities


def test_the_edited_function_is_reported_before_its_callers_which_keep_their_findings_meanwhile(editor, root):
    text = CALLER.replace("from helper import reduce", "def reduce(x):\n    return x.sum(1, keepdim=True)")
    uri = editor.open(root / "model.py", "import torch\n" + text)
    editor.diagnostics(uri, "return-shape")
    editor.type(uri, "    return x.sum(1, keepdim=True)", "    if x is None: torch.ones(2).sum(3)\n    return x.sum(1)")
    editor.diagnostics(uri, "invalid-axis")
    told = [each for each in editor.told("textDocument/publishDiagnostics") if each.get("version") == 2]
    assert [item["code"] for item in told[0]["diagnostics"]] == ["return-shape", "invalid-axis"]


def test_a_broken_line_outside_the_functions_leaves_them_their_findings(editor, root):
    uri = editor.open(root / "model.py", MODEL + "net = Net(\n")
    editor.diagnostics(uri, "syntax-error", "invalid-axis")


def test_a_checkout_that_changes_many_files(editor, root):
    (root / "helper.py").write_text(HELPER)
    uri = editor.open(root / "caller.py", CALLER)
    editor.diagnostics(uri)
    (root / "helper.py").write_text(BAD_HELPER)
    changes = [{"uri": (root / f"{name}.py").as_uri(), "type": 2} for name in ("helper", *range(100))]
    editor.notify("workspace/didChangeWatchedFiles", {"changes": changes})
    (found,) = editor.request("textDocument/diagnostic", {"textDocument": {"uri": uri}})["items"]
    assert found["code"] == "return-shape"
