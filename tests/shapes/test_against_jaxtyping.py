"""The grammar, the dtypes and the matching of shapes, against the real jaxtyping."""

import random
from collections import Counter

import jaxtyping
import numpy as np
import pytest
from support.inference import outcomes

from shapelsp.infer.outcome import Fault, FaultKind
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


PRELUDE = """
import jaxtyping
import numpy as np
import torch
from beartype import beartype
from jaxtyping import Bool, Float, Float32, Inexact, Int, Integer, Num, PyTree, Real, Shaped, UInt8
from numpy import ndarray
from torch import Tensor

class Small(jaxtyping.AbstractDtype):
    dtypes = ["uint8", "float32"]

class Alias(type):
    def __getitem__(cls, dims):
        return cls.dtype[Tensor, dims]

class Wrapped(metaclass=Alias):
    dtype = Float
"""
DTYPES = ["Shaped", "Num", "Real", "Inexact", "Float", "Float32", "Integer", "Int", "UInt8", "Bool", "Small"]
LEAVES = ["float32"] * 6 + ["float64", "int64", "uint8", "bool", "complex64"]
FORMULAS = ["{k}", "{k}+1", "a*{k}", "{k-1}", "a/2", "2*a/2", "(a+a)/2", "a*1.5", "a-1", "#a+1", "min(a,{k})", "a%2+1"]
UNREADABLE = ["z+1", "k+1", "{a}", "{z}", "?a", "a^2"]
MALFORMED = ["Float[Tensor]", 'Float["a"]', "Float[Tensor, 2]", "Float[Tensor, ...]", 'Float[Tensor, "a", "b"]']


def random_item(rng, text):
    """An annotation with these dims, and an expression that often fits it."""
    library = rng.choice(["torch", "torch", "np"])
    dtype = rng.choice(DTYPES[:6] if rng.random() < 0.8 else DTYPES)
    annotation = f'{dtype}[{"Tensor" if library == "torch" else "ndarray"}, "{text}"]'
    if rng.random() < 0.15:
        library, annotation = "torch", f'Wrapped["{text}"]'
    elif rng.random() < 0.15 and " " in text:
        outer, inner = text.split(" ", 1)
        annotation = "Shaped[" + annotation.replace(f'"{text}"', f'"{inner}"') + f', "{outer}"]'

    def array():
        made_by = library if rng.random() < 0.95 else rng.choice(["torch", "np"])
        return f"{made_by}.zeros({shape_for(rng, text)}, dtype={made_by}.{rng.choice(LEAVES)})"

    if rng.random() < 0.15:
        value = array()
        tree = rng.choice(["[{0}, {0}]", "({0}, {0})", "{{'w': {0}}}", "[{0}, {1}]", "{0}"]).format(value, array())
        return f"PyTree[{annotation}, 'T']" if rng.random() < 0.7 else f"PyTree[{annotation}]", tree
    return annotation, array()


def random_program(rng, on_return):
    texts = signature(rng)[:2]
    if rng.random() < 0.5:
        texts = ["a", rng.choice(FORMULAS if rng.random() < 0.8 else UNREADABLE)]
    annotations, values = map(list, zip(*(random_item(rng, text) for text in texts)))
    if rng.random() < 0.04:
        annotations[-1] = rng.choice(MALFORMED)
    k = rng.choice([2, 3])
    if on_return:
        returned = f"-> tuple[{', '.join(annotations)}, int]:\n    assert k == {k}\n    return {', '.join(values)}, 0"
        return f"def callee(k: int) {returned}\ndef caller():\n    callee({k})\n"
    wanted = ", ".join(f"p{at}: {annotation}" for at, annotation in enumerate(annotations))
    return f"def callee({wanted}, k: int): pass\ndef caller():\n    callee({', '.join(values)}, {k})\n"


def real_verdict(program, prelude):
    names = dict(prelude)
    try:
        exec(program, names)
    except (ValueError, TypeError, AttributeError):
        return "invalid"
    names["callee"] = jaxtyping.jaxtyped(typechecker=names["beartype"])(names["callee"])
    try:
        names["caller"]()
    except jaxtyping.AnnotationError:
        return "invalid"
    except jaxtyping.TypeCheckError:
        return "refused"
    return "accepted"


@pytest.mark.parametrize("on_return", [False, True], ids=["parameters", "returns"])
def test_the_same_annotations_are_invalid_and_the_same_values_fit(on_return):
    rng, prelude, counts, differences = random.Random(0), {}, Counter(), []
    exec(PRELUDE, prelude)
    for _ in range(200):
        program = random_program(rng, on_return)
        real, found = real_verdict(program, prelude), outcomes(PRELUDE + program)
        rules = {event.rule for outcome in found.values() for event in outcome.events if isinstance(event, Fault)}
        ours = "invalid" if FaultKind.ANNOTATION in rules else "refused" if rules else "accepted"
        counts[real] += 1
        # jaxtyping stops at the first value that does not fit, and evaluates `^` although nobody means it.
        is_unreadable = any(f'"{text}"' in program for text in UNREADABLE)
        excused = ours == "invalid" and ("^" in program or (real == "refused" and is_unreadable))
        proof = next(iter(found["callee"].proofs), None)
        if (ours != real and not excused) or (on_return and real != "accepted" and proof and proof.verdict == "proven"):
            differences.append(f"{program}jaxtyping: {real}, shapelsp: {ours} {proof and proof.verdict}")
    assert not differences, "\n\n".join(differences)
    assert min(counts[verdict] for verdict in ("accepted", "refused", "invalid")) > 10
