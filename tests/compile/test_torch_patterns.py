"""Each pattern is compiled by real torch, with and without `fullgraph`, and shapelsp must foresee what happens."""

import runpy
import textwrap
import warnings

import pytest

TEMPLATE = """\
import copy, datetime, logging, math, os, random, sys, time, warnings
from typing import Optional, Sequence, no_type_check
import numpy as np, torch, torch.nn.functional as F, typeguard
from beartype import beartype
from beartype.door import die_if_unbearable
from jaxtyping import Float, jaxtyped
from torch import Tensor, nn
log = logging.getLogger("pattern")
linear, lstm, cell = nn.Linear(3, 3), nn.LSTM(3, 3), nn.LSTMCell(3, 3)
TABLE = [1, 2, 3]
Matrix = Float[Tensor, "a b"]
{setup}
@torch.compile(backend="eager", fullgraph={fullgraph})
def step(x, i):
    y = x + 1
{body}
    return y * 2
def run():
    return step(torch.rand(3, 3) + 1, torch.tensor([1, 2, 0]))
"""
CHECKED = "@jaxtyped(typechecker=beartype)\n"
HELPER = "def helper(a: Matrix): return a + 1"
META = "class Meta(type(Tensor)):\n{}\nclass Sub(Tensor, metaclass=Meta): tag = 1\nG = torch.ones(3).as_subclass(Sub)"
CUSTOM = """\
class Custom(torch.autograd.Function):
  @staticmethod
  def forward(ctx, a): return a.clone()
  @staticmethod
  def backward(ctx, grad): return {}
def train(): run().sum().backward()"""
HASH = "\n  __hash__ = type.__hash__"

# A pattern is the body of the compiled function, or a pair of module-level code and that body.
PATTERNS = {
    None: [
        "assert (x > 0).all()",
        "assert x.min() > 0, 'positive'",
        "if x.ndim == 2 and len(x) > 1 and x.dtype == torch.float32 and not x.is_cuda: y = y + 1",
        "y = y * max(x.max(), 1.0) + min(x.min(), x.max())",
        "for row in x: y = y + row",
        "y = y + torch.from_numpy(np.asarray(x.detach().cpu().numpy()) * 2)",
        "y[x > 1] = 0",
        "y = torch.where(x > 1, x, y).masked_fill(x > 1, 0).repeat_interleave(2, 0)[i]",
        "y = y.repeat_interleave(i, 0, output_size=3) + F.one_hot(i, 3)",
        "y = y + random.uniform(0, 1) + random.randint(0, 3) + len(copy.deepcopy(TABLE))",
        "y = nn.ReLU()(nn.LayerNorm(3, elementwise_affine=False)(cell(x)[0]))",
        "if not torch.compiler.is_compiling(): print(x.sum().item())",
        "torch._dynamo.mark_static(x, 0); y = torch.compile(linear)(x)",
        "y = torch.cond(x.sum() > 0, lambda a: a.clone(), lambda a: a + 1, (x,))",
        ("torch._dynamo.config.capture_scalar_outputs = True", "y = y * x.sum().item()"),
        ("torch._dynamo.config.capture_dynamic_output_shape_ops = True", "y = x[x > 0]"),
        ("torch._dynamo.config.reorderable_logging_functions = {print}", "print(x)"),
        ("torch._dynamo.config.ignore_logging_functions = {logging.Logger.info}", "log.info('a')"),
        ("@torch.compiler.allow_in_graph\ndef helper(a): print(); return a + 1", "y = helper(x)"),
        ("def helper(a): print(); return a + 1\ntorch.compiler.allow_in_graph(helper)", "y = helper(x)"),
        ("linear.register_forward_hook(lambda *given: print()).remove()", "y = linear(x)"),
        ("linear.register_forward_hook(lambda *given: print())", "y = linear.forward(x)"),
        (CUSTOM.format("grad.clamp(-1, 1)"), "y = Custom.apply(linear(x))"),
        (CUSTOM.format("grad if grad.sum() > 0 else -grad"), "with torch.no_grad(): y = Custom.apply(linear(x))"),
        (HELPER, "y = helper(x)"),
        (f"@jaxtyped(typechecker=None)\n{HELPER}", "y = helper(x)"),
        (f"@jaxtyped(typechecker=typeguard.typechecked)\n{HELPER}", "y = helper(x)"),
        (f"@no_type_check\n{CHECKED}{HELPER}", "y = helper(x)"),
        (f"@beartype\n@no_type_check\n{HELPER}", "y = helper(x)"),
        (f"@beartype\n@torch.compile(backend='eager')\n{HELPER}", "y = helper(x)"),
        (f"{CHECKED}def helper(a: Optional[Tensor], b: dict[str, Tensor]): return a", "y = helper(x, {'a': x})"),
        (META.format("  def __eq__(c, o): return isinstance(o, Meta) and c.tag == o.tag" + HASH), "y = x + G"),
        (META.format("  def __eq__(c, o): return isinstance(o, type) and c is o.mro()[0]" + HASH), "y = x + G"),
        (META.format("  def __eq__(c, o): return c.tag == getattr(o, 'tag', None)" + HASH), "y = x + G"),
        (META.format("  def __eq__(c, o): return c.tag == o.tag"), "y = x + 1"),
    ],
    "data-dependent-branch": [
        "if x.sum() > 0: y = y + 1",
        "y = y if x.any() else -y",
        "y = x.sum() > 0 and y",
        "if any(row.sum() > 0 for row in x): y = y + 1",
        "if torch.allclose(x, y): y = y + 1",
        "assert not (x < 0).any()",
        "assert x.min() > 0, f'bad {x.shape}'",
        "for _ in range(i[0]): y = y + 1",
        (CUSTOM.format("grad if grad.sum() > 0 else -grad"), "y = Custom.apply(linear(x))"),
    ],
    "data-dependent-branch|host-sync": [
        "total = x.sum().item()\nhalf = total / 2\nif half > 0: y = y + 1",
        "for _ in range(int(i[0])): y = y + 1",
        "if 1 in i: y = y + 1",
    ],
    "data-dependent-branch|dynamic-shape": [
        "if x[x > 0].numel() > 0: y = y + 1",
        "kept = x[x > 0]\nif len(kept) > 0: y = y + 1",
    ],
    "host-sync": [
        "y = y * x.sum().item()",
        "y = y * float(x.sum()) * bool(x.any())",
        "y = y[:, : i[0]]",
        "y = torch.arange(i[0])",
        "labels = i.tolist()",
        "values = x.tolist()",
        "y = y * TABLE[i[0]]",
        "y = y[i.argmax()]",
        "y = y * math.sqrt(x.sum())",
    ],
    "dynamic-shape": [
        "y = x.nonzero() + torch.argwhere(x)",
        "y = torch.where(x > 0)[0]",
        "y = i.unique()",
        "y = torch.bincount(i)",
        "y = x[x > 0] + x.masked_select(x > 0)",
        "y[x > 0] += 1",
        "y = x.repeat_interleave(i, 0)",
        "y = F.one_hot(i)",
    ],
    "graph-break": [
        "print(x.shape)",
        "log.debug('a')",
        "warnings.warn('a')",
        "started = time.perf_counter()",
        "open(os.devnull)",
        "sys.stdout.write('')",
        "torch.manual_seed(0)",
        "y = copy.deepcopy(x)",
        "linear(x).sum().backward()",
        "y = y + random.random()",
        "y = y + np.random.rand()",
        "y = y + nn.Parameter(torch.ones(3))",
        "y = nn.Linear(3, 3)(x)",
        "y = lstm(x)[0]",
        (
            "def make(): a = nn.Linear(3, 3); a.register_forward_hook(lambda *given: print()); return a\nA = make()",
            "y = A(x)",
        ),
    ],
    "runtime-check-in-compile": [
        (CHECKED + HELPER, "y = helper(x)"),
        (f"@beartype\n{HELPER}", "y = helper(x)"),
        (f"@no_type_check\n@beartype\n{HELPER}", "y = helper(x)"),
        ("@beartype\ndef helper(a: list[Tensor]): return a[0]", "y = helper([x])"),
        ("@typeguard.typechecked\ndef helper(a: Tensor): return a", "y = helper(x)"),
        (f"import dataclasses\n{CHECKED}@dataclasses.dataclass\nclass Box: a: Matrix", "y = Box(x).a"),
        ("@beartype\nclass Box:\n  def get(self, a: Matrix): return a\nbox = Box()", "y = box.get(x)"),
        "assert isinstance(x, Matrix)",
        "die_if_unbearable(x, Tensor)",
        "typeguard.check_type(x, Tensor)",
    ],
    "tensor-subclass-in-compile": [
        (META.format("  def __eq__(c, o): return c.tag == o.tag" + HASH), "y = x + G"),
        (META.format("  def __eq__(c, o): return isinstance(o, type) and c.tag == o.tag" + HASH), "y = x + G"),
        (META.format("  def __eq__(c, o): return c is o"), "y = x + G"),
        (META.format("  def __eq__(c, o): return c.tag == o.tag" + HASH), "y = x.as_subclass(Sub) + 1"),
    ],
    "stance-in-compile": [
        "torch.compiler.set_stance('force_eager')",
        ("@torch.compiler.set_stance('force_eager')\ndef helper(a): return a + 1", "y = helper(x)"),
    ],
    "compile-control-misuse": [
        "with torch.compiler.disable(): y = y + 1",
        "with torch.compiler.disable: y = y + 1",
        "torch._dynamo.maybe_mark_dynamic(x, 0)",
        ("@torch._dynamo.forbid_in_graph\ndef helper(a): return a + 1", "y = helper(x)"),
        "y = torch.cond(x.sum() > 0, lambda a: a, lambda a: a + 1, (x,))",
        "y = torch.cond(x.sum() > 0, lambda a: a.long(), lambda a: a + 1, (x,))",
    ],
}
SETTINGS = ("capture_scalar_outputs", "capture_dynamic_output_shape_ops")
LISTS = ("reorderable_logging_functions", "ignore_logging_functions")


def outcome_under_torch(path):
    """None, "warning" for a graph break, or "error"."""
    import torch
    from torch._dynamo import config
    from torch._dynamo.utils import counters

    torch._dynamo.reset()
    counters.clear()
    with config.patch({name: getattr(config, name) for name in SETTINGS + LISTS}), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        run = runpy.run_path(path)["run"]
        try:
            run()
        except Exception:
            return "error"
    return "warning" if counters["graph_break"] or counters["unimplemented"] else None


@pytest.mark.parametrize("fullgraph", [False, True], ids=["default", "fullgraph"])
@pytest.mark.parametrize(("rules", "pattern"), [(rules, each) for rules, group in PATTERNS.items() for each in group])
def test_the_finding_is_what_torch_does(project, rules, pattern, fullgraph):
    setup, body = ("", pattern) if isinstance(pattern, str) else pattern
    text = TEMPLATE.format(setup=setup, body=textwrap.indent(body, "    "), fullgraph=fullgraph)
    path = project.write("pattern.py", text)
    findings = project.analysis(cache=False).check([path]).findings
    severity = min((finding.severity for finding in findings), default=None)  # "error" sorts first
    assert severity == outcome_under_torch(path), findings
    assert {finding.code for finding in findings} <= set(rules.split("|") if rules else ())
    assert fullgraph or rules is None or findings
