"""The parser of einsum patterns, against torch's and on its own offsets."""

import random

import torch
from support.inference import outcomes

from shapelsp.libraries.arrays.einsum import REST, EquationError, parse_pattern

PIECES = ["a", "b", "c", "Z", "a", "b", ",", ",", "->", "...", " ", ".", "-", ">", "1", "é"]


def test_a_pattern_is_refused_exactly_when_torch_refuses_it():
    rng = random.Random(0)
    accepted = 0
    for _ in range(3000):
        text = "".join(rng.choices(PIECES, k=rng.randrange(8)))
        try:
            pattern = parse_pattern(text)
        except EquationError as error:
            assert text[error.start : error.end].replace(" ", "") == error.message.split("`")[1], text
            ranks = [sum(map(str.isalpha, term)) for term in text.partition("->")[0].split(",")]
            assert _torch_rank(text, ranks) is None, text
        else:
            accepted += 1
            ranks = [sum(label.name != REST for label in term) for term in pattern.inputs]
            assert _torch_rank(text, ranks) == sum(label.name != REST for label in pattern.output), text
    assert accepted > 300


def _torch_rank(text, ranks):
    try:
        with torch.backends.opt_einsum.flags(enabled=False):  # it has a parser of its own
            return torch.einsum(text, *(torch.zeros((2,) * rank) for rank in ranks)).ndim
    except RuntimeError:
        return None


def test_the_axis_is_underlined_inside_the_string():
    line = '    return torch.einsum("ij, jk -> iq", x, y)'
    (fault,) = outcomes(f"import torch\ndef f(x: torch.Tensor, y):\n{line}\n")["f"].events
    assert (fault.rule, line[fault.span.column - 1 : fault.span.end_column - 1]) == ("invalid-pattern", "q")
