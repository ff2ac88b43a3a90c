from shapelsp.rules.base import Rule

RULE = Rule(
    "invalid-kernel",
    """\
Pallas or Triton refuses a kernel or its launch.

For Pallas, the grid, the block specs, their index maps and the operands must fit each other and the kernel's
parameters. A reference is read and written only by indexing, and a store neither broadcasts nor converts floats.

For Triton, the arguments of a launch must fit the signature, with what `autotune` and `heuristics` supply. The length
of a block must be a constant power of two, and a variable must keep its type through a loop and a run-time `if`.

Shapes that do not fit inside a kernel are reported as `shape-mismatch`. The page on kernel bodies lists every check.

## Bad

```python
import jax
from jax.experimental import pallas as pl
from jaxtyping import Array, Float


def negate_kernel(x_ref, o_ref):
    o_ref[...] = -x_ref[...]


def negate(x: Float[Array, "16 256"]) -> Float[Array, "16 256"]:
    tile = pl.BlockSpec((8, 128), lambda i: (i, 0))
    out = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return pl.pallas_call(negate_kernel, out, grid=(2, 2), in_specs=[tile], out_specs=tile, interpret=True)(x)


negate(jax.numpy.ones((16, 256)))
```

## Good

```python
import jax
from jax.experimental import pallas as pl
from jaxtyping import Array, Float


def negate_kernel(x_ref, o_ref):
    o_ref[...] = -x_ref[...]


def negate(x: Float[Array, "16 256"]) -> Float[Array, "16 256"]:
    tile = pl.BlockSpec((8, 128), lambda i, j: (i, j))
    out = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return pl.pallas_call(negate_kernel, out, grid=(2, 2), in_specs=[tile], out_specs=tile, interpret=True)(x)


negate(jax.numpy.ones((16, 256)))
```
""",
)
