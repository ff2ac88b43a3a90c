"""Quick fixes, suppression and annotations."""

import pytest
from support.checking import BAD_RETURN, GOOD, HEADER

UNUSED = "  # shapelsp: ignore[invalid-axis]"
POOL = "def pool(x: {array}):\n    y = x.sum(1)\n    return y\n"


def test_a_fix_mends_its_finding(editor, root):
    uri = editor.open(root / "model.py", BAD_RETURN)
    (found,) = editor.diagnostics(uri, "return-shape")
    action = editor.actions(uri, "keepdim")["Rewrite the return annotation (unsafe)"]
    assert (action["kind"], action["diagnostics"], action.get("isPreferred")) == ("quickfix", [found], None)
    editor.apply(action["edit"])
    assert '-> Float[Tensor, "n 1"]' in editor.texts[uri]
    editor.diagnostics(uri)


def test_fix_all_applies_only_the_safe_fixes(editor, root):
    uri = editor.open(root / "model.py", f"{BAD_RETURN}a = 1{UNUSED}\nb = 2{UNUSED}\n")
    editor.diagnostics(uri, "return-shape", "unused-ignore", "unused-ignore")
    editor.type(uri, "a = 1", "c = 0\na = 1")
    assert editor.actions(uri, "b = 2")["Remove the unused comment"]["isPreferred"]
    (action,) = editor.actions(uri, "import", only=["source.fixAll"]).values()
    assert editor.after(action["edit"]) == {uri: f"{BAD_RETURN}c = 0\na = 1\nb = 2\n"}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x.sum(2) ", "x.sum(2)  # shapelsp: ignore[invalid-axis]"),
        ("x.sum(2)  # why \\", "x.sum(2)  # why \\  # shapelsp: ignore[invalid-axis]"),
        (
            "x.sum(2)  # shapelsp: ignore[unused-ignore] why",
            "x.sum(2)  # shapelsp: ignore[unused-ignore, invalid-axis] why",
        ),
        ("x. \\\n        sum(2)", "x. \\\n        sum(2)  # shapelsp: ignore[invalid-axis]"),
    ],
)
def test_ignoring_a_line(editor, root, code, expected):
    uri = editor.open(root / "model.py", GOOD.replace("x.sum(1)", code))
    editor.apply(editor.actions(uri, "sum(2)")["Ignore invalid-axis on this line"]["edit"])
    assert editor.texts[uri] == GOOD.replace("x.sum(1)", expected)
    editor.diagnostics(uri)


def test_no_comment_goes_into_a_string(editor, root):
    uri = editor.open(root / "model.py", GOOD.replace("x.sum(1)", 'x.sum(2), """\n"""'))
    editor.wait(lambda: uri in editor.published and editor.published[uri]["diagnostics"])
    assert "Ignore invalid-axis on this line" not in editor.actions(uri, "sum(2)")


@pytest.mark.parametrize(
    ("imports", "array", "annotation", "imports_after"),
    [
        (HEADER, 'Float[Tensor, "n d"]', 'Float[Tensor, "n"]', HEADER),
        ("import jaxtyping as jt, torch as t\n", 'jt.Float[t.Tensor, "n d"]', 'jt.Float[t.Tensor, "n"]', None),
        ("from jaxtyping import Array, Float as F\n", 'F[Array, "n d"]', 'F[Array, "n"]', None),
        (
            "import numpy as np\nfrom jaxtyping import Float\n",
            'Float[np.ndarray, "n d"]',
            'Float[np.ndarray, "n"]',
            None,
        ),
        ("from hints import Rows\n", "Rows", 'Float[Tensor, "n"]', f"from hints import Rows\n{HEADER}"),
        (
            "from hints import Rows\nFloat = Tensor = 1\n",
            "Rows",
            'jaxtyping.Float[torch.Tensor, "n"]',
            "from hints import Rows\nimport jaxtyping\nimport torch\nFloat = Tensor = 1\n",
        ),
    ],
)
def test_an_annotation_is_spelt_as_the_file_would(editor, root, imports, array, annotation, imports_after):
    (root / "hints.py").write_text(HEADER + 'Rows = Float[Tensor, "n d"]\n')
    body = POOL.format(array=array)
    uri = editor.open(root / "model.py", imports + body)
    action = editor.actions(uri, "y = x")[f"Annotate y: {annotation}"]
    assert editor.after(action["edit"])[uri] == (imports_after or imports) + body.replace("y =", f"y: {annotation} =")
    editor.apply(editor.actions(uri, "pool")[f"Annotate pool -> {annotation}"]["edit"])
    assert editor.texts[uri] == (imports_after or imports) + body.replace("):", f") -> {annotation}:")
    assert "**Proven**" in editor.hover(uri, "def |pool")


def test_a_hint_can_be_written_down_with_its_import_in_the_files_line_ends(editor, root):
    text = (
        'from jaxtyping import (\n    Float,\n)\nimport torch\ndef f(x: Float[torch.Tensor, "n"]):\n    big = x > 0\n'
    )
    uri = editor.open(root / "model.py", text.replace("\n", "\r\n"))
    (hint,) = editor.raw_hints(uri)
    expected = text.replace("    Float,", "    Bool,\n    Float,").replace("big", 'big: Bool[torch.Tensor, "n"]')
    assert editor.edited(uri, hint["textEdits"]) == expected.replace("\n", "\r\n")


def test_a_returned_tuple_is_annotated(editor, root):
    uri = editor.open(root / "model.py", HEADER + 'def f(x: Float[Tensor, "n d"]):\n    return x.sum(0), x.sum(1)\n')
    assert list(editor.actions(uri, "def f")) == ['Annotate f -> tuple[Float[Tensor, "d"], Float[Tensor, "n"]]']


@pytest.mark.parametrize("code", ["a, b = x, x", "a = b = x", "for a in x: pass", "global a; a = x", "(a := x)"])
def test_no_annotation_where_python_takes_none(editor, root, code):
    uri = editor.open(root / "model.py", f'{HEADER}def f(x: Float[Tensor, "n d"]):\n    {code}\n')
    assert editor.hinted(uri)
    assert editor.actions(uri, code) == {}


def checkers(count):
    """A module whose functions each have a checker that a safe fix removes, and that module without them."""
    imports = "import torch\nfrom beartype import beartype\nfrom jaxtyping import Float, jaxtyped\n"
    checker = "@jaxtyped(typechecker=beartype)\n"
    function = 'def f{}(x: Float[torch.Tensor, "n"]) -> Float[torch.Tensor, "n"]:\n    return x * 2  # é\n'
    calls = " + ".join(f"f{number}(x)" for number in range(count))
    text = "".join(checker + function.format(number) for number in range(count))
    text += f'@torch.compile\ndef step(x: Float[torch.Tensor, "n"]):\n    return {calls}'
    return imports + text, "import torch\nfrom jaxtyping import Float\n" + text.replace(checker, "")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_fix_all_removes_every_checker_at_once(editor, root, line_end):
    before, after = (text.replace("\n", line_end) for text in checkers(4))
    uri = editor.open(root / "model.py", before)
    editor.diagnostics(uri, *["runtime-check-in-compile"] * 4)
    (action,) = editor.actions(uri, "import", only=["source.fixAll"]).values()
    assert editor.after(action["edit"]) == {uri: after}
    assert len(editor.request("textDocument/diagnostic", {"textDocument": {"uri": uri}})["items"]) == 4
    assert not (root / "model.py").exists()


def test_no_fix_is_safe_beside_a_syntax_error(editor, root):
    uri = editor.open(root / "model.py", checkers(1)[0].replace("    return x * 2", "    x.unsqueeze_(\n    return x"))
    editor.diagnostics(uri, "runtime-check-in-compile", "syntax-error")
    assert editor.actions(uri, "import", only=["source.fixAll"]) == {}
    (removal,) = (title for title in editor.actions(uri, "@jaxtyped") if title.startswith("Remove the checker"))
    assert removal.endswith("(unsafe)")


def test_annotate_file(editor, root):
    code = "import torch\ndef turn(x):\n    n, d = x.shape\n    return x.T\n"
    uri = editor.open(root / "model.py", code + "turn(torch.ones(2, 2))\n")
    assert "Annotate file" not in editor.actions(uri, "import")
    editor.apply(editor.actions(uri, "import", only=["source"])["Annotate file"]["edit"])
    assert 'def turn(x: Float[torch.Tensor, "n d"]) -> Float[torch.Tensor, "d n"]:' in editor.texts[uri]
    assert editor.actions(uri, "import", only=["source"]) == {}
