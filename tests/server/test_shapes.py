"""Hovers and inlay hints."""

import pytest
from support.checking import HEADER

MODEL = (
    HEADER
    + """from torch import nn
from elsewhere import mystery

class Head(nn.Module):
    def __init__(self, width: int, classes: int):
        super().__init__()
        self.out = nn.Linear(width, classes)

    def forward(self, x: Float[Tensor, "batch seq d"], mask: Float[Tensor, "batch seq"]) -> Float[Tensor, "batch c"]:
        pooled = x.sum(1)
        stated: Float[Tensor, "batch d"] = pooled * 2
        pooled += stated
        count, odd = 3, mystery(pooled, mask)
        return self.out(pooled)

def both(
    x: Float[Tensor, "*lead n"],
    y: Tensor,
):
    low, _ = x.sum(-1), x
    vague = y * 2
    return low, x

def lost(x: Float[Tensor, "n"]) -> Float[Tensor, "n"]:
    return mystery(x)
"""
)


@pytest.fixture
def uri(editor, root):
    return editor.open(root / "model.py", MODEL)


def test_hover_on_a_tensor_says_where_each_axis_comes_from(editor, uri):
    assert editor.hover(uri, "self.out(poo|led)").splitlines()[1:] == [
        "pooled: Float[batch d]",
        "```",
        f"- `batch`: from `x`, [line 11]({uri}#L11)",
        f"- `d`: from `x`, [line 11]({uri}#L11)",
    ]


@pytest.mark.parametrize(
    ("marked", "code", "shape"),
    [
        ("|pooled = ", "pooled", "Float[batch d]"),
        ("x.s|um(1)", "x.sum(1)", "Float[batch d]"),
        ("|x.sum(1)", "x", "Float[batch seq d]"),
        ("pooled |* 2", "pooled * 2", "Float[batch d]"),
        ("|mask: ", "mask", "Float[batch seq]"),
        ("mystery(pooled, |mask)", "mask", "Float[batch seq]"),
    ],
)
def test_hover_takes_the_expression_under_the_cursor(editor, uri, marked, code, shape):
    found = editor.ask("hover", uri, marked)
    assert editor.text_of(uri, found["range"]) == code
    assert f"{code}: {shape}" in found["contents"]["value"]


@pytest.mark.parametrize("marked", ["x.sum(|1)", "|count,", "= 3, myst|ery(", "|return self", "import |nn"])
def test_hover_is_silent_on_what_is_not_a_tensor(editor, uri, marked):
    assert editor.hover(uri, marked) is None


def test_hover_on_a_layer_shows_its_input_and_output(editor, uri):
    assert "self.out: Float[batch d] -> Float[batch classes]" in editor.hover(uri, "return self.o|ut")


def test_hover_on_an_axis_name_shows_what_it_is_tied_to(editor, uri):
    assert "tied to `width`" in editor.hover(uri, 'batch seq |d"').replace("self.", "")
    assert "bound by `x`" in (text := editor.hover(uri, '"ba|tch c"'))
    assert "shared with `mask`, the return value, `stated`" in text
    assert "any number of axes in `both`" in editor.hover(uri, "|*lead")


def test_hover_on_a_function_says_whether_it_is_proven(editor, uri):
    assert "**Proven**" in editor.hover(uri, "def for|ward")
    assert "**Not proven**" in (text := editor.hover(uri, "def lo|st"))
    assert "[line 27]" in text
    assert "both(…) -> (Float[*lead], Float[*lead n])" in editor.hover(uri, "def bo|th")


def test_hover_tells_an_outright_proof_from_a_conditional_one(editor, root):
    half = 'def {}(x: Float[Tensor, "n"]) -> Float[Tensor, "n//2"]:\n    return x[{}]\n'
    uri = editor.open(root / "halves.py", HEADER + half.format("odd", "1::2") + half.format("even", "::2"))
    assert "**Proven**: no runtime shape check can fail in `odd`." in editor.hover(uri, "def o|dd")
    assert "**Conditional**: `even` is proven, assuming `n` is even." in editor.hover(uri, "def ev|en")


def test_hints_stand_only_where_they_tell_something_new(editor, uri):
    assert editor.hinted(uri) == [
        "pooled<<: Float[batch d]>> = x.sum(1)",
        ")<<-> (Float[*lead], Float[*lead n])>>:",
        "low<<: Float[*lead]>>, _ = x.sum(-1), x",
    ]
    assert editor.hinted(uri, "pooled = x") == ["pooled<<: Float[batch d]>> = x.sum(1)"]


def test_hints_follow_the_typing(editor, uri):
    editor.type(uri, "x.sum(1)", "x.sum(0)")
    assert editor.hinted(uri)[0] == "pooled<<: Float[seq d]>> = x.sum(0)"


def test_a_client_without_markdown_gets_plain_text(launch, root):
    editor = launch().start(root, capabilities={"textDocument": {"hover": {"contentFormat": ["plaintext"]}}})
    uri = editor.open(root / "model.py", MODEL)
    assert editor.hover(uri, "|mask: ").splitlines()[:2] == ["mask: Float[batch seq]", "- `batch`: from `x`, line 11"]
    assert editor.hover(uri, "def for|ward").startswith("Proven: ")


@pytest.mark.parametrize(
    ("dims", "label"),
    [
        ("batch seq", ": Float[batch seq cfg.width]"),
        ("batch head_index query_pos", ": Float[batch head_index query_pos width]"),
        ("batch head_index query_pos key_pos", ": [batch head_ind… query_pos key_pos width]"),
        ("batch_size head_index query_position key_position", ": [batch_… head_i… query_… key_po… width]"),
    ],
)
def test_a_long_hint_is_shortened_and_shown_whole_on_hover(editor, root, dims, label):
    config = "class Config:\n    def __init__(self, width: int): self.width = width\n"
    function = f'def f(x: Float[Tensor, "{dims} 1"], cfg: Config):\n    y = x.repeat_interleave(cfg.width, -1)\n'
    (hint,) = editor.raw_hints(editor.open(root / "long.py", HEADER + config + function))
    assert (hint["label"], hint["tooltip"]) == (label, f"Float[{dims} cfg.width]")


def test_the_hints_of_one_line_share_its_room(editor, root):
    dims = " ".join(f"axis_{number}" for number in range(20))
    uri = editor.open(root / "long.py", f'{HEADER}def f(x: Float[Tensor, "{dims}"]):\n    y, z = x, x\n')
    labels = [hint["label"] for hint in editor.raw_hints(uri)]
    assert len("".join(labels)) <= 43 and all(label.endswith("axis_19]") for label in labels)


@pytest.mark.parametrize(
    ("value", "condition"),
    [
        ("self.width", "`width` (a parameter of `Net.__init__`) = `width` (an axis of `Net.forward`)"),
        ("width", "`width` (a parameter of `Net.forward`) = `width` (an axis of `Net.forward`)"),
        ("self.width * 2", "`2*width` (`width` is a parameter of `Net.__init__`) = `width` (`width` is an axis of"),
    ],
)
def test_a_condition_tells_apart_two_sizes_of_one_name(editor, root, value, condition):
    text = f"""{HEADER}class Net:
    def __init__(self, width: int):
        self.width = width
    def forward(self, x: Float[Tensor, "width"], width: int) -> Float[Tensor, "width"]:
        return x.new_zeros({value})
"""
    assert f"assuming {condition}" in editor.hover(editor.open(root / "model.py", text), "def for|ward")


def test_a_hover_shows_the_traits_that_are_not_the_default(editor, root):
    text = "import torch\nplain = torch.ones(2, 3)\nturned = plain.cuda().T\n"
    uri = editor.open(root / "a.py", text)
    assert editor.hover(uri, "tur|ned").endswith("```\n- on an accelerator\n- not contiguous")
    assert editor.hover(uri, "pl|ain =").endswith("```")
