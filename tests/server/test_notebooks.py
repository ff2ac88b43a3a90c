"""A notebook's cells are one module, and each is a document."""

import pytest
from support.checking import CALLER, HEADER, HELPER

IMPORTS, PROSE, FUNCTION, USE = (f"cell:notes#{name}" for name in ("imports", "prose", "function", "use"))


@pytest.fixture
def change(editor, root):
    notebook = {"uri": (root / "notes.ipynb").as_uri(), "version": 1}
    items = [
        editor.item(IMPORTS, f"%matplotlib inline\n{HEADER}import torch"),
        editor.item(PROSE, "# A title (", "markdown"),
        editor.item(FUNCTION, 'def f(x: Float[Tensor, "n d"]):\n    big = x > 0\n    return x.sum(2)'),
        editor.item(USE, "y = torch.zeros(3, 4)"),
    ]
    cells = [{"kind": 1 if item["uri"] == PROSE else 2, "document": item["uri"]} for item in items]
    opened = {**notebook, "notebookType": "jupyter-notebook", "cells": cells}
    editor.notify("notebookDocument/didOpen", {"notebookDocument": opened, "cellTextDocuments": items})
    yield lambda **cells: editor.notify(
        "notebookDocument/didChange", {"notebookDocument": notebook, "change": {"cells": cells}}
    )
    editor.notify("notebookDocument/didClose", {"notebookDocument": notebook, "cellTextDocuments": []})
    assert editor.hover(USE, "|y") is None
    assert not any(editor.published[uri]["diagnostics"] for uri in (IMPORTS, FUNCTION, USE))


def test_findings_hints_and_hovers_are_placed_in_their_cell(editor, change):
    (found,) = editor.diagnostics(FUNCTION, "invalid-axis")
    assert editor.text_of(FUNCTION, found["range"]).endswith("sum(2)")
    assert editor.hinted(USE) == ["y<<: Float32[3 4]>> = torch.zeros(3, 4)"]
    assert "from `x`, cell 3, line 1" in editor.hover(FUNCTION, "|big")
    assert editor.hover(PROSE, "|title") is None
    document, changes = editor.edit(FUNCTION, "sum(2)", "sum(1)")
    change(textContent=[{"document": document, "changes": changes}])
    editor.diagnostics(FUNCTION)


def test_an_import_goes_to_the_cell_of_imports(editor, change):
    texts = editor.after(editor.actions(FUNCTION, "big")['Annotate big: Bool[Tensor, "n d"]']["edit"])
    assert "from jaxtyping import Bool, Float\n" in texts[IMPORTS]
    assert '    big: Bool[Tensor, "n d"] = x > 0\n' in texts[FUNCTION]


def test_cells_are_added_moved_and_removed(editor, change):
    new = editor.item("cell:notes#new", "y.sum(5)")
    cell = {"kind": 2, "document": new["uri"]}
    change(structure={"array": {"start": 4, "deleteCount": 0, "cells": [cell]}, "didOpen": [new]})
    editor.diagnostics(new["uri"], "invalid-axis")
    change(structure={"array": {"start": 2, "deleteCount": 3, "cells": [{"kind": 2, "document": USE}, cell]}})
    editor.wait(lambda: not editor.published[FUNCTION]["diagnostics"])
    assert "y: Float" in editor.hover(new["uri"], "|y.sum")
    change(structure={"array": {"start": 2, "deleteCount": 1}, "didClose": [{"uri": USE}]})
    editor.diagnostics(new["uri"])


def test_cells_of_every_language_are_asked_for_so_that_numbers_are_those_of_check(editor, change):
    assert editor.capabilities["notebookDocumentSync"]["notebookSelector"] == [{"notebook": "*"}]
    assert "bound by `x`, cell 3, line 1" in editor.hover(FUNCTION, '"|n d"')


def test_a_hint_brings_its_import_into_its_own_cell(editor, change):
    (hint,) = editor.raw_hints(USE)
    expected = 'from jaxtyping import Float32\ny: Float32[Tensor, "3 4"] = torch.zeros(3, 4)'
    assert editor.edited(USE, hint["textEdits"]) == expected


def test_a_hint_that_cannot_be_written_says_why(editor, change):
    document, changes = editor.edit(USE, "y = ", "y = z = ")
    change(textContent=[{"document": document, "changes": changes}])
    assert editor.raw_hints(USE)[0]["tooltip"].endswith("Cannot be annotated: Python takes no annotation here.")


def test_a_deleted_cell_may_be_closed_again_as_a_file(editor, change):
    logged = editor.log()
    change(structure={"array": {"start": 3, "deleteCount": 1}, "didClose": [{"uri": USE}]})
    editor.notify("textDocument/didChange", {"textDocument": {"uri": USE, "version": 2}, "contentChanges": []})
    editor.notify("textDocument/didClose", {"textDocument": {"uri": USE}})
    editor.diagnostics(FUNCTION, "invalid-axis")
    assert editor.log() == logged
    editor.published[USE] = {"diagnostics": []}  # it may have gone before its first check


def test_hints_are_answered_although_another_cell_changes_meanwhile(editor, change):
    asked = editor.send("textDocument/inlayHint", {"textDocument": {"uri": USE}, "range": editor.range(USE, "y")})
    document, changes = editor.edit(FUNCTION, "sum(2)", "sum(1)")
    change(textContent=[{"document": document, "changes": changes}])
    assert [hint["label"] for hint in editor.response(asked)] == [": Float32[3 4]"]


def test_fix_all_reaches_every_cell(editor, change):
    for uri, old in ((FUNCTION, "x > 0"), (USE, "(3, 4)")):
        document, changes = editor.edit(uri, old, f"{old}  # shapelsp: ignore[invalid-axis]")
        change(textContent=[{"document": document, "changes": changes}])
    editor.diagnostics(USE, "unused-ignore")
    (action,) = editor.actions(USE, "y", only=["source.fixAll"]).values()
    assert editor.after(action["edit"]) == {
        uri: editor.texts[uri].replace("  # shapelsp: ignore[invalid-axis]", "") for uri in (FUNCTION, USE)
    }


@pytest.mark.parametrize("name", ["notes.ipynb", ".virtual_documents/notes.ipynb"])
def test_a_notebook_that_comes_as_python_text_is_checked_with_its_neighbours(editor, root, name):
    (root / "work").mkdir()
    (root / "work" / "helper.py").write_text(HELPER.replace("sum(1)", "sum(1, keepdim=True)"))
    editor.diagnostics(editor.open(root / name.replace("notes", "work/notes"), CALLER), "return-shape")
