"""Each kernel is traced by Pallas itself."""

import pytest
from support.kernels import disagreement, filled, snippets

HEADER = """
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
"""
BODY = """
def launch():
    outer, table, number = jnp.ones(128), np.ones(128, np.float32), np.float32(2)

    def kernel(x, h, k, o, s):
        i, y = pl.program_id(0), None
        SNIPPET
        seen(y)

    tile = pl.BlockSpec((None, 8, 128), lambda i: (i, 0, 0))
    operands = jnp.ones((2, 8, 128)), jnp.ones((2, 8, 128), jnp.bfloat16), jnp.zeros(8, jnp.int32)
    specs = dict(grid=(2,), in_specs=[tile, tile, pl.BlockSpec()], out_specs=tile)
    scratch = [pltpu.VMEM((2, 8, 128), jnp.float32)]
    return pl.pallas_call(kernel, operands[0], scratch_shapes=scratch, **specs)(*operands)
"""
BODIES = """
y = x[{...|:|0|9|:20|0, 0|0, 0, 0|:, None|None|i|k[0]|k[...]|i:i + 2|::2|-1|..., 0|()|:, :1|k[...], k[...]}]
y = x[pl.ds({2, 3|i, 3|6, 3|4|None|0, 4, 2|pl.multiple_of(i * 4, 4), 4})]
y = {x[..., pl.ds(0, 64)]|s[i, pl.ds(0, 2), pl.dslice(i, 7)]|x[...][None]|s.at[0][1]|s.at[0, pl.ds(i, 2)][...]|x.get()}
y = {x * 2|2 * x|-x|x[...] + x|x[...] @ x|jnp.exp(x)|jnp.zeros_like(x)|jnp.sum(x)|jnp.dot(x[...], x[...].T)}
y = {jnp.zeros(x.shape, h.dtype)|jnp.zeros(x.size)|jnp.zeros(x.ndim)|x[...] @ x[...]|jnp.ones_like(h)}
o[...] = {x[...]|x[:, :1]|x[0]|x[...][None]|0.0|h[...]|x[...] > 0|jnp.full(x.shape, 1.0)|jnp.full(x.shape, 1)|x}
h[...] = {x[...]|h[...] * 2.5|jnp.full(x.shape, 1.0)|x[...].astype(h.dtype)|jnp.zeros(x.shape)|h[...] * x[0, 0]}
h[...] = {jnp.where(x[...] > 0, 1.0, 0.0)|jnp.exp(h[...])|h[...] / 2|h[...] * jnp.sqrt(2.0)|h[...] * (i + 1)}
h[...] = {h[...] / np.sqrt(2)|h[...] * number|jnp.full(x.shape, 1.0) * 2|lax.full(x.shape, 0.0)|h[...] * (i * 0.5)}
k[...] = {k[...] > 0|k[...].astype(jnp.uint8)|k[...] / 2}
@pl.loop(0, 4) ; def _(c): ; >h[...] = h[...] * (c / 2)
{o|h|k}[...] += {x[0]|h[...]|1|1.5}
{o[0, 0]|k[0]} = {0.0|0|i|x[0, 0]|True}
{o.at[0].set(x[0])|o.at[0].set(x[...])|o.set(x[...])|o[pl.ds(i, 2)] = x[:2]|o[pl.ds(i, 2)] = x[:3]|s[i] = x[...]}
if {i == 0|x[0, 0] > 0|pl.num_programs(0) > 1|x.shape[0] > 4|pl.cdiv(x.shape[0], 3) > 1}: ; >z = 1
for c in range({i|pl.num_programs(0)|pl.cdiv(x.shape[0], 3)|k[0]}): ; >o[c] = x[c]
y = pl.program_id({0|1|axis=0})
@pl.when({i == 0|True|False|x[0] > 0}) ; def _(): ; >o[...] = {x[...]|x[0]}
@pl.loop(0, {4|k[0]}) ; def _(c): ; >o[c] = {x[c]|x[...]}
def step(c, total): ; >return total + {x[c]|x[...]} ; y = lax.fori_loop(0, 8, step, jnp.zeros(128))
def step(c, ref): ; >o[c] = x[c] ; lax.fori_loop(0, 8, step, None)
def inner(t): ; >t[...] = x[{0|...}] ; pl.run_scoped(inner, pltpu.VMEM((128,), jnp.float32))
lax.cond(i == 0, lambda r: r[0], lambda r: r[1], x)
y = x[...] * {outer|table|number|outer.shape[0]|table[0]|jnp.ones_like(outer)}
y = x[...] * jnp.{full_like(outer, x[0, 0])|zeros(outer.shape)}
return {None|x[...]}
"""
LAUNCH = """
def two(x, o):
    pass

def launch():
    x, k = jnp.ones((16, 256)), jnp.zeros(2, jnp.int32)
    S, tile = pl.BlockSpec, pl.BlockSpec((8, 128), lambda i, j: (i, j))
    call = partial(pl.pallas_call, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype))
    square, buffer = partial(call, two, grid=(2, 2)), pltpu.VMEM((8, 8), x.dtype)
    SNIPPET
    seen(y)
"""
LAUNCHES = """
y = square(in_specs=[S((8, 128), lambda {i|i, j, k|i, j, k=0|*i}: (0, 0))])(x)
y = square(in_specs=[S((8, 128), lambda i, j: {i|(i,)|[i, j]|(i, j, 0)|(i / 2, j)|(min(i, 1), j)})])(x)
y = square(in_specs=[S({(8,)|(1, 8, 128)|(5, 300)|(None, 128)|(16 / 2, 128)|None}, lambda i, j: (i, j))])(x)
y = square(in_specs=[S((pl.{squeezed|Squeezed()|Element(8)|Blocked(8)}, 128), lambda i, j: (i, 0))])(x)
y = square(in_specs={tile|[tile, tile]|(tile,)|[None]|[pl.no_block_spec]|[S()]|[S(memory_space=pl.ANY)]})(x)
y = square(out_shape={x|[x]|(16, 256)}, out_specs={tile|(tile,)})(x)
y = call(two, grid={(16 / 8,)|[2]|(k[0],)|()|2})(x)
y = call(lambda {a|a, b, c|a, b, c=1|*a}: None)(x)
y = call(partial(lambda {n, a|n, a, b}: None, 1))(x)
y = call(lambda a, b, o: None)({x, None|(x, x), x|dict(a=x), x|x})
y = call(lambda a, o, {s|t|s, t}: None, scratch_shapes={[buffer]|dict(s=buffer)})(x)
y = call(two, input_output_aliases=dict([{(0, 0)|(1, 0)|(0, 1)}]))({x|x.astype(jnp.int32)|x.T})
y = call(two, grid_spec=pl.GridSpec((2, 2), [tile], tile){|, grid=(2,)})(x)
g = pltpu.PrefetchScalarGridSpec(1, (2,), [S((8, 256), lambda {i|i, t}: (i, 0))]) \
; y = call(lambda {a|t, a}, o: None, grid_spec=g)(k, x)
y = jax.vmap(square(in_specs=[tile], out_specs=tile))(jnp.stack([x, x, x]))
"""


def traced(program):
    import jax

    found = [None]
    scope = {"seen": lambda y: found.append((str(y.dtype), y.shape) if hasattr(y, "dtype") else None)}
    exec(program, scope)
    try:
        jax.eval_shape(scope["launch"])
    except Exception as error:
        return error
    return found[-1]


@pytest.mark.parametrize(("template", "cases"), [(BODY, BODIES), (LAUNCH, LAUNCHES)], ids=["bodies", "launches"])
def test_pallas_agrees(template, cases):
    programs = {each: HEADER + filled(template, each) for each in snippets(cases, 6)}
    problems = {each: disagreement(program, traced(program)) for each, program in programs.items()}
    assert not (wrong := [f"{each!r}: {problem!r}" for each, problem in problems.items() if problem]), "\n".join(wrong)
