"""Intercepts Triton launches. Does nothing unless the checked code has imported Triton."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any
from unittest import mock

import torch

from shapelsp.runtime.kernels.cases import Launch, map_nested
from shapelsp.runtime.kernels.triton_memory import Region, watched

_BAND_BYTES = 1 << 20


class _Launched(BaseException):
    """Passes through a launcher's `except Exception`."""


def interpreting() -> bool:
    return "triton" in sys.modules and bool(sys.modules["triton"].knobs.runtime.interpret)


@contextmanager
def intercepted(launch: Callable[..., Any]) -> Iterator[None]:
    """Sends each launch to `launch(original, kernel, *args, **kwargs)`."""
    with ExitStack() as stack:
        if "triton" in sys.modules:
            from triton.runtime.interpreter import InterpretedFunction
            from triton.runtime.jit import JITFunction

            for owner in (JITFunction, InterpretedFunction):

                def run(*args: Any, _original: Any = owner.run, **kwargs: Any) -> Any:
                    return launch(_original, *args, **kwargs)

                stack.enter_context(mock.patch.object(owner, "run", run))
        yield


def only_on_real_tensors() -> AbstractContextManager[None]:
    """The fake of a `torch.library.triton_op` is its own body, whose launches the interpreter would try to run."""

    def launch(original: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = filter(torch.is_tensor, (*args, *kwargs.values()))
        is_fake = any(tensor.untyped_storage().device.type == "meta" for tensor in tensors)
        return None if is_fake else original(*args, **kwargs)

    return intercepted(launch)


def first_launch(call: Callable[[], object]) -> Launch | None:
    """Runs the call up to its first launch, with an autotuner's first configuration."""
    from triton.runtime.autotuner import Autotuner

    def stop(original: Any, kernel: Any, *args: Any, **kwargs: Any) -> None:
        raise _Launched(_described(kernel, args, kwargs))

    def untuned(tuner: Any, *args: Any, **kwargs: Any) -> None:
        tuner.fn.run(*args, **kwargs | tuner.configs[0].all_kwargs())

    try:
        with intercepted(stop), mock.patch.object(Autotuner, "run", untuned):
            call()
    except _Launched as launched:
        launch: Launch = launched.args[0]
        return launch
    return None


def _described(kernel: Any, args: Any, kwargs: dict[str, Any]) -> Launch:
    parameters = inspect.signature(kernel.fn).parameters
    defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
    bound = defaults | dict(zip(parameters, args)) | kwargs
    grid, loops = None, False
    with suppress(Exception):  # the launch itself reports a bad grid
        grid = tuple(map(int, kwargs["grid"](bound) if callable(kwargs["grid"]) else kwargs["grid"]))
        loops = bool(re.search(r"^\s*(for|while) ", inspect.getsource(kernel.fn), re.MULTILINE))
    numbers = {name: bound[name] for name in parameters if type(bound.get(name)) is int and bound[name] > 1}
    constant = {name for name in numbers if "constexpr" in str(parameters[name].annotation)}
    blocks = tuple(value for name, value in numbers.items() if name in constant and value.bit_count() == 1)
    return Launch(grid, (), blocks, tuple(value for value in numbers.values() if value not in blocks), loops)


@contextmanager
def guarded(report: Callable[[str], None], reads: bool) -> Iterator[list[Launch]]:
    """Moves the tensors of each launch between guard bands, and reports a band that changes. Gives the launches.

    In the interpreter it also reports races, and with `reads` any load from a band.
    """
    launched: list[Launch] = []

    def launch(original: Any, kernel: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("warmup") or torch.compiler.is_compiling():
            return original(kernel, *args, **kwargs)
        buffers: dict[int, _GuardedStorage] = {}

        def moved(name: str, value: Any) -> Any:
            if type(value) not in (torch.Tensor, torch.nn.Parameter) or not value.untyped_storage().nbytes():
                return value
            address = value.untyped_storage().data_ptr()  # views of one storage must stay aliases
            if address not in buffers:
                buffers[address] = _GuardedStorage(name, value, seed=len(buffers))
            return buffers[address].view_like(value)

        def move(name: str, value: Any) -> Any:
            return value if name == "grid" else map_nested(lambda item: moved(name, item), value)

        names = [*kernel.arg_names, *["?"] * len(args)]
        positional, named = list(map(move, names, args)), {name: move(name, kwargs[name]) for name in kwargs}
        title = kernel.fn.__name__
        regions = [buffer.region() for buffer in buffers.values()] if interpreting() else []
        with watched(title, regions, reads, report) if regions else nullcontext():
            result = original(kernel, *positional, **named)
        launched.append(_described(kernel, args, kwargs))
        for buffer in buffers.values():
            buffer.finish(title, report)
        return result

    with intercepted(launch):
        yield launched


class _GuardedStorage:
    def __init__(self, name: str, tensor: Any, seed: int) -> None:
        self.name, self.item_size = name, tensor.element_size()
        self.bytes = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
        # Random values, since a constant could be copied from one band to another unseen. They are large, so that
        # an unmasked read spoils a sum or a maximum.
        noise = torch.randint(-64, 64, (_BAND_BYTES // self.item_size,), generator=torch.Generator().manual_seed(seed))
        noise = noise >= 0 if tensor.dtype == torch.bool else torch.where(noise < 0, noise - 63, noise + 64)
        self.band = noise.to(tensor.dtype).view(torch.uint8).to(tensor.device)
        if tensor.is_floating_point() and self.item_size > 1:
            # NaN spoils a product with zero too, but a maximum may ignore it, so it takes every second place.
            slots = self.band.view(-1, self.item_size)[1::2]
            slots[:, 1:] = 0xFF
            slots[:, 0] = (noise[1::2] & 0xFF | 0x81).to(self.band)
        self.buffer = torch.cat([self.band, self.bytes, self.band])

    def view_like(self, tensor: Any) -> Any:
        offset = _BAND_BYTES // tensor.element_size() + tensor.storage_offset()
        return tensor.new_empty(0).set_(self.buffer.untyped_storage(), offset, tensor.shape, tensor.stride())

    def region(self) -> Region:
        inside = self.buffer[_BAND_BYTES:-_BAND_BYTES]
        return Region(self.name, inside.data_ptr(), inside.numpy(), _BAND_BYTES)

    def finish(self, kernel: str, report: Callable[[str], None]) -> None:
        before, inside, after = self.buffer.split([_BAND_BYTES, len(self.bytes), _BAND_BYTES])
        for side, band in (("before the start", before), ("past the end", after)):
            if not torch.equal(band, self.band):
                count = int((band != self.band).view(-1, self.item_size).any(dim=1).sum())
                report(f"`{kernel}` wrote {count} elements {side} of `{self.name}`; is a `mask` missing?")
        if not torch.equal(self.bytes, inside):  # it may have been written another way, through a descriptor
            self.bytes.copy_(inside)
