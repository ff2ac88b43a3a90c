import json

import pytest

from shapelsp.syntax.edits import EditError, apply_edits
from shapelsp.syntax.import_edits import add_import, remove_import
from shapelsp.syntax.parse import parse
from shapelsp.syntax.source import Source
from shapelsp.syntax.spans import Edit, Span


def edit(line, column, end_column, text, path="a.py"):
    return Edit(Span(path, line, column, line, end_column), text)


def edited(text, make, *arguments):
    return apply_edits(text.encode(), make(Source("a.py", text, parse(text)), *arguments)).decode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_encoding_and_each_line_end_are_kept(encoding):
    text = f"# coding: {encoding}\né = 1\r\nb = 2\rc = 3"
    result = apply_edits(text.encode(encoding), [edit(4, 5, 6, "'ü'"), edit(2, 5, 6, "(\n0)")])
    assert result == f"# coding: {encoding}\né = (\r\n0)\r\nb = 2\rc = 'ü'".encode(encoding)


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ([edit(2, 1, 4, "b ="), edit(2, 3, 6, "= 2")], "overlap"),
        ([edit(2, 5, 6, "(")], "would not parse"),
        ([edit(2, 5, 60, "2")], "outside"),
        ([edit(2, 5, 6, "'€'")], "cannot be written"),
    ],
)
def test_harmful_edits_are_refused(edits, words):
    with pytest.raises(EditError, match=words):
        apply_edits(b"# coding: latin-1\na = 1\n", edits)


@pytest.mark.parametrize("indent", [None, 1])
def test_only_the_edited_cell_of_a_notebook_changes(indent):
    def saved(*last):
        cells = [{"cell_type": "code", "source": lines} for lines in ("a = (", ["!ls\n", "é = 1\n", *last])]
        return (
            json.dumps({"cells": cells, "x": 1.5}, indent=indent).replace("1.5", "1.50").replace("\n", "\r\n").encode()
        )

    assert apply_edits(saved("b = 1"), [edit(4, 5, 6, "2\nc", "n.ipynb")]) == saved("b = 2\n", "c")
    with pytest.raises(EditError):
        apply_edits(saved("b = 1"), [edit(4, 5, 6, "(", "n.ipynb")])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from m import b\n", "from m import b\n"),
        ("from m import a, c  # why\n", "from m import a, b, c  # why\n"),
        ("from m import (\n    a,  # why\n)\n", "from m import (\n    a,  # why\n    b,\n)\n"),
        ("import x  # why", "import x  # why\nfrom m import b"),
        ('"""Doc."""\n\nx = 1\n', '"""Doc."""\n\nfrom m import b\n\nx = 1\n'),
        ("#!/bin/sh\n@d\ndef f(): 0\n", "#!/bin/sh\nfrom m import b\n\n@d\ndef f(): 0\n"),
    ],
)
def test_adding_an_import(before, after):
    assert edited(before, add_import, "m", "b") == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import b.x  # type: ignore\nx", "x"),
        ("x\nfrom m import y as b  # why", "x\n# why\n"),
        ("from m import b, a, c\n", "from m import a\n"),
        ("from m import a, b, c  # why\n", "from m import a  # why\n"),
        ("from m import (\n    a,  # why\n    b,\n    c\n)\n", "from m import (\n    a,  # why\n)\n"),
        ("from m import (a,  # why\n    b, c)\n", "from m import (a,  # why\n    )\n"),
        ("try:\n    import b\n    import c\nexcept E: 0\n", "try:\n    pass\nexcept E: 0\n"),
        ("import b; x = 1\n", "x = 1\n"),
    ],
)
def test_removing_imports(before, after):
    assert edited(before, remove_import, "b", "c") == after
