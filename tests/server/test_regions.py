"""What compiled regions find, wherever they start."""

import subprocess

import pytest
from support.checking import COMMAND

STEP = """from jaxtyping import Array, Float
def step(x: Float[Array, "n"]):
    y = x * 2
    y[0] = 1
    return y if x.sum() > 0 else x
"""
TRAIN = "import jax\nfast = jax.jit(step)\n"
CODES = ("array-mutation", "data-dependent-branch")


def test_a_region_that_starts_in_a_closed_file(editor, root):
    (root / "train.py").write_text("from model import step\n" + TRAIN)
    uri, site = editor.open(root / "model.py", STEP), (root / "train.py").as_uri()
    branch = editor.diagnostics(uri, *CODES)[1]
    assert site in [item["location"]["uri"] for item in branch["relatedInformation"]]
    assert f"compiled region: traced by `jax.jit` here ([train.py:3]({site}#L3))" in editor.hover(uri, "def st|ep")
    (root / "train.py").unlink()
    editor.diagnostics(uri, "array-mutation")
    assert "compiled region" not in editor.hover(uri, "def st|ep")


@pytest.mark.parametrize("same_file", [True, False])
def test_its_findings_do_not_blink_while_their_function_is_edited(editor, root, same_file):
    if not same_file:
        (root / "train.py").write_text("from model import step\n" + TRAIN)
    uri = editor.open(root / "model.py", STEP + TRAIN * same_file)
    editor.diagnostics(uri, *CODES)
    editor.request("textDocument/diagnostic", {"textDocument": {"uri": uri}})
    editor.type(uri, "y = x * 2", "z = x\n    y = z * 2")
    editor.wait(lambda: editor.published[uri]["version"] == 2)
    assert [(item["code"], item["range"]["start"]["line"]) for item in editor.published[uri]["diagnostics"]] == [
        *zip(CODES, (4, 5))
    ]


def test_a_fix_of_several_edits_gives_what_the_command_line_gives(editor, root):
    text = STEP.replace("y[0] = 1", "y[0] += 1")
    (root / "model.py").write_text(text)
    uri = editor.open(root / "model.py", text)
    (action,) = editor.actions(uri, "import", only=["source.fixAll.shapelsp"]).values()
    subprocess.run([*COMMAND, "check", "--fix", "--no-cache"], cwd=root, capture_output=True, check=True)
    assert editor.after(action["edit"])[uri] == (root / "model.py").read_text() != text


def test_the_hover_on_a_site_says_what_it_reaches(editor, root):
    uri = editor.open(root / "model.py", STEP + TRAIN)
    editor.diagnostics(uri, *CODES)
    text = editor.hover(uri, "jax.j|it(step)")
    assert "**Compile site**: `jax.jit`, followed." in text
    assert "reaches `step`" in text
