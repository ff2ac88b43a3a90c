"""Each kind of wrong inference is noticed, given made-up notes."""

import ast

import numpy as np
import pytest

from shapelsp.infer.outcome import AxisNote, ShapeNote
from shapelsp.runtime.testing.audit import Audit, AuditedCall, Claim
from shapelsp.syntax.source import Source

TEXT = "def f(x, k): ..."
SOURCE = Source("f.py", TEXT, ast.parse(TEXT))
NODE = SOURCE.tree.body[0]
X, K = map(SOURCE.span, NODE.args.args)
ORIGINS = {"*batch": X, "n": X, "k": K}


def note(dims, kind="expression", dtype="Float", library="numpy"):
    axes = tuple(AxisNote(text, ORIGINS.get(text), ()) for text in dims.split())
    return ShapeNote(X, kind, dims, dtype, library, axes, None, False)


@pytest.mark.parametrize(
    ("claimed", "shape", "reason"),
    [
        (note("*batch 2*n+1 k _"), (2, 3, 11, 7, 9), None),
        (note("... min(n,k) unbound+1"), (4, 5, 1), None),
        (note("*batch n"), (3, 2, 5), "(3, 2) is not *batch = (2, 3)"),
        (note("2*n+1"), (10,), "10 is not 2*n+1 = 11"),
        (note("k"), (5,), "5 is not k = 7"),
        (note("n"), (5, 1), "the rank differs"),
        (note("n", dtype="Float32"), (5,), "the dtype differs"),
    ],
)
def test_a_claim_is_judged_by_the_sizes_of_the_call(claimed, shape, reason):
    audit, scope = Audit(), AuditedCall(SOURCE, NODE, [note("*batch n", "parameter")])
    scope.claims.append(Claim(claimed, "y"))
    audit.compare(scope.claims[0], np.ones(shape), audit.enter(scope, {"x": np.ones((2, 3, 5)), "k": 7}))
    assert [text.rpartition(": ")[2] for text in audit.disagreements.values()] == ([reason] if reason else [])
