"""`shapelsp annotate`."""

import codecs
import json
import re
from textwrap import dedent

import pytest
from support.checking import notebook

TORCH = "import torch\nfrom torch import Tensor, nn\n\n\n"
MODEL = """\
class Project(nn.Module):
    def __init__(self, width, out):
        super().__init__()
        self.linear = nn.Linear(width, out)

    def forward(self, x):  # stays
        return self.linear(x)


class Model(nn.Module):
    def __init__(self, width, classes):
        super().__init__()
        self.inner, self.head = Project(width, width), Project(width, classes)

    def forward(self, x, labels=None):
        b, t, c = x.shape
        logits = self.head(self.inner(x).mean(1))
        return logits, None if labels is None else nn.functional.cross_entropy(logits, labels)
"""
SMOKE = "import torch\nfrom model import Model\nModel(4, 4)(torch.ones(4, 4, 4), torch.zeros(4, dtype=torch.long))\n"
FLIP = "def flip(x):  # é\n    return x.T\nflip(torch.ones(2, 2))\n"


def signatures(project, name="model.py"):
    text = project.read(name).decode().replace("Tensor, ", "")
    return re.findall(r"def (?!__init__|test)(.*?):(?:  #.*| return .*)?$", text, re.MULTILINE)


def annotated(project, code, *options):
    project.write("model.py", TORCH + dedent(code))
    run = project.run("annotate", "model.py", *options)
    assert (run.code, run.err) == (0, "")
    return run.out


def test_one_call_with_equal_sizes_names_only_what_must_be_equal(project):
    project.write("smoke.py", SMOKE)
    assert "F722" in annotated(project, MODEL)
    assert signatures(project) == [
        'forward(self, x: Float["*batch width"]) -> Float["*batch out"]',
        'forward(self, x: Float["b t c"], labels: Int["b"] | None = None)'
        ' -> tuple[Float["b classes"], Float[""] | None]',
    ]
    written = project.read("model.py")
    assert b"from jaxtyping import Float, Int\n" in written and b":  # stays\n" in written
    assert project.found() == []
    assert project.run("annotate", ".").out == "Nothing to annotate.\n" and project.read("model.py") == written


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        pytest.param(
            """
            from jaxtyping import Float
            def twice(x): return torch.cat([x, x], -1)
            def outer(x: Float[Tensor, "*lead d"]): return twice(x)
            """,
            ['twice(x: Float["*lead d"]) -> Float["*lead 2*d"]', 'outer(x: Float["*lead d"]) -> Float["*lead 2*d"]'],
            id="an annotated caller",
        ),
        pytest.param(
            """
            def turn(x):
                B, T, C = x.shape
                return x.transpose(1, 2)
            """,
            ['turn(x: Shaped["B T C"]) -> Shaped["B C T"]'],
            id="an unpacking",
        ),
        pytest.param(
            """
            def add(x: Tensor, bias: Tensor | None, other: object) -> Tensor:
                n, d = x.shape
                return x if bias is None else x + bias
            add(torch.ones(2, 3), torch.ones(3), torch.ones(1))
            """,
            ['add(x: Float["n d"], bias: Float["#d"] | None, other: object) -> Float["n d"]'],
            id="bare classes are refined",
        ),
        pytest.param(
            """
            def stack(xs): return torch.stack(xs), len(xs)
            stack([torch.ones(2), torch.ones(2)])
            """,
            ['stack(xs: list[Float["_"]]) -> tuple[Float["_ _"], int]'],
            id="the length of a list is no fact",
        ),
        pytest.param(
            """
            def apply(weights, x): return x @ weights["w"]
            apply({"w": torch.ones(2, 2)}, torch.ones(2))
            """,
            ['apply(weights, x: Float["x_len"]) -> Float["_"]'],
            id="nor are the sizes in a dict",
        ),
        pytest.param(
            """
            def twice(x: object): return torch.cat([x, x])
            twice(torch.ones(2))
            """,
            ['twice(x: object) -> Float["_"]'],
            id="a formula needs its names bound",
        ),
        pytest.param(
            """
            def visit(tree):
                for child in tree.children():
                    visit(child), visit(child), visit(child)
            def flip(x): return x.T
            visit(torch.load("tree")), flip(torch.ones(2, 2))
            """,
            ["visit(tree)", 'flip(x: Float["x_0 x_1"]) -> Float["x_1 x_0"]'],
            id="after a walk over an unknown tree",
        ),
        pytest.param(
            """
            def pool(x, keep=False):
                n, d = x.shape
                return x if keep else x.sum(1)
            pool(torch.ones(2, 3))
            """,
            ['pool(x: Float["n d"], keep=False) -> Float["n"] | Float["n d"]'],
            id="a flag that the call leaves off",
        ),
        pytest.param(
            """
            def exists(value): return value is not None
            def norm(x): return x / x.sum()
            def elsewhere(y): return norm(y)
            def given(x): return x.T
            @torch.jit.script
            def scripted(x): return x.T
            a = torch.ones(2, 3)
            exists(a), norm(a), given(a), given(torch.load("a")), scripted(a)
            """,
            ["exists(value)", "norm(x)", "elsewhere(y)", "given(x)", "scripted(x)"],
            id="in doubt",
        ),
        pytest.param(
            """
            import pytest
            def rows(x):
                n, d = x.shape
                return x.sum(1)
            def test_rows():
                with pytest.raises(ValueError):
                    rows(torch.ones(2))
                rows(torch.ones(2, 3))
            """,
            ['rows(x: Float["n d"]) -> Float["n"]'],
            id="a call that is meant to fail",
        ),
    ],
)
def test_what_is_written(project, code, expected):
    annotated(project, code)
    assert signatures(project) == expected


def test_jax(project):
    code = "import jax\ndef draw(key, x):\n    n, d = x.shape\n    return x + jax.random.normal(key, (n, d))\n"
    project.write("model.py", code + "draw(jax.random.PRNGKey(0), jax.numpy.ones((2, 2)))\n")
    project.run("annotate", ".")
    assert signatures(project) == ['draw(key: PRNGKeyArray, x: Float[jax.Array, "n d"]) -> Float[jax.Array, "n d"]']


COMMENTED = '''
def scores(q, k, size):
    """Args:
        q (Tensor): queries of shape (N, D)
        k: a tensor of shape [M, D].
        size: (h, w)
    """
    return q @ k.T  # (N, M)

def project(x_BTD: Tensor, w_DF: Tensor):
    y = x_BTD @ w_DF  # (B, F, T)
    return y  # (B, T)

def rows(x):  # (B, T, C)
    return x.sum(1)
rows(torch.ones(2, 3))
'''


def test_comments_are_proposals(project):
    out = annotated(project, COMMENTED, "--from-comments")
    assert signatures(project) == [
        'scores(q: Shaped["N D"], k: Shaped["M D"], size) -> Shaped["N M"]',
        'project(x_BTD: Shaped["B T D"], w_DF: Shaped["D F"]) -> Shaped["B T F"]',
        'rows(x: Float["x_0 x_1"]) -> Float["x_0"]',
    ]
    assert [line for line in out.splitlines() if "stale" in line] == [
        "model.py:16: stale comment: `y` is said to be (B, F, T), but it is [B T F]",
        "model.py:17: stale comment: the result is said to be (B, T), but it is [B T F]",
        "model.py:19: stale comment: `x` is said to be (B, T, C), but it is [2 3]",
    ]


def test_a_diff_changes_nothing_and_counts_the_present_lines(project):
    project.write("model.py", TORCH + COMMENTED)
    run = project.run("annotate", "--diff", "--from-comments", ".")
    assert run.code == 1 and run.out.startswith("--- a/model.py") and "model.py:18: stale" in run.err
    assert project.read("model.py") == (TORCH + COMMENTED).encode()


@pytest.mark.parametrize(
    ("start", "encoding", "end"),
    [(b"# coding: latin-1\r\n", "latin-1", "\r\n"), (codecs.BOM_UTF8, "utf-8", "\r")],
)
def test_the_other_bytes_are_kept(project, start, encoding, end):
    new = FLIP.replace("(x)", '(x: Float[Tensor, "x_0 x_1"]) -> Float[Tensor, "x_1 x_0"]')
    project.write("model.py", start + (TORCH + FLIP).replace("\n", end).encode(encoding))
    project.run("annotate", ".")
    expected = TORCH.replace("nn\n", "nn\nfrom jaxtyping import Float\n") + new
    assert project.read("model.py") == start + expected.replace("\n", end).encode(encoding)


def test_a_notebook_is_rewritten_and_a_broken_file_is_named(project):
    project.write("a.py", "def f(:\n")
    project.write("b.ipynb", notebook("import torch\n%time 1", FLIP))
    run = project.run("annotate", ".")
    assert run.code == 1 and "a.py: not rewritten" in run.err
    first, second = ("".join(cell["source"]) for cell in json.loads(project.read("b.ipynb"))["cells"][-2:])
    assert first == "import torch\nfrom jaxtyping import Float\n%time 1"
    assert second.startswith('def flip(x: Float[torch.Tensor, "x_0 x_1"]) -> ')


def test_annotations_that_would_have_a_finding_are_withheld(project):
    code = "def square(x_ND: Tensor):\n    return x_ND @ x_ND\n"
    out = annotated(project, code, "--from-comments")
    assert "model.py:5: `square` is left as it is: its annotations would give `shape-mismatch`" in out
    assert project.read("model.py").decode() == TORCH + code
