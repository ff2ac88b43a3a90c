"""The example kernels pass, and each planted fault is caught: with no accelerator, and on one if it is there."""

import importlib.util

import jax
import pytest
import torch

from shapelsp.runtime import KernelError, verify

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="the `triton` extra is not installed")


def jax_has(platform):
    try:
        return bool(jax.devices(platform))
    except RuntimeError:
        return False


@pytest.fixture
def machine(request):
    """True on a real device."""
    if request.param == "none":
        request.getfixturevalue("no_device")
        return False
    library, platform = request.param.split("-")
    if not (torch.cuda.is_available() if library == "torch" else jax_has(platform)):
        pytest.skip(f"{library} finds no {platform} device")
    return True


def on(device, *, or_none=True):
    params = [*["none"] * or_none, pytest.param(device, marks=pytest.mark.device)]
    return pytest.mark.parametrize("machine", params, indirect=True)


def failure(function, **options):
    with pytest.raises(KernelError) as caught:
        verify(function, **options)
    return str(caught.value)


def assert_honest(done, on_device, otherwise):
    assert done.on_device == on_device
    assert done.how.startswith("ran on the device (") if on_device else done.how == otherwise


ONE_SIZE = {"sizes": {"rows": 16, "cols": 128}}


@on("jax-tpu")
def test_pallas_for_tpu(example, machine):
    [done] = verify(example("pallas_softmax").softmax, require_device=machine)
    assert done.notes == ()
    assert_honest(done, machine, "was interpreted and lowered, NOT run on a tpu device")


@on("jax-cuda")
def test_pallas_for_gpu(example, machine):
    [done] = verify(example("pallas_softmax").gpu_softmax, require_device=machine, targets=[])
    assert done.target == "cuda"
    assert_honest(done, machine, "was interpreted and lowered, NOT run on a cuda device")


@on("jax-cuda")
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("    )(x)", "    )(x)[:, 1:]"), "the size of dimension cols is 127"),
        (("jnp.exp(", "jnp.exp2("), "worst element [rows="),
        (("BLOCK_ROWS = 8", "BLOCK_ROWS = 3"), "power of 2"),
    ],
)
def test_pallas_faults_for_gpu(example, machine, edit, message):
    assert message in failure(example("pallas_softmax", edit).gpu_softmax, **ONE_SIZE)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("BLOCK_ROWS = 8", "BLOCK_ROWS = 4"), "lowering for tpu raised ValueError"),
        (("pl.cdiv(rows, BLOCK_ROWS)", "1"), "got nan"),
        (("(row, 0)", "(row + 1, 0)"), "the interpreter raised"),
    ],
)
def test_pallas_faults_for_tpu(example, no_device, edit, message):
    assert message in failure(example("pallas_softmax", edit).softmax, **ONE_SIZE)


def test_an_interpret_flag_does_not_hide_an_illegal_block(example, no_device):
    flag = ("out_specs=block,", "out_specs=block, interpret=True,")
    softmax = jax.jit(example("pallas_softmax", flag).softmax)
    verify(softmax, **ONE_SIZE)
    assert softmax(jax.device_put(jax.numpy.ones((16, 128)), jax.devices("cpu")[0])).shape == (16, 128)
    illegal = example("pallas_softmax", flag, ("BLOCK_ROWS = 8", "BLOCK_ROWS = 4"))
    assert "lowering for tpu" in failure(illegal.softmax, **ONE_SIZE)


@on("jax-cuda", or_none=False)
def test_an_interpret_flag_never_counts_as_the_device(example, machine):
    module = example("pallas_softmax", ("out_specs=block,", "out_specs=block, interpret=True,"))
    assert "would not run on the cuda device" in failure(module.gpu_softmax)


def test_pallas_gradients_are_lowered_and_interpreted(example, no_device):
    forward = example("pallas_softmax").softmax
    softmax = jax.custom_vjp(forward)
    softmax.defvjp(lambda x: (forward(x),) * 2, lambda y, g: (y * (g - (g * y).sum(1, keepdims=True)),))
    assert "gradients" in verify(softmax, gradients=True, **ONE_SIZE)[0].checked


def test_a_required_device_that_is_missing(example, no_device):
    assert "a tpu device is required" in failure(example("pallas_softmax").softmax, require_device=True)


@needs_triton
@on("torch-cuda")
def test_triton(example, machine):
    [done] = verify(example("triton_rms_norm").rms_norm, require_device=machine, targets=[])
    assert_honest(done, machine, "was interpreted and compiled, NOT run on a cuda device")
    assert "write bounds" in done.checked


@needs_triton
@on("torch-cuda")
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("x * scale * weight, mask=inside", "x * scale * weight"), "wrote 3 elements past the end of `out_ptr`"),
        (("/ width + eps", "/ BLOCK + eps"), "worst element [rows="),
        (
            (
                "    scale =",
                "    if BLOCK > 1:\n        x = x.to(tl.float64)\n    if width < 0:\n        x = 0\n    scale =",
            ),
            "CompilationError",
        ),
    ],
    ids=["missing mask", "wrong values", "only the compiler refuses"],
)
def test_triton_faults(example, machine, edit, message):
    assert message in failure(example("triton_rms_norm", edit).rms_norm, sizes={"rows": 3, "width": 5})


AUTOTUNED = (
    (
        "@triton.jit",
        '@triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 512)], ["width"])\n@triton.jit',
    ),
    (", BLOCK=triton.next_power_of_2(width)", ""),
)


@needs_triton
@on("torch-cuda")
def test_autotuned_triton_inside_a_custom_operator(example, machine):
    schema = "(Tensor x, Tensor weight, float eps=1e-6) -> Tensor"
    operator = (
        "def rms_norm(",
        f'@torch.library.custom_op("examples::rms", mutates_args=(), schema="{schema}")\ndef rms_norm(',
    )
    fake = (
        "    return out\n",
        "    return out\nrms_norm.register_fake(lambda x, weight, eps=0: torch.empty_like(x))\n",
    )
    module = example("triton_rms_norm", *AUTOTUNED, operator, fake)
    [done] = verify(module.rms_norm, sizes={"rows": 3, "width": 131})
    assert done.on_device == machine
    assert done.checked[-2:] == ("write bounds", "opcheck" if machine else "opcheck without tracing")


@needs_triton
@on("torch-cuda")
def test_a_compiled_triton_op(example, machine):
    addition = """    return out

@torch.library.triton_op("examples::rms", mutates_args=())
def operator(x: Tensor, weight: Tensor) -> Tensor:
    out = torch.empty_like(x)
    torch.library.wrap_triton(_rms_norm_row)[(x.shape[0],)](x, weight, out, x.shape[1], 1e-6, BLOCK=256)
    return out

@torch.compile(backend="aot_eager", fullgraph=True)
def caller(x: Float[Tensor, "rows width"], weight: Float[Tensor, " width"]) -> Float[Tensor, "rows width"]:
    return operator(x, weight)
"""
    module = example("triton_rms_norm", ("    return out\n", addition))
    [done] = verify(module.caller, reference=module.plain_rms_norm, sizes={"rows": 3, "width": 131})
    assert done.on_device == machine


@needs_triton
@on("torch-cuda", or_none=False)
def test_triton_in_bfloat16_and_under_inductor(example, machine):
    rms_norm = example("triton_rms_norm", ("Float[", "BFloat16["), ("import Float", "import BFloat16")).rms_norm
    assert verify(rms_norm)[0].on_device
    assert verify(torch.compile(rms_norm, fullgraph=True))[0].on_device


@needs_triton
def test_a_wild_write_does_not_end_the_test_run(example, no_device):
    module = example("triton_rms_norm", ("out_ptr + offsets", "out_ptr + offsets + (1 << 50)"))
    message = failure(module.rms_norm)
    assert "at rows=3, width=5, seed=0" in message
    assert "died of signal" in message


@needs_triton
def test_a_launcher_that_needs_more_than_a_pretended_gpu_says_so(example, no_device):
    module = example("triton_rms_norm", ("    x = x.contiguous()", "    import a_cuda_extension"))
    assert "it cannot be verified without a device" in failure(module.rms_norm)


@on("torch-cuda")
def test_custom_operator(example, machine):
    on_cpu, done = verify(example("custom_swiglu").swiglu, require_device=machine)
    assert on_cpu.checked == ("shape", "dtype", "values", "gradients", "opcheck")
    assert_honest(done, machine, "ran on the CPU with no Triton launch, NOT on a cuda device")


@on("torch-cuda")
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("torch.empty_like(gate)", "torch.empty_like(gate)[..., 1:]"), "test_faketensor"),
        (("torch.sigmoid(gate).mul_(gate)", "torch.sigmoid(gate)"), "the output differs"),
        (("(1 - sigmoid)", "sigmoid"), "the gradient for `gate` differs"),
    ],
    ids=["wrong fake", "wrong values", "wrong backward"],
)
def test_custom_operator_faults(example, machine, edit, message):
    assert message in failure(example("custom_swiglu", edit).swiglu, targets=["cuda"])


def test_the_operator_is_checked_when_the_decorator_is_below_it(example, no_device):
    module = example("custom_swiglu", ("torch.empty_like(gate)", "gate.new_empty(1)"))
    assert "test_faketensor" in failure(module.swiglu._init_fn, targets=["cpu"])
