"""Inside dim strings."""

import pytest
from support.checking import HEADER
from support.editor import Refused

TEXT = (
    HEADER
    + '''import jaxtyping as jt
from jaxtyping import Int as I

def split(bias: Float[Tensor, "#d"], x: jt.Float["Tensor", "*b d"], at: "I[Tensor, 'b d']", d=2) -> Float[
    Tensor, "*b 2 d//2 {d} min(d,3)"
]:
    """Takes Float[Tensor, "d"]."""
    names = {"d": d}["d"]
    half: Float[Tensor, f"{d} size=d _d ..."] = mystery(x)

    def inner(y: Float[Tensor, "d"]): ...

    assert isinstance(x, Float[Tensor, "*b " "d"])

class Pair:
    left: Float[Tensor, "rows d"]
    def method(self, x: Float[Tensor, "rows"]): ...
    right: Float[Tensor, "rows"]
'''
)


@pytest.fixture
def uri(editor, root):
    return editor.open(root / "model.py", TEXT)


def test_rename_changes_the_axis_in_its_function_and_nothing_else(editor, uri):
    assert editor.text_of(uri, editor.ask("prepareRename", uri, "2 d|//2")) == "d"
    expected = TEXT
    for piece in ['"#@"', '"*b @"]', "'b @'", "2 @//2", "min(@,3)", "size=@", '"*b " "@"']:
        expected = expected.replace(piece.replace("@", "d"), piece.replace("@", "width"))
    assert editor.after(editor.ask("rename", uri, "2 |d//2", newName="width")) == {uri: expected}


def test_a_run_and_an_axis_of_one_name_are_unrelated(editor, uri):
    assert editor.after(editor.ask("rename", uri, '"|*b d', newName="*lead")) == {uri: TEXT.replace("*b", "*lead")}


def test_the_fields_of_a_class_share_their_names_but_not_with_its_methods(editor, uri):
    found = editor.ask("documentHighlight", uri, 'right: Float[Tensor, "ro|ws')
    assert [(item["range"]["start"]["line"], item["kind"]) for item in found] == [(17, 3), (19, 2)]


def test_the_binding_is_the_first_parameter_that_gives_the_size(editor, uri):
    assert editor.ask("definition", uri, "size=|d")["range"]["start"] == editor.at(uri, '"*b |d"]')["position"]
    assert len(editor.ask("references", uri, "size=|d", context={"includeDeclaration": False})) == 6


@pytest.mark.parametrize("marked", ['Takes Float[Tensor, "|d', '}["|d"]', '"|Tensor"', "{|d} min", "|size=d", "|names"])
def test_what_is_no_axis_is_left_to_other_servers(editor, uri, marked):
    for method in ("prepareRename", "definition", "documentHighlight"):
        assert editor.ask(method, uri, marked) is None
    assert editor.ask("rename", uri, marked, newName="other") is None


@pytest.mark.parametrize(("name", "reason"), [("b", "another axis"), ("a b", "identifier"), ("_d", "identifier")])
def test_a_rename_that_would_change_the_meaning_is_refused(editor, uri, name, reason):
    with pytest.raises(Refused, match=reason):
        editor.ask("rename", uri, "size=|d", newName=name)


@pytest.mark.parametrize(
    "alias", ['Image = Float[Tensor, "c h"]', "from hints import Image", "import hints as h\nImage = h.Image | None"]
)
def test_an_axis_that_an_alias_names_is_not_renamed(editor, root, alias):
    (root / "hints.py").write_text(HEADER + 'Image = Float[Tensor, "c h"]\n')
    uri = editor.open(root / "model.py", f'{HEADER}{alias}\ndef f(x: Image) -> Float[Tensor, "c k"]: ...\n')
    with pytest.raises(Refused, match="also named by `Image`"):
        editor.ask("rename", uri, '"|c k', newName="channels")
    with pytest.raises(Refused, match="another axis"):
        editor.ask("rename", uri, '"c |k', newName="h")
    assert '"c n"' in editor.after(editor.ask("rename", uri, '"c |k', newName="n"))[uri]


@pytest.mark.parametrize(
    ("typed", "replaced", "labels"),
    [
        ('"|"]): ...', "", ["*lead", "seq", "rows"]),
        ('"seq s|e', "se", ["*lead", "seq", "rows"]),
        ("'*|", "*", ["*lead", "seq", "rows"]),
        ('"2*|"]', "", ["seq", "rows"]),
    ],
)
def test_completion_works_in_a_function_that_is_half_written(editor, root, typed, replaced, labels):
    start = f'{HEADER}def f(x: Float[Tensor, "*lead seq"], y: Float[Tensor, '
    uri = editor.open(root / "model.py", start + typed.replace("|", "") + '\ndef g(x: Float[Tensor, "rows"]): ...\n')
    items = sorted(
        editor.ask("completion", uri, f"y: Float[Tensor, {typed}")["items"], key=lambda item: item["sortText"]
    )
    assert [item["label"] for item in items] == labels
    assert (items[0]["detail"], items[-1]["detail"]) == ("axis in scope", "axis elsewhere in this file")
    assert editor.text_of(uri, items[0]["textEdit"]["range"]) == replaced


@pytest.mark.parametrize("marked", ['}["|d"]', "names = |", "d//2 {|d}", '"#d"|]'])
def test_no_completion_outside_the_axes(editor, uri, marked):
    assert editor.ask("completion", uri, marked) is None


def test_semantic_tokens(editor, root):
    uri = editor.open(root / "model.py", 'def f(é: Float[T, "*b n2 _"],\n      y="🙂") -> Float[T, "... n2+1"]: "n2"\n')
    legend = editor.capabilities["semanticTokensProvider"]["legend"]
    data = editor.request("textDocument/semanticTokens/full", {"textDocument": {"uri": uri}})["data"]
    seen, line, column = [], 0, 0
    for down, right, length, kind, modifiers in zip(*[iter(data)] * 5):
        line, column = line + down, right + (0 if down else column)
        place = {"start": {"line": line, "character": column}, "end": {"line": line, "character": column + length}}
        seen.append(f"{editor.text_of(uri, place)} {legend['tokenTypes'][kind]}{'!' * modifiers}")
    assert seen == [
        *("* operator", "b typeParameter!", "n2 typeParameter!", "_ operator"),
        *("... operator", "n2 typeParameter", "+ operator", "1 number"),
    ]


ROWS = 'Rows = Float[Tensor, "batch d"]'


@pytest.mark.parametrize(
    ("definition", "user"),
    [
        (ROWS, 'def f(x: Rows) -> Float[Tensor, "batch"]: ...'),
        (ROWS, 'def f(x: "list[Rows] | None"):\n    assert isinstance(x, Float[Tensor, "batch+1"])'),
        (ROWS, 'Many = list[Rows]\nOther = Float[Tensor, "batch"]\ndef f(x: Many, y: Other): ...'),
        (ROWS, 'class Batch:\n    x: Rows\n    y: Float[Tensor, "batch"]'),
        ("Rows = \"Float[Tensor, 'batch d']\"", 'def f(x: Rows) -> Float[Tensor, "batch"]: ...'),
        (f"class Types:\n    {ROWS}", 'def f(x: Types.Rows) -> Float[Tensor, "batch"]: ...'),
        ('def rows(): return Float[Tensor, "batch d"]', 'def f(x: rows()) -> Float[Tensor, "batch"]: ...'),
        ('class Base:\n    x: Float[Tensor, "batch d"]', 'class Batch(Base):\n    y: Float[Tensor, "batch"]'),
    ],
)
@pytest.mark.parametrize("is_imported", [False, True])
def test_a_definition_is_not_renamed_away_from_its_users(editor, root, definition, user, is_imported):
    if is_imported:
        (root / "user.py").write_text(f"{HEADER}from hints import *\n{user}\n")
    uri = editor.open(root / "hints.py", f"{HEADER}{definition}\n{'' if is_imported else user}\n")
    with pytest.raises(Refused, match="also names `batch`"):
        editor.ask("rename", uri, "|batch d", newName="rows")
    assert "batch width" in editor.after(editor.ask("rename", uri, "batch |d", newName="width"))[uri]


def test_a_definition_does_not_take_a_name_from_its_users(editor, root):
    (root / "shared.py").write_text("from hints import Rows as Table\n")
    (root / "user.py").write_text(f'{HEADER}import shared\ndef f(x: shared.Table) -> Float[Tensor, "k"]: ...\n')
    uri = editor.open(root / "hints.py", f"{HEADER}{ROWS}\n")
    with pytest.raises(Refused, match="`k` names another axis in `f`"):
        editor.ask("rename", uri, "|batch d", newName="k")


@pytest.mark.parametrize(
    "annotation", ["Float[Tensor, DIMS]", 'Float[Tensor, f"{DIMS} k"]', 'Mask[Tensor, "batch"]', 'wrap("batch d")']
)
def test_an_axis_that_a_constant_or_an_imported_dtype_names_is_not_renamed(editor, root, annotation):
    (root / "hints.py").write_text('import jaxtyping\nDIMS = "batch d"\nclass Mask(jaxtyping.AbstractDtype): ...\n')
    function = f'def f(x: {annotation}, how: Literal["n"]) -> Float[Tensor, "batch n"]: ...\n'
    uri = editor.open(root / "model.py", f"{HEADER}from hints import DIMS, Mask\n{function}")
    with pytest.raises(Refused, match="`batch` is also named by"):
        editor.ask("rename", uri, '"|batch n', newName="rows")
    assert '"batch m"' in editor.after(editor.ask("rename", uri, 'batch |n"', newName="m"))[uri]


def test_the_dim_strings_of_a_files_own_dtype_are_renamed_too(editor, root):
    text = (
        f'{HEADER}class Mask(jt.AbstractDtype): ...\ndef f(x: Mask[Tensor, "batch"]) -> Float[Tensor, "batch"]: ...\n'
    )
    uri = editor.open(root / "model.py", text)
    assert editor.after(editor.ask("rename", uri, '"|batch"]:', newName="rows")) == {uri: text.replace("batch", "rows")}
