"""What a GPU would do to a Triton kernel, and its interpreter alone would not. The target "cpu" skips the compiler."""

import pytest
import torch
from jaxtyping import Float, Float32
from torch import Tensor

from shapelsp.runtime import KernelError, verify

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")
pytestmark = pytest.mark.usefixtures("no_device")

Vector = Float32[Tensor, " n"]
Total = Float32[Tensor, "1"]


@triton.jit
def _total(x_ptr, out_ptr, n, BLOCK: tl.constexpr, HOW: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if HOW == "careless":
        tl.store(out_ptr, tl.load(out_ptr) + tl.sum(tl.where(offsets < n, tl.load(x_ptr + offsets), 0.0)))
    elif HOW == "same value":
        tl.store(out_ptr, tl.load(x_ptr))
    else:
        tl.atomic_add(out_ptr, tl.sum(tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)))


@triton.jit
def _locked_total(x_ptr, out_ptr, lock_ptr):
    while tl.atomic_cas(lock_ptr, 0, 1) == 1:
        pass
    tl.store(out_ptr, tl.load(out_ptr) + tl.load(x_ptr + tl.program_id(0)))
    tl.atomic_xchg(lock_ptr, 0)


@triton.jit
def _double(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + offsets, 2 * tl.load(x_ptr + offsets, mask=offsets < n), mask=offsets < n)


def total(x, how, allocate=torch.zeros):
    out = allocate(1, device=x.device)
    _total[(triton.cdiv(len(x), 4),)](x, out, len(x), 4, how)
    return out


def careless(x: Vector) -> Total:
    return total(x, "careless")


def never_zeroed(x: Vector) -> Total:
    return total(x, "atomic", torch.empty)


def orderly(x: Vector) -> tuple[Total, Total, Total]:
    locked = x.new_zeros(1)
    _locked_total[(len(x),)](x, locked, x.new_zeros(1, dtype=torch.int32))
    return total(x, "atomic"), total(x, "same value"), locked


def insists_on_a_gpu(x: Float[Tensor, " n"]) -> Float[Tensor, " n"]:
    assert x.is_cuda and x.device.type == "cuda" and torch.cuda.get_device_capability(x.device) >= (8, 0)
    out = torch.empty(x.shape, dtype=x.dtype, device="cuda")
    with torch.cuda.device(x.device):
        _double[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, out, len(x), BLOCK=16)
    return out


def failure(function, **options):
    with pytest.raises(KernelError) as caught:
        verify(function, targets=["cpu"], sizes={"n": 10}, **options)
    return str(caught.value)


def test_a_race_is_named_and_with_thorough_a_load_out_of_bounds_too():
    assert "past the end" not in failure(careless)
    message = failure(careless, thorough=True)
    assert message.count("has a race on `out_ptr`") == 1
    assert "read 2 elements past the end of `x_ptr`" in message


def test_atomics_locks_and_equal_stores_are_no_race():
    verify(orderly, targets=["cpu"], sizes={"n": 10}, reference=lambda x: (x.sum()[None], x[:1], x.sum()[None]))


def test_fresh_memory_is_not_zero():
    assert "never written" in failure(never_zeroed)


def test_a_launcher_that_insists_on_a_gpu_is_verified_at_sizes_from_its_block():
    options = {"targets": ["cpu"], "sizes": {"n": 16}, "reference": lambda x: 2 * x}
    [done] = verify(insists_on_a_gpu, **options)
    assert [note.split()[0] for note in done.notes] == ["every", "NO"]
    [done] = verify(insists_on_a_gpu, thorough=True, **options)
    assert {"several blocks", "a remainder", "bfloat16 inputs"} <= {*done.checked}
    assert done.notes == ("values NOT compared in bfloat16, which Triton's interpreter lacks",)
    assert not torch.ones(1).is_cuda
