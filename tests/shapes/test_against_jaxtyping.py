"""The grammar, the dtypes and the matching of shapes, against the real jaxtyping."""

import random

import jaxtyping
import numpy as np
import pytest
from support.inference import outcomes

from shapelsp.infer.outcome import Fault
from shapelsp.shapes import dtypes
from shapelsp.shapes.grammar import GrammarError, parse_dims

PIECES = ["a", "b", "é", "3", "-1", "#", "*", "_", "?", "=", "...", ",", "(", ")", "+", " ", " ", " ", "\t"]
AXES = ["a", "b", "#a", "#b", "_", "1", "2", "#2", "rows=3", "x=a"]
RUNS = ["*s", "*#s", "#*s", "*t", "...", "*_"]


def refused(parse, error):
    try:
        parse()
    except error:
        return True
    return False


def test_the_same_strings_are_refused():
    rng = random.Random(0)
    texts = {"".join(rng.choices(PIECES, k=rng.randint(0, 6))) for _ in range(4_000)}
    ours = {text for text in texts if refused(lambda text=text: parse_dims(text), GrammarError)}
    theirs = {text for text in texts if refused(lambda text=text: jaxtyping.Float[np.ndarray, text], ValueError)}
    assert ours == theirs
    assert 500 < len(ours) < len(texts) - 500


def test_the_same_dtypes_exist_and_hold_the_same_leaves():
    exported = {
        name: value
        for name, value in vars(jaxtyping).items()
        if isinstance(value, type)
        and issubclass(value, jaxtyping.AbstractDtype)
        and value is not jaxtyping.AbstractDtype
    }
    assert set(exported) == set(dtypes.JAXTYPING)
    spellings = {"bool_": "bool", "prng_key": "key"}
    for name in set(exported) - {"Shaped"}:
        assert {spellings.get(leaf, leaf) for leaf in exported[name].dtypes} == dtypes.JAXTYPING[name].names, name


def signature(rng):
    texts = []
    for _ in range(rng.randint(1, 3)):
        tokens = rng.choices(AXES, k=rng.randint(0, 2))
        if rng.random() < 0.5:
            tokens.insert(rng.randint(0, len(tokens)), rng.choice(RUNS))
        texts.append(" ".join(tokens))
    if "a" in texts[0].split() and rng.random() < 0.7:
        texts.append(rng.choice(["a+1", "2*a", "a//2+1", "#a+1", "max(a,2)", "a**2"]))
    return texts


def shape_for(rng, text):
    rank = sum(rng.randint(0, 2) if token in RUNS else 1 for token in text.split()) + (rng.random() < 0.05)
    return tuple(rng.choice([1, 2, 2, 3]) for _ in range(rank))


@pytest.mark.parametrize("seed", range(3))
def test_the_same_calls_are_accepted(seed):
    rng = random.Random(seed)
    verdicts = []
    for _ in range(300):
        texts = signature(rng)
        shapes = [shape_for(rng, text) for text in texts]
        with jaxtyping.jaxtyped("context"):
            accepted = all(isinstance(np.zeros(s), jaxtyping.Float[np.ndarray, t]) for t, s in zip(texts, shapes))
        wanted = ", ".join(f'p{at}: Float[ndarray, "{text}"]' for at, text in enumerate(texts))
        given = ", ".join(f'p{at}: Float[ndarray, "{" ".join(map(str, shape))}"]' for at, shape in enumerate(shapes))
        program = (
            f"from jaxtyping import Float\nfrom numpy import ndarray\ndef callee({wanted}): ...\n"
            f"def caller({given}):\n    callee({', '.join(f'p{at}' for at in range(len(texts)))})\n"
        )
        faults = [event for event in outcomes(program)["caller"].events if isinstance(event, Fault)]
        assert accepted == (not faults), (texts, shapes)
        verdicts.append(accepted)
    assert 30 < sum(verdicts) < 270
