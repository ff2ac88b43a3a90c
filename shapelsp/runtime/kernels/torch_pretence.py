"""Lets a Triton launcher take CPU tensors for those of a GPU. torch and Triton themselves are told the truth."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

_ARCHITECTURES = {"cuda": ("cuda", 90, 32), "rocm": ("hip", "gfx942", 64)}
_CHIPS = {  # the name, the capability, the multiprocessors, and the bytes of shared memory for a program
    "cuda": ("NVIDIA H100", (9, 0), 132, 232448),
    "rocm": ("AMD Instinct MI300X", (9, 4), 304, 65536),
}
_FACTORIES = ("empty", "zeros", "ones", "full", "rand", "randn", "randint")
_OTHER_FACTORIES = ("arange", "linspace", "eye", "tensor", "as_tensor", "empty_strided", "randperm")
_TOLD_THE_TRUTH = ("torch", "triton", "shapelsp", "jaxtyping")


class _Gpu(str):
    """To torch it is the string "cpu", which is accepted wherever a device is."""

    type = "cuda"
    index = 0  # type: ignore[assignment]
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Gpu) or _is_gpu(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __str__(self) -> str:
        return "cuda:0"


def _is_gpu(value: Any) -> bool:
    return isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"


def _for_launchers(pretended: Callable[..., Any], real: Callable[..., Any]) -> Callable[..., Any]:
    def either(*args: Any, **kwargs: Any) -> Any:
        package = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        return (real if package in _TOLD_THE_TRUTH else pretended)(*args, **kwargs)

    return either


@contextmanager
def pretending(target: str | None) -> Iterator[None]:
    if target not in _CHIPS:
        yield
        return
    name, capability, processors, shared = _CHIPS[target]
    properties = SimpleNamespace(
        name=name,
        major=capability[0],
        minor=capability[1],
        multi_processor_count=processors,
        warp_size=_ARCHITECTURES[target][2],
        shared_memory_per_block_optin=shared,
        total_memory=80 << 30,
    )
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": name,
        "get_device_capability": capability,
        "get_device_properties": properties,
        "set_device": None,
        "synchronize": None,
    }
    with ExitStack() as stack:

        def replace(owner: Any, name: str, pretended: Callable[..., Any]) -> None:
            stack.enter_context(mock.patch.object(owner, name, _for_launchers(pretended, getattr(owner, name))))

        for attribute, value in {"is_cuda": True, "is_cpu": False, "device": _Gpu("cpu")}.items():
            getter = _for_launchers(_answer(value), getattr(torch.Tensor, attribute).__get__)
            stack.enter_context(mock.patch.object(torch.Tensor, attribute, property(getter)))
        for function, answer in answers.items():
            replace(torch.cuda, function, _answer(answer))
        for function in ("device", "device_of"):
            stack.enter_context(mock.patch.object(torch.cuda, function, _NoSwitch))
        for function in (*_FACTORIES, *(f"{each}_like" for each in _FACTORIES), *_OTHER_FACTORIES):
            replace(torch, function, _on_the_cpu(getattr(torch, function)))
        for method in ("to", "new_empty", "new_zeros", "new_ones", "new_full"):
            replace(torch.Tensor, method, _on_the_cpu(getattr(torch.Tensor, method)))
        replace(torch.Tensor, "cuda", lambda tensor, *args, **kwargs: tensor)
        replace(torch.Tensor, "get_device", _answer(0))
        stack.enter_context(pretending_to_triton(target))
        yield


class _NoSwitch(nullcontext[None]):
    """Stands in for a context that selects a GPU."""


def _answer(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


def _on_the_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    def moved(value: Any) -> Any:
        return "cpu" if _is_gpu(value) else value

    return lambda *args, **kwargs: function(*map(moved, args), **{key: moved(each) for key, each in kwargs.items()})


def shared_memory_limit(target: str) -> int:
    return _CHIPS[target][3]


@contextmanager
def pretending_to_triton(target: str) -> Iterator[None]:
    """Lets a launch work out its own signature and options, exactly as it would on the device."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import driver

    _, _, processors, shared = _CHIPS[target]
    properties = {
        "multiprocessor_count": processors,
        "max_shared_mem": shared,
        "max_num_regs": 65536,
        "warpSize": _ARCHITECTURES[target][2],
    }
    pretended = SimpleNamespace(
        get_current_device=_answer(0),
        get_current_stream=_answer(0),
        get_current_target=_answer(GPUTarget(*_ARCHITECTURES[target])),
        get_active_torch_device=_answer(_Gpu("cpu")),
        utils=SimpleNamespace(get_device_properties=_answer(properties)),
    )
    with mock.patch.object(driver, "_active", pretended):
        yield


@contextmanager
def fresh_memory_poisoned(poisoned: bool) -> Iterator[None]:
    """Fills what a launcher gets from `torch.empty` and its kin: with NaN or the largest integer, or else zeros."""

    def filling(function: Callable[..., Any]) -> Callable[..., Any]:
        def allocate(*args: Any, **kwargs: Any) -> Any:
            tensor = _on_the_cpu(function)(*args, **kwargs)
            if type(tensor) is torch.Tensor:
                tensor.detach().fill_(_poison(tensor.dtype) if poisoned else 0)
            return tensor

        return _for_launchers(allocate, function)

    with ExitStack() as stack:
        for owner, name in (
            (torch, "empty"),
            (torch, "empty_like"),
            (torch, "empty_strided"),
            (torch.Tensor, "new_empty"),
        ):
            stack.enter_context(mock.patch.object(owner, name, filling(getattr(owner, name))))
        yield


def _poison(dtype: Any) -> Any:
    if dtype.is_floating_point or dtype.is_complex:
        return float("nan")
    return True if dtype == torch.bool else min(torch.iinfo(dtype).max, torch.iinfo(torch.int64).max)
