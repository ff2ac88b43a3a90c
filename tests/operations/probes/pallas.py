"""One use of each name. `tests/kernels/` compares the checks inside a kernel."""

from support.oracle import probes

PL = "from jax.experimental import pallas as pl; from jax.experimental.pallas import tpu, triton;"


def launched(kernel, options=""):
    return f"{PL} pl.pallas_call({kernel}, y, {options})(x)"


PROBES = probes(
    launched("lambda p, q: q.set(p.get().T + p.size)"),
    launched("lambda p, q: triton.store(q, triton.load(p).T)"),
    launched("lambda p, q: q.at[pl.ds(0, 2), pl.dslice(1, 2)].set(p[:2, :2])"),
    launched("lambda p, q: pl.when(pl.multiple_of(pl.program_id(0), 1) < pl.num_programs(0))(lambda: None)", "grid=2"),
    launched("lambda p, q: pl.loop(0, pl.cdiv(5, pl.next_power_of_2(3)))(lambda i: None)"),
    launched("lambda p, q: pl.run_scoped(lambda s, t: None, tpu.VMEM(p.shape, p.dtype), tpu.SMEM((1,), p.dtype))"),
    launched("lambda p, q: None", "grid_spec=pl.GridSpec((), [pl.BlockSpec((pl.Squeezed(), pl.Blocked(2)))])"),
    launched("lambda p, q: None", "grid_spec=tpu.PrefetchScalarGridSpec(0, (), [pl.BlockSpec((pl.Element(2),) * 2)])"),
    lib="jax",
    x="a b",
    y="b a",
)
