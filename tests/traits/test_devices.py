"""What is reported of operands on two devices, against fake tensors and, where there is one, a real GPU."""

import numpy as np
import pytest
import torch
from support.inference import outcomes
from torch._subclasses.fake_tensor import FakeTensorMode

SETUP = (
    "g, c = torch.ones(2, 2, device=DEVICE), torch.ones(2, 2)",
    "g0, c0 = torch.ones((), device=DEVICE), torch.ones(())",
    "gi, ci = torch.zeros(2, dtype=torch.long, device=DEVICE), torch.zeros(2, dtype=torch.long)",
)
REFUSED = [
    *("g + c", "g == c", "g0 + c", "g + torch.ones(1)", "g.clamp(max=c)", "g @ c", "torch.cat([g, c])"),
    *(
        "torch.where(c > 0, g, g)",
        "g.masked_fill(c > 0, 0)",
        "F.linear(g, c)",
        "F.mse_loss(g, c)",
    ),
    *("g.gather(0, ci[None])", "torch.zeros(g.shape) * g", "c.to(g.dtype) - g", "F.cross_entropy(g, ci)"),
]
ACCEPTED = [
    *("g + c0", "c0 * g", "g > c0", "g.add_(c0)", "g0 + c0", "g.view_as(c) + g", "torch.where(g > 0, g, c0)"),
    *("torch.zeros_like(g) + g", "g.new_ones(2) + g", "c.type_as(g) + g", "c.to(g) + g", "c.to(g.device) + g"),
    "g.cpu() + c",
]
# Only a real device tells of these.
REFUSED_ON_DEVICE = [
    *("c[gi]", "g.numpy()", "np.asarray(g)", "g + np.ones(2)", "g[ci] = c", "g.index_select(0, ci)"),
    *("nn.Conv1d(2, 2, 1)(g)", "nn.Linear(2, 2).to(DEVICE)(c)", "nn.LayerNorm(2)(g)", "c += g", "F.embedding(ci, g)"),
]
ACCEPTED_ON_DEVICE = ["g[ci] + g", "g[c > 0]", "g[0] = c[0]", "g.copy_(c) + g", "c[0] = g[0]", "g.cpu().numpy()"]
CASES = [*((line, True) for line in REFUSED), *((line, False) for line in ACCEPTED)]
ALL_CASES = [*CASES, *((line, True) for line in REFUSED_ON_DEVICE), *((line, False) for line in ACCEPTED_ON_DEVICE)]


def is_refused(line, device):
    scope = {"torch": torch, "np": np, "nn": torch.nn, "F": torch.nn.functional, "DEVICE": device}
    exec("\n".join(SETUP), scope)
    try:
        exec(line, scope)
    except (RuntimeError, TypeError):
        return True
    return False


@pytest.mark.parametrize(("line", "fails"), ALL_CASES)
def test_it_is_reported_if_it_fails(line, fails):
    header = "import numpy as np, torch, torch.nn.functional as F\nfrom torch import nn\nDEVICE = 'cuda'\n"
    body = "".join(f"    {each}\n" for each in (*SETUP, line))
    assert [event.rule for event in outcomes(f"{header}def f():\n{body}")["f"].events] == ["device-mismatch"] * fails


def test_fake_tensors_agree():
    with FakeTensorMode():
        assert [line for line, fails in CASES if is_refused(line, "meta") != fails] == []


@pytest.mark.device
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees():
    assert [line for line, fails in ALL_CASES if is_refused(line, "cuda") != fails] == []
