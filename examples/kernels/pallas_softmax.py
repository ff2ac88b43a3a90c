"""A Pallas kernel: softmax over each row, eight rows to a block."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jaxtyping import Array, Float32

from shapelsp.runtime import kernel

BLOCK_ROWS = 8


def _softmax_block(x_ref, out_ref):
    x = x_ref[...]
    weights = jnp.exp(x - jnp.max(x, axis=1)[:, None])
    out_ref[...] = weights / jnp.sum(weights, axis=1)[:, None]


@kernel(reference=jax.nn.softmax, targets=["tpu"], sizes={"rows": [8, 20], "cols": [128, 131]})
def softmax(x: Float32[Array, "rows cols"]) -> Float32[Array, "rows cols"]:
    rows, cols = x.shape
    block = pl.BlockSpec((BLOCK_ROWS, cols), lambda row: (row, 0))
    return pl.pallas_call(
        _softmax_block,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        grid=(pl.cdiv(rows, BLOCK_ROWS),),
        in_specs=[block],
        out_specs=block,
    )(x)


@kernel(reference=jax.nn.softmax, targets=["cuda"], sizes={"rows": [8, 24], "cols": [128, 512]})
def gpu_softmax(x: Float32[Array, "rows cols"]) -> Float32[Array, "rows cols"]:
    """The same body on a GPU, where blocks must divide the array and have sizes that are powers of two."""
    from jax.experimental.pallas import triton as pltriton

    rows, cols = x.shape
    block = pl.BlockSpec((BLOCK_ROWS, cols), lambda row: (row, 0))
    return pl.pallas_call(
        _softmax_block,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        grid=(rows // BLOCK_ROWS,),
        in_specs=[block],
        out_specs=block,
        compiler_params=pltriton.CompilerParams(),
    )(x)
