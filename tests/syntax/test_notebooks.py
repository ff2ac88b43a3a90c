import ast
import json
import random

import pytest

from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.notebooks import Notebook


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("%matplotlib inline\n!echo it's \\\n  (\nx = 1", "_\n_\nx = 1"),
        ("if a:\n    !ls\n    b, c = %sx ls", "if a:\n    _\n    b, c = _"),
        ("%time y = f(x)\nz = %time g(y)", "0\ny = f(x)\nz = g(y)"),
        ("# @title Run\n%%capture out\nawait f()", "await f()"),
        ("%%bash\nfor f in *; do :; done", ""),
        ("torch.cat??\n?x\npip install torch\nx = 1  # why?\nls = 2", "_\n_\n_\nx = 1\nls = 2"),
        ("x = (a\n% b\n!= c)\ny = '''\n!kept\n'''", "x = a % b != c\ny = '\\n!kept\\n'"),
        ("  x = 1\r\n  y = 2", "x = 1\ny = 2"),
    ],
)
def test_magics_leave_the_python_where_it_was(cell, python):
    notebook = Notebook(["pass", cell])
    source, errors = notebook.parse("n.ipynb")
    assert (ast.unparse(source.tree.body[1:]), errors) == (python, [])
    written = notebook.text.split("\n")
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Name) and node.id != "_":
            assert written[node.lineno - 1][node.col_offset : node.end_col_offset] == node.id


def test_a_broken_cell_forgets_its_names_and_spares_the_others():
    notebook = Notebook(["x = 1", None, "x = 2\ny = (", "z = x"])
    source, errors = notebook.parse("n.ipynb")
    assert ast.unparse(source.tree) == "x = 1\nx = y = _\nz = x"
    assert [notebook.locate(error.line) for error in errors] == [(3, 2)]
    assert notebook.locate(source.tree.body[-1].lineno) == (4, 1)


def test_only_python_cells_are_read():
    cells = [
        {"cell_type": "markdown", "source": ["# Title"]},
        {"cell_type": "code", "source": ["a\n", "b"]},
        {"cell_type": "code", "source": "SELECT 1", "metadata": {"vscode": {"languageId": "sql"}}},
        {"cell_type": "code", "source": "c"},
    ]
    assert Notebook.from_json(json.dumps({"cells": cells})).cells == {2: "a\nb", 4: "c"}
    assert not Notebook.from_json(json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": "R"}}})).cells


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"cells": [\n<<<<<<<', "line 2"),
        ("[]", "not a notebook"),
        ('{"worksheets": []}', "format 3"),
        ('{"cells": [3]}', "cell 1"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "not text"),
        pytest.param("[" * 200_000, "too deeply", id="deep"),
    ],
)
def test_a_damaged_notebook_is_explained(text, words):
    with pytest.raises(SourceError, match=words):
        Notebook.from_json(text)


def test_random_cells_never_disturb_a_later_one():
    pieces = [
        "%%time",
        "%time ",
        "x = ",
        "if a:",
        "else:",
        "'''",
        "f'{",
        "def ",
        "\ud800",
        *"%!?\n\n\r \t\f\\()'#xé²\0",
    ]
    generator = random.Random(0)
    for _ in range(2000):
        cell = "".join(generator.choices(pieces, k=generator.randrange(9)))
        cells = [{"cell_type": "code", "source": text} for text in (cell, "last")]
        notebook = Notebook.from_json(json.dumps({"cells": cells}))
        source, errors = notebook.parse("n.ipynb")
        span = source.span(source.tree.body[-1])
        assert (source.segment(span), notebook.locate(span.line)) == ("last", (2, 1)), cell
        assert all(notebook.locate(error.line)[0] == 1 for error in errors), cell
