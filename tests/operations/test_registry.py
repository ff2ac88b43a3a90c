"""Every registered name is real, is compared with its library, and is listed in the docs."""

import importlib
import os
import re
import runpy
from itertools import groupby, takewhile
from pathlib import Path

from support import oracle

from shapelsp.infer.operations import dispatch
from shapelsp.infer.operations.registry import OPERATIONS, PROPERTIES

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "supported.md"
PACKAGES = ("torch", "jax", "numpy", "einops", "einx", "equinox", "flax", "optax", "operator")
NAMES = sorted(name for name in {*OPERATIONS, *PROPERTIES} if name.partition(".")[0] in PACKAGES)
# These need a process group or change the whole process, so only `tests/cases` has them.
IN_CASES = ("torch.distributed.", "flax.nnx.var_defaults")


def instances():
    """Objects that stand for the classes whose members show only on an instance."""
    import jax
    import optax
    import torch
    from flax.training.train_state import TrainState
    from jax.experimental import pallas

    refs = []
    jax.eval_shape(pallas.pallas_call(refs.append, jax.numpy.zeros(1)))
    return {
        "jax.Array.at[]": jax.numpy.zeros(1).at[0],
        "jax.Ref": refs[0],
        "jax.Array": jax.numpy.zeros((1, 1)),
        "flax.training.train_state.TrainState": TrainState.create(apply_fn=None, params={}, tx=optax.identity()),
        "torch.nn.Module": torch.nn.Module(),
    }


def exists(name, stand_ins):
    owner, _, member = name.rpartition(".")
    if owner in stand_ins:
        return hasattr(stand_ins[owner], member)
    parts = name.split(".")
    found = importlib.import_module(parts[0])
    for depth, part in enumerate(parts[1:], 2):
        try:
            found = getattr(found, part) if hasattr(found, part) else importlib.import_module(".".join(parts[:depth]))
        except ImportError:
            return False
    return True


def test_every_name_exists_in_its_library():
    stand_ins = instances()
    missing = [name for name in NAMES if not exists(name, stand_ins)]
    assert missing == ["jax.Array.value"]  # an `nnx.Param` is modelled as the array that it holds


def test_every_name_is_reached_by_a_probe(monkeypatch):
    left = {name for name in NAMES if not name.startswith(IN_CASES)}
    attempt = dispatch._attempt

    def recording(machine, name, *rest):
        left.discard(name)
        return attempt(machine, name, *rest)

    def may_reach_more(probe):
        words = set(re.findall(r"\w+", probe.code))
        return any(name.rpartition(".")[2] in words for name in left)

    monkeypatch.setattr(dispatch, "_attempt", recording)
    paths = sorted(HERE.glob("probes/*.py"), key=lambda path: path.stem != "operators")
    put_off = []
    for probe in (probe for path in paths for probe in runpy.run_path(str(path))["PROBES"]):
        if may_reach_more(probe):
            oracle.infer(probe)
        else:
            put_off.append(probe)
    for probe in takewhile(lambda _: left, put_off):  # an operator or an alias does not show its name
        oracle.infer(probe)
    assert sorted(left) == []


def test_the_list_in_the_docs_is_current():
    """`UPDATE_DOCS=1 pytest tests/operations/test_registry.py` rewrites it."""
    text = "# Supported operations\n\nGenerated from the registry. What is not listed gives an unknown result.\n"
    split = sorted(name.rpartition(".")[::2] for name in NAMES)
    for owner, members in groupby(split, key=lambda pair: pair[0]):
        text += f"\n## {owner}\n\n{', '.join(f'`{member}`' for _, member in members)}\n"
    if os.environ.get("UPDATE_DOCS"):
        PAGE.write_text(text, encoding="utf-8")
    assert PAGE.read_text(encoding="utf-8") == text
