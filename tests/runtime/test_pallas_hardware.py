"""What a chip would do to a Pallas kernel, and an interpreter alone would not."""

import jax
import jax.numpy as jnp
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plmosaic
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import triton as pltriton
from jaxtyping import Array, Float32

from shapelsp.runtime import KernelError, verify
from shapelsp.runtime.kernels import pallas_interpreters
from shapelsp.runtime.kernels.pallas_calls import calls_in, product_dtype, vmem_fault
from shapelsp.runtime.kernels.pallas_grid import grid_faults

pytestmark = pytest.mark.usefixtures("no_device")

Matrix = Float32[Array, "rows cols"]
ONE_BLOCK = {"rows": 8, "cols": 128}
GPU = pltriton.CompilerParams()
EACH, FIRST = (pl.BlockSpec((8, 128), place) for place in (lambda i: (i, 0), lambda i: (0, 0)))


def launch(body, x, params=None, source=EACH, result=EACH, **options):
    options = {"grid": (pl.cdiv(len(x), 8),), "in_specs": [source], "out_specs": result} | options
    return pl.pallas_call(body, jax.ShapeDtypeStruct(x.shape, x.dtype), compiler_params=params, **options)(x)


def traced(body, rows, *args, **options):
    x = jax.ShapeDtypeStruct((rows, 128), "float32")
    [call] = calls_in(jax.make_jaxpr(lambda x: launch(body, x, *args, **options))(x))
    return call


def failure(function, **options):
    with pytest.raises(KernelError) as caught:
        verify(function, **options)
    return str(caught.value)


def copies(x_ref, out_ref):
    out_ref[...] = x_ref[...]


def adds(x_ref, out_ref):
    out_ref[...] += x_ref[...]


def adds_atomically(x_ref, out_ref):
    pltriton.atomic_add(out_ref, (slice(None), slice(None)), x_ref[...])


def first_one_stores(x_ref, out_ref):
    pl.when(pl.program_id(0) == 0)(lambda: copies(x_ref, out_ref))


def masked(limit):
    def body(x_ref, out_ref):
        inside = (8 * pl.program_id(0) + jnp.arange(8) < limit)[:, None]
        pltriton.store(out_ref, pltriton.load(x_ref, mask=inside), mask=inside)

    return body


def loops_over_rows(x_ref, out_ref):
    @pl.loop(0, 8)
    def _(row):
        out_ref[row, :] = jnp.zeros(128)


@pytest.mark.parametrize(
    ("body", "rows", "specs", "faults"),
    [
        (copies, 16, {}, []),
        (copies, 12, {}, ["reads 512 elements out of bounds of `x_ref`", "writes 512 elements out of bounds"]),
        (masked(12), 12, {}, []),
        (masked(13), 12, {}, ["reads 128 elements", "writes 128 elements"]),
        (loops_over_rows, 12, {}, ["writes 128 elements"]),
        (adds, 16, {"result": FIRST}, ["reads what another writes"]),
        (copies, 16, {"result": FIRST}, ["overwrites what another wrote"]),
        (copies, 16, {"source": FIRST, "result": FIRST}, []),
        (adds_atomically, 16, {"result": FIRST}, []),
        (first_one_stores, 16, {"result": FIRST}, []),
    ],
)
def test_programs_on_a_gpu(body, rows, specs, faults):
    found = grid_faults(traced(body, rows, GPU, **specs), "cuda", reads=True)
    assert len(found) == len(faults)
    assert all(part in text for part, text in zip(faults, found))


def test_programs_that_add_to_one_scalar():
    call = pl.pallas_call(adds, jax.ShapeDtypeStruct((), "float32"), grid=(2,), compiler_params=GPU)
    [fault] = grid_faults(*calls_in(jax.make_jaxpr(call)(1.0)), "cuda", reads=False)
    assert "has a race on `out_ref`" in fault


@pytest.mark.parametrize(
    ("body", "semantics", "source", "races"),
    [
        (adds, "arbitrary", EACH, False),
        (adds, "parallel", EACH, True),
        (first_one_stores, "parallel", FIRST, True),
        (copies, "parallel", FIRST, False),
    ],
)
def test_an_output_block_that_tpu_cores_share(body, semantics, source, races):
    call = traced(body, 16, pltpu.CompilerParams(dimension_semantics=[semantics]), source, FIRST)
    assert bool(grid_faults(call, "tpu", reads=False)) == races


def test_blocks_are_weighed_against_the_memory_that_the_kernel_may_use():
    def fault(blocks, limit=None):
        spec = pl.BlockSpec((24576, 128), lambda i: (i, 0))  # 12 MiB
        params = pltpu.CompilerParams(vmem_limit_bytes=limit)
        return vmem_fault(traced(copies, 24576 * blocks, params, spec, spec, grid=(blocks,)), 128 << 20)

    assert fault(1) is None
    assert "need 48 MiB of VMEM, and its limit is 32 MiB" in fault(2)
    assert fault(2, limit=64 << 20) is None


@pytest.mark.parametrize(("accumulator", "expected"), [("float32", "bfloat16"), ("bfloat16", "")])
def test_only_the_operands_of_a_product_may_be_rounded(accumulator, expected):
    def body(x_ref, out_ref):
        x = x_ref[...].astype("bfloat16")
        out_ref[...] = jnp.dot(x @ x.T, x, preferred_element_type=accumulator).astype("float32")

    assert product_dtype([traced(body, 8)]) == expected


def test_a_launcher_is_told_that_it_is_on_the_target():
    def picky(x: Matrix) -> Matrix:
        assert (jax.default_backend(), jax.devices()[0].platform) == ("tpu", "tpu")
        assert pltpu.get_tpu_info().num_sublanes == 8
        return launch(copies, x)

    [done] = verify(picky, sizes=ONE_BLOCK)
    assert done.target == "tpu"
    assert done.notes == ("every case ran on a grid of ONE block, which shows little",)
    assert isinstance(jax.devices()[0], jax.Device)


def test_unwritten_memory_fails_without_a_reference_and_a_computed_nan_does_not():
    def half(x: Matrix) -> Matrix:
        return launch(copies, x, GPU, grid=(1,))

    def logarithm(x: Matrix) -> Matrix:
        return jnp.log(launch(copies, x, GPU))

    sizes = {"rows": 16, "cols": 128}
    assert "never written, or lies out of bounds, in 1024 of 2048" in failure(half, sizes=sizes)
    assert verify(logarithm, sizes=sizes)[0].notes == ("NO size left a remainder of a block",)


def test_a_copy_that_is_not_waited_for():
    def body(x_ref, out_ref, semaphore):
        pltpu.make_async_copy(x_ref, out_ref, semaphore).start()

    def hasty(x: Matrix) -> Matrix:
        return launch(body, x, source=pl.BlockSpec(memory_space=pl.ANY), scratch_shapes=[pltpu.SemaphoreType.DMA])

    assert "a buffer is used while a DMA" in failure(hasty, sizes=ONE_BLOCK)


def test_parallel_programs_run_in_another_order():
    def signs(x_ref, out_ref):
        out_ref[...] = jnp.full(out_ref.shape, pl.program_id(0), "float32")

    x = jax.device_put(jnp.zeros((24, 128)), jax.devices("cpu")[0])
    with pallas_interpreters.generic_interpreter():
        assert launch(signs, x, GPU, result=FIRST)[0, 0] == 1
    with pallas_interpreters.tpu_interpreter():
        assert launch(signs, x, pltpu.CompilerParams(dimension_semantics=["parallel"]), result=FIRST)[0, 0] == 0


def test_a_mosaic_gpu_kernel_that_the_interpreter_cannot_run_says_so():
    def body(x_ref, out_ref):
        out_ref[...] = plmosaic.load(x_ref, (), layout=plmosaic.Layout.WGMMA, optimized=False)

    def native(x: Matrix) -> Matrix:
        return plmosaic.kernel(body, out_type=jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

    assert "cannot be verified without a device" in failure(native, sizes={"rows": 64, "cols": 64})
