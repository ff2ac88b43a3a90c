"""A launch is checked again when its kernel changes."""

import pytest

from shapelsp.analysis.api import Analysis
from shapelsp.project.settings import load_settings

PALLAS = (
    "def kernel(x_ref, o_ref):\n    o_ref[...] = x_ref[:]\n",
    "import jax.numpy as jnp\nfrom jax.experimental import pallas as pl\n"
    "def launch():\n    return pl.pallas_call(kernel, jnp.ones((8, 4)))(jnp.ones((8, 4)))\n",
    ("x_ref[:]", "x_ref[0]"),
)
TRITON = (
    "import triton\nimport triton.language as tl\n"
    "@triton.jit\ndef kernel(p, B: tl.constexpr):\n    tl.store(p + tl.arange(0, B), 0)\n",
    "def launch(x):\n    kernel[(1,)](x, 8)\n",
    ("(0, B)", "(1, B)"),
)


@pytest.mark.parametrize("same_file", [True, False])
@pytest.mark.parametrize(("kernel", "launch", "edit"), [PALLAS, TRITON], ids=["pallas", "triton"])
def test_the_cache_follows_an_edit(tmp_path, kernel, launch, edit, same_file):
    (tmp_path / "pyproject.toml").write_text("")
    if not same_file:
        (tmp_path / "main.py").write_text("from kernels import kernel\n" + launch)
    counts = []
    for text in (kernel, kernel.replace(*edit) + "\n", kernel + "\n\n"):
        (tmp_path / "kernels.py").write_text(text + launch * same_file)
        analysis = Analysis(load_settings(str(tmp_path)))
        counts.append(len(analysis.check(analysis.files()).findings))
    assert counts == [0, 1, 0]
