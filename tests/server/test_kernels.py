"""Hovers and hints inside kernels."""

PALLAS = """from jax.experimental import pallas as pl
from jaxtyping import Array, Float32

def kernel(x_ref, o_ref):
    sums = x_ref[...].sum(1, keepdims=True)
    o_ref[...] = x_ref[...] / sums

def normalize(x: Float32[Array, "n d"]):
    rows = pl.BlockSpec((8, x.shape[1]), lambda i: (i, 0))
    return pl.pallas_call(kernel, x, grid=(x.shape[0] // 8,), in_specs=[rows], out_specs=rows)(x)
"""
TRITON = """import triton
import triton.language as tl

@triton.autotune([triton.Config({"ROWS": 8}), triton.Config({"ROWS": 16})], key=[])
@triton.jit
def kernel(x_ptr, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    offsets = tl.arange(0, ROWS)[:, None] * WIDTH + tl.arange(0, WIDTH)
    tl.store(x_ptr + offsets, 0)

def clear(x):
    kernel[(1,)](x, WIDTH=64)
"""


def test_a_pallas_kernel_shows_its_blocks_and_its_launch_is_a_compile_site(editor, root):
    uri = editor.open(root / "pallas_kernel.py", PALLAS)
    assert "x_ref: Float32[8 d]" in editor.hover(uri, "def kernel(x_r|ef")
    assert "sums: Float32[8 1]" in editor.hover(uri, "/ su|ms")
    assert "sums<<: Float32[8 1]>> = x_ref[...].sum(1, keepdims=True)" in editor.hinted(uri)
    editor.request("textDocument/diagnostic", {"textDocument": {"uri": uri}})
    assert "**Compile site**: `pallas_call`, followed." in editor.hover(uri, "pl.pallas_c|all")


def test_a_triton_kernel_shows_a_tuned_constant_by_its_name(editor, root):
    uri = editor.open(root / "triton_kernel.py", TRITON)
    assert "offsets: Int32[ROWS 64]" in editor.hover(uri, "x_ptr + off|sets")
    assert editor.hinted(uri)[-1].startswith("offsets<<: Int32[ROWS 64]>> = ")
