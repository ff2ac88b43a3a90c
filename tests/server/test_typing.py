"""While a statement is half written."""

import pytest
from support.checking import HEADER

from shapelsp.syntax.targets import assigned_names

ATTENTION = (
    HEADER
    + """def attend(q: Float[Tensor, "n d"], k: Float[Tensor, "m d"]) -> Float[Tensor, "n m"]:
    pass
    if q.is_cuda:
        turned = k.T
    scores = q @ k.T
    return scores

def helper(x):
    x = x * 2
    return x

def caller(x: Float[Tensor, "n"]) -> Float[Tensor, "n"]:
    return helper(x)

def apart(x: Float[Tensor, "n"]) -> Float[Tensor, "n"]:
    return x
"""
)
HINTS = ["turned<<: Float[d m]>> = k.T", "scores<<: Float[n m]>> = q @ k.T"]


@pytest.mark.parametrize("closing", ["", ")"])
def test_the_other_hints_stay_at_each_key(editor, root, closing):
    uri = editor.open(root / "model.py", ATTENTION)
    assert editor.hinted(uri) == HINTS
    for typed in ("f(", "f(q", "f(q, k", "f(q, k=", "f(q, k=q.", 'f(q, k="'):
        editor.type(uri, editor.texts[uri], ATTENTION.replace("pass", typed + closing))
        assert editor.hinted(uri) == HINTS, typed


def test_hints_outlast_a_broken_line_that_they_depend_on_but_cannot_be_written(editor, root):
    uri = editor.open(root / "model.py", ATTENTION)
    assert editor.hinted(uri) == HINTS
    for old, new in [("pass", "q = f(q, k="), ("is_cuda:", "is_cuda and")]:
        editor.type(uri, old, new)
        assert editor.hinted(uri) == HINTS
    assert all("syntax error" in hint["tooltip"] and "textEdits" not in hint for hint in editor.raw_hints(uri))
    editor.type(uri, editor.texts[uri], ATTENTION.replace("pass", "q = k"))
    assert editor.hinted(uri)[-1] == "scores<<: Float[m m]>> = q @ k.T"


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("f(q, k=", []),
        ("y = f(q, k=\n    v=1,\nz = 2", ["y", "z"]),
        ("a, (b, *self.c) = d = f(", ["a", "b", "self.c", "d"]),
        ("table[at] = f(", []),
        ("a: list[int] = f(x == 1, 'b = 2'  # c = 3", ["a"]),
        ("a >>= b <= (c := ", ["c", "a"]),
        ("for a, b in f(q, k=:\n    c += 1", ["a", "b", "c"]),
        ("with f(q) as a: b = ", ["a", "b"]),
        ("if a >= b", []),
        ("def f(a, b=", ["f"]),
    ],
)
def test_only_what_a_broken_statement_assigns_is_forgotten(code, names):
    assert assigned_names(code) == names


@pytest.mark.parametrize(
    ("old", "new"),
    [("pass", "f(q, k="), ("return scores", "return scores\n    f("), ("is_cuda:", "is_cuda"), ('"n m"]:', '"n m"]')],
)
def test_a_function_with_a_syntax_error_is_not_proven(editor, root, old, new):
    uri = editor.open(root / "model.py", ATTENTION)
    assert "**Proven**" in editor.hover(uri, "def at|tend")
    editor.type(uri, old, new)
    assert "**Not proven**: it has a syntax error" in editor.hover(uri, "def at|tend")
    assert "**Proven**" in editor.hover(uri, "def ap|art")


@pytest.mark.parametrize("file", ["model.py", "helper.py"])
def test_a_function_whose_callee_has_a_syntax_error_is_not_proven(editor, root, file):
    helper = "def helper(x):\n    x = x * 2\n    return x\n"
    if file == "helper.py":
        (root / file).write_text(helper)
        edited = editor.open(root / file, helper)
        uri = editor.open(root / "model.py", ATTENTION.replace(helper, "from helper import helper\n"))
    else:
        edited = uri = editor.open(root / file, ATTENTION)
    assert "**Proven**" in editor.hover(uri, "def cal|ler")
    editor.type(edited, "x = x * 2", "x.unsqueeze_(")
    assert "**Not proven**: code that it may run has a syntax error" in editor.hover(uri, "def cal|ler")
    assert "**Proven**" in editor.hover(uri, "def ap|art")
